"""Crossover (ter Braak, 2006). Its random numbers are drawn beforehand, so threads cannot change the result."""

import numpy as np

from rlssm_pymc.compiled import in_place
from rlssm_pymc.models.fusion.packing import Floats

JITTER = 1e-3
PARTNERS = 2  # uniform numbers that a crossover takes besides one for each coordinate


def usual_gamma(size: int) -> float:
    """The factor on a difference that suits a normal target with so many dimensions."""
    return 2.38 / np.sqrt(2 * size)


@in_place
def crossover(
    current: Floats, pool: Floats, own: int, gamma: float, jitter: float, uniforms: Floats, out: Floats
) -> None:
    """Add a jitter, and `gamma` times the difference of two rows of `pool` other than `own` (-1 for none)."""
    others = len(pool) - (own >= 0)
    first = int(uniforms[0] * others)
    second = (first + 1 + int(uniforms[1] * (others - 1))) % others
    first, second = (own + 1 + first) % len(pool), (own + 1 + second) % len(pool)
    for i in range(len(current)):
        out[i] = current[i] + gamma * (pool[first, i] - pool[second, i]) + jitter * (2 * uniforms[PARTNERS + i] - 1)


@in_place
def crossover_rows(
    current: Floats, history: Floats, gammas: Floats, jitters: Floats, uniforms: Floats, out: Floats
) -> None:
    """Move each row by a difference from its own `history` (time, row, coordinate)."""
    for row in range(len(current)):
        crossover(current[row], history[:, row], -1, gammas[row], jitters[row], uniforms[row], out[row])

"""A simultaneous band for the ECDF of uniform numbers, and its p-value (Säilynoja, Bürkner & Vehtari, 2022).

The band's coverage is computed exactly. Simulating it would need very many runs at the levels that a correction
over quantities asks for.
"""

from bisect import bisect_left
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from rlssm_pymc.models.fusion.packing import Floats

STEPS = 50
GRID = np.arange(1, STEPS) / STEPS


def counts_below(positions: Floats) -> NDArray[np.int64]:
    return np.searchsorted(np.sort(positions), GRID, "right")


@dataclass(frozen=True)
class Uniformity:
    """The test for `size` independent numbers. Its statistic is the smallest binomial tail along `GRID`."""

    size: int

    def p_value(self, positions: Floats) -> float:
        return self._chance_of(self._tails[np.arange(len(GRID)), counts_below(positions)].min())

    def band(self, level: float) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The least and the greatest count at each point of the grid, outside which the p-value is under `level`."""
        tails = np.unique(self._tails)
        inside = self._tails >= tails[bisect_left(tails, level, key=self._chance_of)]  # type: ignore[call-overload]
        return inside.argmax(axis=1), self.size - inside[:, ::-1].argmax(axis=1)

    @cached_property
    def _tails(self) -> Floats:
        count, binomial = np.arange(self.size + 1), stats.binom(self.size, GRID[:, None])
        # Mirrored points have equal tails, which rounding must not tell apart.
        return np.minimum(binomial.cdf(count), binomial.sf(count - 1)).astype(np.float32).astype(float)

    @cached_property
    def _increments(self) -> Floats:
        return stats.poisson.pmf(np.arange(self.size + 1), self.size / STEPS)

    def _chance_of(self, tail: float) -> float:
        """Of a tail this small anywhere. The counts are a Poisson process, given that it ends at `size`."""
        unmarked = np.zeros(self.size + 1)
        unmarked[0], marked = 1, np.zeros_like(unmarked)
        for extreme in (*(self._tails <= tail), False):
            unmarked, marked = (np.convolve(paths, self._increments)[: self.size + 1] for paths in (unmarked, marked))
            unmarked, marked = np.where(extreme, 0, unmarked), marked + extreme * unmarked
        return float(marked[-1] / (marked[-1] + unmarked[-1]))

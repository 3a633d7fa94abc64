"""Moves of each subject's coefficients, given the populations.

Jumps and Hamiltonian steps work in whitened coordinates, in which the surrogate likelihood times the
current population is a standard normal. So they keep their pace when a population narrows or shifts.
"""

import math
from typing import NamedTuple

import numpy as np

from rlssm_pymc.compiled import in_place, inlined_in_place
from rlssm_pymc.fitting.blocked.linear import add_product, cholesky, copy, dot, invert_correlation, transposed_product
from rlssm_pymc.fitting.blocked.mixtures import density, draw
from rlssm_pymc.fitting.blocked.state import Chain, Surrogate, Tuning
from rlssm_pymc.fitting.populations import Populations, population_mean, population_sd, within_bounds
from rlssm_pymc.models.fusion.packing import Floats, Packed, evaluate

TRAJECTORY = 1.6  # about a quarter turn of a standard normal, which forgets the start
_MOST_LEAPFROGS = 8
_TARGET_ACCEPTANCE = 0.72
_PRODUCT_STRIDE = 0.5


class Frame(NamedTuple):
    """Scratch space: one subject's population and whitening, z = root.T @ (theta - center), and a proposal."""

    precision: Floats
    root: Floats
    inverse: Floats
    mean: Floats
    center: Floats
    theta: Floats
    gradient: Floats
    force: Floats
    z: Floats
    spare: Floats

    @classmethod
    def empty(cls, size: int) -> Frame:
        return cls(*np.zeros((3, size, size)), *np.zeros((7, size)))


@in_place
def set_precision(frame: Frame, populations: Populations, scalars: Floats, correlation: Floats) -> None:
    invert_correlation(correlation, -1, frame.precision, frame.root)
    for i in range(len(frame.mean)):
        for j in range(len(frame.mean)):
            frame.precision[i, j] /= population_sd(populations, scalars, i) * population_sd(populations, scalars, j)


@inlined_in_place
def set_subject(frame: Frame, populations: Populations, scalars: Floats, surrogate: Surrogate, s: int) -> None:
    for i in range(len(frame.mean)):
        frame.mean[i] = population_mean(populations, scalars, i, s)
        frame.spare[i], frame.z[i] = surrogate.center[s, i] - frame.mean[i], 0.0
        for j in range(i + 1):
            frame.root[i, j] = surrogate.curvature[s, i, j] + frame.precision[i, j]
    cholesky(frame.root, frame.inverse)
    copy(frame.force, surrogate.slope[s])
    add_product(frame.force, 1.0, surrogate.curvature[s], frame.spare)
    add_product(frame.z, 1.0, frame.inverse, frame.force)
    transposed_product(frame.center, frame.inverse, frame.z)
    for i in range(len(frame.mean)):
        frame.center[i] += frame.mean[i]


@inlined_in_place
def whiten(frame: Frame, theta: Floats, out: Floats) -> None:
    for i in range(len(theta)):
        out[i] = theta[i] - frame.center[i]
    transposed_product(out, frame.root, out)


@in_place
def whiten_draws(
    frame: Frame,
    populations: Populations,
    surrogate: Surrogate,
    theta: Floats,
    scalars: Floats,
    correlation: Floats,
    first: int,
    out: Floats,
) -> None:
    """Fill `out` (subject, draw, coefficient) for the subjects from `first` on, each draw by its own populations."""
    for index in range(len(theta)):
        set_precision(frame, populations, scalars[index], correlation[index])
        for s in range(first, first + len(out)):
            set_subject(frame, populations, scalars[index], surrogate, s)
            whiten(frame, theta[index, s], out[s - first, index])


@inlined_in_place
def _log_population(frame: Frame, theta: Floats) -> float:
    """Up to a constant. Leaves its gradient plus the likelihood's `gradient` in `force`."""
    result = 0.0
    for i in range(len(theta)):
        pull = 0.0
        for j in range(len(theta)):
            pull += frame.precision[i, j] * (frame.mean[j] - theta[j])
        frame.force[i] = frame.gradient[i] + pull
        result += 0.5 * pull * (theta[i] - frame.mean[i])
    return result


@in_place
def _drift(frame: Frame, lower: Floats, upper: Floats, time: float) -> bool:
    """Move `theta` with the momentum `z`, bouncing off the bounds. False if it bounces without end."""
    theta, velocity = frame.theta, frame.spare
    for _ in range(50):
        transposed_product(velocity, frame.inverse, frame.z)
        wall, until = -1, time
        for i in range(len(theta)):
            room = (upper[i] if velocity[i] > 0 else lower[i]) - theta[i]
            if abs(room) < abs(velocity[i]) * until:
                wall, until = i, abs(room / velocity[i])
        for i in range(len(theta)):
            theta[i] += until * velocity[i]
        if wall < 0:
            return True
        time, variance = time - until, 0.0
        for i in range(len(theta)):
            variance += frame.inverse[i, wall] ** 2
        for i in range(len(theta)):
            frame.z[i] -= 2 * velocity[wall] / variance * frame.inverse[i, wall]
    return False


@inlined_in_place
def _settle(chain: Chain, frame: Frame, s: int, log_likelihood: float, log_ratio: float, uniform: float) -> float:
    """Accept the frame's proposal or not, and return the chance that it had."""
    chance = math.exp(min(log_ratio, 0.0)) if log_ratio < np.inf else 0.0
    if uniform < chance:
        copy(chain.theta[s], frame.theta)
        chain.log_likelihood[s] = log_likelihood
    return chance


@in_place
def _hamiltonian_step(
    chain: Chain, frame: Frame, packed: Packed, populations: Populations, s: int, rng: np.random.Generator
) -> float:
    momentum = frame.z
    for i in range(len(momentum)):
        momentum[i] = rng.standard_normal()
    step = chain.step[s] * (0.6 + 0.7 * rng.random())
    copy(frame.theta, chain.theta[s])
    log_likelihood = evaluate(packed, s, frame.theta, frame.gradient)
    start = log_likelihood + _log_population(frame, frame.theta) - dot(momentum, momentum) / 2
    end = start
    for _ in range(min(max(1, int(TRAJECTORY / step + rng.random())), _MOST_LEAPFROGS)):
        add_product(momentum, step / 2, frame.inverse, frame.force)
        if not _drift(frame, populations.lower, populations.upper, step):
            return 0.0
        log_likelihood = evaluate(packed, s, frame.theta, frame.gradient)
        end = log_likelihood + _log_population(frame, frame.theta)
        add_product(momentum, step / 2, frame.inverse, frame.force)
        end -= dot(momentum, momentum) / 2
        if not abs(end) < np.inf:
            return 0.0
    return _settle(chain, frame, s, log_likelihood, end - start, rng.random())


@inlined_in_place
def _metropolis(
    chain: Chain, frame: Frame, packed: Packed, populations: Populations, s: int, log_ratio: float, uniform: float
) -> None:
    """Decide on the frame's proposal. `log_ratio` is the proposal's own part of the acceptance ratio."""
    if not within_bounds(populations, frame.theta):
        return
    log_likelihood = evaluate(packed, s, frame.theta, frame.gradient[:0])
    log_ratio += log_likelihood + _log_population(frame, frame.theta)
    log_ratio -= chain.log_likelihood[s] + _log_population(frame, chain.theta[s])
    _settle(chain, frame, s, log_likelihood, log_ratio, uniform)


@inlined_in_place
def _jump(
    chain: Chain, frame: Frame, packed: Packed, populations: Populations, s: int, rng: np.random.Generator, rows: Floats
) -> None:
    whiten(frame, chain.theta[s], frame.spare)
    draw(rows, rng, frame.z)
    transposed_product(frame.theta, frame.inverse, frame.z)
    for i in range(len(frame.theta)):
        frame.theta[i] += frame.center[i]
    log_ratio = math.log(density(rows, frame.spare) / density(rows, frame.z))
    _metropolis(chain, frame, packed, populations, s, log_ratio, rng.random())


@inlined_in_place
def _keep_product(
    chain: Chain,
    frame: Frame,
    packed: Packed,
    populations: Populations,
    s: int,
    rng: np.random.Generator,
    rates: Floats,
) -> None:
    """A step along a hyperbola, which no straight proposal can follow."""
    distance, log_jacobian = _PRODUCT_STRIDE * rng.standard_normal(), 0.0
    for i in range(len(rates)):
        frame.theta[i] = chain.theta[s, i] * math.exp(distance * rates[i])
        log_jacobian += distance * rates[i]
    _metropolis(chain, frame, packed, populations, s, log_jacobian, rng.random())


@in_place
def move_subjects(
    chain: Chain,
    frame: Frame,
    packed: Packed,
    populations: Populations,
    surrogate: Surrogate,
    tuning: Tuning,
    rng: np.random.Generator,
    adaptation: float,
) -> None:
    """`adaptation` is how fast the leapfrog steps adapt: 0 after the warm-up."""
    set_precision(frame, populations, chain.scalars, chain.correlation)
    for s in range(len(chain.theta)):
        set_subject(frame, populations, chain.scalars, surrogate, s)
        steps, jumps = int(tuning.effort[s, 0] + rng.random()), int(tuning.effort[s, 1] + rng.random())
        for turn in range(max(steps, jumps)):
            if turn < steps:
                chance = _hamiltonian_step(chain, frame, packed, populations, s, rng)
                chain.step[s] = min(chain.step[s] * math.exp(adaptation * (chance - _TARGET_ACCEPTANCE)), 1.5)
            if turn < jumps:
                _jump(chain, frame, packed, populations, s, rng, tuning.mixture[s])
                for product in range(len(tuning.products)):
                    if rng.random() < 0.5:
                        _keep_product(chain, frame, packed, populations, s, rng, tuning.products[product])

"""Moves of the populations' means, effects, SDs and correlations."""

import math

import numpy as np

from rlssm_pymc.compiled import in_place
from rlssm_pymc.fitting.blocked.linear import copy, dot
from rlssm_pymc.fitting.blocked.lines import Lines, log_density, set_lines, set_others, set_residuals, slide
from rlssm_pymc.fitting.blocked.state import Chain, Surrogate, Tuning, copy_position, settle_by_likelihood
from rlssm_pymc.fitting.populations import Populations, log_prior, population_sd
from rlssm_pymc.models.fusion.packing import Floats, Packed

_CORRELATION_WIDTH = 0.8


@in_place
def _slice_population(
    lines: Lines,
    chain: Chain,
    populations: Populations,
    widths: Floats,
    d: int,
    sliding: bool,
    rng: np.random.Generator,
) -> bool:
    """Slice-sample each of a population's numbers, in a random direction so that the sweep is reversible."""
    current = log_density(lines, chain, populations, d, sliding)
    if not abs(current) < np.inf:
        return False
    copy(lines.old_mean, lines.mean)
    copy(lines.old_sharpness, lines.sharpness)
    first, own = populations.first[d], populations.first[d + 1] - populations.first[d]
    count = own + (len(lines.weights) - 1 if populations.lkj_eta > 0 else 0)
    backward = rng.random() < 0.5
    for turn in range(count):
        k = count - 1 - turn if backward else turn
        other = (d + 1 + k - own) % len(lines.weights)
        start = chain.scalars[first + k] if k < own else chain.correlation[d, other]
        width = widths[first + k] if k < own else _CORRELATION_WIDTH
        level = current - rng.standard_exponential() + (log_prior(populations, first + k, start) if k < own else 0.0)
        low = -width * rng.random()
        high = low + width
        while True:
            change = low + (high - low) * rng.random() if high - low > 1e-12 * width else 0.0
            if k >= own:
                chain.correlation[d, other] = chain.correlation[other, d] = start + change
                prior = 0.0
            else:
                is_sd = k == own - 1
                chain.scalars[first + k] = start * math.exp(change) if is_sd else start + change
                prior = log_prior(populations, first + k, chain.scalars[first + k]) + is_sd * change
            current = log_density(lines, chain, populations, d, sliding)
            if level < current + prior < np.inf or change == 0:
                break
            low, high = (change, high) if change < 0 else (low, change)
    return True


@in_place
def _log_conditional(lines: Lines, chain: Chain, populations: Populations, d: int, index: int, at: float) -> float:
    """Set one scalar, an SD by its logarithm, and give its log-density with the subjects held still."""
    is_sd = index == populations.first[d + 1] - 1
    chain.scalars[index] = math.exp(at) if is_sd else at
    prior = log_prior(populations, index, chain.scalars[index]) + is_sd * at
    return prior + log_density(lines, chain, populations, d, np.bool_(False))


@in_place
def _reflect(
    lines: Lines, chain: Chain, populations: Populations, d: int, index: int, rng: np.random.Generator
) -> None:
    """Mirror a scalar in the peak of its conditional density.

    Such over-relaxation lets a population and its subjects drift together twice as fast as a fresh draw would.
    The mirror's place must not depend on the scalar's own value: it is one Newton step from least squares.
    """
    is_sd, start = index == populations.first[d + 1] - 1, chain.scalars[index]
    current = math.log(start) if is_sd else start
    before = _log_conditional(lines, chain, populations, d, index, current)
    chain.scalars[index], column = 0.0, populations.columns[index]
    set_residuals(lines.residuals, chain, populations, d)
    moment = dot(lines.residuals, lines.residuals if is_sd else column)
    weight = len(column) if is_sd else dot(column, column)
    guess = 0.5 * math.log(moment / weight) if is_sd else moment / weight
    spread = (0.7 if is_sd else population_sd(populations, chain.scalars, d)) / math.sqrt(weight)
    left = _log_conditional(lines, chain, populations, d, index, guess - spread)
    middle = _log_conditional(lines, chain, populations, d, index, guess)
    right = _log_conditional(lines, chain, populations, d, index, guess + spread)
    mirrored = 2 * guess + spread * (right - left) / (2 * middle - left - right) - current
    after = _log_conditional(lines, chain, populations, d, index, mirrored)
    if not before - rng.standard_exponential() < after < np.inf:
        chain.scalars[index] = start


@in_place
def move_populations(
    chain: Chain, lines: Lines, populations: Populations, tuning: Tuning, afresh: bool, rng: np.random.Generator
) -> None:
    """With the subjects held still, which takes no likelihood."""
    for d in range(len(lines.weights)):
        if populations.lkj_eta > 0:
            set_others(lines, chain, populations, d)
        if afresh:
            _slice_population(lines, chain, populations, tuning.widths, d, np.bool_(False), rng)
        else:
            for index in range(populations.first[d], populations.first[d + 1]):
                _reflect(lines, chain, populations, d, index, rng)


@in_place
def _approximation(chain: Chain, surrogate: Surrogate) -> float:
    """The surrogate's log-likelihood."""
    result = 0.0
    for s in range(len(chain.theta)):
        for i in range(chain.theta.shape[1]):
            bend = 0.0
            for j in range(chain.theta.shape[1]):
                bend += surrogate.curvature[s, i, j] * (chain.theta[s, j] - surrogate.center[s, j])
            result += (surrogate.slope[s, i] - bend / 2) * (chain.theta[s, i] - surrogate.center[s, i])
    return result


@in_place
def carry_subjects(
    chain: Chain,
    proposal: Chain,
    lines: Lines,
    packed: Packed,
    populations: Populations,
    surrogate: Surrogate,
    tuning: Tuning,
    team: int,
    rng: np.random.Generator,
) -> None:
    """Move a team's populations together with their subjects.

    The proposal is reversible under the surrogate likelihood, so only the true one's surplus decides.
    """
    copy_position(proposal, chain)
    size, backward = len(lines.weights), rng.random() < 0.5
    for turn in range(size):
        d = size - 1 - turn if backward else turn
        if tuning.teams[d] == team:
            set_others(lines, proposal, populations, d)
            set_lines(lines, proposal, populations, surrogate, tuning.directions[d], d)
            if _slice_population(lines, proposal, populations, tuning.widths, d, np.bool_(True), rng):
                slide(lines, proposal.theta, tuning.directions[d])

    log_ratio = _approximation(chain, surrogate) - _approximation(proposal, surrogate)
    settle_by_likelihood(chain, proposal, packed, populations, log_ratio, rng)

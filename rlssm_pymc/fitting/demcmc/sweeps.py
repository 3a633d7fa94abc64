"""One Metropolis update of each chain in turn, for the blocks of the subjects and of the populations."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rlssm_pymc.compiled import in_place
from rlssm_pymc.fitting.demcmc.proposals import JITTER, PARTNERS, crossover
from rlssm_pymc.fitting.populations import Populations, log_prior, normal_mass, population_mean, population_sd
from rlssm_pymc.models.fusion.packing import Floats, Packed, evaluate

_MIGRATION_SHARE = 0.05


class Chains(NamedTuple):
    """`theta` is (subject, chain, coefficient), `log_likelihood` (subject, chain) and `scalars` (chain, scalar)."""

    theta: Floats
    log_likelihood: Floats
    scalars: Floats


class Plan(NamedTuple):
    """The random numbers of a sweep, by block and chain. A chain's proposal starts from its donor's state."""

    donors: NDArray[np.int64]
    gammas: Floats
    uniforms: Floats
    thresholds: Floats

    @classmethod
    def draw(cls, gammas: Floats, size: int, migrate: bool, rng: np.random.Generator) -> Plan:
        """Crossovers; or in a block that migrates, states passed round a random ring of chains."""
        (blocks, chains), gammas = gammas.shape, gammas.copy()
        donors = np.tile(np.arange(chains), (blocks, 1))
        for block in np.flatnonzero(rng.random(blocks) < _MIGRATION_SHARE) if migrate else ():
            ring = rng.permutation(chains)[: rng.integers(2, chains + 1)]
            donors[block, ring], gammas[block, ring] = np.roll(ring, 1), 0.0
        uniforms = rng.random((blocks, chains, PARTNERS + size))
        return cls(donors, gammas, uniforms, -rng.standard_exponential((blocks, chains)))


@in_place
def _propose(plan: Plan, block: int, chain: int, before: Floats, now: Floats, out: Floats) -> None:
    start = before[plan.donors[block, chain]]
    crossover(start, now, chain, plan.gammas[block, chain], JITTER, plan.uniforms[block, chain], out)


@in_place
def _deviation(populations: Populations, scalars: Floats, coefficient: int, subject: int, value: float) -> float:
    """The part of a population's log-density that depends on the subject's value."""
    if not populations.lower[coefficient] < value < populations.upper[coefficient]:
        return -np.inf
    mean = population_mean(populations, scalars, coefficient, subject)
    return -0.5 * ((value - mean) / population_sd(populations, scalars, coefficient)) ** 2


@in_place
def sweep_subjects(
    chains: Chains, before: Floats, plan: Plan, packed: Packed, populations: Populations, subjects: Any, new: Floats
) -> None:
    """`before` is a copy of `chains.theta`, and `new` has room for a proposal."""
    for subject in subjects:
        now = chains.theta[subject]
        for chain in range(len(now)):
            _propose(plan, subject, chain, before[subject], now, new)
            scalars, log_ratio = chains.scalars[chain], 0.0
            for d in range(len(new)):
                log_ratio += _deviation(populations, scalars, d, subject, new[d])
                log_ratio -= _deviation(populations, scalars, d, subject, now[chain, d])
            if log_ratio == -np.inf:
                continue
            log_likelihood = evaluate(packed, subject, new, new[:0])
            log_ratio += log_likelihood - chains.log_likelihood[subject, chain]
            if plan.thresholds[subject, chain] < log_ratio < np.inf:
                chains.log_likelihood[subject, chain] = log_likelihood
                for d in range(len(new)):
                    now[chain, d] = new[d]


@in_place
def _population_density(populations: Populations, scalars: Floats, coefficient: int, values: Floats) -> float:
    sd = population_sd(populations, scalars, coefficient)
    if not sd > 0:
        return -np.inf
    total = -len(values) * math.log(sd)
    for index in range(populations.first[coefficient], populations.first[coefficient + 1]):
        total += log_prior(populations, index, scalars[index])
    low, high, last_mean, log_mass = populations.lower[coefficient], populations.upper[coefficient], np.nan, 0.0
    for subject in range(len(values)):
        mean = population_mean(populations, scalars, coefficient, subject)
        if mean != last_mean:
            last_mean, log_mass = mean, math.log(normal_mass((low - mean) / sd, (high - mean) / sd))
        total += _deviation(populations, scalars, coefficient, subject, values[subject]) - log_mass
    return total


@in_place
def sweep_populations(chains: Chains, before: Floats, plan: Plan, populations: Populations, proposal: Floats) -> None:
    """A block is one coefficient's effects and SD. `before` is a copy of `chains.scalars`."""
    for d in range(chains.theta.shape[2]):
        first, stop = populations.first[d], populations.first[d + 1]
        for chain in range(len(before)):
            _propose(plan, d, chain, before[:, first:stop], chains.scalars[:, first:stop], proposal[first:stop])
            scalars, values = chains.scalars[chain], chains.theta[:, chain, d]
            new = _population_density(populations, proposal, d, values)
            if plan.thresholds[d, chain] < new - _population_density(populations, scalars, d, values) < np.inf:
                for index in range(first, stop):
                    scalars[index] = proposal[index]

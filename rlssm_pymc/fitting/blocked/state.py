"""What the compiled moves read and write."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rlssm_pymc.compiled import in_place
from rlssm_pymc.fitting.blocked.linear import copy
from rlssm_pymc.fitting.populations import Populations, within_bounds
from rlssm_pymc.models.fusion.packing import Floats, Packed, evaluate


class Chain(NamedTuple):
    """One chain's position, with each subject's log-likelihood there.

    `step` is each subject's leapfrog step.
    """

    theta: Floats
    log_likelihood: Floats
    scalars: Floats
    correlation: Floats
    step: Floats


@in_place
def copy_position(target: Chain, source: Chain) -> None:
    copy(target.scalars, source.scalars)
    copy(target.log_likelihood, source.log_likelihood)
    for d in range(len(target.correlation)):
        copy(target.correlation[d], source.correlation[d])
    for s in range(len(target.theta)):
        copy(target.theta[s], source.theta[s])


@in_place
def _score_subjects(chain: Chain, packed: Packed, populations: Populations) -> bool:
    """Fill in the log-likelihoods. False, and unfinished, if a subject's position is impossible."""
    for s in range(len(chain.theta)):
        if not within_bounds(populations, chain.theta[s]):
            return False
    for s in range(len(chain.theta)):
        chain.log_likelihood[s] = evaluate(packed, s, chain.theta[s], packed.work[:0])
        if not abs(chain.log_likelihood[s]) < np.inf:
            return False
    return True


@in_place
def settle_by_likelihood(
    chain: Chain, proposal: Chain, packed: Packed, populations: Populations, log_ratio: float, rng: np.random.Generator
) -> None:
    """Accept a move of all subjects or not. `log_ratio` is the acceptance ratio without the likelihood."""
    if _score_subjects(proposal, packed, populations):
        for s in range(len(chain.theta)):
            log_ratio += proposal.log_likelihood[s] - chain.log_likelihood[s]
        if -rng.standard_exponential() < log_ratio < np.inf:
            copy_position(chain, proposal)


class Surrogate(NamedTuple):
    """Each subject's log-likelihood as a quadratic: its gradient is `slope − curvature (theta − center)`."""

    center: Floats
    slope: Floats
    curvature: Floats


class Tuning(NamedTuple):
    """The rest of what shapes the proposals; all chains share it.

    Attributes
    ----------
    mixture
        (subject, row, component), as `mixtures.as_rows` lays it out.
    effort
        (subject, 2): how many Hamiltonian steps and how many jumps a subject takes in a sweep, on average.
    directions
        (coefficient, subject, coefficient): how a subject's coefficients follow when one of them is carried.
    widths
        Of the slice sampler, for each scalar; an SD's is on the log scale.
    teams
        The coefficients with the same number are carried together, and those with -1 are not carried.
    carries
        How many times each team is carried in an iteration.
    ridges
        (ridge, coefficient): a typical step of the populations along each ridge. Most models have none.
    products
        (product, coefficient): the rates at which two coefficients' logarithms trade off, and 0 for the others.
    """

    mixture: Floats
    effort: Floats
    directions: Floats
    widths: Floats
    teams: NDArray[np.int64]
    carries: NDArray[np.int64]
    ridges: Floats
    products: Floats

"""Moves along ridges on which whole populations trade off, as a sigmoid's slope does against its height.

A population that is truncated at zero is scaled, since such trade-offs keep a product. Any other is shifted. Its
subjects keep their standard scores, so only the likelihood, the truncation and the scalars' priors change.
"""

import math

import numpy as np
from scipy import linalg

from rlssm_pymc.compiled import in_place
from rlssm_pymc.fitting.blocked.state import Chain, copy_position, settle_by_likelihood
from rlssm_pymc.fitting.populations import Populations, log_prior, population_mass
from rlssm_pymc.models.fusion.packing import Floats, Packed

_TRADE_OFF = 0.2
_LEAST_PRECISION = 4.0  # stands in for the priors, where the likelihood is flat
_STRIDE = 2.4  # SDs; the best for a random walk in one dimension


def find_ridges(populations: Populations, theta: Floats, gradient: Floats) -> Floats:
    """From draws (draw, subject, coefficient) and the likelihood's gradients there, a typical step along each ridge.

    A ridge is softer than the populations are with their subjects held still, and much softer than its members.
    """
    rates = np.where(populations.lower == 0, theta, populations.columns[populations.first[:-1]].T)
    # The covariance of a log-density's slopes is its mean curvature.
    curvature = np.atleast_2d(np.cov((rates * gradient).sum(1), rowvar=False))
    curvature += _LEAST_PRECISION * np.eye(len(curvature))
    held = (rates**2).sum(1).mean(0) / (theta.var(1).mean(0) + 1e-12)
    softness, axes = linalg.eigh(curvature, np.diag(held))
    wanted = softness < np.minimum(1, _TRADE_OFF * np.diag(curvature) @ axes**2)
    return (axes * _STRIDE / np.sqrt(softness)).T[wanted]


@in_place
def _log_scalars(chain: Chain, populations: Populations, d: int) -> float:
    mean, sd = populations.first[d], populations.first[d + 1] - 1
    prior = log_prior(populations, mean, chain.scalars[mean]) + log_prior(populations, sd, chain.scalars[sd])
    return prior - len(chain.theta) * math.log(population_mass(populations, chain.scalars, d))


@in_place
def follow_ridge(
    chain: Chain, proposal: Chain, packed: Packed, populations: Populations, ridge: Floats, rng: np.random.Generator
) -> None:
    copy_position(proposal, chain)
    distance, log_ratio = rng.standard_normal(), 0.0
    for d in range(len(ridge)):
        mean, sd = populations.first[d], populations.first[d + 1] - 1
        factor, shift = (
            (math.exp(distance * ridge[d]), 0.0) if populations.lower[d] == 0 else (1.0, distance * ridge[d])
        )
        proposal.scalars[mean], proposal.scalars[sd] = factor * chain.scalars[mean] + shift, factor * chain.scalars[sd]
        for s in range(len(chain.theta)):
            proposal.theta[s, d] = factor * chain.theta[s, d] + shift * populations.columns[mean, s]
        log_ratio += _log_scalars(proposal, populations, d) - _log_scalars(chain, populations, d) + 2 * math.log(factor)
    settle_by_likelihood(chain, proposal, packed, populations, log_ratio, rng)

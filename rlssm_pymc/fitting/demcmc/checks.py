"""What chains that learn from each other must pass, besides R-hat and ESS."""

import numpy as np

from rlssm_pymc.fitting import convergence
from rlssm_pymc.models.fusion.packing import Floats


def multivariate_r_hat(values: Floats) -> float:
    """Brooks and Gelman's (1998), from (chain, draw, quantity): R-hat of the worst linear combination.

    Chains are split in halves, so that a drift that all of them share shows too.
    """
    half = values.shape[1] // 2
    split = np.concatenate([values[:, :half], values[:, -half:]])
    means = split.mean(axis=1)
    centred = (split - means[:, None]).reshape(-1, values.shape[-1])
    within = centred.T @ centred / (len(split) * (half - 1))
    try:
        ratios = np.linalg.eigvals(np.linalg.solve(within, np.atleast_2d(np.cov(means.T))))
    except np.linalg.LinAlgError:
        return np.inf
    return float(np.sqrt((half - 1) / half + (1 + 1 / len(split)) * ratios.real.max()))


def joint_ess(values: Floats) -> Floats:
    """From (chain, draw, quantity) to each quantity's ESS, without taking the chains to be independent.

    The estimate of a posterior mean is the average of one series, the mean over chains. That series holds any
    dependence between them, so its own ESS gives the Monte Carlo error.
    """
    series = values.mean(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        return convergence.r_hat_and_ess(series[None])[:, 1] * values.var(axis=(0, 1)) / series.var(axis=0)

"""How well one fit predicts, allowing for its flexibility: BPIC and PSIS-LOO."""

import os
import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from rlssm_pymc.comparison import psis
from rlssm_pymc.errors import InputError
from rlssm_pymc.fitting.convergence import ess_of_means
from rlssm_pymc.fitting.result import ConvergenceWarning, Fit
from rlssm_pymc.models.fusion.packing import Floats
from rlssm_pymc.models.likelihood import Likelihood
from rlssm_pymc.models.observed import observed_coords

if TYPE_CHECKING:
    from arviz_stats.utils import ELPDDataLOO

# Log-likelihoods: in a usual chunk, in the largest, and in a block that stays in the processor's cache.
_CHUNK, _LARGEST_CHUNK, _BLOCK = 2**21, 2**25, 2**17
_MOST_THREADS = 4  # each holds a chunk


def require_fit(fit: Any, function: str) -> None:
    if not isinstance(fit, Fit):
        hint = " Its `estimates` hold each subject's parameters and BIC." if hasattr(fit, "estimates") else ""
        raise InputError(f"{function} takes one Bayesian Fit, as `fit` returns, not {type(fit).__name__}.{hint}")


def bpic(fit: Fit) -> pd.Series:
    """Each subject's Bayesian predictive information criterion. The model's is their sum; lower is better.

    With the deviance D = -2 log-likelihood, BPIC = mean D + 2 pD. pD is mean D minus the smaller of D at the
    posterior mean, taken on the link scale, and the smallest D drawn. That minimum makes it rise slowly with the
    number of draws, so give close rivals the same `draws`.

    Returns
    -------
    pandas.Series
        By subject. Its name is ``"bpic"``, followed by the fit's status if it did not converge.
    """
    require_fit(fit, "bpic")
    return bpic_parts(fit)["bpic"].rename("bpic" if fit.converged else f"bpic ({fit.status})")


def bpic_parts(fit: Fit) -> pd.DataFrame:
    """BPIC and the effective number of parameters, by subject."""
    drawn = fit.idata["sample_stats"]["subject_log_likelihood"].to_numpy()
    at_mean = fit.model.likelihood.values(fit.coefficients().mean(axis=0))
    deviance = -2 * drawn.mean(axis=(0, 1))
    p_d = deviance + 2 * np.fmax(at_mean, drawn.max(axis=(0, 1)))
    return pd.DataFrame({"bpic": deviance + 2 * p_d, "p_d": p_d}, fit.model.trials.subjects.rename("subject"))


def loo(fit: Fit) -> ELPDDataLOO:
    """PSIS-LOO over the scored trials, equal to `arviz.loo`, but in little time and memory.

    One trial's term is left out at a time. That trial's choice and reward still drive later learning.

    Returns
    -------
    arviz_stats.utils.ELPDDataLOO
        With ``elpd``, ``se``, ``p``, and by trial ``elpd_i``, ``p_loo_i`` and ``pareto_k``. A trial's label
        is its position in the input table. ``warning`` is set if a Pareto k is too high or the fit did not
        converge. The importance weights are not kept.
    """
    require_fit(fit, "loo")
    result = quiet_loo(fit)
    if not fit.converged:
        warnings.warn(f"{fit.model.name}: {fit.status}, so its LOO cannot be trusted.", ConvergenceWarning, 2)
    if high := int((result.pareto_k > result.good_k).sum()):
        warnings.warn(
            f"{fit.model.name}: {high} of {result.n_data_points:,} trials have a Pareto k over {result.good_k:.2f}, "
            "so their terms are likely too high. Such a trial is often a subject's fastest, which decides t0.",
            stacklevel=2,
        )
    return result


def quiet_loo(fit: Fit) -> ELPDDataLOO:
    from arviz_stats.utils import ELPDDataLOO  # slow to import, and BPIC does without it

    likelihood, theta = fit.model.likelihood, fit.coefficients()
    variables = [variable.to_numpy() for variable in fit.idata["posterior"].data_vars.values()]
    ess = np.concatenate([ess_of_means(values.reshape(*values.shape[:2], -1)) for values in variables])
    tail = psis.tail_length(len(theta), ess.mean() / len(theta))

    likelihood.packed()  # compiles, before the threads start
    with ThreadPoolExecutor(min(os.process_cpu_count() or 1, _MOST_THREADS)) as pool:
        parts = pool.map(lambda chunk: _chunk_loo(likelihood, theta, tail, *chunk), _chunks(likelihood, len(theta)))
        elpd, density, k = np.concatenate(list(parts), axis=1)

    coords = {"trial": observed_coords(likelihood)["trial"]}
    good_k = min(1 - 1 / np.log10(len(theta)), 0.7)
    return ELPDDataLOO(
        elpd=float(elpd.sum()),
        se=float(np.sqrt(len(elpd) * elpd.var(ddof=1))),
        p=float((density - elpd).sum()),
        n_samples=len(theta),
        n_data_points=len(elpd),
        scale="log",
        warning=bool((k > good_k).any()) or not fit.converged,
        good_k=good_k,
        elpd_i=xr.DataArray(elpd, coords, name="elpd_i"),
        p_loo_i=xr.DataArray(density - elpd, coords, name="p_loo_i"),
        pareto_k=xr.DataArray(k, coords, name="pareto_k"),
    )


def _chunks(likelihood: Likelihood, samples: int) -> Iterator[tuple[slice, np.ndarray]]:
    """Runs of subjects, and scored trials counted from the run's first. A very long subject comes in parts."""
    starts, first = likelihood.hierarchy.trials.starts, 0
    while first < len(starts) - 1:
        stop = max(first + 1, int(np.searchsorted(starts, starts[first] + _CHUNK // samples, "right")) - 1)
        scored = np.flatnonzero(likelihood.has_term[starts[first] : starts[stop]])
        most = max(1, _LARGEST_CHUNK // samples)
        for start in range(0, len(scored), most):
            yield slice(first, stop), scored[start : start + most]
        first = stop


def _chunk_loo(likelihood: Likelihood, theta: Floats, tail: int, subjects: slice, trials: np.ndarray) -> Floats:
    starts, terms = likelihood.hierarchy.trials.starts, np.empty((len(trials), len(theta)))
    step = max(16, _BLOCK // (starts[subjects.stop] - starts[subjects.start]))
    for start in range(0, len(theta), step):
        terms[:, start : start + step] = likelihood.pointwise(theta[start : start + step], subjects).T[trials]
    step = max(32, _BLOCK // len(theta))
    return np.hstack([psis.leave_one_out(terms[start : start + step], tail) for start in range(0, len(terms), step)])

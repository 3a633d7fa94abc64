"""One job of a study: simulate a data set, fit it, and keep a small table."""

import warnings
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rlssm_pymc.comparison.criteria import bpic_parts
from rlssm_pymc.compiled import digest
from rlssm_pymc.errors import InputError
from rlssm_pymc.fitting.bayesian import fit
from rlssm_pymc.fitting.result import ConvergenceWarning, Fit
from rlssm_pymc.simulation.generator import DataSet, Generator
from rlssm_pymc.simulation.truth import Truth, subject_quantities

DIAGNOSTICS = ["status", "r_hat", "ess_bulk"]
INTERVAL = 0.95
FEWEST_RANKED, MOST_RANKED = 10, 200
_REDRAWS = 20


class Job(NamedTuple):
    """`key` stands for the two generators, which are too large to hash for every job."""

    kind: str
    generating: str
    data_set: int
    fitted: str
    seed: int
    sampling: Mapping[str, Any]
    key: str


def stream(seed: int, generating: str, data_set: int) -> np.random.Generator:
    """A data set is the same whichever models are fitted to it, and however many others there are."""
    return np.random.default_rng([seed, int(digest(generating), 16), data_set])


def draw_data(generator: Generator, kind: str, rng: np.random.Generator) -> DataSet:
    """Wide priors now and then give data that `Model` refuses, such as nothing but misses.

    Calibration draws those again. A selection by the data alone leaves the ranks uniform.
    """
    for _ in range(_REDRAWS if kind == "calibration" else 0):
        data = generator.generate(rng)
        with suppress(InputError):
            generator.model_on(data.trials)
            return data
    return generator.generate(rng)


def simulate_and_fit(job: Job, generators: Mapping[str, Generator]) -> pd.DataFrame:
    """The study's table for one fit, with the `DIAGNOSTICS` on every row. Subjects are given by position."""
    rng, fitted, sampling = stream(job.seed, job.generating, job.data_set), generators[job.fitted], job.sampling
    data = draw_data(generators[job.generating], job.kind, rng)
    trials = data.trials
    if trials.rt is not None and job.kind != "calibration":  # leave out what the real analysis would
        trials = replace(trials, rt=np.where(trials.rt > trials.arguments.get("min_rt", 0), trials.rt, np.nan))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # the study counts these
        result = fit(fitted.model_on(trials), seed=int(rng.integers(2**32)), cores=1, progressbar=False, **sampling)
    if not result.run["finished"]:
        raise KeyboardInterrupt
    figures = result.status, result.diagnostics["r_hat"].max(), result.diagnostics["ess_bulk"].min()
    return _MEASURES[job.kind](result, data.truth, rng).assign(**dict(zip(DIAGNOSTICS, figures, strict=True)))


def _estimates(result: Fit, truth: Truth, _: np.random.Generator) -> pd.DataFrame:
    drawn = subject_quantities(result.model.hierarchy, result.coefficients())
    parts = [
        pd.DataFrame(
            {"level": "subject", "subject": range(len(true)), "name": name, "true": true.array} | _spread(drawn[name])
        )
        for name, true in truth.subjects.items()
    ]
    parts += [
        pd.DataFrame({"level": "group", "subject": -1, "name": name, "true": true} | _spread(_flat(result, name)))
        for name, true in truth.population.items()
    ]
    return pd.concat(parts, ignore_index=True).dropna(subset="true")


def _spread(draws: np.ndarray) -> dict[str, np.ndarray]:
    quantiles = np.quantile(draws, [0.5, (1 - INTERVAL) / 2, (1 + INTERVAL) / 2], axis=0)
    return dict(zip(("estimate", "lower", "upper"), quantiles, strict=True))


def _flat(result: Fit, name: Any) -> np.ndarray:
    values = result.idata["posterior"][name].to_numpy()
    return values.reshape(values.shape[0] * values.shape[1], -1)


def _criteria(result: Fit, truth: Truth, _: np.random.Generator) -> pd.DataFrame:
    return bpic_parts(result)[["bpic"]].reset_index(drop=True).reset_index(names="subject")


def _ranks(result: Fit, truth: Truth, rng: np.random.Generator) -> pd.DataFrame:
    """Where each true value falls among draws that lie two effective draws apart, or more."""
    model, theta = result.model, result.coefficients()
    count = int(np.clip(result.diagnostics["ess_bulk"].fillna(0).min() / 2, FEWEST_RANKED, MOST_RANKED))
    kept = np.linspace(0, len(theta) - 1, count).round().astype(int)
    both = np.concatenate([truth.theta[None], theta[kept]])
    # One subject only: the ranks of a data set's subjects are not independent, and the band would be too narrow.
    subject = rng.integers(theta.shape[1])
    series = {("group", name): np.append(true, _flat(result, name)[kept]) for name, true in truth.population.items()}
    series |= {("subject", c.name): both[:, subject, k] for k, c in enumerate(model.hierarchy.coefficients)}
    series["data", "log_likelihood"] = model.likelihood.by_subject(both)[0].sum(axis=1)

    true, drawn = np.split(np.array(list(series.values())), [1], axis=1)
    rank = (drawn < true).sum(axis=1) + rng.integers((drawn == true).sum(axis=1) + 1)
    # Spreading each rank over its own slot makes it exactly uniform, whatever the number of draws.
    position = (rank + rng.random(len(rank))) / (count + 1)
    return pd.DataFrame(list(series), columns=["level", "name"]).assign(rank=rank, draws=count, position=position)


_MEASURES = {"parameters": _estimates, "models": _criteria, "calibration": _ranks}

"""`replicate`: Table 1 of Miletić et al. (2021), fitted again."""

import os
import warnings
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rlssm_pymc.comparison import bpic
from rlssm_pymc.errors import unknown_name
from rlssm_pymc.fitting.result import ConvergenceWarning, Fit
from rlssm_pymc.models.published import TABLE_1, Row, published
from rlssm_pymc.studies.fit_all import run_fits


class _Figures(NamedTuple):
    status: str
    values: dict[str, float]


def replicate(
    out: str | os.PathLike[str] | None = None,
    *,
    experiments: Iterable[str] | None = None,
    models: Iterable[str] | None = None,
    seed: int | None = None,
    cores: int | None = None,
    client: Any = None,
    progressbar: bool = True,
    **options: Any,
) -> pd.DataFrame:
    """Fit the paper's models to its data, and set our figures beside those of its Table 1.

    Parameters
    ----------
    out, seed, cores, client, progressbar, **options
        As for `fit_all`. With `out`, a second run goes on from the fits that the first one left.
    experiments
        Some of ``"exp1"`` to ``"exp4"``. By default, all.
    models
        Some of the names that `published` gives, such as ``"ard"``. By default, all.

    Returns
    -------
    pandas.DataFrame
        Indexed by experiment, model and quantity: ``bpic``, or a parameter as the mean over subjects of each
        one's posterior median. The columns are ``ours``, ``paper`` (NaN where it prints none), ``difference``
        and ``status``: "converged", "NOT CONVERGED", "UNFINISHED" or "FAILED". ``attrs["failures"]`` has the
        reason for each failure, and ``attrs["interrupted"]`` whether Ctrl-C ended the run.
    """
    rows = _chosen_rows(experiments, models)
    built = {experiment: published(experiment) for experiment in dict.fromkeys(key for key, _ in rows)}
    jobs = {f"{experiment} {row.name}": built[experiment][row.name] for experiment, row in rows}
    results = run_fits(jobs, out, cores, client, progressbar, options | {"seed": seed}, _figures)

    lines = []
    for name, (experiment, row) in zip(jobs, rows, strict=True):
        status, ours = results.get(name, _Figures("FAILED", {}))
        paper = {"bpic": np.nan if row.bpic is None else row.bpic} | row.parameters
        lines += [(experiment, row.name, q, ours.get(q, np.nan), paper.get(q, np.nan), status) for q in ours | paper]
    index = ["experiment", "model", "quantity"]
    table = pd.DataFrame(lines, columns=[*index, "ours", "paper", "status"]).set_index(index)
    table.insert(2, "difference", table["ours"] - table["paper"])
    table.attrs = {"failures": results.failures, "interrupted": results.interrupted}
    if unconverged := [name for name, figures in results.items() if figures.status != "converged"]:
        warnings.warn(f"These fits did not converge: {', '.join(unconverged)}.", ConvergenceWarning, stacklevel=2)
    return table


def _chosen_rows(experiments: Iterable[str] | None, models: Iterable[str] | None) -> list[tuple[str, Row]]:
    rows = [(name, row) for name in _among("experiment", experiments, list(TABLE_1)) for row in TABLE_1[name]]
    names = _among("model of these experiments:", models, [row.name for _, row in rows])
    return [(experiment, row) for experiment, row in rows if row.name in names]


def _among(kind: str, given: Iterable[str] | None, known: list[str]) -> list[str]:
    names = [given] if isinstance(given, str) else list(dict.fromkeys(known if given is None else given))
    for name in names:
        if name not in known:
            raise unknown_name(kind, name, known)
    return names


def _figures(fit: Fit) -> _Figures:
    values = {"bpic": float(bpic(fit).sum())}
    for name in fit.model.hierarchy.free:
        means = fit.idata["posterior"][name].median(["chain", "draw"]).mean("subject")
        if means.ndim:
            values |= {f"{name}[{level}]": value for level, value in means.to_series().items()}
        else:
            values[name] = float(means)
    return _Figures(fit.status, values)

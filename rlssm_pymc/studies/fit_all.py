"""`fit_all`: fit several models, and keep each fit as it ends."""

import os
import warnings
from collections.abc import Callable, Mapping
from dataclasses import fields
from typing import Any

from rlssm_pymc.errors import InputError, unknown_name
from rlssm_pymc.fitting.bayesian import fit
from rlssm_pymc.fitting.populations import refuse_additions
from rlssm_pymc.fitting.result import ConvergenceWarning, Fit
from rlssm_pymc.fitting.settings import Settings, checked_cores
from rlssm_pymc.models.model import Model
from rlssm_pymc.studies.jobs import Results, run_jobs

_CORES_PER_FIT = 4  # one for each chain


def fit_all(
    models: Mapping[str, Model],
    out: str | os.PathLike[str] | None = None,
    *,
    seed: int | None = None,
    cores: int | None = None,
    client: Any = None,
    progressbar: bool = True,
    **options: Any,
) -> Results:
    """Fit each model as `fit` would. The draws depend on neither the workers nor on interruptions.

    Parameters
    ----------
    models
        By name.
    out
        A folder in which each fit is saved as it ends, with a checkpoint until then (but for ``"nuts"``). The
        same call goes on from there. Other data, models, settings or releases get files of their own.
    seed
        The seed of every fit.
    cores
        By default, all that this process may use.
    client
        A `dask.distributed.Client` to run on instead, with one fit for each of its threads.
    progressbar
        Whether to show progress.
    **options
        Other keywords of `fit`, such as `method` or `max_draws`.

    Returns
    -------
    dict
        The fits by name. Its `failures` give the reason for each model that has none, and its `files` where each
        was saved. A warning names the fits that failed or did not converge.
    """
    fits = run_fits(models, out, cores, client, progressbar, options | {"seed": seed})
    for name, result in fits.items():
        # A stored or returned fit has a copy of the model, whose table may lack columns added since.
        fits[name] = Fit(models[name], result.idata)
        vars(fits[name])["diagnostics"] = result.diagnostics
        if not result.converged:
            warnings.warn(f"{name}: {result.status}. {' '.join(result.problems)}", ConvergenceWarning, stacklevel=2)
    return fits


def run_fits(
    models: Mapping[str, Model],
    out: str | os.PathLike[str] | None,
    cores: int | None,
    client: Any,
    progressbar: bool,
    options: Mapping[str, Any],
    reduce: Callable[[Fit], Any] | None = None,
) -> Results:
    if not isinstance(models, Mapping) or not models:
        raise InputError("Give the models as a dict by name, as in fit_all({'ARD': model, 'DDM': other_model}).")
    for name, model in models.items():
        if not isinstance(name, str) or not isinstance(model, Model):
            raise InputError(f"Each name must be text, and each model a Model: not {name!r}: {type(model).__name__}.")
        refuse_additions(model, "fit_all")
    known = [field.name for field in fields(Settings)]
    for name in options.keys() - known:
        raise unknown_name("option of fit", name, known)
    settings = Settings(**options)
    asked = {name: value for name in known if (value := getattr(settings, name)) is not None}

    # A fit spreads its own chains over threads. More processes pay only where there are cores to spare.
    available = checked_cores(cores)
    workers = max(1, min(len(models), available // _CORES_PER_FIT))
    here = client is None and workers == 1
    return run_jobs(
        _fit_quietly,
        {name: (model, asked) for name, model in models.items()},
        out=out,
        cores=workers if client is None else cores,
        client=client,
        unkeyed={"cores": available // workers if client is None else 1, "progressbar": progressbar and here},
        checkpoints=settings.method != "nuts",
        reduce=reduce,
        progressbar=progressbar and not here,
    )


def _fit_quietly(model: Model, options: Mapping[str, Any], **unkeyed: Any) -> Fit:
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return fit(model, **options, **unkeyed)

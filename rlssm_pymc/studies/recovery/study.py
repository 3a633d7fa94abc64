"""`recover`: fit many simulated data sets, and compare the results with the truth."""

import os
from collections.abc import Mapping, Sequence
from itertools import chain, product
from typing import Any, Literal

import pandas as pd

from rlssm_pymc.comparison.ranking import check_comparable
from rlssm_pymc.compiled import digest
from rlssm_pymc.errors import InputError, unknown_name
from rlssm_pymc.fitting.populations import refuse_additions
from rlssm_pymc.fitting.result import Fit
from rlssm_pymc.fitting.settings import Settings, whole_number
from rlssm_pymc.models.identity import fingerprint
from rlssm_pymc.models.model import Model
from rlssm_pymc.simulation.generator import Description, Generator, Parameters, Source
from rlssm_pymc.studies.jobs import Results, run_jobs
from rlssm_pymc.studies.recovery.measures import DIAGNOSTICS, Job, draw_data, simulate_and_fit, stream
from rlssm_pymc.studies.recovery.results import FAILED, Calibration, ModelRecovery, ParameterRecovery, Study

type Kind = Literal["parameters", "models", "calibration"]

_KINDS: dict[str, tuple[type[Study], int]] = {
    "parameters": (ParameterRecovery, 10),
    "models": (ModelRecovery, 50),
    "calibration": (Calibration, 300),
}
_SAMPLING = ("method", "chains", "tune", "draws", "max_draws")


def recover(
    source: Source | Mapping[str, Model | Fit],
    model: Description | Sequence[str] | Mapping[str, Description] | None = None,
    parameters: Parameters = None,
    *,
    kind: Kind | None = None,
    data_sets: int | None = None,
    seed: int = 0,
    sampling: Mapping[str, Any] | None = None,
    out: str | os.PathLike[str] | None = None,
    cores: int | None = None,
    client: Any = None,
    progressbar: bool = True,
    **keywords: Any,
) -> Any:
    """Simulate data sets, fit them, and compare the results with the truth.

    Parameters
    ----------
    source, model, parameters, **keywords
        As in `simulate`. For model recovery, `source` is a dict of fits or models by name, or else `model` is a
        list or dict of models; `parameters` may then be a dict by those names.
    kind
        ``"parameters"``, the default for one model; ``"models"``, the default for several; or ``"calibration"``,
        which draws the truth from the model's priors.
    data_sets
        By default 10 for parameters, 50 from each model, and 300 for calibration.
    seed
        Decides all data and fits, on any number of workers.
    sampling
        Keywords of `fit`: ``method``, ``chains``, ``tune``, ``draws`` and ``max_draws``.
    out
        A folder that keeps each result as it ends. The same call goes on from there, also with more `data_sets`.
    cores, client
        How many fits run at once (by default, one for each core), or a `dask.distributed.Client` to run them.
    progressbar
        Whether to show progress.

    Returns
    -------
    ParameterRecovery, ModelRecovery or Calibration
        Each has a tidy ``table``, a ``summary()``, and in ``fits`` the status of every fit. `plot_recovery`
        draws it.

    Examples
    --------
    >>> recover(fit)
    >>> recover({"DDM": ddm_fit, "ARD": ard_fit})
    >>> recover(tasks.exp1(subjects=30), fit, data_sets=20)
    >>> recover(tasks.exp1(subjects=5, trials=15), "ard", kind="calibration")
    """
    cases = _cases(source, model, parameters)
    for given in chain(*cases.values()):
        if isinstance(given, Model | Fit):
            refuse_additions(given if isinstance(given, Model) else given.model, "recover")
    kind = kind or ("parameters" if len(cases) == 1 else "models")
    if kind not in _KINDS:
        raise unknown_name("kind of recovery", kind, _KINDS)
    if (kind == "models") != (len(cases) > 1):
        raise InputError(f"kind={kind!r} takes {'two or more models' if kind == 'models' else 'one model'}.")
    if kind == "calibration":
        if parameters is not None and not (isinstance(parameters, str) and parameters == "prior"):
            raise InputError("Calibration draws the truth from the priors. Leave out `parameters`, or set `priors`.")
        cases = {name: (*case[:2], "prior") for name, case in cases.items()}
    study, usual = _KINDS[kind]
    count = usual if data_sets is None else whole_number("data_sets", data_sets, 1)
    seed, sampling = whole_number("seed", seed, 0), _checked_sampling(sampling or {})

    generators = {name: Generator.of(*case, keywords) for name, case in cases.items()}
    keys, subjects = _rehearse(generators, kind, seed)
    jobs = {
        f"{kind} {number}" + f" of {generating!r} by {fitted!r}" * (kind == "models"): Job(
            kind, generating, number, fitted, seed, sampling, keys[generating, fitted]
        )
        for number, generating, fitted in product(range(1, count + 1), generators, generators)
    }
    results = run_jobs(
        simulate_and_fit,
        {name: (job,) for name, job in jobs.items()},
        out=out,
        cores=cores,
        client=client,
        unkeyed={"generators": generators},
        progressbar=progressbar,
    )
    if not results:
        if results.interrupted:
            raise KeyboardInterrupt
        raise RuntimeError(f"Every fit failed. The first: {next(iter(results.failures.values()))}")
    return study(*_tables(jobs, results, subjects))


def _cases(source: Any, model: Any, parameters: Any) -> dict[str, tuple[Any, Any, Any]]:
    """By name, the first three arguments of `simulate`."""
    if isinstance(source, Mapping):
        cases = {name: (own, model) for name, own in source.items()}
    elif isinstance(model, Mapping) and "decision" not in model:
        cases = {name: (source, own) for name, own in model.items()}
    elif isinstance(model, list | tuple):
        if not all(isinstance(name, str) for name in model) or len(set(model)) < len(model):
            raise InputError("List different decision models by name, or give a dict: {'DDM': fit, 'ARD': 'ard'}.")
        cases = {name: (source, name) for name in model}
    else:
        return {"": (source, model, parameters)}
    if not cases or not all(isinstance(name, str) for name in cases):
        raise InputError("Give the models under names that are text, as in {'DDM': fit, 'ARD': other_fit}.")
    if not isinstance(parameters, Mapping):
        return {name: (*case, parameters) for name, case in cases.items()}
    if parameters.keys() != cases.keys():
        raise InputError(f"Give `parameters` for each model, under its name: {list(cases)}, not {list(parameters)}.")
    return {name: (*case, parameters[name]) for name, case in cases.items()}


def _checked_sampling(sampling: Mapping[str, Any]) -> dict[str, Any]:
    for name in sampling.keys() - _SAMPLING:
        raise unknown_name("keyword in `sampling`:", name, _SAMPLING)
    settings = Settings(**sampling)
    return {name: getattr(settings, name) for name in _SAMPLING}


def _rehearse(generators: Mapping[str, Generator], kind: str, seed: int) -> tuple[dict[tuple[str, str], str], pd.Index]:
    """Build every model on each first data set, so that bad input fails at once. These also identify the study."""
    designs = {name: own.design for name, own in generators.items()}
    if len(set(map(id, designs.values()))) > 1:
        check_comparable({name: own.model_on(designs[name]) for name, own in generators.items()})  # type: ignore[arg-type]
    first = {name: draw_data(own, kind, stream(seed, name, 1)) for name, own in generators.items()}
    if len({data.model.decision.models_time for data in first.values()}) > 1:
        raise InputError("Soft-max scores choices alone, so it cannot be compared with models of response times.")
    keys = {}
    for generating, data in first.items():
        truth = digest(
            data.truth.subjects.to_numpy().tobytes(), list(data.truth.subjects), data.truth.population.to_dict()
        )
        for fitted, other in generators.items():
            keys[generating, fitted] = digest(truth, fingerprint(data.model), fingerprint(other.model_on(data.trials)))
    return keys, data.trials.subjects


def _tables(jobs: Mapping[str, Job], results: Results, subjects: pd.Index) -> tuple[pd.DataFrame, pd.DataFrame]:
    tables, fits = [], []
    for name, job in jobs.items():
        labels = ("generating", "data_set", "fitted") if job.kind == "models" else ("data_set",)
        own = {label: getattr(job, label) for label in labels}
        if name in results:
            table = results[name]
            fits.append(own | table[DIAGNOSTICS].iloc[0].to_dict())
            tables.append(table.assign(**own)[[*own, *table.columns.drop(DIAGNOSTICS)]])
        else:
            fits.append(own | {"status": FAILED, "error": results.failures[name]})
    table = pd.concat(tables, ignore_index=True)
    if "subject" in table:
        table["subject"] = pd.Index([*subjects, None], dtype=object)[table["subject"]]
    return table, pd.DataFrame(fits, columns=[*labels, *DIAGNOSTICS, "error"])

"""A fit as one NetCDF file: ArviZ's groups, the trials, and the model as JSON. Nothing in it is code."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import xarray as xr

from rlssm_pymc.compiled import digest
from rlssm_pymc.data.storage import from_dataset, to_dataset
from rlssm_pymc.errors import InputError
from rlssm_pymc.files import replacing
from rlssm_pymc.fitting.draws import coefficients_of
from rlssm_pymc.fitting.populations import additions
from rlssm_pymc.fitting.result import Fit
from rlssm_pymc.models.decisions import DecisionModel
from rlssm_pymc.models.identity import fingerprint
from rlssm_pymc.models.learning import LearningRule
from rlssm_pymc.models.model import Model

FORMAT = 1
_FORMAT, _MODEL, _KEY, _TRIALS = "rlssm_format", "rlssm_model", "rlssm_key", "rlssm_trials"
_PARTS = {"learning": LearningRule, "decision": DecisionModel}
_CHECKED_DRAWS = 4  # of each chain
_TOLERANCE = 1e-5  # in log-likelihood per trial: room for better numerics in later versions


def save(fit: Fit, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
    """Write the draws, the trials and the model to one NetCDF file, which `arviz.from_netcdf` opens too.

    The file holds every column of the table that was read. It is replaced in one step, so a crash leaves the
    earlier one whole.

    Parameters
    ----------
    fit
        From `fit` or `load`. Groups that you added to its `idata` are saved too.
    path
        Such as ``"ard.nc"``. Missing folders are made.
    overwrite
        Replace whatever is there. Otherwise only a fit of the same data, model and settings is replaced, and
        a finished one never by an unfinished one.
    """
    if not isinstance(fit, Fit):
        raise InputError(f"save takes a Bayesian Fit and then a path, not {type(fit).__name__}.")
    # No hash covers what a user added to `model.pymc`, so there the draws must tell fits apart.
    drawn = joblib.hash(fit.coefficients()) if additions(fit.model) else None
    path, key = Path(path).expanduser(), digest(labelled_fingerprint(fit.model), fit.run["settings"], drawn)
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file, such as {path / 'fit.nc'}.")
    if path.exists() and not overwrite:
        _refuse_to_replace(path, key, fit.run["finished"])
    tree = fit.idata.copy()
    tree[_TRIALS] = to_dataset(fit.model.trials)
    tree.attrs = tree.attrs | {_FORMAT: FORMAT, _KEY: key, _MODEL: json.dumps(_describe(fit.model))}
    write_tree(tree, path)


def load(
    path: str | os.PathLike[str], *, learning: LearningRule | None = None, decision: DecisionModel | None = None
) -> Fit:
    """Read a fit that `save` wrote. No code from the file is run.

    Parameters
    ----------
    path
        The file.
    learning, decision
        Your own rule or decision model, if the fit used one. It must give the log-likelihoods that were saved.
    """
    path = Path(path).expanduser()
    tree = read_tree(path)
    if _FORMAT not in tree.attrs:
        raise InputError(f"{path} was not written by rlssm_pymc.save. For its draws alone, use arviz.from_netcdf.")
    with _reading(path):
        if tree.attrs[_FORMAT] > FORMAT:
            raise InputError(
                f"{path} has format {tree.attrs[_FORMAT]}, and this version reads up to {FORMAT}. Upgrade rlssm-pymc."
            )
        saved = json.loads(tree.attrs[_MODEL])
        parts = _own_parts(path, saved["own_parts"], {"learning": learning, "decision": decision})
        model = _rebuild(tree[_TRIALS].to_dataset(), saved, parts)
        idata = tree.drop_nodes(_TRIALS)
        idata.attrs = {name: value for name, value in tree.attrs.items() if name not in (_FORMAT, _MODEL, _KEY)}
        fit = Fit(model, idata)
        fit.run["finished"], idata["posterior"], idata["sample_stats"]  # each raises if damaged
    if parts:
        _check_parts(fit, path, parts)
    return fit


def labelled_fingerprint(model: Model) -> str:
    """A hash of all that decides the draws, and of the labels, units and payoffs that results are read with."""
    trials = model.trials
    predictors = [p for free in model.hierarchy.free.values() for p in free.design.predictors]
    return digest(
        fingerprint(model),
        [(p.name, None if p.levels is None else p.levels.tolist()) for p in predictors],
        (trials.responses, float(trials.reward_scale)),
        [joblib.hash(np.ascontiguousarray(x)) for x in (trials.row, trials.payoffs, trials.correct) if x is not None],
    )


def write_tree(tree: xr.DataTree, path: Path) -> None:
    """Write in one step, with a checksum on every array."""
    tree, encoding = tree.map_over_datasets(_plain_labels), {}
    for node in tree.subtree:
        arrays = node.to_dataset(inherit=False).variables.items()
        encoding[node.path] = {
            name: {"fletcher32": True} for name, v in arrays if v.ndim and v.size and v.dtype.kind in "biuf"
        }
    with replacing(path) as temporary:
        tree.to_netcdf(temporary, engine="h5netcdf", encoding=encoding)


def read_tree(path: Path) -> xr.DataTree:
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    with _reading(path), xr.open_datatree(path, engine="h5netcdf") as tree:
        return tree.load()


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError, MemoryError, PermissionError:
        raise
    except Exception as error:  # HDF5 reports damage in many ways
        raise InputError(
            f"{path} is damaged, or is not a saved fit ({error}). Use another copy, or fit again."
        ) from error


def _plain_labels(dataset: xr.Dataset) -> xr.Dataset:
    """NetCDF cannot hold labels of mixed types."""
    mixed = {name: (c.dims, c.to_numpy().astype(str)) for name, c in dataset.coords.items() if c.dtype == object}
    return dataset.drop_encoding().assign_coords(mixed)


def _refuse_to_replace(path: Path, key: str, finished: bool) -> None:
    try:
        with _reading(path), xr.open_dataset(path, engine="h5netcdf") as root:
            same, was_finished = root.attrs[_KEY] == key, json.loads(root.attrs["run"])["finished"]
    except InputError:
        what = "something other than a readable fit"
    else:
        if same and (finished or not was_finished):
            return
        what = "the finished fit, and this one is unfinished" if same else "a fit of other data, model or settings"
    raise InputError(f"{path} holds {what}. Name another file, or pass overwrite=True.")


def _describe(model: Model) -> dict[str, Any]:
    arguments = model.arguments
    own = {kind: arguments.pop(kind).name for kind in _PARTS if not isinstance(arguments[kind], str)}
    return {"arguments": arguments, "own_parts": own, "fixed": model.fixed, "priors": _priors(model)}


def _priors(model: Model) -> dict[str, dict[str, Any]]:
    return {name: {"name": prior.name, **dict(prior.arguments)} for name, prior in model.hierarchy.priors.items()}


def _own_parts(path: Path, saved: dict[str, str], given: dict[str, Any]) -> dict[str, Any]:
    for kind, part in given.items():
        if kind in saved and not isinstance(part, _PARTS[kind]):
            raise InputError(
                f"{path} was fitted with your own {_PARTS[kind].__name__}, {saved[kind]!r}, and a file holds no code. "
                f"Pass that object: load(path, {kind}=...)."
            )
        if kind not in saved and part is not None:
            raise InputError(f"{path} was fitted with one of the library's own. Leave out `{kind}`.")
    return {kind: given[kind] for kind in saved}


def _rebuild(stored_trials: xr.Dataset, saved: dict[str, Any], parts: dict[str, Any]) -> Model:
    """Defaults may have changed since, so the saved priors and constants win."""
    trials, arguments = from_dataset(stored_trials), saved["arguments"] | parts
    model = Model(trials, **arguments)
    if differing := _priors(model).keys() ^ saved["priors"].keys():
        raise InputError(
            f"The saved model and this one differ in their variables: {', '.join(sorted(differing))}. "
            "Pass the rule and decision model that were fitted."
        )
    priors = {name: prior for name, prior in saved["priors"].items() if prior != _priors(model)[name]}
    fixed = {name: value for name, value in saved["fixed"].items() if value != model.fixed.get(name)}
    if not priors and not fixed:
        return model
    return Model(trials, **arguments | {"priors": [*arguments["priors"], priors], "fixed": arguments["fixed"] | fixed})


def _check_parts(fit: Fit, path: Path, parts: dict[str, Any]) -> None:
    posterior = fit.idata["posterior"].to_dataset()
    some = {"draw": np.linspace(0, posterior.sizes["draw"] - 1, _CHECKED_DRAWS).astype(int)}
    found, _ = fit.model.likelihood.by_subject(coefficients_of(fit.model.hierarchy, posterior.isel(some)))
    gap = np.abs(found - fit.idata["sample_stats"]["subject_log_likelihood"].isel(some).to_numpy())
    if not (gap <= _TOLERANCE * np.diff(fit.model.trials.starts)).all():
        raise InputError(
            f"With {' and '.join(repr(part.name) for part in parts.values())} as given, a subject's log-likelihood "
            f"differs by {gap.max():.3g} from that in {path}. Pass the version that was fitted."
        )

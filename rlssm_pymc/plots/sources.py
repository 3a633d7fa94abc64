"""What a figure is drawn from: named fits, their data and their predictions."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rlssm_pymc.data.cells import Codes, Floats
from rlssm_pymc.data.trials import Trials
from rlssm_pymc.errors import InputError
from rlssm_pymc.fitting.result import Fit
from rlssm_pymc.plots.statistics import over_draws
from rlssm_pymc.simulation.prediction import predict

type Fits = Fit | Mapping[str, Fit]
type Statistic = Callable[[Codes, Floats], Floats]  # of one data set's choices and times

DATA = "data"  # the name of bare trials


class Simulations(NamedTuple):
    """How predicted data sets are made."""

    draws: int
    closed_loop: bool
    seed: int | None


# A fit's latest predictions, so that several figures of it simulate once and show the same data sets.
_LATEST: WeakKeyDictionary[Fit, tuple[Simulations, NDArray[np.int16], NDArray[np.float32]]] = WeakKeyDictionary()


def named(fits: Any, *also: type) -> dict[str, Any]:
    """One fit or a dict of them as a dict. `also` lists what is accepted besides `Fit`."""
    accepted = (Fit, *also)
    if isinstance(fits, accepted):
        return {DATA if isinstance(fits, Trials) else fits.model.name: fits}  # type: ignore[attr-defined]
    values = list(fits.values()) if isinstance(fits, Mapping) else [fits]
    if wrong := [value for value in values if not isinstance(value, accepted)]:
        kinds = " or ".join(kind.__name__ for kind in accepted)
        raise InputError(f"Give a {kinds}, or a dict of them by name, not a {type(wrong[0]).__name__}.")
    by_name = {str(name): fit for name, fit in fits.items()}
    if not by_name or len(by_name) < len(fits):
        raise InputError("Give at least one fit, and a different name to each.")
    return by_name


def trials_of(source: Any) -> Trials:
    return source if isinstance(source, Trials) else source.model.trials


def has_times(source: Fit | Trials) -> bool:
    """Whether there are response times to show: a soft-max model says nothing of them."""
    return source.rt is not None if isinstance(source, Trials) else source.model.decision.models_time


def observed(trials: Trials) -> tuple[Codes, Floats]:
    return trials.choice, np.full(len(trials), np.nan) if trials.rt is None else trials.rt


def unconverged(sources: Mapping[str, Any]) -> list[str]:
    return [name for name, source in sources.items() if isinstance(source, Fit) and not source.converged]


def stacked(sources: Mapping[str, Any], table_of: Callable[[Any], pd.DataFrame]) -> pd.DataFrame:
    """Each source's table under its name, and with a column that keeps an unconverged fit from passing unseen."""
    failed = unconverged(sources)
    tables = {name: table_of(source).assign(converged=name not in failed) for name, source in sources.items()}
    return pd.concat(tables, names=["model"]).reset_index("model").reset_index(drop=True)


def predicted(source: Fit | Trials, statistic: Statistic, simulations: Simulations) -> dict[str, Any]:
    """A statistic's mean and central 95% over the predicted data sets."""
    if isinstance(source, Trials):
        return dict.fromkeys(("predicted", "lower", "upper"), np.nan)
    return over_draws(np.stack([statistic(choice, rt) for choice, rt in _data_sets(source, simulations)]))


def _data_sets(fit: Fit, simulations: Simulations) -> Iterator[tuple[Any, Any]]:
    if simulations.seed is None or fit not in _LATEST or _LATEST[fit][0] != simulations:
        trials, made = fit.model.trials, predict(fit, **simulations._asdict())
        choice = made["choice"].to_numpy().astype(np.int16).take(trials.row, axis=1)
        rt = made["rt"].to_numpy().astype(np.float32).take(trials.row, axis=1)
        rt[rt <= (trials.arguments.get("min_rt") or 0)] = np.nan  # as in the data
        _LATEST[fit] = simulations, choice, rt
    return zip(*_LATEST[fit][1:], strict=True)


def product(**levels: Sequence[Any] | pd.Index) -> pd.DataFrame:
    """A row for each cell of an array with these axes, in the order of its flat values."""
    cells = np.indices([len(values) for values in levels.values()]).reshape(len(levels), -1)
    table = pd.DataFrame({name: pd.Index(levels[name]).take(cell) for name, cell in zip(levels, cells, strict=True)})
    return table.astype({"condition": pd.CategoricalDtype(levels["condition"])})

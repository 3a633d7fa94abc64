"""The parameters that a simulation runs on: given, or drawn from a prior or a fit."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rlssm_pymc.data.cells import label, listed
from rlssm_pymc.errors import InputError
from rlssm_pymc.models import checks
from rlssm_pymc.models.fusion.packing import Floats
from rlssm_pymc.models.hierarchy import FreeParameter, Hierarchy
from rlssm_pymc.models.model import Model
from rlssm_pymc.models.predictors import Predictor
from rlssm_pymc.simulation.population import Fitted, Group, draw_subjects


class Truth(NamedTuple):
    """The generating parameters, in several views.

    `by_trial` is inside the model's units. `subjects` is in the user's, under `subject_quantities`' names.
    `population` has the variables that the subjects came from; `theta` is stale for parameters that were given.
    """

    by_trial: dict[str, Any]
    subjects: pd.DataFrame
    population: pd.Series
    theta: Floats


def draw_truth(model: Model, fitted: Fitted | None, given: Mapping[str, Any], rng: np.random.Generator) -> Truth:
    """`given` overrides the fit or the prior. It names free parameters, and variables of the populations."""
    hierarchy = model.hierarchy
    known = {name: _population_value(hierarchy, name, v) for name, v in given.items() if name not in hierarchy.free}
    theta, population = _coefficients(hierarchy, fitted, known, rng)
    by_trial = model.likelihood.parameters(theta)
    subjects: dict[str, Floats] = {}
    for name, free in hierarchy.free.items():
        if name in given:
            values = _by_trial(model, name, given[name], rng.standard_normal(len(theta)))
            checks.check_value(free.parameter, values)
            by_trial[name] = values / free.unit
            subjects |= _cell_means(model, name, values)
            population = {key: value for key, value in population.items() if key not in variables_of(free)}
        else:
            subjects |= subject_quantities(hierarchy, theta, [name])
    checks.check_combination(model.trials, model.likelihood.model.names, by_trial)
    scalars = {name: float(value) for name, value in population.items() if name in hierarchy.priors}
    return Truth(by_trial, pd.DataFrame(subjects, model.trials.subjects), pd.Series(scalars, dtype=float), theta)


def variables_of(free: FreeParameter) -> list[str]:
    """The names of the means, effects and SDs behind a parameter."""
    return [name for c in free.coefficients for name in (*(effect.name for effect in c.effects), c.sd)]


def subject_quantities(hierarchy: Hierarchy, theta: Floats, names: Sequence[str] | None = None) -> dict[str, Floats]:
    """Each subject's parameters by cell (``a[SPD]``), and their effects on the link scale (``a_cue``)."""
    split = hierarchy.split(theta)
    quantities: dict[str, Floats] = {}
    for name in names or hierarchy.free:
        free = hierarchy.free[name]
        cells = free.in_cells(split[name]).reshape(*theta.shape[:-1], -1)
        quantities |= dict(zip(_cell_names(name, free.design.within_factors), np.moveaxis(cells, -1, 0), strict=True))
        quantities |= {c.name: own for c, own in zip(free.coefficients, split[name], strict=True) if c.column.term}
    return quantities


def _cell_names(name: str, factors: Sequence[Predictor]) -> list[str]:
    cells = product(*(map(label, factor.levels) for factor in factors if factor.levels is not None))
    return [f"{name}[{', '.join(cell)}]" if cell else name for cell in cells]


def _cell_means(model: Model, name: str, values: Floats) -> dict[str, Floats]:
    factors, trials = model.hierarchy.free[name].design.within_factors, model.trials
    shape = (len(trials.subjects), *(factor.width + 1 for factor in factors))
    cell = np.ravel_multi_index((trials.subject, *(factor.values for factor in factors)), shape)
    means = pd.Series(values).groupby(cell).mean().reindex(range(np.prod(shape))).to_numpy()
    return dict(zip(_cell_names(name, factors), means.reshape(shape[0], -1).T, strict=True))


def _population_value(hierarchy: Hierarchy, name: str, value: Any) -> float:
    is_sd = any(name == coefficient.sd for coefficient in hierarchy.coefficients)
    if not isinstance(value, int | float | np.number) or not np.isfinite(value) or (is_sd and value < 0):
        raise InputError(f"{name!r} must be one number{', 0 or more' * is_sd}, on the link scale, not {value!r}.")
    return float(value)


def _coefficients(
    hierarchy: Hierarchy, fitted: Fitted | None, known: dict[str, float], rng: np.random.Generator
) -> tuple[Floats, dict[str, Any]]:
    if fitted is None:
        return draw_subjects(hierarchy, known, rng)
    samples = len(next(iter(fitted.population.values())))
    sample = rng.integers(samples)
    population = {name: values[sample] for name, values in fitted.population.items()}
    if "correlation_root" in population and len(population["correlation_root"]) < len(hierarchy.coefficients):
        raise InputError("A fit with correlations cannot let another parameter vary. Give it as one number.")
    theta, population = draw_subjects(hierarchy, population | known, rng)

    # The fitted subjects stay, but for the parameters whose population was changed.
    for name, coefficients in fitted.subjects.items():
        variables = variables_of(hierarchy.free[name])
        if not known.keys() & variables:
            for target, source in zip(hierarchy.split(theta)[name], coefficients, strict=True):
                target[...] = source[sample]
            if samples == 1:  # medians are less spread than their population, so it is not their truth
                population = {key: value for key, value in population.items() if key not in variables}
    return theta, population


def _by_trial(model: Model, name: str, given: Any, deviates: Floats) -> Floats:
    trials = model.trials
    if isinstance(given, Group):
        return given.values(model.parameters[name], deviates)[trials.subject]
    if isinstance(given, Mapping):
        return _by_cell(model, name, given, deviates)
    if isinstance(given, pd.Series):
        matching = [index for index in (trials.subjects, trials.table.index) if given.index.equals(index)]
        if not matching and (given.index.has_duplicates or not trials.subjects.isin(given.index).all()):
            raise InputError(f"The Series of {name!r} must be indexed by the subjects: {listed(trials.subjects)}.")
        given = given if matching else given.loc[trials.subjects]
    values = np.asarray(given)
    if values.dtype.kind in "iuf" and values.shape in ((), (len(trials.subjects),), (len(trials.table),)):
        position = trials.subject if values.size == len(trials.subjects) else trials.row
        return np.full(len(trials), values[position] if values.ndim else values, float)
    raise InputError(
        f"Give {name!r} as a number, a Group(mean, sd), a dict by condition, or one number for each of the "
        f"{len(trials.subjects):,} subjects or {len(trials.table):,} rows, not {given!r:.60}."
    )


def _by_cell(model: Model, name: str, given: Mapping[Any, Any], deviates: Floats) -> Floats:
    factors = [p for p in model.hierarchy.free[name].design.predictors if p.levels is not None]
    if not factors:
        raise InputError(f"To give {name!r} by condition, name the column in a formula: formulas=['{name} ~ cue'].")
    cells = {tuple(map(label, key if isinstance(key, tuple) else (key,))): value for key, value in given.items()}
    wanted = list(product(*(map(label, factor.levels) for factor in factors if factor.levels is not None)))
    if cells.keys() != set(wanted):
        keys = [cell if len(cell) > 1 else cell[0] for cell in wanted]
        raise InputError(f"The dict of {name!r} must have the keys {keys}, not {list(given)}.")
    position = np.ravel_multi_index([factor.values for factor in factors], [factor.width + 1 for factor in factors])
    values = np.stack([_by_trial(model, name, cells[cell], deviates) for cell in wanted])
    return values[position, np.arange(len(position))]

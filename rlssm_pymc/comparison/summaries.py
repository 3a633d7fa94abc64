"""`summary`: a fit's parameters, cells, contrasts and slopes, as a paper reports them."""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from rlssm_pymc.comparison import contrasts
from rlssm_pymc.comparison.criteria import require_fit
from rlssm_pymc.comparison.populations import Population
from rlssm_pymc.errors import InputError
from rlssm_pymc.fitting.convergence import r_hat_and_ess
from rlssm_pymc.fitting.draws import coefficients_of
from rlssm_pymc.fitting.result import Fit
from rlssm_pymc.models.fusion.packing import Floats
from rlssm_pymc.models.hierarchy import FreeParameter, Hierarchy
from rlssm_pymc.models.predictors import Predictor

_LABELS = ["name", "parameter", "kind", "figure", "scale"]
_NUMBERS = ["estimate", "sd", "lower", "upper", "r_hat", "ess_bulk"]
_FIGURES = {
    "contrast": "difference of {}s",
    "slope": "slope of the {}",
    "interaction": "interaction of {}s",
}
_CHUNK = 2**23  # subjects' draws held at once


class Row(NamedTuple):
    """`draws` has the axes (chain, draw), and in the table by subject also (subject,)."""

    name: str
    parameter: str
    kind: str
    figure: str
    scale: str
    draws: Floats


def summary(fit: Fit, *, subjects: bool = False, ci_prob: float = 0.95) -> pd.DataFrame:
    """The group's parameters on the natural scale, with every cell, contrast and slope of their formulas.

    Parameters
    ----------
    fit
        From `fit` or `load`.
    subjects
        Give each subject's own values instead, indexed by subject and name. A fit of a single subject says
        little about a population, so its summary always has that subject's values.
    ci_prob
        The probability inside the equal-tailed interval.

    Returns
    -------
    pandas.DataFrame
        Indexed by names such as ``a``, ``a[SPD]``, ``a[SPD - ACC]``, ``alpha[per age]`` and ``sd(a)``.
        ``estimate``, ``sd``, ``lower`` and ``upper`` are the posterior's median, SD and interval. ``figure``
        says what they are of, such as the population's median or mean. ``kind`` is "parameter", "cell",
        "contrast", "slope", "interaction", "sd" or "correlation". ``scale`` is "natural" or the link's name.
        ``converged`` is that of the whole fit.
    """
    require_fit(fit, "summary")
    if not 0 < ci_prob < 1:
        raise InputError(f"`ci_prob` must lie between 0 and 1, such as 0.95, not {ci_prob!r}.")
    hierarchy, posterior = fit.model.hierarchy, fit.idata["posterior"].to_dataset()
    labels = hierarchy.trials.subjects
    if subjects or len(labels) == 1:
        step = max(1, _CHUNK // (posterior.sizes["chain"] * posterior.sizes["draw"] * len(hierarchy.coefficients)))
        parts = (posterior.isel(subject=slice(start, start + step)) for start in range(0, len(labels), step))
        table = pd.concat(_table(_subject_rows(hierarchy, part), ci_prob) for part in parts)
        if subjects:
            table = table.set_index(labels.repeat(len(table) // len(labels)).rename("subject"), append=True).swaplevel()
    else:
        table = _table(_group_rows(hierarchy, posterior), ci_prob)
    return table.assign(converged=fit.converged)


def _table(rows: Iterator[Row], ci_prob: float) -> pd.DataFrame:
    labels, numbers = [], []
    for *label, draws in rows:
        values = np.atleast_3d(draws)
        flat = np.ascontiguousarray(values.reshape(-1, values.shape[-1]).T)
        median, lower, upper = np.quantile(flat, [0.5, (1 - ci_prob) / 2, (1 + ci_prob) / 2], axis=1)
        labels.append(label)
        numbers.append(np.column_stack([median, flat.std(axis=1, ddof=1), lower, upper, r_hat_and_ess(values)]))
    table = pd.DataFrame(labels * len(numbers[0]), columns=_LABELS)
    table[_NUMBERS] = np.stack(numbers, axis=1).reshape(len(table), -1)
    return table.set_index("name")[[*_NUMBERS, *_LABELS[1:]]]


def _formula_rows(
    free: FreeParameter, predictors: tuple[Predictor, ...], statistic: str, natural: Floats, coefficients: list[Floats]
) -> Iterator[Row]:
    name = free.parameter.name
    # A curved link bends slopes and makes interactions of its own, so those are given on its scale too.
    curved = free.link != "identity" and free.design.coding == "additive"
    linear = free.transform._replace(link="identity")(coefficients, free.columns(contrasts.grid(predictors)))
    for quantity in contrasts.quantities(free.design, predictors):
        kind = quantity.kind
        figure = _FIGURES.get(kind, "{}").format(statistic) + ", averaged over levels" * quantity.averaged
        yield Row(name + quantity.label, name, kind, figure, "natural", quantity.of(natural))
        if curved and kind in ("slope", "interaction"):
            yield Row(f"{free.link}({name}){quantity.label}", name, kind, figure, free.link, quantity.of(linear))


def _subject_rows(hierarchy: Hierarchy, posterior: xr.Dataset) -> Iterator[Row]:
    for name, own in hierarchy.split(coefficients_of(hierarchy, posterior)).items():
        free = hierarchy.free[name]
        within = tuple(p for p in free.design.predictors if not p.between)
        coefficients = [coefficient[(..., *[None] * len(within))] for coefficient in own]
        natural = free.transform(coefficients, free.columns(contrasts.grid(within))) * free.unit
        yield from _formula_rows(free, within, "subject's value", natural, coefficients)


def _group_rows(hierarchy: Hierarchy, posterior: xr.Dataset) -> Iterator[Row]:
    populations = {
        name: Population(free, posterior, contrasts.grid(free.design.predictors))
        for name, free in hierarchy.free.items()
    }
    for population in populations.values():
        free, statistic = population.free, f"population {population.statistic}"
        centre, coefficients = population.centre(), population.median_coefficients()
        yield from _formula_rows(free, free.design.predictors, statistic, centre, coefficients)

    for name, population in populations.items():
        sd = population.sd()
        for cell in contrasts.cells(population.free.design.predictors):
            yield Row(f"sd({name}{cell.label})", name, "sd", "SD between subjects", "natural", cell.of(sd))
    for name, free in hierarchy.free.items():
        if free.design.coding == "additive":  # a cell's SD does not show how much an effect varies
            for c in free.coefficients[free.transform.intercept :]:
                unit, scale = (free.unit, "natural") if free.link == "identity" else (1, free.link)
                draws = posterior[c.sd].to_numpy() * unit
                yield Row(f"sd({c.name})", name, "sd", "SD of the effect between subjects", scale, draws)

    if hierarchy.correlated:
        correlation = posterior["correlation"].to_numpy()
        for (i, first), (j, second) in combinations(enumerate(hierarchy.coefficients), 2):
            pair = f"{first.name}, {second.name}"
            yield Row(f"cor({pair})", pair, "correlation", "correlation over subjects", "link", correlation[..., i, j])

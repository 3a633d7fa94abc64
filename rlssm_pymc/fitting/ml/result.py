"""A maximum-likelihood fit, and its table."""

from dataclasses import dataclass
from html import escape
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from rlssm_pymc.fitting.ml.space import Space, corners, design_matrix, link_limits
from rlssm_pymc.models.fusion.packing import Floats
from rlssm_pymc.models.hierarchy import FreeParameter
from rlssm_pymc.models.model import Model
from rlssm_pymc.models.parameters import LINKS
from rlssm_pymc.models.priors import Bounds

_AT_BOUND = 1e-3  # on the link scale


@dataclass(frozen=True, eq=False, repr=False)
class MLFit:
    """What `fit_ml` returns.

    Attributes
    ----------
    model
        The model that was fitted.
    estimates
        A row for each subject. Each parameter is on its natural scale, with a factor's level in brackets
        (``a[SPD]``) and covariates at their means. A covariate's slope (``a_trial``) is on the link scale, per
        SD. What a subject's trials cannot tell, such as a level they never met, is NaN. Then come
        ``log_likelihood``, ``bic``, ``n_trials`` (those scored), ``n_parameters``, and ``at_bound``: whether any
        estimate lies at a bound.
    at_bound
        The same flag by subject and parameter.
    bounds
        The range searched for each parameter, on the natural scale.
    seed
        The seed of the search.
    theta
        The estimates as the model's coefficients: (subject, coefficient), on the link scale.
    """

    model: Model
    estimates: pd.DataFrame
    at_bound: pd.DataFrame
    bounds: dict[str, Bounds]
    seed: int
    theta: Floats

    def _lines(self) -> list[str]:
        table, counts = self.estimates, self.at_bound.sum()
        bounded = ", ".join(f"{name} for {count}" for name, count in counts[counts > 0].items())
        return [
            f"Maximum-likelihood fit of {self.model.name}",
            f"{len(table):,} subjects; summed log-likelihood {table['log_likelihood'].sum():,.1f}, "
            f"summed BIC {table['bic'].sum():,.1f}; seed {self.seed}",
            f"At a bound: {bounded} of the subjects" if bounded else "No estimate is at a bound",
        ]

    def _quartiles(self) -> pd.DataFrame:
        parameters = self.estimates.iloc[:, : self.estimates.columns.get_loc("log_likelihood")]
        return parameters.describe().T[["25%", "50%", "75%"]].round(3)

    def __repr__(self) -> str:
        return "\n  ".join([*self._lines(), *self._quartiles().to_string().splitlines()])

    def _repr_html_(self) -> str:
        title, *rest = map(escape, self._lines())
        return f"<div><b>{title}</b><br>{'<br>'.join(rest)}{self._quartiles().to_html()}</div>"


def new_ml_fit(model: Model, space: Space, theta: Floats, seed: int) -> MLFit:
    """`theta` holds the coefficients of `space.likelihood`."""
    likelihood, subjects = space.likelihood, model.trials.subjects.rename("subject")
    columns, at_bound, own_theta, n_parameters = {}, {}, [], np.zeros(len(subjects), int)
    for name, own in likelihood.hierarchy.split(theta).items():
        free, coefficients = likelihood.hierarchy.free[name], np.column_stack(own)
        seen = _directions_seen(model, free)
        n_parameters += np.trace(seen, axis1=1, axis2=2).round().astype(int)
        cells, slopes = _reported_rows(free)
        for label, row in cells.items():
            columns[label] = LINKS[free.link].inverse(_known(coefficients, seen, row)) * free.unit
        columns |= {label: _known(coefficients, seen, row) for label, row in slopes.items()}
        reached = np.column_stack([_known(coefficients, seen, row) for row in corners(free)])
        at_bound[name] = (abs(reached[..., None] - link_limits(free, space.bounds[name])) < _AT_BOUND).any(axis=(1, 2))
        own_theta += _in_coding_of(model.hierarchy.free[name], free, own)

    flags = pd.DataFrame(at_bound, subjects)
    log_likelihood = likelihood.by_subject(theta)[0]
    n_trials = np.bincount(model.trials.subject[likelihood.has_term], minlength=len(subjects))
    columns |= {
        "log_likelihood": log_likelihood,
        "bic": -2 * log_likelihood + n_parameters * np.log(np.maximum(n_trials, 1)),
        "n_trials": n_trials,
        "n_parameters": n_parameters,
        "at_bound": flags.any(axis=1).to_numpy(),
    }
    return MLFit(model, pd.DataFrame(columns, subjects), flags, space.bounds, seed, np.column_stack(own_theta))


def _directions_seen(model: Model, free: FreeParameter) -> Floats:
    """For each subject, the projection on the combinations of coefficients that their scored trials bear on."""
    trials = model.trials
    design = design_matrix(free, free.design.observed, len(trials)) * model.likelihood.has_term[:, None]
    products = np.add.reduceat(design[:, :, None] * design[:, None], trials.starts[:-1])
    return np.linalg.pinv(products, rcond=1e-10, hermitian=True) @ products


def _known(coefficients: Floats, seen: Floats, row: Floats) -> Floats:
    return np.where(np.isclose(seen @ row, row, atol=1e-6).all(axis=1), coefficients @ row, np.nan)


def _reported_rows(free: FreeParameter) -> tuple[dict[str, Floats], dict[str, Floats]]:
    """By label, the rows of the design that give each cell, and each slope."""
    name, factors = free.parameter.name, free.design.within_factors
    cells = {}
    for cell in product(*(range(factor.width + 1) for factor in factors)):
        setting: dict[Any, Any] = dict(zip(factors, map(np.array, cell), strict=True))
        levels = ", ".join(str(factor.levels[level]) for factor, level in setting.items())
        cells[f"{name}[{levels}]" if factors else name] = design_matrix(free, setting, 1)[0]
    rows = zip(free.coefficients, np.eye(len(free.coefficients)), strict=True)
    return cells, {c.name: row for c, row in rows if any(p.levels is None for p in c.column.term)}


def _in_coding_of(target: FreeParameter, searched: FreeParameter, own: list[Floats]) -> list[Floats]:
    """The paper's priors put some parameters on the natural scale, with proportional effects."""
    if target.link == searched.link and target.design.coding != "proportional":
        return own
    cells = list(searched.in_cells(own).reshape(len(own[0]), -1).T / searched.unit)
    forward = LINKS[target.link].forward
    if target.design.coding != "proportional":
        return [forward(cell) for cell in cells]
    return [forward(cells[0])] * target.transform.intercept + [cell / cells[0] - 1 for cell in cells[1:]]

"""The box that the search runs in.

A parameter's bounds hold at its corners: every cell of its factors, at both ends of each covariate. The search
moves the values, on the link scale, of as many corners as there are coefficients. The other corners follow.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg

from rlssm_pymc.errors import InputError, unknown_name
from rlssm_pymc.models.formulas import Setting
from rlssm_pymc.models.fusion.packing import Floats
from rlssm_pymc.models.hierarchy import FreeParameter
from rlssm_pymc.models.likelihood import Likelihood
from rlssm_pymc.models.model import Model
from rlssm_pymc.models.parameters import LINKS
from rlssm_pymc.models.priors import Bounds

_INSET = 1e-6


class Box(NamedTuple):
    """A point x has the coefficients `basis @ x`, and must keep `others @ x` within `other_limits`."""

    low: Floats
    high: Floats
    scale: Floats
    basis: Floats
    others: Floats
    other_limits: Floats


@dataclass(frozen=True)
class Space:
    """`owners` names the parameter behind each coordinate, and `centre` holds its typical value."""

    likelihood: Likelihood
    bounds: dict[str, Bounds]
    box: Box
    centre: Floats
    owners: np.ndarray


def search_space(model: Model, own_bounds: Mapping[str, Any]) -> Space:
    _refuse_between_subjects(model)
    if not isinstance(own_bounds, Mapping):
        raise InputError("Give the bounds by parameter, as in bounds={'t0': (0.1, 0.6)}.")
    for name in own_bounds.keys() - model.hierarchy.free.keys():
        raise unknown_name("free parameter to bound:", name, model.hierarchy.free)
    # Priors play no part, so every parameter takes its own link, on which its effects add.
    free = {
        name: replace(p, link=p.parameter.link, design=replace(p.design, coding="additive"))
        for name, p in model.hierarchy.free.items()
    }
    bounds = {name: _checked_bounds(p, own_bounds.get(name)) for name, p in free.items()}

    bases, others, other_limits, coordinates = [], [], [], []
    for name, p in free.items():
        rows, limits = corners(p), link_limits(p, bounds[name])
        moved, rest = np.split(linalg.qr(rows.T, pivoting=True)[2], [rows.shape[1]])
        bases.append(np.linalg.inv(rows[moved]))
        others.append(rows[rest] @ bases[-1])
        other_limits += [limits] * len(rest)
        coordinates += [(*limits, *p.parameter.prior)] * len(moved)
    low, high, centre, scale = np.array(coordinates).T.copy()
    matrices = (np.ascontiguousarray(linalg.block_diag(*blocks)) for blocks in (bases, others))
    box = Box(low, high, scale, *matrices, np.reshape(other_limits, (-1, 2)))  # type: ignore[call-arg]
    likelihood = replace(model.likelihood, hierarchy=replace(model.hierarchy, free=free))
    return Space(likelihood, bounds, box, centre, np.repeat(list(free), [len(basis) for basis in bases]))


def design_matrix(free: FreeParameter, setting: Setting, rows: int) -> Floats:
    return np.column_stack([np.broadcast_to(c.column.at(setting), rows) for c in free.coefficients]).astype(float)


def corners(free: FreeParameter) -> Floats:
    """A row of the design for each corner, except one that no coefficient moves."""
    predictors = free.design.predictors
    ends = [(p.values.min(), p.values.max()) if p.levels is None else range(len(p.levels)) for p in predictors]
    points = list(product(*ends))
    rows = design_matrix(
        free, dict(zip(predictors, map(np.array, zip(*points, strict=True)), strict=True)), len(points)
    )
    return rows[rows.any(axis=1)]


def link_limits(free: FreeParameter, bounds: Bounds) -> Floats:
    return LINKS[free.link].forward(np.divide(bounds, free.unit))


def _checked_bounds(free: FreeParameter, given: Any) -> Bounds:
    name, (least, most) = free.parameter.name, LINKS[free.link].support
    bounds = np.multiply(free.parameter.bounds, free.unit) if given is None else np.asarray(given)  # type: ignore[arg-type]
    finite = bounds.shape == (2,) and bounds.dtype.kind in "iuf" and np.isfinite(bounds).all()
    if not finite or not least <= bounds[0] < bounds[1] <= most:
        raise InputError(
            f"Give the bounds of {name!r} as (low, high): finite, in order, and within {least:g} to {most:g}, "
            f"not as {bounds.tolist()!r}. To hold it at one value, use Model(fixed=...)."
        )
    # The link never reaches the ends of its range.
    inset = _INSET * min(bounds[1] - bounds[0], 1)
    bounds = bounds + inset * np.array([1, -1]) * (bounds == (least, most))
    if not free.transform.intercept and not bounds[0] < (neutral := LINKS[free.link].inverse(0.0)) < bounds[1]:
        raise InputError(f"The formula of {name!r} has no intercept, so its bounds must lie around {neutral:g}.")
    return float(bounds[0]), float(bounds[1])


def _refuse_between_subjects(model: Model) -> None:
    for name, free in model.hierarchy.free.items():
        if between := [predictor.name for predictor in free.design.predictors if predictor.between]:
            raise InputError(
                f"fit_ml fits each subject alone, and {between[0]!r} differs only between subjects. "
                f"Leave it out of the formula of {name!r}, or use fit."
            )

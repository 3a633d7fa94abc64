"""Draws as the samplers hold them, and their conversion to and from ArviZ's layout."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from rlssm_pymc.models.fusion.packing import Floats
from rlssm_pymc.models.hierarchy import Hierarchy
from rlssm_pymc.models.model import Model
from rlssm_pymc.models.observed import OBSERVED, observed_coords, observed_values

SAMPLE_DIMS = ("chain", "draw")


class Draws(NamedTuple):
    """Arrays that start with the axes (chain, draw).

    `theta` adds (subject, coefficient) and `log_likelihood` (subject,). `scalars` are the populations' variables
    in the order of `Hierarchy.priors`. `correlation` adds (coefficient, coefficient), of size 0 if there is none.
    """

    theta: Floats
    log_likelihood: Floats
    scalars: Floats
    correlation: Floats

    @classmethod
    def empty(cls, hierarchy: Hierarchy, chains: int, draws: int) -> Draws:
        subjects, size = len(hierarchy.trials.subjects), len(hierarchy.coefficients)
        shapes = (subjects, size), (subjects,), (len(hierarchy.priors),), (size * hierarchy.correlated,) * 2
        return cls(*(np.empty((chains, draws, *shape)) for shape in shapes))

    @classmethod
    def join(cls, parts: Sequence[Draws]) -> Draws:
        return cls(*(np.concatenate(arrays, axis=1) for arrays in zip(*parts, strict=True)))

    @property
    def length(self) -> int:
        return self.theta.shape[1]

    def take(self, draws: slice) -> Draws:
        return Draws(*(array[:, draws] for array in self))


def posterior(hierarchy: Hierarchy, draws: Draws) -> xr.Dataset:
    """Every variable of `model.pymc`, under its name there."""
    arrays = hierarchy.natural(draws.theta)
    arrays |= {name: draws.scalars[..., index] for index, name in enumerate(hierarchy.priors)}
    if hierarchy.correlated:
        arrays |= {
            "correlation": draws.correlation,
            "coefficients": draws.theta,
            "correlation_root": np.linalg.cholesky(draws.correlation),
        }
    else:
        arrays |= {c.variable: draws.theta[..., index] for index, c in enumerate(hierarchy.coefficients)}
    dims = hierarchy.dims
    variables = {name: ((*SAMPLE_DIMS, *dims.get(name, ())), array) for name, array in arrays.items()}
    return xr.Dataset(variables, _sample_coords(draws) | hierarchy.coords)


def coefficients_of(hierarchy: Hierarchy, variables: Any) -> Floats:
    """`theta` from a posterior or prior group, with its two sample axes first."""
    if hierarchy.correlated:
        return variables["coefficients"].to_numpy()
    return np.stack([variables[c.variable].to_numpy() for c in hierarchy.coefficients], axis=-1)


def as_tree(model: Model, draws: Draws, statistics: dict[str, Any] | None = None) -> xr.DataTree:
    """`statistics` are more entries of `sample_stats`, with the axes (chain, draw)."""
    stats = {name: (SAMPLE_DIMS, values) for name, values in (statistics or {}).items()}
    by_subject = {"subject_log_likelihood": ((*SAMPLE_DIMS, "subject"), draws.log_likelihood)}
    subjects = {"subject": model.hierarchy.coords["subject"]}
    observed = {OBSERVED: (("trial", "field"), observed_values(model.likelihood))}
    return xr.DataTree.from_dict(
        {
            "posterior": posterior(model.hierarchy, draws),
            "sample_stats": xr.Dataset(stats | by_subject, _sample_coords(draws) | subjects),
            "observed_data": xr.Dataset(observed, observed_coords(model.likelihood)),
        }
    )


def _sample_coords(draws: Draws) -> dict[str, Any]:
    return {dim: np.arange(size) for dim, size in zip(SAMPLE_DIMS, draws.theta.shape, strict=False)}

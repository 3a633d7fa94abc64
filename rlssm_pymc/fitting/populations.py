"""The populations and their priors, read from `model.pymc` in a form that numba code can evaluate."""

import math
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.typing import NDArray
from pytensor.graph.rewriting.utils import rewrite_graph

from rlssm_pymc.compiled import address, call_address, in_place, inlined_in_place
from rlssm_pymc.errors import InputError
from rlssm_pymc.models.fusion.packing import Floats
from rlssm_pymc.models.fusion.source import Scope, Source
from rlssm_pymc.models.model import Model
from rlssm_pymc.models.observed import OBSERVED
from rlssm_pymc.models.priors import Prior

_NEGLIGIBLE_TAIL = 8.5  # SDs beyond which a normal's mass is under rounding error
_compiled_priors: dict[Prior, Any] = {}


class Populations(NamedTuple):
    """Coefficient `d` has the scalars from `first[d]` up to `first[d + 1]`: its effects, and then its SD.

    Its subjects are normal, within `lower[d]` and `upper[d]`, around the effects times their `columns`.
    `lkj_eta` is 0 where the coefficients are independent.
    """

    priors: NDArray[np.int64]
    first: NDArray[np.int64]
    columns: Floats
    lower: Floats
    upper: Floats
    lkj_eta: float


def additions(model: Model) -> list[str]:
    """The variables that a user has added to `model.pymc`. No copy, file or hash of the model has them."""
    if "pymc" not in vars(model):  # not built yet
        return []
    graph, own = model.pymc, {*model.hierarchy.priors, *model.hierarchy.dims, OBSERVED}
    return [str(v.name) for v in (*graph.basic_RVs, *graph.potentials, *graph.deterministics) if v.name not in own]


def refuse_additions(model: Model, ignored_by: str) -> None:
    if added := additions(model):
        raise InputError(
            f"model.pymc has additions ({', '.join(added)}) that {ignored_by} would ignore. "
            "Use fit(model, method='nuts'), or pm.sample."
        )


def read_populations(model: Model) -> Populations:
    """Refuses a PyMC model that a user has added to, since a sampler built on this would ignore the addition."""
    refuse_additions(model, "this method")
    graph, hierarchy = model.pymc, model.hierarchy
    for name, prior in hierarchy.priors.items():
        if prior not in _compiled_priors:
            _compiled_priors[prior] = _compile_log_density(graph[name])
    between, nobody = hierarchy.between_columns(), np.zeros(len(model.trials.subjects))
    lower, upper = np.array([c.bounds for c in hierarchy.coefficients], float).T.copy()
    return Populations(
        np.array([address(_compiled_priors[prior], 0.0) for prior in hierarchy.priors.values()]),
        np.cumsum([0] + [len(c.effects) + 1 for c in hierarchy.coefficients]),
        np.array([between.get(name, nobody) for name in hierarchy.priors]),
        lower,
        upper,
        float(graph["correlation_root"].owner.inputs[-1].data) if hierarchy.correlated else 0.0,
    )


def _compile_log_density(variable: Any) -> Any:
    value = pt.dscalar()
    source = Source("log_prior", "value")
    density = rewrite_graph(pm.logp(variable, value), include=("canonicalize",))
    source.add(1, f"return {Scope(source, 1, {value: 'value'}.get)(density)}")
    return source.compile()


@in_place
def log_prior(populations: Populations, index: int, value: float) -> float:
    """Of one scalar."""
    return call_address(populations.priors[index], (value,))


@inlined_in_place
def population_mean(populations: Populations, scalars: Floats, coefficient: int, subject: int) -> float:
    mean = 0.0
    for index in range(populations.first[coefficient], populations.first[coefficient + 1] - 1):
        mean += scalars[index] * populations.columns[index, subject]
    return mean


@inlined_in_place
def population_sd(populations: Populations, scalars: Floats, coefficient: int) -> float:
    return scalars[populations.first[coefficient + 1] - 1]


@in_place
def normal_mass(low: float, high: float) -> float:
    """The standard normal's probability between two points, accurate in either tail."""
    if low + high > 0:
        low, high = -high, -low
    upto = 1.0 if high > _NEGLIGIBLE_TAIL else 0.5 * math.erfc(-high * math.sqrt(0.5))
    if low < -_NEGLIGIBLE_TAIL and low < high - _NEGLIGIBLE_TAIL:
        return upto
    return upto - 0.5 * math.erfc(-low * math.sqrt(0.5))


@inlined_in_place
def population_mass(populations: Populations, scalars: Floats, coefficient: int) -> float:
    """Within its bounds. A truncated population has no between-subject effects, so one subject stands for all."""
    mean, sd = population_mean(populations, scalars, coefficient, 0), population_sd(populations, scalars, coefficient)
    return normal_mass((populations.lower[coefficient] - mean) / sd, (populations.upper[coefficient] - mean) / sd)


@inlined_in_place
def within_bounds(populations: Populations, theta: Floats) -> bool:
    inside = True
    for d in range(len(theta)):
        inside &= populations.lower[d] < theta[d] < populations.upper[d]
    return inside

"""Drawing subjects: from a model's hierarchy, or from a group's mean and SD."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
from pytensor.graph.replace import graph_replace
from scipy import optimize, special

from rlssm_pymc.errors import InputError
from rlssm_pymc.fitting.result import Fit
from rlssm_pymc.models.fusion.packing import Floats
from rlssm_pymc.models.hierarchy import FreeParameter, Hierarchy
from rlssm_pymc.models.likelihood import ON_NUMPY
from rlssm_pymc.models.parameters import LINKS, Parameter

KEPT_DRAWS = 1000


@dataclass(frozen=True)
class Group:
    """A parameter that varies between simulated subjects, as papers report it: ``Group(0.13, 0.05)``.

    The subjects are normal on the parameter's link scale, so a rate stays between 0 and 1.

    Parameters
    ----------
    mean, sd
        Over subjects, on the natural scale.
    """

    mean: float
    sd: float

    def values(self, parameter: Parameter, deviates: Floats) -> Floats:
        """The subjects who lie these many SDs from the centre, on the link scale."""
        link, mean = LINKS[parameter.link], self.mean
        low, high = link.support
        if not low < mean < high:
            raise InputError(f"The mean of {parameter.name!r} must lie between {low:g} and {high:g}, not at {mean:g}.")
        largest = np.sqrt((mean - low) * (high - mean))
        if not 0 <= self.sd < largest:
            raise InputError(f"The SD of {parameter.name!r} must be from 0 to under {largest:.3g}, not {self.sd:g}.")
        centre, spread = link.forward(mean), self.sd
        if parameter.link == "log":
            spread = np.sqrt(np.log1p((self.sd / mean) ** 2))
            centre = centre - spread**2 / 2
        elif parameter.link == "probit" and self.sd:
            # The variance of Φ(x) is m (1 - m) - 2 T(Φ⁻¹(m), slope), with slope = 1 / √(1 + 2 spread²).
            slope = optimize.brentq(lambda s: largest**2 - 2 * special.owens_t(centre, s) - self.sd**2, 0, 1 + 1e-9)
            spread = np.sqrt(max(slope**-2 - 1, 0) / 2)
            centre = centre * np.sqrt(1 + spread**2)
        return link.inverse(centre + spread * deviates)


class Fitted(NamedTuple):
    """The part of a fit that simulation needs, small enough to send with every job. Arrays start with samples.

    `subjects` has each parameter's coefficients, and is empty where new subjects are to be drawn.
    """

    population: dict[str, Floats]
    subjects: dict[str, list[Floats]]
    predictors: dict[str, list[str]]

    @classmethod
    def of(cls, fit: Fit, origin: str) -> Fitted:
        hierarchy, posterior, theta = fit.model.hierarchy, fit.idata["posterior"], fit.coefficients()
        draws = {name: posterior[name].to_numpy() for name in population_names(hierarchy)}
        draws = {name: values.reshape(len(theta), *values.shape[2:]) for name, values in draws.items()}
        if origin == "medians":
            draws = {name: np.median(draws[name], axis=0, keepdims=True) for name in hierarchy.priors}
            theta = np.median(theta, axis=0, keepdims=True)
        kept = slice(None, None, -(-len(theta) // KEPT_DRAWS))
        return cls(
            {name: values[kept] for name, values in draws.items()},
            {} if origin == "population" else hierarchy.split(theta[kept]),
            {name: describe_predictors(free) for name, free in hierarchy.free.items()},
        )


def describe_predictors(free: FreeParameter) -> list[str]:
    return [
        f"{p.name} ({'between' if p.between else 'within'} subjects: "
        f"{'numbers' if p.levels is None else ', '.join(map(str, p.levels))})"
        for p in free.design.predictors
    ]


def draw_subjects(
    hierarchy: Hierarchy, known: Mapping[str, Any], rng: np.random.Generator
) -> tuple[Floats, dict[str, Any]]:
    """Coefficients (subject, all) and the populations' variables. Those not `known` come from their priors."""
    with pm.Model(coords=hierarchy.coords, model=None) as graph:
        coefficients = hierarchy.add_variables()
    names = population_names(hierarchy)
    given = {graph[name]: graph[name].type.filter_variable(np.asarray(known[name], float)) for name in known}
    unknown = [name for name in names if name not in known]
    outputs = graph_replace([coefficients, *(graph[name] for name in unknown)], given)
    theta, *drawn = pm.draw(outputs, random_seed=rng, mode=ON_NUMPY)
    values = dict(known) | dict(zip(unknown, drawn, strict=True))
    return theta, {name: values[name] for name in names}


def population_names(hierarchy: Hierarchy) -> list[str]:
    return [*hierarchy.priors, *["correlation_root"] * hierarchy.correlated]

"""The hierarchy: each subject's coefficients, their normal populations, and the parameters they make."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from numpy.typing import NDArray

from rlssm_pymc.data.trials import Trials
from rlssm_pymc.errors import InputError, unknown_name
from rlssm_pymc.models.formulas import INTERCEPT, Coding, Column, Design, Setting
from rlssm_pymc.models.parameters import LINKS, Parameter, Tensor
from rlssm_pymc.models.predictors import Predictor
from rlssm_pymc.models.priors import UNBOUNDED, Bounds, ParameterPriors, Prior, finite_limits, normal

LKJ_ETA = 2.0
OWN_NAMES = ("chain", "draw", "subject", "trial", "field", "response", "coefficient", "coefficients", "correlation")


class Effect(NamedTuple):
    """A term of a population's mean: a scalar variable times a between-subject column."""

    name: str
    column: Column
    prior: Prior


@dataclass(frozen=True, eq=False)
class Coefficient:
    """A number that each subject has, on the link scale: an intercept or a within-subject effect."""

    name: str
    column: Column
    effects: tuple[Effect, ...]
    sd_prior: Prior
    bounds: Bounds

    @property
    def variable(self) -> str:
        return f"{self.name}_link"

    @property
    def sd(self) -> str:
        return f"{self.name}_sd"


class Transform(NamedTuple):
    """How coefficients and their columns make a parameter. It holds no data."""

    link: str
    coding: Coding
    intercept: bool
    n_columns: int

    def __call__(self, coefficients: Sequence[Any], columns: Sequence[Any]) -> Any:
        """`columns` leaves out the intercept's. Works on arrays and on PyTensor variables."""
        level = coefficients[0] if self.intercept else 0.0
        change = sum(c * x for c, x in zip(coefficients[self.intercept :], columns, strict=True))
        if self.coding == "proportional":
            return LINKS[self.link].inverse(level) * (1 + change)
        return LINKS[self.link].inverse(level + change)


@dataclass(frozen=True, eq=False)
class FreeParameter:
    """An estimated parameter. Its value times `unit` is in the user's units."""

    parameter: Parameter
    link: str
    design: Design
    coefficients: tuple[Coefficient, ...]
    unit: float

    @property
    def transform(self) -> Transform:
        intercept = INTERCEPT in self.design.columns
        return Transform(self.link, self.design.coding, intercept, len(self.coefficients) - intercept)

    def columns(self, setting: Setting) -> list[Any]:
        return [c.column.at(setting) for c in self.coefficients if c.column != INTERCEPT]

    def in_cells(self, coefficients: Sequence[Any]) -> Any:
        """The parameter in the user's units, with a new last axis for each within-subject factor."""
        factors = self.design.within_factors
        shape = [factor.width + 1 for factor in factors]
        grid = dict(zip(factors, np.indices(shape), strict=True))
        widened = [coefficient[(..., *[None] * len(factors))] for coefficient in coefficients]
        # A factor that only changes a covariate's slope leaves its cells equal, and still needs its axis.
        return self.transform(widened, self.columns(grid)) * np.full(shape, self.unit)


def free_parameter(parameter: Parameter, priors: ParameterPriors, design: Design, unit: float) -> FreeParameter:
    coefficients = []
    for column, means in design.columns.items():
        name = f"{parameter.name}_{column.label}" if column.term else parameter.name
        population = priors.effect if column.term else priors.level
        effects = tuple(
            Effect(f"{name}_by_{mean.label}", mean, normal(0, parameter.prior[1]))
            if mean.term
            else Effect(f"{name}_mean", mean, population.mean)
            for mean in means
        )
        coefficients.append(Coefficient(name, column, effects, population.sd, population.bounds))
    return FreeParameter(parameter, priors.link, design, tuple(coefficients), unit)


@dataclass(frozen=True, eq=False)
class Hierarchy:
    """The free parameters of a model. An array of all coefficients has them on its last axis, in order."""

    trials: Trials
    free: Mapping[str, FreeParameter]
    correlated: bool

    @cached_property
    def coefficients(self) -> list[Coefficient]:
        return [coefficient for free in self.free.values() for coefficient in free.coefficients]

    @property
    def priors(self) -> dict[str, Prior]:
        """The prior of each scalar variable of the populations: a coefficient's effects, and then its SD."""
        return {
            name: prior
            for c in self.coefficients
            for name, prior in (*((effect.name, effect.prior) for effect in c.effects), (c.sd, c.sd_prior))
        }

    @property
    def dims(self) -> dict[str, tuple[str, ...]]:
        """The dimensions of every variable that has any."""
        dims: dict[str, tuple[str, ...]] = {
            name: ("subject", *map(self._dim, free.design.within_factors)) for name, free in self.free.items()
        }
        if self.correlated:
            return dims | {
                "coefficients": ("subject", "coefficient"),
                "correlation": ("coefficient", "other_coefficient"),
                "correlation_root": ("coefficient", "other_coefficient"),
            }
        return dims | {c.variable: ("subject",) for c in self.coefficients}

    @property
    def coords(self) -> dict[str, Any]:
        names = [coefficient.name for coefficient in self.coefficients]
        factors = [factor for free in self.free.values() for factor in free.design.within_factors]
        return (
            {"subject": np.array(self.trials.subjects.tolist())}
            | {self._dim(factor): _labels(factor.levels) for factor in factors}
            | ({"coefficient": names, "other_coefficient": names} if self.correlated else {})
        )

    def with_priors(self, own: Mapping[str, Prior]) -> Hierarchy:
        """Replace priors by variable name. A coefficient's own name stands for its group mean."""
        by_variable = {self._variable_for(name, prior): prior for name, prior in own.items()}
        if len(by_variable) < len(own):
            raise InputError("A group mean has two priors, one under its parameter's name. Keep one of them.")
        own = by_variable

        def replaced(c: Coefficient) -> Coefficient:
            if not own.get(c.sd, c.sd_prior).is_positive:
                raise InputError(f"{c.sd!r} needs a prior on positive numbers, such as Prior('HalfNormal', sigma=1).")
            effects = tuple(effect._replace(prior=own.get(effect.name, effect.prior)) for effect in c.effects)
            return replace(c, effects=effects, sd_prior=own.get(c.sd, c.sd_prior))

        free = {name: replace(p, coefficients=tuple(map(replaced, p.coefficients))) for name, p in self.free.items()}
        return replace(self, free=free)

    def _variable_for(self, name: str, prior: Prior) -> str:
        if name in self.priors:
            return name
        if f"{name}_mean" not in self.priors:
            raise unknown_name("variable to set a prior on:", name, self.priors)
        if name in self.free and self.free[name].link != "identity" and prior.is_positive:
            raise InputError(
                f"The prior {prior} looks meant for {name!r} itself, but priors are on the {self.free[name].link} "
                f"scale, where it would rule out ordinary values. Give (mean, SD) on that scale, or, if you mean "
                f"this one, set it on '{name}_mean'."
            )
        return f"{name}_mean"

    def _dim(self, factor: Predictor) -> str:
        taken = factor.name in (*OWN_NAMES, *self.free, *self.priors)
        return f"{factor.name}_level" if taken else factor.name.replace("/", "_")

    def split(self, coefficients: Any) -> dict[str, list[Any]]:
        """Each parameter's coefficients, taken from the last axis."""
        position = {coefficient: index for index, coefficient in enumerate(self.coefficients)}
        return {name: [coefficients[..., position[c]] for c in p.coefficients] for name, p in self.free.items()}

    def natural(self, coefficients: Any) -> dict[str, Any]:
        """Each parameter by subject and cell, in the user's units, from coefficients (..., subject, all)."""
        return {name: self.free[name].in_cells(own) for name, own in self.split(coefficients).items()}

    def between_columns(self) -> dict[str, NDArray[np.float64]]:
        """Each effect's column, with one value per subject."""
        first = self.trials.starts[:-1]
        return {
            effect.name: np.ones(len(first)) * effect.column.at({p: p.values[first] for p in effect.column.term})
            for coefficient in self.coefficients
            for effect in coefficient.effects
        }

    def add_variables(self) -> Tensor:
        """Add the hierarchy to the PyMC model in context, and return the coefficients (subject, all)."""
        scalars = {name: prior.variable(name) for name, prior in self.priors.items()}
        columns = self.between_columns()

        def term(effect: Effect) -> Tensor:
            column = pytensor.shared(columns[effect.name], f"{effect.name}_column") if effect.column.term else 1
            return scalars[effect.name] * column

        means = [pt.add(*map(term, coefficient.effects)) for coefficient in self.coefficients]
        sds = [scalars[coefficient.sd] for coefficient in self.coefficients]
        if self.correlated:
            coefficients = _correlated(means, pt.stack(sds), self.dims)
        else:
            subjects = map(_independent, self.coefficients, means, sds, strict=True)
            coefficients = pt.stack(list(subjects), axis=1)
        for name, value in self.natural(coefficients).items():
            pm.Deterministic(name, value, dims=self.dims[name])
        return coefficients


def _independent(coefficient: Coefficient, mean: Tensor, sd: Tensor) -> Tensor:
    family = pm.Normal if coefficient.bounds == UNBOUNDED else pm.TruncatedNormal
    return family(coefficient.variable, mu=mean, sigma=sd, dims="subject", **finite_limits(coefficient.bounds))


def _correlated(means: list[Tensor], sds: Tensor, dims: Mapping[str, tuple[str, ...]]) -> Tensor:
    root = pm.LKJCorr("correlation_root", n=len(means), eta=LKJ_ETA, dims=dims["correlation_root"])
    pm.Deterministic("correlation", root @ root.T, dims=dims["correlation"])
    mean = pt.stack(pt.broadcast_arrays(*means), axis=-1)
    return pm.MvNormal("coefficients", mu=mean, chol=sds[:, None] * root, dims=dims["coefficients"])


def _labels(levels: Any) -> NDArray[Any]:
    labels = np.array(levels.tolist())
    return labels if labels.dtype.kind in "iufU" else labels.astype(str)

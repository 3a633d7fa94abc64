"""Priors of the populations: the default set, the paper's set, and a user's own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from inspect import signature
from math import isfinite
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from rlssm_pymc.errors import InputError, unknown_name
from rlssm_pymc.models.formulas import Coding
from rlssm_pymc.models.parameters import PARAMETERS, Parameter

type Bounds = tuple[float, float]
type Priors = str | Mapping[str, Any] | Sequence[str | Mapping[str, Any]] | None

UNBOUNDED = (-np.inf, np.inf)
POSITIVE = (0.0, np.inf)
PRIOR_SETS = ("default", "miletic2021")
_REAL = ("Normal", "StudentT", "Cauchy", "Laplace", "Logistic", "TruncatedNormal", "Uniform")
_POSITIVE = ("Gamma", "Exponential", "HalfNormal", "HalfStudentT", "HalfCauchy", "LogNormal", "InverseGamma")


@dataclass(frozen=True, init=False)
class Prior:
    """A PyMC distribution by name, as in Bambi: ``Prior("Normal", mu=-1, sigma=0.5)``.

    Parameters
    ----------
    name
        Normal, StudentT, Cauchy, Laplace, Logistic, TruncatedNormal or Uniform; or, on positive numbers, Gamma,
        Exponential, HalfNormal, HalfStudentT, HalfCauchy, LogNormal or InverseGamma.
    **arguments
        Its parameters, as numbers under PyMC's names.
    """

    name: str
    arguments: tuple[tuple[str, float], ...]

    def __init__(self, name: str, **arguments: float) -> None:
        if name not in _REAL + _POSITIVE:
            error = unknown_name("distribution", name, _REAL + _POSITIVE)
            raise InputError(f"{error} Priors are on the link scale, where a group mean may be any number.")
        known = [key for key in signature(getattr(pm, name).dist).parameters if key not in ("args", "kwargs")]
        for key, value in arguments.items():
            if key not in known:  # PyMC would drop it without a word, and use its default
                raise unknown_name(f"argument of {name}:", key, known)
            if not isinstance(value, Real) or not isfinite(value):
                raise InputError(
                    f"The argument {key!r} of a prior must be a finite number, not {value!r}. For no limit, omit it."
                )
        object.__setattr__(self, "name", name)
        object.__setattr__(self, "arguments", tuple((key, float(value)) for key, value in arguments.items()))

    def __str__(self) -> str:
        return f"{self.name}({', '.join(f'{key}={value:g}' for key, value in self.arguments)})"

    @property
    def is_positive(self) -> bool:
        return self.name in _POSITIVE or dict(self.arguments).get("lower", -1) >= 0

    def variable(self, name: str) -> Any:
        """Add it to the PyMC model in context."""
        return getattr(pm, self.name)(name, **dict(self.arguments))

    def dist(self) -> Any:
        return getattr(pm, self.name).dist(**dict(self.arguments))


def normal(mean: float, sd: float, bounds: Bounds = UNBOUNDED) -> Prior:
    limits = finite_limits(bounds)
    return Prior("TruncatedNormal" if limits else "Normal", mu=mean, sigma=sd, **limits)


def finite_limits(bounds: Bounds) -> dict[str, float]:
    return {side: limit for side, limit in zip(("lower", "upper"), bounds, strict=True) if np.isfinite(limit)}


class Population(NamedTuple):
    """The priors of a normal population's mean and SD, and the bounds that truncate it."""

    mean: Prior
    sd: Prior = Prior("Gamma", alpha=1, beta=1)
    bounds: Bounds = UNBOUNDED


class ParameterPriors(NamedTuple):
    """A parameter's link, its population, and the population of each within-subject effect on it."""

    link: str
    level: Population
    effect: Population
    coding: Coding


_PAPER: dict[str, tuple[float, float, Bounds]] = {
    "a": (3, 5, POSITIVE),
    "t0": (0.3, 0.5, (0.025, 1.0)),
    "V0": (2, 5, UNBOUNDED),
    "w": (9, 5, POSITIVE),
    "wd": (9, 5, POSITIVE),
    "ws": (0, 3, UNBOUNDED),
    "vmax": (2, 5, POSITIVE),
    "sv_ratio": (0.1, 0.1, POSITIVE),
    "sz": (0.1, 0.1, (0.0, 1.0)),
    "st0": (0.1, 0.1, POSITIVE),
    "A": (1, 1, POSITIVE),
    "beta": (1, 5, POSITIVE),
}
_PAPER_DIFFUSION = _PAPER | {"a": (2, 0.5, POSITIVE), "w": (2, 5, POSITIVE)}
_ABOVE_MINUS_ONE = (-1.0, np.inf)


def parameter_priors(parameter: Parameter, prior_set: str, process: str) -> ParameterPriors:
    """The paper's set falls back on the default for parameters that the paper does not have."""
    level = Population(normal(*parameter.prior))
    if prior_set == "default":
        effect = Population(normal(0, parameter.prior[1]), Prior("Gamma", alpha=1, beta=2))
        return ParameterPriors(parameter.link, level, effect, "additive")

    link: str = parameter.link
    table = _PAPER_DIFFUSION if process == "diffusion" else _PAPER
    name = parameter.name if parameter in PARAMETERS.values() else ""  # a user's own may reuse a name
    if name in table:
        mean, sd, bounds = table[name]
        link, level = "identity", Population(normal(mean, sd, bounds), bounds=bounds)
    elif name in ("alpha", "alpha_pos", "alpha_neg"):
        level = Population(normal(-1.6, 5))
    if parameter.link == "probit" or name == "beta":  # a proportion could push a share above 1
        return ParameterPriors(link, level, level, "separate")
    proportion = Population(normal(0, 1, _ABOVE_MINUS_ONE), bounds=_ABOVE_MINUS_ONE)
    return ParameterPriors(link, level, proportion, "proportional")


def split_priors(priors: Priors) -> tuple[str, dict[str, Prior]]:
    """The name of the set, and the user's own priors by variable."""
    prior_set = "default"
    own: dict[str, Prior] = {}
    for part in priors if isinstance(priors, list | tuple) else ["default" if priors is None else priors]:
        if isinstance(part, Mapping):
            own |= {name: _as_prior(name, given) for name, given in part.items()}
        elif not isinstance(part, str):
            raise InputError(f"Give priors by name, as in priors={{'alpha': (-1, 0.5)}}, not as {part!r}.")
        elif part in PRIOR_SETS:
            prior_set = part
        else:
            raise unknown_name("set of priors", part, PRIOR_SETS)
    return prior_set, own


def _as_prior(name: str, given: Any) -> Prior:
    match given:
        case Prior():
            prior = given
        case (Real() as mean, Real() as sd):
            prior = normal(float(mean), float(sd))
        case pt.TensorVariable():
            raise InputError(
                f"The prior of {name!r} is a PyMC object, which a saved fit could not hold. Give the distribution "
                "by name: Prior('Normal', mu=0, sigma=1) in place of pm.Normal.dist(0, 1)."
            )
        case {"name": str(family), **arguments}:
            prior = Prior(family, **arguments)  # type: ignore[arg-type]
        case _:
            raise InputError(
                f"Give the prior of {name!r} as (mean, SD), or as in Prior('Normal', mu=0, sigma=1), not {given!r}."
            )
    try:
        pm.logp(prior.dist(), 0.5).eval(mode="FAST_COMPILE")
    except (TypeError, ValueError, pm.logprob.utils.ParameterValueError) as error:
        raise InputError(f"The prior {prior} of {name!r} is not valid: {error}") from error
    return prior

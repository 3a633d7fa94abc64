"""Parameters: their links, default priors and ranges."""

from collections.abc import Callable, Iterable
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

import numpy as np
import pytensor.tensor as pt
from scipy import special

from rlssm_pymc.errors import InputError, unknown_name

type Tensor = Any  # PyTensor variables, of any shape: the model's functions are elementwise


@dataclass(frozen=True)
class Link:
    """The map between a parameter's natural scale and the scale on which its population is normal."""

    name: str
    support: tuple[float, float]
    forward: Callable[[Any], Any]
    numeric_inverse: Callable[[Any], Any]
    symbolic_inverse: Callable[[Any], Any]

    def inverse(self, value: Any) -> Any:
        symbolic = isinstance(value, pt.TensorVariable)
        return (self.symbolic_inverse if symbolic else self.numeric_inverse)(value)


def _unchanged(value: Any) -> Any:
    return value


def _normal_cdf(value: Tensor) -> Tensor:
    return 0.5 * pt.erfc(value * -np.sqrt(0.5))


LINKS = {
    link.name: link
    for link in (
        Link("identity", (-np.inf, np.inf), _unchanged, _unchanged, _unchanged),
        Link("log", (0.0, np.inf), np.log, np.exp, pt.exp),
        Link("probit", (0.0, 1.0), special.ndtri, special.ndtr, _normal_cdf),
    )
}


@dataclass(frozen=True)
class Parameter:
    """A parameter of a learning rule or a decision model.

    Parameters
    ----------
    name
        The name of the argument that receives it.
    link
        ``"probit"`` for a rate or share, ``"log"`` for a positive number, ``"identity"`` for any number.
    prior
        Mean and SD of the normal prior of its group mean, on the link scale.
    default
        If given, the parameter keeps this value unless a model frees or fixes it.
    bounds
        The range that `fit_ml` searches, on the natural scale. By default, the prior's mean ± 3 SDs.
    meaning
        A few words for printed models and reports.
    """

    name: str
    link: Literal["identity", "log", "probit"] = "identity"
    prior: tuple[float, float] = (0.0, 1.0)
    _: KW_ONLY
    default: float | None = None
    bounds: tuple[float, float] | None = None
    meaning: str = ""

    def __post_init__(self) -> None:
        if not self.name.isidentifier():
            raise InputError(f"The parameter name {self.name!r} must be a Python name, such as 'rate_2'.")
        if self.link not in LINKS:
            raise unknown_name("link", self.link, LINKS)
        if np.shape(self.prior) != (2,) or not np.isfinite(self.prior).all() or self.prior[1] <= 0:
            raise InputError(f"Give the prior of {self.name!r} as (mean, SD), with a positive SD.")
        object.__setattr__(self, "prior", tuple(self.prior))
        low, high = LINKS[self.link].support
        if self.default is not None and not low <= self.default <= high:
            raise InputError(f"The default of {self.name!r} must lie between {low:g} and {high:g}.")
        if self.bounds and not (np.shape(self.bounds) == (2,) and low <= self.bounds[0] < self.bounds[1] <= high):
            raise InputError(f"Give the bounds of {self.name!r} as (lowest, highest), within {low:g} to {high:g}.")
        reach = self.prior[0] + np.array([-3.0, 3.0]) * self.prior[1]
        object.__setattr__(self, "bounds", tuple(self.bounds or LINKS[self.link].inverse(reach).tolist()))


def _rate(name: str, meaning: str, prior: tuple[float, float] = (-1, 1)) -> Parameter:
    return Parameter(name, "probit", prior, bounds=(0.001, 0.999), meaning=meaning)


# fmt: off
PARAMETERS = {parameter.name: parameter for parameter in (
    _rate("alpha", "learning rate"),
    _rate("alpha_pos", "learning rate for positive prediction errors"),
    _rate("alpha_neg", "learning rate for negative prediction errors"),
    _rate("decay", "rate at which unchosen values return to q0"),
    _rate("eta", "rate at which associability follows surprise", (-0.5, 1)),
    Parameter("q0", "identity", (0.5, 0.5), default=0, bounds=(-1, 2), meaning="initial value"),
    Parameter("a", "log", (0.5, 0.7), bounds=(0.1, 10), meaning="threshold"),
    Parameter("t0", "log", (-1.6, 0.7), bounds=(0.001, 2), meaning="non-decision time (s)"),
    Parameter("A", "log", (0, 0.7), bounds=(0.01, 10), meaning="range of start points"),
    Parameter("V0", "identity", (2, 2), bounds=(-5, 15), meaning="urgency"),
    Parameter("w", "log", (1, 1), bounds=(0.01, 50), meaning="weight of the values"),
    Parameter("wd", "log", (0.7, 1), bounds=(0.01, 50), meaning="weight of the values' difference"),
    Parameter("ws", "identity", (0, 1), bounds=(-10, 10), meaning="weight of the values' sum"),
    Parameter("vmax", "log", (1, 0.7), bounds=(0.1, 20), meaning="largest drift"),
    Parameter("beta", "log", (1.5, 1), bounds=(0.01, 100), meaning="inverse temperature"),
    Parameter("z", "probit", (0, 0.3), default=0.5, bounds=(0.1, 0.9), meaning="start, as a share of a"),
    Parameter("sv", "log", (-0.7, 0.7), default=0, bounds=(0.001, 5), meaning="SD of the drift"),
    Parameter("sv_ratio", "log", (-1.2, 0.7), default=0, bounds=(0.001, 3), meaning="drift's SD / its size"),
    Parameter("sz", "probit", (-1, 0.7), default=0, bounds=(0.001, 0.9), meaning="start's range / a"),
    Parameter("st0", "log", (-1.8, 0.7), default=0, bounds=(0.001, 1.5), meaning="range of t0 (s)"),
    Parameter("stick", "identity", (0, 0.5), default=0, bounds=(-5, 5), meaning="pull to repeat a choice"),
    Parameter("bias", "identity", (0, 0.5), default=0, bounds=(-5, 5), meaning="pull to the first response"),
    Parameter("gain", "log", (0, 0.5), default=1, bounds=(0.1, 10), meaning="factor on every drift"),
    Parameter("lapse", "probit", (-2, 0.5), default=0.02, bounds=(1e-4, 0.5), meaning="share of guesses"),
)}
# fmt: on


def as_parameters(listed: Iterable[Parameter | str]) -> tuple[Parameter, ...]:
    """Look up those given by name among the library's own."""
    listed = [listed] if isinstance(listed, str | Parameter) else list(listed)
    for item in listed:
        if not isinstance(item, Parameter) and item not in PARAMETERS:
            error = unknown_name("parameter", item, PARAMETERS)
            raise InputError(f"{error} Or describe a new one: Parameter({item!r}, link, prior).")
    return tuple(item if isinstance(item, Parameter) else PARAMETERS[item] for item in listed)

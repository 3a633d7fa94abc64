"""Processes that turn drifts into a response: the diffusion, the two races and soft-max."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import pytensor.tensor as pt

from rlssm_pymc import custom_ops
from rlssm_pymc.models.parameters import Tensor


@dataclass(frozen=True)
class Process:
    """A process's own parameters, and its description for printed models."""

    parameters: tuple[str, ...]
    description: str


PROCESSES = {
    "diffusion": Process(
        ("a", "t0", "z", "sv", "sv_ratio", "sz", "st0"),
        "diffusion between two boundaries, a apart; the first response is the upper one",
    ),
    "race": Process(("a", "t0"), "diffusing accumulators race to the threshold a"),
    "ballistic": Process(("a", "A", "t0"), "ballistic accumulators race from a start in [0, A] to the threshold A + a"),
    "softmax": Process((), "P(i) ∝ exp(v_i); response times are not modelled"),
}


def wiener(names: Collection[str], survival: bool) -> custom_ops.Wiener:
    """The cheapest Wiener Op that has the parameters in use."""
    variable_drift = "sv" in names or "sv_ratio" in names
    return custom_ops.Wiener(z="z" in names, sv=variable_drift, sz="sz" in names, st0="st0" in names, survival=survival)


def wiener_arguments(drift: Tensor, is_upper: Tensor, parameters: Mapping[str, Tensor]) -> list[Tensor]:
    """Arguments for the boundary of the leading response, mirrored where that is the lower one."""
    values = {**parameters, "v": pt.where(is_upper, drift, -drift)}
    if "z" in parameters:
        values["z"] = pt.where(is_upper, parameters["z"], 1 - parameters["z"])
    if "sv_ratio" in parameters:
        values["sv"] = parameters["sv_ratio"] * abs(drift)
    if "z" in parameters and "sz" in parameters:
        values["sz"] = pt.where(start_fits(parameters), parameters["sz"], 0.0)
    return [values[name] for name in wiener(parameters, survival=False).inputs[1:]]


def start_fits(parameters: Mapping[str, Tensor]) -> Tensor:
    """Whether the range of start points lies between the boundaries."""
    return parameters["sz"] < 1 - abs(2 * parameters["z"] - 1)


def softmax_probability(drifts: list[Tensor], offered: list[Tensor]) -> Tensor:
    """The probability of the leading response."""
    # The cap keeps the gradient finite, far below the likelihood's floor.
    odds = [on * pt.exp(pt.minimum(v - drifts[0], 100.0)) for v, on in zip(drifts[1:], offered[1:], strict=True)]
    return 1 / (1 + pt.add(*odds))

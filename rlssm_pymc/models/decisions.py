"""Decision models: how values become drifts, and which process those drive."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Literal

import pytensor.tensor as pt

from rlssm_pymc.errors import InputError, unknown_name
from rlssm_pymc.models.parameters import PARAMETERS, Parameter, Tensor, as_parameters
from rlssm_pymc.models.parts import argument_names, check_function
from rlssm_pymc.models.processes import PROCESSES


@dataclass(frozen=True, eq=False)
class DecisionModel:
    """A mapping from values to drifts, and the process that the drifts drive.

    Parameters
    ----------
    name
        Its name in tables and saved fits.
    parameters
        The mapping's own: `Parameter` objects, or the names of the library's. The process adds ``a``,
        ``t0`` and so on.
    drift
        ``drift(own, other, w, ...)`` gives the drift of one response against another, and
        ``drift(own, w, ...)`` that of a response alone, with elementwise PyTensor operations. A diffusion
        takes the first form, for the first response against the second, and soft-max the second form. A race
        takes either, with one accumulator for each ordered pair or for each response.
    process
        ``"race"``, ``"diffusion"``, ``"ballistic"`` or ``"softmax"``.
    equation
        Text for printed models and reports.
    """

    name: str
    parameters: Sequence[Parameter | str]
    drift: Callable[..., Tensor]
    process: Literal["race", "diffusion", "ballistic", "softmax"] = "race"
    _: KW_ONLY
    equation: str = ""

    def __post_init__(self) -> None:
        if self.process not in PROCESSES:
            raise unknown_name("process", self.process, PROCESSES)
        forms = "drift(own, other, w, ...) or drift(own, w, ...)"
        check_function(self.name, self.drift, 1 + self.pairwise, self.own_names, forms)
        if self.process in ("diffusion", "softmax") and self.pairwise != (self.process == "diffusion"):
            form = "drift(own, ...)" if self.pairwise else "drift(own, other, ...)"
            raise InputError(f"The process {self.process!r} needs a function of the form {form}.")

    @property
    def own_names(self) -> list[str]:
        return [parameter.name for parameter in as_parameters(self.parameters)]

    @property
    def pairwise(self) -> bool:
        """Whether the drift takes two values."""
        arguments = argument_names(self.drift)
        return len(arguments) > 1 and arguments[1] not in (*self.own_names, *PARAMETERS)

    @property
    def models_time(self) -> bool:
        return self.process != "softmax"


def _difference(own: Tensor, other: Tensor, w: Tensor) -> Tensor:
    return w * (own - other)


def _sigmoid(own: Tensor, other: Tensor, w: Tensor, vmax: Tensor) -> Tensor:
    return vmax * (2 * pt.sigmoid(_difference(own, other, w)) - 1)


def _own_value(own: Tensor, V0: Tensor, w: Tensor) -> Tensor:
    return V0 + w * own


def _limited_advantage(own: Tensor, other: Tensor, V0: Tensor, wd: Tensor) -> Tensor:
    return V0 + _difference(own, other, wd)


def _advantage(own: Tensor, other: Tensor, V0: Tensor, wd: Tensor, ws: Tensor) -> Tensor:
    return _limited_advantage(own, other, V0, wd) + ws * (own + other)


def _tempered(own: Tensor, beta: Tensor) -> Tensor:
    return beta * own


_ADVANTAGE = "v_ij = V0 + wd · (Q_i − Q_j) + ws · (Q_i + Q_j)"

DECISION_MODELS = {
    model.name: model
    for model in (
        DecisionModel("ddm", ["w"], _difference, "diffusion", equation="v = w · (Q_1 − Q_2)"),
        DecisionModel(
            "ddm_sigmoid",
            ["w", "vmax"],
            _sigmoid,
            "diffusion",
            equation="v = 2 vmax / (1 + exp(−w · (Q_1 − Q_2))) − vmax",
        ),
        DecisionModel("rd", ["V0", "w"], _own_value, equation="v_i = V0 + w · Q_i"),
        DecisionModel("lard", ["V0", "wd"], _limited_advantage, equation="v_ij = V0 + wd · (Q_i − Q_j)"),
        DecisionModel("ard", ["V0", "wd", "ws"], _advantage, equation=_ADVANTAGE),
        DecisionModel("alba", ["V0", "wd", "ws"], _advantage, "ballistic", equation=_ADVANTAGE),
        DecisionModel("softmax", ["beta"], _tempered, "softmax", equation="v_i = beta · Q_i"),
    )
}

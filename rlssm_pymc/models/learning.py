"""Learning rules: what one trial's feedback does to one option."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from math import isfinite
from numbers import Real
from types import SimpleNamespace

import pytensor.tensor as pt

from rlssm_pymc.errors import InputError, unknown_name
from rlssm_pymc.models.parameters import Parameter, Tensor, as_parameters
from rlssm_pymc.models.parts import check_function

type Update = Callable[..., Tensor | dict[str, Tensor]]


class Option(SimpleNamespace):
    """What a rule sees of one option, from before the trial's feedback. Rewards are divided by their scale.

    Attributes
    ----------
    q
        Its value.
    reward
        Its outcome. For an option whose outcome was not shown, the chosen option's.
    chosen_q, best, mean
        The value of the chosen option, and the largest and the mean of the values on offer.

    The rule's `traces` and `shared` states are attributes too, under their names.
    """

    FIELDS = ("q", "reward", "chosen_q", "best", "mean")

    def __getattr__(self, name: str) -> Tensor:
        raise AttributeError(str(unknown_name("attribute of the option:", name, vars(self))))


@dataclass(frozen=True, eq=False)
class LearningRule:
    """How values change with feedback. One rule serves the likelihood, latent values and simulation.

    Parameters
    ----------
    name
        Its name in tables and saved fits.
    parameters
        `Parameter` objects, or the names of the library's own.
    chosen
        ``chosen(option, alpha, ...)`` returns the chosen option's new value, or a dict of the states that
        change (``"q"`` is the value). It gets an `Option` and the parameters that it names, ``q0`` included,
        and uses elementwise PyTensor operations. With full feedback it runs for every outcome shown.
    unchosen
        The same for every other option on offer. By default they do not change.
    traces
        More states that each option keeps, with their initial values.
    shared
        States that all of a subject's options share, with their initial values. Only the update of the
        option that was really chosen changes them.
    equation
        Text for printed models and reports.
    unit_rewards
        Whether the rule needs rewards between 0 and 1.
    explicit_q0
        Whether a model must fix or free ``q0``, because no default is safe.
    """

    name: str
    parameters: Sequence[Parameter | str]
    chosen: Update
    unchosen: Update | None = None
    _: KW_ONLY
    traces: Mapping[str, float] = field(default_factory=dict)
    shared: Mapping[str, float] = field(default_factory=dict)
    equation: str = ""
    unit_rewards: bool = False
    explicit_q0: bool = False

    def __post_init__(self) -> None:
        known = ["q0", *(parameter.name for parameter in as_parameters(self.parameters))]
        if not isinstance(self.traces, Mapping) or not isinstance(self.shared, Mapping):
            raise InputError("Give `traces` and `shared` as dicts from a state's name to its initial value.")
        for update in [self.chosen] if self.unchosen is None else [self.chosen, self.unchosen]:
            check_function(self.name, update, 1, known, "update(option, alpha, ...)")
        states = [*Option.FIELDS, *self.traces, *self.shared]
        for state in states:
            if states.count(state) > 1 or not state.isidentifier() or state.startswith("_"):
                raise InputError(f"The state name {state!r} is taken or is no plain name: choose another.")
        for state, initial in {**self.traces, **self.shared}.items():
            if not isinstance(initial, Real) or not isfinite(initial):
                raise InputError(f"The state {state!r} must start at a number, not at {initial!r}.")


def _delta(option: Option, alpha: Tensor) -> Tensor:
    return option.q + alpha * (option.reward - option.q)


def _dual(option: Option, alpha_pos: Tensor, alpha_neg: Tensor) -> Tensor:
    return _delta(option, pt.where(option.reward >= option.q, alpha_pos, alpha_neg))


def _against_best(option: Option, alpha: Tensor) -> Tensor:
    return option.q + alpha * (option.reward - option.best)


def _forget(option: Option, decay: Tensor, q0: Tensor) -> Tensor:
    return option.q + decay * (q0 - option.q)


def _fictive(option: Option, alpha: Tensor) -> Tensor:
    return option.q + alpha * (1 - option.reward - option.q)


def _pearce_hall(option: Option, alpha: Tensor, eta: Tensor) -> dict[str, Tensor]:
    surprise = abs(option.reward - option.q)
    return {
        "q": _delta(option, alpha * option.associability),
        "associability": option.associability + eta * (surprise - option.associability),
    }


_DELTA = "Q(chosen) += alpha · (r − Q)"

LEARNING_RULES = {
    rule.name: rule
    for rule in (
        LearningRule("delta", ["alpha"], _delta, equation=_DELTA),
        LearningRule(
            "dual",
            ["alpha_pos", "alpha_neg"],
            _dual,
            equation="Q(chosen) += (alpha_pos if r ≥ Q, else alpha_neg) · (r − Q)",
            explicit_q0=True,
        ),
        LearningRule("max", ["alpha"], _against_best, equation="Q(chosen) += alpha · (r − best Q on offer)"),
        LearningRule("decay", ["alpha", "decay"], _delta, _forget, equation=f"{_DELTA}; Q(other) += decay · (q0 − Q)"),
        LearningRule(
            "fictive",
            ["alpha"],
            _delta,
            _fictive,
            equation=f"{_DELTA}; Q(other) += alpha · (1 − r − Q)",
            unit_rewards=True,
        ),
        LearningRule(
            "pearce_hall",
            ["alpha", "eta"],
            _pearce_hall,
            traces={"associability": 1.0},
            equation="Q(chosen) += alpha · A · (r − Q); A(chosen) += eta · (|r − Q| − A), from A = 1",
        ),
    )
}

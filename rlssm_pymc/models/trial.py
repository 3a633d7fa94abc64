"""One trial as an elementwise PyTensor graph: the scan's step, the drifts and the likelihood.

A trial's options are listed with the chosen one first, so that no graph has to search for it. `inputs` and
`states` are flat mappings with one entry per position, such as ``"reward_0"`` and ``"q_1"``.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from itertools import permutations
from typing import NamedTuple

import numpy as np
import pytensor.tensor as pt

from rlssm_pymc import custom_ops
from rlssm_pymc.errors import InputError, unknown_name
from rlssm_pymc.models import processes
from rlssm_pymc.models.decisions import DecisionModel
from rlssm_pymc.models.learning import LearningRule, Option, Update
from rlssm_pymc.models.parameters import Tensor
from rlssm_pymc.models.parts import as_number, call

type Tensors = Mapping[str, Tensor]

FLOOR = 1e-10
LAPSE_WAIT = 1.0  # mean time of a guess, in seconds
_REPEATS = "_repeats"


class Symbols(dict[str, Tensor]):
    """Symbolic variables of one type, made as a graph asks for them."""

    def __init__(self, kind: Tensor) -> None:
        self.kind = kind

    def __missing__(self, name: str) -> Tensor:
        self[name] = self.kind(name)
        return self[name]


class State(NamedTuple):
    """A number that learning carries between trials. `position` is None where all options share it."""

    trace: str
    position: int | None

    @property
    def name(self) -> str:
        return f"{self.trace}_{'shared' if self.position is None else self.position}"

    @property
    def is_new(self) -> str:
        """The input that marks its first use."""
        return "new_subject" if self.position is None else f"new_{self.position}"


@dataclass(frozen=True)
class TrialModel:
    """All that decides one trial's graph; it holds no data. `names` are the parameters in use."""

    rule: LearningRule
    decision: DecisionModel
    names: tuple[str, ...]
    n_options: int
    varying_offer: bool
    full_feedback: bool
    censored: bool

    @property
    def traces(self) -> dict[str, float]:
        """Each option's states besides its value, with their initial values."""
        return {**self.rule.traces, **({_REPEATS: 0.0} if "stick" in self.names else {})}

    @property
    def states(self) -> list[State]:
        own = [State(trace, k) for trace in ("q", *self.traces) for k in range(self.n_options)]
        return own + [State(trace, None) for trace in self.rule.shared]

    def placeholders(self) -> tuple[Symbols, Symbols, Tensors]:
        """Vectors to stand for the states, the inputs and the parameters."""
        return Symbols(pt.dvector), Symbols(pt.dvector), {name: pt.dvector(name) for name in self.names}

    def offered(self, inputs: Tensors) -> list[Tensor]:
        always = pt.constant(1.0, dtype="float64")
        return [inputs[f"offered_{k}"] if self.varying_offer else always for k in range(self.n_options)]

    def recall(self, stored: Tensors, inputs: Tensors, parameters: Tensors) -> dict[str, Tensor]:
        """The states before a trial: as stored, or initial on their first use."""
        initial = {"q": parameters["q0"], **self.traces, **self.rule.shared}
        return {s.name: pt.where(inputs[s.is_new], initial[s.trace], stored[s.name]) for s in self.states}

    def learn(self, before: Tensors, inputs: Tensors, parameters: Tensors) -> dict[str, Tensor]:
        """The states that a trial's feedback can change, after it."""
        after: dict[str, Tensor] = {}

        def apply(update: Update, k: int, reward: Tensor, when: Tensor, *, may_share: bool = False) -> None:
            changes = call(update, [self._option(before, inputs, k, reward)], parameters)
            for trace, value in (changes if isinstance(changes, dict) else {"q": changes}).items():
                if trace not in (known := ["q", *self.rule.traces, *self.rule.shared]):
                    raise unknown_name(f"state of the rule {self.rule.name!r}:", trace, known)
                if trace in self.rule.shared and update is not self.rule.chosen:
                    raise InputError(f"Only a rule's `chosen` update may change the shared state {trace!r}.")
                if may_share or trace not in self.rule.shared:
                    name = State(trace, None if trace in self.rule.shared else k).name
                    after[name] = pt.where(when, as_number(update, value), after.get(name, before[name]))

        apply(self.rule.chosen, 0, inputs["reward_0"], inputs["shown_0"], may_share=True)
        for k in range(1, self.n_options):
            if self.rule.unchosen:
                apply(self.rule.unchosen, k, inputs["reward_0"], self._unshown(inputs, k))
            if self.full_feedback:
                apply(self.rule.chosen, k, inputs[f"reward_{k}"], inputs[f"shown_{k}"])
        if "stick" in self.names:
            for k in range(self.n_options):
                name = State(_REPEATS, k).name
                after[name] = pt.where(inputs["responded"], float(k == 0), before[name])
        return after

    def _unshown(self, inputs: Tensors, k: int) -> Tensor:
        return inputs["shown_0"] * (1 - inputs[f"shown_{k}"]) if self.full_feedback else inputs["shown_0"]

    def _option(self, before: Tensors, inputs: Tensors, k: int, reward: Tensor) -> Option:
        offered = self.offered(inputs)
        pairs = [(before[f"q_{j}"], on) for j, on in enumerate(offered)]
        return Option(
            reward=reward,
            chosen_q=before["q_0"],
            best=reduce(_larger, [pt.where(on, q, before["q_0"]) for q, on in pairs]),
            mean=pt.add(*(on * q for q, on in pairs)) / pt.add(*offered),
            **{trace: before[f"{trace}_{k}"] for trace in ("q", *self.rule.traces)},
            **{trace: before[State(trace, None).name] for trace in self.rule.shared},
        )

    @property
    def accumulators(self) -> list[tuple[int, ...]]:
        """The positions behind each drift: a response, or a response and its rival."""
        if self.decision.process == "diffusion":
            return [(0, 1)]
        return list(permutations(range(self.n_options), 1 + self.decision.pairwise))

    def drifts(self, before: Tensors, inputs: Tensors, parameters: Tensors) -> list[Tensor]:
        """One for each accumulator. The diffusion's points to the first response, wherever that is listed."""

        def pull(k: int) -> Tensor:
            repeat = parameters["stick"] * before[f"{_REPEATS}_{k}"] if "stick" in parameters else 0.0
            return repeat + parameters["bias"] * inputs[f"first_{k}"] if "bias" in parameters else repeat

        def drift(*values: Tensor) -> Tensor:
            return as_number(self.decision.drift, call(self.decision.drift, list(values), parameters))

        values = [before[f"q_{k}"] for k in range(self.n_options)]
        if self.decision.process == "diffusion":
            in_order = [pt.where(inputs["first_0"], values[k], values[1 - k]) for k in (0, 1)]
            pulls = (2 * inputs["first_0"] - 1) * (pull(0) - pull(1))
            drifts = [drift(*in_order) + pulls]
        else:
            drifts = [drift(*(values[k] for k in positions)) + pull(positions[0]) for positions in self.accumulators]
        return [each * parameters.get("gain", 1.0) for each in drifts]

    def density(self, *, survival: bool = False) -> custom_ops.Density:
        if self.decision.process == "diffusion":
            return processes.wiener(self.names, survival)
        race = custom_ops.WaldRace if self.decision.process == "race" else custom_ops.BallisticRace
        pairwise = self.decision.pairwise and self.n_options > 2
        return race(self.n_options, pairwise=pairwise, masked=self.varying_offer, survival=survival)

    def density_arguments(self, before: Tensors, inputs: Tensors, parameters: Tensors) -> list[Tensor]:
        """The density's arguments after the time; for soft-max, the drifts."""
        drifts = self.drifts(before, inputs, parameters)
        if self.decision.process == "softmax":
            return drifts
        if self.decision.process == "diffusion":
            return processes.wiener_arguments(drifts[0], inputs["first_0"], parameters)
        thresholds = [parameters["a"], *([parameters["A"]] if self.decision.process == "ballistic" else [])]
        return [*thresholds, *drifts, *(self.offered(inputs) if self.varying_offer else [])]

    def log_likelihood(self, before: Tensors, inputs: Tensors, parameters: Tensors, *, miss: bool) -> Tensor:
        """Of the leading response at its time, or of no response by that time."""
        arguments = self.density_arguments(before, inputs, parameters)
        if self.decision.models_time:
            likelihood = pt.exp(self.density(survival=miss)(inputs["rt"] - parameters["t0"], *arguments))
        else:
            likelihood = processes.softmax_probability(arguments, self.offered(inputs))
        mixed = (1 - parameters["lapse"]) * likelihood + parameters["lapse"] * inputs["guess"]
        if self.decision.process == "diffusion" and {"z", "sz"} <= set(parameters):
            mixed = mixed * processes.start_fits(parameters)
        return pt.log(_larger(mixed, np.float64(FLOOR)))


def _larger(first: Tensor, second: Tensor) -> Tensor:
    # Unlike pt.maximum, a tie sends the gradient to exactly one side.
    return pt.where(first < second, second, first)

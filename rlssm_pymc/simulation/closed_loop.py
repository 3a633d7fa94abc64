"""A model plays a task: it chooses, sees the outcome and learns, by the likelihood's own graphs."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rlssm_pymc.data.cells import folded
from rlssm_pymc.errors import InputError
from rlssm_pymc.models.fusion.packing import Floats
from rlssm_pymc.models.inputs import by_position, chosen_first, feedback_inputs
from rlssm_pymc.models.model import Model
from rlssm_pymc.models.responses import Values, draw_responses, on_arrays
from rlssm_pymc.models.trial import State, TrialModel
from rlssm_pymc.simulation.bandit import Bandit


class Played(NamedTuple):
    """As in `Trials`, with the draws on a new first axis."""

    choice: NDArray[np.int64]
    rt: Floats
    reward: Floats


def check_playable(model: Model) -> None:
    """Refuse a formula on the real responses, which would not follow the model's own."""
    named = model.trials.arguments
    for column in filter(None, [named["choice"], named["rt"], named["reward"], *named.get("feedback", {}).values()]):
        if folded(column) in formula_columns(model):
            raise InputError(
                f"A formula uses {column!r}, which changes when the model makes its own choices. Write that "
                "dependence as a learning rule, or use predict(fit), which follows the observed choices."
            )


def formula_columns(model: Model) -> set[str]:
    """The folded names of the columns that the formulas read."""
    return {name for free in model.hierarchy.free.values() for p in free.design.predictors for name in p.sources}


def play(
    model: TrialModel, bandit: Bandit, parameters: Values, run: slice, draws: int, rng: np.random.Generator
) -> Played:
    """Play the trials `run` of some whole subjects. `parameters` broadcast to (draw, trial of the run)."""
    trials, size = bandit.trials, model.n_options
    subject = trials.subject[run] - trials.subject[run.start]
    starts, lengths = np.unique(subject, return_index=True, return_counts=True)[1:]
    # All absent options share one slot, which is never read: they always count as new.
    option = np.unique(trials.option[run], return_inverse=True)[1]
    own = {trace: np.zeros((draws, option.max() + 1)) for trace in ("q", *model.traces)}
    shared = {State(trace, None).name: np.zeros((draws, len(starts))) for trace in model.rule.shared}
    outcomes = bandit.draw_outcomes(run, draws, rng)
    parameters = {name: np.broadcast_to(value, outcomes.shape[:2]) for name, value in parameters.items()}
    played = Played(np.empty(outcomes.shape[:2], np.int64), np.empty(outcomes.shape[:2]), np.empty(outcomes.shape))
    recall, learn = on_arrays(model, "recall"), on_arrays(model, "learn")
    each_draw = np.arange(draws)[:, None, None]

    for step in range(lengths.max()):
        now = starts[lengths > step] + step
        rows, current = run.start + now, {name: value[:, now] for name, value in parameters.items()}
        offers = {name: column[rows] for name, column in bandit.offers.items()}
        stored = by_position(**{trace: values[:, option[now]] for trace, values in own.items()})
        before = recall(stored | {name: values[:, subject[now]] for name, values in shared.items()}, offers, current)
        choice, rt = draw_responses(model, before, offers, current, trials.deadline, rng)
        reward = bandit.shown(rows, choice, outcomes[:, now])
        played.choice[:, now], played.rt[:, now], played.reward[:, now] = choice, rt, reward

        order, each_row = chosen_first(choice, size), np.arange(len(now))[:, None]
        before |= by_position(**{trace: _stacked(before, trace, size)[each_draw, each_row, order] for trace in own})
        inputs = by_position(offered=trials.option[rows][each_row, order] >= 0) | feedback_inputs(choice, reward)
        after = before | learn(before, inputs, current)
        for trace, values in own.items():
            values[each_draw, option[now][each_row, order]] = _stacked(after, trace, size)
        for name, values in shared.items():
            values[:, subject[now]] = after[name]
    return played


def _stacked(states: Values, trace: str, size: int) -> Floats:
    return np.stack([states[State(trace, k).name] for k in range(size)], axis=-1)

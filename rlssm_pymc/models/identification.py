"""Finding coefficients that no data from a design could tell apart, whatever the rule and the drift."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from rlssm_pymc.data.trials import PER_TRIAL, Trials
from rlssm_pymc.errors import InputError
from rlssm_pymc.models.fusion.packing import Floats
from rlssm_pymc.models.inputs import trial_inputs
from rlssm_pymc.models.likelihood import Likelihood, scan_function
from rlssm_pymc.models.parameters import LINKS
from rlssm_pymc.models.processes import PROCESSES
from rlssm_pymc.models.recursion import drift_graph, find_lanes

_STEP = 1e-4
_TOLERANCE = 1e-6  # far above the error of a central difference at that step
_FEWEST_TRIALS = 40  # with fewer, drifts can coincide by chance, so each is played several times


def check_identified(likelihood: Likelihood) -> None:
    """Refuse a model in which some change of the coefficients leaves every drift as it was.

    The design's offers and predictors are used with random choices and rewards, so that the verdict is about
    the model and not about what the subjects did.
    """
    trials, rng = likelihood.hierarchy.trials, np.random.default_rng(0)
    played = np.arange(len(trials)).repeat(1 if len(trials) >= _FEWEST_TRIALS else 1 + 100 // len(trials))
    # Nearly every model is cleared by its first few trials.
    for count in (100, 2000, len(played)):
        names = _tangled(likelihood, played[:count], rng)
        if not names:
            return
    if len(names) > 1:
        fix = "Fix one of them, or drop its term from the formula."
        if "gain" in names:
            fix = "'gain' multiplies every drift: give it a formula with no intercept, such as 'gain ~ cue'."
        raise InputError(
            f"These cannot be told apart on this design: {', '.join(names)}. A change in one is undone by the "
            f"others on every trial. {fix}"
        )
    raise InputError(
        f"{names[0]!r} has no effect on any trial of this design, so it cannot be estimated. Fix it, drop its term "
        "from the formula, or choose another model. In a rule or drift of your own, check that it is used, "
        "and that comparisons use pt.eq and not ==."
    )


def _random_history(trials: Trials, played: NDArray[np.int64], rng: np.random.Generator) -> Trials:
    """The trials at these positions, with new choices and rewards."""
    columns = {name: getattr(trials, name) for name in PER_TRIAL}
    start = replace(trials, **{name: column[played] for name, column in columns.items() if column is not None})
    offered = start.option >= 0
    choice = np.where(start.choice < 0, -1, (offered * (1 + rng.random(offered.shape))).argmax(axis=1))
    all_shown = (np.isfinite(start.reward) == offered).all(axis=1, keepdims=True)
    shown = (choice[:, None] == np.arange(offered.shape[1])) | (all_shown & offered)
    rewards = np.union1d(start.reward[np.isfinite(start.reward)], [1.0])
    rewards = rewards if len(rewards) > 1 else np.array([0.0, 1.0])
    return replace(start, choice=choice, reward=np.where(shown, rng.choice(rewards, offered.shape), np.nan))


def _tangled(likelihood: Likelihood, played: NDArray[np.int64], rng: np.random.Generator) -> list[str]:
    """The coefficients along one direction in which the drifts do not change, at a random plausible point."""
    model, hierarchy = likelihood.model, likelihood.hierarchy
    history = _random_history(hierarchy.trials, played, rng)
    inputs, option = trial_inputs(history, model.decision.models_time)
    lanes = find_lanes(option, history.subject, bool(model.rule.shared))
    function = scan_function(drift_graph, model, tuple(inputs))
    reach = played[-1] + 1
    counted = np.array([(option[:, positions] >= 0).all(axis=1) for positions in model.accumulators])

    def drifts(point: Floats) -> Floats:
        theta = np.broadcast_to(point, (len(hierarchy.trials.subjects), len(point)))
        values = likelihood.parameters(theta, slice(reach))
        columns = (np.broadcast_to(values[name], reach)[played].astype(float) for name in model.names)
        with np.errstate(all="ignore"):
            result = function(*lanes, *inputs.values(), *columns)
        if not np.isfinite(result[counted]).all():
            raise InputError(
                f"The rule {model.rule.name!r} with the decision model {model.decision.name!r} gives drifts that "
                "are infinite or not a number. Look for a log, root or division that meets a value or reward of "
                "0 or less, or for an update that grows without limit."
            )
        return (result if model.decision.models_time else result - result[0])[counted]

    # The process's own parameters and the lapse rate shape the likelihood apart from the drifts.
    apart = (*PROCESSES[model.decision.process].parameters, "lapse")
    owners = [name for name, free in hierarchy.free.items() for _ in free.coefficients]
    tested = [index for index, name in enumerate(owners) if name not in apart]
    point = _plausible_point(likelihood, rng)
    size = np.linalg.norm(drifts(point))
    slopes = []
    for index in tested:
        # A threshold in a user's rule has no slope, and yet a long step shows its effect.
        for step in (_STEP, 1.0):
            move = step * (np.arange(len(point)) == index)
            change = drifts(point + move) - drifts(point - move)
            if (length := np.linalg.norm(change)) > 1e-11 * (1 + size):
                slopes.append(change / length)
                break
        else:
            return [hierarchy.coefficients[index].name]
    return [hierarchy.coefficients[tested[k]].name for k in _dependent(slopes)]


def _plausible_point(likelihood: Likelihood, rng: np.random.Generator) -> Floats:
    """Coefficients near the middle of the default priors, with small effects."""
    point = []
    for free in likelihood.hierarchy.free.values():
        (mean, sd), link = free.parameter.prior, LINKS[free.parameter.link]
        for coefficient in free.coefficients:
            is_effect = coefficient.column.term and free.design.coding != "separate"
            shift = sd * rng.uniform(0.05, 0.2)
            point.append(shift / 4 if is_effect else LINKS[free.link].forward(link.inverse(mean + shift)))
    return np.array(point)


def _dependent(vectors: list[Floats]) -> NDArray[np.int64]:
    """Which of some unit vectors take part in a combination that is zero."""
    if not vectors:
        return np.array([], int)
    _, strengths, directions = np.linalg.svd(np.column_stack(vectors), full_matrices=False)
    return np.flatnonzero((abs(directions[-1]) > 1e-3) & (strengths[-1] < _TOLERANCE))

"""Refusals of models that cannot work, before anything is compiled."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from rlssm_pymc.data.cells import folded
from rlssm_pymc.data.trials import Trials
from rlssm_pymc.errors import InputError
from rlssm_pymc.models.decisions import DecisionModel
from rlssm_pymc.models.hierarchy import OWN_NAMES, Hierarchy
from rlssm_pymc.models.learning import LearningRule
from rlssm_pymc.models.parameters import LINKS, Parameter
from rlssm_pymc.models.parts import argument_names, check_elementwise
from rlssm_pymc.models.priors import UNBOUNDED
from rlssm_pymc.models.trial import TrialModel

_NEVER_ZERO = ("a", "z", "gain")


def check_data(trials: Trials, rule: LearningRule, decision: DecisionModel) -> None:
    if not isinstance(trials, Trials):
        raise InputError(f"A model takes Trials, not {type(trials).__name__}. Pass your table to read_trials first.")
    if decision.models_time and trials.rt is None:
        raise InputError(
            f"{decision.name!r} models response times, and these trials have none. Name their column in "
            "read_trials(rt=...), or use 'softmax'."
        )
    if decision.process == "diffusion" and len(trials.responses) != 2:
        raise InputError(
            f"A diffusion has two responses, and these trials have {len(trials.responses)}. "
            "Use a race, such as 'ard' or 'rd'."
        )
    if rule.unit_rewards and (np.nanmin(trials.reward) < 0 or np.nanmax(trials.reward) > 1):
        raise InputError(
            f"The rule {rule.name!r} needs rewards between 0 and 1 after scaling, and these run from "
            f"{np.nanmin(trials.reward):g} to {np.nanmax(trials.reward):g}. Recode them, or use another rule."
        )


def default_q0(trials: Trials, rule: LearningRule, decision: DecisionModel) -> float:
    """In the user's units. There is a safe default only where a reward is nothing or one win."""
    wins = np.unique(trials.reward[np.isfinite(trials.reward) & (trials.reward != 0)])
    if rule.explicit_q0 or len(wins) > 1 or (wins < 0).any():
        cause = f"the rule {rule.name!r}" if rule.explicit_q0 else "rewards that are not just nothing or one win"
        raise InputError(
            f"With {cause}, the initial value changes the learning rates a lot, so there is no default. "
            "Pass fixed={'q0': value}, in the rewards' own units, or free=['q0']."
        )
    return 0.0 if decision.models_time else float(wins.sum() * trials.reward_scale / 2)


def check_value(parameter: Parameter, value: Any) -> None:
    """`value` is a number or an array, on the natural scale."""
    low, high = LINKS[parameter.link].support
    values = np.asarray(value)
    if values.dtype.kind not in "iuf":
        raise InputError(f"The value of {parameter.name!r} must be a number, not {value!r}.")
    valid = np.isfinite(values) & (values >= low) & (values <= high)
    if parameter.name in _NEVER_ZERO:
        valid &= values > low
    if parameter.name in ("z", "sz"):
        valid &= values < high
    if not valid.all():
        wrong = values[~valid].flat[0]
        strictly = "strictly " * bool(wrong in (low, high))
        raise InputError(f"{parameter.name!r} must lie {strictly}between {low:g} and {high:g}, not at {wrong:g}.")


def check_fixed(trials: Trials, fixed: Mapping[str, float]) -> None:
    """Refuse constants under which most responses could only be guesses."""
    if fixed.get("lapse") == 1:
        raise InputError("With 'lapse' at 1 every response is a guess. Fix it to a share, such as 0.02.")
    if "t0" in fixed and trials.rt is not None and (trials.rt <= fixed["t0"]).sum() > (trials.rt > fixed["t0"]).sum():
        raise InputError(f"Most responses are faster than t0 = {fixed['t0']:g}. Give it in seconds, or leave it free.")


def check_parts(model: TrialModel) -> None:
    """Build one trial's graph, so that a faulty rule or drift fails now."""
    groups = model.placeholders()
    graphs = {model.rule.name: list(model.learn(*groups).values()), model.decision.name: model.drifts(*groups)}
    for owner, results in graphs.items():
        check_elementwise(owner, results, [symbol for group in groups for symbol in group.values()])


def check_predictors(hierarchy: Hierarchy, rule: LearningRule) -> None:
    """A response cannot be explained by itself or by its feedback. Only an update comes after both."""
    arguments = hierarchy.trials.arguments
    outcomes = [arguments.get(key) for key in ("choice", "rt", "reward")] + [*arguments.get("feedback", {}).values()]
    updates = filter(None, (rule.chosen, rule.unchosen))
    after_response = {name for update in updates for name in argument_names(update)} - {"q0"}
    for name, free in hierarchy.free.items():
        for predictor in () if name in after_response else free.design.predictors:
            if found := [column for column in outcomes if column and folded(column) in predictor.sources]:
                raise InputError(
                    f"The formula of {name!r} uses {found[0]!r}, which is not known until the response is made. "
                    "For the previous trial's value, add a shifted column to the table."
                )


def check_combination(trials: Trials, names: Collection[str], values: Mapping[str, Any]) -> None:
    """`names` are the parameters in use, and `values` those that are known."""
    if "sv" in names and "sv_ratio" in names:
        raise InputError("'sv' and 'sv_ratio' both set the drift's SD. Use one of them.")
    if not trials.responses_ordered and (sided := [name for name in ("bias", "z") if name in names]):
        raise InputError(
            f"{sided[0]!r} favours the first response, so their order must be explicit. "
            f"Pass responses={list(trials.responses)} to read_trials, in the order that you mean."
        )
    if "sz" in values and "z" in values and np.any(values["sz"] >= 1 - np.abs(2 * values["z"] - 1)):
        raise InputError("'sz' must be under 2 · min(z, 1 − z), or a start could lie beyond a boundary. Lower it.")


def check_hierarchy(hierarchy: Hierarchy) -> None:
    free = hierarchy.free
    if not free:
        raise InputError("Every parameter is fixed, so there is nothing to fit. Leave at least one free.")
    names = [*free, *dict.fromkeys([*hierarchy.coords, *OWN_NAMES])]
    names += [name for c in hierarchy.coefficients for name in (c.variable, c.sd, *(e.name for e in c.effects))]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(
            f"Two parts of the model would both be named {repeated[0]!r}. Rename that column or parameter."
        )
    if "q0" in free and free["q0"].unit != 1:
        middle = dict(hierarchy.priors["q0_mean"].arguments).get("mu", 0) if "q0_mean" in hierarchy.priors else 0
        if abs(middle) > 2 * max(1, np.nanmax(np.abs(hierarchy.trials.reward))):
            raise InputError(
                f"The prior of 'q0' is in units of the reward scale, {free['q0'].unit:g}, so {middle:g} is far "
                "beyond every reward. Divide its mean and SD by the scale."
            )
    if hierarchy.correlated:
        if len(hierarchy.coefficients) < 2 or len(hierarchy.trials.subjects) < 2:
            raise InputError("Correlations need several parameters and subjects. Leave out correlated=True.")
        if any(coefficient.bounds != UNBOUNDED for coefficient in hierarchy.coefficients):
            raise InputError("The paper's truncated populations cannot be correlated. Use the default priors.")

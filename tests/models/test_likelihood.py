"""The scan and the generated loop against a plain loop, in values and gradients."""

from itertools import product
from math import atan, log1p

import numpy as np
import pytensor.tensor as pt
import pytest
from numpy.testing import assert_allclose

import rlssm_pymc as rl
from tests.models import plain
from tests.models.tables import (
    DEADLINE,
    DECISIONS,
    RULES,
    make_table,
    on_numpy,
    random_theta,
    read,
    row_parameters,
    two_options,
)


def _surprise(option, alpha, pace, curve):
    error = pt.log1p(option.reward) - option.average - option.q
    return {
        "q": option.q + alpha * error / option.visits**curve + 0.1 * (option.mean - option.chosen_q),
        "visits": option.visits + 1,
        "average": option.average + pace * (option.reward - option.average),
    }


def _plain_surprise(q, memory, options, outcomes, choice, p):
    average = memory.get("average", 0.3)
    pull = 0.1 * (np.mean([q[option] for option in options.values()]) - q[options[choice]])
    for response, reward in outcomes.items():
        option = options[response]
        visits = memory.get(option, 1)
        q[option] += p["alpha"] * (log1p(reward) - average - q[option]) / visits ** p["curve"] + pull
        memory[option] = visits + 1
    if choice in outcomes:
        memory["average"] = average + p["pace"] * (outcomes[choice] - average)


OWN_RULE = rl.LearningRule(
    "surprise",
    ["alpha", rl.Parameter("pace", "probit", (-1, 1)), rl.Parameter("curve", "log", (-1, 0.5))],
    _surprise,
    traces={"visits": 1},
    shared={"average": 0.3},
)
# arctan, like the rule's log1p and power, has no vector form in the generated loop.
OWN_DRIFT = rl.DecisionModel("arctan", ["V0", "wd"], lambda own, other, V0, wd: V0 + pt.arctan(wd * (own - other)))
PLAIN = {OWN_RULE: _plain_surprise, OWN_DRIFT: lambda own, other, p: p["V0"] + atan(p["wd"] * (own - other))}

EXTRAS = ["stick", "bias", "q0", "lapse"]
# name: (the table's options, the deadline, the model's arguments)
DESIGNS = {
    "three options, varying offer, deadline": (
        {"n_options": 3, "varying": True},
        DEADLINE,
        {"decision": "ard", "learning": "decay", "free": EXTRAS, "formulas": ["gain ~ cue"]},
    ),
    "three options, full feedback": (
        {"n_options": 3, "full_feedback": True},
        None,
        {"decision": "rd", "learning": "fictive", "fixed": {"q0": 30, "gain": 1.2, "lapse": 0}},
    ),
    "four options, varying offer, full feedback": (
        {"n_options": 4, "varying": True, "full_feedback": True},
        DEADLINE,
        {"decision": "softmax", "learning": "max", "free": EXTRAS, "fixed": {"gain": 0.8}},
    ),
    "biased diffusion, deadline": (
        {},
        DEADLINE,
        {"decision": "ddm", "free": [*EXTRAS, "z", "sv"], "formulas": ["gain ~ pupil"]},
    ),
    "full diffusion": (
        {"lengths": (9, 4)},
        None,
        {"decision": "ddm", "free": ["sv_ratio", "sz", "st0"], "fixed": {"bias": 0.2}},
    ),
    "formulas, long subjects": (
        {"lengths": (150, 8, 30, 17)},
        DEADLINE,
        {
            "decision": "ard",
            "formulas": ["a ~ cue * load", "alpha ~ cue * group + pupil", "q0 ~ cue", "V0 ~ age", "t0 ~ pupil:cue"],
        },
    ),
    "the paper's coding": (
        {},
        None,
        {"decision": "ard", "formulas": ["a ~ cue", "gain ~ cue", "alpha ~ cue"], "priors": "miletic2021"},
    ),
    "a user's rule and drift": ({"full_feedback": True}, None, {"decision": OWN_DRIFT, "learning": OWN_RULE}),
}


def build(design):
    table, deadline, arguments = design
    return rl.Model(read(make_table(**table), deadline=deadline), **arguments)


def combine(rule, decision):
    return rl.Model(two_options(), decision, rule, fixed={"q0": 30})


def plain_terms(model, theta):
    decision, rule = (PLAIN.get(part, part.name) for part in (model.decision, model.learning))
    trials = model.trials
    return plain.log_likelihood(trials.table, decision, rule, row_parameters(model, theta), trials.deadline)


def precision(model):
    return 1e-4 if {"sz", "st0"} & set(model.likelihood.model.names) else 1e-8


def check_scan(model, theta):
    actual = model.log_likelihood(**row_parameters(model, theta))
    assert_allclose(actual, plain_terms(model, theta), rtol=0, atol=precision(model))


def check_slope(model, theta, gradient):
    """Along a random direction, against the plain loop."""
    step = 1e-6 * np.random.default_rng(1).normal(size=theta.shape)
    change = np.nansum(plain_terms(model, theta + step) - plain_terms(model, theta - step)) / 2
    assert np.sum(gradient * step) == pytest.approx(change, rel=100 * precision(model))


def autodiff(graph, theta, weights=1.0):
    symbol = pt.dmatrix()
    return on_numpy([symbol], pt.grad((weights * graph(symbol)).sum(), symbol), theta)


def check_loop(model, theta):
    likelihood, trials = model.likelihood, model.trials
    expected = np.nan_to_num(plain_terms(model, theta)[trials.row])
    assert_allclose(likelihood.pointwise(theta), expected, rtol=0, atol=precision(model))
    values, gradient = likelihood.by_subject(theta)
    assert_allclose(values, np.bincount(trials.subject, likelihood.pointwise(theta)), rtol=1e-12)
    steps = 1e-6 * np.eye(theta.shape[1])[:, None]
    slopes = (likelihood.by_subject(theta + steps)[0] - likelihood.by_subject(theta - steps)[0]).T / 2e-6
    assert_allclose(gradient, slopes, rtol=100 * precision(model), atol=100 * precision(model))
    check_slope(model, theta, gradient)


@pytest.mark.parametrize(("rule", "decision"), list(product(RULES, DECISIONS)))
def test_every_rule_with_every_decision_model(rule, decision):
    model = combine(rule, decision)
    theta = random_theta(model)
    check_scan(model, theta)
    check_loop(model, theta)


@pytest.mark.parametrize("name", DESIGNS)
def test_scan_and_loop_on_other_designs(name):
    model = build(DESIGNS[name])
    theta = random_theta(model)
    check_scan(model, theta)
    check_loop(model, theta)
    assert_allclose(model.likelihood.by_subject(theta)[1], autodiff(model.likelihood.scan_graph, theta), atol=1e-8)


def test_fused_gradient_under_unequal_weights():
    model = build(DESIGNS["formulas, long subjects"])
    theta, weights = random_theta(model), np.random.default_rng(0).normal(size=len(model.trials))
    fused = autodiff(model.likelihood.graph, theta, weights)
    assert_allclose(fused, autodiff(model.likelihood.scan_graph, theta, weights), atol=1e-9)


def test_runs_of_subjects_and_batches_of_draws():
    model = combine("delta", "ddm")
    draws = np.array([[random_theta(model, 3 * chain + draw) for draw in range(3)] for chain in range(2)])
    whole, starts = model.likelihood.pointwise(draws), model.trials.starts
    assert_allclose(whole[1, 2], model.likelihood.pointwise(draws[1, 2]))
    assert_allclose(whole[..., starts[1] : starts[3]], model.likelihood.pointwise(draws, slice(1, 3)))


def test_an_impossible_trial_is_floored_and_leaves_the_gradient_finite():
    model = rl.Model(two_options(), "ddm", fixed={"lapse": 0})
    theta = random_theta(model)
    theta[:, [c.name for c in model.hierarchy.coefficients].index("t0")] = np.log(0.6)
    too_fast = model.trials.rt < 0.6
    assert too_fast.any()
    assert_allclose(model.likelihood.pointwise(theta)[too_fast], np.log(1e-10))
    assert np.isfinite(model.likelihood.by_subject(theta)[1]).all()


def test_outcomes_that_were_not_shown_leave_a_rule_with_a_log_alone():
    table = make_table().replace({"reward": {0: 50}})
    rule = rl.LearningRule(
        "log", ["alpha"], lambda option, alpha: option.q + alpha * (pt.log(option.reward) - option.q)
    )
    model = rl.Model(read(table), "softmax", rule, fixed={"q0": 0})
    assert np.isfinite(autodiff(model.likelihood.scan_graph, random_theta(model))).all()

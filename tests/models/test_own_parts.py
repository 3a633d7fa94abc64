"""A user's own rule and drift. `test_likelihood.py` has their gradients."""

from math import tanh

import numpy as np
import pytensor.tensor as pt
import pytest
from numpy.testing import assert_allclose

import rlssm_pymc as rl
from tests.models import plain
from tests.models.tables import make_table, read, two_options

RATE = rl.Parameter("rate", "probit", (-1, 1))
RACE = {"a": 1.5, "t0": 0.1, "V0": 2.0, "wd": 2.0}


def delta(option, rate):
    return option.q + rate * (option.reward - option.q)


def test_a_shared_state_carries_over_between_options_that_never_meet():
    def update(option, rate):
        return {
            "q": delta(option, rate) - rate * option.average,
            "average": option.average + 0.2 * (option.reward - option.average),
        }

    def plain_update(q, memory, options, outcomes, choice, p):
        if choice in outcomes:
            average = memory.get("average", 0.5)
            q[options[choice]] += p["rate"] * (outcomes[choice] - average - q[options[choice]])
            memory["average"] = average + 0.2 * (outcomes[choice] - average)

    model = rl.Model(two_options(), "lard", rl.LearningRule("relative", [RATE], update, shared={"average": 0.5}))
    expected = plain.log_likelihood(make_table(), "lard", plain_update, RACE | {"rate": 0.3, "q0": 0})
    assert_allclose(model.log_likelihood(**RACE, rate=0.3), expected)


def test_an_own_drift_serves_three_options():
    def drift(own, other, V0, wd):
        return V0 + pt.tanh(wd * (own - other))

    table = make_table(3, varying=True)
    model = rl.Model(read(table), rl.DecisionModel("saturating", ["V0", "wd"], drift))
    expected = plain.log_likelihood(
        table, lambda own, other, p: p["V0"] + tanh(p["wd"] * (own - other)), "delta", RACE | {"alpha": 0.3, "q0": 0}
    )
    assert_allclose(model.log_likelihood(**RACE, alpha=0.3), expected)


@pytest.mark.parametrize(
    ("process", "drift", "same_as", "parameters"),
    [
        ("diffusion", lambda x, y, k: k * (x - y), "ddm", {"a": 1.5, "t0": 0.1, "w": 2}),
        ("race", lambda x, k: 1 + k * x, "rd", {"a": 1.5, "t0": 0.1, "V0": 1, "w": 2}),
        ("ballistic", lambda x, y, k: 1 + k * (x - y), "alba", {"a": 1, "t0": 0.1, "A": 1, "V0": 1, "wd": 2}),
        ("softmax", lambda x, k: k * x, "softmax", {"beta": 2}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_own_parts_drive_each_process(process, drift, same_as, parameters):
    decision = rl.DecisionModel("own", [rl.Parameter("k", "log")], drift, process)
    model = rl.Model(two_options(), decision, rl.LearningRule("own", [RATE], delta))
    shared = {"q0": 20, "stick": 0.3, "bias": 0.2, "gain": 1.2}
    own = {name: value for name, value in parameters.items() if name in model.parameters}
    expected = plain.log_likelihood(make_table(), same_as, "delta", parameters | shared | {"alpha": 0.3})
    assert_allclose(model.log_likelihood(rate=0.3, k=2, **own, **shared), expected, atol=1e-8)


def test_an_own_parameter_can_have_a_default_a_formula_and_a_prior():
    bonus = rl.Parameter("bonus", prior=(0, 0.2), default=0)
    rule = rl.LearningRule("bonus", [RATE, bonus], lambda option, rate, bonus: delta(option, rate) + bonus)
    assert rl.Model(two_options(), "softmax", rule).fixed["bonus"] == 0
    priors = rl.Model(two_options(), "softmax", rule, "bonus ~ cue", priors={"rate": (0, 3)}).hierarchy.priors
    assert priors["bonus_cue_mean"] == rl.Prior("Normal", mu=0, sigma=0.2)
    assert priors["rate_mean"] == rl.Prior("Normal", mu=0, sigma=3)


def test_the_papers_priors_leave_an_own_parameter_of_the_same_name_alone():
    beta = rl.Parameter("beta", "probit", (0.5, 0.25))
    model = rl.Model(
        two_options(), "ddm", rl.LearningRule("own", [beta], lambda o, beta: delta(o, beta)), priors="miletic2021"
    )
    assert model.hierarchy.free["beta"].link == "probit"
    assert model.hierarchy.priors["beta_mean"] == rl.Prior("Normal", mu=0.5, sigma=0.25)


def test_gain_is_free_where_no_own_parameter_scales_the_drift():
    decision = rl.DecisionModel("tanh", ["w"], lambda own, other, w: pt.tanh(w * (own - other)), "diffusion")
    assert "gain" in rl.Model(two_options(), decision, free=["gain"]).hierarchy.free


def test_a_comparison_that_is_always_false_gets_a_warning():
    with pytest.warns(UserWarning, match=r"write pt\.eq") as caught:
        rl.LearningRule("own", [RATE], lambda option, rate: option.q + rate * (2 * (option.reward == 1) - 1 - option.q))
    assert caught[0].filename == __file__


def with_rule(update, parameters=(RATE,), **options):
    return rl.Model(two_options(), "ddm", rl.LearningRule("own", parameters, update, **options))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: with_rule(delta, ["rate"]), r"describe a new one: Parameter\('rate'"),
        (lambda: with_rule(delta, []), "takes rate, which its `parameters` do not list"),
        (lambda: with_rule(lambda q, reward, rate: q), r"update\(option, alpha"),
        (lambda: with_rule(lambda rate: rate), "must have the form"),
        (lambda: with_rule("delta"), "must be a function"),
        (lambda: with_rule(lambda o, rate: o.rewards), "Did you mean 'reward'"),
        (lambda: with_rule(lambda o, rate: rate if o.reward > 0 else 0), "pt.where in place of `if`"),
        (lambda: with_rule(lambda o, rate: None), "must return a PyTensor expression"),
        (lambda: with_rule(lambda o, rate: {"Q": rate}), "Did you mean 'q'"),
        (lambda: with_rule(lambda o, rate: rate * o.q.mean()), "single numbers from one trial"),
        (lambda: with_rule(lambda o, rate: rate * np.array([1, 2])), "single numbers from one trial"),
        (lambda: with_rule(lambda o, rate: rate * pt.log(o.reward)), "infinite or not a number"),
        (lambda: with_rule(delta, [RATE, "decay"]), "'decay' has no effect"),
        (lambda: with_rule(lambda o, rate, eta: delta(o, rate * eta), [RATE, "eta"]), "told apart.*rate, eta"),
        (lambda: with_rule(lambda o, lapse: delta(o, lapse), ["lapse"]), "applies 'lapse' itself"),
        (lambda: with_rule(lambda o, w: delta(o, w), [rl.Parameter("w")]), "Two different parameters"),
        (lambda: with_rule(delta, traces={"best": 0}), "state name 'best' is taken"),
        (lambda: with_rule(delta, traces=["count"]), "as dicts"),
        (lambda: with_rule(delta, shared={"count": "q0"}), "must start at a number"),
        (lambda: with_rule(delta, unchosen=lambda o: {"count": 1}, shared={"count": 0}), "Only a rule's `chosen`"),
        (lambda: rl.DecisionModel("own", ["w"], lambda own, w: own, "difusion"), "Did you mean 'diffusion'"),
        (lambda: rl.DecisionModel("own", ["w"], lambda own, w: own, "diffusion"), r"drift\(own, other"),
        (lambda: rl.DecisionModel("own", ["w"], lambda own, other, w: own, "softmax"), r"drift\(own, \.\.\."),
        (lambda: rl.DecisionModel("own", ["w"], lambda w: w), "must have the form"),
        (lambda: rl.Parameter("my rate"), "must be a Python name"),
        (lambda: rl.Parameter("rate", "logit"), "Choose from: identity, log, probit"),
        (lambda: rl.Parameter("rate", "probit", (0, 0)), "positive SD"),
        (lambda: rl.Parameter("rate", "probit", default=2), "between 0 and 1"),
        (lambda: rl.Parameter("rate", "probit", bounds=(0, 2)), "within 0 to 1"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_faulty_parts_are_refused(build, message):
    with pytest.raises(rl.InputError, match=message):
        build()

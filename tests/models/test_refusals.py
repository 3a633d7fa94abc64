"""A model that cannot work is refused when it is built, with the cause and the fix."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest

import rlssm_pymc as rl
from tests.models.tables import DECISIONS, make_table, read, two_options


def changed(**columns):
    return read(make_table().dropna(subset="subject").assign(**columns))


def with_formula(formula, **columns):
    return rl.Model(changed(**columns), "ddm", formulas=[formula])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"decision": "adr"}, "Did you mean 'ard'"),
        ({"learning": "pearce-hall"}, "Did you mean 'pearce_hall'"),
        ({"learning": lambda option, alpha: alpha}, r"Wrap it: LearningRule\("),
        ({"free": ["sto"]}, "Did you mean 'st0'"),
        ({"decision": "ard", "free": ["st0"]}, "Unknown parameter of ard: 'st0'"),
        ({"fixed": {"laps": 0}}, "Did you mean 'lapse'"),
        ({"free": {"st0": 0.1}}, r"free=\['st0'\]"),
        ({"fixed": ["lapse"]}, r"fixed=\{'lapse': 0\}"),
        ({"free": ["st0"], "fixed": {"st0": 0.1}}, "fixed, and also freed"),
        ({"formulas": ["a ~ cue"], "fixed": {"a": 1}}, "fixed, and also freed or given a formula"),
        ({"fixed": {"a": [1, 2]}}, "give it a formula"),
        ({"fixed": {"a": "1"}}, "must be a number"),
        ({"fixed": {"a": 0}}, "strictly between 0 and inf"),
        ({"fixed": {"alpha": 1.2}}, "between 0 and 1"),
        ({"fixed": {"w": np.nan}}, "not at nan"),
        ({"fixed": {"lapse": 1}}, "every response is a guess"),
        ({"fixed": {"t0": 300}}, "Give it in seconds"),
        ({"fixed": {"z": 0.2, "sz": 0.5}}, "beyond a boundary"),
        ({"fixed": {"alpha": 0.1, "a": 1, "t0": 0.1, "w": 1}}, "nothing to fit"),
        ({"free": ["sv", "sv_ratio"]}, "Use one of them"),
        ({"learning": "dual"}, r"fixed=\{'q0': value\}"),
        ({"decision": "softmax", "fixed": {"alpha": 0.1}, "correlated": True}, "need several parameters"),
        ({"priors": "miletic2021", "correlated": True}, "cannot be correlated"),
        # Formulas
        ({"formulas": ["alpa ~ cue"]}, "Did you mean 'alpha'"),
        ({"formulas": ["a ~ cu"]}, "Did you mean 'cue'"),
        ({"formulas": ["cue"]}, "must have the form"),
        ({"formulas": ["a ~ cue", "a ~ load"]}, r"Join them: 'a ~ cue \+ load'"),
        ({"formulas": ["a ~ cue +"]}, r"Cannot read the formula[^\x1b]*$"),
        ({"formulas": ["a ~ cue ~ load"]}, "Cannot read the formula"),
        ({"formulas": ["a ~ cue + (1 | subject)"]}, "already vary by subject"),
        ({"formulas": ["a ~ 0 + pupil"]}, "needs its intercept"),
        ({"formulas": ["a ~ log(cue)"]}, "Cannot compute"),
        ({"formulas": ["a ~ log(pupil)"]}, "missing or infinite"),
        ({"formulas": ["a ~ subject"]}, "too many to estimate"),
        ({"formulas": ["a ~ cue + load"], "priors": "miletic2021"}, "Use the default priors"),
        ({"formulas": ["a ~ group"], "priors": "miletic2021"}, "Use the default priors"),
        # Priors
        ({"priors": "miletic"}, "Did you mean 'miletic2021'"),
        ({"priors": (0, 1)}, "Give priors by name"),
        ({"priors": {"alpha_sigma": (0, 1)}}, "Did you mean 'alpha_"),
        ({"priors": {"st0": (0, 1)}}, r"Pass free=\['st0'\]"),
        ({"priors": {"a": (0, 1)}, "fixed": {"a": 1}}, "Take it out of `fixed`"),
        ({"priors": {"a": 1}}, r"as \(mean, SD\)"),
        ({"priors": {"a": (0, -1)}}, "is not valid"),
        ({"priors": {"a": (0, np.inf)}}, "finite number"),
        ({"priors": {"a": {"name": "Normal", "mu": 0, "sd": 0.1}}}, "Unknown argument of Normal: 'sd'.*sigma"),
        ({"priors": {"a_sd": rl.Prior("Gamma", alpha=2)}}, "is not valid"),
        ({"priors": {"alpha": {"name": "Beta", "alpha": 1, "beta": 1}}}, "on the link scale"),
        ({"priors": {"a": pm.Normal.dist()}}, "Give the distribution by name"),
        ({"priors": {"a": (0, 1), "a_mean": (0, 2)}}, "two priors"),
        ({"priors": {"a_sd": (0, 1)}}, "prior on positive numbers"),
        ({"priors": {"a": rl.Prior("Gamma", alpha=2, beta=1)}}, "priors are on the log scale"),
        ({"priors": {"q0": (50, 20)}, "free": ["q0"]}, "Divide its mean and SD by the scale"),
        # Parameters that cannot be told apart
        *(({"decision": name, "free": ["gain"]}, "told apart.*gain.*no intercept") for name in DECISIONS),
        ({"formulas": ["gain ~ 1 + cue"]}, "told apart.*w, gain.*no intercept"),
        ({"formulas": ["gain ~ cue", "w ~ cue"]}, "told apart on this design: w_cue, gain_cue"),
        ({"formulas": ["gain ~ group"]}, "Put 'group' on the weights"),
        ({"fixed": {"alpha": 0}}, "'w' has no effect"),
        ({"decision": "rd", "fixed": {"alpha": 0, "q0": 50}}, "told apart on this design: V0, w"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_arguments(arguments, message):
    with pytest.raises(rl.InputError, match=message):
        rl.Model(two_options(), **{"decision": "ddm"} | arguments)


@pytest.mark.parametrize(
    ("formula", "columns", "message"),
    [
        ("a ~ x", {"x": lambda t: t["pupil"].mask(t.index == 7)}, r"missing or infinite in 1 trials.*\[7\]"),
        ("a ~ x", {"x": lambda t: t["cue"].mask(t.index == 7)}, r"missing or infinite in 1 trials.*\[7\]"),
        ("a ~ x", {"x": "same"}, "one value throughout"),
        ("a ~ x", {"x": lambda t: t.index % 3}, r"C\(x\) for a factor, or I\(x\) for a covariate"),
        ("a ~ x", {"x": lambda t: t["pupil"].astype(str) + " mm"}, "convert it to numbers"),
        ("a ~ load + pupil + x", {"x": lambda t: 2 - 3 * t["pupil"]}, "collinear: pupil, x"),
        ("a ~ group + x", {"x": lambda t: t["group"].str.upper()}, "collinear: group, x"),
        ("a ~ cue * x", {"x": lambda t: (t["cue"] == "speed") & (t["pupil"] > 3)}, "never occurs"),
        ("a ~ cue + `cue?`", {"cue?": lambda t: t["pupil"]}, "both be named 'a_cue_"),
        ("a ~ log(rt)", {"choice": lambda t: t["choice"].fillna("key0"), "rt": lambda t: t["rt"].fillna(1)}, "shifted"),
        ("w ~ reward", {"choice": lambda t: t["choice"].fillna("key0"), "reward": lambda t: t.index % 2}, "shifted"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_predictors(formula, columns, message):
    with pytest.raises(rl.InputError, match=message):
        with_formula(formula, **columns)


def test_a_learning_rate_may_depend_on_the_outcome():
    model = with_formula("alpha ~ reward", choice=lambda t: t["choice"].fillna("key0"), reward=lambda t: t.index % 2)
    assert "alpha_reward_mean" in model.hierarchy.priors


def unordered():
    table = make_table().dropna(subset="subject").replace({"choice": {"key0": "f", "key1": "j"}})
    return rl.read_trials(table, state=None)


@pytest.mark.parametrize(
    ("trials", "arguments", "message"),
    [
        (make_table, {}, "read_trials first"),
        (lambda: read(make_table(3)), {}, "A diffusion has two responses, and these trials have 3. Use a race"),
        (lambda: read(make_table(), rt=None), {"decision": "ard"}, "use 'softmax'"),
        (lambda: read(make_table().replace({"reward": {0: -100}})), {}, "there is no default"),
        (lambda: read(make_table().replace({"reward": {0: 50}})), {}, "there is no default"),
        (lambda: read(make_table().replace({"reward": {0: -100}})), {"learning": "fictive"}, "between 0 and 1"),
        (unordered, {"free": ["bias"]}, r"Pass responses=\['f', 'j'\]"),
        (unordered, {"fixed": {"z": 0.4}}, "order must be explicit"),
        (lambda: read(make_table(lengths=[30])), {"correlated": True}, "need several parameters and subjects"),
        (lambda: read(make_table(lengths=[6])), {"free": ["gain"]}, "told apart"),
        (lambda: read(make_table(), state="pupil"), {"decision": "ard"}, "'alpha' has no effect"),
        (lambda: two_options().select(np.isnan(two_options().rt)), {}, "No trial has a response"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_trials(trials, arguments, message):
    trials = trials()
    with pytest.raises(rl.InputError, match=message):
        rl.Model(trials, **{"decision": "ddm"} | arguments)


def test_a_single_trial_can_be_scored():
    model = rl.Model(read(make_table().head(1)), "softmax")
    assert model.log_likelihood(alpha=0.3, beta=2) == pytest.approx([np.log(0.5)])


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({}, "Missing: beta"),
        ({"beta": 2, "betta": 1}, "Did you mean 'beta'"),
        ({"beta": -2}, "between 0 and inf"),
        ({"beta": [1, 2, 3, 4]}, "one value for each of the 90 input rows"),
        ({"beta": pd.Series([1, 2, 3, 4], ["s0", "s1", "s2", "s3"])}, "not that of the input rows"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_log_likelihood(parameters, message):
    with pytest.raises(rl.InputError, match=message):
        rl.Model(two_options(), "softmax").log_likelihood(alpha=0.3, **parameters)

"""`free`, `fixed` and `priors` for every parameter, both sets of priors, and the hierarchy."""

import json
import pickle

import numpy as np
import pandas as pd
import pytensor.tensor as pt
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import rlssm_pymc as rl
from rlssm_pymc.models.identity import fingerprint
from rlssm_pymc.models.model import parameters_of
from rlssm_pymc.models.parameters import PARAMETERS
from tests.models.tables import (
    DECISIONS,
    RULES,
    log_prior,
    make_table,
    on_numpy,
    random_theta,
    read,
    row_parameters,
    two_options,
)

POINT = {"alpha": 0.3, "a": 1.5, "t0": 0.1, "w": 2}


def host(name, fixed=None, **options):
    """A model that has this parameter, in which all else is identified."""
    rule, decision = next((r, d) for r in RULES for d in DECISIONS if name in parameters_of(d, r))
    others = {"q0": 30} | ({"w": 2} if name == "gain" else {})
    if name in ("z", "sv", "sv_ratio", "sz", "st0"):  # all in use at once, which needs one kernel
        others |= {"z": 0.45, "sz": 0.1, "st0": 0.1} | ({} if name == "sv_ratio" else {"sv": 0.5})
    others.pop(name, None)
    return rl.Model(two_options(), decision, rule, fixed=others | (fixed or {}), **options)


def terms(model, theta):
    symbol = pt.dmatrix()
    return on_numpy([symbol], model.likelihood.scan_graph(symbol), theta)


@pytest.mark.parametrize("name", PARAMETERS)
def test_every_parameter_can_be_freed_given_a_prior_and_fixed(name):
    free = host(name, free=[name], priors={name: (0.3, 0.2), f"{name}_sd": rl.Prior("HalfNormal", sigma=0.4)})
    assert free.pymc.named_vars_to_dims[name] == ("subject",)
    assert log_prior(free, f"{name}_mean", **{f"{name}_mean": 0.7}) == pytest.approx(stats.norm.logpdf(0.7, 0.3, 0.2))
    assert log_prior(free, f"{name}_sd", **{f"{name}_sd": 0.7}) == pytest.approx(stats.halfnorm.logpdf(0.7, 0, 0.4))

    theta, column = random_theta(free), list(free.hierarchy.free).index(name)
    varying = row_parameters(free, theta)
    value = varying[name][0]
    fixed = host(name, fixed={name: value})
    assert name not in fixed.pymc.named_vars
    assert fixed.fixed[name] == value

    found = terms(fixed, np.delete(theta, column, axis=1))
    at_value, at_own = (np.nan_to_num(free.log_likelihood(**varying | x)[free.trials.row]) for x in ({name: value}, {}))
    assert_allclose(found, at_value, atol=1e-10)
    assert abs(found - at_own).max() > 1e-4


@pytest.mark.parametrize("name", PARAMETERS)
def test_every_parameter_takes_a_formula(name):
    model = host(name, formulas=[f"{name} ~ cue"])
    assert model.pymc.named_vars_to_dims[name] == ("subject", "cue")
    values = pd.Series(row_parameters(model, random_theta(model))[name])
    assert values[model.trials.table["subject"] == "s0"].nunique() == 2


@pytest.mark.parametrize(
    ("name", "link", "mean", "sd"),
    [
        ("alpha", "probit", -1, 1),
        ("a", "log", 0.5, 0.7),
        ("t0", "log", -1.6, 0.7),
        ("V0", "identity", 2, 2),
        ("w", "log", 1, 1),
        ("wd", "log", 0.7, 1),
        ("ws", "identity", 0, 1),
    ],
)
def test_default_priors(name, link, mean, sd):
    model = rl.Model(two_options(), "ddm" if name == "w" else "ard")
    assert model.hierarchy.free[name].link == link
    assert log_prior(model, f"{name}_mean", **{f"{name}_mean": 0.4}) == pytest.approx(stats.norm.logpdf(0.4, mean, sd))
    assert log_prior(model, f"{name}_sd", **{f"{name}_sd": 0.4}) == pytest.approx(stats.gamma.logpdf(0.4, 1))


@pytest.mark.parametrize(
    ("decision", "name", "mean", "sd", "low", "high"),
    [
        ("ard", "alpha", -1.6, 5, -np.inf, np.inf),
        ("ard", "a", 3, 5, 0, np.inf),
        ("ddm", "a", 2, 0.5, 0, np.inf),
        ("ard", "t0", 0.3, 0.5, 0.025, 1),
        ("ard", "V0", 2, 5, -np.inf, np.inf),
        ("ddm", "w", 2, 5, 0, np.inf),
        ("rd", "w", 9, 5, 0, np.inf),
        ("ard", "wd", 9, 5, 0, np.inf),
        ("ard", "ws", 0, 3, -np.inf, np.inf),
        ("ddm_sigmoid", "vmax", 2, 5, 0, np.inf),
        ("ddm", "sv_ratio", 0.1, 0.1, 0, np.inf),
        ("ddm", "sz", 0.1, 0.1, 0, 1),
        ("ddm", "st0", 0.1, 0.1, 0, np.inf),
        ("alba", "A", 1, 1, 0, np.inf),
        ("softmax", "beta", 1, 5, 0, np.inf),
        ("ard", "a_cue_speed", 0, 1, -1, np.inf),
    ],
)
def test_the_papers_bounds_truncate_the_group_mean_and_the_population(decision, name, mean, sd, low, high):
    def truncated(x, centre, spread):
        return stats.truncnorm.logpdf(x, (low - centre) / spread, (high - centre) / spread, centre, spread)

    options = {"formulas": ["a ~ cue"]} if "cue" in name else {"free": [name]}
    model = rl.Model(two_options(), decision, priors="miletic2021", **options)
    group, x = {f"{name}_mean": 0.4, f"{name}_sd": 0.6}, np.array([-1.5, 0.01, 0.5, 1.2])
    assert log_prior(model, f"{name}_mean", **{f"{name}_mean": 0.4}) == pytest.approx(truncated(0.4, mean, sd))
    assert log_prior(model, f"{name}_sd", **{f"{name}_sd": 0.6}) == pytest.approx(stats.gamma.logpdf(0.6, 1))
    assert_allclose(log_prior(model, f"{name}_link", **{f"{name}_link": x}, **group), truncated(x, 0.4, 0.6))


def test_own_priors_replace_only_what_they_name():
    own = {"a_by_group": rl.Prior("StudentT", nu=4, mu=0, sigma=0.2), "a_cue": (0.1, 0.3)}
    plain, changed = (rl.Model(two_options(), "ddm", formulas="a ~ cue + group", priors=p) for p in (None, own))
    expected = {"a_by_group": own["a_by_group"], "a_cue_mean": rl.Prior("Normal", mu=0.1, sigma=0.3)}
    assert changed.hierarchy.priors == plain.hierarchy.priors | expected

    paper, changed = (rl.Model(two_options(), "ddm", priors=["miletic2021", p]) for p in ({}, {"alpha": (0, 1)}))
    assert changed.hierarchy.priors == paper.hierarchy.priors | {"alpha_mean": rl.Prior("Normal", mu=0, sigma=1)}


def test_correlated_subjects_are_multivariate_normal():
    model = rl.Model(two_options(), "softmax", formulas="beta ~ cue + group", correlated=True)
    assert model.pymc.coords["coefficient"] == ("alpha", "beta", "beta_cue")
    correlation = np.array([[1, 0.5, -0.2], [0.5, 1, 0.1], [-0.2, 0.1, 1]])
    sds, theta = {"alpha_sd": 0.5, "beta_sd": 0.8, "beta_cue_sd": 0.3}, random_theta(model)
    means = {"alpha_mean": -1.0, "beta_mean": 1.2, "beta_by_group": 0.4, "beta_cue_mean": 0.1}
    root = np.linalg.cholesky(correlation)

    found = log_prior(model, "coefficients", coefficients=theta, correlation_root=root, **means, **sds)
    patient = model.trials.subjects.isin(["s1", "s3"]) - 0.5
    deviations = theta - [-1.0, 1.2, 0.1] - np.outer(patient, [0, 0.4, 0])
    covariance = correlation * np.outer(*[list(sds.values())] * 2)
    assert_allclose(found, stats.multivariate_normal(cov=covariance).logpdf(deviations))
    assert_allclose(on_numpy([model.pymc["correlation_root"]], model.pymc["correlation"], root), correlation)


@pytest.mark.parametrize(("decision", "expected"), [("ddm", 0), ("ard", 0), ("softmax", 50)])
def test_defaults_of_the_constants(decision, expected):
    assert rl.Model(two_options(), decision).fixed == {"q0": expected, "lapse": 0.02}


def test_log_likelihood_takes_a_series_by_its_index_and_overrides_constants():
    model = rl.Model(two_options(), "ddm")
    a = model.trials.table["cue"].map({"speed": 1.1, "accuracy": 1.7})
    expected = rl.Model(two_options(), "ddm", fixed={"stick": 0.2}).log_likelihood(**POINT | {"a": a.to_numpy()})
    assert_allclose(model.log_likelihood(**POINT | {"a": a[::-1]}, stick=0.2), expected)


def test_a_model_is_rebuilt_from_its_arguments_and_from_a_pickle():
    priors = {"a_cue": (0.1, 0.3), "a_sd": rl.Prior("HalfNormal", sigma=1)}
    model = rl.Model(two_options(), "ard", "decay", "a ~ cue * group", "lapse", {"q0": 40}, priors, correlated=True)
    for again in rl.Model(model.trials, **json.loads(json.dumps(model.arguments))), pickle.loads(pickle.dumps(model)):
        assert fingerprint(again) == fingerprint(model)
        assert repr(again) == repr(model)


def test_different_models_have_different_fingerprints():
    variants = [
        {},
        {"decision": "alba"},
        {"learning": "max"},
        {"fixed": {"lapse": 0.021}},
        {"formulas": "a ~ cue"},
        {"formulas": "a ~ cue", "trials": read(make_table().replace({"cue": {"speed": "a speed"}}))},
        {"priors": {"a": (0.5, 0.71)}},
        {"priors": "miletic2021"},
        {"correlated": True},
        {"trials": read(make_table(), deadline=2)},
    ]
    models = [rl.Model(**{"trials": two_options(), "decision": "ard"} | variant) for variant in variants]
    assert len(set(map(fingerprint, models))) == len(variants)


def test_printing_shows_equations_parameters_and_priors_and_keeps_labels_as_text():
    trials = read(make_table().replace({"cue": {"speed": "<b>fast"}}), deadline=2)
    model = rl.Model(trials, "ard", formulas="a ~ cue", fixed={"stick": 0.2})
    for part in ["wd · (Q_i − Q_j)", "alpha · (r − Q)", "stick = 0.2", "deadline of 2 s", "a_cue_sd", "mu=-1.6"]:
        assert part in repr(model)
        assert part in model._repr_html_()
    assert "<b>fast" in repr(model)
    assert "<b>fast" not in model._repr_html_()

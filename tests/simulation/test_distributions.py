"""Simulated data follow the likelihood, and stop doing so when a parameter is changed."""

from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import rlssm_pymc as rl
from rlssm_pymc.models.decisions import DECISION_MODELS
from rlssm_pymc.models.learning import LEARNING_RULES
from tests.simulation.known import ARD, DDM

DEADLINE = 1.2
EDGES = np.array([0, 0.15, 0.3, 0.4, 0.5, 0.6, 0.7, 0.85, 1.0, DEADLINE])
CASES = {
    "ddm": ("ddm", 2, DDM),
    "ddm_sigmoid": ("ddm_sigmoid", 2, DDM | {"vmax": 2.0}),
    "full ddm": ("ddm", 2, DDM | {"z": 0.4, "sv": 0.8, "sz": 0.3, "st0": 0.2}),
    "rd": ("rd", 2, {"alpha": 0.3, "a": 2.0, "t0": 0.15, "V0": -0.5, "w": 4.0}),
    "lard": ("lard", 2, {name: value for name, value in ARD.items() if name != "ws"} | {"bias": 0.4}),
    "ard": ("ard", 2, ARD),
    "ard of three": ("ard", 3, ARD),
    "alba": ("alba", 2, ARD | {"A": 1.0}),
    "softmax": ("softmax", 3, {"alpha": 0.3, "beta": 3.0}),
}
CONSTANTS = {"lapse": 0.15, "q0": 0.5}


@cache
def two_trials(subjects, size):
    """Response 0 always wins, and the others never do."""
    row = np.arange(2 * subjects)
    table = pd.DataFrame({"subject": row // 2, "choice": row % size, "rt": 0.9 + row * 1e-6})
    table = table.assign(reward=1 * (table["choice"] == 0), **{f"pays_{k}": 1 * (k == 0) for k in range(size)})
    return rl.read_trials(table, state=None, payoffs={k: f"pays_{k}" for k in range(size)}, deadline=DEADLINE)


def chances(decision, size, values):
    """Of the second trial's (response, bin of time), and last of a miss, after each first response."""
    nodes, weights = np.polynomial.legendre.leggauss(12)
    half = np.diff(EDGES)[:, None] / 2
    times = (EDGES[:-1, None] + half * (1 + nodes)).ravel()
    first, second, rt = np.array(list(product(range(size), [*range(size), -1], times))).T
    choice = np.column_stack([first, second]).ravel().astype(int)
    trials = replace(
        two_trials(len(rt), size),
        choice=choice,
        rt=np.where(choice < 0, np.nan, rt.repeat(2)),
        reward=np.where(choice[:, None] == np.arange(size), 1.0 * (np.arange(size) == 0), np.nan),
    )
    model = rl.Model(trials, decision, free="lapse", fixed={name: values[name] for name in values.keys() - {"lapse"}})
    density = np.exp(model.log_likelihood(**values)[1::2]).reshape(size, size + 1, -1, 12)
    if decision == "softmax":
        return density[:, :size, 0, 0]
    return np.column_stack([(density[:, :size] * weights * half).sum(axis=-1).reshape(size, -1), density[:, -1, 0, 0]])


def p_value(table, expected):
    first, second = (table["choice"].cat.codes.to_numpy(int)[k::2] for k in (0, 1))
    cell = second
    if "rt" in table:
        cell = np.where(second < 0, -1, second * (len(EDGES) - 1) + EDGES.searchsorted(table["rt"][1::2]) - 1)
    counts = np.zeros(expected.shape)
    np.add.at(counts, (first[first >= 0], cell[first >= 0]), 1)
    expected = expected * counts.sum(axis=1, keepdims=True)
    return stats.chi2.sf(((counts - expected) ** 2 / expected).sum(), counts.size - len(counts))


def test_every_decision_model_has_a_case():
    assert {decision for decision, *_ in CASES.values()} == set(DECISION_MODELS)


@pytest.mark.parametrize("case", CASES)
def test_choices_times_and_misses_follow_the_likelihood(case):
    decision, size, values = CASES[case]
    values = values | CONSTANTS
    table = rl.simulate(two_trials(40_000, size), decision, values, seed=1)
    expected = chances(decision, size, values)
    np.testing.assert_allclose(expected.sum(axis=1), 1, atol=1e-3)
    assert p_value(table, expected) > 0.001
    for name, value in {"alpha": 0.45, "lapse": 0.35, "beta" if decision == "softmax" else "a": 2.3}.items():
        assert p_value(table, chances(decision, size, values | {name: value})) < 1e-6, name


def _against_average(option, alpha):
    surprise = option.reward - option.average
    return {"q": option.q + alpha * (surprise - option.q), "average": option.average + 0.2 * surprise}


RULES = LEARNING_RULES | {"relative": rl.LearningRule("relative", ["alpha"], _against_average, shared={"average": 0.5})}
RATES = {"alpha": 0.3, "alpha_pos": 0.4, "alpha_neg": 0.15, "decay": 0.2, "eta": 0.4}


def scores(model, values):
    """The slope of the log-likelihood in each parameter, in its standard errors: standard normal at the truth."""

    def slope(name):
        up, down = (model.log_likelihood(**values | {name: values[name] + step}) for step in (1e-5, -1e-5))
        return np.nansum(up - down) / np.sqrt(np.nansum((up - down) ** 2))

    return np.array([slope(name) for name in values])


@pytest.mark.parametrize(
    ("rule", "full_feedback"), [*product(RULES, [False]), ("pearce_hall", True), ("relative", True)]
)
def test_the_simulated_learner_is_the_likelihoods(rule, full_feedback):
    sets = [(0.9, 0.5, 0.1), (0.8, 0.3)]
    task = rl.Task(sets, trials=15, subjects=400, reversal=16, full_feedback=full_feedback)
    rates = {name: RATES[name] for name in RULES[rule].parameters}
    values = rates | {"beta": 4.0, "q0": 0.3, "stick": 0.5, "bias": 0.4}
    trials = rl.simulate(task, "softmax", values, learning=RULES[rule], seed=2).to_trials()
    model = rl.Model(trials, "softmax", RULES[rule], fixed={"q0": 0.3})
    assert abs(scores(model, values)).max() < 4
    assert abs(scores(model, values | {name: rate * 1.5 for name, rate in rates.items()})).max() > 6

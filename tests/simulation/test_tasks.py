from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import rlssm_pymc as rl
from tests.simulation.known import ARD, TASK


def laid_out(task):
    return task.lay_out(np.random.default_rng(0)).trials


def payoffs_by_difficulty(trials):
    table = pd.DataFrame(np.sort(trials.payoffs).round(6)).assign(difficulty=trials.column("difficulty").array)
    return set(table.drop_duplicates().itertuples(index=False, name=None))


@pytest.mark.parametrize("name", ["exp1", "exp2", "exp3", "exp4"])
def test_the_papers_designs_match_their_data(name, experiment):
    real, planned = experiment(name), laid_out(getattr(rl.tasks, name)())
    assert len(planned.subjects) == len(real.subjects)
    assert planned.responses == real.responses
    assert set(np.diff(planned.starts)) == {np.diff(real.starts).max()}
    assert planned.option[planned.subject == 0].max() == real.option[real.subject == 0].max()
    assert payoffs_by_difficulty(planned) == payoffs_by_difficulty(real)
    if name == "exp3":
        assert set(planned.column("trials_since_reversal")) == set(real.column("trials_since_reversal"))


def test_conditions_are_balanced_within_sets_and_sides_are_random():
    trials = laid_out(rl.tasks.exp2(6))
    assert set(trials.table.groupby(["subject", "stimulus_set", "cue"]).size()) == {18}
    assert 0.45 < (trials.correct == 0).mean() < 0.55
    assert trials.table.groupby("subject")["cue"].agg("".join).nunique() == 6


def test_a_reversal_swaps_the_payoffs_of_the_same_options():
    table = laid_out(replace(TASK, sets=[(0.8, 0.2)], reversal=11, blocks=2)).table
    first_option = np.where(table["option_left"].str.endswith("A"), table["payoff_left"], table["payoff_right"])
    np.testing.assert_array_equal(first_option, np.where((table["trial"] - 1) % 30 < 10, 0.8, 0.2))
    assert set(table.loc[table["trials_since_reversal"] == 0, "trial"]) == {11, 41}


def test_a_drifting_chance_follows_its_sets_own_presentations():
    drift = np.linspace(0.5, 1, 30)
    table = laid_out(replace(TASK, sets=[(0.3, 0.2), (drift, 0.1)], subjects=1)).table
    np.testing.assert_allclose(table.query("stimulus_set == 2").filter(like="payoff").max(axis=1), drift)


def test_columns_between_subjects():
    between = {"group": ["b", "a"], "site": [1, 2], "age": stats.uniform(20, 40), "score": range(8)}
    subjects = laid_out(replace(TASK, subjects=8, between=between)).table.drop_duplicates(["subject", *between])
    assert set(subjects.groupby(["group", "site"]).size()) == {2}
    assert subjects["age"].between(20, 60).all()
    assert subjects["score"].tolist() == list(range(8))


@pytest.mark.parametrize(
    ("changes", "means"),
    [
        ({"sets": [(0.75, 0.5)], "outcomes": (-10, 10)}, [0, 5]),
        ({"sets": [(stats.norm(60, 8), stats.norm(55, 8))], "reward_scale": 100}, [55, 60]),
    ],
)
def test_rewards_average_to_the_payoffs(changes, means):
    trials = rl.simulate(replace(TASK, subjects=200, **changes), "ard", ARD | {"q0": 0}, seed=1).to_trials()
    seen = np.isfinite(trials.reward)
    earned = pd.Series(trials.reward[seen]).groupby(trials.payoffs[seen]).mean()
    np.testing.assert_allclose(earned.index * trials.reward_scale, means)
    np.testing.assert_allclose(earned * trials.reward_scale, means, atol=1)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"sets": (0.8, 0.2)}, "must list sets"),
        ({"sets": [(80, 20)]}, "chance from 0 to 1"),
        ({"sets": [([0.1, 0.2], 0.5)]}, "list of 30 chances"),
        ({"sets": [(stats.norm(), 0.5)]}, "reward_scale"),
        ({"trials": 0}, "whole number"),
        ({"subjects": 10**6}, "60,000,000 trials in all"),
        ({"deadline": 2500}, "in seconds"),
        ({"reversal": 61}, "from 2 to 60"),
        ({"labels": {"difficulty": ["easy"]}}, "each of 2 sets"),
        ({"conditions": {"cue": "SPD"}}, "different levels"),
        ({"conditions": {"rt": [1, 2]}}, "is taken"),
        ({"between": {"age": [20, 21, 22, 23, 24]}}, "each of the 4 subjects"),
        ({"outcomes": (1, 0)}, "larger win"),
    ],
)
def test_refusals(changes, message):
    with pytest.raises(rl.InputError, match=message):
        replace(TASK, **changes)

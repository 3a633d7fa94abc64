import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import rlssm_pymc as rl
from rlssm_pymc.models.parameters import PARAMETERS
from rlssm_pymc.simulation.bandit import Bandit
from tests.simulation.known import ARD, TASK, fit_around

CUED = replace(TASK, conditions={"cue": ["SPD", "ACC"]}, between={"group": ["control", "patient"]})
SHORT = replace(TASK, trials=1, subjects=2000)
NO_GUESSES = ARD | {"lapse": 0}


@pytest.fixture(scope="module")
def table():
    return rl.simulate(TASK, "ard", ARD, seed=1)


@pytest.fixture(scope="module")
def fit(table):
    return fit_around(rl.Model(table.to_trials(), "ard"), ARD | {"a": [1, 2, 3, 4]}, jitter=0.05)


def test_the_table_reads_back_with_its_payoffs_and_deadline(table, tmp_path):
    trials = table.to_trials()
    assert (len(trials), trials.deadline, set(trials.payoffs.ravel())) == (240, 2.5, {0.2, 0.4, 0.6, 0.8})
    table.to_csv(tmp_path / "simulated.csv", index=False)
    assert rl.read_trials(tmp_path / "simulated.csv", **table.attrs["keywords"]).fingerprint == trials.fingerprint
    assert len(table[table["subject"] < 3].to_trials()) == 120
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(table)).parameters, table.parameters)


def test_the_seed_decides_the_table():
    first, again, other = (rl.simulate(TASK, "ard", seed=seed) for seed in (1, 1, 2))
    pd.testing.assert_frame_equal(first, again)
    assert not first["rt"].equals(other["rt"])
    assert not first.parameters.equals(other.parameters)


def test_values_by_subject_cell_and_row_reach_their_trials():
    def fastest(t0, by, **keywords):
        table = rl.simulate(CUED, "ard", NO_GUESSES | {"a": 0.01, "t0": t0}, seed=1, **keywords)
        return table.groupby(by)["rt"].min().round(1).tolist(), table.parameters

    assert fastest([0.1, 0.2, 0.3, 0.4], "subject")[0] == [0.1, 0.2, 0.3, 0.4]
    assert fastest(pd.Series({4: 0.1, 3: 0.2, 2: 0.3, 1: 0.4}), "subject")[0] == [0.4, 0.3, 0.2, 0.1]
    assert fastest(np.repeat([0.5, 0.2], 120), "subject")[0] == [0.5, 0.5, 0.2, 0.2]
    assert fastest({"patient": 0.5, "control": 0.2}, "group", formulas="t0 ~ group")[0] == [0.2, 0.5]
    times, true = fastest({"ACC": 0.5, "SPD": 0.2}, "cue", formulas=["t0 ~ cue"])
    assert times == [0.2, 0.5]
    np.testing.assert_allclose(true[["t0[SPD]", "t0[ACC]"]], [[0.2, 0.5]] * 4)


@pytest.mark.parametrize(
    ("name", "mean", "sd"), [("alpha", 0.13, 0.11), ("a", 2, 0.9), ("ws", -0.3, 0.5), ("alpha", 0.5, 0)]
)
def test_a_group_has_its_mean_and_sd_on_the_natural_scale(name, mean, sd):
    values = rl.Group(mean, sd).values(PARAMETERS[name], special.ndtri((np.arange(200_000) + 0.5) / 200_000))
    np.testing.assert_allclose([values.mean(), values.std()], [mean, sd], atol=1e-3)


def test_subjects_come_from_the_population_that_is_reported():
    given = ARD | {"wd": "prior", "a_mean": 0.7, "a_sd": 0.2}
    del given["a"]
    table = rl.simulate(SHORT, "ard", given, seed=1)
    assert table.population.index.tolist() == ["a_mean", "a_sd", "wd_mean", "wd_sd"]
    assert table.population[["a_mean", "a_sd"]].tolist() == [0.7, 0.2]
    for name in ("a", "wd"):
        normal = stats.norm(*table.population[[f"{name}_mean", f"{name}_sd"]])
        assert stats.kstest(np.log(table.parameters[name]), normal.cdf).pvalue > 0.001


def test_the_papers_populations_are_truncated():
    true = rl.simulate(SHORT, "ard", priors="miletic2021", seed=1).parameters
    assert true["t0"].between(0.025, 1).all()
    assert true["t0"].nunique() == 2000


def test_a_fit_gives_its_medians_a_draw_or_new_subjects(fit):
    drawn = fit.idata["posterior"]["a"].to_numpy().reshape(-1, 4)
    np.testing.assert_allclose(rl.simulate(fit, seed=1).parameters["a"], np.median(drawn, axis=0), rtol=1e-5)
    one = rl.simulate(fit, parameters="draw", seed=1).parameters["a"].to_numpy()
    assert np.isclose(drawn, one).all(axis=1).sum() == 1
    changed = rl.simulate(fit, parameters={"t0": 0.5}, seed=1).parameters
    np.testing.assert_allclose(changed[["a", "t0"]], np.c_[np.median(drawn, axis=0), [0.5] * 4], rtol=1e-5)
    new = np.log(rl.simulate(SHORT, fit, seed=1).parameters["a"])
    assert stats.kstest(new, stats.norm(np.log([1, 2, 3, 4]).mean(), 0.2).cdf).pvalue > 0.001


def own_file(table):
    """Shuffled, in other units and names, with a test phase and a column that follows from the real choices."""
    shown = table["trial"] <= 50
    source = pd.DataFrame(table).assign(rt=table["rt"] * 1000, reward=table["reward"].where(shown) * 100)
    source = source.rename(columns={"rt": "RT", "accuracy": "hit"}).sample(frac=1, random_state=0)
    keywords = table.attrs["keywords"] | {"rt_unit": "ms", "reward_scale": None}
    return source, rl.read_trials(source.assign(level=np.arange(len(source)) % 7), **keywords)


def test_real_trials_keep_their_units_order_and_feedback(table):
    source, trials = own_file(table)
    again = rl.simulate(rl.Model(trials, "ard"), parameters=ARD, seed=2, keep="level")
    assert again.index.equals(source.index)
    assert "hit" not in again
    assert {"level", "stimulus_set"} <= set(again)
    assert 300 < again["RT"].median() < 1500
    assert set(again["reward"].dropna()) == {0, 100}
    assert again["reward"].notna().equals((source["trial"] <= 50) & again["choice"].notna())
    np.testing.assert_array_equal(again.to_trials().payoffs, trials.payoffs)


@pytest.mark.parametrize("drifting", [False, True])
def test_graded_rewards_are_drawn_around_their_payoffs(drifting):
    rng = np.random.default_rng(0)
    payoffs = np.tile([40.0, 60.0], (4000, 1)) + drifting * rng.normal(0, 5, (4000, 2))
    choice = rng.integers(2, size=4000)
    reward = payoffs[np.arange(4000), choice] + rng.choice([-10, 0, 10], 4000)
    source = pd.DataFrame({"subject": 1, "choice": choice, "reward": reward, "a": payoffs[:, 0], "b": payoffs[:, 1]})
    trials = rl.read_trials(source, rt=None, state=None, payoffs={0: "a", 1: "b"}, reward_scale=100)
    noise = Bandit(trials).draw_outcomes(slice(None), 5, rng) * 100 - payoffs
    assert set(noise.round(6).ravel()) == {-10, 0, 10}
    assert abs(noise.mean(axis=(0, 1))).max() < 1


def test_a_diffusion_on_the_papers_own_trials(experiment):
    real = experiment("exp1")
    table = rl.simulate(real, "ddm", {"alpha": 0.14, "a": 1.48, "t0": 0.3, "w": 3.21}, seed=1)
    assert "choiceIsHighP" not in table
    assert table.groupby("difficulty")["accuracy"].mean().is_monotonic_decreasing
    np.testing.assert_array_equal(table.to_trials().option, real.option)


@pytest.mark.parametrize(
    ("arguments", "keywords", "message"),
    [
        ((), {}, "Name the model"),
        (("ard", {"alpha": 0.2}), {}, "'a' has no value"),
        (("ard", ARD | {"alpah": 0.2}), {}, "Did you mean 'alpha'"),
        (("ard", ARD | {"st0": 0.2}), {}, "parameter of ard"),
        (("ard", ARD | {"alpha": 1.5}), {}, "between 0 and 1"),
        (("ard", ARD | {"alpha": rl.Group(0.1, 0.5)}), {}, "SD of 'alpha'"),
        (("ard", ARD | {"a": (2, 0.3)}), {}, "Group"),
        (("ard", ARD | {"a": pd.Series([1, 2, 3, 4], list("abcd"))}), {}, "indexed by the subjects"),
        (("ard", ARD | {"a": {"SPD": 1, "ACC": 2}}), {}, "name the column in a formula"),
        (("ard", ARD | {"a": {"SPD": 1}}), {"formulas": ["a ~ cue"]}, "must have the keys"),
        (("ard", ARD | {"a_mean": 1}), {}, "Choose one"),
        (("ard", "medians"), {}, "source of parameters"),
        (("ard",), {"formula": "a ~ cue"}, "Did you mean 'formulas'"),
        (("ard",), {"formulas": ["alpha ~ reward"]}, "own choices"),
    ],
)
def test_refusals(arguments, keywords, message):
    with pytest.raises(rl.InputError, match=message):
        rl.simulate(replace(CUED, deadline=None), *arguments, **keywords)


def test_trials_without_payoffs_are_refused(table):
    with pytest.raises(rl.InputError, match="no payoffs"):
        rl.simulate(table.to_trials(payoffs=None), "ard", ARD)
    gaps = table.assign(payoff_left=table["payoff_left"].where(table["trial"] != 3))
    with pytest.raises(rl.InputError, match="empty in 4 trials"):
        rl.simulate(gaps.to_trials(), "ard", ARD)

"""The paper's argument, in the tables behind the figures."""

import numpy as np
import pytest

import rlssm_pymc as rl

# Predictions average over subjects and draws, so they settle long before R-hat does.
pytestmark = pytest.mark.filterwarnings("ignore::rlssm_pymc.ConvergenceWarning")


def short_fit(trials, decision):
    model = rl.Model(trials, decision)
    return rl.fit(model, seed=1, chains=2, cores=1, tune=200, draws=100, max_draws=100, progressbar=False)


def test_the_ard_is_nearer_the_times_of_exp1_than_the_ddm(experiment):
    table = rl.learning_curve_table({name: short_fit(experiment("exp1"), name) for name in ("ddm", "ard")})
    table["miss"] = (table["predicted"] - table["observed"]).abs()
    times = table[table["measure"] != "share"].groupby(["outcome", "model"])["miss"].mean().unstack()
    assert (times["ard"] < times["ddm"] / 2).all()
    assert (table[table["measure"] == "share"].groupby("model")["miss"].mean() < 0.03).all()


def test_the_predicted_reversal_of_exp3_follows_the_observed_one(experiment):
    fit = short_fit(experiment("exp3"), "ard")
    for x in (None, "trials_since_reversal"):
        curve = rl.reversal_curve_table(fit, x=x).query("measure == 'share'")
        assert np.corrcoef(curve["observed"], curve["predicted"])[0, 1] > 0.98
        assert (curve["observed"] - curve["predicted"]).abs().mean() < 0.04
        assert curve.query("x < 0")["predicted"].iloc[-1] > 0.7
        assert curve["predicted"].iloc[-1] < 0.35


def test_the_option_that_was_best_before_is_the_authors(experiment):
    trials = experiment("exp3")
    curve = rl.reversal_curve_table(trials, x="trials_since_reversal", bins=2).query("measure == 'share'")
    answered = trials.table.iloc[trials.row[trials.choice >= 0]]
    after = answered["trials_since_reversal"] >= 0
    expected = answered.groupby([after, "pp"])["choiceIsHighPpreRev"].mean().groupby(level=0).mean()
    np.testing.assert_allclose(curve["observed"], expected)

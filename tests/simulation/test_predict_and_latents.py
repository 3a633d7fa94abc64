from dataclasses import replace
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import rlssm_pymc as rl
from rlssm_pymc.simulation import prediction
from tests.simulation.known import ARD, DDM, TASK, fit_around

T0 = np.array([0.1, 0.3, 0.5, 0.7])


@pytest.fixture(scope="module")
def trials():
    """Shuffled, in points, with unequal lengths, some misses, and a row that holds no trial."""
    table = rl.simulate(replace(TASK, outcomes=(0, 100)), "ard", ARD | {"t0": T0, "lapse": 0.2}, seed=1)
    source = pd.DataFrame(table.query("trial <= 68 - 8 * subject"))
    source = pd.concat([source, pd.DataFrame({"subject": [1]}, [999])]).sample(frac=1, random_state=1)
    trials = rl.read_trials(source, **table.attrs["keywords"])
    assert (trials.choice < 0).any()
    return trials


def by_hand(trials, alpha, eta=0.0):
    """Each trial's values and associabilities under the Pearce-Hall rule, which at eta = 0 is the delta rule."""
    held = np.tile([0.0, 1.0], (trials.option.max() + 1, 1))
    before = np.empty((*trials.option.shape, 2))
    for row, (options, choice, rewards) in enumerate(zip(trials.option, trials.choice, trials.reward, strict=True)):
        before[row] = np.where(options[:, None] >= 0, held[options], np.nan)
        for k in np.flatnonzero(np.isfinite(rewards) & (choice >= 0)):
            q, associability = held[options[k]]
            error = rewards[k] - q
            held[options[k]] += alpha * associability * error, eta * (abs(error) - associability)
    return before[..., 0], before[..., 1]


@pytest.mark.parametrize("closed_loop", [False, True])
def test_predictions_land_on_their_input_rows(trials, closed_loop, monkeypatch):
    monkeypatch.setattr(prediction, "CHUNK", 1000)
    fit = fit_around(rl.Model(trials, "ard", fixed={"lapse": 0}), ARD | {"t0": T0, "a": 0.01})
    predicted = rl.predict(fit, closed_loop=closed_loop, seed=1)
    assert predicted.sizes == {"draw": 100, "row": len(trials.table)}
    assert (predicted["choice"].dtype, predicted["rt"].dtype) == (np.int8, np.float32)
    assert ((predicted["choice"] < 0) == predicted["rt"].isnull()).all()
    np.testing.assert_allclose(predicted["rt"].min("draw", skipna=True), trials.by_row(T0[trials.subject]), atol=1e-3)
    xr.testing.assert_identical(predicted, rl.predict(fit, closed_loop=closed_loop, seed=1))


def test_only_the_open_loop_follows_the_observed_history(trials):
    fit = fit_around(rl.Model(trials, "ard"), ARD | {"wd": 8})
    q, _ = by_hand(trials, ARD["alpha"])
    clear = abs(q[:, 0] - q[:, 1]) > 0.3
    agreement = [
        (rl.predict(fit, closed_loop=closed, seed=1)["choice"][:, trials.row[clear]] == q[clear].argmax(axis=1)).mean()
        for closed in (False, True)
    ]
    assert agreement[0] > 0.95
    assert agreement[1] < 0.85


def test_the_closed_loop_is_simulate_many_times_over(trials):
    fit = fit_around(rl.Model(trials, "ard"), ARD)
    predicted = rl.predict(fit, draws=50, closed_loop=True, seed=1).isel(row=trials.row)
    simulated = rl.simulate(replace(TASK, subjects=300), "ard", ARD, seed=2).query("trial <= 36")
    early = predicted.isel(row=(trials.column("trial") <= 36).to_numpy())
    right = (early["choice"] == trials.correct[trials.column("trial") <= 36]).to_numpy().reshape(-1, 36).mean(axis=1)
    assert (
        stats.ttest_ind(right, simulated.fillna({"accuracy": 0}).groupby("subject")["accuracy"].mean()).pvalue > 0.001
    )
    times = np.nanmean(early["rt"].to_numpy().reshape(-1, 36), axis=1)
    assert stats.ttest_ind(times, simulated.groupby("subject")["rt"].mean()).pvalue > 0.001


def test_only_the_closed_loop_needs_payoffs(trials):
    fit = fit_around(rl.Model(replace(trials, payoffs=None), "ard"), ARD)
    assert rl.predict(fit, draws=3).sizes["draw"] == 3
    with pytest.raises(rl.InputError, match="no payoffs"):
        rl.predict(fit, closed_loop=True)


@pytest.mark.parametrize("decision", ["ard", "ddm"])
def test_latents_in_the_files_own_units_and_order(trials, decision):
    table = rl.latents(fit_around(rl.Model(trials, decision), ARD | DDM), draws=5)
    assert table.index.equals(trials.table.index)
    assert table.loc[999].isna().all()
    q, _ = by_hand(trials, 0.3)
    chosen = np.where(trials.choice >= 0, q[np.arange(len(q)), trials.choice], np.nan) * 100
    expected = {"q_left": q[:, 0] * 100, "q_right": q[:, 1] * 100, "q_chosen": chosen}
    expected["prediction_error"] = trials.column("reward").to_numpy() - chosen
    lead = q[:, 0] - q[:, 1]
    if decision == "ddm":
        expected["drift"] = 3 * lead
    else:
        expected |= {
            "drift_left": 2 + 2 * lead + 0.4 * q.sum(axis=1),
            "drift_right": 2 - 2 * lead + 0.4 * q.sum(axis=1),
        }
    assert list(table)[::4] == list(expected)
    np.testing.assert_allclose(table[list(expected)].iloc[trials.row], pd.DataFrame(expected), atol=1e-9)


def test_the_uncertainty_of_latents_is_that_of_the_draws(trials):
    fit = fit_around(rl.Model(trials, "ard"), ARD, jitter=0.2)
    own = trials.select(trials.subject == 0)
    q = np.array([by_hand(own, alpha)[0][:, 0] for alpha in fit.idata["posterior"]["alpha"][..., 0].values.ravel()])
    expected = np.vstack([q.mean(axis=0), q.std(axis=0, ddof=1), np.quantile(q, [0.1, 0.9], axis=0)]) * 100
    table = rl.latents(fit, ci_prob=0.8).iloc[trials.row[trials.subject == 0]]
    np.testing.assert_allclose(table.filter(like="q_left").T, expected, atol=1e-9)


def test_latents_of_three_options_with_traces_and_full_feedback():
    task = replace(TASK, sets=[(0.8, 0.5, 0.2), (0.7, 0.3)], full_feedback=True, deadline=None)
    values = ARD | {"eta": 0.4}
    trials = rl.simulate(task, "ard", values, learning="pearce_hall", seed=1).to_trials()
    table = rl.latents(fit_around(rl.Model(trials, "ard", "pearce_hall"), values), draws=2)
    q, associability = by_hand(trials, 0.3, 0.4)
    for (i, own), (j, rival) in permutations(enumerate(trials.responses), 2):
        drift = 2 + 2 * (q[:, i] - q[:, j]) + 0.4 * (q[:, i] + q[:, j])
        np.testing.assert_allclose(table[f"drift_{own}_vs_{rival}"], drift)
        np.testing.assert_allclose(table[f"associability_{own}"], associability[:, i])
        np.testing.assert_allclose(table[f"prediction_error_{own}"], trials.reward[:, i] - q[:, i], atol=1e-12)


def test_refusals(trials):
    model = rl.Model(trials, "ard")
    for function in (rl.predict, rl.latents):
        with pytest.raises(rl.InputError, match="not Model"):
            function(model)
        with pytest.raises(rl.InputError, match="`draws`"):
            function(fit_around(model, ARD), draws=0)
        with pytest.raises(rl.InputError, match="GB of memory"):
            function(fit_around(model, ARD), draws=10**11)
    with pytest.raises(rl.InputError, match="ci_prob"):
        rl.latents(fit_around(model, ARD), ci_prob=95)

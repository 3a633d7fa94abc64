"""The tables behind the figures, against plain pandas."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import rlssm_pymc as rl
from rlssm_pymc.comparison import by_subject
from rlssm_pymc.plots import sources
from rlssm_pymc.plots.conditions import binned, reversals
from rlssm_pymc.plots.time_bins import time_bins
from tests.plots import cases


def plain(trials, choice=None, rt=None):
    choice, rt = (trials.choice, trials.rt) if choice is None else (choice[trials.row], rt[trials.row])
    table = trials.table.iloc[trials.row].assign(time=rt.astype(float), correct=choice == trials.correct)
    table["shown"] = table.groupby(["subject", "stimulus_set"]).cumcount() + 1
    table["outcome"] = np.where(table["correct"], "correct", "error")
    return table.assign(bin=(table["shown"] - 1) // 10)[choice >= 0]


def predicted_tables(fit, **keywords):
    made = rl.predict(fit, seed=0, **keywords)
    return [plain(fit.model.trials, *pair) for pair in zip(made["choice"].values, made["rt"].values, strict=True)]


@pytest.fixture
def shuffled():
    """Misses, unequal numbers of trials, and rows out of order."""
    source = cases.trials(deadline=1.0)
    table = source.table.query("subject != subject.iloc[0] or trial < 25").sample(frac=1, random_state=0)
    trials = cases.reread(source, table, order=["block", "trial"], deadline=None)
    assert (trials.choice < 0).any()
    return trials


@pytest.mark.parametrize(("quantiles", "measure"), [((0.1, 0.9), "rt_10"), ((0.1, 0.9), "rt_90"), (None, "rt_mean")])
def test_times_are_found_by_subject_and_then_averaged(shuffled, quantiles, measure):
    table = rl.learning_curve_table(shuffled, "cue", x="block", quantiles=quantiles).query("measure == @measure")
    grouped = plain(shuffled).groupby(["cue", "outcome", "subject"])["time"]
    own = grouped.mean() if quantiles is None else grouped.quantile(int(measure[3:]) / 100)
    expected = own.groupby(["cue", "outcome"]).agg(["mean", "sem", "count"])
    assert_allclose(table[["observed", "observed_se", "subjects"]], expected)
    assert list(zip(table["condition"], table["outcome"], strict=True)) == list(expected.index)


@pytest.mark.parametrize("closed_loop", [False, True])
def test_bands_are_the_central_95_percent_of_predicted_data_sets(closed_loop):
    fit, keywords = cases.fit("ard"), {"draws": 12, "closed_loop": closed_loop}
    table = rl.learning_curve_table(fit, bins=3, **keywords)
    statistics = {
        "share": lambda data: data.groupby(["bin", "subject"])["correct"].mean(),
        "rt_50": lambda data: data[data["correct"]].groupby(["bin", "subject"])["time"].median(),
    }
    simulated = predicted_tables(fit, **keywords)
    for measure, statistic in statistics.items():
        rows = table[(table["measure"] == measure) & (table["outcome"] == "correct")]
        observed, *draws = (statistic(data).groupby("bin").mean() for data in (plain(fit.model.trials), *simulated))
        expected = [[5.5, 15.5, 25.5], observed, np.mean(draws, 0), *np.quantile(draws, [0.025, 0.975], axis=0)]
        assert_allclose(rows[["x", "observed", "predicted", "lower", "upper"]].T, expected)


def test_predictions_follow_their_trials_when_rows_are_out_of_order(shuffled):
    fit = cases.fit("ard", shuffled)
    rows = rl.learning_curve_table(fit, "cue", bins=1, draws=1).query("measure == 'share'")
    (data,) = predicted_tables(fit, draws=1)
    assert_allclose(rows["predicted"], data.groupby(["cue", "subject"])["correct"].mean().groupby("cue").mean())


def test_figures_of_one_fit_share_one_simulation(monkeypatch):
    calls = []
    monkeypatch.setattr(sources, "predict", lambda fit, **keywords: calls.append(1) or rl.predict(fit, **keywords))
    for table in (rl.learning_curve_table, rl.distribution_table, rl.skewness_table):
        first = table(cases.fit("ard"), draws=5, seed=7)
    assert len(calls) == 1
    assert not first.equals(rl.skewness_table(cases.fit("ard"), draws=5, seed=8))


def test_bins_keep_ties_together_and_break_at_a_reversal():
    assert binned(np.array([1, 1, 1, 2, 3, 4, np.nan]), 2)[0].tolist() == [0, 0, 0, 1, 1, 1, -1]
    assert binned(np.arange(-1.0, 7), 4, break_at_zero=True)[0].tolist() == [0, 1, 1, 1, 2, 2, 2, 2]


def one_pair(best, **keywords):
    table = pd.DataFrame({"subject": 1, "choice": "A", "rt": 0.5, "reward": 1, "best": list(best)})
    table.loc[0, ["choice", "reward"]] = "B", 0
    return rl.read_trials(table, state=None, **{"correct": "best"} | keywords)


def test_a_trial_counts_toward_its_nearest_reversal():
    found = reversals(one_pair("AAABBBBAAA"))
    assert found.since.tolist() == [-3, -2, -1, 0, 1, -2, -1, 0, 1, 2]
    assert found.target.response.tolist() == [0] * 5 + [1] * 5


def test_a_last_change_that_is_cut_short_is_no_reversal():
    assert reversals(one_pair("AABBBBBBA")).since.tolist() == list(range(-2, 7))


def test_without_payoffs_the_best_paying_option_stands_in_and_is_not_called_correct():
    table = rl.learning_curve_table(one_pair("BBBB", correct=None), bins=1)
    assert table.query("measure == 'share'")[["outcome", "observed"]].values.tolist() == [["best-paying", 0.75]]


def test_defective_distributions():
    fit = cases.fit("ard")
    table = rl.distribution_table(fit, "cue", by_subject=True, bins=9, draws=1)
    cdf = table.query("measure == 'cdf'")
    for column, data in {"observed": plain(fit.model.trials), "predicted": predicted_tables(fit, draws=1)[0]}.items():
        groups = dict(list(data.groupby(["subject", "cue"])))
        expected = [
            ((own["time"] < row.rt) & (own["outcome"] == row.outcome)).mean()
            for row in cdf.itertuples()
            for own in [groups[row.subject, row.condition]]
        ]
        assert_allclose(cdf[column], expected)
    density = table.query("measure == 'density'")["observed"].to_numpy().reshape(-1, 9)
    assert_allclose(density.cumsum(axis=1).ravel() * cdf["rt"].min(), cdf["observed"])
    averaged = table.groupby(["condition", "outcome", "measure", "rt"])["observed"].mean()
    assert_allclose(rl.distribution_table(fit, "cue", bins=9, draws=1)["observed"], averaged)


@pytest.mark.parametrize("rate", [59.94, 60, 100, 144])
def test_times_recorded_in_frames_give_a_smooth_density(rate):
    rng = np.random.default_rng(0)
    frames = np.arange(int(0.3 * rate), int(1.7 * rate)).repeat(40)  # flat, but for the frames
    times = frames / rate + 0.004 + rng.normal(0, 0.0003, len(frames))
    edges = time_bins(times, 45)
    counts = np.histogram(times, edges)[0]
    assert len(set(counts[counts > 0][1:-1])) == 1
    assert edges[0] <= 0 < edges[1]
    assert edges[-1] >= np.quantile(times, 0.995)


@pytest.mark.parametrize("size", [1, 5, 50, 5000])
def test_other_times_get_the_bins_asked_for(size):
    times = np.random.default_rng(0).wald(0.7, 4, size).round(3)
    assert_allclose(time_bins(times, 45), np.linspace(0, np.quantile(times, 0.995), 46))


def test_skewness_leaves_out_times_beyond_any_observed():
    source = cases.trials()
    fit = cases.fit("ddm", source.select(source.rt < 1))
    table, data = rl.skewness_table(fit, draws=1), plain(fit.model.trials)
    (simulated,) = predicted_tables(fit, draws=1)
    inside = simulated[simulated["time"] <= data["time"].max()]
    assert len(inside) < len(simulated)
    assert_allclose(table["observed"], data.groupby("subject")["time"].agg(stats.skew))
    assert_allclose(table["predicted"], inside.groupby("subject")["time"].agg(stats.skew))


@pytest.mark.parametrize(("decision", "sets"), [("ddm", None), ("ard", None), ("ard", ((0.8, 0.3, 0.2),))])
def test_latent_curves_follow_the_best_option_wherever_it_stands(decision, sets):
    fit = cases.fit(decision, sets and cases.trials(sets=sets), jitter=0.0)
    trials, own = fit.model.trials, rl.latents(fit, 2)
    values = own[[f"q_{name}" for name in trials.responses]].to_numpy()
    q_best = values[np.arange(len(trials)), trials.correct]
    q_other = (values.sum(axis=1) - q_best) / (values.shape[1] - 1)
    p = {name: fit.idata["posterior"][name].values[0, 0, trials.subject] for name in fit.model.hierarchy.free}
    if decision == "ddm":
        drift = p["w"] * (q_best - q_other)
    else:
        drift = p["V0"] + p["wd"] * (q_best - q_other) + p["ws"] * (q_best + q_other)
    expected = {"q_best": q_best, "q_difference": q_best - q_other, "q_sum": values.sum(axis=1), "drift_best": drift}
    table = rl.latent_curve_table(fit, bins=1).set_index("measure")
    assert_allclose(table.loc[list(expected), "mean"], [column.mean() for column in expected.values()])
    assert ("drift_other" in table.index) == (decision == "ard")


def test_parameters_have_every_cell_of_every_subject():
    fit = cases.fit("ddm", None, ("a ~ cue",))
    table = rl.parameter_table(fit, "a").query("name == 'a[SPD]'")
    draws = fit.idata["posterior"]["a"].sel(cue="SPD").quantile([0.5, 0.025, 0.975], ["chain", "draw"])
    assert table["subject"].tolist()[1:] == fit.model.trials.subjects.tolist()
    assert_allclose(table.query("level == 'subject'")[["estimate", "lower", "upper"]].T, draws)
    assert table.query("level == 'group'")["estimate"].item() == rl.summary(fit).loc["a[SPD]", "estimate"]


@pytest.mark.parametrize("criterion", ["bpic", "bic"])
def test_comparison_and_effects_agree_with_compare(criterion):
    fits = cases.pair()
    if criterion == "bic":
        fits = {name: rl.fit_ml(fit.model, seed=1) for name, fit in fits.items()}
    table, ranking = rl.comparison_table(fits), rl.compare(fits)
    totals = table.groupby("model")[["value", "difference", "wins"]].sum().loc[ranking.index]
    assert_allclose(totals, ranking[[criterion, f"{criterion}_diff", "subjects_won"]].astype(float))
    assert set(table["criterion"]) == {criterion}

    effects = rl.effect_table(fits, "cue", levels=["SPD", "ACC"])
    means = plain(cases.trials()).groupby(["cue", "subject"])[["correct", "time"]].mean()
    assert_allclose(effects[["accuracy_effect", "rt_effect"]], means.loc["SPD"] - means.loc["ACC"])
    assert effects["winner"].tolist() == by_subject(fits).idxmin(axis=1).tolist()
    assert rl.plot_effects(fits, "cue").axes[0].get_xlabel() == "Difference in accuracy\ncue: ACC − SPD"
    assert rl.plot_comparison(fits).axes[0].get_ylabel().startswith(criterion.upper())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: rl.plot_learning_curves([fit]), "dict of them by name, not a list"),
        (lambda fit: rl.plot_learning_curves({}), "at least one"),
        (lambda fit: rl.plot_latent_curves(fit.model), "not a Model"),
        (lambda fit: rl.plot_learning_curves(fit, by="cues"), "Did you mean 'cue'"),
        (lambda fit: rl.plot_learning_curves(fit, by="rt"), "group its values"),
        (lambda fit: rl.plot_learning_curves(fit, x="cue"), "column of numbers"),
        (lambda fit: rl.plot_learning_curves(fit, bins=0), "whole number"),
        (lambda fit: rl.plot_learning_curves(fit, quantiles=[10, 90]), "between 0 and 1"),
        (lambda fit: rl.plot_reversal_curves(fit), "no reversal"),
        (lambda fit: rl.plot_distributions(cases.fit("softmax")), "choices alone"),
        (lambda fit: rl.plot_subject_distributions(fit, kind="pdf"), "Unknown kind"),
        (lambda fit: rl.plot_subject_distributions(fit, subjects=["nobody"]), "Unknown subject"),
        (lambda fit: rl.plot_parameters(fit, ["beta"]), "Unknown parameter"),
        (lambda fit: rl.plot_effects(fit, "cue", levels=["SPD", "SPD"]), "two levels"),
        (lambda fit: rl.plot_effects(fit, "subject", levels=fit.model.trials.subjects[:2]), "No subject met both"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(rl.InputError, match=message):
        call(cases.fit("ard"))

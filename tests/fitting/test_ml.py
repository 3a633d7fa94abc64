import numpy as np
import pandas as pd
import pytest
from scipy.optimize import differential_evolution

import rlssm_pymc as rl
from rlssm_pymc.models.parameters import LINKS
from tests.comparison.made_up import read, table, trials

NAMES = ["alpha", "a", "t0", "w"]


def summed(model, **by_row):
    return pd.Series(model.log_likelihood(**by_row)).groupby(model.trials.table["subject"].to_numpy()).sum()


def by_row(model, estimates):
    return {name: model.trials.table["subject"].map(values) for name, values in estimates.items()}


@pytest.fixture(scope="module")
def model():
    return rl.Model(trials(), "ddm")


@pytest.fixture(scope="module")
def fit(model):
    return rl.fit_ml(model, seed=1, cores=1)


@pytest.fixture(scope="module")
def cued():
    """Decisions take half as long under the speed cue, which s0 never meets."""
    rows = table()
    rows.loc[rows["subject"] == "s0", "cue"] = "ACC"
    rows["rt"] = rows["rt"].where(rows["cue"] == "ACC", 0.25 + (rows["rt"] - 0.25) / 2)
    return read(rows)


def test_the_estimates_have_the_likelihood_and_bic_stated(model, fit):
    estimates = fit.estimates
    log_likelihood = summed(model, **by_row(model, estimates[NAMES]))
    np.testing.assert_allclose(estimates["log_likelihood"], log_likelihood)
    np.testing.assert_allclose(estimates["bic"], -2 * log_likelihood + 4 * np.log(60))


def test_scipys_global_search_finds_nothing_better_where_t0_has_several_peaks():
    rows = table(subjects=3)
    rows.loc[[10, 70, 71, 130, 131, 132], "rt"] = [0.21, 0.12, 0.3, 0.1, 0.2, 0.3]
    model = rl.Model(read(rows), "ddm")
    fit = rl.fit_ml(model, seed=1)
    links = [model.hierarchy.free[name].link for name in NAMES]
    for subject, found in enumerate(fit.estimates["log_likelihood"]):
        best = differential_evolution(
            lambda x, s=subject: -model.likelihood.values(np.repeat(x.T[:, None], 3, axis=1))[:, s],
            [LINKS[link].forward(fit.bounds[name]) for name, link in zip(NAMES, links, strict=True)],
            tol=1e-4,
            rng=0,
            updating="deferred",
            vectorized=True,
            polish=False,
        )
        assert found > -best.fun - 0.01


def test_an_estimate_depends_on_neither_the_cores_nor_the_other_subjects(model, fit):
    pd.testing.assert_frame_equal(rl.fit_ml(model, seed=1, cores=2).estimates, fit.estimates, check_exact=True)
    alone = rl.fit_ml(rl.Model(read(table().query("subject == 's3'")), "ddm"), seed=1)
    pd.testing.assert_frame_equal(alone.estimates, fit.estimates.loc[["s3"]])


def test_estimates_at_a_bound_are_flagged(model, fit):
    limit = fit.estimates["a"].median()
    bounded = rl.fit_ml(model, seed=1, bounds={"a": (0.5, limit)})
    pressing = fit.estimates["a"] > limit
    assert bounded.at_bound["a"].tolist() == pressing.tolist()
    assert bounded.estimates["at_bound"][pressing].all()
    np.testing.assert_allclose(bounded.estimates["a"][pressing], limit, rtol=1e-3)
    assert "a for 3" in repr(bounded)


def test_a_bound_where_the_likelihood_flattens_out_is_reached_and_flagged():
    rows = table()
    rows["choice"] = np.where(rows.index % 2, "left", "right")
    rows["reward"] = 1  # so the option just chosen is worth more, and is never chosen next
    fit = rl.fit_ml(rl.Model(read(rows), "ddm"), seed=1, bounds={"alpha": (0, 1), "w": (0, 10)})
    assert fit.bounds["alpha"] == pytest.approx((0, 1), abs=1e-5)
    assert fit.at_bound[["alpha", "w"]].any(axis=1).all()  # either at 0 removes the drift


def test_cells_are_estimated_and_one_never_met_costs_nothing(cued):
    plain, model = rl.Model(cued, "ddm"), rl.Model(cued, "ddm", formulas=["a ~ cue"])
    fits = {"plain": rl.fit_ml(plain, seed=1), "cue": rl.fit_ml(model, seed=1)}
    estimates = fits["cue"].estimates
    assert estimates["n_parameters"].tolist() == [4, 5, 5, 5, 5, 5]
    assert estimates["a[SPD]"].isna().tolist() == [True] + [False] * 5
    values = by_row(model, estimates[["alpha", "t0", "w", "a[ACC]", "a[SPD]"]])
    a = np.where(cued.table["cue"] == "ACC", values.pop("a[ACC]"), values.pop("a[SPD]"))
    np.testing.assert_allclose(estimates["log_likelihood"], summed(model, a=a, **values))

    ranking = rl.compare(fits)
    bic = pd.DataFrame({name: fit.estimates["bic"] for name, fit in fits.items()})
    assert ranking.index.tolist() == ["cue", "plain"]
    np.testing.assert_allclose(ranking["bic"], bic.sum()[ranking.index])
    assert bic.loc["s0", "cue"] == pytest.approx(bic.loc["s0", "plain"], abs=1e-4)
    assert ranking["subjects_won"].tolist() == [5, 0]  # for s0 the two are one model


def test_priors_play_no_part(cued):
    usual, papers = (rl.Model(cued, "ddm", formulas=["a ~ cue"], priors=priors) for priors in (None, "miletic2021"))
    fit = rl.fit_ml(papers, seed=1)
    pd.testing.assert_frame_equal(fit.estimates, rl.fit_ml(usual, seed=1).estimates)
    alpha, a, proportion, t0, w = fit.theta[1:].T
    np.testing.assert_allclose(
        np.c_[a, a * (1 + proportion), t0, w], fit.estimates[1:][["a[ACC]", "a[SPD]", "t0", "w"]]
    )
    np.testing.assert_allclose(LINKS["probit"].inverse(alpha), fit.estimates["alpha"][1:])


def test_the_2019_comparison_finds_the_cues_effect_on_the_threshold(experiment):
    models = rl.published("miletic2019", experiment("exp2"))
    fits = {name: rl.fit_ml(models[name], seed=1, cores=1) for name in ("null", "cue_a")}
    null, cued = (fit.estimates for fit in fits.values())
    assert (cued["log_likelihood"] > null["log_likelihood"] - 0.01).all()  # it contains the null model
    assert (cued["a[SPD]"] < cued["a[ACC]"]).mean() > 0.5
    assert rl.compare(fits).index[0] == "cue_a"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bounds": {"tau": (0, 1)}}, "tau"),
        ({"bounds": [(0, 1)]}, "by parameter"),
        ({"bounds": {"alpha": (0, 2)}}, "within 0 to 1"),
        ({"bounds": {"a": (1, np.inf)}}, "finite"),
        ({"bounds": {"a": (1, 1)}}, "fixed="),
        ({"starts": 0}, "`starts`"),
    ],
)
def test_bad_options_are_named(model, options, message):
    with pytest.raises(rl.InputError, match=message):
        rl.fit_ml(model, **options)


def test_a_difference_between_subjects_is_refused():
    with pytest.raises(rl.InputError, match="'group' differs only between subjects"):
        rl.fit_ml(rl.Model(trials(), "ddm", formulas=["a ~ group"]))

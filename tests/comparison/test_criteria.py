import arviz as az
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import special

import rlssm_pymc as rl
from rlssm_pymc import comparison
from rlssm_pymc.comparison import criteria, psis
from tests.comparison.made_up import made_up_fit, read, table, trials

pytestmark = pytest.mark.filterwarnings("ignore:.*Pareto")


@pytest.fixture(scope="module")
def fits():
    return {name: made_up_fit(rl.Model(trials(), name)) for name in ("ddm", "ard")}


def test_bpic_follows_its_definition(fits):
    fit = fits["ddm"]
    posterior, subject = fit.idata["posterior"], trials().subject
    inverse = {"alpha": special.ndtr, "a": np.exp, "t0": np.exp, "w": np.exp}
    means = {name: f(posterior[f"{name}_link"].mean(["chain", "draw"]).to_numpy()) for name, f in inverse.items()}
    at_mean = -2 * np.bincount(subject, fit.model.log_likelihood(**{n: v[subject] for n, v in means.items()}))
    deviance = -2 * fit.idata["sample_stats"]["subject_log_likelihood"].to_numpy().reshape(-1, 6)
    expected = 3 * deviance.mean(axis=0) - 2 * np.minimum(at_mean, deviance.min(axis=0))
    found = rl.bpic(fit)
    np.testing.assert_allclose(found, expected)
    assert found.index.tolist() == trials().subjects.tolist()


@pytest.mark.parametrize(("chunk", "largest"), [(2**21, 2**25), (1600 * 45, 2**25), (1600, 1600 * 7)])
def test_loo_equals_arviz_however_it_is_chunked(monkeypatch, chunk, largest):
    monkeypatch.setattr(criteria, "_CHUNK", chunk)
    monkeypatch.setattr(criteria, "_LARGEST_CHUNK", largest)
    rows = table(4, 20).sample(frac=1, random_state=0).reset_index(drop=True)
    rows.loc[[3, 40], "rt"] = np.nan
    fit = made_up_fit(rl.Model(read(rows), "ddm"), jitter=0.2)
    likelihood = fit.model.likelihood
    terms = likelihood.pointwise(fit.coefficients().reshape(4, 400, 4, 4))[..., likelihood.has_term]
    tree = fit.idata.copy()
    tree["log_likelihood"] = xr.Dataset({"response": (("chain", "draw", "trial"), terms)})

    found, expected = rl.loo(fit), az.loo(tree, pointwise=True)
    for name in ("elpd", "se", "p", "elpd_i", "pareto_k", "good_k", "warning", "n_samples", "n_data_points"):
        np.testing.assert_allclose(getattr(found, name), getattr(expected, name), rtol=1e-7, atol=1e-8)
    assert set(found.elpd_i["trial"].to_numpy()) == set(range(80)) - {3, 40}
    assert "elpd_loo" in str(found)


def test_smoothing_equals_arviz_for_heavy_tails_and_ties():
    rng = np.random.default_rng(0)
    terms = -rng.exponential(1, (40, 2, 500)) * np.geomspace(1e-4, 20, 40)[:, None, None]
    terms[::4] = terms[::4, :, rng.integers(250, size=500)]
    terms[-1] = np.maximum(terms[-1], -70)
    tree = az.from_dict({"log_likelihood": {"y": np.moveaxis(terms, 0, -1)}})
    expected = az.loo(tree, reff=0.5, pointwise=True)
    elpd, _, k = psis.leave_one_out(terms.reshape(40, -1).copy(), psis.tail_length(1000, 0.5))
    np.testing.assert_allclose(k, expected.pareto_k, rtol=1e-6)
    np.testing.assert_allclose(elpd, expected.elpd_i, rtol=1e-6)
    assert np.nanmax(k) > 2


def test_a_trial_that_no_parameter_affects_is_predicted_exactly():
    elpd, _, k = psis.leave_one_out(np.full((1, 1000), np.log(0.5)), 90)
    assert (elpd[0], k[0]) == (pytest.approx(np.log(0.5)), 0)


def test_compare_ranks_by_summed_bpic(fits):
    found, each = rl.compare(fits), pd.DataFrame({name: rl.bpic(fit) for name, fit in fits.items()})
    best, worst = each.sum().sort_values().index
    assert found.index.tolist() == [best, worst]
    gap = each[worst] - each[best]
    np.testing.assert_allclose(found["bpic"], each.sum()[[best, worst]])
    np.testing.assert_allclose(found["bpic_diff"], [0, gap.sum()])
    np.testing.assert_allclose(found["bpic_diff_se"], [0, gap.sem() * 6])
    assert found["subjects_won"].tolist() == [(gap > 0).sum(), (gap < 0).sum()]
    pd.testing.assert_frame_equal(comparison.by_subject(fits), each, check_names=False)


def test_compare_by_loo(fits):
    found = rl.compare(fits, "loo")
    assert found["looic"].is_monotonic_increasing
    for name, fit in fits.items():
        elpd = rl.loo(fit).elpd
        assert found.loc[name, ["elpd_loo", "looic"]].tolist() == pytest.approx([elpd, -2 * elpd])


def test_subjects_are_matched_by_label(fits):
    rows = table().sort_values("subject", ascending=False, kind="stable")
    rows["subject"] = pd.Categorical(rows["subject"], rows["subject"].unique())
    other = made_up_fit(rl.Model(read(rows), "ard"))
    found = comparison.by_subject({"ddm": fits["ddm"], "ard": other})
    assert found["ard"].to_dict() == rl.bpic(other).to_dict()


def test_an_unconverged_fit_is_marked_everywhere(fits):
    bad = made_up_fit(fits["ard"].model, length=20)
    assert rl.compare({"good": fits["ddm"], "bad": bad})["converged"].to_dict() == {"good": True, "bad": False}
    assert comparison.by_subject({"bad": bad}).attrs["converged"] == {"bad": False}
    assert "NOT CONVERGED" in repr(rl.bpic(bad))
    assert not rl.summary(bad)["converged"].any()
    assert not rl.summary(bad, subjects=True)["converged"].any()
    with pytest.warns(rl.ConvergenceWarning):
        assert rl.loo(bad).warning


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        (lambda: rl.Model(trials(), "softmax"), "choices alone"),
        (lambda: rl.Model(read(table(), min_rt=0.5), "ddm"), "360 trials of 6 subjects against"),
        (lambda: rl.Model(read(table(seed=1)), "ddm"), "responses or times differ"),
    ],
)
def test_models_of_other_observations_are_refused(fits, other, cause):
    with pytest.raises(rl.InputError, match=cause):
        rl.compare({"ddm": fits["ddm"], "other": made_up_fit(other(), scored=False)})


def test_bad_arguments_are_refused(fits):
    with pytest.raises(rl.InputError, match="dict by name"):
        rl.compare(list(fits.values()))
    with pytest.raises(rl.InputError, match="type Model"):
        rl.compare({"ddm": fits["ddm"].model})
    with pytest.raises(rl.InputError, match="Choose from: bpic, loo"):
        rl.compare(fits, "bic")

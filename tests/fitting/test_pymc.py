"""`model.pymc` under PyMC's own functions."""

import numpy as np
import pymc as pm
import pytest
from scipy import stats

import rlssm_pymc as rl
from tests.fitting.exact import assert_exact, assert_mean_is, exact_moments, small_model, small_trials


@pytest.fixture(scope="module")
def model():
    """The added variable leaves the rest of the posterior as it is."""
    model = small_model()
    with model.pymc:
        pm.Normal("echo", model.pymc["a_mean"], 0.5)
    return model


@pytest.fixture(scope="module")
def result(model):
    with model.pymc:
        step = rl.DEMCMC([model.pymc["a_link"]])
        result = pm.sample(1500, tune=300, step=[step], chains=2, cores=1, random_seed=1, progressbar=False)
    assert [(block.rows, block.at_once) for block in step._blocks] == [(3, True)]
    return result


@pytest.fixture(scope="module")
def few(result):
    return result.isel(draw=slice(100), missing_dims="ignore")


def test_nuts_beside_the_demcmc_step_finds_the_exact_posterior(result):
    assert_exact(result["posterior"])
    assert_mean_is(result["posterior"]["echo"].to_numpy(), exact_moments()[1]["a_mean"])
    assert result["posterior"]["a"].subject.to_numpy().tolist() == ["s0", "s1", "s2"]


def test_find_map_balances_the_likelihood_against_the_population(model):
    best = pm.find_MAP(model=model.pymc, progressbar=False, jitter=False, return_inferencedata=True)
    best = {name: value.to_numpy()[0, 0] for name, value in best["posterior"].data_vars.items()}
    slope = model.likelihood.by_subject(best["a_link"][:, None])[1][:, 0]
    np.testing.assert_allclose(slope, (best["a_link"] - best["a_mean"]) / best["a_sd"] ** 2, atol=0.01)
    assert best["echo"] == pytest.approx(best["a_mean"], abs=0.01)


def test_prior_predictions_follow_each_draws_threshold(model):
    drawn = pm.sample_prior_predictive(200, model=model.pymc, random_seed=1)
    response = drawn["prior_predictive"]["response"]
    assert set(np.unique(response.sel(field="choice"))) == {0, 1}
    times = np.median(response.sel(field="rt").to_numpy().reshape(200, 3, -1), axis=-1)
    assert stats.spearmanr(times.ravel(), drawn["prior"]["a"].to_numpy().ravel()).statistic > 0.8


def test_posterior_predictions_are_new_data_like_the_observed(model, few):
    drawn = pm.sample_posterior_predictive(few, model=model.pymc, random_seed=1, progressbar=False)
    times = drawn["posterior_predictive"]["response"].sel(field="rt")
    assert (times.std("draw") > 0.05).all()
    assert times.mean() == pytest.approx(small_trials().rt.mean(), rel=0.2)


def test_pointwise_log_likelihoods_are_the_models_own(model, few):
    found = pm.compute_log_likelihood(few.copy(), model=model.pymc, progressbar=False)["log_likelihood"]["response"]
    a = few["posterior"]["a"][1, 7].sel(subject=small_trials().table["subject"].to_numpy())
    np.testing.assert_allclose(found[1, 7], model.log_likelihood(a=a.to_numpy()))


def test_a_single_subject_has_the_gradient_that_pymcs_nuts_needs(model):
    one = rl.Model(model.trials.select(model.trials.subject == 0), **model.arguments).pymc
    start = one.initial_point()
    function = one.logp_dlogp_function(ravel_inputs=True)
    function.set_extra_values({})
    value, gradient = function(pm.blocking.DictToArrayBijection.map({v.name: start[v.name] for v in one.value_vars}))
    assert value == pytest.approx(one.compile_logp()(start))
    assert np.isfinite(gradient).all()

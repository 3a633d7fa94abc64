import signal
from functools import cache

import numpy as np
import nutpie
import pymc as pm
import pytest
import xarray as xr

import rlssm_pymc as rl
from rlssm_pymc.fitting import nuts
from tests.fitting.exact import assert_exact, assert_mean_is, assert_usable, small_model

pytestmark = pytest.mark.filterwarnings("ignore::rlssm_pymc.ConvergenceWarning")


@pytest.fixture(scope="module")
def model():
    """The additions leave the rest of the posterior as it is, and make `level` normal with mean 2 and SD 0.5."""
    model = small_model()
    with model.pymc:
        level = pm.Normal("level")
        pm.Normal("score", level, observed=[2.0, 3.0, 3.0], dims="subject")
        pm.Deterministic("half", model.pymc["a"] / 2, dims="subject")
    return model


@pytest.fixture(scope="module")
def run(model):
    """Compiles once for all of these tests."""
    compile_model = nutpie.compile_pymc_model
    once = cache(lambda graph, names: compile_model(graph, var_names=names))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(nutpie, "compile_pymc_model", lambda graph, var_names: once(graph, tuple(var_names)))
        yield lambda **options: rl.fit(model, "nuts", **{"seed": 1, "cores": 1, "progressbar": False} | options)


@pytest.fixture(scope="module")
def fit(run):
    return run()


def test_it_finds_the_exact_posterior(fit):
    assert fit.converged
    assert_exact(fit.idata["posterior"])


def test_a_users_variables_are_sampled_kept_and_checked(fit):
    posterior = fit.idata["posterior"]
    assert_mean_is(posterior["level"].to_numpy(), 2)
    xr.testing.assert_allclose(posterior["half"], posterior["a"] / 2)
    assert fit.idata["observed_data"]["score"].sel(subject="s0") == 2
    assert {"level", "half"} < set(fit.diagnostics["variable"])


def test_its_fit_is_like_any_other(fit, tmp_path):
    assert_usable(fit, tmp_path)


def test_it_samples_on_and_keeps_its_first_draws(run):
    with pytest.warns(rl.ConvergenceWarning, match="NOT CONVERGED.*bulk ESS under 400"):
        capped = run(draws=20, max_draws=20)
    longer = run(draws=20, cores=2)
    assert longer.converged
    xr.testing.assert_equal(longer.idata.isel(draw=slice(20), missing_dims="ignore"), capped.idata)


def test_ctrl_c_gives_back_the_draws_so_far(run, monkeypatch):
    start = nuts._run

    def interrupt_in_the_draws(compiled, options, interrupted, advance, chain, seed):
        done = []

        def count(more):
            done.append(more)
            if sum(done) > options["tune"] + 50 >= sum(done[:-1]):
                signal.raise_signal(signal.SIGINT)

        start(compiled, options, interrupted, count, chain, seed)

    monkeypatch.setattr(nuts, "_run", interrupt_in_the_draws)
    with pytest.warns(rl.ConvergenceWarning, match="UNFINISHED"):
        fit = run(draws=1_000_000)
    assert 50 <= fit.idata["posterior"].sizes["draw"] < 1_000_000
    assert np.isfinite(fit.coefficients()).all()


def test_divergent_draws_are_replaced_by_ones_with_smaller_steps(run, monkeypatch):
    monkeypatch.setattr(nuts, "_TARGET_ACCEPTS", (0.05, 0.95))
    fit = run()
    assert (fit.converged, fit.run["target_accept"]) == (True, 0.95)


def test_divergences_that_remain_make_a_fit_unconverged(run, monkeypatch):
    monkeypatch.setattr(nuts, "_TARGET_ACCEPTS", (0.05,))
    fit = run(draws=200, max_draws=200)
    assert f"{int(fit.idata['sample_stats']['diverging'].sum()):,} of 800 draws diverged" in fit.problems[-1]


def test_what_it_cannot_do_is_refused(run, tmp_path):
    with pytest.raises(rl.InputError, match="cannot keep a checkpoint"):
        run(checkpoint=tmp_path / "run")
    model = small_model()
    with model.pymc:
        pm.Bernoulli("kind", 0.5)
    with pytest.raises(rl.InputError, match="discrete variable 'kind'"):
        rl.fit(model, "nuts")

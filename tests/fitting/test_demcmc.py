import signal

import numpy as np
import pymc as pm
import pytest
import xarray as xr
from scipy import signal as filters

import rlssm_pymc as rl
from rlssm_pymc.fitting.demcmc import sampler
from rlssm_pymc.fitting.demcmc.checks import joint_ess, multivariate_r_hat
from rlssm_pymc.fitting.demcmc.proposals import crossover
from rlssm_pymc.fitting.demcmc.sweeps import Plan
from rlssm_pymc.fitting.draws import Draws
from rlssm_pymc.fitting.settings import Settings
from tests.fitting.exact import assert_exact, assert_usable, small_model, small_trials

pytestmark = pytest.mark.filterwarnings("ignore::rlssm_pymc.ConvergenceWarning")


def short_fit(**options):
    defaults = {"seed": 1, "cores": 1, "tune": 100, "draws": 60, "max_draws": 60, "progressbar": False}
    return rl.fit(small_model(), "demcmc", **defaults | options)


@pytest.fixture(scope="module")
def fit():
    return short_fit(draws=1000, max_draws=None)


def test_it_finds_the_exact_posterior(fit):
    assert fit.converged
    assert fit.run["max_r_hat"] == 1.03
    assert_exact(fit.idata["posterior"])


def test_its_fit_is_like_any_other(fit, tmp_path):
    assert_usable(fit, tmp_path)


def test_crossover_is_symmetric_and_leaves_out_the_chain_itself():
    pool, out, steps = 10.0 ** np.arange(4)[:, None], np.empty(1), []
    for first in (np.arange(3) + 0.5) / 3:
        for second in (0.25, 0.75):
            crossover(np.zeros(1), pool, 1, 1.0, 0.0, np.array([first, second, 0.5]), out)
            steps.append(out[0])
    assert sorted(steps) == [-999, -900, -99, 99, 900, 999]


def test_migration_passes_states_round_a_ring_in_one_block_of_twenty():
    plan = Plan.draw(np.ones((4000, 6)), 2, True, np.random.default_rng(0))
    migrating = plan.donors != np.arange(6)
    assert migrating.any(axis=1).mean() == pytest.approx(0.05, abs=0.015)
    assert (np.sort(plan.donors) == np.arange(6)).all()
    assert ((plan.gammas == 0) == migrating).all()


def test_migration_ends_before_the_warm_up_does(monkeypatch):
    migrated, draw = [], Plan.draw

    def watched(*arguments):
        plan = draw(*arguments)
        migrated.append((plan.donors != np.arange(plan.donors.shape[1])).any())
        return plan

    monkeypatch.setattr(Plan, "draw", watched)
    run = short_fit().run
    assert 0 < np.flatnonzero(migrated)[-1] / len(migrated) < 0.5 * run["warmup"] / (run["warmup"] + run["iterations"])


def test_threads_do_not_change_the_draws(monkeypatch):
    alone = short_fit()
    monkeypatch.setattr(sampler, "_TRIALS_PER_TASK", 1)
    xr.testing.assert_equal(short_fit(cores=2).idata, alone.idata)
    assert not short_fit(seed=2).idata.equals(alone.idata)


def test_a_run_goes_on_from_its_checkpoint_to_the_same_draws(monkeypatch, tmp_path):
    whole, sample, lengths = short_fit(), sampler.DEMCMCSampler.sample, []

    def interrupted_once(self, state, length, *rest):
        if not lengths:
            signal.raise_signal(signal.SIGINT)
        lengths.append(length)
        return sample(self, state, length, *rest)

    monkeypatch.setattr(sampler.DEMCMCSampler, "sample", interrupted_once)
    assert short_fit(checkpoint=tmp_path / "run").status == "UNFINISHED"
    xr.testing.assert_equal(short_fit(checkpoint=tmp_path / "run").idata, whole.idata)
    assert sum(lengths) == 60


def test_the_multivariate_r_hat_sees_what_no_single_quantity_shows():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(6, 1000, 1)) + 0.01 * rng.normal(size=(6, 1000, 2))
    assert multivariate_r_hat(values) < 1.01
    values[0, :, 0] += 0.05
    assert multivariate_r_hat(values[..., :1]) < 1.01
    assert multivariate_r_hat(values) > 1.5
    assert multivariate_r_hat(np.ones((6, 100, 2))) == np.inf


def test_chains_that_move_together_count_as_one():
    rng = np.random.default_rng(0)
    apart = filters.lfilter([1], [1, -0.5], rng.normal(size=(6, 3000, 1)), axis=1)
    assert joint_ess(apart) == pytest.approx(6 * 1000, rel=0.25)
    assert joint_ess(apart[[0] * 6]) == pytest.approx(1000, rel=0.25)


def test_dependent_chains_are_reported_by_name():
    model, rng = small_model(), np.random.default_rng(0)
    draws = Draws(*(rng.normal(size=array.shape) for array in Draws.empty(model.hierarchy, 6, 200)))
    problems = sampler.DEMCMCSampler(model, Settings("demcmc")).other_problems
    assert problems(draws) == []
    draws.theta[:, :, 1] = draws.theta[0, :, 1]
    [problem] = problems(draws)
    assert "dependence" in problem
    assert "subject s1" in problem
    assert "s0" not in problem


def test_a_run_that_is_too_short_says_so():
    with pytest.warns(rl.ConvergenceWarning, match="NOT CONVERGED.*dependence"):
        assert not short_fit(draws=20, max_draws=20).converged


def test_what_it_cannot_sample_is_refused():
    with pytest.raises(rl.InputError, match="from 4 chains on"):
        short_fit(chains=3)
    with pytest.raises(rl.InputError, match="independent populations"):
        rl.fit(rl.Model(small_trials(), "ddm", correlated=True), "demcmc")
    model = small_model()
    with model.pymc:
        pm.Normal("extra")
    with pytest.raises(rl.InputError, match=r"additions \(extra\)"):
        rl.fit(model, "demcmc")

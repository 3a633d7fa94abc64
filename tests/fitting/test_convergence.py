import arviz as az
import numpy as np
import pytest
from scipy import signal

import rlssm_pymc as rl
from rlssm_pymc.fitting import convergence
from tests.comparison.made_up import made_up_fit, trials


@pytest.mark.parametrize("length", [9, 100, 501])
def test_r_hat_and_ess_are_arvizs(length):
    noise = np.random.default_rng(0).normal(size=(4, length))
    chain = np.arange(4)[:, None]
    sticky, alternating = (signal.lfilter([1], [1, -memory], noise) for memory in (0.95, -0.7))
    draws = np.stack([noise, sticky, alternating, noise + chain, noise * (1 + chain), noise.round()], axis=-1)
    expected = [measure(draws, chain_axis=0, draw_axis=1) for measure in (az.rhat, az.ess)]
    np.testing.assert_allclose(convergence.r_hat_and_ess(draws).T, expected, rtol=1e-9)


def test_one_subject_astray_or_stuck_is_named():
    fit = made_up_fit(rl.Model(trials(), "ddm", formulas=["a ~ cue"]), scored=False)
    posterior = fit.idata["posterior"].to_dataset().copy(deep=True)
    assert convergence.at_fault(convergence.diagnose(posterior)).empty

    posterior["t0"].loc[{"chain": 0, "subject": "s2"}] += 0.02
    posterior["a_cue_link"].loc[{"subject": "s4"}] = 0.1
    faults = convergence.at_fault(convergence.diagnose(posterior))
    assert faults[["variable", "subject"]].to_numpy().tolist() == [["a_cue_link", "s4"], ["t0", "s2"]]


def test_a_cell_that_the_formula_fixes_is_no_fault():
    fit = made_up_fit(rl.Model(trials(), "ard", formulas=["gain ~ cue"], priors="miletic2021"), scored=False)
    assert (fit.idata["posterior"]["gain"].sel(cue="ACC") == 1).all()
    assert fit.converged

"""A small model whose posterior is known without Markov chains, and what any sampler's fit of it must do."""

from functools import cache

import arviz as az
import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import rlssm_pymc as rl
from tests.comparison.made_up import read, table

# Narrow enough for NUTS not to diverge, and for the grid below to hold all of the mass.
MEAN_PRIOR, SD_PRIOR = (0.3, 0.5), {"mu": -1.0, "sigma": 0.3}


@cache
def small_trials():
    return read(table(subjects=3, length=20))


def small_model():
    """A diffusion model with the threshold alone free."""
    priors = {"a": MEAN_PRIOR, "a_sd": rl.Prior("LogNormal", **SD_PRIOR)}
    return rl.Model(small_trials(), "ddm", fixed={"alpha": 0.2, "t0": 0.2, "w": 2.0}, priors=priors)


@cache
def exact_moments():
    """The posterior's first two moments, by quadrature."""
    model = small_model()
    x, mean, sd = np.linspace(-0.5, 1.5, 201), np.linspace(-2, 2.5, 91)[:, None], np.linspace(0.05, 1.6, 63)
    log_likelihood = model.likelihood.by_subject(np.tile(x[:, None, None], (1, 3, 1)))[0]
    likelihood, population = special.softmax(log_likelihood, axis=0), stats.norm.pdf(x, mean[..., None], sd[:, None])
    evidence = population @ likelihood
    prior = stats.norm.pdf(mean, *MEAN_PRIOR) * stats.lognorm.pdf(sd, SD_PRIOR["sigma"], 0, np.exp(SD_PRIOR["mu"]))
    weight = prior * evidence.prod(axis=-1)
    weight /= weight.sum()
    return {
        power: {
            "a_mean": (weight * mean**power).sum(),
            "a_sd": (weight * sd**power).sum(),
            "a_link": np.tensordot(weight, (population * x**power) @ likelihood / evidence, 2),
        }
        for power in (1, 2)
    }


def assert_mean_is(draws, expected):
    """Within 4.5 Monte Carlo errors, of draws (chain, draw, ...) that are enough to tell a tenth of an SD."""
    error = az.mcse(np.asarray(draws), chain_axis=0, draw_axis=1)
    np.testing.assert_array_less(error, 0.05 * np.std(draws, axis=(0, 1)))
    np.testing.assert_array_less(abs(np.mean(draws, axis=(0, 1)) - expected), 4.5 * error)


def assert_exact(posterior):
    first, second = exact_moments().values()
    for name, mean in first.items():
        draws = posterior[name].to_numpy()
        assert_mean_is(draws, mean)
        assert_mean_is((draws - mean) ** 2, second[name] - mean**2)


def assert_usable(fit, folder):
    rl.save(fit, folder / "fit.nc")
    loaded = rl.load(folder / "fit.nc")
    assert repr(loaded) == repr(fit)
    pd.testing.assert_frame_equal(rl.summary(loaded), rl.summary(fit))

    drawn = fit.idata["sample_stats"]["subject_log_likelihood"].to_numpy().reshape(-1, 3)
    np.testing.assert_allclose(drawn, fit.model.likelihood.by_subject(fit.coefficients())[0])
    assert rl.compare({"fit": loaded}).loc["fit", "bpic"] == pytest.approx(rl.bpic(fit).sum())
    assert rl.loo(loaded).elpd == pytest.approx(drawn.sum(axis=1).mean(), abs=4)
    assert np.isfinite(rl.predict(loaded, draws=2, seed=1)["rt"]).sum() == 2 * len(small_trials())

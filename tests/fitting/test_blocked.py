"""Does the default sampler draw from the right distribution?"""

import arviz as az
import numpy as np
import pymc as pm
import pytest
import xarray as xr

import rlssm_pymc as rl
from benchmarks import effects
from rlssm_pymc.compiled import address, in_place
from rlssm_pymc.custom_ops.packs import WIDTH
from rlssm_pymc.fitting.blocked import mixtures, sampler
from rlssm_pymc.fitting.populations import log_prior, read_populations
from rlssm_pymc.models.likelihood import ON_NUMPY, Likelihood
from tests.comparison.made_up import read, table, trials
from tests.fitting import exact

QUIET = {"cores": 1, "progressbar": False}


def test_it_finds_the_exact_posterior(tmp_path):
    fit = rl.fit(exact.small_model(), seed=1, draws=3000, **QUIET)
    exact.assert_exact(fit.idata["posterior"])
    exact.assert_usable(fit, tmp_path)


def test_its_priors_are_those_of_the_pymc_model():
    own = {"a": rl.Prior("StudentT", nu=3, mu=1, sigma=2), "a_sd": rl.Prior("HalfNormal", sigma=0.5)}
    model = rl.Model(trials(), "ddm", priors=["miletic2021", own])
    populations, values = read_populations(model), np.array([-0.5, 0.01, 0.4, 3.0])
    for index, name in enumerate(model.hierarchy.priors):
        expected = pm.logp(model.pymc[name], values).eval(mode="FAST_COMPILE")
        np.testing.assert_allclose([log_prior(populations, index, value) for value in values], expected, rtol=1e-12)


@in_place
def flat(theta, gradient, subject, starts, data, slots, constants, work):
    for index in range(len(gradient)):
        gradient[index] = 0.0
    return 0.0


@pytest.mark.parametrize(
    "options",
    [{}, {"priors": "miletic2021"}, {"correlated": True, "formulas": ["a ~ group", "w ~ age"]}],
    ids=["default", "truncated", "correlated"],
)
def test_with_the_likelihood_switched_off_it_returns_the_prior(options, monkeypatch):
    model = rl.Model(trials(), "ddm", **options)
    packed, floats = model.likelihood.packed(), np.zeros(1)
    switched_off = packed._replace(address=address(flat, floats, floats, 0, *packed[1:]))
    monkeypatch.setattr(Likelihood, "packed", lambda _: switched_off)
    if options:  # a flat likelihood has no ridge of its own; where a and w are truncated, this one keeps their product
        monkeypatch.setattr(sampler, "find_ridges", lambda *_: np.array([[0.15, 0.3, 0.1, -0.5]]))
    posterior = rl.fit(model, seed=1, draws=2000, **QUIET).idata["posterior"]

    names = [*model.hierarchy.priors, *model.hierarchy.free, *["correlation"] * model.correlated]
    prior = pm.draw([model.pymc[name] for name in names], 2000, random_seed=1, mode=ON_NUMPY)
    shares = np.array([0.05, 0.5, 0.95])
    for name, expected in zip(names, prior, strict=True):
        one = (..., 2, 1) if name == "correlation" else (..., 0) if expected.ndim > 1 else ...
        below = 1.0 * (posterior[name].to_numpy()[one][..., None] < np.quantile(expected[one], shares))
        error = np.hypot(az.mcse(below, chain_axis=0, draw_axis=1), np.sqrt(shares * (1 - shares) / len(expected)))
        assert error.max() < 0.025, name
        np.testing.assert_array_less(abs(below.mean((0, 1)) - shares), 4.5 * error, err_msg=name)


def calibration():
    """So few trials that even a prior draw unlike any human has a posterior which short runs can cover."""
    task = rl.Task([(0.8, 0.2)], trials=12, subjects=3, deadline=2.5)
    sampling = {"chains": 2, "tune": 100, "draws": 200, "max_draws": 200}
    return rl.recover(task, "ddm", kind="calibration", data_sets=40, sampling=sampling, **QUIET)


def test_it_is_calibrated():
    assert calibration().passed


@in_place
def gamma_without_jacobian(sd):
    return -sd - np.log(sd)


@pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore::rlssm_pymc.JobWarning")
def test_calibration_fails_without_the_jacobian_of_the_sds(monkeypatch):
    def broken(model):
        populations = read_populations(model)
        populations.priors[populations.first[1:] - 1] = address(gamma_without_jacobian, 0.0)
        return populations

    monkeypatch.setattr(sampler, "read_populations", broken)
    assert not calibration().summary()["passed"].all()


@pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore::rlssm_pymc.JobWarning")
def test_calibration_fails_with_the_wrong_density_in_the_acceptance_ratio(monkeypatch):
    def as_rows(mixture, original=mixtures.as_rows):
        """Jumps come from the mixture, but the ratio takes them to come from one of half its width."""
        drawn, scored = original(mixture), original(mixture._replace(covariances=mixture.covariances / 4))
        drawn[..., WIDTH : 2 * WIDTH] = scored[..., :WIDTH] = 0
        return np.concatenate([drawn, scored], axis=1)

    monkeypatch.setattr(mixtures, "as_rows", as_rows)
    assert not calibration().summary()["passed"].all()


def test_intervals_find_effects_and_a_correlation():
    found = effects.intervals(seed=1, ci_prob=0.999)
    assert found["converged"].all()
    assert found["covered"].all()
    assert found.loc[found["true"] != 0, "excludes_zero"].all()


def test_it_converges_where_two_populations_trade_off():
    true = {"alpha": rl.Group(0.13, 0.08), "a": rl.Group(1.2, 0.2), "t0": rl.Group(0.35, 0.05), "w": rl.Group(5, 2)}
    linear = rl.simulate(rl.tasks.exp1(subjects=15), "ddm", true, seed=1).to_trials()
    fit = rl.fit(rl.Model(linear, "ddm_sigmoid", priors="miletic2021"), seed=1, max_draws=4000, **QUIET)
    slope, height = (np.log(fit.idata["posterior"][name]).mean("subject") for name in ("w", "vmax"))
    assert xr.corr(slope, height) < -0.9
    assert fit.converged


def odd_tables():
    usual = table(subjects=5)
    first = usual["subject"] == "s0"
    return {
        "unequal": usual[~usual["subject"].isin(["s0", "s1"]) | (usual.index % 60 < 2)],
        "one response": usual.assign(choice=usual["choice"].mask(first, "left")),
        "one very fast": usual.assign(rt=usual["rt"].mask(usual.index == 30, 0.004)),
        "one of 60 s": usual.assign(rt=usual["rt"].mask(usual.index == 30, 60)),
        "one subject": usual[first],
    }


@pytest.mark.parametrize("decision", ["ddm", "ard"])
@pytest.mark.parametrize("name", odd_tables())
def test_odd_but_valid_data_converge(name, decision):
    assert rl.fit(rl.Model(read(odd_tables()[name]), decision), seed=1, **QUIET).converged

"""Seeds, caps, starts and interruptions."""

import signal

import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr

import rlssm_pymc as rl
from rlssm_pymc.fitting import rounds
from rlssm_pymc.fitting.blocked.sampler import BlockedSampler
from rlssm_pymc.fitting.settings import Settings
from rlssm_pymc.fitting.starts import starting_values
from tests.comparison.made_up import read, table, trials

# Too few draws to pass the first check, so that the run must go on.
OPTIONS = {"seed": 3, "tune": 100, "draws": 50, "cores": 1, "progressbar": False}


@pytest.fixture(scope="module")
def model():
    return rl.Model(trials(), "ddm")


@pytest.fixture(scope="module")
def fit(model):
    return rl.fit(model, **OPTIONS)


def assert_same_draws(first, second):
    xr.testing.assert_equal(first.idata["posterior"].to_dataset(), second.idata["posterior"].to_dataset())


def test_it_samples_on_until_everything_has_converged(fit):
    assert fit.run["iterations"] > OPTIONS["draws"]
    assert fit.diagnostics["r_hat"].max() <= 1.01
    assert fit.diagnostics["ess_bulk"].min() >= 400
    assert fit.idata["posterior"]["subject"].to_numpy().tolist() == list(trials().subjects)


def test_one_seed_gives_the_same_draws_on_any_number_of_cores(model, fit):
    assert_same_draws(rl.fit(model, **OPTIONS | {"cores": 3, "progressbar": True}), fit)


def test_a_fit_without_a_seed_records_one_that_repeats_it(model, fit):
    unseeded = rl.fit(model, **OPTIONS | {"seed": None})
    assert unseeded.coefficients()[0, 0, 0] != fit.coefficients()[0, 0, 0]
    assert_same_draws(rl.fit(model, **OPTIONS | {"seed": unseeded.run["settings"]["seed"]}), unseeded)


def test_at_the_cap_it_names_what_is_at_fault(model):
    with pytest.warns(rl.ConvergenceWarning, match=r"NOT CONVERGED.* t0 \(subject s\d"):
        capped = rl.fit(model, max_draws=50, **OPTIONS)
    assert not capped.converged
    for shown in (repr(capped), capped._repr_html_(), capped.idata.attrs["status"]):
        assert "NOT CONVERGED" in shown


def test_ctrl_c_gives_back_the_draws_so_far_and_the_checkpoint_finishes_them(model, fit, tmp_path, monkeypatch):
    def sample(self, *arguments, original=BlockedSampler.sample):
        signal.raise_signal(signal.SIGINT)
        return original(self, *arguments)

    with monkeypatch.context() as patch:
        patch.setattr(BlockedSampler, "sample", sample)
        with pytest.warns(rl.ConvergenceWarning, match="UNFINISHED"):
            stopped = rl.fit(model, checkpoint=tmp_path / "state", **OPTIONS)
    assert 0 < stopped.idata["posterior"].sizes["draw"] < OPTIONS["draws"]

    monkeypatch.delattr(BlockedSampler, "start")
    assert_same_draws(rl.fit(model, checkpoint=tmp_path / "state", **OPTIONS), fit)
    with pytest.raises(rl.InputError, match="other data, another model or other settings"):
        rl.fit(rl.Model(read(table(seed=1)), "ddm"), checkpoint=tmp_path / "state", **OPTIONS)


def test_a_file_that_is_no_checkpoint_is_left_alone(model, tmp_path):
    (path := tmp_path / "notes.txt").write_text("my notes")
    with pytest.raises(rl.InputError, match="not a readable checkpoint"):
        rl.fit(model, checkpoint=path, **OPTIONS)
    assert path.read_text() == "my notes"


def test_draws_from_before_the_chains_settled_become_warm_up(model, monkeypatch):
    rounds_done = []

    def sample(self, *arguments, original=BlockedSampler.sample):
        draws = original(self, *arguments)
        rounds_done.append(draws)
        return draws._replace(scalars=draws.scalars + 50 * (len(rounds_done) <= 4))

    monkeypatch.setattr(BlockedSampler, "sample", sample)
    late = rl.fit(model, **OPTIONS | {"draws": 300})
    assert late.converged
    assert late.run["warmup"] >= 200
    assert late.idata["posterior"]["a_mean"].max() < 10


def test_a_long_run_is_thinned(model, monkeypatch):
    monkeypatch.setattr(rounds, "_MOST_KEPT", 200)
    with pytest.warns(rl.ConvergenceWarning):
        thinned = rl.fit(model, max_draws=150, **OPTIONS)
    assert thinned.run["thin"] > 1
    assert thinned.idata["posterior"].sizes["draw"] == pytest.approx(
        thinned.run["iterations"] / thinned.run["thin"], abs=1
    )


def test_a_users_starting_values_are_used(model):
    a = pd.Series(np.linspace(1, 2, 6), trials().subjects)
    sampler = BlockedSampler(model, Settings(initvals={"a": a[::-1], "t0": 0.1}))
    start = model.hierarchy.natural(sampler.start(np.random.default_rng(0), map)["Chain.theta"])
    np.testing.assert_allclose(start["a"], np.tile(a, (4, 1)))
    np.testing.assert_allclose(start["t0"], 0.1)


def test_a_subjects_start_does_not_depend_on_the_others_data(model):
    hasty = table()
    hasty.loc[hasty["subject"] == "s0", "rt"] /= 3
    models = model, rl.Model(read(hasty), "ddm")
    usual, changed = (starting_values(own, 4, np.random.default_rng(0)) for own in models)
    assert (usual != changed).any(axis=(0, 2)).tolist() == [True] + [False] * 5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"initvals": {"t0": 5}}, "impossible for subject s0"),
        ({"initvals": {"alpha": 1.5}}, "alpha"),
        ({"initvals": {"alpah": 0.5}}, "alpha"),
        ({"initvals": {"a": [1, 2]}}, "each of the 6 subjects"),
        ({"method": "nut"}, "nuts"),
        ({"chains": 1}, "at least 2"),
        ({"draws": 10**11}, "GB of memory"),
        ({"seed": 1.5}, "whole number"),
    ],
)
def test_bad_options_are_named(model, options, message):
    with pytest.raises(rl.InputError, match=message):
        rl.fit(model, **OPTIONS | options)


def test_additions_to_the_pymc_model_are_never_ignored():
    model = rl.Model(trials(), "ddm")
    with model.pymc:
        pm.Potential("penalty", -(model.pymc["a_mean"] ** 2))
    with pytest.raises(rl.InputError, match=r"penalty.*method='nuts'"):
        rl.fit(model, **OPTIONS)

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import arviz as az
import h5py
import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr

import rlssm_pymc as rl
from tests.comparison.made_up import made_up_fit, read, table, trials

SAVED = Path(__file__).parent / "saved"


@pytest.fixture(scope="module")
def fit():
    return made_up_fit(rl.Model(trials(), "ddm"), length=200)


@pytest.fixture(scope="module")
def original(fit, tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "new folder" / "fit.nc"
    rl.save(fit, path)
    return path


@pytest.fixture
def path(original, tmp_path):
    return Path(shutil.copy(original, tmp_path))


def edit_model(path, change):
    with h5py.File(path, "r+") as file:
        saved = json.loads(file.attrs["rlssm_model"])
        change(saved)
        file.attrs["rlssm_model"] = json.dumps(saved)


def delta(scale=1.0, prior=(-1, 1), name="alpha"):
    def update(option, alpha):
        return option.q + scale * alpha * (option.reward - option.q)

    def renamed(option, rate):
        return update(option, rate)

    return rl.LearningRule("mine", [rl.Parameter(name, "probit", prior)], update if name == "alpha" else renamed)


def test_a_loaded_fit_is_the_one_saved(fit, path):
    loaded = rl.load(path)
    xr.testing.assert_identical(loaded.idata, fit.idata)
    pd.testing.assert_frame_equal(loaded.model.trials.table, fit.model.trials.table)
    pd.testing.assert_frame_equal(rl.summary(loaded), rl.summary(fit))
    pd.testing.assert_series_equal(rl.bpic(loaded), rl.bpic(fit))
    assert repr(loaded) == repr(fit)
    xr.testing.assert_equal(az.from_netcdf(path)["posterior"], fit.idata["posterior"])


def test_every_option_of_a_model_and_odd_labels_survive(tmp_path):
    rows = table().replace({"subject": {"s0": "007", "s1": "7", "s2": "Zoë/=1"}, "cue": {"SPD": "<b>"}})
    options = {"free": ["lapse"], "fixed": {"t0": 0.1}, "priors": {"a_sd": rl.Prior("HalfNormal", sigma=2)}}
    model = rl.Model(read(rows), "ddm", "decay", ["a ~ cue * group + log(age)"], correlated=True, **options)
    fit = made_up_fit(model, correlation=np.eye(len(model.hierarchy.coefficients)), length=10, scored=False)
    fit.idata["notes"] = xr.Dataset({"x": ("k", [1, 2])})
    rl.save(fit, tmp_path / "fit.nc")
    loaded = rl.load(tmp_path / "fit.nc")
    assert (repr(loaded.model), loaded.model.arguments) == (repr(model), model.arguments)
    assert loaded.status == "NOT CONVERGED"
    xr.testing.assert_identical(loaded.idata, fit.idata)


def test_a_file_of_format_1_still_loads():
    fit = rl.load(SAVED / "format_1.nc")
    drawn = fit.idata["sample_stats"]["subject_log_likelihood"].to_numpy().reshape(-1, 3)
    np.testing.assert_allclose(fit.model.likelihood.by_subject(fit.coefficients())[0], drawn, rtol=1e-9)
    assert "a[SPD - ACC]" in rl.summary(fit).index
    assert fit.status == "NOT CONVERGED"


def test_a_users_rule_is_asked_for_and_checked(fit, path, tmp_path):
    own, own_path = rl.Fit(rl.Model(trials(), "ddm", delta()), fit.idata), tmp_path / "own.nc"
    rl.save(own, own_path)
    loaded = rl.load(own_path, learning=delta(prior=(0, 2)))
    assert loaded.model.hierarchy.priors == own.model.hierarchy.priors
    for arguments, cause in [
        ({}, r"'mine'.*load\(path, learning="),
        ({"learning": delta(scale=0.9)}, "log-likelihood differs"),
        ({"learning": delta(name="rate")}, "differ in their variables"),
    ]:
        with pytest.raises(rl.InputError, match=cause):
            rl.load(own_path, **arguments)
    with pytest.raises(rl.InputError, match="Leave out `learning`"):
        rl.load(path, learning=delta())


def test_saved_priors_and_constants_win_over_todays_defaults(path):
    def as_if_older(saved):
        saved["fixed"]["lapse"], saved["priors"]["a_mean"]["mu"] = 0.05, 0.25

    edit_model(path, as_if_older)
    model = rl.load(path).model
    assert model.fixed["lapse"] == 0.05
    assert dict(model.hierarchy.priors["a_mean"].arguments)["mu"] == 0.25


@pytest.mark.parametrize("call", ["open({!r}, 'w')", "{{open({!r}, 'w')}}", "C(cue, open({!r}, 'w'))"])
def test_a_formula_in_a_file_runs_no_code(path, tmp_path, call):
    formula = "a ~ " + call.format(str(tmp_path / "marker"))
    edit_model(path, lambda saved: saved["arguments"].update(formulas=[formula]))
    with pytest.raises(rl.InputError, match="Cannot"):
        rl.load(path)
    assert not (tmp_path / "marker").exists()


def test_a_damaged_foreign_or_newer_file_is_refused(fit, path, tmp_path):
    whole, other = path.read_bytes(), tmp_path / "other.nc"
    with h5py.File(path) as file:
        at = file["posterior/alpha"].id.get_chunk_info(0).byte_offset + 40
    for content in (b"", b"a,b\n1,2\n", whole[: len(whole) // 2], whole[:at] + bytes(8) + whole[at + 8 :]):
        other.write_bytes(content)
        with pytest.raises(rl.InputError, match="damaged"):
            rl.load(other)
    fit.idata.to_netcdf(other)
    with pytest.raises(rl.InputError, match="not written by"):
        rl.load(other)
    with pytest.raises(rl.InputError, match="no file"):
        rl.load(tmp_path / "absent.nc")
    with h5py.File(path, "r+") as file:
        file.attrs["rlssm_format"] = 2
    with pytest.raises(rl.InputError, match=r"format 2.*Upgrade"):
        rl.load(path)


def test_only_the_same_fit_is_replaced_unless_told(fit, path, tmp_path):
    rl.save(rl.load(path), path)
    before = path.read_bytes()
    reseeded = fit.idata.copy()
    reseeded.attrs = {"run": json.dumps(fit.run | {"settings": fit.run["settings"] | {"seed": 2}})}
    other_data = made_up_fit(rl.Model(read(table(seed=1)), "ddm"), length=10)
    in_points = rl.Model(read(table().eval("reward = reward * 100")), "ddm")
    renamed = rl.Model(read(table().replace({"choice": {"left": "f"}})), "ddm")
    added_to = rl.Model(trials(), "ddm")
    with added_to.pymc:
        pm.Potential("penalty", -added_to.pymc["a_sd"])
    others = [other_data, rl.Fit(fit.model, reseeded), made_up_fit(fit.model, length=10, finished=False)]
    for other in others + [rl.Fit(model, fit.idata) for model in (in_points, renamed, added_to)]:
        with pytest.raises(rl.InputError, match="overwrite=True"):
            rl.save(other, path)
    assert path.read_bytes() == before
    rl.save(other_data, path, overwrite=True)
    assert rl.load(path).model.trials.fingerprint == other_data.model.trials.fingerprint

    (tmp_path / "data.csv").write_text("a,b\n")
    with pytest.raises(rl.InputError, match="something other"):
        rl.save(fit, tmp_path / "data.csv")


STALLS_WHILE_SAVING = """
import itertools, sys, time, h5py, rlssm_pymc as rl
fit, write, calls = rl.load(sys.argv[1]), h5py.Dataset.__setitem__, itertools.count()
def stall(self, *arguments):
    write(self, *arguments)
    if next(calls) == 6:
        self.file.flush()
        print("halfway", flush=True)
        time.sleep(600)
h5py.Dataset.__setitem__ = stall
rl.save(fit, sys.argv[1])
"""


def test_a_process_killed_during_a_save_leaves_the_earlier_file_whole(fit, path):
    before = path.read_bytes()
    with subprocess.Popen(
        [sys.executable, "-c", STALLS_WHILE_SAVING, os.fspath(path)], stdout=subprocess.PIPE
    ) as child:
        try:
            assert child.stdout.readline().strip() == b"halfway"
        finally:
            child.kill()
    [part] = path.parent.glob(".*.part")
    assert 0 < part.stat().st_size < len(before)
    assert path.read_bytes() == before
    xr.testing.assert_identical(rl.load(path).idata, fit.idata)

import os
import signal
import threading
import time
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr

import rlssm_pymc as rl
from rlssm_pymc.fitting.checkpoint import Checkpoint
from rlssm_pymc.models.published import TABLE_1
from rlssm_pymc.studies.jobs import run_jobs
from tests.comparison.made_up import read, table
from tests.simulation.known import DDM, TASK

pytestmark = pytest.mark.filterwarnings("ignore::rlssm_pymc.ConvergenceWarning")
SHORT = {"seed": 3, "tune": 100, "draws": 40, "max_draws": 40, "progressbar": False}
BRIEF = {"chains": 2, "tune": 100, "draws": 20, "max_draws": 20}
recover = partial(rl.recover, replace(TASK, trials=10), "ddm", DDM, data_sets=2, sampling=BRIEF, progressbar=False)


@pytest.fixture(scope="module")
def models():
    return {f"set {seed}": rl.Model(read(table(4, seed=seed)), "ddm") for seed in range(3)}


@pytest.fixture(scope="module")
def expected(models):
    return {name: rl.fit(model, cores=1, **SHORT) for name, model in models.items()}


@pytest.fixture(scope="module")
def study():
    return recover(cores=1)


def assert_same(fits, expected):
    assert list(fits) == list(expected)
    for name, fit in fits.items():
        xr.testing.assert_equal(fit.idata["posterior"], expected[name].idata["posterior"])


def test_fits_equal_those_of_fit_and_a_rerun_only_loads_them(models, expected, tmp_path, monkeypatch):
    fits = rl.fit_all(models, tmp_path, **SHORT)
    assert_same(fits, expected)
    assert sorted(tmp_path.iterdir()) == list(fits.files.values())

    monkeypatch.setattr(Checkpoint, "read", None)
    with pytest.warns(rl.ConvergenceWarning, match="set 1: NOT CONVERGED"):
        again = rl.fit_all(models, tmp_path, cores=1, **SHORT)
    assert_same(again, expected)
    assert again["set 0"].model is models["set 0"]


def test_nuts_is_fitted_though_it_keeps_no_checkpoint(models, expected, tmp_path, monkeypatch):
    monkeypatch.setattr("rlssm_pymc.fitting.nuts.sample_nuts", lambda *_: expected["set 0"])
    fits = rl.fit_all({"set 0": models["set 0"]}, tmp_path, method="nuts", **SHORT)
    assert list(fits.files) == ["set 0"]


def test_ctrl_c_keeps_the_unfinished_fit_out_of_the_store(models, expected, tmp_path, monkeypatch):
    write, options = Checkpoint.write, SHORT | {"draws": 4000, "max_draws": 4000}

    def interrupt(self, run, now):
        if run.iterations and not now:
            signal.raise_signal(signal.SIGINT)
        write(self, run, True)

    monkeypatch.setattr(Checkpoint, "write", interrupt)
    with pytest.warns(rl.JobWarning, match="2 of 3"):
        fits = rl.fit_all(models, tmp_path, cores=1, **options)
    assert (fits.interrupted, fits["set 0"].status) == (True, "UNFINISHED")
    assert [path.suffix for path in tmp_path.iterdir()] == [".checkpoint"]


def test_worker_processes_give_the_same_results(models, expected, study, tmp_path):
    assert_same(rl.fit_all(models, tmp_path, cores=8, **SHORT), expected)
    pd.testing.assert_frame_equal(recover(cores=2).table, study.table)


def test_killing_a_dask_worker_loses_nothing(models, expected, study, tmp_path):
    dask, distributed = map(pytest.importorskip, ("dask", "distributed"))
    marker, killed = tmp_path / "worker", []

    def fit_or_stall(model, stalls):
        if stalls and not marker.exists():
            marker.with_suffix(".new").write_text(str(os.getpid()))
            marker.with_suffix(".new").replace(marker)
            time.sleep(600)
        return rl.fit(model, cores=1, **SHORT)

    def kill_the_stalled_worker():
        while not marker.exists():
            time.sleep(0.05)
        killed.append(int(marker.read_text()))
        os.kill(killed[0], signal.SIGKILL)

    loopback = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path / "dask"}
    # Dask opens an HTTP port even without a dashboard: let it be a free one, with no pages.
    loopback["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        dask.config.set({f"distributed.{node}.http.routes": [] for node in ("scheduler", "worker")}),
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, memory_limit=0, **loopback) as cluster,
        distributed.Client(cluster) as client,
    ):
        before = set(client.run(os.getpid).values())
        threading.Thread(target=kill_the_stalled_worker, daemon=True).start()
        jobs = {name: (model, name == "set 1") for name, model in models.items()}
        results = run_jobs(fit_or_stall, jobs, out=tmp_path / "fits", client=client, progressbar=False)
        assert killed[0] in before
        assert_same(results, expected)
        assert_same({name: rl.load(path) for name, path in results.files.items()}, expected)
        assert_same(rl.fit_all(models, client=client, **SHORT), expected)
        pd.testing.assert_frame_equal(recover(client=client).table, study.table)


def test_bad_options_are_refused_before_any_fit(models, tmp_path):
    added_to = rl.Model(models["set 0"].trials, "ddm")
    with added_to.pymc:
        pm.Potential("penalty", -added_to.pymc["a_sd"])
    with pytest.raises(rl.InputError, match=r"\(penalty\) that recover would ignore"):
        rl.recover(added_to, out=tmp_path)
    for arguments, options, cause in [
        ({"x": added_to}, {"method": "nuts"}, r"\(penalty\) that fit_all would ignore"),
        (list(models.values()), {}, "dict by name"),
        ({"x": "ddm"}, {}, "each model a Model"),
        (models, {"max_draw": 10}, "Did you mean 'max_draws'"),
        (models, {"chains": 1}, "`chains`"),
    ]:
        with pytest.raises(rl.InputError, match=cause):
            rl.fit_all(arguments, tmp_path, **options)
    assert not list(tmp_path.iterdir())


def test_replicate_sets_our_figures_beside_the_papers(monkeypatch, tmp_path):
    monkeypatch.setattr(rl.datasets, "load", lambda name: read(table(4)))
    with pytest.warns(rl.ConvergenceWarning, match="exp2 ddm_cue_a"):
        found = rl.replicate(tmp_path, models="ddm_cue_a", **SHORT).loc["exp2", "ddm_cue_a"]
    [fit] = map(rl.load, tmp_path.iterdir())
    assert found["paper"].to_dict() == {"bpic": TABLE_1["exp2"][0].bpic} | TABLE_1["exp2"][0].parameters
    assert found.loc["bpic", "ours"] == pytest.approx(rl.bpic(fit).sum())
    medians = np.median(fit.idata["posterior"]["a"].sel(cue="SPD"), axis=(0, 1))
    assert found.loc["a[SPD]", "ours"] == pytest.approx(medians.mean())
    assert set(found["status"]) == {"NOT CONVERGED"}
    with pytest.raises(rl.InputError, match="Unknown model of these experiments"):
        rl.replicate(experiments=["exp4"], models=["ddm"])

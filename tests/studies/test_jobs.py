import os
from functools import partial

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import rlssm_pymc as rl
from rlssm_pymc.studies.jobs import run_jobs
from rlssm_pymc.studies.store import JobFiles
from tests.comparison.made_up import read, table, trials

run = partial(run_jobs, cores=1, progressbar=False)
JOBS = {"a/b": (1,), "a b": (2,), "c": (3,)}


def draw(seed, calls=None, fault=None):
    if calls is not None:
        calls.append(seed)
    if fault and seed == 2:
        raise fault
    values = np.random.default_rng(seed).random(2)
    if seed == 3:
        return xr.Dataset({"value": ("k", values)}, {"k": ["x", "y"]})
    return pd.DataFrame({"value": values}, pd.Index(["007", "7"], name="subject"))


def assert_all_drawn(results):
    assert list(results) == list(JOBS)
    assert all(results[name].equals(draw(*arguments)) for name, arguments in JOBS.items())


def test_a_second_run_does_only_what_is_new_or_damaged(tmp_path):
    first = run(draw, JOBS, out=tmp_path)
    calls = []
    assert_all_drawn(run(draw, JOBS, out=tmp_path, unkeyed={"calls": calls}))
    assert calls == []

    first.files["c"].write_bytes(b"damaged")
    kept = first.files["a b"].read_bytes()
    changed = run(draw, JOBS | {"a b": (4,)}, out=tmp_path, unkeyed={"calls": calls})
    assert calls == [4, 3]
    assert changed["a b"].equals(draw(4))
    assert first.files["a b"].read_bytes() == kept


def test_a_failure_is_recorded_shown_and_tried_again(tmp_path):
    with pytest.warns(rl.JobWarning, match="1 of 3 .* a b: ZeroDivisionError: no luck"):
        results = run(draw, JOBS, out=tmp_path, unkeyed={"fault": ZeroDivisionError("no luck")})
    assert list(results) == ["a/b", "c"]
    assert "FAILED 'a b'" in repr(results)
    [record] = tmp_path.glob("*.failed.txt")
    assert "Traceback" in record.read_text()
    assert_all_drawn(run(draw, JOBS, out=tmp_path))
    assert not record.exists()


def test_ctrl_c_gives_back_what_has_ended():
    with pytest.warns(rl.JobWarning, match="2 of 3"):
        results = run(draw, JOBS, out=None, unkeyed={"fault": KeyboardInterrupt})
    assert (list(results), list(results.failures), results.interrupted) == (["a/b"], ["a b", "c"], True)


def test_a_worker_process_that_dies_is_a_failure(tmp_path):
    with pytest.warns(rl.JobWarning, match="worker process died"):
        results = run(os._exit, {"x": (1,), "y": (1,)}, out=tmp_path, cores=2)
    assert list(results.failures) == ["x", "y"]


def test_whatever_could_change_a_result_changes_its_file(tmp_path, monkeypatch):
    def stem(*arguments, function=draw):
        return JobFiles.of(tmp_path, "job", function, arguments).stem

    def model(rows, formula="a ~ cue", **options):
        return rl.Model(read(rows), "ddm", formulas=[formula], **options)

    long = np.zeros(5000)
    stems = [
        stem(model(table())),
        stem(model(table(seed=1))),
        stem(model(table(), priors={"a": (0, 1)})),
        stem(model(table().replace({"cue": {"SPD": "fast"}}))),
        stem(model(table().assign(reward=lambda rows: rows["reward"] * 100))),
        stem(model(table().replace({"subject": {"s0": "r0"}}))),
        stem(model(table().replace({"choice": {"left": "f"}}))),
        stem(model(table(), fixed={"lapse": 0.0200001})),
        stem(model(table(), learning="max")),
        stem(model(table(), "a ~ group")),
        stem(model(table().replace({"group": {"patient": "treated"}}), "a ~ group")),
        stem(model(table(), "a ~ age")),
        stem(model(table().assign(age=lambda rows: rows["age"] * 12), "a ~ age")),
        stem(trials()),
        stem(read(table(seed=1))),
        stem(long),
        stem(np.where(np.arange(5000) == 2500, 1, long)),
        stem(1),
        stem("1"),
        stem(1, function=lambda x: x + 1),
        stem(1, function=lambda x: x + 2),
    ]
    assert len(set(stems)) == len(stems)
    assert (stem(model(table())), stem(read(table()))) == (stems[0], stems[13])
    monkeypatch.setattr("rlssm_pymc.studies.store._RELEASE", "99.0")
    assert stem(1) not in stems


def test_bad_arguments_are_refused(tmp_path):
    (tmp_path / "file").touch()
    for options, cause in [
        ({"out": tmp_path / "file"}, "Cannot make the folder"),
        ({"cores": 0}, "`cores`"),
        ({"client": object()}, "not both"),
        ({"client": "name", "cores": None}, "must be a dask"),
    ]:
        with pytest.raises(rl.InputError, match=cause):
            run(draw, JOBS, **{"out": None} | options)
    with pytest.raises(rl.InputError, match="must return"):
        run(str, JOBS, out=tmp_path)

import hashlib
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from threading import Thread

import numpy as np
import pandas as pd
import pytest
import rdata

import rlssm_pymc as rl
from rlssm_pymc.data import datasets


@pytest.mark.parametrize(
    ("name", "subjects", "rows", "filtered"),
    [
        ("exp1", 55, 11440, 11418),
        ("exp2", 19, 5845, 5841),
        ("exp3", 47, 24064, 23846),
        ("exp4", 34, 14644, 14550),
    ],
)
def test_experiments_match_the_paper(experiment, name, subjects, rows, filtered):
    trials = experiment(name)
    assert (len(trials.subjects), len(trials), len(trials.table)) == (subjects, rows, rows)
    kept = trials.select(trials.rt > 0.15)
    assert len(kept) == filtered
    assert set(kept.reward[np.isfinite(kept.reward)]) == {0, 1}
    assert np.nanmean(kept.reward - kept.payoffs) == pytest.approx(0, abs=0.02)
    np.testing.assert_array_equal(kept.choice == kept.correct, kept.column("choiceIsHighP").astype(bool))
    assert kept.column("ease").astype(float).groupby(kept.column("difficulty")).mean().is_monotonic_decreasing
    # No label serves two pairs, so no `state` is needed.
    assert (kept.column("stimulus_set").groupby(kept.option[:, 0]).nunique() == 1).all()


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A local server, with a made-up file in place of the first experiment's."""
    table = pd.DataFrame(
        {"pp": [1, 1, 2], "excl": [False, False, True], "ease": [0.2, 0.6, 0.6], "rt": [0.4, 0.5, 0.6]}
    )
    table = table.assign(choiceDirection=pd.Categorical(["left", "right", "left"]), outcome=[0, 100, 0])
    table = table.assign(appear_left=1, appear_right=2, p_win_left=0.2, p_win_right=0.8)
    rdata.write_rda(path := tmp_path / "data_exp1.RData", {"dat": table})
    made_up = replace(datasets._EXPERIMENTS["exp1"], sha256=hashlib.sha256(path.read_bytes()).hexdigest())
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setitem(datasets._EXPERIMENTS, "exp1", made_up)
        monkeypatch.setattr(datasets, "BASE_URL", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setattr(datasets.pooch, "os_cache", lambda name: tmp_path / "cache")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("RLSSM_PYMC_DATA", raising=False)
        yield path
        server.shutdown()


def test_download_happens_once(mirror):
    assert len(rl.datasets.load("exp1")) == 2
    mirror.unlink()
    assert rl.datasets.load("exp1", deadline=2.5).deadline == 2.5
    assert rl.datasets.load("exp1", rt=None).rt is None


def test_the_parsed_table_is_kept_but_not_needed(mirror, monkeypatch):
    first = rl.datasets.load("exp1")
    [kept] = mirror.parent.glob("cache/*.parquet")
    kept.write_bytes(kept.read_bytes()[:100])
    pd.testing.assert_frame_equal(rl.datasets.load("exp1").table, first.table)
    with monkeypatch.context() as patch:
        patch.setattr(datasets, "read_file", None)
        assert rl.datasets.load("exp1").fingerprint == first.fingerprint
    monkeypatch.setenv("RLSSM_PYMC_DATA", str(mirror.parent))
    monkeypatch.setattr(datasets.pooch, "os_cache", lambda name: mirror / "under a file")
    assert rl.datasets.load("exp1").fingerprint == first.fingerprint


def test_a_failed_or_altered_download_is_refused(mirror):
    mirror.write_bytes(b"something else")
    for name in ("exp1", "exp2"):
        with pytest.raises(rl.InputError, match=r"(?s)could not be downloaded.*RLSSM_PYMC_DATA"):
            rl.datasets.load(name)


def test_a_local_folder_is_checked_too(mirror, monkeypatch):
    monkeypatch.setenv("RLSSM_PYMC_DATA", str(mirror.parent))
    assert len(rl.datasets.load("exp1")) == 2
    mirror.write_bytes(b"something else")
    with pytest.raises(rl.InputError, match="differs from the published file"):
        rl.datasets.load("exp1")


def test_unknown_name():
    with pytest.raises(rl.InputError, match="exp1, exp2, exp3, exp4"):
        rl.datasets.load("exp5")

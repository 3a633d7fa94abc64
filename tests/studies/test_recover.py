from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import rlssm_pymc as rl
from rlssm_pymc.studies.jobs import JobWarning
from rlssm_pymc.studies.recovery import measures
from tests.simulation.known import ARD, DDM, TASK, fit_around

QUIET = {"cores": 1, "progressbar": False}
SHORT = {"chains": 2, "tune": 100, "draws": 50, "max_draws": 50}
PRIORS = {"alpha": (-0.8, 0.4), "a": (0.4, 0.2), "t0": (-1.3, 0.2), "w": (1, 0.3)}
PRIORS |= {f"{name}_sd": rl.Prior("Gamma", alpha=4, beta=16) for name in PRIORS}


def test_parameters_are_recovered():
    true = {"alpha": rl.Group(0.25, 0.1), "a_mean": 0.4, "a_sd": 0.25, "t0": rl.Group(0.3, 0.08), "w": 3.0}
    study = rl.recover(rl.tasks.exp1(8), "ddm", true, data_sets=2, **QUIET)
    summary = study.summary()
    assert summary.loc["subject"].loc[["a", "t0"], "r"].min() > 0.9
    assert summary.loc["subject", "coverage"].mean() > 0.85
    assert summary.loc["group"].index.tolist() == ["a_mean", "a_sd"]
    assert set(study.table["subject"]) == {*range(1, 9), None}
    assert study.table.query("name == 'a'")["true"].nunique() == 16


def test_the_generating_model_wins():
    study = rl.recover(rl.tasks.exp1(3), ["ddm", "ard"], {"ddm": DDM, "ard": ARD}, data_sets=1, **QUIET)
    assert study.confusion().to_numpy().tolist() == [[1, 0], [0, 1]]
    assert study.confusion("subject").sum(axis=1).tolist() == [3, 3]


@pytest.fixture
def seeds(monkeypatch):
    """Puts made-up draws in place of the sampler, and lists the seeds of the fits."""
    seen = []

    def fit(model, seed, **_):
        seen.append(seed)
        return fit_around(model, ARD | DDM, jitter=0.1)

    monkeypatch.setattr(measures, "fit", fit)
    return seen


def test_calibration_fails_for_draws_that_ignore_the_data(seeds):
    study = rl.recover(replace(TASK, trials=5), "ddm", priors=PRIORS, kind="calibration", data_sets=15, **QUIET)
    assert not study.summary().loc[("data", "log_likelihood"), "passed"]
    assert len(set(seeds)) == 15
    assert study.summary().groupby("level").size().to_dict() == {"group": 8, "subject": 4, "data": 1}
    thinned = study.table.groupby("data_set")["draws"].first().to_numpy()
    assert (thinned <= np.maximum(study.fits["ess_bulk"] / 2, 10)).all()


def test_a_rerun_goes_on_but_another_study_does_not(seeds, tmp_path):
    def run(true=DDM, **options):
        task = replace(TASK, trials=10, between={"age": stats.uniform(20, 40)})
        np.random.random()  # noqa: NPY002 (SciPy's distributions hold this state, and it must not matter)
        return rl.recover(task, "ddm", true, out=tmp_path, **QUIET | options)

    first, longer = run(data_sets=2), run(data_sets=3)
    assert len(seeds) == 3
    pd.testing.assert_frame_equal(first.table, longer.table.query("data_set < 3"))
    for changes in ({"true": DDM | {"a": 1.6}}, {"seed": 1}, {"sampling": SHORT}, {"priors": PRIORS}):
        seeds.clear()
        run(data_sets=1, **changes)
        assert len(seeds) == 1


def test_failed_and_unconverged_fits_are_counted(seeds, monkeypatch):
    made_up = measures.fit

    def fit(model, seed, **_):
        result = made_up(model, seed)
        return result if len(seeds) != 2 else 1 / 0

    monkeypatch.setattr(measures, "fit", fit)
    with pytest.warns(JobWarning):
        study = rl.recover(TASK, "ddm", DDM, data_sets=3, **QUIET)
    assert study.fits["status"].tolist() == ["NOT CONVERGED", "FAILED", "NOT CONVERGED"]
    assert set(study.table["data_set"]) == {1, 3}
    assert "1 of 3 fits FAILED, the first with ZeroDivisionError" in repr(study)


def test_fits_are_recovered_from_their_subjects_medians(seeds):
    trials = rl.simulate(TASK, "ddm", DDM, seed=1).to_trials()
    fits = {name: fit_around(rl.Model(trials, name), ARD | DDM | {"a": [1, 2, 3, 4]}) for name in ("ard", "ddm")}
    true = rl.recover(fits["ddm"], data_sets=2, **QUIET).table.query("name == 'a'")["true"]
    np.testing.assert_allclose(true, [1, 2, 3, 4] * 2)
    assert rl.recover(fits, data_sets=1, **QUIET).confusion().index.tolist() == ["ard", "ddm"]
    fits["other"] = rl.Model(rl.simulate(TASK, "ddm", DDM, seed=2).to_trials(), "ddm")
    with pytest.raises(rl.InputError, match="different trials"):
        rl.recover(fits, **QUIET)


@pytest.mark.parametrize(
    ("arguments", "keywords", "message"),
    [
        (("ddm",), {"kind": "model"}, "Did you mean 'models'"),
        (("ddm",), {"kind": "models"}, "two or more"),
        ((["ddm", "ard"],), {"kind": "calibration"}, "one model"),
        (("ddm", DDM), {"kind": "calibration"}, "from the priors"),
        ((["ddm", "ard"], DDM), {}, "for each model"),
        ((["ddm", "softmax"],), {}, "choices alone"),
        (("ddm", {"a": 1}), {}, "has no value"),
        (("ddm",), {"sampling": {"seed": 1}}, "keyword in `sampling`"),
        (("ddm",), {"data_sets": 0}, "whole number"),
    ],
)
def test_refusals_come_before_any_fit(arguments, keywords, message, seeds):
    with pytest.raises(rl.InputError, match=message):
        rl.recover(TASK, *arguments, **keywords, **QUIET)
    assert not seeds

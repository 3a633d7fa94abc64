"""Totals on the paper's own data."""

import json
from pathlib import Path

import numpy as np
import pytest

import rlssm_pymc as rl
from rlssm_pymc.models.published import papers_filter

CASES = json.loads(Path(__file__).with_name("reference_totals.json").read_text(encoding="utf-8"))["cases"]


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['data']}-{case['decision']}-{case['learning']}")
def test_total(case, experiment):
    trials = experiment(case["data"], deadline=case["deadline"])
    if case["rows"] == "published":
        trials = papers_filter(trials)
    parameters = {
        name: trials.table["cue"].map(value).astype(float) if isinstance(value, dict) else value
        for name, value in case["parameters"].items()
    }
    if "q0" in parameters:  # the file gives it as a share of the win
        parameters["q0"] *= trials.reward_scale
    fixed = {"lapse": case["lapse"]} | ({"q0": 0} if case["learning"] == "dual" else {})
    terms = rl.Model(trials, case["decision"], case["learning"], fixed=fixed).log_likelihood(**parameters)

    assert np.isfinite(terms).sum() == case["scored"]
    assert np.nansum(terms) == pytest.approx(case["total"], abs=0.5 if "st0" in parameters else 0.001)

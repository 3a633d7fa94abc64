from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import rlssm_pymc as rl

SIDES = ("left", "mid", "right")
KEYWORDS = {
    "two_options": {
        "options": {side: f"stim_{side}" for side in SIDES[::2]},
        "payoffs": {side: f"p_{side}" for side in SIDES[::2]},
    },
    "three_options": {"options": {side: f"stim_{side}" for side in SIDES}, "state": "block"},
    "choices_only": {"rt": None, "state": "pair"},
}


@dataclass
class Sample:
    """A small simulated file, and the keywords that read it."""

    name: str

    def __post_init__(self):
        self.path = Path(__file__).parent / "samples" / f"{self.name}.csv"
        self.text = self.path.read_text(encoding="utf-8")
        self.table = pd.read_csv(self.path, dtype={"subject": "str"} if self.name == "two_options" else None)
        self.keywords = KEYWORDS[self.name]
        self.order = [name for name in ("block", "trial") if name in self.table]

    def read(self, source=None, **overrides):
        return rl.read_trials(self.table if source is None else source, **self.keywords | overrides)

    def assert_same(self, source, **overrides):
        clean, trials = self.read(), self.read(source, **overrides)
        assert trials.fingerprint == clean.fingerprint
        assert trials.subjects.tolist() == clean.subjects.tolist()
        if "options" in self.keywords:
            assert trials.option_labels.tolist() == clean.option_labels.tolist()
        if clean.payoffs is not None:
            np.testing.assert_allclose(trials.payoffs, clean.payoffs)
        assert trials.column("trial").astype("str").tolist() == clean.column("trial").astype("str").tolist()
        return trials

    def assert_refused(self, cause, source=None, **overrides):
        with pytest.raises(rl.InputError, match=cause):
            self.read(source, **overrides)

    def changed(self, column, rows, value):
        table = self.table.astype({column: object})
        table.loc[rows, column] = value
        return table


@pytest.fixture(params=KEYWORDS)
def sample(request):
    return Sample(request.param)


@pytest.fixture
def two():
    return Sample("two_options")


@pytest.fixture
def three():
    return Sample("three_options")


@pytest.fixture
def untimed():
    return Sample("choices_only")

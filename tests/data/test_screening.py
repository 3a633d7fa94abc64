import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

import rlssm_pymc as rl


def test_each_kind_of_subject_is_flagged():
    best = ["left", "right"] * 10
    people = {
        "good": {},
        "always right": {"choice": "left", "best": "left"},
        "one key": {"choice": "left"},
        "absent": {"choice": [None] * 4 + best[4:]},
        "hasty": {"rt": [0.1] * 3 + [0.5] * 17},
    }
    usual = {"choice": best, "best": best, "rt": np.linspace(0.4, 0.6, 20), "reward": 1}
    table = pd.concat(pd.DataFrame(usual | own | {"subject": name}) for name, own in people.items())
    screened = rl.screen(rl.read_trials(table, state=None, correct="best", min_rt=0.15))
    assert screened["flags"].to_dict() == {
        "absent": "many misses",
        "always right": "",
        "good": "",
        "hasty": "many fast guesses",
        "one key": "not above chance, one-sided",
    }
    assert screened.loc["absent", ["trials", "misses", "accuracy"]].tolist() == [20, 4, 1]
    assert screened.loc["hasty", ["fast_guesses", "median_rt"]].tolist() == [3, 0.5]
    assert screened.loc["one key", ["top_response", "top_share", "accuracy"]].tolist() == ["left", 1, 0.5]


def test_chance_follows_the_number_on_offer(three):
    trials = three.read(payoffs={side: f"p_{side}" for side in three.keywords["options"]})
    hits = (trials.choice == trials.correct)[:20].sum()
    expected = binomtest(hits, 19, 1 / 3, alternative="greater").pvalue
    assert rl.screen(trials).loc[1, "p_value"] == pytest.approx(expected)


def test_what_is_unknown_raises_no_flag(untimed):
    screened = rl.screen(untimed.read())
    assert screened["accuracy"].isna().all()
    assert set(screened["flags"]) == {""}
    assert "fast_guesses" not in screened

"""Ambiguous tables are refused with their cause, and the keyword that the message names settles them."""

import numpy as np
import pandas as pd
import pytest

import rlssm_pymc as rl


def test_forgotten_state(untimed):
    with pytest.raises(rl.InputError, match=r"`state` must be given.*perhaps pair"):
        rl.read_trials(untimed.table, rt=None)


@pytest.mark.parametrize("name", ["block", "Run_Nr", "pair"])
def test_labels_reused_between_blocks(three, name):
    table = three.table.assign(stim_left="a", stim_mid="b", stim_right="c").rename(columns={"block": name})
    three.assert_refused(f"state='{name}'.*state=None", table, state=...)
    assert [len(three.read(table, state=state).option_labels) for state in (name, None)] == [18, 9]


def test_labels_of_different_pairs_are_not_responses(untimed):
    table = untimed.table.assign(choice=untimed.table["choice"] + untimed.table["pair"].astype("str"))
    untimed.assert_refused("not to be on offer together", table)
    glyphs = table["choice"].map({"left1": "T", "right1": "t", "left2": "K", "right2": "k"})
    untimed.assert_refused("both cases", table.assign(choice=glyphs))
    assert len(untimed.read(table.assign(choice=glyphs), responses=list("TtKk")).responses) == 4


def test_choice_that_may_be_a_response_or_a_label(untimed):
    choice = untimed.table["choice"].map({"left": 1, "right": 2})
    table = untimed.table.assign(choice=choice, a=untimed.table["pair"], b=3 - untimed.table["pair"])
    untimed.assert_refused("either the response or", table, options={1: "a", 2: "b"})
    trials = untimed.read(table, options={1: "a", 2: "b"}, responses=[1, 2])
    np.testing.assert_array_equal(trials.choice, choice.fillna(0) - 1)


@pytest.mark.parametrize("code", [0, -1, 999, "None", "timeout"])
def test_codes_that_may_mean_a_miss(sample, code, tmp_path):
    table = sample.changed("choice", sample.table["choice"].isna(), code)
    table.to_csv(path := tmp_path / "trials.csv")
    for source in (table, path):
        sample.assert_refused(rf"'{code}'.*missing=", source)
        sample.assert_same(source, missing=[code])


def test_a_stray_key_is_no_third_response(untimed):
    untimed.assert_refused("stray key: found 'space'", untimed.changed("choice", 0, "space"))


def test_trials_that_are_there_twice(two):
    two.assert_refused("Remove the copies", pd.concat([two.table, two.table[:20]]))


def test_times_in_the_wrong_unit(two):
    rt = two.table["rt"]
    two.assert_refused("milliseconds.*rt_unit='ms'", two.table.assign(rt=rt * 1000))
    two.assert_refused("milliseconds.*one unit", two.changed("rt", slice(40, None), rt[40:] * 1000))
    two.assert_refused("look like seconds", rt_unit="ms")
    two.assert_refused("rt_unit='s'", slow := two.table.assign(rt=rt + 30))
    assert np.nanmin(two.read(slow, rt_unit="s").rt) > 30


def test_signed_times(two):
    two.assert_refused("signed by response", two.table.eval("rt = rt * (1 - 2 * (p_left < 0.5))"))


def test_many_fast_responses(two):
    table = two.changed("rt", slice(0, 3), 0.1)
    two.assert_refused("7.0% of responses.*min_rt", table)
    assert [np.isnan(two.read(table, min_rt=limit).rt[:4]).sum() for limit in (0.15, 0)] == [4, 0]


@pytest.mark.parametrize("column", ["rt", "reward"])
def test_codes_for_no_value(two, column):
    two.assert_refused(r"missing=\[999\]", table := two.changed(column, 0, 999))
    assert two.read(table, missing=[999]).fingerprint == two.read(two.changed(column, 0, None)).fingerprint


def test_deadline(two):
    two.assert_refused("well after deadline", deadline=0.5)
    two.assert_refused("milliseconds", deadline=3000)
    two.assert_refused("did not run out of time", two.changed("rt", 4, 0.4), deadline=3)
    assert two.read(two.changed("rt", 4, 3.01), deadline=3).fingerprint == two.read(deadline=3).fingerprint


def test_instructions_are_not_scored_as_misses(two):
    table = pd.concat([pd.DataFrame({"subject": ["7"], "welcome": "space"}), two.table])
    keywords = {"options": None, "state": None, "deadline": 3}
    two.assert_refused("may be misses or no trials", table, **keywords)
    assert len(two.read(table, order=two.order, **keywords)) == 60


def test_order_that_settles_nothing(two):
    two.assert_refused(r"order=\['block', 'trial'\]", order="trial")
    two.assert_refused("which value comes first", order=["cue", "block", "trial"])
    two.assert_refused("'trial' is empty", two.changed("trial", 0, None), order=two.order)


@pytest.mark.parametrize(
    ("column", "practice", "main"),
    [("phase", "Practice", "main"), ("isPractice", True, False), ("practice_loop.thisN", 2, None)],
)
def test_practice(sample, column, practice, main):
    warm_up = sample.table[:3].assign(**{column: practice}, trial=[-3, -2, -1])
    table = pd.concat([warm_up, sample.table.assign(**{column: main})])
    sample.assert_refused(f"'{column}' marks some trials as practice", table)
    sample.assert_same(table, practice="drop")
    assert len(sample.read(table, practice="keep")) == 63


def test_a_subjects_practice_score_marks_no_trial(two):
    two.assert_same(two.table.assign(passed_practice=two.table["subject"] == "7"))


def test_go_no_go(two, untimed):
    go = two.table["choice"] == "left"
    two.assert_refused("go/no-go", two.changed("rt", ~go, None))
    two.assert_refused("go/no-go", two.changed("rt", ~go, 1.5))
    two.assert_refused("go/no-go", two.changed("choice", ~go, None))
    untimed.assert_refused("go/no-go", untimed.table.replace({"right": None}))
    untimed.assert_refused("go/no-go", untimed.table.replace({"left": "go", "right": "NoGo"}))
    with pytest.raises(rl.InputError, match="go/no-go"):
        rl.read_trials(pd.DataFrame({"subjID": [1], "keyPressed": 1, "outcome": 1}), layout="hbayesdm")


def test_unclear_reward_scale(untimed):
    points = untimed.table.assign(reward=np.arange(60.0))
    untimed.assert_refused("`reward_scale`", points)
    assert np.nanmax(untimed.read(points, reward_scale=100).reward) == 0.59
    untimed.assert_refused("one unit", untimed.changed("reward", slice(40, None), untimed.table["reward"] * 100))


@pytest.mark.parametrize(
    ("column", "rows", "value", "cause"),
    [
        ("subject", 1, None, r"'subject' is empty \(index 1\)"),
        ("subject", 4, "Total", "never responds"),
        ("choice", 1, "up", r"not on offer: found 'up' \(index 1\)"),
        ("rt", 1, np.inf, "must hold numbers"),
        ("rt", slice(None), None, "rt=None"),
        ("reward", 1, "win", "must hold numbers"),
        ("reward", slice(None), None, "no outcomes"),
        ("stim_left", 1, None, "fewer than two"),
        ("stim_left", 4, "none", "nothing was on offer"),
        ("stim_left", slice(None), "A", "one option behind two"),
        ("p_left", slice(None), 80, "outside the rewards"),
    ],
)
def test_bad_cells(two, column, rows, value, cause):
    two.assert_refused(cause, two.changed(column, rows, value))


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"reward": "rewards"}, "Did you mean 'reward'"),
        ({"reward": "rt"}, "different columns"),
        ({"options": ["stim_left", "stim_right"]}, "a column for each"),
        ({"responses": ["a", "b"]}, "Make them agree"),
        ({"missing": "left"}, "both as a response"),
        ({"rt_unit": "min"}, "Unknown rt_unit"),
        ({"rt": None, "deadline": 2}, "no meaning"),
        ({"min_rt": 150}, "in seconds"),
        ({"reward_scale": 0}, "positive number"),
        ({"practice": "drop"}, "no column tells"),
        ({"correct": "cue"}, "must name the right response"),
        ({"layout": "hssm"}, "Did you mean 'hddm'|Unknown layout"),
        ({"encoding": "klingon"}, "Unknown encoding"),
        ({"reward": "cue", "feedback": {"left": "p_left", "right": "p_right"}}, "only one"),
    ],
)
def test_bad_keywords(two, keywords, cause):
    two.assert_refused(cause, **keywords)

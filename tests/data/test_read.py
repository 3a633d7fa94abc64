"""What a table means, however it is coded."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy import nan
from numpy.testing import assert_array_equal

import rlssm_pymc as rl


def test_a_table_worked_by_hand():
    table = pd.DataFrame(
        [
            [2, 2, "T", "t", "right", 0.6, 100],
            [2, 1, "t", "T", "left", 0.1, 0],
            [1, 1, "A", "B", None, nan, -100],
            [1, None, None, None, None, nan, nan],
            [1, 2, "B", "C", "right", 0.8, nan],
        ],
        columns=["subject", "trial", "l", "r", "choice", "rt", "reward"],
        index=list("vwxyz"),
    )
    before = table.copy()
    trials = rl.read_trials(table, options={"left": "l", "right": "r"}, order="trial", min_rt=0.1)
    assert trials.subjects.tolist() == [1, 2]
    assert_array_equal(trials.row, [2, 4, 1, 0])
    assert_array_equal(trials.subject, [0, 0, 1, 1])
    assert_array_equal(trials.option, [[0, 1], [1, 2], [3, 4], [4, 3]])
    assert_array_equal(trials.option_labels, list("ABCtT"))
    assert_array_equal(trials.choice, [-1, 1, 0, 1])
    assert_array_equal(trials.rt, [nan, 0.8, nan, 0.6])
    assert_array_equal(trials.reward, [[nan, nan], [nan, nan], [0, nan], [nan, 1]])
    assert (trials.reward_scale, trials.responses, trials.responses_ordered) == (100, ("left", "right"), True)
    pd.testing.assert_frame_equal(trials.table, before)
    table.loc["v", "rt"] = 5
    assert trials.table.loc["v", "rt"] == 0.6


def test_states_have_their_own_values(untimed):
    trials = untimed.read()
    assert not trials.responses_ordered
    assert trials.option.max() + 1 == 3 * 2 * 2
    cells = pd.Series(trials.option[:, 0]).groupby([trials.subject, trials.column("pair").to_numpy()])
    assert (cells.nunique() == 1).all()
    assert untimed.read(state=None).option.max() + 1 == 3 * 2


def test_subjects_keep_their_labels_and_sort_naturally(two, three, untimed):
    assert two.read(two.path).subjects.tolist() == ["007", "7", "10"]
    assert three.read(three.path).subjects.tolist() == [1, 2, 10]
    assert untimed.read(untimed.path).subjects.tolist() == ["s1", "s2", "s10"]


def test_shuffled_rows_need_order(sample):
    shuffled = sample.table.sample(frac=1, random_state=0)
    sample.assert_same(shuffled, order=sample.order)
    sample.assert_refused("not in the sequence of column 'trial'", shuffled)
    sample.assert_refused("not in the sequence", sample.table[::-1])


@pytest.mark.parametrize(
    "recode",
    [
        lambda n: "trial" + n.astype("str"),
        lambda n: n.astype("str").astype("category"),
        lambda n: (pd.Timestamp("2020-12-25") + pd.to_timedelta(n, unit="D")).astype("str"),
    ],
)
def test_order_is_by_value_and_not_by_spelling(untimed, recode):
    untimed.assert_same(untimed.table.assign(when=recode(untimed.table["trial"]))[::-1], order="when")


def test_any_index_and_any_types(sample):
    trials = sample.assert_same(sample.table.set_axis(sample.table["trial"].to_numpy() * 3))
    assert trials.table.index[1] == 6
    sample.assert_same(sample.table.set_index(["subject", "trial"], drop=False))
    sample.assert_same(sample.table.astype("category"))
    sample.assert_same(sample.table.astype(object))
    sample.assert_same(sample.table.convert_dtypes())
    sample.assert_same(sample.table.convert_dtypes(dtype_backend="pyarrow"))


def test_stray_spaces_do_not_make_new_conditions(two):
    table = two.changed("cue", slice(0, 9), two.table["cue"][:10] + " ").rename(columns={"cue": " Cue "})
    for dtype in (object, "str", "category"):
        assert set(two.assert_same(table.astype({" Cue ": dtype})).column("cue")) == {"SPD", "ACC"}


def test_an_accent_is_the_same_however_it_is_composed(two):
    two.assert_same(two.table.replace({"stim_left": {"\u00e9": "e\u0301"}}))


def test_rewards_in_points(sample):
    assert sample.assert_same(sample.table.assign(reward=sample.table["reward"] * 100)).reward_scale == 100


def test_payoffs_are_averages_or_chances(two):
    table = pd.concat([two.table] * 5, ignore_index=True).drop(columns="trial")
    chances = two.read(table).payoffs
    table["reward"] = table["reward"] * 2 - 1
    np.testing.assert_allclose(two.read(table).payoffs, chances * 2 - 1)
    table[["p_left", "p_right"]] = table[["p_left", "p_right"]] * 2 - 1
    np.testing.assert_allclose(two.read(table).payoffs, chances * 2 - 1)


@pytest.mark.parametrize("codes", [(0, 1), (1, 2), (-1, 1), (False, True)])
def test_coded_responses(two, untimed, codes, tmp_path):
    for sample in (two, untimed):
        table = sample.table.assign(choice=sample.table["choice"].map({"left": codes[0], "right": codes[1]}))
        table.to_csv(path := tmp_path / "coded.csv")
        by_code = {
            name: dict(zip(codes, sample.keywords[name].values(), strict=True))
            for name in ("options", "payoffs")
            if name in sample.keywords
        }
        sample.assert_same(table, **by_code)
        sample.assert_same(path, **by_code)


def test_choice_may_be_the_options_label(two):
    table = two.table
    chosen = table["stim_left"].where(table["choice"] == "left", table["stim_right"])
    two.assert_same(table.assign(choice=chosen.where(table["choice"].notna())))


def test_rows_that_hold_no_trial(sample, tmp_path):
    screens = pd.DataFrame({"subject": sample.table["subject"][[0, 25]], "instructions.rt": 3.2})
    table = pd.concat([screens, sample.table]).sort_index(kind="stable")
    table.to_csv(path := tmp_path / "psychopy.csv", index=False)
    for source in (table, path):
        trials = sample.assert_same(source)
        assert np.isnan(trials.by_row(trials.choice)).nonzero()[0].tolist() == [0, 26]


def test_milliseconds(two):
    two.assert_same(two.table.assign(rt=(two.table["rt"] * 1000).round()), rt_unit="ms")


def test_odd_but_valid_data(two):
    table = two.table.drop(index=range(21, 40))
    table.loc[[0, 1, 2], "rt"] = -0.2, 60, 0.01
    table.loc[table["subject"] == "10", "choice"] = "left"
    trials = two.read(table)
    assert_array_equal(trials.starts, [0, 20, 21, 41])
    assert_array_equal(trials.rt[:3], [nan, 60, 0.01])
    assert np.isfinite(trials.reward[0]).any()


def test_fewer_options_on_some_trials(three):
    row = three.table.index[three.table["choice"] == "left"][0]
    assert three.read(three.changed("stim_mid", row, None)).option[row, 1] == -1
    three.assert_refused("not on offer", three.changed("stim_left", row, None))


def test_full_feedback(two):
    table = two.table.assign(won_left=10, won_right=-5)
    trials = two.read(table, feedback={"Right": "won_right", "Left": "won_left"}, payoffs=None)
    assert trials.full_feedback
    assert_array_equal(trials.reward[3:5], [[1, -0.5], [nan, nan]])


def test_correct_by_response_label_or_accuracy(two):
    table, best = two.table, two.read().correct
    left = table["p_left"] > table["p_right"]
    assert_array_equal(best, np.where(left, 0, 1))
    for column in (np.where(left, "LEFT", "right"), table["stim_left"].where(left, table["stim_right"])):
        assert_array_equal(two.read(table.assign(best=column), payoffs=None, correct="best").correct, best)
    trials = two.read(table.assign(best=(table["choice"] == "left") == left), payoffs=None, correct="best")
    assert_array_equal(trials.correct, np.where(trials.choice < 0, -1, best))
    assert (two.read(table.assign(p_left=0.5, p_right=0.5)).correct == -1).all()


def test_accuracy_is_told_from_the_right_response_when_both_are_0_or_1():
    choice, best = np.random.default_rng(0).integers(2, size=(2, 200))
    table = pd.DataFrame({"subject": 1, "choice": choice, "reward": choice == best})
    for column in (best, (choice == best) * 1):
        trials = rl.read_trials(table.assign(correct=column), rt=None, state=None, correct="correct")
        assert_array_equal(trials.correct, best)


def test_arguments_read_the_table_again(sample):
    trials = sample.read(sample.table.rename(columns=str.upper), order=sample.order)
    again = rl.read_trials(trials.table, **json.loads(json.dumps(trials.arguments)))
    assert (again.fingerprint, again.arguments["choice"]) == (trials.fingerprint, "CHOICE")


def test_hddm_layout(two, tmp_path):
    table = two.table.dropna().rename(columns={"subject": "subj_idx", "block": "split_by", "reward": "feedback"})
    table["response"] = (table.pop("choice") == "right") * 1.0
    table.to_csv(path := tmp_path / "hddm.csv")
    with pytest.raises(rl.InputError, match="layout='hddm'"):
        rl.read_trials(path)
    trials = rl.read_trials(path, layout="hddm", deadline=9)
    assert (trials.subjects.tolist(), trials.deadline, trials.option.max()) == (["007", "7", "10"], 9, 11)
    assert_array_equal(trials.choice, table["response"])
    assert_array_equal(trials.rt, table["rt"])


@pytest.mark.parametrize(
    ("text", "option", "choice", "reward"),
    [
        ("subjID choice outcome\n1 2 -1\n1 1 1", [[0, 1], [0, 1]], [1, 0], [-1, 1]),
        ("subjID choice gain loss\n1 1 50 -150\n1 2 50 0", [[0, 1], [0, 1]], [0, 1], [-1, 0.5]),
        ("subjID type choice reward\n1 12 1 1\n1 31 0 0", [[0, 1], [2, 0]], [0, 1], [1, 0]),
        (
            "subjID cond prob choice RT feedback\n1 1 .8 1 .5 1\n1 2 .7 2 .6 0",
            [[0, 1], [2, 3]],
            [0, 1],
            [1, 0],
        ),
    ],
)
def test_hbayesdm_layouts(text, option, choice, reward, tmp_path):
    (path := tmp_path / "task.txt").write_text(text.replace(" ", "\t"))
    trials = rl.read_trials(path, layout="hBayesDM")
    assert_array_equal(trials.option, option)
    assert_array_equal(trials.choice, choice)
    assert_array_equal(np.nansum(trials.reward, axis=1), reward)
    assert (trials.rt is not None) == ("RT" in text)

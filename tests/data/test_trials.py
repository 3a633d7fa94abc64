import numpy as np
import pytest
from numpy.testing import assert_array_equal

import rlssm_pymc as rl


def test_select_equals_reading_the_cut_table(two):
    table = two.table.sample(frac=1, random_state=0)
    trials = two.read(table, order=two.order)
    cut = trials.select((trials.column("subject") != "7") & (trials.column("rt") > 0.6))
    expected = two.read(table.query("subject != '7' and rt > 0.6"), order=two.order)
    assert cut.table.equals(expected.table)
    assert cut.fingerprint == expected.fingerprint
    for name in ("row", "subjects", "option_labels", "payoffs", "correct", "fast"):
        assert_array_equal(getattr(cut, name), getattr(expected, name))


def test_select_refuses_masks_that_are_not_by_trial(two):
    trials = two.read(two.table[::-1], order=two.order)
    for mask in (trials.table["rt"] > 0.6, np.arange(60), [True], np.zeros(60, dtype=bool)):
        with pytest.raises(rl.InputError, match="mask"):
            trials.select(mask)


def test_column(two):
    trials = two.read(two.table[::-1], order=two.order)
    assert_array_equal(trials.column("RT"), trials.rt)
    with pytest.raises(rl.InputError, match="Did you mean 'cue'"):
        trials.column("cues")


def test_fingerprint_follows_what_the_likelihood_sees(two):
    changes = [("rt", 0.123), ("reward", None), ("choice", None), ("stim_left", "new"), ("subject", "8")]
    variants = [two.read(two.changed(column, 9, value)) for column, value in changes]
    variants += [two.read(), two.read(deadline=4), two.read(rt=None), two.read(reward_scale=2)]
    assert len({trials.fingerprint for trials in variants}) == len(variants)
    assert two.read(two.changed("cue", 0, "new")).fingerprint == two.read().fingerprint


def test_printing_says_what_was_read(two):
    table = two.changed("rt", 0, None).replace({"007": "<b>x"}).assign(reward=two.table["reward"] * 50)
    trials = two.read(table)
    for fact in (
        "3 (7, 10, <b>x)",
        "60 (20 per subject)",
        "8 per subject",
        "3 (unscored)",
        "1 response",
        "scale 50",
    ):
        assert fact in repr(trials)
    assert "&lt;b&gt;x" in trials._repr_html_()
    assert "<b>" not in trials._repr_html_()

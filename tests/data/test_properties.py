"""Seeded changes to the samples: harmless ones change nothing, and no other one crashes the reader."""

import os
from contextlib import suppress

import numpy as np
import pandas as pd

import rlssm_pymc as rl
from rlssm_pymc.data.storage import from_dataset, to_dataset

ROUNDS = int(os.environ.get("RLSSM_PYMC_MUTATIONS", 60))
CELLS = [
    None,
    np.nan,
    pd.NA,
    pd.NaT,
    "",
    " ",
    "None",
    "NA",
    "left",
    "T",
    "1,5",
    "1e999",
    "<b>",
    "٣",
    "practice",
]
CELLS += [0, -1, 999, 10**30, 1e300, -np.inf, 0.5, True, 1j, b"\xff", (1, 2), pd.Timestamp("2020-01-01")]
BYTES = [b"", b",", b";", b"\t", b"\n", b"\r", b'"', b" ", b"\0", b"\xff", b".", b"-", b"999", b"NA", b"e"]


def pick(rng, items):
    return items[rng.integers(len(items))]


def mutated(rng, table):
    column, cell = pick(rng, table.columns), pick(rng, CELLS)
    if isinstance(table[column], pd.DataFrame):
        return table
    match rng.integers(7):
        case 0:
            return table.drop(columns=column)
        case 1:
            return table.rename(columns={column: pick(rng, [*table.columns, 0, None, (1, 2), "block", "practice"])})
        case 2:
            return table.iloc[rng.choice(len(table), min(len(table), pick(rng, [0, 1, 2, 30])), replace=False)]
        case 3:
            return table.astype({column: pick(rng, ["str", object])})
        case _:
            share = pick(rng, [0.03, 0.03, 0.5, 1])
            table = table.copy()
            table[column] = [cell if rng.random() < share else old for old in table[column]]
            return table


def assert_sound_or_refused(sample, source, **keywords):
    with suppress(rl.InputError):
        trials = sample.read(source, **keywords)
        answered = np.flatnonzero(trials.choice >= 0)
        assert (trials.option[answered, trials.choice[answered]] >= 0).all()
        assert np.nanmax(np.abs(trials.reward)) <= 1
        assert trials.rt is None or np.nanmin(trials.rt) > 0
        assert len(rl.screen(trials)) == len(trials.subjects)
        return trials
    return None


def test_a_mutated_table_is_read_or_refused(sample):
    rng, read = np.random.default_rng(0), 0
    for _ in range(ROUNDS):
        table = sample.table
        for _ in range(rng.integers(1, 3)):
            table = mutated(rng, table)
        keywords = pick(rng, [{}, {"order": sample.order}, {"deadline": 4}, {"correct": "choice"}])
        if trials := assert_sound_or_refused(sample, table, **keywords):
            assert repr(from_dataset(to_dataset(trials))) == repr(trials)
            read += 1
    assert 0 < read < ROUNDS


def test_a_mutated_file_is_read_or_refused(sample, tmp_path):
    rng, path, read = np.random.default_rng(0), tmp_path / "trials.csv", 0
    for _ in range(ROUNDS // 2):
        content = bytearray(sample.text.encode())
        for _ in range(rng.integers(1, 3)):
            start = rng.integers(pick(rng, [60, len(content) + 1]))
            content[start : start + pick(rng, [0, 1, 1, 5, 10_000])] = pick(rng, BYTES)
        path.write_bytes(content)
        read += assert_sound_or_refused(sample, path) is not None
    assert 0 < read < ROUNDS // 2


def test_labels_units_and_the_place_of_subjects_do_not_matter(two):
    rng, clean = np.random.default_rng(0), two.read()
    labels = np.unique(clean.option_labels)
    for _ in range(5):
        table = two.table.replace(dict(zip(labels, rng.permutation(labels), strict=True)))
        table = table.replace({"left": "LEFT"}).assign(subject="p" + table["subject"])
        table["reward"] *= rng.uniform(0.01, 500)
        place = table["subject"].map(dict(zip(table["subject"].unique(), rng.random(3), strict=True)))
        trials = two.read(table.iloc[np.argsort(place.to_numpy(), kind="stable")], payoffs=None)
        assert trials.fingerprint == clean.fingerprint

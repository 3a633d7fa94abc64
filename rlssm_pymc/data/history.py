"""Signs, in columns that were not named, that values would be learned from the wrong history."""

import numpy as np
import pandas as pd

from ..errors import InputError
from .cells import Codes, Floats, combine, count_distinct, encode, headers_like, listed, to_numbers
from .rows import Rows
from .settings import Settings

_NUMBERED = "(id|idx|index|n|nr|no|num|number|count|counter|thisn)?"
BLOCK_HEADER = f"(block|blk|run|session|game)s?{_NUMBERED}"
PAIR_HEADER = f"(stim|stimulus)?(pair|set|context|state|splitby){_NUMBERED}"
COUNTER_HEADER = "trials?(idx|index|n|nr|no|num|number|count|counter|thisn)?"


def check_state_is_given(rows: Rows, settings: Settings) -> None:
    if settings.state is None and not settings.options:
        likely = headers_like(rows.table, f"{PAIR_HEADER}|{BLOCK_HEADER}|cond|condition|stim|stimulus")
        hint = f" (perhaps {listed(likely)})" if likely else ""
        raise InputError(
            "Without `options`, `state` must be given, or all trials would share one value per response. "
            f"Name the column(s) that tell the pairs or blocks apart{hint}, "
            "or give state=None if each response stood for one option throughout."
        )


def check_labels_are_not_reused(rows: Rows, settings: Settings, option: Codes) -> None:
    """Refuse to guess whether a label that comes back in another block or pair is the same option."""
    trial, response = np.nonzero(option >= 0)
    pairs = headers_like(rows.table, PAIR_HEADER)
    for header in dict.fromkeys([*headers_like(rows.table, BLOCK_HEADER), *settings.order[:-1], *pairs]):
        level, _ = encode(rows.column(header))
        if header in pairs:  # A may meet both B and C, but A and B are one pair
            offer = combine(*option.T)
            reused = (count_distinct(offer, level) > 1)[offer]
        else:
            levels = count_distinct(option[trial, response], level[trial])
            reused = ((levels > 1)[option] & (option >= 0)).any(axis=1)
        rows.refuse(
            reused,
            f"The same option labels come back under several values of column {header!r}",
            f"Give state={header!r} if learning starts afresh in each, or state=None if values carry over.",
        )


def check_stored_order(rows: Rows, subject: Codes, option: Codes) -> None:
    """Refuse rows that a trial counter shows to be shuffled, reversed or sorted by something else."""
    for header in headers_like(rows.table, COUNTER_HEADER):
        counter, unreadable = to_numbers(rows.column(header))
        if unreadable.any():
            continue
        # Trials may be counted, or grouped, by pair; only the sequence within a pair shapes its values.
        offer = combine(*np.sort(option, axis=1).T)
        by_offer = np.argsort(offer, kind="stable")
        follows = np.diff(offer[by_offer]) == 0
        backwards = np.zeros(len(rows), dtype=bool)
        backwards[by_offer[1:]] = follows & (np.diff(counter[by_offer]) < 0)
        trials = np.bincount(subject)
        never_restarts = count_distinct(subject, counter) == trials
        too_often = np.bincount(subject, backwards) > np.maximum(3, 0.3 * trials)
        rows.refuse(
            backwards & (never_restarts | too_often)[subject],
            f"The rows are not in the sequence of column {header!r}",
            f"Give order={header!r}, after the block's column if it restarts. If it is no count, rename it.",
        )


def check_for_copies(rows: Rows, subject: Codes, rt: Floats) -> None:
    """Refuse a subject whose trials are there twice, as after appending a file to itself."""
    counters = [to_numbers(rows.column(header))[0] for header in headers_like(rows.table, COUNTER_HEADER)]
    if not counters:
        return
    copies = pd.Index(combine(subject, rt, *counters)).duplicated() & np.isfinite(rt + sum(counters))
    trials = np.bincount(subject)
    # Coarse or constant times coincide by chance wherever a counter restarts.
    fine_times = count_distinct(subject, rt) > np.maximum(5, 0.5 * (trials - np.bincount(subject, copies)))
    rows.refuse(
        copies & (fine_times & (np.bincount(subject, copies) > 0.2 * trials))[subject],
        "Many trials repeat the number and the response time of an earlier one",
        "Remove the copies, for instance with DataFrame.drop_duplicates.",
    )

"""Response times, in seconds."""

import numpy as np
import pandas as pd

from ..errors import InputError
from .cells import Codes, Floats, Mask, label, to_numbers
from .choices import GO_NO_GO
from .rows import Rows
from .settings import Settings
from .trials import FAST_GUESS

MAX_FAST_SHARE = 0.05
DEADLINE_SLACK = 0.1  # seconds: a response can be logged a few frames after the window closed


def read_times(
    rows: Rows, settings: Settings, responses: list[str], choice: Codes, subject: Codes
) -> tuple[Floats, Mask]:
    """Each trial's time (NaN where it is not scored), and whether it was a fast guess."""
    header, answered = settings.rt, choice >= 0
    if rows.column(header).dtype.kind == "m":
        raise InputError(f"Column {header!r} holds timedeltas. Convert them with .dt.total_seconds().")
    per_second = 1000 if settings.rt_unit == "ms" else 1
    written = rows.numbers(header, answered)
    rt = written / per_second
    _check_sign(rows, settings, rt, subject)
    if not (rt > 0).any():
        raise InputError(f"Column {header!r} holds no response times. Give rt=None to fit choices alone.")
    _check_unit(rows, settings, written, subject)
    _check_every_response_is_timed(rows, settings, rt, responses, choice)

    for code in (99, 999, 9999, 99999):
        if code / per_second > 9 and (coded := written == code).any() and not np.median(rt[rt > 0]) > 10:
            rows.refuse(
                coded & (label(code) not in settings.missing),
                f"Column {header!r} holds {code}, which may be a code for no time",
                f"If it is, give missing=[{code}], or empty these cells.",
            )
            rt[coded] = np.nan

    fast, timed = rt < FAST_GUESS, np.isfinite(rt).sum()
    # One stray negative time, or one fast guess, says nothing about even the smallest table.
    if settings.min_rt is None and fast.sum() - (rt < 0).any() > max(1, MAX_FAST_SHARE * timed):
        rows.refuse(
            fast,
            f"In column {header!r}, {fast.sum() / timed:.1%} of responses took under {FAST_GUESS} s",
            f"Check that times run from the onset of the options. Then give min_rt={FAST_GUESS} to leave "
            "such responses unscored, or min_rt=0 to score them.",
        )
    scored = rt > (settings.min_rt or 0)
    if not scored.any():
        raise InputError(f"min_rt={settings.min_rt:g} leaves no response to score. Give it in seconds.")
    if settings.deadline is not None:
        _check_deadline(rows, settings, settings.deadline, rt, answered, per_second)
    return np.where(scored, rt, np.nan), fast & (rt > 0)


def _check_sign(rows: Rows, settings: Settings, rt: Floats, subject: Codes) -> None:
    negative = rt < 0
    by_subject = np.bincount(subject, negative)
    common = negative.mean() > 0.02 or (by_subject > np.maximum(2, 0.1 * np.bincount(subject))).any()
    if common and len(np.unique(rt[negative])) > 1:
        rows.refuse(
            negative,
            f"Column {settings.rt!r} holds negative times, as if they were signed by response",
            "If so, use their absolute values: the response belongs in `choice`. If not, empty these cells.",
        )


def _check_unit(rows: Rows, settings: Settings, written: Floats, subject: Codes) -> None:
    """Judge each subject alone too, as files from two set-ups may differ in their unit."""
    positive = written > 0
    times = pd.Series(np.where(positive, written, np.nan))
    by_subject = times.groupby(subject)
    typical = by_subject.median().where(by_subject.count() >= 3).to_numpy()[subject]
    typical = np.where(np.isnan(typical), times.median(), typical)
    if settings.rt_unit == "ms":
        wrong, looks, fix = typical < 20, "seconds", "Leave out rt_unit='ms'."
    else:
        wrong = (typical > 100) | (settings.rt_unit is None and times.median() > 20)
        looks, fix = "milliseconds", "Give rt_unit='ms'."
        if not (typical > 100).any():
            fix = "Give rt_unit='ms', or rt_unit='s' if responses really were this slow."
    if not wrong[positive].all():
        fix = "Other subjects' times do not: convert them all to one unit, and name it with `rt_unit`."
    rows.refuse(wrong & positive, f"Times in column {settings.rt!r} look like {looks}", fix, show=settings.rt)
    if settings.rt_unit == "ms":
        fractional = positive & (written % 1 > 0)
        rows.refuse(
            fractional & (written[fractional] < 10).all() & (times.max() < 1000),
            f"In column {settings.rt!r}, the mark in times like 1.234 seems to separate thousands",
            "Write milliseconds without it.",
            show=settings.rt,
        )


def _check_every_response_is_timed(
    rows: Rows, settings: Settings, rt: Floats, responses: list[str], choice: Codes
) -> None:
    distinct = [len(pd.unique(rt[(choice == index) & (rt > 0)])) for index in range(len(responses))]
    for index, response in enumerate(responses):
        given = choice == index
        untimed = distinct[index] == 0 and given.sum() >= 3
        if untimed or (distinct[index] == 1 and given.sum() >= 5 and max(distinct) >= 5):
            rows.refuse(
                given,
                f"The response {response!r} never has a time of its own in column {settings.rt!r}",
                GO_NO_GO if len(responses) == 2 else f"If it means a miss, give missing=[{response!r}].",
            )


def _check_deadline(
    rows: Rows, settings: Settings, deadline: float, rt: Floats, answered: Mask, per_second: int
) -> None:
    if deadline >= 100 and deadline > 20 * np.nanmax(rt):
        raise InputError(f"deadline={deadline:g} looks like milliseconds. Give it in seconds.")
    rows.refuse(
        rt > deadline + DEADLINE_SLACK,
        f"Column {settings.rt!r} holds responses well after deadline={deadline:g} s",
        "Give the time at which the task stopped waiting, or no `deadline` if it did not.",
        show=settings.rt,
    )
    logged, _ = to_numbers(rows.column(settings.rt)[~answered])
    early = (logged > 0) & (logged / per_second < deadline - DEADLINE_SLACK)
    rows.take(~answered).refuse(
        early & ~np.isin([label(time) for time in logged], settings.missing),
        f"Trials with no choice have a time before deadline={deadline:g} s, so they did not run out of time",
        "Remove these rows, empty their times if they are misses, or give no `deadline`.",
        show=settings.rt,
    )

"""From a user's table to checked trials."""

import codecs
from collections.abc import Hashable, Mapping, Sequence
from types import EllipsisType
from typing import Any, Literal

import numpy as np

from ..errors import InputError, unknown_name
from . import history, layouts, limits, sequence
from .cells import combine, folded
from .choices import named_responses, read_choices
from .files import Source, read_rows
from .rewards import best_response, read_correct, read_payoffs, read_rewards
from .rows import Rows
from .settings import Settings
from .times import read_times
from .trials import Trials


def read_trials(
    source: Source,
    *,
    subject: str | None = "subject",
    choice: str = "choice",
    rt: str | None = "rt",
    reward: str | None = "reward",
    options: Mapping[Any, str] | None = None,
    responses: Sequence[Hashable] | None = None,
    missing: Sequence[Hashable] | None = None,
    state: str | Sequence[str] | EllipsisType | None = ...,
    feedback: Mapping[Any, str] | None = None,
    payoffs: Mapping[Any, str] | None = None,
    correct: str | None = None,
    order: str | Sequence[str] | None = None,
    rt_unit: Literal["s", "ms"] | None = None,
    min_rt: float | None = None,
    deadline: float | None = None,
    reward_scale: float | None = None,
    practice: Literal["drop", "keep"] | None = None,
    layout: Literal["hddm", "hbayesdm"] | None = None,
    encoding: str = "utf-8-sig",
) -> Trials:
    """Read and check a table with one row for each trial.

    Parameters
    ----------
    source
        A DataFrame, a file (CSV, TSV, Excel, Parquet or R data), a list of files, or a folder of them.
    subject, choice, rt, reward
        Column names, in any letter case. `rt=None` reads choices alone. `subject=None` makes each file one
        subject. `choice` holds the response, or with `options` the chosen option's label.
    options
        For each response, the column that says which option stood behind it (empty if none did). Without
        it, the responses are the options.
    responses
        The responses in order, where `options` does not give them.
    missing
        The codes that mean no response. An empty cell always does.
    state
        The column(s) in whose levels values are learned separately, such as the pair or the block; None for
        no such column. It must be given without `options`, and where option labels recur between blocks.
    feedback
        For each response, the column with its outcome, in place of `reward` where all outcomes were shown.
    payoffs
        For each response, the column with its average reward, or with its chance of the better of two
        rewards. For plots and simulation only.
    correct
        The column that names the right response or option. For plots and screening only.
    order
        The column(s) that sort a subject's trials in time, slowest first. By default, the rows' own order.
    rt_unit
        "s" or "ms". Without it, times must look like seconds.
    min_rt
        Responses at or under this many seconds are learned from, but not scored by models of times.
    deadline
        The seconds after which a trial ended as a miss. With it, misses are scored.
    reward_scale
        What rewards are divided by. By default the largest in size, if there are at most three different.
    practice
        "drop" or "keep" the trials that a column marks as practice.
    layout
        "hddm" or "hbayesdm" supplies the keywords for that package's files. Your own keywords win.
    encoding
        The encoding of text files.

    Returns
    -------
    Trials
        Print it to see what was read.

    Raises
    ------
    InputError
        If the table is unusable or ambiguous. The message names the rows and the keyword that settles it.
    """
    keywords = {name: value for name, value in locals().items() if name not in ("source", "layout", "encoding")}
    settings = Settings.from_keywords(keywords)
    if layout is not None and (layout_name := folded(layout)) not in layouts.SUBJECT:
        raise unknown_name("layout", layout, layouts.SUBJECT)
    try:
        is_utf8 = codecs.lookup(encoding).name == "utf-8"
    except LookupError:
        raise InputError(f"Unknown encoding {encoding!r}. Try 'utf-8', 'cp1252' or 'utf-16'.") from None

    wanted, subject_name = set(map(folded, settings.columns)), folded(subject)
    if layout is not None:
        wanted.update((layouts.SUBJECT[layout_name], *layouts.HEADERS[layout_name]))
        subject_name = layouts.SUBJECT[layout_name] if subject == "subject" else subject_name
    rows = read_rows(
        source,
        wanted=wanted,
        subject=subject_name,
        labels=set(map(folded, [*settings.options.values(), *(settings.state or ())])),
        encoding="utf-8-sig" if is_utf8 else encoding,
    )
    if layout is not None:
        defaults = read_trials.__kwdefaults__ or {}
        own = {name: value for name, value in keywords.items() if not _is_default(value, defaults[name])}
        settings = Settings.from_keywords(keywords | layouts.apply(layout_name, rows) | own)
    settings = sequence.subjects_from_files(rows, settings)
    try:
        settings = settings.matched_to(rows.table)
    except InputError as error:
        raise InputError(f"{error}{'' if layout else layouts.suggestion(rows.table)}") from None
    return _checked_trials(rows, settings)


def _is_default(value: object, default: object) -> bool:
    return value is default or (isinstance(value, str) and value == default)


@limits.within_memory()
def _checked_trials(rows: Rows, settings: Settings) -> Trials:
    history.check_state_is_given(rows, settings)
    rows = sequence.trial_rows(rows, settings).retyped()
    subject, subjects = sequence.subjects_of(rows, settings.subject)
    in_time = sequence.time_order(rows, subject, settings.order)
    rows, subject = rows.take(in_time), subject[in_time]
    answered = sequence.responded(rows, settings)
    rows.refuse(
        (np.bincount(subject, answered) == 0)[subject],
        f"Column {settings.subject!r} names a subject who never responds",
        "Remove these rows.",
        show=settings.subject,
    )

    learner = combine(subject, *(rows.levels(header) for header in settings.state or ()))
    offers, choice = read_choices(rows, settings, answered, subject, learner)
    option, option_labels = offers.values(learner)
    if not settings.order:
        history.check_stored_order(rows, subject, option)
    if settings.state is None:
        history.check_labels_are_not_reused(rows, settings, option)

    rt, fast = None, None
    if settings.rt is not None:
        rt, fast = read_times(rows, settings, offers.responses, choice, subject)
        history.check_for_copies(rows, subject, rt)
    reward, scale = read_rewards(rows, settings, offers, choice, subject)
    payoffs = read_payoffs(rows, settings, offers, reward) if settings.payoffs else None
    correct = None if payoffs is None else best_response(payoffs, offers)
    if settings.correct is not None:
        correct = read_correct(rows, settings.correct, offers, choice, reward)

    return Trials(
        table=rows.table,
        row=rows.position,
        subjects=subjects,
        subject=subject,
        responses=tuple(offers.responses),
        responses_ordered=bool(named_responses(settings)),
        option=option,
        option_labels=option_labels,
        choice=choice,
        rt=rt,
        reward=reward / scale,
        reward_scale=scale,
        full_feedback=bool(settings.feedback),
        deadline=settings.deadline,
        payoffs=None if payoffs is None else payoffs / scale,
        correct=correct,
        arguments=settings.as_arguments(),
        fast=fast,
    )

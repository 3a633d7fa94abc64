"""Which rows are trials, whose they are, and in which order they happened."""

import re
from collections.abc import Hashable
from dataclasses import replace
from pathlib import PurePath

import numpy as np
import pandas as pd

from ..errors import InputError
from .cells import (
    EMPTY,
    WHOLE_NUMBER,
    Codes,
    Floats,
    Mask,
    as_text,
    combine,
    count_distinct,
    encode,
    folded,
    headers_like,
    is_empty,
    listed,
    matching_headers,
    to_numbers,
    translate,
)
from .rows import Rows
from .settings import Settings

SUBJECT_HEADER = r"(subj(ect)?|sub|participant|pp|ppt|p|s)?(id|idx|nr|no|num|number|code)?"
PRACTICE = r"(?i)(?:^|[^a-z])(?:prac(?:ti[cs]e|[^a-z]|$)|warm[ _-]?up)"


def subjects_from_files(rows: Rows, settings: Settings) -> Settings:
    """Add a subject column where there is none and each file, or the one table, is a subject."""
    table, origin = rows.table, rows.origin
    several_files = origin is not None and len(origin["file"].cat.categories) > 1
    unnamed = settings.subject == "subject" and not headers_like(table, f"(?=.){SUBJECT_HEADER}")
    if settings.subject is not None and not (several_files and unnamed):
        return settings
    if matching_headers(table, "subject"):
        raise InputError("subject=None was given, but the table has a column 'subject'. Use it, or remove it.")
    if origin is None:
        table["subject"] = 1
    else:
        stems = {name: str(name).removesuffix(PurePath(name).suffix) for name in origin["file"].cat.categories}
        table["subject"] = origin["file"].map(stems).astype("str").array
    return replace(settings, subject="subject")


def responded(rows: Rows, settings: Settings) -> Mask:
    """Whether each row has a choice that is not a code for a miss."""
    codes, labels = encode(rows.column(settings.choice), set(EMPTY).difference(settings.responses))
    missing = set(map(folded, settings.missing))
    return translate(codes, labels, [text for text in labels if folded(text) not in missing]) >= 0


def trial_rows(rows: Rows, settings: Settings) -> Rows:
    """The rows with a choice, and those without one that still describe a trial: the misses."""
    answered = responded(rows, settings)
    if not answered.any():
        raise InputError(f"Column {settings.choice!r} holds no responses. Check `choice` and `missing`.")
    described = encode(rows.column(settings.subject), empty=("",))[0] >= 0
    for header in (*(settings.state or ()), *settings.order):
        described &= ~is_empty(rows.column(header))
    if settings.options:
        described &= np.any([~is_empty(rows.column(header)) for header in settings.options.values()], axis=0)
    elif settings.deadline is not None and not settings.order:
        # Only with a deadline does it matter whether a silent row is a miss or a screen of instructions.
        for header in headers_like(rows.table, ".*"):
            filled = ~is_empty(rows.column(header))
            rows.refuse(
                described & filled & (not filled[answered].any()),
                f"Rows with no choice, which alone fill column {header!r}, may be misses or no trials at all",
                "Give as `order` a counter that only trials fill, or remove the rows that are no trials.",
            )
    return _settle_practice(rows.take(answered | described), settings)


def subjects_of(rows: Rows, header: Hashable) -> tuple[Codes, pd.Index]:
    """Each row's position among the sorted subjects, and their labels in the user's own type."""
    column = rows.column(header)
    codes, labels = encode(column, empty=("",))
    rows.require(header, codes >= 0)
    originals = column.iloc[np.unique(codes, return_index=True)[1]].tolist()
    if pd.api.types.infer_dtype(originals) not in ("integer", "floating", "mixed-integer-float"):
        return codes, pd.Index(labels, dtype="str", name="subject")
    if all(re.fullmatch(WHOLE_NUMBER, text) for text in labels):
        originals = [int(text) for text in labels]
    return codes, pd.Index(originals, name="subject")


def time_order(rows: Rows, subject: Codes, order: list[Hashable]) -> Codes:
    """The positions that sort the rows by subject and then by time."""
    if not order and rows.origin is not None:
        files = count_distinct(subject, rows.origin["file"].cat.codes.to_numpy()[rows.position])
        rows.refuse(
            (files > 1)[subject],
            "A subject's trials are in several files, whose sequence is unknown",
            "Give `order`, such as order=['session', 'trial'], or correct the subject labels.",
        )
    keys = [subject, *(_ranks(rows, header) for header in order)]
    if order:
        blocks = [header for header in headers_like(rows.table, "(block|session|run).*") if header not in order]
        rows.refuse(
            pd.Index(combine(*keys)).duplicated(keep=False),
            f"`order` does not settle the sequence: trials of one subject have the same {listed(order)}",
            f"If the counter restarts in each block, give order={[*(blocks[:1] or ['block']), *order]!r}. "
            "If rows are there twice, remove the copies.",
        )
    return np.lexsort(keys[::-1])


def _ranks(rows: Rows, header: Hashable) -> Floats | Codes:
    column = rows.column(header)
    rows.require(header, ~is_empty(column))
    if isinstance(column.dtype, pd.CategoricalDtype) and column.cat.ordered:
        return column.cat.codes.to_numpy()
    if column.dtype.kind in "iumM":
        return pd.factorize(column, sort=True)[0]
    numbers, _ = to_numbers(column)
    if not np.isnan(numbers).any():
        return numbers
    text = as_text(column)
    times = pd.to_datetime(text.where(text.str.match(r"[0-9]{4}-")), format="ISO8601", errors="coerce", utc=True)
    if times.notna().all():
        return pd.factorize(times, sort=True)[0]
    numbered = text.str.fullmatch(r"[^0-9]*[0-9]+").all() and text.str.replace(r"[0-9]+", "", regex=True).nunique() == 1
    if numbered:  # block1, block2, ..., block10
        return to_numbers(text.str.replace(r"[^0-9]+", "", regex=True))[0]
    rows.refuse(
        np.isnan(numbers) & (text.nunique() > 1),
        f"Column {header!r} cannot give the `order`, as it is not plain which value comes first",
        "Use numbers, times written like 2020-12-31 14:05:00, or an ordered Categorical.",
        show=header,
    )
    return np.zeros(len(rows))


def _settle_practice(rows: Rows, settings: Settings) -> Rows:
    if settings.practice == "keep":
        return rows
    subject, _ = encode(rows.column(settings.subject))
    labels = (settings.subject, settings.choice, *settings.options.values())
    practice = np.zeros(len(rows), dtype=bool)
    for header in headers_like(rows.table, ".*"):
        marked = None if header in labels else _practice_marks(rows.column(header))
        # A mark that never changes within a subject describes the subject or the study.
        if marked is None or not marked.any() or count_distinct(subject + 1, marked).max() == 1:
            continue
        rows.refuse(
            marked & (settings.practice is None),
            f"Column {header!r} marks some trials as practice",
            "Give practice='drop' to leave them out, or practice='keep' to fit them with the rest.",
        )
        practice |= marked
    if settings.practice == "drop" and (practice.all() or not practice.any()):
        raise InputError("practice='drop' was given, but no column tells practice from other trials. Omit it.")
    return rows.take(~practice)


def _practice_marks(column: pd.Series) -> Mask | None:
    name = re.sub("(?<=[a-z])(?=[A-Z])", " ", str(column.name))
    if column.dtype.kind == "O":
        text = as_text(column)
        named = text.str.contains(PRACTICE) & ~text.str.contains(r"(?i)(?:no|non|not|post|after)[ _-]?prac")
        if named.any():
            return named.to_numpy()
    if not re.search(PRACTICE, name) or re.search(r"(?i)\b(no|non|not|post|after|since)[ _-]", name):
        return None
    answers = as_text(column).str.lower().str.removesuffix(".0")
    filled, yes = ~is_empty(column), answers.isin(["1", "true", "yes", "y"]).to_numpy()
    if (yes | ~filled | answers.isin(["0", "false", "no", "n"]).to_numpy()).all():
        return yes
    return filled  # PsychoPy fills the columns of a practice loop only while it runs

"""Checked trials, in the order in which each subject met them."""

import hashlib
from dataclasses import dataclass, replace
from html import escape
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from ..errors import InputError
from .cells import find_header, label, listed

FAST_GUESS = 0.15  # seconds
PER_TRIAL = ("row", "subject", "option", "choice", "rt", "reward", "payoffs", "correct", "fast")


@dataclass(frozen=True, eq=False, repr=False)
class Trials:
    """What `read_trials` returns. Arrays have one row per trial, sorted by subject and then by time.

    Attributes
    ----------
    table
        Every input row, in the input's order and under its index. Formulas and plots read its columns.
    row
        Each trial's position in `table`. Rows that hold no trial are not listed.
    subjects, subject
        The subjects' labels, and each trial's position among them.
    responses, responses_ordered
        The responses' labels, and whether the user gave their order.
    option, option_labels
        The value that stood behind each response, or -1 where none was on offer. Each subject, state and
        option has its own code; `option_labels[code]` is the option's name in the table.
    choice
        The response's position, or -1 for a miss.
    rt
        Seconds; NaN for a miss, a response with no time, or one at or under `min_rt`. None for choices alone.
    reward, reward_scale, full_feedback
        Each response's outcome divided by the scale; NaN where it was not shown.
    deadline
        Seconds, or None.
    payoffs, correct
        What each response pays on average, divided by the scale, and the best response (-1 for a tie or
        where unknown). None unless given; `correct` follows from `payoffs`.
    arguments
        The keywords that `read_trials` was given, as plain JSON values, with defaults, the table's own
        spelling and any layout written out: `read_trials(table, **arguments)` reads the table again.
    fast
        Whether the response took under 0.15 s, even if `min_rt` removed its time. None for choices alone.
    """

    table: pd.DataFrame
    row: NDArray[np.int64]
    subjects: pd.Index
    subject: NDArray[np.int64]
    responses: tuple[str, ...]
    responses_ordered: bool
    option: NDArray[np.int64]
    option_labels: NDArray[np.str_]
    choice: NDArray[np.int64]
    rt: NDArray[np.float64] | None
    reward: NDArray[np.float64]
    reward_scale: float
    full_feedback: bool
    deadline: float | None
    payoffs: NDArray[np.float64] | None
    correct: NDArray[np.int64] | None
    arguments: dict[str, Any]
    fast: NDArray[np.bool_] | None = None

    def __len__(self) -> int:
        return len(self.row)

    @property
    def starts(self) -> NDArray[np.int64]:
        """Subject `s` has the trials from `starts[s]` up to `starts[s + 1]`."""
        return np.searchsorted(self.subject, np.arange(len(self.subjects) + 1))

    def by_row(self, values: NDArray[Any]) -> NDArray[np.float64]:
        """Spread one value per trial (the last axis) over the input's rows, with NaN where there is none."""
        spread = np.full((*values.shape[:-1], len(self.table)), np.nan)
        spread[..., self.row] = values
        return spread

    def column(self, name: object) -> pd.Series:
        """A column of `table`, named in any letter case, with one value per trial in the trials' order."""
        whole = self.table[find_header(self.table, name)]
        values = whole.iloc[self.row]
        if isinstance(values.dtype, pd.CategoricalDtype):
            return values.cat.remove_unused_categories()
        # Empty cells in rows that hold no trial must not turn condition 1 into 1.0.
        if values.dtype == np.float64 and whole.hasnans and ((values % 1 == 0) & (values.abs() < 2**53)).all():
            return values.astype("int64")
        return values

    def select(self, mask: ArrayLike) -> Self:
        """Keep some trials. The others are gone from learning as well as from scoring.

        Parameters
        ----------
        mask
            One boolean per trial, in the trials' order, such as `trials.rt > 0.15` or
            `trials.column("block") < 3`.

        Returns
        -------
        Trials
            With `table` cut to these rows, and subjects and options numbered anew.
        """
        keep = np.asarray(mask)
        reordered = isinstance(mask, pd.Series) and not mask.index.equals(self.table.index[self.row])
        if keep.dtype != bool or keep.shape != (len(self),) or reordered:
            raise InputError(
                f"The mask must hold True or False for each of the {len(self):,} trials, in their order. "
                "Build it from `trials.column(name)`, not from `trials.table`."
            )
        if not keep.any():
            raise InputError("The mask is False everywhere, so no trial would be left.")
        kept = {name: values[keep] for name in PER_TRIAL if (values := getattr(self, name)) is not None}
        rows, kept["row"] = np.unique(kept["row"], return_inverse=True)
        subjects, kept["subject"] = np.unique(kept["subject"], return_inverse=True)
        offered = kept["option"] >= 0
        kept["option"][offered], options = pd.factorize(kept["option"][offered])
        return replace(
            self,
            table=self.table.iloc[rows],
            subjects=self.subjects[subjects],
            option_labels=self.option_labels[options],
            **kept,
        )

    @property
    def fingerprint(self) -> str:
        """A hash of the choices, times, offers and scaled rewards; not of labels, units or other columns."""
        digest = hashlib.sha256(repr((self.option.shape, self.rt is None, self.full_feedback)).encode())
        for values in (self.subject, self.option, self.choice, self.rt, self.reward, self.deadline):
            # Rounding, and one pattern of bits for NaN and for zero, make equal data hash alike.
            numbers = np.round(np.asarray(values, dtype=np.float64), 9) + 0.0
            digest.update(np.where(np.isnan(numbers), np.inf, numbers).astype("<f8").tobytes())
        return digest.hexdigest()

    def describe(self) -> dict[str, str]:
        """What was read, as the lines that printing shows."""
        answered = self.choice >= 0
        given = np.bincount(self.choice[answered], minlength=len(self.responses)) / max(int(answered.sum()), 1)
        last_option = np.maximum.reduceat(self.option.max(axis=1), self.starts[:-1])
        states = listed(self.arguments.get("state") or ())
        lines = {
            "subjects": f"{len(self.subjects):,} ({listed(self.subjects)})",
            "trials": f"{len(self):,} ({_span(np.diff(self.starts))} per subject)",
            "responses": listed((f"{name} {share:.0%}" for name, share in zip(self.responses, given, strict=True)), 10),
            "options": f"{_span(np.diff(last_option, prepend=-1))} per subject, "
            f"{_span((self.option >= 0).sum(axis=1))} on offer" + (states and f"; learned separately by {states}"),
            "misses": f"{(~answered).sum():,}"
            + (" (unscored)" if self.deadline is None else f" (scored at the deadline of {self.deadline:g} s)"),
            "times": "none (choices alone)",
        }
        if self.rt is not None:
            times = self.rt[np.isfinite(self.rt)]
            if len(times):
                lines["times"] = f"median {np.median(times):.3g} s, from {times.min():.3g} to {times.max():.3g} s"
            lines["unscored"] = (
                f"{answered.sum() - len(times):,} responses with no time, or at or under "
                f"{self.arguments.get('min_rt', 0):g} s (still learned from)"
            )
        values = np.unique(self.reward[np.isfinite(self.reward)]) * self.reward_scale
        shown = listed(f"{value:g}" for value in values) if len(values) <= 3 else _span(values)
        lines["rewards"] = f"{shown or 'none'}; reward scale {label(self.reward_scale)}"
        if self.full_feedback:
            lines["rewards"] += "; full feedback"
        if unrewarded := (answered & np.isnan(self.reward).all(axis=1)).sum():
            lines["rewards"] += f"; none shown after {unrewarded:,} responses"
        if skipped := len(self.table) - len(self):
            lines["other rows"] = f"{skipped:,} hold no trial, or dropped practice"
        return lines

    def __repr__(self) -> str:
        return "\n".join(["Trials", *(f"  {name:<12}{text}" for name, text in self.describe().items())])

    def _repr_html_(self) -> str:
        cell = 'style="text-align: left"'
        rows = (
            f"<tr><th {cell}>{name}</th><td {cell}>{escape(text)}</td></tr>" for name, text in self.describe().items()
        )
        # The classes keep a notebook from typesetting labels that contain dollar signs.
        return f'<table class="tex2jax_ignore mathjax_ignore"><caption>Trials</caption>{"".join(rows)}</table>'


def _span(values: NDArray[Any]) -> str:
    return " to ".join(f"{value:,.10g}" for value in np.unique([values.min(), values.max()]))

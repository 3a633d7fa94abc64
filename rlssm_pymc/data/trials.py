"""Checked trials, in the order in which each subject met them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray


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
        The keywords that `read_trials` was given, as plain JSON values.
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

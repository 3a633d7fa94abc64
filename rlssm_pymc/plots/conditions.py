"""Where each trial belongs in a figure: its condition, its place in learning, and which response counts as right."""

from collections.abc import Sequence
from numbers import Integral
from typing import NamedTuple

import numpy as np
import pandas as pd

from rlssm_pymc.data.cells import Codes, Floats, combine, encode, label, to_numbers
from rlssm_pymc.data.trials import Trials
from rlssm_pymc.errors import InputError
from rlssm_pymc.plots.statistics import group_means, mean_of_known

type By = str | Sequence[str] | None

ALL = "all"
MOST_CONDITIONS = 24
PRESENTATION = "Presentation of the options"


class Target(NamedTuple):
    """The response to count on each trial (-1 for none), and what to call it, the others, and its share."""

    response: Codes
    hit: str
    other: str
    share: str

    def outcome(self, choice: Codes) -> Codes:
        """0 for the target, 1 for another response, and -1 for a miss or a trial with no target."""
        return np.where((choice < 0) | (self.response < 0), -1, choice != self.response)


def conditions(trials: Trials, by: By) -> tuple[Codes, list[str]]:
    """Each trial's condition (-1 where a column is empty), and the conditions' labels."""
    codes, labels = np.zeros(len(trials), dtype=np.int64), [""]
    for name in _names(by):
        column = trials.column(name)
        if isinstance(column.dtype, pd.CategoricalDtype):
            own, levels = column.cat.codes.to_numpy(np.int64), [label(level) for level in column.cat.categories]
        else:
            own, levels = encode(column)
        known = (codes >= 0) & (own >= 0)
        used, codes[known] = np.unique(codes[known] * len(levels) + own[known], return_inverse=True)
        codes[~known] = -1
        if not 0 < len(used) <= MOST_CONDITIONS:
            raise InputError(
                f"`by={by!r}` makes {len(used):,} conditions, and a figure takes 1 to {MOST_CONDITIONS}. "
                "Choose another column, or group its values first, as with pandas.qcut."
            )
        labels = [f"{labels[code // len(levels)]}, {levels[code % len(levels)]}" for code in used]
    return codes, [text.removeprefix(", ") or ALL for text in labels]


def cells(trials: Trials, *factors: tuple[Codes, int]) -> tuple[Codes, tuple[int, ...]]:
    """Each trial's flat position in an array by subject and these (codes, size), or -1; and that array's shape."""
    cell = trials.subject
    for codes, size in factors:
        cell = np.where((cell < 0) | (codes < 0), -1, cell * size + codes)
    return cell, (len(trials.subjects), *(size for _, size in factors))


def condition_title(by: By, condition: str, separator: str = ", ") -> str:
    names = _names(by)
    levels = condition.split(", ", len(names) - 1)
    return separator.join(f"{name}: {level}" for name, level in zip(names, levels, strict=False))


def _names(by: By) -> list[str]:
    return [] if by is None else list(map(str, by)) if isinstance(by, list | tuple) else [str(by)]


def best(trials: Trials) -> Target:
    """The correct response; where that is not known, the option whose observed rewards were highest on average."""
    if trials.correct is not None and (trials.correct >= 0).any():
        return Target(trials.correct, "correct", "error", "Accuracy")
    paid = group_means(trials.option.ravel(), trials.reward.ravel(), len(trials.option_labels))
    offered = np.nan_to_num(np.where(trials.option >= 0, paid[trials.option], np.nan), nan=-np.inf)
    tied = np.isclose(offered, offered.max(axis=1, keepdims=True)).sum(axis=1) > 1
    return Target(np.where(tied, -1, offered.argmax(axis=1)), "best-paying", "other", "P(best-paying option)")


def positions(trials: Trials, x: str | None) -> Floats:
    """A numeric column, or how often each trial's options have been on offer, this trial included."""
    if x is None:
        counts = pd.Series(trials.option.ravel()).groupby(trials.option.ravel()).cumcount().to_numpy() + 1
        return mean_of_known(np.where(trials.option >= 0, counts.reshape(trials.option.shape), np.nan), axis=1)
    numbers, other = to_numbers(trials.column(x))
    if other.any() or np.isnan(numbers).all():
        raise InputError(f"`x={x!r}` must name a column of numbers. To split by its levels, use `by={x!r}`.")
    return numbers


def binned(x: Floats, bins: int, break_at_zero: bool = False) -> tuple[Codes, Floats]:
    """Each trial's bin, of about equal counts, and each bin's mean x. Equal values stay together."""
    if not isinstance(bins, Integral) or bins < 1 + break_at_zero:
        raise InputError(f"`bins` must be a whole number of at least {1 + break_at_zero}, not {bins!r}.")
    codes = np.full(len(x), -1)
    sides = [x < 0, x >= 0] if break_at_zero else [~np.isnan(x)]
    for side in sides:
        _, value, counts = np.unique(x[side], return_inverse=True, return_counts=True)
        if len(counts) > (own := bins // len(sides)):
            middle = (counts.cumsum() - counts / 2) / counts.sum()
            value = np.unique((middle * own).astype(int), return_inverse=True)[1][value]
        codes[side] = codes.max() + 1 + value
    return codes, group_means(codes, x, codes.max() + 1)


class Reversals(NamedTuple):
    """Presentations since the nearest reversal (NaN for options with none), and the option that was best before it."""

    since: Floats
    target: Target
    most: int  # in any one set of options


def reversals(trials: Trials) -> Reversals | None:
    """Find where the best of a set of options changes. None if it never does, or is not known."""
    if trials.correct is None:
        return None
    offer = combine(*np.sort(trials.option, axis=1).T)
    winner = pd.Series(trials.option[np.arange(len(trials)), trials.correct]).where(trials.correct >= 0)
    earlier = winner.groupby(offer).ffill().groupby(offer).shift()
    changed = winner.notna() & earlier.notna() & (winner != earlier)
    if not changed.any():
        return None
    count = winner.groupby(offer).cumcount()
    # A last change that the end of the trials cuts short would only take trials from the reversal before it.
    at = count.where(changed)
    before, left = at - at.groupby(offer).ffill().groupby(offer).shift(), count.groupby(offer).transform("max") - at
    changed &= ~((at == at.groupby(offer).transform("max")) & (left < before / 3))
    events = pd.DataFrame({"at": count, "loser": earlier}).where(changed).groupby(offer)
    last, following = events.ffill(), events.bfill()
    nearest = last.where(count - last["at"] < (following["at"] - count).fillna(np.inf), following)
    match = trials.option == nearest["loser"].to_numpy()[:, None]
    target = Target(np.where(match.any(axis=1), match.argmax(axis=1), -1), "best before", "other", "P(best before)")
    return Reversals((count - nearest["at"]).to_numpy(float), target, int(changed.groupby(offer).sum().max()))

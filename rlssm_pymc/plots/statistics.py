"""Statistics of many groups at once. A group's code is its position in the result; -1 and NaN are left out."""

import numpy as np
from numpy.typing import ArrayLike

from rlssm_pymc.data.cells import Codes, Floats

INTERVAL = (0.025, 0.975)


def ratio(above: ArrayLike, below: ArrayLike) -> Floats:
    """NaN where there is nothing to divide by."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(np.greater(below, 0), np.divide(above, below), np.nan)


def group_means(group: Codes, values: Floats, size: int) -> Floats:
    keep = (group >= 0) & ~np.isnan(values)
    return ratio(np.bincount(group[keep], values[keep], size), np.bincount(group[keep], minlength=size))


def group_quantiles(group: Codes, values: Floats, size: int, quantiles: ArrayLike) -> Floats:
    """As (group, quantile), for values that are not negative."""
    keep = (group >= 0) & ~np.isnan(values)
    group, values = group[keep], values[keep]
    # Complex keys or a second pass would be several times slower than moving each group to a range of its own.
    span = np.ceil(values.max(initial=0)) + 1.0
    counts = np.bincount(group, minlength=size)
    ascending = np.sort(group * span + values)
    return _interpolate(ascending, counts.cumsum() - counts, counts, quantiles) - np.arange(size)[:, None] * span


def group_skewness(group: Codes, values: Floats, size: int) -> Floats:
    centred = values - group_means(group, values, size)[group]
    squares = centred * centred
    variance = group_means(group, squares, size)
    return ratio(group_means(group, squares * centred, size), np.where(variance > 1e-12, variance**1.5, 0))


def mean_of_known(values: Floats, axis: int = 0) -> Floats:
    known = ~np.isnan(values)
    return ratio(np.where(known, values, 0).sum(axis=axis), known.sum(axis=axis))


def over_subjects(values: Floats) -> tuple[Floats, Floats, Codes]:
    """The mean over the first axis, its standard error, and the number of values."""
    mean, count = mean_of_known(values), (~np.isnan(values)).sum(axis=0)
    return mean, np.sqrt(ratio(mean_of_known((values - mean) ** 2), count - 1)), count


def over_draws(values: Floats) -> dict[str, Floats]:
    """The mean and the central 95% over the first axis, as flat columns of a table."""
    rows = np.sort(values.reshape(len(values), -1).T, axis=1)
    lower, upper = _interpolate(rows.ravel(), np.arange(len(rows)) * len(values), (~np.isnan(rows)).sum(1), INTERVAL).T
    return {"predicted": mean_of_known(rows, axis=1), "lower": lower, "upper": upper}


def _interpolate(ascending: Floats, starts: Codes, counts: Codes, quantiles: ArrayLike) -> Floats:
    if not len(ascending):
        return np.full((len(counts), np.size(quantiles)), np.nan)
    position = (counts[:, None] - 1) * np.asarray(quantiles)
    below, above = (ascending.take(starts[:, None] + f(position).astype(int), mode="clip") for f in (np.floor, np.ceil))
    return np.where(counts[:, None] > 0, below + (above - below) * (position % 1), np.nan)

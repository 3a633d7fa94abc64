"""Every subject's response-time distribution on one sheet.

All of the small panels are drawn in a single Axes, as hundreds of real ones would take a minute.
"""

from collections.abc import Iterable
from math import ceil, sqrt
from typing import Any, Literal

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from rlssm_pymc.data.cells import Floats, label
from rlssm_pymc.errors import InputError, unknown_name
from rlssm_pymc.plots import grid, sources, style
from rlssm_pymc.plots.conditions import By
from rlssm_pymc.plots.distributions import TIME_LABEL, distribution_table, timed
from rlssm_pymc.plots.sources import Fits
from rlssm_pymc.plots.time_bins import edges_around

KINDS = ("cdf", "density")
_FILLED = (0.88, 0.76)  # of a panel's width and height; the rest is for gaps and its label
_DATA: list[dict[str, Any]] = [
    {"color": style.INK, "linewidth": 0.9, "linestyle": dashes, "marker": ""} for dashes in ("-", (0, (1.5, 1)))
]


@style.plot
def plot_subject_distributions(
    fits: Fits,
    by: By = None,
    *,
    kind: Literal["cdf", "density"] = "cdf",
    subjects: Iterable[object] | None = None,
    bins: int = 24,
    draws: int = 100,
    closed_loop: bool = False,
    seed: int | None = 0,
) -> Figure:
    """A small panel for each subject and condition, with the defective CDFs or densities.

    `subjects` picks some by their labels. The other arguments are those of `distribution_table`, which gives these
    numbers with ``by_subject=True``. A single model is drawn with its central 95%, and several as their means.
    """
    if kind not in KINDS:
        raise unknown_name("kind", kind, KINDS)
    named = timed(fits)
    if len({fit.model.trials.fingerprint for fit in named.values()}) > 1:
        raise InputError("These fits are of different trials, so their subjects cannot share panels. Plot each alone.")
    table = distribution_table(named, by, by_subject=True, bins=bins, draws=draws, closed_loop=closed_loop, seed=seed)
    edges = edges_around(table.loc[table["measure"] == "density", "rt"].unique())
    table, bins, end = table[table["measure"] == kind], len(edges) - 1, edges[-1]
    values = table[["observed", "predicted", "lower", "upper"]].to_numpy().T.reshape(4, len(named), -1, 2, bins)
    cells = table.iloc[: values[0, 0].size : 2 * bins]
    picked = _picked(cells["subject"], subjects)
    cells, values = cells[picked], values[:, :, picked]

    count, levels = len(cells), cells["condition"].nunique()
    columns = min(count, max(7, ceil(sqrt(count) * 0.65)))
    columns -= columns % levels if columns > levels else 0
    rows, width = ceil(count / columns), min(2.4, max(1.0, 8.4 / columns))
    hit, other = table["outcome"].unique()[:2]
    if kind == "cdf":
        legend: list[grid.Entry] = [(grid.points(**_DATA[i]), f"Data, {name}") for i, name in enumerate([hit, other])]
    else:
        legend = [(Patch(color=style.PALE), f"Data ({hit} above the line, {other} below)")]
    lines = [(grid.points(marker="", **style.line(index)), name) for index, name in enumerate(named)]
    legend += lines if len(named) > 1 else [(grid.predictions(1)[0], f"{next(iter(named))}, 95% of predictions")]
    size = (columns * width, rows * width * 0.8)
    sheet = grid.Grid(1, 1, panel=size, title=0.1, legend=legend, unconverged=sources.unconverged(named))
    axes = sheet.axes(0, 0)

    row, column = np.divmod(np.arange(count), columns)
    x = table["rt"].to_numpy()[:bins] / end * _FILLED[0]
    base, y = _heights(values, kind, len(named) == 1)
    floor = (rows - 1 - row)[:, None, None]
    _draw(axes, column[:, None, None], x, floor + y, floor + base, kind)
    for left, bottom, subject, condition in zip(column, floor.flat, cells["subject"], cells["condition"], strict=True):
        title = grid.shorten(f"{subject}, {condition}" if by else subject, int(width * 14))
        title = f"Subject {title}" if title.isdigit() and len(title) < 6 else title  # not to be read as a tick
        axes.text(left + _FILLED[0] / 2, bottom + _FILLED[1] + 0.03, title, fontsize=style.FONT_SIZE - 2, ha="center")

    candidates = MaxNLocator(3, steps=[1, 2, 5, 10]).tick_values(0, end)
    ticks = np.array([tick for tick in candidates if 0 <= tick <= end * 0.95])
    places = np.arange(columns)[:, None] + ticks / end * _FILLED[0]
    axes.set_xticks(places.ravel(), [f"{tick:g}" for tick in ticks] * columns)
    y_label = "Cumulative\nshare, 0 to 1" if kind == "cdf" else "Density, scaled\nto each panel"
    axes.set(xlim=(-0.03, columns), ylim=(-0.05, rows), yticks=[], xlabel=TIME_LABEL, ylabel=y_label, frame_on=False)
    return sheet.figure


def _picked(shown: pd.Series, subjects: Iterable[object] | None) -> np.ndarray:
    labels = shown.map(label)
    if subjects is None:
        return np.ones(len(shown), bool)
    wanted = [label(subject) for subject in (subjects if pd.api.types.is_list_like(subjects) else [subjects])]
    for subject in set(wanted).difference(labels):
        raise unknown_name("subject", subject, labels.unique())
    if not wanted:
        raise InputError("`subjects` is empty. Name at least one, or leave it out to show them all.")
    return labels.isin(wanted).to_numpy()


def _heights(values: Floats, kind: str, with_band: bool) -> tuple[Any, Floats]:
    """Where zero and the values lie within each panel."""
    if kind == "cdf":
        return 0.0, values * _FILLED[1]
    above, below = np.nanmax(values[: 4 if with_band else 2], axis=(0, 1, 4), keepdims=True)[0, 0].swapaxes(0, 1)
    scale = (_FILLED[1] / np.maximum(above + below, 1e-9))[..., None]
    base = below[..., None] * scale
    return base, base + values * np.array([[1], [-1]]) * scale


def _draw(axes: Axes, left: Any, within: Floats, y: Floats, base: Floats, kind: str) -> None:
    """`within` is the bins' distance from a panel's left.

    `y` is (observed, predicted, lower and upper; model; panel; outcome; bin).
    """

    def paths(xs: Any, ys: Any) -> Any:
        pairs = np.stack(np.broadcast_arrays(xs, ys), axis=-1)
        return pairs.reshape(-1, *pairs.shape[-2:])

    def joined(xs: Any, ys: Any) -> Any:  # one broken line is drawn and stored much faster than many whole ones
        return np.pad(paths(xs, ys), ((0, 0), (0, 1), (0, 0)), constant_values=np.nan).reshape(-1, 2).T

    x, (observed, predicted, lower, upper) = left + within, y
    axes.plot(*joined(left + np.array([0, _FILLED[0]]), base), color=style.GREY, linewidth=0.5)
    if kind == "cdf":
        axes.plot(*joined(left, base + np.array([0, _FILLED[1]])), color=style.GREY, linewidth=0.5)
        for side, look in enumerate(_DATA):
            axes.plot(*joined(x[:, 0], observed[0, :, side]), zorder=3, **look)
    else:
        edges = left + edges_around(within).repeat(2)
        ends = np.broadcast_to(base, (len(x), 2, 1))
        tops = np.concatenate([ends, observed[0].repeat(2, axis=-1), ends], axis=-1)
        axes.add_collection(PolyCollection(paths(edges, tops), color=style.PALE, linewidth=0), autolim=False)
    if len(predicted) == 1:
        outline = paths(np.concatenate([x, x[..., ::-1]], -1), np.concatenate([lower[0], upper[0, ..., ::-1]], -1))
        band = PolyCollection(outline, color=style.colour(0), alpha=style.BAND_ALPHA, linewidth=0)
        axes.add_collection(band, autolim=False)
    for index, means in enumerate(predicted):
        axes.plot(*joined(x, means), linewidth=0.9, **style.line(index))

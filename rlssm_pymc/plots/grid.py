"""Panels under a legend, laid out in inches. Matplotlib's layout engines would take longer than the drawing."""

import textwrap
from collections.abc import Collection, Iterable, Sequence
from math import ceil
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, Polygon
from matplotlib.ticker import MaxNLocator

from rlssm_pymc.data.cells import Floats, listed
from rlssm_pymc.plots import style

type Entry = tuple[Any, str]

CHARACTER = 0.078  # inches, a little over the mean width
LINE = 0.19
MOST_COLUMNS = 4
_NARROWEST = 4.6
_UNDER_TICKS = 0.27
_MOST_LABELLED = 60  # subjects


class Grid:
    """A figure with room for `rows` × `columns` panels.

    Parameters
    ----------
    panel, gap
        Width and height of a panel, and of the space between two.
    legend
        Handles and their labels, shown above the panels.
    unconverged
        Names of fits to warn of, across the top.
    block
        Rows come in blocks of this many, with room for axis labels and titles between blocks.
    """

    def __init__(
        self,
        rows: int,
        columns: int,
        *,
        panel: tuple[float, float] = (1.95, 1.45),
        gap: tuple[float, float] = (0.2, 0.2),
        left: float = 0.75,
        bottom: float = 0.55,
        title: float = 0.45,
        legend: Sequence[Entry] = (),
        unconverged: Sequence[str] = (),
        block: int = 1,
    ) -> None:
        around = left + (columns - 1) * gap[0] + 0.2
        width = max(around + columns * panel[0], _NARROWEST)
        self.panel = ((width - around) / columns, panel[1])
        self._gap, self._left, self._block, self._between = gap, left, block, bottom + title - gap[1]

        names = listed(shorten(name, 30) for name in unconverged)
        warning = wrap(f"NOT CONVERGED: {names}. Do not trust these results.", width * 0.85, 8) if unconverged else ""
        labels = [shorten(label, int((width - 0.9) / CHARACTER)) for _, label in legend]
        per_row = _entries_per_row(labels, width)
        banner = LINE * len(warning.splitlines()) + 0.2 if warning else 0.04
        self._top = banner + LINE * ceil(len(labels) / per_row) + title
        height = self._offset(rows - 1) + panel[1] + bottom

        self.figure: Figure = style.Chart(figsize=(width, height))
        if warning:
            box = {"facecolor": style.ALARM, "edgecolor": "none", "pad": 4}
            self.figure.text(
                0.5, 1 - 0.1 / height, warning, ha="center", va="top", color="white", weight="bold", bbox=box
            )
        if legend:
            self.figure.legend(
                [handle for handle, _ in legend],
                labels,
                loc="upper center",
                bbox_to_anchor=(0.5, 1 - banner / height),
                ncols=per_row,
                borderaxespad=0,
                labelspacing=0.4,
                columnspacing=1.4,
                handletextpad=0.5,
            )

    def _offset(self, row: int) -> float:
        return self._top + row * (self.panel[1] + self._gap[1]) + row // self._block * self._between

    def axes(self, row: int, column: int, title: str = "", **keywords: Any) -> Axes:
        """Add the panel at this place. `keywords` go to `Figure.add_axes`."""
        (width, height), (across, down) = self.figure.get_size_inches(), self.panel
        left = self._left + column * (across + self._gap[0])
        box = (left / width, 1 - (self._offset(row) + down) / height, across / width, down / height)
        axes = self.figure.add_axes(box, **keywords)
        axes.tick_params(labelsize=style.FONT_SIZE - 1, length=3)
        for axis, inches in ((axes.xaxis, across / 1.6), (axes.yaxis, down)):
            axis.set_major_locator(MaxNLocator(min(round(inches * 3) + 1, 8), steps=[1, 2, 5, 10]))
        if title:
            axes.set_title(wrap(title, across))
        return axes


def columns_for(count: int, run: int = 1) -> int:
    """How many panels to put side by side, so that rows come out about equally full and no `run` of them is split."""
    if run > MOST_COLUMNS:
        return columns_for(run)
    runs = ceil(count / run)
    return ceil(runs / ceil(runs / (MOST_COLUMNS // run))) * run


def wrapped(count: int, **keywords: Any) -> Grid:
    """A grid for this many panels, in `columns_for(count)` columns."""
    columns = columns_for(count)
    return Grid(ceil(count / columns), columns, **keywords)


def stacks(
    titles: Sequence[str], x_label: str, y_labels: Sequence[str], run: int = 1, **keywords: Any
) -> tuple[Figure, list[list[Axes]]]:
    """For each title, a stack with one panel per y label. Panels with one y label share its scale."""
    columns, depth = columns_for(len(titles), run), len(y_labels)
    keywords.setdefault("panel", (2.6 if columns <= 2 else 1.95, 1.55))
    x_label = wrap(x_label, keywords["panel"][0] + 0.25)
    title_lines = max(len(wrap(title, keywords["panel"][0]).splitlines()) for title in titles)
    keywords |= {"title": 0.18 + LINE * title_lines, "bottom": 0.55 + LINE * x_label.count("\n")}
    sheet = Grid(ceil(len(titles) / columns) * depth, columns, block=depth, **keywords)
    made: list[list[Axes]] = []
    for index, title in enumerate(titles):
        block, column = divmod(index, columns)
        made.append(stack := [])
        for row, y_label in enumerate(y_labels):
            shared = {"sharex": made[0][0] if index or row else None, "sharey": made[0][row] if index else None}
            axes = sheet.axes(block * depth + row, column, "" if row else title, **shared)
            axes.tick_params(labelleft=not column, labelbottom=row == depth - 1)
            axes.set_ylabel("" if column else y_label)
            # A label with no fixed place, even an empty one, has all ticks laid out once more.
            axes.xaxis.set_label_coords(0.5, -_UNDER_TICKS / sheet.panel[1])
            if column:
                axes.yaxis.set_label_coords(0, 0.5)
            stack.append(axes)
        stack[-1].set_xlabel(x_label)
    return sheet.figure, made


def subject_labels(subjects: Collection[object]) -> list[str]:
    """Empty where there are too many to read."""
    return [shorten(subject, 16) for subject in subjects] if len(subjects) <= _MOST_LABELLED else []


def shorten(text: object, most: int) -> str:
    """One line of at most this many characters. It is cut in the middle, as labels often differ at the end."""
    text = " ".join(str(text).split())
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-((most - 1) // 2) :]}"


def wrap(text: str, inches: float, lines: int = 2) -> str:
    """Break a text into at most this many lines. One that has breaks of its own keeps them."""
    width, parts = int(inches / CHARACTER), text.splitlines()
    if len(parts) == 1:
        parts = textwrap.wrap(text, width)
        parts[lines - 1 :] = [" ".join(parts[lines - 1 :])]
    return "\n".join(shorten(part, width) for part in parts if part)


def points(**keywords: Any) -> Line2D:
    """A legend's handle for markers."""
    keywords = {"linestyle": "", "marker": "o", "color": style.INK} | keywords
    return Line2D([], [], **keywords)


def band(**look: Any) -> tuple[Artist, Artist]:
    """A legend's handle for a line in its band."""
    return Patch(color=look["color"], alpha=style.BAND_ALPHA, linewidth=0), Line2D([], [], **look)


def predictions(models: int) -> Entry:
    """The legend's entry for predictive bands. Where each model has its colour, the titles name them."""
    return band(color=style.colour(0) if models == 1 else style.GREY), "Model, 95% of predictions"


def markers(names: Iterable[str], **keywords: Any) -> list[Entry]:
    return [(points(markersize=5, **style.mark(index) | keywords), name) for index, name in enumerate(names)]


def draw_band(axes: Axes, x: Floats, values: Any, index: int, **keywords: Any) -> None:
    """`values` are the middle, and the lower and upper edge."""
    middle, lower, upper = values
    if len(x) == 1:  # neither a line nor a band would show
        axes.vlines(x, lower, upper, color=style.colour(index), alpha=style.BAND_ALPHA, linewidth=8)
        keywords |= {"marker": "_", "markersize": 8}
    # `fill_between` would take several times longer.
    outline = np.column_stack([np.concatenate([x, x[::-1]]), np.concatenate([lower, upper[::-1]])])
    if len(outline := outline[~np.isnan(outline[:, 1])]):
        axes.add_artist(Polygon(outline, color=style.colour(index), alpha=style.BAND_ALPHA, linewidth=0))
        axes.update_datalim(outline)
    axes.plot(x, middle, color=style.colour(index), **keywords)


def _entries_per_row(labels: Sequence[str], inches: float) -> int:
    for rows in range(1, len(labels)):
        widths = [max(map(len, labels[start : start + rows])) for start in range(0, len(labels), rows)]
        if sum(widths) * CHARACTER + 0.5 * len(widths) <= inches and len(labels) % rows in (0, rows - 1):
            return len(widths)
    return 1

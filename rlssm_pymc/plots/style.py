"""What all figures share: colours, type, and how they reach the screen."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure

# Okabe and Ito's palette, which stays distinct under colour blindness. Markers differ too, for print in grey.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#999933")
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*")
INK, GREY, PALE, ALARM = "#1a1a1a", "#8c8c8c", "#d9d9d9", "#b03a00"
BAND_ALPHA = 0.3
FONT_SIZE = 9

_RC: dict[Any, Any] = {
    "text.parse_math": False,  # labels come from users' tables
    "text.usetex": False,
    "axes.formatter.use_mathtext": False,
    "axes.formatter.useoffset": False,
    "font.size": FONT_SIZE,
    "axes.titlesize": FONT_SIZE + 1,
    "axes.labelsize": FONT_SIZE,
    "legend.fontsize": FONT_SIZE,
    "legend.frameon": False,
    "axes.titley": 1.0,  # a fixed place spares measuring every axis
    "axes.spines.top": False,
    "axes.spines.right": False,
    "lines.linewidth": 1.3,
    "lines.markersize": 3.5,
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
}


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def mark(index: int) -> dict[str, Any]:
    """A series' colour and marker, with no line."""
    return {"color": colour(index), "marker": MARKERS[index % len(MARKERS)], "linestyle": ""}


def line(index: int) -> dict[str, Any]:
    """A series' colour, with dashes once the colours have run out."""
    return {"color": colour(index), "linestyle": ("-", "--", ":", "-.")[index // len(COLOURS) % 4]}


class Chart(Figure):
    """A figure that a notebook shows once, whether or not it is the cell's value."""

    def _repr_mimebundle_(self, **_: object) -> None:
        from matplotlib import pyplot

        # It is being shown now, so the inline backend must not show it again when the cell ends.
        if "inline" in mpl.get_backend():
            pyplot.close(self)


def plot[**P](draw: Callable[P, Figure]) -> Callable[P, Figure]:
    """Make a function draw in the shared style, and hand its figure to pyplot so that `plt.show()` finds it."""

    @wraps(draw)
    def shown(*args: P.args, **kwargs: P.kwargs) -> Figure:
        from matplotlib import pyplot

        # pyplot comes after the style has ended, which would undo the settings that a backend makes as it starts.
        return pyplot.figure(off_screen(shown, *args, **kwargs))

    return shown


def off_screen[**P](function: Callable[P, Figure], /, *args: P.args, **kwargs: P.kwargs) -> Figure:
    """Call a `plot` function without pyplot: no window opens, and nothing needs closing."""
    with mpl.rc_context(_RC):
        return function.__wrapped__(*args, **kwargs)  # type: ignore[attr-defined]

"""Parameter recovery, model recovery and calibration."""

import numpy as np
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from rlssm_pymc.errors import InputError
from rlssm_pymc.plots import grid, style
from rlssm_pymc.studies.recovery.results import FAILED, Calibration, ModelRecovery, ParameterRecovery, Study

_MOST_INTERVALS = 100  # in a panel; more would hide the points


@style.plot
def plot_recovery(study: Study) -> Figure:
    """Draw what `recover` returned.

    Parameter recovery has a panel of true against recovered values for each row of ``study.summary()``. Model
    recovery shows ``study.confusion()`` by data set and by subject. Calibration shows ``study.ecdf()`` as its
    distance from uniform: a curve that leaves its band fails.
    """
    match study:
        case ParameterRecovery():
            return _parameters(study)
        case ModelRecovery():
            return _models(study)
        case Calibration():
            return _calibration(study)
    raise InputError(f"plot_recovery takes what `recover` returns, not {type(study).__name__}.")


def _warning(study: Study) -> list[str]:
    status = study.fits["status"]
    bad, failed = (status != "converged").sum(), (status == FAILED).sum()
    return [f"{bad} of {len(status)} fits" + f" ({failed} failed)" * bool(failed)] * bool(bad)


def _parameters(study: ParameterRecovery) -> Figure:
    summary, panels = study.summary(), study.table.groupby(["level", "name"], sort=False)
    sheet = grid.wrapped(
        panels.ngroups,
        panel=(1.65, 1.65),
        gap=(0.6, 0),
        title=0.6,
        legend=[(grid.points(color=style.colour(0)), "Posterior median")],
        unconverged=_warning(study),
    )
    for position, (key, rows) in enumerate(panels):
        row, column = divmod(position, grid.columns_for(panels.ngroups))
        axes = sheet.axes(row, column, xlabel="True", ylabel="" if column else "Recovered")
        r, rmse, coverage = summary.loc[key, ["r", "rmse", "coverage"]]
        figures = f"r {r:.2f}, " * bool(np.isfinite(r)) + f"RMSE {rmse:.2g}\n{coverage:.0%} within 95% interval"
        axes.set_title(grid.shorten(key[1], 24), pad=27)
        axes.text(0.5, 1.02, figures, transform=axes.transAxes, ha="center", va="bottom", size=style.FONT_SIZE - 1)
        colour = style.colour(0), float(np.clip(8 / len(rows) ** 0.5, 0.15, 0.9))
        if len(rows) <= _MOST_INTERVALS:
            axes.vlines(rows["true"], rows["lower"], rows["upper"], color=style.PALE, linewidth=0.8)
        axes.plot(rows["true"], rows["estimate"], "o", markersize=3, markeredgewidth=0, color=colour)
        low, high = min(axes.get_xlim()[0], axes.get_ylim()[0]), max(axes.get_xlim()[1], axes.get_ylim()[1])
        axes.plot([low, high], [low, high], color=style.INK, linewidth=0.7)
        axes.set(xlim=(low, high), ylim=(low, high))
    return sheet.figure


def _models(study: ModelRecovery) -> Figure:
    tables = {"Data sets won": study.confusion(), "Subjects won": study.confusion("subject")}
    count, widest = len(study.confusion()), max(table.shape[1] for table in tables.values())
    longest = grid.CHARACTER * max(len(grid.shorten(name, 20)) for table in tables.values() for name in table)
    side = max(0.5, 1.8 / count)
    slanted = longest > side - 0.1
    sheet = grid.Grid(
        1,
        2,
        panel=(side * widest, side * count),
        gap=(0.4, 0),
        left=0.55 + longest,
        bottom=0.55 + slanted * 0.7 * longest,
        unconverged=_warning(study),
    )
    shades = LinearSegmentedColormap.from_list("share", ["white", style.colour(0)])
    for column, (title, counts) in enumerate(tables.items()):
        axes = sheet.axes(0, column, title, xlabel="Best by BPIC", ylabel="" if column else "Generating model")
        shares = counts.div(counts.sum(axis=1), axis=0).to_numpy()
        axes.imshow(shares, cmap=shades, vmin=0, vmax=1, aspect="auto")
        for (y, x), share in np.ndenumerate(shares):
            ink = "white" if share > 0.7 else style.INK
            axes.text(x, y, f"{counts.iat[y, x]:,}\n{share:.0%}", ha="center", va="center", color=ink)
        names = [grid.shorten(name, 20) for name in counts]
        slant = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
        axes.set_xticks(range(len(names)), names, **slant)  # type: ignore[arg-type]
        axes.set_yticks(range(count), [""] * count if column else names[:count])
    return sheet.figure


def _calibration(study: Calibration) -> Figure:
    passed, curves = study.summary()["passed"], study.ecdf().groupby(["level", "name"], sort=False)
    legend = [(Patch(color=style.PALE), "95% band over all panels together")]
    titles = [f"{name}, subject" if level == "subject" else name for level, name in passed.index]
    titles = [title if ok else f"{title}: fails" for title, ok in zip(titles, passed, strict=True)]
    figure, stacks = grid.stacks(
        titles,
        "Rank of the true value",
        ["ECDF − uniform"],
        panel=(1.8, 1.1),
        legend=legend,
        unconverged=_warning(study),
    )
    for (axes,), (_, curve), ok in zip(stacks, curves, passed, strict=True):
        x = np.pad(curve["position"], 1, constant_values=(0, 1))
        ecdf, lower, upper = (np.pad(curve[name] - curve["position"], 1) for name in ("ecdf", "lower", "upper"))
        axes.fill_between(x, lower, upper, color=style.PALE, linewidth=0)
        axes.plot(x, ecdf, color=style.colour(0) if ok else style.ALARM)
        axes.set_xticks([0, 0.5, 1], ["0", "0.5", "1"])
    return figure

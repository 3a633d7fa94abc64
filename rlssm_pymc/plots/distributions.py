"""Response-time distributions, observed and predicted: defective CDFs and densities, and skewness."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter

from rlssm_pymc.data.cells import Codes, Floats
from rlssm_pymc.errors import InputError
from rlssm_pymc.fitting.result import Fit
from rlssm_pymc.plots import grid, sources, style
from rlssm_pymc.plots.checks import lay_out
from rlssm_pymc.plots.conditions import By, best, cells, conditions
from rlssm_pymc.plots.sources import Fits, Simulations
from rlssm_pymc.plots.statistics import group_skewness, mean_of_known, ratio
from rlssm_pymc.plots.time_bins import covered, edges_around, time_bins

TIME_LABEL = "Response time (s)"
_MARKED = 15  # points on an observed CDF
_DIAGONAL: dict[str, Any] = {"color": style.INK, "linestyle": "--", "linewidth": 0.8, "marker": ""}


def distribution_table(
    fits: Fits,
    by: By = None,
    *,
    by_subject: bool = False,
    bins: int = 45,
    draws: int = 100,
    closed_loop: bool = False,
    seed: int | None = 0,
) -> pd.DataFrame:
    """Defective distributions of the response times: those of correct responses and errors together add up to 1.

    Parameters
    ----------
    fits
        A fit of a model of response times, or a dict of them by name.
    by
        A column, or several, whose levels get a distribution each.
    by_subject
        Whether to keep the subjects apart. Otherwise their distributions are averaged.
    bins
        About how many equal bins lie between 0 and the 99.5th percentile of the observed times. Where times were
        recorded in screen frames or other coarse ticks, each bin holds a whole number of them.
    draws, closed_loop, seed
        As in `predict`.

    Returns
    -------
    pandas.DataFrame
        A row for each `model`, (`subject`,) `condition`, `outcome`, `measure` and `rt`, which is a bin's end for
        ``cdf`` and its centre for ``density``. `predicted` is the mean over simulated data sets, and `lower` and
        `upper` bound their central 95%.
    """
    if not isinstance(bins, Integral) or bins < 2:
        raise InputError(f"`bins` must be a whole number of at least 2, not {bins!r}.")
    named = timed(fits)
    edges = time_bins(max((sources.observed(fit.model.trials)[1] for fit in named.values()), key=covered), int(bins))
    bins, step = len(edges) - 1, edges[1] - edges[0]

    def table_of(fit: Fit) -> pd.DataFrame:
        trials, target = fit.model.trials, best(fit.model.trials)
        condition, labels = conditions(trials, by)
        shape = (len(trials.subjects), len(labels), 2, bins + 1)
        first = (trials.subject * len(labels) + condition) * 2

        def distribution(choice: Codes, rt: Floats) -> Floats:
            outcome = target.outcome(choice)
            keep = (outcome >= 0) & (condition >= 0) & ~np.isnan(rt)
            cell = (first + outcome)[keep] * (bins + 1) + np.minimum((rt[keep] - edges[0]) / step, bins).astype(int)
            counts = np.bincount(cell, minlength=np.prod(shape)).reshape(shape)
            shares = ratio(counts[..., :-1], counts.sum(axis=(2, 3), keepdims=True))
            shares = shares if by_subject else mean_of_known(shares)
            return np.stack([shares.cumsum(axis=-1), shares / step], axis=-2)

        subjects = {"subject": trials.subjects} if by_subject else {}
        outcomes = [target.hit, target.other]
        table = sources.product(
            **subjects, condition=labels, outcome=outcomes, measure=["cdf", "density"], rt=range(bins)
        )
        table["rt"] = edges[table["rt"]] + np.where(table["measure"] == "cdf", step, step / 2)
        return _compared(table, fit, distribution, Simulations(draws, closed_loop, seed))

    return sources.stacked(named, table_of)


def skewness_table(
    fits: Fits, by: By = None, *, draws: int = 100, closed_loop: bool = False, seed: int | None = 0
) -> pd.DataFrame:
    """The skewness of all response times of each `model`, `subject` and `condition`.

    Predicted times beyond the slowest observed one are left out: most tasks stop waiting at some point, and a
    single such time would decide the skewness. The arguments and the other columns are as in `distribution_table`.
    """

    def table_of(fit: Fit) -> pd.DataFrame:
        trials = fit.model.trials
        condition, labels = conditions(trials, by)
        cell, _ = cells(trials, (condition, len(labels)))
        table = sources.product(subject=trials.subjects, condition=labels)
        slowest = np.nanmax(sources.observed(trials)[1])

        def skewness(_: Codes, rt: Floats) -> Floats:
            return group_skewness(np.where(rt <= slowest, cell, -1), rt, len(table))

        return _compared(table, fit, skewness, Simulations(draws, closed_loop, seed))

    return sources.stacked(timed(fits), table_of)


@style.plot
def plot_distributions(
    fits: Fits, by: By = None, *, bins: int = 45, draws: int = 100, closed_loop: bool = False, seed: int | None = 0
) -> Figure:
    """Defective CDFs and densities, averaged over subjects. The errors' density hangs below the axis.

    There is a column for each model and condition. See `distribution_table` for the arguments.
    """
    table = distribution_table(fits, by, bins=bins, draws=draws, closed_loop=closed_loop, seed=seed)
    named, (hit, other) = timed(fits), table["outcome"].unique()[:2]
    legend = [
        (grid.points(), f"Data, {hit}"),
        (grid.points(markerfacecolor="white"), f"Data, {other}"),
        (Patch(color=style.PALE), f"Data ({hit} above zero, {other} below)"),
        grid.predictions(len(named)),
    ]
    figure, checks = lay_out(table, named, by, TIME_LABEL, ["Cumulative share", "Density (1/s)"], legend=legend)
    for (cdf, density), rows, model in checks:
        values = rows[["rt", "observed", "predicted", "lower", "upper"]].to_numpy().T.reshape(5, 2, 2, -1)
        for side in (0, 1):
            _draw_cdf(cdf, values[:, side, 0], model, "white" if side else style.INK)
            _draw_density(density, values[:, side, 1], model, -1 if side else 1)
        density.axhline(0, color=style.GREY, linewidth=0.5, zorder=1)
    cdf.set(xlim=(0, None), ylim=(-0.03, 1.03))
    density.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{abs(value):g}"))
    return figure


@style.plot
def plot_skewness(
    fits: Fits, by: By = None, *, draws: int = 100, closed_loop: bool = False, seed: int | None = 0
) -> Figure:
    """Each subject's predicted skewness against the observed one. See `distribution_table` for the arguments."""
    table = skewness_table(fits, by, draws=draws, closed_loop=closed_loop, seed=seed)
    named, crowded = timed(fits), table["subject"].nunique() > 100
    legend = [(grid.points(linestyle="-"), "A subject, 95% of predictions"), (grid.points(**_DIAGONAL), "Equal")]
    figure, checks = lay_out(
        table, named, by, "Observed skewness", ["Predicted skewness"], panel=(1.95, 1.95), legend=legend
    )
    for (axes,), rows, model in checks:
        colour, alpha = style.colour(model), 0.1 if crowded else style.BAND_ALPHA
        axes.vlines(rows["observed"], rows["lower"], rows["upper"], linewidth=0.8, color=colour, alpha=alpha)
        axes.plot(rows["observed"], rows["predicted"], "o", color=colour, markersize=2 if crowded else 3.5)
        axes.axline((1, 1), slope=1, **_DIAGONAL)
    return figure


def timed(fits: Fits) -> Mapping[str, Fit]:
    """The fits by name, once each is known to predict response times."""
    named = sources.named(fits)
    for name, fit in named.items():
        if not sources.has_times(fit):
            raise InputError(f"{name!r} models choices alone, so it predicts no response times. Leave it out.")
    return named


def _compared(table: pd.DataFrame, fit: Fit, statistic: sources.Statistic, simulations: Simulations) -> pd.DataFrame:
    observed = statistic(*sources.observed(fit.model.trials)).ravel()
    return table.assign(observed=observed, **sources.predicted(fit, statistic, simulations)).dropna(subset="observed")


def _draw_cdf(axes: Axes, values: Floats, model: int, face: str) -> None:
    grid.draw_band(axes, values[0], values[2:], model)
    marked = values[:2, :: -max(1, values.shape[1] // _MARKED)]
    axes.plot(*marked, "o", color=style.INK, markerfacecolor=face, markersize=3, zorder=3)


def _draw_density(axes: Axes, values: Floats, model: int, sign: int) -> None:
    centres = values[0]
    axes.stairs(sign * values[1], edges_around(centres), fill=True, color=style.PALE, zorder=0)
    grid.draw_band(axes, centres, sign * values[2:], model)

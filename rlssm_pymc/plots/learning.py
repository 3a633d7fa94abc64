"""Learning curves: choices and response times over trials, observed and predicted."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rlssm_pymc.data.cells import Codes, Floats
from rlssm_pymc.data.trials import Trials
from rlssm_pymc.errors import InputError
from rlssm_pymc.fitting.result import Fit
from rlssm_pymc.plots import grid, sources, style
from rlssm_pymc.plots.checks import lay_out
from rlssm_pymc.plots.conditions import (
    ALL,
    PRESENTATION,
    By,
    Target,
    best,
    binned,
    cells,
    conditions,
    positions,
    reversals,
)
from rlssm_pymc.plots.sources import Fits, Simulations
from rlssm_pymc.plots.statistics import group_means, group_quantiles, mean_of_known, over_subjects

type Quantiles = Sequence[float] | None

QUANTILES = (0.1, 0.5, 0.9)


def learning_curve_table(
    fits: Fits | Trials,
    by: By = None,
    *,
    x: str | None = None,
    bins: int = 10,
    quantiles: Quantiles = QUANTILES,
    draws: int = 100,
    closed_loop: bool = False,
    seed: int | None = 0,
) -> pd.DataFrame:
    """Accuracy and response times in bins of trials, found for each subject and then averaged.

    Parameters
    ----------
    fits
        A fit, a dict of fits by name, or trials alone.
    by
        A column, or several, whose levels get a curve each.
    x
        A numeric column to bin. By default, how often the trial's options have been on offer.
    bins
        The most bins to make. They hold about equally many trials.
    quantiles
        Of the response times. None gives their mean.
    draws, closed_loop, seed
        As in `predict`.

    Returns
    -------
    pandas.DataFrame
        A row for each `model`, `condition`, `bin` (at `x`), `outcome` and `measure` (``share``, ``rt_10``, ...).
        `observed` is the mean of `subjects` values, with its standard error in `observed_se`. `predicted` is the
        mean over simulated data sets, and `lower` and `upper` bound their central 95%.
    """

    def table_of(source: Fit | Trials) -> pd.DataFrame:
        trials = sources.trials_of(source)
        place = binned(positions(trials, x), bins)
        return _curves(source, by, place, best(trials), True, quantiles, Simulations(draws, closed_loop, seed))

    return sources.stacked(sources.named(fits, Trials), table_of)


def reversal_curve_table(
    fits: Fits | Trials,
    by: By = None,
    *,
    x: str | None = None,
    bins: int = 32,
    quantiles: Quantiles = QUANTILES,
    draws: int = 100,
    closed_loop: bool = False,
    seed: int | None = 0,
) -> pd.DataFrame:
    """The share of choices of the option that was best before a reversal, and the times of all responses.

    A reversal is where the best of a set of options changes, and each trial counts toward the nearest one. `x`
    is by default the number of presentations since then. The rest is as in `learning_curve_table`.
    """

    def table_of(source: Fit | Trials) -> pd.DataFrame:
        trials = sources.trials_of(source)
        if (found := reversals(trials)) is None:
            raise InputError(
                "These trials show no reversal: the best option of a set never changes, or is not known. "
                "Read them with `payoffs` or `correct` as they stood on each trial."
            )
        place = binned(found.since if x is None else positions(trials, x), bins, break_at_zero=True)
        return _curves(source, by, place, found.target, False, quantiles, Simulations(draws, closed_loop, seed))

    return sources.stacked(sources.named(fits, Trials), table_of)


@style.plot
def plot_learning_curves(
    fits: Fits | Trials,
    by: By = None,
    *,
    x: str | None = None,
    bins: int = 10,
    quantiles: Quantiles = QUANTILES,
    draws: int = 100,
    closed_loop: bool = False,
    seed: int | None = 0,
) -> Figure:
    """Accuracy and response times over learning: the data as points, the central 95% of predictions as bands.

    There is a column for each model and condition. See `learning_curve_table` for the arguments.
    """
    table = learning_curve_table(
        fits, by, x=x, bins=bins, quantiles=quantiles, draws=draws, closed_loop=closed_loop, seed=seed
    )
    named = sources.named(fits, Trials)
    shares = {best(sources.trials_of(source)).share for source in named.values()}
    return _draw(table, named, by, x or PRESENTATION, shares.pop() if len(shares) == 1 else "P(best)", quantiles)


@style.plot
def plot_reversal_curves(
    fits: Fits | Trials,
    by: By = None,
    *,
    x: str | None = None,
    bins: int = 32,
    quantiles: Quantiles = QUANTILES,
    draws: int = 100,
    closed_loop: bool = False,
    seed: int | None = 0,
) -> Figure:
    """Choices and response times around a reversal. See `reversal_curve_table` for the arguments."""
    table = reversal_curve_table(
        fits, by, x=x, bins=bins, quantiles=quantiles, draws=draws, closed_loop=closed_loop, seed=seed
    )
    x_label = x or "Presentations since reversal"
    figure = _draw(table, sources.named(fits, Trials), by, x_label, "P(option that was\nbest before)", quantiles)
    for axes in figure.axes:
        axes.axvline(0, color=style.GREY, linewidth=0.8, linestyle=":", zorder=0)
    return figure


def _time_measures(quantiles: Quantiles) -> list[str]:
    if quantiles is None:
        return ["rt_mean"]
    values = np.asarray(quantiles)
    if values.ndim != 1 or not values.size or values.dtype.kind != "f" or not ((values > 0) & (values < 1)).all():
        raise InputError(f"`quantiles` must be numbers between 0 and 1, such as {QUANTILES}, not {quantiles!r}.")
    return [f"rt_{100 * value:g}" for value in values]


def _curves(
    source: Fit | Trials,
    by: By,
    place: tuple[Codes, Floats],
    target: Target,
    split_times: bool,
    quantiles: Quantiles,
    simulations: Simulations,
) -> pd.DataFrame:
    trials, (bin_, centres) = sources.trials_of(source), place
    condition, labels = conditions(trials, by)
    cell, shape = cells(trials, (condition, len(labels)), (bin_, len(centres)))
    size = int(np.prod(shape))
    outcomes = [target.hit, target.other] if split_times else [ALL]
    times = [(outcome, measure) for outcome in outcomes for measure in _time_measures(quantiles)]
    series = [(target.hit, "share"), *(times if sources.has_times(source) else [])]

    def by_subject(choice: Codes, rt: Floats) -> Floats:
        outcome = target.outcome(choice)
        counted = np.where(outcome < 0, -1, cell)
        parts = [group_means(counted, (outcome == 0).astype(float), size)]
        if len(series) > 1:
            group = np.where(counted < 0, -1, counted * 2 + outcome) if split_times else counted
            groups = size * len(outcomes)
            if quantiles is None:
                parts.append(group_means(group, rt, groups))
            else:
                parts.append(group_quantiles(group, rt, groups, quantiles))
        return np.concatenate([part.reshape(*shape, -1) for part in parts], axis=-1)

    table = sources.product(condition=labels, bin=range(len(centres)), series=range(len(series)))
    table["x"] = centres[table["bin"]]
    table["outcome"], table["measure"] = np.array(series)[table.pop("series")].T
    mean, error, count = over_subjects(by_subject(*sources.observed(trials)))
    table = table.assign(subjects=count.ravel(), observed=mean.ravel(), observed_se=error.ravel())
    table = table.assign(**sources.predicted(source, lambda *data: mean_of_known(by_subject(*data)), simulations))
    return table[table["observed"].notna() | table["predicted"].notna()]


def _draw(
    table: pd.DataFrame, named: Mapping[str, Fit | Trials], by: By, x_label: str, share: str, quantiles: Quantiles
) -> Figure:
    if table.empty:
        raise InputError("No trial has one best option, so there is no curve. Read them with `payoffs` or `correct`.")
    table = table.assign(row=("RT, " + table["outcome"] + " (s)").where(table["measure"] != "share", share))
    rows = list(dict.fromkeys([share, *table["row"]]))
    fitted = any(isinstance(source, Fit) for source in named.values())
    with_errors = quantiles is None or not fitted
    markers = {} if len(rows) == 1 else _markers(quantiles)
    centre = " (median RT)" * ("rt_50" in markers) + " (mean RT)" * ("rt_mean" in markers)
    legend = [
        (grid.points(), "Data" + " ± SE" * with_errors + centre),
        *[grid.predictions(len(named))] * fitted,
        *((grid.points(marker=shape), f"{name[3:]}% RT quantile") for name, shape in markers.items() if shape != "o"),
    ]
    figure, checks = lay_out(table, named, by, x_label, rows, legend=legend)
    for stack, own, model in checks:
        for (row, measure), curve in own.groupby(["row", "measure"], sort=False):
            _draw_curve(stack[rows.index(row)], curve, model, markers.get(measure, "o"), with_errors)
        for axes in stack[1:]:
            if not axes.lines:
                axes.text(0.5, 0.5, "no times", color=style.GREY, ha="center", transform=axes.transAxes)
    return figure


def _markers(quantiles: Quantiles) -> dict[str, str]:
    """Fast quantiles point down and slow ones up, so that a point can be matched to its band where they mingle."""
    shapes = ["v" if q < 0.5 else "^" if q > 0.5 else "o" for q in ([0.5] if quantiles is None else quantiles)]
    return dict(zip(_time_measures(quantiles), shapes, strict=True))


def _draw_curve(axes: Axes, curve: pd.DataFrame, model: int, marker: str, with_errors: bool) -> None:
    x, mean, error, *band = curve[["x", "observed", "observed_se", "predicted", "lower", "upper"]].to_numpy().T
    if fitted := not np.isnan(band).all():
        grid.draw_band(axes, x, band, model)
    size = 3.5 if len(x) < 16 else 2.4
    axes.plot(x, mean, marker if fitted else f"{marker}-", color=style.INK, linewidth=0.8, markersize=size, zorder=3)
    if with_errors:
        axes.vlines(x, mean - error, mean + error, color=style.INK, linewidth=0.8, zorder=3)

"""Latent curves: the values and drifts that a model infers, over trials."""

from itertools import permutations

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from rlssm_pymc.data.cells import Floats
from rlssm_pymc.data.trials import Trials
from rlssm_pymc.fitting.result import Fit
from rlssm_pymc.plots import grid, sources, style
from rlssm_pymc.plots.conditions import (
    PRESENTATION,
    By,
    Target,
    best,
    binned,
    cells,
    condition_title,
    conditions,
    positions,
    reversals,
)
from rlssm_pymc.plots.sources import Fits
from rlssm_pymc.plots.statistics import group_means, mean_of_known, over_subjects
from rlssm_pymc.simulation.latent import latents

# Each measure's panel, and whether it is of the other options.
_MEASURES = {
    "q_best": (0, False),
    "q_other": (0, True),
    "q_difference": (1, False),
    "q_sum": (2, False),
    "drift_best": (3, False),
    "drift_other": (3, True),
}
_DRAWS = 50  # enough for means over many trials and subjects
_VALUE_LABELS = ["Value Q", "Q, best − other", "Q, sum"]


def latent_curve_table(fits: Fits, by: By = None, *, x: str | None = None, bins: int = 20) -> pd.DataFrame:
    """Values and drifts in bins of trials, averaged within each subject and then over subjects.

    The measures are ``q_best``, ``q_other`` (the mean of the other options), ``q_difference``, ``q_sum``,
    ``drift_best`` and, unless the model has a single drift, ``drift_other``. Where the options reverse once, "best"
    is the option that was best at first. The arguments are those of `learning_curve_table`.

    Returns
    -------
    pandas.DataFrame
        A row for each `model`, `condition`, `bin` (at `x`) and `measure`, with the `mean` over `subjects` and its
        standard error `se`. Values are in the rewards' own units.
    """

    def table_of(fit: Fit) -> pd.DataFrame:
        trials = fit.model.trials
        (condition, labels), (bin_, centres) = conditions(trials, by), binned(positions(trials, x), bins)
        target = _target(trials).response
        cell, shape = cells(trials, (condition, len(labels)), (np.where(target < 0, -1, bin_), len(centres)))
        measures = _by_trial(fit, target)
        means = [group_means(cell, values, int(np.prod(shape))).reshape(shape) for values in measures.values()]
        mean, error, count = over_subjects(np.stack(means, axis=-1))
        table = sources.product(condition=labels, bin=range(len(centres)), measure=list(measures))
        table.insert(2, "x", centres[table["bin"]])
        return table.assign(subjects=count.ravel(), mean=mean.ravel(), se=error.ravel()).dropna(subset="mean")

    return sources.stacked(sources.named(fits), table_of)


@style.plot
def plot_latent_curves(fits: Fits, by: By = None, *, x: str | None = None, bins: int = 20) -> Figure:
    """Values, their difference, their sum and the drifts, with a column for each model and a colour for each condition.

    Bands are standard errors over subjects. See `latent_curve_table` for the arguments.
    """
    table, named = latent_curve_table(fits, by, x=x, bins=bins), sources.named(fits)
    levels = list(dict.fromkeys(table["condition"]))
    hit = _target(next(iter(named.values())).model.trials).hit
    legend = [
        (grid.points(marker="", linestyle="-"), f"{'Best' if hit == 'correct' else hit.capitalize()} option ± SE"),
        (grid.points(marker="", linestyle="--"), "Other options"),
        *(
            (grid.band(color=style.colour(index)), condition_title(by, level))
            for index, level in enumerate(levels)
            if by
        ),
    ]
    failed, x_label, timed = sources.unconverged(named), x or PRESENTATION, list(map(sources.has_times, named.values()))
    y_labels = [*_VALUE_LABELS, "Drift" if all(timed) else "Drift or utility" if any(timed) else "Utility"]
    if len(named) == 1:  # side by side, as one tall column would waste a page
        sheet = grid.Grid(1, 4, panel=(1.6, 1.6), gap=(0.65, 0), bottom=0.7, legend=legend, unconverged=failed)
        figure, title, x_label = sheet.figure, next(iter(named)), grid.wrap(x_label, 2.15)
        stacks = [[sheet.axes(0, index, title, xlabel=x_label, ylabel=y) for index, y in enumerate(y_labels)]]
    else:
        figure, stacks = grid.stacks(list(named), x_label, y_labels, legend=legend, unconverged=failed)
    for (name, level, measure), rows in table.groupby(["model", "condition", "measure"], sort=False, observed=True):
        (panel, other), (at, mean, error) = _MEASURES[measure], rows[["x", "mean", "se"]].to_numpy().T
        axes = stacks[list(named).index(name)][panel]
        dashes = "--" if other else "-"
        grid.draw_band(axes, at, (mean, mean - error, mean + error), levels.index(level), linestyle=dashes)
    return figure


def _target(trials: Trials) -> Target:
    """Following one option through its reversal shows the values cross; with many reversals it would show nothing."""
    found, now = reversals(trials), best(trials)
    if found is None or found.most > 1:
        return now
    return now._replace(
        response=np.where(np.isnan(found.since), now.response, found.target.response), hit="initially best"
    )


def _by_trial(fit: Fit, target: np.ndarray) -> dict[str, Floats]:
    trials = fit.model.trials
    table, names = latents(fit, _DRAWS).iloc[trials.row], trials.responses

    def split(columns: dict[str, int]) -> tuple[Floats, Floats]:
        """The mean of the columns that belong to the target response, and of the rest."""
        values, own = table[list(columns)].to_numpy(), np.array(list(columns.values())) == target[:, None]
        return mean_of_known(np.where(own, values, np.nan), 1), mean_of_known(np.where(own, np.nan, values), 1)

    values = {f"q_{name}": index for index, name in enumerate(names)}
    q_best, q_other = split(values)
    measures = {
        "q_best": q_best,
        "q_other": q_other,
        "q_difference": q_best - q_other,
        "q_sum": np.nansum(table[list(values)].to_numpy(), axis=1),
    }
    if "drift" in table:  # toward the first response
        return measures | {"drift_best": table["drift"].to_numpy() * np.where(target == 0, 1, -1)}
    drifts = {f"drift_{name}": index for index, name in enumerate(names)}
    if not all(column in table for column in drifts):
        drifts = {f"drift_{names[i]}_vs_{names[j]}": i for i, j in permutations(range(len(names)), 2)}
    return measures | dict(zip(("drift_best", "drift_other"), split(drifts), strict=True))

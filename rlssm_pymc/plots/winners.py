"""Which model fits each subject best, and what those subjects' behaviour looks like."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from rlssm_pymc.comparison import by_subject
from rlssm_pymc.comparison.ranking import Criterion
from rlssm_pymc.data.cells import label, listed
from rlssm_pymc.errors import InputError
from rlssm_pymc.fitting.ml import MLFit
from rlssm_pymc.fitting.result import Fit
from rlssm_pymc.plots import grid, sources, style
from rlssm_pymc.plots.conditions import best, cells, conditions
from rlssm_pymc.plots.statistics import group_means

type AnyFits = Fit | MLFit | Mapping[str, Fit | MLFit]


def comparison_table(fits: AnyFits, criterion: Criterion | None = None) -> pd.DataFrame:
    """The criterion of `compare` for each `model` and `subject`.

    Parameters
    ----------
    fits, criterion
        As in `compare`.

    Returns
    -------
    pandas.DataFrame
        `value` is that of the `criterion`, where lower is better. `difference` is its distance from the model
        that is best overall, and `wins` marks the one best model of a subject.
    """
    named = sources.named(fits, MLFit)
    values = by_subject(named, criterion)
    bayesian = isinstance(next(iter(named.values())), Fit)
    name = {"loo": "looic", None: "bpic" if bayesian else "bic"}.get(criterion, criterion)
    lowest = values.eq(values.min(axis=1), axis=0)
    columns = {
        "value": values,
        "difference": values.sub(values[values.sum().idxmin()], axis=0),
        "wins": lowest.mul(lowest.sum(axis=1) == 1, axis=0),
    }
    table = pd.DataFrame({column: wide.unstack() for column, wide in columns.items()}).reset_index()
    table.insert(2, "criterion", name)
    return table.assign(converged=~table["model"].isin(sources.unconverged(named)))


def effect_table(
    fits: AnyFits, by: str, *, levels: Sequence[object] | None = None, criterion: Criterion | None = None
) -> pd.DataFrame:
    """Each subject's observed effect of a condition on accuracy and mean response time, and their best model.

    Parameters
    ----------
    fits, criterion
        As in `compare`.
    by
        A column that varies within subjects, such as a cue.
    levels
        Two of its levels: an effect is the first minus the second. Needed if it has more than two.

    Returns
    -------
    pandas.DataFrame
        A row for each `subject` who met both levels: `contrast`, `accuracy_effect`, `rt_effect` (in seconds; NaN
        for choices alone) and `winner` (missing for a tie).
    """
    named = sources.named(fits, MLFit)
    winners = comparison_table(named, criterion).query("wins").set_index("subject")["model"]
    trials = sources.trials_of(next(iter(named.values())))
    condition, labels = conditions(trials, by)
    chosen = labels if levels is None else [label(level) for level in levels]
    if len(chosen) != 2 or len(set(chosen).intersection(labels)) != 2:
        raise InputError(f"An effect needs two levels of {by!r}. Give `levels` as two of: {listed(labels, 24)}.")
    cell, shape = cells(trials, (condition, len(labels)))

    def effect(values: np.ndarray) -> np.ndarray:
        means = group_means(cell, values, int(np.prod(shape))).reshape(shape)
        return means[:, labels.index(chosen[0])] - means[:, labels.index(chosen[1])]

    choice, rt = sources.observed(trials)
    outcome = best(trials).outcome(choice)
    table = pd.DataFrame(
        {
            "subject": trials.subjects,
            "contrast": " − ".join(chosen),
            "accuracy_effect": effect(np.where(outcome < 0, np.nan, 1 - outcome)),
            "rt_effect": effect(rt),
            "winner": winners.reindex(trials.subjects).to_numpy(),
            "converged": not sources.unconverged(named),
        }
    ).dropna(subset=["accuracy_effect", "rt_effect"], how="all", ignore_index=True)
    if table.empty:
        raise InputError(f"No subject met both {chosen[0]!r} and {chosen[1]!r}. Choose a column that varies in each.")
    return table


@style.plot
def plot_comparison(fits: AnyFits, criterion: Criterion | None = None) -> Figure:
    """Each model's distance from the overall best, subject by subject. Below zero, a subject prefers another model.

    A single model is shown by its own values. See `comparison_table` for the arguments.
    """
    table, named = comparison_table(fits, criterion), sources.named(fits, MLFit)
    differences = table.pivot(index="subject", columns="model", values="difference" if len(named) > 1 else "value")
    reference = differences.sum().idxmin() if len(named) > 1 else None
    differences = differences.loc[differences.loc[:, differences.columns != reference].min(axis=1).sort_values().index]
    labels, wins = grid.subject_labels(differences.index), table.groupby("model")["wins"].sum()
    legend = [(handle, f"{name} (best for {wins[name]})") for handle, name in grid.markers(named)]
    sheet = grid.Grid(
        1,
        1,
        panel=(min(8.2, 2 + 0.3 * len(differences)), 2.8),
        left=0.95,
        title=0.15,
        bottom=0.5 + grid.CHARACTER * max(map(len, labels), default=0),
        legend=legend,
        unconverged=sources.unconverged(named),
    )
    x_label, y_label = "Subjects, sorted", table["criterion"].iloc[0].upper()
    if reference is not None:
        x_label, y_label = f"{x_label} by the nearest rival", f"{y_label} minus that of {grid.shorten(reference, 18)}"
    axes = sheet.axes(0, 0, xlabel=x_label, ylabel=f"{y_label}\n(lower is better)")
    for index, name in enumerate(named):
        layer = 1 if name == reference else 2
        axes.plot(differences[name].to_numpy(), markersize=4 if labels else 2, zorder=layer, **style.mark(index))
    axes.axhline(0, color=style.GREY, linewidth=0.8, zorder=0)
    axes.set_xticks(range(len(labels)), labels, rotation=90, fontsize=style.FONT_SIZE - 2)
    axes.set_xlim(-0.5 - len(differences) / 100, len(differences) * 1.01 - 0.5)
    return sheet.figure


@style.plot
def plot_effects(
    fits: AnyFits, by: str, *, levels: Sequence[object] | None = None, criterion: Criterion | None = None
) -> Figure:
    """Each subject's effect on mean response time against that on accuracy, marked by their best model.

    For choices alone, the effects on accuracy are shown in order of size. See `effect_table` for the arguments.
    """
    table, named = effect_table(fits, by, levels=levels, criterion=criterion), sources.named(fits, MLFit)
    winner = table["winner"].map({name: index for index, name in enumerate(named)}).fillna(-1).to_numpy()
    looks = {index: style.mark(index) for index in range(len(named))}
    labels = {index: f"{name} (best for {(winner == index).sum()})" for index, name in enumerate(named)}
    if (winner < 0).any():
        looks[-1], labels[-1] = {"color": style.GREY, "marker": "x", "linestyle": ""}, f"tied ({(winner < 0).sum()})"
    legend = [(grid.points(markersize=5, **looks[index]), text) for index, text in labels.items()]
    sheet = grid.Grid(
        1, 1, panel=(4.2, 3.2), left=1.0, bottom=0.7, title=0.15, legend=legend, unconverged=sources.unconverged(named)
    )
    contrast, timed = grid.shorten(f"{by}: {table['contrast'].iloc[0]}", 40), table["rt_effect"].notna().any()
    share = best(sources.trials_of(next(iter(named.values())))).share
    y_label = f"Difference in mean RT (s)\n{contrast}" if timed else "Subjects, sorted"
    axes = sheet.axes(0, 0, xlabel=f"Difference in {share.replace('Accuracy', 'accuracy')}\n{contrast}", ylabel=y_label)
    y = table["rt_effect"] if timed else table["accuracy_effect"].rank(method="first")
    for index, look in looks.items():
        size = 5.5 if len(table) <= 100 else 3
        axes.plot(table["accuracy_effect"][winner == index], y[winner == index], markersize=size, **look)
    for reference in (axes.axvline, axes.axhline):
        reference(0, color=style.GREY, linewidth=0.8, zorder=0)
    return sheet.figure

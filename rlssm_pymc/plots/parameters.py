"""The group's parameters and each subject's."""

from collections.abc import Iterable, Mapping
from math import ceil

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from rlssm_pymc.comparison import contrasts, summary
from rlssm_pymc.errors import InputError, unknown_name
from rlssm_pymc.fitting.result import Fit
from rlssm_pymc.models.model import Model
from rlssm_pymc.plots import grid, sources, style
from rlssm_pymc.plots.sources import Fits

_COLUMNS = ["level", "subject", "parameter", "name", "cell", "estimate", "lower", "upper"]
_GOLDEN = (5**0.5 - 1) / 2  # its multiples spread points evenly, with no random numbers


def parameter_table(fits: Fits, parameters: Iterable[str] | None = None) -> pd.DataFrame:
    """Posterior medians and central 95% intervals on the natural scale, as `summary` gives them.

    Parameters
    ----------
    fits
        A fit, or a dict of fits by name.
    parameters
        The parameters to keep. By default, all.

    Returns
    -------
    pandas.DataFrame
        A row for each `model`, `level` (``group`` or ``subject``), `subject` and `name`, which is a `parameter`
        or one of its cells, such as ``a[SPD]``. `cell` adds a subject's own level of any factor between subjects:
        ``a[SPD, patient]``. A fit of one subject has no group.
    """
    named = sources.named(fits)
    known = dict.fromkeys(name for fit in named.values() for name in fit.model.hierarchy.free)
    wanted = list(known if parameters is None else [parameters] if isinstance(parameters, str) else parameters)
    for name in set(wanted).difference(known):
        raise unknown_name("parameter", name, known)
    if not wanted:
        raise InputError("`parameters` is empty. Name at least one, or leave it out to show them all.")

    def table_of(fit: Fit) -> pd.DataFrame:
        table = summary(fit, subjects=True).reset_index().astype({"subject": object}).assign(level="subject")
        cells = _own_cells(fit.model)
        table["cell"] = [cells.get(key, key[1]) for key in zip(table["subject"], table["name"], strict=True)]
        if len(fit.model.trials.subjects) > 1:
            group = summary(fit).reset_index()
            table = pd.concat([group.assign(level="group", cell=group["name"]), table])
        return table.loc[table["kind"].isin(["parameter", "cell"]) & table["parameter"].isin(wanted), _COLUMNS]

    return sources.stacked(named, table_of)


@style.plot
def plot_parameters(fits: Fits, parameters: Iterable[str] | None = None) -> Figure:
    """A panel for each parameter: the group's value with its 95% interval, over a dot for each subject's median.

    See `parameter_table` for the arguments.
    """
    table, named = parameter_table(fits, parameters), sources.named(fits)
    table = pd.concat([table.query("name == parameter"), table.assign(name=table["cell"]).query("name != parameter")])
    panels = list(table.groupby("parameter", sort=False))
    cells = {name: [_cell(text) for text in rows["name"].unique()] for name, rows in panels}
    widths = [len(text) for texts in cells.values() if len(texts) > 1 for text in texts]
    margin = 0.3 + grid.CHARACTER * max(widths, default=0)
    height = min(4.0, 0.5 + 0.25 * len(named) * max(map(len, cells.values())))
    group = (table["level"] == "group").any()
    legend = [
        (grid.points(linestyle="-", markersize=5), "Group, 95%" if group else "The subject, 95%"),
        *([(grid.points(color=style.GREY, markersize=2.5), "A subject")] if group else []),
        *grid.markers(named),
    ]
    sheet = grid.wrapped(
        len(panels),
        panel=(1.9, height),
        gap=(margin, 0),
        left=margin,
        bottom=0.35,
        title=0.5,
        legend=legend,
        unconverged=sources.unconverged(named),
    )
    for position, (parameter, rows) in enumerate(panels):
        axes = sheet.axes(*divmod(position, grid.columns_for(len(panels))), _title(parameter, named))
        names, models = list(rows["name"].unique()), list(rows["model"].unique())
        for (model, level), own in rows.groupby(["model", "level"], sort=False):
            index = list(named).index(model)
            y = own["name"].map(names.index).to_numpy() + _dodge(model, models)
            look = style.mark(index)
            if level == "group" or not group:
                axes.hlines(y, own["lower"], own["upper"], color=style.INK, linewidth=1.5, zorder=3)
                axes.plot(own["estimate"], y, markersize=5, markeredgecolor=style.INK, zorder=4, **look)
            else:
                jitter = (own.groupby("name").cumcount().to_numpy() * _GOLDEN % 1 - 0.5) * 0.55 / len(models)
                alpha = 0.5 if own["subject"].nunique() <= 100 else 0.2
                axes.plot(own["estimate"], y + jitter, markersize=3, markeredgewidth=0, alpha=alpha, **look)
        labels = cells[parameter] if len(names) > 1 else []
        axes.set_yticks(range(len(labels)), labels)
        axes.set_ylim(len(names) - 0.5, -0.5)
    return sheet.figure


@style.plot
def plot_subject_parameters(fits: Fits, parameters: Iterable[str] | None = None) -> Figure:
    """Each subject's median and 95% interval, with a row for each subject and a panel for each parameter.

    Beyond 60 subjects the rows lose their labels, and each panel is sorted by the first model's estimates. See
    `parameter_table` for the arguments.
    """
    table, named = parameter_table(fits, parameters), sources.named(fits)
    table = table[table["level"] == "subject"]
    is_cell = table["name"] != table["parameter"]
    has_cells = is_cell.groupby([table["model"], table["parameter"]]).transform("any")
    panels = list(table[is_cell | ~has_cells].groupby("name", sort=False))
    subjects = pd.Index(table["subject"].unique())
    labels = grid.subject_labels(subjects)
    height = 0.3 + len(labels) * min(0.09 + 0.04 * len(named), 0.25) if labels else 4
    columns = ceil(len(panels) / ceil(len(panels) / 7))
    sheet = grid.Grid(
        ceil(len(panels) / columns),
        columns,
        panel=(min(2.0, 8.2 / columns - 0.25), height),
        gap=(0.25, 0),
        left=0.5 + grid.CHARACTER * max(map(len, labels), default=0),
        bottom=0.35,
        legend=[(handle, f"{name}, 95%") for handle, name in grid.markers(named, linestyle="-")],
        unconverged=sources.unconverged(named),
    )
    for position, (name, rows) in enumerate(panels):
        row, column = divmod(position, columns)
        axes = sheet.axes(row, column, name, ylabel="" if column else "Subject" if labels else "Subjects, sorted")
        first = rows.groupby("subject", sort=False)["estimate"].first()
        order = subjects if labels else first.sort_values().index
        for model, own in rows.groupby("model", sort=False):
            index = list(named).index(model)
            y = order.get_indexer(own["subject"]) + _dodge(model, list(rows["model"].unique()))
            width, alpha, size = (0.9, 1, 3) if labels else (0.4, 0.4, 1.2)
            axes.hlines(y, own["lower"], own["upper"], color=style.colour(index), linewidth=width, alpha=alpha)
            axes.plot(own["estimate"], y, markersize=size, **style.mark(index))
        shown = [] if column else labels
        axes.set_yticks(range(len(shown)), shown, fontsize=style.FONT_SIZE - 2)
        axes.set_ylim(len(subjects) - 0.3, -0.7)
        across = axes.get_yaxis_transform()
        axes.hlines(np.arange(len(labels)), 0, 1, color=style.PALE, linewidth=0.3, zorder=0, transform=across)
    return sheet.figure


def _own_cells(model: Model) -> dict[tuple[object, str], str]:
    """By subject and the name of a value of theirs, the cell of the whole design that it belongs to."""
    found: dict[tuple[object, str], str] = {}
    trials = model.trials
    for name, free in model.hierarchy.free.items():
        within = tuple(p for p in free.design.predictors if not p.between)
        for cell in contrasts.cells(free.design.predictors):
            member = np.ones(len(trials.subjects), bool)
            for factor in cell.named.keys() - within:
                member &= factor.values[trials.starts[:-1]] == cell.named[factor].values.argmax()
            own = name + contrasts.Quantity(within, cell.named).label
            found |= {(subject, own): name + cell.label for subject in trials.subjects[member]}
    return found


def _cell(name: str) -> str:
    return grid.shorten(name.partition("[")[2].removesuffix("]") or "all", 18)


def _dodge(model: object, in_panel: list[object]) -> float:
    return ((in_panel.index(model) + 0.5) / len(in_panel) - 0.5) * 0.8


def _title(parameter: str, named: Mapping[str, Fit]) -> str:
    meanings = (fit.model.parameters[parameter].meaning for fit in named.values() if parameter in fit.model.parameters)
    return ": ".join(filter(None, [parameter, next(meanings)])).replace(" (", "\N{NO-BREAK SPACE}(")

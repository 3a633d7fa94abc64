"""The layout of a predictive check: a stack of panels for each model and condition."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rlssm_pymc.plots import grid, sources
from rlssm_pymc.plots.conditions import By, condition_title


class Check(NamedTuple):
    """One stack, the rows of the table that it shows, and the position of their model."""

    stack: list[Axes]
    rows: pd.DataFrame
    model: int


def lay_out(
    table: pd.DataFrame, named: Mapping[str, Any], by: By, x_label: str, y_labels: Sequence[str], **keywords: Any
) -> tuple[Figure, list[Check]]:
    """`keywords` go to `grid.Grid`."""
    position = {name: index for index, name in enumerate(named)}
    groups = list(table.groupby([table["model"].map(position), "condition"], observed=True))
    headings = [""] if list(named) == [sources.DATA] else [" ".join(name.split()) for name in named]
    titles = [f"{headings[model]}\n{condition_title(by, condition, '\n')}".strip() for (model, condition), _ in groups]
    keywords |= {"run": table["condition"].nunique(), "unconverged": sources.unconverged(named)}
    figure, stacks = grid.stacks(titles, x_label, y_labels, **keywords)
    return figure, [Check(stack, rows, model) for stack, ((model, _), rows) in zip(stacks, groups, strict=True)]

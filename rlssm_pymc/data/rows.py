"""Some rows of the user's table, which can say where they came from when they are refused."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from ..errors import InputError
from .cells import Codes, Floats, Mask, as_text, encode, listed, to_numbers


@dataclass(frozen=True)
class Rows:
    """The rows of `table` at `position`.

    `origin` has each table row's `file` and `line`, if it had any. `with_types` turns text into numbers, and
    is given where the source had no types of its own.
    """

    table: pd.DataFrame
    position: Codes
    origin: pd.DataFrame | None = None
    with_types: Callable[[pd.DataFrame], pd.DataFrame] | None = None

    def __len__(self) -> int:
        return len(self.position)

    def take(self, which: Mask | Codes) -> Self:
        return replace(self, position=self.position[which])

    def retyped(self) -> Self:
        """With numbers in the columns that were text only for other rows' sake, such as a row of units."""
        if self.with_types is None:
            return self
        table = self.table.copy(deep=False)
        texts = np.flatnonzero(table.dtypes == "str")
        typed = self.with_types(table.iloc[self.position, texts].fillna(""))
        for index, (_, column) in zip(texts, typed.items(), strict=True):
            if column.dtype != "str":
                table.isetitem(index, column.reindex(table.index))
        return replace(self, table=table)

    def column(self, header: Hashable) -> pd.Series:
        return self.table[header].iloc[self.position]

    def numbers(self, header: Hashable, used: Mask) -> Floats:
        """A column's numbers, with NaN in empty cells and outside the rows that are `used`."""
        numbers, unreadable = to_numbers(self.column(header))
        self.refuse(
            unreadable & used,
            f"Column {header!r} must hold numbers",
            "Write them plainly, like 1234.5, with no unit or thousands separator, or empty these cells.",
            show=header,
        )
        return np.where(used, numbers, np.nan)

    def levels(self, header: Hashable) -> Codes:
        """A code for each label of a column that every trial must fill."""
        codes, _ = encode(self.column(header))
        self.require(header, codes >= 0)
        return codes

    def require(self, header: Hashable, filled: Mask) -> None:
        self.refuse(~filled, f"Column {header!r} is empty", "Fill it in on every trial, or remove these rows.")

    def refuse(self, wrong: Mask, cause: str, fix: str, show: Hashable | None = None) -> None:
        """If any row is `wrong`, raise an error that lists the rows, and their cells in column `show`."""
        if not wrong.any():
            return
        cells = ""
        if show is not None:
            values = as_text(self.column(show)[wrong]).dropna().unique()[:100]
            cells = f": found {listed(map(repr, values), 4)}" if len(values) else ""
        raise InputError(f"{cause}{cells} ({self._places(np.sort(self.position[wrong]))}). {fix}")

    def _places(self, position: Codes) -> str:
        first = position[:5]
        if self.origin is None:
            places = f"index {listed(self.table.index[first])}"
        else:
            by_file = self.origin.iloc[first].groupby("file", observed=True)["line"]
            places = "; ".join(f"{file}, row {listed(lines)}" for file, lines in by_file)
        return places if len(position) == len(first) else f"{len(position):,} rows, first at {places}"

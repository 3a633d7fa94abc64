"""Text files and spreadsheets: grids of text, in which the header and the numbers have yet to be found."""

import csv
from collections.abc import Collection, Iterable
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api.extensions import ExtensionArray

from ..errors import InputError
from .cells import EMPTY, NUMBER, WHOLE_NUMBER, Mask, as_text, folded, listed

HEADER_WITHIN = 100
DECIMAL_COMMA = r"[+-]?[0-9]+(?:,[0-9]+)?(?:[eE][+-]?[0-9]+)?"
THOUSANDS_COMMA = r"[+-]?[1-9][0-9]{0,2}(?:,[0-9]{3})?|0"


class _Header(NamedTuple):
    """The line that serves best as the header: how many wanted and other names it has, and where it is."""

    matches: int
    width: int
    position: int


def read_text(path: Path, wanted: Collection[str], encoding: str) -> pd.DataFrame:
    """A delimited file as text, indexed by line. Its header is the line with most of the `wanted` names."""
    with path.open(encoding=encoding) as file:
        head = list(islice(file, HEADER_WITHIN))
    if not "".join(head).strip():
        return pd.DataFrame()
    if any("\0" in line for line in head):
        raise UnicodeError
    splits = {
        separator: [next(csv.reader([line], delimiter=separator, skipinitialspace=True)) for line in head]
        for separator in ",;\t| "
        if separator == "," or any(separator in line for line in head)
    }
    found = {mark: _find_header(lines, wanted) for mark, lines in splits.items()}
    # The space wins no ties, as it also stands inside the cells of files with other separators.
    separator = max(found, key=lambda mark: (found[mark].matches, mark != " ", found[mark].width))
    start = found[separator].position
    with path.open(encoding=encoding) as file:
        for _ in range(start):
            file.readline()
        grid = pd.read_csv(
            file,
            sep=r"\s+" if separator == " " else separator,
            names=range(max(map(len, splits[separator][start:]), default=0) + 1),
            dtype="str",
            na_filter=False,
            skipinitialspace=True,
            skip_blank_lines=False,
        )
    if not isinstance(grid.index, pd.RangeIndex):
        raise InputError(f"The rows of {path.name} have more cells than its header. Name every column.")
    width = len(next(csv.reader([head[start].strip(" \n")], delimiter=separator, skipinitialspace=True)))
    columns = _trimmed(grid)
    beyond = np.flatnonzero(np.any([_filled(column) for column in columns[width:]], axis=0))
    if len(beyond):
        raise InputError(
            f"{path.name} has more cells than headers in row {listed(beyond[:5] + start + 1)}. Name every "
            f"column, and put quotes round cells that contain {separator!r}."
        )
    return _under_header(columns, start, separator)


def read_workbook(path: Path, wanted: Collection[str]) -> pd.DataFrame:
    """The sheet that has the `wanted` headers, as text, indexed by row."""
    options = {"header": None, "dtype": object, "na_filter": False}
    with pd.ExcelFile(path, engine="calamine") as book:
        heads = pd.read_excel(book, None, nrows=HEADER_WITHIN, **options)
        found = {name: _find_header(head.to_numpy().tolist(), wanted) for name, head in heads.items()}
        best = max(found, key=lambda name: (found[name].matches, found[name].width))
        matches, _, start = found[best]
        rivals = [name for name, header in found.items() if header.matches == matches > 0]
        if len(rivals) > 1:
            raise InputError(
                f"Several sheets of {path.name} hold trials: {listed(rivals)}. Save the one that you want "
                "alone, or read them with pandas.read_excel and pass the DataFrame."
            )
        grid = pd.read_excel(book, best, **options).iloc[start:]
    return pd.DataFrame() if grid.empty else _under_header(_trimmed(grid.apply(as_text)), start, separator="")


def with_types(table: pd.DataFrame, subject: str, labels: Collection[str]) -> pd.DataFrame:
    """Text as numbers or booleans where a whole column allows it, and no label would change."""
    table = table.copy()
    for index, header in enumerate(map(folded, table.columns)):
        text = table.iloc[:, index]
        cells = text.mask(text.isin(EMPTY))
        filled = cells.dropna().str.replace("−", "-")
        if _all_match(filled, WHOLE_NUMBER) or (header not in (subject, *labels) and _are_numbers(filled)):
            cells = cells.str.replace("−", "-").astype("float64[pyarrow]").astype("float64")
            if len(filled) == len(cells) and _all_match(filled, r"[+-]?[0-9]{1,15}"):
                cells = cells.astype("int64")
        elif header == subject:
            cells = text.mask(text == "")  # among names, NA is somebody's initials
        elif header not in labels and _all_match(filled, "(?i)true|false"):
            cells = cells.str.lower().eq("true").astype("boolean").mask(cells.isna())
        table.isetitem(index, cells)
    return table


def _find_header(lines: Iterable[Iterable[object]], wanted: Collection[str]) -> _Header:
    names = [set(map(folded, cells)) - {""} for cells in lines]
    scores = [(len(line.intersection(wanted)), len(line)) for line in names] or [(0, 0)]
    return _Header(*max(scores), scores.index(max(scores)))


def _trimmed(grid: pd.DataFrame) -> list[pa.Array]:
    # With one file per subject, pandas' cost for each operation would be most of the time.
    return [pc.utf8_trim_whitespace(pa.array(cells.array)).fill_null("") for _, cells in grid.items()]


def _filled(column: pa.Array) -> Mask:
    return np.asarray(pc.binary_length(column)) > 0


def _under_header(columns: list[pa.Array], start: int, separator: str) -> pd.DataFrame:
    """The columns named by their first cell, without empty rows, repeats of the header, and empty margins."""
    filled = np.array([_filled(column) for column in columns])
    repeats = np.all([np.asarray(pc.equal(column, column[0])) for column in columns], axis=0)
    rows, kept = np.flatnonzero(filled.any(axis=0) & ~repeats), np.flatnonzero(filled.any(axis=1))
    cells = {index: _decimal_points(columns[index].take(rows), separator) for index in kept}
    table = pd.DataFrame(cells, index=rows + start + 1)
    return table.set_axis([columns[index][0].as_py() or f"Unnamed: {index}" for index in kept], axis=1)


def _decimal_points(column: pa.Array, separator: str) -> ExtensionArray:
    """Decimal commas as points. Where 1,234 could also be a thousand, it stays text and is refused later."""
    cells = pd.array(column, dtype="str")
    if not pc.any(pc.match_substring(column, ",")).as_py():
        return cells
    text = pd.Series(cells)
    numbers = text[text.str.contains(r"[0-9]")].str.replace("−", "-")
    ambiguous = _all_match(numbers, THOUSANDS_COMMA) and (separator != ";" or numbers.str.fullmatch(r"[0-9]{3}").any())
    return text.str.replace(",", ".").array if _all_match(numbers, DECIMAL_COMMA) and not ambiguous else cells


def _are_numbers(text: pd.Series) -> bool:
    # Leading zeros, and more digits than a float holds, mark identifiers.
    return _all_match(text, NUMBER) and not text.str.fullmatch(r"0[0-9]+|[0-9]{16,}").any()


def _all_match(text: pd.Series, pattern: str) -> bool:
    return all(part.str.fullmatch(pattern).all() for part in (text.iloc[:100], text))

"""What a header or a cell means: a name, a label, a number, or nothing."""

import re
import unicodedata
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..errors import InputError, unknown_name

type Mask = NDArray[np.bool_]
type Codes = NDArray[np.int64]
type Floats = NDArray[np.float64]

# How R, pandas, Matlab and spreadsheets write an empty cell.
EMPTY = ("", "NA", "NaN", "nan", "N/A", "n/a", "#N/A", "<NA>")
# These may be labels, but among numbers they can only stand for an empty cell.
NO_NUMBER = ("none", "null", "na", "nan", "n/a", "[]", "-", "--", ".")
NUMBER = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
WHOLE_NUMBER = r"-?(?:0|[1-9][0-9]{0,14})(?:\.0)?"


def folded(name: object) -> str:
    """A header or response without its letter case and stray spaces."""
    return unicodedata.normalize("NFC", str(name)).strip().casefold()


def matching_headers(table: pd.DataFrame, name: object) -> list[Hashable]:
    """The headers that `name` could mean. An exact match wins over one in another letter case."""
    exact = [header for header in table.columns if str(header) == str(name)]
    return exact or [header for header in table.columns if folded(header) == folded(name)]


def find_header(table: pd.DataFrame, name: object) -> Hashable:
    """The one header that `name` means."""
    matches = matching_headers(table, name)
    if not matches:
        raise unknown_name("column", name, table.columns)
    if len(matches) > 1:
        raise InputError(f"{len(matches)} columns are named {name!r}. Rename or remove all but one.")
    return matches[0]


def headers_like(table: pd.DataFrame, pattern: str) -> list[Hashable]:
    """The unique headers whose letters and digits, in lower case, match `pattern`."""
    unique = table.columns[~table.columns.duplicated(keep=False)]
    return [header for header in unique if re.fullmatch(pattern, re.sub(r"[\W_]", "", folded(header)))]


def label(value: object) -> str:
    """A value as text, so that 1, 1.0 and " 1" are one label while "01" is another."""
    text = unicodedata.normalize("NFC", str(value)).strip().replace("−", "-")
    return text.removesuffix(".0") if re.fullmatch(WHOLE_NUMBER, text) else text


def natural_order(text: str) -> tuple[Any, ...]:
    """A sort key that puts -1 before 1, and s2 before s10."""
    if re.fullmatch(NUMBER, text):
        return 0, float(text), text
    return 1, re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), text.casefold()), text


def encode(column: pd.Series, empty: Iterable[str] = EMPTY) -> tuple[Codes, list[str]]:
    """Each cell's position among the column's sorted labels (-1 where it is empty), and those labels."""
    codes, values = pd.factorize(as_text(column) if column.dtype == object else column)
    texts = [label(value) for value in values.tolist()]
    labels = sorted(set(texts).difference(empty), key=natural_order)
    return translate(codes, texts, labels), labels


def translate(codes: Codes, labels: list[str], targets: Iterable[str]) -> Codes:
    """Positions among `labels` as positions among `targets`, or -1 where there is none."""
    position = {target: index for index, target in enumerate(targets)}
    return np.array([*(position.get(text, -1) for text in labels), -1], dtype=np.int64)[codes]


def combine(*codes: NDArray[Any]) -> Codes:
    """One code for each combination of the given ones, numbered by first appearance."""
    combined = np.zeros(len(codes[0]), dtype=np.int64)
    for part in codes:
        positions, values = pd.factorize(part, use_na_sentinel=False)
        combined = pd.factorize(combined * len(values) + positions)[0]
    return combined


def count_distinct(group: Codes, values: NDArray[Any]) -> Codes:
    """How many different values each group holds."""
    return np.bincount(group[~pd.Index(combine(group, values)).duplicated()])


def as_text(column: pd.Series) -> pd.Series:
    """The cells as text without stray spaces; missing ones stay missing."""
    if column.dtype == object and pd.api.types.infer_dtype(column) != "string":
        column = column.map(str, na_action="ignore")  # astype would try to decode bytes
    return column.astype("str").str.strip()


def is_empty(column: pd.Series) -> Mask:
    if pd.api.types.is_numeric_dtype(column):
        return column.isna().to_numpy()
    return (column.isna() | as_text(column).isin(EMPTY)).to_numpy()


def to_numbers(column: pd.Series) -> tuple[Floats, Mask]:
    """The cells as finite numbers or NaN, and which of them hold something that is no such number."""
    if column.dtype.kind in "biuf":
        numbers = column.to_numpy(dtype=np.float64, na_value=np.nan)
        return np.where(np.isfinite(numbers), numbers, np.nan), np.isinf(numbers)
    text = as_text(column).str.lower().str.replace("−", "-").replace({"true": "1", "false": "0"})
    # Arrow's conversion is exact to the last bit, which that of pd.to_numeric is not.
    numbers, _ = to_numbers(text.where(text.str.fullmatch(NUMBER)).astype("float64[pyarrow]"))
    return numbers, np.isnan(numbers) & ~(is_empty(column) | text.isin(NO_NUMBER).to_numpy())


def listed(values: Iterable[object], limit: int = 6) -> str:
    """The first few values, for a message."""
    texts = [text if len(text) <= 60 else f"{text[:57]}..." for text in map(str, values)]
    more = f" and {len(texts) - limit:,} more" if len(texts) > limit else ""
    return ", ".join(texts[:limit]) + more

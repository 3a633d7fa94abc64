"""Tables as CSV files that a spreadsheet opens without running a user's labels as formulas."""

import csv
import re
from pathlib import Path
from typing import Any

import pandas as pd

from rlssm_pymc.files import replacing

_FORMULA = re.compile(r"[\t\r\n]|\s*(?![+-]?\d+(\.\d+)?\Z)[=+\-@＝＋－＠]")


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Text is quoted, and follows an apostrophe if it starts like a formula. Excel needs the byte-order mark."""
    flat = table.reset_index(drop=table.index.names == [None])
    texts = {name: column.map(_as_text) for name, column in flat.select_dtypes(exclude=["number", "bool"]).items()}
    with replacing(path) as temporary:
        safe = flat.assign(**texts).rename(columns=_as_text)
        safe.to_csv(temporary, index=False, encoding="utf-8-sig", quoting=csv.QUOTE_NONNUMERIC)


def _as_text(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value

"""The column layouts of other packages, as keywords of `read_trials`."""

from typing import Any

import pandas as pd

from ..errors import InputError
from .cells import as_text, find_header, folded, matching_headers
from .rows import Rows

# Each layout's subject column, and the other headers by which its files are known.
SUBJECT = {"hddm": "subj_idx", "hbayesdm": "subjid"}
HEADERS = {"hddm": ("response", "feedback", "split_by"), "hbayesdm": ("choice",)}


def suggestion(table: pd.DataFrame) -> str:
    """A sentence that names the layout which `table` seems to have, if any."""
    present = set(map(folded, table.columns))
    fitting = [name for name in SUBJECT if present.issuperset((SUBJECT[name], *HEADERS[name]))]
    return f" These columns look like layout={fitting[0]!r}." if fitting else ""


def apply(layout: str, rows: Rows) -> dict[str, Any]:
    """The keywords that read this layout. Columns that it packs together are added to the table, unpacked."""
    table = rows.table

    def has(*names: str) -> bool:
        return all(matching_headers(table, name) for name in names)

    common = {"subject": SUBJECT[layout], "rt": "rt" if has("rt") else None}
    if layout == "hddm":
        return common | {"choice": "response", "responses": [0, 1], "reward": "feedback", "state": "split_by"}
    if has("keyPressed"):
        raise InputError("These are go/no-go data (column 'keyPressed'), which the models do not describe.")
    if has("type", "reward"):
        return common | _selection_task(rows)
    if has("cond", "feedback"):
        return common | {"responses": [1, 2], "reward": "feedback", "state": "cond"}
    if has("gain", "loss") and not has("outcome"):
        everywhere = rows.position >= 0
        gain, loss = (rows.numbers(find_header(table, name), everywhere) for name in ("gain", "loss"))
        table["outcome"] = gain - abs(loss)
    # Some of hBayesDM's models start afresh in each block and some do not, so then the user must say.
    return common | {"reward": "outcome", "state": ... if has("block") else None}


def _selection_task(rows: Rows) -> dict[str, Any]:
    """`type` 12 offers stimuli 1 and 2; `choice` is 1 for the first of them and 0 for the second."""
    header = find_header(rows.table, "type")
    pair = as_text(rows.column(header)).str.removesuffix(".0")
    rows.refuse(
        (pair.notna() & ~pair.str.fullmatch(r"[0-9][0-9]")).to_numpy(),
        f"Column {header!r} must hold two digits, one for each stimulus",
        "Correct it, or give `options` in place of `layout`.",
        show=header,
    )
    rows.table["option1"], rows.table["option2"] = pair.str[0].array, pair.str[1].array
    return {"options": {1: "option1", 0: "option2"}, "responses": [1, 0]}

"""Trials as an xarray Dataset that survives a NetCDF file.

The arrays are plain variables. NetCDF has no categoricals, missing strings or indexes, so tables are stored
as the bytes of Arrow files. Nothing is pickled, and reading runs none of `read_trials`' checks.
"""

import datetime
import json
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import xarray as xr
from numpy.typing import NDArray

from ..errors import InputError
from .trials import PER_TRIAL, Trials

_SETTINGS = ("responses", "responses_ordered", "reward_scale", "full_feedback", "deadline", "arguments")

# The values that JSON lacks: their type, and how to get to plain JSON and back. Subclasses come first.
_TAGGED: dict[str, tuple[type, Callable[[Any], Any], Callable[[Any], Any]]] = {
    "na": (type(pd.NA), str, lambda _: pd.NA),
    "nat": (type(pd.NaT), str, lambda _: pd.NaT),
    "timestamp": (datetime.datetime, str, pd.Timestamp),
    "timedelta": (datetime.timedelta, lambda value: str(pd.Timedelta(value)), pd.Timedelta),
    "date": (datetime.date, str, datetime.date.fromisoformat),
    "time": (datetime.time, str, datetime.time.fromisoformat),
    "decimal": (Decimal, str, Decimal),
    "complex": (complex, str, complex),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "interval": (
        pd.Interval,
        lambda v: _plain([v.left, v.right, v.closed]),
        lambda v: pd.Interval(*_rich(v)),
    ),
    "tuple": (tuple, lambda value: _plain(list(value)), lambda items: tuple(_rich(items))),
    "array": (np.ndarray, lambda value: _plain(value.tolist()), lambda items: np.array(_rich(items))),
    "dict": (dict, lambda value: _plain(list(value.items())), lambda items: dict(_rich(items))),
}


def to_dataset(trials: Trials) -> xr.Dataset:
    """Everything in `trials`. A cell that holds an object of some other class is stored as its text."""
    arrays = {name: values for name in PER_TRIAL if (values := getattr(trials, name)) is not None}
    variables = {name: (("trial", "response")[: values.ndim], values) for name, values in arrays.items()}
    packed = {
        "table": _pack_frame(trials.table),
        "table_index": _pack_index(trials.table.index),
        "table_columns": _pack_index(trials.table.columns),
        "subjects": _pack_index(trials.subjects),
        "option_labels": _pack_index(pd.Index(trials.option_labels)),
    }
    variables |= {name: ((f"{name}_byte",), content) for name, content in packed.items()}
    settings = {name: getattr(trials, name) for name in _SETTINGS}
    return xr.Dataset(variables, attrs={"settings": json.dumps(settings, default=_plain)})


def from_dataset(dataset: xr.Dataset) -> Trials:
    """The trials that `to_dataset` was given."""
    try:
        arrays: dict[str, Any] = dict.fromkeys(("rt", "payoffs", "correct"))
        arrays |= {name: dataset[name].to_numpy() for name in PER_TRIAL if name in dataset}
        settings = json.loads(dataset.attrs["settings"])
        table, _ = _unpack_frame(dataset["table"])
        table.index = _unpack_index(dataset["table_index"])
        table.columns = _unpack_index(dataset["table_columns"])
        return Trials(
            table=table,
            subjects=_unpack_index(dataset["subjects"]),
            option_labels=np.array(_unpack_index(dataset["option_labels"]).tolist()),
            **arrays,
            **settings | {"responses": tuple(settings["responses"])},
        )
    except (KeyError, TypeError, ValueError, OSError, pa.ArrowException) as error:
        raise InputError(f"The stored trials are damaged ({error!r}). Use another copy of the file.") from error


def _pack_index(index: pd.Index) -> NDArray[np.uint8]:
    bounds = [index.start, index.stop, index.step] if isinstance(index, pd.RangeIndex) else None
    is_multi = isinstance(index, pd.MultiIndex)
    levels = pd.DataFrame() if bounds else index.to_frame(index=False, name=range(index.nlevels) if is_multi else 0)
    return _pack_frame(levels, names=list(index.names), range=bounds, multi=is_multi)


def _unpack_index(content: xr.DataArray) -> pd.Index:
    levels, notes = _unpack_frame(content)
    if notes["multi"]:
        return pd.MultiIndex.from_frame(levels, names=notes["names"])
    index = pd.RangeIndex(*notes["range"]) if notes["range"] else pd.Index(levels["0"], dtype=levels["0"].dtype)
    return index.set_names(notes["names"])


def _pack_frame(frame: pd.DataFrame, **notes: Any) -> NDArray[np.uint8]:
    """The cells alone, under their columns' positions, with notes on what Arrow cannot hold."""
    columns, categories, as_json = {}, {}, {}
    for position, (_, column) in enumerate(frame.reset_index(drop=True).items()):
        name = str(position)
        if isinstance(column.dtype, pd.SparseDtype):
            column = column.sparse.to_dense()
        if isinstance(column.dtype, pd.CategoricalDtype):
            categories[name] = [_pack_index(column.cat.categories).tobytes(), column.cat.ordered]
            column = column.cat.codes
        elif column.dtype == object or column.dtype.kind == "c":
            as_json[name] = str(column.dtype)
            column = pd.Series([json.dumps(_plain(value)) for value in column], dtype="str")
        columns[name] = column
    table = pa.Table.from_pandas(pd.DataFrame(columns), preserve_index=False)
    described = json.dumps(_plain(notes | {"categories": categories, "json": as_json}))
    table = table.replace_schema_metadata(table.schema.metadata | {b"notes": described})
    sink = pa.BufferOutputStream()
    with pa.ipc.new_file(sink, table.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as writer:
        writer.write_table(table)
    return np.frombuffer(sink.getvalue(), dtype=np.uint8)


def _unpack_frame(content: xr.DataArray | bytes) -> tuple[pd.DataFrame, dict[str, Any]]:
    table = pa.ipc.open_file(content if isinstance(content, bytes) else content.to_numpy().tobytes()).read_all()
    table.validate(full=True)
    notes = _rich(json.loads(table.schema.metadata[b"notes"]))
    frame = table.to_pandas().copy()  # Arrow's own memory is read-only
    for name, (categories, ordered) in notes["categories"].items():
        frame[name] = pd.Categorical.from_codes(frame[name], _unpack_index(categories), ordered)
    for name, dtype in notes["json"].items():
        frame[name] = pd.Series(_rich(json.loads(f"[{','.join(frame[name].tolist())}]")), dtype=dtype)
    return frame, notes


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return next(({tag: to(value)} for tag, (kind, to, _) in _TAGGED.items() if isinstance(value, kind)), str(value))


def _rich(value: Any) -> Any:
    if isinstance(value, dict):
        [(tag, content)] = value.items()
        return _TAGGED[tag][2](content)
    return [_rich(item) for item in value] if isinstance(value, list) else value

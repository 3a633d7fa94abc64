"""A DataFrame, a file, several files or a folder, as one table."""

import csv
import lzma
import os
import warnings
import zipfile
import zlib
from collections.abc import Collection, Hashable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.parquet
from python_calamine import CalamineError

from ..errors import InputError
from . import grids, limits
from .cells import folded, listed
from .rows import Rows

type Source = pd.DataFrame | str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

TEXT = (".csv", ".tsv", ".txt", ".tab", ".dat")
WORKBOOK = (".xlsx", ".xlsm", ".xls", ".ods")
PARQUET = (".parquet", ".pq")
R_DATA = (".rdata", ".rda", ".rds")
SUFFIXES = TEXT + WORKBOOK + PARQUET + R_DATA
_BAD_PACKING = (EOFError, zipfile.BadZipFile, zlib.error, lzma.LZMAError)
_DAMAGED = (OSError, ValueError, csv.Error, CalamineError, NotImplementedError, *_BAD_PACKING)


@limits.within_memory()
def read_rows(source: Source, *, wanted: Collection[str], subject: str, labels: Collection[str], encoding: str) -> Rows:
    """Every row of `source`. The `wanted` names find the header; `subject` and `labels` stay as typed."""
    if isinstance(source, pd.DataFrame):
        limits.check_shape(len(source), source.size)
        return Rows(_without_stray_spaces(source), np.arange(len(source)))

    paths = _paths(source)
    _check_size(paths)
    parts = [read_file(path, wanted, encoding) for path in paths]
    limits.check_shape(sum(map(len, parts)), sum(part.size for part in parts))
    is_grid = [path.suffix.lower() in TEXT + WORKBOOK for path in paths]
    lines = [part.index if grid else np.arange(len(part)) + 1 for part, grid in zip(parts, is_grid, strict=True)]
    names = _short_names(paths)
    file = pd.Categorical.from_codes(np.repeat(np.arange(len(parts)), [len(part) for part in parts]), names)
    with_types = partial(grids.with_types, subject=subject, labels=labels)
    if all(is_grid):
        # Types come after stacking, so that subjects 007 and 10 are both text.
        table = with_types(_stack(parts, names, wanted).reset_index(drop=True))
    else:
        typed = [with_types(part) if grid else part for part, grid in zip(parts, is_grid, strict=True)]
        table = _without_stray_spaces(_stack(typed, names, wanted))
    origin = pd.DataFrame({"file": file, "line": np.concatenate(lines)})
    return Rows(table, np.arange(len(table)), origin, with_types if all(is_grid) else None)


def read_file(path: Path, wanted: Collection[str] = (), encoding: str = "utf-8-sig") -> pd.DataFrame:
    suffix = path.suffix.lower()
    with _reading(path):
        if suffix in TEXT:
            table = grids.read_text(path, wanted, encoding)
        elif suffix in WORKBOOK:
            table = grids.read_workbook(path, wanted)
        else:
            table = pd.read_parquet(path) if suffix in PARQUET else _read_r(path, wanted)
    if table.empty:
        raise InputError(f"{path} holds no table. It needs a row of headers, and one row for each trial.")
    return table


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except UnicodeError as error:
        raise InputError(
            f"The text encoding of {path} is not the expected one, or it is damaged. Save it as UTF-8, or "
            "name the encoding: Windows programs often write encoding='cp1252' or 'utf-16'."
        ) from error
    except _DAMAGED as error:
        raise InputError(
            f"{path} cannot be read as a {path.suffix} file: {str(error).strip()}. Check that it is whole, "
            "and that its name ends as its format does."
        ) from error


def _paths(source: Any) -> list[Path]:
    given = [source] if isinstance(source, str | os.PathLike) else source
    given = list(given) if isinstance(given, Iterable) and not isinstance(given, dict) else [given]
    if not all(isinstance(path, str | os.PathLike) for path in given):
        raise InputError("The source must be a pandas DataFrame, a path, or a list of paths.")
    paths = []
    for path in (Path(name).expanduser() for name in given):
        if path.is_dir():
            files = sorted(file for file in path.iterdir() if file.suffix.lower() in SUFFIXES)
            paths += [file for file in files if not file.name.startswith((".", "~$"))]
        elif not path.is_file():
            raise InputError(f"There is no file {path}. Check the path; the working folder is {Path.cwd()}.")
        elif path.suffix.lower() not in SUFFIXES:
            raise InputError(f"The format of {path} is unknown. Its name must end in {', '.join(SUFFIXES)}.")
        else:
            paths.append(path)
    if not paths:
        raise InputError(f"The source holds no files that end in {', '.join(SUFFIXES)}. Check the path.")
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError("The source lists a file twice. Give each file once.")
    return paths


def _check_size(paths: list[Path]) -> None:
    limits.check_bytes(sum(path.stat().st_size for path in paths))
    shape = np.zeros(2, dtype=np.int64)
    for path in paths:
        suffix = path.suffix.lower()
        with _reading(path):
            if suffix in TEXT:
                shape += limits.text_shape(path)
            elif suffix in PARQUET:
                metadata = pyarrow.parquet.read_metadata(path)
                shape += metadata.num_rows, metadata.num_rows * metadata.num_columns
            elif suffix in WORKBOOK:
                limits.check_workbook(path)
            else:
                limits.check_r_data(path)
        limits.check_shape(*shape)


def _read_r(path: Path, wanted: Collection[str]) -> pd.DataFrame:
    import rdata  # slow to import, and seldom needed

    with warnings.catch_warnings(action="ignore"):  # it warns of every R class that it does not know
        try:
            content = rdata.read_rds(path)
        except Exception as error:  # on a damaged file it raises errors of any kind
            raise ValueError(f"{type(error).__name__} {error}") from error
    objects = content if isinstance(content, dict) else {path.stem: content}
    frames = {name: value for name, value in objects.items() if isinstance(value, pd.DataFrame)}
    matches = {name: len(set(map(folded, frame.columns)).intersection(wanted)) for name, frame in frames.items()}
    best = [name for name, count in matches.items() if count == max(matches.values())]
    if len(best) != 1:
        raise InputError(
            f"{path} must hold one data frame of trials, but has {listed(best) or 'none'}. "
            "Save the one that you want with saveRDS."
        )
    table = frames[best[0]].rename(columns=str)
    return table.mask(table.isna())  # R's NA is a signalling NaN, at which NumPy would warn


def _short_names(paths: list[Path]) -> list[str]:
    """The files' names, with as many of their folders as it takes to tell them apart."""
    parts = [path.resolve().parts for path in paths]
    depth = 1
    while len({part[-depth:] for part in parts}) < len(parts):
        depth += 1
    return ["/".join(part[-depth:]) for part in parts]


def _stack(parts: list[pd.DataFrame], names: list[str], wanted: Collection[str]) -> pd.DataFrame:
    if len(parts) == 1:
        return parts[0]
    spelling: dict[str, Hashable] = {}
    needed = {folded(header) for part in parts for header in part.columns}.intersection(wanted)
    renamed = []
    for name, part in zip(names, parts, strict=True):
        keys = pd.Index(map(folded, part.columns))
        if absent := sorted(needed.difference(keys)):
            raise InputError(f"{name} lacks the column {listed(absent)} of the other files. Add it, or omit the file.")
        twins = keys.duplicated(keep=False)
        headers = [
            header if twin else spelling.setdefault(key, header)
            for header, key, twin in zip(part.columns, keys, twins, strict=True)
        ]
        if len(set(headers)) < len(headers):
            raise InputError(f"{name} has several columns named {listed(keys[twins].unique())}. Rename them.")
        renamed.append(part.set_axis(headers, axis=1))
    return pd.concat(renamed, ignore_index=True)


def _without_stray_spaces(frame: pd.DataFrame) -> pd.DataFrame:
    """A copy in which "fast " and "fast" are one condition."""
    if frame.columns.nlevels > 1:
        raise InputError("The table has several levels of headers. Give each column one name.")
    table = frame.copy()
    if _has_stray_spaces(table.columns):
        table = table.rename(columns=_stripped)
    for index, (_, column) in enumerate(frame.items()):
        if isinstance(column.dtype, pd.StringDtype):
            table.isetitem(index, column.str.strip())
        elif column.dtype.kind in "OU":
            values = column.cat.categories if isinstance(column.dtype, pd.CategoricalDtype) else column
            if _has_stray_spaces(values.tolist()):
                table.isetitem(index, column.map(_stripped))
    return table


def _has_stray_spaces(values: Iterable[object]) -> bool:
    return any(isinstance(value, str) and value != value.strip() for value in values)


def _stripped(value: Hashable) -> Hashable:
    return value.strip() if isinstance(value, str) else value

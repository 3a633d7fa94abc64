"""The largest input, checked before any of it is parsed."""

import bz2
import gzip
import lzma
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..errors import InputError

MAX_ROWS = 5_000_000
MAX_CELLS = 100_000_000
MAX_BYTES = 1_000_000_000

_FIX = "Keep only the columns and subjects that you need, or split the subjects into several fits."
_R_COMPRESSION: dict[bytes, Callable[[Path], Any]] = {b"\x1f\x8b": gzip.open, b"BZ": bz2.open, b"\xfd7": lzma.open}


@contextmanager
def within_memory() -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise InputError(f"The input is too large for this computer's memory. {_FIX}") from None


def check_shape(rows: int, cells: int) -> None:
    if rows > MAX_ROWS:
        raise InputError(f"The input is too large: the limit is {MAX_ROWS:,} rows. {_FIX}")
    if cells > MAX_CELLS:
        raise InputError(f"The input is too large: the limit is {MAX_CELLS:,} cells (rows x columns). {_FIX}")


def check_bytes(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"The input is too large: the limit is {MAX_BYTES / 1e9:g} GB, unpacked. {_FIX}")


def text_shape(path: Path) -> tuple[int, int]:
    """About how many rows and cells a text file has below its header."""
    lines = separators = 0
    with path.open("rb") as file:
        while (block := file.read(1 << 22)) and lines <= MAX_ROWS + 1:
            lines += block.count(b"\n") or block.count(b"\r")
            separators += max(block.count(mark) for mark in (b",", b";", b"\t"))
    return max(lines - 1, 0), lines + separators


def check_workbook(path: Path) -> None:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            check_bytes(sum(member.file_size for member in archive.infolist()))


def check_r_data(path: Path) -> None:
    with path.open("rb") as file:
        unpack = _R_COMPRESSION.get(file.read(2))
    if unpack:
        with unpack(path) as stream:
            check_bytes(stream.seek(MAX_BYTES + 1))

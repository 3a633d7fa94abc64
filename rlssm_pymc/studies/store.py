"""The files of one job. Their names hold a hash of the job, so other data, settings or releases get other files."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, is_dataclass
from functools import partial
from glob import escape
from importlib.metadata import version
from pathlib import Path
from types import FunctionType
from typing import Any

import joblib
import numpy as np
import pandas as pd
import xarray as xr

from rlssm_pymc.compiled import digest
from rlssm_pymc.errors import InputError
from rlssm_pymc.files import replacing
from rlssm_pymc.fitting import storage
from rlssm_pymc.fitting.result import Fit
from rlssm_pymc.models.model import Model

_FIT, _DATASET, _FRAME = ".nc", ".data.nc", ".parquet"
_RELEASE = version("rlssm-pymc")  # a later one may have corrected a likelihood or a sampler


@dataclass(frozen=True)
class JobFiles:
    folder: Path
    stem: str

    @classmethod
    def of(cls, folder: Path, name: str, function: Callable[..., Any], arguments: tuple[Any, ...]) -> JobFiles:
        readable = re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")[:60] or "job"
        return cls(folder, f"{readable}-{digest(_RELEASE, name, _identity((function, arguments)))[:16]}")

    def _path(self, suffix: str) -> Path:
        return self.folder / (self.stem + suffix)

    @property
    def checkpoint(self) -> Path:
        return self._path(".checkpoint")

    @property
    def failure(self) -> Path:
        return self._path(".failed.txt")

    @property
    def result(self) -> Path | None:
        return next((path for path in map(self._path, (_FIT, _DATASET, _FRAME)) if path.exists()), None)

    def read(self, arguments: tuple[Any, ...]) -> Any:
        """The stored result, or None if there is none that can be read."""
        try:
            if self._path(_FIT).exists():
                model = next((item.arguments for item in arguments if isinstance(item, Model)), {})
                own = {
                    kind: model[kind] for kind in ("learning", "decision") if not isinstance(model.get(kind, ""), str)
                }
                return storage.load(self._path(_FIT), **own)
            if self._path(_DATASET).exists():
                return storage.read_tree(self._path(_DATASET)).to_dataset()
            return pd.read_parquet(self._path(_FRAME), page_checksum_verification=True)
        except ValueError, OSError:
            return None

    def write(self, result: Any) -> None:
        match result:
            case Fit():
                storage.save(result, self._path(_FIT), overwrite=True)
            case xr.Dataset():
                storage.write_tree(xr.DataTree(result), self._path(_DATASET))
            case pd.DataFrame():
                with replacing(self._path(_FRAME)) as temporary:
                    result.to_parquet(temporary, write_page_checksum=True)
            case _:
                raise InputError(f"A job must return a Fit, a Dataset or a DataFrame, not {type(result).__name__}.")
        # A process that was killed as it wrote has left a part behind.
        for leftover in (self.checkpoint, self.failure, *self.folder.glob(f".{escape(self.stem)}.*.part")):
            leftover.unlink(missing_ok=True)


def _identity(value: Any) -> Any:
    """Plain values whose text is the same in every process, and differs if a result could."""
    match value:
        case None | str() | int() | float():
            return value
        case np.generic():
            return value.item()
        case Model():
            return storage.labelled_fingerprint(value)
        case np.ndarray() if value.dtype != object:
            return joblib.hash(np.ascontiguousarray(value))
        case pd.DataFrame() | pd.Series() | pd.Index():
            table = pd.DataFrame(value)
            return _identity((list(map(str, table)), pd.util.hash_pandas_object(table.astype(str)).to_numpy()))
        case Mapping():
            return _identity(list(value.items()))
        case list() | tuple():
            return [_identity(item) for item in value]
        case partial():
            return _identity((value.func, value.args, value.keywords))
        case FunctionType() if value.__module__.startswith("rlssm_pymc.") and not value.__closure__:
            return value.__qualname__
        case FunctionType():  # a user's function may be edited under the same name
            code, closure = value.__code__, [cell.cell_contents for cell in value.__closure__ or ()]
            constants = [getattr(constant, "co_code", constant) for constant in code.co_consts]
            return value.__qualname__, code.co_code, code.co_names, _identity((constants, closure, value.__defaults__))
    if is_dataclass(value) and not isinstance(value, type):
        return type(value).__name__, [_identity(getattr(value, field.name)) for field in fields(value)]
    return joblib.hash(value)

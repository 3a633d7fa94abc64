"""The data as the generated loop reads them, and calls of that loop for many subjects and draws."""

from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rlssm_pymc.compiled import address, call_address, in_place
from rlssm_pymc.custom_ops.packs import WIDTH
from rlssm_pymc.models.fusion.loop import Loop

type Floats = NDArray[np.float64]

_SHARED_SLOT, _SPARE_SLOT = 0, 1


class Packed(NamedTuple):
    """A loop and its data, for use from numba. It is valid in one process, and in one thread at a time."""

    address: int
    starts: NDArray[np.int64]
    data: Floats
    slots: NDArray[np.int32]
    constants: Floats
    work: Floats

    def for_new_thread(self) -> Packed:
        return self._replace(work=np.zeros_like(self.work))


def padded_starts(starts: NDArray[np.int64]) -> NDArray[np.int64]:
    return np.concatenate([[0], np.cumsum(-(-np.diff(starts) // WIDTH) * WIDTH)])


def pack(
    loop: Loop,
    starts: NDArray[np.int64],
    inputs: Mapping[str, Floats],
    option: NDArray[np.int64],
    constants: Mapping[str, float],
) -> Packed:
    """Pad each subject to whole packs, with trials that score and change nothing. The address is not yet set."""
    padded = padded_starts(starts)
    lengths = np.diff(padded)
    subject = np.repeat(np.arange(len(lengths)), lengths)
    position = np.arange(padded[-1]) - padded[subject]
    real = position < np.diff(starts)[subject]
    trial = starts[subject] + np.where(real, position, 0)

    data = np.empty(padded[-1] * len(loop.columns))
    for index, name in enumerate(loop.columns):
        column = inputs[name][trial]
        if name in ("scored", "missed") or name.startswith("new_"):
            column[~real] = name.startswith("new_")
        data[padded[subject] * len(loop.columns) + index * lengths[subject] + position] = column

    lowest = np.minimum.reduceat(np.where(option < 0, option.max(), option).min(axis=1), starts[:-1])
    own = option[trial] - lowest[subject, None] + _SPARE_SLOT + 1
    slots = np.where(real[:, None] & (option[trial] >= 0), own, _SPARE_SLOT).astype(np.int32).ravel()
    work = np.zeros(loop.scratch + loop.per_slot * (int(slots.max()) + 1) + len(loop.rows) * lengths.max())
    return Packed(0, padded, data, slots, np.array([constants[name] for name in loop.constants], float), work)


def with_address(loop: Loop, packed: Packed) -> Packed:
    """Compile the loop, or load it from the cache."""
    return packed._replace(address=_address(loop.function))


@cache
def _address(function: Any) -> int:
    floats = np.zeros(1)
    return address(function, floats, floats, 0, np.zeros(1, np.int64), floats, np.zeros(1, np.int32), floats, floats)


@in_place
def evaluate(packed: Packed, subject: int, theta: Floats, gradient: Floats) -> float:
    """A subject's log-likelihood; its gradient goes into `gradient`, unless that is empty. Both must be contiguous."""
    where, starts, data, slots, constants, work = packed
    return call_address(where, (theta, gradient, subject, starts, data, slots, constants, work))


@in_place
def evaluate_all(packed: Packed, theta: Floats, values: Floats, gradient: Floats) -> None:
    """For `theta` (draws, subjects, coefficients)."""
    for subject in range(theta.shape[1]):
        for draw in range(theta.shape[0]):
            values[draw, subject] = evaluate(packed, subject, theta[draw, subject], gradient[draw, subject])


@in_place
def copy_row(work: Floats, row: int, padded_length: int, out: Floats) -> None:
    """Copy a row that the last call of the loop left in `work`."""
    start = len(work) - (row + 1) * padded_length
    for i in range(len(out)):
        out[i] = work[np.uintp(start + i)]


@in_place
def collect_rows(
    packed: Packed, first: int, starts: NDArray[np.int64], theta: Floats, rows: NDArray[np.int64], out: Floats
) -> None:
    """Fill `out` (rows, draws, trials) for the subjects from `first` on."""
    for index in range(theta.shape[1]):
        subject = first + index
        low, high = starts[subject] - starts[first], starts[subject + 1] - starts[first]
        length = packed.starts[subject + 1] - packed.starts[subject]
        for draw in range(theta.shape[0]):
            evaluate(packed, subject, theta[draw, index], packed.work[:0])
            for k in range(len(rows)):
                copy_row(packed.work, rows[k], length, out[k, draw, low:high])

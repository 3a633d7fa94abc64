"""Surviving accidents: a run's state, its file, and Ctrl-C."""

import json
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from rlssm_pymc.errors import InputError
from rlssm_pymc.files import replacing
from rlssm_pymc.fitting.draws import Draws

_SECONDS_BETWEEN_WRITES = 2.0
_LAYOUT = 1


@dataclass
class Run:
    """All that a sampler needs to go on.

    `iterations` and `target` leave out the planned warm-up. `discarded` counts those that turned out to belong to it.
    """

    seed: int
    target: int
    rounds: int = 0
    iterations: int = 0
    discarded: int = 0
    thin: int = 1
    cpu_seconds: float = 0.0
    state: dict[str, np.ndarray] = field(default_factory=dict)
    kept: list[Draws] = field(default_factory=list)

    def joined(self) -> Draws:
        if len(self.kept) > 1:
            self.kept = [Draws.join(self.kept)]
        return self.kept[0]


class Checkpoint:
    """The file of one run, which `key` identifies. With no path it does nothing."""

    def __init__(self, path: Path | None, key: str) -> None:
        self.path, self.key, self._due = path, f"{_LAYOUT}:{key}", 0.0

    def read(self) -> Run | None:
        if self.path is None or not self.path.exists():
            return None
        try:
            with np.load(self.path, allow_pickle=False) as file:
                arrays = dict(file)
            key, counters = json.loads(arrays["run"].item())
        except (OSError, ValueError, KeyError, EOFError, BadZipFile, TypeError) as error:
            raise InputError(f"{self.path} is not a readable checkpoint. Delete it, or name another file.") from error
        if key != self.key:
            raise InputError(
                f"The checkpoint {self.path} is of other data, another model or other settings. "
                "Name another file, or delete this one to start again."
            )
        state = {name.removeprefix("state_"): array for name, array in arrays.items() if name.startswith("state_")}
        kept = [Draws(*(arrays[name] for name in Draws._fields))] if "theta" in arrays else []
        return Run(**counters, state=state, kept=kept)

    def write(self, run: Run, now: bool) -> None:
        """Unless `now`, only so often that writing takes under a twentieth of the time."""
        started = time.monotonic()
        if self.path is None or (started < self._due and not now):
            return
        counters = {name: value for name, value in vars(run).items() if name not in ("state", "kept")}
        arrays = {f"state_{name}": array for name, array in run.state.items()}
        arrays |= run.joined()._asdict() if run.kept else {}
        with replacing(self.path) as temporary, temporary.open("wb") as file:
            np.savez(file, allow_pickle=False, run=json.dumps([self.key, counters]), **arrays)
        self._due = time.monotonic() + max(_SECONDS_BETWEEN_WRITES, 20 * (time.monotonic() - started))


@contextmanager
def deferred_interrupt() -> Iterator[threading.Event]:
    """The first Ctrl-C only sets the event, so that the round can end. A second one acts as usual."""
    interrupted = threading.Event()
    if threading.current_thread() is not threading.main_thread():
        yield interrupted
        return

    def note(*_: object) -> None:
        interrupted.set()
        signal.signal(signal.SIGINT, usual)

    usual = signal.signal(signal.SIGINT, note)
    try:
        yield interrupted
    finally:
        signal.signal(signal.SIGINT, usual)

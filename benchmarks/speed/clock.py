"""CPU time and peak memory, of calls and of whole processes."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from typing import NamedTuple

_ROUND_SECONDS = 0.1


class Usage(NamedTuple):
    cpu_seconds: float
    wall_seconds: float
    peak_mb: float
    output: str


def timed[T](call: Callable[[], T]) -> tuple[T, float]:
    start = time.process_time()
    return call(), time.process_time() - start


def side_by_side(*calls: Callable[[], object], rounds: int = 7) -> list[float]:
    """Median CPU seconds per call. The calls take turns, so a noisy spell slows them all alike."""
    for call in calls:
        call()
    repeats = [int(_ROUND_SECONDS / (timed(call)[1] + 1e-6)) + 1 for call in calls]

    def one_round(call: Callable[[], object], count: int) -> float:
        start = time.process_time()
        for _ in range(count):
            call()
        return (time.process_time() - start) / count

    times = [list(map(one_round, calls, repeats, strict=True)) for _ in range(rounds)]
    return [statistics.median(own) for own in zip(*times, strict=True)]


def run_python(*arguments: str, **environment: str) -> Usage:
    """Run a new interpreter. The time includes its workers'. On Linux the peak is at least this process's own size."""
    start = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, *arguments], env=os.environ | environment, stdout=subprocess.PIPE, text=True
    ) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), process.args, output)
    unit = 2**20 if sys.platform == "darwin" else 2**10
    return Usage(usage.ru_utime + usage.ru_stime, time.perf_counter() - start, usage.ru_maxrss / unit, output)

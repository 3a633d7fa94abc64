"""Runs many independent jobs, on local cores or a Dask cluster, and keeps each result as it ends."""

import os
import traceback
import warnings
from collections.abc import Callable, Generator, Mapping
from concurrent.futures import BrokenExecutor
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import joblib

from rlssm_pymc.errors import InputError
from rlssm_pymc.fitting.progress import progress_bar
from rlssm_pymc.fitting.result import Fit
from rlssm_pymc.fitting.settings import checked_cores
from rlssm_pymc.studies.store import JobFiles

type Calls = Mapping[str, Callable[[], Any]]
type Outcomes = Generator[tuple[str, Any]]

INTERRUPTED = "Interrupted before it ended."


class JobWarning(UserWarning):
    """Some of the jobs of a study have no result."""


class Results(dict[str, Any]):
    """The results by name, in the order of the jobs.

    Attributes
    ----------
    failures
        Why each job without a result has none.
    refused
        Which of those failed on bad input.
    files
        Where each stored result is.
    interrupted
        Whether Ctrl-C ended the run.
    """

    def __init__(self) -> None:
        self.failures: dict[str, str] = {}
        self.refused: set[str] = set()
        self.files: dict[str, Path] = {}
        self.interrupted = False

    def __repr__(self) -> str:
        return "\n".join([super().__repr__(), *(f"FAILED {name!r}: {why}" for name, why in self.failures.items())])


class _Failure(NamedTuple):
    reason: str
    details: str
    refused: bool

    @classmethod
    def of(cls, error: BaseException) -> _Failure:
        refused = isinstance(error, InputError)
        reason = str(error) if refused else f"{type(error).__name__}: {error}"
        return cls(reason, "".join(traceback.format_exception(error)), refused)


def run_jobs(
    function: Callable[..., Any],
    jobs: Mapping[str, tuple[Any, ...]],
    *,
    out: str | os.PathLike[str] | None,
    cores: int | None = None,
    client: Any = None,
    unkeyed: Mapping[str, Any] | None = None,
    checkpoints: bool = False,
    reduce: Callable[[Any], Any] | None = None,
    progressbar: bool = True,
) -> Results:
    """Call ``function(*arguments)`` for each job, unless its result is already stored.

    A job that raises is recorded, warned of, and tried again by the next run. Ctrl-C gives back what there is.

    Parameters
    ----------
    function
        Returns a `Fit`, an xarray Dataset or a DataFrame, which the arguments alone must decide: put a seed
        among them. A `Fit` with a user's own parts is restored with those of the first `Model` among them.
    jobs
        Each job's arguments, by name.
    out
        The folder for results. With None, nothing is stored.
    cores
        How many jobs run at once, each in a process of its own; by default one for each core. With 1, they
        run in this process.
    client
        A `dask.distributed.Client` to run on instead. Its workers need no access to `out`.
    unkeyed
        Keywords for `function` that cannot change its result.
    checkpoints
        Also give local jobs a file of their own in `out`, as the keyword ``checkpoint``.
    reduce
        Applied to each result once it is stored, so that only what it returns stays in memory.
    progressbar
        Whether to show how many jobs have ended.
    """
    if client is not None and cores is not None:
        raise InputError("A Dask cluster decides how many jobs run at once. Give `cores` or `client`, not both.")
    if client is not None and not hasattr(client, "scheduler_info"):
        raise InputError(f"`client` must be a dask.distributed.Client, not {type(client).__name__}.")
    workers, files = checked_cores(cores), {}
    if out is not None:
        folder = output_folder(out)
        files = {name: JobFiles.of(folder, name, function, arguments) for name, arguments in jobs.items()}
    results, done, calls = Results(), {}, {}

    def keep(name: str, result: Any) -> None:
        done[name] = reduce(result) if reduce else result

    for name, arguments in jobs.items():
        if files and (stored := files[name].read(arguments)) is not None:
            keep(name, stored)
            continue
        checkpoint = {"checkpoint": files[name].checkpoint} if files and checkpoints and client is None else {}
        calls[name] = partial(function, *arguments, **(unkeyed or {}), **checkpoint)

    progress = progress_bar(progressbar)
    bar = progress.add_task("Jobs", total=len(jobs), completed=len(done))
    try:
        with progress, closing(_locally(calls, workers) if client is None else _on_dask(calls, client)) as outcomes:
            for name, outcome in outcomes:
                if isinstance(outcome, _Failure):
                    results.failures[name] = outcome.reason
                    results.refused |= {name} if outcome.refused else set()
                    if files:
                        files[name].failure.write_text(outcome.details, encoding="utf-8")
                elif isinstance(outcome, Fit) and not outcome.run["finished"]:
                    keep(name, outcome)
                    raise KeyboardInterrupt
                else:
                    if files:
                        files[name].write(outcome)
                    keep(name, outcome)
                progress.advance(bar)
    except KeyboardInterrupt:
        results.interrupted = True

    results.update({name: done[name] for name in jobs if name in done})
    results.files = {name: path for name in results if files and (path := files[name].result)}
    results.failures = {name: results.failures.get(name, INTERRUPTED) for name in jobs if name not in done}
    if results.failures:
        first = " ".join(f"{name}: {why}" for name, why in list(results.failures.items())[:3])
        message = f"{len(results.failures)} of {len(jobs)} jobs have no result; see `failures`. {first}"
        warnings.warn(message, JobWarning, skip_file_prefixes=(str(Path(__file__).parent),))
    return results


def output_folder(out: str | os.PathLike[str]) -> Path:
    """Made at once, so that a folder that cannot be used is found before any work."""
    folder = Path(out).expanduser().absolute()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {folder}: {error.strerror}. Name another.") from error
    if not os.access(folder, os.W_OK):
        raise InputError(f"Cannot write to the folder {folder}. Name another.")
    return folder


def _attempt(name: str, call: Callable[[], Any]) -> tuple[str, Any]:
    try:
        return name, call()
    except Exception as error:
        return name, _Failure.of(error)


def _locally(calls: Calls, workers: int) -> Outcomes:
    if min(workers, len(calls)) <= 1:
        yield from (_attempt(name, call) for name, call in calls.items())
        return
    waiting = dict(calls)
    # Memory-mapped arguments would be read-only, and numba would compile everything again for them.
    parallel = joblib.Parallel(min(workers, len(calls)), "loky", "generator_unordered", batch_size=1, max_nbytes=None)
    try:
        for name, outcome in parallel(joblib.delayed(_attempt)(name, call) for name, call in calls.items()):
            del waiting[name]
            yield name, outcome
    except BrokenExecutor as error:
        reason = "A worker process died, perhaps for lack of memory. Run again, with fewer cores."
        yield from ((name, _Failure.of(error)._replace(reason=reason)) for name in waiting)


def _on_dask(calls: Calls, client: Any) -> Outcomes:
    from distributed import as_completed

    names = {client.submit(partial(_attempt, name, call), pure=False): name for name, call in calls.items()}
    try:
        for future in as_completed(list(names), loop=client.loop):
            try:
                outcome = future.result()[1]
            except Exception as error:  # such as a job that killed every worker that tried it
                outcome = _Failure.of(error)
            yield names.pop(future), outcome
            future.release()
    finally:
        client.cancel(list(names))

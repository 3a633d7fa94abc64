"""The progress bar of a fit, or of many."""

from importlib.util import find_spec

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn


def progress_bar(wanted: bool) -> Progress:
    console = Console(stderr=True)
    possible = not console.is_jupyter or find_spec("ipywidgets") is not None  # rich would only warn
    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    return Progress(*columns, console=console, transient=True, disable=not (wanted and possible))

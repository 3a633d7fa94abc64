"""The progress bar of a fit, or of many."""

from importlib.util import find_spec

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn


def progress_bar(wanted: bool) -> Progress:
    console = Console(stderr=True)
    # Elsewhere rich would only warn, or print empty lines.
    possible = find_spec("ipywidgets") is not None if console.is_jupyter else console.is_terminal
    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    return Progress(*columns, console=console, transient=True, disable=not (wanted and possible))

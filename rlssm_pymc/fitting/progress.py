"""The progress bar of a fit, or of many."""

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn


def progress_bar(wanted: bool) -> Progress:
    console = Console(stderr=True)
    possible = console.is_jupyter or console.is_terminal  # elsewhere rich would print empty lines
    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    return Progress(*columns, console=console, transient=True, disable=not (wanted and possible))

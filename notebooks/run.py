"""Run the notebooks from top to bottom, and fail on an error or a warning.

Each runs in an empty temporary folder, with the Python that runs this script and without the paper's data.
"""

import argparse
import os
import re
import sys
import time
from base64 import b64decode, b64encode
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat
from jupyter_client import AsyncKernelManager
from jupyter_client.kernelspec import KernelSpecManager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError
from nbformat import NotebookNode
from PIL import Image

WARNING = re.compile(r"Warning\b|WARNING|NOT CONVERGED|UNFINISHED")
WIDGET = "application/vnd.jupyter.widget-view+json"
UNSET = ("RLSSM_PYMC_DATA", "MPLBACKEND", "PYTHONWARNINGS")


def execute(notebook: NotebookNode, folder: str) -> None:
    # With no folders to search, the only kernel is this Python's own.
    manager = AsyncKernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]), transport_encryption="auto")
    client = NotebookClient(notebook, manager, timeout=None, record_timing=False, coalesce_streams=True)
    environment = {name: value for name, value in os.environ.items() if name not in UNSET}
    client.execute(cwd=folder, env=environment, cleanup_kc=True)


def problems(notebook: NotebookNode, folder: str) -> Iterator[str]:
    """Outputs that hold a warning, anything sent to stderr, or a path of this machine."""
    paths = (folder, sys.prefix + os.sep, str(Path.home() / "_")[:-1])
    for cell in notebook.cells:
        for output in cell.get("outputs", []):
            data = output.get("data", {})
            text = output.get("text", "") + data.get("text/plain", "") + data.get("text/html", "")
            if output.get("name") == "stderr" or WARNING.search(text) or any(path in text for path in paths):
                yield f"In [{cell.execution_count}]: {text[:2000]}"


def shrink(notebook: NotebookNode) -> None:
    """Drop what finished progress bars leave behind, and store figures in 256 colours."""
    notebook.metadata.pop("widgets", None)
    for cell in notebook.cells:
        for output in list(cell.get("outputs", [])):
            data = output.get("data", {})
            if "image/png" in data:
                image, file = Image.open(BytesIO(b64decode(data["image/png"]))), BytesIO()
                image.convert("RGB").quantize().save(file, "png", optimize=True)
                data["image/png"] = b64encode(file.getvalue()).decode()
            elif WIDGET in data or not (output.get("text") or data.get("text/plain", "")).strip():
                cell.outputs.remove(output)


def run(path: Path, write: bool) -> list[str]:
    """What went wrong, if anything."""
    notebook = nbformat.read(path, as_version=4)
    with TemporaryDirectory() as folder:
        try:
            execute(notebook, folder)
        except CellExecutionError as error:
            return [str(error)]
    found = list(problems(notebook, folder))
    if write and not found:
        shrink(notebook)
        nbformat.write(notebook, path)
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("notebooks", nargs="*", type=Path, help="by default, all beside this script")
    parser.add_argument("--write", action="store_true", help="store the new outputs in each notebook that passes")
    arguments, failed = parser.parse_args(), False
    for path in arguments.notebooks or sorted(Path(__file__).parent.glob("*.ipynb")):
        start = time.monotonic()
        found = run(path, arguments.write)
        print(
            f"{'FAILED' if found else 'ok'}: {path.name} ({time.monotonic() - start:.0f} s)",
            *found,
            sep="\n",
            flush=True,
        )
        failed |= bool(found)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())

"""The `rlssm-pymc` command."""

import sys
from collections.abc import Sequence

from rlssm_pymc.cli.arguments import Status, parser
from rlssm_pymc.errors import InputError


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    arguments = parser().parse_args(argv)
    if hasattr(sys.stdout, "reconfigure"):  # a label that the console cannot show must not end the run
        sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)
    try:
        from rlssm_pymc.cli import commands  # takes seconds, which --help must not wait for

        return commands.run(arguments)
    except InputError as error:
        message, status = f"error: {error}", Status.BAD_INPUT
    except MemoryError:
        message, status = "error: Out of memory. Use fewer draws, cores or models at a time.", Status.BAD_INPUT
    except OSError as error:
        message, status = f"error: {error}", Status.FAILED
    except KeyboardInterrupt:
        message, status = "Interrupted. The same command goes on from here.", Status.INTERRUPTED
    print(f"rlssm-pymc: {message}", file=sys.stderr)
    return status

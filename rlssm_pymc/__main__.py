"""`python -m rlssm_pymc` is the `rlssm-pymc` command."""

import sys

from rlssm_pymc.cli import main

if __name__ == "__main__":
    sys.exit(main())

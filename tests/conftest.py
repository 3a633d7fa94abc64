import os
from functools import cache

import pytest

import rlssm_pymc as rl


@pytest.fixture(scope="session")
def experiment():
    """Loads one of the paper's experiments by name."""
    if "RLSSM_PYMC_DATA" not in os.environ:
        pytest.skip("RLSSM_PYMC_DATA does not name a folder with the paper's data")
    return cache(rl.datasets.load)

"""Where compiled code goes, when the package cannot be written to and processes run side by side."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import rlssm_pymc as rl

COMPILES_A_KERNEL = """
import numpy as np
from rlssm_pymc.fitting import convergence
print(convergence._autocovariance(np.arange(8.0), 2, 1), sum(convergence._autocovariance.stats.cache_hits.values()))
"""


def test_processes_share_one_cache_outside_the_package(tmp_path):
    package = Path(shutil.copytree(Path(rl.__file__).parent, tmp_path / "rlssm_pymc"))
    before = set(package.rglob("*"))
    flags = {"PYTENSOR_FLAGS": f"base_compiledir={tmp_path / 'cache'}"}

    def start():
        command = [sys.executable, "-B", "-c", COMPILES_A_KERNEL]
        return subprocess.Popen(command, cwd=tmp_path, env=os.environ | flags, stdout=subprocess.PIPE, text=True)

    together = [child.communicate()[0].split()[0] for child in (start(), start())]
    assert together == ["12.5", "12.5"]
    assert start().communicate()[0].split() == ["12.5", "1"]
    assert set(package.rglob("*")) == before

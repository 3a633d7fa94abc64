"""Whole processes: with an empty compile cache, as on a new machine, and then with a warm one."""

import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.speed import textbook
from benchmarks.speed.clock import run_python

_ONE_FIT = "import rlssm_pymc as rl; rl.fit(rl.Model(rl.datasets.load('{}'), 'ard'), seed={}, progressbar=False)"


def cold_and_warm(seeds: range) -> pd.DataFrame:
    rows = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)

        def measure(label: str, *arguments: str) -> None:
            before = textbook.call_seconds()
            cpu, wall, peak, _ = run_python(*arguments, PYTENSOR_FLAGS=f"base_compiledir={folder / 'cache'}")
            rows.append((label, cpu, wall, peak, 2 * cpu / (before + textbook.call_seconds())))

        def compare(label: str, seed: int) -> None:
            options = f"--seed={seed}", f"--out={folder / str(len(rows))}", "--quiet"
            measure(label, "-m", "rlssm_pymc", "compare", "exp1", *options)

        compare("compare exp1, first run", seeds[0])
        for seed in seeds:
            compare("compare exp1", seed)
        measure("--help", "-m", "rlssm_pymc", "--help")
        measure("a script that fits exp1's ard", "-c", _ONE_FIT.format("exp1", seeds[0]))
    table = pd.DataFrame(rows, columns=["command", "CPU s", "wall s", "peak MB", "textbook calls"])
    return table.groupby("command", sort=False).median()

"""How time and memory grow with the data. Each size runs in a process of its own."""

import json
import sys
import warnings

import pandas as pd

import rlssm_pymc as rl
from benchmarks.speed.clock import run_python, timed
from benchmarks.speed.fits import compile_for
from benchmarks.speed.shapes import simulated


def _measure(subjects: int, length: int, seed: int, task: str) -> dict:
    usage = run_python("-m", __name__, task, *map(str, (subjects, length, seed)))
    return json.loads(usage.output) | {"peak MB": usage.peak_mb}


def tenfold(seeds: range) -> pd.DataFrame:
    """The same number of iterations at each size."""
    sizes = [(30, 200), (300, 200), (30, 2000)]
    table = pd.DataFrame({f"{n} × {length:,}": _measure(n, length, seeds[0], "iterate") for n, length in sizes}).T
    return table.join(table / table.iloc[0], rsuffix=", ratio")


def largest(seeds: range) -> pd.DataFrame:
    return pd.DataFrame([_measure(1000, 500, seeds[0], "compare")], index=["1,000 × 500"])


def _iterate(trials: rl.Trials, seed: int) -> dict:
    model = rl.Model(trials, "ard")
    compile_for(model)
    with warnings.catch_warnings(action="ignore", category=rl.ConvergenceWarning):
        fit, seconds = timed(lambda: rl.fit(model, seed=seed, cores=1, draws=300, max_draws=300, progressbar=False))
    return {"ms per iteration": 1e3 * seconds / (fit.run["warmup"] + fit.run["iterations"])}


def _compare(trials: rl.Trials, seed: int) -> dict:
    fits, row = {}, {}
    for name in ("ard", "ddm"):
        model = rl.Model(trials, name)
        fits[name], row[f"{name} CPU s"] = timed(lambda model=model: rl.fit(model, seed=seed, progressbar=False))
        row[f"{name} converged"] = fits[name].converged
    ranking, row["LOO CPU s"] = timed(lambda: rl.compare(fits, criterion="loo"))
    return row | {"best": ranking.index[0]}


if __name__ == "__main__":
    subjects, length, seed = map(int, sys.argv[2:])
    print(json.dumps({"iterate": _iterate, "compare": _compare}[sys.argv[1]](simulated(subjects, length, seed), seed)))

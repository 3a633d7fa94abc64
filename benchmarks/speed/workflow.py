"""Everything around a fit, through Python: the first call in a process, and the second."""

import tempfile
from pathlib import Path

import pandas as pd

import rlssm_pymc as rl
from benchmarks.speed import textbook
from benchmarks.speed.clock import timed
from benchmarks.speed.shapes import simulated


def steps(seeds: range) -> pd.DataFrame:
    seed, trials, large = seeds[0], rl.datasets.load("exp1"), simulated(1000, 500, seeds[0])
    names, rows = ("ddm", "rd", "lard", "ard"), {}

    def measure(name, call):
        (_, first), (result, again) = timed(call), timed(call)
        rows[name] = {"first, CPU s": first, "again, CPU s": again, "textbook calls": again / textbook.call_seconds()}
        return result

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for label, own in {"exp1": trials, "1,000 × 500": large}.items():
            own.table.to_csv(folder / "trials.csv", index=False)
            measure(f"read_trials, {label}", lambda own=own: rl.read_trials(folder / "trials.csv", **own.arguments))
        measure("simulate, 1,000 × 500", lambda: simulated(1000, 500, seed))
        models = measure("Model, four", lambda: {name: rl.Model(trials, name) for name in names})
        fits = measure("fit, four", lambda: {n: rl.fit(m, seed=seed, progressbar=False) for n, m in models.items()})
        fit = fits["ard"]
        measure("fit_ml", lambda: rl.fit_ml(fit.model, seed=seed))
        measure("summary", lambda: rl.summary(fit))
        measure("compare, four", lambda: rl.compare(fits))
        measure("loo", lambda: rl.loo(fit))
        measure("predict, 100 data sets", lambda: rl.predict(fit, draws=100, seed=seed))
        measure("predict, closed loop", lambda: rl.predict(fit, draws=100, closed_loop=True, seed=seed))
        measure("latents", lambda: rl.latents(fit))
        measure("report, four", lambda: rl.report(fits, folder / "report.html"))
        measure("save", lambda: rl.save(fit, folder / "fit.nc"))
        measure("load", lambda: rl.load(folder / "fit.nc"))
        rows["report, four"]["file MB"] = (folder / "report.html").stat().st_size / 1e6
        rows["save"]["file MB"] = (folder / "fit.nc").stat().st_size / 1e6
    return pd.DataFrame(rows).T

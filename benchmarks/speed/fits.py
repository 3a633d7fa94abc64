"""The cost of whole fits: warm-up and convergence checks included, compilation not."""

import time

import pandas as pd

import rlssm_pymc as rl
from benchmarks.speed import textbook, variants
from benchmarks.speed.clock import timed
from benchmarks.speed.shapes import simulated


def compile_for(model: rl.Model, **options) -> None:
    model.likelihood.packed()
    rl.fit(rl.Model(simulated(2, 50, 0), "ard"), seed=0, cores=1, progressbar=False, **options)


def cost(model: rl.Model, seeds: range, experiment: str = "exp1", **options) -> pd.Series:
    """Medians over seeds. An effective draw is one of the smallest bulk ESS."""
    compile_for(model, **options)
    rows = []
    for seed in seeds:
        before = textbook.call_seconds(experiment)
        fit, seconds = timed(lambda seed=seed: rl.fit(model, seed=seed, cores=1, progressbar=False, **options))
        unit, ess = (before + textbook.call_seconds(experiment)) / 2, fit.diagnostics["ess_bulk"].min()
        rows.append((fit.converged, seconds, ess, ess / seconds, seconds / ess / unit))
    table = pd.DataFrame(rows, columns=["converged", "CPU s", "ESS", "ESS per s", "calls per draw"])
    extremes = {"converged": f"{table.pop('converged').sum()}/{len(table)}", "worst": table["calls per draw"].max()}
    return pd.Series(table.median().to_dict() | extremes)


def main_models(seeds: range) -> pd.DataFrame:
    """Default priors, on all rows. The unit is a textbook call on the same experiment."""
    cases = [(f"exp{number}", name) for number in (1, 2, 3) for name in ("ard", "ddm")] + [("exp4", "ard")]
    rows = {(data, name): cost(rl.Model(rl.datasets.load(data), name), seeds, data) for data, name in cases}
    rows |= {("exp1, as published", name): cost(rl.published("exp1")[name], seeds) for name in ("ard", "ddm")}
    return pd.DataFrame(rows).T.infer_objects()


def features(seeds: range) -> pd.DataFrame:
    """One seed each."""
    return pd.DataFrame({name: cost(variants.build(name), seeds[:1]) for name in variants.NAMES}).T.infer_objects()


def samplers(seeds: range) -> pd.DataFrame:
    """One seed each, on a small simulated data set."""
    model = rl.Model(simulated(10, 200, seeds[0]), "ard", fixed={"t0": 0.05})
    rows = {method: cost(model, seeds[:1], method=method) for method in ("blocked", "nuts", "demcmc")}
    return pd.DataFrame(rows).T.infer_objects()


def cores(seeds: range) -> pd.DataFrame:
    """Wall time of one long fit, so this alone needs an idle machine."""
    model, rows = variants.build("ard, three options"), {}
    compile_for(model)
    for count in (1, 2):
        start = time.perf_counter()
        rl.fit(model, seed=seeds[0], cores=count, draws=2000, progressbar=False)
        rows[f"{count} cores"] = time.perf_counter() - start
    return pd.DataFrame({"wall s": rows}).assign(speedup=lambda table: table["wall s"].iloc[0] / table["wall s"])

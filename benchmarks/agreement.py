"""Do the other samplers find the default sampler's posterior, for the paper's RL-ARD on exp1?

For each group mean, group SD and subject's coefficient, z is the difference between two samplers' posterior means,
or posterior SDs, in Monte Carlo standard errors. They agree if no z is beyond what chance gives once in 100 runs.

    python benchmarks/agreement.py [demcmc] [nuts] [step]
"""

import argparse
import sys
import time
from functools import partial

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import xarray as xr
from scipy import stats

import rlssm_pymc as rl
from rlssm_pymc.fitting import convergence

FALSE_ALARMS = 0.01
REFERENCE_DRAWS = 5000


def by_method(method: str, model: rl.Model, seed: int) -> xr.DataTree:
    fit = rl.fit(model, method, seed, cores=1, progressbar=False)
    print(fit)
    return fit.idata


def by_step(model: rl.Model, seed: int) -> xr.DataTree:
    with model.pymc:
        step = rl.DEMCMC([coefficient.variable for coefficient in model.hierarchy.coefficients])
        steps = [step, pm.NUTS([model.pymc[name] for name in model.hierarchy.priors], target_accept=0.95)]
        return pm.sample(4000, tune=1000, step=steps, chains=4, cores=1, random_seed=seed, progressbar=False)


CASES = {  # a sampler, and how many of exp1's subjects it gets
    "demcmc": (partial(by_method, "demcmc"), 55),
    "nuts": (partial(by_method, "nuts"), 55),
    "step": (by_step, 20),
}


def estimates(posterior: xr.Dataset) -> pd.DataFrame:
    """Errors come from the series of means over chains too, which holds any dependence between the chains."""
    values = posterior.to_stacked_array("quantity", ["chain", "draw"]).transpose("chain", "draw", "quantity")
    draws = values.to_numpy()

    def error(x: np.ndarray) -> np.ndarray:
        return np.maximum(*(az.mcse(y, chain_axis=0, draw_axis=1) for y in (x, x.mean(axis=0, keepdims=True))))

    mean, sd = draws.mean(axis=(0, 1)), draws.std(axis=(0, 1))
    columns = {"mean": mean, "mean_error": error(draws), "sd": sd, "sd_error": error((draws - mean) ** 2) / (2 * sd)}
    return pd.DataFrame(columns, values.indexes["quantity"])


def agree(model: rl.Model, ours: xr.DataTree, theirs: xr.DataTree) -> bool:
    names = [*model.hierarchy.priors, *(coefficient.variable for coefficient in model.hierarchy.coefficients)]
    a, b = (estimates(tree["posterior"].to_dataset()[names]) for tree in (ours, theirs))
    z = pd.DataFrame({x: (b[x] - a[x]) / np.hypot(a[f"{x}_error"], b[f"{x}_error"]) for x in ("mean", "sd")})
    kind = z.index.get_level_values("variable").str.rsplit("_").str[-1]
    kind = kind.map({"mean": "group means", "sd": "group SDs", "link": "subjects"})
    table = {
        "quantities": z.groupby(kind).size(),
        "RMS z": np.sqrt((z**2).mean(axis=1).groupby(kind).mean()),
        "largest z, means": z["mean"].abs().groupby(kind).max(),
        "largest z, SDs": z["sd"].abs().groupby(kind).max(),
        "largest gap in means / SD": ((b["mean"] - a["mean"]).abs() / a["sd"]).groupby(kind).max(),
    }
    limit = stats.norm.isf(FALSE_ALARMS / 2 / z.size)
    beyond = z[~(z.abs() <= limit).all(axis=1)]
    print(pd.DataFrame(table).round(2).to_string())
    print(f"{len(beyond)} quantities beyond |z| = {limit:.2f}", *[beyond.round(2).to_string()][: len(beyond)], sep="\n")
    return beyond.empty


def run(case: str, seed: int) -> bool:
    (sample, subjects), trials = CASES[case], rl.datasets.load("exp1")
    model = rl.published("exp1", trials.select(trials.subject < subjects))["ard"]
    print(f"\n== {case}", flush=True)
    reference = rl.fit(model, seed=seed, cores=1, draws=REFERENCE_DRAWS, progressbar=False)
    print(reference, flush=True)
    started = time.process_time()
    other = sample(model, seed)
    seconds, diagnostics = time.process_time() - started, convergence.diagnose(other["posterior"].to_dataset())
    r_hat, ess = diagnostics["r_hat"].max(), diagnostics["ess_bulk"].min()
    print(f"{case}: largest R-hat {r_hat:.3f}, smallest bulk ESS {ess:.0f}, {seconds:.0f} CPU s")
    return agree(model, reference.idata, other) and r_hat < 1.03


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", choices=CASES)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    passed = [run(case, options.seed) for case in options.cases or CASES]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())

"""Simulation-based calibration of the default sampler, with the default priors, on small data sets.

    python benchmarks/calibration.py --out results/calibration

The default priors on the group SDs now and then give subjects unlike any human, such as w = 170, and those few
data sets take most of the time. `--narrow` keeps the SDs near 0.3, and `--max-draws` limits each fit.
"""

import argparse
import sys
import time
from pathlib import Path

import rlssm_pymc as rl

# The deadline matters: without one, a race that never ends leaves no term in the likelihood.
TASK = rl.Task([(0.8, 0.2), (0.65, 0.35)], trials=30, subjects=5, deadline=2.5)
NARROW = rl.Prior("Gamma", alpha=4, beta=12)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True, help="keeps each fit's ranks; a rerun goes on from there")
    parser.add_argument("--models", nargs="+", default=["ard", "ddm"])
    parser.add_argument("--data-sets", type=int, default=300)
    parser.add_argument("--narrow", action="store_true", help="Gamma(4, 12) on every group SD, not Gamma(1, 1)")
    parser.add_argument("--max-draws", type=int, help="a fit that reaches this is counted, and ranked all the same")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cores", type=int)
    options = vars(parser.parse_args())
    out, narrow, passed = options.pop("out"), options.pop("narrow"), []
    options["sampling"] = {"max_draws": options.pop("max_draws")}
    for name in options.pop("models"):
        started = time.perf_counter()
        priors = {f"{parameter}_sd": NARROW for parameter in rl.simulate(TASK, name).parameters} if narrow else None
        study = rl.recover(TASK, name, priors=priors, kind="calibration", out=out / name, **options)
        print(f"\n{name}, {time.perf_counter() - started:.0f} s of wall time\n{study}", flush=True)
        rl.plot_recovery(study).savefig(out / f"{name}.png", dpi=150)
        study.fits.to_csv(out / f"{name}_fits.csv", index=False)
        passed.append(study.passed)
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())

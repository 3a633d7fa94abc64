"""Simulation-based calibration of the default sampler, with the default priors, on small data sets.

python benchmarks/calibration.py --out results/calibration
"""

import argparse
import sys
import time
from pathlib import Path

import rlssm_pymc as rl

# The deadline matters: without one, a race that never ends leaves no term in the likelihood.
TASK = rl.Task([(0.8, 0.2), (0.65, 0.35)], trials=30, subjects=5, deadline=2.5)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True, help="keeps each fit's ranks; a rerun goes on from there")
    parser.add_argument("--models", nargs="+", default=["ard", "ddm"])
    parser.add_argument("--data-sets", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cores", type=int)
    options = vars(parser.parse_args())
    out, passed = options.pop("out"), []
    for name in options.pop("models"):
        started = time.perf_counter()
        study = rl.recover(TASK, name, kind="calibration", out=out / name, **options)
        print(f"\n{name}, {time.perf_counter() - started:.0f} s of wall time\n{study}", flush=True)
        rl.plot_recovery(study).savefig(out / f"{name}.png", dpi=150)
        study.fits.to_csv(out / f"{name}_fits.csv", index=False)
        passed.append(study.passed)
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())

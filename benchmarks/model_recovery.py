"""The model recovery of Miletić et al. (2021): the RL-DDM against the RL-ARD, on the design of experiment 1.

As in the paper, both models are fitted to the real data, and each simulates from its subjects' medians.

    python benchmarks/model_recovery.py --out results/model_recovery
"""

import argparse
import time
from pathlib import Path

import rlssm_pymc as rl

PUBLISHED = "100 of 100"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True, help="keeps each result; a rerun goes on from there")
    parser.add_argument("--data-sets", type=int, default=50, help="from each model")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cores", type=int)
    options = parser.parse_args()

    models = {name: model for name, model in rl.published("exp1").items() if name in ("ddm", "ard")}
    fits = rl.fit_all(models, seed=options.seed, out=options.out / "real", cores=options.cores)
    print(rl.compare(fits).to_string(float_format="{:.1f}".format), flush=True)
    started = time.perf_counter()
    study = rl.recover(fits, **vars(options))
    print(f"\n{time.perf_counter() - started:.0f} s of wall time\n{study}\nThe paper: {PUBLISHED} data sets")
    rl.plot_recovery(study).savefig(options.out / "confusion.png", dpi=150)
    study.fits.to_csv(options.out / "fits.csv", index=False)


if __name__ == "__main__":
    main()

"""Do the summary's intervals cover known effects, and leave absent ones alone?

python -m benchmarks.effects --data-sets 100

The true parameters are drawn here in plain NumPy, so the library's coding of formulas is under test too.
"""

import argparse

import numpy as np
import pandas as pd
from scipy import special

import rlssm_pymc as rl

SUBJECTS = 40
FORMULAS = ["a ~ cue + group", "t0 ~ group + age", "w ~ cue", "alpha ~ age"]
TRUE = {
    "a[SPD - ACC]": np.exp(0.3) - np.exp(0.5),
    "t0[patient - control]": np.exp(-1.05) - np.exp(-1.35),
    "probit(alpha)[per age]": -0.03,
    "cor(a, t0)": 0.7,
    "w[SPD - ACC]": 0,
    "a[patient - control]": 0,
    "log(t0)[per age]": 0,
    "cor(a, w)": 0,
}


def simulate(rng: np.random.Generator) -> rl.Trials:
    age = rng.permutation(np.linspace(20, 70, SUBJECTS))
    between = {"group": ["control", "patient"]}
    task = rl.Task([(0.8, 0.2)] * 2, 30, SUBJECTS, blocks=2, conditions={"cue": ["ACC", "SPD"]}, between=between)
    layout = rl.simulate(task, "ddm", {"alpha": 0.2, "a": 1.5, "t0": 0.3, "w": 3}, seed=rng).to_trials()
    rows = layout.table.assign(age=age[layout.table["subject"] - 1])
    speed, patient = (rows["cue"] == "SPD") - 0.5, (rows["group"] == "patient") - 0.5
    a, own_t0, a_cue, w, w_cue, alpha = rng.standard_normal((6, SUBJECTS))[:, rows["subject"] - 1]
    true = {
        "a": np.exp(0.4 + 0.2 * a + (-0.2 + 0.08 * a_cue) * speed),
        "t0": np.exp(-1.2 + 0.3 * patient + 0.15 * (0.7 * a + np.sqrt(1 - 0.7**2) * own_t0)),
        "w": np.exp(1 + 0.3 * w + 0.1 * w_cue * speed),
        "alpha": special.ndtr(-0.8 - 0.03 * (rows["age"] - 45) + 0.3 * alpha),
    }
    model = rl.Model(rl.read_trials(rows, **layout.arguments), "ddm")
    return rl.simulate(model, parameters=true, keep=["cue", "group", "age"], seed=rng).to_trials(min_rt=0)


def intervals(seed: int, ci_prob: float = 0.95) -> pd.DataFrame:
    model = rl.Model(simulate(np.random.default_rng(seed)), "ddm", formulas=FORMULAS, correlated=True)
    fit = rl.fit(model, seed=seed, cores=1, progressbar=False)
    rows = rl.summary(fit, ci_prob=ci_prob).loc[list(TRUE)].assign(true=TRUE)
    return rows[["true", "estimate", "converged"]].assign(
        covered=rows["true"].between(rows["lower"], rows["upper"]), excludes_zero=rows["lower"] * rows["upper"] > 0
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data-sets", type=int, default=100)
    tables = pd.concat(map(intervals, range(parser.parse_args().data_sets)))
    print(tables.groupby(level=0, sort=False).mean().round(3).to_string())

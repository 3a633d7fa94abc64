"""`fit_ml` against SciPy's differential evolution on real subjects, and the 2019 paper's comparison on exp2.

Both searches run on one core, within the same bounds, on the same compiled likelihood. SciPy runs with its
defaults, and again until its population agrees to 0.01 in log-likelihood.

    python benchmarks/maximum_likelihood.py
"""

import time

import numpy as np
import pandas as pd
from scipy.optimize import differential_evolution

import rlssm_pymc as rl
from rlssm_pymc.fitting.ml.space import search_space
from rlssm_pymc.models.fusion.packing import evaluate

SCIPY_SETTINGS = {"defaults": {}, "to 0.01": {"tol": 0, "atol": 0.01}}


def evolve(model: rl.Model, **settings: float) -> np.ndarray:
    space = search_space(model, {})
    packed, box, no_gradient = space.likelihood.packed(), space.box, np.empty(0)

    def cost(x: np.ndarray, subject: int) -> float:
        return -evaluate(packed, subject, box.basis @ x, no_gradient)

    limits, subjects = list(zip(box.low, box.high, strict=True)), range(len(model.trials.subjects))
    return np.array([-differential_evolution(cost, limits, (s,), rng=s, **settings).fun for s in subjects])


def race(name: str, model: rl.Model) -> list[dict[str, object]]:
    rl.fit_ml(model, seed=0, cores=1, starts=1)  # compiles
    evolve(model, maxiter=0, polish=False)
    started = time.process_time()
    ours = rl.fit_ml(model, seed=1, cores=1).estimates["log_likelihood"].to_numpy()
    seconds, rows = time.process_time() - started, []
    for label, settings in SCIPY_SETTINGS.items():
        started = time.process_time()
        gain = ours - evolve(model, **settings)
        rows.append(
            {
                "scipy": label,
                "model": name,
                "subjects": len(gain),
                "as good": (gain > -0.01).sum(),
                "better": (gain > 0.01).sum(),
                "fit_ml (s)": seconds,
                "scipy (s)": time.process_time() - started,
            }
        )
    return rows


def main() -> None:
    exp1, exp3, models_2019 = rl.published("exp1"), rl.published("exp3"), rl.published("miletic2019")
    models = {
        "exp1 ard": exp1["ard"],
        "exp1 ddm": exp1["ddm"],
        "exp2 ard, lapses": rl.Model(rl.datasets.load("exp2"), "ard", formulas=["a ~ cue", "V0 ~ cue"]),
        "exp2 2019 cue_a": models_2019["cue_a"],
        "exp3 ddm, lapses": rl.Model(rl.datasets.load("exp3"), "ddm"),
        "exp3 softmax": exp3["softmax"],
    }
    table = pd.DataFrame([row for name, model in models.items() for row in race(name, model)])
    table = pd.concat([table, table.groupby("scipy", as_index=False).sum().assign(model="all")])
    table["times faster"] = table["scipy (s)"] / table["fit_ml (s)"]
    print(table.set_index(["scipy", "model"]).sort_index(level=0, sort_remaining=False).round(2).to_string())

    fits = {name: rl.fit_ml(model, seed=1, cores=1) for name, model in models_2019.items()}
    print(rl.compare(fits).round(1).to_string())


if __name__ == "__main__":
    main()

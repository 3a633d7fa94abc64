"""Small data, and fits whose draws are made up, so that the right summaries are known without sampling."""

from functools import cache

import numpy as np
import pandas as pd

import rlssm_pymc as rl
from rlssm_pymc.fitting.draws import Draws, as_tree
from rlssm_pymc.fitting.result import new_fit
from rlssm_pymc.fitting.settings import Settings

TYPICAL = {"alpha": 0.2, "a": 1.5, "t0": 0.2, "w": 2.0, "V0": 2.0, "wd": 2.0, "ws": 0.3, "beta": 3.0}


def table(subjects=6, length=60, seed=0):
    """Learners who come to prefer the left option, which pays more often."""
    rng = np.random.default_rng(seed)
    subject, trial = np.divmod(np.arange(subjects * length), length)
    left = rng.random(len(trial)) < 0.5 + 0.4 * trial / length
    return pd.DataFrame(
        {
            "subject": [f"s{number}" for number in subject],
            "choice": np.where(left, "left", "right"),
            "rt": (rng.uniform(0.2, 0.3, subjects)[subject] + rng.wald(0.6, 3, len(trial))).round(3),
            "reward": (rng.random(len(trial)) < np.where(left, 0.8, 0.2)).astype(int),
            "cue": np.where(trial % 2, "SPD", "ACC"),
            "load": np.array(["low", "mid", "high"])[trial % 3],
            "group": np.where(subject % 2, "patient", "control"),
            "age": rng.uniform(20, 60, subjects).round()[subject],
        }
    )


def read(source, **keywords):
    return rl.read_trials(source, **{"state": None} | keywords)


@cache
def trials():
    return read(table())


def made_up_fit(model, scalars=None, *, correlation=None, jitter=0.05, length=400, scored=True, finished=True):
    """Independent draws round typical values, or round the `scalars` given."""
    rng, hierarchy = np.random.default_rng(1), model.hierarchy
    draws = Draws.empty(hierarchy, 4, length)
    forward = {"identity": float, "log": np.log, "probit": lambda share: -0.84}
    centres = [
        forward[free.link](TYPICAL[c.name]) if c.name in TYPICAL else 0.1
        for free in hierarchy.free.values()
        for c in free.coefficients
    ]
    draws.theta[:] = rng.normal(rng.normal(centres, 0.02, draws.theta.shape[2:]), jitter, draws.theta.shape)
    draws.scalars[:] = rng.normal(
        [(scalars or {}).get(name, 0.3) for name in hierarchy.priors], 1e-6, draws.scalars.shape
    )
    if correlation is not None:
        noise = rng.normal(0, 1e-6, (4, length, 1, 1)) * (1 - np.eye(len(correlation)))
        draws.correlation[:] = correlation + noise
    draws.log_likelihood[:] = model.likelihood.by_subject(draws.theta)[0] if scored else 0
    return new_fit(model, as_tree(model, draws), settings=Settings(seed=1).as_json(), finished=finished)

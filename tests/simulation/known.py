"""Typical parameters, and fits whose draws are known without sampling."""

import numpy as np

import rlssm_pymc as rl
from rlssm_pymc.fitting.draws import Draws, as_tree
from rlssm_pymc.fitting.result import new_fit
from rlssm_pymc.fitting.settings import Settings
from rlssm_pymc.models.parameters import LINKS

ARD = {"alpha": 0.3, "a": 2.0, "t0": 0.15, "V0": 2.0, "wd": 2.0, "ws": 0.4}
DDM = {"alpha": 0.3, "a": 1.5, "t0": 0.3, "w": 3.0}
TASK = rl.Task([(0.8, 0.2), (0.6, 0.4)], trials=30, subjects=4, deadline=2.5)


def fit_around(model, values, jitter=0.0, sd=0.2):
    """Every draw has these values, a number or one per subject, give or take `jitter` on the link scale."""
    rng, hierarchy = np.random.default_rng(0), model.hierarchy
    draws = Draws.empty(hierarchy, 2, 100)
    for k, (name, free) in enumerate(hierarchy.free.items()):
        centre = LINKS[free.link].forward(np.divide(values[name], free.unit))
        draws.theta[..., k] = rng.normal(centre, jitter, draws.theta.shape[:3])
        draws.scalars[..., 2 * k : 2 * k + 2] = np.mean(centre), sd
    draws.log_likelihood[:] = 0
    return new_fit(model, as_tree(model, draws), settings=Settings(seed=1).as_json(), finished=True)

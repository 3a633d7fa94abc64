"""The yardstick: the RL-ARD as a competent PyMC user writes it, with a scan over trials and plain graph ops."""

from collections.abc import Callable
from functools import cache
from itertools import combinations
from math import prod

import numpy as np
import pytensor
import pytensor.tensor as pt

import rlssm_pymc as rl
from benchmarks.speed.clock import side_by_side

POINT = {"alpha": 0.13, "a": 2.14, "t0": 0.11, "V0": 2.46, "wd": 2.25, "ws": 0.36}


def chosen_first(trials: rl.Trials) -> tuple[np.ndarray, np.ndarray]:
    """Each trial's options, numbered within its subject and with the chosen one first; and the reward."""
    width = trials.option.shape[1]
    option = np.take_along_axis(trials.option, (trials.choice[:, None] + np.arange(width)) % width, axis=1)
    lowest = np.minimum.reduceat(option.min(axis=1), trials.starts[:-1])
    return option - lowest[trials.subject, None], trials.reward[np.arange(len(trials)), trials.choice]


def gradient_call(trials: rl.Trials) -> Callable[[], list[np.ndarray]]:
    """The log-likelihood and its gradient at `POINT`, for trials without misses."""
    subjects = np.arange(len(trials.subjects))
    step = np.arange(len(trials)) - trials.starts[trials.subject]

    def by_step(values):
        grid = np.zeros((step.max() + 1, len(subjects)), values.dtype)
        grid[step, trials.subject] = values
        return pt.as_tensor(grid)

    def learn(reward, chosen, *rest):
        *others, table, alpha = rest
        value = table[subjects, chosen]
        return table[subjects, chosen].inc(alpha * (reward - value)), value, *(table[subjects, o] for o in others)

    parameters = pt.dmatrix()
    alpha, a, t0, urgency, by_difference, by_sum = (parameters[row] for row in range(len(POINT)))
    option, reward = chosen_first(trials)
    _, *values = pytensor.scan(
        learn,
        sequences=[by_step(np.nan_to_num(reward)), *map(by_step, option.T)],
        outputs_info=[pt.zeros((len(subjects), option.max() + 1))] + [None] * option.shape[1],
        non_sequences=[alpha],
        return_updates=False,
    )
    t = pt.maximum(by_step(trials.rt) - t0, 1e-6)

    teams = [[] for _ in values]
    for i, j in combinations(range(len(values)), 2):
        shared, advantage = urgency + by_sum * (values[i] + values[j]), by_difference * (values[i] - values[j])
        teams[i].append(shared + advantage)
        teams[j].append(shared - advantage)

    def density(v):
        return a / pt.sqrt(2 * np.pi * t**3) * pt.exp(-((a - v * t) ** 2) / (2 * t))

    def pending(v):
        root = pt.sqrt(2 * t)
        return (pt.erfc((v * t - a) / root) - pt.exp(2 * a * v) * pt.erfc((v * t + a) / root)) / 2

    def not_ready(team):
        return pending(*team) if len(team) == 1 else 1 - prod(1 - pending(v) for v in team)

    team, *rivals = teams
    wins = sum(density(last) * prod(1 - pending(v) for v in team if v is not last) for last in team)
    likelihood = wins * prod(map(not_ready, rivals))
    total = (by_step(np.ones(len(trials))) * pt.log(pt.maximum(likelihood, 1e-10))).sum()
    function = pytensor.function([parameters], [total, pt.grad(total, parameters)], trust_input=True)
    point = np.repeat(np.array(list(POINT.values()))[:, None], len(subjects), axis=1)
    return lambda: function(point)


@cache
def _on_experiment(name: str) -> Callable[[], object]:
    return gradient_call(rl.published(name)["ard_cue_a" if name == "exp2" else "ard"].trials)


def call_seconds(experiment: str = "exp1") -> float:
    """The unit of cost, measured afresh: one call on an experiment's trials."""
    return side_by_side(_on_experiment(experiment), rounds=3)[0]

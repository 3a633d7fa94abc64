"""Data of many shapes, drawn afresh by seed."""

import numpy as np
import pandas as pd

import rlssm_pymc as rl

POPULATION = {
    "alpha": rl.Group(0.15, 0.08),
    "a": rl.Group(2.1, 0.35),
    "t0": rl.Group(0.15, 0.05),
    "V0": rl.Group(2.5, 0.45),
    "wd": rl.Group(2.2, 0.6),
    "ws": rl.Group(0.35, 0.2),
}
_PAIRS = [(0.8, 0.2), (0.7, 0.3), (0.65, 0.35), (0.6, 0.4), (0.75, 0.25)]


def simulated(subjects: int, length: int, seed: int, sets: list = _PAIRS, blocks: int = 1) -> rl.Trials:
    task = rl.Task(sets, trials=length // (len(sets) * blocks), subjects=subjects, blocks=blocks)
    trials = rl.simulate(task, "ard", POPULATION, seed=seed).to_trials()
    return trials.select(trials.choice >= 0)


def _one_long(seed: int) -> rl.Trials:
    trials = simulated(50, 2000, seed)
    return trials.select((trials.subject == 0) | (np.arange(len(trials)) - trials.starts[trials.subject] < 200))


def _shared_options(seed: int) -> rl.Trials:
    """Any two of six options meet, so a subject's trials form one lane."""
    trials, rng = simulated(50, 200, seed), np.random.default_rng(seed)
    option = rng.permuted(np.tile(np.arange(6), (len(trials), 1)), axis=1)
    table = pd.DataFrame(
        {
            "subject": trials.subject,
            "left": option[:, 0],
            "right": option[:, 1],
            "choice": np.array(["L", "R"])[trials.choice],
            "rt": trials.rt,
            "reward": np.nanmax(trials.reward, axis=1),
        }
    )
    return rl.read_trials(table, options={"L": "left", "R": "right"})


SHAPES = {
    "one subject": lambda seed: simulated(1, 200, seed),
    "5 × 5,000": lambda seed: simulated(5, 5000, seed),
    "1,000 × 50": lambda seed: simulated(1000, 50, seed),
    "1,000 × 500": lambda seed: simulated(1000, 500, seed),
    "one subject 10× as long": _one_long,
    "options shared between pairs": _shared_options,
    "400 options, seen 4 times": lambda seed: simulated(20, 800, seed, blocks=40),
    "four options": lambda seed: simulated(50, 200, seed, [(0.8, 0.5, 0.3, 0.2), (0.7, 0.6, 0.4, 0.3)]),
}

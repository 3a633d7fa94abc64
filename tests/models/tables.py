"""Random tables with everything that real ones have, and parameters to score them at."""

from functools import cache

import numpy as np
import pandas as pd
import pymc as pm
import pytensor

import rlssm_pymc as rl
from rlssm_pymc.models.decisions import DECISION_MODELS
from rlssm_pymc.models.learning import LEARNING_RULES
from rlssm_pymc.models.likelihood import ON_NUMPY
from rlssm_pymc.models.parameters import LINKS

RULES = list(LEARNING_RULES)
DECISIONS = list(DECISION_MODELS)
DEADLINE = 1.6


def make_table(n_options=2, lengths=(29, 3, 16, 41), *, varying=False, full_feedback=False, seed=0):
    """Subjects take turns, and draw each offer from one of two pools, so that options meet several others.

    There are misses, responses with no time or no reward, and one row that holds no trial. With
    `full_feedback` most outcomes are shown, but not all.
    """
    rng = np.random.default_rng(seed)
    rows = []
    for subject in rng.permutation(np.repeat(np.arange(len(lengths)), lengths)):
        pool = rng.choice(["A", "B"])
        offer = [f"{pool}{k}" for k in rng.permutation(n_options + 1)[:n_options]]
        present = rng.permutation(n_options)[: rng.integers(2, n_options + 1) if varying else n_options]
        missed = rng.random() < 0.08
        outcomes = rng.choice([0, 100, np.nan], n_options, p=[0.4, 0.5, 0.1])
        row = {
            "subject": f"s{subject}",
            "group": ["control", "patient"][subject % 2],
            "age": 20.5 + 7 * subject**2,
            "cue": rng.choice(["accuracy", "speed"]),
            "load": rng.choice(["low", "medium", "high"]),
            "pupil": rng.normal(3, 2),
            "choice": None if missed else f"key{present[0]}",
            "rt": np.nan if missed or rng.random() < 0.04 else rng.uniform(0.16, DEADLINE),
        }
        row |= {f"option{k}": offer[k] if k in present else None for k in range(n_options)}
        if full_feedback:
            row |= {f"outcome{k}": outcomes[k] if k in present and not missed else np.nan for k in range(n_options)}
        else:
            row["reward"] = np.nan if missed else outcomes[0]
        rows.append(row)
    rows.insert(5, {})
    return pd.DataFrame(rows)


def read(table, **keywords):
    keys = [f"key{k}" for k in range(table.columns.str.startswith("option").sum())]
    if "outcome0" in table:
        keywords["feedback"] = {key: f"outcome{k}" for k, key in enumerate(keys)}
    return rl.read_trials(table, options={key: f"option{k}" for k, key in enumerate(keys)}, **keywords)


@cache
def two_options():
    return read(make_table())


def on_numpy(inputs, output, *values):
    """Evaluate a graph without compiling it."""
    with pytensor.config.change_flags(cxx=""), np.errstate(all="ignore"):
        return pytensor.function(inputs, output, mode=ON_NUMPY, on_unused_input="ignore")(*values)


def log_prior(model, name, **point):
    """The log-density of one variable of `model.pymc`, given its own and its parents' untransformed values."""
    graph = model.pymc
    density = pm.logp(graph[name], np.asarray(point.pop(name), float))
    return on_numpy([graph[parent] for parent in point], density, *point.values())


def random_theta(model, seed=0):
    """Coefficients that differ between subjects, around the middle of the default priors."""
    middle = []
    for free in model.hierarchy.free.values():
        natural = LINKS[free.parameter.link].inverse(free.parameter.prior[0])
        for coefficient in free.coefficients:
            is_effect = coefficient.column.term and free.design.coding != "separate"
            middle.append(0.0 if is_effect else LINKS[free.link].forward(natural))
    spread = np.where([c.name == "t0" and c.bounds[0] > 0 for c in model.hierarchy.coefficients], 0.05, 0.3)
    return middle + spread * np.random.default_rng(seed).uniform(-1, 1, (len(model.trials.subjects), len(middle)))


def row_parameters(model, theta):
    """Every parameter in use, for each input row and in the user's units."""
    trials = model.trials
    return {
        name: trials.by_row(np.broadcast_to(value, len(trials))) * model.unit(name)
        for name, value in model.likelihood.parameters(theta).items()
    }

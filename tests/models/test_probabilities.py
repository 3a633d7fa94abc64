"""The probabilities of all responses at all times, and of the miss, sum to one."""

import numpy as np
import pandas as pd
import pytest

import rlssm_pymc as rl
from tests.custom_ops.grids import panels
from tests.models.tables import DECISIONS, read

DEADLINE = 0.9
SHARED = {"alpha": 0.4, "q0": 20, "stick": 0.3, "bias": -0.2, "gain": 1.1, "lapse": 0.1}
OWN = {"a": 1.3, "t0": 0.2, "A": 0.6, "V0": 0.3, "w": 2, "wd": 2, "ws": 0.2, "vmax": 1.5, "beta": 3}


def outcomes(offered, times, n_options):
    """One subject for each response and time, and a last one who misses, all after the same two trials."""
    offer = {f"option{k}": f"A{k}" for k in range(n_options)}
    history = [offer | {"choice": f"key{k}", "reward": 100 * k} for k in (0, 1)]
    last = [{"choice": f"key{k}", "rt": time} for k in offered for time in times] + [{}]
    last_offer = {f"option{k}": f"A{k}" for k in offered}
    table = pd.DataFrame(row | {"subject": s} for s, end in enumerate(last) for row in (*history, last_offer | end))
    table.loc[table.index % 3 < 2, "rt"] = np.linspace(0.4, 0.6, 2 * len(last))
    return read(table, deadline=DEADLINE, min_rt=0)


def probabilities(trials, decision, extras):
    model = rl.Model(trials, decision)
    parameters = SHARED | {name: value for name, value in OWN.items() if name in model.parameters} | extras
    return np.exp(model.log_likelihood(**parameters)[2::3])


@pytest.mark.parametrize(
    ("decision", "n_options", "offered", "extras"),
    [
        *((decision, 2, [0, 1], {}) for decision in DECISIONS if decision != "softmax"),
        ("ard", 2, [0, 1], {"V0": -1.0, "lapse": 0}),
        ("ddm", 2, [0, 1], {"z": 0.4, "sv": 1.2}),
        ("ddm", 2, [0, 1], {"z": 0.4, "sv_ratio": 0.8, "sz": 0.3, "st0": 0.2}),
        ("ard", 3, [0, 1, 2], {}),
        ("ard", 3, [0, 2], {}),
        ("rd", 3, [1, 2], {}),
    ],
    ids=str,
)
def test_responses_and_the_miss(decision, n_options, offered, extras):
    times, weights = map(np.ravel, panels(np.array([0, 0.2, 0.22, 0.25, 0.3, 0.4, 0.42, 0.45, 0.5, DEADLINE]), 16))
    *densities, miss = probabilities(outcomes(offered, times, n_options), decision, extras)
    responses = np.reshape(densities, (len(offered), -1)) @ weights
    assert min(*responses, miss) > 1e-3
    assert responses.sum() + miss == pytest.approx(1, abs=1e-4 if "st0" in extras else 1e-7)


@pytest.mark.parametrize(("n_options", "offered"), [(2, [0, 1]), (4, [0, 1, 2, 3]), (4, [0, 1, 3])], ids=str)
def test_soft_max_leaves_the_miss_unscored(n_options, offered):
    *responses, miss = probabilities(outcomes(offered, [0.5], n_options), "softmax", {})
    assert sum(responses) == pytest.approx(1, abs=1e-12)
    assert np.isnan(miss)

"""Densities, survivals and generators describe the same distributions."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from rlssm_pymc.custom_ops import BallisticRace, WaldRace, Wiener
from rlssm_pymc.errors import InputError
from tests.custom_ops.grids import bin_probabilities

FULL = Wiener(z=True, sv=True, sz=True, st0=True)
PAIRS = (2.5, 1.0, 0.5, 2.0, -0.5, 1.5)
CASES = [
    (WaldRace(), (1.3, 2.5, 1.2)),
    (WaldRace(), (0.6, -0.5, -1.0)),
    (WaldRace(), (0.8, 0.0, 0.4)),
    (WaldRace(3, pairwise=True, masked=True), (1.1, *PAIRS, 1, 1, 1)),
    (WaldRace(3, pairwise=True, masked=True), (1.1, *PAIRS, 0, 1, 1)),
    (WaldRace(3, masked=True), (1.1, 2.0, 3.0, 1.0, 1, 0, 1)),
    (BallisticRace(), (0.6, 0.9, 1.5, -1.0)),
    (Wiener(), (1.4, 1.2)),
    (Wiener(), (1.0, 0.0)),
    (Wiener(sv=True, st0=True), (1.2, -2.0, 1.5, 0.3)),
    (FULL, (1.5, 1.0, 0.35, 1.2, 0.5, 0.25)),
]
EDGES = np.r_[0, np.geomspace(0.08, 2, 20)]
every_case = pytest.mark.parametrize(("op", "parameters"), CASES, ids=str)


def probabilities(op, parameters, edges=EDGES):
    """Of each response in each bin of time, and last of no response."""
    in_bins = bin_probabilities(op, dict(zip(op.inputs[1:], parameters, strict=True)), edges)
    return np.append(in_bins, np.exp(replace(op, survival=True).evaluate(edges[-1], *parameters)[0]))


def p_value(op, parameters, expected, size=300_000):
    response, time = op.draw(np.random.default_rng(1), *np.tile(parameters, (size, 1)).T)
    np.testing.assert_array_equal(response == -1, np.isinf(time))
    cell = np.where(time < EDGES[-1], response * (len(EDGES) - 1) + np.digitize(time, EDGES) - 1, -1)
    counts = np.bincount(cell % len(expected), minlength=len(expected))
    assert not counts[expected == 0].any()
    # Rare cells join the commonest one.
    group = np.where(size * expected < 10, expected.argmax(), np.arange(len(expected)))
    group = np.unique(group, return_inverse=True)[1]
    return stats.chisquare(np.bincount(group, counts), size * np.bincount(group, expected), sum_check=False).pvalue


@every_case
@pytest.mark.parametrize("last_edge", [5, 12, 20])
def test_responses_and_the_miss_sum_to_one(op, parameters, last_edge):
    total = probabilities(op, parameters, EDGES[: last_edge + 1]).sum()
    assert total == pytest.approx(1, abs=2e-5 if "st0" in op.inputs else 1e-8)


@every_case
def test_draws_follow_the_density(op, parameters):
    expected = probabilities(op, parameters)
    assert p_value(op, parameters, expected) > 1e-3
    assert p_value(op, (1.02 * parameters[0], *parameters[1:]), expected) < 1e-6


@pytest.mark.parametrize(("op", "parameters"), [CASES[0], CASES[6], CASES[-1]], ids=str)
def test_a_change_in_any_parameter_is_detected(op, parameters):
    expected = probabilities(op, parameters)
    for change in np.eye(len(parameters)):
        assert p_value(op, parameters * (1 + 0.15 * change), expected) < 1e-6


@pytest.mark.parametrize("op", [WaldRace(), BallisticRace(), FULL], ids=str)
@pytest.mark.parametrize("shape", [(), (0,), (2, 3)])
def test_draws_have_the_broadcast_shape(op, shape):
    response, time = op.draw(np.random.default_rng(0), np.ones(shape), *[0.4] * (len(op.inputs) - 2))
    assert response.shape == time.shape == shape


@pytest.mark.parametrize(
    ("op", "parameters", "message"),
    [
        (WaldRace(), (0, 1, 1), "a > 0"),
        (WaldRace(), (1, 1), r"3 arguments \(a, v0, v1\)"),
        (WaldRace(3, masked=True), (1, 1, 1, 1, 0, 1, 0), "two responses on offer"),
        (BallisticRace(), (1, -1, 1, 1), "A >= 0"),
        (Wiener(), (1, np.nan), "v has missing"),
        (Wiener(z=True, sz=True), (1, 1, 0.2, 0.5), "sz / 2 < z"),
    ],
    ids=str,
)
def test_invalid_parameters_are_refused(op, parameters, message):
    with pytest.raises(InputError, match=message):
        op.draw(np.random.default_rng(0), *parameters)

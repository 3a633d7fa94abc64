"""Log-densities and partial derivatives against independent references."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import logsumexp

from rlssm_pymc.custom_ops import BLOCK, BallisticRace, WaldRace, Wiener
from tests.custom_ops.grids import columns, panels
from tests.custom_ops.references import value_and_partials

FULL = Wiener(z=True, sv=True, sz=True, st0=True)
CLOSED_FORMS = {
    WaldRace(): 300,
    WaldRace(survival=True): 100,
    WaldRace(3, masked=True): 50,
    WaldRace(4, pairwise=True, masked=True): 40,
    BallisticRace(): 200,
    BallisticRace(survival=True): 50,
    BallisticRace(3, pairwise=True): 40,
    Wiener(): 300,
    Wiener(z=True, sv=True): 300,
}
INTEGRATED = [Wiener(sv=True, st0=True), Wiener(sv=True, sz=True), FULL]
EVERY_KIND = [*CLOSED_FORMS, *INTEGRATED, Wiener(survival=True), replace(FULL, survival=True)]


@pytest.mark.parametrize("op", CLOSED_FORMS, ids=str)
def test_closed_forms_agree_with_mpmath(op):
    grid = columns(op, np.random.default_rng(1), CLOSED_FORMS[op], t=(2e-3, 30), a=(0.1, 6), v=12)
    expected = np.transpose([value_and_partials(op, column) for column in grid.T])
    found = op.evaluate(*grid)
    assert expected[0].min() < -30, "the grid must reach the far tails"
    np.testing.assert_allclose(found[0], expected[0], rtol=1e-14, atol=1e-8)
    tolerance = 1e-5 if "A" in op.inputs else 1e-8  # Narrow start-point ranges cost digits
    np.testing.assert_allclose(found[1:], expected[1:], rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("op", [Wiener(survival=True), Wiener(z=True, survival=True)], ids=str)
def test_wiener_survival_agrees_with_mpmath(op):
    grid = columns(op, np.random.default_rng(2), 150, t=(0.01, 30), a=(0.3, 4), v=8, z=(0.1, 0.9))
    expected = np.transpose([value_and_partials(op, column) for column in grid.T])
    found = op.evaluate(*grid)
    np.testing.assert_allclose(found[0], expected[0], rtol=0, atol=1e-8)
    np.testing.assert_allclose(found[1:], expected[1:], rtol=1e-5, atol=1e-5)


def brute_force(t, a, v, z=0.5, sv=0.0, sz=0.0, st0=0.0):
    """The log-density's mean over a fine grid that crowds towards the ends where the mass can gather."""
    towards_zero = np.r_[0, np.geomspace(1e-5, 0.5, 14)]
    delays, delay_weights = map(np.ravel, panels(np.r_[towards_zero, 1 - towards_zero[-2::-1]], 8))
    starts, start_weights = map(np.ravel, panels(np.r_[0, np.geomspace(1e-3, 1, 7)], 8))
    log_density = Wiener(z=True, sv=True).evaluate(
        t - min(st0, t) * delays[:, None], a, v, z + sz * (0.5 - starts), sv
    )[0]
    return logsumexp(log_density, b=np.outer(delay_weights, start_weights)) + np.log(t / max(st0, t))


@pytest.mark.parametrize("op", INTEGRATED, ids=str)
def test_quadrature_error_over_the_range_that_fits_visit(op):
    ranges = {"t": (3e-3, 3), "a": (0.6, 2.5), "v": 6, "z": (0.35, 0.65), "sv": 2, "sz": 0.6, "st0": 0.6}
    grid = columns(op, np.random.default_rng(3), 600, **ranges)
    trials = [dict(zip(op.inputs, column, strict=True)) for column in grid.T]
    found = op.evaluate(*grid)
    np.testing.assert_allclose(found[0], [brute_force(**trial) for trial in trials], rtol=0, atol=1e-4)

    for name, partials in zip(op.inputs, found[1:], strict=True):
        some = trials[:60]
        slopes = [(brute_force(**x | {name: x[name] + 1e-8}) - brute_force(**x)) / 1e-8 for x in some]
        np.testing.assert_allclose(partials[: len(some)], slopes, rtol=5e-3, atol=5e-3, err_msg=name)


def test_survival_partials_of_the_full_diffusion():
    op = replace(FULL, survival=True)
    grid = np.random.default_rng(4).uniform([0.05, 0.6, -4, 0.4, 0.1, 0.1, 0.1], [2, 2.5, 4, 0.6, 2, 0.6, 0.6], (40, 7))
    for partial, step in zip(op.evaluate(*grid.T)[1:], 1e-5 * np.eye(7), strict=True):
        slope = (op.evaluate(*(grid + step).T)[0] - op.evaluate(*(grid - step).T)[0]) / 2e-5
        np.testing.assert_allclose(partial, slope, rtol=1e-5, atol=1e-5)


def test_no_variability_is_the_plain_diffusion():
    grid = columns(Wiener(), np.random.default_rng(5), 300, t=(5e-3, 5), a=(0.5, 3), v=6)
    found = FULL.evaluate(*grid, 0.5, 0, 0, 0)
    np.testing.assert_allclose(found[:4], Wiener().evaluate(*grid), rtol=1e-8, atol=1e-8)


def run_kernel(op, grid):
    block = np.full((op.n_rows, BLOCK), np.nan)
    n, count = grid.shape
    block[:n, :count] = grid
    op.kernel(block.ravel(), count)
    np.testing.assert_array_equal(block[:n, :count], grid)
    return block[n : 2 * n + 2, :count]


@pytest.mark.parametrize("op", EVERY_KIND, ids=str)
def test_kernels_stay_finite_at_the_extremes(op):
    rng = np.random.default_rng(6)
    for times in [(1e-14, 100), (1e-3, 100)] * 40:
        grid = columns(op, rng, BLOCK, t=times, a=(1e-3, 100), v=100, z=(1e-6, 1 - 1e-6), sv=20, st0=5)
        rows = run_kernel(op, grid)
        assert np.isfinite(rows).all()
        assert (rows[1] >= 0).all()
        assert np.isfinite(np.exp(rows[0]) * rows[1]).all()


@pytest.mark.parametrize("op", EVERY_KIND, ids=str)
def test_nothing_happens_before_time_zero(op):
    grid = columns(op, np.random.default_rng(7), 3, t=(0.1, 1), a=(1, 2), v=3)
    grid[0] = [0, -1e-9, -5]
    found = op.evaluate(*grid)
    np.testing.assert_array_equal(found[0], 0 if op.survival else -np.inf)
    np.testing.assert_array_equal(found[1:], 0)


@pytest.mark.parametrize("op", EVERY_KIND, ids=str)
def test_a_trial_does_not_depend_on_its_neighbours(op):
    grid = columns(op, np.random.default_rng(8), 59, t=(0.01, 5), a=(0.5, 3), v=6)
    alone = np.hstack([run_kernel(op, column[:, None]) for column in grid.T])
    np.testing.assert_allclose(run_kernel(op, grid), alone, rtol=1e-12)

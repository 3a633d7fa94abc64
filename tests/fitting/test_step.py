import numpy as np
import pymc as pm
import pytest
import xarray as xr
from scipy import stats

import rlssm_pymc as rl
from rlssm_pymc.fitting.demcmc.blocks import Block
from tests.fitting.exact import assert_mean_is

CENTRES = np.array([[-2.0, 1.0], [0.0, 3.0], [4.0, -1.0]])
CORRELATIONS = np.array([0.95, -0.8, 0.0])
SCALE = 5.0


def sample(step, draws, tune=300, **options):
    defaults = {"chains": 2, "cores": 1, "random_seed": 1, "progressbar": False, "compute_convergence_checks": False}
    return pm.sample(draws, tune=tune, step=step, **defaults | options)


def run_block(terms, start, draws=2500, tune=500, repeats=3):
    block, x, kept = Block(start, np.random.default_rng(1)), start, []
    for index in range(tune + draws):
        x, _ = block.advance(x, terms, repeats, index < tune)
        kept.append(x)
    return block, np.array([kept[tune:]])


@pytest.fixture(scope="module")
def target():
    """Each subject's x and y are correlated in their own way. `size` is positive, and belongs to no subject."""
    with pm.Model(coords={"subject": ["a", "b", "c"], "one": [0]}) as model:
        x = pm.Normal("x", CENTRES[:, 0], dims="subject")
        mean, sd = CENTRES[:, 1] + SCALE * CORRELATIONS * (x - CENTRES[:, 0]), SCALE * np.sqrt(1 - CORRELATIONS**2)
        pm.Normal("y", mean, sd, dims=("one", "subject"))
        pm.Gamma("size", 6, 2)
    return model


@pytest.fixture(scope="module")
def step(target):
    return rl.DEMCMC(model=target)


def test_alone_it_samples_a_known_correlated_target(target, step):
    result = sample(step, 1500, model=target)
    posterior = result["posterior"]
    x, y = posterior["x"].to_numpy() - CENTRES[:, 0], (posterior["y"].to_numpy()[:, :, 0] - CENTRES[:, 1]) / SCALE
    for draws, expected in [(x, 0), (y, 0), (x**2, 1), (y**2, 1), (x * y, CORRELATIONS)]:
        assert_mean_is(draws, expected)
    assert_mean_is(posterior["size"].to_numpy(), 3)
    assert 0.15 < result["sample_stats"]["demcmc_acceptance"].mean() < 0.5
    assert [(block.rows, block.at_once) for block in step._blocks] == [(3, True), (1, False)]


def test_spawned_workers_give_the_same_draws(target, step):
    here, spawned = (sample(step, 20, 20, model=target, **o) for o in ({}, {"cores": 2, "mp_ctx": "spawn"}))
    xr.testing.assert_equal(spawned["posterior"], here["posterior"])
    assert (here["posterior"]["x"][0] != here["posterior"]["x"][1]).any()


def coupled(x):
    """Two rows, standard normal with a correlation of 0.8."""
    return np.array([-0.5 * x[0, 0] ** 2, -0.5 * (x[1, 0] - 0.8 * x[0, 0]) ** 2 / 0.36])


def test_rows_that_share_a_term_move_one_by_one():
    block, draws = run_block(coupled, np.zeros((2, 1)), draws=8000)
    assert not block.at_once
    assert_mean_is(draws.prod(axis=2), 0.8)


def test_moving_all_at_once_is_exact_even_where_rows_were_wrongly_taken_to_be_independent(monkeypatch):
    monkeypatch.setattr(Block, "_find_owners", lambda self, *_: setattr(self, "owner", np.arange(2)))
    block, draws = run_block(coupled, np.zeros((2, 1)), draws=12_000)
    assert block.at_once
    assert_mean_is(draws**2, 1)
    assert_mean_is(draws.prod(axis=2), 0.8)


def test_learning_from_its_own_history_does_not_narrow_the_posterior():
    """Each row is a short chain of its own. With their latest states in use, the variance would be 0.95."""
    _, draws = run_block(lambda x: -0.5 * (x**2).sum(axis=1), np.zeros((500, 6)), draws=500, tune=1000, repeats=1)
    variances = (draws**2).mean(axis=(0, 1, 3))
    assert abs(variances.mean() - 1) < 4.5 * stats.sem(variances) < 0.03


@pytest.mark.parametrize("scale", [1e-7, 1e4])
def test_it_finds_the_scale_of_any_model(scale):
    _, draws = run_block(lambda x: -0.5 * (x.ravel() / scale) ** 2, np.zeros((1, 2)))
    assert_mean_is((draws / scale) ** 2, 1)


def test_impossible_proposals_are_refused_row_by_row():
    _, draws = run_block(lambda x: np.where(x < 0, np.nan, np.where(x > 1, -np.inf, 0.0)).ravel(), np.full((4, 1), 0.5))
    assert 0 <= draws.min() < draws.max() <= 1
    assert_mean_is(draws**2, 1 / 3)


def test_bad_arguments_are_named(target):
    with pytest.raises(rl.InputError, match=r"'z' is not a free variable.*x, y, size"):
        rl.DEMCMC(["z"], model=target)
    with pytest.raises(rl.InputError, match="no dimension 'person'"):
        rl.DEMCMC("x", by="person", model=target)
    with pytest.raises(rl.InputError, match="`repeats`"):
        rl.DEMCMC("x", repeats=0, model=target)
    with pm.Model(), pytest.raises(rl.InputError, match="Leave 'count' to another step"):
        rl.DEMCMC([pm.Poisson("count", 3)])

"""NUTS, by nutpie, on `model.pymc` with whatever a user has added to it.

nutpie cannot go on from where it stopped. So to sample on, each chain starts again at its last draw, tunes again,
and adds what it draws after that. After a divergence the draws so far are dropped, once, for smaller steps.
"""

import threading
import time
import warnings
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import nutpie
import xarray as xr
from pymc.backends.arviz import find_constants, find_observations
from pymc.initial_point import make_initial_point_fn
from rich.progress import Progress

from rlssm_pymc.errors import InputError
from rlssm_pymc.fitting import convergence
from rlssm_pymc.fitting.checkpoint import deferred_interrupt
from rlssm_pymc.fitting.draws import SAMPLE_DIMS, Draws, as_tree, coefficients_of
from rlssm_pymc.fitting.result import Fit, new_fit
from rlssm_pymc.fitting.rounds import next_target
from rlssm_pymc.fitting.settings import Settings, seed_or_random
from rlssm_pymc.fitting.starts import starting_values
from rlssm_pymc.models.fusion.packing import Floats
from rlssm_pymc.models.model import Model
from rlssm_pymc.models.observed import OBSERVED

_TARGET_ACCEPTS = (0.9, 0.99)
_SECONDS_BETWEEN_POLLS = 0.1
_POSITION = "unconstrained_draw"
# From nutpie's names to those that ArviZ's plots look for.
_STATISTICS = {
    "diverging": "diverging",
    "energy": "energy",
    "logp": "lp",
    "depth": "tree_depth",
    "maxdepth_reached": "reached_max_treedepth",
    "n_steps": "n_steps",
    "step_size": "step_size",
    "mean_tree_accept": "acceptance_rate",
}


@dataclass
class _Chain:
    """`start` gives an unconstrained point from a seed."""

    start: Callable[[int], Floats]
    draws: xr.Dataset | None = None
    statistics: xr.Dataset | None = None

    @property
    def length(self) -> int:
        return 0 if self.draws is None else self.draws.sizes["draw"]

    def extend(self, trace: xr.DataTree) -> None:
        if "sample_stats" not in trace.children or not trace["sample_stats"].sizes.get("draw"):
            return
        last = trace["sample_stats"][_POSITION].to_numpy()[0, -1].copy()
        self.start = lambda _: last
        self.draws = _after(self.draws, trace["posterior"].to_dataset())
        self.statistics = _after(self.statistics, trace["sample_stats"].to_dataset()[list(_STATISTICS)])


def _after(earlier: xr.Dataset | None, later: xr.Dataset) -> xr.Dataset:
    later = later.drop_vars(SAMPLE_DIMS)
    return later if earlier is None else xr.concat([earlier, later], "draw")


def sample_nuts(model: Model, settings: Settings, cores: int, progress: Progress) -> Fit:
    if discrete := [value.name for value in model.pymc.discrete_value_vars]:
        raise InputError(f"NUTS cannot sample the discrete variable {discrete[0]!r}. Use pm.sample on model.pymc.")
    clock, seed, tune = time.process_time(), seed_or_random(settings.seed), settings.tune or 500
    target = settings.draws or min(1000, settings.max_draws or 1000)
    max_draws = settings.max_draws or max(10_000, target)
    bar = progress.add_task(f"{model.name}: compiling", total=None)

    rng = np.random.default_rng(seed)
    theta = starting_values(model, settings.chains or 4, rng, settings.initvals)
    chains = [_Chain(_first_start(model, own)) for own in theta]
    kept = [v.name for v in (*model.pymc.free_RVs, *model.pymc.deterministics) if v.name not in model.hierarchy.free]
    compiled = nutpie.compile_pymc_model(model.pymc, var_names=kept)

    (accept, *stricter), tree, finished = _TARGET_ACCEPTS, None, False
    with deferred_interrupt() as interrupted, warnings.catch_warnings(), ThreadPoolExecutor(cores) as pool:
        warnings.filterwarnings("ignore", "Found chain dimension")  # ArviZ, on a chain that was stopped in warm-up
        while True:
            length = target - chains[0].length
            progress.reset(bar, description=f"{model.name}: sampling", total=len(chains) * (tune + length))
            options = {"tune": tune, "draws": length, "target_accept": accept}
            run = partial(_run, compiled, options, interrupted, partial(progress.advance, bar))
            _await([pool.submit(run, chain, int(rng.integers(2**62))) for chain in chains])
            if not any(chain.length for chain in chains):
                break
            tree = _as_tree(model, chains)
            diagnostics = convergence.diagnose(tree["posterior"].to_dataset())
            if stricter and tree["sample_stats"]["diverging"].any() and not interrupted.is_set():
                (accept, *stricter), chains = stricter, [_Chain(chain.start) for chain in chains]
                continue
            finished = min(chain.length for chain in chains) == target and (
                target >= max_draws or convergence.at_fault(diagnostics).empty
            )
            if finished or interrupted.is_set():
                break
            target = min(next_target(target, diagnostics, convergence.MAX_R_HAT), max_draws)
    if tree is None:
        raise KeyboardInterrupt("Stopped during warm-up, before any draw.")

    return new_fit(
        model,
        tree,
        diagnostics,
        settings=settings.as_json() | {"seed": seed, "chains": len(chains)},
        finished=finished,
        other_problems=_divergences(tree["sample_stats"]["diverging"].to_numpy()),
        warmup=tune,
        iterations=tree["posterior"].sizes["draw"],
        thin=1,
        target_accept=accept,
        cpu_seconds=time.process_time() - clock,
    )


def _await(runs: list[Future[None]]) -> None:
    """Python handles Ctrl-C only on this thread, so it must wake up even if the signal went to another."""
    while wait(runs, _SECONDS_BETWEEN_POLLS).not_done:
        pass
    for run in runs:
        run.result()


def _first_start(model: Model, theta: Floats) -> Callable[[int], Floats]:
    """The subjects start at `theta`, and everything else around its prior's centre."""
    graph, hierarchy = model.pymc, model.hierarchy
    columns = {c.variable: theta[:, index] for index, c in enumerate(hierarchy.coefficients)}
    given = {"coefficients": theta} if hierarchy.correlated else columns
    others = {variable for variable in graph.free_RVs if variable.name not in given}
    point_from = make_initial_point_fn(model=graph, overrides=given, jitter_rvs=others, return_transformed=True)

    def start(seed: int) -> Floats:
        point = point_from(seed)
        return np.concatenate([point[value.name] for value in graph.value_vars], axis=None, dtype=float)

    return start


def _run(
    compiled: Any,
    options: dict[str, Any],
    interrupted: threading.Event,
    advance: Callable[[int], None],
    chain: _Chain,
    seed: int,
) -> None:
    if interrupted.is_set():
        return
    done = 0

    def report(states: list[Any]) -> None:
        nonlocal done
        advance(states[0].finished_draws - done)
        done = states[0].finished_draws

    sampler = nutpie.sample(
        replace(compiled, initial_point_func=chain.start),
        **options,
        chains=1,
        cores=1,
        seed=seed,
        save_warmup=False,
        store_unconstrained=True,
        progress_bar=False,
        progress_callback=report,
        blocking=False,
    )
    while not interrupted.is_set():
        try:
            chain.extend(sampler.wait(timeout=_SECONDS_BETWEEN_POLLS))
        except TimeoutError:
            continue
        return
    chain.extend(sampler.abort())


def _as_tree(model: Model, chains: list[_Chain]) -> xr.DataTree:
    """After Ctrl-C the chains differ in length. Keep the most draws that chains of one length can hold."""
    lengths = np.array([chain.length for chain in chains])
    length = max(lengths, key=lambda length: length * (lengths >= length).sum())
    sampled, statistics = (
        xr.concat([getattr(c, part).isel(draw=slice(length)) for c in chains if c.length >= length], "chain")
        for part in ("draws", "statistics")
    )
    graph, hierarchy = model.pymc, model.hierarchy
    theta = coefficients_of(hierarchy, sampled)
    draws = Draws(
        theta,
        model.likelihood.values(theta),
        np.stack([sampled[name].to_numpy() for name in hierarchy.priors], axis=-1),
        sampled["correlation"].to_numpy() if hierarchy.correlated else np.empty((*theta.shape[:2], 0, 0)),
    )
    tree = as_tree(model, draws, {name: statistics[own].to_numpy() for own, name in _STATISTICS.items()})

    def add(group: str, arrays: dict[str, np.ndarray], leading: tuple[str, ...] = ()) -> None:
        for name, array in arrays.items():
            named = graph.named_vars_to_dims.get(name) or [None] * (array.ndim - len(leading))
            dims = [dim or f"{name}_dim_{axis}" for axis, dim in enumerate(named)]
            coords = {dim: list(graph.coords[dim]) for dim in dims if graph.coords.get(dim) is not None}
            tree[f"{group}/{name}"] = xr.DataArray(array, coords, (*leading, *dims))

    added = [name for name in map(str, sampled.data_vars) if name not in tree["posterior"]]
    add("posterior", {name: sampled[name].to_numpy() for name in added}, SAMPLE_DIMS)
    add("observed_data", {name: value for name, value in find_observations(graph).items() if name != OBSERVED})
    add("constant_data", find_constants(graph))
    return tree


def _divergences(diverging: np.ndarray) -> list[str]:
    if not diverging.any():
        return []
    return [
        f"{diverging.sum():,} of {diverging.size:,} draws diverged, so NUTS may have missed part of the posterior. "
        "Use the default method, or narrower priors on the group SDs."
    ]

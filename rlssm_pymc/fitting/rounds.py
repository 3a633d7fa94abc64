"""Runs a sampler in fixed rounds until it converges.

Progress, Ctrl-C, checkpoints and convergence checks all happen between rounds, and each round has its own
random numbers. So the draws depend on neither the number of cores nor on interruptions.
"""

import math
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pandas as pd
from rich.progress import Progress

from rlssm_pymc.fitting import convergence
from rlssm_pymc.fitting.checkpoint import Checkpoint, Run, deferred_interrupt
from rlssm_pymc.fitting.draws import Draws, as_tree, posterior
from rlssm_pymc.fitting.result import Fit, new_fit
from rlssm_pymc.fitting.settings import Settings, seed_or_random
from rlssm_pymc.models.model import Model

type State = dict[str, np.ndarray]
type Map = Callable[..., Iterable[Any]]

_DRAWS_MEMORY = 2**28  # bytes of kept coefficients, past which draws are thinned
_MOST_KEPT, _FEWEST_KEPT = 16_000, 6_000  # over all chains
_UNSETTLED = 1.05  # R-hat


class Sampler(Protocol):
    """All that changes is in the `State`. `each` is a `map` that may use threads."""

    chains: int
    warmup_rounds: int
    round_length: int  # iterations in a round
    draws: int  # iterations before the first check
    max_draws: int
    max_r_hat: float

    def start(self, rng: np.random.Generator, each: Map) -> State: ...

    def warm_up(self, state: State, index: int, rng: np.random.Generator, each: Map) -> None: ...

    def sample(self, state: State, length: int, thin: int, rng: np.random.Generator, each: Map) -> Draws:
        """Run `length` iterations, and keep the last of every `thin`."""

    def other_problems(self, draws: Draws) -> list[str]:
        """Reasons, besides R-hat and ESS, why the draws have not converged."""

    def intensify(self, state: State, draws: Draws, diagnostics: pd.DataFrame, each: Map) -> None:
        """A chance to move effort to what mixes slowly, after a check that failed."""


def sample_in_rounds(
    model: Model, sampler: Sampler, settings: Settings, cores: int, progress: Progress, path: Path | None
) -> Fit:
    checkpoint = Checkpoint(path, settings.key(model) if path else "")
    run = checkpoint.read() or Run(seed_or_random(settings.seed), target=sampler.draws)
    clock = time.process_time() - run.cpu_seconds
    bar = progress.add_task(f"{model.name}: preparing", total=None)
    diagnostics, finished = None, False

    with ThreadPoolExecutor(cores) as pool:
        each = pool.map if cores > 1 else map
        if not run.state:
            run.state = sampler.start(np.random.default_rng([run.seed, 0]), each)
        with deferred_interrupt() as interrupted:
            while not finished and not interrupted.is_set():
                diagnostics = _advance(model, sampler, run, each)
                finished = run.iterations >= run.target
                run.cpu_seconds = time.process_time() - clock
                warming = min(run.rounds, sampler.warmup_rounds) * sampler.round_length
                progress.update(
                    bar,
                    description=f"{model.name}: {'sampling' if run.iterations else 'warming up'}",
                    completed=warming + run.iterations,
                    total=sampler.warmup_rounds * sampler.round_length + run.target,
                )
                checkpoint.write(run, now=finished or interrupted.is_set())
    if not run.kept:
        raise KeyboardInterrupt("Stopped during warm-up, before any draw.")

    draws = run.joined()
    return new_fit(
        model,
        as_tree(model, draws),
        diagnostics,
        settings=settings.as_json() | {"seed": run.seed, "chains": sampler.chains},
        finished=finished,
        max_r_hat=sampler.max_r_hat,
        other_problems=sampler.other_problems(draws),
        warmup=sampler.warmup_rounds * sampler.round_length + run.discarded,
        iterations=run.iterations - run.discarded,
        thin=run.thin,
        cpu_seconds=run.cpu_seconds,
    )


def _advance(model: Model, sampler: Sampler, run: Run, each: Map) -> pd.DataFrame | None:
    """One round. At the target, check the draws, and move the target on if they fall short."""
    rng = np.random.default_rng([run.seed, 1 + run.rounds])
    if run.rounds < sampler.warmup_rounds:
        sampler.warm_up(run.state, run.rounds, rng, each)
        run.rounds += 1
        return None
    if run.iterations < run.target:
        _thin_if_full(run, sampler.draws)
        length = run.thin * math.ceil(min(sampler.round_length, run.target - run.iterations) / run.thin)
        run.kept.append(sampler.sample(run.state, length, run.thin, rng, each))
        run.rounds, run.iterations = run.rounds + 1, run.iterations + length
    if run.iterations < run.target:
        return None

    draws = run.joined()
    diagnostics = convergence.diagnose(posterior(model.hierarchy, draws))
    faults = convergence.at_fault(diagnostics, sampler.max_r_hat)
    if (len(faults) or sampler.other_problems(draws)) and run.iterations < sampler.max_draws:
        diagnostics = _discard_transient(model, run, diagnostics)
        wanted = max(next_target(run.iterations - run.discarded, diagnostics, sampler.max_r_hat), sampler.draws)
        run.target = min(run.discarded + wanted, sampler.max_draws)
        sampler.intensify(run.state, run.joined(), diagnostics, each)
    return diagnostics


def _discard_transient(model: Model, run: Run, diagnostics: pd.DataFrame) -> pd.DataFrame:
    """Chains that found a better mode late were still warming up. Then their second halves agree better."""
    draws, worst = run.joined(), diagnostics["r_hat"].max()
    if not worst > _UNSETTLED:
        return diagnostics
    later = draws.take(slice(draws.length // 2, None))
    of_later = convergence.diagnose(posterior(model.hierarchy, later))
    if not of_later["r_hat"].max() < worst:
        return diagnostics
    run.kept, run.discarded = [Draws.join([later])], run.discarded + draws.length // 2 * run.thin
    return of_later


def next_target(iterations: int, diagnostics: pd.DataFrame, max_r_hat: float) -> int:
    """R-hat - 1 falls about as fast as the chains grow. Few, large steps keep the checks cheap."""
    excess = (diagnostics["r_hat"].max() - 1) / (max_r_hat - 1)
    shortfall = max(excess, convergence.MIN_ESS / diagnostics["ess_bulk"].min())
    return math.ceil(iterations * float(np.clip(np.nan_to_num(1.2 * shortfall, nan=2.0), 1.4, 2.0)))


def _thin_if_full(run: Run, asked: int) -> None:
    if not run.kept or run.iterations < asked:
        return
    one = run.kept[0].theta[0, 0].nbytes
    limit = np.clip(_DRAWS_MEMORY // one, _FEWEST_KEPT, _MOST_KEPT)
    if sum(part.length for part in run.kept) * len(run.kept[0].theta) > limit:
        draws = run.joined()
        run.kept = [Draws.join([draws.take(slice((draws.length + 1) % 2, None, 2))])]
        run.thin *= 2

"""Races between independent accumulators, with one for each response or one for each ordered pair."""

from dataclasses import dataclass
from itertools import permutations
from typing import Any, ClassVar

import numpy as np
from scipy import special

from rlssm_pymc.custom_ops.accumulators import ballistic, wald
from rlssm_pymc.custom_ops.density import Density
from rlssm_pymc.custom_ops.race_kernel import race_kernel
from rlssm_pymc.custom_ops.vector_math import TINY
from rlssm_pymc.errors import InputError


@dataclass(frozen=True)
class Race(Density):
    """What `WaldRace` and `BallisticRace` share."""

    __props__ = ("n_responses", "pairwise", "masked", "survival")
    n_responses: int = 2
    pairwise: bool = False
    masked: bool = False
    survival: bool = False

    shared: ClassVar[tuple[str, ...]]
    accumulator: ClassVar[Any]

    def __post_init__(self) -> None:
        if self.n_responses < 2:
            raise InputError(f"A race needs at least two responses, not {self.n_responses}.")

    @property
    def drifts(self) -> tuple[str, ...]:
        responses = range(self.n_responses)
        if self.pairwise:
            return tuple(f"v{i}_{j}" for i, j in permutations(responses, 2))
        return tuple(f"v{i}" for i in responses)

    @property
    def offered(self) -> tuple[str, ...]:
        return tuple(f"offered{i}" for i in range(self.n_responses)) if self.masked else ()

    @property
    def inputs(self) -> tuple[str, ...]:  # type: ignore[override]
        return ("t", *self.shared, *self.drifts, *self.offered)

    @property
    def team_size(self) -> int:
        """The number of accumulators that a response waits for."""
        return self.n_responses - 1 if self.pairwise else 1

    @property
    def n_scratch_rows(self) -> int:  # type: ignore[override]
        return self.team_size

    @property
    def kernel(self) -> Any:
        return race_kernel(
            self.accumulator,
            1 + len(self.shared),
            self.n_responses,
            self.team_size,
            self.masked,
            self.survival,
        )

    def constraints(self, named: dict[str, Any]) -> dict[str, Any]:
        rules = super().constraints(named)
        if self.masked:
            rules["at least two responses on offer"] = sum(named[name] for name in self.offered) >= 2
        return rules

    def _finish_times(self, rng: np.random.Generator, v: np.ndarray, named: dict[str, Any]) -> np.ndarray:
        raise NotImplementedError

    def _draw(self, rng: np.random.Generator, named: dict[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        finished = self._finish_times(rng, np.stack([named[name] for name in self.drifts]), named)
        if self.masked:
            absent = np.stack([named[name] for name in self.offered]) < 0.5
            if self.pairwise:
                finished[absent[[j for _, j in permutations(range(self.n_responses), 2)]]] = 0.0
            finished[absent.repeat(self.team_size, axis=0)] = np.inf
        ready = finished.reshape(self.n_responses, self.team_size, finished.shape[1]).max(axis=1)
        time = ready.min(axis=0)
        return np.where(np.isinf(time), -1, ready.argmin(axis=0)), time


class WaldRace(Race):
    """A race between diffusions that each have one threshold, with inputs `t, a, *drifts, *offered`.

    A drift may be negative, and its accumulator then may never finish. Within-trial noise is 1.

    Parameters
    ----------
    n_responses : int
        The number of responses, K. The density is that of response 0.
    pairwise : bool
        Take K (K − 1) drifts in place of K: one for each response i against each other j, ordered by i and
        then j. A response is ready when all of its accumulators have finished.
    masked : bool
        Take K more inputs, 1 for a response on offer and 0 for an absent one. An absent response never
        finishes, and accumulators against it count as finished. At least two must be on offer, and for a
        density response 0 must be among them.
    survival : bool
        Give log P(no response by t) in place of the log-density.
    """

    shared = ("a",)
    accumulator = staticmethod(wald)

    def _finish_times(self, rng: np.random.Generator, v: np.ndarray, named: dict[str, Any]) -> np.ndarray:
        return wald_times(rng, named["a"], v)


def wald_times(rng: np.random.Generator, a: np.ndarray | float, v: np.ndarray) -> np.ndarray:
    """Draw the time that each drift takes to reach `a`: infinity if it never does."""
    # Michael, Schucany and Haas's transformation, in a form that holds at zero drift. Given that it
    # finishes, an accumulator takes as long with a negative drift as with a positive one.
    speed = np.abs(v)
    spread = rng.standard_normal(v.shape) ** 2 / (2 * a)
    pace = speed + spread + np.sqrt(spread * (spread + 2 * speed))
    time = a / pace
    np.divide(a * pace, speed**2, out=time, where=rng.random(v.shape) * (pace + speed) > pace)
    negative = v < 0
    stalls = rng.standard_exponential(np.count_nonzero(negative)) < (-2 * a * v)[negative]
    time[negative] = np.where(stalls, np.inf, time[negative])
    return time


class BallisticRace(Race):
    """A race between linear ballistic accumulators, with inputs `t, a, A, *drifts, *offered`.

    Each starts uniformly on [0, A] and rises to A + a at a speed that is N(drift, 1), truncated to positive
    values. The parameters are those of `WaldRace`.
    """

    shared = ("a", "A")
    accumulator = staticmethod(ballistic)

    def constraints(self, named: dict[str, Any]) -> dict[str, Any]:
        return super().constraints(named) | {"A >= 0": named["A"] >= 0}

    def _finish_times(self, rng: np.random.Generator, v: np.ndarray, named: dict[str, Any]) -> np.ndarray:
        speed = v + rng.standard_normal(v.shape)
        redraw = speed <= 0
        log_tail = special.log_ndtr(v[redraw]) - rng.standard_exponential(np.count_nonzero(redraw))
        speed[redraw] = np.maximum(v[redraw] - special.ndtri_exp(log_tail), TINY)
        return (named["a"] + named["A"] * rng.random(v.shape)) / speed

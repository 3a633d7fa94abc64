"""Races between independent accumulators, with one for each response or one for each ordered pair."""

from dataclasses import dataclass
from functools import cache
from itertools import permutations
from typing import Any, ClassVar

import numpy as np
from scipy import special

from rlssm_pymc.compiled import in_place, inlined
from rlssm_pymc.custom_ops.accumulators import Term, ballistic, wald
from rlssm_pymc.custom_ops.density import BLOCK, MIN_TIME, Density
from rlssm_pymc.custom_ops.packs import WIDTH, Mask, Pack, full, load, store, where
from rlssm_pymc.custom_ops.vector_math import TINY, exp
from rlssm_pymc.errors import InputError

_NEVER = -1e200  # The scale of a probability of zero; a sum of several is still finite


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
        return _race_kernel(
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


@inlined
def _constant(scale: float) -> Term:
    zero = full(0.0)
    return Term(full(scale), full(1.0), zero, zero, zero, zero)


@inlined
def _unless(absent: Mask, term: Term, scale: float) -> Term:
    """The term, with the constant exp(scale) in its place where `absent`."""
    return Term(
        where(absent, scale, term.scale),
        where(absent, 1.0, term.factor),
        where(absent, 0.0, term.t),
        where(absent, 0.0, term.a),
        where(absent, 0.0, term.A),
        where(absent, 0.0, term.v),
    )


@inlined
def _times(x: Term, y: Term) -> Term:
    """The product, with its partial derivative in the drift of `y`."""
    return Term(x.scale + y.scale, x.factor * y.factor, x.t + y.t, x.a + y.a, x.A + y.A, y.v)


@inlined
def _plus(x: Term, y: Term) -> tuple[Term, Pack, Pack]:
    """The sum, and the share of each term in it."""
    first = x.scale > y.scale
    ratio = exp(-abs(x.scale - y.scale))
    from_x, from_y = x.factor * where(first, 1.0, ratio), y.factor * where(first, ratio, 1.0)
    factor = from_x + from_y
    inverse = 1.0 / (factor + 1e-300)
    p, q = from_x * inverse, from_y * inverse
    scale = where(first, x.scale, y.scale)
    return (
        Term(scale, factor, p * x.t + q * y.t, p * x.a + q * y.a, p * x.A + q * y.A, p * x.v + q * y.v),
        p,
        q,
    )


@cache
def _race_kernel(
    accumulator: Any, n_shared: int, n_responses: int, team_size: int, masked: bool, survival: bool
) -> Any:
    n_drifts = n_responses * team_size
    n = n_shared + n_drifts + masked * n_responses
    drifts, offered, results = n_shared * BLOCK, (n_shared + n_drifts) * BLOCK, n * BLOCK
    partials, scratch = (n + 2) * BLOCK, (2 * n + 2) * BLOCK

    @inlined
    def member(block: np.ndarray, i: int, t: Pack, response: int, j: int) -> tuple[Term, Term, Term]:
        """The terms of a response's j-th accumulator."""
        v = load(block, drifts + (response * team_size + j) * BLOCK + i)
        density, done, pending = accumulator(t, load(block, BLOCK + i), load(block, 2 * BLOCK + i), v)
        if masked and team_size > 1:
            absent = load(block, offered + (j + (j >= response)) * BLOCK + i) < 0.5
            return (
                _unless(absent, density, _NEVER),
                _unless(absent, done, 0.0),
                _unless(absent, pending, _NEVER),
            )
        return density, done, pending

    @inlined
    def team(block: np.ndarray, i: int, t: Pack, response: int, wins: bool) -> Term:
        """A response's density if it `wins`, or else P(not ready). Writes the partials in its drifts.

        With f, F and S for an accumulator's three terms, these are Σ_j f_j Π_{k≠j} F_k and
        Σ_j S_j Π_{k<j} F_k: sums of positive terms, so nothing cancels in the tails.
        """
        by_drift = partials + drifts + response * team_size * BLOCK + i
        density, all_done, pending = member(block, i, t, response, np.intp(0))
        total = density if wins else pending
        store(block, by_drift, total.v)
        for j in range(1, team_size):
            store(block, scratch + (j - 1) * BLOCK + i, all_done.v)
            density, done, pending = member(block, i, t, response, j)
            earlier = _times(total, done if wins else _constant(0.0))
            total, old, new = _plus(earlier, _times(all_done, density if wins else pending))
            for k in range(j):
                row = by_drift + k * BLOCK
                store(block, row, old * load(block, row) + new * load(block, scratch + k * BLOCK + i))
            store(block, by_drift + j * BLOCK, total.v)
            all_done = _times(all_done, done)
        unused = load(block, i) <= MIN_TIME
        if masked:
            unused = unused | (load(block, offered + response * BLOCK + i) < 0.5)
        for j in range(team_size):
            store(block, by_drift + j * BLOCK, where(unused, 0.0, load(block, by_drift + j * BLOCK)))
        return _unless(unused, total, 0.0) if masked else total

    def race(block: np.ndarray, count: int) -> None:
        for i in range(0, count, WIDTH):
            t = load(block, i)
            early = t <= MIN_TIME
            t = where(early, 1.0, t)
            # The casts keep numba from compiling a callee again for each literal argument.
            total = team(block, i, t, np.intp(0), np.bool_(not survival))
            for response in range(1, n_responses):
                total = _times(total, team(block, i, t, response, np.bool_(False)))
            total = _unless(early, total, 0.0)
            store(block, results + i, total.scale)
            store(block, results + BLOCK + i, total.factor if survival else where(early, 0.0, total.factor))
            store(block, partials + i, total.t)
            store(block, partials + BLOCK + i, total.a)
            if n_shared == 3:
                store(block, partials + 2 * BLOCK + i, total.A)
            for response in range(masked * n_responses):
                store(block, partials + offered + response * BLOCK + i, 0.0)

    return in_place(race)

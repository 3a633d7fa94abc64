"""The kernel that combines independent accumulators into a race."""

from functools import cache
from typing import Any

import numpy as np

from rlssm_pymc.compiled import in_place, inlined
from rlssm_pymc.custom_ops.accumulators import Term
from rlssm_pymc.custom_ops.density import BLOCK, MIN_TIME
from rlssm_pymc.custom_ops.packs import WIDTH, Mask, Pack, full, load, store, where
from rlssm_pymc.custom_ops.vector_math import exp

_NEVER = -1e200  # The scale of a probability of zero; a sum of several is still finite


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
def race_kernel(accumulator: Any, n_shared: int, n_responses: int, team_size: int, masked: bool, survival: bool) -> Any:
    """`n_shared` counts the inputs before the drifts, and a response waits for `team_size` accumulators."""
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

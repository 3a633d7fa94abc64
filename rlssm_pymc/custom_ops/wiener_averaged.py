"""The Wiener kernels that integrate: over the start point, the non-decision time, or all later times."""

from functools import cache
from typing import Any

import numpy as np

from rlssm_pymc.compiled import in_place, inlined
from rlssm_pymc.custom_ops.density import BLOCK, MIN_TIME
from rlssm_pymc.custom_ops.packs import WIDTH, Pack, at_least, at_most, full, load, sqrt, store, where
from rlssm_pymc.custom_ops.vector_math import exp
from rlssm_pymc.custom_ops.wiener_quadrature import MAX_NODES, NARROWEST, place_nodes, region
from rlssm_pymc.custom_ops.wiener_series import Moment, moment, point

ALL_INPUTS = ("t", "a", "v", "z", "sv", "sz", "st0")

# Scratch space: a row for each field of the regions, and then one pack's nodes.
_ROOT, _SPAN, _COVER, _SCALE, _N_TIMES, _N_STARTS, _TIME_NODES = range(0, 7 * BLOCK, BLOCK)
_NODE, _MOMENT = 2 * WIDTH, len(Moment._fields) * WIDTH
_START_NODES = _TIME_NODES + MAX_NODES * _NODE
_MOMENTS = _START_NODES + MAX_NODES * _NODE
_N_SCRATCH_ROWS = (_MOMENTS + MAX_NODES * _MOMENT) // BLOCK

_N_BINS = 32


def n_scratch_rows(n_inputs: int) -> int:
    """Rows for the order of the trials, for the bins that sort them, and for a sorted copy of the block."""
    return 2 + 2 * n_inputs + 2 + _N_SCRATCH_ROWS


@inlined
def _save(block: np.ndarray, at: int, now: Moment, weight: Pack) -> None:
    """Store a moment, with a node's weight in its norm."""
    for field in range(len(now)):
        store(block, at + field * WIDTH, now[field] * weight if field == len(now) - 1 else now[field])


@inlined
def _restore(block: np.ndarray, at: int) -> Moment:
    return Moment(
        load(block, at),
        load(block, at + WIDTH),
        load(block, at + 2 * WIDTH),
        load(block, at + 3 * WIDTH),
        load(block, at + 4 * WIDTH),
        load(block, at + 5 * WIDTH),
    )


@cache
def averaged_kernel(inputs: tuple[str, ...], survival: bool) -> Any:
    """The kernel of the Wiener Op with these inputs.

    The survival adds up two parts for each boundary: the decisions `later` than t, and with `st0` the
    earlier ones whose delay carries them past t. `sign` is 1 for the upper boundary and −1 for the lower.
    """
    n = len(inputs)
    has_z, has_sv, has_sz, has_st0 = (name in inputs for name in ALL_INPUTS[3:])
    z_row, sv_row, sz_row, st0_row = (inputs.index(x) * BLOCK if x in inputs else 0 for x in ALL_INPUTS[3:])
    results, partials, scratch = n * BLOCK, (n + 2) * BLOCK, (2 * n + 2) * BLOCK
    times, starts, moments = scratch + _TIME_NODES, scratch + _START_NODES, scratch + _MOMENTS
    is_centred, over_times = not (has_z or has_sz), has_st0 or survival
    n_parts = 2 + 2 * has_st0 if survival else 1
    # The survival is seldom needed, so it can afford more digits.
    drop, more_nodes = (23.0, 2.0) if survival else (12.0, 1.0)

    @inlined
    def read(block: np.ndarray, i: int, sign: float) -> tuple[Pack, ...]:
        """The inputs, with the nearest start's distance from the boundary for z, and t − st0 for st0."""
        t = load(block, i)
        t = where(t <= MIN_TIME, 1.0, t)
        z = load(block, z_row + i) if has_z else full(0.5)
        sv = load(block, sv_row + i) if has_sv else full(0.0)
        sz = load(block, sz_row + i) if has_sz else full(0.0)
        w = at_least((1.0 - z if sign > 0 else z) - 0.5 * sz, 1e-12)
        first = t - at_least(load(block, st0_row + i), NARROWEST * t) if has_st0 else t
        return t, load(block, BLOCK + i), sign * load(block, 2 * BLOCK + i), w, sv, sz, first

    @inlined
    def blend(block: np.ndarray, at: int, old: Pack, new: Pack, is_first: bool) -> None:
        store(block, at, new if is_first else new + old * load(block, at))

    @inlined
    def add_part(block: np.ndarray, i: int, sign: float, later: bool, is_first: bool) -> None:
        t, a, v, w, sv, sz, first = read(block, i, sign)
        own = scratch + i
        span, cover, scale = load(block, own + _SPAN), load(block, own + _COVER), load(block, own + _SCALE)
        per_st0 = 1.0 / (t - first) if has_st0 else full(0.0)
        n_times = place_nodes(block, times, more_nodes * load(block, own + _N_TIMES)) if over_times else 1
        n_starts = place_nodes(block, starts, more_nodes * load(block, own + _N_STARTS)) if has_sz else 1

        # Two short loops overlap their iterations far better than one long one.
        for j in range(n_times):
            time, per_time, root_per_time, weight = t, 1.0 / t, sqrt(1.0 / t), full(1.0)
            if over_times:
                root = load(block, own + _ROOT) + span * load(block, times + j * _NODE)
                root_per_time = (root * root) * (root * root)
                per_time = root_per_time * root_per_time
                stretch = 1.0 / (per_time * root)
                time, weight = stretch * root, stretch * load(block, times + j * _NODE + WIDTH)
            now = moment(time, per_time, root_per_time, a, sv, is_centred, has_sv)
            _save(block, moments + j * _MOMENT, now, weight)

        mass = by_t = by_a = by_v = by_w = by_sv = by_sz = by_st0 = full(0.0)
        for j in range(n_times):
            now = _restore(block, moments + j * _MOMENT)
            delay = (t - now.t) * per_st0  # As a share of st0
            for k in range(n_starts):
                place, weight = full(0.0), now.norm
                if has_sz:
                    place = cover * load(block, starts + k * _NODE)
                    weight *= load(block, starts + k * _NODE + WIDTH)
                f = point(now, a, v, w + sz * place if has_sz else w, sv, is_centred, has_sv)
                weight *= exp(at_most(f.scale - scale, 300.0))
                if not survival:
                    by_st0 -= weight * delay * f.t
                elif not later:
                    by_st0 += weight * delay * per_st0 * f.factor
                    weight *= 1.0 - delay
                mass += weight * f.factor
                by_t += weight * f.t
                by_a += weight * f.a
                by_v += weight * f.v
                by_w += weight * f.w
                by_sv += weight * f.sv
                by_sz += weight * (place - 0.5) * f.w

        factor = mass * cover
        if over_times:
            factor *= 8.0 * span * (full(1.0) if survival else per_st0)
        early = load(block, i) <= MIN_TIME
        old, new = full(0.0), where(early, 0.0, 1.0 / (mass + 1e-250))
        if not is_first:
            old_scale = load(block, results + i)
            top = at_least(scale, old_scale)
            old, added = load(block, results + BLOCK + i) * exp(old_scale - top), factor * exp(scale - top)
            scale, factor = top, old + added
            old, new = old / (factor + 1e-250), new * (added / (factor + 1e-250))
        store(block, results + i, where(early, 0.0, scale))
        store(block, results + BLOCK + i, where(early, 1.0 if survival else 0.0, factor))
        blend(block, partials + i, old, new * by_t, is_first)
        blend(block, partials + BLOCK + i, old, new * by_a, is_first)
        blend(block, partials + 2 * BLOCK + i, old, sign * new * by_v, is_first)
        if has_z:
            blend(block, partials + z_row + i, old, -sign * new * by_w, is_first)
        if has_sv:
            blend(block, partials + sv_row + i, old, new * by_sv, is_first)
        if has_sz:
            blend(block, partials + sz_row + i, old, new * by_sz, is_first)
        if has_st0:
            blend(block, partials + st0_row + i, old, new * by_st0, is_first)

    def wiener_averaged(block: np.ndarray, count: int) -> None:
        for part in range(n_parts):
            sign, later = 1.0 - 2.0 * (part % 2), survival and part < 2
            for i in range(0, count, WIDTH):
                t, a, v, w, sv, sz, first = read(block, i, sign)
                first, last = (t, full(np.inf)) if later else (first, t)
                found = region(first, last, a, v, w, sv, sz, drop, is_centred, has_sz, over_times)
                for row in range(len(found)):
                    store(block, scratch + row * BLOCK + i, found[row])
            for i in range(0, count, WIDTH):
                add_part(block, i, sign, later, part == 0)

    score = in_place(wiener_averaged)
    return _sorted_by_time(score, n) if has_st0 and not survival else score


def _sorted_by_time(score: Any, n: int) -> Any:
    """Run a kernel whose last input is st0 on trials sorted by t / st0.

    A pack costs as much as its hardest trial, and early responses need twice the nodes of late ones.
    """
    spare, copy = (2 * n + 2) * BLOCK, (2 * n + 4) * BLOCK

    def in_order(block: np.ndarray, count: int) -> None:
        indices = block[spare:copy].view(np.uint32)
        bins, places, filled = indices[:BLOCK], indices[BLOCK : 2 * BLOCK], indices[2 * BLOCK :]
        for i in range(count):
            share = block[i] / (block[i] + block[(n - 1) * BLOCK + i])
            bins[i] = np.uint32(_N_BINS * share if 0.0 < share < 1.0 else _N_BINS - 1.0)
        filled[:_N_BINS] = 0
        for i in range(count):
            places[i] = filled[bins[i]]
            filled[bins[i]] += 1
        earlier = 0
        for index in range(_N_BINS):
            filled[index], earlier = earlier, earlier + filled[index]
        ordered = block[copy:]
        for i in range(count):
            places[i] += filled[bins[i]]
            for row in range(n):
                ordered[np.uint32(row * BLOCK + places[i])] = block[row * BLOCK + i]
        score(ordered, count)
        for i in range(count):
            for row in range(n, 2 * n + 2):
                block[row * BLOCK + i] = ordered[np.uint32(row * BLOCK + places[i])]

    return in_place(in_order)

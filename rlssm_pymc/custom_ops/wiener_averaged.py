"""The Wiener kernels that integrate: over the start point, the non-decision time, or all later times.

Each takes three passes over a block. The first finds every trial's region, the second sums one trial's
nodes at a time, a pack of nodes at once, and the third turns the sums into results.
"""

from functools import cache
from typing import Any

import numpy as np

from rlssm_pymc.compiled import inlined, kernel
from rlssm_pymc.custom_ops.density import BLOCK, MIN_TIME
from rlssm_pymc.custom_ops.packs import WIDTH, at_least, at_most, full, load, store, total, where
from rlssm_pymc.custom_ops.vector_math import exp
from rlssm_pymc.custom_ops.wiener_quadrature import (
    MAX_TIMES,
    NARROWEST,
    STRIDE,
    choose_rule,
    product_rule,
    region,
    rules,
)
from rlssm_pymc.custom_ops.wiener_series import point

ALL_INPUTS = ("t", "a", "v", "z", "sv", "sz", "st0")

# Scratch rows: the region, then the integrals of the density and of its derivative in each input.
_T, _W, _PER_ST0, _ROOT, _SPAN, _COVER, _SCALE, _N_TIMES, _N_STARTS, _SUMS = range(0, 10 * BLOCK, BLOCK)
N_SCRATCH_ROWS = 10 + len(ALL_INPUTS)


@cache
def averaged_kernel(inputs: tuple[str, ...], survival: bool) -> Any:
    """The kernel of the Wiener Op with these inputs.

    The survival adds up two parts for each boundary: the decisions after t, and with `st0` the earlier ones
    whose delay carries them past t.
    """
    n = len(inputs)
    has_z, has_sv, has_sz, has_st0 = (name in inputs for name in ALL_INPUTS[3:])
    z_row, sv_row, sz_row, st0_row = (inputs.index(x) * BLOCK if x in inputs else 0 for x in ALL_INPUTS[3:])
    slots = tuple(ALL_INPUTS.index(name) for name in inputs)
    results, scratch = n * BLOCK, (2 * n + 2) * BLOCK
    is_centred, over_times = not (has_z or has_sz), has_st0 or survival
    n_parts = 2 + 2 * has_st0 if survival else 1
    drop = 23.0 if survival else 12.0
    n_starts = 12 if has_sz else 1
    n_fixed = MAX_TIMES * n_starts // WIDTH
    nodes = product_rule(MAX_TIMES, n_starts, n_fixed) if survival else rules(has_sz, has_st0)

    @inlined
    def find_regions(block: np.ndarray, i: int, sign: float, later: bool) -> None:
        t = load(block, i)
        t = where(t <= MIN_TIME, 1.0, t)
        a, v = load(block, BLOCK + i), sign * load(block, 2 * BLOCK + i)
        sv = load(block, sv_row + i) if has_sv else full(0.0)
        sz = load(block, sz_row + i) if has_sz else full(0.0)
        z = load(block, z_row + i) if has_z else full(0.5)
        w = at_least((1.0 - z if sign > 0 else z) - 0.5 * sz, 1e-12)
        first = t - at_least(load(block, st0_row + i), NARROWEST * t) if has_st0 else t
        store(block, scratch + _PER_ST0 + i, 1.0 / (t - first) if has_st0 else full(0.0))
        first, last = (t, full(np.inf)) if later else (first, t)
        found = region(first, last, a, v, w, sv, sz, drop, is_centred, has_sz, over_times)
        store(block, scratch + _T + i, t)
        store(block, scratch + _W + i, w)
        for row in range(len(found)):
            store(block, scratch + _ROOT + row * BLOCK + i, found[row])

    @inlined
    def sum_nodes(block: np.ndarray, i: int, sign: float, later: bool) -> None:
        own = scratch + i
        t, a, v = full(block[own + _T]), full(block[BLOCK + i]), full(sign * block[2 * BLOCK + i])
        sv, sz = full(block[sv_row + i]), block[sz_row + i]
        span, cover, per_st0 = block[own + _SPAN], block[own + _COVER], block[own + _PER_ST0]
        start, size = 0, n_fixed
        if not survival:
            start, size = choose_rule(block[own + _N_TIMES], block[own + _N_STARTS], has_sz, has_st0)
        mass = by_t = by_a = by_v = by_w = by_sv = by_sz = by_st0 = full(0.0)
        for pack in range(start, start + size):
            time, weight = t, load(nodes, pack * STRIDE + 2 * WIDTH)
            if over_times:
                x = block[own + _ROOT] + span * load(nodes, pack * STRIDE)
                x2 = x * x
                x4 = x2 * x2
                time, weight = x4 * x4, weight * x * x2 * x4
            place = cover * load(nodes, pack * STRIDE + WIDTH)
            w = full(0.5) if is_centred else full(block[own + _W])
            f = point(time, a, v, w + sz * place if has_sz else w, sv, is_centred, has_sv)
            weight *= f.factor * exp(at_most(f.scale - block[own + _SCALE], 300.0))
            delay = (t - time) * per_st0  # As a share of st0
            if not survival:
                by_st0 -= weight * delay * f.t
            elif not later:
                by_st0 += weight * delay * per_st0
                weight *= 1.0 - delay
            mass += weight
            by_t += weight * f.t
            by_a += weight * f.a
            by_v += weight * f.v
            by_w += weight * f.w
            by_sv += weight * f.sv
            by_sz += weight * f.w * (place - 0.5)
        sums = own + _SUMS
        block[sums], block[sums + BLOCK] = total(mass), total(by_t)
        block[sums + 2 * BLOCK], block[sums + 3 * BLOCK] = total(by_a), sign * total(by_v)
        if has_z:
            block[sums + 4 * BLOCK] = -sign * total(by_w)
        if has_sv:
            block[sums + 5 * BLOCK] = total(by_sv)
        if has_sz:
            block[sums + 6 * BLOCK] = total(by_sz)
        if has_st0:
            block[sums + 7 * BLOCK] = total(by_st0)

    @inlined
    def add_part(block: np.ndarray, i: int, is_first: bool) -> None:
        own, early = scratch + i, load(block, i) <= MIN_TIME
        scale, mass = load(block, own + _SCALE), load(block, own + _SUMS)
        factor = mass * load(block, own + _COVER)
        if over_times:
            factor *= (
                8.0 * load(block, own + _SPAN) * (full(1.0) if survival else load(block, own + _PER_ST0))
            )
        old, new = full(0.0), 1.0 / (mass + 1e-250)
        if not is_first:
            old_scale = load(block, results + i)
            top = at_least(scale, old_scale)
            old, added = load(block, results + BLOCK + i) * exp(old_scale - top), factor * exp(scale - top)
            scale, factor = top, old + added
            old, new = old / (factor + 1e-250), new * (added / (factor + 1e-250))
        store(block, results + i, where(early, 0.0, scale))
        store(block, results + BLOCK + i, where(early, 1.0 if survival else 0.0, factor))
        for row in range(n):
            partial = new * load(block, own + _SUMS + (1 + slots[row]) * BLOCK)
            if not is_first:
                partial += old * load(block, results + (2 + row) * BLOCK + i)
            store(block, results + (2 + row) * BLOCK + i, where(early, 0.0, partial))

    def wiener_averaged(block: np.ndarray, count: int) -> None:
        for part in range(n_parts):
            sign, later = 1.0 - 2.0 * (part % 2), survival and part < 2
            for i in range(0, count, WIDTH):
                find_regions(block, i, sign, later)
            for i in range(count):
                sum_nodes(block, i, sign, later)
            for i in range(0, count, WIDTH):
                add_part(block, i, part == 0)

    return kernel(wiener_averaged)

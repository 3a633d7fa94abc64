"""Where to place Gauss–Legendre nodes to average the Wiener density over time and start point.

Each trial's ranges are first cut to where the density is not negligible. Time is then integrated in τ^⅛,
which, like log τ, evens out the density's steep rise and slow decay. The number of nodes follows from how
much the density varies over the ranges, and depends on no other trial.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import roots_sh_legendre

from rlssm_pymc.compiled import inlined
from rlssm_pymc.custom_ops.packs import WIDTH, Pack, at_least, at_most, full, sqrt, where
from rlssm_pymc.custom_ops.wiener_series import PI2, SWITCH, point

MAX_TIMES, MAX_STARTS, MAX_PACKS = 48, 10, 20

# The least width of a time range, as a share of its end.
NARROWEST = 1e-9

# A pack of nodes in a rule is a pack of times, one of start points and one of weights.
STRIDE = 3 * WIDTH


class Region(NamedTuple):
    """One trial's ranges of integration."""

    root: Pack  # The eighth root of the first time
    root_span: Pack
    cover: Pack  # The share of the start points that matter, from the nearest on
    scale: Pack  # The logarithm of the density's size
    n_times: Pack
    n_starts: Pack


@cache
def _gauss(n: int) -> tuple[np.ndarray, np.ndarray]:
    return roots_sh_legendre(n)


def product_rule(n_times: int, n_starts: int, n_packs: int) -> np.ndarray:
    """Nodes on the unit square, in packs. Spare places repeat a node with no weight."""
    (times, time_weights), (starts, start_weights) = _gauss(n_times), _gauss(n_starts)
    spare = (0, n_packs * WIDTH - n_times * n_starts)
    columns = [
        np.pad(times.repeat(n_starts), spare, "edge"),
        np.pad(np.tile(starts, n_times), spare, "edge"),
        np.pad(np.outer(time_weights, start_weights).ravel(), spare),
    ]
    return np.stack([column.reshape(n_packs, WIDTH) for column in columns], axis=1).ravel()


@cache
def rules(over_starts: bool, over_times: bool) -> np.ndarray:
    """Every rule that `choose_rule` can ask for, end to end."""
    sizes = range(1, (MAX_PACKS if over_starts and over_times else MAX_TIMES // WIDTH) + 1)
    if not over_times:
        return np.concatenate([product_rule(1, size * WIDTH, size) for size in sizes])
    return np.concatenate(
        [
            product_rule(min(max(size * WIDTH // n_starts, 1), MAX_TIMES), min(n_starts, size * WIDTH), size)
            for n_starts in (range(2, MAX_STARTS + 1) if over_starts else [1])
            for size in sizes
        ]
    )


@inlined
def choose_rule(n_times: float, n_starts: float, over_starts: bool, over_times: bool) -> tuple[int, int]:
    """The first pack of the smallest rule with that many nodes, and its number of packs."""
    # The comparisons turn NaN into a valid size.
    times = int(n_times) if 2 <= n_times < MAX_TIMES else MAX_TIMES
    starts = int(n_starts) if 2 <= n_starts < MAX_TIMES else MAX_TIMES
    if over_starts and over_times:
        starts = min(starts, MAX_STARTS)
        size = min((times * starts + WIDTH - 1) // WIDTH, MAX_PACKS)
        return (starts - 2) * (MAX_PACKS * (MAX_PACKS + 1) // 2) + size * (size - 1) // 2, size
    size = ((times if over_times else starts) + WIDTH - 1) // WIDTH
    return size * (size - 1) // 2, size


@inlined
def _bulk(
    distance: Pack, v: Pack, sv2: Pack, first: Pack, last: Pack, drop: float
) -> tuple[Pack, Pack, Pack]:
    """When exp(−(distance − vτ)² / 2τ(1 + sv²τ)) peaks within a range, and when it is `drop` e-folds lower.

    The peak is taken no later than distance², beyond which the density's other factors outweigh this one.
    """
    pull = at_least(at_least(v, -v - 2.0 * sv2 * distance) * distance, 1.0)
    peak = at_most(at_least(distance * distance / pull, first), last)
    gap = distance - v * peak
    level = drop + gap * gap / (2.0 * peak * (1.0 + sv2 * peak))
    root = distance * v + level + sqrt(at_least(level * (level + 2.0 * distance * (v + sv2 * distance)), 0.0))
    return distance * distance / root, peak, root / at_least(v * v - 2.0 * level * sv2, 1e-100)


@inlined
def region(
    first: Pack,
    last: Pack,
    a: Pack,
    v: Pack,
    w: Pack,
    sv: Pack,
    sz: Pack,
    drop: float,
    is_centred: bool,
    over_starts: bool,
    over_times: bool,
) -> Region:
    """Cut the times from `first` to `last`, and distances from w to w + sz, to `drop` e-folds of density."""
    sv2, near = sv * sv, a * w
    peak = last
    if over_times:
        rise, peak, fall = _bulk(near, v, sv2, first, last, drop)
        last_peak = peak
        if over_starts:
            _, last_peak, fall = _bulk(near + a * sz, v, sv2, first, last, drop)
        last = at_most(at_most(last, fall), last_peak + a * a * (SWITCH + 2.0 * drop / PI2))
        first = at_most(at_least(first, rise), last * (1.0 - NARROWEST))

    # At each time the density is close to a normal curve in the distance, with mean vτ.
    cover, n_starts, best, reach = full(1.0), full(1.0), w, full(0.0)
    if over_starts:
        variance, beyond = last * (1.0 + sv2 * last), near - v * last
        room = 2.0 * drop * variance
        reach = where(beyond > 0.0, room / (beyond + sqrt(beyond * beyond + room)), sqrt(room) - beyond)
        cover = at_most(reach / (a * sz + 1e-100), 1.0)
        reach = a * sz * cover
        middle, at_peak = near + 0.5 * reach, peak * (1.0 + sv2 * peak)
        slope = at_least(abs(middle - v * peak) / at_peak, abs(middle - v * last) / variance)
        n_starts = 2.0 + 3.5 * sz * cover + 1.5 * sqrt(reach * (slope + sqrt(1.0 / at_peak)))
        best = at_most(at_least(v * peak, near), near + reach) / a

    root, span, n_times = full(1.0), full(0.0), full(1.0)
    if over_times:
        half_first, half_last = sqrt(first), sqrt(last)
        quarter_first, quarter_last = sqrt(half_first), sqrt(half_last)
        root = sqrt(quarter_first)
        roots = root + sqrt(quarter_last)
        span = (last - first) / (roots * (quarter_first + quarter_last) * (half_first + half_last))
        rate = near * near / (first * last) + v * v / (1.0 + sv2 * first) + PI2 / (a * a)
        per_decade = 10.0 + 10.0 * reach / (near + reach) if over_starts else full(10.0)
        n_times = 2.0 + per_decade * span / roots + 1.1 * sqrt(rate * (last - first))
    return Region(root, span, cover, point(peak, a, v, best, sv, is_centred, True).scale, n_times, n_starts)

"""Where to place Gauss–Legendre nodes to average the Wiener density over time and start point.

Each trial's ranges are first cut to where the density is not negligible. Time is then integrated in τ^(−⅛),
which, like log τ, evens out the density's steep rise and slow decay. The number of nodes follows from how
much the density varies over the ranges, and depends on no other trial. The coefficients in those counts
are the cheapest that kept each integral's error under 4e-5 on random parameters spanning human data.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import roots_sh_legendre

from rlssm_pymc.compiled import inlined
from rlssm_pymc.custom_ops.packs import WIDTH, Pack, any_of, at_least, at_most, full, load, sqrt, store, where
from rlssm_pymc.custom_ops.wiener_series import PI2, SWITCH, moment, point

# The least width of a time range, as a share of its end.
NARROWEST = 1e-10

_SIZES = np.array([2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 14, 17, 20, 24, 32, 48])
MAX_NODES = int(_SIZES[-1])

# By rule, node, and place or weight. Beyond its size, a rule repeats a node with no weight.
_RULES = np.zeros((len(_SIZES), MAX_NODES, 2))
_RULES[:, :, 0] = 0.5
for _rule, _size in zip(_RULES, _SIZES, strict=True):
    _rule[:_size] = np.transpose(roots_sh_legendre(_size))


class Region(NamedTuple):
    """One trial's ranges of integration."""

    root: Pack  # τ^(-⅛) at the last time
    root_span: Pack
    cover: Pack  # The share of the start points that matter, from the nearest on
    scale: Pack  # The logarithm of the density's size
    n_times: Pack
    n_starts: Pack


@inlined
def place_nodes(block: np.ndarray, start: int, wanted: Pack) -> int:
    """Write a pack of places on [0, 1] and a pack of weights for each node, and return the number of nodes.

    Each trial gets the smallest rule with the whole part of `wanted` nodes.
    """
    largest = 0
    while largest < len(_SIZES) - 1 and any_of(wanted >= _SIZES[largest] + 1):
        largest += 1
    size = _SIZES[largest]
    for k in range(2 * size):
        store(block, start + k * WIDTH, _RULES[largest, k // 2, k % 2])
    for rule in range(largest - 1, -1, -1):
        enough = wanted < _SIZES[rule] + 1
        if not any_of(enough):
            break
        for k in range(size):
            for kind in range(2):
                at = start + (2 * k + kind) * WIDTH
                store(block, at, where(enough, _RULES[rule, k, kind], load(block, at)))
    return size


@inlined
def _bulk(distance: Pack, v: Pack, sv2: Pack, first: Pack, last: Pack, drop: float) -> tuple[Pack, Pack, Pack]:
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
        first = at_most(at_least(first, rise), last * (1.0 - 0.5 * NARROWEST))

    # At each time the density is close to a normal curve in the distance, with mean vτ.
    cover, n_starts, best, spread = full(1.0), full(1.0), w, full(0.0)
    if over_starts:
        variance, beyond = last * (1.0 + sv2 * last), near - v * last
        room = 2.0 * drop * variance
        reach = where(beyond > 0.0, room / (beyond + sqrt(beyond * beyond + room)), sqrt(room) - beyond)
        cover = at_most(reach / (a * sz + 1e-100), 1.0)
        reach = a * sz * cover
        middle, at_peak = near + 0.5 * reach, peak * (1.0 + sv2 * peak)
        slope = at_least(abs(middle - v * peak) / at_peak, abs(middle - v * last) / variance)
        spread = reach / (near + reach)
        n_starts = 1.9 + 3.0 * sz * cover + 1.5 * sqrt(reach * (slope + sqrt(1.0 / at_peak)))
        n_starts += 8.0 * (spread * spread) * (spread * spread)
        best = at_most(at_least(v * peak, near), near + reach) / a

    root, span, n_times = full(1.0), full(0.0), full(1.0)
    if over_times:
        per_first, per_last = 1.0 / first, 1.0 / last
        half_first, half_last = sqrt(per_first), sqrt(per_last)
        quarter_first, quarter_last = sqrt(half_first), sqrt(half_last)
        root = sqrt(quarter_last)
        roots = root + sqrt(quarter_first)
        # The difference of the two roots, with no cancellation when they are close.
        per_both = per_first * per_last
        span = (last - first) * per_both / (roots * (quarter_first + quarter_last) * (half_first + half_last))
        rising = near * near * per_both * (last - first)
        falling = (v * v / (1.0 + sv2 * first) + PI2 / (a * a)) * (last - first)
        stretch = 8.0 * span / roots  # About half the range of log τ
        n_times = 1.8 + 1.11 * sqrt(rising + falling) + 0.49 * sqrt(stretch * falling)
        if over_starts:
            n_times += spread * stretch * (0.8 + 0.8 * spread * stretch)
    now = moment(peak, 1.0 / peak, 1.0 / sqrt(peak), a, sv, is_centred, True)
    return Region(root, span, cover, point(now, a, v, best, sv, is_centred, True).scale, n_times, n_starts)

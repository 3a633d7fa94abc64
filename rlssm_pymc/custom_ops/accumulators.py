"""When one accumulator finishes: its density and both tails, on packs.

Each accumulator takes (t, a, A, v) and returns three terms: the density, P(finished) and P(not finished).
"""

import math
from typing import NamedTuple

from rlssm_pymc.compiled import inlined
from rlssm_pymc.custom_ops.packs import Mask, Pack, any_of, at_least, full, sqrt, where
from rlssm_pymc.custom_ops.vector_math import NORMAL_PEAK, TINY, erfcx, exp

_SQRT_HALF = math.sqrt(0.5)


class Term(NamedTuple):
    """The positive number exp(scale) · factor, and the partial derivatives of its logarithm."""

    scale: Pack
    factor: Pack
    t: Pack
    a: Pack
    A: Pack
    v: Pack


@inlined
def _tails(late: Mask, size: Pack, tail: Term) -> tuple[Term, Term]:
    """P(finished) and P(not finished), from the one that can underflow: the second where `late`.

    `size` is exp(tail.scale), and the partials in `tail` are those of P(finished), divided by `size`.
    """
    small = at_least(tail.factor, TINY)
    large = at_least(1.0 - size * small, TINY)
    done, pending = where(late, large, small), where(late, small, large)
    up, down = where(late, size, 1.0) / done, where(late, -1.0, -size) / pending
    return (
        Term(where(late, 0.0, tail.scale), done, up * tail.t, up * tail.a, up * tail.A, up * tail.v),
        Term(where(late, tail.scale, 0.0), pending, down * tail.t, down * tail.a, down * tail.A, down * tail.v),
    )


@inlined
def wald(t: Pack, a: Pack, A: Pack, v: Pack) -> tuple[Term, Term, Term]:
    """A diffusion with drift v and one threshold a. It has no start-point range, and ignores A."""
    zero = full(0.0)
    inverse = 1.0 / t
    root = sqrt(t) * inverse
    gap = a - v * t
    slope = gap * inverse
    scale = -0.5 * gap * slope
    factor = NORMAL_PEAK * a * root * inverse
    density = Term(scale, factor, slope * (v + 0.5 * slope) - 1.5 * inverse, 1.0 / a - slope, zero, gap)

    # P(finished) = ½ erfc(direct) + ½ exp(2av) erfc(mirrored), and 2av - mirrored² = -direct².
    direct, mirrored = gap * (_SQRT_HALF * root), (a + v * t) * (_SQRT_HALF * root)
    near, image = 0.5 * erfcx(abs(direct)), 0.5 * erfcx(abs(mirrored))
    late, stalled = direct < 0.0, mirrored < 0.0
    rescale = full(1.0)
    if any_of(stalled):  # A negative drift, late on: P(finished) nears its limit exp(2av)
        scale = where(stalled, 2.0 * a * v, scale)
        rescale = where(stalled, exp(-mirrored * mirrored), 1.0)
        image = where(stalled, 1.0 - rescale * image, image)
    mass = where(late, near - image, rescale * near + image)
    by_a = 2.0 * (v * image - NORMAL_PEAK * root * rescale)
    done, pending = _tails(late, exp(scale), Term(scale, mass, factor * rescale, by_a, zero, 2.0 * a * image))
    return density, done, pending


@inlined
def _mills(z: Pack) -> Pack:
    """The standard normal's upper tail over its density, at |z|."""
    return math.sqrt(math.pi / 2) * erfcx(_SQRT_HALF * abs(z))


@inlined
def _tail_integral(z: Pack, mills: Pack) -> Pack:
    """The integral of the standard normal's upper tail from |z| on, over its density."""
    return where(abs(z) > 1e4, mills * mills, 1.0 - abs(z) * mills)


@inlined
def _trapezoid(sum_of_ends: Pack, change_in_slope: Pack, width: Pack) -> Pack:
    """A function's mean over an interval, to fourth order in the width."""
    return 0.5 * sum_of_ends - width * change_in_slope * (1 / 12)


@inlined
def ballistic(t: Pack, a: Pack, A: Pack, v: Pack) -> tuple[Term, Term, Term]:
    """A straight line over a distance uniform on [a, a + A], at a speed N(v, 1) truncated at zero.

    The speed that arrives at t, less v, is uniform on an interval, and every result is a mean over it.
    """
    inverse = 1.0 / t
    slowest, width = a * inverse, A * inverse
    centre = slowest + 0.5 * width - v
    per_width = 1.0 / at_least(width, TINY)

    # Mirror the interval so that it lies mostly above zero, and divide by the largest density on it.
    late = centre < 0.0
    low, high = abs(centre) - 0.5 * width, abs(centre) + 0.5 * width
    straddles = low < 0.0
    negative = v < 0.0
    half_v2 = 0.5 * v * v
    exponent = where(negative, half_v2, 0.0) - 0.5 * low * low
    power = exp(exponent)
    scale, size = where(straddles, 0.0, exponent), where(straddles, 1.0, power)
    at_low = NORMAL_PEAK * where(straddles, power, 1.0)
    at_high = NORMAL_PEAK * exp(where(straddles, -0.5 * high * high, -width * abs(centre)))
    mills_low, mills_high = _mills(low), _mills(high)
    above_low = where(straddles, 1.0 - at_low * mills_low, at_low * mills_low)
    above_high = at_high * mills_high
    integral_low = at_low * _tail_integral(low, mills_low) - where(straddles, low, 0.0)
    mean_tail = (integral_low - at_high * _tail_integral(high, mills_high)) * per_width
    mean_density = (above_low - above_high) * per_width

    # The truncation divides everything by Φ(v), whose scale is in `exponent` already.
    at_v = NORMAL_PEAK * where(negative, 1.0, exp(-half_v2 - where(late, scale, 0.0)))
    beyond_v = at_v * _mills(v)
    unscale = where(late, size, 1.0)
    per_kept = 1.0 / where(negative, beyond_v, 1.0 - unscale * beyond_v)
    hazard = unscale * at_v * per_kept

    # The density is the mean of speed · φ, over t. Its derivatives need means weighted by the place in the
    # interval, which runs from 0 at the slow end to 1 at the fast one.
    fastest = slowest + width
    at_slow, at_fast = where(late, at_high, at_low), where(late, at_low, at_high)
    mean = (at_slow - at_fast) * per_width + v * mean_density
    mean_slope = (fastest * at_fast - slowest * at_slow) * per_width
    weighted_slope = (fastest * at_fast - mean) * per_width
    weighted_density = where(late, above_low - mean_tail, mean_tail - above_high) * per_width

    # Those difference quotients cancel on a narrow interval, where a corrected trapezoid rule is exact enough.
    narrow = width * at_least(abs(centre), 1.0) < 2e-3
    if any_of(narrow):
        slope_slow = at_slow * (1.0 - slowest * (slowest - v))
        slope_fast = at_fast * (1.0 - fastest * (fastest - v))
        mean = where(narrow, _trapezoid(slowest * at_slow + fastest * at_fast, slope_fast - slope_slow, width), mean)
        mean_tail = where(narrow, _trapezoid(above_low + above_high, at_low - at_high, width), mean_tail)
        mean_density = where(narrow, _trapezoid(at_low + at_high, low * at_low - high * at_high, width), mean_density)
        mean_slope = where(narrow, 0.5 * (slope_slow + slope_fast), mean_slope)
        weighted_slope = where(narrow, (slope_slow + 2.0 * slope_fast) * (1 / 6), weighted_slope)
        weighted_density = where(narrow, (at_slow + 2.0 * at_fast) * (1 / 6), weighted_density)

    mean = at_least(mean, TINY)
    per_mean = 1.0 / mean
    by_shift, by_stretch = mean_slope * per_mean, weighted_slope * per_mean
    density = Term(
        scale,
        mean * inverse * per_kept,
        -(slowest * by_shift + width * by_stretch + 1.0) * inverse,
        by_shift * inverse,
        by_stretch * inverse,
        mean_density * per_mean - by_shift - hazard,
    )

    mass = (mean_tail - where(late, beyond_v, 0.0)) * per_kept
    by_a, by_range = -mean_density * inverse * per_kept, -weighted_density * inverse * per_kept
    by_v = (mean_density - where(late, (1.0 - size * mass) * at_v, mean_tail * hazard)) * per_kept
    done, pending = _tails(late, size, Term(scale, mass, density.factor, by_a, by_range, by_v))
    return density, done, pending

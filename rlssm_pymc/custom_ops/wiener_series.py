"""The Wiener first-passage density at one time and start point, on packs.

The density is a drift term times that of a driftless diffusion. The latter has one series that converges
fast at small times and another for large ones, both in u = t / a² and in w, the distance to the boundary as
a share of a.
"""

import math
from typing import NamedTuple

import numpy as np

from rlssm_pymc.compiled import inlined
from rlssm_pymc.custom_ops.accumulators import NORMAL_PEAK
from rlssm_pymc.custom_ops.packs import Pack, any_of, at_least, at_most, full, polynomial, sqrt, where
from rlssm_pymc.custom_ops.vector_math import exp, interpolate

PI2 = math.pi**2

# Here the first terms left out of both series are under 1e-13.
SWITCH = 0.3

_SIN_PI = interpolate(lambda x2: math.pi * np.sinc(np.sqrt(x2)), 0, 0.25, 7)


class Driftless(NamedTuple):
    """exp(scale) · factor, with the derivatives of its logarithm in log u and in w."""

    scale: Pack
    factor: Pack
    log_u: Pack
    w: Pack


class Point(NamedTuple):
    """exp(scale) · factor, and the partial derivatives of its logarithm."""

    scale: Pack
    factor: Pack
    t: Pack
    a: Pack
    v: Pack
    w: Pack
    sv: Pack


@inlined
def sin_pi(x: Pack) -> Pack:
    """sin(πx) for |x| ≤ ½."""
    return x * polynomial(x * x, _SIN_PI)


@inlined
def centred(u: Pack, per_u: Pack, w: Pack) -> Driftless:
    """From w = ½, where both series are 1 − 3q + 5q³ − 7q⁶ + …, with q under 0.002."""
    small = u < 0.5 / math.pi
    log_q = where(small, -per_u, -4 * PI2 * u)
    q = exp(log_q)
    series = 1.0 + q * (5.0 * q * q - 3.0)
    by_log_q = log_q * (0.125 + q * (15.0 * q * q - 3.0) / series)
    factor = series * where(small, 0.5 * NORMAL_PEAK * per_u * sqrt(per_u), math.pi)
    return Driftless(0.125 * log_q, factor, where(small, -1.5 - by_log_q, by_log_q), full(0.0))


@inlined
def off_centre(u: Pack, per_u: Pack, w: Pack) -> Driftless:
    """From any w, with five images of the start point or four sine waves."""
    small = u < SWITCH
    scale = series = by_log_u = by_w = full(0.0)
    if any_of(small):
        # Image k lies at w + 2k, and weighs exp(−2k (k + w) / u) against the start point itself.
        below, above = exp(2.0 * per_u * (w - 1.0)), exp(-2.0 * per_u * (w + 1.0))
        both = below * above
        weights = (below, above, below * below * both, above * above * both)
        places = (w - 2.0, w + 2.0, w - 4.0, w + 4.0)
        total, first, second, third = full(1.0), w, w * w, w * w * w
        for k in range(4):
            moment = weights[k] * places[k]
            total += weights[k]
            first += moment
            second += moment * places[k]
            third += moment * places[k] * places[k]
        norm = NORMAL_PEAK * per_u * sqrt(per_u)
        scale, series = -0.5 * w * w * per_u, norm * first
        by_log_u, by_w = norm * (0.5 * per_u * third - 1.5 * first), norm * (total - per_u * second)
    if any_of(~small):
        # Wave k is k sin(kπw), and weighs q^(k² − 1) against the first.
        log_q = -0.5 * PI2 * u
        q = exp(log_q)
        q3 = q * q * q
        q8 = q3 * q3 * q * q
        q15 = q8 * q3 * q3 * q
        sin1, cos1 = sin_pi(at_most(w, 1.0 - w)), sin_pi(0.5 - w)
        twice = 2.0 * cos1
        sin2, cos2 = twice * sin1, twice * cos1 - 1.0
        sin3, cos3 = twice * sin2 - sin1, twice * cos2 - cos1
        sin4, cos4 = twice * sin3 - sin2, twice * cos3 - cos2
        wave2, wave3, wave4 = 2.0 * q3 * sin2, 3.0 * q8 * sin3, 4.0 * q15 * sin4
        scale = where(small, scale, log_q)
        series = where(small, series, math.pi * (sin1 + wave2 + wave3 + wave4))
        by_log_u = where(small, by_log_u, math.pi * log_q * (sin1 + 4.0 * wave2 + 9.0 * wave3 + 16.0 * wave4))
        by_w = where(small, by_w, PI2 * (cos1 + 4.0 * q3 * cos2 + 9.0 * q8 * cos3 + 16.0 * q15 * cos4))
    series = at_least(series, 1e-100)
    inverse = 1.0 / series
    return Driftless(scale, series, by_log_u * inverse, by_w * inverse)


@inlined
def point(t: Pack, a: Pack, v: Pack, w: Pack, sv: Pack, is_centred: bool, has_sv: bool) -> Point:
    """The density at the boundary that lies w · a away, with a drift towards it of N(v, sv²)."""
    per_t, per_a = 1.0 / t, 1.0 / a
    u, per_u = t * per_a * per_a, a * a * per_t
    base = centred(u, per_u, w) if is_centred else off_centre(u, per_u, w)
    distance, factor = a * w, base.factor * per_a * per_a
    gap = distance - v * t
    if has_sv:
        shrink = 1.0 / (1.0 + sv * sv * t)
        variance = sv * sv * shrink
        drift = v + variance * gap  # The drift's mean and variance, given this path's end
        scale = v * (distance - 0.5 * v * t) + 0.5 * variance * gap * gap
        by_t, by_v = -0.5 * (drift * drift + variance), gap * shrink
        by_sv = sv * (by_v * by_v - t * shrink)
        factor *= sqrt(shrink)
    else:
        drift, scale, by_t, by_v, by_sv = v, v * (distance - 0.5 * v * t), -0.5 * v * v, gap, full(0.0)
    by_a = drift * w - 2.0 * (1.0 + base.log_u) * per_a
    return Point(base.scale + scale, factor, by_t + base.log_u * per_t, by_a, by_v, drift * a + base.w, by_sv)

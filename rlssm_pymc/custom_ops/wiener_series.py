"""The Wiener first-passage density at one time and start point, on packs.

The density is a drift term times that of a driftless diffusion. The latter has one series that converges
fast at small times and another for large ones, both in u = t / a² and in w, the distance to the boundary as
a share of a.
"""

import math
from typing import NamedTuple

import numpy as np

from rlssm_pymc.compiled import inlined
from rlssm_pymc.custom_ops.packs import Pack, any_of, at_least, at_most, full, polynomial, sqrt, where
from rlssm_pymc.custom_ops.vector_math import NORMAL_PEAK, TINY, exp, interpolate

PI2 = math.pi**2

# At this u, the first terms left out of both series are under 1e-13.
SWITCH = 0.3

_SIN_PI = interpolate(lambda x2: math.pi * np.sinc(np.sqrt(x2)), 0, 0.25, 7)


class Moment(NamedTuple):
    """All that depends on the time but not on the start point, which an integral over starts reuses."""

    t: Pack
    per_t: Pack
    small_norm: Pack  # (2πu³)^(-½)
    q: Pack  # The series runs in powers of this
    shrink: Pack  # 1 / (1 + sv²t)
    norm: Pack


class Driftless(NamedTuple):
    """exp(scale) · factor, and its derivatives in log u and in w divided by exp(scale)."""

    scale: Pack
    factor: Pack
    log_u: Pack
    w: Pack


class Point(NamedTuple):
    """exp(scale) · factor, and its partial derivatives divided by exp(scale)."""

    scale: Pack
    factor: Pack
    t: Pack
    a: Pack
    v: Pack
    w: Pack
    sv: Pack


@inlined
def _centred_log_q(u: Pack, per_u: Pack) -> Pack:
    return -at_least(per_u, 4 * PI2 * u)


@inlined
def moment(t: Pack, per_t: Pack, root_per_t: Pack, a: Pack, sv: Pack, is_centred: bool, has_sv: bool) -> Moment:
    """The caller passes 1 / t and 1 / √t too, since it may have them without a division."""
    per_a = 1.0 / a
    u, per_u = t * (per_a * per_a), (a * a) * per_t
    q = exp(_centred_log_q(u, per_u) if is_centred else -0.5 * PI2 * u)
    shrink = 1.0 / (1.0 + sv * sv * t) if has_sv else full(1.0)
    return Moment(t, per_t, NORMAL_PEAK * a * per_u * root_per_t, q, shrink, per_a * per_a * sqrt(shrink))


@inlined
def _sin_pi(x: Pack) -> Pack:
    """sin(πx) for |x| ≤ ½."""
    return x * polynomial(x * x, _SIN_PI)


@inlined
def _centred(now: Moment, u: Pack, per_u: Pack) -> Driftless:
    """From w = ½, where both series are 1 − 3q + 5q³ − 7q⁶ + …, with q under 0.002."""
    small, log_q, q = u < 0.5 / math.pi, _centred_log_q(u, per_u), now.q
    norm = where(small, 0.5 * now.small_norm, math.pi)
    series = norm + (norm * q) * (5.0 * q * q - 3.0)
    by_log_q = (norm * log_q) * (0.125 + q * (15.625 * q * q - 3.375))
    return Driftless(0.125 * log_q, series, where(small, -1.5 * series - by_log_q, by_log_q), full(0.0))


@inlined
def _off_centre(now: Moment, u: Pack, per_u: Pack, w: Pack) -> Driftless:
    """From any w, with five images of the start point or four sine waves."""
    small = u < SWITCH
    scale = series = by_log_u = by_w = full(0.0)
    if any_of(small):
        # Image k lies at w + 2k, and weighs exp(-2k (k + w) / u) against the start point itself.
        below, above = exp(2.0 * per_u * (w - 1.0)), exp(-2.0 * per_u * (w + 1.0))
        both = below * above
        weights = (below, above, below * below * both, above * above * both)
        places = (w - 2.0, w + 2.0, w - 4.0, w + 4.0)
        total, first, second, third = full(1.0), w, w * w, w * w * w
        for k in range(4):
            term, square = weights[k] * places[k], places[k] * places[k]
            total += weights[k]
            first += term
            second += weights[k] * square
            third += term * square
        scale, series = -0.5 * per_u * w * w, now.small_norm * first
        by_log_u = now.small_norm * (0.5 * per_u * third - 1.5 * first)
        by_w = now.small_norm * (total - per_u * second)
    if any_of(~small):
        # Wave k is k sin(kπw), and weighs q^(k² - 1) against the first.
        log_q, q = -0.5 * PI2 * u, now.q
        q3 = q * q * q
        q8 = q3 * q3 * q * q
        q15 = q8 * q3 * q3 * q
        sin1, cos1 = _sin_pi(at_most(w, 1.0 - w)), _sin_pi(0.5 - w)
        twice = 2.0 * cos1
        sin2, cos2 = twice * sin1, twice * cos1 - 1.0
        sin3, cos3 = twice * sin2 - sin1, twice * cos2 - cos1
        sin4, cos4 = twice * sin3 - sin2, twice * cos3 - cos2
        wave2, wave3, wave4 = 2.0 * q3 * sin2, 3.0 * q8 * sin3, 4.0 * q15 * sin4
        scale = where(small, scale, log_q)
        series = where(small, series, math.pi * (sin1 + wave2 + wave3 + wave4))
        by_log_u = where(small, by_log_u, math.pi * log_q * (sin1 + 4.0 * wave2 + 9.0 * wave3 + 16.0 * wave4))
        by_w = where(small, by_w, PI2 * (cos1 + 4.0 * q3 * cos2 + 9.0 * q8 * cos3 + 16.0 * q15 * cos4))
    return Driftless(scale, at_least(series, TINY), by_log_u, by_w)


@inlined
def point(now: Moment, a: Pack, v: Pack, w: Pack, sv: Pack, is_centred: bool, has_sv: bool) -> Point:
    """The density, divided by `now.norm`, at a boundary w · a away, with a drift towards it of N(v, sv²)."""
    per_a = 1.0 / a
    u, per_u = now.t * (per_a * per_a), (a * a) * now.per_t
    base = _centred(now, u, per_u) if is_centred else _off_centre(now, u, per_u, w)
    distance, f = a * w, base.factor
    gap = distance - v * now.t
    scale = base.scale + v * (distance - 0.5 * v * now.t)
    if has_sv:
        variance = sv * sv * now.shrink
        drift = v + variance * gap  # The drift's mean and variance, given this path's end
        scale += 0.5 * variance * gap * gap
        by_t, by_v = -0.5 * (drift * drift + variance), gap * now.shrink
        by_sv = sv * (by_v * by_v - now.t * now.shrink)
    else:
        drift, by_t, by_v, by_sv = v, -0.5 * v * v, gap, full(0.0)
    by_a = f * (drift * w) - 2.0 * per_a * (f + base.log_u)
    return Point(scale, f, f * by_t + base.log_u * now.per_t, by_a, f * by_v, f * (drift * a) + base.w, f * by_sv)

"""`exp`, `log` and `erfcx` as branch-free polynomials, good to about 1e-14.

They take a pack or a float. A call to the C library would keep a loop over floats from vectorising.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy import special

from rlssm_pymc.compiled import inlined
from rlssm_pymc.custom_ops.packs import (
    Pack,
    at_most,
    bits_and,
    bits_left,
    bits_plus,
    bits_right,
    polynomial,
    where,
)

NORMAL_PEAK = 1 / math.sqrt(2 * math.pi)

# A floor for differences of nearly equal numbers, which rounding can take to zero or below.
TINY = 1e-100


def interpolate(
    function: Callable[[np.ndarray], np.ndarray], low: float, high: float, degree: int
) -> tuple[float, ...]:
    """The coefficients, constant first, of the polynomial that meets a function at Chebyshev points."""
    points = low + (high - low) * (1 + np.polynomial.chebyshev.chebpts1(degree + 1)) / 2
    return tuple(np.linalg.solve(np.vander(points, increasing=True), function(points)).tolist())


_LN2 = math.log(2)
_LN2_HIGH = round(_LN2 * 2**32) / 2**32  # Its product with any exponent is exact
_LN2_LOW = (_LN2 - _LN2_HIGH) + 2.3190468138462996e-17  # The last term is ln 2 minus its float64
_ROUNDER = 1.5 * 2.0**52 + 1023  # Adding it leaves a biased exponent in the lowest bits
_EXP = (1.0, *interpolate(lambda r: np.expm1(r) / r, -_LN2 / 2, _LN2 / 2, 9))

_SQRT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_ONE_BITS, _TWO_TO_52_BITS, _MANTISSA = 1023 << 52, 1075 << 52, (1 << 52) - 1
_LOG = interpolate(lambda s2: 2 * np.arctanh(np.sqrt(s2)) / np.sqrt(s2), 0, (3 - math.sqrt(8)) ** 2, 7)

_PIVOT = 4.0
_ERFCX = interpolate(lambda u: special.erfcx(_PIVOT * (1 + u) / (1 - u)) * 2 * _PIVOT / (1 - u), -1, 1, 20)


@inlined
def exp(x: Pack) -> Pack:
    """The exponential: 0 below −708, and held at exp(709) above 709."""
    bounded = at_most(x, 709.0)
    shifted = bounded * (1 / _LN2) + _ROUNDER
    exponent = shifted - _ROUNDER
    remainder = bounded - exponent * _LN2_HIGH - exponent * _LN2_LOW
    return where(x < -708.0, 0.0, polynomial(remainder, _EXP) * bits_left(shifted, 52))


@inlined
def log(x: Pack) -> Pack:
    """The logarithm of a finite number: −inf below 1e-307, and NaN below 0."""
    # Split x into a power of two and a mantissa between √½ and √2.
    moved = bits_plus(x, _ONE_BITS - _SQRT_HALF_BITS)
    exponent = bits_plus(bits_right(moved, 52), _TWO_TO_52_BITS) - (2.0**52 + 1023)
    mantissa = bits_plus(bits_and(moved, _MANTISSA), _SQRT_HALF_BITS)
    s = (mantissa - 1.0) / (mantissa + 1.0)
    value = exponent * _LN2 + s * polynomial(s * s, _LOG)
    return where(x >= 1e-307, value, where(x >= 0.0, -np.inf, np.nan))


@inlined
def erfcx(x: Pack) -> Pack:
    """exp(x²) erfc(x), for x ≥ 0."""
    inverse = 1.0 / (x + _PIVOT)
    return polynomial(1.0 - 2 * _PIVOT * inverse, _ERFCX) * inverse

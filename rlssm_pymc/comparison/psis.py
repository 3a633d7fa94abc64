"""Pareto-smoothed importance sampling (Vehtari et al., 2024), as ArviZ defines it, for many trials at once.

ArviZ's own loop sorts all draws of each trial and keeps every weight, which takes far longer than a fit and
does not fit in memory. The tests hold the two equal.
"""

import math
from functools import partial

import numpy as np
from scipy import special

from rlssm_pymc.compiled import kernel
from rlssm_pymc.errors import InputError
from rlssm_pymc.models.fusion.packing import Floats

_FLAT = 1e-12  # weights that differ by less are equal but for rounding
_PRIOR_K, _PRIOR_WEIGHT = 0.5, 10


def tail_length(samples: int, r_eff: float) -> int:
    length = int(3 * math.sqrt(samples / r_eff) if samples * r_eff > 225 else samples / 5)
    if length < 5:
        raise InputError(f"LOO needs far more than {samples} draws. Fit again with the default `draws`.")
    return length


def leave_one_out(log_likelihood: Floats, tail: int) -> Floats:
    """From (trial, sample), which is overwritten, to three rows: elpd, log predictive density, Pareto k."""
    samples = log_likelihood.shape[1]
    log_likelihood.partition(tail, axis=1)
    likelihood = np.exp(log_likelihood, out=log_likelihood)
    density = likelihood.mean(axis=1)
    ratios = np.reciprocal(likelihood, out=likelihood)

    raw = np.sort(ratios[:, :tail], axis=1)
    cutoff, largest = ratios[:, tail, None], raw[:, -1:]
    flat = raw[:, -1] - raw[:, 0] < _FLAT * raw[:, -1]
    with np.errstate(all="ignore"):
        k, sigma = _fit_pareto(raw - cutoff)
        levels = -np.log1p(-np.arange(0.5, tail) / tail)
        smoothed = np.minimum(cutoff + (sigma / k)[:, None] * np.expm1(k[:, None] * levels), largest)
    weights = np.where((np.isfinite(k) & ~flat)[:, None], smoothed, raw)

    # Outside the tail, a weight times its likelihood is 1.
    predicted = (samples - tail + (weights / raw).sum(axis=1)) / (ratios[:, tail:].sum(axis=1) + weights.sum(axis=1))
    return np.stack([np.log(predicted), np.log(density), np.where(flat, 0.0, k)])


def _fit_pareto(excess: Floats) -> tuple[Floats, Floats]:
    """Zhang and Stephens' (2009) shape and scale for each sorted row. The shape is NaN where ties forbid a fit."""
    length = excess.shape[1]
    points = 30 + math.isqrt(length)
    quartile = excess[:, int(length / 4 - 0.5), None]
    rates = (1 - np.sqrt(points / np.arange(0.5, points))) / (3 * quartile) + 1 / excess[:, -1:]
    shapes = _mean_logs(rates, excess)
    profile = length * (np.log(-rates / shapes) - shapes - 1)
    rate = (rates * special.softmax(profile, axis=1)).sum(axis=1, keepdims=True)
    shape = np.log1p(-rate * excess).mean(axis=1)
    k = np.nan_to_num((length * shape + _PRIOR_WEIGHT * _PRIOR_K) / (length + _PRIOR_WEIGHT), nan=np.inf)
    return np.where(quartile[:, 0] > excess[:, 0], k, np.nan), -shape / rate[:, 0]


@partial(kernel, nogil=True)
def _mean_logs(rates: Floats, excess: Floats) -> Floats:
    """The mean of log(1 - rate * excess) for each rate. One log serves a product of as many terms as is safe."""
    means, product = np.zeros(rates.shape), np.empty(rates.shape[1])
    length = excess.shape[1]
    for row in range(len(rates)):
        own = rates[row]
        reach = max(math.log(1 - own[0] * excess[row, -1]), -math.log(1 - own[-1] * excess[row, -1]), 1.0)
        block = int(600 / reach) if reach < 600 else 1
        for start in range(0, length, block):
            product[:] = 1.0
            for value in excess[row, start : start + block]:
                for j in range(len(own)):
                    product[j] *= 1 - own[j] * value
            for j in range(len(own)):
                means[row, j] += math.log(product[j]) / length
    return means

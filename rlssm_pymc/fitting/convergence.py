"""Rank-normalised R-hat and bulk ESS (Vehtari et al., 2021), as ArviZ defines them.

They are compiled here because a fit checks thousands of quantities several times, and ArviZ's own loop would
take longer than the sampling. The tests hold the two equal.
"""

from functools import partial
from itertools import product

import numpy as np
import pandas as pd
import xarray as xr
from scipy import special

from rlssm_pymc.compiled import REASSOCIATE, kernel
from rlssm_pymc.models.fusion.packing import Floats

MAX_R_HAT = 1.01
MIN_ESS = 400
MIN_DRAWS = 8
_CHUNK = 2**20  # numbers ranked at once


def diagnose(posterior: xr.Dataset) -> pd.DataFrame:
    """A row for each quantity: variable, subject (None for the group), cell, r_hat and ess_bulk."""
    labels, figures = [], []
    for name, variable in posterior.data_vars.items():
        dims = variable.dims[2:]
        keys = list(product(*(posterior[dim].to_numpy().tolist() for dim in dims)))
        values = variable.to_numpy().reshape(*variable.shape[:2], -1)
        if name in ("correlation", "correlation_root"):  # their other entries are constant or repeated
            size = variable.shape[-1]
            below = np.flatnonzero(np.tri(size, k=-1))
            keys, values = [keys[index] for index in below], values[..., below]
        by_subject = dims[:1] == ("subject",)
        if by_subject and len(dims) > 1 and name != "coefficients":
            # A formula can fix a cell, as it does `gain`'s first. A stuck chain shows in the coefficients.
            varying = np.flatnonzero(np.ptp(values, axis=(0, 1)) != 0)
            keys, values = [keys[index] for index in varying], values[..., varying]
        labels += [(name, key[0] if by_subject else None, ", ".join(map(str, key[by_subject:]))) for key in keys]
        figures.append(r_hat_and_ess(values))
    table = pd.DataFrame(labels, columns=["variable", "subject", "cell"], dtype=object)
    table[["r_hat", "ess_bulk"]] = np.concatenate(figures)
    return table


def at_fault(diagnostics: pd.DataFrame, max_r_hat: float = MAX_R_HAT, min_ess: float = MIN_ESS) -> pd.DataFrame:
    """The rows that miss a target, worst first. One that never moved has no figures, and misses."""
    passed = (diagnostics["r_hat"] <= max_r_hat) & (diagnostics["ess_bulk"] >= min_ess)
    return diagnostics[~passed].sort_values("r_hat", ascending=False, na_position="first")


def r_hat_and_ess(values: Floats) -> Floats:
    """From (chain, draw, quantity) to (quantity, 2)."""
    chains, length, count = values.shape
    figures = np.full((count, 2), np.nan)
    if length < MIN_DRAWS:
        return figures
    half = length // 2
    size = 2 * chains * half
    scores = special.ndtri((np.arange(2, 2 * size + 1) / 2 - 3 / 8) / (size + 1 / 4))  # by half ranks, for ties
    step = max(1, _CHUNK // size)
    for start in range(0, count, step):
        part = np.moveaxis(values[..., start : start + step], -1, 0)
        split = np.concatenate([part[..., :half], part[..., -half:]], axis=1).reshape(len(part), size)
        split = np.ascontiguousarray(split, dtype=float)
        _fill_figures(split, split.argsort(axis=1), scores, 2 * chains, figures[start : start + step])
    return figures


def ess_of_means(values: Floats) -> Floats:
    """From (chain, draw, quantity) to the ESS of each quantity's mean, without ranks. LOO's tails depend on it."""
    chains, half = len(values), values.shape[1] // 2
    ess = np.full(values.shape[-1], 2.0 * chains * half)
    if values.shape[1] < MIN_DRAWS:
        return ess
    for index in range(len(ess)):
        split = np.concatenate([values[:, :half, index], values[:, -half:, index]], axis=None, dtype=float)
        if np.ptp(split) >= np.finfo(float).resolution:
            ess[index] /= _autocorrelation_time(split, 2 * chains, *_variances(split, 2 * chains))
    return ess


@kernel
def _normal_scores(ascending: Floats, order: np.ndarray, scores: Floats, out: Floats) -> None:
    low = 0
    while low < len(order):
        high = low
        while high + 1 < len(order) and ascending[high + 1] == ascending[low]:
            high += 1
        for rank in range(low, high + 1):
            out[order[rank]] = scores[low + high]
        low = high + 1


@partial(kernel, fastmath=REASSOCIATE)
def _autocovariance(centred: Floats, chains: int, lag: int) -> float:
    length, total = len(centred) // chains, 0.0
    for chain in range(chains):
        early = centred[chain * length : (chain + 1) * length - lag]
        late = centred[chain * length + lag : (chain + 1) * length]
        for i in range(len(early)):
            total += early[i] * late[i]
    return total / len(centred)


@kernel
def _variances(values: Floats, chains: int) -> tuple[float, float]:
    """Within chains and overall. Centres each chain in place."""
    length = len(values) // chains
    sum_means = sum_squares = 0.0
    for chain in range(chains):
        own = values[chain * length : (chain + 1) * length]
        mean = own.sum() / length
        for i in range(length):
            own[i] -= mean
        sum_means, sum_squares = sum_means + mean, sum_squares + mean * mean
    biased = _autocovariance(values, chains, 0)
    return biased * length / (length - 1), biased + (sum_squares - sum_means**2 / chains) / (chains - 1)


@kernel
def _autocorrelation_time(centred: Floats, chains: int, within: float, overall: float) -> float:
    """Geyer's initial monotone sequence."""
    even, odd = 1.0, 1 - (within - _autocovariance(centred, chains, 1)) / overall
    total, smallest, lag = 0.0, np.inf, 1
    while lag < len(centred) // chains - 3 and even + odd > 0:
        smallest = min(smallest, even + odd)
        total += smallest
        even = 1 - (within - _autocovariance(centred, chains, lag + 1)) / overall
        odd = 1 - (within - _autocovariance(centred, chains, lag + 2)) / overall
        lag += 2
    last = even if even > 0 or even + odd >= 0 else 0.0
    return max(2 * total - 1 + last, 1 / np.log10(len(centred)))


@kernel
def _fill_figures(split: Floats, orders: np.ndarray, scores: Floats, chains: int, figures: Floats) -> None:
    size = split.shape[1]
    ascending, distances, normal = np.empty(size), np.empty(size), np.empty(size)
    folded_order = np.empty(size, np.int64)
    for index in range(len(split)):
        order = orders[index]
        for i in range(size):
            ascending[i] = split[index, order[i]]
        if not ascending[0] < ascending[-1]:
            continue
        _normal_scores(ascending, order, scores, normal)
        within, overall = _variances(normal, chains)
        figures[index, 1] = size / _autocorrelation_time(normal, chains, within, overall)

        # Merging outward from the median sorts the distances from it.
        below, above = size // 2 - 1, size // 2
        median = (ascending[below] + ascending[above]) / 2
        for i in range(size):
            if above == size or (below >= 0 and median - ascending[below] < ascending[above] - median):
                distances[i], folded_order[i] = median - ascending[below], order[below]
                below -= 1
            else:
                distances[i], folded_order[i] = ascending[above] - median, order[above]
                above += 1
        _normal_scores(distances, folded_order, scores, normal)
        folded_within, folded_overall = _variances(normal, chains)
        figures[index, 0] = np.sqrt(max(overall / within, folded_overall / folded_within))

"""Mixtures of Student-t distributions that propose a subject's whitened coefficients."""

import math
from typing import NamedTuple

import numpy as np

from rlssm_pymc.compiled import in_place, inlined_in_place
from rlssm_pymc.custom_ops.packs import WIDTH, full, load, total
from rlssm_pymc.custom_ops.vector_math import exp, log
from rlssm_pymc.models.fusion.packing import Floats

FREEDOM = 10
_EM_ROUNDS = 10


class Mixture(NamedTuple):
    """Each array starts with the axes (subject, component). Weights need not sum to one."""

    weights: Floats
    centers: Floats
    covariances: Floats


def join(shares: list[float], parts: list[Mixture]) -> Mixture:
    scaled = [
        part._replace(weights=share * part.weights / part.weights.sum(1, keepdims=True))
        for share, part in zip(shares, parts, strict=True)
    ]
    return Mixture(*(np.concatenate(arrays, axis=1) for arrays in zip(*scaled, strict=True)))


def heaviest(mixture: Mixture, count: int) -> Mixture:
    keep = np.arange(len(mixture.weights))[:, None], np.argsort(-mixture.weights, axis=1)[:, :count]
    return Mixture(*(array[keep] for array in mixture))


def as_rows(mixture: Mixture) -> Floats:
    """(subject, pack of components, row × WIDTH), as `density` and `draw` read it.

    With R the inverse Cholesky factor, the rows are: the weight; the weight times det R; and then for each
    coordinate i, R[i, : i + 1] and -(R @ center)[i].
    """
    roots = np.linalg.inv(np.linalg.cholesky(mixture.covariances))
    weights = mixture.weights / mixture.weights.sum(1, keepdims=True)
    shifts = -np.matvec(roots, mixture.centers)
    rows = [weights, weights * np.diagonal(roots, axis1=-2, axis2=-1).prod(-1)]
    for i in range(shifts.shape[-1]):
        rows += [*(roots[..., i, j] for j in range(i + 1)), shifts[..., i]]
    padded = np.pad(np.stack(rows, axis=-1), ((0, 0), (0, -weights.shape[1] % WIDTH), (0, 0)))
    return padded.reshape(len(weights), -1, WIDTH, len(rows)).mT.reshape(len(weights), -1, len(rows) * WIDTH)


@inlined_in_place
def density(rows: Floats, point: Floats) -> float:
    """Up to a constant."""
    result = full(0.0)
    for pack in range(len(rows)):
        own, at, distance = rows[pack], 2 * WIDTH, full(0.0)
        for i in range(len(point)):
            whitened = load(own, at + (i + 1) * WIDTH)
            for j in range(i + 1):
                whitened += load(own, at + j * WIDTH) * point[j]
            at, distance = at + (i + 2) * WIDTH, distance + whitened * whitened
        result += load(own, WIDTH) * exp(-0.5 * (FREEDOM + len(point)) * log(1.0 + distance * (1 / FREEDOM)))
    return total(result)


@in_place
def draw(rows: Floats, rng: np.random.Generator, point: Floats) -> None:
    left, chosen = rng.random(), 0  # the first one also takes what rounding leaves over
    for component in range(len(rows) * WIDTH):
        left -= rows[component // WIDTH, component % WIDTH]
        if left < 0:
            chosen = component
            break
    half_chi_square = 0.0
    for _ in range(FREEDOM // 2):
        half_chi_square += rng.standard_exponential()
    spread = math.sqrt(FREEDOM / (2 * half_chi_square))
    own, at = rows[chosen // WIDTH], 2 * WIDTH + chosen % WIDTH
    for i in range(len(point)):
        rest = spread * rng.standard_normal() - own[at + (i + 1) * WIDTH]
        for j in range(i):
            rest -= own[at + j * WIDTH] * point[j]
        point[i], at = rest / own[at + i * WIDTH], at + (i + 2) * WIDTH


def fit_mixture(points: Floats, components: int, rng: np.random.Generator) -> Mixture:
    """Expectation-maximisation on (subject, draw, coefficient), all subjects at once."""
    subjects, count, size = points.shape
    row, column = np.triu_indices(size)
    transposed = points.transpose(0, 2, 1)
    features = np.concatenate(
        [np.ones((subjects, 1, count)), transposed, transposed[:, row] * transposed[:, column]], 1
    )
    offsets = points - points.mean(1, keepdims=True)
    overall = offsets.transpose(0, 2, 1) @ offsets / count + 1e-6 * np.eye(size)

    # Seeds are drawn with a taste for outlying points, where the minor modes are.
    remoteness = np.log(((offsets @ np.linalg.inv(overall)) * offsets).sum(-1) + 1e-9)
    seeds = np.argsort(2 * remoteness + rng.gumbel(size=remoteness.shape), axis=1)[:, -components:]
    mixture = Mixture(
        np.ones((subjects, components)),
        np.take_along_axis(points, seeds[..., None], axis=1),
        np.repeat(overall[:, None], components, axis=1),
    )
    prior_draws = 2.0 * size
    for _ in range(_EM_ROUNDS):
        precision = np.linalg.inv(mixture.covariances)
        linear = (precision @ mixture.centers[..., None])[..., 0]
        constant = np.log(mixture.weights) + (np.linalg.slogdet(precision)[1] - (linear * mixture.centers).sum(-1)) / 2
        quadratic = precision[..., row, column] * np.where(row == column, -0.5, -1.0)
        shares = np.concatenate([constant[..., None], linear, quadratic], axis=-1) @ features
        shares -= shares.max(1, keepdims=True)
        np.exp(shares, out=shares)
        shares /= shares.sum(1, keepdims=True)

        sums = shares @ features.transpose(0, 2, 1)
        counts = sums[..., 0] + 1e-9
        centers = sums[..., 1 : 1 + size] / counts[..., None]
        scatter = np.empty_like(precision)
        scatter[..., row, column] = scatter[..., column, row] = sums[..., 1 + size :]
        scatter -= counts[..., None, None] * centers[..., None] * centers[..., None, :]
        pooled = scatter.sum(1, keepdims=True) / count + 1e-6 * np.eye(size)
        covariances = (scatter + prior_draws * pooled) / (counts[..., None, None] + prior_draws)
        mixture = Mixture(counts + count / 200, centers, covariances)
    return mixture

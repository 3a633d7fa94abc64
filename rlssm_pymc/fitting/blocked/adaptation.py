"""Learning the proposals from all chains' draws."""

import numpy as np

from rlssm_pymc.fitting.blocked import mixtures
from rlssm_pymc.fitting.blocked.mixtures import Mixture
from rlssm_pymc.fitting.blocked.modes import Landscape
from rlssm_pymc.fitting.blocked.state import Surrogate
from rlssm_pymc.fitting.blocked.subjects import Frame, whiten_draws
from rlssm_pymc.fitting.convergence import r_hat_and_ess
from rlssm_pymc.fitting.draws import Draws
from rlssm_pymc.fitting.populations import Populations
from rlssm_pymc.fitting.rounds import Map
from rlssm_pymc.fitting.starts import rt_quantile
from rlssm_pymc.models.fusion.packing import Floats
from rlssm_pymc.models.model import Model
from rlssm_pymc.models.parameters import LINKS

_MOST_DRAWS = 2000
_SUBJECTS_AT_ONCE = 16
_PINNED = 3.5
_TEAMS = 2
_LAGGING = 0.12  # effective draws per iteration


def pooled(array: Floats, most: int = _MOST_DRAWS) -> Floats:
    """All chains' draws on one axis, thinned to a number that is quick to work on."""
    step = -(-array.shape[0] * array.shape[1] // most)
    thinned = np.array(array[:, ::step], order="C")
    return thinned.reshape(thinned.shape[0] * thinned.shape[1], *array.shape[2:])


def is_sd(populations: Populations) -> np.ndarray:
    return np.isin(np.arange(len(populations.priors)), populations.first[1:] - 1)


def landscape(model: Model, populations: Populations, scalars: Floats, correlation: Floats, each: Map) -> Landscape:
    mean = np.add.reduceat(scalars[:, None] * populations.columns, populations.first[:-1]).T
    sds = scalars[is_sd(populations)]
    precision = np.linalg.inv(correlation) / np.outer(sds, sds)
    return Landscape(model.likelihood, mean, precision, populations.lower, populations.upper, each)


def fit_surrogate(theta: Floats, gradient: Floats, old: Surrogate, precision: Floats) -> Surrogate:
    """Regress the likelihood's gradients on the draws (draw, subject, coefficient).

    The old curvature counts as a few draws, which decides directions in which the chains have not moved.
    """
    center, slope = theta.mean(0), gradient.mean(0)
    offsets, changes = (theta - center).transpose(1, 2, 0), (gradient - slope).transpose(1, 0, 2)
    prior_scatter = theta.shape[-1] * np.linalg.inv(old.curvature + precision)
    root = np.linalg.cholesky(offsets @ offsets.mT + prior_scatter)
    whitened = np.linalg.solve(root, prior_scatter @ old.curvature - offsets @ changes) @ root
    strengths, axes = np.linalg.eigh((whitened + whitened.mT) / 2)
    axes = np.linalg.solve(root.mT, axes)
    return Surrogate(center, slope, (axes * np.maximum(strengths, 0)[:, None, :]) @ axes.mT)


def directions(surrogate: Surrogate, precision: Floats) -> Floats:
    """Each coefficient's line: the regression of the subject's others on it."""
    covariance = np.linalg.inv(surrogate.curvature + precision)
    slopes = covariance / np.diagonal(covariance, axis1=1, axis2=2)[..., None]
    return slopes.transpose(1, 0, 2).copy()


def slice_widths(populations: Populations, scalars: Floats) -> Floats:
    on_own_scale = np.where(is_sd(populations), np.log(np.abs(scalars) + 1e-300), scalars)
    return 6 * on_own_scale.std(0) + 1e-6


def teams(populations: Populations, scalars: Floats, eligible: np.ndarray) -> np.ndarray:
    """Which populations carry their subjects: those that holding the subjects still would pin down."""
    sds, subjects = scalars[:, is_sd(populations)], populations.columns.shape[1]
    of_mean = scalars[:, populations.first[:-1]].var(0) * subjects / np.median(sds, axis=0) ** 2
    pinned = np.maximum(of_mean, np.log(sds).var(0) * 2 * subjects)  # overall variance over conditional
    rank = np.argsort(np.argsort(-pinned * eligible))
    return np.where(eligible & (pinned > _PINNED), rank % _TEAMS, -1)


def _ess(draws: Floats) -> Floats:
    ess = r_hat_and_ess(draws.reshape(*draws.shape[:2], -1))[:, 1]
    return np.nan_to_num(ess, nan=1.0).reshape(draws.shape[2:])


def slowness(draws: Draws) -> Floats:
    """How many times slower than the typical one each subject mixes, unless it only follows a slower population."""
    smallest = _ess(draws.theta).min(1)
    return np.clip(min(0.8 * np.median(smallest), 2 * _ess(draws.scalars).min()) / smallest, 0.4, 6)


def lagging(populations: Populations, teams: np.ndarray, scalars: Floats) -> list[bool]:
    """For each team, whether one of its scalars (chain, draw, scalar) gains little from an iteration."""
    gain = np.minimum.reduceat(_ess(scalars), populations.first[:-1]) / scalars[..., 0].size
    return [gain[teams == team].min() < _LAGGING for team in range(teams.max() + 1)]


def visited(populations: Populations, surrogate: Surrogate, draws: Draws, rng: np.random.Generator) -> Mixture:
    """A mixture fitted to where the chains have been, in whitened coordinates."""
    theta, scalars, correlation = map(pooled, (draws.theta, draws.scalars, draws.correlation))
    count, subjects, size = theta.shape
    if not correlation.size:
        correlation = np.tile(np.eye(size), (count, 1, 1))
    components, parts = int(np.clip(count // (25 * size), 1, 7)), []
    for first in range(0, subjects, _SUBJECTS_AT_ONCE):
        points = np.empty((min(_SUBJECTS_AT_ONCE, subjects - first), count, size))
        whiten_draws(Frame.empty(size), populations, surrogate, theta, scalars, correlation, first, points)
        parts.append(mixtures.fit_mixture(points, components, rng))
    return Mixture(*map(np.concatenate, zip(*parts, strict=True)))


def scouted(model: Model, typical: Landscape, theta: Floats, rng: np.random.Generator) -> Mixture:
    """Components at the modes that a search finds, and along coefficients known for modes or long shelves.

    A subject's t0 has a mode for each fast response that it may leave unexplained. A small rate with large
    weights fits nearly as well as the reverse.
    """
    hierarchy, profiles = model.hierarchy, [typical.explore(theta, rng)]
    sds = np.sqrt(np.diag(np.linalg.inv(typical.precision)))
    for name, free in hierarchy.free.items():
        index = hierarchy.coefficients.index(free.coefficients[0])
        if name == "t0":
            grid = LINKS[free.link].forward(np.linspace(0.04, 1, 16)[:, None] * rt_quantile(model, 0.1))
            if free.link == "log":  # where a subject's t0 may as well be 0, it follows the population's long tail
                tail = typical.mean[:, index] - np.arange(4)[:, None] * 0.8 * sds[index]
                grid = np.sort(np.concatenate([np.minimum(tail, grid[-1]), grid]), axis=0)
        elif free.link == "probit" and free.parameter.default is None:
            grid = typical.mean[:, index] + np.linspace(-3.5, 3.5, 12)[:, None] * sds[index]
        else:
            continue
        profiles.append(typical.profile(theta, index, grid))
    # Tempered, so that a rare region is proposed more often than it is due, and no chain lingers there.
    tempered = [np.exp(0.5 * np.nan_to_num(mass - mass.max(1, keepdims=True), nan=0.0)) for _, mass in profiles]
    parts = [part._replace(weights=weights) for (part, _), weights in zip(profiles, tempered, strict=True)]
    return mixtures.heaviest(mixtures.join([1.0] * len(parts), parts), 16)


def whitened(mixture: Mixture, surrogate: Surrogate, typical: Landscape) -> Mixture:
    sharpness = surrogate.curvature + typical.precision
    force = surrogate.slope + np.matvec(surrogate.curvature, surrogate.center - typical.mean)
    center = typical.mean + np.linalg.solve(sharpness, force[..., None])[..., 0]
    root = np.linalg.cholesky(sharpness)[:, None]
    covariances = root.mT @ mixture.covariances @ root + 1e-6 * np.eye(center.shape[-1])
    return Mixture(mixture.weights, np.vecmat(mixture.centers - center[:, None], root), covariances)


def broad(subjects: int, size: int) -> Mixture:
    return Mixture(
        np.ones((subjects, 1)), np.zeros((subjects, 1, size)), np.tile(3 * np.eye(size), (subjects, 1, 1, 1))
    )

"""Finding a subject's modes and shelves, which a short warm-up may never visit."""

from typing import NamedTuple

import numpy as np

from rlssm_pymc.fitting.blocked.mixtures import Mixture
from rlssm_pymc.fitting.rounds import Map
from rlssm_pymc.models.fusion.packing import Floats
from rlssm_pymc.models.likelihood import Likelihood

_NUDGE = 1e-5
_PARTS = 4
_TRIED, _STARTS = 200, 6


class Landscape(NamedTuple):
    """The subjects' posteriors under fixed populations. Points have the axes (..., subject, coefficient)."""

    likelihood: Likelihood
    mean: Floats
    precision: Floats
    lower: Floats
    upper: Floats
    each: Map

    def score(self, theta: Floats) -> tuple[Floats, Floats]:
        """The likelihood's `by_subject`, shared between the cores."""
        flat = theta.reshape(-1, *theta.shape[-2:])
        parts = self.each(self.likelihood.by_subject, np.array_split(flat, min(_PARTS, len(flat))))
        value, gradient = map(np.concatenate, zip(*parts, strict=True))
        return value.reshape(theta.shape[:-1]), gradient.reshape(theta.shape)

    def at(self, theta: Floats) -> tuple[Floats, Floats]:
        """The log-density and its gradient; -inf and 0 where either is not finite."""
        value, gradient = self.score(theta)
        pull = (self.mean - theta) @ self.precision
        value, gradient = value + (pull * (theta - self.mean)).sum(-1) / 2, gradient + pull
        usable = np.isfinite(value) & np.isfinite(gradient).all(-1)
        return np.where(usable, value, -np.inf), np.where(usable[..., None], gradient, 0.0)

    def curvature(self, theta: Floats, gradient: Floats) -> Floats:
        """Minus the Hessian, made at least as sharp as the population."""
        nudged = [self.at(theta + nudge)[1] for nudge in _NUDGE * np.eye(theta.shape[-1])]
        root = np.linalg.cholesky(self.precision)
        inverse = np.linalg.inv(root)
        whitened = inverse @ np.stack([(gradient - other) / _NUDGE for other in nudged], axis=-1) @ inverse.T
        strengths, axes = np.linalg.eigh((whitened + whitened.mT) / 2)
        axes = root @ axes
        return (axes * np.clip(np.abs(strengths), 1, 1e8)[..., None, :]) @ axes.mT

    def inside(self, theta: Floats) -> Floats:
        return np.clip(theta, self.lower + 1e-3, self.upper - 1e-3)

    def climb(self, theta: Floats, steps: int, held: int | None = None) -> tuple[Floats, Floats, Floats]:
        """Damped Newton steps. Returns the points, their log-densities and the curvature near them."""
        theta = self.inside(theta)
        value, gradient = self.at(theta)
        identity = np.eye(theta.shape[-1])
        for _ in range(steps):
            curvature = self.curvature(theta, gradient)
            reach = np.ones_like(value)
            for _ in range(4):  # the same curvature serves several steps
                moving = self.inside(theta + 1e-9 * np.sign(gradient)) != theta
                if held is not None:
                    moving[..., held] = False
                reduced = np.where(moving[..., None] & moving[..., None, :], curvature, identity)
                step = np.linalg.solve(reduced, (gradient * moving)[..., None])[..., 0]
                step /= np.maximum(1, np.abs(step).max(-1, keepdims=True))
                tried = self.inside(theta + reach[..., None] * step)
                new_value, new_gradient = self.at(tried)
                better = new_value > value
                theta, gradient = np.where(better[..., None], [tried, new_gradient], [theta, gradient])
                value, reach = np.where(better, new_value, value), np.where(better, reach, reach / 4)
        return theta, value, curvature

    def profile(self, theta: Floats, coefficient: int, grid: Floats) -> tuple[Mixture, Floats]:
        """A component at the conditional mode for each point of `grid` (point, subject), and its log mass."""
        starts = np.repeat(theta[None], len(grid), axis=0)
        starts[..., coefficient] = grid
        centers, value, curvature = self.climb(starts, 2, held=coefficient)
        spacing = np.maximum(np.abs(np.gradient(grid, axis=0)), 1e-4)
        rest = np.delete(np.delete(curvature, coefficient, -1), coefficient, -2)
        log_mass = value + np.log(spacing) - np.linalg.slogdet(rest)[1] / 2

        # Along the ridge, a component reaches to its neighbours, however the density curves there.
        covariance = np.linalg.inv(curvature)
        ridge = covariance[..., coefficient] / covariance[..., coefficient, coefficient, None]
        stretch = (0.6 * spacing) ** 2 - covariance[..., coefficient, coefficient]
        covariance += stretch[..., None, None] * ridge[..., None] * ridge[..., None, :]
        return _components(centers, covariance, log_mass)

    def explore(self, theta: Floats, rng: np.random.Generator) -> tuple[Mixture, Floats]:
        """Components at the mode nearest `theta`, and at those that the best random starts reach; log masses."""
        root = np.linalg.cholesky(np.linalg.inv(self.precision))
        tried = self.mean + 1.3 * rng.standard_normal((_TRIED, *theta.shape)) @ root.T
        tried = self.inside(np.where(tried < self.lower, 2 * self.lower - tried, tried))
        starts = np.take_along_axis(tried, np.argsort(-self.at(tried)[0], axis=0)[:_STARTS, :, None], axis=0)
        centers, value, curvature = self.climb(np.concatenate([theta[None], starts]), 3)
        log_mass = value - np.linalg.slogdet(curvature)[1] / 2
        for center, height, sharpness in zip(centers, value, curvature, strict=True):
            offsets = centers - center
            on_its_slope = np.vecdot(offsets, np.matvec(sharpness, offsets)) < 2 * theta.shape[-1]
            log_mass[on_its_slope & (value < height)] = -np.inf
        return _components(centers, np.linalg.inv(curvature), log_mass)


def _components(centers: Floats, covariances: Floats, log_mass: Floats) -> tuple[Mixture, Floats]:
    """From the axes (point, subject) to a mixture's."""
    centers, covariances, log_mass = (array.swapaxes(0, 1) for array in (centers, covariances, log_mass))
    return Mixture(np.ones_like(log_mass), centers, covariances), log_mass

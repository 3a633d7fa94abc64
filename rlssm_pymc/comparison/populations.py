"""A parameter's population on the natural scale, in each posterior draw and each cell of its formula."""

from typing import Any

import numpy as np
import xarray as xr
from scipy import special

from rlssm_pymc.models.formulas import INTERCEPT, Setting
from rlssm_pymc.models.fusion.packing import Floats
from rlssm_pymc.models.hierarchy import Coefficient, FreeParameter
from rlssm_pymc.models.priors import UNBOUNDED, Bounds


class Population:
    """Arrays have the axes (chain, draw), and then one for each predictor of `setting`.

    A median passes through a link, but not through the product that a proportional effect is. A mean does
    pass through that product, so `centre` is a mean there, and a median everywhere else.
    """

    def __init__(self, free: FreeParameter, posterior: xr.Dataset, setting: Setting) -> None:
        self.free, self.posterior, self.setting = free, posterior, setting
        self.proportional = free.design.coding == "proportional"
        self.statistic = "mean" if self.proportional else "median"

    def _widen(self, draws: xr.DataArray) -> Floats:
        return draws.to_numpy()[(..., *[None] * len(self.setting))]

    def _normal(self, coefficient: Coefficient) -> tuple[Floats, Floats]:
        terms = (self._widen(self.posterior[e.name]) * e.column.at(self.setting) for e in coefficient.effects)
        return sum(terms), self._widen(self.posterior[coefficient.sd])  # type: ignore[return-value]

    def median_coefficients(self) -> list[Floats]:
        return [_median(*self._normal(c), c.bounds) for c in self.free.coefficients]

    def centre(self) -> Floats:
        if self.proportional:
            return self._mean_and_variance()[0] * self.free.unit
        return self.free.transform(self.median_coefficients(), self.free.columns(self.setting)) * self.free.unit

    def sd(self) -> Floats:
        return np.sqrt(np.maximum(self._mean_and_variance()[1], 0)) * self.free.unit

    def _mean_and_variance(self) -> tuple[Floats, Floats]:
        link, coefficients = self.free.link, self.free.coefficients
        if not self.proportional:
            return _through_link(link, *self._linear(coefficients))
        level = [c for c in coefficients if c.column == INTERCEPT]
        mean, variance = _through_link(link, *self._linear(level))
        change, change_variance = self._linear(coefficients[len(level) :])
        return mean * (1 + change), variance * (1 + change) ** 2 + (variance + mean**2) * change_variance

    def _linear(self, coefficients: Any) -> tuple[Any, Any]:
        """Mean and variance of the sum of coefficients times their columns."""
        mean, variance = 0.0, 0.0
        sds: dict[str, Floats] = {}
        for c in coefficients:
            own_mean, own_variance = _moments(*self._normal(c), c.bounds)
            column = c.column.at(self.setting)
            mean, variance = mean + own_mean * column, variance + own_variance * column**2
            sd = np.sqrt(own_variance) * column
            if "correlation" in self.posterior:
                row = self.posterior["correlation"].sel(coefficient=c.name)
                variance += 2 * sum(self._widen(row.sel(other_coefficient=name)) * sd * sds[name] for name in sds)
            sds[c.name] = sd
        return mean, variance


def _standardised(mu: Floats, sigma: Floats, bounds: Bounds) -> tuple[Floats, Floats, Floats]:
    """The bounds in SDs, mirrored where that puts them in the lower tail, and the sign that undoes it."""
    low, high = ((bound - mu) / sigma for bound in bounds)
    sign = np.where(low > -high, -1.0, 1.0)
    return np.minimum(sign * low, sign * high), np.maximum(sign * low, sign * high), sign


def _median(mu: Floats, sigma: Floats, bounds: Bounds) -> Floats:
    if bounds == UNBOUNDED:
        return mu
    low, high, sign = _standardised(mu, sigma, bounds)
    halfway = np.logaddexp(special.log_ndtr(low), special.log_ndtr(high)) - np.log(2)
    return mu + sigma * sign * special.ndtri_exp(halfway)


def _moments(mu: Floats, sigma: Floats, bounds: Bounds) -> tuple[Floats, Floats]:
    """Mean and variance of a truncated normal. SciPy's own loop over the draws in Python."""
    if bounds == UNBOUNDED:
        return mu, sigma**2
    low, high, sign = _standardised(mu, sigma, bounds)
    log_mass = special.log_ndtr(high) + np.log(-np.expm1(special.log_ndtr(low) - special.log_ndtr(high)))
    at_low, at_high = (np.exp(-(z**2) / 2 - log_mass) / np.sqrt(2 * np.pi) for z in (low, high))
    shift = at_low - at_high
    spread = 1 + np.nan_to_num(low) * at_low - high * at_high - shift**2
    return mu + sigma * sign * shift, sigma**2 * spread


def _through_link(link: str, mean: Any, variance: Any) -> tuple[Any, Any]:
    """Mean and variance on the natural scale. Only populations with the identity link are ever truncated."""
    if link == "log":
        natural = np.exp(mean + variance / 2)
        return natural, natural**2 * np.expm1(variance)
    if link == "probit":
        z = mean / np.sqrt(1 + variance)
        natural = special.ndtr(z)
        return natural, natural * (1 - natural) - 2 * special.owens_t(z, 1 / np.sqrt(1 + 2 * variance))
    return mean, variance

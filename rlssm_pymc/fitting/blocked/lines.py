"""One coefficient's population, with each subject either held still or free to slide along a line.

On its line, a subject's surrogate likelihood times its population is a (truncated) normal. So the subjects can
be integrated out, and after the population has moved each can be put at the quantile that it had before.
"""

import math
from typing import NamedTuple

import numpy as np

from rlssm_pymc.compiled import in_place, inlined_in_place
from rlssm_pymc.fitting.blocked.linear import add_product, dot, invert_correlation
from rlssm_pymc.fitting.blocked.state import Chain, Surrogate
from rlssm_pymc.fitting.populations import Populations, normal_mass, population_mass, population_mean, population_sd
from rlssm_pymc.models.fusion.packing import Floats


class Lines(NamedTuple):
    """Scratch space. Along its line, from where it is, a subject has:

    - `slope` and `curvature` of all its log-density but the coefficient's own population, and room from `low` to
      `high`;
    - its `others` coefficients as standard scores, and the `rates` at which those change;
    - under the current population, a normal with a `mean` and `sharpness` (1 / SD).

    `inverse` is that of the others' correlations, and `weights` predict the coefficient's score from theirs.
    """

    residuals: Floats
    slope: Floats
    curvature: Floats
    low: Floats
    high: Floats
    mean: Floats
    sharpness: Floats
    old_mean: Floats
    old_sharpness: Floats
    others: Floats
    rates: Floats
    inverse: Floats
    root: Floats
    weights: Floats

    @classmethod
    def empty(cls, subjects: int, size: int) -> Lines:
        return cls(*map(np.zeros, [subjects] * 9 + [(subjects, size)] * 2 + [(size, size)] * 2 + [size]))


@in_place
def set_others(lines: Lines, chain: Chain, populations: Populations, d: int) -> None:
    invert_correlation(chain.correlation, d, lines.inverse, lines.root)
    for j in range(len(lines.weights)):
        scale = 0.0 if j == d else 1 / population_sd(populations, chain.scalars, j)
        for s in range(len(chain.theta)):
            lines.others[s, j] = (chain.theta[s, j] - population_mean(populations, chain.scalars, j, s)) * scale


@in_place
def set_lines(
    lines: Lines, chain: Chain, populations: Populations, surrogate: Surrogate, directions: Floats, d: int
) -> None:
    size = len(lines.weights)
    for s in range(len(chain.theta)):
        direction, rates = directions[s], lines.rates[s]
        slope, curvature, low, high = dot(direction, surrogate.slope[s]), 0.0, -np.inf, np.inf
        for j in range(size):
            rates[j] = 0.0 if j == d else direction[j] / population_sd(populations, chain.scalars, j)
        for j in range(size):
            bend, pull = dot(surrogate.curvature[s, j], direction), dot(lines.inverse[j], rates)
            slope -= bend * (chain.theta[s, j] - surrogate.center[s, j]) + pull * lines.others[s, j]
            curvature += bend * direction[j] + pull * rates[j]
            if direction[j] != 0:
                down = (populations.lower[j] - chain.theta[s, j]) / direction[j]
                up = (populations.upper[j] - chain.theta[s, j]) / direction[j]
                low, high = max(low, min(down, up)), min(high, max(down, up))
        lines.slope[s], lines.curvature[s], lines.low[s], lines.high[s] = slope, curvature, low, high


@inlined_in_place
def set_residuals(out: Floats, chain: Chain, populations: Populations, d: int) -> None:
    for s in range(len(out)):
        out[s] = chain.theta[s, d]
    for index in range(populations.first[d], populations.first[d + 1] - 1):
        effect, column = chain.scalars[index], populations.columns[index]
        for s in range(len(out)):
            out[s] -= effect * column[s]


@in_place
def log_density(lines: Lines, chain: Chain, populations: Populations, d: int, sliding: bool) -> float:
    """Of the coefficient's subjects given the other coefficients, up to a constant; with the LKJ prior."""
    sd, subjects, correlated = population_sd(populations, chain.scalars, d), len(chain.theta), populations.lkj_eta > 0
    result, unexplained = 0.0, 1.0
    if correlated:
        for j in range(len(lines.weights)):
            lines.weights[j] = 0.0
        add_product(lines.weights, 1.0, lines.inverse, chain.correlation[d])
        lines.weights[d] = 0.0
        unexplained -= dot(lines.weights, chain.correlation[d])
        if not unexplained > 1e-12:
            return -np.inf
        result += (populations.lkj_eta - 1) * math.log(unexplained)  # the determinant's only changing factor

    mass = population_mass(populations, chain.scalars, d)
    if not mass > 1e-300:
        return -np.inf
    result -= subjects * math.log(mass)
    scale, sharp, product = 1 / sd, 1 / math.sqrt(unexplained), 1.0
    set_residuals(lines.residuals, chain, populations, d)
    if not (sliding or correlated):
        return result - dot(lines.residuals, lines.residuals) * scale**2 / 2 + subjects * math.log(scale)
    for s in range(subjects):
        score, rate = lines.residuals[s] * scale, scale
        if correlated:
            score = (score - dot(lines.weights, lines.others[s])) * sharp
            rate = (rate - dot(lines.weights, lines.rates[s])) * sharp
        result -= score * score / 2
        if sliding:
            variance = 1 / (lines.curvature[s] + rate * rate)
            slope = lines.slope[s] - rate * score
            mean, sharpness = slope * variance, math.sqrt(lines.curvature[s] + rate * rate)
            lines.mean[s], lines.sharpness[s] = mean, sharpness
            result += slope * mean / 2
            product *= sharpness * variance
            if lines.low[s] > -np.inf or lines.high[s] < np.inf:
                product *= normal_mass((lines.low[s] - mean) * sharpness, (lines.high[s] - mean) * sharpness)
            if not 1e-50 < product < 1e50:  # one logarithm serves many subjects
                result, product = result + math.log(product), 1.0
    return result + math.log(product) + subjects * math.log(scale * sharp)


@in_place
def _normal_quantile(probability: float) -> float:
    """For a probability up to about a half: Hastings's approximation, polished by Halley's method."""
    t = math.sqrt(-2 * math.log(probability))
    z = (2.30753 + 0.27061 * t) / (1 + t * (0.99229 + 0.04481 * t)) - t
    for _ in range(3):
        error = (normal_mass(-np.inf, z) - probability) * math.sqrt(2 * math.pi) * math.exp(z * z / 2)
        z -= error / (1 + z * error / 2)
        if abs(error) < 1e-5:
            break
    return z


@in_place
def slide(lines: Lines, theta: Floats, directions: Floats) -> None:
    """Move each subject from its place in the old normal to the same quantile of the new one."""
    for s in range(len(theta)):
        z = -lines.old_mean[s] * lines.old_sharpness[s]
        low, high = lines.low[s] * lines.old_sharpness[s] + z, lines.high[s] * lines.old_sharpness[s] + z
        new_low = (lines.low[s] - lines.mean[s]) * lines.sharpness[s]
        new_high = (lines.high[s] - lines.mean[s]) * lines.sharpness[s]
        if max(low, new_low) > min(z, 0.0) - 8 or min(high, new_high) < max(z, 0.0) + 8:
            ratio = normal_mass(new_low, new_high) / normal_mass(low, high)
            below = normal_mass(-np.inf, new_low) + ratio * normal_mass(low, z)
            if below < 0.5:
                z = _normal_quantile(below)
            else:
                z = -_normal_quantile(normal_mass(new_high, np.inf) + ratio * normal_mass(z, high))
        distance = lines.mean[s] + z / lines.sharpness[s]
        for j in range(theta.shape[1]):
            theta[s, j] += distance * directions[s, j]

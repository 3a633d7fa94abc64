"""The global search for one subject: quasi-Newton climbs from many starts, then from hops off the best peak."""

import numpy as np

from rlssm_pymc.compiled import in_place, kernel
from rlssm_pymc.fitting.ml.space import Box
from rlssm_pymc.models.fusion.packing import Floats, Packed, evaluate

_MOST_STEPS = 300
_COARSE, _FINE = 1e-3, 1e-7  # a climb ends when a step promises less log-likelihood than this
_SAME_PEAK = 0.05  # squared distance in standard errors
_NEAR_BOUND = 1e-4
_PENALTY = 1e6
_ROUNDING = 1e-11


@in_place
def _cost(packed: Packed, subject: int, box: Box, x: Floats, slope: Floats, scratch: Floats) -> float:
    """Minus the log-likelihood, plus a penalty on the corners that follow. Its gradient goes into `slope`."""
    size, theta, gradient = len(x), scratch[0], scratch[1]
    for i in range(size):
        theta[i] = 0.0
        for j in range(size):
            theta[i] += box.basis[i, j] * x[j]
    cost = -evaluate(packed, subject, theta, gradient)
    for j in range(size):
        slope[j] = 0.0
        for i in range(size):
            slope[j] -= box.basis[i, j] * gradient[i]
    for row in range(len(box.others)):
        value = 0.0
        for j in range(size):
            value += box.others[row, j] * x[j]
        low, high = box.other_limits[row, 0] + _NEAR_BOUND, box.other_limits[row, 1] - _NEAR_BOUND
        excess = value - min(max(value, low), high)
        cost += _PENALTY * excess**2
        for j in range(size):
            slope[j] += 2 * _PENALTY * excess * box.others[row, j]
    return cost if np.isfinite(cost) else np.inf


@in_place
def _newton_step(box: Box, x: Floats, slope: Floats, curvature: Floats, system: Floats, step: Floats) -> None:
    """Coordinates that press on a bound go to it. The others solve `curvature @ step = -slope`."""
    size = len(x)
    for i in range(size):
        step[i] = -slope[i]
        for j in range(size):
            system[i, j] = curvature[i, j]
    for i in range(size):
        gap = (box.low[i] if slope[i] > 0 else box.high[i]) - x[i]
        if abs(gap) < _NEAR_BOUND:
            for j in range(size):
                system[i, j] = i == j
            step[i] = gap
    for i in range(size):
        for row in range(size):
            if row != i:
                factor = system[row, i] / system[i, i]
                step[row] -= factor * step[i]
                for j in range(i, size):
                    system[row, j] -= factor * system[i, j]
    for i in range(size):
        step[i] /= system[i, i]


@in_place
def _learn_curvature(curvature: Floats, moved: Floats, change: Floats, expected: Floats) -> None:
    """BFGS, with Powell's damping to keep the matrix positive definite."""
    size, along, found = len(moved), 0.0, 0.0
    for i in range(size):
        expected[i] = 0.0
        for j in range(size):
            expected[i] += curvature[i, j] * moved[j]
        along, found = along + moved[i] * expected[i], found + moved[i] * change[i]
    if not along > 0:
        return
    if found < 0.2 * along:
        share = 0.8 * along / (along - found)
        for i in range(size):
            change[i] = share * change[i] + (1 - share) * expected[i]
        found = 0.2 * along
    for i in range(size):
        for j in range(size):
            curvature[i, j] += change[i] * change[j] / found - expected[i] * expected[j] / along


@in_place
def _distance(x: Floats, peak: Floats, curvature: Floats) -> float:
    total = 0.0
    for i in range(len(x)):
        for j in range(len(x)):
            total += (x[i] - peak[i]) * curvature[i, j] * (x[j] - peak[j])
    return total


@in_place
def _climb(
    packed: Packed, subject: int, box: Box, point: Floats, best: Floats, lowest: float, tolerance: float, work: Floats
) -> float:
    """Climb from `point`, in place, but not up the `best` peak again. Each is a position above its curvature."""
    size = point.shape[1]
    x, curvature = point[0], point[1:]
    slope, new_slope, step, new_x, spare = work[2], work[3], work[4], work[5], work[6]
    cost = _cost(packed, subject, box, x, slope, work)
    flat_steps = 0
    for _ in range(_MOST_STEPS):
        if lowest < cost < lowest + _SAME_PEAK and _distance(x, best[0], best[1:]) < _SAME_PEAK:
            break
        _newton_step(box, x, slope, curvature, work[7:], step)
        length = 1.0
        for i in range(size):
            length = min(length, 2 * box.scale[i] / abs(step[i]))
        for _ in range(20):
            promised = 0.0
            for i in range(size):
                new_x[i] = min(max(x[i] + length * step[i], box.low[i]), box.high[i])
                promised -= slope[i] * (new_x[i] - x[i])
            new_cost = _cost(packed, subject, box, new_x, new_slope, work)
            if cost - new_cost >= 1e-4 * max(promised, 0.0):
                break
            length *= min(0.5, max(0.1, promised / (2 * (new_cost - cost + promised))))
        else:
            break
        for i in range(size):
            step[i], x[i] = new_x[i] - x[i], new_x[i]
            new_slope[i], slope[i] = new_slope[i] - slope[i], new_slope[i]
        _learn_curvature(curvature, step, new_slope, spare)
        cost, flat_steps = new_cost, flat_steps + 1 if promised < tolerance else 0
        if flat_steps == 3:
            break
    return cost


@in_place
def _copy(source: Floats, target: Floats) -> None:
    for i in range(source.shape[0]):
        for j in range(source.shape[1]):
            target[i, j] = source[i, j]


@in_place
def _try_bounds(packed: Packed, subject: int, box: Box, x: Floats, lowest: float, work: Floats) -> None:
    """A link flattens the likelihood near a bound, so a climb toward one can stop short, and go unflagged."""
    for i in range(len(x)):
        for bound in (box.low[i], box.high[i]):
            before, x[i] = x[i], bound
            cost = _cost(packed, subject, box, x, work[2], work)
            if cost < lowest - _ROUNDING:
                lowest = cost
            else:
                x[i] = before


def _search(packed: Packed, subject: int, box: Box, starts: Floats, hops: Floats) -> Floats:
    """The best point found. A hop is NaN where it keeps the best point's value; hops go round until none gains."""
    size = starts.shape[1]
    point, best, work = np.zeros((size + 1, size)), np.zeros((size + 1, size)), np.zeros((size + 7, size))
    trials = packed.starts[subject + 1] - packed.starts[subject]
    lowest, index, stop = np.inf, 0, len(starts) + len(hops)
    while index < stop:
        fresh = index < len(starts)
        target = starts[index] if fresh else hops[(index - len(starts)) % len(hops)]
        for i in range(size):
            point[0, i] = best[0, i] if np.isnan(target[i]) else target[i]
            for j in range(size):
                point[1 + i, j] = (i == j) * 0.1 * trials / box.scale[i] ** 2
        cost = _climb(packed, subject, box, point, best, lowest, _COARSE, work)
        if cost < lowest + 1 and _distance(point[0], best[0], best[1:]) >= _SAME_PEAK:
            cost = _climb(packed, subject, box, point, best, lowest, _FINE, work)
        index += 1
        if cost < lowest or index == 1:
            cost = _climb(packed, subject, box, point, best, np.inf, _FINE, work)
            if not fresh and cost < lowest - 0.01:
                stop = index + len(hops)
            lowest = cost
            _copy(point, best)
    _try_bounds(packed, subject, box, best[0], lowest, work)
    return best[0]


search = kernel(_search, nogil=True)

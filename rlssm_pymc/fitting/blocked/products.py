"""Two positive coefficients of which the data pin down little but the product.

Its spread between subjects can come from either population. The two SDs, relative to their means, are taken as
a point on a circle, and turned. Each subject follows with its product unchanged, and keeps its standard score
given the product, as if the populations were log-normal. The true densities then decide.
"""

import math

import numpy as np

from rlssm_pymc.compiled import in_place
from rlssm_pymc.fitting.blocked.lines import Lines, log_density
from rlssm_pymc.fitting.blocked.state import Chain, copy_position, settle_by_likelihood
from rlssm_pymc.fitting.populations import Populations, log_prior
from rlssm_pymc.models.fusion.packing import Floats, Packed

_MEMBER = 0.4  # of the largest share in a ridge
_TURN = 0.2  # radians
_MOST_TURNS = 30


def find_products(populations: Populations, ridges: Floats) -> Floats:
    """Among ridges, those on which one scaled coefficient rises as another falls, with just these two rates."""
    rates = ridges / np.abs(ridges).max(1, keepdims=True)
    rates[np.abs(rates) < _MEMBER] = 0
    rising, falling = ((side & (populations.lower == 0)).sum(1) for side in (rates > 0, rates < 0))
    return rates[(rising == 1) & (falling == 1) & (np.count_nonzero(rates, axis=1) == 2)]


@in_place
def _turn(chain: Chain, populations: Populations, rates: Floats, up: int, down: int, angle: float) -> float:
    """Returns the logarithm of the Jacobian; or, with nothing changed, -inf if an SD would not be positive."""
    one, other, rise, fall = populations.first[up], populations.first[down], rates[up], -rates[down]
    unit, other_unit = chain.scalars[one] * rise, chain.scalars[other] * fall
    x, y = chain.scalars[one + 1] / unit, chain.scalars[other + 1] / other_unit
    new_x, new_y = x * math.cos(angle) - y * math.sin(angle), x * math.sin(angle) + y * math.cos(angle)
    if not min(x, y, new_x, new_y) > 0:
        return -np.inf
    chain.scalars[one + 1], chain.scalars[other + 1] = new_x * unit, new_y * other_unit
    variance, stretch = x * x + y * y, new_x * new_y / (x * y)
    log_jacobian = len(chain.theta) * math.log(stretch)
    for s in range(len(chain.theta)):
        own = math.log(chain.theta[s, up] / chain.scalars[one]) / rise
        product = own + math.log(chain.theta[s, down] / chain.scalars[other]) / fall
        residual = own - _expected(product, x, y, variance, rise, fall)
        distance = _expected(product, new_x, new_y, variance, rise, fall) + stretch * residual - own
        chain.theta[s, up] *= math.exp(rise * distance)
        chain.theta[s, down] *= math.exp(-fall * distance)
        log_jacobian += (rise - fall) * distance
    return log_jacobian


@in_place
def _expected(product: float, x: float, y: float, variance: float, rise: float, fall: float) -> float:
    """The rising coefficient's part of a log product. A logarithm's mean lies half a variance below 0."""
    return (product + (rise * x * x + fall * y * y) / 2) * x * x / variance - rise * x * x / 2


@in_place
def _log_population(chain: Chain, lines: Lines, populations: Populations, d: int) -> float:
    sd = populations.first[d] + 1
    return log_density(lines, chain, populations, d, np.bool_(False)) + log_prior(populations, sd, chain.scalars[sd])


@in_place
def trade_spreads(
    chain: Chain,
    proposal: Chain,
    lines: Lines,
    packed: Packed,
    populations: Populations,
    rates: Floats,
    rng: np.random.Generator,
) -> None:
    """Metropolis steps as if the likelihood were flat, which are cheap; it then accepts or rejects them all."""
    up = down = 0
    for d in range(len(rates)):
        up, down = d if rates[d] > 0 else up, d if rates[d] < 0 else down
    copy_position(proposal, chain)
    current = _log_population(proposal, lines, populations, up) + _log_population(proposal, lines, populations, down)
    for _ in range(int(_MOST_TURNS ** rng.random())):
        angle = _TURN * rng.standard_normal()
        log_jacobian = _turn(proposal, populations, rates, up, down, angle)
        if log_jacobian == -np.inf:
            continue
        new = _log_population(proposal, lines, populations, up) + _log_population(proposal, lines, populations, down)
        if current - rng.standard_exponential() < new + log_jacobian:
            current = new
        else:
            _turn(proposal, populations, rates, up, down, -angle)
    settle_by_likelihood(chain, proposal, packed, populations, 0.0, rng)

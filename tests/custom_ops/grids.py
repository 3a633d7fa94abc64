"""Seeded parameters for the Ops, and integrals of their densities."""

import numpy as np
from scipy.special import roots_sh_legendre


def log_uniform(rng, low, high, size):
    return np.exp(rng.uniform(np.log(low), np.log(high), size))


def columns(op, rng, size, *, t, a, v, z=(0.02, 0.98), sv=3.0, sz=1.0, st0=1.0):
    """Valid arguments, one row for each input. A fifth of each variability is tiny and a tenth is zero."""

    def width(largest):
        return largest * rng.random(size) ** rng.choice([1, 8, np.inf], size, p=[0.7, 0.2, 0.1])

    start = rng.uniform(*z, size) if "z" in op.inputs else np.full(size, 0.5)
    named = {
        "t": log_uniform(rng, *t, size),
        "a": log_uniform(rng, *a, size),
        "A": width(3.0),
        "z": start,
        "sv": width(sv),
        "sz": np.minimum(width(sz), 1.98 * np.minimum(start, 1 - start)),
        "st0": width(st0),
    }
    if getattr(op, "masked", False):
        # The first response is on offer for a density, and at least two always are.
        ranks = rng.random((op.n_responses, size))
        ranks[0] *= op.survival
        offered = ranks.argsort(axis=0).argsort(axis=0) < rng.integers(2, op.n_responses + 1, size)
        named |= dict(zip(op.offered, offered, strict=True))
    return np.array([named[name] if name in named else rng.uniform(-v, v, size) for name in op.inputs])


def panels(edges, n):
    """The nodes and weights of an n-point Gauss rule between each two edges, along the last axis."""
    places, weights = roots_sh_legendre(n)
    widths = np.diff(edges)[..., None]
    return edges[..., :-1, None] + widths * places, widths * weights


def as_response(op, named, response):
    """The parameters relabelled so that this response comes first."""
    if not hasattr(op, "n_responses"):
        return named | ({"v": -named["v"], "z": 1 - named.get("z", 0.5)} if response else {})
    swap = str.maketrans(f"0{response}", f"{response}0")
    return {name.translate(swap): value for name, value in named.items()}


def bin_probabilities(op, named, edges):
    """The probability of each response between each two edges, by integrating the density."""
    fine = np.interp(np.arange(8 * (len(edges) - 1) + 1) / 8, np.arange(len(edges)), edges)
    times, weights = panels(fine, 12)
    rows = []
    for response in range(getattr(op, "n_responses", 2)):
        relabelled = as_response(op, named, response)
        density = np.exp(op.evaluate(times, *(relabelled[name] for name in op.inputs[1:]))[0])
        rows.append(relabelled.get("offered0", 1) * (density * weights).reshape(len(edges) - 1, -1).sum(axis=1))
    return np.array(rows)

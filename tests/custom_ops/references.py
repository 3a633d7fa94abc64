"""The textbook formulas in mpmath, with enough digits that they need no care for cancellation."""

from itertools import permutations

import mpmath as mp

DIGITS = 90


def wald(t, a, v):
    """The density, P(finished) and P(not finished)."""
    root = mp.sqrt(t)
    image = mp.exp(2 * a * v) * mp.ncdf(-(v * t + a) / root)
    density = a / (t * root) * mp.npdf((a - v * t) / root)
    return density, mp.ncdf((v * t - a) / root) + image, mp.ncdf((a - v * t) / root) - image


def ballistic(t, a, A, v):
    """The density, P(finished) and P(not finished)."""
    A = max(A, mp.mpf("1e-20"))
    low, high, kept = a / t - v, (a + A) / t - v, mp.ncdf(v)

    def cdf_integral(z):
        return z * mp.ncdf(z) + mp.npdf(z)

    between = mp.ncdf(-low) - mp.ncdf(-high) if low > 0 else mp.ncdf(high) - mp.ncdf(low)
    density = (v * between + mp.npdf(low) - mp.npdf(high)) / A
    done = (cdf_integral(-low) - cdf_integral(-high)) * t / A
    pending = (cdf_integral(high) - cdf_integral(low)) * t / A - mp.ncdf(-v)
    return density / kept, done / kept, pending / kept


def race(op, t, **named):
    responses = [i for i in range(op.n_responses) if named.get(f"offered{i}", 1)]
    shared = [named[name] for name in ("a", "A") if name in named]
    accumulator = ballistic if "A" in named else wald
    teams = {i: [] for i in responses}
    for i, *rest in permutations(responses, 2 if op.pairwise else 1):
        teams[i].append(accumulator(t, *shared, named["v" + "_".join(map(str, [i, *rest]))]))
    result = 1
    for i, team in teams.items():
        if i == 0 and not op.survival:
            result *= mp.fprod(done for _, done, _ in team) * mp.fsum(f / done for f, done, _ in team)
        else:
            logs = [mp.log(done) if done < 0.5 else mp.log1p(-pending) for _, done, pending in team]
            result *= -mp.expm1(mp.fsum(logs))
    return result


def wiener(t, a, v, z=0.5, sv=0):
    u, w = t / a**2, 1 - z
    if u < 1:
        series = mp.fsum((w + 2 * k) * mp.exp(-((w + 2 * k) ** 2) / (2 * u)) for k in range(-6, 7))
        series /= mp.sqrt(2 * mp.pi * u**3)
    else:
        series = mp.pi * mp.fsum(k * mp.sinpi(k * w) * mp.exp(-((k * mp.pi) ** 2) * u / 2) for k in range(1, 7))
    spread = 1 + sv**2 * t
    drift = mp.exp(((sv * a * w) ** 2 + 2 * a * v * w - v**2 * t) / (2 * spread)) / mp.sqrt(spread)
    return drift * series / a**2


def wiener_survival(t, a, v, z=0.5):
    """The large-time series of both boundaries, integrated term by term."""
    terms = []
    for k in range(1, 10 + int(5 * a / mp.sqrt(t))):
        rate = (v**2 + (k * mp.pi / a) ** 2) / 2
        ends = mp.exp(-v * a * z) - (-1) ** k * mp.exp(v * a * (1 - z))
        terms.append(k * mp.sinpi(k * z) * ends * mp.exp(-rate * t) / rate)
    return mp.pi / a**2 * mp.fsum(terms)


def log_density(op, named):
    if hasattr(op, "n_responses"):
        return mp.log(race(op, **named))
    return mp.log((wiener_survival if op.survival else wiener)(**named))


def value_and_partials(op, column):
    """The layout of `Density.evaluate`, for one trial."""
    with mp.workdps(DIGITS):
        named = dict(zip(op.inputs, map(mp.mpf, column), strict=True))
        value, step = log_density(op, named), mp.mpf("1e-15")
        partials = [
            0 if name.startswith("offered") else (log_density(op, named | {name: x + step}) - value) / step
            for name, x in named.items()
        ]
    return [float(x) for x in (value, *partials)]

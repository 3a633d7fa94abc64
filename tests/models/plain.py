"""The models as one plain loop over a table's rows. It uses nothing from the package."""

from collections import defaultdict
from math import exp, isnan, log, pi, sqrt

import numpy as np
import pandas as pd
from scipy.special import ndtr

DEFAULTS = {"z": 0.5, "sv": 0, "sv_ratio": 0, "sz": 0, "st0": 0, "stick": 0, "bias": 0, "gain": 1, "ws": 0}
NODES, WEIGHTS = np.polynomial.legendre.leggauss(48)
IMAGES = np.arange(-12, 13)


def mean_over(function, low, high):
    return sum(
        weight / 2 * function(low + (high - low) * (x + 1) / 2) for x, weight in zip(NODES, WEIGHTS, strict=True)
    )


def bell(x):
    return exp(-x * x / 2) / sqrt(2 * pi)


def wald(t, v, p):
    a = p["a"]
    density = a / t**1.5 * bell((a - v * t) / sqrt(t))
    return density, ndtr((v * t - a) / sqrt(t)) + exp(2 * a * v) * ndtr(-(v * t + a) / sqrt(t))


def ballistic(t, v, p):
    near, far = p["a"] / t - v, (p["a"] + p["A"]) / t - v
    density = (v * (ndtr(far) - ndtr(near)) + bell(near) - bell(far)) / p["A"]
    finished = 1 + t * (near * ndtr(near) - far * ndtr(far) + bell(near) - bell(far)) / p["A"]
    return density / ndtr(v), finished / ndtr(v)


def lower_boundary(t, a, v, z, sv):
    if t <= 0:
        return 0.0
    distance = a * (z + 2 * IMAGES)
    driftless = np.sum(distance * np.exp(-(distance**2) / (2 * t))) / sqrt(2 * pi * t**3)
    spread = 1 + sv**2 * t
    return driftless * exp(((a * z * sv) ** 2 - 2 * a * v * z - v**2 * t) / (2 * spread)) / sqrt(spread)


def diffusion(t, upper, v, p):
    """The density at one boundary, or with `upper` None the probability of no response by t."""
    if upper is None:
        return 1 - t * mean_over(lambda u: 2 * u * sum(diffusion(t * u * u, side, v, p) for side in (0, 1)), 0, 1)
    if p["st0"]:
        reach = min(p["st0"], t)
        return reach / p["st0"] * mean_over(lambda delay: diffusion(t - delay, upper, v, p | {"st0": 0}), 0, reach)
    if p["sz"]:
        starts = p["z"] - p["sz"] / 2, p["z"] + p["sz"] / 2
        return mean_over(lambda z: diffusion(t, upper, v, p | {"sz": 0, "z": z}), *starts)
    sv = p["sv"] + p["sv_ratio"] * abs(v)
    return lower_boundary(t, p["a"], -v if upper else v, 1 - p["z"] if upper else p["z"], sv)


def race(t, choice, drifts, accumulator, p):
    """`drifts` holds each response's accumulators, all of which must finish."""
    likelihood = 1.0
    for response, own in drifts.items():
        density, finished = np.transpose([accumulator(t, v, p) for v in own])
        if response == choice:
            likelihood *= sum(density[j] * np.prod(np.delete(finished, j)) for j in range(len(own)))
        else:
            likelihood *= 1 - np.prod(finished)
    return likelihood


def decide(decision, choice, rt, q, pull, p):
    """The likelihood without lapses. `q` and `pull` are by response on offer, and a miss has `choice` None."""
    if decision == "softmax":
        odds = {i: exp(p["gain"] * (p["beta"] * q[i] + pull[i])) for i in q}
        return odds[choice] / sum(odds.values())
    if (t := rt - p["t0"]) <= 0:
        return float(choice is None)
    if decision in ("ddm", "ddm_sigmoid"):
        v = p["w"] * (q[0] - q[1])
        if decision == "ddm_sigmoid":
            v = 2 * p["vmax"] / (1 + exp(-v)) - p["vmax"]
        return diffusion(t, None if choice is None else choice == 0, p["gain"] * (v + pull[0] - pull[1]), p)
    if decision == "rd":
        drifts = {i: [p["V0"] + p["w"] * q[i]] for i in q}
    elif callable(decision):
        drifts = {i: [decision(q[i], q[j], p) for j in q if j != i] for i in q}
    else:
        drifts = {i: [p["V0"] + p["wd"] * (q[i] - q[j]) + p["ws"] * (q[i] + q[j]) for j in q if j != i] for i in q}
    drifts = {i: [p["gain"] * (v + pull[i]) for v in own] for i, own in drifts.items()}
    return race(t, choice, drifts, ballistic if decision == "alba" else wald, p)


def learn(rule, q, memory, options, outcomes, choice, p):
    """Update `q` and `memory` in place. `options` and `outcomes` are by response."""
    best = max(q[option] for option in options.values())
    for response, option in options.items():
        if response in outcomes:
            error = outcomes[response] - q[option]
            if rule == "dual":
                q[option] += error * p["alpha_pos" if error >= 0 else "alpha_neg"]
            elif rule == "max":
                q[option] += p["alpha"] * (outcomes[response] - best)
            elif rule == "pearce_hall":
                associability = memory.get(option, 1.0)
                q[option] += p["alpha"] * associability * error
                memory[option] = associability + p["eta"] * (abs(error) - associability)
            else:
                q[option] += p["alpha"] * error
        elif choice in outcomes and rule == "decay":
            q[option] += p["decay"] * (p["q0"] - q[option])
        elif choice in outcomes and rule == "fictive":
            q[option] += p["alpha"] * (1 - outcomes[choice] - q[option])


def log_likelihood(table, decision, rule, parameters, deadline=None, scale=100):
    """One value for each row of a table from `tables.make_table`. Parameters are numbers or one per row."""
    n_options = table.columns.str.startswith("option").sum()
    columns = pd.DataFrame(DEFAULTS | {"lapse": 0.02} | parameters, index=range(len(table)))
    states = defaultdict(lambda: ({}, {}, {}))
    terms = np.full(len(table), np.nan)
    for index, (row, p) in enumerate(zip(table.to_dict("records"), columns.to_dict("records"), strict=True)):
        options = {k: row[f"option{k}"] for k in range(n_options) if pd.notna(row[f"option{k}"])}
        if not options:
            continue
        p["q0"] /= scale
        q, memory, repeated = states[row["subject"]]
        values = {k: q.setdefault(option, p["q0"]) for k, option in options.items()}
        pull = {k: p["stick"] * repeated.get(option, 0) + p["bias"] * (k == 0) for k, option in options.items()}
        choice = None if pd.isna(row["choice"]) else int(row["choice"][-1])

        if decision == "softmax":
            rt, guess = None, np.nan if choice is None else 1 / len(options)
        elif choice is None:
            rt, guess = deadline, exp(-deadline) if deadline else np.nan
        else:
            rt, guess = row["rt"], exp(-row["rt"]) / len(options)
        if not isnan(guess):
            mixed = (1 - p["lapse"]) * decide(decision, choice, rt, values, pull, p) + p["lapse"] * guess
            terms[index] = log(max(mixed, 1e-10))

        if choice is not None:
            repeated |= {option: k == choice for k, option in options.items()}
            shown = {k: row[f"outcome{k}"] for k in options} if "outcome0" in row else {choice: row["reward"]}
            outcomes = {k: outcome / scale for k, outcome in shown.items() if not isnan(outcome)}
            if callable(rule):
                rule(q, memory, options, outcomes, choice, p)
            else:
                learn(rule, q, memory, options, outcomes, choice, p)
    return terms

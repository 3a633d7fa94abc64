"""Small data sets of every kind that a figure must take, and fits of them that need no sampling."""

from functools import cache

import rlssm_pymc as rl
from tests.comparison.made_up import TYPICAL, made_up_fit

AWKWARD = ("<b>x", r"$\nonsense$", "_hidden")
PAIRS = [(0.8, 0.2), (0.6, 0.4)]


@cache
def trials(subjects=5, sets=tuple(PAIRS), length=30, cues=("ACC", "SPD"), **keywords):
    task = rl.Task(sets, length, subjects, conditions={"cue": cues}, **keywords)
    truth = {name: TYPICAL[name] for name in ("alpha", "a", "t0", "V0", "wd", "ws")}
    return rl.simulate(task, "ard", truth, seed=1).to_trials()


def reread(source, table=None, **changes):
    return rl.read_trials(source.table if table is None else table, **source.arguments | changes)


@cache
def fit(decision, source=None, formulas=(), **keywords):
    return made_up_fit(rl.Model(trials() if source is None else source, decision, formulas=formulas), **keywords)


def pair(source=None):
    return {"DDM": fit("ddm", source), "ARD": fit("ard", source)}


@cache
def awkward_fits():
    """Markup, mathematics and a leading underscore as the names of models, subjects and conditions."""
    plain = trials(3, cues=AWKWARD[:2], reversal=31)
    source = reread(plain, plain.table.assign(subject=[AWKWARD[index] for index in plain.subject]))
    return dict(zip(AWKWARD, (fit("ddm", source, ("a ~ cue",)), *pair(source).values()), strict=True))

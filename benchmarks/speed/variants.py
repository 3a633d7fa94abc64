"""One model for each feature, and the plain model of its family."""

import rlssm_pymc as rl

_RULES = ("dual", "max", "decay", "fictive", "pearce_hall")
_OPTIONS = {
    **{name: {"decision": name} for name in ("ard", "lard", "rd", "alba", "ddm", "ddm_sigmoid", "softmax")},
    **{f"ard, {rule}": {"learning": rule, "fixed": {"q0": 0}} for rule in _RULES},
    "ard, a ~ cue, V0 ~ cue": {"formulas": ["a ~ cue", "V0 ~ cue"], "data": "exp2"},
    "ard, correlated": {"correlated": True},
    "ard, three options": {"data": "exp4"},
    "ddm, st0, sv": {"decision": "ddm", "free": ["st0", "sv"]},
    "ddm, full": {"decision": "ddm", "free": ["z", "sv", "sz", "st0"]},
}
NAMES = list(_OPTIONS)


def build(name: str) -> rl.Model:
    options = {"data": "exp1", "decision": "ard"} | _OPTIONS[name]
    return rl.Model(rl.datasets.load(options.pop("data")), **options)


def plain(name: str) -> str:
    return "ddm" if name.startswith("ddm") else "ard"

"""The models of Miletić et al. (2019, 2021), as the papers fitted them, and the 2021 paper's Table 1."""

from typing import Any, NamedTuple

from rlssm_pymc.data import datasets
from rlssm_pymc.data.trials import Trials
from rlssm_pymc.errors import unknown_name
from rlssm_pymc.models.model import Model

FASTEST = 0.15  # the paper drops responses up to this time, and misses, from learning too


class Row(NamedTuple):
    """A row of Table 1. `estimates` are means over subjects of each one's posterior median."""

    decision: str
    bpic: float | None
    estimates: str = ""
    cue_on: tuple[str, ...] = ()
    free: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        extras = {(): "", _VARIABLE: "_sv_sz", _FULL: "_full"}[self.free]
        return self.decision + extras + ("_cue_" + "_".join(self.cue_on) if self.cue_on else "")

    @property
    def parameters(self) -> dict[str, float]:
        """By name, with a cue's level in brackets: ``"a[SPD]"``."""
        return {name: float(value) for name, value in (pair.split("=") for pair in self.estimates.split())}


_VARIABLE = ("sv_ratio", "sz")
_FULL = (*_VARIABLE, "st0")

# fmt: off
TABLE_1 = {
    "exp1": (
        Row("ddm", 7673, "alpha=.14 a=1.48 t0=.30 w=3.21"),
        Row("rd", 5613, "alpha=.12 a=2.16 t0=.10 V0=1.92 w=3.09"),
        Row("lard", 4849, "alpha=.13 a=2.05 t0=.12 V0=2.48 wd=2.36"),
        Row("ard", 4577, "alpha=.13 a=2.14 t0=.11 V0=2.46 wd=2.25 ws=.36"),
        Row("ddm_sigmoid", 7717, "alpha=.14 a=1.49 t0=.30 w=3.01 vmax=2.81"),
        Row("ddm", 7637, free=_VARIABLE),
        Row("ddm", 4844, "alpha=.13 a=1.13 t0=.27 w=5.31 sv_ratio=.31 st0=.37", free=_FULL),
        Row("ddm_sigmoid", 4884, free=_FULL),
        # The table prints the whole threshold, A + a = 3.53, as a.
        Row("alba", 4836, "alpha=.13 a=1.80 A=1.73 t0=.03 V0=3.03 wd=2.03 ws=.33"),
    ),
    "exp2": (
        Row("ddm", 979, "alpha=.13 a[SPD]=1.11 a[ACC]=1.42 t0=.26 w=3.28", ("a",)),
        Row("ddm", 1518, "", ("w",)),
        Row("ddm", 999, "", ("a", "w")),
        Row("ddm", -862, "alpha=.12 a[SPD]=.81 a[ACC]=1.14 t0=.23 w=4.46 sv_ratio=.18 sz=.1 st0=.26", ("a",), _FULL),
        Row("ddm", -325, "", ("w",), _FULL),
        Row("ddm", -849, "", ("a", "w"), _FULL),
        Row("ard", -1044, "alpha=.12 a[SPD]=1.45 a[ACC]=1.82 t0=.15 V0=2.59 wd=2.24 ws=.47", ("a",)),
        Row("ard", -827, "", ("gain",)),
        Row("ard", -934, "", ("V0",)),
        Row("ard", -1055, "", ("a", "gain")),
        Row("ard", -1071, "alpha=.12 a[SPD]=1.59 a[ACC]=1.83 t0=.14 V0[SPD]=2.92 V0[ACC]=2.52 wd=2.21 ws=.43",
            ("a", "V0")),
        Row("ard", -897, "", ("V0", "gain")),
        Row("ard", -1060, "", ("a", "V0", "gain")),
        # The paper gives only the difference of these two: one beta is better by 11.
        Row("softmax", None),
        Row("softmax", None, "", ("beta",)),
    ),
    "exp3": (
        Row("softmax", 23727, "alpha=.40 beta=2.82"),
        Row("ddm", 15599, "alpha=.38 a=1.37 t0=.24"),
        Row("ddm", 11659, "alpha=.38 a=1.15 t0=.22 w=2.72 sv_ratio=.28 sz=.21 st0=.27", free=_FULL),
        Row("ard", 11548, "alpha=.35 a=1.48 t0=.13 V0=1.86 wd=1.52 ws=.23"),
    ),
    "exp4": (Row("ard", 36512, "alpha=.10 a=1.6 t0=.07 V0=1.14 wd=1.6 ws=.15"),),
}
# fmt: on

_CUE_ON_2019 = {"null": (), "cue_a": ("a",), "cue_alpha": ("alpha",), "cue_a_alpha": ("a", "alpha")}


def published(name: str, trials: Trials | None = None) -> dict[str, Model]:
    """The models of one experiment, as the paper fitted them: with its priors, its filter and no lapses.

    Parameters
    ----------
    name
        ``"exp1"`` to ``"exp4"`` for the 2021 paper. ``"miletic2019"`` gives the 2019 paper's four diffusion
        models, for `fit_ml`; its data are not public, so they are built on exp2, the nearest experiment.
    trials
        Other trials to build the same models on.

    Returns
    -------
    dict
        Models by name. The main ones are named as their decision model. ``_full`` adds ``sv_ratio``, ``sz``
        and ``st0``; ``_cue_a`` lets ``a`` differ between the cues.
    """
    if name not in (known := [*TABLE_1, "miletic2019"]):
        raise unknown_name("experiment", name, known)
    if trials is None:
        trials = datasets.load("exp2" if name == "miletic2019" else name)
    trials = papers_filter(trials)

    def build(decision: str, cue_on: tuple[str, ...], **options: Any) -> Model:
        formulas = [f"{parameter} ~ cue" for parameter in cue_on]
        # Table 1's soft-max started from 0, like its other models: from half a win, none of its figures follow.
        fixed = {"lapse": 0} | ({"q0": 0} if decision == "softmax" else {})
        return Model(trials, decision, formulas=formulas, fixed=fixed, **options)

    if name == "miletic2019":
        return {label: build("ddm", on, learning="max", free=["st0"]) for label, on in _CUE_ON_2019.items()}
    return {row.name: build(row.decision, row.cue_on, free=row.free, priors="miletic2021") for row in TABLE_1[name]}


def papers_filter(trials: Trials) -> Trials:
    return trials.select((trials.choice >= 0) & (trials.rt is None or trials.rt > FASTEST))

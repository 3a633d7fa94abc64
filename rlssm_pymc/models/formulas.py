"""Formulas: from ``"a ~ cue * group"`` to the coefficients of each subject and of their population."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, Literal, NamedTuple

import numpy as np
from formulaic import Formula
from formulaic.errors import FormulaicError
from formulaic.parser.types import Factor
from numpy.typing import NDArray

from rlssm_pymc.data.trials import Trials
from rlssm_pymc.errors import InputError
from rlssm_pymc.models.predictors import Predictor, as_name, read_predictor

type Term = tuple[Predictor, ...]
type Setting = Mapping[Predictor, NDArray[Any]]
type Coding = Literal["additive", "proportional", "separate"]


class Column(NamedTuple):
    """One column of a term: a product of one column of each predictor. The intercept has none.

    Where `indicator` is set, each index is a level of its factor in place of a contrast.
    """

    term: Term = ()
    indices: tuple[int, ...] = ()
    indicator: bool = False

    @property
    def label(self) -> str:
        parts = []
        for predictor, index in zip(self.term, self.indices, strict=True):
            parts.append(predictor.name)
            if self.indicator and predictor.levels is not None:
                parts.append(str(predictor.levels[index]))
            elif predictor.width > 1:
                parts.append(str(index + 1))
        return as_name("_".join(map(as_name, parts)))

    def at(self, setting: Setting) -> Any:
        """Its values. A predictor that `setting` leaves out is at its mean, or averaged over its levels."""
        value: Any = 1.0
        for predictor, index in zip(self.term, self.indices, strict=True):
            if predictor not in setting:
                return 0.0
            given = setting[predictor]
            value = value * (given == index if self.indicator else predictor.columns(given)[..., index])
        return value


@dataclass(frozen=True, eq=False)
class Design:
    """A parameter's formula, as {a column that varies within subjects: the columns of its population mean}."""

    predictors: tuple[Predictor, ...]
    columns: Mapping[Column, tuple[Column, ...]]
    coding: Coding = "additive"

    @property
    def within_factors(self) -> list[Predictor]:
        return [p for p in self.predictors if p.levels is not None and not p.between]

    @property
    def observed(self) -> Setting:
        return {predictor: predictor.values for predictor in self.predictors}


INTERCEPT = Column()
INTERCEPT_ONLY = Design((), {INTERCEPT: (INTERCEPT,)})


def split_formulas(formulas: Iterable[str] | str) -> dict[str, str]:
    """Each parameter's right-hand side."""
    sides: dict[str, str] = {}
    for formula in [formulas] if isinstance(formulas, str) else formulas:
        name, tilde, right = (part.strip() for part in str(formula).partition("~"))
        if not (name and tilde and right):
            raise InputError(f"The formula {formula!r} must have the form 'parameter ~ predictors', as in 'a ~ cue'.")
        if name in sides:
            raise InputError(f"{name!r} has two formulas. Join them: '{name} ~ {sides[name]} + {right}'.")
        sides[name] = right
    return sides


def names_intercept(right: str) -> bool:
    return re.search(r"(^|\+)\s*1\s*($|\+)", right) is not None


def build_design(name: str, right: str, trials: Trials, coding: Coding, intercept: bool) -> Design:
    """Read a formula's right-hand side against the trials."""
    terms = _terms(name, right, trials)
    predictors = tuple(dict.fromkeys(predictor for term in terms for predictor in term))
    if () not in terms and (intercept or not predictors):
        raise InputError(f"The formula of {name!r} needs its intercept: remove the '0 +' or '- 1'.")
    if not predictors:
        return INTERCEPT_ONLY
    if coding != "additive":
        return _design_by_level(name, predictors, coding, intercept)

    columns: dict[Column, tuple[Column, ...]] = {}
    for term in terms:
        within = tuple(predictor for predictor in term if not predictor.between)
        between = tuple(predictor for predictor in term if predictor.between)
        if within or intercept:
            for column in _columns(within):
                columns[column] = (*columns.get(column, ()), *_columns(between))
        elif between:
            raise InputError(
                f"A difference between subjects in {name!r} cannot be told apart from one in the weights. "
                f"Put {between[0].name!r} on the weights instead."
            )
    design = Design(predictors, columns)
    _refuse_collinear(name, design, len(trials))
    return design


def _terms(name: str, right: str, trials: Trials) -> list[Term]:
    if "|" in right:
        raise InputError(f"Leave the '( | )' part out of the formula of {name!r}: effects already vary by subject.")
    try:
        parsed = [
            [factor for factor in term.factors if factor.eval_method is not Factor.EvalMethod.LITERAL]
            for term in Formula(right)  # type: ignore[abstract,attr-defined]
        ]
    except (FormulaicError, AttributeError, SyntaxError) as error:
        # Formulaic's further lines hold a terminal's colour codes.
        cause = str(error).splitlines()[0] if isinstance(error, FormulaicError) else "Write it as in 'a ~ cue + age'."
        raise InputError(f"Cannot read the formula '{name} ~ {right}'. {cause}") from error
    factors = {factor.expr: factor for term in parsed for factor in term}
    predictors = {expression: read_predictor(factor, trials) for expression, factor in factors.items()}
    terms = [tuple(predictors[e] for e in factors if factors[e] in term) for term in parsed]
    # As in R, an interaction without its margin spans it; contrasts need that margin as a term.
    for term in terms:
        margins = [tuple(other for other in term if other is not p) for p in term if p.levels is not None]
        terms.extend(margin for margin in margins if margin not in terms)
    return sorted(terms, key=len)


def _columns(term: Term) -> list[Column]:
    return [Column(term, indices) for indices in product(*(range(p.width) for p in term))]


def _design_by_level(name: str, predictors: Sequence[Predictor], coding: Coding, intercept: bool) -> Design:
    factor = predictors[0]
    if len(predictors) > 1 or factor.levels is None or factor.between:
        raise InputError(
            f"The paper's priors cover one within-subject factor per parameter, and the formula of {name!r} "
            "asks for more. Use the default priors."
        )
    levels = [Column((factor,), (level,), indicator=True) for level in range(len(factor.levels))]
    columns = levels if coding == "separate" else [INTERCEPT] * intercept + levels[1:]
    return Design((factor,), dict.fromkeys(columns, (INTERCEPT,)), coding)


def _refuse_collinear(name: str, design: Design, n_trials: int) -> None:
    pairs = [(within, between) for within, means in design.columns.items() for between in means]
    matrix = np.column_stack(
        [np.broadcast_to(w.at(design.observed) * b.at(design.observed), n_trials) for w, b in pairs]
    )
    strengths, directions = np.linalg.eigh(matrix.T @ matrix / n_trials)
    if strengths[0] < 1e-10 * strengths[-1]:
        involved = [pair for pair, weight in zip(pairs, directions[:, 0], strict=True) if abs(weight) > 1e-6]
        terms = dict.fromkeys(":".join(p.name for p in (*w.term, *b.term)) or "the intercept" for w, b in involved)
        raise InputError(
            f"In the formula of {name!r}, these terms are collinear: {', '.join(terms)}. One follows from the "
            "others, or a combination of levels never occurs. Drop one of them."
        )

"""The variables that a formula names: factors and covariates, within or between subjects."""

import ast
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from formulaic.parser.types import Factor
from numpy.typing import NDArray
from scipy.linalg import helmert

from rlssm_pymc.data.cells import folded
from rlssm_pymc.data.trials import Trials
from rlssm_pymc.errors import InputError

_MOST_CODES = 8  # a longer run of whole numbers is taken for a count, such as a trial number
_FUNCTIONS: dict[str, Callable[[Any], Any]] = {
    "C": lambda values: values.astype("category"),
    "I": lambda values: values,
    "center": lambda values: values - values.mean(),
    "scale": lambda values: (values - values.mean()) / values.std(),
    "log": np.log,
    "exp": np.exp,
    "sqrt": np.sqrt,
    "abs": np.abs,
}
_OPERATORS = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
}


@dataclass(frozen=True, eq=False)
class Predictor:
    """A factor (with `levels`; `values` are their positions) or a covariate, with one value per trial."""

    name: str
    values: NDArray[Any]
    levels: pd.Index | None
    between: bool
    center: float = 0.0
    scale: float = 1.0
    sources: frozenset[str] = frozenset()  # the names in its expression, in lower case

    @property
    def width(self) -> int:
        return 1 if self.levels is None else len(self.levels) - 1

    def columns(self, values: NDArray[Any]) -> NDArray[np.float64]:
        """A covariate in SDs from its mean; a factor as contrasts that treat all levels alike.

        With independent priors of one SD on the contrasts, the difference of any two levels has that SD.
        """
        if self.levels is None:
            return ((values - self.center) / self.scale)[..., None]
        return (helmert(len(self.levels)).T * -np.sqrt(0.5))[values]


def as_name(text: object) -> str:
    """Text as part of a variable's name."""
    return re.sub(r"\W+", "_", str(text)).strip("_")


def read_predictor(factor: Factor, trials: Trials) -> Predictor:
    """Evaluate and check one variable of a formula."""
    if is_column := factor.eval_method is Factor.EvalMethod.LOOKUP:
        name, column = factor.expr, trials.column(factor.expr)
    else:
        name, column = re.sub(r"^[CI]\((?:(\w+)|`([^`]+)`)\)$", r"\1\2", factor.expr), _compute(factor.expr, trials)
    numeric = pd.api.types.is_numeric_dtype(column)
    missing = ~np.isfinite(column.to_numpy(float, na_value=np.nan)) if numeric else column.isna().to_numpy()
    if missing.any():
        raise InputError(
            f"The predictor {name!r} is missing or infinite in {missing.sum()} trials, such as the rows "
            f"{column.index[missing][:5].tolist()}. Fill those in, or leave it out of the formula."
        )
    if column.nunique() < 2:
        raise InputError(f"The predictor {name!r} has one value throughout. Leave it out of the formula.")

    if numeric and column.nunique() > 2:
        values, levels = column.to_numpy(float), None
        codes = np.unique(values)
        if is_column and len(codes) <= _MOST_CODES and codes[0] in (-1, 0, 1) and (np.diff(codes) == 1).all():
            quoted = name if name.isidentifier() else f"`{name}`"
            raise InputError(
                f"The predictor {name!r} holds {', '.join(f'{code:g}' for code in codes)}, which may be labels or "
                f"amounts. Write C({quoted}) for a factor, or I({quoted}) for a covariate."
            )
    else:
        categories = column.astype("category").cat.remove_unused_categories().cat
        values, levels = categories.codes.to_numpy(int), categories.categories
    first = values[trials.starts[:-1]]
    between = bool((values == first[trials.subject]).all())
    words = [name] if is_column else re.findall(r"`[^`]+`|\w+", factor.expr)
    sources = frozenset(folded(word.strip("`")) for word in words)
    if levels is not None:
        if len(levels) > (len(first) - 1 if between else 50):
            raise InputError(
                f"The predictor {name!r} is a factor with {len(levels)} levels, too many to estimate. "
                "Group its levels, or convert it to numbers if it is a covariate."
            )
        return Predictor(name, values, levels, between, sources=sources)
    sample = first if between else values
    return Predictor(name, values, None, between, float(sample.mean()), float(sample.std()), sources)


def _compute(expression: str, trials: Trials) -> pd.Series:
    """Arithmetic on columns. Formulas come from saved files too, so they never reach Python's `eval`."""

    quoted = re.findall(r"`([^`]+)`", expression)
    aliases = {f"_quoted_{k}": name for k, name in enumerate(quoted)}
    source = re.sub(r"`([^`]+)`", lambda found: f"_quoted_{quoted.index(found[1])}", expression)

    def value(node: ast.expr) -> Any:
        match node:
            case ast.Name(id=name):
                return trials.column(aliases.get(name, name))
            case ast.Constant(value=int() | float() as number):
                return float(number)
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                return -value(operand)
            case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
                return _OPERATORS[type(op)](value(left), value(right))
            case ast.Call(
                func=ast.Name(id=name) | ast.Attribute(value=ast.Name(id="np"), attr=name),
                args=[argument],
                keywords=[],
            ) if name in _FUNCTIONS:
                return _FUNCTIONS[name](value(argument))
        raise SyntaxError

    try:
        with np.errstate(all="ignore"):
            result = value(ast.parse(source, mode="eval").body)
        return result.rename(expression)
    except (SyntaxError, TypeError, AttributeError) as error:
        raise InputError(
            f"Cannot compute {expression!r}. A formula takes columns, arithmetic on numeric ones, and "
            f"{', '.join(_FUNCTIONS)}. Put anything else in a column of its own first."
        ) from error

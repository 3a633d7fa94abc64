"""Calling and checking the functions that make up a learning rule or a decision model."""

import dis
import inspect
import warnings
from collections.abc import Callable, Collection, Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.graph import Constant
from pytensor.graph.traversal import ancestors
from pytensor.raise_op import CheckAndRaise
from pytensor.tensor.elemwise import DimShuffle, Elemwise

from rlssm_pymc.errors import InputError
from rlssm_pymc.models.parameters import Tensor

# The model applies these itself, so a part that used one as well would count it twice.
_RESERVED = ("z", "sv", "sv_ratio", "sz", "st0", "stick", "bias", "gain", "lapse")
_ELEMENTWISE = (
    "Use elementwise PyTensor operations: arithmetic, pt.where in place of `if`, pt.maximum, pt.exp and so on."
)


def argument_names(function: Callable[..., Any]) -> list[str]:
    if not callable(function):
        raise InputError(f"A rule's update or a drift must be a function, not {function!r}.")
    return list(inspect.signature(function).parameters)


def call(function: Callable[..., Any], leading: list[Any], parameters: Mapping[str, Tensor]) -> Any:
    """Call with the leading arguments, and then the parameters that the function names."""
    wanted = argument_names(function)[len(leading) :]
    try:
        return function(*leading, **{name: parameters[name] for name in wanted})
    except Exception as error:
        raise InputError(f"{_named(function)} raised {type(error).__name__}: {error}\n{_ELEMENTWISE}") from error


def as_number(function: Callable[..., Any], result: Any) -> Tensor:
    """What a function returned, which must be one number for each trial."""
    if isinstance(result, Real):
        return pt.constant(float(result), dtype="float64")
    if not isinstance(result, pt.TensorVariable):
        raise InputError(f"{_named(function)} must return a PyTensor expression, not {type(result).__name__}.")
    return result


def check_function(owner: str, function: Callable[..., Any], n_leading: int, known: Collection[str], form: str) -> None:
    """The function must take its leading arguments, as `form` shows, and then only `known` parameters."""
    arguments = argument_names(function)
    wanted = arguments[n_leading:]
    if not arguments or arguments[0] in known:
        raise InputError(f"The function of {owner!r} must have the form {form}.")
    if taken := [name for name in (*known, *wanted) if name in _RESERVED]:
        raise InputError(
            f"The model applies {taken[0]!r} itself, so {owner!r} cannot have a parameter of that name. "
            f"Pass free=[{taken[0]!r}] to Model, or rename yours."
        )
    if unknown := sorted(set(wanted) - set(known)):
        raise InputError(
            f"A function of {owner!r} takes {', '.join(unknown)}, which its `parameters` do not list. "
            f"Add Parameter({unknown[0]!r}, link, prior) to them, and write the function as {form}."
        )
    # On PyTensor variables `==` is always False and raises nothing, so the graph holds no trace of it.
    instructions = dis.get_instructions(function) if inspect.isfunction(function) else ()
    if any(step.opname == "COMPARE_OP" and step.argval in ("==", "!=") for step in instructions):
        warnings.warn(
            f"A function of {owner!r} uses == or !=, which do not compare values, rewards or parameters. "
            "For those, write pt.eq(x, y) or pt.neq(x, y).",
            stacklevel=4,
        )


def check_elementwise(owner: str, results: Iterable[Tensor], given: Iterable[Tensor]) -> None:
    """Refuse a graph on the vectors `given` in which trials could mix, or that reads anything else."""
    given = set(given)
    for variable in ancestors(results):
        if variable.owner is None:
            is_fine = variable in given or (isinstance(variable, Constant) and np.size(variable.data) == 1)
        else:
            is_fine = isinstance(variable.owner.op, Elemwise | DimShuffle | CheckAndRaise) and variable.ndim <= 1
        if not is_fine:
            raise InputError(
                f"{owner!r} must work on single numbers from one trial, but it uses "
                f"{variable.owner.op if variable.owner else variable}. {_ELEMENTWISE}"
            )


def _named(function: Callable[..., Any]) -> str:
    return f"The function {getattr(function, '__name__', function)!r}"

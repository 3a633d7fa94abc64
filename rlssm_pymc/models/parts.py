"""Calling the functions that make up a learning rule or a decision model."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from rlssm_pymc.errors import InputError
from rlssm_pymc.models.parameters import Tensor


def argument_names(function: Callable[..., Any]) -> list[str]:
    return list(inspect.signature(function).parameters)


def call(function: Callable[..., Any], leading: list[Any], parameters: Mapping[str, Tensor]) -> Any:
    """Call with the leading arguments, and then the parameters that the function names."""
    wanted = argument_names(function)[len(leading) :]
    return function(*leading, **{name: parameters[name] for name in wanted})


def check_arguments(owner: str, wanted: Iterable[str], known: Iterable[str]) -> None:
    if unknown := sorted(set(wanted) - set(known)):
        raise InputError(
            f"The functions of {owner!r} take {', '.join(unknown)}, which its `parameters` do not list. "
            f"Add Parameter({unknown[0]!r}, link, prior) to them."
        )

"""The keywords of `read_trials`, checked and matched to the table's headers."""

import math
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from numbers import Real
from typing import Any, Self

import pandas as pd

from ..errors import InputError, unknown_name
from .cells import find_header, label

SINGLE_COLUMNS = ("subject", "choice", "rt", "reward", "correct")
COLUMNS_BY_RESPONSE = ("options", "feedback", "payoffs")


@dataclass(frozen=True)
class Settings:
    """As in `read_trials`, except that `state` is None where it was not given, and empty for "no states"."""

    subject: Hashable
    choice: Hashable
    rt: Hashable | None
    reward: Hashable | None
    correct: Hashable | None
    options: dict[str, Hashable]
    feedback: dict[str, Hashable]
    payoffs: dict[str, Hashable]
    responses: list[str]
    missing: list[str]
    state: list[Hashable] | None
    order: list[Hashable]
    rt_unit: str | None
    min_rt: float | None
    deadline: float | None
    reward_scale: float | None
    practice: str | None

    @classmethod
    def from_keywords(cls, keywords: Mapping[str, Any]) -> Self:
        given = dict(keywords)
        for name in COLUMNS_BY_RESPONSE:
            given[name] = _by_response(name, given[name])
        for name in ("responses", "missing"):
            given[name] = [label(value) for value in _as_list(given[name])]
        given["order"] = _as_list(given["order"])
        given["state"] = None if given["state"] is ... else _as_list(given["state"])
        for name in ("min_rt", "deadline", "reward_scale"):
            given[name] = _positive(name, given[name], zero_allowed=name == "min_rt")
        for name, known in {"rt_unit": ("s", "ms"), "practice": ("drop", "keep")}.items():
            if given[name] not in (None, *known):
                raise unknown_name(name, given[name], known)

        if given["feedback"]:
            if given["reward"] not in (None, "reward"):
                raise InputError("Both `reward` and `feedback` were given. Give only one of them.")
            given["reward"] = None
        elif given["reward"] is None:
            raise InputError("The models learn from outcomes. Give `reward`, or `feedback`.")
        if given["choice"] is None:
            raise InputError("`choice` must name the column that holds the responses.")
        for name in ("rt_unit", "min_rt", "deadline"):
            if given["rt"] is None and given[name] is not None:
                raise InputError(f"`{name}` has no meaning with rt=None. Leave it out, or name the `rt` column.")
        return cls(**given)

    @property
    def columns(self) -> list[Hashable]:
        """Every column that is named."""
        single = [getattr(self, name) for name in SINGLE_COLUMNS]
        mapped = [column for name in COLUMNS_BY_RESPONSE for column in getattr(self, name).values()]
        return [column for column in (*single, *mapped, *(self.state or ()), *self.order) if column is not None]

    def matched_to(self, table: pd.DataFrame) -> Self:
        """The same settings, with each column spelled as in `table`."""

        def find(keyword: str, name: object) -> Hashable:
            try:
                return find_header(table, name)
            except InputError as error:
                unless = ", or give rt=None for choices alone" if keyword == "rt" else ""
                raise InputError(f"{error} Name the column with `{keyword}`{unless}.") from None

        found: dict[str, Any] = {}
        for keyword in (*SINGLE_COLUMNS, *COLUMNS_BY_RESPONSE, "state", "order"):
            match getattr(self, keyword):
                case None:
                    pass
                case dict(columns) if keyword in COLUMNS_BY_RESPONSE:
                    found[keyword] = {response: find(keyword, name) for response, name in columns.items()}
                case list(columns) if keyword not in SINGLE_COLUMNS:
                    found[keyword] = [find(keyword, name) for name in columns]
                case name:
                    found[keyword] = find(keyword, name)
        roles = [found[keyword] for keyword in ("subject", "choice", "rt", "reward") if keyword in found]
        if len(set(roles)) < len(roles):
            raise InputError("`subject`, `choice`, `rt` and `reward` must name different columns.")
        return replace(self, **found)

    def as_arguments(self) -> dict[str, Any]:
        """Plain JSON keywords with which `read_trials` reads the table in the same way again."""
        always = ("rt", "reward") if self.state is None else ("rt", "reward", "state")
        values = {name: None if value in ([], {}) else value for name, value in asdict(self).items()}
        return {name: _plain(value) for name, value in values.items() if value is not None or name in always}


def _as_list(value: Any) -> list[Any]:
    if isinstance(value, set | frozenset) and len(value) > 1:
        raise InputError(f"A set has no order. Give {sorted(value, key=str)} as a list.")
    if value is None:
        return []
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def _by_response(keyword: str, columns: object) -> dict[str, Hashable]:
    if columns is None:
        return {}
    if isinstance(columns, Mapping):
        by_label = {label(response): column for response, column in columns.items()}
        if len(by_label) == len(columns) >= 2:
            return by_label
    raise InputError(
        f"`{keyword}` must name a column for each of two or more different responses, "
        f"like {{'left': '{keyword}_left', 'right': '{keyword}_right'}}."
    )


def _positive(keyword: str, value: object, zero_allowed: bool) -> float | None:
    if value is None:
        return None
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    if not 0 <= number < math.inf or (number == 0 and not zero_allowed):
        raise InputError(f"`{keyword}` must be a positive number{' or 0' if zero_allowed else ''}, not {value!r}.")
    return number


def _plain(value: object) -> Any:
    match value:
        case dict():
            return {key: _plain(item) for key, item in value.items()}
        case list():
            return [_plain(item) for item in value]
        case None | int() | float():
            return value
    return str(value)

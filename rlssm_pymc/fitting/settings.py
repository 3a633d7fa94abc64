"""What a user asks of `fit`, checked."""

import json
import os
import secrets
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from numbers import Integral
from typing import Any

from rlssm_pymc.compiled import digest
from rlssm_pymc.errors import InputError, unknown_name
from rlssm_pymc.models.identity import fingerprint
from rlssm_pymc.models.model import Model

METHODS = ("blocked", "nuts", "demcmc")


def whole_number(name: str, value: Any, least: int) -> int:
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"`{name}` must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def seed_or_random(seed: int | None) -> int:
    return secrets.randbits(32) if seed is None else whole_number("seed", seed, 0)


def checked_cores(cores: int | None) -> int:
    return (os.process_cpu_count() or 1) if cores is None else whole_number("cores", cores, 1)


@dataclass(frozen=True)
class Settings:
    """All that decides the draws, besides the model. None leaves the choice to the method."""

    method: str = "blocked"
    seed: int | None = None
    chains: int | None = None
    tune: int | None = None
    draws: int | None = None
    max_draws: int | None = None
    initvals: Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise unknown_name("method", self.method, METHODS)
        for name, least in {
            "seed": 0,
            "chains": 2,
            "tune": 100,
            "draws": 10,
            "max_draws": self.draws or 10,
        }.items():
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, whole_number(name, value, least))

    def as_json(self) -> dict[str, Any]:
        return json.loads(json.dumps(asdict(self), default=lambda array: array.tolist()))

    def key(self, model: Model) -> str:
        """Equal only for the same data, model and settings."""
        return digest(fingerprint(model), self.as_json())

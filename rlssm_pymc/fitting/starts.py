"""Where chains start. A subject's start comes from the priors and from its own trials alone."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from rlssm_pymc.errors import InputError, unknown_name
from rlssm_pymc.models.checks import check_value
from rlssm_pymc.models.formulas import INTERCEPT
from rlssm_pymc.models.fusion.packing import Floats
from rlssm_pymc.models.hierarchy import FreeParameter
from rlssm_pymc.models.model import Model
from rlssm_pymc.models.parameters import LINKS


def starting_values(
    model: Model, chains: int, rng: np.random.Generator, initvals: Mapping[str, Any] | None = None
) -> Floats:
    """Coefficients (chain, subject, coefficient), spread around the default priors' centres."""
    hierarchy, shape = model.hierarchy, (chains, len(model.trials.subjects))
    for name in (initvals or {}).keys() - hierarchy.free.keys():
        raise unknown_name("free parameter in `initvals`:", name, hierarchy.free)
    columns = []
    for name, free in hierarchy.free.items():
        mean, sd = free.parameter.prior
        if initvals and name in initvals:
            level = np.broadcast_to(_given(model, free, initvals[name]), shape)
        else:
            natural = LINKS[free.parameter.link].inverse(mean + 0.5 * min(sd, 1) * rng.uniform(-1, 1, shape))
            if name == "t0":
                natural = np.minimum(natural, rt_quantile(model, 0.05) * rng.uniform(0.3, 0.8, shape))
            low, high = free.coefficients[0].bounds if _is_level(free, 0) else (-np.inf, np.inf)
            level = np.clip(LINKS[free.link].forward(natural), low + 0.005, high - 0.005)
        columns += [level if _is_level(free, j) else rng.normal(0, 0.02, shape) for j in range(len(free.coefficients))]
    return np.stack(columns, axis=-1)


def rt_quantile(model: Model, share: float) -> Floats:
    """Each subject's own; 1 s for a subject with no times."""
    times = pd.Series(model.trials.rt).groupby(model.trials.subject)
    return times.quantile(share, interpolation="lower").fillna(1.0).to_numpy()


def _is_level(free: FreeParameter, index: int) -> bool:
    return free.coefficients[index].column == INTERCEPT or free.design.coding == "separate"


def _given(model: Model, free: FreeParameter, value: Any) -> Floats:
    name, subjects = free.parameter.name, model.trials.subjects
    values = np.asarray(value.reindex(subjects) if isinstance(value, pd.Series) else value)
    if values.shape not in ((), subjects.shape):
        raise InputError(f"Start {name!r} at a number, or at one value for each of the {len(subjects)} subjects.")
    if not _is_level(free, 0):
        raise InputError(f"{name!r} has only effects, and no level to start from. Leave it out of `initvals`.")
    check_value(free.parameter, values)
    with np.errstate(divide="ignore"):
        level = LINKS[free.link].forward(values / free.unit)
    low, high = free.coefficients[0].bounds
    if not np.all((level > low) & (level < high)):
        low, high = LINKS[free.link].inverse(np.array([low, high]))
        raise InputError(f"The start of {name!r} is impossible: its prior lies strictly between {low:g} and {high:g}.")
    if name == "t0" and (late := values >= rt_quantile(model, 0.5)).any():
        raise InputError(
            f"The start of 't0' is impossible for subject {subjects[late][0]}: most of its responses are faster. "
            "Give a smaller value, in seconds."
        )
    return level

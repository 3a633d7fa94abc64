"""Which fits belong together: those that can be ranked against each other, and those of one data set."""

from collections.abc import Mapping, Sequence

import pandas as pd

from rlssm_pymc.comparison import check_comparable, compare
from rlssm_pymc.data.trials import Trials
from rlssm_pymc.errors import InputError
from rlssm_pymc.fitting.result import Fit


def rankings(named: Mapping[str, Fit]) -> list[pd.DataFrame]:
    """`compare` for each set of fits that score the same observations, with models of response times first."""
    families: list[dict[str, Fit]] = []
    for name, fit in sorted(named.items(), key=lambda item: not item[1].model.decision.models_time):
        family = next((family for family in families if _comparable(next(iter(family.values())), fit)), None)
        if family is None:
            families.append(family := {})
        family[name] = fit
    return [compare(family) for family in families]


def data_sets(named: Mapping[str, Fit], ranked: Sequence[pd.DataFrame]) -> list[dict[str, Fit]]:
    """The fits of each set of trials, best first. A figure of the first few then gives each its usual colour."""
    groups: dict[str, dict[str, Fit]] = {}
    for ranking in ranked:
        for name in ranking.index:
            groups.setdefault(named[name].model.trials.fingerprint, {})[name] = named[name]
    return list(groups.values())


def trials_of(group: Mapping[str, Fit]) -> Trials:
    return next(iter(group.values())).model.trials


def _comparable(first: Fit, second: Fit) -> bool:
    try:
        check_comparable({"first": first.model, "second": second.model})
    except InputError:
        return False
    return True

"""Which fits belong together: those that can be ranked against each other, and those of one data set."""

from collections.abc import Mapping, Sequence
from itertools import islice
from typing import NamedTuple

import pandas as pd

from rlssm_pymc.comparison import check_comparable, compare
from rlssm_pymc.data.trials import Trials
from rlssm_pymc.errors import InputError
from rlssm_pymc.fitting.result import Fit

MOST_OVERLAID = 4  # more models than this cannot be told apart in one panel


class DataSet(NamedTuple):
    """The fits of one set of trials, in the user's order, and their names from best to worst."""

    fits: dict[str, Fit]
    order: list[str]

    @property
    def trials(self) -> Trials:
        return next(iter(self.fits.values())).model.trials

    def leading(self, among: Mapping[str, Fit]) -> dict[str, Fit]:
        """The best few, still in the user's order."""
        kept = set(islice((name for name in self.order if name in among), MOST_OVERLAID))
        return {name: fit for name, fit in among.items() if name in kept}


def rankings(named: Mapping[str, Fit]) -> list[pd.DataFrame]:
    """`compare` for each set of fits that score the same observations."""
    families: list[dict[str, Fit]] = []
    for name, fit in named.items():
        family = next((family for family in families if _comparable(next(iter(family.values())), fit)), None)
        if family is None:
            families.append(family := {})
        family[name] = fit
    return [compare(family) for family in families]


def data_sets(named: Mapping[str, Fit], ranked: Sequence[pd.DataFrame]) -> list[DataSet]:
    place = {name: index for ranking in ranked for index, name in enumerate(ranking.index)}
    groups: dict[str, dict[str, Fit]] = {}
    for name, fit in named.items():
        groups.setdefault(fit.model.trials.fingerprint, {})[name] = fit
    return [DataSet(fits, sorted(fits, key=place.__getitem__)) for fits in groups.values()]


def _comparable(first: Fit, second: Fit) -> bool:
    try:
        check_comparable({"first": first.model, "second": second.model})
    except InputError:
        return False
    return True

"""Simulated trials as a tidy table."""

from collections.abc import Hashable, Iterable
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from rlssm_pymc.data.cells import combine, count_distinct, encode, find_header, folded
from rlssm_pymc.data.choices import in_response_order
from rlssm_pymc.data.read import read_trials
from rlssm_pymc.data.trials import Trials
from rlssm_pymc.errors import InputError

_DESIGN_COLUMNS = ("cue", "trials_since_reversal")


class Simulated(pd.DataFrame):
    """What `simulate` returns: a DataFrame with one row per trial.

    Attributes
    ----------
    parameters
        The true parameters on the natural scale, one row per subject. A formula adds cells, such as
        ``a[SPD]``, and where they are known its effects on the link scale, such as ``a_cue``.
    population
        The true means, effects and SDs on the link scale, for the parameters that were drawn from them.
    """

    _metadata: ClassVar[list[str]] = ["parameters", "population"]
    parameters: pd.DataFrame
    population: pd.Series

    @property
    def _constructor(self) -> type[Simulated]:
        return Simulated

    def to_trials(self, **overrides: Any) -> Trials:
        """Read the table, with its options, payoffs and deadline: `read_trials` with ``attrs["keywords"]``.

        Parameters
        ----------
        **overrides
            Keywords of `read_trials`.
        """
        if "keywords" not in self.attrs:
            raise InputError("This table no longer says how it is read. Pass it to read_trials, naming its columns.")
        return read_trials(pd.DataFrame(self), **self.attrs["keywords"] | overrides)


def design_columns(trials: Trials, in_formulas: Iterable[str], keep: Iterable[Hashable]) -> list[Hashable]:
    """The columns that are known not to follow from the real responses, and those that the user vouches for."""
    named, table = trials.arguments, trials.table.iloc[trials.row]
    wanted = {named["subject"], *(find_header(table, name) for name in keep)}
    for keyword in ("options", "payoffs", "state", "order"):
        columns = named.get(keyword) or ()
        wanted.update(columns.values() if isinstance(columns, dict) else columns)
    offer = combine(*np.sort(trials.option, axis=1).T)
    sets_recur = offer.max() < len(offer) / 2

    def describes_sets(header: Hashable) -> bool:
        return count_distinct(offer if sets_recur else trials.subject, encode(table[header])[0] + 1).max() == 1

    return [h for h in table if h in wanted or folded(h) in (*in_formulas, *_DESIGN_COLUMNS) or describes_sets(h)]


def as_table(trials: Trials, columns: list[Hashable]) -> Simulated:
    """The trials' responses, beside some columns of their design, in the file's own names, units and order."""
    keywords = {name: v for name, v in trials.arguments.items() if name not in ("missing", "correct")}
    keywords |= {"responses": list(trials.responses), "reward_scale": trials.reward_scale}
    if "practice" in trials.arguments:
        keywords["practice"] = "keep"
    answered, reward = trials.choice >= 0, trials.reward * trials.reward_scale
    new: dict[Hashable, Any] = {keywords["choice"]: pd.Categorical.from_codes(trials.choice, trials.responses)}
    if trials.rt is None:
        keywords = {name: v for name, v in keywords.items() if name not in ("rt_unit", "min_rt", "deadline")}
        keywords["rt"] = None
    else:
        keywords = {"min_rt": 0, "rt_unit": "s"} | keywords
        new[keywords["rt"]] = trials.rt * (1000 if keywords["rt_unit"] == "ms" else 1)
    if trials.full_feedback:
        new |= zip(in_response_order(trials.arguments["feedback"], list(trials.responses)), reward.T, strict=True)
    else:
        new[keywords["reward"]] = reward[np.arange(len(trials)), trials.choice]
    if trials.correct is not None and "accuracy" not in map(folded, (*columns, *new)):
        new["accuracy"] = np.where(answered & (trials.correct >= 0), trials.choice == trials.correct, np.nan)

    design = trials.table.iloc[trials.row][[h for h in columns if h not in (*new, trials.arguments["rt"])]]
    table = Simulated(pd.concat([design, pd.DataFrame(new, design.index)], axis=1).iloc[trials.row.argsort()])
    table.attrs["keywords"] = keywords
    return table

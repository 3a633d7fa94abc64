"""What a simulated subject faces: the offers of some trials, and the outcome of whatever is chosen."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rlssm_pymc.data.trials import Trials
from rlssm_pymc.errors import InputError
from rlssm_pymc.models.fusion.packing import Floats
from rlssm_pymc.models.inputs import Arrays, offer_inputs

ENOUGH_OUTCOMES = 30  # of options with one payoff, to stand for their distribution


@dataclass(frozen=True, eq=False)
class Bandit:
    """`outcomes` (trial, response; scaled) are a task's own. Without them, they are drawn around the payoffs."""

    trials: Trials
    outcomes: Floats | None = None

    def __post_init__(self) -> None:
        trials = self.trials
        if trials.payoffs is None:
            raise InputError(
                "A model that makes its own choices needs to know what every option pays, and these trials have no "
                "payoffs. Pass payoffs={response: column} to read_trials, or use predict(fit), which follows the "
                "observed choices and needs none."
            )
        unknown = (np.isnan(trials.payoffs) & (trials.option >= 0) & self.feedback.any(axis=1)[:, None]).any(axis=1)
        if unknown.any():
            raise InputError(
                f"The payoff of an option on offer is empty in {unknown.sum():,} trials with feedback, such as the "
                f"rows {trials.table.index[trials.row[unknown][:5]].tolist()}. Fill those in."
            )

    @cached_property
    def offers(self) -> Arrays:
        return offer_inputs(self.trials)

    @cached_property
    def feedback(self) -> NDArray[np.bool_]:
        """Whether each trial shows the chosen outcome, and whether the others. A miss takes after its neighbour."""
        trials = self.trials
        shown, chosen = np.isfinite(trials.reward), _is_chosen(trials.choice, len(trials.responses))
        known = pd.DataFrame(
            {"own": (shown & chosen).any(axis=1), "others": (shown & ~chosen).any(axis=1)}, dtype=float
        )
        known.loc[trials.choice < 0] = np.nan
        return known.groupby(trials.subject).ffill().groupby(trials.subject).bfill().fillna(0).to_numpy(bool)

    def shown(self, rows: NDArray[np.int64] | slice, choice: NDArray[np.int64], outcomes: Floats) -> Floats:
        """The outcomes that these choices bring to light, and NaN for the rest."""
        own, others = self.feedback[rows].T[..., None]
        visible = np.where(_is_chosen(choice, outcomes.shape[-1]), own, others) & (choice >= 0)[..., None]
        return np.where(visible & (self.trials.option[rows] >= 0), outcomes, np.nan)

    def draw_outcomes(self, rows: slice, draws: int, rng: np.random.Generator) -> Floats:
        """What every option would pay, as (draw, trial, response)."""
        assert self.trials.payoffs is not None
        payoffs = self.trials.payoffs[rows]
        shape = (draws, *payoffs.shape)
        if self.outcomes is not None:
            return np.broadcast_to(self.outcomes[rows], shape)
        seen_payoffs, seen, values, by_payoff = self._observed
        if len(values) == 2:
            return np.where(rng.uniform(values[0], values[1], shape) < payoffs, values[1], values[0])
        if by_payoff:
            first, stop = np.searchsorted(seen_payoffs, payoffs), np.searchsorted(seen_payoffs, payoffs, "right")
            return seen.take(rng.integers(first, np.maximum(stop, first + 1), shape), mode="clip")
        return payoffs + rng.choice(seen - seen_payoffs, shape)

    @cached_property
    def _observed(self) -> tuple[Floats, Floats, Floats, bool]:
        """Payoffs in order, their outcomes, the distinct outcomes, and whether every payoff has enough of them."""
        payoffs, reward = self.trials.payoffs, self.trials.reward
        assert payoffs is not None
        seen = np.isfinite(reward)
        levels, counts = np.unique(payoffs[seen], return_counts=True)
        enough = np.isin(payoffs[np.isfinite(payoffs)], levels[counts >= ENOUGH_OUTCOMES]).all()
        order = payoffs[seen].argsort(kind="stable")
        return payoffs[seen][order], reward[seen][order], np.unique(reward[seen]), bool(enough)


def _is_chosen(choice: NDArray[np.int64], n_options: int) -> NDArray[np.bool_]:
    return choice[..., None] == np.arange(n_options)

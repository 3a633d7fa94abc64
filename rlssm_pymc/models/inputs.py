"""The numbers that a trial's graph reads, taken from `Trials`."""

import numpy as np
from numpy.typing import NDArray

from rlssm_pymc.data.trials import Trials
from rlssm_pymc.models.trial import LAPSE_WAIT

type Arrays = dict[str, NDArray[np.float64]]


def chosen_first(choice: NDArray[np.int64], n_options: int) -> NDArray[np.int64]:
    """The response at each position (a new last axis): the chosen one, then the others in turn."""
    return (np.maximum(choice, 0)[..., None] + np.arange(n_options)) % n_options


def by_position(**arrays: NDArray) -> Arrays:
    """Split the last axis of each array into entries named as a trial's graph names them."""
    return {
        f"{name}_{k}": np.ascontiguousarray(array[..., k], dtype=float)
        for name, array in arrays.items()
        for k in range(array.shape[-1])
    }


def first_offers(trials: Trials) -> NDArray[np.bool_]:
    """Where an option is on offer for the first time. An absent one is always new, so it holds nothing."""
    first = np.zeros(trials.option.size, bool)
    first[np.unique(trials.option, return_index=True)[1]] = True
    return first.reshape(trials.option.shape) | (trials.option < 0)


def offer_inputs(trials: Trials, order: NDArray[np.int64] | None = None) -> Arrays:
    """What is known before the response, with the responses in `order`; by default, in their own."""
    if order is None:
        order = chosen_first(np.zeros(len(trials), int), len(trials.responses))
    return {"new_subject": (np.diff(trials.subject, prepend=-1) != 0).astype(float)} | by_position(
        first=order == 0,
        offered=np.take_along_axis(trials.option >= 0, order, -1),
        new=np.take_along_axis(first_offers(trials), order, -1),
    )


def feedback_inputs(choice: NDArray[np.int64], reward: NDArray[np.float64]) -> Arrays:
    """What learning needs. `reward` has the responses on its last axis, and NaN where nothing was shown."""
    reward = np.take_along_axis(reward, chosen_first(choice, reward.shape[-1]), -1)
    shown = ~np.isnan(reward) & (choice >= 0)[..., None]
    # A rule is computed on unshown outcomes too, and then discarded. At 0, a log in it would spoil the gradient.
    return {"responded": (choice >= 0).astype(float)} | by_position(shown=shown, reward=np.where(shown, reward, 1.0))


def scoring_inputs(trials: Trials, models_time: bool) -> Arrays:
    """Which trials have a term, their times, and their likelihood under a lapse."""
    responded = trials.choice >= 0
    one_of_offered = 1 / np.maximum((trials.option >= 0).sum(axis=1), 1)
    if not models_time or trials.rt is None:
        return {"scored": responded.astype(float), "missed": np.zeros(len(trials)), "guess": one_of_offered}
    scored = responded & ~np.isnan(trials.rt)
    missed = ~responded & (trials.deadline is not None)
    rt = np.where(scored, trials.rt, trials.deadline or 1.0)
    guess = np.exp(-rt / LAPSE_WAIT) * np.where(missed, 1.0, one_of_offered / LAPSE_WAIT)
    return {"scored": scored.astype(float), "missed": missed.astype(float), "rt": rt, "guess": guess}


def trial_inputs(trials: Trials, models_time: bool) -> tuple[Arrays, NDArray[np.int64]]:
    """Every input of the observed trials, and the option code at each position."""
    order = chosen_first(trials.choice, len(trials.responses))
    inputs = offer_inputs(trials, order) | feedback_inputs(trials.choice, trials.reward)
    return inputs | scoring_inputs(trials, models_time), np.take_along_axis(trials.option, order, -1)

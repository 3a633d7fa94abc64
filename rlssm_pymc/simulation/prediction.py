"""`predict`: whole data sets from a fit's posterior."""

from collections.abc import Iterator

import numpy as np
import xarray as xr

from rlssm_pymc.comparison.criteria import require_fit
from rlssm_pymc.data.trials import Trials
from rlssm_pymc.fitting.result import Fit
from rlssm_pymc.fitting.settings import whole_number
from rlssm_pymc.memory import check_memory
from rlssm_pymc.models.responses import draw_from_history
from rlssm_pymc.simulation.bandit import Bandit
from rlssm_pymc.simulation.closed_loop import check_playable, play
from rlssm_pymc.simulation.generator import Seed

CHUNK = 200_000  # simulated trials at a time


def predict(fit: Fit, draws: int = 100, closed_loop: bool = False, seed: Seed = None) -> xr.Dataset:
    """Simulate the whole experiment once for each of some posterior draws.

    Parameters
    ----------
    fit
        From `fit`.
    draws
        How many data sets. Their parameters are spread evenly over all chains.
    closed_loop
        If False, every trial starts from the values that the subject's real choices and rewards led to, as in
        Miletić et al. (2021). If True, the model learns from its own choices, which needs payoffs.
    seed
        The same seed gives the same predictions.

    Returns
    -------
    xarray.Dataset
        ``choice`` and ``rt``, by draw and input row. A choice is a position in ``trials.responses``, or -1 for a
        miss or a row with no trial. Times are in seconds, and NaN there and for soft-max.
    """
    require_fit(fit, "predict")
    check_memory(whole_number("draws", draws, 1) * len(fit.model.trials), "The predictions", "Ask for fewer `draws`.")
    theta = fit.coefficients(draws)
    trials, likelihood, rng = fit.model.trials, fit.model.likelihood, np.random.default_rng(seed)
    bandit = Bandit(trials) if closed_loop else None
    if closed_loop:
        check_playable(fit.model)
    choice = np.full((draws, len(trials.table)), -1, np.min_scalar_type(-len(trials.responses)))
    rt = np.full(choice.shape, np.nan, np.float32)
    # A closed loop pays for each step in time, and holds little: only one trial of each subject is in hand.
    for subjects, run in chunks(trials, draws, CHUNK * (10 if closed_loop else 1)):
        if bandit is None:
            drawn = draw_from_history(likelihood, theta, rng, subjects)
        else:
            drawn = play(likelihood.model, bandit, likelihood.parameters(theta, run), run, draws, rng)[:2]
        choice[:, trials.row[run]], rt[:, trials.row[run]] = drawn
    return xr.Dataset(
        {"choice": (("draw", "row"), choice), "rt": (("draw", "row"), rt)},
        {"draw": np.arange(draws), "row": np.arange(len(trials.table))},
        {"responses": list(trials.responses), "closed_loop": int(closed_loop), "status": fit.status},
    )


def chunks(trials: Trials, draws: int, size: int = CHUNK) -> Iterator[tuple[slice, slice]]:
    """Runs of subjects, and their trials, that hold at most `size` trials × draws, or else one subject."""
    starts, first = trials.starts, 0
    while first < len(starts) - 1:
        stop = max(first + 1, int(np.searchsorted(starts, starts[first] + size // draws, "right")) - 1)
        yield slice(first, stop), slice(starts[first], starts[stop])
        first = stop

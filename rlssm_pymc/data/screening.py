"""A look at each subject before any fit."""

import numpy as np
import pandas as pd

from ..errors import InputError
from .trials import FAST_GUESS, Trials

# What earns a flag.
MISS_SHARE = 0.10
FAST_SHARE = 0.05
ONE_SIDED_SHARE = 0.90
SIGNIFICANCE = 0.05


def screen(trials: Trials) -> pd.DataFrame:
    """Count each subject's misses and fast guesses, and test their accuracy. Nobody is dropped.

    Parameters
    ----------
    trials
        Accuracy needs them to be read with `payoffs` or `correct`, and is NaN otherwise.

    Returns
    -------
    pandas.DataFrame
        By subject: `trials`, `misses`, `fast_guesses` (under 0.15 s), `median_rt`, `accuracy` (of the
        responses on trials with a best option), `chance`, `p_value` (one-sided binomial test against chance),
        `top_response`, `top_share` (its share of all responses) and `flags`, which names what stands out.
        Choices without times have no `fast_guesses` and `median_rt`.
    """
    from scipy.stats import binom  # slow to import

    if not isinstance(trials, Trials):
        raise InputError(f"`screen` takes what `read_trials` returns, not a {type(trials).__name__}.")

    def total(values: np.ndarray) -> pd.Series:
        return pd.Series(values).groupby(trials.subject).sum()

    answered = trials.choice >= 0
    table = pd.DataFrame({"trials": np.diff(trials.starts), "misses": total(~answered)})
    responses = total(answered)
    flags = {"many misses": table["misses"] > MISS_SHARE * table["trials"]}
    if trials.rt is not None:
        removed = False if trials.fast is None else trials.fast & np.isnan(trials.rt)
        table["fast_guesses"] = total((trials.rt < FAST_GUESS) | removed)
        table["median_rt"] = pd.Series(trials.rt).groupby(trials.subject).median()
        flags["many fast guesses"] = table["fast_guesses"] > FAST_SHARE * responses

    correct = np.full(len(trials), -1) if trials.correct is None else trials.correct
    judged = answered & (correct >= 0)
    hits, attempts = total(judged & (trials.choice == correct)), total(judged)
    table["accuracy"] = hits / attempts
    # Where the number on offer varies, the binomial at the mean chance makes a slightly cautious test.
    table["chance"] = total(judged / (trials.option >= 0).sum(axis=1)) / attempts
    table["p_value"] = binom.sf(hits - 1, attempts, table["chance"])
    flags["not above chance"] = table["p_value"] >= SIGNIFICANCE

    given = pd.DataFrame({name: total(trials.choice == index) for index, name in enumerate(trials.responses)})
    table["top_response"] = given.idxmax(axis=1).where(responses > 0)
    table["top_share"] = given.max(axis=1) / responses
    # Always giving the response that is always right is no bias.
    flags["one-sided"] = (table["top_share"] > ONE_SIDED_SHARE) & ~(table["accuracy"] > ONE_SIDED_SHARE)

    raised = pd.DataFrame(flags)
    table["flags"] = [", ".join(raised.columns[row]) for row in raised.to_numpy()]
    return table.set_axis(trials.subjects)

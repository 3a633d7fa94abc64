"""`fit_ml`: where each subject's search starts, and running the searches."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from scipy.stats import qmc

from rlssm_pymc.errors import InputError
from rlssm_pymc.fitting.ml.result import MLFit, new_ml_fit
from rlssm_pymc.fitting.ml.search import search
from rlssm_pymc.fitting.ml.space import Space, search_space
from rlssm_pymc.fitting.settings import checked_cores, seed_or_random, whole_number
from rlssm_pymc.models.fusion.packing import Floats
from rlssm_pymc.models.model import Model
from rlssm_pymc.models.parameters import LINKS
from rlssm_pymc.models.priors import Bounds

_T0_STEP, _MOST_T0_HOPS = 0.02, 25  # seconds between the values of t0 that are tried


def fit_ml(
    model: Model,
    seed: int | None = None,
    cores: int | None = None,
    *,
    bounds: Mapping[str, Bounds] | None = None,
    starts: int = 8,
) -> MLFit:
    """Find each subject's maximum-likelihood estimates, with a global search. Priors play no part.

    Parameters
    ----------
    model
        The model to fit. Its formulas may have only terms that vary within subjects.
    seed
        One seed gives the same estimates on any number of cores. Without one, the fit records the seed it drew.
    cores
        By default, all that this process may use.
    bounds
        Ranges to search in place of the parameters' own, on the natural scale: ``{"t0": (0.1, 0.6)}``. They hold
        in every cell, and over the whole range of a covariate.
    starts
        How many random points the search climbs from, before it tries to improve on the best peak.
    """
    if not isinstance(model, Model):
        raise InputError(f"fit_ml takes one Model, not {type(model).__name__}.")
    seed, cores, starts = seed_or_random(seed), checked_cores(cores), whole_number("starts", starts, 1)
    space = search_space(model, bounds or {})
    packed, trials = space.likelihood.packed(), model.trials

    # All subjects share these, so that no estimate depends on who else is in the table.
    spread = qmc.LatinHypercube(len(space.centre), rng=np.random.default_rng(seed)).random(starts)
    hops = _hops(space)

    def fit_subject(subject: int) -> Floats:
        own = slice(*trials.starts[subject : subject + 2])
        times = np.empty(0) if trials.rt is None or "t0" not in space.bounds else trials.rt[own]
        points = _starts_and_hops(space, spread, hops, times[np.isfinite(times)])
        return space.box.basis @ search(packed.for_new_thread(), subject, space.box, *points)

    with ThreadPoolExecutor(cores) as pool:
        theta = np.array(list(pool.map(fit_subject, range(len(trials.subjects)))))
    return new_ml_fit(model, space, theta, seed)


def _hops(space: Space) -> Floats:
    """Each coordinate in turn goes far down, and far up."""
    alone = np.eye(len(space.centre), dtype=bool)[space.owners != "t0"]
    return np.concatenate([np.where(alone, space.centre + z * space.box.scale, np.nan) for z in (-2, 2)])


def _starts_and_hops(space: Space, spread: Floats, hops: Floats, times: Floats) -> tuple[Floats, Floats]:
    box, is_t0 = space.box, space.owners == "t0"
    low, high = (np.clip(space.centre + z * box.scale, box.low, box.high) for z in (-2, 2))
    low, high = np.where(low < high, (low, high), (box.low, box.high))
    starts = low + spread * (high - low)
    if len(times):
        # Past most responses the likelihood is flat. Below, t0 has a peak for each fast one that it gives up on.
        fastest, latest = times.min(), np.quantile(times, 0.3)
        to_link = LINKS["log"].forward
        starts[:, is_t0] = to_link(np.quantile(times, 0.05) * (0.2 + 0.75 * spread[:, is_t0]))
        grid = np.linspace(0.7 * fastest, latest, min(int((latest - 0.7 * fastest) / _T0_STEP) + 2, _MOST_T0_HOPS))
        moved = np.unique([*np.eye(len(is_t0), dtype=bool)[is_t0], is_t0], axis=0)
        hops = np.concatenate([*(np.where(moved, to_link(t0), np.nan) for t0 in grid), hops])
    return np.clip(starts, box.low, box.high), np.clip(hops, box.low, box.high)

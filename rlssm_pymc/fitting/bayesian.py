"""`fit`: sample a model's posterior until it converges."""

import os
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from rlssm_pymc.errors import InputError
from rlssm_pymc.fitting.blocked.sampler import BlockedSampler
from rlssm_pymc.fitting.demcmc.sampler import DEMCMCSampler
from rlssm_pymc.fitting.progress import progress_bar
from rlssm_pymc.fitting.result import ConvergenceWarning, Fit
from rlssm_pymc.fitting.rounds import sample_in_rounds
from rlssm_pymc.fitting.settings import Settings, checked_cores
from rlssm_pymc.memory import check_memory
from rlssm_pymc.models.model import Model

_SAMPLERS: dict[str, Any] = {"blocked": BlockedSampler, "demcmc": DEMCMCSampler}
_COPIES_OF_DRAWS = 3  # on the link scale, on the natural scale, and while they are joined


def fit(
    model: Model,
    method: str = "blocked",
    seed: int | None = None,
    chains: int | None = None,
    cores: int | None = None,
    *,
    tune: int | None = None,
    draws: int | None = None,
    max_draws: int | None = None,
    initvals: Mapping[str, Any] | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    progressbar: bool = True,
) -> Fit:
    """Sample the posterior until every quantity has R-hat ≤ 1.01 and bulk ESS ≥ 400.

    If `max_draws` comes first, the fit is marked as unconverged and a warning names what is at fault. Ctrl-C
    gives back the draws so far, marked as unfinished.

    Parameters
    ----------
    model
        The model to fit.
    method
        ``"blocked"``, the fastest, which also finds separate modes; ``"nuts"``, nutpie on `model.pymc`; or
        ``"demcmc"``, the paper's sampler, with the paper's limit of 1.03 on R-hat.
    seed
        One seed gives the same draws on any number of cores. Without one, the fit records the seed it drew.
    chains
        By default 4; for ``"demcmc"``, three for each of a subject's parameters.
    cores
        By default, all that this process may use.
    tune, draws, max_draws
        Iterations of each chain: in warm-up, before the first check, and at most. Long runs are thinned,
        except by ``"nuts"``.
    initvals
        Starting values on the natural scale: for each parameter named, a number or one value per subject.
    checkpoint
        A file that keeps the sampler's state. The same call then goes on from there, to the same result.
        Not for ``"nuts"``.
    progressbar
        Whether to show progress.
    """
    if not isinstance(model, Model):
        raise InputError(f"fit takes one Model, not {type(model).__name__}. For several, use fit_all.")
    settings = Settings(method, seed, chains, tune, draws, max_draws, initvals)
    if method == "nuts" and checkpoint is not None:
        raise InputError("method='nuts' cannot keep a checkpoint. Leave it out, or use the default method.")
    cores = checked_cores(cores)
    one_draw = len(model.trials.subjects) * len(model.hierarchy.coefficients) * _COPIES_OF_DRAWS
    check_memory(one_draw * (settings.chains or 4) * (settings.draws or 1), "This fit", "Ask for fewer `draws`.")
    path = None if checkpoint is None else Path(checkpoint)
    progress = progress_bar(progressbar)

    # The matrices are tiny: BLAS threads would only spin, and could change the rounding.
    with progress, threadpool_limits(1):
        if method == "nuts":
            from rlssm_pymc.fitting.nuts import sample_nuts  # nutpie takes half a second to import

            result = sample_nuts(model, settings, cores, progress)
        else:
            result = sample_in_rounds(model, _SAMPLERS[method](model, settings), settings, cores, progress, path)
    if not result.converged:
        warnings.warn(f"{model.name}: {result.status}. {' '.join(result.problems)}", ConvergenceWarning, stacklevel=2)
    return result

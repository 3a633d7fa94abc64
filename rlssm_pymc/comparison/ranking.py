"""`compare`: rank models of the same trials."""

from collections.abc import Callable, Mapping
from typing import Any, Literal

import numpy as np
import pandas as pd

from rlssm_pymc.comparison.criteria import bpic_parts, quiet_loo
from rlssm_pymc.errors import InputError, unknown_name
from rlssm_pymc.fitting.ml import MLFit
from rlssm_pymc.fitting.result import Fit
from rlssm_pymc.models.model import Model
from rlssm_pymc.models.observed import observed_values

type Criterion = Literal["bpic", "loo", "bic"]
type Scores = dict[str, pd.DataFrame]  # by model: a row for each subject, with the criterion in the first column


def compare(fits: Mapping[str, Fit | MLFit], criterion: Criterion | None = None) -> pd.DataFrame:
    """Rank fits of the same trials, best first.

    Parameters
    ----------
    fits
        By name: all from `fit`, or all from `fit_ml`.
    criterion
        ``"bpic"`` (the default) or ``"loo"`` for Bayesian fits, and ``"bic"`` for maximum-likelihood fits.

    Returns
    -------
    pandas.DataFrame
        Indexed by name. ``bpic`` is summed over subjects, and lower is better. ``bpic_diff`` is the distance
        from the best, and ``bpic_diff_se`` its standard error over subjects (NaN for a single subject).
        ``subjects_won`` counts whom a model fits best, ``p_d`` is the effective number of parameters, and
        ``converged`` says whether the row can be trusted. For the other criteria the columns are named after
        ``bic``, or after ``looic``, which is -2 ``elpd_loo``.

    Raises
    ------
    InputError
        If the models score different trials or different things, such as choices against choices and times.
    """
    return rank(fits, score(fits, criterion))


def by_subject(fits: Mapping[str, Fit | MLFit], criterion: Criterion | None = None) -> pd.DataFrame:
    """The criterion of `compare`, with a row for each subject and a column for each model. Lower is better.

    ``attrs["converged"]`` says for each model whether its column can be trusted.
    """
    table = side_by_side(score(fits, criterion))
    table.attrs["converged"] = {name: _converged(fit) for name, fit in fits.items()}
    return table


def check_comparable(models: Mapping[str, Model]) -> None:
    """Refuse models whose likelihoods are not of the same observations. They may learn from different ones."""
    (first, reference), *others = models.items()
    expected = _observations(reference)
    for name, model in others:
        if model.decision.models_time != reference.decision.models_time:
            timed, untimed = (name, first) if model.decision.models_time else (first, name)
            raise InputError(
                f"{untimed!r} scores choices alone, and {timed!r} choices with their times, so their likelihoods "
                "cannot be compared. Compare soft-max models only with each other."
            )
        if not (found := _observations(model)).equals(expected):
            sizes = [f"{len(table):,} trials of {table['subject'].nunique():,} subjects" for table in (expected, found)]
            detail = "the responses or times differ" if sizes[0] == sizes[1] else " against ".join(sizes)
            raise InputError(
                f"{first!r} and {name!r} score different trials ({detail}), so they cannot be compared. "
                "Build both on the same Trials."
            )


def score(fits: Mapping[str, Fit | MLFit], criterion: Criterion | None = None) -> Scores:
    if not isinstance(fits, Mapping) or not fits:
        raise InputError("Give the fits as a dict by name, as in compare({'ARD': fit, 'DDM': other_fit}).")
    for name, fit in fits.items():
        if not isinstance(fit, Fit | MLFit):
            raise InputError(f"{name!r} is of type {type(fit).__name__}. Give what `fit` or `fit_ml` returns.")
    bayesian = {isinstance(fit, Fit) for fit in fits.values()}
    if len(bayesian) > 1:
        raise InputError("Bayesian and maximum-likelihood fits share no criterion. Fit all models in one way.")
    kind = "Bayesian" if bayesian.pop() else "maximum-likelihood"
    scorers = _SCORERS[kind]
    if criterion is not None and criterion not in scorers:
        raise unknown_name(f"criterion for {kind} fits:", criterion, scorers)
    check_comparable({name: fit.model for name, fit in fits.items()})
    scorer = scorers[criterion] if criterion else next(iter(scorers.values()))
    return {name: scorer(fit) for name, fit in fits.items()}


def side_by_side(scores: Scores) -> pd.DataFrame:
    subjects = next(iter(scores.values())).index
    # The same subject may be 7 in one table and "7" in another.
    columns = {name: parts.iloc[:, 0].rename(str)[subjects.map(str)].to_numpy() for name, parts in scores.items()}
    return pd.DataFrame(columns, subjects).rename_axis(columns="model")


def rank(fits: Mapping[str, Fit | MLFit], scores: Scores) -> pd.DataFrame:
    totals = pd.concat([parts.agg(["sum"], skipna=False) for parts in scores.values()], ignore_index=True)
    criterion, values = totals.columns[0], side_by_side(scores)
    differences = values.sub(values.iloc[:, int(totals[criterion].argmin())], axis=0)
    wins = values.sub(values.min(axis=1), axis=0) < 1e-4  # two searches of one peak end a little apart
    table = pd.DataFrame(
        {
            criterion: totals[criterion].to_numpy(),
            f"{criterion}_diff": differences.sum(skipna=False),
            f"{criterion}_diff_se": differences.std() * np.sqrt(len(values)),
            "subjects_won": wins[wins.sum(axis=1) == 1].sum(),
            **{column: totals[column].to_numpy() for column in totals.columns[1:]},
            "converged": [_converged(fits[name]) for name in scores],
        }
    )
    return table.sort_values(criterion, kind="stable")


def _converged(fit: Fit | MLFit) -> bool:
    return fit.converged if isinstance(fit, Fit) else bool(np.isfinite(fit.estimates["bic"]).all())


def _observations(model: Model) -> pd.DataFrame:
    trials, likelihood = model.trials, model.likelihood
    choice, rt = observed_values(likelihood).T
    table = {
        "subject": trials.subjects.map(str)[trials.subject[likelihood.has_term]],
        "response": pd.Index([*trials.responses, ""])[choice.astype(int)],
        "rt": rt.round(9),
    }
    return pd.DataFrame(table).sort_values("subject", kind="stable", ignore_index=True)


def _loo_parts(fit: Fit) -> pd.DataFrame:
    result, trials = quiet_loo(fit), fit.model.trials

    def summed(values: Any) -> np.ndarray:
        return np.bincount(trials.subject[fit.model.likelihood.has_term], values, len(trials.subjects))

    parts = {
        "looic": -2 * summed(result.elpd_i),
        "elpd_loo": summed(result.elpd_i),
        "p_loo": summed(result.p_loo_i),
        "high_pareto_k": summed(result.pareto_k > result.good_k).astype(int),
    }
    return pd.DataFrame(parts, trials.subjects.rename("subject"))


def _bic_parts(fit: MLFit) -> pd.DataFrame:
    return fit.estimates[["bic", "log_likelihood"]]


# The first of each kind is its default.
_SCORERS: dict[str, dict[str, Callable[[Any], pd.DataFrame]]] = {
    "Bayesian": {"bpic": bpic_parts, "loo": _loo_parts},
    "maximum-likelihood": {"bic": _bic_parts},
}

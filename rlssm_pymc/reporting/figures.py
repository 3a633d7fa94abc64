"""Which figures the report shows, and what it says of each."""

from base64 import b64encode
from collections.abc import Callable, Iterator, Mapping, Sequence
from io import BytesIO
from typing import Any, NamedTuple

import matplotlib as mpl
import pandas as pd
from matplotlib.figure import Figure

from rlssm_pymc.data.cells import matching_headers
from rlssm_pymc.fitting.result import Fit
from rlssm_pymc.plots import sources, style
from rlssm_pymc.plots.conditions import best, conditions, reversals
from rlssm_pymc.plots.distributions import plot_distributions, plot_skewness
from rlssm_pymc.plots.latent import plot_latent_curves
from rlssm_pymc.plots.learning import plot_learning_curves, plot_reversal_curves
from rlssm_pymc.plots.parameters import plot_parameters
from rlssm_pymc.plots.subjects import plot_subject_distributions
from rlssm_pymc.plots.winners import plot_comparison, plot_effects
from rlssm_pymc.reporting.groups import trials_of

_PIXELS_PER_INCH = 105
_OVERLAID = 4  # more models than this cannot be told apart in one panel
_IN_DETAIL = 2  # models that get the figures by condition
_MOST_LEVELS = 8  # of a factor that is shown without being asked for
_SAVING: dict[Any, Any] = {"svg.fonttype": "path", "savefig.bbox": None, "savefig.transparent": False}


class Picture(NamedTuple):
    """A figure as an SVG data URL. In an `img` element, none of its text can act as markup."""

    heading: str
    caption: str
    url: str
    width: int
    height: int


def _picture(heading: str, caption: str, plot: Callable[..., Figure], *args: Any, **kwargs: Any) -> Picture:
    figure, file = style.off_screen(plot, *args, **kwargs), BytesIO()
    with mpl.rc_context(_SAVING):
        figure.savefig(file, format="svg", metadata={"Date": None})
    width, height = (round(inches * _PIXELS_PER_INCH) for inches in figure.get_size_inches())
    return Picture(heading, caption, f"data:image/svg+xml;base64,{b64encode(file.getvalue()).decode()}", width, height)


def winners(named: Mapping[str, Fit], ranking: pd.DataFrame) -> list[Picture]:
    fits = {name: named[name] for name in ranking.index}
    if len(fits) == 1:
        return []
    caption = "A marker below zero is a subject who is fitted better by that model than by the overall best."
    pictures = [_picture("Comparison by subject", caption, plot_comparison, fits)]
    caption = "Each marker is a subject's observed effect, in the colour of the model that fits them best."
    for name, (levels, between) in _factors(fits).items():
        if levels == 2 and not between:
            pictures.append(_picture(f"Effect of {name}, by winning model", caption, plot_effects, fits, name))
    return pictures


def parameters(group: Mapping[str, Fit]) -> Picture:
    fits = _leading(group, _OVERLAID)
    caption = "One name can mean different things in different models: a diffusion's a spans both boundaries."
    return _picture("Group and subjects", caption + _limited(fits, group), plot_parameters, fits)


def checks(group: Mapping[str, Fit], by: str | Sequence[str] | None, draws: int, seed: int) -> list[Picture]:
    if by is None:
        columns = list(dict.fromkeys([*_factors(group), *_difficulty(group)]))
    else:
        columns = [by] if isinstance(by, str) else list(by)
    for column in columns:
        conditions(trials_of(group), column)  # refuse a wrong name before any work is done
    if not (best(trials_of(group)).response >= 0).any():
        return []
    pictures = [*_curves(group, columns, draws=draws, seed=seed), *_times(group, columns, draws=draws, seed=seed)]
    fits = _leading(group, _IN_DETAIL)
    caption = "The values and drifts that each model infers from the observed choices and rewards."
    split = next(iter((_difficulty(group) if by is None else []) or columns), None)
    return [
        *pictures,
        _picture("Latent curves", caption + _limited(fits, group), plot_latent_curves, fits, split),
    ]


def _curves(group: Mapping[str, Fit], columns: list[str], **simulations: Any) -> Iterator[Picture]:
    trials, timed = trials_of(group), any(map(sources.has_times, group.values()))
    caption = "Where a model fits, the points lie in its bands."
    if timed and trials.deadline is None and (trials.choice < 0).any():
        caption += " There are misses but no deadline was given, so a model may respond later than the task allowed."
    if best(trials).hit != "correct":
        caption += (
            " The data do not say which option was correct, so the one whose observed rewards were highest"
            " on average stands in for it."
        )
    yield _picture("Learning curves", caption, plot_learning_curves, group, **simulations)
    fits = _leading(group, _IN_DETAIL)
    few = " With few trials in a bin, a subject's quantiles draw together, in data and predictions alike." * timed
    for column in columns:
        caption = f"The same check within each level of {column}.{few}" + _limited(fits, group)
        yield _picture(f"Learning curves by {column}", caption, plot_learning_curves, fits, column, **simulations)
    if reversals(trials):
        caption = "At zero, another option becomes the best. Each trial counts toward its nearest reversal."
        yield _picture("Around reversals", caption, plot_reversal_curves, group, **simulations)


def _times(group: Mapping[str, Fit], columns: list[str], **simulations: Any) -> Iterator[Picture]:
    timed = {name: fit for name, fit in group.items() if sources.has_times(fit)}
    if not timed:
        return
    fits = _leading(timed, _IN_DETAIL)
    caption = "Each cumulative curve levels off at the share of its kind of response."
    yield _picture("Response-time distributions", caption, plot_distributions, timed, **simulations)
    for column in columns:
        caption = f"The same check within each level of {column}." + _limited(fits, timed)
        yield _picture(f"Distributions by {column}", caption, plot_distributions, fits, column, **simulations)
    caption = (
        "Above the line, a model's slow tail is too long, which its lapses add to."
        " Times beyond the slowest observed one are left out."
    )
    yield _picture("Skewness", caption, plot_skewness, timed, **simulations)
    fits = _leading(timed, _OVERLAID)
    caption = "Each subject's cumulative distributions, and the mean of the predicted ones." + _limited(fits, timed)
    yield _picture("Distributions by subject", caption, plot_subject_distributions, fits, **simulations)


def _leading(fits: Mapping[str, Fit], most: int) -> dict[str, Fit]:
    return dict(list(fits.items())[:most])


def _limited(shown: Mapping[str, Fit], among: Mapping[str, Fit]) -> str:
    return f" Only the first {len(shown)} models of the ranking are shown." if len(shown) < len(among) else ""


def _factors(fits: Mapping[str, Fit]) -> dict[str, tuple[int, bool]]:
    """The columns that formulas use as factors: how many levels each has, and whether it is between subjects."""
    return {
        predictor.name: (len(predictor.levels), predictor.between)
        for fit in fits.values()
        for free in fit.model.hierarchy.free.values()
        for predictor in free.design.predictors
        if predictor.levels is not None
        and len(predictor.levels) <= _MOST_LEVELS
        and all(matching_headers(other.model.trials.table, predictor.name) for other in fits.values())
    }


def _difficulty(group: Mapping[str, Fit]) -> list[str]:
    headers = [matching_headers(fit.model.trials.table, "difficulty") for fit in group.values()]
    usable = (
        all(len(found) == 1 for found in headers)
        and 1 < trials_of(group).column("difficulty").nunique() <= _MOST_LEVELS
    )
    return [str(headers[0][0])] if usable else []

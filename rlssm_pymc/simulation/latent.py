"""`latents`: the values, prediction errors and drifts behind each observed trial."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from rlssm_pymc.comparison.criteria import require_fit
from rlssm_pymc.errors import InputError
from rlssm_pymc.fitting.result import Fit
from rlssm_pymc.fitting.settings import whole_number
from rlssm_pymc.memory import check_memory
from rlssm_pymc.models.fusion.packing import Floats
from rlssm_pymc.models.model import Model
from rlssm_pymc.models.responses import on_arrays
from rlssm_pymc.models.trial import State
from rlssm_pymc.simulation.prediction import chunks

_SUFFIXES = ("", "_sd", "_lower", "_upper")


def latents(fit: Fit, draws: int = 200, ci_prob: float = 0.95) -> pd.DataFrame:
    """What the model holds on each trial, given the subject's real choices and rewards.

    Parameters
    ----------
    fit
        From `fit`.
    draws
        How many posterior draws to summarise, spread evenly over all chains.
    ci_prob
        The mass of the equal-tailed intervals.

    Returns
    -------
    DataFrame
        One row for each input row, under its index. Each column is a posterior mean, and comes with ``_sd``,
        ``_lower`` and ``_upper``. It is NaN where the quantity does not exist, as after a miss.

        - ``q_<response>``, ``q_chosen``: the values before the trial's feedback, in the rewards' own units.
        - ``prediction_error``: the reward minus ``q_chosen``; with full feedback, also by response.
        - ``drift_<response>``; ``drift_<response>_vs_<rival>`` for pairwise races of three or more; ``drift``,
          towards the first response, for a diffusion.
        - The rule's other states, such as ``associability_<response>``, as the rule holds them.
    """
    require_fit(fit, "latents")
    trials, held = fit.model.trials, 4 * len(fit.model.likelihood.model.states)
    each_draw = held * np.diff(trials.starts).max() + len(trials.subjects) * len(fit.model.hierarchy.coefficients)
    check_memory(whole_number("draws", draws, 2) * float(each_draw), "The latent values", "Ask for fewer `draws`.")
    theta = fit.coefficients(draws)
    if not 0 < ci_prob < 1:
        raise InputError(f"`ci_prob` must lie between 0 and 1, such as 0.95, not at {ci_prob!r}.")
    tails = [(1 - ci_prob) / 2, (1 + ci_prob) / 2]
    columns: dict[str, Floats] = {}
    for subjects, run in chunks(trials, draws):
        names = []
        for name, values in _quantities(fit.model, theta, subjects, run):
            summaries = values.mean(axis=0), values.std(axis=0, ddof=1), *_quantiles(values, tails)
            for suffix, summary in zip(_SUFFIXES, summaries, strict=True):
                if (column := name + suffix) in names:
                    raise InputError(f"Two columns would be named {column!r}. Rename that response or state.")
                if column not in columns:
                    columns[column] = np.full(len(trials.table), np.nan)
                columns[column][trials.row[run]] = summary
                names.append(column)
    table = pd.DataFrame(columns, trials.table.index)
    table.attrs["status"] = fit.status
    return table


def _quantiles(values: Floats, tails: list[float]) -> Floats:
    # A vectorised sort is several times faster than the partitions that np.quantile would make.
    ordered = np.sort(np.ascontiguousarray(values.T))
    below, share = np.divmod(np.multiply(tails, len(values) - 1), 1)
    return (ordered[:, below.astype(int)] * (1 - share) + ordered[:, np.ceil(below + share).astype(int)] * share).T


def _quantities(model: Model, theta: Floats, subjects: slice, run: slice) -> Iterator[tuple[str, Floats]]:
    """Each quantity's name and values (draw, trial), taken back from the chosen-first order to the responses'."""
    trials, likelihood, graph = model.trials, model.likelihood, model.likelihood.model
    responses, scale, size = trials.responses, trials.reward_scale, graph.n_options
    states, choice, offered = likelihood.states(theta, subjects), trials.choice[run], trials.option[run] >= 0
    position, each = (np.arange(size) - np.maximum(choice, 0)[:, None]) % size, np.arange(len(choice))

    before = dict(states)
    for trace in ("q", *graph.traces):
        stacked = np.stack([states[State(trace, k).name] for k in range(size)], axis=-1)
        before |= {State(trace, k).name: stacked[:, each, position[:, k]] for k in range(size)}

    def by_response(trace: str, unit: float) -> Iterator[tuple[str, Floats]]:
        for k, response in enumerate(responses):
            yield f"{trace}_{response}", np.where(offered[:, k], before[State(trace, k).name] * unit, np.nan)
        yield f"{trace}_chosen", np.where(choice >= 0, states[State(trace, 0).name] * unit, np.nan)

    yield from by_response("q", scale)
    yield "prediction_error", (trials.reward[run][each, choice] - states["q_0"]) * scale
    if trials.full_feedback:
        for k, response in enumerate(responses):
            yield f"prediction_error_{response}", (trials.reward[run, k] - before[State("q", k).name]) * scale

    first = {f"first_{k}": float(k == 0) for k in range(size)}
    drifts = on_arrays(graph, "drifts")(before, first, likelihood.parameters(theta, run))
    for own, drift in zip(graph.accumulators, drifts, strict=True):
        name = "_vs_".join(responses[k] for k in (own if size > 2 else own[:1]))
        whole = graph.decision.process == "diffusion"
        yield "drift" if whole else f"drift_{name}", np.where(offered[:, own].all(axis=1), drift, np.nan)

    for trace in graph.rule.traces:
        yield from by_response(trace, 1.0)
    for trace in graph.rule.shared:
        yield trace, states[State(trace, None).name]

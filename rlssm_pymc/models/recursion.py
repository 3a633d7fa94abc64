"""The learning recursion as one `pytensor.scan` over lanes, feeding the density Op."""

from typing import Any, NamedTuple

import numpy as np
import pytensor
import pytensor.tensor as pt
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from rlssm_pymc.models.parameters import Tensor
from rlssm_pymc.models.trial import Tensors, TrialModel


class Lanes(NamedTuple):
    """Trials laid out as steps × lanes, so that the trials of one step never share a state.

    `trial` is the trial in each cell, and `cell` each trial's place in the flattened grid. `slot` is where a
    cell keeps the state of each position and, last, its subject's. Padding writes to the spare slot 0.
    """

    trial: Any
    cell: Any
    slot: Any


def find_lanes(option: NDArray[np.int64], subject: NDArray[np.int64], shared_state: bool) -> Lanes:
    """Options that never meet learn apart. Short runs of them follow one another in a lane, to limit padding."""
    n_trials, n_options = option.shape
    if shared_state:
        run = subject
    else:
        anchor = option.max(axis=1)
        met = option >= 0
        meetings = coo_array(
            (np.ones(met.sum(), bool), (np.repeat(anchor, n_options)[met.ravel()], option[met])),
            shape=(option.max() + 1,) * 2,
        )
        run = connected_components(meetings, directed=False)[1][anchor]
    lengths = np.bincount(run)
    n_steps = int(lengths.max())
    start, end = np.empty(len(lengths), int), 0
    for index in np.argsort(-lengths, kind="stable"):
        if end % n_steps + lengths[index] > n_steps:
            end += -end % n_steps
        start[index], end = end, end + lengths[index]
    n_lanes = -(-end // n_steps)

    order = np.argsort(run, kind="stable")
    place = np.empty(n_trials, int)
    place[order] = np.arange(n_trials) + np.repeat(start - (np.cumsum(lengths) - lengths), lengths)
    cell = place % n_steps * n_lanes + place // n_steps
    trial = np.zeros(n_steps * n_lanes, int)
    slot = np.zeros((n_steps * n_lanes, n_options + 1), int)
    trial[cell], slot[cell] = np.arange(n_trials), 1 + np.column_stack([option, subject])
    return Lanes(trial.reshape(n_steps, n_lanes), cell, slot.reshape(n_steps, n_lanes, -1))


def states_before(model: TrialModel, lanes: Lanes, inputs: Tensors, parameters: Tensors) -> dict[str, Tensor]:
    """Every state before every trial. Inputs and parameters have one value per trial."""
    traces = list(dict.fromkeys(state.trace for state in model.states))

    def step(trial: Tensor, slot: Tensor, *rest: Tensor) -> list[Tensor]:
        arrays = iter(rest)
        tables = {trace: next(arrays) for trace in traces}
        now, values = ({name: next(arrays)[trial] for name in group} for group in (inputs, parameters))
        slots = {s: slot[:, -1 if s.position is None else s.position] for s in model.states}
        before = model.recall({s.name: tables[s.trace][slots[s]] for s in model.states}, now, values)
        after = before | model.learn(before, now, values)
        for state in model.states:
            tables[state.trace] = tables[state.trace][slots[state]].set(after[state.name])
        return [*tables.values(), *before.values()]

    outputs = pytensor.scan(
        step,
        sequences=[lanes.trial, lanes.slot],
        outputs_info=[pt.zeros(lanes.slot.max() + 1) for _ in traces] + [None] * len(model.states),
        non_sequences=[*inputs.values(), *parameters.values()],
        return_updates=False,
        name="learning",
    )
    return {s.name: grid.ravel()[lanes.cell] for s, grid in zip(model.states, outputs[len(traces) :], strict=True)}


def drift_graph(model: TrialModel, lanes: Lanes, inputs: Tensors, parameters: Tensors) -> Tensor:
    """The drifts, as accumulators × trials."""
    drifts = model.drifts(states_before(model, lanes, inputs, parameters), inputs, parameters)
    return pt.stack([drift + pt.zeros_like(inputs["scored"]) for drift in drifts])


def log_likelihood_graph(model: TrialModel, lanes: Lanes, inputs: Tensors, parameters: Tensors) -> Tensor:
    """Each trial's log-likelihood, and 0 where it has no term."""
    groups = states_before(model, lanes, inputs, parameters), inputs, parameters
    terms = pt.where(inputs["scored"], model.log_likelihood(*groups, miss=False), 0.0)
    if not model.censored:
        return terms
    missed = inputs["missed"].nonzero()[0]
    at_misses = ({name: column[missed] for name, column in group.items()} for group in groups)
    return terms[missed].set(model.log_likelihood(*at_misses, miss=True))

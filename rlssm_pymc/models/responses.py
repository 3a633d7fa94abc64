"""Drawing responses from a trial's graph, for simulation and for PyMC's predictive sampling."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt
from numpy.typing import NDArray

from rlssm_pymc.models.fusion.packing import Floats
from rlssm_pymc.models.inputs import chosen_first
from rlssm_pymc.models.likelihood import ON_NUMPY, Likelihood
from rlssm_pymc.models.trial import LAPSE_WAIT, TrialModel

type Values = Mapping[str, Any]

_EDGE = 1e-9


@lru_cache(maxsize=256)
def on_arrays(model: TrialModel, method: str) -> Callable[[Values, Values, Values], Any]:
    """A `TrialModel` method of (states, inputs, parameters) as a function of arrays that broadcast."""
    groups = model.placeholders()
    graph = getattr(model, method)(*groups)
    outputs = [pt.as_tensor(output) for output in (graph.values() if isinstance(graph, dict) else graph)]
    used = set(pytensor.graph.traversal.ancestors(outputs))
    needed = [(k, name) for k, group in enumerate(groups) for name, symbol in group.items() if symbol in used]
    function = pytensor.function([groups[k][name] for k, name in needed], outputs, mode=ON_NUMPY)

    def evaluate(*given: Values) -> Any:
        shape = np.broadcast_shapes(*(np.shape(value) for group in given for value in group.values()))
        with np.errstate(all="ignore"):
            flat = function(*(np.broadcast_to(given[k][name], shape).astype(float).ravel() for k, name in needed))
        results = [result.reshape(shape) if result.ndim else np.broadcast_to(result, shape) for result in flat]
        return dict(zip(graph, results, strict=True)) if isinstance(graph, dict) else results

    return evaluate


def draw_responses(
    model: TrialModel,
    before: Values,
    inputs: Values,
    parameters: Values,
    deadline: float | None,
    rng: np.random.Generator,
) -> tuple[NDArray[np.int64], Floats]:
    """The position of each trial's response and its time; -1 and NaN for a miss. Soft-max's times are NaN."""
    # Far out in a prior's tails, a share rounds to 0 or 1, which would put the start on a boundary.
    inside = {name: np.clip(parameters[name], _EDGE, 1 - _EDGE) for name in ("z", "sz") if name in parameters}
    arguments = on_arrays(model, "density_arguments")(before, inputs, {**parameters, **inside})
    shape = arguments[0].shape
    offered = np.stack([np.broadcast_to(inputs[f"offered_{k}"], shape) for k in range(model.n_options)], -1) > 0
    if model.decision.models_time:
        position, time = model.density().draw(rng, *arguments)
        time = time + parameters["t0"]
    else:
        utility = np.stack(arguments, -1) + rng.gumbel(size=offered.shape)
        position, time = np.where(offered, utility, -np.inf).argmax(-1), np.full(shape, np.nan)

    lapsed = rng.random(shape) < parameters["lapse"]
    position[lapsed] = (offered[lapsed] * (1 + rng.random((lapsed.sum(), model.n_options)))).argmax(-1)
    if not model.decision.models_time:
        return position, time
    time[lapsed] = rng.exponential(LAPSE_WAIT, lapsed.sum())
    missed = (position < 0) | (time > (deadline or np.inf))
    return np.where(missed, -1, position), np.where(missed, np.nan, time)


def draw_from_history(
    likelihood: Likelihood, theta: Floats, rng: np.random.Generator, subjects: slice = slice(None)
) -> tuple[NDArray[np.int64], Floats]:
    """New choices and times for a run of subjects, from the values that their observed history gives."""
    trials = likelihood.hierarchy.trials
    first, stop, _ = subjects.indices(len(trials.subjects))
    run = slice(trials.starts[first], trials.starts[stop])
    inputs = {name: column[run] for name, column in likelihood.inputs.items()}
    before, parameters = likelihood.states(theta, subjects), likelihood.parameters(theta, run)
    position, time = draw_responses(likelihood.model, before, inputs, parameters, trials.deadline, rng)
    order = chosen_first(trials.choice[run], len(trials.responses))
    return np.where(position < 0, -1, order[np.arange(len(order)), position]), time

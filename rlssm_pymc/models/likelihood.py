"""A model's likelihood on its trials: as a graph for PyMC, and compiled for the samplers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt
from numpy.typing import NDArray
from pytensor.compile.mode import Mode
from pytensor.graph.rewriting.db import RewriteDatabaseQuery
from pytensor.link.vm import VMLinker

from rlssm_pymc.models.fusion import packing
from rlssm_pymc.models.fusion.loop import POINTWISE, Loop, Transforms, build_loop
from rlssm_pymc.models.fusion.ops import Fusable
from rlssm_pymc.models.fusion.packing import Floats, Packed
from rlssm_pymc.models.hierarchy import Hierarchy
from rlssm_pymc.models.inputs import Arrays, trial_inputs
from rlssm_pymc.models.parameters import Tensor
from rlssm_pymc.models.recursion import Lanes, find_lanes, log_likelihood_graph
from rlssm_pymc.models.trial import TrialModel

# Runs a graph on NumPy at once, with nothing to compile. The scan then keeps only the last step's tables.
ON_NUMPY = Mode(
    VMLinker(use_cloop=False, c_thunks=False), RewriteDatabaseQuery(include=["merge", "scan_reduce_trace_no_prealloc"])
)


@dataclass(frozen=True, eq=False)
class Likelihood:
    """`theta` always holds coefficients on the link scale, with the last axes (subject, coefficient).

    `constants` are the parameters in use that are not free, with ``q0`` divided by the reward scale.
    """

    model: TrialModel
    hierarchy: Hierarchy
    constants: Mapping[str, float]

    @cached_property
    def _observed(self) -> tuple[Arrays, NDArray[np.int64]]:
        return trial_inputs(self.hierarchy.trials, self.model.decision.models_time)

    @property
    def inputs(self) -> Arrays:
        return self._observed[0]

    @cached_property
    def has_term(self) -> NDArray[np.bool_]:
        """Which trials are scored, as a response or as a miss."""
        return (self.inputs["scored"] + self.inputs["missed"]) > 0

    @cached_property
    def columns(self) -> dict[str, list[Floats]]:
        """The trial-wise columns of each free parameter's formula."""
        return {name: p.columns(p.design.observed) for name, p in self.hierarchy.free.items()}

    @cached_property
    def lanes(self) -> Lanes:
        return find_lanes(self._observed[1], self.hierarchy.trials.subject, bool(self.model.rule.shared))

    @property
    def transforms(self) -> Transforms:
        return tuple((name, free.transform) for name, free in self.hierarchy.free.items())

    @property
    def loop(self) -> Loop:
        return build_loop(self.model, self.transforms)

    @cached_property
    def _arrays(self) -> Packed:
        formulas = {f"{name}:{j}": x for name, columns in self.columns.items() for j, x in enumerate(columns)}
        starts = self.hierarchy.trials.starts
        return packing.pack(self.loop, starts, self.inputs | formulas, self._observed[1], self.constants)

    def packed(self) -> Packed:
        """For `packing.evaluate`, from numba code. Each thread needs its own."""
        return packing.with_address(self.loop, self._arrays.for_new_thread())

    def parameters(self, theta: Any, trials: slice = slice(None)) -> dict[str, Any]:
        """Every parameter in use, inside the model's units, with the trials on the last axis."""
        subject = self.hierarchy.trials.subject[trials]
        return dict(self.constants) | {
            name: self.hierarchy.free[name].transform(
                [coefficient[..., subject] for coefficient in own], [x[trials] for x in self.columns[name]]
            )
            if self.columns[name]
            else self.hierarchy.free[name].transform(own, [])[..., subject]
            for name, own in self.hierarchy.split(theta).items()
        }

    def by_subject(self, theta: Floats) -> tuple[Floats, Floats]:
        """Each subject's log-likelihood and its gradient."""
        flat = np.array(theta, float, order="C").reshape(-1, *self._shape)
        values, gradient = np.empty(flat.shape[:2]), np.empty_like(flat)
        packing.evaluate_all(self.packed(), flat, values, gradient)
        return values.reshape(theta.shape[:-1]), gradient.reshape(theta.shape)

    def values(self, theta: Floats) -> Floats:
        """Each subject's log-likelihood alone, which is cheaper."""
        flat = np.array(theta, float, order="C").reshape(-1, *self._shape)
        values = np.empty(flat.shape[:2])
        packing.evaluate_all(self.packed(), flat, values, np.empty((*values.shape, 0)))
        return values.reshape(theta.shape[:-1])

    def pointwise(self, theta: Floats, subjects: slice = slice(None)) -> Floats:
        """The log-likelihood of each trial of a run of subjects, and 0 where it has no term."""
        return self._rows(theta, [POINTWISE], subjects)[0]

    def states(self, theta: Floats, subjects: slice = slice(None)) -> dict[str, Floats]:
        """The states before each trial of a run of subjects, with the chosen option first, as in `inputs`."""
        names = [state.name for state in self.model.states]
        return dict(zip(names, self._rows(theta, names, subjects), strict=True))

    @property
    def _shape(self) -> tuple[int, int]:
        return len(self.hierarchy.trials.subjects), len(self.hierarchy.coefficients)

    def _rows(self, theta: Floats, names: Sequence[str], subjects: slice) -> Floats:
        starts = self.hierarchy.trials.starts
        first, stop, _ = subjects.indices(len(starts) - 1)
        own = np.array(theta.reshape(-1, *self._shape)[:, first:stop], float, order="C")
        out = np.empty((len(names), len(own), starts[stop] - starts[first]))
        rows = np.array([self.loop.rows.index(name) for name in names])
        packing.collect_rows(self.packed(), first, starts, own, rows, out)
        return out.reshape(len(names), *theta.shape[:-2], -1)

    def scan_graph(self, theta: Tensor) -> Tensor:
        """Each trial's log-likelihood: the scan, feeding the density Op."""
        subject = _shared(self.hierarchy.trials.subject, "subject")
        parameters = {name: pt.full(subject.shape, _shared(value, name)) for name, value in self.constants.items()}
        for name, own in self.hierarchy.split(theta).items():
            columns = [_shared(x.astype(float), f"{name}_{j}") for j, x in enumerate(self.columns[name])]
            parameters[name] = self.hierarchy.free[name].transform([c[subject] for c in own], columns)
        lanes = Lanes(*(_shared(array, f"lane_{name}") for name, array in self.lanes._asdict().items()))
        inputs = {name: _shared(column, name) for name, column in self.inputs.items()}
        return log_likelihood_graph(self.model, lanes, inputs, parameters)

    def graph(self, theta: Tensor) -> Tensor:
        """The scan's graph, marked so that compiling it gives the fused loop."""
        arrays = {"starts": self.hierarchy.trials.starts} | {
            f"packed_{name}": array for name, array in self._arrays._asdict().items() if name != "address"
        }
        shared = [_shared(array, name) for name, array in arrays.items()]
        return Fusable(self.model, self.transforms)(self.scan_graph(theta), theta, *shared)

    def run_scan(self, model: TrialModel, parameters: Mapping[str, Floats]) -> Floats:
        """Each trial's log-likelihood under `model`, at parameters that have one value per trial."""
        function = scan_function(log_likelihood_graph, model, tuple(self.inputs))
        with np.errstate(all="ignore"):
            return function(*self.lanes, *self.inputs.values(), *(parameters[name] for name in model.names))


def _shared(value: Any, name: str) -> Tensor:
    """Data as a shared variable: constants would enter the key of the compiled code."""
    return pytensor.shared(np.asarray(value), f"rlssm_{name}", borrow=True)


@lru_cache(maxsize=64)
def scan_function(graph: Callable[..., Tensor], model: TrialModel, input_names: tuple[str, ...]) -> Any:
    """A graph on the scan as a function of arrays: the lanes, the inputs and then the parameters."""
    lanes = Lanes(pt.lmatrix(), pt.lvector(), pt.ltensor3())
    inputs, parameters = ({name: pt.dvector(name) for name in names} for names in (input_names, model.names))
    result = graph(model, lanes, inputs, parameters)
    arguments = [*lanes, *inputs.values(), *parameters.values()]
    with pytensor.config.change_flags(cxx=""):  # the scan's inner graph ignores the mode, and would call g++
        return pytensor.function(arguments, result, mode=ON_NUMPY, on_unused_input="ignore")

"""The Ops and the rewrite that put the generated loop in the place of the scan and the density Op."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.compile import optdb
from pytensor.gradient import DisconnectedType, disconnected_type
from pytensor.graph import Apply, Op, node_rewriter
from pytensor.graph.rewriting.basic import dfs_rewriter
from pytensor.link.numba.dispatch.basic import register_funcify_and_cache_key

from rlssm_pymc.compiled import kernel
from rlssm_pymc.models.fusion.loop import POINTWISE, Transforms, build_loop
from rlssm_pymc.models.fusion.packing import Floats, copy_row
from rlssm_pymc.models.trial import TrialModel


class _LoopOp(Op):
    """Inputs: coefficients (subject, all), the trials' starts, and the arrays of a `Packed`."""

    __props__ = ("model", "transforms")

    def __init__(self, model: TrialModel, transforms: Transforms) -> None:
        self.model, self.transforms = model, transforms

    def __str__(self) -> str:
        return type(self).__name__

    @property
    def function(self) -> Any:
        raise NotImplementedError

    def perform(self, node: Apply, inputs: Sequence[Any], outputs: Any) -> None:
        results = self.function(*inputs)
        for output, result in zip(outputs, results if len(outputs) > 1 else [results], strict=True):
            output[0] = result

    def do_constant_folding(self, fgraph: Any, node: Apply) -> bool:
        return False


@register_funcify_and_cache_key(_LoopOp)
def _funcify(op: _LoopOp, node: Apply, **kwargs: Any) -> tuple[Any, str]:
    return op.function, op.function.key


class FusedLoop(_LoopOp):
    """Each trial's log-likelihood, and the gradient of each subject's sum."""

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(self, list(inputs), [pt.dvector(), inputs[0].type()])

    @property
    def function(self) -> Any:
        return _drivers(self.model, self.transforms)[0]

    def infer_shape(self, node: Apply, shapes: Sequence[Any]) -> list[Any]:
        return [(node.inputs[1][-1],), shapes[0]]

    def pullback(self, inputs: Sequence[Any], outputs: Sequence[Any], cotangents: Sequence[Any]) -> list[Any]:
        if not isinstance(cotangents[1].type, DisconnectedType):
            raise NotImplementedError("The likelihood has no second derivatives.")
        gradient = WeightedGradient(self.model, self.transforms)(cotangents[0], outputs[1], *inputs)
        return [gradient] + [disconnected_type() for _ in inputs[1:]]

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[index == 0] * 2 for index in range(len(node.inputs))]


class WeightedGradient(_LoopOp):
    """The gradient of a weighted sum of trials. It takes the weights and the plain sum's gradient first."""

    def make_node(self, weights: Any, *inputs: Any) -> Apply:
        return Apply(self, [pt.as_tensor(weights).astype("float64"), *inputs], [inputs[0].type()])

    @property
    def function(self) -> Any:
        return _drivers(self.model, self.transforms)[1]

    def infer_shape(self, node: Apply, shapes: Sequence[Any]) -> list[Any]:
        return [shapes[1]]


class Fusable(_LoopOp):
    """Passes on its first input, the scan's graph, and keeps at hand what the loop needs to replace it."""

    view_map = {0: [0]}  # noqa: RUF012

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(self, list(inputs), [inputs[0].type()])

    def perform(self, node: Apply, inputs: Sequence[Any], outputs: Any) -> None:
        outputs[0][0] = inputs[0]

    def infer_shape(self, node: Apply, shapes: Sequence[Any]) -> list[Any]:
        return [(node.inputs[2][-1],)]

    def pullback(self, inputs: Sequence[Any], outputs: Sequence[Any], cotangents: Sequence[Any]) -> list[Any]:
        loop = FusedLoop(self.model, self.transforms)
        return [
            disconnected_type(),
            *loop.pullback(inputs[1:], loop(*inputs[1:]), [*cotangents, disconnected_type()]),
        ]

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[index == 1] for index in range(len(node.inputs))]


@node_rewriter([Fusable])
def fuse_scan(fgraph: Any, node: Apply) -> list[Any]:
    return [FusedLoop(node.op.model, node.op.transforms)(*node.inputs[1:])[0]]


# Ahead of all other rewrites, which then need not work through the scan.
optdb.register("rlssm_fuse_scan", dfs_rewriter(fuse_scan), "fast_run", position=-1)


@kernel
def _count_not_one(weights: Floats) -> int:
    count = 0
    for i in range(len(weights)):
        count += weights[i] != 1.0
    return count


@cache
def _drivers(model: TrialModel, transforms: Transforms) -> tuple[Any, Any]:
    loop = build_loop(model, transforms)
    function, pointwise, n_columns = loop.function, loop.rows.index(POINTWISE), len(loop.columns)
    weighted = tuple(index for index, name in enumerate(loop.columns) if name in ("scored", "missed"))

    @kernel
    def fused(theta: Floats, starts: Any, padded: Any, data: Any, slots: Any, constants: Any, work: Any) -> Any:
        theta, work = np.ascontiguousarray(theta), np.zeros(len(work))
        arrays = np.ascontiguousarray(padded), np.ascontiguousarray(data), np.ascontiguousarray(slots)
        constants = np.ascontiguousarray(constants)
        terms, gradient = np.empty(starts[-1]), np.empty(theta.shape)
        for s in range(len(theta)):
            function(theta[s], gradient[s], s, arrays[0], arrays[1], arrays[2], constants, work)
            copy_row(work, pointwise, padded[s + 1] - padded[s], terms[starts[s] : starts[s + 1]])
        return terms, gradient

    @kernel
    def weighted_gradient(
        weights: Floats,
        plain: Floats,
        theta: Floats,
        starts: Any,
        padded: Any,
        data: Any,
        slots: Any,
        constants: Any,
        work: Any,
    ) -> Floats:
        scaled = data[:0].copy()  # stays empty in the usual case, where every trial with a term has weight 1
        for s in range(len(theta)):
            own = weights[starts[s] : starts[s + 1]]
            for i in range(len(own) if _count_not_one(own) else 0):
                for column in weighted:
                    at = padded[s] * n_columns + column * (padded[s + 1] - padded[s]) + i
                    if own[i] != 1.0 and data[at] != 0.0:
                        scaled = scaled if len(scaled) else data.copy()
                        scaled[at] *= own[i]
        return fused(theta, starts, padded, scaled, slots, constants, work)[1] if len(scaled) else plain.copy()

    return fused, weighted_gradient

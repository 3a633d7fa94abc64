"""The base of every first-passage Op: a compiled kernel gives a log-density and all its partial derivatives."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import pytensor.tensor as pt
from numba import njit
from pytensor.gradient import DisconnectedType
from pytensor.graph import Apply, Op
from pytensor.graph.replace import _vectorize_node
from pytensor.link.numba.cache import compile_numba_function_src
from pytensor.link.numba.dispatch.basic import register_funcify_and_cache_key

from rlssm_pymc.compiled import digest, kernel
from rlssm_pymc.errors import InputError

BLOCK = 128

# A decision time of a picosecond or less counts as zero, which keeps its inverse powers finite.
MIN_TIME = 1e-12

_SHAPES_DIFFER = "The arguments of a density differ in shape. To broadcast one, give it a static length of 1."


class Density(Op):
    """The log-density of response 0 at a decision time, or with `survival` log P(no response by then).

    Calling the Op broadcasts its arguments, which `inputs` names, and returns the log-density. The node's
    other outputs are the partial derivatives, one for each input.

    Attributes
    ----------
    inputs : tuple of str
        The names of the n arguments. The first is the decision time `t`.
    kernel : numba function
        `kernel(block, count)` works on a flat float64 array of `n_rows` rows of length `BLOCK`, and scores
        the first `count` columns. It reads the inputs from rows 0 to n − 1, and writes `log_scale` to row n,
        `factor` to row n + 1 and the log-density's partial derivatives to the next n rows. The density is
        exp(log_scale) · factor. Where it is 0, so is `factor`, and all else is finite. Further rows are
        scratch space, and so are the output columns from `count` up to the next multiple of 8.
    n_rows : int
        The number of rows that the kernel needs.
    """

    default_output = 0
    inputs: tuple[str, ...]
    survival: bool
    n_scratch_rows = 0

    @property
    def kernel(self) -> Any:
        raise NotImplementedError

    @property
    def n_rows(self) -> int:
        return 2 * len(self.inputs) + 2 + self.n_scratch_rows

    def evaluate(self, *arguments: Any) -> np.ndarray:
        """The log-density and then each partial derivative, along a new first axis, from NumPy arguments."""
        self._check_count(arguments, self.inputs)
        columns = np.array(np.broadcast_arrays(*arguments), dtype=float, order="C")
        results = _on_columns(self)(columns.reshape(len(columns), -1))
        return results.reshape(len(results), *columns.shape[1:])

    def draw(self, rng: np.random.Generator, *parameters: Any) -> tuple[np.ndarray, np.ndarray]:
        """Draw one trial for each element of the broadcast parameters.

        Parameters
        ----------
        rng : numpy.random.Generator
        *parameters : array_like
            The Op's inputs without `t`.

        Returns
        -------
        response : ndarray of int
            The index in the Op's order, or −1 where nothing ever finishes.
        time : ndarray of float
            The decision time, or infinity where nothing ever finishes.
        """
        self._check_count(parameters, self.inputs[1:])
        arrays = np.broadcast_arrays(*(np.asarray(x, dtype=float) for x in parameters))
        named = dict(zip(self.inputs[1:], (x.ravel() for x in arrays), strict=True))
        for name, values in named.items():
            if not np.isfinite(values).all():
                raise InputError(f"Cannot draw from {self}: {name} has missing or infinite values.")
        for rule, holds in self.constraints(named).items():
            if not np.all(holds):
                raise InputError(f"Cannot draw from {self}: it needs {rule}.")
        response, time = self._draw(rng, named)
        return response.reshape(arrays[0].shape), time.reshape(arrays[0].shape)

    def _draw(self, rng: np.random.Generator, named: dict[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        raise NotImplementedError

    def constraints(self, named: dict[str, Any]) -> dict[str, Any]:
        """Whether each rule for valid parameters holds, on arrays or tensors. The kernel assumes them all."""
        return {"a > 0": named["a"] > 0}

    def _check_count(self, given: Sequence[Any], names: Sequence[str]) -> None:
        if len(given) != len(names):
            raise InputError(f"{self} takes {len(names)} arguments ({', '.join(names)}), not {len(given)}.")

    def make_node(self, *arguments: Any) -> Apply:
        self._check_count(arguments, self.inputs)
        tensors = [pt.as_tensor(x).astype("float64") for x in arguments]
        if len({x.type.broadcastable for x in tensors}) > 1:
            tensors = list(pt.broadcast_arrays(*tensors))
        return Apply(self, tensors, [tensors[0].type() for _ in range(len(tensors) + 1)])

    def perform(self, node: Apply, inputs: Sequence[np.ndarray], outputs: Any) -> None:
        if len({x.shape for x in inputs}) > 1:
            raise ValueError(_SHAPES_DIFFER)
        for output, result in zip(outputs, self.evaluate(*inputs), strict=True):
            output[0] = np.asarray(result)

    def infer_shape(self, node: Apply, shapes: Sequence[Any]) -> list[Any]:
        return [shapes[0]] * len(node.outputs)

    def pullback(self, inputs: Sequence[Any], outputs: Sequence[Any], cotangents: Sequence[Any]) -> list[Any]:
        if not all(isinstance(cotangent.type, DisconnectedType) for cotangent in cotangents[1:]):
            raise NotImplementedError(f"{self} has no second derivatives.")
        return [cotangents[0] * partial for partial in outputs[1:]]


@cache
def _on_columns(op: Density) -> Any:
    """Compile a function from a matrix with a row for each input to one with a row for each output."""
    score, n, n_rows = op.kernel, len(op.inputs), op.n_rows

    def on_columns(columns: np.ndarray) -> np.ndarray:
        size = columns.shape[1]
        results = np.empty((n + 1, size))
        block = np.ones(n_rows * BLOCK)
        for start in range(0, size, BLOCK):
            count = min(BLOCK, size - start)
            for row in range(n):
                for i in range(count):
                    block[row * BLOCK + i] = columns[row, start + i]
            score(block, count)
            for i in range(count):
                results[0, start + i] = block[n * BLOCK + i] + np.log(block[(n + 1) * BLOCK + i])
            for row in range(1, n + 1):
                for i in range(count):
                    results[row, start + i] = block[(n + 1 + row) * BLOCK + i]
        return results

    return kernel(on_columns)


@register_funcify_and_cache_key(Density)
def _funcify(op: Density, node: Apply, **kwargs: Any) -> tuple[Any, str]:
    # The arguments may differ in layout, so numba cannot loop over them: write each one out.
    names = [f"x{i}" for i in range(len(op.inputs))]
    source = f"""
def density({", ".join(names)}):
    if {" or ".join(f"{name}.shape != x0.shape" for name in names[1:])}:
        raise ValueError({_SHAPES_DIFFER!r})
    columns = np.empty(({len(names)}, x0.size))
    {"; ".join(f"fill(columns[{i}], {name})" for i, name in enumerate(names))}
    results = on_columns(columns)
    return {", ".join(f"results[{i}].reshape(x0.shape)" for i in range(len(names) + 1))}
"""
    on_columns = _on_columns(op)
    function = compile_numba_function_src(source, "density", {"np": np, "on_columns": on_columns, "fill": _fill})
    return njit(function), digest(on_columns.key)


@kernel
def _fill(row: np.ndarray, values: np.ndarray) -> None:
    for i, value in enumerate(values.ravel()):
        row[i] = value


@_vectorize_node.register(Density)
def _vectorize(op: Density, node: Apply, *batched: Any) -> Sequence[Any]:
    return op.make_node(*batched).outputs

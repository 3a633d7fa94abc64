"""One subject's log-likelihood and gradient as a single generated function.

It runs the scan's step forward, scores eight trials at a time, and runs the step's derivative backward. All
that it touches stays in the processor's cache.
"""

from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pytensor.scalar as ps
import pytensor.tensor as pt
from pytensor.graph import Variable
from pytensor.graph.traversal import ancestors

from rlssm_pymc.custom_ops import BLOCK, Density
from rlssm_pymc.custom_ops.packs import WIDTH
from rlssm_pymc.models.fusion.source import Scope, Source
from rlssm_pymc.models.hierarchy import Transform
from rlssm_pymc.models.trial import State, Symbols, TrialModel

type Transforms = tuple[tuple[str, Transform], ...]

POINTWISE = "log_likelihood"
_SPILL = 4 * WIDTH


class Loop(NamedTuple):
    """`function(theta, gradient, subject, starts, data, slots, constants, work)` and what it reads.

    An empty `gradient` asks for the value alone.
    A subject's part of `data` holds the `columns` one after another, each padded to whole packs. `work` starts
    as zeros: `scratch` numbers, then `per_slot` for each slot, and the `rows` counted back from its end.
    """

    function: Any
    columns: tuple[str, ...]
    constants: tuple[str, ...]
    rows: tuple[str, ...]
    scratch: int
    per_slot: int


@lru_cache(maxsize=64)
def build_loop(model: TrialModel, transforms: Transforms) -> Loop:
    """`transforms` are the free parameters, in the order of their coefficients; the others are constants."""
    return _Writer(model, dict(transforms)).loop()


def _gradients(seeds: Iterable[tuple[Variable, Variable]], wrt: Mapping[Any, Variable]) -> dict[Any, Variable]:
    """The pullback of (output, cotangent) pairs, for those of `wrt` that they depend on."""
    cost = pt.add(*(output * cotangent for output, cotangent in seeds))
    found = pt.grad(cost, list(wrt.values()), disconnected_inputs="ignore", return_disconnected="none")
    return {name: gradient for name, gradient in zip(wrt, found, strict=True) if gradient is not None}


class _Writer:
    def __init__(self, model: TrialModel, free: Mapping[str, Transform]) -> None:
        self.model, self.free = model, free
        self.source = Source("log_likelihood", "theta, gradient, subject, starts, data, slots, constants, work")
        self.source.namespace["unsigned"] = np.uintp
        self.inputs, self.carried = Symbols(pt.dscalar), Symbols(pt.dscalar)
        self.parameters = {name: pt.dscalar(name) for name in model.names}
        self.estimated = {name: self.parameters[name] for name in free}
        self.by_trial = [name for name, transform in free.items() if transform.n_columns]
        self.constants = [name for name in model.names if name not in free]
        self.states = {state.name: pt.dscalar(state.name) for state in model.states}
        self.traces = list(dict.fromkeys(state.trace for state in model.states))
        self.misses = [False, True] if model.censored else [False]
        rows = [model.density(survival=miss).n_rows for miss in self.misses if model.decision.models_time]
        self.spill = BLOCK * max(rows, default=0)
        self.columns: dict[str, int] = {}
        self.rows: dict[str, int] = {}
        self.theta: dict[Variable, int] = {}
        self.transformed = {name: self._transformed(name) for name in free}

    def _transformed(self, name: str) -> tuple[Variable, dict[int, Variable]]:
        transform = self.free[name]
        count = transform.intercept + transform.n_columns
        own = {len(self.theta) + j: pt.dscalar() for j in range(count)}
        self.theta |= {symbol: index for index, symbol in own.items()}
        return transform(list(own.values()), [self.inputs[f"{name}:{j}"] for j in range(transform.n_columns)]), own

    def loop(self) -> Loop:
        add = self.source.add
        add(1, "first = starts[subject]")
        add(1, "n = starts[subject + 1] - first")
        add(1, "origin, end = first * (len(data) // starts[-1]), len(work)")
        add(1, "sum_terms = full(0.0)")
        self._parameters()
        before = self.model.recall(self.states, self.inputs, self.parameters)
        after = self.model.learn(before, self.inputs, self.parameters)
        self._forward(before, after)
        for miss in self.misses:
            self._score(miss)
        add(1, "if len(gradient) == 0: return total(sum_terms)")
        self._backward(before, before | after)
        self._coefficient_gradients()
        add(1, "return total(sum_terms)")
        layout = tuple(self.columns), tuple(self.constants), tuple(self.rows)
        return Loop(self.source.compile(), *layout, self.spill + _SPILL, 2 * len(self.traces))

    def _column(self, name: str) -> str:
        return f"origin + {self.columns.setdefault(name, len(self.columns))} * n + i"

    def _row(self, name: str) -> str:
        return f"end - {self.rows.setdefault(name, len(self.rows)) + 1} * n + i"

    def _table(self, state: State, *, adjoint: bool = False) -> str:
        slot = (
            "0"
            if state.position is None
            else f"slots[unsigned((first + i) * {self.model.n_options} + {state.position})]"
        )
        offset = self.spill + _SPILL + 2 * self.traces.index(state.trace) + adjoint
        return f"work[unsigned({offset} + {2 * len(self.traces)} * {slot})]"

    def _scope(self, depth: int, packed: bool, special: Callable[[Variable], str | None] | None = None) -> Scope:
        def read(array: str, index: str) -> str:
            return f"load({array}, {index})" if packed else f"{array}[unsigned({index})]"

        def lookup(variable: Variable) -> str | None:
            name = variable.name or ""
            if special and (expression := special(variable)):
                return expression
            if variable in self.theta:
                return f"theta_{self.theta[variable]}"
            if variable is self.inputs.get(name):
                return read("data", self._column(name))
            if variable is self.parameters.get(name):
                return read("work", self._row(f"p:{name}")) if name in self.by_trial else f"p_{name}"
            if variable is self.states.get(name) or variable is self.carried.get(name):
                return read("work", self._row(name))
            return None

        return Scope(self.source, depth, lookup, self.spill if packed else None)

    def _packs(self) -> Scope:
        self.source.add(1, f"for i in range(0, n, {WIDTH}):")
        return self._scope(2, packed=True)

    def _accumulate(self, scope: Scope, row: str, value: str) -> None:
        """Add a pack to a row, or set the row where this is its first mention."""
        earlier = f"load(work, {self._row(row)}) + " if row in self.rows else ""
        scope.add(f"store(work, {self._row(row)}, {earlier}{value})")

    def _parameters(self) -> None:
        once = self._scope(1, packed=False)
        for index in self.theta.values():
            once.add(f"theta_{index} = theta[{index}]")
        for index, name in enumerate(self.constants):
            once.add(f"p_{name} = constants[{index}]")
        for name, (value, _) in self.transformed.items():
            if name not in self.by_trial:
                once.add(f"p_{name}, d_{name}, sum_d_{name} = {once(value)}, 0.0, full(0.0)")
        for name in self.by_trial:
            scope = self._packs()
            self._accumulate(scope, f"p:{name}", scope(self.transformed[name][0]))
            self._accumulate(scope, f"d:{name}", "0.0")

    def _forward(self, before: Mapping[str, Variable], after: Mapping[str, Variable]) -> None:
        self.source.add(1, "for i in range(n):")
        stored = {self.states[state.name]: self._table(state) for state in self.model.states}
        scope = self._scope(2, packed=False, special=stored.get)
        old = {name: scope(value) for name, value in before.items()}
        new = old | {name: scope(value) for name, value in after.items()}
        for state in self.model.states:
            scope.add(f"work[unsigned({self._row(state.name)})] = {old[state.name]}")
            scope.add(f"{self._table(state)} = {new[state.name]}")

    def _score(self, miss: bool) -> None:
        weight = self.inputs["missed" if miss else "scored"]
        term = weight * self.model.log_likelihood(self.states, self.inputs, self.parameters, miss=miss)
        node = next((v.owner for v in ancestors([term]) if v.owner and isinstance(v.owner.op, Density)), None)
        size = WIDTH if miss else BLOCK
        add = self.source.add
        add(1, f"for start in range(0, n, {size}):")
        add(2, f"i, stop = start, min(start + {size}, n)")
        if miss:
            add(2, f"if not any_of(abs(load(data, {self._column('missed')})) > 0.0): continue")
        if node:
            add(2, f"for i in range(start, stop, {WIDTH}):")
            scope = self._scope(3, packed=True)
            for row, argument in enumerate(node.inputs):
                scope.add(f"store(work, {row * BLOCK} + i - start, {scope(argument)})")
            add(2, f"{self.source.calls(node.op.kernel, node.op.kernel.key)}(work, stop - start)")

        add(2, f"for i in range(start, stop, {WIDTH}):")
        scope = self._scope(3, packed=True, special=_density_results(node) if node else None)
        scope.add(f"sum_terms += {scope(term)}")
        self._accumulate(scope, POINTWISE, scope(term))
        scope.add("if len(gradient) == 0: continue")
        one = pt.constant(1.0, dtype="float64")
        wrt = {variable: variable for variable in (*self.states.values(), *self.estimated.values())}
        for variable, gradient in _gradients([(term, one)], wrt).items():
            if variable in self.states.values():
                self._accumulate(scope, f"s:{variable.name}", scope(gradient))
            elif variable.name in self.by_trial:
                self._accumulate(scope, f"d:{variable.name}", scope(gradient))
            else:
                scope.add(f"sum_d_{variable.name} += {scope(gradient)}")

    def _backward(self, before: Mapping[str, Variable], after: Mapping[str, Variable]) -> None:
        """A state's first use hands back zero, which leaves the adjoints clean for the next call."""
        adjoints = {state: pt.dscalar() for state in self.model.states}
        seeds = [(after[state.name], adjoint) for state, adjoint in adjoints.items()]
        seeds += [(value, self.carried[f"s:{name}"]) for name, value in before.items() if f"s:{name}" in self.rows]
        gradients = _gradients(seeds, {s: self.states[s.name] for s in self.model.states} | self.estimated)
        self.source.add(1, "for i in range(n - 1, -1, -1):")
        tables = {adjoint: self._table(state, adjoint=True) for state, adjoint in adjoints.items()}
        scope = self._scope(2, packed=False, special=tables.get)
        for target, value in [(target, scope(gradient)) for target, gradient in gradients.items()]:
            if isinstance(target, State):
                scope.add(f"{self._table(target, adjoint=True)} = {value}")
            elif target in self.by_trial:
                scope.add(f"work[unsigned({self._row(f'd:{target}')})] += {value}")
            else:
                scope.add(f"d_{target} += {value}")

    def _coefficient_gradients(self) -> None:
        for name, (value, own) in self.transformed.items():
            cotangent = self.carried[f"d:{name}"]
            gradients = _gradients([(value, cotangent)], own)
            if name in self.by_trial:
                self.source.add(1, " = ".join(f"sum_{index}" for index in own) + " = full(0.0)")
                scope = self._packs()
                for index, gradient in gradients.items():
                    scope.add(f"sum_{index} += {scope(gradient)}")
                for index in own:
                    self.source.add(1, f"gradient[{index}] = total(sum_{index})")
            else:
                scope = self._scope(1, packed=False, special={cotangent: f"d_{name} + total(sum_d_{name})"}.get)
                for index, gradient in gradients.items():
                    scope.add(f"gradient[{index}] = {scope(gradient)}")


def _density_results(node: Any) -> Callable[[Variable], str | None]:
    """Reads the density and its partial derivatives from the rows that the Op's kernel wrote."""
    log_scale, factor, *partials = (
        f"load(work, {row * BLOCK} + i - start)" for row in range(len(node.inputs), 2 * len(node.inputs) + 2)
    )
    known = dict(zip(node.outputs[1:], partials, strict=True))

    def lookup(variable: Variable) -> str | None:
        owner = variable.owner
        if owner and owner.inputs == node.outputs[:1] and isinstance(owner.op.scalar_op, ps.Exp):
            return f"exp({log_scale}) * {factor}"
        return known.get(variable)

    return lookup

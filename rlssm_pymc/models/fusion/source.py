"""Elementwise PyTensor graphs as lines of numba source, in which every value is a float or a pack of them."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pytensor.scalar as ps
from pytensor.graph import Constant, Variable
from pytensor.link.numba.dispatch.basic import numba_funcify_and_cache_key
from pytensor.raise_op import CheckAndRaise
from pytensor.tensor.elemwise import DimShuffle, Elemwise

from rlssm_pymc import compiled
from rlssm_pymc.custom_ops import packs, vector_math
from rlssm_pymc.custom_ops.packs import any_of, full, load, sqrt, store, total, where
from rlssm_pymc.errors import InputError

_JOINED = {ps.Add: " + ", ps.Mul: " * ", ps.Sub: " - ", ps.TrueDiv: " / ", ps.AND: " * "}
_NONZERO = "where(abs({0}) > 0.0, 1.0, 0.0)"
_TEMPLATES = {
    ps.LT: "where({0} < {1}, 1.0, 0.0)",
    ps.LE: "where({0} <= {1}, 1.0, 0.0)",
    ps.GT: "where({0} > {1}, 1.0, 0.0)",
    ps.GE: "where({0} >= {1}, 1.0, 0.0)",
    ps.EQ: "where(({0} >= {1}) & ({0} <= {1}), 1.0, 0.0)",
    ps.NEQ: "where(({0} >= {1}) & ({0} <= {1}), 0.0, 1.0)",
    ps.OR: "where({0} + {1} > 0.0, 1.0, 0.0)",
    ps.Invert: "1.0 - {0}",
    ps.Switch: "where(abs({0}) > 0.0, {1}, {2})",
    ps.Maximum: "where({0} < {1}, {1}, {0})",
    ps.Minimum: "where({0} > {1}, {1}, {0})",
    ps.Clip: "where({0} < {1}, {1}, where({0} > {2}, {2}, {0}))",
    ps.Sign: "where({0} > 0.0, 1.0, where({0} < 0.0, -1.0, 0.0))",
    ps.Identity: "{0}",
    ps.Neg: "-{0}",
    ps.Abs: "abs({0})",
    ps.Sqr: "{0} * {0}",
    ps.Reciprocal: "1.0 / {0}",
    ps.Exp: "exp({0})",
    ps.Log: "log({0})",
    ps.Sigmoid: "1.0 / (1.0 + exp(-{0}))",
    ps.Tanh: "1.0 - 2.0 / (1.0 + exp(2.0 * {0}))",
    ps.Erfc: "erfc({0})",
}
_PACK_TEMPLATES = _TEMPLATES | {ps.Sqrt: "sqrt(full({0}))"}


@compiled.inlined
def erfc(x: packs.Pack) -> packs.Pack:
    tail = vector_math.exp(-x * x) * vector_math.erfcx(abs(x))
    return where(x < 0.0, 2.0 - tail, tail)


class Source:
    """The text of one function, and the compiled functions that it calls."""

    def __init__(self, name: str, arguments: str, **namespace: Any) -> None:
        self.name, self.lines = name, [f"def {name}({arguments}):"]
        functions = any_of, full, load, sqrt, store, total, where, erfc, vector_math.exp, vector_math.log
        self.namespace = {function.__name__: function for function in functions} | namespace
        self.namespace |= {"inf": math.inf, "nan": math.nan, "__name__": __name__}
        self.keys = [erfc.key, vector_math.exp.key]

    def add(self, depth: int, line: str) -> None:
        self.lines.append("    " * depth + line)

    def calls(self, function: Callable[..., Any], key: str) -> str:
        """The name under which the text can call a compiled function."""
        self.keys.append(key)
        self.namespace[name := f"function_{len(self.keys)}"] = function
        return name

    def compile(self) -> Any:
        text = "\n".join(self.lines)
        exec(compile(text, "<string>", "exec"), self.namespace)
        result = compiled.in_place(self.namespace[self.name], key=compiled.digest(text, self.keys))
        result.source = text
        return result


class Scope:
    """A straight run of assignments.

    `lookup` gives the expression of each variable that comes from outside, and None for any other. In a scope
    on packs, `spill` is the place in `work` through which an operation with no vector form goes lane by lane.
    """

    def __init__(
        self, source: Source, depth: int, lookup: Callable[[Variable], str | None], spill: int | None = None
    ) -> None:
        self.source, self.depth, self.lookup, self.spill = source, depth, lookup, spill
        self._names: dict[Variable, str] = {}
        self._assigned: dict[str, str] = {}

    def __call__(self, variable: Variable) -> str:
        """Write the lines that compute a variable, and return its name."""
        if variable not in self._names:
            expression = self.lookup(variable) or self._expression(variable)
            is_plain = isinstance(variable, Constant) or expression.isidentifier()
            self._names[variable] = expression if is_plain else self._assign(expression)
        return self._names[variable]

    def add(self, line: str) -> None:
        self.source.add(self.depth, line)

    def _assign(self, expression: str) -> str:
        if expression not in self._assigned:
            self._assigned[expression] = f"v{len(self.source.lines)}"
            self.add(f"{self._assigned[expression]} = {expression}")
        return self._assigned[expression]

    def _expression(self, variable: Variable) -> str:
        node = variable.owner
        if isinstance(variable, Constant) and np.size(variable.data) == 1:
            return f"({float(np.asarray(variable.data).item())!r})"
        if node and isinstance(node.op, CheckAndRaise | DimShuffle):
            return self(node.inputs[0])
        if not node or not isinstance(node.op, Elemwise):
            raise InputError(
                f"A rule or drift works on one option of one trial, but this one uses "
                f"{node.op if node else variable}. Use elementwise PyTensor operations only: arithmetic, "
                "pt.where, pt.maximum, pt.exp and the like."
            )
        op = node.op.scalar_op
        if isinstance(op, ps.Second):
            return self(node.inputs[1])
        arguments = [self(argument) for argument in node.inputs]
        templates: Mapping[type, str] = _TEMPLATES if self.spill is None else _PACK_TEMPLATES
        if type(op) in _JOINED:
            return _JOINED[type(op)].join(arguments)
        if type(op) in templates:
            return templates[type(op)].format(*arguments)
        if isinstance(op, ps.Pow) and arguments[1] in ("(1.0)", "(2.0)", "(3.0)"):
            return " * ".join([arguments[0]] * int(arguments[1][1]))
        if isinstance(op, ps.Cast):
            if variable.dtype == "bool":
                return _NONZERO.format(*arguments)
            if variable.dtype.startswith("float") or not node.inputs[0].dtype.startswith("float"):
                return arguments[0]
        return self._library_call(op, arguments)

    def _library_call(self, op: Any, arguments: list[str]) -> str:
        function, key = numba_funcify_and_cache_key(op, node=op.make_node(*(ps.float64() for _ in arguments)))
        name = self.source.calls(function, key or str(op))
        if self.spill is None:
            return f"float({name}({', '.join(arguments)}))"
        places = [self.spill + k * packs.WIDTH for k in range(len(arguments))]
        for place, argument in zip(places, arguments, strict=True):
            self.add(f"store(work, {place}, {argument})")
        lanes = ", ".join(f"work[{place} + lane]" for place in places)
        self.add(f"for lane in range({packs.WIDTH}): work[{self.spill} + lane] = {name}({lanes})")
        self.add(f"{(result := f'v{len(self.source.lines)}')} = load(work, {self.spill})")
        return result

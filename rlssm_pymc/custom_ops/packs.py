"""A numba type for eight float64 numbers that are computed on at once.

Code on packs reads like scalar code and always compiles to SIMD instructions, whatever the loop's length.
LLVM splits a pack where the processor's registers are narrower. `where`, `polynomial` and the bit
operations also take plain floats, so one definition of a function serves both.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, lower_cast, models, register_model

from rlssm_pymc.compiled import inlined

WIDTH = 8

type Pack = Any
type Mask = Any

_DOUBLE, _INT32, _INT64 = ir.DoubleType(), ir.IntType(32), ir.IntType(64)
_DOUBLES, _BITS = ir.VectorType(_DOUBLE, WIDTH), ir.VectorType(ir.IntType(1), WIDTH)
_FLAGS = ("contract", "nsz")


class PackType(types.Type):
    """Eight numbers."""


class MaskType(types.Type):
    """Eight truth values, from a comparison of packs."""


_pack, _mask = PackType("Pack"), MaskType("Mask")
register_model(PackType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _DOUBLES))
register_model(MaskType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _BITS))


@lower_cast(types.Number, PackType)
def _broadcast(context: Any, builder: Any, source: Any, target: Any, value: Any) -> Any:
    value = context.cast(builder, value, source, types.float64)
    first = builder.insert_element(_DOUBLES(ir.Undefined), value, _INT32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT32, WIDTH)(None))


def _common(*kinds: Any) -> Any:
    return _pack if _pack in kinds else types.float64


def _cast(context: Any, builder: Any, values: Any, kinds: Any, target: Any) -> list[Any]:
    return [context.cast(builder, value, kind, target) for value, kind in zip(values, kinds, strict=True)]


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    signature = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values)


def _define(function: Any, operand: Any, result: Any, emit: Callable[..., Any]) -> None:
    """Give a Python operator its meaning on packs or masks. A number beside a pack is broadcast."""

    class Template(AbstractTemplate):
        def generic(self, kinds: Any, keywords: Any) -> Any:
            return result(*kinds) if operand in kinds else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *_cast(context, builder, values, signature.args, operand))

    infer_global(function)(Template)
    own = type(operand)
    for kinds in [(own,), (own, own), (own, types.Number), (types.Number, own)]:
        lower_builtin(function, *kinds)(lower)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    for _function in (getattr(operator, _name), getattr(operator, f"i{_name}")):
        _define(_function, _pack, _pack, lambda b, x, y, op=_instruction: getattr(b, op)(x, y, flags=_FLAGS))
for _function, _sign in {operator.lt: "<", operator.le: "<=", operator.gt: ">", operator.ge: ">="}.items():
    _define(_function, _pack, _mask, lambda b, x, y, sign=_sign: b.fcmp_ordered(sign, x, y))
_define(operator.neg, _pack, _pack, lambda b, x: b.fneg(x, flags=_FLAGS))
_define(abs, _pack, _pack, lambda b, x: _call(b, f"llvm.fabs.v{WIDTH}f64", _DOUBLES, x))
_define(operator.and_, _mask, _mask, lambda b, x, y: b.and_(x, y))
_define(operator.or_, _mask, _mask, lambda b, x, y: b.or_(x, y))
_define(operator.invert, _mask, _mask, lambda b, x: b.xor(x, _BITS([1] * WIDTH)))


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.bitcast(builder.gep(data, [values[1]]), _DOUBLES.as_pointer())


@intrinsic
def load(_: Any, array: Any, start: Any) -> Any:
    """`array[start : start + WIDTH]` of a contiguous float64 array, with no bounds check."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=8, typ=_DOUBLES)

    return _pack(array, types.intp), lower


@intrinsic
def store(_: Any, array: Any, start: Any, value: Any) -> Any:
    """The inverse of `load`."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _address(context, builder, signature, values), align=8)

    return types.none(array, types.intp, _pack), lower


@intrinsic
def full(_: Any, value: Any) -> Any:
    """A pack of equal numbers."""
    return _pack(_pack), lambda context, builder, signature, values: values[0]


@intrinsic
def sqrt(_: Any, x: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _call(builder, f"llvm.sqrt.v{WIDTH}f64", _DOUBLES, *values)

    return _pack(_pack), lower


@intrinsic
def any_of(_: Any, mask: Any) -> Any:
    """Whether the mask is true anywhere, so that work which no element needs can be skipped."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = builder.bitcast(values[0], ir.IntType(WIDTH))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(_mask), lower


@intrinsic
def total(_: Any, x: Any) -> Any:
    """The sum of a pack's numbers."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result = _call(builder, f"llvm.vector.reduce.fadd.v{WIDTH}f64", _DOUBLE, _DOUBLE(-0.0), *values)
        result.fastmath.add("reassoc")
        return result

    return types.float64(_pack), lower


@intrinsic
def where(_: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    kind = _pack if condition == _mask else _common(if_true, if_false)
    return kind(condition, kind, kind), lambda context, builder, signature, values: builder.select(*values)


@intrinsic
def polynomial(_: Any, x: Any, coefficients: Any) -> Any:
    """Evaluate a tuple of coefficients, the constant first, as three interleaved chains that run at once."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def horner(base: Any, terms: list[Any]) -> Any:
            result = terms[-1]
            for term in terms[-2::-1]:
                result = builder.fadd(builder.fmul(result, base, flags=_FLAGS), term, flags=_FLAGS)
            return result

        base = values[0]
        terms = _cast(context, builder, cgutils.unpack_tuple(builder, values[1]), coefficients.types, x)
        cube = builder.fmul(builder.fmul(base, base), base)
        return horner(base, [horner(cube, terms[first::3]) for first in range(3)])

    return x(x, coefficients), lower


def _on_bits(instruction: str) -> Any:
    """An integer instruction, applied to a float's bit pattern and an integer."""

    def typing(_: Any, x: Any, operand: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            value, other = values
            if x == _pack:
                other = _broadcast(context, builder, types.float64, _pack, builder.bitcast(other, _DOUBLE))
                other = builder.bitcast(other, ir.VectorType(_INT64, WIDTH))
            result = getattr(builder, instruction)(builder.bitcast(value, other.type), other)
            return builder.bitcast(result, value.type)

        return x(x, types.int64), lower

    return intrinsic(typing)


bits_left, bits_right, bits_plus, bits_and = map(_on_bits, ("shl", "lshr", "add", "and_"))


@inlined
def at_least(x: Pack, floor: Pack) -> Pack:
    """The larger of two values; a NaN in `x` is kept."""
    return where(x < floor, floor, x)


@inlined
def at_most(x: Pack, ceiling: Pack) -> Pack:
    """The smaller of two values; a NaN in `x` is kept."""
    return where(x > ceiling, ceiling, x)

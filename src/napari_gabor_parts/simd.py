"""Vectors of float32 values for kernels, which LLVM lays on whatever SIMD registers the processor has.

The loops that filter windows are too short, and write to too many arrays, for the compiler to vectorise them well
by itself. Everything here works inside kernels only. Numba's cache does not notice edits to this file.
"""

import operator
from collections.abc import Callable
from typing import Any, Protocol, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from .arrays import Floats

LANES = 16

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INDICES = ir.VectorType(ir.IntType(32), LANES)
_LANE_NUMBERS = _INDICES(list(range(LANES)))
_ALIGNMENT = 4


class Vector(Protocol):
    """LANES values. Arithmetic works lane by lane, and a number on the right stands for itself in every lane."""

    def __add__(self, other: Any) -> "Vector": ...
    def __sub__(self, other: Any) -> "Vector": ...
    def __mul__(self, other: Any) -> "Vector": ...
    def __truediv__(self, other: Any) -> "Vector": ...


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__("Vector")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _VectorType) -> None:
        super().__init__(manager, kind, _VECTOR)


_vector = _VectorType()


def _repeated(builder: Any, value: Any) -> Any:
    kind = ir.VectorType(value.type, LANES)
    first = builder.insert_element(kind(ir.Undefined), value, cgutils.int32_t(0))
    return builder.shuffle_vector(first, first, _INDICES(None))


def _as_vector(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    return value if kind == _vector else _repeated(builder, context.cast(builder, value, kind, types.float32))


def _call(builder: Any, name: str, returns: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(returns, [each.type for each in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}"), arguments)


def _locate(context: Any, builder: Any, signature: Any, arguments: Any) -> tuple[Any, Any, Any]:
    """The address of a vector in a line, whether it fits whole, and which of its lanes do."""
    line = context.make_array(signature.args[0])(context, builder, arguments[0])
    at = context.cast(builder, arguments[1], signature.args[1], types.intp)
    left = builder.sub(builder.extract_value(line.shape, 0), at)
    address = builder.bitcast(builder.gep(line.data, [at]), _VECTOR.as_pointer())
    mask = builder.icmp_signed("<", _LANE_NUMBERS, _repeated(builder, builder.trunc(left, cgutils.int32_t)))
    return address, builder.icmp_signed(">=", left, left.type(LANES)), mask


def _is_line(kind: Any) -> bool:
    return isinstance(kind, types.Array) and (kind.dtype, kind.ndim, kind.layout) == (types.float32, 1, "C")


@intrinsic
def _load(_: Any, line: Any, at: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address, fits, mask = _locate(context, builder, signature, arguments)
        result = cgutils.alloca_once(builder, _VECTOR)
        # Some processors have no masked loads or stores, so those are kept for the ends of lines.
        with builder.if_else(fits, likely=True) as (whole, partly):
            with whole:
                builder.store(builder.load(address, align=_ALIGNMENT), result)
            with partly:
                some = address, cgutils.int32_t(_ALIGNMENT), mask, _VECTOR(None)
                builder.store(_call(builder, f"masked.load.v{LANES}f32.p0", _VECTOR, *some), result)
        return builder.load(result)

    return (_vector(line, at), build) if _is_line(line) else None


@intrinsic
def _store(_: Any, line: Any, at: Any, values: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address, fits, mask = _locate(context, builder, signature, arguments)
        with builder.if_else(fits, likely=True) as (whole, partly):
            with whole:
                builder.store(arguments[2], address, align=_ALIGNMENT)
            with partly:
                some = arguments[2], address, cgutils.int32_t(_ALIGNMENT), mask
                _call(builder, f"masked.store.v{LANES}f32.p0", ir.VoidType(), *some)

    return (types.void(line, at, _vector), build) if _is_line(line) else None


@intrinsic
def _splat(_: Any, value: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _as_vector(context, builder, arguments[0], value)

    return _vector(value), build


@intrinsic
def _sqrt(_: Any, values: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _call(builder, f"sqrt.v{LANES}f32", _VECTOR, *arguments)

    return _vector(_vector), build


def _define(instruction: str, *operators: Callable[..., Any]) -> None:
    def typer(left: Any, right: Any) -> Any:
        return _vector if left == _vector and isinstance(right, _VectorType | types.Number) else None

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        right = _as_vector(context, builder, arguments[1], signature.args[1])
        # Free to reorder sums, LLVM would round them differently in fresh kernels and in cached ones.
        return getattr(builder, instruction)(arguments[0], right, flags=["contract"])

    for each in operators:
        type_callable(each)(lambda _: typer)
        lower_builtin(each, _VectorType, types.Any)(build)


_define("fadd", operator.add, operator.iadd)
_define("fsub", operator.sub)
_define("fmul", operator.mul)
_define("fdiv", operator.truediv)

load = cast(Callable[[Floats, Any], Vector], _load)
"""`load(line, at)`: the values from index `at` of a contiguous line, with zeros for those beyond its end."""

store = cast(Callable[[Floats, Any, Vector], None], _store)
"""`store(line, at, vector)`: write as many of the values as fit, from index `at` on."""

splat = cast(Callable[[Any], Vector], _splat)
"""One number in every lane."""

sqrt = cast(Callable[[Vector], Vector], _sqrt)

"""Vectors of float32 values, for loops that are too short or write to too many arrays to be vectorised automatically.

Each function is defined in NumPy, which is what runs under NUMBA_DISABLE_JIT=1 and checks its bounds. In a compiled
kernel it becomes LLVM vector instructions instead, and checks nothing. Arithmetic works lane by lane, with a vector on
the left and a vector or a number on the right. Numba's cache does not notice edits to this file.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable

from .arrays import Floats

LANES = 16

Vector = Floats
"""LANES float32 values."""

Index = int | tuple[int, ...]
"""The position of a vector's first lane in an array. The other lanes follow along the last axis."""


def load(array: Floats, index: Index) -> Vector:
    """The values from `index` on, with zeros past the end of the last axis.

    Kernels index whole arrays rather than slice them, because numba counts references to slices, which is slow.
    """
    lanes = _lanes(array, index)
    return np.concatenate([lanes, np.zeros(LANES - len(lanes), np.float32)])


def store(array: Floats, index: Index, values: Vector) -> None:
    """Write as many of the values as fit in the last axis, from `index` on."""
    lanes = _lanes(array, index)
    lanes[:] = values[: len(lanes)]


def splat(value: float) -> Vector:
    """The same number in every lane."""
    return np.full(LANES, value, np.float32)


def sqrt(values: Vector) -> Vector:
    return np.sqrt(values)


def _lanes(array: Floats, index: Index) -> Floats:
    indices = index if isinstance(index, tuple) else (index,)
    if min(indices) < 0 or indices[-1] >= array.shape[-1]:
        raise IndexError(f"A vector cannot start at {index} in an array of shape {array.shape}.")
    return array[indices[:-1]][indices[-1] :][:LANES]


_INT32 = ir.IntType(32)
_LLVM_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_LANE_NUMBERS = ir.VectorType(_INT32, LANES)(list(range(LANES)))
_ALIGNMENT = 4


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__("Vector")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _VectorType) -> None:
        super().__init__(manager, kind, _LLVM_VECTOR)


_VECTOR = _VectorType()


def _can_index(array: Any, index: Any) -> bool:
    axes = len(index) if isinstance(index, types.BaseTuple) else 1
    return isinstance(array, types.Array) and (array.dtype, array.ndim, array.layout) == (types.float32, axes, "C")


# The result type of each call. None refuses the arguments.
type_callable(load)(lambda _: lambda array, index: _VECTOR if _can_index(array, index) else None)
type_callable(store)(lambda _: lambda array, index, values: types.void if _can_index(array, index) else None)
type_callable(splat)(lambda _: lambda value: _VECTOR)
type_callable(sqrt)(lambda _: lambda values: _VECTOR)


@lower_builtin(load, types.Array, types.Any)
def _compile_load(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    address, fits, mask = _locate(context, builder, signature, arguments)
    # Some processors have no masked loads or stores, so those are kept for the ends of lines.
    with builder.if_else(fits, likely=True) as (whole, partly):
        with whole:
            unmasked = builder.load(address, align=_ALIGNMENT), builder.block
        with partly:
            operands = address, _INT32(_ALIGNMENT), mask, _LLVM_VECTOR(None)
            masked = _call(builder, f"masked.load.v{LANES}f32.p0", _LLVM_VECTOR, *operands), builder.block
    result = builder.phi(_LLVM_VECTOR)
    result.add_incoming(*unmasked)
    result.add_incoming(*masked)
    return result


@lower_builtin(store, types.Array, types.Any, _VectorType)
def _compile_store(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    address, fits, mask = _locate(context, builder, signature, arguments)
    with builder.if_else(fits, likely=True) as (whole, partly):
        with whole:
            builder.store(arguments[2], address, align=_ALIGNMENT)
        with partly:
            operands = arguments[2], address, _INT32(_ALIGNMENT), mask
            _call(builder, f"masked.store.v{LANES}f32.p0", ir.VoidType(), *operands)
    return context.get_dummy_value()


@lower_builtin(splat, types.Number)
def _compile_splat(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return _as_vector(context, builder, arguments[0], signature.args[0])


@lower_builtin(sqrt, _VectorType)
def _compile_sqrt(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return _call(builder, f"sqrt.v{LANES}f32", _LLVM_VECTOR, *arguments)


def _define_arithmetic(instruction: str, *operators: Callable[..., Any]) -> None:
    def result_type(left: Any, right: Any) -> Any:
        return _VECTOR if left == _VECTOR and isinstance(right, _VectorType | types.Number) else None

    def compile_operator(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        right = _as_vector(context, builder, arguments[1], signature.args[1])
        # If LLVM could reorder sums, fresh kernels and cached ones would round differently.
        return getattr(builder, instruction)(arguments[0], right, flags=["contract"])

    for function in operators:
        type_callable(function)(lambda _: result_type)
        lower_builtin(function, _VectorType, types.Any)(compile_operator)


# Compiled vectors are values, whereas NumPy's += writes in place: never give two names to a vector that is added to.
_define_arithmetic("fadd", operator.add, operator.iadd)
_define_arithmetic("fsub", operator.sub)
_define_arithmetic("fmul", operator.mul)
_define_arithmetic("fdiv", operator.truediv)


def _locate(context: Any, builder: Any, signature: Any, arguments: Any) -> tuple[Any, Any, Any]:
    """The address of a vector, whether all its lanes lie within the last axis, and the mask of those that do."""
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, arguments[0])
    indices = [(arguments[1], index_type)]
    if not isinstance(index_type, types.Integer):
        indices = [(builder.extract_value(arguments[1], axis), kind) for axis, kind in enumerate(index_type)]
    offset = context.get_constant(types.intp, 0)
    for axis, (index, kind) in enumerate(indices):
        position = context.cast(builder, index, kind, types.intp)
        length = builder.extract_value(array.shape, axis)
        offset = builder.add(builder.mul(offset, length), position)
    room = builder.sub(length, position)
    address = builder.bitcast(builder.gep(array.data, [offset]), _LLVM_VECTOR.as_pointer())
    mask = builder.icmp_signed("<", _LANE_NUMBERS, _broadcast(builder, builder.trunc(room, _INT32)))
    return address, builder.icmp_signed(">=", room, room.type(LANES)), mask


def _as_vector(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    return value if kind == _VECTOR else _broadcast(builder, context.cast(builder, value, kind, types.float32))


def _broadcast(builder: Any, value: Any) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, LANES)(ir.Undefined), value, _INT32(0))
    return builder.shuffle_vector(first, first, _LANE_NUMBERS.type(None))


def _call(builder: Any, name: str, returns: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(returns, [argument.type for argument in arguments])
    return builder.call(builder.module.declare_intrinsic(f"llvm.{name}", fnty=kind), arguments)

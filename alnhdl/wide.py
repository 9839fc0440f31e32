"""Eight uint64 words as one value, for kernels whose loops are too short for the compiler to vectorize.

In plain Python a wide word is a NumPy array. In a kernel it is an LLVM vector, which fills whatever
registers the processor has. Both take `&`, `|`, `^`, and shifts by another wide word. Arrays given to
these functions are contiguous, and `start` counts their items as if they were flat.
"""

import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable

WORDS = 8
BITS = 64 * WORDS


def load(words: Any, start: Any) -> Any:
    return words.reshape(-1)[start : start + WORDS].copy()


def store(words: Any, start: Any, value: Any) -> None:
    words.reshape(-1)[start : start + WORDS] = value


def repeat(word: Any) -> Any:
    return np.full(WORDS, word).astype(np.uint64)


def add_where(lanes: Any, start: Any, word: Any, amount: Any) -> None:
    """Add `amount` to each of 64 integer lanes whose bit in `word` is 1."""
    bits = np.unpackbits(np.array([word], "<u8").view(np.uint8), bitorder="little")
    lanes.reshape(-1)[start : start + 64] += bits.astype(lanes.dtype) * lanes.dtype.type(amount)


class _WideType(types.Type):
    def __init__(self) -> None:
        super().__init__("wide")


_WIDE = _WideType()
_VECTOR = ir.VectorType(ir.IntType(64), WORDS)


@register_model(_WideType)
class _WideModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


def _vector_at(context: Any, builder: Any, signature: Any, arguments: Any, vector: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    start = context.cast(builder, arguments[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(array.data, [start]), vector.as_pointer())


def _broadcast(builder: Any, value: Any, count: int) -> Any:
    blank = ir.Constant(ir.VectorType(value.type, count), None)
    first = builder.insert_element(blank, value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, blank, ir.Constant(ir.VectorType(ir.IntType(32), count), None))


type_callable(load)(lambda _: lambda words, start: _WIDE)
type_callable(store)(lambda _: lambda words, start, value: types.none)
type_callable(repeat)(lambda _: lambda word: _WIDE)
type_callable(add_where)(lambda _: lambda lanes, start, word, amount: types.none)


@lower_builtin(load, types.Array, types.Integer)
def _load(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.load(_vector_at(context, builder, signature, arguments, _VECTOR), align=8)


@lower_builtin(store, types.Array, types.Integer, _WideType)
def _store(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    builder.store(arguments[2], _vector_at(context, builder, signature, arguments, _VECTOR), align=8)
    return context.get_dummy_value()


@lower_builtin(repeat, types.Integer)
def _repeat(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return _broadcast(builder, context.cast(builder, arguments[0], signature.args[0], types.int64), WORDS)


@lower_builtin(add_where, types.Array, types.Integer, types.Integer, types.Integer)
def _add_where(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    amount = context.cast(builder, arguments[3], signature.args[3], signature.args[0].dtype)
    place = _vector_at(context, builder, signature, arguments, ir.VectorType(amount.type, 64))
    chosen, old = (
        builder.bitcast(arguments[2], ir.VectorType(ir.IntType(1), 64)),
        builder.load(place, align=1),
    )
    new = builder.select(chosen, builder.add(old, _broadcast(builder, amount, 64)), old)
    builder.store(new, place, align=1)
    return context.get_dummy_value()


def _define(operation: Any, instruction: str) -> None:
    type_callable(operation)(lambda _: lambda left, right: _WIDE if left == right == _WIDE else None)
    lower_builtin(operation, _WideType, _WideType)(
        lambda _context, builder, _signature, arguments: getattr(builder, instruction)(*arguments)
    )


_define(operator.and_, "and_")
_define(operator.or_, "or_")
_define(operator.xor, "xor")
_define(operator.lshift, "shl")
_define(operator.rshift, "lshr")

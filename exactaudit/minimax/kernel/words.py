"""Compiled operations on bit sets."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from exactaudit.bits import Array, from_flags
from exactaudit.compiling import ONE, ZERO, at, inlined, instruction, lowest_bit
from exactaudit.minimax.kernel.state import NONE


@instruction(lambda: None)
def fence(_: Any) -> Any:
    """A memory barrier: other threads see no read or write move across this point."""

    def emit(context: Any, builder: Any, _signature: Any, _args: Any) -> Any:
        builder.fence("acq_rel")
        return context.get_dummy_value()

    return types.void(), emit


def _line(context: Any, builder: Any, kind: Any, array: Any) -> Any:
    """A pointer to an array's first eight words, as one vector."""
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(data, ir.VectorType(ir.IntType(64), 8).as_pointer())


def _intersect_line_in_python(target: Array, one: Array, other: Array) -> np.uint64:
    target[:8] = one[:8] & other[:8]
    return np.uint64(from_flags(target[:8]))


@instruction(_intersect_line_in_python)
def intersect_line(_: Any, target: Any, one: Any, other: Any) -> Any:
    """Set target[:8] to one[:8] & other[:8] as one vector. Bit k of the result is set if target[k] is not zero."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lines = [_line(context, builder, kind, array) for kind, array in zip(signature.args, args, strict=True)]
        both = builder.and_(builder.load(lines[1], align=8), builder.load(lines[2], align=8))
        builder.store(both, lines[0], align=8)
        filled = builder.icmp_unsigned("!=", both, ir.Constant(both.type, None))
        return builder.zext(builder.bitcast(filled, ir.IntType(8)), ir.IntType(64))

    return types.uint64(target, one, other), emit


@inlined
def bit(position: int) -> Any:
    """The mask of a position within its word."""
    return ONE << np.uint64(position & 63)


@inlined
def has(bits: Array, position: int) -> bool:
    return bits[at(position >> 6)] & bit(position) != ZERO


@inlined
def first(bits: Array) -> int:
    """The lowest position in a bit set, or NONE if the set is empty."""
    for word in range(len(bits)):
        if bits[word] != ZERO:
            return 64 * word + lowest_bit(bits[word])
    return NONE


@inlined
def copy(target: Array, source: Array) -> None:
    for word in range(len(target)):
        target[word] = source[word]


@inlined
def intersect(target: Array, other: Array) -> None:
    for word in range(len(target)):
        target[word] &= other[word]

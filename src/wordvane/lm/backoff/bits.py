"""Columns of integers packed to as few bits as they need, in an array of uint64."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from wordvane.jit.compile import inline, kernel
from wordvane.jit.memory import INT32, byte_pointer, call_llvm, eight_bytes

INT64 = ir.IntType(64)


@intrinsic
def prefetch_byte(_: Any, array: Any, byte: Any) -> Any:
    """A prefetch for reading: one for writing would take the line from the other threads."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer = byte_pointer(context, builder, signature, arguments)
        call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), [pointer, *map(INT32, (0, 3, 1))])

    return types.void(array, types.intp), emit


@intrinsic
def if_negative(_: Any, value: Any) -> Any:
    """All ones if the value is negative, else 0. Hidden from LLVM, which would make it a branch."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        mask = builder.ashr(arguments[0], INT64(63))
        return builder.asm(ir.FunctionType(INT64, [INT64]), "", "=r,0", [mask], side_effect=False)

    return types.int64(types.int64), emit


@inline
def field(bits: np.ndarray, start: int, width: int, at: int) -> int:
    """Item `at` of the column that begins at bit `start`."""
    bit = start + at * width
    return (eight_bytes(bits, bit >> 3) >> (bit & 7)) & ((1 << width) - 1)  # type: ignore[no-any-return]


@inline
def prefetch_field(bits: np.ndarray, start: int, width: int, at: int) -> None:
    prefetch_byte(bits, (start + at * width) >> 3)


@kernel
def _pack(values: np.ndarray, width: int, bits: np.ndarray) -> None:
    pending, used, written = np.uint64(0), 0, 0
    for value in values:
        pending |= np.uint64(value) << np.uint64(used)
        bits[written] = pending
        used += width
        if used >= 64:
            used, written = used - 64, written + 1
            pending = np.uint64(value) >> np.uint64(width - used)
    bits[written] = pending


@kernel
def _unpack(bits: np.ndarray, start: int, width: int, values: np.ndarray) -> None:
    for at in range(len(values)):
        values[at] = field(bits, start, width, at)


def packed_length(count: int, width: int) -> int:
    """The words that a column takes, with room for a load just past its last item."""
    return count * width // 64 + 2


def pack(values: np.ndarray, width: int) -> np.ndarray:
    bits = np.zeros(packed_length(len(values), width), np.uint64)
    _pack(np.ascontiguousarray(values, np.int32), width, bits)
    return bits


def unpack(bits: np.ndarray, start: int, width: int, count: int) -> np.ndarray:
    values = np.empty(count, np.int32)
    _unpack(bits, start, width, values)
    return values

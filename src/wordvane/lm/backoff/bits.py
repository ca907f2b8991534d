"""Columns of integers packed to as few bits as they need, in an array of uint64."""

import numpy as np

from wordvane.jit.compile import inline, kernel
from wordvane.jit.memory import eight_bytes, prefetch_byte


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
    """The uint64s that a column takes, with room for a load just past its last item."""
    return count * width // 64 + 2


def pack(values: np.ndarray, width: int) -> np.ndarray:
    bits = np.zeros(packed_length(len(values), width), np.uint64)
    _pack(np.ascontiguousarray(values, np.int32), width, bits)
    return bits


def unpack(bits: np.ndarray, start: int, width: int, count: int) -> np.ndarray:
    values = np.empty(count, np.int32)
    _unpack(bits, start, width, values)
    return values

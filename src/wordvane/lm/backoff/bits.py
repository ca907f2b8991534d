"""Columns of integers packed to as few bits as they need, in an array of uint64."""

import numpy as np

from wordvane.jit.compile import inline, kernel
from wordvane.jit.memory import address_of, eight_bytes_at, peek, pick, poke, prefetch_for_reading
from wordvane.storage.container import read_only
from wordvane.storage.scratch import Scratch


@inline
def field(column: int, width: int, at: int) -> int:
    """Item `at` of the column at an address."""
    bit = at * width
    return (eight_bytes_at(column + (bit >> 3)) >> (bit & 7)) & ((1 << width) - 1)  # type: ignore[no-any-return]


@inline
def prefetch_field(column: int, width: int, at: int) -> None:
    prefetch_for_reading(column + (at * width >> 3))


def width_for(largest: int) -> int:
    return max(1, largest.bit_length())


def packed_length(count: int, width: int) -> int:
    """The uint64s that a column takes, with room for a load just past its last item."""
    return count * width // 64 + 2


class Packer:
    """Packs a column of at most `capacity` items, a block at a time."""

    def __init__(self, scratch: Scratch, capacity: int, width: int) -> None:
        self._spool, self._width = scratch.spool(packed_length(capacity, width), np.uint64), width
        self._count, self._unfinished = 0, np.zeros(1, np.uint64)

    def __len__(self) -> int:
        return self._count

    def append(self, values: np.ndarray) -> None:
        used = self._count * self._width % 64
        bits = np.empty((used + len(values) * self._width) // 64 + 1, np.uint64)
        bits[:1] = self._unfinished
        _pack(read_only(np.ascontiguousarray(values, np.int64)), self._width, used, bits)
        self._spool.append(bits[:-1])
        self._count, self._unfinished = self._count + len(values), bits[-1:].copy()

    def finish(self) -> np.ndarray:
        self._spool.append(np.append(self._unfinished, np.uint64(0)))
        return self._spool.array()


@kernel
def _pack(values: np.ndarray, width: int, used: int, bits: np.ndarray) -> None:
    pending, written = np.int64(bits[0]), 0
    for at in range(len(values)):
        value = peek(values, at)
        pending |= value << used
        poke(bits, written, pending)
        used += width
        is_full, used = used >= 64, used & 63
        written += is_full
        pending = pick(is_full, value >> (width - used & 63), pending)
    bits[written] = pending


def unpack(bits: np.ndarray, width: int, span: slice) -> np.ndarray:
    """Some items of a column whose items fit int32."""
    values = np.empty(span.stop - span.start, np.int32)
    _unpack(bits, width, span.start, values)
    return values


@kernel
def _unpack(bits: np.ndarray, width: int, first: int, values: np.ndarray) -> None:
    column = address_of(bits)
    for at in range(len(values)):
        poke(values, at, field(column, width, first + at))

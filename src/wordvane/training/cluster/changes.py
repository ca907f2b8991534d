"""What workers send each other: the changes to some rows, as the upper halves of float32s.

Only changes are rounded, never the rows, so the error is a thousandth of what a round learned.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from wordvane.jit.compile import inline, kernel
from wordvane.jit.lanes import FLOAT_BYTES
from wordvane.jit.memory import address_of, peek, poke
from wordvane.network.rows import padded_zeros
from wordvane.storage.arrays import read_only
from wordvane.training.merge import Axis, differs, merge_row


class Changes(NamedTuple):
    rows: np.ndarray
    """Rising, as int32."""
    values: np.ndarray
    """A row of bfloat16 for each, without padding: machines may differ in that."""

    @classmethod
    def between(cls, base: np.ndarray, own: np.ndarray, rows: range, dim: int) -> Self:
        """The changes to those of some rows that have any."""
        room = cls._room(len(rows), dim)
        return room._first(_pack(base, own, rows.start, rows.stop, *room))

    @classmethod
    def merged(cls, replicas: Sequence[Self], axis: Axis) -> Self:
        """The changes of several replicas as one, taken in the given order."""
        rows, values = map(np.concatenate, zip(*replicas, strict=True))
        order, dim = np.argsort(rows, kind="stable"), values.shape[1]
        room = cls._room(min(len(rows), int(np.ptp(rows)) + 1) if len(rows) else 0, dim)
        return room._first(_merge(rows, values, order, *axis, padded_zeros(3, dim), *room))

    def within(self, rows: range) -> Self:
        start, stop = self.rows.searchsorted([rows.start, rows.stop])
        return type(self)(self.rows[start:stop], self.values[start:stop])

    def add_to(self, matrix: np.ndarray, sign: int = 1, mirror: np.ndarray | None = None) -> None:
        """The changed rows also replace those of any `mirror`."""
        mirror = matrix[:0] if mirror is None else mirror
        _add(read_only(self.rows), read_only(self.values), np.float32(sign), matrix, mirror)

    @property
    def size(self) -> int:
        return self.rows.nbytes + self.values.nbytes

    @classmethod
    def _room(cls, rows: int, dim: int) -> Self:
        return cls(np.empty(rows, np.int32), np.empty((rows, dim), np.uint16))

    def _first(self, count: int) -> Self:
        return type(self)(self.rows[:count], self.values[:count])


@inline
def _narrow(value: Any) -> Any:
    return np.uint16((np.float32(value).view(np.uint32) + np.uint32(0x8000)) >> np.uint32(16))


@inline
def _widen(half: Any) -> Any:
    return np.uint32(np.uint32(half) << np.uint32(16)).view(np.float32)


@kernel
def _pack(
    base: np.ndarray, own: np.ndarray, start: int, stop: int, rows: np.ndarray, values: np.ndarray
) -> int:
    width, dim, count = base.shape[1], values.shape[1], 0
    for row in range(start, stop):
        at = row * width
        first, second = address_of(own) + at * FLOAT_BYTES, address_of(base) + at * FLOAT_BYTES
        if differs(first, second, width * FLOAT_BYTES):
            for column in range(dim):
                change = peek(own, at + column) - peek(base, at + column)
                poke(values, count * dim + column, _narrow(change))
            rows[count] = row
            count += 1
    return count


@kernel
def _merge(
    rows: np.ndarray,
    values: np.ndarray,
    order: np.ndarray,
    direction: np.ndarray,
    shares: np.ndarray,
    scratch: np.ndarray,
    merged_rows: np.ndarray,
    merged_values: np.ndarray,
) -> int:
    """`scratch` has three rows: the merged change, the next one, and zeros."""
    width, dim, start, count = scratch.shape[1], values.shape[1], 0, 0
    size, merged = width * FLOAT_BYTES, address_of(scratch)
    while start < len(order):
        row, stop = rows[order[start]], start + 1
        while stop < len(order) and rows[order[stop]] == row:
            stop += 1
        for column in range(dim):
            poke(scratch, column, np.float32(0))
        for turn in range(start, stop):
            at = order[turn] * dim
            for column in range(dim):
                poke(scratch, width + column, _widen(peek(values, at + column)))
            share = shares[stop - start - 1]
            merge_row(merged, merged + size, merged + 2 * size, size, address_of(direction), share)
        for column in range(dim):
            poke(merged_values, count * dim + column, _narrow(peek(scratch, column)))
        merged_rows[count] = row
        start, count = stop, count + 1
    return count


@kernel
def _add(
    rows: np.ndarray, values: np.ndarray, sign: np.float32, matrix: np.ndarray, mirror: np.ndarray
) -> None:
    width, dim = matrix.shape[1], values.shape[1]
    for index in range(len(rows)):
        at = rows[index] * width
        for column in range(dim):
            change = sign * _widen(peek(values, index * dim + column))
            poke(matrix, at + column, peek(matrix, at + column) + change)
        for column in range(width if len(mirror) else 0):
            poke(mirror, at + column, peek(matrix, at + column))

"""A small matrix product between rows that lie anywhere: each destination += Σ gain · source."""

from typing import Any, NamedTuple

import numpy as np

from wordvane.jit.compile import inline
from wordvane.jit.lanes import (
    REGISTER_BYTES,
    REGISTERS_PER_STRIP,
    Constant,
    add_to,
    fma,
    load,
    store,
    value_of,
    zeros,
)
from wordvane.jit.memory import peek


class Strips(NamedTuple):
    """A row split into parts that fit in registers: some of one size, and a last one."""

    whole: Constant
    size: Constant
    last_size: Constant

    @classmethod
    def of(cls, row_bytes: int) -> "Strips":
        registers = row_bytes // REGISTER_BYTES
        parts = -(-registers // REGISTERS_PER_STRIP)
        size = -(-registers // parts) * REGISTER_BYTES
        whole = (row_bytes - 1) // size
        return cls(Constant(whole), Constant(size), Constant(row_bytes - whole * size))


class RowList(NamedTuple):
    """The rows at `addresses[start:][:rows]`."""

    addresses: np.ndarray
    start: int
    rows: int
    gain_offsets: np.ndarray
    """The gain between two rows is at the sum of their offsets."""
    first_offset: int


@inline
def add_products(
    destinations: RowList, sources: RowList, gains: np.ndarray, strips: Strips, accumulate: bool
) -> None:
    """Unless `accumulate`, what the destinations held is dropped."""
    for strip in range(value_of(strips.whole)):
        _add_strip(
            destinations, sources, gains, strip * value_of(strips.size), strips.size, accumulate
        )
    last = value_of(strips.whole) * value_of(strips.size)
    _add_strip(destinations, sources, gains, last, strips.last_size, accumulate)


@inline
def _add_strip(
    destinations: RowList,
    sources: RowList,
    gains: np.ndarray,
    offset: int,
    size: Constant,
    accumulate: bool,
) -> None:
    # Two destinations at a time share the loads of the sources.
    for to in range(0, destinations.rows - 1, 2):
        first = second = zeros(size)
        for at in range(sources.rows):
            source = load(_address(sources, at) + offset, size)
            first = fma(_gain(gains, destinations, to, sources, at), source, first)
            second = fma(_gain(gains, destinations, to + 1, sources, at), source, second)
        _write(_address(destinations, to) + offset, size, first, accumulate)
        _write(_address(destinations, to + 1) + offset, size, second, accumulate)
    if destinations.rows & 1:
        to, first = destinations.rows - 1, zeros(size)
        for at in range(sources.rows):
            source = load(_address(sources, at) + offset, size)
            first = fma(_gain(gains, destinations, to, sources, at), source, first)
        _write(_address(destinations, to) + offset, size, first, accumulate)


@inline
def add_both_products(
    outputs: RowList,
    hidden: RowList,
    sink: int,
    gains: np.ndarray,
    strips: Strips,
    accumulate: bool,
) -> None:
    """For one hidden row: sink += Σ gain · output, and each output += gain · hidden.

    One pass does both, since loading the outputs takes longer than the arithmetic.
    """
    for strip in range(value_of(strips.whole)):
        offset = strip * value_of(strips.size)
        _add_both_strips(outputs, hidden, sink, gains, offset, strips.size, accumulate)
    last = value_of(strips.whole) * value_of(strips.size)
    _add_both_strips(outputs, hidden, sink, gains, last, strips.last_size, accumulate)


@inline
def _add_both_strips(
    outputs: RowList,
    hidden: RowList,
    sink: int,
    gains: np.ndarray,
    offset: int,
    size: Constant,
    accumulate: bool,
) -> None:
    source, total = load(_address(hidden, 0) + offset, size), zeros(size)
    for at in range(outputs.rows):
        address, gain = _address(outputs, at) + offset, _gain(gains, outputs, at, hidden, 0)
        output = load(address, size)
        total = fma(gain, output, total)
        store(address, size, fma(gain, source, output))
    _write(sink + offset, size, total, accumulate)


@inline
def _write(address: int, size: Constant, value: Any, accumulate: bool) -> None:
    if accumulate:
        add_to(address, size, value)
    else:
        store(address, size, value)


@inline
def _address(listed: RowList, at: int) -> int:
    return peek(listed.addresses, listed.start + at)  # type: ignore[no-any-return]


@inline
def _gain(gains: np.ndarray, destinations: RowList, to: int, sources: RowList, at: int) -> float:
    offset = peek(destinations.gain_offsets, destinations.first_offset + to)
    return peek(gains, offset + peek(sources.gain_offsets, sources.first_offset + at))  # type: ignore[no-any-return]

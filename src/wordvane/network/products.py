"""A small matrix product between rows that lie anywhere: each destination += Σ gain · source."""

from typing import NamedTuple

import numpy as np

from wordvane.jit.compile import inline
from wordvane.jit.constant import Constant, value_of
from wordvane.jit.lanes import REGISTER_BYTES, REGISTERS_PER_STRIP, add_to, fma, load, zeros
from wordvane.jit.memory import peek


class Strips(NamedTuple):
    """A row cut into parts that fit in registers: some of one size, and a last one."""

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


class Side(NamedTuple):
    addresses: np.ndarray
    rows: int
    places: np.ndarray
    """The gain between two rows is at the sum of their places."""


@inline
def add_products(destinations: Side, sources: Side, gains: np.ndarray, strips: Strips) -> None:
    for strip in range(value_of(strips.whole)):
        _add_strip(destinations, sources, gains, strip * value_of(strips.size), strips.size)
    last = value_of(strips.whole) * value_of(strips.size)
    _add_strip(destinations, sources, gains, last, strips.last_size)


@inline
def _add_strip(
    destinations: Side, sources: Side, gains: np.ndarray, offset: int, size: Constant
) -> None:
    # Two destinations at a time share the loads of the sources.
    for to in range(0, destinations.rows - 1, 2):
        first = second = zeros(size)
        for at in range(sources.rows):
            source = load(peek(sources.addresses, at) + offset, size)
            first = fma(_gain(gains, destinations, to, sources, at), source, first)
            second = fma(_gain(gains, destinations, to + 1, sources, at), source, second)
        add_to(peek(destinations.addresses, to) + offset, size, first)
        add_to(peek(destinations.addresses, to + 1) + offset, size, second)
    if destinations.rows & 1:
        to, first = destinations.rows - 1, zeros(size)
        for at in range(sources.rows):
            source = load(peek(sources.addresses, at) + offset, size)
            first = fma(_gain(gains, destinations, to, sources, at), source, first)
        add_to(peek(destinations.addresses, to) + offset, size, first)


@inline
def _gain(gains: np.ndarray, destinations: Side, to: int, sources: Side, at: int) -> float:
    return peek(gains, peek(destinations.places, to) + peek(sources.places, at))  # type: ignore[no-any-return]

"""Both gradients in one pass over the outputs: e += Σ g u for hidden rows h, and u += Σ g h.

Loading a row takes longer than the arithmetic on it. So a block of hidden rows and their gradients
stay in registers, a strip of columns at a time, while each output is read and written once.
"""

from typing import Any, NamedTuple

from wordvane.jit.compile import inline
from wordvane.jit.lanes import SLOTS, Constant, add_to, fma, load, store, value_of, zeros
from wordvane.jit.memory import peek
from wordvane.network.kernels.workspace import Block, Workspace


class Decisions(NamedTuple):
    """Those from `start` to `stop` of the list at `work.outputs[listed:]`."""

    listed: int
    start: int
    stop: int


@inline
def add_shared_gradients(work: Workspace, count: int, decisions: Decisions) -> None:
    """For the first `count` sources, which all made these decisions. Adds to their sinks."""
    four, two, one = work.blocks
    for row in range(0, count - 3, 4):
        add_gradients(work, row, four, decisions, True)
    if count & 2:
        add_gradients(work, count & -4, two, decisions, True)
    if count & 1:
        add_gradients(work, count - 1, one, decisions, True)


@inline
def add_gradients(
    work: Workspace, row: int, block: Block, decisions: Decisions, accumulate: bool
) -> None:
    """For a block of sources from `row` on. Unless `accumulate`, their sinks are overwritten."""
    last = value_of(block.whole_strips) * value_of(block.strip_bytes)
    for offset in range(0, last, value_of(block.strip_bytes)):
        _add_strip(work, row, block.rows, decisions, offset, block.strip_bytes, accumulate)
    _add_strip(work, row, block.rows, decisions, last, block.last_strip_bytes, accumulate)


@inline
def _add_strip(
    work: Workspace,
    row: int,
    block_rows: Constant,
    decisions: Decisions,
    offset: int,
    size: Constant,
    accumulate: bool,
) -> None:
    """Written for four rows. The compiler drops what a smaller block does not use."""
    rows = value_of(block_rows)

    def source(at: int) -> Any:
        return load(peek(work.sources, row + at) + offset, size)

    def gain(at: int, decision: int) -> Any:
        return peek(work.gains, peek(work.gain_offsets, decision) + (row + at) * SLOTS)

    def write(at: int, gradient: Any) -> None:
        if at < rows and accumulate:
            add_to(peek(work.sinks, row + at) + offset, size, gradient)
        elif at < rows:
            store(peek(work.sinks, row + at) + offset, size, gradient)

    h0, h1, h2, h3 = source(0), source(1 % rows), source(2 % rows), source(3 % rows)
    e0 = e1 = e2 = e3 = zeros(size)
    for at in range(decisions.start, decisions.stop):
        g0, g1, g2, g3 = gain(0, at), gain(1 % rows, at), gain(2 % rows, at), gain(3 % rows, at)
        address = peek(work.outputs, decisions.listed + at) + offset
        u = load(address, size)
        e0, e1, e2, e3 = fma(g0, u, e0), fma(g1, u, e1), fma(g2, u, e2), fma(g3, u, e3)
        u = fma(g0, h0, u)
        if rows > 1:
            u = fma(g1, h1, u)
        if rows > 2:
            u = fma(g3, h3, fma(g2, h2, u))
        store(address, size, u)
    write(0, e0)
    write(1, e1)
    write(2, e2)
    write(3, e3)

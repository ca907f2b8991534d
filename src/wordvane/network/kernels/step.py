"""One step of logistic regression between hidden rows h and the output rows u that a loss lists.

With s a decision's sign and x = h·u, its gain is

    g = rate · (label − σ(x)) = rate · (s − tanh(x / 2)) / 2.

Each hidden row's gradient is then e = Σ g u, and u += Σ g h. Every gradient comes from the values
before the step, and changes to a repeated row add up.

The rows of later steps are prefetched between the stages, a few at a time: asked for all at once,
they hold the processor up.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from wordvane.jit.compile import inline
from wordvane.jit.lanes import (
    FLOAT_BYTES,
    REGISTER_BYTES,
    SLOTS,
    clip,
    fma,
    load,
    load_slots,
    store,
    totals,
    value_of,
    zeros,
)
from wordvane.jit.memory import address_of, peek, poke
from wordvane.network.kernels.products import RowList, add_products
from wordvane.network.kernels.workspace import (
    MAX_HIDDEN,
    OUTPUTS,
    Workspace,
    hidden_address,
    tiles_for,
)
from wordvane.network.losses.base import list_decisions, prefetch_ahead, shared_decisions

SLOTS_BYTES = SLOTS * FLOAT_BYTES


class Step(NamedTuple):
    """The examples from `start` to `stop`."""

    start: int
    stop: int
    targets: np.ndarray
    rate: float
    measured: bool


@inline
def learn_one_target(loss: Any, work: Workspace, count: int, step: Step) -> None:
    """The rows at `count` origins all predict the step's target. Gradients are added to sinks."""
    size = list_decisions(loss, work, 0, step.start, peek(step.targets, step.start))
    poke(work.origins, count, peek(work.origins, 0))  # the partner of an odd row
    for tile in range(tiles_for(size)):
        for row in range(0, count, 2):
            # The outputs learn from copies, since an origin may be a sink too.
            copy = 0 if tile else hidden_address(work, row)
            score_pair(work, row, (tile, tile), tile * MAX_HIDDEN + row, step.rate, copy)
        for row in range(count * step.measured):
            measure(work, tile, tile * MAX_HIDDEN + row)
    work.tally[1] += count * step.measured
    decided = RowList(work.outputs, 0, size, work.gain_offsets, 0)
    prefetch_ahead(loss, step.targets, step.start, 0)
    sinks = RowList(work.sinks, 0, count, work.row_offsets, 0)
    add_products(sinks, decided, work.gains, work.strips, True)
    prefetch_ahead(loss, step.targets, step.start, 1)
    hidden = RowList(work.sources, 0, count, work.row_offsets, 0)
    add_products(decided, hidden, work.gains, work.strips, True)


@inline
def learn_group(loss: Any, work: Workspace, step: Step) -> None:
    """Each hidden row predicts a target of its own. Gradients replace what the sinks held.

    One row alone would leave the processor waiting for its gains, and write every shared output.
    """
    count, tiles = step.stop - step.start, 0
    for row in range(count):
        index = step.start + row
        size = list_decisions(loss, work, tiles, index, peek(step.targets, index))
        poke(work.sizes, row, size)
        poke(work.row_offsets, row, tiles * SLOTS)
        for tile in range(tiles, tiles + tiles_for(size) + 1):  # one more, to partner an odd row
            poke(work.origins, tile, hidden_address(work, row))
        tiles += tiles_for(size)
    for tile in range(0, tiles, 2):
        score_pair(work, tile, (tile, min(tile + 1, tiles - 1)), tile, step.rate, 0)
    for tile in range(tiles * step.measured):
        measure(work, tile, tile)
    work.tally[1] += count * step.measured
    for row in range(count):
        prefetch_ahead(loss, step.targets, step.start + row, 0)
        sink = RowList(work.sinks, row, 1, work.row_offsets, row)
        add_products(sink, _decisions_of(work, row, 0), work.gains, work.strips, False)
    shared = shared_decisions(loss)
    for row in range(count):
        prefetch_ahead(loss, step.targets, step.start + row, 1)
        hidden = RowList(work.sources, row, 1, work.row_offsets, row)
        add_products(_decisions_of(work, row, shared), hidden, work.gains, work.strips, True)
    hidden = RowList(work.sources, 0, count, work.row_offsets, 0)
    shared_outputs = RowList(work.outputs, 0, shared, work.gain_offsets, 0)
    add_products(shared_outputs, hidden, work.gains, work.strips, True)


@inline
def _decisions_of(work: Workspace, row: int, skipped: int) -> RowList:
    """A row's decisions, without the first few."""
    start = peek(work.row_offsets, row) // SLOTS * OUTPUTS + skipped
    return RowList(work.outputs, start, peek(work.sizes, row) - skipped, work.gain_offsets, skipped)


@inline
def score_pair(
    work: Workspace, origin: int, tiles: tuple[int, int], unit: int, rate: float, copy: int
) -> None:
    """Scores the rows at `work.origins[origin]` and the next, each against its tile.

    Scores and gains are left in two units of `SLOTS`. Unless `copy` is 0, the rows are also
    copied to that address, which costs least while they are in registers.
    """
    first_row, second_row = peek(work.origins, origin), peek(work.origins, origin + 1)
    first_tile, second_tile = _addresses(work, tiles[0]), _addresses(work, tiles[1])
    first_sums = second_sums = zeros(first_tile)
    for offset in range(0, value_of(work.row_bytes), REGISTER_BYTES):
        first, second = load(first_row, offset), load(second_row, offset)
        first_sums = fma(first, load(first_tile, offset), first_sums)
        second_sums = fma(second, load(second_tile, offset), second_sums)
        if copy:
            store(copy, offset, first)
            store(copy + value_of(work.row_bytes), offset, second)
    scores = totals((first_sums, second_sums))
    signs = load_slots(address_of(work.signs), (tiles[0] * SLOTS_BYTES, tiles[1] * SLOTS_BYTES))
    gains = (signs - _tanh_of_half(scores)) * (signs * signs * (np.float32(0.5) * rate))
    store(address_of(work.scores), unit * SLOTS_BYTES, scores)
    store(address_of(work.gains), unit * SLOTS_BYTES, gains)


@inline
def measure(work: Workspace, tile: int, unit: int) -> None:
    """Tallies Σ −log σ(s x) for one row and its tile, with one logarithm and no overflow."""
    linear, product = 0.0, 1.0
    for slot in range(OUTPUTS):
        sign = peek(work.signs, tile * SLOTS + slot)
        if sign:
            margin = sign * peek(work.scores, unit * SLOTS + slot)
            linear += max(-margin, 0.0)
            product *= 1.0 + math.exp(-abs(margin))
    work.tally[0] += linear + math.log(product)


@inline
def _addresses(work: Workspace, tile: int) -> Any:
    listed, at = work.outputs, tile * OUTPUTS
    return (
        peek(listed, at),
        peek(listed, at + 1),
        peek(listed, at + 2),
        peek(listed, at + 3),
        peek(listed, at + 4),
        peek(listed, at + 5),
    )


@inline
def _tanh_of_half(score: Any) -> Any:
    """Lambert's continued fraction, clipped where it reaches 1; σ comes out within 5e-5."""
    x = clip(score, -9.94, 9.94)
    square = x * x
    above = fma(fma(square + 1512.0, square, 277200.0), square, 8648640.0)
    below = fma(fma(fma(square, 56.0, 25200.0), square, 1995840.0), square, 17297280.0)
    return x * above / below

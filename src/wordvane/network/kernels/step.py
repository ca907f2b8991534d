"""One step of logistic regression between hidden rows h and the output rows u that a loss lists.

With s a decision's sign and x = h·u, its gain is

    g = rate · (label − σ(x)) = rate · (s − tanh(x / 2)) / 2.

Each hidden row's gradient is then e = Σ g u, and u += Σ g h. Every gain comes from the values
before the step, and changes to a repeated row add up. The rows move as `gradients.py` goes over
them, so a later row's gradient may already see an earlier one's change, as it would in turn.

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
    load_totals,
    store,
    totals,
    zeros,
)
from wordvane.jit.memory import address_of, peek, poke
from wordvane.network.kernels.gradients import Decisions, add_gradients, add_shared_gradients
from wordvane.network.kernels.workspace import (
    LIST_TILES,
    MAX_HIDDEN,
    OUTPUTS,
    Workspace,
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


@inline
def learn_one_target(loss: Any, work: Workspace, count: int, step: Step) -> None:
    """The first `count` sources all predict the step's target. Gradients are added to the sinks."""
    size = list_decisions(loss, work, 0, step.start, peek(step.targets, step.start))
    poke(work.sources, count, peek(work.sources, 0))  # the partner of an odd row
    for tile in range(tiles_for(size)):
        for row in range(0, count, 2):
            _score_pair(work, row, tile, OUTPUTS)
    prefetch_ahead(loss, step.targets, step.start, 0)
    for tile in range(tiles_for(size)):
        for row in range(0, count, 2):
            _gain_pair(work, row, tile, 0, step.rate)
    for row in range(count * _is_measured(work)):
        _measure(work, row, 0, size)
    prefetch_ahead(loss, step.targets, step.start, 1)
    add_shared_gradients(work, count, Decisions(0, 0, size))


@inline
def learn_group(loss: Any, work: Workspace, step: Step) -> None:
    """Each source predicts a target of its own. Gradients replace what the sinks held.

    One row alone would leave the processor waiting for its gains, and write every shared output.
    """
    count, shared = step.stop - step.start, shared_decisions(loss)
    for row in range(count):
        index = step.start + row
        size = list_decisions(loss, work, row * LIST_TILES, index, peek(step.targets, index))
        poke(work.sizes, row, size)
    poke(work.sources, count, peek(work.sources, 0))  # the partner of an odd row
    poke(work.sizes, count, 0)
    for row in range(0, count, 2):
        for tile in range(shared // OUTPUTS):
            _score_pair(work, row, tile, OUTPUTS)
        prefetch_ahead(loss, step.targets, step.start + row, 0)
        _score_pair(work, row, shared // OUTPUTS, shared % OUTPUTS)
        prefetch_ahead(loss, step.targets, step.start + row + 1, 0)
        for tile in range(shared // OUTPUTS + 1, _tiles_of_pair(work, row)):
            _score_pair(work, row, tile, 0)
    for row in range(0, count, 2):
        for tile in range(_tiles_of_pair(work, row)):
            _gain_pair(work, row, tile, LIST_TILES, step.rate)
    for row in range(count * _is_measured(work)):
        _measure(work, row, LIST_TILES, peek(work.sizes, row))
    for row in range(count):
        prefetch_ahead(loss, step.targets, step.start + row, 1)
        own = Decisions(row * LIST_TILES * OUTPUTS, shared, peek(work.sizes, row))
        add_gradients(work, row, work.blocks[2], own, False)
    if shared:
        add_shared_gradients(work, count, Decisions(0, 0, shared))


@inline
def _tiles_of_pair(work: Workspace, row: int) -> int:
    """What lies beyond the shorter list is scored too, and never used."""
    return tiles_for(max(peek(work.sizes, row), peek(work.sizes, row + 1)))  # type: ignore[no-any-return]


@inline
def _score_pair(work: Workspace, row: int, tile: int, shared: int) -> None:
    """Scores a source and the next against a tile of their lists, which starts with shared rows."""
    first_row, second_row = peek(work.sources, row), peek(work.sources, row + 1)
    firsts, seconds = _addresses(work, row, tile, shared), _addresses(work, row + 1, tile, shared)
    first_sums = second_sums = zeros(firsts)
    # With a constant length the loop is unrolled, and the compiler then spills its registers.
    for offset in range(0, work.zero_row.strides[0], REGISTER_BYTES):
        first_sums = fma(load(first_row, offset), load(firsts, offset), first_sums)
        second_sums = fma(load(second_row, offset), load(seconds, offset), second_sums)
    scores = totals((first_sums, second_sums))
    store(address_of(work.scores), _unit(row, tile) * SLOTS_BYTES, scores)


@inline
def _addresses(work: Workspace, row: int, tile: int, shared: int) -> Any:
    """A tile's rows. Shared ones are read from the first list, so the compiler loads them once."""

    def address(slot: int) -> Any:
        listed = 0 if slot < shared else row * LIST_TILES
        return peek(work.outputs, (listed + tile) * OUTPUTS + slot)

    return address(0), address(1), address(2), address(3), address(4), address(5)


@inline
def _gain_pair(work: Workspace, row: int, tile: int, list_tiles: int, rate: float) -> None:
    """Turns a tile's scores into gains, for a row and the next, whose list is so many tiles on.

    This is a stage of its own because the processor would otherwise wait for each score.
    """
    at, signs_at = _unit(row, tile) * SLOTS_BYTES, (row * list_tiles + tile) * SLOTS_BYTES
    signs = load_slots(address_of(work.signs), (signs_at, signs_at + list_tiles * SLOTS_BYTES))
    errors = signs - _tanh_of_half(load_totals(address_of(work.scores), at))
    store(address_of(work.gains), at, errors * (signs * signs * (np.float32(0.5) * rate)))


@inline
def _unit(row: int, tile: int) -> int:
    return tile * MAX_HIDDEN + row


@inline
def _is_measured(work: Workspace) -> bool:
    """Logarithms are slow, so the loss is measured on a sample of the steps."""
    left = work.countdown[0]
    work.countdown[0] = (left or work.countdown[1]) - 1
    return left == 0  # type: ignore[no-any-return]


@inline
def _measure(work: Workspace, row: int, list_tiles: int, size: int) -> None:
    """Tallies Σ −log σ(s x) for one row, with one logarithm a tile and no overflow."""
    for tile in range(tiles_for(size)):
        linear, product = 0.0, 1.0
        for slot in range(OUTPUTS):
            sign = peek(work.signs, (row * list_tiles + tile) * SLOTS + slot)
            if sign:
                margin = sign * peek(work.scores, _unit(row, tile) * SLOTS + slot)
                linear += max(-margin, 0.0)
                product *= 1.0 + math.exp(-abs(margin))
        work.tally[0] += linear + math.log(product)
    work.tally[1] += 1


@inline
def _tanh_of_half(score: Any) -> Any:
    """Lambert's continued fraction, clipped where it reaches 1; σ comes out within 5e-5."""
    x = clip(score, -9.94, 9.94)
    square = x * x
    above = fma(fma(square + 1512.0, square, 277200.0), square, 8648640.0)
    below = fma(fma(fma(square, 56.0, 25200.0), square, 1995840.0), square, 17297280.0)
    return x * above / below

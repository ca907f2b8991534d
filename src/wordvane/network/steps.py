"""One step of logistic regression between hidden rows h and the output rows u that a loss lists.

With g the gains of `tile.py`, each hidden row's gradient is e = Σ g u, and u += Σ g h. Every
gradient comes from the values before the step, and changes to a repeated row add up.

The rows of later steps are prefetched between the stages, a few at a time: asked for all at once,
they hold the processor up.
"""

from typing import Any, NamedTuple

import numpy as np

from wordvane.jit.compile import inline
from wordvane.jit.lanes import SLOTS
from wordvane.jit.memory import peek, poke
from wordvane.network.losses.base import list_decisions, look_ahead, shared_decisions
from wordvane.network.products import Side, add_products
from wordvane.network.tile import measure, score_pair
from wordvane.network.workspace import MAX_HIDDEN, OUTPUTS, Workspace, hidden_address, tiles_for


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
    decided = Side(work.outputs, 0, size, work.places, 0)
    look_ahead(loss, step.targets, step.start, 0)
    sinks = Side(work.sinks, 0, count, work.row_places, 0)
    add_products(sinks, decided, work.gains, work.strips, True)
    look_ahead(loss, step.targets, step.start, 1)
    hidden = Side(work.sources, 0, count, work.row_places, 0)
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
        poke(work.row_places, row, tiles * SLOTS)
        for tile in range(tiles, tiles + tiles_for(size) + 1):  # one more, to partner an odd row
            poke(work.origins, tile, hidden_address(work, row))
        tiles += tiles_for(size)
    for tile in range(0, tiles, 2):
        score_pair(work, tile, (tile, min(tile + 1, tiles - 1)), tile, step.rate, 0)
    for tile in range(tiles * step.measured):
        measure(work, tile, tile)
    work.tally[1] += count * step.measured
    for row in range(count):
        look_ahead(loss, step.targets, step.start + row, 0)
        sink = Side(work.sinks, row, 1, work.row_places, row)
        add_products(sink, _list_of(work, row, 0), work.gains, work.strips, False)
    shared = shared_decisions(loss)
    for row in range(count):
        look_ahead(loss, step.targets, step.start + row, 1)
        hidden = Side(work.sources, row, 1, work.row_places, row)
        add_products(_list_of(work, row, shared), hidden, work.gains, work.strips, True)
    hidden = Side(work.sources, 0, count, work.row_places, 0)
    add_products(
        Side(work.outputs, 0, shared, work.places, 0), hidden, work.gains, work.strips, True
    )


@inline
def _list_of(work: Workspace, row: int, skipped: int) -> Side:
    """A row's decisions, without the first few."""
    start = peek(work.row_places, row) // SLOTS * OUTPUTS + skipped
    return Side(work.outputs, start, peek(work.sizes, row) - skipped, work.places, skipped)

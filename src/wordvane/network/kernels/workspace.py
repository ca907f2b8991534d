"""One thread's scratch, and the list of decisions that a loss leaves in it.

Negative sampling and hierarchical softmax are both a list of yes-or-no decisions. A decision is an
output row and a sign: 1 for yes, -1 for no, and 0 for none. Lists are kept in tiles of six.
"""

from typing import Any, NamedTuple

import numpy as np

from wordvane.jit.compile import inline
from wordvane.jit.lanes import SLOTS, Constant, value_of
from wordvane.jit.memory import address_of, poke
from wordvane.network.kernels.products import Strips
from wordvane.network.kernels.rows import padded_zeros
from wordvane.network.windows import STREAMS
from wordvane.settings.training import MAX_NEGATIVES

OUTPUTS = 6  # with two hidden rows, their sums fill twelve registers
MAX_HIDDEN = 16  # more rows than this would overshoot on the outputs that they share
MAX_DECISIONS = 1 + MAX_NEGATIVES  # of one loss for one target
LIST_TILES = 2 * -(-MAX_DECISIONS // OUTPUTS)  # there may be two losses


class Workspace(NamedTuple):
    row_bytes: Constant
    strips: Strips
    hidden: np.ndarray
    sources: np.ndarray
    """The addresses of the hidden rows that outputs learn from; at first, those of `hidden`."""
    origins: np.ndarray
    """The addresses of skip-gram's input rows, which are copied to the sources."""
    sinks: np.ndarray
    """For each hidden row, the address that its gradient goes to."""
    outputs: np.ndarray
    """The address of each decision's row. A group's lists are `LIST_TILES` apart."""
    signs: np.ndarray
    """By tile and slot."""
    scores: np.ndarray
    """By tile, hidden row and slot; so are the gains."""
    gains: np.ndarray
    gain_offsets: np.ndarray
    """Where each decision's gains start."""
    row_offsets: np.ndarray
    """How far from there each hidden row's gain is."""
    sizes: np.ndarray
    """The length of each list of a group."""
    zero_row: np.ndarray
    """A row of zeros that stands in where there is no decision."""
    discarded: np.ndarray
    """The sink of frozen rows."""
    tally: np.ndarray
    """The loss measured so far, and the number of predictions behind it."""
    countdown: np.ndarray
    """The steps before the next that is measured, and the steps from one such to the next."""

    @classmethod
    def create(cls, dim: int) -> "Workspace":
        hidden, zero_row, discarded = (padded_zeros(rows, dim) for rows in (MAX_HIDDEN, 1, 1))
        scores, gains = padded_zeros(2, LIST_TILES * MAX_HIDDEN * SLOTS)
        tile, within = np.divmod(np.arange(LIST_TILES * OUTPUTS), OUTPUTS)
        # The small arrays are longer than they need be, so that threads share no cache line.
        rows = np.arange(2 * MAX_HIDDEN)
        return cls(
            row_bytes=Constant(hidden.strides[0]),
            strips=Strips.of(hidden.strides[0]),
            hidden=hidden,
            sources=hidden.ctypes.data + hidden.strides[0] * rows,
            origins=np.zeros_like(rows),
            sinks=np.zeros_like(rows),
            outputs=np.full(STREAMS * LIST_TILES * OUTPUTS, zero_row.ctypes.data),
            signs=np.zeros(STREAMS * LIST_TILES * SLOTS, np.int32),
            scores=scores,
            gains=gains,
            gain_offsets=tile * MAX_HIDDEN * SLOTS + within,
            row_offsets=rows * SLOTS,
            sizes=np.zeros_like(rows),
            zero_row=zero_row,
            discarded=discarded,
            tally=np.zeros(16),
            countdown=np.zeros_like(rows),
        )


@inline
def tiles_for(decisions: Any) -> Any:
    return (decisions + OUTPUTS - 1) // OUTPUTS


@inline
def list_decision(work: Workspace, tile: int, number: int, address: int, sign: int) -> None:
    """Writes a decision of the list that starts at `tile`."""
    poke(work.outputs, tile * OUTPUTS + number, address)
    poke(work.signs, (tile + number // OUTPUTS) * SLOTS + number % OUTPUTS, sign)


@inline
def hidden_address(work: Workspace, row: int) -> int:
    return address_of(work.hidden) + row * value_of(work.row_bytes)  # type: ignore[no-any-return]

"""One thread's scratch, and the list of decisions that a loss leaves in it.

Negative sampling and hierarchical softmax are both a list of yes-or-no decisions. A decision is an
output row and a sign: 1 for yes, -1 for no, and 0 for none. Lists are kept in tiles of six.
"""

from typing import Any, NamedTuple

import numpy as np

from wordvane.jit.compile import inline
from wordvane.jit.lanes import REGISTER_BYTES, REGISTERS, SLOTS, Constant
from wordvane.jit.memory import poke
from wordvane.network.kernels.rows import padded_zeros
from wordvane.network.windows import STREAMS
from wordvane.settings.training import MAX_NEGATIVES

OUTPUTS = 6  # with two hidden rows, their sums fill twelve registers
MAX_HIDDEN = 16  # more rows than this would overshoot on the outputs that they share
MAX_DECISIONS = 1 + MAX_NEGATIVES  # of one loss for one target
LIST_TILES = 2 * -(-MAX_DECISIONS // OUTPUTS)  # there may be two losses


class Block(NamedTuple):
    """Some hidden rows, and the strips of their columns that fit in registers at once."""

    rows: Constant
    whole_strips: Constant
    strip_bytes: Constant
    last_strip_bytes: Constant

    @classmethod
    def of(cls, rows: int, row_bytes: int) -> "Block":
        # Each row takes a gain, and a strip each for itself and its gradient; the output takes one.
        widest = (REGISTERS - rows) // (2 * rows + 1)
        registers = row_bytes // REGISTER_BYTES
        size = -(-registers // -(-registers // widest)) * REGISTER_BYTES
        whole = (row_bytes - 1) // size
        return cls(*map(Constant, (rows, whole, size, row_bytes - whole * size)))


class Workspace(NamedTuple):
    row_bytes: Constant
    blocks: tuple[Block, ...]
    """Of four rows, two and one."""
    sources: np.ndarray
    """The address of each hidden row."""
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
    """Where each decision's gain for the first hidden row is."""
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
        zero_row, discarded = padded_zeros(1, dim), padded_zeros(1, dim)
        scores, gains = padded_zeros(2, LIST_TILES * MAX_HIDDEN * SLOTS)
        tile, within = np.divmod(np.arange(LIST_TILES * OUTPUTS), OUTPUTS)
        # The small arrays are longer than they need be, so that threads share no cache line.
        rows = np.zeros(2 * MAX_HIDDEN, np.intp)
        return cls(
            row_bytes=Constant(zero_row.nbytes),
            blocks=tuple(Block.of(height, zero_row.nbytes) for height in (4, 2, 1)),
            sources=np.zeros_like(rows),
            sinks=np.zeros_like(rows),
            outputs=np.full(STREAMS * LIST_TILES * OUTPUTS, zero_row.ctypes.data),
            signs=np.zeros(STREAMS * LIST_TILES * SLOTS, np.int32),
            scores=scores,
            gains=gains,
            gain_offsets=tile * MAX_HIDDEN * SLOTS + within,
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

"""CBOW: the mean or the sum of the rows around the centre predicts it.

With position weights (Mikolov et al. 2018), each row is first multiplied by a learned vector for
its offset. As in word2vec.c, a mean passes its gradient on undivided.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from wordvane.jit.compile import implements, inline
from wordvane.jit.lanes import add_to, load, store, zeros
from wordvane.jit.memory import address_of, peek, poke
from wordvane.network.architectures.base import Matrices, gather, scatter, sink_of, unfrozen
from wordvane.network.rows import Rows, add_rows, padded_zeros, row_address
from wordvane.network.tile import Workspace, hidden_address
from wordvane.network.windows import Examples, Windows, context_token, span

# Every example moves the position weights, so they take smaller steps than a word's row.
POSITION_RATE = 0.01
# In a kernel they learn from one example in this many, with steps that much longer.
POSITION_SAMPLE = 7


@dataclass(frozen=True)
class Cbow:
    """Uses the matrix `positions`, if there is one; its middle row stands for the centre."""

    window: int
    mean: bool

    @property
    def widest(self) -> int:
        return 2 * self.window

    def forward(self, matrices: Matrices, windows: Windows) -> tuple[np.ndarray, np.ndarray]:
        present = (windows.contexts >= 0).astype(np.float32)
        shares = present / present.sum(axis=1, keepdims=True) if self.mean else present
        rows = matrices["input"][windows.contexts]
        if "positions" in matrices:
            rows *= matrices["positions"][windows.offsets + self.window]
        return (shares[:, None, :] @ rows)[:, 0], windows.centers[:, None]

    def backward(
        self, matrices: Matrices, windows: Windows, errors: np.ndarray, frozen: np.ndarray | None
    ) -> None:
        present = windows.contexts >= 0
        words, changes = windows.contexts[present], errors[present.nonzero()[0]]
        if "positions" in matrices:
            places = windows.offsets[present] + self.window
            weights = matrices["positions"][places]
            add_rows(
                matrices["positions"], places, changes * matrices["input"][words] * POSITION_RATE
            )
            changes *= weights
        add_rows(matrices["input"], unfrozen(words, frozen), changes)

    def for_kernel(self, rows: Mapping[str, Rows], frozen: np.ndarray | None) -> "SummedRows":
        weights = rows.get("positions")
        positions = weights and Positions(weights, padded_zeros(*weights.shared.shape))
        return SummedRows(rows["input"], frozen, positions, self.mean)


class Positions(NamedTuple):
    weights: Rows
    changes: np.ndarray
    """Held back until the input rows have had their gradient through the old weights."""


class SummedRows(NamedTuple):
    inputs: Rows
    frozen: np.ndarray | None
    positions: Positions | None
    mean: bool


@implements(gather, SummedRows)
def _gather(architecture: SummedRows, examples: Examples, index: int, work: Workspace) -> int:
    center, first, size = span(examples, index)
    total = zeros(work.row_bytes)
    for at in range(size):
        token = context_token(center, first, at)
        row = load(row_address(architecture.inputs, peek(examples.words, token)), work.row_bytes)
        total = total + _weighted(architecture.positions, token - center, row)
    share = np.float32(1) / np.float32(size if architecture.mean else 1)
    store(hidden_address(work, 0), work.row_bytes, total * share)
    # The second hidden row is free to collect the error.
    store(hidden_address(work, 1), work.row_bytes, zeros(work.row_bytes))
    poke(work.sinks, 0, hidden_address(work, 1))
    return 1


@implements(scatter, SummedRows)
def _scatter(architecture: SummedRows, examples: Examples, index: int, work: Workspace) -> None:
    center, first, size = span(examples, index)
    error = load(hidden_address(work, 1), work.row_bytes)
    _find_changes(architecture.positions, architecture.inputs, examples, index, error)
    for at in range(size):
        token = context_token(center, first, at)
        word = peek(examples.words, token)
        sink = sink_of(row_address(architecture.inputs, word), word, architecture.frozen, work)
        add_to(sink, work.row_bytes, _weighted(architecture.positions, token - center, error))
    _apply_changes(architecture.positions, examples, index)


@inline
def _weighted(positions: Positions | None, offset: int, value: Any) -> Any:
    if positions is None:
        return value
    return value * load(_weights_at(positions, offset), positions.weights.row_bytes)


@inline
def _find_changes(
    positions: Positions | None, inputs: Rows, examples: Examples, index: int, error: Any
) -> None:
    if positions is None:
        return
    center, first, size = span(examples, index)
    for at in range(0 if index % POSITION_SAMPLE else size):
        word = peek(examples.words, context_token(center, first, at))
        change = error * load(row_address(inputs, word), inputs.row_bytes)
        store(
            _change_at(positions, at), inputs.row_bytes, change * (POSITION_SAMPLE * POSITION_RATE)
        )


@inline
def _apply_changes(positions: Positions | None, examples: Examples, index: int) -> None:
    if positions is None:
        return
    center, first, size = span(examples, index)
    row_bytes = positions.weights.row_bytes
    for at in range(0 if index % POSITION_SAMPLE else size):
        weights = _weights_at(positions, context_token(center, first, at) - center)
        add_to(weights, row_bytes, load(_change_at(positions, at), row_bytes))


@inline
def _weights_at(positions: Positions, offset: int) -> int:
    return row_address(positions.weights, offset + len(positions.changes) // 2)


@inline
def _change_at(positions: Positions, at: int) -> int:
    return address_of(positions.changes) + at * positions.changes.strides[0]  # type: ignore[no-any-return]

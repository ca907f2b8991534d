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
from wordvane.network.architectures.base import (
    Matrices,
    learn,
    prefetch_entering,
    sink_of,
    unfrozen,
)
from wordvane.network.arrays import add_rows, beside
from wordvane.network.kernels.rows import Rows, padded_zeros, row_address
from wordvane.network.kernels.step import Step, learn_group
from wordvane.network.kernels.workspace import Workspace, hidden_address
from wordvane.network.windows import STREAMS, Examples, Windows, context_token, span

# Every example moves the position weights, so they take smaller steps than a word's row.
POSITION_RATE = 0.01
# In a kernel they learn from one example in this many, with steps that much longer.
# It exceeds STREAMS, so a step has at most one such example.
POSITION_SAMPLE = 7


@dataclass(frozen=True)
class Cbow:
    """Uses the matrix `positions`, if there is one; its middle row stands for the centre."""

    window: int
    mean: bool
    grouped = True

    @property
    def widest(self) -> int:
        return 2 * self.window

    def forward(self, matrices: Matrices, windows: Windows) -> tuple[np.ndarray, np.ndarray]:
        present = (windows.contexts >= 0).astype(np.float32)
        shares = present / present.sum(axis=1, keepdims=True) if self.mean else present
        rows = matrices["input"][windows.contexts]
        if "positions" in matrices:
            rows *= matrices["positions"][windows.offsets + self.window]
        return (beside(shares, rows)[:, None, :] @ rows)[:, 0], windows.centers[:, None]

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


@implements(learn, SummedRows)
def _learn(
    architecture: SummedRows, loss: Any, examples: Examples, work: Workspace, step: Step
) -> None:
    for row in range(step.stop - step.start):
        prefetch_entering(architecture.inputs, examples, step.start + row)
        _gather(architecture, examples, step.start + row, hidden_address(work, row), work)
        poke(work.sinks, row, hidden_address(work, STREAMS + row))  # spare rows take the errors
    learn_group(loss, work, step)
    _find_changes(architecture.positions, architecture.inputs, examples, work, step)
    for row in range(step.stop - step.start):
        _scatter(architecture, examples, step.start + row, peek(work.sinks, row), work)
    _apply_changes(architecture.positions, examples, step)


@inline
def _gather(
    architecture: SummedRows, examples: Examples, index: int, hidden: int, work: Workspace
) -> None:
    center, first, size = span(examples, index)
    total = zeros(work.row_bytes)
    for at in range(size):
        token = context_token(center, first, at)
        row = load(row_address(architecture.inputs, peek(examples.words, token)), work.row_bytes)
        total = total + _weighted(architecture.positions, token - center, row)
    share = np.float32(1) / np.float32(size if architecture.mean else 1)
    store(hidden, work.row_bytes, total * share)


@inline
def _scatter(
    architecture: SummedRows, examples: Examples, index: int, gradient: int, work: Workspace
) -> None:
    center, first, size = span(examples, index)
    error = load(gradient, work.row_bytes)
    for at in range(size):
        token = context_token(center, first, at)
        word = peek(examples.words, token)
        sink = sink_of(row_address(architecture.inputs, word), word, architecture.frozen, work)
        add_to(sink, work.row_bytes, _weighted(architecture.positions, token - center, error))


@inline
def _weighted(positions: Positions | None, offset: int, value: Any) -> Any:
    if positions is None:
        return value
    return value * load(_weights_at(positions, offset), positions.weights.row_bytes)


@inline
def _sampled(examples: Examples, step: Step) -> tuple[int, int, int, int]:
    """The row and the span of the example that moves the positions; its size is 0 if none does."""
    row = -step.start % POSITION_SAMPLE
    center, first, size = span(examples, min(step.start + row, step.stop - 1))
    return row, center, first, size if step.start + row < step.stop else 0


@inline
def _find_changes(
    positions: Positions | None, inputs: Rows, examples: Examples, work: Workspace, step: Step
) -> None:
    if positions is None:
        return
    row, center, first, size = _sampled(examples, step)
    for at in range(size):
        word = peek(examples.words, context_token(center, first, at))
        error = load(peek(work.sinks, row), work.row_bytes)
        change = error * load(row_address(inputs, word), work.row_bytes)
        store(_change_at(positions, at), work.row_bytes, change * (POSITION_SAMPLE * POSITION_RATE))


@inline
def _apply_changes(positions: Positions | None, examples: Examples, step: Step) -> None:
    if positions is None:
        return
    _, center, first, size = _sampled(examples, step)
    row_bytes = positions.weights.row_bytes
    for at in range(size):
        weights = _weights_at(positions, context_token(center, first, at) - center)
        add_to(weights, row_bytes, load(_change_at(positions, at), row_bytes))


@inline
def _weights_at(positions: Positions, offset: int) -> int:
    return row_address(positions.weights, offset + len(positions.changes) // 2)


@inline
def _change_at(positions: Positions, at: int) -> int:
    return address_of(positions.changes) + at * positions.changes.strides[0]  # type: ignore[no-any-return]

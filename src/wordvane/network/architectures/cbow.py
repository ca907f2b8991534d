"""CBOW: the mean or the sum of the rows around the centre predicts it.

With position weights (Mikolov et al. 2018), each row is first multiplied by a learned vector for
its offset. As in word2vec.c, a mean passes its gradient on undivided.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from wordvane.jit.compile import implements, inline
from wordvane.jit.lanes import add_to, load, store, zeros
from wordvane.jit.memory import address_of, peek, poke
from wordvane.network.architectures.base import learn, prefetch_entering, sink_of, unfrozen
from wordvane.network.arrays import add_rows, array_like
from wordvane.network.kernels.rows import MatrixView, padded_zeros, row_address
from wordvane.network.kernels.step import Step, learn_group
from wordvane.network.kernels.workspace import Workspace, hidden_address
from wordvane.network.parameters import Parameters
from wordvane.network.windows import STREAMS, Examples, Windows, context_token, span

# Every example moves the position weights, so they take smaller steps than a word's row.
POSITION_RATE = 0.01
# In a kernel they learn from one example in this many, with steps that much longer.
# It exceeds STREAMS, so a step has at most one such example.
POSITION_SAMPLE = 7


@dataclass(frozen=True)
class Cbow:
    """Uses position weights if the parameters have them."""

    window: int
    mean: bool
    grouped = True

    @property
    def max_context(self) -> int:
        return 2 * self.window

    def forward(self, parameters: Parameters, windows: Windows) -> tuple[np.ndarray, np.ndarray]:
        present = (windows.contexts >= 0).astype(np.float32)
        scales = present / present.sum(axis=1, keepdims=True) if self.mean else present
        rows = parameters.input[windows.contexts]
        if parameters.positions is not None:
            rows *= parameters.positions[windows.offsets + self.window]
        return (array_like(scales, rows)[:, None, :] @ rows)[:, 0], windows.centers[:, None]

    def backward(self, parameters: Parameters, windows: Windows, errors: np.ndarray) -> None:
        present = windows.contexts >= 0
        words, changes = windows.contexts[present], errors[present.nonzero()[0]]
        if parameters.positions is not None:
            slots = windows.offsets[present] + self.window
            weights = parameters.positions[slots]
            add_rows(parameters.positions, slots, changes * parameters.input[words] * POSITION_RATE)
            changes *= weights
        add_rows(parameters.input, unfrozen(words, parameters.frozen), changes)

    def for_kernel(
        self, inputs: MatrixView, positions: MatrixView | None, frozen: np.ndarray | None
    ) -> "CbowKernel":
        weights = positions and Positions(positions, padded_zeros(*positions.shared.shape))
        return CbowKernel(inputs, frozen, weights, self.mean)


class Positions(NamedTuple):
    weights: MatrixView
    changes: np.ndarray
    """Held back until the input rows have had their gradient through the old weights."""


class CbowKernel(NamedTuple):
    inputs: MatrixView
    frozen: np.ndarray | None
    positions: Positions | None
    mean: bool


@implements(learn, CbowKernel)
def _learn(
    architecture: CbowKernel, loss: Any, examples: Examples, work: Workspace, step: Step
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
    architecture: CbowKernel, examples: Examples, index: int, hidden: int, work: Workspace
) -> None:
    center, first, size = span(examples, index)
    total = zeros(work.row_bytes)
    for at in range(size):
        token = context_token(center, first, at)
        row = load(row_address(architecture.inputs, peek(examples.words, token)), work.row_bytes)
        total = total + _weighted(architecture.positions, token - center, row)
    scale = np.float32(1) / np.float32(size if architecture.mean else 1)
    store(hidden, work.row_bytes, total * scale)


@inline
def _scatter(
    architecture: CbowKernel, examples: Examples, index: int, gradient: int, work: Workspace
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
    positions: Positions | None, inputs: MatrixView, examples: Examples, work: Workspace, step: Step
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

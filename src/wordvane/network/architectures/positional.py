"""The kernel of CBOW with position weights, whose contexts must each be summed on their own."""

from typing import Any, NamedTuple

import numpy as np

from wordvane.jit.compile import implements, inline
from wordvane.jit.lanes import add_to, load, store, zeros
from wordvane.jit.memory import address_of, peek, poke
from wordvane.network.architectures.base import learn, prefetch_entering, sink_of
from wordvane.network.kernels.rows import MatrixView, row_address
from wordvane.network.kernels.step import Step, learn_group
from wordvane.network.kernels.workspace import Workspace
from wordvane.network.losses.base import AHEAD
from wordvane.network.windows import STREAMS, Examples, context_token, span

# Every example moves the position weights, so they take smaller steps than a word's row.
POSITION_RATE = 0.01
# In the kernel they learn from one example in this many, with steps that much longer.
# It exceeds STREAMS, so a step has at most one such example.
POSITION_SAMPLE = 7


class PositionalKernel(NamedTuple):
    inputs: MatrixView
    frozen: np.ndarray | None
    mean: bool
    weights: MatrixView
    changes: np.ndarray
    """Held back until the input rows have had their gradient through the old weights."""
    rows: np.ndarray
    """A step's hidden rows, and then their errors."""


@implements(learn, PositionalKernel)
def _learn(
    architecture: PositionalKernel, loss: Any, examples: Examples, work: Workspace, step: Step
) -> None:
    for row in range(step.stop - step.start):
        prefetch_entering(architecture.inputs, examples, step.start + row + AHEAD)
        poke(work.sources, row, _row_of(architecture.rows, row))
        poke(work.sinks, row, _row_of(architecture.rows, STREAMS + row))
        _gather(architecture, examples, step.start + row, peek(work.sources, row), work)
    learn_group(loss, work, step)

    sampled = -step.start % POSITION_SAMPLE
    center, first, size, _ = span(examples, min(step.start + sampled, step.stop - 1))
    size *= step.start + sampled < step.stop
    for at in range(size):
        word = peek(examples.words, context_token(center, first, at))
        error = load(peek(work.sinks, sampled), work.row_bytes)
        change = error * load(row_address(architecture.inputs, word), work.row_bytes)
        change = change * (POSITION_SAMPLE * POSITION_RATE)
        store(_row_of(architecture.changes, at), work.row_bytes, change)
    for row in range(step.stop - step.start):
        _scatter(architecture, examples, step.start + row, peek(work.sinks, row), work)
    for at in range(size):
        weights = _weights_at(architecture, context_token(center, first, at) - center)
        add_to(weights, work.row_bytes, load(_row_of(architecture.changes, at), work.row_bytes))


@inline
def _gather(
    architecture: PositionalKernel, examples: Examples, index: int, hidden: int, work: Workspace
) -> None:
    center, first, size, _ = span(examples, index)
    total = zeros(work.row_bytes)
    for at in range(size):
        token = context_token(center, first, at)
        row = load(row_address(architecture.inputs, peek(examples.words, token)), work.row_bytes)
        total = total + row * load(_weights_at(architecture, token - center), work.row_bytes)
    scale = np.float32(1) / np.float32(size if architecture.mean else 1)
    store(hidden, work.row_bytes, total * scale)


@inline
def _scatter(
    architecture: PositionalKernel, examples: Examples, index: int, gradient: int, work: Workspace
) -> None:
    center, first, size, _ = span(examples, index)
    error = load(gradient, work.row_bytes)
    for at in range(size):
        token = context_token(center, first, at)
        word = peek(examples.words, token)
        sink = sink_of(row_address(architecture.inputs, word), word, architecture.frozen, work)
        weights = load(_weights_at(architecture, token - center), work.row_bytes)
        add_to(sink, work.row_bytes, error * weights)


@inline
def _weights_at(architecture: PositionalKernel, offset: int) -> int:
    return row_address(architecture.weights, offset + len(architecture.changes) // 2)


@inline
def _row_of(matrix: np.ndarray, row: int) -> int:
    return address_of(matrix) + row * matrix.strides[0]  # type: ignore[no-any-return]

"""CBOW: the mean or the sum of the rows around the centre predicts it.

With position weights (Mikolov et al. 2018), each row is first multiplied by a learned vector for
its offset. As in word2vec.c, a mean passes its gradient on undivided.

Neighbouring centres share most of their context. So the kernel takes a run of them at once, and
slides one sum along it: a row is read three times and written once, whatever the window size.
The rows stand still during a run, so one that repeats its words is taken in shorter parts.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from wordvane.jit.compile import implements, inline
from wordvane.jit.lanes import Constant, add_to, load, store, value_of, zeros
from wordvane.jit.memory import address_of, peek, poke
from wordvane.network.architectures.base import learn, prefetch_entering, sink_of, unfrozen
from wordvane.network.architectures.positional import POSITION_RATE, PositionalKernel
from wordvane.network.arrays import add_rows, array_like
from wordvane.network.kernels.rows import MatrixView, padded_zeros, row_address
from wordvane.network.kernels.step import Step, learn_group
from wordvane.network.kernels.workspace import Workspace
from wordvane.network.parameters import Parameters
from wordvane.network.windows import STREAMS, Examples, Windows, context_token, span

# How far a step may move a hidden row through repeated words, in units of the row's own error.
MOST_BY_REPEATS = 1.6
COUNTERS = 4096  # words that share one only make a step a little shorter


@dataclass(frozen=True)
class Cbow:
    """Uses position weights if the parameters have them."""

    window: int
    mean: bool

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
        self, views: dict[str, MatrixView], frozen: np.ndarray | None, group: int, run_length: int
    ) -> tuple[Any, int]:
        inputs, dim = views["input"], views["input"].shared.shape[1]
        if weights := views.get("positions"):
            changes, rows = padded_zeros(len(weights.shared), dim), padded_zeros(2 * STREAMS, dim)
            return PositionalKernel(inputs, frozen, self.mean, weights, changes, rows), group
        rows, counts = padded_zeros(STREAMS * (run_length + 1), dim), np.zeros(COUNTERS, np.uint8)
        kernel = CbowKernel(inputs, frozen, self.mean, Constant(group), rows, counts)
        return kernel, STREAMS * run_length


class CbowKernel(NamedTuple):
    inputs: MatrixView
    frozen: np.ndarray | None
    mean: bool
    group: Constant
    """The examples that the loss learns from at once."""
    rows: np.ndarray
    """A step's hidden rows, after a few spare ones. Each error replaces an earlier hidden row."""
    counts: np.ndarray
    """Scratch for counting a step's centre words; all zero between steps."""


class Run(NamedTuple):
    """Consecutive centres of one sentence, with one window size, and the tokens that they cover."""

    first_center: int
    centers_end: int
    first_token: int
    tokens_end: int
    window: int


@implements(learn, CbowKernel)
def _learn(
    architecture: CbowKernel, loss: Any, examples: Examples, work: Workspace, step: Step
) -> None:
    size = STREAMS * _safe_run_length(architecture, examples, step)
    for start in range(step.start, step.stop, size):
        part = Step(start, min(start + size, step.stop), step.targets, step.rate)
        _learn_runs(architecture, loss, examples, work, part)


@inline
def _safe_run_length(architecture: CbowKernel, examples: Examples, step: Step) -> int:
    """The whole step's, unless the changes to a repeated word would add up and overshoot.

    A word that is m of n centres takes m contexts' worth of errors, and is m / n of a mean.
    """
    pairs = tokens = 0
    for index in range(step.start, step.stop):
        slot = peek(step.targets, index) % COUNTERS
        seen = peek(architecture.counts, slot)
        poke(architecture.counts, slot, seen + 1)
        pairs, tokens = pairs + seen, tokens + span(examples, index)[2]
    for index in range(step.start, step.stop):
        poke(architecture.counts, peek(step.targets, index) % COUNTERS, 0)
    length, context = -((step.start - step.stop) // STREAMS), tokens / (step.stop - step.start)
    moved = step.rate * context * (1 if architecture.mean else context) * 2 * pairs / length
    return length if moved <= MOST_BY_REPEATS else max(int(length * MOST_BY_REPEATS / moved), 1)


@inline
def _learn_runs(
    architecture: CbowKernel, loss: Any, examples: Examples, work: Workspace, step: Step
) -> None:
    """Makes every hidden row, learns from them group by group, and then moves the input rows."""
    row_bytes = value_of(work.row_bytes)
    errors = address_of(architecture.rows) - step.start * row_bytes  # where example 0's would be
    hidden = errors + STREAMS * row_bytes
    for index in range(step.start, step.start + STREAMS):
        while index < step.stop:
            run = _run_from(examples, index, step.stop)
            _gather(architecture, examples, run, hidden + index * row_bytes, work)
            index += STREAMS * (run.centers_end - run.first_center)
    for start in range(step.start, step.stop, value_of(architecture.group)):
        stop = min(start + value_of(architecture.group), step.stop)
        for index in range(start, stop):
            prefetch_entering(architecture.inputs, examples, index + step.stop - step.start)
            poke(work.sources, index - start, hidden + index * row_bytes)
            poke(work.sinks, index - start, errors + index * row_bytes)
        learn_group(loss, work, Step(start, stop, step.targets, step.rate))
    for index in range(step.start, step.start + STREAMS):
        while index < step.stop:
            run = _run_from(examples, index, step.stop)
            _scatter(architecture, examples, run, errors + index * row_bytes, work)
            index += STREAMS * (run.centers_end - run.first_center)


@inline
def _run_from(examples: Examples, index: int, stop: int) -> Run:
    """The longest run that starts with an example, and goes on in its stream."""
    center, first, size, window = span(examples, index)
    end, last = center + 1, context_token(center, first, size - 1)
    for later in range(index + STREAMS, stop, STREAMS):
        next_center, next_first, size, next_window = span(examples, later)
        if next_center != end or next_first >= end or next_window != window:
            break
        end, last = end + 1, context_token(next_center, next_first, size - 1)
    return Run(center, end, min(first, center), max(last + 1, end), window)


@inline
def _gather(
    architecture: CbowKernel, examples: Examples, run: Run, hidden: int, work: Workspace
) -> None:
    """Gives each centre the sum or the mean of the rows around it."""

    def row(token: int) -> Any:
        return load(row_address(architecture.inputs, peek(examples.words, token)), work.row_bytes)

    total, count = zeros(work.row_bytes), 0
    for token in range(run.first_token, min(run.first_center + run.window, run.tokens_end)):
        total, count = total + row(token), count + 1
    for center in range(run.first_center, run.centers_end):
        if center + run.window < run.tokens_end:
            total, count = total + row(center + run.window), count + 1
        scale = np.float32(1) / np.float32(count - 1 if architecture.mean else 1)
        store(hidden, work.row_bytes, (total - row(center)) * scale)
        hidden += STREAMS * value_of(work.row_bytes)
        if center - run.window >= run.first_token:
            total, count = total - row(center - run.window), count - 1


@inline
def _scatter(
    architecture: CbowKernel, examples: Examples, run: Run, errors: int, work: Workspace
) -> None:
    """Adds to each token's row the errors of the centres around it."""

    def error(center: int) -> Any:
        offset = (center - run.first_center) * STREAMS * value_of(work.row_bytes)
        return load(errors + offset, work.row_bytes)

    total = zeros(work.row_bytes)
    for center in range(run.first_center, min(run.first_token + run.window, run.centers_end)):
        total = total + error(center)
    for token in range(run.first_token, run.tokens_end):
        if token + run.window < run.centers_end:
            total = total + error(token + run.window)
        change = total - error(token) if run.first_center <= token < run.centers_end else total
        word = peek(examples.words, token)
        sink = sink_of(row_address(architecture.inputs, word), word, architecture.frozen, work)
        add_to(sink, work.row_bytes, change)
        if token - run.window >= run.first_center:
            total = total - error(token - run.window)

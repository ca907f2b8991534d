"""The kernel that trains on chunks of text, for any architecture and any sparse loss."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, Self, cast

import numpy as np

from wordvane.jit.compile import inline, kernel, specialized
from wordvane.jit.lanes import REGISTER_BYTES, load, store, value_of
from wordvane.jit.memory import address_of, take_ticket
from wordvane.jit.random import random_bits
from wordvane.network.architectures.base import learn
from wordvane.network.kernels.rows import MatrixView, padded_copy, prefetch_bytes
from wordvane.network.kernels.step import Step
from wordvane.network.kernels.workspace import Workspace
from wordvane.network.losses.base import BothLosses, SparseLoss, begin
from wordvane.network.network import Network
from wordvane.network.windows import STREAMS, ChunkedText, Examples, fill_examples
from wordvane.training.cpu.merge import ONE, ZERO, merge_row
from wordvane.training.epoch_plan import EpochPlan

ROWS_AHEAD = 4  # the shared rows were last written by another processor


class HotRows(NamedTuple):
    """A thread's copies of the first rows of a matrix, which every thread writes all the time."""

    rows: MatrixView
    base: np.ndarray
    """What the copies started from."""


@inline
def merge_hot_rows(hot: HotRows, zero_row: np.ndarray) -> None:
    """Merges what the copies have learned into the shared rows, and resets them to the result."""
    row_bytes = value_of(hot.rows.row_bytes)
    for at in range(0, len(hot.base) * row_bytes, row_bytes):
        shared, private = address_of(hot.rows.shared) + at, address_of(hot.rows.private) + at
        base = address_of(hot.base) + at
        prefetch_bytes(shared + ROWS_AHEAD * row_bytes, row_bytes)
        merge_row(shared, private, base, row_bytes, address_of(zero_row), ONE, ZERO)
        for offset in range(0, row_bytes, REGISTER_BYTES):
            merged = load(shared, offset)
            store(private, offset, merged)
            store(base, offset, merged)


class ThreadState(NamedTuple):
    """Everything that one thread trains with."""

    architecture: Any
    loss: Any
    examples: Examples
    work: Workspace
    step_size: int
    """The most examples in one step."""
    hot_rows: tuple[HotRows, ...]
    merges: int
    """How many times in each chunk the hot rows are merged."""

    @classmethod
    def of(cls, network: Network, text: ChunkedText, hot: int = 0, merges: int = 1) -> Self:
        """With private copies of the first `hot` rows of each matrix."""
        parameters, examples = network.parameters, Examples.create(text)
        views = {name: MatrixView.of(matrix, hot) for name, matrix in parameters.matrices.items()}
        # Negative sampling comes last in a network, and must come first in `BothLosses`.
        losses = cast(tuple[SparseLoss, ...], network.losses[::-1])
        compiled = [loss.for_kernel(views[loss.name], len(examples.spans)) for loss in losses]
        architecture, step_size = network.architecture.for_kernel(
            views, parameters.frozen, losses[0].group, text.run_length
        )
        return cls(
            architecture,
            functools.reduce(BothLosses, compiled),
            examples,
            Workspace.create(network.dim),
            step_size,
            tuple(HotRows(view, padded_copy(view.private)) for view in views.values()),
            merges,
        )


class Job(NamedTuple):
    """Chunks of one epoch. Threads take them by ticket, and leave each one's loss in `tallies`."""

    chunks: np.ndarray
    rates: np.ndarray
    tallies: np.ndarray
    tickets: np.ndarray
    seed: int
    measure_every: int

    @classmethod
    def of(cls, epoch_plan: EpochPlan, epoch: int, steps: range, rates: np.ndarray) -> "Job":
        seed, order = epoch_plan.draws(epoch)
        chunks, tallies = order[steps.start : steps.stop], np.zeros((len(steps), 2))
        rates, tickets = rates.astype(np.float32), np.zeros(1, np.int64)
        return cls(chunks, rates, tallies, tickets, seed, epoch_plan.measure_every)

    def part(self, which: slice) -> "Job":
        """Some of the chunks, as a job of their own."""
        chunks, rates, tallies = (array[which].copy() for array in self[:3])
        return self._replace(
            chunks=chunks, rates=rates, tallies=tallies, tickets=np.zeros(1, np.int64)
        )


def compiled_for(
    state: ThreadState, epoch_plan: EpochPlan
) -> Callable[[ThreadState, ChunkedText, Job], None]:
    """`run_job` for thread states like this one."""
    empty_job = Job.of(epoch_plan, 0, range(0), np.zeros(0))
    return specialized(run_job, state, epoch_plan.text, empty_job)


@kernel
def run_job(state: ThreadState, text: ChunkedText, job: Job) -> None:
    work = state.work
    while True:
        for hot in state.hot_rows:
            merge_hot_rows(hot, work.zero_row)
        ticket = take_ticket(job.tickets)
        if ticket >= len(job.chunks):
            return
        chunk = job.chunks[ticket]
        count = fill_examples(text, chunk, job.seed, state.examples)
        work.tally[0] = work.tally[1] = 0
        seed = int(np.intp(random_bits(job.seed - chunk - 1)))
        learn_examples(state, count, job.rates[ticket], seed, job.measure_every)
        job.tallies[ticket, 0], job.tallies[ticket, 1] = work.tally[0], work.tally[1]


@inline
def learn_examples(
    state: ThreadState, count: int, rate: float, seed: int, measure_every: int
) -> None:
    architecture, loss, examples, work, step_size, hot_rows, merges = state
    begin(loss, count, seed)
    work.countdown[0], work.countdown[1] = seed % measure_every, measure_every
    next_merge = merge_every = count // merges + 1
    step_size = min(step_size, -(-merge_every // STREAMS) * STREAMS)  # or merges would be skipped
    for start in range(0, count, step_size):
        if start >= next_merge:
            next_merge += merge_every
            for hot in hot_rows:
                merge_hot_rows(hot, work.zero_row)
        step = Step(start, min(start + step_size, count), examples.targets, rate)
        learn(architecture, loss, examples, work, step)

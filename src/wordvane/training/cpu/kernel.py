"""The kernel that trains on chunks of text, for any architecture and any sparse loss."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np

from wordvane.jit.compile import inline, kernel, specialized
from wordvane.jit.lanes import REGISTER_BYTES, Constant, load, store, value_of
from wordvane.jit.memory import address_of, take_ticket
from wordvane.jit.random import random_bits
from wordvane.network.architectures.base import Matrices, learn
from wordvane.network.kernels.rows import Rows, padded_copy, prefetch_bytes
from wordvane.network.kernels.step import Step
from wordvane.network.kernels.workspace import Workspace
from wordvane.network.losses.base import Both, SparseLoss, begin
from wordvane.network.network import Network
from wordvane.network.windows import Examples, Text, cut_examples
from wordvane.training.cpu.merge import ONE, merge_row
from wordvane.training.epoch_plan import EpochPlan

ROWS_AHEAD = 4  # the shared rows were last written by another processor


class HotRows(NamedTuple):
    rows: Rows
    base: np.ndarray
    """What the copies started from."""

    @classmethod
    def of(cls, rows: Rows) -> "HotRows":
        return cls(rows, padded_copy(rows.own))


@inline
def exchange(hot: HotRows, blank: np.ndarray) -> None:
    """Merges what the copies have learned into the shared rows, and starts them from the result.

    `blank` is a row of zeros.
    """
    row_bytes = value_of(hot.rows.row_bytes)
    for at in range(0, len(hot.base) * row_bytes, row_bytes):
        shared, own = address_of(hot.rows.shared) + at, address_of(hot.rows.own) + at
        base = address_of(hot.base) + at
        prefetch_bytes(shared + ROWS_AHEAD * row_bytes, row_bytes)
        merge_row(shared, own, base, row_bytes, address_of(blank), ONE)
        for offset in range(0, row_bytes, REGISTER_BYTES):
            merged = load(shared, offset)
            store(own, offset, merged)
            store(base, offset, merged)


class Learner(NamedTuple):
    """Everything that one thread trains with."""

    architecture: Any
    loss: Any
    examples: Examples
    work: Workspace
    group: Constant
    """The examples in one step."""
    hot_rows: tuple[HotRows, ...]

    @classmethod
    def of(
        cls, network: Network, matrices: Matrices, text: Text, frozen: np.ndarray | None, hot: int
    ) -> "Learner":
        """A learner of `matrices`, with copies of the first `hot` rows of each."""
        rows = {name: Rows.of(matrix, hot) for name, matrix in matrices.items()}
        examples = Examples.create(text)
        # Negative sampling comes last in a network, and must come first in `Both`.
        losses = cast(tuple[SparseLoss, ...], network.losses[::-1])
        compiled = [loss.for_kernel(rows[loss.name], len(examples.spans)) for loss in losses]
        grouped = network.architecture.grouped
        return cls(
            network.architecture.for_kernel(rows, frozen),
            functools.reduce(Both, compiled),
            examples,
            Workspace.create(network.dim, grouped=grouped),
            Constant(losses[0].group if grouped else 1),
            tuple(map(HotRows.of, rows.values())),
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
        tickets = np.zeros(1, np.int64)
        return cls(
            chunks, rates.astype(np.float32), tallies, tickets, seed, epoch_plan.measure_every
        )

    def part(self, which: slice) -> "Job":
        """Some of the chunks, as a job of their own."""
        chunks, rates, tallies = (array[which].copy() for array in self[:3])
        return self._replace(
            chunks=chunks, rates=rates, tallies=tallies, tickets=np.zeros(1, np.int64)
        )


def compiled_for(learner: Learner, epoch_plan: EpochPlan) -> Callable[[Learner, Text, Job], None]:
    """`run_job` for learners like this one."""
    return specialized(
        run_job, learner, epoch_plan.text, Job.of(epoch_plan, 0, range(0), np.zeros(0))
    )


@kernel
def run_job(learner: Learner, text: Text, job: Job) -> None:
    work = learner.work
    while True:
        for hot in learner.hot_rows:
            exchange(hot, work.blank)
        ticket = take_ticket(job.tickets)
        if ticket >= len(job.chunks):
            return
        chunk = job.chunks[ticket]
        count = cut_examples(text, chunk, job.seed, learner.examples)
        work.tally[0] = work.tally[1] = 0
        seed = int(np.intp(random_bits(job.seed - chunk - 1)))
        learn_examples(learner, count, job.rates[ticket], seed, job.measure_every)
        job.tallies[ticket, 0], job.tallies[ticket, 1] = work.tally[0], work.tally[1]


@inline
def learn_examples(
    learner: Learner, count: int, rate: float, seed: int, measure_every: int
) -> None:
    architecture, loss, examples, work, group, _ = learner
    begin(loss, count, seed)
    next_measured = seed % measure_every * value_of(group)
    for start in range(0, count, value_of(group)):
        stop, measured = min(start + value_of(group), count), start == next_measured
        learn(
            architecture, loss, examples, work, Step(start, stop, examples.targets, rate, measured)
        )
        next_measured += measured * measure_every * value_of(group)

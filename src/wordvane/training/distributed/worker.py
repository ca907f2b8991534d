"""A worker: it reads a shard of the corpus, trains a replica on it, and merges with the others."""

import platform
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import version
from typing import Any, NamedTuple

import numpy as np

from wordvane.machine import require_memory
from wordvane.network.kernels.rows import padded_width, padded_zeros
from wordvane.network.network import Network
from wordvane.network.parameters import Parameters, matrix_rows
from wordvane.network.windows import STREAMS
from wordvane.parallel import even_part
from wordvane.settings.training import ChosenSettings
from wordvane.text.corpus import Corpus
from wordvane.training.cpu.hogwild import Hogwild
from wordvane.training.cpu.merge import SyncSchedule
from wordvane.training.distributed.sync import COPIES, Replica
from wordvane.training.distributed.transport import Mailbox, Transport, WorkerHandle
from wordvane.training.epoch_plan import EpochPlan, TrainingData

OVERLAP_DIVISOR = 8  # an eighth of a round is trained while each of its two messages travels
# Rows change fastest at first, so in this share of a run they merge so many times as often.
WARM_UP_SHARE, WARM_UP_FACTOR = 1 / 16, 8


@dataclass(frozen=True, eq=False)
class WorkerConfig:
    """What all workers must know of a run. The arrays have an item for each word."""

    settings: ChosenSettings
    counts: np.ndarray
    keep: np.ndarray
    frozen: np.ndarray | None
    tree: np.ndarray | None
    earlier_epochs: int
    sync_schedule: SyncSchedule
    rounds: int
    """In one epoch."""


class Span(NamedTuple):
    """Some rounds of an epoch, after which all rows are merged."""

    number: int
    epoch: int
    rounds: range
    rates: np.ndarray


class SpanResult(NamedTuple):
    tallies: np.ndarray
    sent_bytes: int


class WorkerInfo(NamedTuple):
    host: str
    version: str


class Worker:
    """`ping`, `deliver` and `cancel` may be called at any time; the rest, one at a time."""

    _shard: Corpus
    _trainer: "Trainer"

    def __init__(self, rank: int, threads: int) -> None:
        self._rank, self._threads, self._mailbox = rank, threads, Mailbox()

    @staticmethod
    def ping() -> WorkerInfo:
        return WorkerInfo(platform.node(), version("wordvane"))

    def deliver(self, attempt: int, tag: int, sender: int, message: Any) -> None:
        self._mailbox.put(attempt, tag, sender, message)

    def cancel(self, attempt: int) -> None:
        self._mailbox.cancel(attempt)

    def run(self, function: Callable[[], Any]) -> Any:
        return function()

    def read(self, reader: Callable[[], Corpus]) -> None:
        self._shard = reader()

    def change(self, change: Callable[[Corpus], Corpus]) -> None:
        self._shard = change(self._shard)

    def measure(self, measure: Callable[[Corpus], Any]) -> Any:
        return measure(self._shard)

    def prepare(self, config: WorkerConfig, word_ids: np.ndarray) -> None:
        """`word_ids` has one for each of the shard's types."""
        self._trainer = Trainer(config, self._shard, word_ids, self._rank, self._threads)

    def store(self, span: int, name: str, rows: slice, values: np.ndarray) -> None:
        self._trainer.replica.store(span, name, rows, values)

    def fetch(self, span: int, name: str, rows: slice) -> np.ndarray:
        replica = self._trainer.replica
        return replica.snapshot(span)[name][rows, : replica.network.dim].copy()

    def train(self, span: Span, peers: Sequence[WorkerHandle], attempt: int) -> SpanResult:
        return self._trainer.run(span, Transport(self._mailbox, peers, self._rank, attempt))


class Trainer:
    """Trains on the same fraction of its shard in every round, however long the shard is."""

    def __init__(
        self, config: WorkerConfig, shard: Corpus, word_ids: np.ndarray, rank: int, threads: int
    ) -> None:
        settings, sizes = config.settings, matrix_rows(config.settings, len(config.counts))
        require_replicas(settings, len(config.counts), 1)
        arrays = {name: padded_zeros(size, settings.dim) for name, size in sizes.items()}
        if config.tree is not None:
            arrays["tree"] = config.tree.copy()
        frozen = None if config.frozen is None else config.frozen.copy()
        network = Network.of(settings, config.counts, Parameters.from_arrays(arrays, frozen))
        pool = ThreadPoolExecutor(threads)
        self.replica, self._config = Replica(network, pool, threads), config
        self._all_rows, self._threads, self._hogwild = max(sizes.values()), threads, None
        if shard.length:
            data = TrainingData(shard, word_ids, config.counts, config.keep)
            max_context = network.architecture.max_context
            epoch_plan = EpochPlan.of(data, settings, max_context, config.earlier_epochs)
            epoch_plan = replace(epoch_plan, seed=(*epoch_plan.seed, rank))
            # Whole chunks for every thread in every round, or some would wait for others.
            segments = STREAMS * threads * config.rounds
            segments *= -(-shard.length // (segments * epoch_plan.text.segment_length))
            epoch_plan = epoch_plan.with_segment_length(-(-shard.length // segments))
            self._hogwild = Hogwild(network, epoch_plan, pool, threads, settings.epochs)

    def run(self, span: Span, transport: Transport) -> SpanResult:
        self.replica.begin(span.number)
        tallies = np.zeros((len(span.rounds), 2))
        all_chunks = range(self._hogwild.steps if self._hogwild else 0)
        for at, step in enumerate(span.rounds):
            chunks = even_part(all_chunks, step, self._config.rounds)
            train = partial(self._train, span.epoch, span.rates[at], tallies[at])
            if at:  # the last round's merge, overlapped with the first chunks of this one
                rows, size = self._rows_to_merge(span.epoch, step), 0
                # Not where a span could end, or the result would depend on the clock.
                if rows < self._all_rows:
                    size = len(chunks) // (OVERLAP_DIVISOR * self._threads) * self._threads
                overlap = partial(train, [chunks[:size], chunks[size : 2 * size]]) if size else None
                turn, rate = span.epoch + step - 1, span.rates[at - 1]
                self.replica.merge(rows, turn, rate, transport, overlap)
                chunks = chunks[2 * size :]
            train([chunks])
        self.replica.merge(self._all_rows, span.epoch + step, span.rates[-1], transport)
        transport.flush()
        return SpanResult(tallies, self.replica.sent_bytes)

    def _rows_to_merge(self, epoch: int, step: int) -> int:
        config = self._config
        is_early = epoch + step / config.rounds <= WARM_UP_SHARE * config.settings.epochs
        return config.sync_schedule.rows(step * WARM_UP_FACTOR if is_early else step)

    def _train(self, epoch: int, rate: float, tally: np.ndarray, queue: list[range]) -> None:
        """Trains on the next range of chunks in a queue, if one is left."""
        if self._hogwild and queue and (chunks := queue.pop(0)):
            tally += self._hogwild.run(epoch, chunks, np.full(len(chunks), rate)).sum(axis=0)


def require_replicas(settings: ChosenSettings, words: int, workers: int) -> None:
    """Refuses a run if this machine has no room for so many workers."""
    size = 4 * padded_width(settings.dim) * sum(matrix_rows(settings, words).values())
    require_memory(
        workers * COPIES * size,
        f"keeping {workers * COPIES} copies of {words:,} words of {settings.dim:,} dimensions",
        f"each worker keeps {COPIES}; put fewer on a machine, or lower dim or max_vocabulary",
    )

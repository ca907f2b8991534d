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
from wordvane.network.network import Network, matrix_rows
from wordvane.network.windows import STREAMS
from wordvane.parallel import even_part
from wordvane.settings.training import ChosenSettings
from wordvane.text.corpus import Corpus
from wordvane.training.cpu.hogwild import Hogwild
from wordvane.training.cpu.merge import SyncSchedule
from wordvane.training.distributed.sync import COPIES, Replica
from wordvane.training.distributed.transport import Contact, Mailbox, Transport
from wordvane.training.epoch_plan import EpochPlan

LEADS_PER_ROUND = 8  # so much of a round is trained while each of its two messages travels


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


class Outcome(NamedTuple):
    tallies: np.ndarray
    sent_bytes: int


class Greeting(NamedTuple):
    host: str
    version: str


class Worker:
    """`greet`, `deliver` and `cancel` may be called at any time; the rest, one at a time."""

    _shard: Corpus
    _trainer: "Trainer"

    def __init__(self, place: int, threads: int) -> None:
        self._place, self._threads, self._mailbox = place, threads, Mailbox()

    @staticmethod
    def greet() -> Greeting:
        return Greeting(platform.node(), version("wordvane"))

    def deliver(self, attempt: int, topic: int, sender: int, message: Any) -> None:
        self._mailbox.put(attempt, topic, sender, message)

    def cancel(self, attempt: int) -> None:
        self._mailbox.cancel(attempt)

    def answer(self, question: Callable[[], Any]) -> Any:
        return question()

    def read(self, reading: Callable[[], Corpus]) -> None:
        self._shard = reading()

    def change(self, change: Callable[[Corpus], Corpus]) -> None:
        self._shard = change(self._shard)

    def measure(self, measure: Callable[[Corpus], Any]) -> Any:
        return measure(self._shard)

    def prepare(self, plan: WorkerConfig, rows: np.ndarray) -> None:
        """`rows` gives the word of each of the shard's types."""
        self._trainer = Trainer(plan, self._shard, rows, self._place, self._threads)

    def store(self, span: int, name: str, rows: slice, values: np.ndarray) -> None:
        self._trainer.replica.store(span, name, rows, values)

    def fetch(self, span: int, name: str, rows: slice) -> np.ndarray:
        replica = self._trainer.replica
        return replica.settled(span)[name][rows, : replica.network.dim].copy()

    def train(self, span: Span, team: Sequence[Contact], attempt: int) -> Outcome:
        return self._trainer.run(span, Transport(self._mailbox, team, self._place, attempt))


class Trainer:
    """Takes the same fraction of its shard in every round, however long the other shards are."""

    def __init__(
        self, plan: WorkerConfig, shard: Corpus, rows: np.ndarray, place: int, threads: int
    ) -> None:
        settings, sizes = plan.settings, matrix_rows(plan.settings, len(plan.counts))
        require_replicas(settings, len(plan.counts), 1)
        parameters = {name: padded_zeros(size, settings.dim) for name, size in sizes.items()}
        tree = {} if plan.tree is None else {"tree": plan.tree.copy()}
        network = Network.of(settings, plan.counts, parameters | tree)
        pool = ThreadPoolExecutor(threads)
        self.replica, self._plan = Replica(network, pool, threads), plan
        self._all_rows, self._threads, self._learner = max(sizes.values()), threads, None
        if shard.length:
            widest, frozen = network.architecture.widest, plan.frozen
            epoch_plan = EpochPlan.through(
                shard, rows, plan.keep, settings, widest, plan.earlier_epochs
            )
            epoch_plan = replace(
                epoch_plan, kept=plan.counts * plan.keep, seed=(*epoch_plan.seed, place)
            )
            # Whole chunks for every thread in every round, or some would wait for others.
            pieces = STREAMS * threads * plan.rounds
            pieces *= -(-shard.length // (pieces * epoch_plan.text.piece))
            epoch_plan = epoch_plan.with_piece(-(-shard.length // pieces))
            frozen = None if frozen is None else frozen.copy()
            self._learner = Hogwild(network, epoch_plan, frozen, pool, threads)

    def run(self, span: Span, post: Transport) -> Outcome:
        self.replica.begin(span.number)
        tallies = np.zeros((len(span.rounds), 2))
        for at, step in enumerate(span.rounds):
            chunks = self._chunks(step)
            learn = partial(self._learn, span.epoch, span.rates[at], tallies[at])
            if at:  # the last round's merge, behind the first chunks of this one
                rows, threads = self._plan.sync_schedule.rows(step), self._threads
                # Not where a span could end, or the result would depend on the clock.
                lead = (
                    len(chunks) // (LEADS_PER_ROUND * threads) * threads * (rows < self._all_rows)
                )
                leads = [chunks[:lead], chunks[lead : 2 * lead]]
                meanwhile = partial(learn, leads) if lead else None
                self.replica.merge(rows, span.epoch + step - 1, post, meanwhile)
                chunks = chunks[2 * lead :]
            learn([chunks])
        self.replica.merge(self._all_rows, span.epoch + step, post)
        post.finish()
        return Outcome(tallies, self.replica.sent_bytes)

    def _chunks(self, step: int) -> range:
        chunks = range(self._learner.steps if self._learner else 0)
        return even_part(chunks, step, self._plan.rounds)

    def _learn(self, epoch: int, rate: float, tally: np.ndarray, waiting: list[range]) -> None:
        """Takes the first of some runs of chunks, if one is left."""
        if self._learner and waiting and (chunks := waiting.pop(0)):
            tally += self._learner.run(epoch, chunks, np.full(len(chunks), rate)).sum(axis=0)


def require_replicas(settings: ChosenSettings, words: int, workers: int) -> None:
    """Refuses a run if this machine has no room for so many workers."""
    size = 4 * padded_width(settings.dim) * sum(matrix_rows(settings, words).values())
    require_memory(
        workers * COPIES * size,
        f"keeping {workers * COPIES} copies of {words:,} words of {settings.dim:,} dimensions",
        f"each worker keeps {COPIES}; put fewer on a machine, or lower dim or max_vocabulary",
    )

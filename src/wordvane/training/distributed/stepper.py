"""The stepper that trains with workers. A step is a round: each trains, and then all merge."""

import contextlib
import logging
from collections.abc import Iterator
from typing import Any, NamedTuple, Self, cast

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.network.network import Network
from wordvane.network.parameters import Parameters
from wordvane.settings.run import RunOptions
from wordvane.settings.training import ChosenSettings, Settings
from wordvane.training.corpus_statistics import is_prose
from wordvane.training.cpu.merge import BETWEEN_MACHINES, TUNED_REPLICAS
from wordvane.training.defaults import SMALL_VOCABULARY
from wordvane.training.distributed.pool import LocalWorker, WorkerPool
from wordvane.training.distributed.sharded_corpus import ShardedCorpus, ShardedFiles, absolute_files
from wordvane.training.distributed.sync import buckets
from wordvane.training.distributed.worker import Span, SpanResult, WorkerConfig, require_replicas
from wordvane.training.epoch_plan import TrainingData

log = logging.getLogger(__name__)
# For a thread in one round. Beyond this, messages cost little, and a death would cost more.
MAX_THREAD_IDS = 1_000_000
MIN_ROUND_IDS = 100
RATE_SCALING_EXPONENT = 1 / 6  # measured: two workers then reach one thread's analogy score
LEAST_SCALED_TOKENS = 3_000_000
MAX_LOCAL_WORKERS = 128  # each has a thread and an open file, and sends to every other


@contextlib.contextmanager
def shard_over_workers(source: Any, settings: Settings, options: RunOptions) -> Iterator[Any]:
    """The source as `read_corpus` should get it. Any workers last as long as this context."""
    if not (workers := options.workers):
        yield source
        return
    # `threads` is for each machine, and without an address there is only this one.
    threads = max(settings.threads // (workers if options.ray_address is None else 1), 1)
    if settings.loss == "softmax":
        raise WordvaneError(
            "full softmax changes every row at every step, which workers cannot exchange; "
            "leave out workers, or choose loss negative or hierarchical"
        )
    if settings.deterministic and threads > 1:
        raise WordvaneError(
            f"workers are deterministic with one thread each, and these would have {threads}; "
            "give threads 1"
        )
    files = absolute_files(source)
    with _open_pool(workers, threads, options.ray_address) as pool:
        log.info(f"Workers: {workers:,}; threads in each: {threads:,}.")
        yield ShardedFiles(files, pool)


def _open_pool(
    workers: int, threads: int, address: str | None
) -> contextlib.AbstractContextManager[WorkerPool]:
    from wordvane.training.distributed import ray  # other runs need not wait for this import

    if address is not None or ray.is_connected():
        return ray.ray_pool(workers, threads, address)
    if workers > MAX_LOCAL_WORKERS:
        raise WordvaneError(
            f"workers is {workers:,}, and at most {MAX_LOCAL_WORKERS} run without a cluster; "
            "give ray_address, or use threads in place of workers"
        )
    log.info(
        "No Ray cluster was given, so the workers run in this process. "
        "To make one machine fast, leave out workers and use threads."
    )
    return contextlib.closing(WorkerPool(LocalWorker, workers, threads))


class FrequencyOrder(NamedTuple):
    """Workers keep the most used rows first, as they merge the first rows most often."""

    rows: dict[str, np.ndarray]
    """For each matrix, the driver's row of each of the workers' rows."""
    tree: np.ndarray | None
    """In the workers' ids."""

    @classmethod
    def of(cls, parameters: Parameters, counts: np.ndarray) -> Self:
        rows, tree = parameters.row_order(counts), parameters.tree
        if tree is not None:
            # As in the tree, a node is an index from the start, and a word one from the end.
            words, nodes = rows["input"], rows["hierarchical"]
            renamed = np.concatenate([np.argsort(nodes), ~np.argsort(words)[::-1]])
            tree = renamed[tree[nodes]].astype(tree.dtype)
        return cls(rows, tree)

    def worker_ids(self, words: np.ndarray) -> np.ndarray:
        """The workers' ids for some of the driver's words; -1 stays."""
        return np.append(np.argsort(self.rows["input"]), -1).astype(np.int32)[words]  # type: ignore[no-any-return]


class DistributedStepper:
    """The driver's matrices lag behind until they are collected. If all workers die at once, the
    spans since then are trained again; otherwise only the span in which the death came."""

    def __init__(
        self,
        pool: WorkerPool,
        network: Network,
        order: FrequencyOrder,
        config: WorkerConfig,
        rate_scale: float,
    ) -> None:
        self._pool, self._rows, self._rate_scale = pool, order.rows, rate_scale
        self._matrices, self._dim = network.parameters.matrices, network.dim
        self.steps = config.rounds
        self.step_multiple = config.sync_schedule.cycle(max(map(len, self._matrices.values())))
        self.sent_bytes = self.rounds_done = 0
        self._span, self._is_half_fetched = 0, False
        self._uncollected: list[Span] = []

    def run(self, epoch: int, steps: range, rates: np.ndarray) -> np.ndarray:
        span = Span(self._span, epoch, steps, rates * self._rate_scale)

        def attempt() -> list[SpanResult]:
            self.send_matrices()
            return self._pool.call_collective("train", span)

        results = self._pool.retry(attempt)
        self._span += 1
        self._uncollected.append(span)
        self.sent_bytes += sum(result.sent_bytes for result in results)
        self.rounds_done += len(steps)
        return np.sum([result.tallies for result in results], axis=0)  # type: ignore[no-any-return]

    def collect(self) -> None:
        def attempt() -> None:
            self.send_matrices()
            self._fetch(list(range(self._pool.count)))

        self._pool.retry(attempt)

    def send_matrices(self) -> None:
        """Gives the matrices to the workers that have none."""
        pool = self._pool
        if not (new := sorted(pool.without_matrices)):
            return
        if holders := [rank for rank in range(pool.count) if rank not in new]:
            self._fetch(holders)
        elif self._is_half_fetched:
            raise WordvaneError(
                "every worker was lost while the matrices were being fetched from them; "
                "run the same again, which resumes if it has a checkpoint"
            )
        for name, matrix in self._matrices.items():
            for rows in buckets(len(matrix), self._dim, pool.count):
                values = matrix[self._rows[name][rows], : self._dim]
                arguments = self._span - len(self._uncollected), name, rows, values
                pool.call("store", [arguments] * pool.count, new)
        for span in self._uncollected:
            pool.call_collective("train", span)
        pool.without_matrices.clear()

    def _fetch(self, holders: list[int]) -> None:
        pool, dim = self._pool, self._dim
        for name, matrix in self._matrices.items() if self._uncollected else ():
            waiting = list(buckets(len(matrix), dim, pool.count))
            while turn := dict(zip(holders, waiting, strict=False)):
                arguments = [(self._span, name, turn.get(rank)) for rank in range(pool.count)]
                fetched = pool.call("fetch", arguments, list(turn))
                for rows, values in zip(turn.values(), fetched, strict=True):
                    matrix[self._rows[name][rows], :dim], self._is_half_fetched = values, True
                del waiting[: len(turn)]
        self._uncollected, self._is_half_fetched = [], False


@contextlib.contextmanager
def open_cluster(
    network: Network, training_data: TrainingData, settings: ChosenSettings, earlier_epochs: int
) -> Iterator[DistributedStepper]:
    """For a corpus that was read from the source that `shard_over_workers` gave."""
    corpus = cast(ShardedCorpus, training_data.corpus)
    pool, order = corpus.pool, FrequencyOrder.of(network.parameters, training_data.counts)
    words, word_ids = order.rows["input"], order.worker_ids(training_data.word_ids)
    counts, keep = training_data.counts[words], training_data.keep[words]
    frozen = None if network.parameters.frozen is None else network.parameters.frozen[words]
    if pool.is_local:
        require_replicas(settings, len(counts), pool.count)
    rounds = rounds_per_epoch(corpus.length, settings.epochs, pool.count, pool.threads)
    sync_schedule = BETWEEN_MACHINES.for_replicas(pool.count)
    config = WorkerConfig(
        settings, counts, keep, frozen, order.tree, earlier_epochs, sync_schedule, rounds
    )
    pool.call_and_log("prepare", [(config, word_ids[shard.types]) for shard in corpus.shards])
    scale = _rate_scale(training_data, settings, pool.count)
    stepper = DistributedStepper(pool, network, order, config, scale)
    pool.retry(stepper.send_matrices)
    yield stepper
    per_word = stepper.sent_bytes / max(corpus.tokens * stepper.rounds_done / rounds, 1)
    log.info(
        f"The workers exchanged {stepper.sent_bytes / 1e6:,.0f} MB in {stepper.rounds_done:,} "
        f"rounds, {per_word:,.1f} bytes a word.",
        extra={"bytes_per_word": per_word, "rounds": stepper.rounds_done},
    )


def _rate_scale(training_data: TrainingData, settings: ChosenSettings, workers: int) -> float:
    """In their long rounds, a few workers learn a large text more slowly than one thread does.

    Nothing else falls behind, and a higher rate would overtrain it, or make it diverge.
    """
    corpus, words = training_data.corpus, len(training_data.counts)
    is_large = corpus.tokens >= LEAST_SCALED_TOKENS and words >= SMALL_VOCABULARY
    is_few = 1 < workers < TUNED_REPLICAS
    falls_behind = is_few and is_large and settings.loss == "negative" and is_prose(corpus)
    return (TUNED_REPLICAS / workers) ** RATE_SCALING_EXPONENT if falls_behind else 1


def rounds_per_epoch(ids: int, epochs: int, workers: int, threads: int) -> int:
    longest = BETWEEN_MACHINES.round_ids(workers, ids * epochs)
    longest = min(longest, MAX_THREAD_IDS * workers * threads)
    return max(round(ids / max(longest, MIN_ROUND_IDS)), 1)

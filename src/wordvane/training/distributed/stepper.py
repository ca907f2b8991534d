"""The stepper for a team of workers. A step is a round: each trains, and then all merge.

A fresh vocabulary is in that order already. An update's is not: its new words come last.
"""

import contextlib
import logging
from collections.abc import Iterator
from typing import Any, NamedTuple, Self, cast

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.network.network import Network
from wordvane.settings.run import RunOptions
from wordvane.settings.training import ChosenSettings, Settings
from wordvane.training.cpu.merge import BETWEEN_MACHINES
from wordvane.training.distributed.pool import WorkerPool
from wordvane.training.distributed.sharded_corpus import ShardedCorpus, ShardedFiles, shared_files
from wordvane.training.distributed.sync import slabs
from wordvane.training.distributed.worker import Outcome, Span, WorkerConfig, require_replicas
from wordvane.training.epoch_plan import TrainingData

log = logging.getLogger(__name__)
# In one round. Beyond this, messages already cost little, and a death would cost more.
IDS_PER_THREAD = 1_000_000
SHORTEST_ROUND = 100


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
    from wordvane.training.distributed.ray import ray_pool  # other runs need not wait for it

    files = shared_files(source)
    with ray_pool(workers, threads, options.ray_address) as team:
        log.info(f"Workers: {workers:,}; threads in each: {threads:,}.")
        yield ShardedFiles(files, team)


class Ranking(NamedTuple):
    rows: dict[str, np.ndarray]
    """For each matrix, the driver's row of each of the workers' rows."""
    tree: np.ndarray | None
    """In the workers' numbers."""

    @classmethod
    def of(cls, network: Network, counts: np.ndarray) -> Self:
        words, tree = np.argsort(-counts, kind="stable"), network.tree
        rows = {
            name: words if name in ("input", "negative") else np.arange(len(matrix))
            for name, matrix in network.matrices.items()
        }
        if tree is not None:
            # As in the tree, a node is an index from the start, and a word one from the end.
            uses = [0] * len(tree) + counts[::-1].tolist()
            for node, (left, right) in reversed(list(enumerate(tree.tolist()))):
                uses[node] = uses[left] + uses[right]
            nodes = np.argsort(-np.array(uses[: len(tree)]), kind="stable")  # parents stay first
            renamed = np.concatenate([np.argsort(nodes), ~np.argsort(words)[::-1]])
            rows["hierarchical"], tree = nodes, renamed[tree[nodes]].astype(tree.dtype)
        return cls(rows, tree)

    def renumbered(self, words: np.ndarray) -> np.ndarray:
        """The workers' numbers for some of the driver's words; -1 stays."""
        return np.append(np.argsort(self.rows["input"]), -1).astype(np.int32)[words]  # type: ignore[no-any-return]


class DistributedStepper:
    """The driver's matrices lag behind until they are collected. If all workers die at once, the
    spans since then are trained again; otherwise only the span in which the death came."""

    def __init__(
        self, team: WorkerPool, network: Network, ranking: Ranking, plan: WorkerConfig
    ) -> None:
        self._team, self._network, self._rows = team, network, ranking.rows
        self.steps = plan.rounds
        self.step_multiple = plan.sync_schedule.cycle(max(map(len, network.matrices.values())))
        self.sent_bytes = self.rounds_done = 0
        self._number, self._is_half_fetched = 0, False
        self._uncollected: list[Span] = []

    def run(self, epoch: int, steps: range, rates: np.ndarray) -> np.ndarray:
        span = Span(self._number, epoch, steps, rates)

        def attempt() -> list[Outcome]:
            self.equip()
            return self._team.call_together("train", span)

        outcomes = self._team.persist(attempt)
        self._number += 1
        self._uncollected.append(span)
        self.sent_bytes += sum(outcome.sent_bytes for outcome in outcomes)
        self.rounds_done += len(steps)
        return np.sum([outcome.tallies for outcome in outcomes], axis=0)  # type: ignore[no-any-return]

    def collect(self) -> None:
        def attempt() -> None:
            self.equip()
            self._fetch(list(range(self._team.count)))

        self._team.persist(attempt)

    def equip(self) -> None:
        """Gives the matrices to the workers that have none."""
        team = self._team
        if not (newcomers := sorted(team.newcomers)):
            return
        if holders := [at for at in range(team.count) if at not in newcomers]:
            self._fetch(holders)
        elif self._is_half_fetched:
            raise WordvaneError(
                "every worker was lost while the matrices were being fetched from them; "
                "run the same again, which resumes if it has a checkpoint"
            )
        for name, matrix in self._network.matrices.items():
            for rows in slabs(len(matrix), self._network.dim, team.count):
                values = matrix[self._rows[name][rows], : self._network.dim]
                order = self._number - len(self._uncollected), name, rows, values
                team.call("store", [order] * team.count, newcomers)
        for span in self._uncollected:
            self._team.call_together("train", span)
        team.newcomers.clear()

    def _fetch(self, holders: list[int]) -> None:
        team, dim = self._team, self._network.dim
        for name, matrix in self._network.matrices.items() if self._uncollected else ():
            waiting = list(slabs(len(matrix), dim, team.count))
            while turn := dict(zip(holders, waiting, strict=False)):
                orders = [(self._number, name, turn.get(at)) for at in range(team.count)]
                fetched = team.call("fetch", orders, list(turn))
                for rows, values in zip(turn.values(), fetched, strict=True):
                    matrix[self._rows[name][rows], :dim], self._is_half_fetched = values, True
                del waiting[: len(turn)]
        self._uncollected, self._is_half_fetched = [], False


@contextlib.contextmanager
def open_cluster(
    network: Network,
    training_data: TrainingData,
    settings: ChosenSettings,
    frozen: np.ndarray | None,
    earlier_epochs: int,
) -> Iterator[DistributedStepper]:
    """For the material of a corpus that a `WorkerPool` has read."""
    corpus, ranking = (
        cast(ShardedCorpus, training_data.corpus),
        Ranking.of(network, training_data.counts),
    )
    words, rows = ranking.rows["input"], ranking.renumbered(training_data.rows)
    counts, keep = training_data.counts[words], training_data.keep[words]
    frozen = None if frozen is None else frozen[words]
    team, sync_schedule = cast(WorkerPool, corpus.readers), BETWEEN_MACHINES
    if team.is_local:
        require_replicas(settings, len(counts), team.count)
    rounds = rounds_per_epoch(corpus.length, settings.epochs, team.count, team.threads)
    plan = WorkerConfig(
        settings, counts, keep, frozen, ranking.tree, earlier_epochs, sync_schedule, rounds
    )
    team.teach("prepare", [(plan, rows[shard.types]) for shard in corpus.shards])
    stepper = DistributedStepper(team, network, ranking, plan)
    team.persist(stepper.equip)
    yield stepper
    per_word = stepper.sent_bytes / max(corpus.tokens * stepper.rounds_done / rounds, 1)
    log.info(
        f"The workers exchanged {stepper.sent_bytes / 1e6:,.0f} MB in {stepper.rounds_done:,} "
        f"rounds, {per_word:,.1f} bytes a word.",
        extra={"bytes_per_word": per_word, "rounds": stepper.rounds_done},
    )


def rounds_per_epoch(ids: int, epochs: int, workers: int, threads: int) -> int:
    longest = min(
        BETWEEN_MACHINES.round_ids(workers, ids * epochs), IDS_PER_THREAD * workers * threads
    )
    return max(round(ids / max(longest, SHORTEST_ROUND)), 1)

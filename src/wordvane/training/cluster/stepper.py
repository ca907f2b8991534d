"""The stepper for a team of workers. A step is a round: each trains, and then all merge."""

import contextlib
import logging
from collections.abc import Iterator
from typing import cast

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.network.network import Network
from wordvane.settings.training import ChosenSettings
from wordvane.text.spread import SpreadCorpus
from wordvane.training.cadence import BETWEEN_MACHINES
from wordvane.training.cluster.ranking import Ranking
from wordvane.training.cluster.replica import slabs
from wordvane.training.cluster.team import Team
from wordvane.training.cluster.worker import Outcome, Plan, Span, require_replicas
from wordvane.training.course import Material

# In one round. Beyond this, messages already cost little, and a death would cost more.
IDS_PER_THREAD = 1_000_000
SHORTEST_ROUND = 100

log = logging.getLogger(__name__)


class Cluster:
    """The driver's matrices lag behind until they are collected. If all workers die at once, the
    spans since then are trained again; otherwise only the span in which the death came."""

    def __init__(self, team: Team, network: Network, ranking: Ranking, plan: Plan) -> None:
        self._team, self._network, self._rows = team, network, ranking.rows
        self.steps = plan.rounds
        self.granule = plan.cadence.cycle(max(map(len, network.matrices.values())))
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
    material: Material,
    settings: ChosenSettings,
    frozen: np.ndarray | None,
    earlier_epochs: int,
) -> Iterator[Cluster]:
    """For the material of a corpus that a `Team` has read."""
    corpus, ranking = cast(SpreadCorpus, material.corpus), Ranking.of(network, material.counts)
    words, rows = ranking.rows["input"], ranking.renumbered(material.rows)
    counts, keep = material.counts[words], material.keep[words]
    frozen = None if frozen is None else frozen[words]
    team, cadence = cast(Team, corpus.readers), BETWEEN_MACHINES
    if team.is_local:
        require_replicas(settings, len(counts), team.count)
    rounds = rounds_per_epoch(corpus.length, settings.epochs, team.count, team.threads)
    plan = Plan(settings, counts, keep, frozen, ranking.tree, earlier_epochs, cadence, rounds)
    team.teach("prepare", [(plan, rows[shard.types]) for shard in corpus.shards])
    stepper = Cluster(team, network, ranking, plan)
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

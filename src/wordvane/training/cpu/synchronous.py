"""The deterministic stepper: a replica for each thread, merged in rounds."""

from concurrent.futures import Executor
from functools import partial

import numpy as np

from wordvane.network.kernels.rows import padded_copy, padded_zeros
from wordvane.network.network import Network
from wordvane.network.windows import STREAMS
from wordvane.parallel import even_part, in_parallel
from wordvane.settings.training import ChosenSettings
from wordvane.training.cpu.kernel import Job, Learner, compiled_for
from wordvane.training.cpu.merge import BETWEEN_THREADS as CADENCE
from wordvane.training.cpu.merge import axes_of, in_turn, merge_replicas
from wordvane.training.epoch_plan import EpochPlan

LONG_RUN_IDS = 80_000 * CADENCE.fewest_rounds  # longer rounds would gain no speed


class SynchronousSgd:
    """After every round the replicas are merged in a fixed order: the most used rows each time,
    and rarer rows ever less often. The more replicas there are, the shorter a round must be."""

    def __init__(
        self,
        network: Network,
        epoch_plan: EpochPlan,
        frozen: np.ndarray | None,
        pool: Executor,
        settings: ChosenSettings,
    ) -> None:
        threads = settings.threads
        run_ids = min(len(epoch_plan.text.ids) * settings.epochs, LONG_RUN_IDS)
        round_ids = CADENCE.round_ids(threads, run_ids)
        stream_ids = round_ids // (threads * STREAMS)
        epoch_plan = epoch_plan.with_piece(min(epoch_plan.text.piece, stream_ids))
        self._round = threads * max(stream_ids // epoch_plan.text.piece, 1)
        self._network, self._course, self._pool, self._threads = network, epoch_plan, pool, threads
        self._replicas = [
            {name: padded_copy(matrix) for name, matrix in network.matrices.items()}
            for _ in range(threads)
        ]
        self._learners = [
            Learner.of(network, own, epoch_plan.text, frozen, 0) for own in self._replicas
        ]
        self._scratch = [
            (padded_zeros(1, network.dim), np.zeros(threads + 8, np.intp)) for _ in range(threads)
        ]
        self._run_job = compiled_for(self._learners[0], epoch_plan)
        self.steps, self._all_rows = (
            epoch_plan.text.chunks,
            max(map(len, network.matrices.values())),
        )
        self.step_multiple = CADENCE.cycle(self._all_rows) * self._round

    def run(self, epoch: int, steps: range, rates: np.ndarray) -> np.ndarray:
        job = Job.of(self._course, epoch, steps, rates)
        for start in range(0, len(steps), self._round):
            stop = min(start + self._round, len(steps))
            in_parallel(self._pool, partial(self._learn, job, start, stop), self._threads)
            number, ends_epoch = (
                (steps.start + start) // self._round + 1,
                steps.start + stop == self.steps,
            )
            self._merge(self._all_rows if ends_epoch else CADENCE.rows(number), number)
        return job.tallies

    def _learn(self, job: Job, start: int, stop: int, thread: int) -> None:
        which = slice(start + thread, stop, self._threads)
        share = job.part(which)
        self._run_job(self._learners[thread], self._course.text, share)
        job.tallies[which] = share.tallies

    def _merge(self, rows: int, number: int) -> None:
        axes = axes_of(self._network, self._replicas[0], self._threads)
        order = in_turn(self._replicas, number)
        tasks = [
            (
                shared,
                np.array([replica[name].ctypes.data for replica in order], np.intp),
                axes[name],
            )
            for name, shared in self._network.matrices.items()
        ]

        def merge_part(thread: int) -> None:
            for shared, replicas, axis in tasks:
                part = even_part(range(min(rows, len(shared))), thread, self._threads)
                start, stop = part.start, part.stop
                merge_replicas(shared, replicas, start, stop, *axis, *self._scratch[thread])

        in_parallel(self._pool, merge_part, self._threads)

"""The deterministic stepper: a replica for each thread, merged in rounds."""

from concurrent.futures import Executor
from functools import partial

import numpy as np

from wordvane.jit.threads import in_parallel
from wordvane.network.network import Network
from wordvane.network.rows import padded_copy, padded_zeros
from wordvane.network.windows import STREAMS
from wordvane.settings.training import ChosenSettings
from wordvane.training.chunks import Job, Learner, compiled_for
from wordvane.training.course import Course
from wordvane.training.merge import axis_shares, common_axis, merge_replicas

# The longest rounds that cost eight replicas no quality. Fewer replicas tolerate longer ones.
TUNED_REPLICAS = 8
MOST_ROUND_IDS = 80_000
FEWEST_ROUNDS = 1024  # in the whole run
ROWS_EVERY_ROUND = 1024
ROWS_GROWTH = 8


class Rounds:
    """After every round the replicas are merged in a fixed order: the most used rows each time,
    and rarer rows ever less often. The more replicas there are, the shorter a round must be."""

    def __init__(
        self,
        network: Network,
        course: Course,
        frozen: np.ndarray | None,
        pool: Executor,
        settings: ChosenSettings,
    ) -> None:
        threads = settings.threads
        round_ids = min(MOST_ROUND_IDS, len(course.text.ids) * settings.epochs // FEWEST_ROUNDS)
        stream_ids = round_ids * max(TUNED_REPLICAS, threads) // (threads**2 * STREAMS)
        course = course.with_piece(min(course.text.piece, stream_ids))
        self._round = threads * max(stream_ids // course.text.piece, 1)
        self._network, self._course, self._pool, self._threads = network, course, pool, threads
        self._replicas = [
            {name: padded_copy(matrix) for name, matrix in network.matrices.items()}
            for _ in range(threads)
        ]
        self._learners = [
            Learner.of(network, own, course.text, frozen, 0) for own in self._replicas
        ]
        self._scratch = [
            (padded_zeros(1, network.dim), np.zeros(threads + 8, np.intp)) for _ in range(threads)
        ]
        self._run_job = compiled_for(self._learners[0], course)
        self.steps, self._all_rows = course.text.chunks, max(map(len, network.matrices.values()))
        rounds = 1
        while rows_to_merge(rounds) < self._all_rows:
            rounds *= 2
        self.granule = rounds * self._round

    def run(self, epoch: int, steps: range, rates: np.ndarray) -> np.ndarray:
        job = Job.of(self._course, epoch, steps, rates)
        for start in range(0, len(steps), self._round):
            stop = min(start + self._round, len(steps))
            in_parallel(self._pool, partial(self._learn, job, start, stop), self._threads)
            number, ends_epoch = (
                (steps.start + start) // self._round + 1,
                steps.start + stop == self.steps,
            )
            self._merge(self._all_rows if ends_epoch else rows_to_merge(number), number)
        return job.tallies

    def _learn(self, job: Job, start: int, stop: int, thread: int) -> None:
        which = slice(start + thread, stop, self._threads)
        share = job.part(which)
        self._run_job(self._learners[thread], self._course.text, share)
        job.tallies[which] = share.tallies

    def _merge(self, rows: int, number: int) -> None:
        first, outputs = self._replicas[0], [loss.name for loss in self._network.losses]
        input_axis, output_axis = common_axis(first["input"]), common_axis(first[outputs[-1]])
        # The first replica's change counts most, so each has its turn at being first.
        order = self._replicas[number % self._threads :] + self._replicas[: number % self._threads]
        tasks = [
            (
                shared,
                np.array([replica[name].ctypes.data for replica in order], np.intp),
                input_axis if name in outputs else output_axis,
                axis_shares(self._threads, is_output=name in outputs),
            )
            for name, shared in self._network.matrices.items()
        ]

        def merge_part(thread: int) -> None:
            for shared, replicas, axis, shares in tasks:
                start, stop = (
                    min(rows, len(shared)) * at // self._threads for at in (thread, thread + 1)
                )
                merge_replicas(shared, replicas, start, stop, axis, shares, *self._scratch[thread])

        in_parallel(self._pool, merge_part, self._threads)


def rows_to_merge(round_number: int) -> int:
    """Every second round takes more rows, every fourth more again, and so on."""
    return int(ROWS_EVERY_ROUND * ROWS_GROWTH ** ((round_number & -round_number).bit_length() - 1))

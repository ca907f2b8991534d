"""The two ways in which threads share sparse training: freely, or in reproducible rounds."""

from collections.abc import Callable
from concurrent.futures import Executor

import numpy as np

from wordvane.jit.compile import specialized
from wordvane.network.network import Network
from wordvane.network.rows import padded_copy, padded_zeros
from wordvane.training.chunks import Job, Learner, run_job
from wordvane.training.course import Course
from wordvane.training.merge import merge_replicas

HOT_ROWS = 256
CHUNKS_PER_ROUND = 4
ROWS_EVERY_ROUND = 1024
GROWTH = 4
CAUTION = 1.0


class FreeThreads:
    """Threads write the same matrices without locks, except that each has its own copy of the
    most used rows, which would otherwise bounce between their caches."""

    def __init__(
        self,
        network: Network,
        course: Course,
        frozen: np.ndarray | None,
        pool: Executor,
        threads: int,
    ) -> None:
        self.steps, self.granule = course.text.chunks, threads
        self._course, self._pool = course, pool
        hot = HOT_ROWS if threads > 1 else 0
        self._learners = [
            Learner.of(network, network.matrices, course.text, frozen, hot) for _ in range(threads)
        ]
        self._run_job = _compiled(self._learners[0], course)

    def run(self, epoch: int, steps: range, rates: np.ndarray) -> np.ndarray:
        job = job_for(self._course, epoch, steps, rates)
        learners = self._learners[: len(steps)]
        _each(
            self._pool,
            lambda at: self._run_job(learners[at], self._course.text, job),
            len(learners),
        )
        return job.tallies


class Rounds:
    """Each thread trains a replica of its own. After every round the replicas are merged in a
    fixed order: the most used rows each time, and rarer rows ever less often."""

    def __init__(
        self,
        network: Network,
        course: Course,
        frozen: np.ndarray | None,
        pool: Executor,
        threads: int,
    ) -> None:
        self._course, self._pool, self._matrices = course, pool, network.matrices
        self._replicas = [
            {name: padded_copy(matrix) for name, matrix in network.matrices.items()}
            for _ in range(threads)
        ]
        self._learners = [
            Learner.of(network, own, course.text, frozen, 0) for own in self._replicas
        ]
        self._addresses = {
            name: np.array([replica[name].ctypes.data for replica in self._replicas], np.intp)
            for name in network.matrices
        }
        self._scratch = [padded_zeros(1, network.dim) for _ in range(threads)]
        self._run_job = _compiled(self._learners[0], course)
        self._round = threads * max(1, min(CHUNKS_PER_ROUND, course.text.chunks // (32 * threads)))
        rounds = 1
        while rows_to_merge(rounds) < len(course.keep):
            rounds *= 2
        self.steps, self.granule = course.text.chunks, rounds * self._round

    def run(self, epoch: int, steps: range, rates: np.ndarray) -> np.ndarray:
        job, threads = job_for(self._course, epoch, steps, rates), len(self._learners)
        for start in range(0, len(steps), self._round):
            stop = min(start + self._round, len(steps))
            shares = [job.part(slice(start + at, stop, threads)) for at in range(threads)]
            _each(
                self._pool,
                lambda at, shares=shares: self._run_job(
                    self._learners[at], self._course.text, shares[at]
                ),
                threads,
            )
            for at, share in enumerate(shares):
                job.tallies[start + at : stop : threads] = share.tallies
            number = (steps.start + start) // self._round + 1
            rows = (
                len(self._course.keep)
                if steps.start + stop == self.steps
                else rows_to_merge(number)
            )
            _each(
                self._pool,
                lambda at, rows=rows, number=number: self._merge(at, rows, number),
                threads,
            )
        return job.tallies

    def _merge(self, thread: int, rows: int, number: int) -> None:
        for name, shared in self._matrices.items():
            count = len(shared) if name == "positions" else min(rows, len(shared))
            start, stop = (count * at // len(self._learners) for at in (thread, thread + 1))
            merge_replicas(
                shared,
                self._addresses[name],
                start,
                stop,
                number,
                self._scratch[thread],
                np.float32(CAUTION),
            )


def rows_to_merge(round_number: int) -> int:
    """Every second round takes more rows, every fourth more again, and so on."""
    return ROWS_EVERY_ROUND * GROWTH ** ((round_number & -round_number).bit_length() - 1)


def job_for(course: Course, epoch: int, steps: range, rates: np.ndarray) -> Job:
    seed, order = course.draws(epoch)
    return Job.of(order[steps.start : steps.stop], rates, seed, course.measure_every, CAUTION)


def _compiled(learner: Learner, course: Course) -> Callable[..., None]:
    return specialized(run_job, learner, course.text, job_for(course, 0, range(0), np.zeros(0)))


def _each(pool: Executor, work: Callable[[int], None], count: int) -> None:
    """Runs numbered pieces of work, the first in this thread, and raises what any of them does."""
    others = [pool.submit(work, at) for at in range(1, count)]
    work(0)
    for other in others:
        other.result()

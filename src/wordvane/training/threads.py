"""The default stepper: threads that write the same matrices without locks."""

from concurrent.futures import Executor

import numpy as np

from wordvane.jit.threads import in_parallel
from wordvane.network.network import Network
from wordvane.training.chunks import Job, Learner, compiled_for
from wordvane.training.course import Course

HOT_ROWS = 256


class FreeThreads:
    """Each thread has its own copy of the most used rows, and merges it after every chunk."""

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
        # A short chunk would spend longer on merging them than on its text.
        hot = min(HOT_ROWS, course.text.piece // 2) if threads > 1 else 0
        self._learners = [
            Learner.of(network, network.matrices, course.text, frozen, hot)
            for _ in range(min(threads, self.steps))
        ]
        self._run_job = compiled_for(self._learners[0], course)

    def run(self, epoch: int, steps: range, rates: np.ndarray) -> np.ndarray:
        job, learners = Job.of(self._course, epoch, steps, rates), self._learners[: len(steps)]
        in_parallel(
            self._pool,
            lambda at: self._run_job(learners[at], self._course.text, job),
            len(learners),
        )
        return job.tallies

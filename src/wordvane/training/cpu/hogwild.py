"""The default stepper: threads that write the same matrices without locks."""

from concurrent.futures import Executor

import numpy as np

from wordvane.network.network import Network
from wordvane.parallel import in_parallel
from wordvane.training.cpu.kernel import Job, Learner, compiled_for
from wordvane.training.epoch_plan import EpochPlan

HOT_ROWS = 256


class Hogwild:
    """Each thread has its own copy of the most used rows, and merges it after every chunk."""

    def __init__(
        self,
        network: Network,
        epoch_plan: EpochPlan,
        frozen: np.ndarray | None,
        pool: Executor,
        threads: int,
    ) -> None:
        self.steps, self.step_multiple = epoch_plan.text.chunks, threads
        self._course, self._pool = epoch_plan, pool
        # A short chunk would spend longer on merging them than on its text.
        hot = min(HOT_ROWS, epoch_plan.text.piece // 2) if threads > 1 else 0
        self._learners = [
            Learner.of(network, network.matrices, epoch_plan.text, frozen, hot)
            for _ in range(min(threads, self.steps))
        ]
        self._run_job = compiled_for(self._learners[0], epoch_plan)

    def run(self, epoch: int, steps: range, rates: np.ndarray) -> np.ndarray:
        job, learners = Job.of(self._course, epoch, steps, rates), self._learners[: len(steps)]
        in_parallel(
            self._pool,
            lambda at: self._run_job(learners[at], self._course.text, job),
            len(learners),
        )
        return job.tallies

"""Hogwild, the default stepper: threads write the same matrices without locks."""

from concurrent.futures import Executor

import numpy as np

from wordvane.network.network import Network
from wordvane.network.windows import STREAMS
from wordvane.parallel import in_parallel
from wordvane.training.cpu.kernel import Job, ThreadState, compiled_for
from wordvane.training.cpu.merge import BETWEEN_THREADS
from wordvane.training.epoch_plan import EpochPlan

HOT_ROWS = 256
IDS_PER_HOT_ROW = 8  # between merges; with fewer, merging would take longer than training


class Hogwild:
    """Each thread has its own copy of the most used rows, and merges it at least once a chunk.

    A merge counts once what several threads learned at once. So a short run on many threads
    merges more often, or those rows would have too few steps in turn and fall behind.
    """

    def __init__(
        self, network: Network, epoch_plan: EpochPlan, pool: Executor, threads: int, epochs: int
    ) -> None:
        text = epoch_plan.text
        self.steps, self.step_multiple = text.chunks, threads
        self._epoch_plan, self._pool = epoch_plan, pool
        chunk_ids = STREAMS * text.segment_length
        merge_ids = BETWEEN_THREADS.round_ids(threads, len(text.ids) * epochs) // threads
        merges = -(-chunk_ids // max(merge_ids, 1))
        hot = min(HOT_ROWS, chunk_ids // (merges * IDS_PER_HOT_ROW)) if threads > 1 else 0
        self._states = [
            ThreadState.of(network, text, hot, merges) for _ in range(min(threads, self.steps))
        ]
        self._run_job = compiled_for(self._states[0], epoch_plan)

    def run(self, epoch: int, steps: range, rates: np.ndarray) -> np.ndarray:
        text, job = self._epoch_plan.text, Job.of(self._epoch_plan, epoch, steps, rates)
        states = self._states[: len(steps)]
        in_parallel(self._pool, lambda at: self._run_job(states[at], text, job), len(states))
        return job.tallies

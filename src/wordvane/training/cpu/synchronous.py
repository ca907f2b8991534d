"""Synchronous SGD, the deterministic stepper: a replica for each thread, merged in rounds."""

from concurrent.futures import Executor
from dataclasses import replace
from functools import partial

import numpy as np

from wordvane.network.kernels.rows import padded_copy, padded_zeros
from wordvane.network.network import Network
from wordvane.network.windows import STREAMS
from wordvane.parallel import even_part, in_parallel, spans
from wordvane.training.cpu.kernel import Job, ThreadState, compiled_for
from wordvane.training.cpu.merge import BETWEEN_THREADS, in_turn, merge_replicas, merge_rules
from wordvane.training.epoch_plan import EpochPlan

LONG_RUN_IDS = 80_000 * BETWEEN_THREADS.fewest_rounds  # longer rounds would gain no speed


class SynchronousSgd:
    """After every round the replicas are merged in a fixed order: the most used rows each time,
    and rarer rows ever less often. The more replicas there are, the shorter a round must be."""

    def __init__(
        self, network: Network, epoch_plan: EpochPlan, pool: Executor, threads: int, epochs: int
    ) -> None:
        run_ids = min(len(epoch_plan.text.ids) * epochs, LONG_RUN_IDS)
        stream_ids = BETWEEN_THREADS.round_ids(threads, run_ids) // (threads * STREAMS)
        epoch_plan = epoch_plan.with_segment_length(min(epoch_plan.text.segment_length, stream_ids))
        self._epoch_plan, self._pool, self._threads = epoch_plan, pool, threads
        self._round_steps = threads * max(stream_ids // epoch_plan.text.segment_length, 1)
        self._matrices = network.parameters.matrices
        self._all_rows = max(map(len, self._matrices.values()))
        self.steps = epoch_plan.text.chunks
        self.step_multiple = BETWEEN_THREADS.cycle(self._all_rows) * self._round_steps
        self._replicas = [network.parameters.map(padded_copy) for _ in range(threads)]
        self._states = [
            ThreadState.of(replace(network, parameters=replica), epoch_plan.text)
            for replica in self._replicas
        ]
        self._scratch = [
            (padded_zeros(1, network.dim), np.zeros(threads + 8, np.intp)) for _ in range(threads)
        ]
        self._run_job = compiled_for(self._states[0], epoch_plan)

    def run(self, epoch: int, steps: range, rates: np.ndarray) -> np.ndarray:
        job = Job.of(self._epoch_plan, epoch, steps, rates)
        for part in spans(len(steps), self._round_steps):
            in_parallel(self._pool, partial(self._learn, job, part), self._threads)
            number = steps[part.start] // self._round_steps + 1
            ends_epoch = steps[part].stop == self.steps
            rows = self._all_rows if ends_epoch else BETWEEN_THREADS.rows(number)
            self._merge(rows, number, rates[part.start])
        return job.tallies

    def _learn(self, job: Job, part: slice, thread: int) -> None:
        which = slice(part.start + thread, part.stop, self._threads)
        own_job = job.part(which)
        self._run_job(self._states[thread], self._epoch_plan.text, own_job)
        job.tallies[which] = own_job.tallies

    def _merge(self, rows: int, round_number: int, rate: float) -> None:
        rules = merge_rules(self._replicas[0], rate)
        replicas = [replica.matrices for replica in in_turn(self._replicas, round_number)]
        addresses = {
            name: np.array([replica[name].ctypes.data for replica in replicas], np.intp)
            for name in self._matrices
        }

        def merge_part(thread: int) -> None:
            scratch = self._scratch[thread]
            for name, shared in self._matrices.items():
                own = even_part(range(min(rows, len(shared))), thread, self._threads)
                merge_replicas(shared, addresses[name], own.start, own.stop, rules[name], *scratch)

        in_parallel(self._pool, merge_part, self._threads)

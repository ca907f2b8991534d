"""Measures cases in worker processes, so that no topic warms, fills or crashes another."""

import importlib
import os
import time
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack
from functools import cache
from multiprocessing import get_context
from typing import NamedTuple
from unittest import mock

from wide.case import Case


class Outcome(NamedTuple):
    ours: float | None = None
    theirs: float | None = None
    remark: str = ""

    @property
    def ratio(self):
        return self.theirs / self.ours if self.ours and self.theirs else None


@cache
def cases_of(topic) -> list[Case]:
    return list(importlib.import_module(f"wide.{topic}").cases())


def outcomes(topic, names, with_peers):
    """Each named case of a topic with its outcome. Cases of one environment share a process."""
    with ExitStack() as stack:
        workers = {}
        for number, case in enumerate(cases_of(topic)):
            if case.name not in names:
                continue
            key = frozenset(case.environment.items())
            if key not in workers:
                workers[key] = stack.enter_context(ProcessPoolExecutor(1, get_context("spawn")))
            with mock.patch.dict(os.environ, case.environment):  # the first task starts the worker
                task = workers[key].submit(_measure, topic, number, with_peers)
            try:
                yield case, task.result()
            except BrokenProcessPool:
                del workers[key]
                yield case, Outcome(remark="failed: the process died")


def _measure(topic, number, with_peer):
    case, remarks = cases_of(topic)[number], []
    try:
        sides = [case.ours()]
        if case.theirs and with_peer:
            sides.append(case.theirs())
            time.sleep(0.1)  # BLAS's threads spin for a while, and would slow the next case
        results = [side.result for side in sides]
        if case.quality:
            remarks.append(" against ".join(map(case.quality, results)))
        if case.agreement and len(results) == 2:
            remarks.append(case.agreement(*results))
    except Exception as error:
        return Outcome(remark=f"failed: {type(error).__name__}: {' '.join(str(error).split())}")
    return Outcome(*(side.seconds for side in sides), remark="; ".join(remarks))

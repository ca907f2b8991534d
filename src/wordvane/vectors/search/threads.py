"""Dividing one scan of a matrix among threads that are kept waiting for it."""

import functools
import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from wordvane.machine import usable_cores
from wordvane.parallel import Result, in_parallel
from wordvane.storage.quantized import PANEL

# A thread takes about as long to wake as this many bytes take to scan.
THREAD_BYTES = 6_000_000

_cores = functools.cache(usable_cores)


def on_threads(job: Callable[[int, int], Result], rows: int, row_bytes: int) -> list[Result]:
    """Gives each thread a range of one or more whole panels; the last takes the odd rows."""
    threads = min(rows * row_bytes // THREAD_BYTES, rows // PANEL, _cores())
    if threads < 2 or not threading.main_thread().is_alive():  # then pools take no more work
        return [job(0, rows)]
    edges = [*(rows * at // threads // PANEL * PANEL for at in range(threads)), rows]
    return in_parallel(_pool(os.getpid()), lambda at: job(edges[at], edges[at + 1]), threads)


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, because threads do not survive a fork."""
    return ThreadPoolExecutor(_cores())

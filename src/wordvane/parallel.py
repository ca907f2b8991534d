"""The thread pool, and the limit on BLAS's own threads.

Those wait for each other at every small product, which makes a neural model score ten times slower
as soon as anything else wants a core.
"""

import contextlib
import functools
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from itertools import chain, islice
from typing import Any, TypeVar

from wordvane.settings.base import ALL_CORES, Options

Item = TypeVar("Item")
Result = TypeVar("Result")

# One thread reads and merges, and it cannot usually keep more than these busy.
MAX_WORKERS = 4


def in_order(
    work: Callable[[Item], Result],
    items: Iterable[Item],
    threads: int = ALL_CORES,
    *,
    most: int = MAX_WORKERS,
) -> Iterator[Result]:
    """Like `map`. Items are drawn in the caller's thread, and only a few ahead of the results.

    A single item starts no thread, so a small call stays quick.
    """
    items = iter(items)
    first = [] if threads == 1 else list(islice(items, 2))
    if len(first) > 1 or threads not in (1, ALL_CORES):
        threads = min(Options(threads=threads).threads, most)
    if threads == 1 or len(first) < 2:
        yield from map(work, chain(first, items))
        return
    from concurrent.futures import ThreadPoolExecutor

    pool = ThreadPoolExecutor(threads)
    try:
        pending = deque(pool.submit(work, first.pop(0)) for _ in range(2))
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > threads + 1:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def spans(count: int, size: int) -> Iterator[slice]:
    return (slice(start, min(start + size, count)) for start in range(0, count, size))


def even_part(whole: range, number: int, parts: int) -> range:
    """One of some runs of nearly equal length that make up a range."""
    return whole[len(whole) * number // parts : len(whole) * (number + 1) // parts]


def in_parallel(pool: Executor, work: Callable[[int], Result], count: int) -> list[Result]:
    """Runs numbered pieces of work, the first in this thread, and raises what any of them does."""
    others = [pool.submit(work, at) for at in range(1, count)]
    return [work(0), *(other.result() for other in others)]


def score_blocks(
    score: Callable[[Item], Result], blocks: Iterable[Item], threads: int
) -> list[Result]:
    with one_blas_thread():
        return list(in_order(score, blocks, threads))


@contextlib.contextmanager
def one_blas_thread() -> Iterator[None]:
    """The limit is the whole process's, and only one thread can safely set and lift it."""
    is_main = threading.current_thread() is threading.main_thread()
    with _libraries().limit(limits=1, user_api="blas") if is_main else contextlib.nullcontext():
        yield


@functools.cache
def _libraries() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()

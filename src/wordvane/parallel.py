"""Dividing work among threads. NumPy and the kernels release the GIL, so threads are enough."""

import contextlib
import functools
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from itertools import chain, islice
from typing import Any, TypeVar

from wordvane.settings.base import ALL_CORES, Options

Item = TypeVar("Item")
Result = TypeVar("Result")

# The calling thread reads items and merges results, and can seldom keep more than this busy.
MAX_WORKERS = 4


def spans(count: int, size: int) -> Iterator[slice]:
    """Consecutive slices of at most `size` that cover `count` items."""
    return (slice(start, min(start + size, count)) for start in range(0, count, size))


def weighted_spans(starts: Any, size: int) -> Iterator[slice]:
    """Consecutive slices of items that weigh at most `size` together, or else are alone.

    `starts` is an array of the weight before each item, and after the last.
    """
    first = 0
    while first < len(starts) - 1:
        end = max(first + 1, int(starts.searchsorted(starts[first] + size, "right")) - 1)
        yield slice(first, end)
        first = end


def even_part(whole: range, number: int, parts: int) -> range:
    """Part `number` of a range that is split into `parts` of nearly equal length."""
    return whole[len(whole) * number // parts : len(whole) * (number + 1) // parts]


def in_order(
    work: Callable[[Item], Result],
    items: Iterable[Item],
    threads: int = ALL_CORES,
    *,
    most: int = MAX_WORKERS,
) -> Iterator[Result]:
    """`map` on a thread pool. The calling thread reads the items, only a few ahead of the results.

    A single item starts no thread, so a small call stays quick.
    """
    items = iter(items)
    first = [] if threads == 1 else list(islice(items, 2))
    if len(first) > 1 or threads not in (1, ALL_CORES):
        threads = min(Options(threads=threads).threads, most)
    if threads == 1 or len(first) < 2:
        yield from map(work, chain(first, items))
        return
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


def in_parallel(pool: Executor, work: Callable[[int], Result], count: int) -> list[Result]:
    """Runs `work(0)` in this thread and the rest in the pool, and re-raises any exception."""
    others = [pool.submit(work, at) for at in range(1, count)]
    return [work(0), *(other.result() for other in others)]


def score_blocks(
    score: Callable[[Item], Result], blocks: Iterable[Item], threads: int
) -> list[Result]:
    """`in_order` for work that multiplies matrices."""
    with one_blas_thread():
        return list(in_order(score, blocks, threads))


@contextlib.contextmanager
def one_blas_thread() -> Iterator[None]:
    """Turns off BLAS's own threads, which wait for each other at every small product.

    They make a neural model score ten times slower as soon as anything else wants a core. The
    limit is process-wide, so only the main thread can safely set it.
    """
    is_main = threading.current_thread() is threading.main_thread()
    with _libraries().limit(limits=1, user_api="blas") if is_main else contextlib.nullcontext():
        yield


@functools.cache
def _libraries() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()

"""When a job is worth threads or a compiled kernel."""

import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import TypeVar

Piece = TypeVar("Piece")
Result = TypeVar("Result")


def kernels_are_loaded() -> bool:
    """Whether this process has already paid the third of a second that Numba costs."""
    return "wordvane.jit.compile" in sys.modules


def map_in_order(
    job: Callable[[Piece], Result], pieces: Iterable[Piece], threads: int
) -> Iterator[Result]:
    """Like `map`, on threads, and never more than a few pieces ahead of the caller."""
    pieces = iter(pieces)
    first = list(islice(pieces, 2))
    if threads == 1 or len(first) < 2:
        yield from map(job, chain(first, pieces))
        return
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(threads) as pool:
        running = deque(pool.submit(job, piece) for piece in first)
        for piece in pieces:
            running.append(pool.submit(job, piece))
            if len(running) > 2 * threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()

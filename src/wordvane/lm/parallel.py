"""Running a function over a stream of blocks on several threads, in order."""

import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from wordvane.settings.base import ALL_CORES, Options

Block = TypeVar("Block")
Result = TypeVar("Result")


def map_blocks(
    function: Callable[[Block], Result], blocks: Iterable[Block], threads: int = ALL_CORES
) -> Iterator[Result]:
    """Like `map`. Only a few blocks are in hand at a time, and a single one starts no thread."""
    blocks = iter(blocks)
    first = list(itertools.islice(blocks, 2))
    if len(first) > 1 or threads != ALL_CORES:
        threads = Options(threads=threads).threads
    if len(first) < 2 or threads == 1:
        yield from map(function, itertools.chain(first, blocks))
        return
    with ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[Result]] = deque()
        for block in itertools.chain(first, blocks):
            pending.append(pool.submit(function, block))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def spans(count: int, size: int) -> Iterator[slice]:
    return (slice(start, min(start + size, count)) for start in range(0, count, size))

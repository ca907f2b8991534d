"""Running a function over a stream of blocks on several threads, in order."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from wordvane.settings.base import ALL_CORES, Options
from wordvane.text.parallel import in_order

Block = TypeVar("Block")
Result = TypeVar("Result")


def map_blocks(
    function: Callable[[Block], Result], blocks: Iterable[Block], threads: int = ALL_CORES
) -> Iterator[Result]:
    """Like `map`. A single block starts no thread, so a small call stays quick."""
    blocks = iter(blocks)
    first = list(itertools.islice(blocks, 2))
    if len(first) > 1 or threads != ALL_CORES:
        threads = Options(threads=threads).threads
    return in_order(function, itertools.chain(first, blocks), threads if len(first) > 1 else 1)


def spans(count: int, size: int) -> Iterator[slice]:
    return (slice(start, min(start + size, count)) for start in range(0, count, size))

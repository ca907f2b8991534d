"""Scoring on our own threads, with none of BLAS's.

Those wait for each other at every small product, which makes a neural model score ten times slower
as soon as anything else wants a core.
"""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from wordvane.text.parallel import Item, Result, in_order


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

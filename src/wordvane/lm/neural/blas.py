"""Keeping BLAS to its caller's thread while a model scores.

Scoring has threads of its own, and makes many small products. BLAS's threads wait for each other
at every one, which is ten times slower as soon as anything else wants a core.
"""

import contextlib
import functools
import threading
from collections.abc import Iterator
from typing import Any

from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_limits: list[Any] = []  # one for each caller inside; the first remembers what to restore


@contextlib.contextmanager
def one_blas_thread() -> Iterator[None]:
    """The limit is the whole process's, so it is lifted when the last caller leaves."""
    with _lock:
        _limits.append(None if _limits else _libraries().limit(limits=1, user_api="blas"))
    try:
        yield
    finally:
        with _lock:
            if limit := _limits.pop():
                limit.restore_original_limits()


@functools.cache
def _libraries() -> Any:
    return ThreadpoolController()

"""Running kernels side by side. They release the GIL, so plain threads will do."""

from collections.abc import Callable
from concurrent.futures import Executor
from typing import TypeVar

Result = TypeVar("Result")


def in_parallel(pool: Executor, work: Callable[[int], Result], count: int) -> list[Result]:
    """Runs numbered pieces of work, the first in this thread, and raises what any of them does."""
    others = [pool.submit(work, at) for at in range(1, count)]
    return [work(0), *(other.result() for other in others)]

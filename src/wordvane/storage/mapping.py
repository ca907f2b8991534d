"""Arrays that are mapped from files."""

import contextlib
import mmap
import sys
from typing import Any

import numpy as np

# Reading one page may map all of the huge page around it.
HUGE_PAGE_BYTES = 1 << 21


def mapping_behind(array: np.ndarray) -> mmap.mmap | None:
    owner: Any = array
    while isinstance(owner, np.ndarray | memoryview):
        owner = owner.base if isinstance(owner, np.ndarray) else owner.obj
    return owner if isinstance(owner, mmap.mmap) else None


def release_pages(array: np.ndarray, *, is_shared: bool = False) -> None:
    """Drops a mapped array's pages from the resident memory, until it is next read.

    Otherwise all of a file that has been read once would count as the process's memory. A
    writable mapping may be a private copy, and is left alone unless it `is_shared` with its file.
    """
    mapping = mapping_behind(array)
    if sys.platform == "win32":
        return
    if mapping is None or not array.size:
        return
    whole = np.frombuffer(mapping, np.uint8)
    if is_shared or not whole.flags.writeable:
        offset = array.ctypes.data - whole.ctypes.data
        start = max(0, offset // HUGE_PAGE_BYTES - 1) * HUGE_PAGE_BYTES
        with contextlib.suppress(OSError):  # locked memory
            mapping.madvise(mmap.MADV_DONTNEED, start, offset + array.nbytes - start)

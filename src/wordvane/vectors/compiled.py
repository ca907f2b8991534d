"""Search through the kernels, which a process turns to once it has asked enough to repay them."""

import functools
import math
import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from wordvane.jit.lanes import SLOTS, WIDTH
from wordvane.machine import usable_cores
from wordvane.text.parallel import Result
from wordvane.vectors import scans
from wordvane.vectors.sieve import FACTS, HAS_BYTE_PRODUCTS, PANEL, TILE

# A thread takes about as long to wake as this many bytes take to scan.
THREAD_BYTES = 6_000_000
CACHE_LINE = 64
QUERY_BYTES = 1 << 19
MAX_K = 1024

_cores = functools.cache(usable_cores)


class NarrowCopy:
    """The unit rows at one byte a number, with the error of each.

    It only rules rows out; those that are left are scored from the matrix.
    """

    def __init__(self, matrix: np.ndarray) -> None:
        count, self._dim = matrix.shape
        if matrix.strides[1] != matrix.itemsize:
            matrix = np.ascontiguousarray(matrix)
        # The kernels reach every row from the first, so that one variant serves any layout.
        self._flat, self._stride = matrix[0], matrix.strides[0] // matrix.itemsize
        self._flat.flags.writeable = False
        panels, self._quads = -(-count // PANEL), -(-self._dim // 4)
        bounds = np.full((panels, 2, PANEL), np.nan, np.float32)  # no comparison passes NaN
        self._narrowed = _aligned_zeros((panels, self._quads, PANEL)), bounds
        _on_threads(self._fill, _shares(count, matrix.nbytes))
        self._selective = self._rules_out_most(matrix)

    def suits(self, queries: int, k: int) -> bool:
        """Whether this beats a product in float32."""
        return self._selective and k <= MAX_K and (HAS_BYTE_PRODUCTS or queries < 8)

    def nearest(self, queries: np.ndarray, k: int, end: int) -> tuple[np.ndarray, np.ndarray]:
        """The best cosines and their rows for each unit query; a row of -1 fills up."""
        step = max(TILE, QUERY_BYTES // self._dim)
        if len(queries) > step:
            parts = [
                self.nearest(queries[at : at + step], k, end) for at in range(0, len(queries), step)
            ]
            cosines, rows = map(np.concatenate, zip(*parts, strict=True))
            return cosines, rows
        shares = _shares(end, end * self._dim * (1 + len(queries) // 4))
        found = _on_threads(functools.partial(self._scan, queries, k), shares)
        if len(found) == 1:
            return found[0][:2]
        cosines, rows = (
            np.hstack([each[0] for each in found]),
            np.hstack([each[1] for each in found]),
        )
        order = np.argsort(-cosines, kind="stable")[:, :k]
        return np.take_along_axis(cosines, order, 1), np.take_along_axis(rows, order, 1)

    def _fill(self, share: slice) -> None:
        quads = np.zeros(self._quads, np.int32)
        scratch = quads.view(np.int8), quads
        scans.narrow(
            self._flat, self._stride, self._dim, share.start, share.stop, self._narrowed, scratch
        )

    def _scan(
        self, queries: np.ndarray, k: int, share: slice
    ) -> tuple[np.ndarray, np.ndarray, int]:
        padded = len(queries) + TILE
        quads = np.zeros((padded, self._quads), np.int32)
        facts, masks = np.zeros((padded, FACTS), np.float32), np.empty(TILE, np.uint32)
        out = np.empty((len(queries), k), np.float32), np.empty((len(queries), k), np.intp)
        work = quads.view(np.int8), quads, facts, masks
        return *out, scans.best(
            self._flat, self._stride, self._narrowed, share.start, share.stop, queries, work, out
        )

    def _rules_out_most(self, matrix: np.ndarray) -> bool:
        """One byte cannot tell apart rows that all point nearly the same way."""
        sample = matrix[:: len(matrix) // 8 + 1].astype(np.float64)
        sample = sample[sample.any(axis=1)]
        sample /= np.linalg.norm(sample, axis=1, keepdims=True)
        scored = self._scan(sample, 10, slice(0, len(matrix)))[2]
        return scored <= len(sample) * (len(matrix) // 16 + 400)


def fresh_cosines(
    matrix: np.ndarray, query: np.ndarray, safe: tuple[float, float]
) -> np.ndarray | None:
    """Cosines that rely on nothing remembered; None if the contiguous matrix is too small."""
    count, dim = matrix.shape
    if count < SLOTS or dim < WIDTH:
        return None
    cosines, squares = np.empty((2, count), np.float32)

    def scan(rows: slice) -> None:
        scans.fresh_cosines(matrix[rows], query, _tail(dim), safe, cosines[rows], squares[rows])

    _on_threads(scan, _shares(count, matrix.nbytes))
    return cosines


@functools.cache
def _tail(dim: int) -> np.ndarray:
    return (np.arange(WIDTH) >= -dim % WIDTH).astype(np.float32)


def _on_threads(job: Callable[[slice], Result], shares: list[slice]) -> list[Result]:
    """The calling thread takes the first share itself."""
    if len(shares) == 1 or not threading.main_thread().is_alive():  # then pools take no more work
        return list(map(job, shares))
    running = [_pool(os.getpid()).submit(job, share) for share in shares[1:]]
    return [job(shares[0]), *(each.result() for each in running)]


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, because threads do not survive a fork."""
    return ThreadPoolExecutor(_cores())


def _shares(rows: int, work_bytes: int) -> list[slice]:
    """A range of one or more whole panels for each thread; the last takes the odd rows."""
    threads = max(1, min(_cores(), work_bytes // THREAD_BYTES, rows // PANEL))
    starts = [rows * thread // threads // PANEL * PANEL for thread in range(threads)]
    return list(map(slice, starts, [*starts[1:], rows]))


def _aligned_zeros(shape: tuple[int, ...]) -> np.ndarray:
    spare = np.zeros(math.prod(shape) + CACHE_LINE, np.int32)
    start = -spare.ctypes.data % CACHE_LINE // spare.itemsize
    return spare[start : start + math.prod(shape)].reshape(shape)

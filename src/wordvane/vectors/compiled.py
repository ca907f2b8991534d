"""Search through the kernels, which a process turns to once it has asked enough to repay them."""

import functools
import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from wordvane.jit.lanes import WIDTH
from wordvane.jit.memory import aligned_zeros
from wordvane.jit.threads import Result, in_parallel
from wordvane.machine import usable_cores
from wordvane.storage.arrays import read_only
from wordvane.vectors import scans
from wordvane.vectors.products import Matches, rounding_margin
from wordvane.vectors.sieve import FACTS, HAS_BYTE_PRODUCTS, PANEL, TILE

# A thread takes about as long to wake as this many bytes take to scan.
THREAD_BYTES = 6_000_000
QUERY_BYTES = 1 << 19

_cores = functools.cache(usable_cores)


class Scanner:
    """Reads the matrix itself, once a query, so it may change between queries."""

    def __init__(self, matrix: np.ndarray) -> None:
        # The kernels reach every row from the first, so that one variant serves any layout.
        self._flat, self._stride = read_only(matrix[0]), matrix.strides[0] // matrix.itemsize
        self._dim = matrix.shape[1]

    def suits(self, queries: int, end: int) -> bool:
        """Whether this beats NumPy on the first `end` rows."""
        return queries == 1 and end >= PANEL and self._dim >= WIDTH

    def nearest(self, queries: np.ndarray, k: int, end: int) -> list[Matches]:
        def work() -> Any:
            return _float_scratch(threading.get_ident(), self._dim)

        return self._best(scans.best_afresh, work, queries, 1, k, end, 4 * self._dim)

    def _best(
        self,
        scan: Callable[..., Any],
        work: Callable[[], Any],
        queries: np.ndarray,
        lists: int,
        k: int,
        end: int,
        row_bytes: int,
    ) -> list[Matches]:
        def run(first: int, end: int) -> tuple[np.ndarray, np.ndarray]:
            scores, rows = np.empty((lists, k), np.float32), np.empty((lists, k), np.intp)
            scan(self._flat, self._stride, first, end, queries, scores, rows, work())
            return scores, rows

        found = _on_threads(run, end, row_bytes)
        scores, rows = found[0]
        if len(found) > 1:
            scores, rows = (np.concatenate(each, axis=1) for each in zip(*found, strict=True))
            order = np.arange(lists)[:, None], (-scores).argsort(kind="stable")[:, :k]
            scores, rows = scores[order], rows[order]
        if rows.item(-1) < 0:  # as many rows are missing for every query
            filled = np.count_nonzero(rows[0] >= 0)
            scores, rows = scores[:, :filled], rows[:, :filled]
        return list(zip(rows.tolist(), scores.tolist(), strict=True))


class NarrowCopy(Scanner):
    """The unit rows at one byte a number, with the error of each.

    It only rules rows out; those that are left are scored from the matrix.
    """

    def __init__(self, matrix: np.ndarray) -> None:
        super().__init__(matrix)
        panels, quads = -(-len(matrix) // PANEL), -(-self._dim // 4)
        bounds = np.zeros((panels, 2, PANEL), np.float32)
        bounds[:, 1] = -np.inf  # which rules out a row of zeros
        self._narrowed = aligned_zeros((panels, quads, PANEL), np.int32), bounds

        def fill(first: int, end: int) -> None:
            row = (scratch := np.zeros(quads, np.int32)).view(np.int8), scratch
            scans.narrow(self._flat, self._stride, self._dim, first, end, self._narrowed, row)

        _on_threads(fill, len(matrix), 16 * self._dim)
        self._is_selective = self._rules_out_most(matrix)

    def suits(self, queries: int, end: int) -> bool:
        return self._is_selective and (HAS_BYTE_PRODUCTS or queries < 8)

    def nearest(self, queries: np.ndarray, k: int, end: int) -> list[Matches]:
        count, step = len(queries), QUERY_BYTES // self._dim + TILE
        if count > step:
            parts = (self.nearest(queries[at : at + step], k, end) for at in range(0, count, step))
            return [matches for part in parts for matches in part]
        work, row_bytes = functools.partial(self._work, count), self._dim * (1 + count // 4)
        return self._best(scans.best, work, queries, count, k, end, row_bytes)

    def by_product(self, terms: np.ndarray, positives: int, k: int, end: int) -> Matches:
        """3CosMul. The negative terms come last, turned round."""

        def work() -> Any:
            return *self._work(len(terms)), positives

        return self._best(scans.best_product, work, terms, 1, k, end, 2 * self._dim)[0]

    def _work(self, queries: int) -> Any:
        return self._narrowed + _byte_scratch(threading.get_ident(), self._dim, queries)

    def _rules_out_most(self, matrix: np.ndarray) -> bool:
        """One byte cannot tell apart rows that all point nearly the same way."""
        sample = matrix[:: len(matrix) // 8 + 1].astype(np.float64, order="C")
        lengths = np.linalg.norm(sample, axis=1)
        sample = sample[usable := (lengths > 0) & (lengths < np.inf)] / lengths[usable, None]
        out = np.empty((len(sample), 10), np.float32), np.empty((len(sample), 10), np.intp)
        work = self._work(len(sample))
        scored = scans.best(self._flat, self._stride, 0, len(matrix), sample, *out, work)
        return scored <= len(sample) * (len(matrix) // 16 + 400)


# Scratch is kept for each thread: making it takes as long as searching a small table.
@functools.lru_cache(64)
def _float_scratch(thread: int, dim: int) -> Any:
    tail = (np.arange(WIDTH) >= -dim % WIDTH).astype(np.float32)
    return np.empty(dim, np.float32), tail, np.empty(2 * PANEL, np.float32), rounding_margin(dim)


@functools.lru_cache(16)
def _byte_scratch(thread: int, dim: int, queries: int) -> Any:
    quads = np.zeros((queries + TILE, -(-dim // 4)), np.int32)
    facts, ceilings = (np.zeros((len(quads), width), np.float32) for width in (FACTS, PANEL))
    return quads.view(np.int8), quads, facts, ceilings


def _on_threads(job: Callable[[int, int], Result], rows: int, row_bytes: int) -> list[Result]:
    """Gives each thread a range of one or more whole panels; the last takes the odd rows."""
    threads = min(rows * row_bytes // THREAD_BYTES, rows // PANEL, _cores())
    if threads < 2 or not threading.main_thread().is_alive():  # then pools take no more work
        return [job(0, rows)]
    edges = [*(rows * at // threads // PANEL * PANEL for at in range(threads)), rows]
    return in_parallel(_pool(os.getpid()), lambda at: job(edges[at], edges[at + 1]), threads)


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, because threads do not survive a fork."""
    return ThreadPoolExecutor(_cores())

"""Exact search by cosine.

A fast scan with a bounded error picks candidates, and float64 ranks them. So the answer is the
same whichever scan ran: NumPy's at first, a kernel's once there have been enough queries.
"""

import importlib
import os
import threading
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from wordvane.break_even import Budget, worth_loading
from wordvane.storage.container import require_intact
from wordvane.storage.pickling import reduced, referrer
from wordvane.storage.quantized import Matrix, first_rows, stored_array
from wordvane.vectors.search import brute_force
from wordvane.vectors.search.brute_force import Matches

if TYPE_CHECKING:
    from wordvane.vectors.search.int8_index import Float32Scan, Int8Index

KERNELS = "wordvane.vectors.search.int8_index"
# What NumPy's search costs: a scan of the matrix, and the calls around it.
NUMBERS_PER_SECOND = 1.5e10
SECONDS_PER_CALL = 2e-5
QUERIES_PER_SCAN = 32  # in a batch
SCANS_FOR_NORMS = 4
FEW_ROWS = 31  # so few are all ranked in float64
QUERIES_BEFORE_INT8 = 12
MAX_INT8_DIM = 4096
MAX_KERNEL_K = 1024


class _WritableView:
    """Owns the writable view of a matrix, and so lives for as long as any view of that does."""

    def __init__(self, matrix: np.ndarray) -> None:
        self.matrix, self.__array_interface__ = matrix, matrix.__array_interface__


class Index:
    """A matrix, and a cache of what search derives from it while it cannot change.

    A matrix that is not `owned` is copied before it is written. An `external` one may be
    written by someone else at any time.
    """

    def __init__(self, matrix: Matrix, *, owned: bool = False, external: bool = False) -> None:
        self.matrix = matrix
        self.bits = 32 if isinstance(matrix, np.ndarray) else matrix.bits
        self._owned, self._external = owned, external
        self._views: set[weakref.ref[_WritableView]] = set()
        self._cache: dict[str, Any] = {}
        self._locks: dict[int, threading.RLock] = {}
        self._int8_budget, self._seconds = Budget(QUERIES_BEFORE_INT8), 0.0

    def __reduce__(self) -> tuple[Any, ...]:
        matrix = self.matrix
        return reduced(Index, referrer()(matrix) if isinstance(matrix, np.ndarray) else matrix)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.matrix.shape

    def subset(self, ids: np.ndarray) -> Matrix:
        """Some rows, stored as these are."""
        return self.take(ids) if self.bits == 32 else self.matrix.subset(ids)  # type: ignore[union-attr]

    def take(self, ids: Any) -> np.ndarray:
        """One row or several. With `shape`, this spares an index that computes them the rest."""
        return self.matrix[ids]

    @property
    def may_change(self) -> bool:
        return self._external or bool(self._views)

    def writable_view(self) -> np.ndarray:
        """The matrix, writable. Nothing is cached until every view of it is gone."""
        if not (self._owned and isinstance(self.matrix, np.ndarray)):
            require_intact(stored_array(self.matrix))
            self.matrix = np.array(self.matrix, order="C")
            self._owned, self.bits = True, 32
        view = _WritableView(self.matrix)
        self._views.add(weakref.ref(view, self._views.discard))
        self._cache, self._int8_budget.left = {}, QUERIES_BEFORE_INT8
        return np.asarray(view)

    def cached(self, name: str, compute: Callable[[Any], Any]) -> Any:
        """Something derived from the matrix, computed once if the matrix cannot change."""
        cache = self._cache
        if self.may_change:
            return compute(self.matrix)
        if name not in cache:
            # One for each process, since a fork may copy a lock that another thread holds.
            with self._locks.setdefault(os.getpid(), threading.RLock()):
                if name not in cache:
                    cache[name] = compute(self.matrix)
        return cache[name]

    def prepare(self) -> None:
        """Does now what would otherwise hold up some later query."""
        importlib.import_module(KERNELS)
        self._int8_budget.left = 0
        self.nearest(np.eye(1, self.matrix.shape[1]), 1)

    def cosines(self, query: np.ndarray, top: int | None = None, zero: float = 0) -> np.ndarray:
        """The float32 cosine of a unit query with each row; `zero` for a row of zeros."""
        if self.bits < 32:
            self._add_numpy_time(1, min(top or len(self.matrix), len(self.matrix)))
        return brute_force.cosines(self.scanned(top), self.norms(top), query, zero)

    def norms(self, top: int | None) -> brute_force.Norms:
        """Those of the first `top` rows, or of more."""
        if self.may_change:
            return brute_force.compute_norms(first_rows(self.matrix, top))
        return self.cached("norms", brute_force.compute_norms)  # type: ignore[no-any-return]

    def nearest(self, queries: np.ndarray, k: int, top: int | None = None) -> list[Matches]:
        """The k rows closest to each unit query, among the first `top`. Zeros never match."""
        end = len(self.matrix) if top is None else min(top, len(self.matrix))
        if not (end and len(queries)):
            return [([], []) for _ in queries]
        k = min(k, end)
        if end <= FEW_ROWS and len(queries) == 1:
            rows = brute_force.is_rankable(self.matrix[:end]).nonzero()[0]
            return [brute_force.rank(self.matrix, rows, queries[0], k)]
        if scan := self._compiled_scan(len(queries), k, end):
            return scan.nearest(queries, k, end)
        return brute_force.nearest(self.scanned(end), self.norms(end), queries, k)

    def int8_index(self, queries: int, k: int, end: int) -> "Int8Index | None":
        """The scan of integer codes, once it is worth its set-up, if it suits this search."""
        if (int8 := self._cache.get("int8")) is None:
            self._add_numpy_time(queries, end)
            if self._int8_budget.spend(queries) or not self._has_kernels():
                return None
            if self.may_change or self.matrix.shape[1] > MAX_INT8_DIM:
                return None
            int8 = self.cached("int8", importlib.import_module(KERNELS).Int8Index)
        return int8 if k <= MAX_KERNEL_K and int8.suits(queries, end) else None

    def scanned(self, top: int | None) -> Matrix:
        """The first rows, for NumPy's search. NumPy is slow to decode quantised ones."""
        matrix = first_rows(self.matrix, top)
        if self.bits == 32 or not self._has_kernels():
            return matrix
        return importlib.import_module(KERNELS).CompiledMatrix(**vars(matrix))  # type: ignore[no-any-return]

    def _compiled_scan(self, queries: int, k: int, end: int) -> "Int8Index | Float32Scan | None":
        if int8 := self.int8_index(queries, k, end):
            return int8
        # NumPy is as fast, unless it has to compute the norms first.
        if "norms" in self._cache or self.bits < 32:
            return None
        if k > MAX_KERNEL_K or not self._has_kernels():
            return None
        scan: Float32Scan = importlib.import_module(KERNELS).Float32Scan(self.matrix)
        return scan if scan.suits(queries, end) else None

    def _add_numpy_time(self, queries: int, end: int) -> None:
        """Adds up what NumPy would spend, except on a first query, which may be the only one.

        Codes cost it more than is counted here, so it spends on them about what loading takes.
        """
        if self._seconds or queries > 1:
            scans = 1 + queries / QUERIES_PER_SCAN + SCANS_FOR_NORMS * self.may_change
            self._seconds += scans * end * self.matrix.shape[1] / NUMBERS_PER_SECOND
        self._seconds += SECONDS_PER_CALL

    def _has_kernels(self) -> bool:
        matrix = self.matrix
        is_readable = not isinstance(matrix, np.ndarray) or (
            matrix.dtype == np.float32 and matrix.strides[1] == matrix.itemsize
        )
        return is_readable and worth_loading(KERNELS, self._seconds)

"""Exact search by cosine.

A quick scan with a known error picks candidates, and float64 ranks them. So the answer is the
same whichever scan ran: NumPy's at first, a kernel's once there have been enough queries.
"""

import importlib
import threading
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from wordvane.storage.container import require_intact
from wordvane.vectors.search import brute_force
from wordvane.vectors.search.brute_force import Matches
from wordvane.vectors.startup import repays_loading

if TYPE_CHECKING:
    from wordvane.vectors.search.int8_index import Float32Scan, Int8Index

KERNELS = "wordvane.vectors.search.int8_index"
# What NumPy's search costs: a scan of the matrix, and the calls around it.
NUMBERS_PER_SECOND = 1.5e10
SECONDS_PER_CALL = 2e-5
QUERIES_PER_SCAN = 32  # in a batch
SCANS_PER_MEASURING = 4
FEW_ROWS = 31  # are all scored exactly
NARROW_WORTH_QUERIES = 12
MAX_NARROW_DIM = 4096
MAX_KERNEL_K = 1024
SPARE_SHARE = 8


class _WritableView:
    """Owns the writable view of a matrix, and so lives for as long as any view of that does."""

    def __init__(self, matrix: np.ndarray) -> None:
        self.matrix, self.__array_interface__ = matrix, matrix.__array_interface__


class Index:
    """A matrix, and what searching has learnt about it since it could last be changed."""

    def __init__(self, matrix: np.ndarray, *, owned: bool = False, watched: bool = False) -> None:
        self.matrix = self._room = matrix
        self._owned, self._watched = owned, watched
        self._loans: set[weakref.ref[_WritableView]] = set()
        self._learnt: dict[str, Any] = {}
        self._learning = threading.RLock()
        self._queries, self._seconds = 0, 0.0

    def __reduce__(self) -> tuple[type, tuple[np.ndarray]]:
        return Index, (self.matrix,)

    @property
    def may_change(self) -> bool:
        return self._watched or bool(self._loans)

    def lend(self) -> np.ndarray:
        """The matrix, writable. Nothing is remembered until every view of it is gone."""
        if not self._owned:
            require_intact(self.matrix)
            self.matrix = self._room = np.array(self.matrix, order="C")
            self._owned = True
        loan = _WritableView(self.matrix)
        self._loans.add(weakref.ref(loan, self._loans.discard))
        self._learnt, self._queries = {}, 0
        return np.asarray(loan)

    def grown(self, rows: np.ndarray) -> "Index":
        """An index with more rows, to replace this one. Adding them singly takes linear time."""
        used, needed, room = len(self.matrix), len(self.matrix) + len(rows), self._room
        if needed > len(room) or self.may_change:
            require_intact(self.matrix)
            room = np.empty((needed + used // SPARE_SHARE, room.shape[1]), room.dtype)
            room[:used] = self.matrix
        room[used:needed] = rows
        index = Index(room[:needed], owned=True)
        index._room = room
        return index

    def learnt(self, name: str, work_out: Callable[[np.ndarray], Any]) -> Any:
        """Something derived from the matrix, worked out once if the matrix cannot change."""
        learnt = self._learnt
        if self.may_change:
            return work_out(self.matrix)
        if name not in learnt:
            with self._learning:
                if name not in learnt:
                    learnt[name] = work_out(self.matrix)
        return learnt[name]

    def starting_at(self, row: int) -> "Index":
        """An index of the rows from one on. The latest is kept, with what it learns."""
        latest: dict[int, Index] = self.learnt("tail", lambda _: {})
        if (tail := latest.get(row)) is None:
            latest.clear()
            tail = latest[row] = Index(self.matrix[row:], watched=self.may_change)
        return tail

    def prepare(self) -> None:
        """Does now what would otherwise hold up some later query."""
        importlib.import_module(KERNELS)
        self._queries += NARROW_WORTH_QUERIES
        self.nearest(np.eye(1, self.matrix.shape[1]), 1)

    def cosines(self, query: np.ndarray, top: int | None = None, zero: float = 0) -> np.ndarray:
        """The float32 cosine of a unit query with each row; `zero` for a row of zeros."""
        return brute_force.cosines(self.matrix[:top], self.lengths(top), query, zero)

    def lengths(self, top: int | None) -> brute_force.Lengths:
        """Those of the first `top` rows, or of more."""
        if self.may_change:
            return brute_force.measure(self.matrix[:top])
        return self.learnt("lengths", brute_force.measure)  # type: ignore[no-any-return]

    def nearest(self, queries: np.ndarray, k: int, top: int | None = None) -> list[Matches]:
        """The k rows closest to each unit query, among the first `top`. Zeros never match."""
        end = len(self.matrix) if top is None else min(top, len(self.matrix))
        if not (end and len(queries)):
            return [([], []) for _ in queries]
        k = min(k, end)
        if end <= FEW_ROWS and len(queries) == 1:
            rows = brute_force.is_rankable(self.matrix[:end]).nonzero()[0]
            return [brute_force.rank(self.matrix, rows, queries[0], k)]
        if scanner := self._scanner(len(queries), k, end):
            return scanner.nearest(queries, k, end)
        return brute_force.nearest(self.matrix[:end], self.lengths(end), queries, k)

    def narrow_copy(self, queries: int, k: int, end: int) -> "Int8Index | None":
        """The copy at one byte a number, once it is worth making, if it suits this search."""
        if (narrow := self._learnt.get("narrow")) is None:
            self._count_towards_kernels(queries, end)
            if self._queries < NARROW_WORTH_QUERIES or not self._has_kernels():
                return None
            if self.may_change or self.matrix.shape[1] > MAX_NARROW_DIM:
                return None
            narrow = self.learnt("narrow", importlib.import_module(KERNELS).Int8Index)
        return narrow if k <= MAX_KERNEL_K and narrow.suits(queries, end) else None

    def _scanner(self, queries: int, k: int, end: int) -> "Float32Scan | None":
        if narrow := self.narrow_copy(queries, k, end):
            return narrow
        # NumPy is as quick, unless it has to measure the rows first.
        if "lengths" in self._learnt or k > MAX_KERNEL_K or not self._has_kernels():
            return None
        scanner: Float32Scan = importlib.import_module(KERNELS).Float32Scan(self.matrix)
        return scanner if scanner.suits(queries, end) else None

    def _count_towards_kernels(self, queries: int, end: int) -> None:
        """Adds up what NumPy would spend, except on a first query, which may be the only one."""
        if self._seconds or queries > 1:
            scans = 1 + queries / QUERIES_PER_SCAN + SCANS_PER_MEASURING * self.may_change
            self._seconds += scans * end * self.matrix.shape[1] / NUMBERS_PER_SECOND
        self._seconds += SECONDS_PER_CALL
        self._queries += queries

    def _has_kernels(self) -> bool:
        matrix = self.matrix
        is_readable = matrix.dtype == np.float32 and matrix.strides[1] == matrix.itemsize
        return is_readable and repays_loading(KERNELS, self._seconds)

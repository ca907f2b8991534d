"""Exact search by cosine.

A quick scan with a known error picks candidates, and float64 ranks them. So the answer is the
same whichever scan ran: NumPy's at first, a kernel's once there have been enough queries.
"""

import threading
import weakref
from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from wordvane.vectors.batch import batch_candidates
from wordvane.vectors.startup import kernels_are_loaded

BLOCK_NUMBERS = 1 << 18
TINY = np.finfo(np.float64).tiny
SAFE_LENGTHS = (1e-15, 1e15)
COLUMNS = 1024
# NumPy scans about this many numbers in the time that it takes to load the kernels.
KERNEL_WORTH_NUMBERS = 1e10
# On a matrix this large a hundred queries repay the load, so a few are taken as a sign of more.
LARGE_NUMBERS = 5e7
LARGE_WORTH_SCANS = 10
# A batch of this many queries costs NumPy about as much as one more scan.
QUERIES_PER_SCAN = 128
HELD_EXTRA_SCANS = 4  # a matrix that may change has its lengths measured for every query
NARROW_WORTH_QUERIES = 4
MAX_NARROW_DIM = 4096


class Matches(NamedTuple):
    rows: list[int]
    similarities: list[float]


def unit(vectors: np.ndarray) -> np.ndarray:
    """A vector, or each row of a matrix, at length 1 in float64. Zeros stay zeros."""
    wide = vectors.astype(np.float64)
    if wide.ndim == 1:
        return wide * float(wide.dot(wide) + TINY) ** -0.5  # type: ignore[no-any-return]
    wide /= np.sqrt(np.vecdot(wide, wide) + TINY)[:, None]
    return wide


def best_rows(scores: np.ndarray, k: int, margin: float = 0) -> np.ndarray:
    """A few rows that include all within `margin` of the k-th best, and none at -inf."""
    leaders = scores
    if (
        8 * k < COLUMNS < len(scores) // 4
    ):  # the k-th best of the columns' maxima is as good a floor
        leaders = scores[: len(scores) // COLUMNS * COLUMNS].reshape(-1, COLUMNS).max(axis=0)
    floor = np.partition(leaders, -k)[-k] - margin if k < len(scores) else -np.inf
    return (scores >= floor if floor > -np.inf else scores > floor).nonzero()[0]


class _Loan:
    """Owns the writable view of a matrix, and so lives for as long as any view of that does."""

    def __init__(self, matrix: np.ndarray) -> None:
        self.matrix, self.__array_interface__ = matrix, matrix.__array_interface__


class Index:
    """A matrix, and what searching has learnt about it since it could last be changed."""

    def __init__(self, matrix: np.ndarray, *, owned: bool = False, watched: bool = False) -> None:
        self.matrix = matrix
        self._owned, self._watched = owned, watched
        self._loans: weakref.WeakSet[_Loan] = weakref.WeakSet()
        self._learnt: dict[str, Any] = {}
        self._learning = threading.RLock()
        self._queries = self._scanned = 0

    def __reduce__(self) -> tuple[type, tuple[np.ndarray]]:
        return Index, (self.matrix,)

    @property
    def may_change(self) -> bool:
        return self._watched or bool(self._loans)

    def lend(self) -> np.ndarray:
        """The matrix, writable. Nothing is remembered until every view of it is gone."""
        if not self._owned:
            self.matrix, self._owned = np.array(self.matrix, order="C"), True
        loan = _Loan(self.matrix)
        self._loans.add(loan)
        self._learnt, self._queries = {}, 0
        return np.asarray(loan)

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
        _compiled()
        self._queries += NARROW_WORTH_QUERIES
        self.nearest(unit(np.ones((1, self.matrix.shape[1]))), 1)

    def cosines(self, query: np.ndarray, top: int | None = None, zero: float = 0) -> np.ndarray:
        """The float32 cosine of a unit query with each row; `zero` for a row of zeros."""
        matrix, narrow_query = self.matrix[:top], query.astype(np.float32)
        cosines = None
        if self.may_change and matrix.flags.c_contiguous and self._worth_kernels():
            cosines = _compiled().fresh_cosines(matrix, narrow_query, SAFE_LENGTHS)
        if cosines is not None:
            (odd,) = np.isnan(cosines).nonzero()
        else:
            scales, odd = self.learnt("scales", _scales)
            with np.errstate(all="ignore"):
                cosines = matrix @ narrow_query
                cosines *= scales[:top]
        if len(odd):
            odd = odd[odd < len(matrix)]
            cosines[odd] = np.where(_is_rankable(matrix[odd]), unit(matrix[odd]) @ query, zero)
        return cosines  # type: ignore[no-any-return]

    def nearest(self, queries: np.ndarray, k: int, top: int | None = None) -> list[Matches]:
        """The k rows closest to each unit query, among the first `top`. Zeros never match."""
        matrix = self.matrix[:top]
        if not (k := min(k, len(matrix))):
            return [Matches([], []) for _ in queries]
        self._queries += len(queries)
        scans = 1 + len(queries) // QUERIES_PER_SCAN + HELD_EXTRA_SCANS * self.may_change
        self._scanned += matrix.size * scans
        if len(queries) and (narrow := self._narrow_copy()) and narrow.suits(len(queries), k):
            cosines, rows = narrow.nearest(queries, k, len(matrix))
            filled = k - rows[0].tolist().count(-1)  # the same for every query
            return list(map(Matches, rows[:, :filled].tolist(), cosines[:, :filled].tolist()))
        # Twice the most by which a float32 cosine can be off.
        margin = 2.0**-22 * (matrix.shape[1] + 8)
        if len(queries) == 1:
            candidates = best_rows(self.cosines(queries[0], top, -np.inf), k, margin)
            return [self.rank(candidates, queries[0], k)]
        scales, odd = self.learnt("scales", _scales)
        odd = odd[odd < len(matrix)]
        extremes = odd[_is_rankable(matrix[odd])]
        found = batch_candidates(matrix, scales, queries.astype(np.float32), k, margin)
        return [
            self.rank(np.concatenate([candidates, extremes]), query, k)
            for candidates, query in zip(found, queries, strict=True)
        ]

    def rank(self, rows: np.ndarray, query: np.ndarray, k: int) -> Matches:
        """The best k of some rows. Equal cosines go by row, so frequent words come first."""
        step = BLOCK_NUMBERS // self.matrix.shape[1] + 1
        cosines = np.empty(len(rows), np.float32)
        for start in range(0, len(rows), step):
            cosines[start : start + step] = unit(self.matrix[rows[start : start + step]]) @ query
        order = np.lexsort((rows, -cosines))[:k]
        return Matches(rows[order].tolist(), cosines[order].tolist())

    def _worth_kernels(self) -> bool:
        size = self.matrix.size
        worth = LARGE_WORTH_SCANS * size if size > LARGE_NUMBERS else KERNEL_WORTH_NUMBERS
        return self.matrix.dtype == np.float32 and (self._scanned > worth or kernels_are_loaded())

    def _narrow_copy(self) -> Any:
        if self.may_change or self._queries < NARROW_WORTH_QUERIES or not self._worth_kernels():
            return None
        if self.matrix.shape[1] > MAX_NARROW_DIM:
            return None
        return self.learnt("narrow", lambda matrix: _compiled().NarrowCopy(matrix))


def _compiled() -> ModuleType:
    from wordvane.vectors import compiled

    return compiled


def _scales(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One over each row's length, and the rows too short or long for float32, which get 0."""
    with np.errstate(all="ignore"):
        lengths = np.sqrt(np.vecdot(matrix, matrix, dtype=np.result_type(matrix, np.float32)))
    odd = np.flatnonzero(~((lengths > SAFE_LENGTHS[0]) & (lengths < SAFE_LENGTHS[1])))
    lengths[odd] = np.inf
    return 1 / lengths, odd


def _is_rankable(rows: np.ndarray) -> np.ndarray:
    """Not all zeros, and not spoilt by an edit in place."""
    return np.logical_and(rows.any(axis=1), np.isfinite(rows).all(axis=1))  # type: ignore[no-any-return]

"""Exact search by cosine.

A quick scan with a known error picks candidates, and float64 ranks them. So the answer is the
same whichever scan ran.
"""

import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from wordvane.vectors.batch import batch_candidates

BLOCK_NUMBERS = 1 << 18
TINY = np.finfo(np.float64).tiny
SAFE_SQUARES = (1e-30, 1e30)


class Matches(NamedTuple):
    rows: np.ndarray
    similarities: np.ndarray


def unit(vectors: np.ndarray) -> np.ndarray:
    """A vector, or each row of a matrix, at length 1 in float64. Zeros stay zeros."""
    wide = vectors.astype(np.float64)
    wide /= np.sqrt(np.vecdot(wide, wide) + TINY)[..., None]
    return wide


def lengths(matrix: np.ndarray) -> np.ndarray:
    """The length of each row, in float64."""
    with np.errstate(over="ignore"):
        squares = np.vecdot(matrix, matrix).astype(np.float64)
    odd = np.flatnonzero((squares < SAFE_SQUARES[0]) | (squares > SAFE_SQUARES[1]))
    squares[odd] = np.square(matrix[odd], dtype=np.float64).sum(axis=1)
    return np.sqrt(squares)  # type: ignore[no-any-return]


def best_rows(scores: np.ndarray, k: int, margin: float = 0) -> np.ndarray:
    """The rows that score within `margin` of the k-th best, less those at -inf."""
    floor = np.partition(scores, -k)[-k] - margin if k < len(scores) else -np.inf
    return np.flatnonzero(scores >= floor if floor > -np.inf else scores > floor)


class _Loan:
    """Owns the writable view of a matrix, and so lives for as long as any view of that does."""

    def __init__(self, matrix: np.ndarray) -> None:
        self.matrix, self.__array_interface__ = matrix, matrix.__array_interface__


class Index:
    """A matrix, and what searching has learnt about it since it could last be changed."""

    def __init__(self, matrix: np.ndarray, *, owned: bool = False) -> None:
        self.matrix = matrix
        self._owned = owned
        self._loans: weakref.WeakSet[_Loan] = weakref.WeakSet()
        self._learnt: dict[str, Any] = {}

    def __reduce__(self) -> tuple[type, tuple[np.ndarray]]:
        return Index, (self.matrix,)

    def lend(self) -> np.ndarray:
        """The matrix, writable. Nothing is remembered until every view of it is gone."""
        if not self._owned:
            self.matrix, self._owned = np.array(self.matrix, order="C"), True
        loan = _Loan(self.matrix)
        self._loans.add(loan)
        self._learnt = {}
        return np.asarray(loan)

    def learnt(self, name: str, work_out: Callable[[np.ndarray], Any]) -> Any:
        """Something derived from the matrix, worked out once if the matrix cannot change."""
        learnt = self._learnt
        if self._loans:
            return work_out(self.matrix)
        if name not in learnt:
            learnt[name] = work_out(self.matrix)
        return learnt[name]

    def cosines(self, query: np.ndarray, top: int | None = None, zero: float = 0) -> np.ndarray:
        """The float32 cosine of a unit query with each row; `zero` for a row of zeros."""
        scales, odd = self.learnt("scales", _scales)
        matrix = self.matrix[:top]
        with np.errstate(all="ignore"):
            cosines: np.ndarray = matrix @ query.astype(np.float32)
            cosines *= scales[:top]
        if len(odd):
            odd = odd[odd < len(matrix)]
            cosines[odd] = np.where(matrix[odd].any(axis=1), unit(matrix[odd]) @ query, zero)
        return cosines

    def nearest(self, query: np.ndarray, k: int, top: int | None = None) -> Matches:
        """The k rows closest to a unit query, among the first `top`. Rows of zeros never match."""
        return self.rank(best_rows(self.cosines(query, top, -np.inf), k, self._margin), query, k)

    def nearest_batch(self, queries: np.ndarray, k: int, top: int | None = None) -> list[Matches]:
        scales, odd = self.learnt("scales", _scales)
        matrix = self.matrix[:top]
        odd = odd[odd < len(matrix)]
        extremes = odd[matrix[odd].any(axis=1)]
        found = batch_candidates(matrix, scales, queries.astype(np.float32), k, self._margin)
        return [
            self.rank(np.concatenate([rows, extremes]), query, k)
            for rows, query in zip(found, queries, strict=True)
        ]

    def rank(self, rows: np.ndarray, query: np.ndarray, k: int) -> Matches:
        """The best k of some rows. Equal cosines go by row, so frequent words come first."""
        step = BLOCK_NUMBERS // self.matrix.shape[1] + 1
        cosines = np.empty(len(rows), np.float32)
        for start in range(0, len(rows), step):
            cosines[start : start + step] = unit(self.matrix[rows[start : start + step]]) @ query
        order = np.lexsort((rows, -cosines))[:k]
        return Matches(rows[order], cosines[order])

    @property
    def _margin(self) -> float:
        """Twice the most by which a float32 cosine can be off."""
        return 2.0**-22 * (int(self.matrix.shape[1]) + 8)


def _scales(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One over each row's length, and the rows that float32 cannot scale, which get 0."""
    sizes = lengths(matrix)
    usual = (sizes > SAFE_SQUARES[0]) & (sizes < SAFE_SQUARES[1])
    scales = np.divide(1, sizes, out=np.zeros_like(sizes), where=usual)
    return scales.astype(np.float32), np.flatnonzero(~usual)

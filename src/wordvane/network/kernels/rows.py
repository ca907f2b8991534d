"""Matrices as kernels see them: rows padded to whole registers and named by byte address."""

from typing import NamedTuple

import numpy as np

from wordvane.jit.compile import inline, kernel
from wordvane.jit.lanes import WIDTH, Constant, value_of
from wordvane.jit.memory import CACHE_LINE, address_of, aligned_zeros, pick, prefetch_address


class MatrixView(NamedTuple):
    """One thread's view of a matrix: the first rows are private copies, the rest are shared."""

    shared: np.ndarray
    private: np.ndarray
    row_bytes: Constant

    @classmethod
    def of(cls, matrix: np.ndarray, hot: int = 0) -> "MatrixView":
        """A view with copies of the first `hot` rows."""
        return cls(matrix, padded_copy(matrix[:hot]), Constant(matrix.strides[0]))


def padded_width(dim: int) -> int:
    return -(-dim // WIDTH) * WIDTH


def padded_zeros(rows: int, dim: int) -> np.ndarray:
    """A matrix on cache lines of its own. Its padding has no gradient, so it stays zero."""
    return aligned_zeros((rows, padded_width(dim)), np.float32)


def padded_copy(matrix: np.ndarray) -> np.ndarray:
    copy = padded_zeros(*matrix.shape)
    copy[:, : matrix.shape[1]] = matrix
    return copy


@inline
def row_address(rows: MatrixView, row: int) -> int:
    start = pick(row < len(rows.private), address_of(rows.private), address_of(rows.shared))
    return start + row * value_of(rows.row_bytes)  # type: ignore[no-any-return]


@inline
def prefetch_row(rows: MatrixView, row: int) -> None:
    prefetch_bytes(row_address(rows, row), value_of(rows.row_bytes))


@inline
def prefetch_bytes(address: int, size: int) -> None:
    for offset in range(0, size, CACHE_LINE):
        prefetch_address(address + offset)


@kernel
def add_rows(matrix: np.ndarray, rows: np.ndarray, changes: np.ndarray) -> None:
    """`matrix[rows] += changes`, where repeats add up and a row of -1 is skipped."""
    for at in range(len(rows)):
        if rows[at] >= 0:
            for column in range(changes.shape[1]):
                matrix[rows[at], column] += changes[at, column]

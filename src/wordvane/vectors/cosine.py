"""Vectors at length 1, and cosines among a few of them, where each call to NumPy counts.

All but `unit` work in the vectors' own type, and leave to it the lengths that this cannot square.
"""

import math

import numpy as np

LEAST_SQUARE = 1e-7
TINY = float(np.finfo(np.float64).tiny)


def unit(vectors: np.ndarray) -> np.ndarray:
    """A vector, or each row of a matrix, at length 1 in float64. Zeros stay zeros."""
    wide = vectors.astype(np.float64)
    if wide.ndim == 1:
        return wide * (float(wide.dot(wide)) + TINY) ** -0.5  # type: ignore[no-any-return]
    wide /= np.sqrt(np.vecdot(wide, wide) + TINY)[:, None]
    return wide


def at_length_one(vector: np.ndarray) -> np.ndarray:
    squares = float(vector.dot(vector))
    if LEAST_SQUARE < squares < math.inf:
        return vector / math.sqrt(squares)  # type: ignore[no-any-return]
    return unit(vector).astype(np.result_type(vector, np.float16))


def cosine(first: np.ndarray, second: np.ndarray) -> float:
    squares = float(first.dot(first)) * float(second.dot(second))
    if LEAST_SQUARE < squares < math.inf:
        return float(first.dot(second)) / math.sqrt(squares)
    return float(unit(first).dot(unit(second)))


def cosines(rows: np.ndarray, vector: np.ndarray) -> np.ndarray:
    squares = np.vecdot(rows, rows)
    if (
        len(rows)
        and squares[squares.argmin()] > LEAST_SQUARE
        and squares[squares.argmax()] < math.inf
    ):
        return rows.dot(at_length_one(vector)) / np.sqrt(squares)  # type: ignore[no-any-return]
    return (unit(rows) @ unit(vector)).astype(np.float32)  # type: ignore[no-any-return]

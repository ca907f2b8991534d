"""Cosines among a few vectors, in their own type, where each call to NumPy counts.

Zeros, and lengths that the type cannot square, take the slower way through float64.
"""

import math

import numpy as np

from wordvane.vectors.search import unit

LEAST_SQUARE = 1e-7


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

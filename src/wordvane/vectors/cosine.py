"""The formulas that compare vectors: unit length for the cosine, and 3CosMul."""

from typing import Any

import numpy as np

TINY = float(np.finfo(np.float64).tiny)
# Keeps 3CosMul from dividing by zero; the value is gensim's.
COSMUL_EPSILON = 1e-6


def row_dots(first: np.ndarray, second: np.ndarray, dtype: Any = None) -> np.ndarray:
    """The dot product of each row with its partner."""
    if hasattr(np, "vecdot"):  # faster, and new in NumPy 2
        return np.vecdot(first, second, dtype=dtype)  # type: ignore[no-any-return]
    return np.einsum("...i,...i", first, second, dtype=dtype)  # type: ignore[no-any-return]


def unit(vectors: np.ndarray) -> np.ndarray:
    """A vector, or each row of a matrix, at unit length in float64. Zeros stay zeros."""
    wide = vectors.astype(np.float64)
    if wide.ndim == 1:
        return wide * (float(wide.dot(wide)) + TINY) ** -0.5  # type: ignore[no-any-return]
    wide /= np.sqrt(row_dots(wide, wide) + TINY)[:, None]
    return wide


# 3CosMul (Levy and Goldberg 2014). Both functions take numbers or arrays, and kernels compile them.


def cosmul_factor(cosine: Any) -> Any:
    """A term's cosine with a candidate, shifted to [0, 1]."""
    return (1 + cosine) / 2


def cosmul(positive: Any, negative: Any) -> Any:
    """The score, from the product of the positive terms' factors and that of the negative ones'."""
    return positive / (negative + COSMUL_EPSILON)

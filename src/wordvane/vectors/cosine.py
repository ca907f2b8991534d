"""The formulas that compare vectors: unit length for the cosine, and 3CosMul."""

import numpy as np

TINY = float(np.finfo(np.float64).tiny)


def unit(vectors: np.ndarray) -> np.ndarray:
    """A vector, or each row of a matrix, at length 1 in float64. Zeros stay zeros."""
    wide = vectors.astype(np.float64)
    if wide.ndim == 1:
        return wide * (float(wide.dot(wide)) + TINY) ** -0.5  # type: ignore[no-any-return]
    wide /= np.sqrt(np.vecdot(wide, wide) + TINY)[:, None]
    return wide

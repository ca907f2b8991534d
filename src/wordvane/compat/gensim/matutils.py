"""The parts of `gensim.matutils` that word-vector programs use."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from wordvane.compat.errors import BadValueError

NORM_ORDERS = {"l2": 2, "l1": 1, "unique": 0}


def unitvec(vec: Any, norm: str = "l2", return_norm: bool = False) -> Any:
    """An array, or a list of (id, weight) pairs, scaled to length 1. Zeros stay as they are."""
    if norm not in NORM_ORDERS:
        raise BadValueError(f"norm is {norm!r}; give {' or '.join(NORM_ORDERS)}")
    is_dense = isinstance(vec, np.ndarray)
    try:
        values = vec if is_dense else np.array([weight for _, weight in vec], np.float64)
    except (TypeError, ValueError):
        raise BadValueError("give a NumPy array, or a list of (id, weight) pairs") from None
    length = float(np.linalg.norm(values.ravel().astype(np.float64), NORM_ORDERS[norm])) or 1.0
    scaled = values / length if is_dense else [(term, weight / length) for term, weight in vec]
    return (scaled, length) if return_norm else scaled


def argsort(x: ArrayLike, topn: int | None = None, reverse: bool = False) -> np.ndarray:
    """The positions of the `topn` smallest values in order, or with `reverse` of the largest."""
    values = np.asarray(x)
    if reverse:
        values = ~values if values.dtype.kind in "biu" else -values
    if topn is None or not 0 < topn < values.size:
        return np.argsort(values)[: None if topn is None else max(topn, 0)]
    chosen = np.argpartition(values, topn)[:topn]
    return chosen[np.argsort(values[chosen])]

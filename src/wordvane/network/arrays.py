"""What lets the same array code run on NumPy's arrays and on a GPU's tensors.

Only values live on a device. Word ids and other indices stay NumPy arrays, which index both.
"""

import sys
from typing import Any

import numpy as np

from wordvane.network.kernels import rows as kernels


def namespace(array: Any) -> Any:
    """`numpy` or `torch`, which agree on the functions that are used through it."""
    return np if isinstance(array, np.ndarray) else sys.modules["torch"]


def array_like(values: np.ndarray, other: Any) -> Any:
    """NumPy's values, in the type and on the device of another array."""
    return namespace(other).asarray(values, dtype=other.dtype, device=other.device)


def new_zeros(shape: tuple[int, ...], other: Any) -> Any:
    return namespace(other).zeros(shape, dtype=other.dtype, device=other.device)


def on_host(array: Any) -> np.ndarray:
    return array if isinstance(array, np.ndarray) else array.cpu().numpy()


def add_at(array: Any, indices: tuple[np.ndarray, ...], values: Any) -> None:
    """`array[indices] += values`, where repeats add up."""
    if isinstance(array, np.ndarray):
        np.add.at(array, indices, values)
    else:
        places = [namespace(array).asarray(np.int64(each), device=array.device) for each in indices]
        array.index_put_(places, values, accumulate=True)


def add_rows(matrix: Any, rows: np.ndarray, changes: Any) -> None:
    """`add_at` for whole rows, where a row of -1 is skipped."""
    if isinstance(matrix, np.ndarray):
        kernels.add_rows(matrix, rows, changes)
    else:
        add_at(matrix, (rows[rows >= 0],), changes[np.flatnonzero(rows >= 0)])

"""From histories of words to rows of features, and back.

A GPU does each in a few operations on whole batches. On the processor those would pass over the
batch many times, so kernels do the same there.
"""

from typing import Any

import numpy as np

from wordvane.jit.compile import kernel
from wordvane.jit.memory import peek, poke
from wordvane.network.arrays import add_rows, beside, zeros_beside

GAIN = 4.0  # rows are short, as outputs must be, and the layer learns faster from longer ones


def gather_histories(inputs: Any, weights: Any, histories: np.ndarray, features: Any) -> None:
    """Fills each row of features: the weighted sum, then as many single words as fit."""
    if isinstance(inputs, np.ndarray):
        _gather(inputs, weights, histories, features)
        return
    rows, parts = _rows(inputs, histories), features.reshape(len(histories), -1, inputs.shape[1])
    parts[:, 0] = (rows * weights).sum(axis=1)
    parts[:, 1:] = rows[:, : parts.shape[1] - 1] * GAIN


def scatter_histories(
    inputs: Any, weights: Any, histories: np.ndarray, errors: Any
) -> tuple[np.ndarray, Any, Any]:
    """From the features' gradients: the distinct rows, their gradients, and the weights'."""
    dim = inputs.shape[1]
    if isinstance(inputs, np.ndarray):
        rows, places = np.empty(histories.size, np.intp), np.zeros(len(inputs), np.int32)
        changes = np.empty((min(len(rows), len(inputs)), dim), inputs.dtype)
        moves = np.zeros_like(weights)
        count = _scatter(inputs, weights, histories, errors, places, rows, changes, moves)
        return rows[:count], changes[:count], moves
    parts = errors.reshape(len(histories), -1, dim)
    each = parts[:, :1] * weights
    each[:, : parts.shape[1] - 1] += parts[:, 1:] * GAIN
    rows = np.unique(histories[histories >= 0])
    changes = zeros_beside((len(rows), dim), inputs)
    listed = np.where(histories >= 0, rows.searchsorted(histories), -1)
    add_rows(changes, listed.ravel(), each.reshape(-1, dim))
    return rows, changes, (parts[:, :1] * _rows(inputs, histories)).sum(axis=0)


def _rows(inputs: Any, histories: np.ndarray) -> Any:
    return inputs[histories] * beside(histories[:, :, None] >= 0, inputs)


@kernel
def _gather(
    inputs: np.ndarray,
    weights: np.ndarray,
    histories: np.ndarray,
    features: np.ndarray,
) -> None:
    dim, width = inputs.shape[1], features.shape[1]
    for example in range(len(histories)):
        for place in range(histories.shape[1]):
            word = histories[example, place]
            if word < 0:
                break
            row, total, own = word * dim, example * width, example * width + (1 + place) * dim
            for at in range(dim):
                weighted = peek(inputs, row + at) * peek(weights, place * dim + at)
                poke(features, total + at, peek(features, total + at) + weighted)
            for at in range(dim if own < total + width else 0):
                poke(features, own + at, peek(inputs, row + at) * np.float32(GAIN))


@kernel
def _scatter(
    inputs: np.ndarray,
    weights: np.ndarray,
    histories: np.ndarray,
    errors: np.ndarray,
    places: np.ndarray,
    rows: np.ndarray,
    changes: np.ndarray,
    moves: np.ndarray,
) -> int:
    """Returns the number of distinct rows. `places` remembers where each is listed."""
    dim, width, count = inputs.shape[1], errors.shape[1], 0
    for example in range(len(histories)):
        for place in range(histories.shape[1]):
            word = histories[example, place]
            if word < 0:
                break
            if not places[word]:
                for at in range(dim):
                    poke(changes, count * dim + at, 0)
                rows[count] = word
                count += 1
                places[word] = count
            row, change, weight = word * dim, (places[word] - 1) * dim, place * dim
            total, own = example * width, example * width + (1 + place) * dim
            for at in range(dim):
                weighted = peek(errors, total + at) * peek(weights, weight + at)
                poke(changes, change + at, peek(changes, change + at) + weighted)
            for at in range(dim):
                move = peek(errors, total + at) * peek(inputs, row + at)
                poke(moves, weight + at, peek(moves, weight + at) + move)
            for at in range(dim if own < total + width else 0):
                single = peek(errors, own + at) * np.float32(GAIN)
                poke(changes, change + at, peek(changes, change + at) + single)
    return count

"""Candidates for many queries at once: a matrix product, and one pass over its result."""

from collections.abc import Iterator

import numpy as np

QUERIES = 1024
BLOCK_SCORES = 1 << 21
BLOCK_ROWS = 8192
MAX_GROUP = 32
BELOW_ANY_COSINE = -2.0


def batch_candidates(
    matrix: np.ndarray, scales: np.ndarray, queries: np.ndarray, k: int, margin: float
) -> Iterator[np.ndarray]:
    """For each query, the rows within `margin` of its k-th best. A scale of 0 hides a row."""
    step = max(1, min(QUERIES, BLOCK_SCORES // k))
    for start in range(0, len(queries), step):
        yield from _candidates(matrix, scales, queries[start : start + step], k, margin)


def _candidates(
    matrix: np.ndarray, scales: np.ndarray, queries: np.ndarray, k: int, margin: float
) -> list[np.ndarray]:
    # The k-th best of the maxima of groups of rows is a floor under the k-th best score, and
    # only the few groups that reach the floor are looked into.
    count = len(queries)
    group = min(max(len(matrix) // (64 * k), 1), MAX_GROUP)
    step = min(BLOCK_ROWS, BLOCK_SCORES // count, len(matrix) + group) // group * group
    scores = np.empty((step, count), np.float32)
    leaders = np.full((count, k), BELOW_ANY_COSINE, np.float32)
    floors = leaders[:, 0]
    found = [(np.empty(0, np.intp), np.empty(0, np.intp), np.empty(0, np.float32))]
    for start in range(0, len(matrix), step):
        block = matrix[start : start + step]
        block_scales = scales[start : start + len(block)]
        np.matmul(block * block_scales[:, None], queries.T, out=scores[: len(block)])
        scores[len(block) :] = scores[np.flatnonzero(block_scales == 0)] = -np.inf
        groups = scores.reshape(-1, group, count)
        maxima = groups.max(axis=1)
        leaders = np.partition(np.hstack([leaders, maxima.T]), -k)[:, -k:]
        floors = leaders[:, 0] - margin
        which, askers = np.divmod(np.flatnonzero(maxima >= floors), count)
        members = groups[which, :, askers]
        hit, place = np.divmod(np.flatnonzero(members >= floors[askers, None]), group)
        found.append((askers[hit], start + which[hit] * group + place, members[hit, place]))
    askers, rows, values = map(np.concatenate, zip(*found, strict=True))
    kept = np.flatnonzero(values >= floors[askers])
    kept = kept[np.argsort(askers[kept])]
    return np.split(rows[kept], np.searchsorted(askers[kept], np.arange(1, count)))

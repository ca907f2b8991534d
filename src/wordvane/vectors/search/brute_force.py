"""Search with NumPy alone: a float32 product picks candidates, and float64 ranks them."""

import dataclasses
from typing import NamedTuple

import numpy as np

from wordvane.parallel import spans
from wordvane.storage.quantized import Matrix
from wordvane.vectors.cosine import row_dots, unit
from wordvane.vectors.search.threads import on_threads

Matches = tuple[list[int], list[float]]
"""The best rows, in order, and their scores."""

# The norms that float32 can square with room to spare.
MIN_NORM, MAX_NORM = 1e-15, 1e15
BELOW_ANY_SCORE = -2.0
BLOCK_QUERIES = 1024
BLOCK_NUMBERS = 1 << 17
BLOCK_SCORES = 1 << 21
BLOCK_ROWS = 8192
MAX_GROUP = 32
COLUMNS = 1024


class Norms(NamedTuple):
    scales: np.ndarray
    """One over each row's norm, or 0 for an extreme row."""
    extreme: np.ndarray
    """The rows whose norm is too small or too large for float32."""


def compute_norms(matrix: Matrix) -> Norms:
    with np.errstate(all="ignore"):
        if isinstance(matrix, np.ndarray):
            norms = np.sqrt(row_dots(matrix, matrix, dtype=np.result_type(matrix, np.float32)))
        else:
            norms = matrix.norms
    (extreme,) = (~((norms > MIN_NORM) & (norms < MAX_NORM))).nonzero()
    norms[extreme] = np.inf
    return Norms(1 / norms, extreme)


def rounding_margin(dim: int) -> float:
    """Twice the most by which a float32 cosine can be off."""
    return 2.0**-22 * (dim + 8)


def cosines(matrix: Matrix, norms: Norms, query: np.ndarray, zero: float) -> np.ndarray:
    """The float32 cosine of a unit query with each row; `zero` for a row of zeros."""
    if not len(norms.extreme):
        found = _products(matrix, query.astype(np.float32))
        found *= norms.scales[: len(matrix)]
        return found
    extreme = norms.extreme[norms.extreme < len(matrix)]
    with np.errstate(all="ignore"):
        found = cosines(matrix, Norms(norms.scales, extreme[:0]), query, zero)
        found[extreme] = np.where(is_rankable(matrix[extreme]), unit(matrix[extreme]) @ query, zero)
    return found


def _products(matrix: Matrix, query: np.ndarray) -> np.ndarray:
    if isinstance(matrix, np.ndarray):  # BLAS has threads of its own
        return matrix @ query  # type: ignore[no-any-return]
    parts = on_threads(lambda *ends: matrix.between(*ends) @ query, len(matrix), 2 * matrix.dim)
    return np.concatenate(parts)


def _to_scan(matrix: Matrix) -> tuple[Matrix, float]:
    """What to pick candidates from, and twice the most by which its cosines can be off."""
    margin = rounding_margin(matrix.shape[1])
    if isinstance(matrix, np.ndarray) or matrix.bits == 4:
        return matrix, margin
    margin *= matrix.dim**0.5  # the sums include the codes' bias
    return matrix.without_residuals(), margin + 2 * float(matrix.errors.max(initial=0))


def nearest(matrix: Matrix, norms: Norms, queries: np.ndarray, k: int) -> list[Matches]:
    (scanned, margin), step = _to_scan(matrix), max(1, min(BLOCK_QUERIES, BLOCK_SCORES // k))
    if len(queries) == 1:
        rows = best_rows(cosines(scanned, norms, queries[0], -np.inf), k, margin)
        return [rank(matrix, rows, queries[0], k)]
    extreme = norms.extreme[norms.extreme < len(matrix)]
    always, found = extreme[is_rankable(matrix[extreme])], []
    for batch in (queries[span] for span in spans(len(queries), step)):
        query_ids, rows = _candidates(scanned, norms.scales, batch.astype(np.float32), k, margin)
        query_ids = np.concatenate([query_ids, np.arange(len(batch)).repeat(len(always))])
        rows = np.concatenate([rows, np.tile(always, len(batch))])
        found += _rank_pairs(matrix, rows, batch, query_ids, k)
    return found


def best_rows(scores: np.ndarray, k: int, margin: float = 0) -> np.ndarray:
    """A few rows that include all within `margin` of the k-th best, and none at -inf."""
    best = scores
    if 8 * k < COLUMNS < len(scores) // 4:
        # The k-th best of the columns' maxima is as good a threshold.
        best = scores[: len(scores) // COLUMNS * COLUMNS].reshape(-1, COLUMNS).max(axis=0)
    threshold = np.partition(best, -k)[-k] - margin if k < len(scores) else -np.inf
    return (scores >= threshold if threshold > -np.inf else scores > threshold).nonzero()[0]


def rank(matrix: Matrix, rows: np.ndarray, query: np.ndarray, k: int) -> Matches:
    """The best k of some rows. Ties go by word id, so frequent words come first."""
    exact = np.empty(len(rows), np.float32)
    for span in spans(len(rows), BLOCK_NUMBERS // len(query) + 1):
        exact[span] = unit(matrix[rows[span]]) @ query
    order = np.lexsort((rows, -exact))[:k]
    return rows[order].tolist(), exact[order].tolist()


def _rank_pairs(
    matrix: Matrix, rows: np.ndarray, queries: np.ndarray, query_ids: np.ndarray, k: int
) -> list[Matches]:
    """`rank` for many queries at once. Each has k candidates or more, or all have the same."""
    exact = np.empty(len(rows), np.float32)
    for span in spans(len(rows), BLOCK_NUMBERS // queries.shape[1] + 1):
        exact[span] = row_dots(unit(matrix[rows[span]]), queries[query_ids[span]])
    counts = np.bincount(query_ids, minlength=len(queries))
    positions = (counts.cumsum() - counts)[:, None] + np.arange(min(k, counts.min()))
    order = np.lexsort((rows, -exact, query_ids))[positions]
    return list(zip(rows[order].tolist(), exact[order].tolist(), strict=True))


def _candidates(
    matrix: Matrix, scales: np.ndarray, queries: np.ndarray, k: int, margin: float
) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of a query and a row within `margin` of its k-th best. A scale of 0 hides a row."""
    # The k-th best of the maxima of groups of rows is a lower bound on the k-th best score, and
    # only the few groups that reach the threshold are searched.
    count = len(queries)
    group = min(max(len(matrix) // (64 * k), 1), MAX_GROUP)
    step = min(BLOCK_ROWS, BLOCK_SCORES // count, len(matrix) + group) // group * group
    scores = np.empty((step, count), np.float32)
    best = np.full((count, k), BELOW_ANY_SCORE, np.float32)
    thresholds = best[:, 0]
    found = [(np.empty(0, np.intp), np.empty(0, np.intp), np.empty(0, np.float32))]
    for start in range(0, len(matrix), step):
        block = _unit_rows(matrix, scales, span := slice(start, min(start + step, len(matrix))))
        np.matmul(block, queries.T, out=scores[: len(block)])
        scores[len(block) :] = scores[np.flatnonzero(scales[span] == 0)] = -np.inf
        groups = scores.reshape(-1, group, count)
        maxima = groups.max(axis=1)
        best = np.partition(np.hstack([best, maxima.T]), -k)[:, -k:]
        thresholds = best[:, 0] - margin
        which, query_ids = np.divmod(np.flatnonzero(maxima >= thresholds), count)
        members = groups[which, :, query_ids]
        hit, member = np.divmod(np.flatnonzero(members >= thresholds[query_ids, None]), group)
        found.append((query_ids[hit], start + which[hit] * group + member, members[hit, member]))
    query_ids, rows, values = map(np.concatenate, zip(*found, strict=True))
    kept = values >= thresholds[query_ids]
    return query_ids[kept], rows[kept]


def _unit_rows(matrix: Matrix, scales: np.ndarray, span: slice) -> np.ndarray:
    if isinstance(matrix, np.ndarray):
        return matrix[span] * scales[span, None]  # type: ignore[no-any-return]
    return dataclasses.replace(matrix, scales=matrix.steps)[span]


def is_rankable(rows: np.ndarray) -> np.ndarray:
    """Not all zeros, and without a NaN or an infinity from an edit in place."""
    return np.logical_and(rows.any(axis=1), np.isfinite(rows).all(axis=1))  # type: ignore[no-any-return]

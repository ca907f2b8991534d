"""Search with NumPy alone: a float32 product picks candidates, and float64 ranks them."""

from typing import NamedTuple

import numpy as np

from wordvane.parallel import spans
from wordvane.vectors.cosine import unit

Matches = tuple[list[int], list[float]]
"""The best rows, in order, and their scores."""

# The lengths that float32 can square with room to spare.
SHORTEST, LONGEST = 1e-15, 1e15
BELOW_ANY_SCORE = -2.0
# Keeps 3CosMul from dividing by zero; the value is gensim's.
COSMUL_EPSILON = 1e-6
QUERIES = 1024
BLOCK_NUMBERS = 1 << 17
BLOCK_SCORES = 1 << 21
BLOCK_ROWS = 8192
MAX_GROUP = 32
COLUMNS = 1024


class Lengths(NamedTuple):
    scales: np.ndarray
    """One over each row's length, or 0 for an odd row."""
    odd: np.ndarray
    """The rows that are too short or too long for float32."""


def measure(matrix: np.ndarray) -> Lengths:
    with np.errstate(all="ignore"):
        lengths = np.sqrt(np.vecdot(matrix, matrix, dtype=np.result_type(matrix, np.float32)))
    (odd,) = (~((lengths > SHORTEST) & (lengths < LONGEST))).nonzero()
    lengths[odd] = np.inf
    return Lengths(1 / lengths, odd)


def rounding_margin(dim: int) -> float:
    """Twice the most by which a float32 cosine can be off."""
    return 2.0**-22 * (dim + 8)


def cosines(matrix: np.ndarray, lengths: Lengths, query: np.ndarray, zero: float) -> np.ndarray:
    """The float32 cosine of a unit query with each row; `zero` for a row of zeros."""
    if not len(lengths.odd):
        found = matrix @ query.astype(np.float32)
        found *= lengths.scales[: len(matrix)]
        return found  # type: ignore[no-any-return]
    odd = lengths.odd[lengths.odd < len(matrix)]
    with np.errstate(all="ignore"):
        found = cosines(matrix, Lengths(lengths.scales, odd[:0]), query, zero)
        found[odd] = np.where(is_rankable(matrix[odd]), unit(matrix[odd]) @ query, zero)
    return found


def nearest(matrix: np.ndarray, lengths: Lengths, queries: np.ndarray, k: int) -> list[Matches]:
    margin, step = rounding_margin(matrix.shape[1]), max(1, min(QUERIES, BLOCK_SCORES // k))
    if len(queries) == 1:
        rows = best_rows(cosines(matrix, lengths, queries[0], -np.inf), k, margin)
        return [rank(matrix, rows, queries[0], k)]
    odd = lengths.odd[lengths.odd < len(matrix)]
    extremes, found = odd[is_rankable(matrix[odd])], []
    for some in (queries[span] for span in spans(len(queries), step)):
        askers, rows = _candidates(matrix, lengths.scales, some.astype(np.float32), k, margin)
        askers = np.concatenate([askers, np.arange(len(some)).repeat(len(extremes))])
        rows = np.concatenate([rows, np.tile(extremes, len(some))])
        found += _rank_pairs(matrix, rows, some, askers, k)
    return found


def best_rows(scores: np.ndarray, k: int, margin: float = 0) -> np.ndarray:
    """A few rows that include all within `margin` of the k-th best, and none at -inf."""
    leaders = scores
    if 8 * k < COLUMNS < len(scores) // 4:
        # The k-th best of the columns' maxima is as good a floor.
        leaders = scores[: len(scores) // COLUMNS * COLUMNS].reshape(-1, COLUMNS).max(axis=0)
    floor = np.partition(leaders, -k)[-k] - margin if k < len(scores) else -np.inf
    return (scores >= floor if floor > -np.inf else scores > floor).nonzero()[0]


def rank(matrix: np.ndarray, rows: np.ndarray, query: np.ndarray, k: int) -> Matches:
    """The best k of some rows. Equal cosines go by row, so frequent words come first."""
    exact = np.empty(len(rows), np.float32)
    for span in spans(len(rows), BLOCK_NUMBERS // len(query) + 1):
        exact[span] = unit(matrix[rows[span]]) @ query
    order = np.lexsort((rows, -exact))[:k]
    return rows[order].tolist(), exact[order].tolist()


def _rank_pairs(
    matrix: np.ndarray, rows: np.ndarray, queries: np.ndarray, askers: np.ndarray, k: int
) -> list[Matches]:
    """`rank` for many queries at once. Each has k candidates or more, or all have the same."""
    exact = np.empty(len(rows), np.float32)
    for span in spans(len(rows), BLOCK_NUMBERS // queries.shape[1] + 1):
        exact[span] = np.vecdot(unit(matrix[rows[span]]), queries[askers[span]])
    counts = np.bincount(askers, minlength=len(queries))
    places = (counts.cumsum() - counts)[:, None] + np.arange(min(k, counts.min()))
    order = np.lexsort((rows, -exact, askers))[places]
    return list(zip(rows[order].tolist(), exact[order].tolist(), strict=True))


def _candidates(
    matrix: np.ndarray, scales: np.ndarray, queries: np.ndarray, k: int, margin: float
) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of a query and a row within `margin` of its k-th best. A scale of 0 hides a row."""
    # The k-th best of the maxima of groups of rows is a floor under the k-th best score, and
    # only the few groups that reach the floor are looked into.
    count = len(queries)
    group = min(max(len(matrix) // (64 * k), 1), MAX_GROUP)
    step = min(BLOCK_ROWS, BLOCK_SCORES // count, len(matrix) + group) // group * group
    scores = np.empty((step, count), np.float32)
    leaders = np.full((count, k), BELOW_ANY_SCORE, np.float32)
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
    kept = values >= floors[askers]
    return askers[kept], rows[kept]


def is_rankable(rows: np.ndarray) -> np.ndarray:
    """Not all zeros, and not spoilt by an edit in place."""
    return np.logical_and(rows.any(axis=1), np.isfinite(rows).all(axis=1))  # type: ignore[no-any-return]

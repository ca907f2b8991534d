"""A query as a list of weighted vectors, and the two ways to combine them."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.parallel import spans
from wordvane.storage.keys import Key
from wordvane.vectors.cosine import unit
from wordvane.vectors.lookup import LookupTable
from wordvane.vectors.search.brute_force import (
    BLOCK_NUMBERS,
    COSMUL_EPSILON,
    Matches,
    best_rows,
    cosines,
    rounding_margin,
)
from wordvane.vectors.search.exact import Index

Query = Key | np.ndarray | Iterable[Any]
"""A word, a vector, a list of either, or a mapping from words to weights."""


class Term(NamedTuple):
    vector: np.ndarray
    weight: float
    row: int
    """-1 for a vector that the caller gave."""


def read_terms(table: LookupTable, matrix: np.ndarray, query: Any, weight: float) -> list[Term]:
    """Floats are the numbers of a vector; integers are keys."""
    if isinstance(query, (str, int, bytes)) or not hasattr(query, "__iter__"):
        row = table.row(query)
        return [Term(unit(matrix[row]), weight, row)]
    if not isinstance(query, (list, tuple, np.ndarray)):
        if isinstance(query, Mapping):
            weights = {word: weight * _number(query[word]) for word in query}
            return [t for word in query for t in read_terms(table, matrix, word, weights[word])]
        query = np.asarray(query) if hasattr(query, "__array__") else list(query)
    terms = []
    for part in query:
        if isinstance(part, (float, np.floating)):
            return [Term(checked_vector(query, matrix.shape[1]), weight, -1)]
    for part in query:
        terms += read_terms(table, matrix, part, weight)
    return terms


def direction(terms: list[Term]) -> np.ndarray:
    """The weighted sum at length 1, or zeros."""
    if not terms:
        raise WordvaneError("the query is empty; give a word or a vector")
    vector, weight, row = terms[0]
    if len(terms) == 1 and weight == 1:
        return vector if row >= 0 else unit(vector)
    vectors, weights, _ = zip(*terms, strict=True)
    return unit(np.array(weights).dot(np.array(vectors)))


def multiplicative(index: Index, terms: list[Term], k: int, top: int | None) -> Matches:
    end = len(index.matrix[:top])
    positives = [term.vector for term in terms if term.weight == 1]
    turned = positives + [-term.vector for term in terms if term.weight == -1]
    if end and len(turned) == len(terms) and (int8 := index.int8_index(1, k, end)):
        return int8.by_product(unit(np.array(turned)), len(positives), k, end)
    # float32 picks some to spare, with all that it cannot tell from them; float64 ranks them.
    rough, dim = multiplicative_scores(index, terms, top), index.matrix.shape[1]
    floor = float(rough[best_rows(rough, 2 * k + 10)].min(initial=np.inf))
    (rows,) = (rough >= floor - abs(floor) * len(terms) * rounding_margin(dim)).nonzero()
    directions = unit(np.array([term.vector for term in terms]))
    scores = np.empty(len(rows), np.float32)
    for span in spans(len(rows), BLOCK_NUMBERS // dim + 1):
        scores[span] = _three_cos_mul(directions @ unit(index.matrix[rows[span]]).T, terms)
    order = np.argsort(-scores, kind="stable")[:k]
    return rows[order].tolist(), scores[order].tolist()


def multiplicative_scores(index: Index, terms: list[Term], top: int | None) -> np.ndarray:
    """The score of every row; -inf for a row of zeros."""
    matrix, lengths = index.matrix[:top], index.lengths(top)
    each = (cosines(matrix, lengths, unit(term.vector), np.nan) for term in terms)
    scores = _three_cos_mul(each, terms)
    scores[np.isnan(scores)] = -np.inf
    return scores


def _three_cos_mul(each_cosines: Iterable[np.ndarray], terms: list[Term]) -> np.ndarray:
    """Levy and Goldberg (2014): a ratio of products of cosines, each moved to [0, 1]."""
    sides: list[Any] = [1, 1]
    for closeness, (_, weight, _) in zip(each_cosines, terms, strict=True):
        closeness += 1
        closeness /= 2
        sides[bool(weight < 0)] *= closeness if abs(weight) == 1 else abs(closeness) ** abs(weight)
    return sides[0] / (sides[1] + COSMUL_EPSILON)  # type: ignore[no-any-return]


def checked_vector(numbers: Any, dim: int) -> np.ndarray:
    try:
        vector = np.asarray(numbers, np.float64)
    except (ValueError, TypeError):
        raise WordvaneError(
            f"{numbers!r:.60} mixes words and numbers; give weights as {{word: weight}}"
        ) from None
    if vector.shape != (dim,):
        raise WordvaneError(f"the query has {vector.size} numbers and the vectors have {dim}")
    if not math.isfinite(vector.dot(vector)):
        raise WordvaneError("the query holds NaN or an infinity")
    return vector


def _number(weight: Any) -> float:
    if not isinstance(weight, int | float | np.number) or not math.isfinite(weight):
        raise WordvaneError(f"a weight is {weight!r:.40}; it must be a finite number")
    return float(weight)

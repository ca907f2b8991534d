"""A query as a list of weighted vectors, and the two ways to combine them."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.storage.keys import Key
from wordvane.vectors.lookup import LookupTable
from wordvane.vectors.search import Index, Matches, best_rows, unit

Query = Key | np.ndarray | Iterable[Any]
"""A word, a vector, a list of either, or a mapping from words to weights."""

# Keeps 3CosMul from dividing by zero; the value is gensim's.
COSMUL_EPSILON = 1e-6


class Term(NamedTuple):
    vector: np.ndarray
    weight: float
    row: int
    """-1 for a vector that the caller gave."""


def read_terms(table: LookupTable, matrix: np.ndarray, query: Any, weight: float) -> list[Term]:
    """Floats are the numbers of a vector; integers are keys."""
    if isinstance(query, str | bytes) or not hasattr(query, "__iter__"):
        row = table.row(query)
        return [Term(unit(matrix[row]), weight, row)]
    if not isinstance(query, list | tuple | np.ndarray):
        if isinstance(query, Mapping):
            weights = {word: weight * _number(query[word]) for word in query}
            return [t for word in query for t in read_terms(table, matrix, word, weights[word])]
        query = np.asarray(query) if hasattr(query, "__array__") else list(query)
    for part in query:
        if isinstance(part, float | np.floating):
            return [Term(checked_vector(query, matrix.shape[1]), weight, -1)]
    return [term for part in query for term in read_terms(table, matrix, part, weight)]


def direction(terms: list[Term]) -> np.ndarray:
    """The weighted sum at length 1, or zeros."""
    if not terms:
        raise WordvaneError("the query is empty; give a word or a vector")
    vector, weight, row = terms[0]
    if len(terms) == 1 and weight == 1:
        return vector if row >= 0 else unit(vector)
    return unit(np.dot([term.weight for term in terms], [term.vector for term in terms]))


def multiplicative(index: Index, terms: list[Term], k: int, top: int | None) -> Matches:
    scores = multiplicative_scores(index, terms, top)
    rows = best_rows(scores, k)
    rows = rows[np.argsort(-scores[rows], kind="stable")[:k]]
    return Matches(rows.tolist(), scores[rows].tolist())


def multiplicative_scores(index: Index, terms: list[Term], top: int | None) -> np.ndarray:
    """3CosMul (Levy and Goldberg 2014): a ratio of products of cosines, each moved to [0, 1]."""
    scores, against = np.ones((2, len(index.matrix[:top])), np.float32)
    for vector, weight, _ in terms:
        closeness = index.cosines(unit(vector), top, zero=np.nan)
        closeness += 1
        closeness /= 2
        product = against if weight < 0 else scores
        product *= closeness if abs(weight) == 1 else np.abs(closeness) ** abs(weight)
    scores /= against + COSMUL_EPSILON
    scores[np.isnan(scores)] = -np.inf
    return scores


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

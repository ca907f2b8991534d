"""A query as a list of weighted vectors, and the two ways to combine them: 3CosAdd and 3CosMul."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.parallel import spans
from wordvane.storage.keys import Key
from wordvane.storage.quantized import first_rows
from wordvane.vectors.cosine import cosmul, cosmul_factor, unit
from wordvane.vectors.lookup import LookupTable
from wordvane.vectors.search.brute_force import (
    BLOCK_NUMBERS,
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
    word_id: int
    """-1 for a vector that the caller gave, or that was composed."""
    word: Key | None = None


def read_terms(table: LookupTable, query: Any, weight: float) -> list[Term]:
    """Floats are the numbers of a vector; integers are keys."""
    if isinstance(query, (str, int, bytes)) or not hasattr(query, "__iter__"):
        vector, word_id = table._look_up(query)
        return [Term(unit(vector), weight, word_id, query)]
    if not isinstance(query, (list, tuple, np.ndarray)):
        if isinstance(query, Mapping):
            weights = {word: weight * _number(query[word]) for word in query}
            return [t for word in query for t in read_terms(table, word, weights[word])]
        query = np.asarray(query) if hasattr(query, "__array__") else list(query)
    terms = []
    for part in query:
        if isinstance(part, (float, np.floating)):
            return [Term(checked_vector(query, table.dim), weight, -1)]
    for part in query:
        terms += read_terms(table, part, weight)
    return terms


def direction(terms: list[Term]) -> np.ndarray:
    """The weighted sum at unit length, or zeros."""
    if not terms:
        raise WordvaneError("the query is empty; give a word or a vector")
    vector, weight, word_id, _ = terms[0]
    if len(terms) == 1 and weight == 1:
        return vector if word_id >= 0 else unit(vector)
    vectors, weights, *_ = zip(*terms, strict=True)
    return unit(np.array(weights).dot(np.array(vectors)))


def multiplicative(index: Index, terms: list[Term], k: int, top: int | None) -> Matches:
    """The k best rows by 3CosMul, among the first `top`."""
    end = len(first_rows(index.matrix, top))
    positives = [term.vector for term in terms if term.weight == 1]
    signed = positives + [-term.vector for term in terms if term.weight == -1]
    if end and len(signed) == len(terms) and (int8 := index.int8_index(1, k, end)):
        return int8.cosmul(unit(np.array(signed)), len(positives), k, end)
    # float32 picks more than k candidates, and all within its rounding error; float64 ranks them.
    estimates, dim = multiplicative_scores(index, terms, top), index.matrix.shape[1]
    threshold = float(estimates[best_rows(estimates, 2 * k + 10)].min(initial=np.inf))
    (rows,) = (
        estimates >= threshold - abs(threshold) * len(terms) * rounding_margin(dim)
    ).nonzero()
    directions = unit(np.array([term.vector for term in terms]))
    scores = np.empty(len(rows), np.float32)
    for span in spans(len(rows), BLOCK_NUMBERS // dim + 1):
        scores[span] = _cosmul_scores(directions @ unit(index.matrix[rows[span]]).T, terms)
    order = np.argsort(-scores, kind="stable")[:k]
    return rows[order].tolist(), scores[order].tolist()


def multiplicative_scores(index: Index, terms: list[Term], top: int | None) -> np.ndarray:
    """The score of every row; -inf for a row of zeros."""
    matrix, norms = index.scanned(top), index.norms(top)
    each = (cosines(matrix, norms, unit(term.vector), np.nan) for term in terms)
    scores = _cosmul_scores(each, terms)
    scores[np.isnan(scores)] = -np.inf
    return scores


def _cosmul_scores(each_cosines: Iterable[np.ndarray], terms: list[Term]) -> np.ndarray:
    """3CosMul, where a term's weight is the exponent of its factor."""
    products: list[Any] = [1, 1]
    for factor, (_, weight, *_) in zip(map(cosmul_factor, each_cosines), terms, strict=True):
        products[bool(weight < 0)] *= factor if abs(weight) == 1 else abs(factor) ** abs(weight)
    return cosmul(*products)  # type: ignore[no-any-return]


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

"""Vectors, and the questions that they answer."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, get_args

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.settings.vectors import Method
from wordvane.storage.keys import Key
from wordvane.vectors.arguments import as_matrix, positive_count
from wordvane.vectors.lookup import LookupTable
from wordvane.vectors.search import Index, Matches, best_rows, unit

Query = Key | np.ndarray | Iterable[Any]
"""A word, a vector, a list of either, or a mapping from words to weights."""

# Keeps 3CosMul from dividing by zero; the value is gensim's.
COSMUL_EPSILON = 1e-6


class Neighbor(NamedTuple):
    word: Key
    similarity: float


class _Term(NamedTuple):
    vector: np.ndarray
    weight: float
    row: int


class Vectors(LookupTable):
    """Words or item ids with a vector each. Any number of threads may query them at once."""

    def nearest(
        self,
        positive: Query = (),
        k: int = 10,
        *,
        negative: Query = (),
        among: Iterable[Key] | None = None,
        top: int | None = None,
        method: Method = "additive",
    ) -> list[Neighbor]:
        """The k words closest to the positive terms and furthest from the negative ones.

        Each word counts at length 1, a vector as it is given. The query's own words are left
        out. `among` limits the answers to some words, `top` to the most frequent.
        """
        if method not in get_args(Method):
            raise WordvaneError(f"method is {method!r}; it must be additive or multiplicative")
        terms = self._terms(positive, 1) + self._terms(negative, -1)
        index, rows, top = self._scope(among, top)
        wanted = positive_count("k", k) + len(terms)
        if not (query := self._direction(terms)).any():
            return []
        if method == "additive":
            matches = index.nearest(query, wanted, top)
        else:
            matches = _multiplicative(index, terms, wanted, top)
        return self._neighbors(matches, rows, terms, k)

    def nearest_batch(
        self,
        queries: Iterable[Query],
        k: int = 10,
        *,
        among: Iterable[Key] | None = None,
        top: int | None = None,
    ) -> list[list[Neighbor]]:
        """`nearest` for each query, or for each row of a matrix, many times faster."""
        if isinstance(queries, str):
            raise WordvaneError(f"queries is the one string {queries!r:.40}; give a list")
        batch = [self._terms(query, 1) for query in queries]
        index, rows, top = self._scope(among, top)
        wanted = positive_count("k", k) + max(map(len, batch), default=0)
        directions = np.array([self._direction(terms) for terms in batch]).reshape(-1, self.dim)
        asked = np.flatnonzero(directions.any(axis=1))
        found = index.nearest_batch(directions[asked], min(wanted, len(index.matrix) + 1), top)
        answers: list[list[Neighbor]] = [[] for _ in batch]
        for number, matches in zip(asked, found, strict=True):
            answers[number] = self._neighbors(matches, rows, batch[number], k)
        return answers

    def analogy(self, a: Key, b: Key, c: Key, k: int = 10, **options: Any) -> list[Neighbor]:
        """a is to b as c is to what? The options are those of `nearest`."""
        return self.nearest([b, c], k, negative=[a], **options)

    def similarity(self, first: Query, second: Query) -> float:
        """The cosine between two words, vectors or lists of them; 0 if either is all zeros."""
        one, other = (self._direction(self._terms(query, 1)) for query in (first, second))
        return float(np.float32(one @ other))

    def similarities(
        self, positive: Query, *, negative: Query = (), among: Iterable[Key] | None = None
    ) -> np.ndarray:
        """The cosine of a query with every word, or with each of `among`, in order."""
        index = self._index if among is None else Index(self._index.matrix[self.rows(among)])
        return index.cosines(self._direction(self._terms(positive, 1) + self._terms(negative, -1)))

    def odd_one_out(self, words: Iterable[Key]) -> Key:
        """The word that is furthest from the mean of them all."""
        rows = self.rows(words)
        if len(rows) < 3:
            raise WordvaneError(f"an odd one out needs three words or more, found {len(rows)}")
        directions = unit(self._index.matrix[rows])
        return self.words[int(rows[np.argmin(directions @ directions.sum(axis=0))])]

    def _terms(self, query: Query, weight: float) -> list[_Term]:
        if isinstance(query, str) or not isinstance(query, Iterable):
            row = self.row(query)
            return [_Term(unit(self._index.matrix[row]), weight, row)]
        if isinstance(query, Mapping):
            return [term for word in query for term in self._terms(word, weight * query[word])]
        parts = query if isinstance(query, np.ndarray) else list(query)
        if any(isinstance(part, float | np.floating) for part in parts):
            return [_Term(as_matrix([parts], None, self.dim)[0].astype(np.float64), weight, -1)]
        return [term for part in parts for term in self._terms(part, weight)]

    def _direction(self, terms: list[_Term]) -> np.ndarray:
        if not terms:
            raise WordvaneError("the query is empty; give a word or a vector")
        if len(terms) == 1 and terms[0].weight == 1 and terms[0].row >= 0:
            return terms[0].vector
        direction = unit(np.dot([term.weight for term in terms], [term.vector for term in terms]))
        if not np.isfinite(direction).all():
            raise WordvaneError("the query holds NaN or an infinity")
        return direction

    def _scope(
        self, among: Iterable[Key] | None, top: int | None
    ) -> tuple[Index, np.ndarray | None, int | None]:
        """What to search, the row of ours that each of its rows is, and how far to go in it."""
        top = None if top is None else positive_count("top", top)
        if among is None:
            return self._index, None, top
        rows = np.unique(self.rows(among))
        rows = rows if top is None else rows[rows < top]
        return Index(self._index.matrix[rows]), rows, None

    def _neighbors(
        self, matches: Matches, rows: np.ndarray | None, terms: list[_Term], k: int
    ) -> list[Neighbor]:
        found = (matches.rows if rows is None else rows[matches.rows]).tolist()
        asked, words = {term.row for term in terms}, self.words
        pairs = zip(found, matches.similarities.tolist(), strict=True)
        return [Neighbor(words[row], score) for row, score in pairs if row not in asked][:k]


def _multiplicative(index: Index, terms: list[_Term], k: int, top: int | None) -> Matches:
    """3CosMul (Levy and Goldberg 2014): a ratio of products of cosines, each moved to [0, 1]."""
    products = np.ones((2, len(index.matrix[:top])), np.float32)
    for term in terms:
        closeness = (1 + index.cosines(unit(term.vector), top, zero=np.nan)) / 2
        products[int(term.weight < 0)] *= closeness.clip(0) ** abs(term.weight)
    scores = np.nan_to_num(products[0] / (products[1] + COSMUL_EPSILON), nan=-np.inf)
    rows = best_rows(scores, k)
    rows = rows[np.argsort(-scores[rows], kind="stable")[:k]]
    return Matches(rows, scores[rows])

"""The questions that KeyedVectors answers, put to wordvane's search."""

import logging
from collections.abc import Iterable, Sequence
from itertools import repeat
from typing import Any

import numpy as np

from wordvane.compat.errors import BadValueError, NoWordsError
from wordvane.compat.gensim.lengths import Lengths
from wordvane.compat.gensim.table import KEY_TYPES
from wordvane.vectors.directions import at_length_one, cosine, cosines, unit
from wordvane.vectors.products import Matches
from wordvane.vectors.terms import (
    Term,
    checked_vector,
    direction,
    multiplicative,
    multiplicative_scores,
)

Ranking = list[tuple[Any, float]]

log = logging.getLogger(__name__)


class Queries(Lengths):
    def most_similar(
        self,
        positive: Any = None,
        negative: Any = None,
        topn: int | None = 10,
        clip_start: int = 0,
        clip_end: int | None = None,
        restrict_vocab: int | None = None,
        indexer: Any = None,
    ) -> Any:
        """(key, cosine) pairs, best first; or, if `topn` is None, an array of every cosine."""
        if topn is not None and topn < 1:
            return []
        terms, own = self._terms(positive, negative)
        query = direction(terms)
        if indexer is not None and topn is not None:
            return indexer.most_similar(query.astype(np.float32), topn)
        span = slice(restrict_vocab) if restrict_vocab else slice(clip_start, clip_end or None)
        start, end, _ = span.indices(self._checked_length())
        index = self._index.starting_at(start) if start else self._index
        top = max(end - start, 0)
        if topn is None:
            return index.cosines(query, top)
        if not (query.item(0) or query.any()):
            return []
        (found,) = index.nearest(query[None], int(topn) + len(own), top)
        return self._ranking(found, own, start)[:topn]

    def most_similar_cosmul(
        self,
        positive: Any = None,
        negative: Any = None,
        topn: int | None = 10,
        restrict_vocab: int | None = None,
    ) -> Any:
        if topn is not None and topn < 1:
            return []
        terms, own = self._terms(positive, negative)
        top = restrict_vocab or self._checked_length()
        if topn is None:
            return multiplicative_scores(self._index, terms, top).clip(0)
        found = multiplicative(self._index, terms, int(topn) + len(own), top)
        return self._ranking(found, own, 0)[:topn]

    def similar_by_key(
        self, key: Any, topn: int | None = 10, restrict_vocab: int | None = None
    ) -> Any:
        return self.most_similar([key], topn=topn, restrict_vocab=restrict_vocab)

    def similar_by_word(
        self, word: Any, topn: int | None = 10, restrict_vocab: int | None = None
    ) -> Any:
        return self.similar_by_key(word, topn, restrict_vocab)

    def similar_by_vector(
        self, vector: Any, topn: int | None = 10, restrict_vocab: int | None = None
    ) -> Any:
        return self.similar_by_key(np.asarray(vector), topn, restrict_vocab)

    def similarity(self, w1: Any, w2: Any) -> np.float32:
        return np.float32(cosine(self[w1], self[w2]))

    def distance(self, w1: Any, w2: Any) -> np.float32:
        return 1 - self.similarity(w1, w2)

    def n_similarity(self, ws1: Sequence[Any], ws2: Sequence[Any]) -> np.float32:
        if not (len(ws1) and len(ws2)):
            raise NoWordsError("one of the two lists of keys is empty")
        first, second = (self.get_mean_vector(keys, pre_normalize=False) for keys in (ws1, ws2))
        return np.float32(cosine(first, second))

    @staticmethod
    def cosine_similarities(vector_1: np.ndarray, vectors_all: np.ndarray) -> np.ndarray:
        return cosines(np.asarray(vectors_all), np.asarray(vector_1))

    def distances(self, word_or_vector: Any, other_words: Iterable[Any] = ()) -> np.ndarray:
        query = self._vector(word_or_vector)
        if others := list(other_words):
            return 1 - cosines(self[others], query)  # type: ignore[no-any-return]
        return 1 - self._index.cosines(unit(query))  # type: ignore[no-any-return]

    def most_similar_to_given(self, key1: Any, keys_list: Sequence[Any]) -> Any:
        if not len(keys_list):
            raise BadValueError("keys_list is empty")
        return keys_list[int(self.distances(key1, keys_list).argmin())]

    def closer_than(self, key1: Any, key2: Any) -> list[Any]:
        return list(
            map(self.index_to_key.__getitem__, self._closer(key1, key2).nonzero()[0].tolist())
        )

    def words_closer_than(self, word1: Any, word2: Any) -> list[Any]:
        return self.closer_than(word1, word2)

    def rank(self, key1: Any, key2: Any) -> int:
        return int(np.count_nonzero(self._closer(key1, key2))) + 1

    def relative_cosine_similarity(self, wa: Any, wb: Any, topn: int = 10) -> float:
        if not (neighbors := self.similar_by_key(wa, topn)):
            raise BadValueError(f"{wa!r} has no neighbours to compare with")
        return float(self.similarity(wa, wb) / sum(score for _, score in neighbors))

    def rank_by_centrality(
        self, words: Iterable[Any], use_norm: bool = True
    ) -> list[tuple[float, Any]]:
        """(closeness to their mean, word), highest first. Unknown words are left out."""
        words = list(words)
        if not (known := [word for word in words if word in self]):
            raise BadValueError(f"none of {words!r:.60} has a vector")
        if len(known) < len(words):
            log.warning(f"Left out, as unknown: {[word for word in words if word not in self]}")
        rows = unit(self[known]) if use_norm else self[known]
        return sorted(
            zip((rows @ unit(rows.sum(axis=0))).tolist(), known, strict=True), reverse=True
        )

    def doesnt_match(self, words: Iterable[Any]) -> Any:
        return self.rank_by_centrality(words)[-1][1]

    def get_mean_vector(
        self,
        keys: Sequence[Any],
        weights: Sequence[float] | None = None,
        pre_normalize: bool = True,
        post_normalize: bool = False,
        ignore_missing: bool = True,
    ) -> np.ndarray:
        """Keys may be vectors, which count as they are. With no known key: zeros and a warning."""
        if not len(keys) or (weights is not None and len(weights) != len(keys)):
            raise BadValueError("give one key or more, and if there are weights, one for each")
        rows, shares, given, row_of = [], [], [], self.key_to_index.get
        for key, weight in zip(keys, repeat(1) if weights is None else weights, strict=False):
            if isinstance(key, np.ndarray):
                given.append((key, weight))
            elif (row := row_of(key)) is not None or not ignore_missing or key in self:
                rows.append(self.get_index(key) if row is None else row)
                shares.append(weight)
        vectors, total = self._rows.take(rows, 0), sum(map(abs, shares))
        factors = np.array(shares, vectors.dtype)
        if pre_normalize:
            vectors = unit(vectors)
        mean: np.ndarray = factors.dot(vectors).astype(self._rows.dtype, copy=False)
        for vector, weight in given:
            mean, total = np.add(mean, weight * vector, mean), total + abs(weight)
        if not total:
            log.warning(f"None of {keys!r:.60} has a vector or a weight, so their mean is zeros.")
            return mean
        return at_length_one(mean) if post_normalize else mean / float(total)

    def _vector(self, key_or_vector: Any) -> np.ndarray:
        if isinstance(key_or_vector, KEY_TYPES):
            return self.get_vector(key_or_vector)
        return checked_vector(key_or_vector, self.vector_size)

    def _terms(self, positive: Any, negative: Any) -> tuple[list[Term], set[int]]:
        """The parts of a query, and the rows of its keys. A (part, weight) pair keeps its sign."""
        terms, own = [], set()
        for given, sign in (positive, 1.0), (negative, -1.0):
            if given is None:
                continue
            is_one = isinstance(given, KEY_TYPES) or (
                isinstance(given, np.ndarray) and given.ndim == 1 and given.dtype.kind == "f"
            )
            for item in [given] if is_one else given:
                is_pair = isinstance(item, (tuple, list)) and len(item) == 2
                part, weight = item if is_pair else (item, sign)
                if isinstance(part, KEY_TYPES):
                    own.add(self.get_index(part))
                    # So that a key and its vector give the very same numbers.
                    terms.append(Term(self.get_vector(part, True), weight, -1))
                else:
                    terms.append(Term(self._vector(part), weight, -1))
        if not terms:
            raise BadValueError("the query is empty; give a key or a vector")
        return terms, own

    def _ranking(self, found: Matches, own: set[int], start: int) -> Ranking:
        keys, pairs = self.index_to_key, zip(*found, strict=True)
        return [(keys[start + row], score) for row, score in pairs if start + row not in own]

    def _closer(self, key1: Any, key2: Any) -> np.ndarray:
        scores = self._index.cosines(unit(self.get_vector(key1)))
        scores[self.get_index(key1)] = np.inf
        closer: np.ndarray = scores > scores[self.get_index(key2)]
        closer[self.get_index(key1)] = False
        return closer

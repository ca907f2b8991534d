"""`Vectors`: the look-up table with its similarity queries."""

import copy
import logging
import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from wordvane.errors import UnknownWordError, WordvaneError
from wordvane.notebook import Ranked, description_html
from wordvane.progress import showing_progress
from wordvane.settings.signatures import P, method_with_options
from wordvane.settings.vectors import Method, SubwordSettings
from wordvane.storage.container import require_intact
from wordvane.storage.files import Location
from wordvane.storage.keys import Key
from wordvane.storage.quantized import first_rows, stored_array
from wordvane.vectors.cosine import unit
from wordvane.vectors.export import Embedding, keyed_vectors_content, to_embedding, to_keyed_vectors
from wordvane.vectors.kmeans import k_means
from wordvane.vectors.lookup import LookupTable, as_list, positive_count
from wordvane.vectors.pca import principal_axes
from wordvane.vectors.queries import Query, Term, direction, multiplicative, read_terms
from wordvane.vectors.search.approximate import approximate_nearest
from wordvane.vectors.search.brute_force import Matches
from wordvane.vectors.search.exact import Index
from wordvane.vectors.sentences import SentenceVectors, Weighting, sentence_vectors
from wordvane.vectors.suggestions import completions

SHOWN_UNKNOWN = 20

log = logging.getLogger(__name__)


class Neighbor(NamedTuple):
    """A word that a search found."""

    word: Key
    similarity: float
    """Its cosine with the query, or its 3CosMul score under that method."""


_neighbor: Callable[[tuple[Key, float]], Neighbor] = partial(tuple.__new__, Neighbor)


class Vectors(LookupTable):
    """Words or item ids with a vector each. Any number of threads may query them at once.

    `vectors[word]` is a copy of one vector, `vectors[words]` is a matrix, and assigning to
    `vectors[word]` changes or adds one. `in`, `len` and iteration work on the keys.
    """

    def nearest(
        self,
        positive: Query = (),
        k: int = 10,
        *,
        negative: Query = (),
        among: Iterable[Key] | None = None,
        top: int | None = None,
        method: Method = "additive",
        approximate: bool = False,
    ) -> list[Neighbor]:
        """The k words closest to the positive terms and furthest from the negative ones.

        `positive` and `negative` are each a word, a vector, a list of either, or a mapping from
        words to weights. A word counts at unit length, a vector as it is given. The query's own
        words are left out. `among` limits the answers to some words, `top` to the most frequent.
        `method` is `additive` for 3CosAdd or `multiplicative` for 3CosMul. `approximate` searches
        an HNSW graph, which can miss neighbours and needs the `approximate` extra.
        """
        terms = read_terms(self, positive, 1) + read_terms(self, negative, -1)
        query, wanted = direction(terms), positive_count("k", k) + len(terms)
        index, subset, end = self._candidates(among, top)
        if method not in ("additive", "multiplicative"):
            raise WordvaneError(f"method is {method!r}; it must be additive or multiplicative")
        if approximate and method == "multiplicative":
            raise WordvaneError("approximate search ranks by cosine; it cannot be multiplicative")
        if not _has_direction(query):
            return []
        if method == "multiplicative":
            found = multiplicative(index, terms, wanted, end)
        else:
            (found,) = self._search(index, query[None], wanted, end, approximate)
        return self._neighbors(found, terms, subset, k)

    def nearest_batch(
        self,
        queries: Iterable[Query],
        k: int = 10,
        *,
        among: Iterable[Key] | None = None,
        top: int | None = None,
        approximate: bool = False,
        skip_unknown: bool = False,
    ) -> list[list[Neighbor]]:
        """`nearest` for each query, or for each row of a matrix, many times faster.

        With `skip_unknown`, a query with an unknown word gets no neighbours, and one warning.
        """
        if hasattr(queries, "columns"):  # iterating a table would give its columns' names
            queries = np.asarray(queries)
        batch, unknown = list[list[Term]](), {}
        for query in [queries] if isinstance(queries, str) else queries:
            try:
                batch.append(read_terms(self, query, 1))
            except UnknownWordError:
                if not skip_unknown:
                    raise
                unknown[len(batch)] = query
                batch.append([])
        _warn_of_unknown(list(unknown.values()), len(batch))
        wanted = positive_count("k", k) + max(map(len, batch), default=0)
        index, subset, end = self._candidates(among, top)
        directions = ((at, direction(terms)) for at, terms in enumerate(batch) if at not in unknown)
        usable = {number: query for number, query in directions if _has_direction(query)}
        found = self._search(index, np.array(list(usable.values())), wanted, end, approximate)
        answers: list[list[Neighbor]] = [[] for _ in batch]
        for number, matches in zip(usable, found, strict=True):
            answers[number] = self._neighbors(matches, batch[number], subset, k)
        return answers

    def save_neighbors(
        self,
        path: Location,
        queries: Iterable[Key] | None = None,
        k: int = 10,
        *,
        among: Iterable[Key] | None = None,
        top: int | None = None,
        progress: bool | None = None,
    ) -> list[Key]:
        """Writes the neighbours of some words, or of all, as .csv or .parquet.

        Unknown words get no rows and one warning, and are returned.
        """
        from wordvane.vectors.neighbor_table import write_neighbors

        known: Sequence[Key] = self.words
        unknown = []
        if queries is not None:
            listed = dict.fromkeys(as_list(queries))
            has_vector = {word: word in self or self.is_composed(word) for word in listed}
            known = [word for word in listed if has_vector[word]]
            unknown = [word for word in listed if not has_vector[word]]
            _warn_of_unknown(unknown, len(listed))
        among = None if among is None else as_list(among)
        search = partial(self.nearest_batch, k=positive_count("k", k), among=among, top=top)
        with showing_progress(progress):
            write_neighbors(path, self.words, known, k, search)
        return unknown

    def analogy(
        self,
        a: Key,
        b: Key,
        c: Key,
        k: int = 10,
        *,
        among: Iterable[Key] | None = None,
        top: int | None = None,
        method: Method = "additive",
        approximate: bool = False,
    ) -> list[Neighbor]:
        """a is to b as c is to what? The options are those of `nearest`."""
        return self.nearest(
            [b, c], k, negative=[a], among=among, top=top, method=method, approximate=approximate
        )

    def similarity(self, first: Query, second: Query) -> float:
        """The cosine between two words, vectors or lists of them; 0 if either is all zeros."""
        if isinstance(first, (str, int)) and isinstance(second, (str, int)):
            pair = np.array((self._look_up(first)[0], self._look_up(second)[0]), float)
            (one, product), (_, other) = pair.dot(pair.T).tolist()
            return float(np.float32(product and product / math.sqrt(one * other)))
        one, other = (direction(read_terms(self, query, 1)) for query in (first, second))
        return float(np.float32(one @ other))

    def similarities(
        self, positive: Query, *, negative: Query = (), among: Iterable[Key] | None = None
    ) -> np.ndarray:
        """The cosine of a query with every word, or with each of `among`, in order."""
        index = self._index if among is None else Index(self[as_list(among)])
        return index.cosines(
            direction(read_terms(self, positive, 1) + read_terms(self, negative, -1))
        )

    def odd_one_out(self, words: Iterable[Key]) -> Key:
        """The word that is furthest from the mean of them all."""
        listed = as_list(words)
        directions = unit(self[listed])
        if len(listed) < 3:
            raise WordvaneError(f"an odd one out needs three words or more, found {len(listed)}")
        odd = listed[np.argmin(directions @ directions.sum(axis=0))]
        return self.words[self.row(odd)] if odd in self else odd

    def complete(self, prefix: str, k: int = 10) -> list[Key]:
        """The first k words, which are the most frequent, that start with some letters."""
        return completions(self.words, prefix, positive_count("k", k))

    def classes(self, count: int, *, top: int | None = None, seed: int = 0) -> np.ndarray:
        """A class for each word, or for the first `top`, by k-means on the cosine."""
        matrix = first_rows(self.storage, None if top is None else positive_count("top", top))
        if positive_count("count", count) > len(matrix):
            raise WordvaneError(f"{len(matrix):,} words cannot make {count:,} classes")
        return k_means(matrix, count, seed)

    def reduced(self, dim: int) -> Self:
        """New vectors of fewer dimensions: these, projected onto their principal axes."""
        if positive_count("dim", dim) > self.dim:
            raise WordvaneError(f"dim is {dim}, and the vectors have only {self.dim} dimensions")
        axes, share = principal_axes(self.storage, dim)
        log.info(f"{dim} of the {self.dim} dimensions keep {share:.0%} of the variance.")
        return self.transformed(axes)

    @method_with_options(SubwordSettings)
    def with_subwords(
        self, make: Callable[P, SubwordSettings], *_: P.args, **options: P.kwargs
    ) -> "Vectors":
        """New vectors that also answer for an unknown word, from its character n-grams."""
        settings = make(*_, **options)
        if self.subwords is not None:
            log.info("These vectors have subwords already, and keep them.")
            return copy.copy(self)
        from wordvane.vectors.subwords.fit import fit_subwords

        require_intact(stored_array(self.storage))
        with showing_progress(settings.progress):
            blended, subwords = fit_subwords(
                self.words, self.storage, self.counts, settings.threads, blend=settings.blend
            )
        matrix = blended if settings.blend else copy.copy(self).storage
        return self.sharing(
            self.words, matrix, self.counts, self.tokenizer, self._vocabulary, subwords
        )

    def sentence_vectors(
        self, texts: Iterable[str | Iterable[Key]], *, weighting: Weighting = "mean"
    ) -> SentenceVectors:
        """A vector for each text or list of tokens, with how many of its words were known.

        `mean` averages the words' vectors. `sif` gives frequent words less weight, and removes
        the direction that all texts have in common.
        """
        return sentence_vectors(self, texts, weighting)

    def to_embedding(self, *, padding: Key = "<pad>", unknown: Key = "<unk>") -> Embedding:
        """A matrix and an index for `torch.nn.Embedding` and its like."""
        return to_embedding(self, padding, unknown)

    def to_gensim(self) -> Any:
        """A copy as gensim's KeyedVectors."""
        return to_keyed_vectors(self)

    @classmethod
    def from_gensim(cls, keyed_vectors: Any) -> Self:
        """A copy of gensim's KeyedVectors, or of the vectors of a gensim model."""
        return cls(*keyed_vectors_content(keyed_vectors))

    def prepare(self) -> None:
        """Builds the fastest search index now. Otherwise that happens after a few queries."""
        self._index.prepare()

    def describe(self) -> dict[str, Any]:
        """The number of words and dimensions, as `wordvane info --json` prints them."""
        stored = {"bits": self.bits} if self.bits < 32 else {}
        if self.subwords is not None:
            stored["subwords"] = len(self.subwords.matrix)
        return {"kind": "vectors", "words": len(self), "dim": self.dim, **stored}

    def _repr_html_(self) -> str:
        return description_html(repr(self), {"first words": self.words[:20]})

    def _candidates(
        self, among: Iterable[Key] | None, top: int | None
    ) -> tuple[Index, list[Key] | None, int | None]:
        """The index to search, the word of each of its rows if they differ, and its end."""
        end = None if top is None else positive_count("top", top)
        if among is None:
            return self._index, None, end
        listed = as_list(among)
        composed = dict.fromkeys(filter(self.is_composed, listed) if self.subwords else ())
        known = self._id_list(word for word in listed if not (composed and word in composed))
        ids = sorted({at for at in known if end is None or at < end})
        subset, matrix = list(self.words.keys_at(ids)), self._index.matrix[ids]
        if composed and end is None:
            subset, matrix = [*subset, *composed], np.concatenate([matrix, self[composed]])
        return Index(matrix), subset, None

    def _search(
        self, index: Index, queries: np.ndarray, k: int, end: int | None, approximate: bool
    ) -> list[Matches]:
        if approximate and index is self._index and end is None and not index.may_change:
            return approximate_nearest(index, queries, k)
        return index.nearest(queries, k, end)

    def _neighbors(
        self, found: Matches, terms: list[Term], subset: list[Key] | None, k: int
    ) -> list[Neighbor]:
        ids, scores = found
        if subset is not None:
            asked = {self.words[term.word_id] if term.word_id >= 0 else term.word for term in terms}
            pairs = zip(map(subset.__getitem__, ids), scores, strict=True)
            return Ranked([_neighbor(pair) for pair in pairs if pair[0] not in asked][:k])
        for term in terms:
            if term.word_id in ids:
                own = ids.index(term.word_id)
                del ids[own], scores[own]
        return Ranked(map(_neighbor, zip(self.words.keys_at(ids), scores[:k], strict=False)))


def _warn_of_unknown(unknown: list[Any], queries: int) -> None:
    if unknown:
        shown = ", ".join(f"{query!r:.60}" for query in unknown[:SHOWN_UNKNOWN])
        log.warning(
            f"{len(unknown):,} of {queries:,} queries are unknown, and have no neighbours: "
            + shown
            + ", ..." * (len(unknown) > SHOWN_UNKNOWN)
        )


def _has_direction(query: np.ndarray) -> bool:
    if query.item(0) or query.any():
        return True
    log.info("A query whose vector is all zeros has no direction, and so no neighbours.")
    return False

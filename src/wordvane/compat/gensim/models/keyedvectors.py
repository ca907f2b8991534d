"""gensim's KeyedVectors, on wordvane's search, evaluation and file formats."""

import contextlib
import copy
import logging
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import compress, filterfalse, repeat
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from wordvane.break_even import Budget
from wordvane.compat.classic import read_counts, write_counts
from wordvane.compat.errors import (
    BadArgumentError,
    BadValueError,
    CutOffError,
    NoWordsError,
    no_attribute,
    raised_as,
)
from wordvane.compat.gensim.datasets import plain_pairs, read_questions, table_pairs
from wordvane.compat.gensim.saving import SaveLoad, extras_of, with_extras
from wordvane.errors import UnknownWordError, WordvaneError
from wordvane.evaluation.evaluate import (
    Words,
    pair_cosines,
    pearson,
    score_analogies,
    spearman,
)
from wordvane.machine import usable_cores
from wordvane.settings.vectors import EvaluationSettings, LoadSettings, Method
from wordvane.storage.container import DTYPE_NAMES, Record, read_only, require_intact
from wordvane.storage.files import Location
from wordvane.storage.formats import WORD2VEC, format_of
from wordvane.storage.keys import KEY_TYPES, KeyTable
from wordvane.storage.pickling import MissingFile
from wordvane.storage.reader import open_input
from wordvane.storage.writer import open_output
from wordvane.text.vocabulary import Vocabulary
from wordvane.vectors.cosine import row_dots, unit
from wordvane.vectors.formats.rows import RowCountError
from wordvane.vectors.loading import load_vectors, read_content
from wordvane.vectors.lookup import as_matrix, distinct_keys, require_finite
from wordvane.vectors.queries import (
    Term,
    checked_vector,
    direction,
    multiplicative,
    multiplicative_scores,
)
from wordvane.vectors.saving import word2vec_keys, write_word2vec_rows
from wordvane.vectors.search.brute_force import Matches
from wordvane.vectors.search.exact import Index
from wordvane.vectors.suggestions import Explanation
from wordvane.vectors.table import Vectors

REAL = np.float32
METHODS: dict[str, Method] = {"most_similar": "additive", "most_similar_cosmul": "multiplicative"}
# Computing one norm alone takes about as long as computing this many together.
NORMS_PER_LOOKUP = 32
MIN_SQUARED_NORM = 1e-7
INTEGRATION_POINTS = 4001
# Past this many standard deviations, the t-test's integrand adds nothing to a float64.
TAIL = 10

log = logging.getLogger(__name__)


class Correlation(NamedTuple):
    statistic: float
    pvalue: float

    @property
    def correlation(self) -> float:
        return self.statistic


class KeyedVectors(SaveLoad):
    """A vector for each key. An integer means a position only where no key is an integer."""

    _buffer: np.ndarray  # the matrix, and spare rows after it
    _norms: np.ndarray | None  # computed once enough look-ups have asked for a unit vector
    _norm_budget: Budget
    _vocabulary: Vocabulary | None = None
    _integer_keys = (0, 0, False)  # the id and length of key_to_index, and whether it had any

    def __init__(
        self,
        vector_size: int,
        count: int = 0,
        dtype: DTypeLike = np.float32,
        mapfile_path: None = None,
    ) -> None:
        if mapfile_path is not None:
            raise BadArgumentError("mapfile_path is not supported; save, then load with mmap='r'")
        self.index_to_key: list[Any] = [None] * count
        self.key_to_index: dict[Any, int] = {}
        self.expandos: dict[str, np.ndarray] = {}
        self.vectors_lockf = np.ones(1, np.float32)
        self._set_index(Index(np.zeros((count, vector_size), dtype), owned=True))

    def __len__(self) -> int:
        return len(self.index_to_key)

    def __iter__(self) -> Iterator[np.ndarray]:
        return iter(self._rows)

    def __copy__(self) -> Self:
        return copy.deepcopy(self)  # two tables over one matrix would miss each other's changes

    def __getstate__(self) -> dict[str, Any]:
        # The first two are views of the index's matrix. The last is the model's, with rare words.
        return vars(self) | {"_rows": None, "_buffer": None, "_vocabulary": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_index" not in state:  # under `install`, pickle takes this class for gensim's
            raise BadValueError("gensim wrote this pickle; open it with the class's own load")
        vars(self).update(state, _integer_keys=KeyedVectors._integer_keys)
        if type(state["_index"]) is MissingFile:
            vars(self).update(dict.fromkeys([*state, "vector_size"], state["_index"]))
        else:
            self._set_index(self._index)

    def __getattr__(self, name: str) -> Any:
        raise no_attribute(self, name)

    def __repr__(self) -> str:
        return f"{type(self).__name__}<vector_size={self.vector_size}, {len(self)} keys>"

    # Keys, their vectors and their attributes

    @property
    def vectors(self) -> np.ndarray:
        """The matrix, writable. Queries see every change, but are slower while you hold it."""
        return self._rows if self._is_read_only else self._writable()

    @vectors.setter
    def vectors(self, matrix: ArrayLike) -> None:
        given = np.asarray(matrix)
        if given.ndim != 2:
            raise BadValueError(f"vectors has the shape {given.shape}; give a row for each key")
        is_same = given.__array_interface__ == np.asarray(self._index.matrix).__array_interface__
        if not is_same:  # `wv.vectors *= 2` assigns the same array again
            given = given if given.dtype.kind == "f" else given.astype(np.float32)
            self._set_index(Index(given, owned=given.flags.writeable, external=True))

    def get_index(self, key: Any, default: int | None = None) -> int:
        row = self.key_to_index.get(key)
        if row is not None:
            return row
        if (
            isinstance(key, int | np.integer)
            and 0 <= key < len(self)
            and self._has_no_integer_keys()
        ):
            return int(key)
        if default is None:
            raise UnknownWordError(Explanation(key, self.key_to_index, self._vocabulary))
        return default

    def __contains__(self, key: Any) -> bool:
        return key in self.key_to_index or (type(key) is not str and self.get_index(key, -1) >= 0)

    has_index_for = __contains__

    def __getitem__(self, key_or_keys: Any) -> np.ndarray:
        if isinstance(key_or_keys, KEY_TYPES):
            return self._rows[self.get_index(key_or_keys)]  # type: ignore[no-any-return]
        return self._rows.take(list(map(self.get_index, key_or_keys)), axis=0)

    def get_vector(self, key: Any, norm: bool = False) -> np.ndarray:
        row = self.get_index(key)
        vector: np.ndarray = self._rows[row]
        if not norm:
            return vector
        if self._norms is None:
            if self._norm_budget.spend(NORMS_PER_LOOKUP) or self._index.may_change:
                return _normalized(vector)
            self._norms = np.where(self.norms**2 > MIN_SQUARED_NORM, self.norms, 0)
        return vector / length if (length := self._norms[row]) else _normalized(vector)

    word_vec = get_vector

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
        return _normalized(mean) if post_normalize else mean / float(total)

    @property
    def norms(self) -> np.ndarray:
        return self._index.cached("wv.norms", lambda rows: np.sqrt(row_dots(rows, rows)))  # type: ignore[no-any-return]

    @norms.setter
    def norms(self, stale: object) -> None:
        """Programs reset them after an edit, which is not needed here."""

    def fill_norms(self, force: bool = False) -> None:
        """There is never anything to refresh."""

    def get_normed_vectors(self) -> np.ndarray:
        lengths = self.norms
        return self._rows / np.where(lengths > 0, lengths, 1)[:, None]  # type: ignore[no-any-return]

    def get_vecattr(self, key: Any, attr: str) -> Any:
        return self.expandos[attr][self.get_index(key)]

    def set_vecattr(self, key: Any, attr: str, val: Any) -> None:
        is_number = isinstance(val, int | float | np.number | np.bool_)
        self.allocate_vecattrs([attr], [type(val) if is_number else object])
        self.expandos[attr][self.get_index(key)] = val

    def allocate_vecattrs(
        self, attrs: Iterable[str] | None = None, types: Iterable[DTypeLike] | None = None
    ) -> None:
        """Gives some attributes, or all, an entry for each key; a new entry is 0."""
        names = list(self.expandos if attrs is None else attrs)
        for name, kind in zip(names, types or [np.int64] * len(names), strict=True):
            old = self.expandos.get(name, np.zeros(0, kind))[: len(self)]
            dtype = old.dtype if types is None else np.promote_types(old.dtype, kind)
            if len(old) < len(self) or dtype != old.dtype:
                old = np.concatenate([old, np.zeros(len(self) - len(old), dtype)])
            self.expandos[name] = old

    def _has_no_integer_keys(self) -> bool:
        keys = self.key_to_index
        if self._integer_keys[:2] != (id(keys), len(keys)):
            found = any(isinstance(key, int | np.integer) for key in keys)
            self._integer_keys = id(keys), len(keys), found
        return not self._integer_keys[2]

    # Queries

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
        terms, query_ids = self._terms(positive, negative)
        query = direction(terms)
        if indexer is not None and topn is not None:
            return indexer.most_similar(query.astype(np.float32), topn)
        span = slice(restrict_vocab) if restrict_vocab else slice(clip_start, clip_end or None)
        start, end, _ = span.indices(self._checked_length())
        index = self._index_from(start) if start else self._index
        top = max(end - start, 0)
        if topn is None:
            return index.cosines(query, top)
        if not (query.item(0) or query.any()):
            return []
        (found,) = index.nearest(query[None], int(topn) + len(query_ids), top)
        return self._as_pairs(found, query_ids, start)[:topn]

    def most_similar_cosmul(
        self,
        positive: Any = None,
        negative: Any = None,
        topn: int | None = 10,
        restrict_vocab: int | None = None,
    ) -> Any:
        if topn is not None and topn < 1:
            return []
        terms, query_ids = self._terms(positive, negative)
        top = restrict_vocab or self._checked_length()
        if topn is None:
            return multiplicative_scores(self._index, terms, top).clip(0)
        found = multiplicative(self._index, terms, int(topn) + len(query_ids), top)
        return self._as_pairs(found, query_ids, 0)[:topn]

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

    def similarity(self, w1: Any, w2: Any) -> Any:
        return self._real(_cosine(self[w1], self[w2]))

    def distance(self, w1: Any, w2: Any) -> Any:
        return 1 - self.similarity(w1, w2)

    def n_similarity(self, ws1: Sequence[Any], ws2: Sequence[Any]) -> Any:
        if not (len(ws1) and len(ws2)):
            raise NoWordsError("one of the two lists of keys is empty")
        first, second = (self.get_mean_vector(keys, pre_normalize=False) for keys in (ws1, ws2))
        return self._real(_cosine(first, second))

    @staticmethod
    def cosine_similarities(vector_1: np.ndarray, vectors_all: np.ndarray) -> np.ndarray:
        return _cosines(np.asarray(vectors_all), np.asarray(vector_1))

    def distances(self, word_or_vector: Any, other_words: Iterable[Any] = ()) -> np.ndarray:
        query = self._vector(word_or_vector)
        if others := list(other_words):
            return 1 - _cosines(self[others], query)  # type: ignore[no-any-return]
        return 1 - self._index.cosines(unit(query))  # type: ignore[no-any-return]

    def most_similar_to_given(self, key1: Any, keys_list: Sequence[Any]) -> Any:
        if not len(keys_list):
            raise BadValueError("keys_list is empty")
        return keys_list[int(self.distances(key1, keys_list).argmin())]

    def closer_than(self, key1: Any, key2: Any) -> list[Any]:
        (ids,) = self._closer(key1, key2).nonzero()
        return list(map(self.index_to_key.__getitem__, ids.tolist()))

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

    def wmdistance(
        self, document1: Iterable[Any], document2: Iterable[Any], norm: bool = True
    ) -> float:
        """The word mover's distance (Kusner et al. 2015); infinite if either has no known word."""
        from wordvane.compat.gensim.earth_movers import earth_movers_distance

        bags = [Counter(key for key in each if key in self) for each in (document1, document2)]
        if not all(bags):
            log.warning("A document has no word with a vector, so the distance is infinite.")
            return math.inf
        first, second = (unit(self[bag]) if norm else self[bag] for bag in bags)
        return earth_movers_distance(first, [*bags[0].values()], second, [*bags[1].values()])

    def _vector(self, key_or_vector: Any) -> np.ndarray:
        if isinstance(key_or_vector, KEY_TYPES):
            return self.get_vector(key_or_vector)
        return checked_vector(key_or_vector, self.vector_size)

    def _terms(self, positive: Any, negative: Any) -> tuple[list[Term], set[int]]:
        """The terms of a query, and the ids of its keys. A (part, weight) pair keeps its sign."""
        terms, query_ids = [], set()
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
                    query_ids.add(self.get_index(part, -1))
                    # So that a key and its vector give the very same numbers.
                    terms.append(Term(self.get_vector(part, True), weight, -1))
                else:
                    terms.append(Term(self._vector(part), weight, -1))
        if not terms:
            raise BadValueError("the query is empty; give a key or a vector")
        return terms, query_ids

    def _index_from(self, start: int) -> Index:
        """An index of the rows from `start` on. The latest is kept, with its cache."""
        latest: dict[int, Index] = self._index.cached("tail", lambda _: {})
        if (tail := latest.get(start)) is None:
            latest.clear()
            tail = latest[start] = Index(
                self._index.matrix[start:], external=self._index.may_change
            )
        return tail

    def _as_pairs(self, found: Matches, query_ids: set[int], start: int) -> list[tuple[Any, float]]:
        keys, pairs = self.index_to_key, zip(*found, strict=True)
        return [(keys[start + row], score) for row, score in pairs if start + row not in query_ids]

    def _closer(self, key1: Any, key2: Any) -> np.ndarray:
        scores = self._index.cosines(unit(self.get_vector(key1)))
        scores[self.get_index(key1)] = np.inf
        closer: np.ndarray = scores > scores[self.get_index(key2)]
        closer[self.get_index(key1)] = False
        return closer

    # Changing the vectors

    def __setitem__(self, keys: Any, weights: ArrayLike) -> None:
        self.add_vectors(keys, weights, replace=True)

    def add_vectors(
        self,
        keys: Any,
        weights: ArrayLike,
        extras: Mapping[str, Sequence[Any]] | None = None,
        replace: bool = False,
    ) -> None:
        """Keys that are already here keep their vectors and attributes, unless `replace`."""
        if isinstance(keys, KEY_TYPES):
            keys, weights = [keys], np.reshape(weights, (1, -1))
        keys, given = self._validated(keys, weights)
        known = self.key_to_index
        is_old = list(map(known.__contains__, keys))
        added = list(filterfalse(known.__contains__, keys)) if any(is_old) else keys
        if replace and len(added) < len(keys):
            self._writable()[[known[key] for key in compress(keys, is_old)]] = given[is_old]
        if added:
            fresh = given if len(added) == len(keys) else given[np.logical_not(is_old)]
            first = self._checked_length()
            self._append(fresh)
            known.update(zip(added, range(first, first + len(added)), strict=True))
            self.index_to_key += added
            self.allocate_vecattrs()
        for name, values in (extras or {}).items():
            column = np.asarray(values)
            self.allocate_vecattrs(
                [name], [column.dtype if column.dtype.kind in "biuf" else object]
            )
            rows = np.array([known[key] for key in keys], np.intp)
            is_set = np.logical_not(is_old) | bool(replace)
            self.expandos[name][rows[is_set]] = column[is_set]

    def add_vector(self, key: Any, vector: ArrayLike) -> int:
        """Sets one vector, in the next row that `count` reserved if there is one."""
        row = len(self.key_to_index)
        if key not in self.key_to_index and row < len(self) and self.index_to_key[row] is None:
            self._writable()[row] = self._validated([key], np.reshape(vector, (1, -1)))[1]
            self.index_to_key[row], self.key_to_index[key] = key, row
        else:
            self[key] = vector
        return self.key_to_index[key]

    def unit_normalize_all(self) -> None:
        self._writable()[:] = self.get_normed_vectors()

    def init_sims(self, replace: bool = False) -> None:
        if replace:
            self.unit_normalize_all()

    def sort_by_descending_frequency(self) -> None:
        self.allocate_vecattrs()
        order = np.argsort(-self.expandos["count"], kind="stable")
        if np.size(self.vectors_lockf) > 1:
            self.vectors_lockf = self._locks()[order]
        self._copy_rows(self, order)

    def resize_vectors(self, seed: int = 0) -> None:
        """Gives the matrix a row for each of `index_to_key`. The new numbers are random."""
        old, shape = self._rows, (len(self), self.vector_size)
        if old.shape != shape:
            require_intact(self._rows)
            draws = np.random.default_rng(seed).random(shape, REAL)
            matrix = ((2 * draws - 1) / self.vector_size).astype(old.dtype, copy=False)
            kept = tuple(map(slice, map(min, old.shape, shape)))
            matrix[kept] = old[kept]
            self._set_index(Index(matrix, owned=True))
        self.allocate_vecattrs()

    def vectors_for_all(
        self, keys: Iterable[Any], allow_inference: bool = True, copy_vecattrs: bool = False
    ) -> Self:
        """A new table of those keys that are here. No vector is ever inferred."""
        chosen = type(self)(self.vector_size)
        rows = dict.fromkeys(self.get_index(key) for key in keys if key in self)
        chosen._copy_rows(self, np.fromiter(rows, np.intp))
        for column in () if copy_vecattrs else chosen.expandos.values():
            column[:] = 0
        return chosen

    def _validated(self, keys: Iterable[Any], weights: ArrayLike) -> tuple[list[Any], np.ndarray]:
        try:  # not `raised_as`, which would take longer than the check
            listed = distinct_keys(keys)
            return listed, as_matrix(weights, listed, self.vector_size, self._rows.dtype)
        except WordvaneError as error:
            raise BadValueError(str(error)) from error

    def _append(self, rows: np.ndarray) -> None:
        """Leaves spare capacity, so that adding vectors one at a time takes linear time."""
        used, needed, buffer = len(self._rows), len(self._rows) + len(rows), self._buffer
        if needed > len(buffer) or self._index.may_change:
            require_intact(self._rows)
            buffer = np.empty((needed + used // 8, self._rows.shape[1]), self._rows.dtype)
            buffer[:used] = self._rows
        buffer[used:needed] = rows
        self._set_index(Index(buffer[:needed], owned=True))
        self._buffer = buffer

    def _copy_rows(self, source: Self, rows: np.ndarray) -> None:
        source.allocate_vecattrs()
        self.expandos = {name: column[rows] for name, column in source.expandos.items()}
        keys = list(map(source.index_to_key.__getitem__, rows.tolist()))
        self._set_vectors(keys, source._rows[rows])

    def _set_vectors(self, keys: Sequence[Any], matrix: np.ndarray) -> None:
        """Takes ownership of a matrix. A mapped one is copied on the first write."""
        with contextlib.suppress(ValueError):
            matrix.flags.writeable = True
        self.index_to_key = list(keys)
        self.key_to_index = dict(zip(self.index_to_key, range(len(keys)), strict=True))
        self.key_to_index.pop(None, None)  # the slots that `count` reserved
        self._set_index(Index(matrix, owned=matrix.flags.writeable))

    def _set_index(self, index: Index) -> None:
        matrix = self._buffer = np.asarray(index.matrix)
        self._index, self._rows, self._is_read_only = index, read_only(matrix), False
        self._real = np.float64 if matrix.itemsize > 4 else np.float32
        self._norms, self._norm_budget = None, Budget(len(index.matrix))
        self.vector_size: int = index.matrix.shape[1]

    def _writable(self) -> np.ndarray:
        matrix, view = self._index.matrix, self._index.writable_view()
        if self._index.matrix is not matrix:
            self._set_index(self._index)
        self._norms, self._norm_budget.left = None, len(matrix)
        return view

    def _locks(self) -> np.ndarray:
        """`vectors_lockf` for each key. Those added since it was set are free to move."""
        locks = np.asarray(self.vectors_lockf, np.float32).ravel()
        if len(locks) == 1:
            return np.broadcast_to(locks, len(self))
        return np.concatenate([locks, np.ones(max(len(self) - len(locks), 0), np.float32)])

    # Test sets

    def evaluate_word_analogies(
        self,
        analogies: Location,
        restrict_vocab: int = 300000,
        case_insensitive: bool = True,
        dummy4unknown: bool = False,
        similarity_function: str = "most_similar",
    ) -> tuple[float, list[dict[str, Any]]]:
        """The accuracy, and the correct and incorrect questions by section, then in total."""
        if similarity_function not in METHODS:
            raise BadValueError(
                f"similarity_function is {similarity_function!r}; give {' or '.join(METHODS)}"
            )
        with raised_as(BadValueError):
            questions = read_questions(analogies)
            settings = EvaluationSettings(
                top=restrict_vocab or max(len(self), 1),
                method=METHODS[similarity_function],
                case_sensitive=not case_insensitive,
            )
            covered, right = score_analogies(
                Words(*self._keys_and_vectors(settings.top)), questions, settings
            )
        counted, fold = covered | bool(dummy4unknown), str.upper if case_insensitive else str
        outcomes: Iterator[tuple[bool, bool]] = zip(counted.tolist(), right.tolist(), strict=True)
        total: dict[str, Any] = {"section": "Total accuracy", "correct": [], "incorrect": []}
        sections = []
        for title, items in questions.sections.items():
            sections.append(section := dict[str, Any](section=title, correct=[], incorrect=[]))
            for words, (is_counted, is_right) in zip(items, outcomes, strict=False):
                if is_counted:
                    section["correct" if is_right else "incorrect"].append(tuple(map(fold, words)))
            for outcome in "correct", "incorrect":
                total[outcome] += section[outcome]
        return float(right.sum() / max(counted.sum(), 1)), [*sections, total]

    def evaluate_word_pairs(
        self,
        pairs: Location,
        delimiter: str = "\t",
        encoding: str = "utf8",
        restrict_vocab: int = 300000,
        case_insensitive: bool = True,
        dummy4unknown: bool = False,
    ) -> tuple[Correlation, Correlation, float]:
        """Pearson's and Spearman's correlations, and the percentage of pairs that are unknown."""
        with raised_as(BadValueError):
            settings = EvaluationSettings(case_sensitive=not case_insensitive)
            words = Words(*self._keys_and_vectors(restrict_vocab or None))
            items = plain_pairs(pairs, encoding, delimiter)
            found = pair_cosines(words, items, settings) if items.words else None
            if not (found and found[0].any()):
                items = table_pairs(pairs, encoding, delimiter)  # quotes, or other columns
                found = pair_cosines(words, items, settings)
            covered, known = found
        counted, similarities = covered | bool(dummy4unknown), np.zeros(len(covered))
        if not counted.any():
            raise BadValueError(f"no pair of {pairs} has vectors for both of its words")
        similarities[covered] = known
        sides = similarities[counted], np.array(items.scores)[counted]
        linear, ranked = (
            Correlation(value, _p_value(value, len(sides[0])))
            for value in (pearson(*sides), spearman(*sides))
        )
        return linear, ranked, 100 * float(np.mean(~covered))

    # Files

    @classmethod
    def load_word2vec_format(
        cls,
        fname: Location,
        fvocab: Location | None = None,
        binary: bool = False,
        encoding: str = "utf8",
        unicode_errors: str = "strict",
        limit: int | None = None,
        datatype: DTypeLike = REAL,
        no_header: bool = False,
    ) -> Self:
        """The file's content tells its layout, whatever `binary` and `no_header` say."""
        errors: Any = "backslashreplace" if unicode_errors == "strict" else unicode_errors
        with raised_as(BadValueError, {"undecodable": "unicode_errors"}):
            try:
                settings = LoadSettings(limit=limit or None, encoding=encoding, undecodable=errors)
                vectors, matrix = _read_vectors(fname, settings, np.dtype(datatype))
            except RowCountError as error:
                raise CutOffError(str(error)) from error
            counts = None if fvocab is None else read_counts(fvocab, encoding, errors)
        loaded = cls._from_vectors(vectors, matrix.astype(datatype, copy=False))
        if counts is not None:
            loaded.expandos["count"] = np.array([counts.get(key, 0) for key in vectors], np.int64)
        return loaded

    def save_word2vec_format(
        self,
        fname: Location,
        fvocab: Location | None = None,
        binary: bool = False,
        total_vec: int | None = None,
        write_header: bool = True,
        prefix: str = "",
        append: bool = False,
        sort_attr: str = "count",
    ) -> None:
        """Writes the rows by falling `sort_attr`, if the keys have it."""
        if sort_attr not in self.expandos and (fvocab is not None or sort_attr != "count"):
            raise BadValueError(f"the keys have no attribute {sort_attr!r}; see set_vecattr")
        with raised_as(BadValueError):
            vectors = self._as_vectors()
            require_finite(vectors.matrix, vectors.words)
            values = self._attributes().get(sort_attr, np.zeros(len(vectors)))
            as_float64 = (
                self._keys_and_vectors()[1] if self._real is np.float64 and not binary else None
            )
            if (values[1:] > values[:-1]).any():
                order = len(values) - 1 - np.argsort(values[::-1], kind="stable")[::-1]
                vectors = Vectors.sharing(vectors.words.take(order), vectors.matrix[order])
                values, as_float64 = (
                    values[order],
                    None if as_float64 is None else as_float64[order],
                )
            words = (
                KeyTable.from_keys(f"{prefix}{key}" for key in vectors) if prefix else vectors.words
            )
            keys = word2vec_keys(words, fname)
            with open_output(fname, append=append) as file:
                if write_header:
                    file.write(
                        b"%d %d\n" % (len(keys) if total_vec is None else total_vec, vectors.dim)
                    )
                if as_float64 is None:
                    write_word2vec_rows(file, keys, vectors.matrix, bool(binary), usable_cores())
                else:
                    lines = (" ".join(map(str, row.tolist())).encode() for row in as_float64)
                    file.writelines(map(b"%b %b\n".__mod__, zip(keys, lines, strict=True)))
            if fvocab is not None:
                with open_output(fvocab, append=append) as file:
                    write_counts(file, keys, values.tolist())

    def intersect_word2vec_format(
        self,
        fname: Location,
        lockf: float = 0.0,
        binary: bool = False,
        encoding: str = "utf8",
        unicode_errors: str = "strict",
    ) -> None:
        """Takes the file's vectors for the keys that are here. A `lockf` of 0 freezes them."""
        given = self.load_word2vec_format(fname, None, binary, encoding, unicode_errors)
        if given.vector_size != self.vector_size:
            raise BadValueError(
                f"{fname} has {given.vector_size} dimensions, not {self.vector_size}"
            )
        keys = [key for key in self.key_to_index if key in given.key_to_index]
        rows = list(map(self.get_index, keys))
        self._writable()[rows] = given[keys]
        self.vectors_lockf = self._locks().copy()
        self.vectors_lockf[rows] = lockf

    def _to_record(self) -> Record:
        vectors, columns = self._as_vectors(), self._attributes()
        require_finite(vectors.matrix, vectors.words)
        numbers = {name: each for name, each in columns.items() if each.dtype in DTYPE_NAMES}
        others = {name: columns[name].tolist() for name in columns.keys() - numbers}
        arrays = {"vectors_lockf": np.asarray(self.vectors_lockf, np.float32)}
        if self._rows.dtype != REAL:
            arrays["vectors"] = self._keys_and_vectors()[1]
        attributes = {"attributes": Record("attributes", others, numbers)}
        added = vars(self).keys() - vars(KeyedVectors(1))
        values = {name: vars(self)[name] for name in sorted(added) if name[0] != "_"}
        return with_extras(vectors.to_record(), Record("KeyedVectors", values, arrays, attributes))

    @classmethod
    def _from_record(cls, record: Record, mapped: bool) -> Self | None:
        stored = record if record.kind == "vectors" else record.parts.get("vectors")
        if stored is None:
            return None
        if cls is KeyedVectors and "subwords" in stored.parts:  # as gensim's pickles keep the class
            from wordvane.compat.gensim.models.fasttext import FastTextKeyedVectors

            return FastTextKeyedVectors._from_record(stored, mapped)  # type: ignore[return-value]
        vectors, extras = Vectors.from_record(stored), extras_of(stored, "KeyedVectors")
        table = cls._from_vectors(
            vectors, (extras.arrays if extras else {}).get("vectors", vectors.matrix)
        )
        table._is_read_only = mapped
        if extras:
            vars(table).update(extras.values)
            attributes = extras.parts["attributes"]
            table.vectors_lockf = extras.arrays["vectors_lockf"].copy()
            table.expandos = {name: column.copy() for name, column in attributes.arrays.items()}
            for name, values in attributes.values.items():
                table.expandos[name] = np.fromiter(values, object, len(table))
        return table

    @classmethod
    def _from_vectors(cls, vectors: Vectors, matrix: np.ndarray) -> Self:
        """Unknown counts get placeholders that fall with the position, as in gensim."""
        table = cls(vectors.dim)
        table._set_vectors(vectors.words, matrix)
        known = vectors.counts
        table.expandos["count"] = np.arange(len(table), 0, -1) if known is None else known.copy()
        return table

    def _as_vectors(self) -> Vectors:
        """A temporary `Vectors` over the same matrix."""
        keys, matrix = self._keys_and_vectors()
        require_intact(matrix)
        as_float32 = matrix.astype(np.float32, copy=False)
        return Vectors.sharing(KeyTable.from_keys(keys), as_float32, self._counts())

    def _counts(self) -> np.ndarray | None:
        """The words' counts; None if they are only the placeholders from `_from_vectors`."""
        counts = self._attributes().get("count")
        if counts is None or counts.dtype.kind not in "iu" or counts.min(initial=0) < 0:
            return None
        is_placeholder = np.array_equal(counts, np.arange(len(counts), 0, -1))
        return None if is_placeholder else counts.astype(np.int64, copy=False)

    def _keys_and_vectors(self, top: int | None = None) -> tuple[list[Any], np.ndarray]:
        """The first `top`, without the empty slots that `count` reserved."""
        self._checked_length()
        keys, matrix = self.index_to_key[:top], self._index.matrix[:top]
        if len(self.key_to_index) < len(self):
            rows = [row for row, key in enumerate(keys) if key is not None]
            return [keys[row] for row in rows], matrix[rows]
        return keys, matrix

    def _attributes(self) -> dict[str, np.ndarray]:
        """`expandos`, without the empty slots that `count` reserved."""
        self.allocate_vecattrs()
        if len(self.key_to_index) == len(self):
            return self.expandos
        is_filled = [key is not None for key in self.index_to_key]
        return {name: column[is_filled] for name, column in self.expandos.items()}

    def _checked_length(self) -> int:
        if len(self) != len(self._rows):
            raise BadValueError(f"there are {len(self):,} keys and {len(self._rows):,} vectors")
        return len(self._rows)


Word2VecKeyedVectors = KeyedVectors


def _read_vectors(
    fname: Location, settings: LoadSettings, dtype: np.dtype
) -> tuple[Vectors, np.ndarray]:
    """The vectors, and their matrix with every digit of a text file that `dtype` can hold."""
    if dtype.itemsize > 4:
        with open_input(fname, format_of) as file:
            if format_of(file) in (WORD2VEC, None):
                content = read_content(file, settings, np.float64)
                words, matrix = content.words, np.asarray(content.matrix)
                with np.errstate(over="ignore"):
                    return Vectors.sharing(words, matrix.astype(REAL)), matrix
    vectors = load_vectors(fname, **settings.as_options())
    return vectors, vectors.matrix


# These three are faster than `unit` for a few vectors, because they keep the vectors' dtype.
# They fall back on it for lengths that the dtype cannot square.


def _normalized(vector: np.ndarray) -> np.ndarray:
    squares = float(vector.dot(vector))
    if MIN_SQUARED_NORM < squares < math.inf:
        return vector / math.sqrt(squares)  # type: ignore[no-any-return]
    return unit(vector).astype(np.result_type(vector, np.float16))


def _cosine(first: np.ndarray, second: np.ndarray) -> float:
    squares = float(first.dot(first)) * float(second.dot(second))
    if MIN_SQUARED_NORM < squares < math.inf:
        return float(first.dot(second)) / math.sqrt(squares)
    return float(unit(first).dot(unit(second)))


def _cosines(rows: np.ndarray, vector: np.ndarray) -> np.ndarray:
    squares = row_dots(rows, rows)
    if (
        len(rows)
        and squares[squares.argmin()] > MIN_SQUARED_NORM
        and squares[squares.argmax()] < math.inf
    ):
        return rows.dot(_normalized(vector)) / np.sqrt(squares)  # type: ignore[no-any-return]
    return (unit(rows) @ unit(vector)).astype(np.float32)  # type: ignore[no-any-return]


def _p_value(correlation: float, pairs: int) -> float:
    """The two-sided t-test. Under the null hypothesis, arcsin(r) has the density cosⁿ⁻³."""
    if pairs < 3 or math.isnan(correlation):
        return math.nan

    def mass_above(angle: float) -> float:
        end = min(math.pi / 2, angle + TAIL / math.sqrt(pairs - 2))
        angles = np.linspace(angle, end, INTEGRATION_POINTS)
        heights = np.cos(angles) ** (pairs - 3)
        return float((heights[1:] + heights[:-1]) @ np.diff(angles)) / 2

    return mass_above(math.asin(abs(correlation))) / mass_above(0)

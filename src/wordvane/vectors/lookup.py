"""The look-up table: keys and their vectors, with the counts and tokenizer of their corpus."""

import dataclasses
import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from wordvane.errors import UnknownWordError, WordvaneError
from wordvane.settings.signatures import P, method_with_options
from wordvane.settings.vectors import SaveSettings
from wordvane.storage.container import Record, read_only, require_intact, save_record
from wordvane.storage.files import Location, display_name
from wordvane.storage.keys import Key, KeyTable
from wordvane.storage.pickling import Stored
from wordvane.storage.quantized import Matrix, bits_of, matrix_of, stored_array, with_matrix
from wordvane.text.privacy import trimmed
from wordvane.text.tokenize.tokenizer import Tokenizer
from wordvane.text.vocabulary import Vocabulary
from wordvane.vectors.formats.rows import Content, first_bad_row
from wordvane.vectors.saving import checked_format, export, rounded
from wordvane.vectors.search.exact import Index
from wordvane.vectors.subwords.ngrams import Subwords
from wordvane.vectors.suggestions import Explanation, meant_key

log = logging.getLogger(__name__)


class LookupTable(Stored):
    """A float32 vector for each key. An integer is a key like any word, never a position."""

    words: KeyTable
    """The keys, in the order of the rows."""
    counts: np.ndarray | None
    """How often each word was seen, if that is known."""
    tokenizer: Tokenizer | None = None
    """How the training text was tokenised, if that is known."""
    subwords: Subwords | None = None
    """The n-gram vectors from which an unknown word's vector is composed, if there are any."""
    _vocabulary: Vocabulary | None = None
    _index: Index

    def __init__(
        self, words: Iterable[Key], matrix: ArrayLike, counts: ArrayLike | None = None
    ) -> None:
        """Makes vectors from a copy of `matrix`, which has a row for each of `words`."""
        keys = as_keys(words)
        counted = None if counts is None else np.array(counts, np.int64)
        if counted is not None and counted.shape != (len(keys),):
            raise WordvaneError(f"there are {len(keys):,} words and {counted.size:,} counts")
        self.words, self.counts = keys, counted
        self._index = Index(as_matrix(matrix, keys), owned=True)

    @classmethod
    def sharing(
        cls,
        words: KeyTable,
        matrix: Matrix,
        counts: np.ndarray | None = None,
        tokenizer: Tokenizer | None = None,
        vocabulary: Vocabulary | None = None,
        subwords: Subwords | None = None,
    ) -> Self:
        """Vectors over a finite float32 matrix that nobody changes afterwards. Copies nothing."""
        if len(matrix.shape) != 2 or len(matrix) != len(words) or matrix.dtype != np.float32:
            raise WordvaneError(
                f"expected {len(words):,} rows of float32, found {matrix.shape} of {matrix.dtype}"
            )
        table = cls.of_index(words, Index(matrix), counts, subwords)
        table.tokenizer, table._vocabulary = tokenizer, vocabulary
        return table

    @classmethod
    def of_index(
        cls, words: KeyTable, index: Index, counts: np.ndarray | None, subwords: Subwords | None
    ) -> Self:
        table = cls.__new__(cls)
        table.words, table._index, table.counts, table.subwords = words, index, counts, subwords
        return table

    @classmethod
    def watching(cls, words: Iterable[Key], matrix: np.ndarray) -> Self:
        """Vectors over a float32 matrix that its owner may change at any time. Copies nothing.

        Nothing is cached between queries, so each reads the whole matrix.
        """
        table = cls.sharing(as_keys(words), matrix)
        table._index = Index(matrix, owned=True, external=True)
        return table

    @classmethod
    def of_vocabulary(
        cls,
        vocabulary: Vocabulary,
        matrix: Matrix,
        tokenizer: Tokenizer | None,
        subwords: Subwords | None = None,
    ) -> Self:
        """A model's vectors. Copies nothing, so make new ones whenever training has gone on."""
        words, counts = vocabulary.words, vocabulary.counts
        return cls.sharing(words, matrix, counts, tokenizer, vocabulary, subwords)

    @property
    def matrix(self) -> np.ndarray:
        """Every vector, read-only, in the order of `words`. This expands quantised vectors."""
        if isinstance(stored := self.storage, np.ndarray):
            return read_only(stored)
        return read_only(self._index.cached("float32", np.asarray))

    @property
    def storage(self) -> Matrix:
        """The vectors as they are stored. `storage[ids]` expands just those rows."""
        return self._index.matrix

    @property
    def bits(self) -> int:
        """How many bits each number is stored in."""
        return self._index.bits

    @property
    def dim(self) -> int:
        """The number of dimensions."""
        return self._index.shape[1]

    def find(self, word: object) -> int:
        """The id (row) of a word as given, or else as the tokenizer normalises it, or else -1."""
        word_id = self.words.find(word)
        if word_id < 0 and self.tokenizer is not None and isinstance(word, str):
            return self.words.find(self.tokenizer.normalize(word))
        return word_id

    def row(self, word: Key) -> int:
        """Like `find`, but an unknown word is an error that says why, or suggests similar keys."""
        word_id = self.find(word)
        if word_id < 0:
            if isinstance(word, np.generic):
                word = word.item()
            if self.tokenizer is not None and isinstance(word, str):
                word = self.tokenizer.normalize(word)
            raise UnknownWordError(Explanation(word, self.words, self._vocabulary))
        return word_id

    def is_composed(self, word: object) -> bool:
        """Whether a word is outside the vocabulary, and gets a vector from its n-grams."""
        return word not in self and self._compose(word) is not None

    def _compose(self, word: object) -> np.ndarray | None:
        if self.subwords is None or not isinstance(word, str):
            return None
        spelling = word if self.tokenizer is None else self.tokenizer.normalize(word)
        return self.subwords.compose(str(spelling))

    def _look_up(self, word: Key) -> tuple[np.ndarray, int]:
        """A word's vector, which must not be changed, and its id: -1 if it was composed."""
        if (word_id := self.find(word)) >= 0:
            return self._index.take(word_id), word_id
        vector = self._compose(word)
        return (self._index.take(self.row(word)) if vector is None else vector), -1

    def key_for(self, typed: str) -> Key:
        """The key meant by text from a command line or a form, where 7 can only be typed as "7"."""
        return meant_key(typed, self)

    def rows(self, words: Iterable[Key]) -> np.ndarray:
        """`row` for each of some words."""
        return np.array(self._id_list(words), np.intp)

    def _id_list(self, words: Iterable[Key]) -> list[int]:
        return list(map(self.row, as_list(words)))

    def __getitem__(self, words: Key | Iterable[Key]) -> np.ndarray:
        """A copy of one word's vector, or a matrix for several words."""
        if isinstance(words, str) or not hasattr(words, "__iter__"):
            return self._look_up(words)[0].copy()
        if self.subwords is None:
            return self._index.take(self.rows(words))
        return np.array([self._look_up(word)[0] for word in words], np.float32).reshape(
            -1, self.dim
        )

    def __setitem__(self, word: Key, vector: ArrayLike) -> None:
        """Changes or adds one vector. Adding copies the table; `extended` adds many at once."""
        matrix = as_matrix(np.asarray(vector)[None], as_keys([word]), self.dim)
        word_id = self.find(word)
        if word_id >= 0:
            self.edit()[word_id] = matrix[0]
        else:
            self.__dict__.update(self.extended([word], matrix).__dict__)

    def edit(self) -> np.ndarray:
        """The matrix, to be changed in place. Queries see every change.

        They are fastest once this array and its views are dropped. A model or a mapped file
        keeps its own numbers: the first call copies them.
        """
        return self._index.writable_view()

    def subset(self, words: Iterable[Key] | None = None, *, top: int | None = None) -> Self:
        """New vectors for just the given words in that order, or for the first `top`.

        The first `top` keep the subwords.
        """
        if words is None:
            ids = np.arange(
                len(self) if top is None else min(len(self), positive_count("top", top))
            )
        else:
            listed = as_list(words)
            if self.subwords is not None and any(map(self.is_composed, listed)):
                return self._with_composed(list(dict.fromkeys(listed))).subset(listed, top=top)
            ids = np.fromiter(dict.fromkeys(self.rows(listed)), np.intp)[:top]
        counts = None if self.counts is None else self.counts[ids]
        keys, subwords = self.words.take(ids), self.subwords if words is None else None
        return self.sharing(keys, self._index.subset(ids), counts, self.tokenizer, None, subwords)

    def _with_composed(self, words: list[Key]) -> Self:
        """Vectors for these distinct words alone, the unknown ones among them included."""
        unknown = [word for word in words if self.is_composed(word)]
        known = self.subset(word for word in words if not self.is_composed(word))
        return known.extended(unknown, self[unknown])

    def extended(self, words: Iterable[Key], matrix: ArrayLike, *, replace: bool = False) -> Self:
        """New vectors with more words. A word already here is an error, unless `replace`."""
        keys = as_keys(words)
        given = as_matrix(matrix, keys, self.dim)
        ids = np.fromiter(map(self.words.find, keys), np.intp, len(keys))
        known, added = ids >= 0, np.flatnonzero(ids < 0)
        if known.any() and not replace:
            raise WordvaneError(
                f"{keys[int(known.argmax())]!r} has a vector; pass replace=True to change it"
            )
        require_intact(stored_array(self.storage))
        joined = np.concatenate([np.asarray(self.storage), given[added]])
        joined[ids[known]] = given[known]
        all_keys = self.words.joined(keys.take(added))
        counts = None if self.counts is None else np.pad(self.counts, (0, len(added)))
        return self.sharing(all_keys, joined, counts, self.tokenizer, None, self.subwords)

    def transformed(self, projection: np.ndarray) -> Self:
        """New vectors, n-grams included, each multiplied by a float32 matrix of `dim` rows."""
        require_intact(stored_array(self.storage))
        if subwords := self.subwords:
            # As few bits as before, so that their file does not grow.
            ngrams = rounded(subwords.matrix @ projection, max(8, bits_of(subwords.matrix)))
            subwords = dataclasses.replace(subwords, matrix=ngrams)
        matrix = self.storage @ projection
        return self.sharing(self.words, matrix, self.counts, self.tokenizer, None, subwords)

    @method_with_options(SaveSettings)
    def save(
        self, make: Callable[P, SaveSettings], path: Location, *_: P.args, **options: P.kwargs
    ) -> None:
        """Writes the format that the suffix names: .wv, .bin, .vec, .txt, .parquet or .tsv."""
        settings = make(*_, **options)
        kind = checked_format(path, settings)
        require_intact(stored_array(self.storage))
        require_finite(self.storage, self.words)
        if kind != "wordvane":
            export(path, Content(self.words, self.storage, self.counts), kind, settings)
            if self.subwords is not None:
                name = display_name(path)
                log.info(f"{name} holds the words alone; only a .wv file keeps the subwords.")
            return
        saved = self._rounded(settings.bits, settings.threads) if settings.bits else self
        save_record(path, saved.to_record())

    def _rounded(self, bits: int, threads: int) -> Self:
        if subwords := self.subwords:
            if first_bad_row(subwords.matrix) is not None:
                raise WordvaneError("an n-gram holds NaN or an infinity; the model is damaged")
            subwords = dataclasses.replace(subwords, matrix=rounded(subwords.matrix, bits, threads))
        matrix = rounded(self.storage, bits, threads)
        return self.sharing(self.words, matrix, self.counts, self.tokenizer, None, subwords)

    def to_record(self) -> Record:
        arrays, parts = {}, {"words": self.words.to_record()}
        if self.counts is not None:
            arrays["counts"] = self.counts
        if self.tokenizer is not None:
            parts["tokenizer"] = trimmed(self.tokenizer, self.words).to_record()
        if self.subwords is not None:
            parts["subwords"] = self.subwords.to_record()
        return with_matrix(Record("vectors", arrays=arrays, parts=parts), self.storage)

    @classmethod
    def from_record(cls, record: Record) -> Self:
        parts, matrix = record.parts, matrix_of(record)
        tokenizer = Tokenizer.from_record(parts["tokenizer"]) if "tokenizer" in parts else None
        subwords = Subwords.from_record(parts["subwords"]) if "subwords" in parts else None
        if "vocabulary" in parts:
            vocabulary = Vocabulary.from_record(parts["vocabulary"])
            return cls.of_vocabulary(vocabulary, matrix, tokenizer, subwords)
        words = KeyTable.from_record(parts["words"])
        return cls.sharing(words, matrix, record.arrays.get("counts"), tokenizer, None, subwords)

    def __copy__(self) -> Self:
        require_intact(stored_array(stored := self.storage))
        matrix = stored.copy() if isinstance(stored, np.ndarray) else stored
        return self.sharing(
            self.words, matrix, self.counts, self.tokenizer, self._vocabulary, self.subwords
        )

    def __contains__(self, word: object) -> bool:
        return self.find(word) >= 0

    def __iter__(self) -> Iterator[Key]:
        return iter(self.words)

    def __len__(self) -> int:
        return len(self.words)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({len(self):,} words, {self.dim} dimensions)"


def as_list(words: Iterable[Key]) -> list[Key]:
    return [words] if isinstance(words, str) else list(words)


def as_keys(words: Iterable[Key]) -> KeyTable:
    return words if isinstance(words, KeyTable) else KeyTable.from_keys(distinct_keys(words))


def distinct_keys(words: Iterable[Key]) -> list[Key]:
    """As plain text and integers."""
    if isinstance(words, str):
        raise WordvaneError(f"words is the one string {words!r:.40}; give a list of keys")
    keys = list(words)
    if not {str, int}.issuperset(map(type, keys)):
        keys = KeyTable.from_keys(keys).keys
    if len(set(keys)) < len(keys):
        ((key, count),) = Counter(keys).most_common(1)
        raise WordvaneError(f"the key {key!r} is given {count} times")
    return keys


def as_matrix(
    matrix: ArrayLike, keys: Sequence[Key], dim: int | None = None, kind: DTypeLike = np.float32
) -> np.ndarray:
    """A finite copy, with a row for each key."""
    try:
        with np.errstate(over="ignore"):
            copy = np.asarray(matrix).astype(kind, order="C")
    except (ValueError, TypeError) as error:
        raise WordvaneError(f"vectors must be rows of numbers of one length: {error}") from error
    if dim is not None and copy.shape == (0,):
        copy = copy.reshape(0, dim)
    if copy.ndim != 2 or not copy.shape[1] or dim not in (None, copy.shape[1]):
        raise WordvaneError(
            f"expected rows of {dim or 'one or more'} numbers, found the shape {copy.shape}"
        )
    if len(keys) != len(copy):
        raise WordvaneError(f"there are {len(keys):,} words and {len(copy):,} vectors")
    require_finite(copy, keys)
    return copy


def require_finite(matrix: Matrix, keys: Sequence[Key]) -> None:
    if (bad := first_bad_row(matrix)) is not None:
        raise WordvaneError(f"the vector of {keys[bad]!r} holds NaN or an infinity")


def positive_count(name: str, value: int) -> int:
    if not isinstance(value, (int, np.integer)) or value < 1:
        raise WordvaneError(f"{name} is {value!r:.40}; it must be a whole number, 1 or more")
    return int(value)

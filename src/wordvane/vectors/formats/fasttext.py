"""fastText's own `.bin` file, mapped and read in place.

It holds the training options, the dictionary, the input matrix (a row for each word, then for each
bucket of n-grams) and the output matrix. Files from before May 2017 lack the signature and the
fields that serve quantisation.
"""

import math
import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from wordvane.break_even import Budget, worth_loading
from wordvane.errors import WordvaneError
from wordvane.machine import require_memory
from wordvane.parallel import in_order, spans
from wordvane.settings.vectors import LoadSettings
from wordvane.storage.container import interpreting
from wordvane.storage.foreign import Cursor, ForeignFile
from wordvane.storage.formats import FASTTEXT_SIGNATURE
from wordvane.storage.keys import TERMINATOR, KeyTable, encode_key
from wordvane.storage.reader import Input
from wordvane.vectors.formats.rows import (
    LARGE_BYTES,
    as_utf8,
    first_bad_row,
    first_occurrences,
    warn_of_undecodable,
)
from wordvane.vectors.search.exact import Index
from wordvane.vectors.subwords.ngrams import HashedNgrams, Subwords, hashes_of
from wordvane.vectors.table import Vectors

NEWEST_VERSION = 12
CLASSIFIER = 3
END_OF_SENTENCE = b"</s>"
# A word ends in a zero byte, which its count and its type follow.
ENTRY_END = re.compile(rb"(?s)\0(.{9})")
ENTRY = np.dtype([("count", "<i8"), ("is_label", "u1")])
CHUNK_BYTES = 1 << 20  # and so the longest word
SCANS_BEFORE_DICTIONARY = 50
KERNELS = "wordvane.vectors.subwords.kernels"
SECONDS_PER_WORD = 4e-5  # without the kernels
BLOCK_WORDS = 4096


class Arguments(NamedTuple):
    """The training options, under fastText's names."""

    dim: int
    ws: int
    epoch: int
    min_count: int
    neg: int
    word_ngrams: int
    loss: int
    model: int
    bucket: int
    minn: int
    maxn: int
    lr_update_rate: int
    t: float


class _BinCursor(Cursor):
    def entries(
        self, count: int, are_labels: bool = False
    ) -> Iterator[tuple[list[bytes], np.ndarray]]:
        """The dictionary's words and what follows each, a block at a time."""
        while count:
            chunk = self.data[self.at : self.at + CHUNK_BYTES]
            parts = ENTRY_END.split(chunk, count)
            words, entries = parts[:-1:2], np.frombuffer(b"".join(parts[1::2]), ENTRY)
            if not words or (entries["is_label"] != are_labels).any() or entries["count"].min() < 0:
                raise ValueError("its dictionary is broken")
            self.skip(len(chunk) - len(parts[-1]))
            count -= len(words)
            yield words, entries["count"]

    def matrix(self) -> np.ndarray:
        if min(shape := self.read("<2q")) < 0:
            raise ValueError(f"a matrix has the shape {shape}")
        return self.array(np.float32, math.prod(shape)).reshape(shape)


def read_fasttext(file: Input, settings: LoadSettings) -> Vectors:
    with file.random_access() as local:
        cursor = _BinCursor(ForeignFile(local, file.name, file.path))
    with interpreting(file.name):
        return _read(cursor, file.name, settings)


def _read(cursor: _BinCursor, name: str, settings: LoadSettings) -> Vectors:
    is_signed = cursor.data[:4] == FASTTEXT_SIGNATURE
    if is_signed and (version := cursor.read("<2i")[1]) > NEWEST_VERSION:
        raise WordvaneError(f"{name}: fastText's format {version} is newer than {NEWEST_VERSION}")
    arguments = Arguments(*cursor.read("<12id"))
    size, words, labels, _ = cursor.read("<3iq")
    if arguments.model == CLASSIFIER:
        raise WordvaneError(
            f"{name} is a fastText classification model (supervised .bin or quantised .ftz), which "
            "wordvane does not open; it opens the .bin of skipgram and cbow, and any .vec"
        )
    if labels < 0 or size != words + labels or min(words, arguments.dim) < 1:
        raise ValueError(f"it has {size:,} entries for {words:,} words of {arguments.dim} numbers")
    is_pruned = is_signed and cursor.read("<q")[0] >= 0
    dictionary = _Dictionary.read(cursor, words, name, settings)
    for _ in cursor.entries(labels, are_labels=True):  # any token that starts with __label__
        pass
    if is_pruned or (is_signed and cursor.read("?")[0]):
        raise WordvaneError(
            f"{name} is a quantised fastText model (.ftz), which wordvane does not open; "
            "use the .bin that it was made from"
        )
    buckets, inputs = arguments.bucket, cursor.matrix()
    if buckets < 0 or inputs.shape != (words + buckets, arguments.dim):
        raise ValueError(f"{words:,} words and {buckets:,} buckets have the matrix {inputs.shape}")
    cursor.skip(is_signed)
    cursor.matrix()  # the output matrix only shows that the file is whole
    subwords = None
    if arguments.maxn and buckets:
        ngrams = HashedNgrams(arguments.minn, arguments.maxn, buckets, settings.encoding)
        subwords = Subwords(ngrams, inputs[words:])
    index = _ComposingIndex(name, dictionary, inputs, subwords, is_signed, settings.threads)
    return Vectors.of_index(dictionary.keys, index, dictionary.counts, subwords)


class _ScannedKeys(KeyTable):
    """Keys that came without an index: the first look-ups scan them, rather than build one."""

    def __init__(self, data: np.ndarray, offsets: np.ndarray | None = None) -> None:
        super().__init__(data, offsets)
        self._scans = Budget(SCANS_BEFORE_DICTIONARY)

    def find(self, key: object) -> int:
        if not (isinstance(key, str) and self._scans.spend(1)):
            return super().find(key)
        at = self._delimited.rfind(TERMINATOR + encode_key(key) + TERMINATOR)
        return -1 if at < 0 else int(self.offsets.searchsorted(at))

    @cached_property
    def _delimited(self) -> bytes:
        return TERMINATOR + self.data.data


class _Dictionary(NamedTuple):
    keys: KeyTable
    counts: np.ndarray
    rows: np.ndarray
    """Each key's row in the file."""
    spellings: bytes
    """The words as the file has them, which is what fastText hashes, between zero bytes."""
    bounds: np.ndarray

    @classmethod
    def read(
        cls, cursor: _BinCursor, count: int, name: str, settings: LoadSettings
    ) -> "_Dictionary":
        spelt, encoded, counted, undecodable = [b""], [], [], 0
        are_same = True  # the keys and the spellings
        for words, counts in cursor.entries(count):
            spelt.append(joined := b"\0".join(words))
            if as_utf8([joined], settings.encoding, settings.undecodable)[0] != [joined]:
                keys, failures = as_utf8(words, settings.encoding, settings.undecodable)
                joined, undecodable = b"\0".join(keys), undecodable + failures
                are_same = False
            encoded.append(joined.replace(b"\0", TERMINATOR))
            counted.append(counts)
        warn_of_undecodable(name, undecodable, settings)
        data, spellings = TERMINATOR.join([*encoded, b""]), b"\0".join([*spelt, b""])
        del spelt, encoded
        bounds = np.flatnonzero(np.frombuffer(spellings, np.uint8) == 0)
        table = _ScannedKeys(np.frombuffer(data, np.uint8), bounds if are_same else None)
        rows = np.arange(count, dtype=np.int32)
        if settings.undecodable != "backslashreplace":  # which alone keeps all keys apart
            distinct, first = first_occurrences(table.encoded(), name)
            table, rows = _ScannedKeys.from_encoded(distinct), rows[first]
        return cls(table, np.concatenate(counted)[rows], rows, spellings, bounds)

    def spellings_at(self, rows: np.ndarray) -> list[bytes]:
        ends = zip(self.bounds[rows].tolist(), self.bounds[rows + 1].tolist(), strict=True)
        return [self.spellings[before + 1 : end] for before, end in ends]


class _ComposingIndex(Index):
    """A word's vector is the mean of its own row and its n-grams'. Only search needs them all."""

    def __init__(
        self,
        name: str,
        dictionary: _Dictionary,
        inputs: np.ndarray,
        subwords: Subwords | None,
        is_signed: bool,
        threads: int,
    ) -> None:
        super().__init__(inputs)
        del self.matrix
        self._name, self._dictionary, self._inputs = name, dictionary, inputs
        self._subwords, self._threads = subwords, threads
        self._without_ngrams = END_OF_SENTENCE if is_signed else None

    @cached_property
    def matrix(self) -> np.ndarray:  # type: ignore[override]
        return self.take(np.arange(self.shape[0]))

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self._dictionary.rows), self._inputs.shape[1]

    def take(self, ids: Any) -> np.ndarray:
        if "matrix" in vars(self):
            return super().take(ids)
        rows = np.atleast_1d(self._dictionary.rows[ids])
        if (size := 4 * len(rows) * self.shape[1]) > LARGE_BYTES:
            require_memory(size, f"searching {self._name}", "read its first words, with limit")
        vectors = np.empty((len(rows), self.shape[1]), np.float32)
        compiled = worth_compiling(len(rows))

        def fill(block: slice) -> None:
            vectors[block] = self._inputs[rows[block]]
            words = self._dictionary.spellings_at(rows[block])
            if self._subwords:
                skipped = self._without_ngrams
                with np.errstate(all="ignore"):
                    average_with_ngrams(self._subwords, words, vectors[block], compiled, skipped)
            if (bad := first_bad_row(vectors[block])) is not None:
                raise WordvaneError(
                    f"{self._name}: the vector of {words[bad].decode(errors='replace')!r:.40} "
                    "holds NaN or an infinity; the file is damaged"
                )

        list(in_order(fill, spans(len(rows), BLOCK_WORDS), self._threads, most=self._threads))
        return vectors if np.ndim(ids) else vectors[0]


def worth_compiling(words: int) -> bool:
    return worth_loading(KERNELS, words * SECONDS_PER_WORD)


def average_with_ngrams(
    subwords: Subwords,
    words: list[bytes],
    vectors: np.ndarray,
    compiled: bool,
    skipped: bytes | None = None,
) -> None:
    """Turns each word's own row into the mean of that and its n-grams' rows."""
    ngrams, matrix = subwords.ngrams, subwords.matrix
    assert isinstance(ngrams, HashedNgrams)
    assert isinstance(matrix, np.ndarray)
    if compiled:
        from wordvane.vectors.subwords.kernels import Ragged, add_ngram_rows, hash_words

        has_ngrams = np.array([word != skipped for word in words])
        starts, hashes = hash_words(words, np.outer(has_ngrams, ngrams.lengths))
        add_ngram_rows(Ragged(starts, ngrams.rows_of(hashes)), matrix, vectors)
        vectors /= (np.diff(starts) + 1).astype(np.float32)[:, None]
        return
    for word, vector in zip(words, vectors, strict=True):
        if word != skipped:
            rows = ngrams.rows_of(hashes_of(word, *ngrams.lengths))
            for some in spans(len(rows), BLOCK_WORDS):  # a token may be a whole line
                vector += matrix[rows[some]].sum(axis=0)
            vector /= len(rows) + 1

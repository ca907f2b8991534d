"""A word's character n-grams, and the vector that they give it."""

import re
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.storage.container import Record, interpreting
from wordvane.storage.keys import KeyTable, encode_key
from wordvane.storage.quantized import Matrix, matrix_of, with_matrix

# FNV-1a, with 61 bits kept so that n-grams stay apart. The low 32 are fastText's hash. Two more
# bits above them say whether the n-gram starts the word (1) and whether it ends it (2).
PLACE_SHIFT, PLACES = 61, 4
HASH_START, HASH_PRIME, HASH_MASK = 2166136261, 16777619, (1 << PLACE_SHIFT) - 1
FASTTEXT_MASK = (1 << 32) - 1
MAX_LENGTH = 50  # of an n-gram
MAX_WORD = 10_000  # a longer token is no word, and is neither fitted nor composed
# The first bytes of Chinese characters, kana and Hangul, of which one or two make a morpheme.
_find_syllable = re.compile(rb"[\xe3-\xe9\xeb-\xed]|\xea[\xb0-\xbf]|\xf0[\xa0-\xb2]").search
SAMPLE_KEYS = 1000

Lengths = tuple[int, int]
"""Of the shortest and the longest n-gram, in characters."""


def hash_ngrams(marked: Any, shortest: int, longest: int, hashes: Any) -> int:
    """Hashes each n-gram of `<word>`, given in UTF-8, and says how many there are.

    A lone `<` or `>` does not count. Kernels compile this function too.
    """
    count, size = 0, len(marked)
    for start in range(size):
        if marked[start] & 0xC0 == 0x80:  # inside a character
            continue
        value, length, end = HASH_START, 0, start
        while end < size and length < longest:
            signed = (marked[end] ^ 0x80) - 0x80  # fastText hashes C's signed char
            value = (value ^ signed) * HASH_PRIME & HASH_MASK
            end += 1
            if end == size or marked[end] & 0xC0 != 0x80:
                length += 1
                if length >= shortest and (length > 1 or 0 < start < size - 1):
                    place = (start == 0) + 2 * (end == size)
                    hashes[count] = value | place << PLACE_SHIFT
                    count += 1
    return count


def hashes_of(word: bytes, shortest: int, longest: int) -> np.ndarray:
    hashes = [0] * ((len(word) + 2) * longest)
    return np.array(hashes[: hash_ngrams(b"<%b>" % word, shortest, longest, hashes)], np.int64)


def lengths_for(word: bytes) -> Lengths:
    """Those of the n-grams that are fitted, by the word's script."""
    return (1, 2) if not word.isascii() and _find_syllable(word) else (3, 6)


def is_mostly_syllabic(words: KeyTable) -> bool:
    """Whether most words have Chinese characters, kana or Hangul."""
    sample = words[:: len(words) // SAMPLE_KEYS + 1]
    return 2 * sum(bool(_find_syllable(encode_key(key))) for key in sample) > len(sample)


def require_spellings(words: KeyTable) -> None:
    """Refuses keys that are mostly numbers: ids that look alike have nothing else in common."""
    if not (sample := [key for key in words[:: len(words) // SAMPLE_KEYS + 1] if key != ""]):
        raise WordvaneError("these vectors have no words to fit subwords to")
    if 2 * sum(isinstance(key, int) or key.isdigit() for key in sample) >= len(sample):
        raise WordvaneError(
            f"subwords come from the spelling of words, and keys such as {words[:3]} are item ids; "
            "leave subwords out"
        )


@dataclass(frozen=True, eq=False)
class FittedNgrams:
    """The n-grams of a vocabulary, as hashes in rising order. Several may share a row."""

    hashes: np.ndarray
    rows: np.ndarray
    weights: np.ndarray
    """For each place in a word."""
    lengths: Lengths | None = None
    """By default they follow each word's script."""

    def __post_init__(self) -> None:
        if self.weights.shape != (PLACES,) or not len(self.hashes) == len(self.rows) > 0:
            raise ValueError("its table of n-grams is broken")

    def weighted_rows(self, word: str) -> tuple[np.ndarray, np.ndarray]:
        spelling = encode_key(word)
        found = hashes_of(spelling, *(self.lengths or lengths_for(spelling)))
        hashes = np.array(sorted({*found.tolist()}), np.int64)
        places = self.hashes.searchsorted(hashes) % len(self.hashes)
        is_known = self.hashes[places] == hashes
        weights = self.weights[hashes[is_known] >> PLACE_SHIFT] / max(len(hashes), 1) ** 0.5
        return self.rows[places[is_known]], weights.astype(np.float32)

    def to_record(self) -> Record:
        arrays = {"hashes": self.hashes, "rows": self.rows, "weights": self.weights}
        return Record("fitted-ngrams", {"lengths": self.lengths}, arrays)


@dataclass(frozen=True)
class HashedNgrams:
    """fastText's scheme: every n-gram falls into one of the buckets, and a word is their mean."""

    shortest: int
    longest: int
    buckets: int
    encoding: str = "utf-8"
    """That of the training text, whose bytes were hashed."""

    def __post_init__(self) -> None:
        if not (self.shortest >= 0 and 0 <= self.longest <= MAX_LENGTH and self.buckets > 0):
            raise ValueError(
                f"it has n-grams of {self.shortest} to {self.longest} characters "
                f"in {self.buckets:,} buckets"
            )

    @property
    def lengths(self) -> Lengths:
        return self.shortest, self.longest

    def rows_of(self, hashes: np.ndarray) -> np.ndarray:
        return (hashes & FASTTEXT_MASK) % self.buckets  # type: ignore[no-any-return]

    def weighted_rows(self, word: str) -> tuple[np.ndarray, np.ndarray]:
        try:
            rows = self.rows_of(hashes_of(word.encode(self.encoding), *self.lengths))
        except UnicodeEncodeError:  # the training text cannot have held such a word
            rows = np.empty(0, np.int64)
        return rows, np.full(len(rows), 1 / max(len(rows), 1), np.float32)

    def to_record(self) -> Record:
        return Record("hashed-ngrams", asdict(self))


@dataclass(frozen=True, eq=False)
class Subwords:
    """The vectors of character n-grams. `ngrams` says which rows of `matrix` make up a word."""

    ngrams: FittedNgrams | HashedNgrams
    matrix: Matrix

    def __post_init__(self) -> None:
        if isinstance(self.ngrams, HashedNgrams) and len(self.matrix) != self.ngrams.buckets:
            raise ValueError(f"{self.ngrams.buckets:,} buckets have {len(self.matrix):,} vectors")

    def compose(self, word: str) -> np.ndarray | None:
        """None if the word has no n-gram with a vector."""
        if len(word) > MAX_WORD:
            return None
        rows, weights = self.ngrams.weighted_rows(word)
        if not len(rows):
            return None
        with interpreting("the n-grams' vectors"), np.errstate(all="ignore"):
            vector: np.ndarray = weights @ self.matrix[rows]
        if not np.isfinite(vector).all():  # other tools' files are mapped unread
            raise WordvaneError(
                f"an n-gram of {word!r:.40} holds NaN or an infinity; the model's file is damaged"
            )
        return vector

    def to_record(self) -> Record:
        return with_matrix(
            Record("subwords", parts={"ngrams": self.ngrams.to_record()}), self.matrix
        )

    @classmethod
    def from_record(cls, record: Record) -> Self:
        stored = record.parts["ngrams"]
        kind = {"fitted-ngrams": FittedNgrams, "hashed-ngrams": HashedNgrams}[stored.kind]
        return cls(kind(**stored.values, **stored.arrays), matrix_of(record))

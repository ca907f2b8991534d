"""A word's character n-grams, and the vector that they give it."""

from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.storage.container import Record

# FNV-1a, with 63 bits kept so that n-grams stay apart. The low 32 are fastText's hash.
HASH_START, HASH_PRIME, HASH_MASK = 2166136261, 16777619, (1 << 63) - 1
FASTTEXT_MASK = (1 << 32) - 1
MAX_LENGTH = 50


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
                    hashes[count] = value
                    count += 1
    return count


def hashes_of(word: bytes, shortest: int, longest: int) -> np.ndarray:
    hashes = [0] * ((len(word) + 2) * longest)
    return np.array(hashes[: hash_ngrams(b"<%b>" % word, shortest, longest, hashes)], np.int64)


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

    def __len__(self) -> int:
        return self.buckets

    @property
    def lengths(self) -> tuple[int, int]:
        return self.shortest, self.longest

    def rows_of(self, hashes: np.ndarray) -> np.ndarray:
        return (hashes & FASTTEXT_MASK) % self.buckets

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

    ngrams: HashedNgrams
    matrix: np.ndarray

    def __post_init__(self) -> None:
        if len(self.matrix) != len(self.ngrams):
            raise ValueError(f"{len(self.ngrams):,} n-grams have {len(self.matrix):,} vectors")

    def compose(self, word: str) -> np.ndarray | None:
        """None if the word has no n-gram with a vector."""
        rows, weights = self.ngrams.weighted_rows(word)
        if not len(rows):
            return None
        with np.errstate(all="ignore"):
            vector: np.ndarray = weights @ self.matrix[rows]
        if not np.isfinite(vector).all():  # other tools' files are mapped unread
            raise WordvaneError(
                f"an n-gram of {word!r:.40} holds NaN or an infinity; the model's file is damaged"
            )
        return vector

    def to_record(self) -> Record:
        return Record("subwords", {}, {"matrix": self.matrix}, {"ngrams": self.ngrams.to_record()})

    @classmethod
    def from_record(cls, record: Record) -> Self:
        return cls(HashedNgrams(**record.parts["ngrams"].values), record.arrays["matrix"])

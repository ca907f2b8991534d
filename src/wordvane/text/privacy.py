"""What a saved model keeps about tokens outside its vocabulary: salted hashes, or nothing."""

import dataclasses
import functools
import hashlib
from collections.abc import Container, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from wordvane.storage.keys import Key, KeyTable, encode_key
from wordvane.text.phrases import Phrases
from wordvane.text.tokenize.unspaced import is_common_word

if TYPE_CHECKING:
    from wordvane.text.tokenize.tokenizer import Tokenizer

MAX_RARE_WORDS = 200_000


def _short_hashes(words: KeyTable, salt: str) -> np.ndarray:
    salted, digests = hashlib.blake2s(salt.encode(), digest_size=4), []
    for key in words.encoded():
        hasher = salted.copy()
        hasher.update(key)
        digests.append(hasher.digest())
    return np.frombuffer(b"".join(digests), "<u4")


@functools.lru_cache(1 << 16)
def _long_hash(word: Key, salt: str) -> str:
    return hashlib.blake2s(salt.encode() + encode_key(word), digest_size=8).hexdigest()


def _salt(hidden: bytes) -> str:
    """Differs from model to model, yet the same text gives the same file."""
    return hashlib.blake2s(hidden, digest_size=8).hexdigest()


@dataclass(frozen=True, eq=False)
class RareWords:
    """The counts of the commonest words that were left out, in the order of their 32-bit hashes."""

    salt: str
    hashes: np.ndarray
    counts: np.ndarray

    def counts_of(self, words: KeyTable) -> np.ndarray:
        """0 for a word that is not remembered."""
        if not len(self.hashes):
            return np.zeros(len(words), np.int64)
        wanted = _short_hashes(words, self.salt)
        rows = self.hashes.searchsorted(wanted) % len(self.hashes)
        return np.where(self.hashes[rows] == wanted, self.counts[rows], 0)

    def updated(self, words: KeyTable, counts: np.ndarray) -> Self:
        """With new counts for some words; 0 forgets one."""
        salt = self.salt if len(self.hashes) else _salt(words.data.tobytes())
        hashes = np.concatenate([_short_hashes(words, salt), self.hashes])
        hashes, first = np.unique(hashes, return_index=True)
        counts = np.concatenate([counts, self.counts])[first]
        kept = np.argsort(-counts, kind="stable")[: min(MAX_RARE_WORDS, np.count_nonzero(counts))]
        kept.sort()
        return type(self)(salt, hashes[kept], counts[kept])


NO_RARE_WORDS = RareWords("", np.empty(0, np.uint32), np.empty(0, np.int64))


@dataclass(frozen=True)
class HashedWords:
    """A set that can be asked and not listed. At 64 bits, no other word is taken for a member."""

    salt: str
    hashes: frozenset[str]

    @classmethod
    def of(cls, words: "frozenset[Key] | HashedWords") -> "HashedWords":
        if isinstance(words, HashedWords):
            return words
        return cls(_salt(b"\0".join(sorted(map(encode_key, words)))), frozenset()) | words

    def as_json(self) -> dict[str, Any]:
        return {"salt": self.salt, "hashes": sorted(self.hashes)}

    def __or__(self, words: Iterable[Key]) -> Self:
        return type(self)(self.salt, self.hashes | {_long_hash(word, self.salt) for word in words})

    def __contains__(self, word: Key) -> bool:
        return _long_hash(word, self.salt) in self.hashes

    def __len__(self) -> int:
        return len(self.hashes)


def trimmed(tokenizer: "Tokenizer", words: Container[Key]) -> "Tokenizer":
    """Without the phrases and terms that are neither one of some words nor a part of one."""
    # Remembered, since a pool pickles its model again for each task.
    last = vars(tokenizer).get("_trimmed")
    if last is None or last[0] is not words:
        last = vars(tokenizer)["_trimmed"] = words, _trimmed(tokenizer, words)
    return last[1]


def _trimmed(tokenizer: "Tokenizer", words: Container[Key]) -> "Tokenizer":
    parts: set[Key] = set()

    def is_shown(word: Key) -> bool:
        return word in parts or word in words

    passes: list[Phrases] = []
    for phrases in reversed(tokenizer.phrases):
        kept = [phrase for phrase in phrases if is_shown(phrase.text)]
        spelt = [phrase.words for phrase in kept]
        parts.update(*spelt)
        connectors = phrases.connectors & parts
        if (len(kept), connectors) != (len(phrases), phrases.connectors):
            counts, scores = (each.count for each in kept), (each.score for each in kept)
            phrases = Phrases.from_words(spelt, counts, scores, phrases.delimiter, connectors)
        passes.insert(0, phrases)
    terms = (term for term in tokenizer.user_words if is_shown(tokenizer.fold(term)))
    # A low frequency is how users have jieba split one of its own words, which are no secret.
    frequencies = (
        (term, frequency)
        for term, frequency in tokenizer.user_frequencies
        if not term or is_shown(tokenizer.fold(term)) or is_common_word(term)
    )
    return dataclasses.replace(
        tokenizer,
        user_frequencies=frozenset(frequencies),
        phrases=tuple(passes),
        user_words=frozenset(terms),
        cased_words=frozenset(filter(is_shown, tokenizer.cased_words)),
    )

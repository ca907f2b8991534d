"""Which words have which n-grams: the sparse design matrix of the fit."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.parallel import in_order, spans
from wordvane.storage.keys import INTEGER_MARK, KeyTable
from wordvane.vectors.subwords.kernels import Ragged, hash_words
from wordvane.vectors.subwords.ngrams import MAX_WORD, Lengths, lengths_for

MAX_NGRAMS = 2_000_000
BLOCK_WORDS = 1 << 14


class Design(NamedTuple):
    """N-grams that occur in just the same words would get the same vector, so they share a row."""

    hashes: np.ndarray
    """The n-grams, in rising order."""
    rows: np.ndarray
    """The row of each."""
    of_words: Ragged
    """Each word's distinct rows."""


def design_of(words: KeyTable, lengths: Lengths | None, threads: int) -> Design:
    blocks = list(in_order(lambda some: _hashed(some, lengths), _blocks(words), threads))
    hashes = _commonest(np.concatenate([block.items for block in blocks]))
    if not len(hashes):
        raise WordvaneError("no word is as long as the shortest n-gram; allow shorter ones")
    blocks = list(in_order(lambda block: _numbered(block, hashes), blocks, threads))
    # Each word draws a number, and the sum over an n-gram's words stands for that set of words.
    random, signatures = np.random.default_rng(0), np.zeros(len(hashes), np.int64)
    for starts, ngrams in blocks:
        drawn = random.integers(1 << 63, size=len(starts) - 1)
        np.add.at(signatures, ngrams, drawn.repeat(np.diff(starts)))
    _, firsts, rows = np.unique(signatures, return_index=True, return_inverse=True)
    row_if_first = np.full(len(hashes), -1, np.int32)
    row_if_first[firsts] = np.arange(len(firsts))
    sizes, listed = [np.zeros(1, np.int64)], []
    for starts, ngrams in blocks:
        is_first = (found := row_if_first[ngrams]) >= 0
        sizes.append(np.diff(np.flatnonzero(is_first).searchsorted(starts)))
        listed.append(found[is_first])
    of_words = Ragged(np.concatenate(sizes).cumsum(), np.concatenate(listed))
    return Design(hashes, rows.astype(np.int32), of_words)


def _blocks(words: KeyTable) -> Iterator[list[bytes]]:
    for span in spans(len(words), BLOCK_WORDS):
        yield KeyTable(words.data[words.offsets[span.start] : words.offsets[span.stop]]).encoded()


def _hashed(words: list[bytes], lengths: Lengths | None) -> Ragged:
    each = [
        (0, 0) if word[:1] == INTEGER_MARK or len(word) > MAX_WORD else lengths or lengths_for(word)
        for word in words
    ]
    return hash_words(words, np.array(each))


def _commonest(hashes: np.ndarray) -> np.ndarray:
    """The distinct hashes; of too many, the most frequent. Sorts them in place."""
    hashes.sort()
    is_first = np.ones(len(hashes), bool)
    np.not_equal(hashes[1:], hashes[:-1], out=is_first[1:])
    firsts = np.flatnonzero(is_first)
    if len(firsts) > MAX_NGRAMS:
        counts = np.diff(firsts, append=len(hashes))
        firsts = np.sort(firsts[counts.argpartition(-MAX_NGRAMS)[-MAX_NGRAMS:]])
    return hashes[firsts]


def _numbered(block: Ragged, known: np.ndarray) -> Ragged:
    """Each word's distinct n-grams among the `known`, by their places there."""
    order = block.items.argsort()  # a search in order stays in the cache
    hashes, words = block.items[order], np.arange(len(block.starts))
    places = known.searchsorted(hashes).clip(max=len(known) - 1)
    owners = words[:-1].repeat(np.diff(block.starts))[order]
    pairs = np.sort((owners << 32 | places)[known[places] == hashes])
    pairs = pairs[np.diff(pairs, prepend=-1) > 0]
    return Ragged(pairs.searchsorted(words << 32), pairs.astype(np.int32))

"""Restricting a back-off model to some of its words."""

from collections.abc import Iterator

import numpy as np

from wordvane.lm.backoff.building import Ngrams, Table
from wordvane.lm.backoff.normalising import masses, normalised_trie
from wordvane.lm.backoff.trie import Trie
from wordvane.lm.markers import UNKNOWN


def restricted(trie: Trie, is_kept: np.ndarray) -> Trie:
    """The n-grams whose words are all kept, each with the probability that it had.

    The unigram `<unk>` takes the other words' share, and back-offs make each history sum to 1.
    """
    ids = np.where(is_kept, is_kept.cumsum() - 1, -1).astype(np.int32)
    unigrams = trie.level(1)
    probabilities = unigrams.probabilities[is_kept]
    shares = masses(unigrams.probabilities, unigrams.words)
    if lost := shares[~is_kept].sum():
        probabilities[UNKNOWN] = np.log10(shares[UNKNOWN] + lost)

    def kept(order: int) -> Iterator[Ngrams]:
        for block in trie.blocks(order):
            ngrams = ids[block.ngrams]
            if len(rows := np.flatnonzero(ngrams.min(axis=1) >= 0)):
                yield Ngrams(ngrams[rows], block.level.probabilities[rows])

    first = Table(len(probabilities), [Ngrams(ids[is_kept, np.newaxis], probabilities)])
    others = (Table(count, kept(order)) for order, count in enumerate(trie.counts[1:], 2))
    return normalised_trie(len(probabilities), [first, *others])

"""One back-off model in place of a mix of several."""

from collections.abc import Sequence

import numpy as np

from wordvane.lm.backoff.building import Ngrams, Table
from wordvane.lm.backoff.normalising import normalised_trie
from wordvane.lm.backoff.trie import Trie, score_last_words
from wordvane.lm.markers import START
from wordvane.lm.vocabulary import ScoreStream
from wordvane.parallel import in_order


def merged(parts: Sequence[tuple[Trie, np.ndarray]], mix: ScoreStream) -> Trie:
    """Every n-gram of any part, with the mix's own probability. Backing off approximates the rest.

    Each part comes with the mix's id for each of its own words.
    """

    def scored(ids: np.ndarray) -> Ngrams:
        probabilities = score_last_words(mix, ids)
        if ids.shape[1] == 1:
            probabilities[ids[:, 0] == START] = 0
        return Ngrams(ids, probabilities)

    def table(order: int) -> Table:
        having = [(trie, ids) for trie, ids in parts if order <= len(trie.counts)]
        blocks = (ids[block.ngrams] for trie, ids in having for block in trie.blocks(order))
        return Table(sum(trie.counts[order - 1] for trie, _ in having), in_order(scored, blocks))

    words = 1 + max(int(ids.max()) for _, ids in parts)
    orders = max(len(trie.counts) for trie, _ in parts)
    return normalised_trie(words, [table(order) for order in range(1, orders + 1)])

"""Looking up n-grams without their first words, in a trie that may be larger than memory."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from wordvane.lm.backoff.building import Ngrams, Table, by_word
from wordvane.lm.backoff.trie import Trie, score_last_words
from wordvane.lm.markers import START
from wordvane.parallel import in_order
from wordvane.progress import Bar
from wordvane.storage.scratch import Scratch


class Suffixes(NamedTuple):
    ngrams: Ngrams
    places: np.ndarray
    """Where each n-gram's suffix is in its level, or -1."""
    probabilities: np.ndarray
    """Of each last word after the others of the suffix."""


def with_suffixes(
    scratch: Scratch, trie: Trie, order: int, table: Table, bar: Bar
) -> Iterator[Suffixes]:
    """A table's n-grams. If the trie is mapped, they come stably sorted by second word, so that it
    is read from end to end.
    """

    def look_up(ngrams: Ngrams) -> Suffixes:
        suffixes = ngrams.ids[:, 1:]
        places = trie.find(suffixes)
        probabilities = trie.levels[order - 2].probabilities_at(places)
        others = np.flatnonzero((places < 0) | (suffixes[:, -1] == START))
        probabilities[others] = score_last_words(trie.score, suffixes[others])
        return Suffixes(ngrams, places, probabilities)

    blocks = by_word(scratch, order, table, 1, bar, is_sorted=trie.mapped_bytes > 0)
    for suffixes in in_order(look_up, blocks):
        yield suffixes
        trie.release_pages()

"""A language model that looks its n-grams up, and backs off to shorter ones."""

import functools
import logging
from typing import Any, Self

import numpy as np

from wordvane.lm.backoff.scorer import TrieScorer
from wordvane.lm.backoff.trie import Trie, from_log10
from wordvane.lm.markers import MARKERS, NO_CONTEXT, START
from wordvane.lm.model import LanguageModel
from wordvane.lm.vocabulary import MarkedVocabulary
from wordvane.lm.word_lists import listed_words
from wordvane.settings.language_model import StorageOptions
from wordvane.storage.container import Record, require_intact
from wordvane.storage.files import Location
from wordvane.storage.keys import KeyTable
from wordvane.storage.pickling import Stored
from wordvane.text.privacy import trimmed

log = logging.getLogger(__name__)


class BackoffModel(LanguageModel, Stored):
    """A count model, an ARPA file, or what pruning or merging made of them."""

    def __init__(self, vocabulary: MarkedVocabulary, trie: Trie, details: dict[str, Any]) -> None:
        if trie.counts[0] != len(vocabulary):
            raise ValueError("its unigrams do not match its vocabulary")
        super().__init__(vocabulary, len(trie.counts))
        self.trie = trie
        self.details = details

    def score_stream(self, stream: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.trie.score(stream)

    def distribution(self, history: np.ndarray) -> np.ndarray:
        """The rule of `search.back_off` for every word at once, as products of probabilities."""
        probabilities = self._unigram_probabilities.copy()
        ids = history[history != NO_CONTEXT]
        for length in range(1, min(len(ids) + 1, self.order)):
            node = self.trie.find(ids[np.newaxis, -length:]).item()
            if node >= 0:
                level = self.trie.level(length + 1, slice(node, node + 1))
                probabilities *= from_log10(level.backoffs)
                probabilities[level.words] = from_log10(level.probabilities)
        probabilities[START] = 0
        return probabilities

    @functools.cached_property
    def scorer(self) -> TrieScorer:
        return TrieScorer(self.vocabulary, self.trie)

    def as_backoff(self) -> Self:
        require_intact(self.trie.to_record())  # its table is about to be copied or written out
        return self

    def pruned(self, threshold: float | None, size: int | None) -> Self:
        from wordvane.lm.backoff.pruning import prune

        return self._made_smaller(self.vocabulary, prune(self.trie, threshold, size))

    def restricted(self, words: Any) -> Self:
        from wordvane.lm.backoff.restricting import restricted

        tokenizer = self.vocabulary.tokenizer
        ids = self.vocabulary.find_all(
            KeyTable.from_keys(listed_words(words, tokenizer, self.words))
        )
        if lacking := np.count_nonzero(ids < 0):
            log.info(f"The model lacks {lacking:,} of the vocabulary's words; they stay unknown.")
        is_kept = np.arange(len(self.words)) < len(MARKERS)
        is_kept[ids[ids >= 0]] = True
        kept = self.words.take(np.flatnonzero(is_kept))
        vocabulary = MarkedVocabulary(kept, trimmed(tokenizer, kept))
        return self._made_smaller(vocabulary, restricted(self.trie, is_kept))

    def quantised(self, bits: int) -> Self:
        from wordvane.lm.backoff.quantising import quantised

        StorageOptions(bits=bits)
        trie = self.as_backoff().trie
        if trie.bits and trie.bits <= bits:  # more bits would bring nothing back
            return self
        return type(self)(self.vocabulary, quantised(trie, bits), self.details)

    def write_arpa(self, path: Location) -> None:
        from wordvane.lm.arpa.write import write_arpa

        write_arpa(path, self.vocabulary, self.trie)

    def to_record(self) -> Record:
        parts = {"vocabulary": self.vocabulary.to_record(), "trie": self.trie.to_record()}
        return Record("backoff-language-model", {"details": self.details}, parts=parts)

    @classmethod
    def from_record(cls, record: Record) -> Self:
        vocabulary = MarkedVocabulary.from_record(record.parts["vocabulary"])
        return cls(vocabulary, Trie.from_record(record.parts["trie"]), record.values["details"])

    def _made_smaller(self, vocabulary: MarkedVocabulary, trie: Trie) -> Self:
        model = type(self)(vocabulary, trie, self.details | {"pruned_from": self.trie.counts})
        return model.quantised(self.trie.bits) if self.trie.bits else model

    def _details(self) -> dict[str, Any]:
        bits = self.trie.bits
        return {"ngrams": self.trie.counts} | self.details | ({"bits": bits} if bits else {})

    @functools.cached_property
    def _unigram_probabilities(self) -> np.ndarray:
        return from_log10(self.trie.level(1).probabilities)

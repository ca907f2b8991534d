"""The plan of each epoch: the corpus's chunks, their order and their random draws."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np

from wordvane.errors import NothingToLearnError, WordvaneError
from wordvane.network.windows import (
    STREAMS,
    Text,
    examples_per_token,
    keep_probabilities,
    type_table,
)
from wordvane.settings.training import MAX_WINDOW, ChosenSettings
from wordvane.text.corpus import SENTENCE_END, Corpus
from wordvane.text.vocabulary import Vocabulary

LONGEST_PIECE = 2500
WIDE_WINDOW = 16  # beyond this, it pays to find out whether any sentence is that long
FEWEST_CHUNKS = 32  # so that even a small corpus sees the rate fall
MOST_OPERATIONS = 2e9  # in one chunk, so that Ctrl-C is heard
MEASURED_PER_EPOCH = 40_000  # gives the mean loss to about half a percent


@dataclass(frozen=True, eq=False)
class TrainingData:
    """A corpus in the terms of a vocabulary."""

    corpus: Corpus
    rows: np.ndarray
    """Each type's word, or -1."""
    counts: np.ndarray
    """How often each word occurs in this corpus."""
    keep: np.ndarray
    """Each word's chance of passing subsampling."""

    @classmethod
    def of(cls, corpus: Corpus, vocabulary: Vocabulary, subsample: float) -> Self:
        rows, keep = vocabulary.rows_of(corpus), keep_probabilities(vocabulary.counts, subsample)
        return cls(corpus, rows, _word_counts(corpus, rows, len(vocabulary)), keep)

    @property
    def kept(self) -> np.ndarray:
        return self.counts * self.keep  # type: ignore[no-any-return]


@dataclass(frozen=True, eq=False)
class EpochPlan:
    text: Text
    kept: np.ndarray
    """How often each word is expected in one epoch, after subsampling."""
    seed: tuple[int, ...]

    @classmethod
    def through(
        cls,
        corpus: Corpus,
        rows: np.ndarray,
        keep: np.ndarray,
        settings: ChosenSettings,
        widest: int,
        earlier_epochs: int = 0,
    ) -> Self:
        """`rows` gives each type's word; `widest` is the architecture's."""
        window, reach = _window_and_reach(corpus, settings.window)
        num_skips = settings.num_skips or 0
        operations = 6 * settings.dim * 2 * reach * max(settings.negatives + 1, 20)
        if settings.loss == "softmax":
            operations = 6 * settings.dim * len(keep) // 10  # BLAS is that much quicker
        piece = min(
            LONGEST_PIECE // examples_per_token(reach, num_skips, widest),
            len(corpus.ids) // (STREAMS * FEWEST_CHUNKS),
            int(MOST_OPERATIONS / (STREAMS * operations)),
        )
        is_fixed = settings.fixed_window or settings.window == "sentence"
        types = type_table(rows, keep)
        text = Text(corpus.ids, types, window, reach, is_fixed, num_skips, widest, 0, 0)
        kept = _word_counts(corpus, rows, len(keep)) * keep
        return cls(text, kept, (settings.seed, earlier_epochs)).with_piece(piece)

    def with_piece(self, piece: int) -> Self:
        """The same course in chunks of another size."""
        piece = max(piece, 1)
        chunks = -(-len(self.text.ids) // (STREAMS * piece))
        return replace(self, text=self.text._replace(piece=piece, chunks=chunks))

    @cached_property
    def measure_every(self) -> int:
        return max(1, int(self.kept.sum()) // MEASURED_PER_EPOCH)

    def draws(self, epoch: int) -> tuple[int, np.ndarray]:
        """An epoch's seed, and the order of its chunks. Shuffling them gains a point or more."""
        if epoch not in self._drawn:
            random = np.random.default_rng([*self.seed, epoch])
            self._drawn.clear()
            self._drawn[epoch] = int(random.integers(1 << 62)), random.permutation(self.text.chunks)
        return self._drawn[epoch]

    @cached_property
    def _drawn(self) -> dict[int, tuple[int, np.ndarray]]:
        return {}


def _word_counts(corpus: Corpus, rows: np.ndarray, words: int) -> np.ndarray:
    """How often each word of a vocabulary occurs in a corpus."""
    counts = np.zeros(words, np.int64)
    counts[rows[rows >= 0]] = corpus.counts[rows >= 0]
    return counts


def require_pairs(corpus: Corpus, rows: np.ndarray, role: str) -> None:
    """Refuses text in which no sentence has two known words, since it would teach nothing."""
    if any(corpus.measured(_has_pair, rows)):
        return
    raise NothingToLearnError(
        f"no sentence of {role} has two words of the vocabulary ({corpus.sentences:,} sentences, "
        f"{corpus.tokens:,} tokens, tokenizer {corpus.tokenizer.name}); "
        "put a whole sentence on each line, and check the tokenizer and min_count"
    )


def _has_pair(corpus: Corpus, rows: np.ndarray) -> bool:
    for block in corpus.blocks():
        is_word = block != SENTENCE_END
        in_order = is_word[~is_word | (rows[block] >= 0)]
        if (in_order[:-1] & in_order[1:]).any():
            return True
    return False


def sentence_lengths(corpus: Corpus) -> Counter[int]:
    """How many sentences have each number of tokens."""
    return sum(corpus.measured(_sentence_lengths), Counter())


def _sentence_lengths(corpus: Corpus) -> Counter[int]:
    sentences: Counter[int] = Counter()
    for block in corpus.blocks():
        lengths = np.diff(np.flatnonzero(block == SENTENCE_END), prepend=-1) - 1
        found, counts = np.unique(lengths, return_counts=True)
        sentences.update(dict(zip(found.tolist(), counts.tolist(), strict=True)))
    return sentences


def _window_and_reach(corpus: Corpus, window: int | Literal["sentence"]) -> tuple[int, int]:
    """`Text.window` and `Text.reach`."""
    if window != "sentence" and window <= WIDE_WINDOW:
        return window, window
    longest = max(sentence_lengths(corpus))
    reach = max(longest - 1, 1)
    if window != "sentence":
        return window, min(window, reach)
    if longest > MAX_WINDOW:
        raise WordvaneError(
            f"a sentence has {longest:,} tokens, and a window of whole sentences allows "
            f"{MAX_WINDOW:,}; give window a number"
        )
    return reach, reach

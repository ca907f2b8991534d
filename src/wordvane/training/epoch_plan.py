"""The plan of each epoch: the corpus's chunks, their order and their random draws."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np

from wordvane.errors import NothingToLearnError, WordvaneError
from wordvane.network.windows import (
    STREAMS,
    ChunkedText,
    examples_per_token,
    keep_probabilities,
    type_table,
)
from wordvane.settings.training import MAX_WINDOW, ChosenSettings
from wordvane.text.corpus import SENTENCE_END, Corpus
from wordvane.text.vocabulary import Vocabulary

LONGEST_SEGMENT = 2500
LONGEST_RUN = 32  # a step's hidden rows should stay in the cache
FEWEST_RUNS = 10_000  # in an epoch of CBOW
# How far a step may move a hidden row, in units of its own error, through the words that it shares
# with other examples: by chance, and because windows overlap. Beyond these, the loss rose.
MOST_BY_CHANCE, MOST_BY_OVERLAP = 0.1, 1.0
WIDE_WINDOW = 16  # beyond this, it pays to find out whether any sentence is that long
FEWEST_CHUNKS = 32  # so that even a small corpus sees the rate fall
MOST_OPERATIONS = 2e9  # in one chunk, so that Ctrl-C is heard
MEASURED_PER_EPOCH = 40_000  # gives the mean loss to about half a percent


@dataclass(frozen=True, eq=False)
class TrainingData:
    """A corpus in the terms of a vocabulary."""

    corpus: Corpus
    word_ids: np.ndarray
    """Each type's word id, or -1."""
    counts: np.ndarray
    """How often each word occurs in this corpus."""
    keep: np.ndarray
    """Each word's probability of passing subsampling."""

    @classmethod
    def of(cls, corpus: Corpus, vocabulary: Vocabulary, subsample: float) -> Self:
        word_ids, counts = vocabulary.ids_of(corpus), np.zeros(len(vocabulary), np.int64)
        counts[word_ids[word_ids >= 0]] = corpus.counts[word_ids >= 0]
        return cls(corpus, word_ids, counts, keep_probabilities(vocabulary.counts, subsample))

    @property
    def kept(self) -> np.ndarray:
        """How often each word is expected in one epoch, after subsampling."""
        return self.counts * self.keep  # type: ignore[no-any-return]

    def require_pairs(self, role: str) -> None:
        """Refuses text in which no sentence has two known words, since it would teach nothing."""
        corpus = self.corpus
        if not any(corpus.measured(_has_pair, self.word_ids)):
            raise NothingToLearnError(
                f"no sentence of {role} has two words of the vocabulary ({corpus.sentences:,} "
                f"sentences, {corpus.tokens:,} tokens, tokenizer {corpus.tokenizer.name}); "
                "put a whole sentence on each line, and check the tokenizer and min_count"
            )


@dataclass(frozen=True, eq=False)
class EpochPlan:
    text: ChunkedText
    kept: np.ndarray
    """`TrainingData.kept`."""
    seed: tuple[int, ...]

    @classmethod
    def of(
        cls, data: TrainingData, settings: ChosenSettings, max_context: int, earlier_epochs: int = 0
    ) -> Self:
        """`max_context` is the architecture's."""
        ids, num_skips = data.corpus.ids, settings.num_skips or 0
        window, max_distance = _window_and_max_distance(data.corpus, settings.window)
        operations = 6 * settings.dim * 2 * max_distance * max(settings.negatives + 1, 20)
        if settings.loss == "softmax":
            operations = 6 * settings.dim * len(data.keep) // 10  # BLAS is that much quicker
        length = min(
            LONGEST_SEGMENT // examples_per_token(max_distance, num_skips, max_context),
            len(ids) // (STREAMS * FEWEST_CHUNKS),
            int(MOST_OPERATIONS / (STREAMS * operations)),
        )
        is_fixed = settings.fixed_window or settings.window == "sentence"
        types = type_table(data.word_ids, data.keep)
        windows = window, max_distance, is_fixed, num_skips, max_context
        text = ChunkedText(ids, types, *windows, LONGEST_RUN, 0, 0)
        if settings.architecture == "cbow":
            run_length = _run_length(settings, text.mean_context, len(ids), data.kept)
            text = text._replace(run_length=run_length)
        return cls(text, data.kept, (settings.seed, earlier_epochs)).with_segment_length(length)

    def with_segment_length(self, length: int) -> Self:
        """The same plan in chunks of another size."""
        length = max(length, 1)
        chunks = -(-len(self.text.ids) // (STREAMS * length))
        return replace(self, text=self.text._replace(segment_length=length, chunks=chunks))

    @property
    def frequencies(self) -> np.ndarray:
        """Each word's relative frequency after subsampling."""
        return self.kept / self.kept.sum()  # type: ignore[no-any-return]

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


def _run_length(settings: ChosenSettings, context: int, ids: int, kept: np.ndarray) -> int:
    """CBOW's input rows stand still during a run, and the changes of its centres then add up.

    That slows early learning, which a small corpus cannot spare, and overshoots at a high rate or
    with a tiny vocabulary.
    """
    rate = settings.learning_rate * (context if settings.combine == "sum" else 1)
    by_chance = int(MOST_BY_CHANCE / max(rate * context * collisions(kept), 1e-9))
    length = min(LONGEST_RUN, ids // FEWEST_RUNS, by_chance)
    if rate * context > MOST_BY_OVERLAP:
        length = min(length, int(MOST_BY_OVERLAP / rate))
    return max(length, 1)


def collisions(counts: np.ndarray) -> float:
    """The probability that two tokens are the same word."""
    return float(np.square(counts / max(counts.sum(), 1)).sum())


def _has_pair(corpus: Corpus, word_ids: np.ndarray) -> bool:
    for block in corpus.blocks():
        is_word = block != SENTENCE_END
        in_order = is_word[~is_word | (word_ids[block] >= 0)]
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


def _window_and_max_distance(corpus: Corpus, window: int | Literal["sentence"]) -> tuple[int, int]:
    """`ChunkedText.window` and `ChunkedText.max_distance`."""
    if window != "sentence" and window <= WIDE_WINDOW:
        return window, window
    longest = max(sentence_lengths(corpus))
    max_distance = max(longest - 1, 1)
    if window != "sentence":
        return window, min(window, max_distance)
    if longest > MAX_WINDOW:
        raise WordvaneError(
            f"a sentence has {longest:,} tokens, and a window of whole sentences allows "
            f"{MAX_WINDOW:,}; give window a number"
        )
    return max_distance, max_distance

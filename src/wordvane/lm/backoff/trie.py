"""The table of a back-off model's n-grams, which is used straight from a mapped file."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, Self

import numpy as np

from wordvane.jit.compile import kernel
from wordvane.jit.memory import copy_items, peek, poke
from wordvane.lm.backoff import search, version_1
from wordvane.lm.backoff.level import Level, PackedLevel
from wordvane.lm.markers import NO_CONTEXT, START
from wordvane.lm.vocabulary import ScoreStream
from wordvane.parallel import spans, weighted_spans
from wordvane.settings.language_model import MAX_ORDER
from wordvane.storage.container import Record
from wordvane.storage.pickling import Stored

NGRAMS_PER_BLOCK = 1 << 16


class NgramBlock(NamedTuple):
    """The n-grams of a run of histories."""

    level: Level
    ngrams: np.ndarray
    """A row of word ids for each."""
    histories: slice
    """Where the histories are in the order below."""
    places: slice
    """Where the n-grams are in their own."""


class Trie(Stored):
    """A level for each order. Kernels reach their arrays through the addresses in `layout`."""

    def __init__(self, levels: Iterable[PackedLevel]) -> None:
        self.levels = tuple(levels)
        self.counts = [level.count for level in self.levels]
        """How many n-grams each order has."""
        expected = [(histories, self.counts[0]) for histories in [1, *self.counts[:-1]]]
        found = [(level.histories, level.vocabulary_size) for level in self.levels]
        if len(self.levels) > MAX_ORDER or found != expected or not self.levels[0].is_exact:
            raise ValueError("its orders do not match one another")
        self.layout = np.stack([level.layout for level in self.levels])

    @classmethod
    def from_record(cls, record: Record) -> Self:
        if record.arrays:
            return cls(version_1.levels_of(record))
        parts = (record.parts[str(order)] for order in range(1, len(record.parts) + 1))
        return cls(map(PackedLevel.from_record, parts))

    def to_record(self) -> Record:
        parts = {str(order): level.to_record() for order, level in enumerate(self.levels, 1)}
        return Record("trie", parts=parts)

    @property
    def bits(self) -> int | None:
        """The size of a weight, if they are quantised."""
        return None if self.levels[-1].is_exact else self.levels[-1].bits

    @property
    def mapped_bytes(self) -> int:
        return sum(array.nbytes for level in self.levels for array in level.mapped_arrays.values())

    def level(self, order: int, histories: slice = slice(None)) -> Level:
        """The n-grams of one order; or those of a run of its histories, as if they were all."""
        packed = self.levels[order - 1]
        return packed.read(*packed.read_histories(slice(*histories.indices(packed.histories)[:2])))

    def blocks(self, order: int, size: int = NGRAMS_PER_BLOCK) -> Iterator[NgramBlock]:
        """An order from end to end. A block has at most `size` n-grams, or else one history."""
        packed = self.levels[order - 1]
        shorter = (
            ((block.ngrams, block.places) for block in self.blocks(order - 1, size))
            if order > 1
            else [(np.empty((1, 0), np.int32), slice(0, 1))]
        )
        for prefixes, histories in shorter:
            starts, backoffs = packed.read_histories(histories)
            for run in weighted_spans(starts, size):
                level = packed.read(starts[run.start : run.stop + 1], backoffs[run])
                ngrams = np.empty((len(level.words), order), np.int32)
                _spell(prefixes[run], level.starts, level.words, ngrams)
                own = slice(histories.start + run.start, histories.start + run.stop)
                yield NgramBlock(level, ngrams, own, slice(*starts[[run.start, run.stop]].tolist()))
                packed.release_pages()

    def find(self, ngrams: np.ndarray) -> np.ndarray:
        """The place of each n-gram of a matrix in its level, or -1."""
        nodes = np.empty(len(ngrams), np.int64)
        search.find_ngrams(self.layout, ngrams.astype(np.int32, order="C"), nodes)
        return nodes

    def score(self, stream: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scores, orders = np.empty(len(stream), np.float32), np.empty(len(stream), np.uint8)
        search.score_stream(self.layout, stream, scores, orders)
        return scores, orders

    def release_pages(self) -> None:
        for level in self.levels:
            level.release_pages()


@kernel
def _spell(
    histories: np.ndarray, starts: np.ndarray, words: np.ndarray, ngrams: np.ndarray
) -> None:
    order, at = ngrams.shape[1], 0
    for history in range(len(histories)):
        while at < peek(starts, history + 1):
            copy_items(ngrams, at * order, histories, history * (order - 1), order - 1)
            poke(ngrams, at * order + order - 1, peek(words, at))
            at += 1


def score_last_words(score_stream: ScoreStream, ngrams: np.ndarray) -> np.ndarray:
    """The log probability of each n-gram's last word after its others."""
    last = np.empty(len(ngrams), np.float32)
    for span in spans(len(ngrams), NGRAMS_PER_BLOCK):
        fragments = np.pad(ngrams[span], ((0, 0), (1, 0)), constant_values=NO_CONTEXT)
        scores = score_stream(fragments.ravel())[0].reshape(fragments.shape)[:, -1]
        last[span] = np.where(fragments[:, -1] == START, -np.inf, scores)
    return last


def from_log10(logarithms: np.ndarray) -> np.ndarray:
    return np.exp(logarithms.astype(np.float64) * np.log(10))  # type: ignore[no-any-return]

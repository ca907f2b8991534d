"""The n-grams of one order, as they are stored and as plain arrays.

A history is an n-gram of the order below, and its children are the n-grams that go on from it. Most
histories are alike: in a counted model they have one child, seen once, and so the same back-off; in
a pruned one they have none. Only the others are listed, and a bit for each history marks which.
"""

import functools
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple, Self

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.jit.compile import inline, kernel
from wordvane.jit.memory import (
    count_ones,
    eight_bytes_at,
    float_at,
    pick,
    poke,
    prefetch_for_reading,
    to_fixed_tuple,
)
from wordvane.lm.backoff.bits import field, packed_length, prefetch_field, unpack, width_for
from wordvane.parallel import spans
from wordvane.settings.language_model import LEAST_BITS, MOST_BITS
from wordvane.storage.container import Record, read_only
from wordvane.storage.mapping import mapping_behind, release_pages
from wordvane.storage.scratch import Scratch

EXACT = 32
MAX_NGRAMS = 2**48
ARRAYS = "words", "probabilities", "marks", "starts", "backoffs", "codebooks"
# A level's layout, which is all that kernels see of it: the address of each array, then these.
WORDS, PROBABILITIES, MARKS, STARTS, BACKOFFS, CODEBOOKS = range(len(ARRAYS))
LAYOUT_LENGTH = len(ARRAYS) + 6
COUNT, LISTED, USUAL_CHILDREN, WORD_WIDTH, START_WIDTH, BITS = range(len(ARRAYS), LAYOUT_LENGTH)


class Level(NamedTuple):
    """The n-grams of a run of histories, sorted by history and then by word.

    Logarithms are base 10. Unigrams are the vocabulary's words, and share the one empty history.
    """

    starts: np.ndarray
    """Where each history's n-grams begin, and where the last end."""
    backoffs: np.ndarray
    """The weight, for each history, of the words that it has no n-gram for."""
    words: np.ndarray
    probabilities: np.ndarray

    def histories(self) -> np.ndarray:
        """The history of each n-gram."""
        return np.repeat(np.arange(len(self.backoffs)), np.diff(self.starts))


@dataclass(frozen=True, eq=False, kw_only=True)
class PackedLevel:
    """Kernels trust its layout, so it refuses arrays that do not match its numbers."""

    vocabulary_size: int
    histories: int
    count: int
    listed: int
    """How many histories are listed."""
    usual_children: int
    """The children of each history that is not: 0 or 1."""
    bits: int = EXACT
    """The size of a probability or a back-off: float32 if EXACT, and else a packed code."""

    words: np.ndarray
    probabilities: np.ndarray
    marks: np.ndarray
    """A row for each 64 histories: a bit for each that is listed, and how many were before."""
    starts: np.ndarray
    """For each listed history, and after the last, the children of those listed before it."""
    backoffs: np.ndarray
    """The usual back-off, then that of each listed history."""
    codebooks: np.ndarray
    """What the codes stand for: a row for probabilities, and one for back-offs."""

    def __post_init__(self) -> None:
        numbers = self._numbers().values()
        if not all(type(number) is int and 0 <= number <= MAX_NGRAMS for number in numbers):
            raise ValueError("its counts of n-grams are impossible")
        if self.usual_children > 1 or not (self.is_exact or LEAST_BITS <= self.bits <= MOST_BITS):
            raise ValueError("its n-grams are stored in an unknown way")

        def weights(count: int) -> tuple[Any, ...]:
            return (np.float32, count) if self.is_exact else column(count, self.bits)

        def column(count: int, width: int) -> tuple[Any, ...]:
            return np.uint64, packed_length(count, width)

        expected = [
            column(self.count, width_for(self.vocabulary_size)),
            weights(self.count),
            (np.int64, self.histories // 64 + 1, 2),
            column(self.listed + 1, width_for(self.count)),
            weights(self.listed + 1),
            (np.float32, 2, 0 if self.is_exact else 1 << self.bits),
        ]
        arrays = self.arrays.values()
        shapes = [(array.dtype, *array.shape) for array in arrays]
        if shapes != expected or not all(array.flags.c_contiguous for array in arrays):
            raise ValueError("its arrays do not match its counts of n-grams")

    @property
    def is_exact(self) -> bool:
        return self.bits == EXACT

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        return {name: getattr(self, name) for name in ARRAYS}

    @functools.cached_property
    def layout(self) -> np.ndarray:
        addresses = (array.ctypes.data for array in self.arrays.values())
        widths = width_for(self.vocabulary_size), width_for(self.count), self.bits
        return np.array([*addresses, self.count, self.listed, self.usual_children, *widths])

    def read_histories(self, histories: slice) -> tuple[np.ndarray, np.ndarray]:
        """Where in the level some histories' n-grams start and the last end; their back-offs."""
        backoffs = np.empty(histories.stop - histories.start, np.float32)
        starts = np.empty(len(backoffs) + 1, np.int64)
        rises = _read_histories(self.layout, histories.start, starts, backoffs)
        skips_first = histories.start == 0 and starts[0] > 0
        if (
            not rises
            or skips_first
            or (histories.stop == self.histories and starts[-1] < self.count)
        ):
            raise WordvaneError("the model's file is damaged: its n-grams are out of order")
        return starts, backoffs

    def read(self, starts: np.ndarray, backoffs: np.ndarray) -> Level:
        """The n-grams of the histories that `read_histories` described."""
        span = slice(starts.item(0), starts.item(-1))
        words = unpack(self.words, width_for(self.vocabulary_size), span)
        if words.view(np.uint32).max(initial=0) >= self.vocabulary_size:
            raise WordvaneError("the model's file is damaged: it holds ids that are no word")
        return Level(starts - span.start, backoffs, words, self.read_weights(PROBABILITIES, span))

    def read_weights(self, column: int, span: slice) -> np.ndarray:
        """A part of PROBABILITIES or of BACKOFFS."""
        stored: np.ndarray = getattr(self, ARRAYS[column])
        if self.is_exact:
            return stored[span]
        return self.codebooks[int(column == BACKOFFS)].take(unpack(stored, self.bits, span))  # type: ignore[no-any-return]

    def probabilities_at(self, places: np.ndarray) -> np.ndarray:
        """The probabilities of some n-grams; 0 for -1."""
        probabilities = np.zeros(len(places), np.float32)
        _read_probabilities(self.layout, places, probabilities)
        return probabilities

    def release_pages(self) -> None:
        for array in self.mapped_arrays.values():
            release_pages(array)

    @functools.cached_property
    def mapped_arrays(self) -> dict[str, np.ndarray]:
        return {
            name: each for name, each in self.arrays.items() if mapping_behind(each) is not None
        }

    def in_memory(self, scratch: Scratch) -> Self:
        """The level with a copy of each array that is mapped."""
        copies: dict[str, Any] = {}
        for name, array in self.mapped_arrays.items():
            spool = scratch.spool(len(array), array.dtype, *array.shape[1:])
            for span in spans(len(array), scratch.block_rows(16)):
                spool.append(array[span])
                release_pages(array[span])
            copies[name] = spool.array()
        return replace(self, **copies)

    def to_record(self) -> Record:
        return Record("trie-level", self._numbers(), self.arrays)

    @classmethod
    def from_record(cls, record: Record) -> Self:
        arrays: dict[str, Any] = {name: read_only(record.arrays[name]) for name in ARRAYS}
        return cls(**record.values, **arrays)

    def _numbers(self) -> dict[str, int]:
        names = (each.name for each in fields(self))
        return {name: getattr(self, name) for name in names if name not in ARRAYS}


NO_CODEBOOKS = read_only(np.empty((2, 0), np.float32))

# What kernels read of a level. Each number is clipped: a damaged file must not lead outside itself.


@inline
def in_registers(layout: np.ndarray) -> Any:
    """A copy that loops need not read again after each store."""
    return to_fixed_tuple(layout, LAYOUT_LENGTH)


@inline
def prefetch_mark(layout: np.ndarray, history: int) -> None:
    prefetch_for_reading(layout[MARKS] + 16 * (history >> 6))


@inline
def find_in_list(layout: np.ndarray, history: int) -> tuple[int, int]:
    """How many listed histories come before this one, and how many up to and with it."""
    row, bit = layout[MARKS] + 16 * (history >> 6), history & 63
    marks, earlier = eight_bytes_at(row), eight_bytes_at(row + 8) & (2 * MAX_NGRAMS - 1)
    before = min(earlier + count_ones(marks & ~(-1 << bit)), layout[LISTED])
    return before, min(before + (marks >> bit & 1), layout[LISTED])


@inline
def first_child(layout: np.ndarray, history: int, listed_before: int) -> int:
    usual = layout[USUAL_CHILDREN] * max(history - listed_before, 0)
    return min(usual + field(layout[STARTS], layout[START_WIDTH], listed_before), layout[COUNT])  # type: ignore[no-any-return]


@inline
def backoff_place(before: int, through: int) -> int:
    """Where a history's back-off is, from what `find_in_list` gave."""
    return through & (before - through)


@inline
def prefetch_weight(layout: np.ndarray, is_backoff: bool, place: int) -> None:
    prefetch_field(pick(is_backoff, layout[BACKOFFS], layout[PROBABILITIES]), layout[BITS], place)


@inline
def weight(layout: np.ndarray, is_backoff: bool, place: int) -> Any:
    """A probability or a back-off. Which is wanted is too random to branch on."""
    column, bits = pick(is_backoff, layout[BACKOFFS], layout[PROBABILITIES]), layout[BITS]
    if bits == EXACT:
        return float_at(column + 4 * place)
    return float_at(layout[CODEBOOKS] + 4 * ((is_backoff << bits) + field(column, bits, place)))


@kernel
def _read_histories(
    layout: np.ndarray, first: int, starts: np.ndarray, backoffs: np.ndarray
) -> bool:
    """Returns whether the starts rise."""
    rises, last, level = True, 0, in_registers(layout)
    for at in range(len(starts)):
        before, through = find_in_list(level, first + at)
        start = first_child(level, first + at, before)
        poke(starts, at, start)
        rises, last = rises & (start >= last), start
        if at < len(backoffs):
            poke(backoffs, at, weight(level, True, backoff_place(before, through)))
    return rises


@kernel
def _read_probabilities(layout: np.ndarray, places: np.ndarray, probabilities: np.ndarray) -> None:
    for at, place in enumerate(places):
        if place >= 0:
            probabilities[at] = weight(layout, False, place)

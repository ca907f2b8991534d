"""A stable sort of rows by a word id, in linear time and bounded memory.

The vocabulary is divided into parts: ranges of words whose rows fit in one block. Each block that
arrives is spooled with its rows grouped by part. A part is then gathered from all the blocks, and
sorted in memory. A word too frequent for one block is a part by itself, so its rows are in order
already and can pass a block at a time. A part of a few frequent words is spooled grouped by word,
so gathering it sorts it.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from wordvane.jit.compile import inline, kernel
from wordvane.jit.memory import copy_items, peek, poke, prefetch
from wordvane.parallel import in_order, weighted_spans
from wordvane.storage.scratch import CACHED_ROWS, Scratch

# The two bits above these are the caller's.
WORD_MASK = (1 << 30) - 1
AHEAD = 48
# Gathering a run of rows costs as much as sorting some hundreds.
LEAST_RUN = 512


class WordSort:
    """Spools blocks of int32 rows, to give them back ordered by the word in one column.

    `counts` has at least the rows of each word, and `shape` at least the rows in all, and their
    columns.
    """

    def __init__(
        self,
        scratch: Scratch,
        blocks: Iterable[np.ndarray],
        counts: np.ndarray,
        shape: tuple[int, int],
        threads: int,
        column: int = 0,
        block_rows: int | None = None,
    ) -> None:
        self._column, self._threads = column, threads
        self._block_rows = block_rows or scratch.block_rows(4 * shape[1])
        starts = np.append(0, np.cumsum(counts + 1))
        self._words = list(weighted_spans(starts, self._block_rows))
        opens_group = np.zeros(len(counts), bool)
        for words in self._words:
            mean_share = (counts[words].mean() + 1) / starts[-1]
            opens_group[words] = mean_share * min(self._block_rows, CACHED_ROWS) >= LEAST_RUN
            opens_group[words.start] = True
        group_of_word = opens_group.cumsum(dtype=np.int32) - 1
        self._groups = [
            slice(group_of_word.item(words.start), group_of_word.item(words.stop - 1) + 1)
            for words in self._words
        ]
        groups = self._groups[-1].stop
        self._rows = scratch.spool(shape[0], np.int32, shape[1])

        def spool(block: tuple[np.ndarray, slice]) -> np.ndarray:
            rows, place = block
            with self._rows.filling(place) as grouped:
                starts = _group(rows, column, group_of_word, groups, grouped)
            starts += place.start
            return starts

        placed = ((rows, self._rows.reserve(len(rows))) for rows in blocks)
        bounds = list(in_order(spool, placed, threads))
        # For each block that arrived, where each group starts in the spool.
        self._bounds = np.array(bounds, np.int64).reshape(-1, groups + 1)

    def __len__(self) -> int:
        return len(self._rows)

    def __iter__(self) -> Iterator[np.ndarray]:
        """The sorted rows, in blocks that are not empty."""
        place_in_part = np.concatenate(
            [np.arange(words.stop - words.start, dtype=np.int32) for words in self._words]
        )

        def sort(piece: tuple[int, slice]) -> np.ndarray:
            rows, words = self._gather(*piece), self._words[piece[0]]
            groups = self._groups[piece[0]]
            if words.stop - words.start == groups.stop - groups.start:
                return rows
            grouped = np.empty_like(rows)
            _group(rows, self._column, place_in_part, words.stop - words.start, grouped)
            return grouped

        pieces = ((part, run) for part in range(len(self._words)) for run in self._runs(part))
        return in_order(sort, pieces, self._threads)

    def parts(self) -> Iterator[tuple[int, Iterator[np.ndarray]]]:
        """Each part's number of rows, and its blocks, unsorted. Only one word has several."""
        for part in range(len(self._words)):
            if length := int(self._lengths(part).sum()):
                yield length, map(self._gather, [part] * len(runs := self._runs(part)), runs)

    def _lengths(self, part: int) -> np.ndarray:
        return self._bounds[:, self._groups[part].stop] - self._bounds[:, self._groups[part].start]

    def _runs(self, part: int) -> list[slice]:
        """Runs of the blocks that arrived, in each of which the part has a block's worth."""
        starts = np.append(0, self._lengths(part).cumsum())
        runs = weighted_spans(starts, self._block_rows)
        return [run for run in runs if starts[run.stop] > starts[run.start]]

    def _gather(self, part: int, run: slice) -> np.ndarray:
        bounds = self._bounds[run, self._groups[part].start : self._groups[part].stop + 1].T
        return self._rows.gather(bounds[:-1].ravel(), (bounds[1:] - bounds[:-1]).ravel())


def _group(
    rows: np.ndarray, column: int, group_of_word: np.ndarray, groups: int, grouped: np.ndarray
) -> np.ndarray:
    """Copies the rows into `grouped` by group, and returns where each group starts."""
    if groups == 1:
        grouped[...] = rows
        return np.array([0, len(rows)], np.int64)
    starts = np.zeros(groups + 1, np.int64)
    _counting_sort(rows, column, group_of_word, starts[1:], grouped)
    return starts


@kernel
def _counting_sort(
    rows: np.ndarray,
    column: int,
    group_of_word: np.ndarray,
    ends: np.ndarray,
    grouped: np.ndarray,
) -> None:
    """`ends` comes as zeros. It holds each group's size, then its start, and at last its end."""
    count, width = rows.shape
    for row in range(count):
        group = peek(group_of_word, peek(rows, row * width + column) & WORD_MASK)
        poke(ends, group, peek(ends, group) + 1)
    start = 0
    for group in range(len(ends)):
        start, ends[group] = start + ends[group], start
    # The commonest widths get loops of their own, in which a row is one or two moves.
    if width == 1:
        _scatter(rows, np.intp(1), column, group_of_word, ends, grouped)
    elif width == 2:
        _scatter(rows, np.intp(2), column, group_of_word, ends, grouped)
    elif width == 3:
        _scatter(rows, np.intp(3), column, group_of_word, ends, grouped)
    else:
        _scatter(rows, width, column, group_of_word, ends, grouped)


@inline
def _scatter(
    rows: np.ndarray,
    width: Any,
    column: int,
    group_of_word: np.ndarray,
    ends: np.ndarray,
    grouped: np.ndarray,
) -> None:
    for row in range(len(rows)):
        group = peek(group_of_word, peek(rows, row * width + column) & WORD_MASK)
        place = peek(ends, group)
        poke(ends, group, place + 1)
        prefetch(grouped, place * width + AHEAD)
        copy_items(grouped, place * width, rows, row * width, width)

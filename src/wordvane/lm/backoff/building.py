"""Building a trie from tables of n-grams in any order, such as those of an ARPA file."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple, TypeVar

import numpy as np

from wordvane.jit.compile import kernel
from wordvane.jit.memory import peek, pick, poke
from wordvane.lm.backoff.packing import LevelWriter
from wordvane.lm.backoff.trie import Trie, score_last_words
from wordvane.lm.sorting import WordSort
from wordvane.parallel import in_order, weighted_spans
from wordvane.progress import Bar, progress_bar
from wordvane.settings.base import ALL_CORES
from wordvane.storage.scratch import Scratch, Spool

Result = TypeVar("Result")

# After its words, an n-gram's row of int32 has two floats and an int64.
OTHER_COLUMNS = 4


class Ngrams(NamedTuple):
    """Some n-grams of one order. Logarithms are base 10."""

    ids: np.ndarray
    """A row of word ids for each."""
    probabilities: np.ndarray
    backoffs: np.ndarray | None = None
    """Of each as a history; by default 0."""
    lines: np.ndarray | None = None
    """Where each came from, which tells the first of any repeats."""


class Table(NamedTuple):
    """The n-grams of one order. Unigrams have a row for every word id."""

    most: int
    """At least as many as there are."""
    blocks: Iterable[Ngrams]


def trie_from_tables(words: int, tables: Sequence[Table]) -> Trie:
    """Keeps the tables' own back-offs. Each table is read to its end before the next is begun."""
    with scratch_for(words, tables) as scratch, progress_bar(2 * len(tables)) as bar:
        trie, backoffs = None, scratch.spool(1, np.float32)
        for order, table in enumerate(tables, 1):
            rows = spooled(scratch, order, table, bar)
            trie, backoffs = _extended(scratch, trie, backoffs, rows, bar)
            del rows
    assert trie is not None
    return trie


def scratch_for(words: int, tables: Sequence[Table]) -> Scratch:
    return Scratch(words, max(table.most for table in tables))


def block_rows(scratch: Scratch, order: int) -> int:
    """The rows of a block, with room for what NumPy works out from each."""
    return scratch.block_rows(8 * (order + OTHER_COLUMNS))


def spooled(scratch: Scratch, order: int, table: Table, bar: Bar) -> Spool:
    spool = scratch.spool(table.most, np.int32, order + OTHER_COLUMNS)
    for ngrams in _tracked(order, table, bar):
        with spool.filling(spool.reserve(len(ngrams.ids))) as rows:
            _fill_rows(rows, ngrams)
    return spool


def by_word(
    scratch: Scratch, order: int, table: Table, column: int, bar: Bar, *, is_sorted: bool
) -> Iterator[Ngrams]:
    """A table's n-grams, stably sorted by one of their words only if that `is_sorted`."""
    if not is_sorted:
        return _tracked(order, table, bar)
    rows = spooled(scratch, order, table, bar)
    return map(from_rows, _word_sort(scratch, rows, column, _word_counts(scratch, rows, column)[0]))


def _tracked(order: int, table: Table, bar: Bar) -> Iterator[Ngrams]:
    return bar.track(f"reading {order}-grams", table.blocks, table.most, lambda each: len(each.ids))


def _word_counts(scratch: Scratch, rows: Spool, column: int) -> tuple[np.ndarray, bool]:
    """How many rows have each word in a column, and whether they are in that order already."""
    counts, last = np.zeros(scratch.words, np.int64), 0
    for block in rows.blocks(block_rows(scratch, rows.columns - OTHER_COLUMNS)):
        last = _tally(block, column, last, counts)
    return counts, last < len(counts)


@kernel
def _tally(rows: np.ndarray, column: int, last: int, counts: np.ndarray) -> int:
    """Returns the last word, or one past the vocabulary once the words have failed to rise."""
    for row in range(len(rows)):
        word = peek(rows, row * rows.shape[1] + column)
        poke(counts, word, peek(counts, word) + 1)
        last = pick(word < last, len(counts), word)
    return last


def _word_sort(scratch: Scratch, rows: Spool, column: int, counts: np.ndarray) -> WordSort:
    size, shape = block_rows(scratch, rows.columns - OTHER_COLUMNS), (len(rows), rows.columns)
    return WordSort(scratch, rows.blocks(size), counts, shape, ALL_CORES, column, size)


def in_trie_order(
    scratch: Scratch,
    below: Trie | None,
    rows: Spool,
    work: Callable[[np.ndarray, Ngrams], Result],
    bar: Bar,
) -> Iterator[Result]:
    """Sorts n-grams, and calls `work` on threads, with a block's histories and its n-grams.

    A history is its place in the trie of the lower orders, or -1. No two blocks share one.
    """
    order = len(below.counts) + 1 if below else 1

    def sort(block: np.ndarray) -> Result:
        histories = below.find(block[:, : order - 1]) if below else np.zeros(len(block), np.int64)
        keys = (histories - histories.min()) * scratch.words + block[:, order - 1]
        if (keys[1:] < keys[:-1]).any():
            ranks = _sorting_order(keys)
            histories, block = histories.take(ranks), block.take(ranks, axis=0)
        return work(histories, from_rows(block))

    blocks = _by_leading_words(scratch, rows, range(order - 1), block_rows(scratch, order))
    for result in in_order(sort, bar.track(f"sorting {order}-grams", blocks, len(rows))):
        yield result
        if below:
            below.release_pages()


def _sorting_order(keys: np.ndarray) -> np.ndarray:
    """`argsort` of keys that are not negative. A plain sort is several times as fast."""
    bits = len(keys).bit_length()
    if int(keys.max()).bit_length() + bits > 63:
        return keys.argsort()
    keys = keys << bits | np.arange(len(keys))
    keys.sort()
    return keys & (1 << bits) - 1  # type: ignore[no-any-return]


def is_repeat(histories: np.ndarray, ngrams: Ngrams) -> np.ndarray:
    """Whether each of some sorted n-grams is the same as the one before."""
    words = ngrams.ids[:, -1]
    return np.append(False, (histories[1:] == histories[:-1]) & (words[1:] == words[:-1]))


def runs_of(histories: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct ones of some sorted histories, and how many n-grams each has."""
    starts = np.flatnonzero(np.diff(histories, prepend=-1))
    return histories[starts], np.diff(starts, append=len(histories))


def _by_leading_words(
    scratch: Scratch, rows: Spool, columns: range, size: int
) -> Iterator[np.ndarray]:
    """Blocks that follow one another in the order of some columns, each unsorted in itself."""
    if len(rows) <= size or not columns:
        yield from rows.blocks(max(len(rows), 1))
        return
    for length, blocks in _parts(scratch, rows, columns[0], size):
        if length <= size:
            yield from blocks
            continue
        one_word = scratch.spool(length, np.int32, rows.columns)
        for block in blocks:
            one_word.append(block)
        yield from _by_leading_words(scratch, one_word, columns[1:], size)


def _parts(
    scratch: Scratch, rows: Spool, column: int, size: int
) -> Iterator[tuple[int, Iterator[np.ndarray]]]:
    """`WordSort.parts`. Most tools write n-grams in order, and those are only cut into parts."""
    counts, is_in_order = _word_counts(scratch, rows, column)
    if not is_in_order:
        yield from _word_sort(scratch, rows, column, counts).parts()
        return
    starts = np.append(0, counts.cumsum())
    for words in weighted_spans(starts, size):
        first, end = starts.item(words.start), starts.item(words.stop)
        blocks = (slice(start, min(start + size, end)) for start in range(first, end, size))
        yield end - first, map(rows.read, blocks)


def _extended(
    scratch: Scratch, below: Trie | None, backoffs: Spool, rows: Spool, bar: Bar
) -> tuple[Trie, Spool]:
    """The trie with one more order, and that order's back-offs. `backoffs` are the last order's."""
    order = len(below.counts) + 1 if below else 1
    level = LevelWriter(scratch, below.counts[-1] if below else 1, len(rows), backoffs)
    next_backoffs, missing = scratch.spool(len(rows), np.float32), None
    for histories, ngrams in in_trie_order(scratch, below, rows, _without_repeats, bar):
        if histories[0] < 0:
            missing = missing or scratch.spool(len(rows), np.int32, order - 1)
            missing.append(np.unique(ngrams.ids[histories < 0, :-1], axis=0))
        if not missing:
            level.add_ngrams(ngrams.ids[:, -1], ngrams.probabilities)
            level.children.put(*runs_of(histories))
            next_backoffs.append(ngrams.backoffs)  # type: ignore[arg-type]
    if below and missing:
        del level, next_backoffs
        return _extended(scratch, *_with_histories(scratch, below, backoffs, missing), rows, Bar())
    return Trie([*(below.levels if below else ()), level.finish()]), next_backoffs


def _without_repeats(histories: np.ndarray, ngrams: Ngrams) -> tuple[np.ndarray, Ngrams]:
    """Of an n-gram that is listed twice, the first line counts, as in KenLM."""
    repeats = is_repeat(histories, ngrams) & (histories >= 0)
    if not repeats.any():
        return histories, ngrams
    kept = np.lexsort((ngrams.lines, np.cumsum(~repeats)))[~repeats]  # type: ignore[arg-type]
    return histories[kept], Ngrams(*(column[kept] for column in ngrams))  # type: ignore[index]


def _with_histories(
    scratch: Scratch, trie: Trie, backoffs: Spool, missing: Spool
) -> tuple[Trie, Spool]:
    """Adds n-grams to the top order with the probability that backing off gave them.

    That changes no score.
    """
    order, lower_backoffs = len(trie.counts), scratch.spool(trie.counts[-2], np.float32)

    def present() -> Iterator[Ngrams]:
        for block in trie.blocks(order, block_rows(scratch, order)):
            lower_backoffs.append(block.level.backoffs)
            yield Ngrams(block.ngrams, block.level.probabilities, backoffs.read(block.places))

    added = (
        Ngrams(ids, np.minimum(score_last_words(trie.score, ids), 0))
        for ids in missing.blocks(block_rows(scratch, order))
    )
    table = Table(trie.counts[-1] + len(missing), chain(present(), added))
    rows = spooled(scratch, order, table, Bar())
    return _extended(scratch, Trie(trie.levels[:-1]), lower_backoffs, rows, Bar())


def _fill_rows(rows: np.ndarray, ngrams: Ngrams) -> None:
    ids, *others = from_rows(rows)
    for at in range(ids.shape[1]):  # NumPy is slow to copy short rows
        ids[:, at] = ngrams.ids[:, at]
    for column, values in zip(others, ngrams[1:], strict=True):
        column[...] = 0 if values is None else values  # type: ignore[index]


def from_rows(rows: np.ndarray) -> Ngrams:
    """Views of the columns."""
    order, floats = rows.shape[1] - OTHER_COLUMNS, rows.view(np.float32)
    lines = rows[:, order + 2 :].view(np.int64)[:, 0]
    return Ngrams(rows[:, :order], floats[:, order], floats[:, order + 1], lines)

"""Back-off weights that make every history's distribution sum to 1."""

from collections.abc import Sequence

import numpy as np

from wordvane.lm.backoff.building import (
    Ngrams,
    Table,
    in_trie_order,
    is_repeat,
    runs_of,
    scratch_for,
    spooled,
)
from wordvane.lm.backoff.level import Level
from wordvane.lm.backoff.packing import LevelWriter
from wordvane.lm.backoff.suffixes import with_suffixes
from wordvane.lm.backoff.trie import Trie, from_log10
from wordvane.lm.markers import START
from wordvane.progress import Bar, progress_bar
from wordvane.storage.scratch import Scratch, Spool

# Sums of float32 probabilities cannot tell less than this from nothing.
LEAST_MASS = 1e-7


def normalised_trie(words: int, tables: Sequence[Table]) -> Trie:
    """A trie whose back-offs are worked out afresh.

    Each n-gram's history must be in the table before. One that is repeated is taken once.
    """
    trie = None
    with scratch_for(words, tables) as scratch, progress_bar(2 * len(tables)) as bar:
        for order, table in enumerate(tables, 1):
            rows = _with_shorter(scratch, trie, order, table, bar)
            writer = LevelWriter(scratch, trie.counts[-1] if trie else 1, len(rows))
            for histories, level in in_trie_order(scratch, trie, rows, _normalised, bar):
                writer.add_ngrams(level.words, level.probabilities)
                writer.children.put(histories, np.diff(level.starts))
                writer.backoffs.put(histories, level.backoffs)
            del rows
            trie = Trie([*(trie.levels if trie else ()), writer.finish()])
            del writer
    assert trie is not None
    return trie


def masses(logarithms: np.ndarray, words: np.ndarray) -> np.ndarray:
    """Probabilities, where <s> has none, whatever a file says of it."""
    return np.where(words == START, 0, from_log10(logarithms))


def _with_shorter(
    scratch: Scratch, below: Trie | None, order: int, table: Table, bar: Bar
) -> Spool:
    """Spools n-grams with their suffixes' probabilities in the place of their back-offs."""
    if below is None:
        return spooled(scratch, order, table, bar)
    found = with_suffixes(scratch, below, order, table, bar)
    blocks = (each.ngrams._replace(backoffs=each.probabilities) for each in found)
    return spooled(scratch, order, Table(table.most, blocks), Bar())


def _normalised(places: np.ndarray, ngrams: Ngrams) -> tuple[np.ndarray, Level]:
    """The distinct histories of some sorted n-grams, and their level.

    The words that a history lacks share what its n-grams leave, in the proportions of the order
    below. Where nothing is left, or no word can take it, the n-grams are scaled instead.
    """
    if places[0] < 0:
        raise ValueError("an n-gram lacks its history")
    distinct = ~is_repeat(places, ngrams)
    ids, probabilities = ngrams.ids[distinct], ngrams.probabilities[distinct]
    places, children = runs_of(places[distinct])
    histories, count = np.repeat(np.arange(len(places)), children), len(places)
    listed = np.bincount(histories, masses(probabilities, ids[:, -1]), count)
    room: np.ndarray = np.zeros(count)
    if ids.shape[1] > 1:
        shorter = from_log10(ngrams.backoffs[distinct])  # type: ignore[index]
        room = 1 - np.bincount(histories, shorter, count)
    has_room = room > 4 * LEAST_MASS
    left = np.where(has_room, np.maximum(1 - listed, LEAST_MASS * room), 0)
    backoffs = np.log10(np.divide(left, room, out=np.ones(count), where=has_room))
    scales = np.log10(np.divide(1 - left, listed, out=np.ones(count), where=listed > 0))
    probabilities = np.minimum(probabilities + scales.astype(np.float32)[histories], 0)
    starts = np.append(0, children.cumsum())
    return places, Level(starts, backoffs.astype(np.float32), ids[:, -1], probabilities)

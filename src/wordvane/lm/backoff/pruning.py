"""Entropy pruning (Stolcke 1998): dropping the n-grams that backing off replaces best."""

import math
import numbers
from collections.abc import Iterator

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.lm.backoff.building import Ngrams, Table, block_rows, by_word
from wordvane.lm.backoff.level import Level
from wordvane.lm.backoff.normalising import LEAST_MASS, masses, normalised_trie
from wordvane.lm.backoff.suffixes import with_suffixes
from wordvane.lm.backoff.trie import NgramBlock, Trie, from_log10
from wordvane.lm.markers import END, START
from wordvane.parallel import in_order
from wordvane.progress import Bar, progress_bar
from wordvane.storage.mapping import mapping_behind, release_pages
from wordvane.storage.scratch import Scratch, Spool

DEFAULT_THRESHOLD = 1e-8
TINY = 1e-30
HALF_BITS = 16


def prune(trie: Trie, threshold: float | None, size: int | None) -> Trie:
    counts = trie.counts
    _check(threshold, size, counts[0])
    with Scratch(counts[0], max(counts)) as scratch:
        if trie.mapped_bytes <= scratch.free_spool_bytes:  # it can then be read in any order
            trie = Trie(level.in_memory(scratch) for level in trie.levels)
        losses = pruning_losses(scratch, trie)
        if size is None:
            least = np.float32(math.log1p(DEFAULT_THRESHOLD if threshold is None else threshold))
        else:
            least = _least_loss_kept(scratch, losses, sum(counts) - size)

        def kept(order: int) -> Iterator[Ngrams]:
            for block in trie.blocks(order, block_rows(scratch, order)):
                keep = np.flatnonzero(losses[order - 1].read(block.places) >= least)
                yield Ngrams(block.ngrams.take(keep, axis=0), block.level.probabilities[keep])

        tables = [Table(count, kept(order)) for order, count in enumerate(counts, 1)]
        return normalised_trie(counts[0], tables)


def _check(threshold: float | None, size: int | None, words: int) -> None:
    if threshold is not None and size is not None:
        raise WordvaneError("both threshold and size are given; give one")
    if threshold is not None and not (isinstance(threshold, numbers.Real) and 0 <= threshold < 1):
        raise WordvaneError(f"threshold is {threshold!r}; give a small share, such as 1e-8")
    if size is not None and not (isinstance(size, numbers.Integral) and size >= words):
        raise WordvaneError(
            f"size is {size!r}; every unigram stays, so give a whole number of at least {words:,}"
        )


def pruning_losses(scratch: Scratch, trie: Trie) -> list[Spool]:
    """What dropping each n-gram would cost, in nats a token.

    An n-gram costs as much as any longer one that starts or ends with it, since readers of ARPA
    files need those to be there.
    """
    words, orders, unigrams = trie.counts[0], len(trie.counts), trie.level(1)
    losses, joint = [scratch.spool(words, np.float32)], scratch.spool(words, np.float64)
    losses[0].append(np.full(words, np.inf))
    own = masses(unigrams.probabilities, unigrams.words)
    own[START] = own[END]  # as many sentences start as end
    joint.append(own)
    suffixes = []
    with progress_bar(2 * orders - 3) as bar:
        for order in range(2, orders + 1):
            places, shorter = _suffixes(scratch, trie, order, bar)
            loss, joint = _own_losses(scratch, trie, order, joint, shorter)
            losses.append(loss)
            suffixes.append(places)
            del places, shorter
        del joint
        for order in range(orders, 2, -1):
            _pass_down(scratch, trie, order, losses, suffixes.pop(), bar)
    return losses


def _own_losses(
    scratch: Scratch, trie: Trie, order: int, joint: Spool, shorter: Spool
) -> tuple[Spool, Spool]:
    """An order's losses. `joint` has how often each history occurs; so does the second result."""
    count = trie.counts[order - 1]

    def measure(block: NgramBlock) -> tuple[np.ndarray, np.ndarray]:
        level, histories = block.level, block.level.histories()
        own = masses(level.probabilities, level.words)
        shares = joint.read(block.histories)[histories]
        loss = _relative_entropies(level, histories, own, from_log10(shorter.read(block.places)))
        return np.maximum(loss * shares, 0) + 0.0, shares * own

    losses, next_joint = scratch.spool(count, np.float32), scratch.spool(count, np.float64)
    for loss, shares in in_order(measure, trie.blocks(order, block_rows(scratch, order))):
        losses.append(loss)
        next_joint.append(shares)
    return losses, next_joint


def _suffixes(scratch: Scratch, trie: Trie, order: int, bar: Bar) -> tuple[Spool, Spool]:
    """The place of the suffix of each n-gram of an order, and the suffix's probability."""
    count, blocks = trie.counts[order - 1], trie.blocks(order, block_rows(scratch, order))
    table = Table(count, (Ngrams(block.ngrams, block.level.probabilities) for block in blocks))
    found = (
        Ngrams(each.ngrams.ids[:, :1], each.probabilities, lines=each.places)
        for each in with_suffixes(scratch, trie, order, table, bar)
    )
    places = scratch.spool(count, np.int32 if trie.counts[order - 2] < 2**31 else np.int64)
    shorter = scratch.spool(count, np.float32)
    # If they come sorted by all but the first word, this restores the trie's order.
    for each in by_word(scratch, 1, Table(count, found), 0, Bar(), is_sorted=trie.mapped_bytes > 0):
        places.append(each.lines)  # type: ignore[arg-type]
        shorter.append(each.probabilities)
    return places, shorter


def _relative_entropies(
    level: Level, histories: np.ndarray, own: np.ndarray, shorter: np.ndarray
) -> np.ndarray:
    """How far a history's distribution moves if one of its n-grams backs off instead."""
    count = len(level.backoffs)
    left = np.maximum(1 - np.bincount(histories, own, count), LEAST_MASS)[histories]
    room = np.maximum(1 - np.bincount(histories, shorter, count), LEAST_MASS)[histories]
    new_backoff = (left + own) / (room + shorter)
    of_word = own * np.log((own + TINY) / (new_backoff * shorter + TINY))
    return of_word + left * np.log(left / room / new_backoff)  # type: ignore[no-any-return]


def _pass_down(
    scratch: Scratch, trie: Trie, order: int, losses: list[Spool], suffixes: Spool, bar: Bar
) -> None:
    """Raises the losses of each n-gram's history and suffix to its own."""
    raised = losses[order - 2].array(writable=True)

    def raise_histories() -> Iterator[Ngrams]:
        for block in trie.blocks(order, block_rows(scratch, order)):
            own = losses[order - 1].read(block.places)
            np.maximum.at(raised[block.histories], block.level.histories(), own)
            release_pages(raised, is_shared=True)
            yield Ngrams(block.ngrams[:, 1:2], own, lines=suffixes.read(block.places))

    # Sorted by second word, the n-grams go through a file of losses from end to end.
    table, is_file = Table(len(suffixes), raise_histories()), mapping_behind(raised) is not None
    for _, own, _, places in by_word(scratch, 1, table, 0, bar, is_sorted=is_file):
        found = places >= 0  # type: ignore[operator]
        np.maximum.at(raised, places[found], own[found])  # type: ignore[index]
        release_pages(raised, is_shared=True)


def _least_loss_kept(scratch: Scratch, losses: list[Spool], dropped: int) -> np.float32:
    """The float just above the `dropped`-th least loss, found half of its bits at a time.

    Floats that are not negative are in the same order as their bits.
    """
    if dropped <= 0:
        return np.float32(0)
    found = 0
    for shift in HALF_BITS, 0:
        counts = np.zeros(1 << HALF_BITS, np.int64)
        for block in (block for spool in losses for block in spool.blocks(scratch.block_rows(16))):
            halves = (block.view(np.int32) >> shift) - (found << HALF_BITS)
            np.add.at(counts, halves[halves >> HALF_BITS == 0], 1)
        half = int(counts.cumsum().searchsorted(dropped))
        found, dropped = found << HALF_BITS | half, dropped - int(counts[:half].sum())
    return np.int32(found + 1).view(np.float32)

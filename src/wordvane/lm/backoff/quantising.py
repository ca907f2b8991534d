"""Storing each probability and back-off as a code of a few bits.

Each order has a codebook for its probabilities and one for its back-offs, chosen for the least
squared error in the logarithm. Unigram probabilities stay exact.
"""

import dataclasses
import heapq
from collections.abc import Iterator

import numpy as np

from wordvane.lm.backoff.bits import Packer
from wordvane.lm.backoff.level import BACKOFFS, PROBABILITIES, PackedLevel
from wordvane.lm.backoff.packing import packed_histories
from wordvane.lm.backoff.trie import Trie
from wordvane.parallel import in_order, spans
from wordvane.progress import progress_bar
from wordvane.storage.container import read_only
from wordvane.storage.scratch import Scratch

# Logarithms are first rounded to bins. Counts of those add up the same in blocks of any size.
BINS_PER_UNIT = 2048
# A logarithm this far below 0 is that of 0: the first bin.
LOG_RANGE = 128
BINS, ZERO = 2 * LOG_RANGE * BINS_PER_UNIT, LOG_RANGE * BINS_PER_UNIT
REFINEMENTS = 20


def quantised(trie: Trie, bits: int) -> Trie:
    levels = []
    with (
        Scratch(trie.counts[0], max(trie.counts)) as scratch,
        progress_bar(len(trie.counts)) as bar,
    ):
        for order, stored in enumerate(trie.levels, 1):
            bar.update(description=f"quantising {order}-grams", completed=order - 1)
            is_version_1 = stored.is_exact and stored.listed == stored.histories
            level = _listed_afresh(scratch, stored) if is_version_1 else stored
            levels.append(_quantised(scratch, level, bits) if order > 1 else level)
    return Trie(levels)


def _quantised(scratch: Scratch, level: PackedLevel, bits: int) -> PackedLevel:
    # A back-off of 0 means that there is none, and the usual one stands for many.
    usual = _bins(level.read_weights(BACKOFFS, slice(0, 1))).item()
    probabilities, first = _coded(scratch, level, PROBABILITIES, level.count, bits, [0, ZERO])
    backoffs, second = _coded(scratch, level, BACKOFFS, level.listed + 1, bits, [0, ZERO, usual])
    codebooks = read_only(np.stack([first, second]))
    return dataclasses.replace(
        level, bits=bits, probabilities=probabilities, backoffs=backoffs, codebooks=codebooks
    )


def _listed_afresh(scratch: Scratch, level: PackedLevel) -> PackedLevel:
    children, backoffs = (scratch.spool(level.histories, kind) for kind in (np.int32, np.float32))
    for span in spans(level.histories, scratch.block_rows(32)):
        starts, weights = level.read_histories(span)
        children.append(np.diff(starts))
        backoffs.append(weights)
        level.release_pages()
    return dataclasses.replace(level, **packed_histories(scratch, children, backoffs, level.count))


def _coded(
    scratch: Scratch, level: PackedLevel, column: int, count: int, bits: int, fixed: list[int]
) -> tuple[np.ndarray, np.ndarray]:
    """A column's packed codes, and its codebook. Each `fixed` bin in use gets a code to itself."""

    def binned() -> Iterator[np.ndarray]:
        blocks = spans(count, scratch.block_rows(32))
        for bins in in_order(lambda span: _bins(level.read_weights(column, span)), blocks):
            yield bins
            level.release_pages()

    histogram = np.zeros(BINS, np.int64)
    for bins in binned():
        np.add.at(histogram, bins, 1)
    alone = np.unique([each for each in fixed if histogram[each]]).astype(int)
    histogram[alone] = 0
    used = np.flatnonzero(histogram)
    groups, means = k_means(used, histogram[used], (1 << bits) - len(alone))
    code_of_bin, codebook = np.zeros(BINS, np.uint16), np.zeros(1 << bits, np.float32)
    code_of_bin[alone], code_of_bin[used] = np.arange(len(alone)), len(alone) + groups
    centres = np.append(alone, means)
    codebook[: len(centres)] = np.where(centres > 0, (centres - ZERO) / BINS_PER_UNIT, -np.inf)
    codes = Packer(scratch, count, bits)
    for bins in binned():
        codes.append(code_of_bin.take(bins))
    return codes.finish(), codebook


def _bins(logarithms: np.ndarray) -> np.ndarray:
    within = np.fmin(np.fmax(logarithms, -LOG_RANGE), LOG_RANGE - 1)
    return np.rint(within * BINS_PER_UNIT).astype(np.intp) + ZERO  # type: ignore[no-any-return]


def k_means(values: np.ndarray, counts: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """At most k groups of some rising values: the group of each value, and each group's mean.

    Splitting the group that gains most gives an outlier a group of its own. Lloyd's algorithm then
    moves the bounds.
    """
    if len(values) <= k:
        return np.arange(len(values)), values
    weights = np.append(0, counts.cumsum())
    sums = np.append(0, (counts * values.astype(float)).cumsum())

    def mean(start: np.ndarray | int, end: np.ndarray | int) -> np.ndarray:
        return (sums[end] - sums[start]) / (weights[end] - weights[start])  # type: ignore[no-any-return]

    def offer(start: int, end: int) -> None:
        edges = np.arange(start + 1, end)
        left, right = weights[edges] - weights[start], weights[end] - weights[edges]
        gains = (mean(start, edges) - mean(edges, end)) ** 2 * left * right / (left + right)
        if len(edges):
            heapq.heappush(splits, (-gains.max(), start, int(edges[gains.argmax()]), end))

    splits: list[tuple[float, int, int, int]] = []
    chosen = [0, len(values)]
    offer(*chosen)
    while len(chosen) <= k:
        _, start, edge, end = heapq.heappop(splits)
        chosen.append(edge)
        offer(start, edge)
        offer(edge, end)
    bounds = np.sort(chosen)
    for _ in range(REFINEMENTS):
        means = mean(bounds[:-1], bounds[1:])
        bounds = np.unique([0, *values.searchsorted((means[:-1] + means[1:]) / 2), len(values)])
    return np.repeat(np.arange(len(bounds) - 1), np.diff(bounds)), mean(bounds[:-1], bounds[1:])

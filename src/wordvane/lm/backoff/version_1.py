"""The trie of format version 1: two arrays for all the levels, in which every history is listed."""

from collections.abc import Iterator

import numpy as np

from wordvane.lm.backoff.bits import packed_length, width_for
from wordvane.lm.backoff.level import NO_CODEBOOKS, PackedLevel
from wordvane.storage.container import Record, read_only


def levels_of(record: Record) -> Iterator[PackedLevel]:
    """Levels that are views of the record's arrays."""
    counts, at = record.values["counts"], 0
    bits, weights = (read_only(record.arrays[name]) for name in ("bits", "weights"))
    if sum(counts) + sum([1, *counts[:-1]]) != len(weights) or min(counts) < 0:
        raise ValueError("its arrays do not match its counts of n-grams")
    for histories, count in zip([1, *counts], counts, strict=False):
        middle = packed_length(count, width_for(counts[0]))
        end = middle + packed_length(histories + 1, width_for(count))
        listed_before = np.arange(0, histories + 1, 64)
        yield PackedLevel(
            vocabulary_size=counts[0],
            histories=histories,
            count=count,
            listed=histories,
            usual_children=0,
            words=bits[:middle],
            probabilities=weights[at : at + count],
            marks=read_only(np.column_stack([np.full_like(listed_before, -1), listed_before])),
            starts=bits[middle:end],
            # No history has the usual back-off, so the weight before theirs can stand for it.
            backoffs=weights[at + count - 1 : at + count + histories],
            codebooks=NO_CODEBOOKS,
        )
        bits, at = bits[end:], at + count + histories

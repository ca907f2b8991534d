"""Kernels that turn the rows of sentences into streams, and scores into totals."""

from typing import Any

import numpy as np

from wordvane.jit.compile import inline, kernel
from wordvane.jit.memory import peek, poke
from wordvane.lm.markers import END, NO_CONTEXT, START, UNKNOWN
from wordvane.text.corpus import SENTENCE_END
from wordvane.text.interning import ABSENT


@kernel
def name_absent(ids: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> None:
    """Tells apart what a look-up found no row for: unknown words, and the ends of lines."""
    for at in range(len(ids)):
        absent = UNKNOWN if ends[at] > starts[at] else SENTENCE_END
        ids[at] = absent if ids[at] == ABSENT else ids[at]


@inline
def add_markers(ids: Any, count: int, bos: bool, eos: bool, stream: Any, ends: Any) -> int:
    """Writes the stream of some sentences, and where each ends in it; returns its length.

    Markers in the text are taken at their word and never doubled. `stream` needs twice the room.
    """
    length = sentences = 0
    last = SENTENCE_END
    for at in range(count):
        row = peek(ids, at)
        if last == SENTENCE_END:
            poke(stream, length, START if bos else NO_CONTEXT)
            length, last = length + 1, START
        if row == SENTENCE_END:
            if eos and last != END:
                poke(stream, length, END)
                length += 1
            poke(ends, sentences, length)
            sentences += 1
        elif row == START:
            if last == START:
                length -= 1
            elif last != END:
                poke(stream, length, END)
                length += 1
            poke(stream, length, START)
            length += 1
        elif last != END or row != END:
            if last == END:
                poke(stream, length, START)
                length += 1
            poke(stream, length, row)
            length += 1
        last = row
    return length


@inline
def add_up(stream: Any, scores: Any, start: int, end: int) -> tuple[float, int, int]:
    """The log probability, the predicted tokens and the unknown words of part of a stream."""
    total, tokens, unknown = 0.0, 0, 0
    for at in range(start, end):
        row = peek(stream, at)
        total += peek(scores, at)
        tokens += row != START and row != NO_CONTEXT
        unknown += row == UNKNOWN
    return total, tokens, unknown


@kernel
def mark_sentences(
    ids: np.ndarray, bos: bool, eos: bool, stream: np.ndarray, ends: np.ndarray
) -> int:
    return add_markers(ids, len(ids), bos, eos, stream, ends)


@kernel
def add_up_sentences(
    stream: np.ndarray, scores: np.ndarray, ends: np.ndarray, totals: np.ndarray
) -> None:
    start = 0
    for each, end in enumerate(ends):
        totals[0, each], totals[1, each], totals[2, each] = add_up(stream, scores, start, end)
        start = end

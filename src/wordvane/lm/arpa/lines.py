"""Kernels for the lines of an ARPA file: a probability, an n-gram, and perhaps a back-off."""

import numpy as np

from wordvane.jit.compile import inline, kernel
from wordvane.jit.memory import peek, poke
from wordvane.storage.decimals import parse_number, print_number

TAB, NEWLINE, SPACE = b"\t\n "
NUMBER_BYTES = 24


@inline
def _number(data: np.ndarray, start: int, end: int) -> float:
    value, stop = parse_number(data, start)
    return value if stop == end else np.nan


@kernel
def parse_lines(
    data: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    order: int,
    lines: np.ndarray,
    probabilities: np.ndarray,
    backoffs: np.ndarray,
) -> int:
    """Reads the fields that `starts` and `ends` mark, leaving only the words' there.

    An empty field ends a line. Returns the number of n-grams; a line that is not plain gets NaN.
    """
    rows = line = first = 0
    for at in range(len(starts)):
        if peek(ends, at) > peek(starts, at):
            continue
        fields = at - first
        if fields > 0:
            lines[rows], probabilities[rows], backoffs[rows] = line, np.nan, 0
            if not order < fields <= order + 2:
                return rows + 1
            probabilities[rows] = _number(data, peek(starts, first), peek(ends, first))
            if fields == order + 2:
                backoffs[rows] = _number(data, peek(starts, at - 1), peek(ends, at - 1))
            for word in range(order):
                poke(starts, rows * order + word, peek(starts, first + 1 + word))
                poke(ends, rows * order + word, peek(ends, first + 1 + word))
            rows += 1
        first, line = at + 1, line + 1
    return rows


@kernel
def print_lines(
    keys: np.ndarray,
    offsets: np.ndarray,
    ngrams: np.ndarray,
    probabilities: np.ndarray,
    backoffs: np.ndarray,
    text: np.ndarray,
) -> int:
    """The numbers are the bits of float32s; the top order has no back-offs. Returns the length."""
    at = 0
    for row in range(len(ngrams)):
        at, separator = print_number(np.int64(probabilities[row]), text, at), TAB
        for column in range(ngrams.shape[1]):
            poke(text, at, separator)
            at, separator, word = at + 1, SPACE, ngrams[row, column]
            for source in range(peek(offsets, word), peek(offsets, word + 1) - 1):
                poke(text, at, peek(keys, source))
                at += 1
        if len(backoffs):
            poke(text, at, TAB)
            at = print_number(np.int64(backoffs[row]), text, at + 1)
        poke(text, at, NEWLINE)
        at += 1
    return at

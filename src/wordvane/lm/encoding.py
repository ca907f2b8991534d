"""Kernels that turn UTF-8 into vocabulary rows, and rows into streams."""

from typing import Any

import numpy as np

from wordvane.jit.compile import inline, kernel
from wordvane.jit.memory import peek, poke
from wordvane.lm.markers import END, NO_CONTEXT, START, UNKNOWN
from wordvane.storage.keys import TERMINATOR
from wordvane.text.corpus import SENTENCE_END

KEY_END = TERMINATOR[0]
NEWLINE, SPACE = b"\n "
# A word's code is its bytes read as a number in base 257, which is exact up to this length.
EXACT_BYTES = 7
INEXACT = 1 << 62


@inline
def _code(text: Any, start: int, end: int) -> int:
    code = 0
    for at in range(start, end):
        code = code * 257 + peek(text, at) + 1
    return code if end - start <= EXACT_BYTES else code | INEXACT


@inline
def _first_slot(table: np.ndarray, code: int) -> int:
    return ((code * 0x1E3779B97F4A7C15) >> 30) & (len(table) - 2)


@kernel
def fill_table(table: np.ndarray, keys: np.ndarray, offsets: np.ndarray) -> None:
    """Open addressing. A slot is a word's code, then its offset in `keys` and its row plus 1."""
    for row in range(len(offsets) - 1):
        start, end = offsets[row], offsets[row + 1] - 1
        if 0 <= start <= end < len(keys) and keys[end] == KEY_END:  # a file may be damaged
            code = _code(keys, start, end)
            slot = _first_slot(table, code)
            while table[slot + 1]:
                slot = (slot + 2) & (len(table) - 2)
            table[slot], table[slot + 1] = code, start << 32 | (row + 1)


@inline
def look_up(table: np.ndarray, keys: np.ndarray, text: Any, start: int, end: int) -> int:
    """The row of the word `text[start:end]`, or -1."""
    code = _code(text, start, end)
    slot = _first_slot(table, code)
    while entry := peek(table, slot + 1):
        if peek(table, slot) == code:
            if end - start <= EXACT_BYTES:
                return (entry & 0xFFFFFFFF) - 1  # type: ignore[no-any-return]
            at, stored = start, entry >> 32
            while at < end and peek(text, at) == peek(keys, stored) != KEY_END:
                at, stored = at + 1, stored + 1
            if at == end and peek(keys, stored) == KEY_END:
                return (entry & 0xFFFFFFFF) - 1  # type: ignore[no-any-return]
        slot = (slot + 2) & (len(table) - 2)
    return -1


@kernel
def look_up_keys(
    table: np.ndarray, keys: np.ndarray, wanted: np.ndarray, offsets: np.ndarray, rows: np.ndarray
) -> None:
    for each in range(len(rows)):
        rows[each] = look_up(table, keys, wanted, offsets[each], offsets[each + 1] - 1)


@inline
def _space_bytes(text: Any, at: int) -> int:
    """The length of the character at `at` if `str.split` cuts there, and otherwise 0."""
    first = peek(text, at)
    if SPACE < first < 0xC2:
        return 0
    if first <= SPACE:
        return 1 if first >= 0x1C or 0x09 <= first <= 0x0D else 0
    if first == 0xC2:
        return 2 if peek(text, at + 1) == 0x85 or peek(text, at + 1) == 0xA0 else 0
    if not 0xE1 <= first <= 0xE3:
        return 0
    point = (first & 0x0F) << 12 | (peek(text, at + 1) & 0x3F) << 6 | peek(text, at + 2) & 0x3F
    wide = 0x2000 <= point <= 0x200A or 0x2028 <= point <= 0x2029 or point == 0x3000
    return 3 if wide or point == 0x1680 or point == 0x202F or point == 0x205F else 0


@inline
def split_words(table: np.ndarray, keys: np.ndarray, text: bytes, by_line: bool, ids: Any) -> int:
    """Writes each word's row, and SENTENCE_END after the text or each line; returns how many."""
    at = count = 0
    while at < len(text):
        start, space = at, 0
        while at < len(text) and not (space := _space_bytes(text, at)):
            at += 1
        if at > start:
            poke(ids, count, max(look_up(table, keys, text, start, at), UNKNOWN))
            count += 1
        if by_line and space and peek(text, at) == NEWLINE:
            poke(ids, count, SENTENCE_END)
            count += 1
        at += space
    poke(ids, count, SENTENCE_END)
    return count + 1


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
def split_lines(table: np.ndarray, keys: np.ndarray, text: bytes, ids: np.ndarray) -> int:
    return split_words(table, keys, text, True, ids)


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

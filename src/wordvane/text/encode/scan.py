"""Finding the tokens in a block of bytes, and giving them ids within the block."""

import mmap
import threading
from typing import Any

import numpy as np

from wordvane.jit.byte_masks import WINDOW, between, window_at
from wordvane.jit.compile import inline, kernel
from wordvane.jit.memory import peek, poke, trailing_zeros
from wordvane.storage.keys import INTEGER_MARK, KeyTable
from wordvane.text.encode.intern import Interner
from wordvane.text.sources.blocks import BLOCK_BYTES, END_OF_SENTENCE, END_OF_TOKEN, Block

# The modes of `find_spans`. The first two split where `str.split` does, and at a byte order mark.
LINES = 0  # a line ends at LF, CRLF or CR
ROWS = 1  # a line ends at LF alone
FIELDS = 2  # ASCII whitespace alone, and LF
TOKENS = 3  # the separators of a block of token lists

LAST_BIT = -1 << WINDOW - 1
SPACE = ord(" ")
CARRIAGE_RETURN, LINE_FEED = b"\r\n"
TOKEN_END, SENTENCE_END = END_OF_TOKEN + END_OF_SENTENCE
MARK, MINUS, ZERO = INTEGER_MARK + b"-0"
MAX_INTEGER_BYTES = 22  # a mark, a sign, 19 digits and a separator


class Scanner(threading.local):
    """Keeps each thread's buffer of spans from one block to the next."""

    _spans = np.empty((2, 0), np.int64)
    _expected_types = 30_000  # at first; then as many as the last block had

    def scan(self, block: Block) -> tuple[np.ndarray, KeyTable]:
        """The block as ids, with -1 for each line end, and the tokens that the ids stand for."""
        data = np.frombuffer(block.data, np.uint8)
        return self.scan_bytes(data, LINES if block.is_text else TOKENS)

    def scan_bytes(self, data: np.ndarray, mode: int) -> tuple[np.ndarray, KeyTable]:
        starts, ends = self.spans(data, mode)
        table = Interner(min(len(starts), self._expected_types))
        ids = table.ids_of_spans(data, starts, ends)
        self._expected_types = len(table)
        return ids, table.keys()

    def spans(self, data: np.ndarray, mode: int) -> tuple[np.ndarray, np.ndarray]:
        """What `find_spans` finds. This thread's next block overwrites it."""
        if len(data) > self._spans.shape[1]:
            # The worst case is many times the usual one. Mapped pages cost nothing until they are
            # used, and go back to the system, where the heap's would stay through training.
            pages = mmap.mmap(-1, 16 * (len(data) + BLOCK_BYTES))
            self._spans = np.frombuffer(pages, np.int64).reshape(2, -1)
        starts, ends = self._spans
        count = find_spans(data, mode, starts, ends)
        return starts[:count], ends[:count]


@inline
def _unicode_space(window: Any, at: int) -> int:
    """One bit for each byte of the non-ASCII space, or byte order mark, that starts here."""
    code = window[at] << 16 | window[at + 1] << 8 | window[at + 2]
    if code >> 8 in (0xC285, 0xC2A0):
        return 0b11
    in_range = 0xE28080 <= code <= 0xE2808A or 0xE280A8 <= code <= 0xE280A9
    return 0b111 if in_range or code in (0xE19A80, 0xE280AF, 0xE2819F, 0xE38080, 0xEFBBBF) else 0


@inline
def _unicode_spaces(window: Any) -> tuple[int, int]:
    """The bytes of such spaces within a window, and those that carry over into the next."""
    candidates = between(window, 0, 0xC2, 0xC2) | between(window, 0, 0xE1, 0xE3)
    candidates |= between(window, 0, 0xEF, 0xEF)
    spaces = carry = 0
    while candidates:
        bit = trailing_zeros(candidates)
        space = _unicode_space(window, bit)
        spaces |= space << bit
        carry |= space >> 1 >> (WINDOW - 1 - bit)
        candidates &= candidates - 1
    return spaces, carry


@kernel
def find_spans(data: Any, mode: int, starts: np.ndarray, ends: np.ndarray) -> int:
    """Finds each token, and an empty span for each line end; returns how many spans there are."""
    spans = carry = in_token = 0
    for at in range(0, len(data) + 1, WINDOW):
        window = window_at(data, at, TOKEN_END if mode == TOKENS else SPACE)
        if mode == TOKENS:
            line_ends = between(window, 0, SENTENCE_END, SENTENCE_END)
            separators = between(window, 0, TOKEN_END, TOKEN_END) | line_ends
        else:
            line_ends = between(window, 0, LINE_FEED, LINE_FEED)
            separators = between(window, 0, 9, 13) | between(window, 0, SPACE, SPACE) | carry
            if mode != FIELDS:
                unicode, carry = _unicode_spaces(window)
                separators |= unicode | between(window, 0, 28, 31)
            if mode == LINES:
                returns = between(window, 0, CARRIAGE_RETURN, CARRIAGE_RETURN)
                # Not a comparison one byte on, which LLVM does a bit at a time on AVX2.
                before_feed = line_ends >> 1 & ~LAST_BIT | LAST_BIT * (window[WINDOW] == LINE_FEED)
                line_ends |= returns & ~before_feed
        if in_token and separators:
            poke(ends, spans - 1, at + trailing_zeros(separators))
        span_starts = ~separators & ~(~separators << 1 | in_token) | line_ends
        while span_starts:
            bit = trailing_zeros(span_starts)
            poke(starts, spans, at + bit)
            # A token that runs on gets its real end from a later window.
            poke(ends, spans, at + trailing_zeros(separators & (-1 << bit)))
            spans += 1
            span_starts &= span_starts - 1
        in_token = ~separators >> (WINDOW - 1) & 1
    return spans


def spell_integers(
    values: np.ndarray, ends: np.ndarray, token_end: int, sentence_end: int
) -> bytes:
    """Integer tokens as a block, where sentence i is the int64 `values` up to `ends[i]`."""
    out = np.empty(MAX_INTEGER_BYTES * len(values) + len(ends), np.uint8)
    return out[_write_decimals(values, ends, token_end, sentence_end, out) :].tobytes()


@kernel
def _write_decimals(
    values: np.ndarray, ends: np.ndarray, token_end: int, sentence_end: int, out: np.ndarray
) -> int:
    """Writes from the back, as digits come last first; returns where the text starts."""
    at, ten = len(out), np.uint64(10)
    for sentence in range(len(ends) - 1, -1, -1):
        at -= 1
        poke(out, at, sentence_end)
        for token in range(ends[sentence] - 1, (ends[sentence - 1] if sentence else 0) - 1, -1):
            value = peek(values, token)
            left, at = np.uint64(abs(value)), at - 2
            poke(out, at + 1, token_end)
            while left >= ten:
                poke(out, at, left % ten + np.uint64(ZERO))
                left, at = left // ten, at - 1
            poke(out, at, left + np.uint64(ZERO))
            poke(out, at - 1, MINUS)
            at -= 1 + (value < 0)
            poke(out, at, MARK)
    return at

"""Finding the tokens of a block of bytes, and numbering them within the block."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

from wordvane.jit.compile import inline, kernel
from wordvane.jit.memory import address, peek, poke
from wordvane.storage.keys import KeyTable
from wordvane.text.blocks import END_OF_SENTENCE, END_OF_TOKEN, Block
from wordvane.text.interning import Interner

WINDOW = 64  # bytes that are classed at once, into the bits of one integer
CARRIAGE_RETURN, LINE_FEED = b"\r\n"
TOKEN_END, SENTENCE_END = END_OF_TOKEN + END_OF_SENTENCE
BYTES_PER_TYPE, MOST_EXPECTED_TYPES = 16, 30_000


def scan(block: Block) -> tuple[np.ndarray, KeyTable]:
    """The block as ids, with -1 for each line end, and the tokens that the ids stand for."""
    padding = (b" " if block.is_text else END_OF_TOKEN) * 2 * WINDOW
    data = np.frombuffer(block.data + padding, np.uint8)
    starts, ends = np.empty((2, len(data)), np.int64)
    spans = _find_spans(data, block.is_text, starts, ends)
    table = Interner(min(len(data) // BYTES_PER_TYPE, MOST_EXPECTED_TYPES))
    return table.rows(data, starts[:spans], ends[:spans]), table.keys()


@intrinsic
def _between(_: Any, data: Any, at: Any, low: Any, high: Any) -> Any:
    """Bit i says whether `low <= data[at + i] <= high`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        window = ir.VectorType(ir.IntType(8), WINDOW)
        pointer = address(context, builder, signature, arguments)
        loaded = builder.load(builder.bitcast(pointer, window.as_pointer()), align=1)
        first_lane = ir.Constant(ir.VectorType(ir.IntType(32), WINDOW), None)
        least, most = (
            builder.shuffle_vector(
                builder.insert_element(window(None), bound, ir.IntType(32)(0)),
                window(None),
                first_lane,
            )
            for bound in arguments[2:]
        )
        inside = builder.icmp_unsigned("<=", builder.sub(loaded, least), builder.sub(most, least))
        return builder.bitcast(inside, ir.IntType(WINDOW))

    return types.int64(data, types.intp, types.uint8, types.uint8), emit


@inline
def _wide_blank(data: np.ndarray, at: int) -> int:
    """One bit for each byte of the blank beyond ASCII, or byte order mark, that starts here."""
    code = peek(data, at) << 16 | peek(data, at + 1) << 8 | peek(data, at + 2)
    if code >> 8 in (0xC285, 0xC2A0):
        return 0b11
    spaces = 0xE28080 <= code <= 0xE2808A or 0xE280A8 <= code <= 0xE280A9
    return 0b111 if spaces or code in (0xE19A80, 0xE280AF, 0xE2819F, 0xE38080, 0xEFBBBF) else 0


@inline
def _text_classes(data: np.ndarray, at: int) -> tuple[int, int, int]:
    """A window's blanks (those of `str.split`), its line ends, and blanks that spill past it."""
    blanks = _between(data, at, 9, 13) | _between(data, at, 28, 32)
    lone_returns = _between(data, at, CARRIAGE_RETURN, CARRIAGE_RETURN)
    lone_returns &= ~_between(data, at + 1, LINE_FEED, LINE_FEED)
    unsure = _between(data, at, 0xC2, 0xC2) | _between(data, at, 0xE1, 0xE3)
    unsure |= _between(data, at, 0xEF, 0xEF)
    spilt = 0
    while unsure:
        bit = trailing_zeros(unsure)
        blank = _wide_blank(data, at + bit)
        blanks |= blank << bit
        spilt |= blank >> 1 >> (WINDOW - 1 - bit)
        unsure &= unsure - 1
    return blanks, _between(data, at, LINE_FEED, LINE_FEED) | lone_returns, spilt


@kernel
def _find_spans(data: np.ndarray, is_text: bool, starts: np.ndarray, ends: np.ndarray) -> int:
    """Finds each token, and an empty span for each line end. Two windows of blanks end `data`."""
    spans = spilt = in_token = 0
    for at in range(0, len(data) - WINDOW, WINDOW):
        if is_text:
            gaps, line_ends, spilling = _text_classes(data, at)
            gaps, spilt = gaps | spilt, spilling
        else:
            line_ends = _between(data, at, SENTENCE_END, SENTENCE_END)
            gaps = _between(data, at, TOKEN_END, TOKEN_END) | line_ends
        if in_token and gaps:
            poke(ends, spans - 1, at + trailing_zeros(gaps))
        openings = ~gaps & ~(~gaps << 1 | in_token) | line_ends
        while openings:
            bit = trailing_zeros(openings)
            poke(starts, spans, at + bit)
            # A token that runs on gets its real end from a later window.
            poke(ends, spans, at + trailing_zeros(gaps & (-1 << bit)))
            spans += 1
            openings &= openings - 1
        in_token = ~gaps >> (WINDOW - 1) & 1
    return spans

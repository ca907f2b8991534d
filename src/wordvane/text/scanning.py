"""Finding the tokens of a block of bytes, and numbering them within the block."""

import numpy as np

from wordvane.jit.compile import inline, kernel
from wordvane.jit.memory import peek, poke
from wordvane.storage.keys import KeyTable
from wordvane.text.blocks import END_OF_SENTENCE, END_OF_TOKEN, Block
from wordvane.text.interning import Interner

BLANK, LETTER, LINE_END, UNSURE = 0, 1, 2, 3
CARRIAGE_RETURN, LINE_FEED = b"\r\n"
BYTES_PER_TYPE = 40


def _byte_classes(blank: bytes, line_end: bytes, unsure: bytes = b"") -> np.ndarray:
    classes = np.full(256, LETTER, np.uint8)
    classes[list(blank)], classes[list(line_end)], classes[list(unsure)] = BLANK, LINE_END, UNSURE
    return classes


# The blanks of `str.split`. Those beyond ASCII, and the byte order mark, start with few bytes.
TEXT_CLASSES = _byte_classes(b" \t\v\f\x1c\x1d\x1e\x1f", b"\n", b"\r\xc2\xe1\xe2\xe3\xef")
TOKEN_CLASSES = _byte_classes(END_OF_TOKEN, END_OF_SENTENCE)


def scan(block: Block) -> tuple[np.ndarray, KeyTable]:
    """The block as ids, with -1 for each line end, and the tokens that the ids stand for."""
    data = np.frombuffer(block.data, np.uint8)
    starts, ends = np.empty((2, len(data) + 1), np.int64)
    spans = _find_spans(data, TEXT_CLASSES if block.is_text else TOKEN_CLASSES, starts, ends)
    table = Interner(min(len(data) // BYTES_PER_TYPE, 30_000))
    return table.rows(data, starts[:spans], ends[:spans]), table.keys()


@inline
def _wide_blank(data: np.ndarray, at: int) -> int:
    """The length of the blank beyond ASCII that starts here, or 0."""
    code = peek(data, at) << 8 | peek(data, at + 1)
    if code >> 8 == 0xC2:
        return 2 if code == 0xC285 or code == 0xC2A0 else 0  # noqa: SIM109
    code = code << 8 | peek(data, at + 2)
    spaces = 0xE28080 <= code <= 0xE2808A or 0xE280A8 <= code <= 0xE280A9
    return 3 if spaces or code in (0xE19A80, 0xE280AF, 0xE2819F, 0xE38080, 0xEFBBBF) else 0


@kernel
def _find_spans(data: np.ndarray, classes: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> int:
    """Finds each token, and an empty span for each line end. Text must be valid UTF-8."""
    at = opened = closed = before = 0
    while at < len(data):
        kind, width = np.intp(peek(classes, peek(data, at))), 1
        if kind == UNSURE:
            if peek(data, at) == CARRIAGE_RETURN:
                paired = at + 1 < len(data) and peek(data, at + 1) == LINE_FEED
                kind = np.intp(BLANK if paired else LINE_END)
            else:
                blank = _wide_blank(data, at)
                kind, width = np.intp(BLANK if blank else LETTER), max(blank, 1)
        # Written without branches: the processor cannot predict the lengths of words.
        poke(ends, closed, at - (before >> 1))
        poke(starts, opened, at)
        outside = (before & kind & 1) ^ 1  # type: ignore[assignment]
        closed += outside & (before != BLANK)
        opened += outside & (kind != BLANK)  # type: ignore[assignment]
        before = kind  # type: ignore[assignment]
        at += width
    poke(ends, closed, at - (before >> 1))
    return opened

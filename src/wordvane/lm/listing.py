"""Each token's score as a row of text, with no Python step for a row."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from wordvane.jit.compile import inline, kernel
from wordvane.jit.memory import peek, poke
from wordvane.lm.arpa.lines import NEWLINE, NUMBER_BYTES, TAB
from wordvane.lm.base import LanguageModel
from wordvane.lm.blas import score_blocks
from wordvane.lm.calls import in_blocks
from wordvane.lm.markers import END, MARKERS, START, UNKNOWN
from wordvane.lm.vocabulary import marked
from wordvane.notebook import printable
from wordvane.storage.keys import KeyTable
from wordvane.text.corpus import SENTENCE_END
from wordvane.vectors.formats.decimals import print_number

# A block's table of spellings has these and every matched order first, then its tokens.
FIXED = (MARKERS[END], "-inf", "False", "True", *map(str, range(256)))
END_OF_SENTENCE, LOG_ZERO, FLAGS, ORDERS = 0, 1, 2, 4
MINUS_INFINITY = 0xFF800000
ROW_BYTES = NUMBER_BYTES + 16


def token_rows(
    model: LanguageModel, texts: Sequence[str], bos: bool, eos: bool, threads: int
) -> Iterator[str]:
    """The fields of `per_token` between tabs, and a blank line after each text; in pieces."""

    def rows(block: Sequence[str]) -> bytes:
        tokens: list[Any] = [*FIXED]
        for text in block:
            tokens += model.vocabulary.tokens_of(text)
            tokens.append("")
        table = KeyTable.from_keys(tokens)
        ids = np.maximum(model.vocabulary.find_all(table), UNKNOWN)
        ids[np.diff(table.offsets) == 1] = SENTENCE_END
        ids = ids[len(FIXED) :]
        stream, ends = marked(ids, len(block), bos, eos)
        scores, orders = model.score_stream(stream)
        words = np.full(len(stream), END_OF_SENTENCE)
        is_word = (ids != START) & (ids != END) & (ids != SENTENCE_END)
        words[(orders > 0) & (stream != END)] = np.flatnonzero(is_word) + len(FIXED)
        if not all(map(str.isprintable, block)):  # a word must not steer the terminal
            table = KeyTable.from_keys(t if t.isprintable() else printable(t) for t in tokens)
        printed = np.empty(len(table.data) + ROW_BYTES * len(stream), np.uint8)
        columns = words, scores.view(np.uint32), orders, stream == UNKNOWN
        return printed[: _print(table.data, table.offsets, *columns, ends, printed)].tobytes()

    return map(bytes.decode, score_blocks(rows, in_blocks(texts), threads))


@inline
def _spell(keys: Any, offsets: Any, row: int, after: int, text: Any, at: int) -> int:
    for source in range(peek(offsets, row), peek(offsets, row + 1)):
        poke(text, at, peek(keys, source))
        at += 1
    poke(text, at - 1, after)  # in place of the key's terminator
    return at


@kernel
def _print(
    keys: np.ndarray,
    offsets: np.ndarray,
    words: np.ndarray,
    scores: np.ndarray,
    orders: np.ndarray,
    unknown: np.ndarray,
    ends: np.ndarray,
    text: np.ndarray,
) -> int:
    """The scores are the bits of float32s. Returns the length."""
    at = start = 0
    for end in ends:
        for row in range(start, end):
            if not orders[row]:
                continue
            at = _spell(keys, offsets, words[row], TAB, text, at)
            if scores[row] == MINUS_INFINITY:
                at = _spell(keys, offsets, LOG_ZERO, TAB, text, at)
            else:
                at = print_number(np.int64(scores[row]), text, at) + 1
                poke(text, at - 1, TAB)
            at = _spell(keys, offsets, ORDERS + orders[row], TAB, text, at)
            at = _spell(keys, offsets, FLAGS + unknown[row], NEWLINE, text, at)
        poke(text, at, NEWLINE)
        at, start = at + 1, end
    return at

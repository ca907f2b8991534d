"""The output of `lm score --per-token`, formatted by a kernel for speed."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from wordvane.jit.compile import inline, kernel
from wordvane.jit.memory import peek, poke
from wordvane.lm.arpa.lines import NEWLINE, NUMBER_BYTES, TAB
from wordvane.lm.encoding import Spans
from wordvane.lm.markers import END, MARKERS, START, UNKNOWN
from wordvane.lm.model import LanguageModel
from wordvane.lm.scoring import in_blocks
from wordvane.lm.vocabulary import MarkedVocabulary, marked
from wordvane.notebook import printable
from wordvane.parallel import score_blocks
from wordvane.storage.decimals import print_number
from wordvane.storage.keys import KeyTable
from wordvane.text.corpus import SENTENCE_END

_LABELS = KeyTable.from_keys([MARKERS[END], "-inf", "False", "True", *map(str, range(256))])
LABELS, BOUNDS = _LABELS.data, _LABELS.offsets
END_LABEL, LOG_ZERO_LABEL, FLAG_LABELS, ORDER_LABELS = 0, 1, 2, 4
MINUS_INFINITY = 0xFF800000
ROW_BYTES = NUMBER_BYTES + 16


def token_rows(
    model: LanguageModel, texts: Sequence[str], bos: bool, eos: bool, threads: int
) -> list[str]:
    """Chunks of output: a tab-separated row for each token, and a blank line after each text."""

    def rows(block: Sequence[str]) -> str:
        data, starts, ends, ids = _tokens(block, model.vocabulary)
        stream, text_ends = marked(ids, len(block), bos, eos)
        scores, orders = model.score_stream(stream)
        text = np.empty(len(data) + ROW_BYTES * len(stream), np.uint8)
        scored = stream, scores.view(np.uint32), orders, text_ends
        return str(text[: _print(data, starts, ends, ids, *scored, text)].data, "utf-8")

    return score_blocks(rows, in_blocks(texts), threads)


def _tokens(texts: Sequence[str], vocabulary: MarkedVocabulary) -> Spans:
    """The tokens, with control characters escaped so that the terminal does not act on them."""
    if all(map(str.isprintable, texts)) and (separated := vocabulary.separated(texts)) is not None:
        spans = vocabulary.spans(separated)
        if not (raw := vocabulary.raw_candidates(spans)):
            return spans
        lines = separated.split("\n")
        for at in raw:
            lines[at] = " ".join(map(str, vocabulary.tokens_of(texts[at])))
        return vocabulary.spans("\n".join(lines))
    tokens = [token for text in texts for token in (*vocabulary.tokens_of(text), "")]
    words = map(str, tokens)
    ids = np.array(vocabulary.ids_of(tokens), np.int32)
    shown = KeyTable.from_keys([word if word.isprintable() else printable(word) for word in words])
    starts, ends = shown.offsets[:-1], shown.offsets[1:] - 1
    ids[starts == ends] = SENTENCE_END
    return Spans(shown.data, starts, ends, ids)


@inline
def _copy(data: Any, start: int, end: int, after: int, text: Any, at: int) -> int:
    for offset in range(end - start):
        poke(text, at + offset, peek(data, start + offset))
    poke(text, at + end - start, after)
    return at + end - start + 1


@inline
def _label(label: int, after: int, text: Any, at: int) -> int:
    return _copy(LABELS, BOUNDS[label], BOUNDS[label + 1] - 1, after, text, at)


@kernel
def _print(
    data: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    ids: np.ndarray,
    stream: np.ndarray,
    scores: np.ndarray,
    orders: np.ndarray,
    text_ends: np.ndarray,
    text: np.ndarray,
) -> int:
    """The scores are the bits of float32s. Returns the length."""
    at = first = token = 0
    for last in text_ends:
        for place in range(first, last):
            if not orders[place]:
                continue
            if stream[place] == END:
                at = _label(END_LABEL, TAB, text, at)
            else:
                while ids[token] in (START, END, SENTENCE_END):
                    token += 1
                at, token = _copy(data, starts[token], ends[token], TAB, text, at), token + 1
            if scores[place] == MINUS_INFINITY:
                at = _label(LOG_ZERO_LABEL, TAB, text, at)
            else:
                at = print_number(np.int64(scores[place]), text, at) + 1
                poke(text, at - 1, TAB)
            at = _label(ORDER_LABELS + orders[place], TAB, text, at)
            at = _label(FLAG_LABELS + (stream[place] == UNKNOWN), NEWLINE, text, at)
        poke(text, at, NEWLINE)
        at, first = at + 1, last
    return at

"""From a batch of texts to streams of word ids, and from their scores to totals."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from wordvane.jit.compile import inline, kernel
from wordvane.jit.memory import peek, poke
from wordvane.lm.markers import END, NO_CONTEXT, START, UNKNOWN
from wordvane.lm.vocabulary import MarkedVocabulary
from wordvane.text.corpus import SENTENCE_END
from wordvane.text.encode.intern import ABSENT, Interner
from wordvane.text.encode.scan import ROWS, find_spans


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


class Tokens(NamedTuple):
    """Spans of UTF-8 and their rows. An empty span, with SENTENCE_END, follows each text."""

    data: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    ids: np.ndarray
    raw: list[int]
    """The texts that may need more cutting, and must be tokenised by themselves."""


def ids_at_once(texts: Sequence[Any], vocabulary: MarkedVocabulary) -> np.ndarray | None:
    """Rows, with SENTENCE_END after each text; None unless they need only be cut at blanks."""
    if not (found := tokens_at_once(texts, vocabulary)):
        return None
    if not found.raw:
        return found.ids
    ends, pieces, done = np.flatnonzero(found.ids == SENTENCE_END), list[np.ndarray](), 0
    for at in found.raw:
        rows = np.array(vocabulary.rows_of(vocabulary.tokens_of(texts[at])), np.int32)
        pieces += found.ids[done : ends[at - 1] + 1 if at else 0], rows
        done = ends[at]
    return np.concatenate([*pieces, found.ids[done:]])


def tokens_at_once(texts: Sequence[Any], vocabulary: MarkedVocabulary) -> Tokens | None:
    tokenizer = vocabulary.tokenizer
    try:
        text = "\n".join(texts)
    except TypeError:  # lists of tokens
        return None
    if not texts or (spaced := tokenizer.spaced(text)) is None:
        return None
    encoded = (spaced + "\n").encode("utf-8", "surrogatepass")
    data = np.frombuffer(encoded, np.uint8)
    starts, ends = np.empty((2, len(data) + 1), np.int64)
    count = find_spans(data, ROWS, starts, ends)
    ids = vocabulary.index.rows(data, starts[:count], ends[:count], add=False)
    absent = np.flatnonzero((ids < 0) & (ends[:count] > starts[:count]))
    name_absent(ids, starts, ends)
    if np.count_nonzero(ids == SENTENCE_END) != len(texts):
        if text.count("\n") < len(texts):
            return None
        return tokens_at_once([each.replace("\n", " ") for each in texts], vocabulary)
    found = Tokens(data, starts[:count], ends[:count], ids, [])
    if not len(absent) or not (tokenizer.chinese_unit or tokenizer.parts_punctuation):
        return found
    distinct = Interner(len(absent))
    which = distinct.rows(data, starts[absent], ends[absent])
    unknown: list[Any] = distinct.keys().keys
    signs = tokenizer.signs_of_raw_text(unknown, vocabulary.words.rows)
    suspect = np.fromiter(map(signs.__contains__, unknown), bool, len(unknown))[which]
    if tokenizer.chinese_unit:  # or the only token of its text; the last id ends a text too
        suspect |= (ids[absent - 1] == SENTENCE_END) & (ids[absent + 1] == SENTENCE_END)
    raw = np.flatnonzero(ids == SENTENCE_END).searchsorted(absent[suspect])
    return found._replace(raw=list(dict.fromkeys(raw.tolist())))

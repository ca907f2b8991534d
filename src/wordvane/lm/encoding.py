"""Kernels that turn text into a stream of word ids, and a stream's scores into totals."""

from typing import Any, NamedTuple

import numpy as np

from wordvane.jit.compile import inline, kernel
from wordvane.jit.memory import peek, poke
from wordvane.lm.markers import END, NO_CONTEXT, START, UNKNOWN
from wordvane.storage.container import read_only
from wordvane.storage.keys import KeyTable
from wordvane.text.corpus import SENTENCE_END
from wordvane.text.encode.intern import ABSENT, Interner
from wordvane.text.encode.scan import FIELDS, ROWS, find_spans
from wordvane.text.tokenize.tokenizer import Tokenizer

SMALL_A, SMALL_Z, ZERO, NINE = b"az09"


class Spans(NamedTuple):
    """Tokens in UTF-8, and their word ids. An empty span, with SENTENCE_END, follows each line."""

    data: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    ids: np.ndarray

    @classmethod
    def of(cls, text: str, index: Interner, tokenizer: Tokenizer) -> "Spans":
        """Looks up the tokens of lines that the tokenizer has separated."""
        data = np.frombuffer((text + "\n").encode("utf-8", "surrogatepass"), np.uint8)
        starts, ends = np.empty((2, len(data) + 1), np.int64)
        count = find_spans(data, scan_mode(tokenizer), starts, ends)
        return cls.looked_up(data, starts[:count], ends[:count], index)

    @classmethod
    def looked_up(
        cls, data: np.ndarray, starts: np.ndarray, ends: np.ndarray, index: Interner
    ) -> "Spans":
        ids = index.ids_of_spans(data, starts, ends, add=False)
        _name_absent(ids, starts, ends)
        return cls(data, starts, ends, ids)

    def doubtful(self, *, with_capitals: bool = False) -> np.ndarray:
        """The places of the unknown tokens that are not plain."""
        places = np.flatnonzero(self.ids == UNKNOWN)
        count = _drop_plain(read_only(self.data), self.starts, self.ends, not with_capitals, places)
        return places[:count]

    def distinct(self, places: np.ndarray) -> tuple[KeyTable, np.ndarray]:
        """The spellings of the tokens at some places, and which of them each has."""
        table = Interner(len(places))
        which = table.ids_of_spans(self.data, self.starts[places], self.ends[places])
        return table.keys(), which


def scan_mode(tokenizer: Tokenizer) -> int:
    return FIELDS if tokenizer.ascii_spaces else ROWS


@kernel
def _name_absent(ids: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> None:
    """Tells apart what a look-up found no id for: unknown words, and the ends of lines."""
    for at in range(len(ids)):
        absent = UNKNOWN if ends[at] > starts[at] else SENTENCE_END
        ids[at] = absent if ids[at] == ABSENT else ids[at]


@inline
def is_plain(text: Any, start: int, end: int, any_case: bool) -> bool:
    """Whether a token is just ASCII letters and digits: one that raw text would not have split."""
    plain, case_bit = True, 32 * any_case
    while start < end:
        byte, start = peek(text, start), start + 1
        plain &= (SMALL_A <= byte | case_bit <= SMALL_Z) | (ZERO <= byte <= NINE)
    return plain


@kernel
def _drop_plain(
    text: np.ndarray, starts: np.ndarray, ends: np.ndarray, any_case: bool, places: np.ndarray
) -> int:
    count = 0
    for at in places:
        poke(places, count, at)
        count += not is_plain(text, peek(starts, at), peek(ends, at), any_case)
    return count


@inline
def add_markers(ids: Any, count: int, bos: bool, eos: bool, stream: Any, ends: Any) -> int:
    """Writes the stream of some sentences, and where each ends in it; returns its length.

    Markers in the text are respected, and never doubled. `stream` needs twice the room.
    """
    length = sentences = 0
    last = SENTENCE_END
    for at in range(count):
        word = peek(ids, at)
        if last == SENTENCE_END:
            poke(stream, length, START if bos else NO_CONTEXT)
            length, last = length + 1, START
        if word == SENTENCE_END:
            if eos and last != END:
                poke(stream, length, END)
                length += 1
            poke(ends, sentences, length)
            sentences += 1
        elif word == START:
            if last == START:
                length -= 1
            elif last != END:
                poke(stream, length, END)
                length += 1
            poke(stream, length, START)
            length += 1
        elif last != END or word != END:
            if last == END:
                poke(stream, length, START)
                length += 1
            poke(stream, length, word)
            length += 1
        last = word
    return length


@inline
def add_up(stream: Any, scores: Any, start: int, end: int) -> tuple[float, int, int]:
    """The log probability, the predicted tokens and the unknown words of part of a stream."""
    total, tokens, unknown = 0.0, 0, 0
    for at in range(start, end):
        word = peek(stream, at)
        total += peek(scores, at)
        tokens += word != START and word != NO_CONTEXT
        unknown += word == UNKNOWN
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

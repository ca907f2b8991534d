"""From lines of UTF-8 to word ids, tokenising each distinct piece between spaces only once.

Kernels do all the rest, so threads seldom wait for the GIL.
"""

import threading
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from wordvane.jit.compile import kernel
from wordvane.jit.memory import peek, poke
from wordvane.lm.encoding import scan_mode
from wordvane.lm.markers import UNKNOWN
from wordvane.lm.vocabulary import MarkedVocabulary
from wordvane.storage.keys import TERMINATOR, KeyTable
from wordvane.text.corpus import SENTENCE_END
from wordvane.text.encode.intern import Interner, enlarged
from wordvane.text.encode.scan import LINE_FEED, Scanner
from wordvane.text.tokenize.tokenizer import Style, Tokenizer

MAX_CACHED_BYTES = 1 << 24  # of spellings: about 1.5 million pieces
KNOWN, IS_UNKNOWN, SIGN_OF_RAW_TEXT = range(3)


class _Expansions(NamedTuple):
    """Piece i stands for the word ids `ids[starts[i]:ends[i]]`."""

    ids: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    kinds: np.ndarray
    """KNOWN, IS_UNKNOWN or SIGN_OF_RAW_TEXT."""

    def applied_to(self, pieces: np.ndarray) -> np.ndarray:
        ids = np.empty(2 * len(pieces), np.int32)
        while (length := _expand(pieces, self.ids, self.starts, self.ends, ids)) > len(ids):
            ids = np.empty(length, np.int32)
        return ids[:length]


class _PieceCache:
    """The word ids that `split` gives each piece. It starts afresh when it is full."""

    def __init__(self, vocabulary: MarkedVocabulary, split: Callable[[str], str]) -> None:
        self._vocabulary, self._split, self._lock = vocabulary, split, threading.Lock()
        self._clear()

    def look_up(self, pieces: KeyTable) -> _Expansions:
        with self._lock:
            if len(self._pieces.keys().data) > MAX_CACHED_BYTES:
                self._clear()
            rows = self._pieces.rows_of_keys(pieces, add=False)
            if len(missing := np.flatnonzero(rows < 0)):
                rows[missing] = self._add(pieces.take(missing))
            return _Expansions(self._ids, self._ends[rows], self._ends[rows + 1], self._kinds[rows])

    def _clear(self) -> None:
        self._pieces, self._ids = Interner(), np.empty(0, np.int32)
        self._ends, self._kinds = np.zeros(1, np.int64), np.empty(0, np.int8)

    def _add(self, pieces: KeyTable) -> np.ndarray:
        text = pieces.data[:-1].tobytes().replace(TERMINATOR, b"\n").decode()
        spans = self._vocabulary.spans(self._split(text))
        is_end, first = spans.ids == SENTENCE_END, len(self._pieces)
        owners, used = is_end.cumsum(), int(self._ends[first])
        kinds = np.full(len(pieces), KNOWN, np.int8)
        if (tokenizer := self._vocabulary.tokenizer).resplits and UNKNOWN in spans.ids:
            places, unknown, which = spans.unknown()
            signs = set(tokenizer.signs_of_raw_text(unknown, self._vocabulary.words))
            is_sign = np.fromiter(map(signs.__contains__, unknown), bool, len(unknown))
            kinds[owners[places]] = np.where(is_sign[which], SIGN_OF_RAW_TEXT, IS_UNKNOWN)
        ends = used + np.flatnonzero(is_end) - np.arange(len(pieces))
        self._ids = _written_at(self._ids, used, spans.ids[~is_end])
        self._ends = _written_at(self._ends, first + 1, ends)
        self._kinds = _written_at(self._kinds, first, kinds)
        return self._pieces.rows_of_keys(pieces)  # last, so that Ctrl-C leaves the cache right


def _written_at(array: np.ndarray, start: int, values: np.ndarray) -> np.ndarray:
    end = start + len(values)
    array = array if end <= len(array) else enlarged(array, 2 * end)
    array[start:end] = values
    return array


class PieceEncoder:
    """Applies the rule of `Tokenizer.sentences` to blocks of lines, from any number of threads."""

    def __init__(self, vocabulary: MarkedVocabulary) -> None:
        tokenizer = self._tokenizer = vocabulary.tokenizer
        splits: list[Callable[[str], str]]
        splits = [partial(tokenizer.resplit, style=each, known=vocabulary.words) for each in Style]
        self._insert_spaces: Callable[[str], str] | None = None
        if tokenizer.sentencepiece:
            self._insert_spaces, splits[Style.TOKENISED] = tokenizer.separate, str
        elif segmenter := tokenizer.segmenter:
            splits[Style.TOKENISED] = segmenter.split_pieces
            self._insert_spaces = None if tokenizer.name == "words" else segmenter.insert_spaces
        self._caches = [_PieceCache(vocabulary, split) for split in splits]
        self._scanner = Scanner()

    @staticmethod
    def suits(tokenizer: Tokenizer) -> bool:
        """Whether a piece's tokens do not depend on the pieces beside it."""
        return tokenizer.only_separates and not (tokenizer.segmenter and tokenizer.resplits)

    def encode(self, data: np.ndarray) -> Iterator[tuple[np.ndarray | slice, np.ndarray]]:
        """For each style: which lines have it, and their ids, with SENTENCE_END after each."""
        if self._insert_spaces:
            data = np.frombuffer(self._insert_spaces(str(data.data, "utf-8")).encode(), np.uint8)
        numbers, pieces = self._scanner.scan_bytes(data, scan_mode(self._tokenizer))
        plain = self._caches[Style.TOKENISED].look_up(pieces)
        if (styles := self._styles(data, numbers, plain.kinds)) is None:
            yield slice(None), plain.applied_to(numbers)
            return
        lengths = np.diff(np.flatnonzero(numbers == SENTENCE_END), prepend=-1)
        for style in np.unique(styles):
            own = numbers[np.repeat(styles == style, lengths)]
            occurs = np.bincount(own + 1, minlength=len(pieces) + 1)[1:] > 0
            renumbered = np.append(occurs.cumsum() - 1, SENTENCE_END).astype(np.int32)
            expansions = self._caches[style].look_up(pieces.take(np.flatnonzero(occurs)))
            yield np.flatnonzero(styles == style), expansions.applied_to(renumbered[own])

    def _styles(
        self, data: np.ndarray, numbers: np.ndarray, kinds: np.ndarray
    ) -> np.ndarray | None:
        """The style of each line; None if none is raw."""
        if not (self._tokenizer.chinese_unit or SIGN_OF_RAW_TEXT in kinds):
            return None
        kinds, ends = np.append(kinds, np.int8(KNOWN))[numbers], np.flatnonzero(numbers < 0)
        places, styles = np.flatnonzero(kinds), np.zeros(len(ends), np.int8)
        bounds = [0, *(np.flatnonzero(data == LINE_FEED) + 1).tolist()]
        for at in self._tokenizer.raw_candidates(places, kinds[places] == SIGN_OF_RAW_TEXT, ends):
            line = str(data.data[bounds[at] : bounds[at + 1]], "utf-8")
            styles[at] = self._tokenizer.style_of(line)
        return styles if styles.any() else None


@kernel
def _expand(
    pieces: np.ndarray, ids: np.ndarray, starts: np.ndarray, ends: np.ndarray, out: np.ndarray
) -> int:
    """Writes as much as fits, and returns the whole length."""
    length = 0
    for piece in pieces:
        at, end = (0, 1) if piece == SENTENCE_END else (peek(starts, piece), peek(ends, piece))
        while at < end:
            if length < len(out):
                poke(out, length, SENTENCE_END if piece == SENTENCE_END else peek(ids, at))
            at, length = at + 1, length + 1
    return length

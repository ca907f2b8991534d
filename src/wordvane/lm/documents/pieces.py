"""From lines of UTF-8 to word ids, tokenising each distinct piece between spaces only once.

Kernels do all the rest, so threads seldom wait for the GIL. A block becomes an array of numbers:
that of a piece, SENTENCE_END, or `-2 - id` for a word that needs no tokenising.
"""

import threading
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from wordvane.break_even import Budget
from wordvane.jit.compile import kernel
from wordvane.jit.memory import peek, poke
from wordvane.lm.encoding import Spans, scan_mode
from wordvane.lm.markers import UNKNOWN
from wordvane.lm.vocabulary import MarkedVocabulary
from wordvane.storage.keys import TERMINATOR, KeyTable
from wordvane.text.collocations import phrase_joiner
from wordvane.text.corpus import SENTENCE_END
from wordvane.text.encode.intern import Interner, enlarged
from wordvane.text.encode.scan import LINE_FEED, Scanner
from wordvane.text.sources.blocks import BLOCK_BYTES
from wordvane.text.tokenize.segmentation import are_surely_raw
from wordvane.text.tokenize.tokenizer import Style, Tokenizer

MAX_CACHED_BYTES = 1 << 24  # of spellings: about 1.5 million pieces
IS_UNKNOWN, SIGN_OF_RAW_TEXT = 8, 16  # bits, beside those of `clues`
WORDS_PER_LINE = 20  # judging a line's style costs as much as the clues of this many words
DROPPED = -2
SPARE = 2  # ids that are copied for every piece, so that few pieces take a branch


class _Expansions(NamedTuple):
    """Piece i stands for `ids[starts[i]:ends[i]]`."""

    ids: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    kinds: np.ndarray
    """What each piece tells of the style of its line."""

    def applied_to(self, pieces: np.ndarray) -> np.ndarray:
        ids = np.empty(2 * len(pieces), np.int32)
        while (length := _expand(pieces, self.ids, self.starts, self.ends, ids)) + SPARE > len(ids):
            ids = np.empty(length + SPARE, np.int32)
        return ids[:length]


class _Finisher:
    """`Tokenizer.finish` on ids. Words that only phrases hold get ids after the model's own."""

    def __init__(self, vocabulary: MarkedVocabulary) -> None:
        self._vocabulary, self._types = vocabulary, Interner(len(vocabulary))
        self._types.ids_of_keys(vocabulary.words)
        passes = vocabulary.tokenizer.phrases
        for each in passes:  # first, since each pass must know every id
            more = [*each.words, *each.connectors, *each.spellings.values()]
            self._types.ids_of_keys(KeyTable.from_keys(more))
        self._joiners = [phrase_joiner(self._types, each) for each in passes]

    def ids_of(self, spans: Spans) -> np.ndarray:
        """DROPPED for a stop word. An unknown word has the last id: a phrase may hold `<unk>`."""
        tokenizer, known = self._vocabulary.tokenizer, self._vocabulary.words.key_to_id
        distinct, which = spans.distinct(np.arange(len(spans.ids)))
        tokens = [tokenizer.item_id(token, known) for token in distinct]
        ids = self._types.ids_of_keys(KeyTable.from_keys(tokens), add=False)
        ids[ids < 0] = len(self._types)
        ids[np.fromiter(map(tokenizer.drops, tokens), bool, len(tokens))] = DROPPED
        return np.append(ids, np.int32(SENTENCE_END))[which]  # type: ignore[no-any-return]

    def word_ids(self, ids: np.ndarray) -> np.ndarray:
        for join in self._joiners:
            ids = join(ids)
        ids[ids >= len(self._vocabulary)] = UNKNOWN
        return ids


class _PieceCache:
    """The word ids that `split` gives each piece. It starts afresh when it is full."""

    def __init__(
        self,
        vocabulary: MarkedVocabulary,
        split: Callable[[str], str],
        finisher: _Finisher | None,
        finds_kinds: bool,
    ) -> None:
        self._vocabulary, self._split, self._finisher = vocabulary, split, finisher
        self._finds_kinds = finds_kinds
        self._lock = threading.Lock()
        self._clear()

    def look_up(self, pieces: KeyTable) -> _Expansions:
        with self._lock:
            if len(self._pieces.keys().data) > MAX_CACHED_BYTES:
                self._clear()
            ids = self._pieces.ids_of_keys(pieces, add=False)
            if len(missing := np.flatnonzero(ids < 0)):
                ids[missing] = self._add(pieces.take(missing))
            return _Expansions(self._ids, self._ends[ids], self._ends[ids + 1], self._kinds[ids])

    def look_up_used(self, pieces: KeyTable, numbers: np.ndarray) -> _Expansions:
        """Only the pieces among `numbers` are split. The others get another's ids."""
        is_used = np.bincount(numbers[numbers >= 0], minlength=len(pieces)) > 0
        ids, *by_piece = self.look_up(pieces.take(np.flatnonzero(is_used)))
        places = is_used.cumsum() - 1
        return _Expansions(ids, *(each[places] for each in by_piece))

    def _clear(self) -> None:
        self._pieces, self._ids = Interner(), np.zeros(SPARE, np.int32)
        self._ends, self._kinds = np.zeros(1, np.int64), np.empty(0, np.uint8)

    def _add(self, pieces: KeyTable) -> np.ndarray:
        text = _lines(pieces).decode()
        spans = self._vocabulary.spans(self._split(text))
        is_end, first = spans.ids == SENTENCE_END, len(self._pieces)
        kinds, used = np.zeros(len(pieces), np.uint8), int(self._ends[first])
        if self._finds_kinds:
            places, is_sign = self._vocabulary.signs_of_raw_text(spans)
            kinds[is_end.cumsum()[places]] = IS_UNKNOWN | SIGN_OF_RAW_TEXT * is_sign
            if not self._vocabulary.tokenizer.chinese_unit:  # which is judged only by whole lines
                kinds |= self._vocabulary.tokenizer.prose_clues(text.split("\n"))
        ids = self._finisher.ids_of(spans) if self._finisher else spans.ids
        ends = used + (ids >= 0).cumsum()[is_end]
        self._ids = _written_at(self._ids, used, ids[ids >= 0])
        self._ends = _written_at(self._ends, first + 1, ends)
        self._kinds = _written_at(self._kinds, first, kinds)
        return self._pieces.ids_of_keys(pieces)  # last, so that Ctrl-C leaves the cache right


def _written_at(array: np.ndarray, start: int, values: np.ndarray) -> np.ndarray:
    end = start + len(values)
    array = array if end + SPARE <= len(array) else enlarged(array, 2 * end + SPARE)
    array[start:end] = values
    return array


class PieceEncoder:
    """Applies the rule of `Tokenizer.sentences` to blocks of lines, from any number of threads."""

    def __init__(self, vocabulary: MarkedVocabulary) -> None:
        tokenizer = self._tokenizer = vocabulary.tokenizer
        splits: list[Callable[[str], str]]
        splits = [partial(tokenizer.resplit, style=each, known=vocabulary.words) for each in Style]
        if chinese := tokenizer.chinese_segmenter:  # its spaces are put in before the look-up
            split = splits[Style.RAW_PROSE]
            splits[Style.RAW_CHINESE] = lambda text: split(chinese.split_pieces(text))
        self._insert_spaces: Callable[[str], str] | None = None
        if tokenizer.sentencepiece:
            self._insert_spaces, splits[Style.TOKENISED] = tokenizer.separate, str
        elif segmenter := tokenizer.segmenter:
            splits[Style.TOKENISED] = segmenter.split_pieces
            self._insert_spaces = None if tokenizer.name == "words" else segmenter.insert_spaces
        self._finisher = _Finisher(vocabulary) if tokenizer.finishes else None
        self._caches = [
            _PieceCache(vocabulary, splits[style], self._finisher, tokenizer.resplits and not style)
            for style in Style
        ]
        self._scanner, self._words = Scanner(), vocabulary.words
        self._budget = Budget(len(vocabulary))
        self._index = vocabulary.text_index if _keeps_its_words(vocabulary) else None

    @staticmethod
    def suits(tokenizer: Tokenizer) -> bool:
        """Whether the way that a piece is split does not depend on the pieces beside it."""
        return tokenizer.name != "custom" and not (tokenizer.segmenter and tokenizer.resplits)

    def encode(self, data: np.ndarray) -> Iterator[tuple[np.ndarray | slice, np.ndarray]]:
        """For each style: which lines have it, and their ids, with SENTENCE_END after each."""
        if self._insert_spaces:
            data = _changed(data, self._insert_spaces)
        numbers, pieces = self._numbered(data, self._index)
        plain = self._caches[Style.TOKENISED].look_up(pieces)
        if (styles := self._styles(data, numbers, plain.kinds)) is None:
            yield slice(None), self._word_ids(plain, numbers)
            return
        lengths = np.diff(np.flatnonzero(numbers == SENTENCE_END), prepend=-1)
        for style in np.flatnonzero(np.bincount(styles)):
            has_it = styles == style
            if style == Style.RAW_CHINESE and (chinese := self._tokenizer.chinese_segmenter):
                text = data[np.repeat(has_it, np.diff(_line_starts(data)))]
                own, some = self._numbered(_changed(text, chinese.insert_spaces), None)
                expansions = self._caches[style].look_up(some)
            else:
                own = numbers[np.repeat(has_it, lengths)]
                expansions = self._caches[style].look_up_used(pieces, own) if style else plain
            yield np.flatnonzero(has_it), self._word_ids(expansions, own)

    def _numbered(self, data: np.ndarray, index: Interner | None) -> tuple[np.ndarray, KeyTable]:
        mode = scan_mode(self._tokenizer)
        # The model would keep the buffer of a huge line.
        scanner = self._scanner if len(data) <= 4 * BLOCK_BYTES else Scanner()
        if index is None:
            return scanner.scan_bytes(data, mode)
        spans = Spans.looked_up(data, *scanner.spans(data, mode), index)
        if self._tokenizer.chinese_unit:  # where a raw line may widen even plain tokens
            places = np.flatnonzero(spans.ids == UNKNOWN)
        else:
            places = spans.doubtful(with_capitals=self._tokenizer.folds)
        pieces, which = spans.distinct(places)
        numbers = -2 - spans.ids
        numbers[places] = which
        return numbers, pieces

    def _word_ids(self, expansions: _Expansions, pieces: np.ndarray) -> np.ndarray:
        ids = expansions.applied_to(pieces)
        return self._finisher.word_ids(ids) if self._finisher else ids

    def _styles(
        self, data: np.ndarray, numbers: np.ndarray, kinds: np.ndarray
    ) -> np.ndarray | None:
        """The style of each line; None if none is raw."""
        tokenizer = self._tokenizer
        if not (tokenizer.chinese_unit or (kinds >= SIGN_OF_RAW_TEXT).any()):
            return None
        ends = np.flatnonzero(numbers == SENTENCE_END)
        styles = np.zeros(len(ends), np.int8)
        places = np.flatnonzero(numbers >= 0)
        found = kinds.take(numbers.take(places))
        unknown = np.flatnonzero(found >= IS_UNKNOWN)
        lines = tokenizer.raw_candidates(places[unknown], found[unknown] >= SIGN_OF_RAW_TEXT, ends)
        if not (tokenizer.chinese_unit or self._budget.spend(WORDS_PER_LINE * len(lines))):
            clues = np.append(kinds, self._word_clues).take(numbers)
            is_sure = are_surely_raw(clues, np.append(0, ends[:-1] + 1), ends)[lines]
            styles[lines[is_sure]], lines = Style.RAW_PROSE, lines[~is_sure]
        starts = _line_starts(data).tolist() if len(lines) else []
        for at in lines.tolist():
            styles[at] = tokenizer.style_of(str(data.data[starts[at] : starts[at + 1]], "utf-8"))
        return styles if styles.any() else None

    @cached_property
    def _word_clues(self) -> np.ndarray:
        """Backwards, so that the numbers below 0 index it. SENTENCE_END and UNKNOWN have none."""
        return self._tokenizer.prose_clues(["", "", *map(str, self._words.keys[1:])])[::-1]


def _keeps_its_words(vocabulary: MarkedVocabulary) -> bool:
    """Whether a piece that is a word of the model is that word, unless its line is raw Chinese."""
    tokenizer = vocabulary.tokenizer
    if tokenizer.name != "whitespace" or tokenizer.finishes:
        return False
    if not tokenizer.folds:
        return True
    words = _lines(vocabulary.words).decode(errors="ignore")
    return tokenizer.fold(words) == words


def _changed(data: np.ndarray, change: Callable[[str], str]) -> np.ndarray:
    return np.frombuffer(change(str(data.data, "utf-8")).encode(), np.uint8)


def _line_starts(data: np.ndarray) -> np.ndarray:
    return np.append(0, np.flatnonzero(data == LINE_FEED) + 1)


def _lines(keys: KeyTable) -> bytes:
    return keys.data[:-1].tobytes().replace(TERMINATOR, b"\n")


@kernel
def _expand(
    pieces: np.ndarray, ids: np.ndarray, starts: np.ndarray, ends: np.ndarray, out: np.ndarray
) -> int:
    """Writes as much as fits, and returns the whole length."""
    length = 0
    for piece in pieces:
        if piece < 0:
            poke(out, min(length, len(out) - 1), -2 - piece)
            length += 1
            continue
        at = peek(starts, piece)
        count = peek(ends, piece) - at
        if length + count + SPARE <= len(out):
            for each in range(SPARE):
                poke(out, length + each, peek(ids, at + each))
            each = SPARE
            while each < count:
                poke(out, length + each, peek(ids, at + each))
                each += 1
        length += count
    return length

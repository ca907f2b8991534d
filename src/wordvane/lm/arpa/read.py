"""Reading ARPA as the field's tools really write it."""

import functools
import logging
import math
import re
from collections.abc import Iterator
from typing import IO, NamedTuple

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.lm.arpa.header_comment import tokenizer_for
from wordvane.lm.arpa.lines import NUMBER_BYTES, SPACE, parse_lines
from wordvane.lm.backoff.building import Ngrams, Table, trie_from_tables
from wordvane.lm.backoff.level import MAX_NGRAMS
from wordvane.lm.backoff.model import BackoffModel
from wordvane.lm.markers import END, MARKERS, UNKNOWN, UNKNOWN_IN_CAPITALS
from wordvane.lm.vocabulary import MarkedVocabulary, after_markers, warn_of_escapes
from wordvane.parallel import in_order
from wordvane.settings.base import ALL_CORES
from wordvane.settings.language_model import MAX_ORDER
from wordvane.settings.vectors import LoadSettings
from wordvane.storage.container import interpreting
from wordvane.storage.keys import KeyTable
from wordvane.storage.reader import Input
from wordvane.text.encode.intern import Interner
from wordvane.text.encode.scan import FIELDS, find_spans
from wordvane.text.sources.blocks import count_byte
from wordvane.text.sources.lines import utf8_chunks, whole_lines

MAX_PREAMBLE_BYTES = 1 << 24
COUNT_LINE = re.compile(rb"(?i)\s*ngram\s+(\d{1,9})\s*=\s*(\d{1,18})\s*")
# What KenLM gives the unknown word of a model that has none.
LOG10_OF_MISSING = -100.0
# Some tools round a probability of 1 to just above it.
ROUNDING = 1e-3

log = logging.getLogger(__name__)


def read_arpa(stream: Input, _: LoadSettings) -> BackoffModel:
    file = _Sections(stream, stream.name)
    preamble = file.preamble()
    header_line = file.current.line if file.current else 1
    counts = file.counts()
    _check_counts(file, header_line, counts, stream.size)
    index = Interner()
    unigrams = zip(NO_UNIGRAMS, *_section(file, 1, counts[0], index), strict=True)
    listed, their_probabilities, their_backoffs, _lines = map(np.concatenate, unigrams)
    words, ids = _marked_words(file, index)
    listed, is_listed_by_id = ids.take(listed[:, 0]), np.array_equal(ids, np.arange(len(ids)))
    # As in KenLM, a word's first line counts, but the unknown word's last.
    found, rows = np.unique(listed, return_index=True)
    rows[found == UNKNOWN] = np.flatnonzero(listed == UNKNOWN).max(initial=0)
    probabilities = np.full(len(words), LOG10_OF_MISSING, np.float32)
    backoffs = np.zeros(len(words), np.float32)
    probabilities[found], backoffs[found] = their_probabilities[rows], their_backoffs[rows]

    def blocks(order: int) -> Iterator[Ngrams]:
        if order == 1:
            yield Ngrams(np.arange(len(words))[:, np.newaxis], probabilities, backoffs)
        else:
            for block in _section(file, order, counts[order - 1], index):
                yield block if is_listed_by_id else block._replace(ids=ids.take(block.ids))

    del unigrams, their_probabilities, their_backoffs, _lines, listed, found, rows
    sizes = enumerate([len(words), *counts[1:]], 1)
    trie = trie_from_tables(len(words), [Table(size, blocks(order)) for order, size in sizes])
    file.expect("\\end\\")
    with interpreting(file.name):
        tokenizer = tokenizer_for(preamble, words)
    warn_of_escapes(file.name, words)
    return BackoffModel(MarkedVocabulary(words, tokenizer), trie, {"method": "arpa"})


NO_UNIGRAMS = np.empty((0, 1), np.int32), *np.empty((2, 0), np.float32), np.empty(0, int)


class _Chunk(NamedTuple):
    """One title, such as `\\2-grams:`, or a run of other whole lines."""

    line: int
    text: bytes
    is_title: bool


class _Sections:
    """Reads a file from top to bottom. `current` is the next chunk, or None at the end."""

    def __init__(self, stream: IO[bytes], name: str) -> None:
        self.name = name
        self._last_line = 0
        self._chunks = self._split(stream)
        self.current = next(self._chunks, None)

    def error(self, line: int, problem: str) -> WordvaneError:
        return WordvaneError(f"{self.name}, line {line:,}: {problem}")

    def preamble(self) -> bytes:
        """Whatever comes before `\\data\\`."""
        text = bytearray()
        while self.current and self.current.text.lower() != b"\\data\\":
            if len(text) > MAX_PREAMBLE_BYTES:
                break
            text += self.current.text + b"\n" * self.current.is_title
            self.current = next(self._chunks, None)
        if re.match(rb"\s*[iq]ARPA\b", text):
            raise self.error(
                1, "this is IRSTLM's intermediate format; convert it with `compile-lm --text=yes`"
            )
        if not (self.current and self.current.text.lower() == b"\\data\\"):
            raise WordvaneError(
                f"{self.name}: not a language model: it is no .wv file or KenLM binary, and has no "
                "\\data\\ line, as ARPA files do; to make a model from text, use "
                "`wordvane lm train`"
            )
        return bytes(text)

    def counts(self) -> list[int]:
        counts: list[int] = []
        first_line = self.expect("\\data\\")
        for chunk in self.body():
            for line, text in enumerate(chunk.text.split(b"\n"), chunk.line):
                match = COUNT_LINE.fullmatch(text)
                if match and int(match[1]) == len(counts) + 1:
                    counts.append(int(match[2]))
                elif text.strip() and not text.startswith(b"#"):
                    wanted = f"ngram {len(counts) + 1}=COUNT"
                    raise self.error(line, f"found {_shown(text)} where `{wanted}` should be")
        if not 1 <= len(counts) <= MAX_ORDER:
            raise self.error(
                first_line, f"declares {len(counts)} orders; 1 to {MAX_ORDER} are read"
            )
        return counts

    def expect(self, title: str) -> int:
        """Steps past a title, and returns its line."""
        if self.current is None:
            raise self.error(self._last_line, f"the file is cut off before `{title}`")
        line, text, _ = self.current
        if text.lower() != title.encode():
            raise self.error(line, f"found {_shown(text)} where `{title}` should be")
        self.current = next(self._chunks, None)
        return line

    def body(self) -> Iterator[_Chunk]:
        """The lines up to the next title."""
        while self.current and not self.current.is_title:
            yield self.current
            self.current = next(self._chunks, None)

    def _split(self, stream: IO[bytes]) -> Iterator[_Chunk]:
        for block in whole_lines(self._utf8(stream), self.name):
            if b"\r" in block:
                block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
            for text, is_title in _around_titles(block):
                line = self._last_line + 1
                self._last_line += is_title or count_byte(text, b"\n")
                yield _Chunk(line, text, is_title)

    def _utf8(self, stream: IO[bytes]) -> Iterator[bytes]:
        try:
            yield from utf8_chunks(stream, self.name, "utf-8", "backslashreplace")
        except WordvaneError as error:
            problem, _, advice = str(error).partition("; if it is ")
            if not advice:
                raise
            raise WordvaneError(
                f"{problem}; a language model must be a .wv file, a KenLM binary, or ARPA text "
                "(not UTF-16, nor the binary form of Sphinx or IRSTLM)"
            ) from None


def _shown(text: bytes) -> str:
    return repr(text.strip()[:80].decode(errors="replace"))


def _around_titles(block: bytes) -> Iterator[tuple[bytes, bool]]:
    done = end = 0
    while (at := block.find(b"\\", end)) >= 0:
        start, end = block.rfind(b"\n", 0, at) + 1, block.index(b"\n", at) + 1
        if not block[start:at].strip():
            if start > done:
                yield block[done:start], False
            yield block[start:end].strip(), True
            done = end
    if done < len(block):
        yield block[done:], False


def _check_counts(file: _Sections, line: int, counts: list[int], size: int | None) -> None:
    shortest = sum(count * (2 * order + 2) for order, count in enumerate(counts, 1))
    if size is not None and shortest > size:
        raise file.error(line, f"declares {sum(counts):,} n-grams, too many for its {size:,} bytes")
    if max(counts) > MAX_NGRAMS:
        raise file.error(line, f"declares over {MAX_NGRAMS:,} n-grams of an order, the most read")


def _section(file: _Sections, order: int, count: int, words: Interner) -> Iterator[Ngrams]:
    """The n-grams of one order, a block at a time, as ids in `words`, which the 1-grams fill."""
    empty_and_left_out = not count and file.current and file.current.text.lower() == b"\\end\\"
    line = 0 if empty_and_left_out else file.expect(f"\\{order}-grams:")
    parse, found = functools.partial(_parse, file, order, words), 0
    for block in in_order(parse, file.body(), 1 if order == 1 else ALL_CORES):
        found += len(block.ids)
        if found <= count:
            yield block
    # A common edit by hand deletes the line of <unk> and leaves the count as it was.
    if order == 1 and found == count - 1 and file.current and _lacks_unknown(words):
        log.warning("%s declares one 1-gram more than it has; taking it for <unk>.", file.name)
    elif found != count:
        ending = "" if file.current else ", and then the file is cut off"
        raise file.error(line, f"{count:,} {order}-grams are declared and {found:,} follow{ending}")


def _lacks_unknown(words: Interner) -> bool:
    spellings = KeyTable.from_keys([MARKERS[UNKNOWN], UNKNOWN_IN_CAPITALS])
    return bool(words.ids_of_keys(spellings, add=False).max() < 0)


def _parse(file: _Sections, order: int, words: Interner, chunk: _Chunk) -> Ngrams:
    text = plain = chunk.text
    if b"\f" in text or b"\v" in text:  # part of a word, as in KenLM, unless they start a line
        text = re.sub(rb"(?m)^[ \t\f\v]+", b"", text)
        plain = text.translate(bytes.maketrans(b"\f\v", b"??"))
    data = np.frombuffer(text + bytes(NUMBER_BYTES), np.uint8)  # numbers are read ahead
    starts, ends = np.empty((2, 2 * np.count_nonzero(data <= SPACE)), np.int64)
    # Only ASCII spaces separate fields: U+00A0 and U+3000 can be words of another tool's model.
    fields = find_spans(np.frombuffer(plain, np.uint8), FIELDS, starts, ends)
    lines = np.empty(fields // (order + 2) + 1, int)  # a number, the words and a line end
    numbers = np.empty((2, len(lines)), np.float32)
    count = parse_lines(data, starts[:fields], ends, order, lines, *numbers)
    lines, numbers = lines[:count], numbers[:, :count]
    odd_rows = np.flatnonzero(~((numbers[0] <= 0) & (numbers[1] < np.inf)))
    texts = plain.split(b"\n") if len(odd_rows) else []
    for row in odd_rows:
        try:
            numbers[:, row] = _numbers_of(texts[lines[row]], order)
        except ValueError as error:
            raise file.error(
                chunk.line + lines[row], f"{_shown(texts[lines[row]])} {error}"
            ) from None
    ids = words.ids_of_spans(data, starts[: count * order], ends[: count * order], add=order == 1)
    if (ids < 0).any():
        at = ids.argmin()
        word = _shown(text[starts[at] : ends[at]])
        raise file.error(chunk.line + lines[at // order], f"{word} is not among the 1-grams")
    return Ngrams(ids.reshape(count, order), numbers[0], numbers[1], chunk.line + lines)


def _numbers_of(text: bytes, order: int) -> tuple[float, float]:
    """The slow reading of a line that is not plain, such as one with `-inf`."""
    fields = text.split()
    try:
        probability, backoff = map(float, [fields[0], *(fields[order + 1 :] or [b"0"])])
    except ValueError:
        probability = backoff = math.nan
    if len(fields) <= order or math.isnan(probability) or not backoff < 1e38:
        raise ValueError(f"should be a number, a {order}-gram, and perhaps a back-off")
    if probability > ROUNDING:
        raise ValueError("has a log10 probability above 0")
    return min(probability, 0) if probability > -1e38 else -math.inf, max(backoff, -1e38)


def _marked_words(file: _Sections, index: Interner) -> tuple[KeyTable, np.ndarray]:
    """The vocabulary with the markers first, and the id there of each word as listed."""
    listed = index.keys()
    names = KeyTable.from_keys([*MARKERS, UNKNOWN_IN_CAPITALS, "<S>", "</S>"])
    found = index.ids_of_keys(names, add=False).reshape(2, -1)
    markers = np.where(found[0] >= 0, found[0], found[1])
    if markers[UNKNOWN] < 0:
        log.info("%s has no <unk>; unknown words get a log10 probability of -100.", file.name)
    if markers[END] < 0:
        log.warning("%s has no </s>; score without it, or each sentence loses 100.", file.name)
    reserved = np.append(markers, found[1, UNKNOWN])
    others = np.delete(np.arange(len(listed)), reserved[reserved >= 0])
    ids = np.full(len(listed), UNKNOWN, np.int32)
    ids[others] = len(MARKERS) + np.arange(len(others))
    ids[markers[markers >= 0]] = np.flatnonzero(markers >= 0)
    return after_markers(listed.take(others)), ids

"""Reading ARPA as the field's tools really write it."""

import functools
import logging
import math
import os
from pathlib import Path
from typing import NamedTuple

import numpy as np

from wordvane.lm.arpa.lines import NUMBER_BYTES, parse_lines
from wordvane.lm.arpa.remark import tokenizer_for
from wordvane.lm.arpa.sections import Piece, Sections, shown
from wordvane.lm.backoff.building import RepeatedNgramError, extended, unigram_trie
from wordvane.lm.backoff.model import BackoffModel
from wordvane.lm.backoff.trie import BYTES_PER_NGRAM, MAX_NGRAMS, NGRAMS_PER_BLOCK
from wordvane.lm.markers import END, MARKERS, UNKNOWN, UNKNOWN_IN_CAPITALS
from wordvane.lm.vocabulary import MarkedVocabulary, after_markers
from wordvane.machine import require_memory
from wordvane.settings.base import ALL_CORES
from wordvane.storage.container import interpreting
from wordvane.storage.files import Location, is_plain_file
from wordvane.storage.keys import KeyTable
from wordvane.text.blocks import count_byte
from wordvane.text.interning import Interner
from wordvane.text.locations import opened, unpacked
from wordvane.text.parallel import in_order, spans
from wordvane.text.scanning import FIELDS, find_spans

# What KenLM gives the unknown word of a model that has none.
LOG10_OF_MISSING = -100.0
# Some tools round a probability of 1 to just above it.
ROUNDING = 1e-3

log = logging.getLogger(__name__)


class _Table(NamedTuple):
    ngrams: np.ndarray
    probabilities: np.ndarray
    backoffs: np.ndarray
    lines: np.ndarray


def read_arpa(location: Location) -> BackoffModel:
    with opened(os.path.expanduser(location)) as (name, stream):  # noqa: PTH111 (it may be a URL)
        file = Sections(unpacked(name, stream), name)
        preamble = file.preamble()
        header_line = file.current.line if file.current else 1
        counts = file.counts()
        _check_counts(file, header_line, counts)
        index = Interner()
        unigrams = _read_table(file, 1, counts[0], index)
        words, rows = _marked_words(file, index, unigrams)
        probabilities = np.full(len(words), LOG10_OF_MISSING, np.float32)
        backoffs = np.zeros(len(words), np.float32)
        probabilities[rows], backoffs[rows] = unigrams.probabilities, unigrams.backoffs
        trie = unigram_trie(probabilities)
        for order, count in enumerate(counts[1:], 2):
            table = _read_table(file, order, count, index)
            for span in spans(len(table.ngrams), NGRAMS_PER_BLOCK):
                table.ngrams[span] = rows.take(table.ngrams[span])
            try:
                trie, backoffs = extended(trie, backoffs, *table[:3])
            except RepeatedNgramError as error:
                line = table.lines[error.args[0]]
                raise file.error(line, f"this {order}-gram is listed twice") from None
            del table
        file.expect("\\end\\")
    with interpreting(name):
        tokenizer = tokenizer_for(preamble, words)
    return BackoffModel(MarkedVocabulary(words, tokenizer), trie, {"method": "arpa"})


def _check_counts(file: Sections, line: int, counts: list[int]) -> None:
    path = Path(file.name)
    shortest = sum(count * (2 * order + 2) for order, count in enumerate(counts, 1))
    if is_plain_file(path) and shortest > (size := path.stat().st_size):
        raise file.error(line, f"declares {sum(counts):,} n-grams, too many for its {size:,} bytes")
    if max(counts) > MAX_NGRAMS:
        raise file.error(line, f"declares over {MAX_NGRAMS:,} n-grams of an order, the most read")
    working = max(count * (8 * order + 40) for order, count in enumerate(counts, 1))
    require_memory(
        working + BYTES_PER_NGRAM * sum(counts),
        f"{file.name}, line {line:,}: reading {sum(counts):,} n-grams",
        "convert it to .wv on a larger machine, since that is mapped and not read",
    )


def _read_table(file: Sections, order: int, count: int, words: Interner) -> _Table:
    """One section. Its n-grams are rows of `words`, which the 1-grams fill."""
    empty_and_left_out = not count and file.current and file.current.text.lower() == b"\\end\\"
    line = 0 if empty_and_left_out else file.expect(f"\\{order}-grams:")
    numbers = np.empty(count, np.float32), np.empty(count, np.float32)
    table, found = _Table(np.empty((count, order), np.int32), *numbers, np.empty(count, int)), 0
    parse = functools.partial(_parse, file, order, words)
    for part in in_order(parse, file.body(), 1 if order == 1 else ALL_CORES):
        start, found = found, found + len(part.lines)
        for column, values in zip(table, part, strict=True) if found <= count else ():
            column[start:found] = values
    # A common edit by hand deletes the line of <unk> and leaves the count as it was.
    if order == 1 and found == count - 1 and file.current and _lacks_unknown(words):
        log.warning("%s declares one 1-gram more than it has; taking it for <unk>.", file.name)
        return _Table(*(column[:found] for column in table))
    if found != count:
        ending = "" if file.current else ", and then the file is cut off"
        raise file.error(line, f"{count:,} {order}-grams are declared and {found:,} follow{ending}")
    return table


def _lacks_unknown(words: Interner) -> bool:
    spellings = KeyTable.from_keys([MARKERS[UNKNOWN], UNKNOWN_IN_CAPITALS])
    return bool(words.rows_of_keys(spellings, add=False).max() < 0)


def _parse(file: Sections, order: int, words: Interner, piece: Piece) -> _Table:
    data = np.frombuffer(piece.text + bytes(NUMBER_BYTES), np.uint8)  # numbers are read ahead
    starts, ends = np.empty((2, len(data) + 1), np.int64)
    # Only ASCII blanks part fields: U+00A0 and U+3000 can be words of another tool's model.
    fields = find_spans(data[: len(piece.text)], FIELDS, starts, ends)
    lines = np.empty(count_byte(piece.text, b"\n"), int)
    numbers = np.empty((2, len(lines)), np.float32)
    count = parse_lines(data, starts[:fields], ends, order, lines, *numbers)
    lines, numbers = lines[:count], numbers[:, :count]
    odd_rows = np.flatnonzero(~((numbers[0] <= 0) & (numbers[1] < np.inf)))
    texts = piece.text.split(b"\n") if len(odd_rows) else []
    for row in odd_rows:
        try:
            numbers[:, row] = _numbers_of(texts[lines[row]], order)
        except ValueError as error:
            raise file.error(
                piece.line + lines[row], f"{shown(texts[lines[row]])} {error}"
            ) from None
    rows = words.rows(data, starts[: count * order], ends[: count * order], add=order == 1)
    if (rows < 0).any():
        at = rows.argmin()
        word = shown(piece.text[starts[at] : ends[at]])
        raise file.error(piece.line + lines[at // order], f"{word} is not among the 1-grams")
    return _Table(rows.reshape(count, order), numbers[0], numbers[1], piece.line + lines)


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


def _marked_words(file: Sections, index: Interner, unigrams: _Table) -> tuple[KeyTable, np.ndarray]:
    """The vocabulary with the markers first, and the row there of each word as listed."""
    listed = index.keys()
    if len(listed) < len(unigrams.lines):
        repeat = (unigrams.ngrams[:, 0] != np.arange(len(unigrams.lines))).argmax()
        raise file.error(unigrams.lines[repeat], "this 1-gram is listed twice")
    names = KeyTable.from_keys([*MARKERS, UNKNOWN_IN_CAPITALS, "<S>", "</S>"])
    found = index.rows_of_keys(names, add=False).reshape(2, -1)
    markers = np.where(found[0] >= 0, found[0], found[1])
    if markers[UNKNOWN] < 0:
        log.info("%s has no <unk>; unknown words get a log10 probability of -100.", file.name)
    if markers[END] < 0:
        log.warning("%s has no </s>; score without it, or each sentence loses 100.", file.name)
    others = np.delete(np.arange(len(listed)), markers[markers >= 0])
    rows = np.empty(len(listed), np.int32)
    rows[others] = len(MARKERS) + np.arange(len(others))
    rows[markers[markers >= 0]] = np.flatnonzero(markers >= 0)
    return after_markers(listed.take(others)), rows

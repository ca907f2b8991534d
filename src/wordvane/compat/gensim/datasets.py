"""Test sets. gensim skips the lines that it cannot read, where wordvane refuses the file."""

import logging
import math

from wordvane.compat.errors import BadValueError
from wordvane.errors import WordvaneError
from wordvane.evaluation.datasets import (
    PAIR,
    QUESTION,
    SEPARATORS,
    Pairs,
    Questions,
    UnclearColumnsError,
    read_set,
    read_text,
)
from wordvane.storage.files import Location, display_name

log = logging.getLogger(__name__)


def plain_pairs(location: Location, encoding: str, delimiter: str) -> Pairs:
    """Reads the lines that have two words and a number, as gensim does."""
    if not delimiter:
        raise BadValueError("delimiter is empty; give the text that separates the columns")
    pairs, skipped = Pairs([], []), []
    lines = [(number, line) for number, line in _lines(location, encoding) if line[0] != "#"]
    for number, line in lines:
        *words, score = map(str.strip, line.split(delimiter))
        try:
            value = float(score.replace(",", "."))
        except ValueError:
            value = math.nan
        if len(words) == PAIR - 1 and math.isfinite(value):
            pairs.words.append(words)
            pairs.scores.append(value)
        elif number != lines[0][0]:
            skipped.append(number)
        else:
            log.info(f"{display_name(location)}, line {number}: taken as the header: {line!r:.60}")
    if pairs.words:
        _warn_skipped(skipped, location, "two words and a score")
    return pairs


def table_pairs(location: Location, encoding: str, delimiter: str) -> Pairs:
    found = _read(location, encoding, delimiter.strip(" ")[:1] + SEPARATORS)
    if not isinstance(found, Pairs):
        raise BadValueError(f"{location} holds analogies; use evaluate_word_analogies")
    return found


def read_questions(location: Location) -> Questions:
    """The analogies of a file. If it has bad lines, they are skipped with a warning."""
    try:
        found = _read(location, "utf-8", SEPARATORS)
    except WordvaneError:
        sections: dict[str, list[list[str]]] = {}
        name, skipped = None, []
        for number, line in _lines(location, "utf-8"):
            if line.startswith(": "):
                name = line.strip(": " + SEPARATORS)
            elif name is not None and len(words := line.split()) == QUESTION:
                sections.setdefault(name, []).append(words)
            elif line[0] != "#":
                skipped.append(number)
        if not sections:
            raise
        _warn_skipped(skipped, location, "four words")
        return Questions(sections)
    if not isinstance(found, Questions):
        raise BadValueError(f"{location} holds word pairs; use evaluate_word_pairs")
    return found


def _lines(location: Location, encoding: str) -> list[tuple[int, str]]:
    numbered = enumerate(read_text(location, encoding).splitlines(), 1)
    return [(number, line) for number, line in numbered if line.strip(SEPARATORS + " ")]


def _read(location: Location, encoding: str, separators: str) -> Questions | Pairs:
    try:
        return read_set(location, encoding, separators=separators)
    except UnclearColumnsError as error:
        problem = str(error).rpartition("; give those")[0]
        raise BadValueError(f"{problem}; save a copy with only the words and the score") from None


def _warn_skipped(skipped: list[int], location: Location, expected: str) -> None:
    if skipped:
        log.warning(
            f"{display_name(location)}: {len(skipped):,} lines, from line {skipped[0]:,} on, "
            f"are not {expected}, and are left out, as in gensim."
        )

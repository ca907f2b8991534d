"""Keys that are spelt like a word: for completion, and for a word that is not there."""

import re
from collections.abc import Callable, Collection, Container, Iterator
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from wordvane.parallel import spans
from wordvane.storage.keys import INTEGER_MARK, TERMINATOR, Key, KeyTable, encode_key
from wordvane.text.tokenize.segmentation import part_punctuation, split_han
from wordvane.text.tokenize.tokenizer import is_integer
from wordvane.text.vocabulary import Vocabulary

SUGGESTIONS = 3
KEYS_PER_BLOCK = 1 << 15
MAX_EDITS = 2
# A key that is one more edit away must be this many times as frequent to be suggested first.
EDIT_PENALTY = 100
MAX_CHARACTER_BYTES = 4


class Explanation:
    """A message that is worked out only if it is shown, so that `except KeyError` stays cheap."""

    def __init__(self, word: object, words: Collection[Key], vocabulary: Vocabulary | None) -> None:
        self._word, self._words, self._vocabulary = word, words, vocabulary

    @cached_property
    def reason(self) -> str:
        word, vocabulary = self._word, self._vocabulary
        if not isinstance(word, str | int):
            return f"{word!r:.60} cannot be a key; keys are text or integers"
        missing = f"{word!r:.100} is not among the {len(self._words):,} words"
        if vocabulary is not None and (count := vocabulary.rare_count(word)):
            times = "once" if count == 1 else f"{count:,} times"
            if count < vocabulary.min_count:
                return f"{missing}: seen {times}, min_count is {vocabulary.min_count}"
            return f"{missing}: seen {times}, too few for max_vocabulary"
        return missing

    @cached_property
    def suggestions(self) -> list[Key]:
        word, words = self._word, self._words
        if not isinstance(word, str | int):
            return []
        return near_keys(word, words if isinstance(words, KeyTable) else KeyTable.from_keys(words))

    def __str__(self) -> str:
        near = ", ".join(map(repr, self.suggestions))
        return f"{self.reason}; near keys: {near}" if near else self.reason

    def __repr__(self) -> str:
        return repr(str(self))

    def __reduce__(self) -> tuple[Callable[..., Any], tuple[Any, ...], dict[str, Any]]:
        """An error that leaves its process takes the answers along, and not the vocabulary."""
        answers = {"reason": self.reason, "suggestions": self.suggestions}
        return object.__new__, (type(self),), answers


def near_keys(word: Key, words: KeyTable) -> list[Key]:
    """The keys most likely meant by a word that is not among them."""
    if isinstance(word, int):
        return [str(word)] if str(word) in words else []
    found: dict[Key, None] = {}
    for row in _candidate_rows(word.strip(), words):
        if row >= 0:
            found[words[row]] = None
        if len(found) == SUGGESTIONS:
            break
    return list(found)


def _candidate_rows(word: str, words: KeyTable) -> Iterator[int]:
    """Other spellings, keys a few edits away, the word's parts, then keys that contain it."""
    yield from map(words.find, (word, word.lower(), word.title(), word.upper()))
    yield from (words.find("_".join(form.split())) for form in (word, word.lower(), word.title()))
    if is_integer(word):
        yield words.find(int(word))
    parts = split_han(word, words.__contains__)
    if min(map(len, parts)) > 1:  # a compound of whole words is no typing error
        yield from map(words.find, parts)
    yield from _rows_by_edit_distance(word, words)
    for split in (split_han, part_punctuation):
        yield from map(words.find, split(word, words.__contains__))
    literal = re.escape(word.encode(errors="replace"))
    yield from _matching_rows(words, rb"%b(?<![a-zA-Z0-9]%b)(?![a-zA-Z0-9])" % (literal, literal))
    yield from _matching_rows(words, literal)


def _rows_by_edit_distance(word: str, words: KeyTable) -> list[int]:
    """Keys stand by falling count, so by Zipf's law a key's frequency goes as 1 / (row + 1)."""
    from rapidfuzz import process
    from rapidfuzz.distance import OSA  # swapping two neighbours is one edit

    # Counting bytes allows an edit to three Latin letters, or to two Chinese characters.
    edits = min(MAX_EDITS, len(word) // 2, len(encode_key(word)) // 3)
    if not edits:
        return []
    rows = _rows_with_few_new_characters(word, words, edits)
    keys = [str(key).lower() for key in words.take(rows)]
    matches = process.extract_iter(word.lower(), keys, scorer=OSA.distance, score_cutoff=edits)
    ranked = sorted(((rows[at] + 1) * EDIT_PENALTY**far, rows[at]) for _, far, at in matches)
    return [int(row) for _, row in ranked[:SUGGESTIONS]]


def _rows_with_few_new_characters(word: str, words: KeyTable, most: int) -> np.ndarray:
    """A character that `word` lacks takes an edit, which rules most keys out before decoding."""
    limit = most * MAX_CHARACTER_BYTES
    costs = np.where(np.arange(256) < 128, MAX_CHARACTER_BYTES, 1).astype(np.uint8)
    costs[list(encode_key(word.lower() + word.upper()) + TERMINATOR)] = 0
    costs[INTEGER_MARK[0]] = limit + 1  # item ids have no spelling
    found = [np.empty(0, np.intp)]
    for span in spans(len(words), KEYS_PER_BLOCK):
        starts, end = words.offsets[span], words.offsets[span.stop]
        totals = np.add.reduceat(costs.take(words.data[starts[0] : end]), starts - starts[0])
        found.append(span.start + np.flatnonzero(totals <= limit))
    return np.concatenate(found)


def completions(words: KeyTable, prefix: str, k: int) -> list[Key]:
    """Narrows the rows down a byte at a time; a key's terminator ends the match."""
    data, found = words.data, list[int]()
    for span in spans(len(words), KEYS_PER_BLOCK):
        starts = words.offsets[span]
        starts = starts + (data.take(starts) == INTEGER_MARK[0])
        for place, byte in enumerate(encode_key(prefix)):
            if not len(starts := starts[data[place:].take(starts) == byte]):
                break
        found += (words.offsets.searchsorted(starts[:k], "right") - 1).tolist()
        if len(found) >= k:
            break
    return [words[row] for row in found[:k]]


def _matching_rows(words: KeyTable, pattern: bytes) -> list[int]:
    """The rows of the first keys in which a pattern ends, without decoding any."""
    matches = (match for match in re.finditer(pattern, words.data.data) if match[0])
    ends = [match.end() - 1 for match in islice(matches, SUGGESTIONS)]
    return list(map(int, np.searchsorted(words.offsets, ends, "right") - 1))


def meant_key(typed: Key, words: Container[Key]) -> Key:
    """An item id, where digits were typed and only the integer is a key."""
    is_digits = isinstance(typed, str) and is_integer(typed)
    return int(typed) if is_digits and typed not in words and int(typed) in words else typed

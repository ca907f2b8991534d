"""Keys that are spelt like a word: for completion, and for a word that is not there."""

import re
import string
from collections.abc import Callable, Collection, Container
from itertools import islice
from typing import Any

import numpy as np

from wordvane.parallel import spans
from wordvane.storage.keys import INTEGER_MARK, Key, KeyTable, encode_key
from wordvane.text.tokenize.segmentation import part_punctuation, split_han
from wordvane.text.vocabulary import Vocabulary

INTEGER = re.compile(r"0|-?[1-9][0-9]{0,99}")
SUGGESTIONS = 3
COMPLETION_BLOCK = 1 << 15
MAX_EDITED_LENGTH = 30


class Explanation:
    """A message that is worked out only if it is shown, so that `except KeyError` stays cheap."""

    def __init__(self, word: object, words: Collection[Key], vocabulary: Vocabulary | None) -> None:
        self._word, self._words, self._vocabulary = word, words, vocabulary

    def __str__(self) -> str:
        word, vocabulary = self._word, self._vocabulary
        if not isinstance(word, str | int):
            return f"{word!r:.60} cannot be a key; keys are text or integers"
        missing = f"{word!r:.100} is not among the {len(self._words):,} words"
        if vocabulary is not None and (count := vocabulary.rare_count(word)):
            times = "once" if count == 1 else f"{count:,} times"
            if count < vocabulary.min_count:
                return f"{missing}: seen {times}, min_count is {vocabulary.min_count}"
            return f"{missing}: seen {times}, too few for max_vocabulary"
        words = self._words
        near = near_keys(word, words if isinstance(words, KeyTable) else KeyTable.from_keys(words))
        return f"{missing}; near keys: {', '.join(map(repr, near))}" if near else missing

    def __repr__(self) -> str:
        return repr(str(self))

    def __reduce__(self) -> tuple[Callable[..., str], tuple[Any, ...]]:
        return str, (str(self),)


def near_keys(word: Key, words: KeyTable) -> list[Key]:
    """Other spellings of a word, then keys that wrap it, differ by a letter, or contain it."""
    if isinstance(word, int):
        return [str(word)] if str(word) in words else []
    bare = word.strip()
    forms: list[Key] = [bare, bare.lower(), bare.title(), bare.upper()]
    forms += ["_".join(form.split()) for form in (bare, bare.lower(), bare.title())]
    forms += [int(bare)] if INTEGER.fullmatch(bare) else []
    for split in (split_han, part_punctuation):
        forms += split(bare, words.__contains__)
    literal = re.escape(bare.encode(errors="replace"))
    rows = [
        *map(words.find, forms),
        *_matching_rows(words, rb"%b(?<![a-zA-Z0-9]%b)(?![a-zA-Z0-9])" % (literal, literal)),
        *sorted(map(words.find, _edits(bare.lower()))),
        *_matching_rows(words, literal),
    ]
    return [words[row] for row in islice(dict.fromkeys(r for r in rows if r >= 0), SUGGESTIONS)]


def completions(words: KeyTable, prefix: str, k: int) -> list[Key]:
    """Narrows the rows down a byte at a time; a key's terminator ends the match."""
    data, found = words.data, list[int]()
    for span in spans(len(words), COMPLETION_BLOCK):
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


def _edits(word: str) -> set[str]:
    if not 2 < len(word) <= MAX_EDITED_LENGTH:
        return set()
    cuts = [(word[:at], word[at:]) for at in range(len(word) + 1)]
    letters = ["", *{*string.ascii_lowercase, *word}]
    swaps = {left + right[1::-1] + right[2:] for left, right in cuts}
    return swaps | {
        left + letter + right[dropped:]
        for left, right in cuts
        for letter in letters
        for dropped in (0, 1)
    }


def meant_key(typed: Key, words: Container[Key]) -> Key:
    """An item id, where digits were typed and only the integer is a key."""
    is_digits = isinstance(typed, str) and INTEGER.fullmatch(typed)
    return int(typed) if is_digits and typed not in words and int(typed) in words else typed

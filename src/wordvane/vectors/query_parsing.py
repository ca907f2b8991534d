"""From what was typed in a form or on a command line to a model's keys."""

import re
from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

from wordvane.errors import WordvaneError
from wordvane.storage.keys import Key, KeyTable
from wordvane.text.tokenize.segmentation import HAN
from wordvane.text.tokenize.tokenizer import Tokenizer
from wordvane.vectors.suggestions import meant_key

GAP = "_"
# Chinese has no blanks to set the gap apart.
_around_unspaced_gap = re.compile(f"((?<=[{HAN}]){GAP}|{GAP}(?=[{HAN}]))").split


class ParsedContext(NamedTuple):
    keys: list[Key]
    position: int | None
    """How many of the keys stand before the gap, if one is marked."""


def sentence_keys(text: str, tokenizer: Tokenizer, words: KeyTable) -> list[Key]:
    """A form can hold only text, so 7 may be an item id, and blanks replace a lost function."""
    is_lost = tokenizer.name == "custom" and tokenizer.function is None
    tokens = tokenizer.finish(text.split()) if is_lost else tokenizer.tokenize(text, words)
    return [meant_key(token, words) for token in tokens]


def context_keys(texts: Iterable[str], tokenizer: Tokenizer, words: KeyTable) -> list[Key]:
    """Like `sentence_keys`, but what is already spelt as the model's words is not cut again."""
    keys: list[Key] = []
    for are_words, run in groupby(_pieces(texts, words), words.__contains__):
        pieces = list(run)
        keys += pieces if are_words else sentence_keys(" ".join(pieces), tokenizer, words)
    return tokenizer.finish(keys)


def marked_context(texts: Iterable[str], tokenizer: Tokenizer, words: KeyTable) -> ParsedContext:
    """Words among which one gap may be marked."""
    pieces = [
        part
        for piece in _pieces(texts, words)
        for part in ([piece] if piece in words else _around_unspaced_gap(piece))
    ]
    if GAP not in pieces:
        return ParsedContext(context_keys(pieces, tokenizer, words), None)
    if (gaps := pieces.count(GAP)) > 1:
        raise WordvaneError(f"the context has {gaps} gaps; mark only one with {GAP}")
    gap = pieces.index(GAP)
    before, after = (
        context_keys(side, tokenizer, words) for side in (pieces[:gap], pieces[gap + 1 :])
    )
    return ParsedContext(before + after, len(before))


def _pieces(texts: Iterable[str], words: KeyTable) -> list[str]:
    """Each text split at blanks, unless it is a key, such as the title of a film."""
    stripped = map(str.strip, texts)
    return [piece for text in stripped for piece in ([text] if text in words else text.split())]

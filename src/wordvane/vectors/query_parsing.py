"""From what was typed in a form or on a command line to a model's keys."""

import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain, groupby
from typing import NamedTuple

from wordvane.errors import WordvaneError
from wordvane.storage.keys import Key, KeyTable
from wordvane.text.tokenize.tokenizer import Tokenizer
from wordvane.text.tokenize.unspaced import HAN

GAP = "_"
# Chinese has no spaces to set the gap apart.
UNSPACED_GAP = f"((?<=[{HAN}]){GAP}|{GAP}(?=[{HAN}]))"


class ParsedContext(NamedTuple):
    keys: list[Key]
    position: int | None
    """How many of the keys stand before the gap, if one is marked."""


def sentence_keys(text: str, tokenizer: Tokenizer, words: KeyTable) -> list[Key]:
    """A form can hold only text, so spaces stand in for a tokenizer function that was not saved."""
    if tokenizer.name == "custom" and tokenizer.function is None:
        tokenizer = replace(tokenizer, function=str.split)
    return tokenizer.tokenize(text, words)


def context_keys(texts: Iterable[str], tokenizer: Tokenizer, words: KeyTable) -> list[Key]:
    """Like `sentence_keys`, but a text that is one of the keys, such as a title, stays whole."""
    keys: list[Key] = []
    for are_keys, run in groupby(map(str.strip, texts), words.__contains__):
        some = list(run)
        keys += some if are_keys else sentence_keys(" ".join(some), tokenizer, words)
    return tokenizer.finish(keys)


def marked_context(texts: Iterable[str], tokenizer: Tokenizer, words: KeyTable) -> ParsedContext:
    """Words among which one gap may be marked."""
    parts = [part for text in texts for part in _around_gaps(text.strip(), words)]
    if GAP not in parts:
        return ParsedContext(context_keys(parts, tokenizer, words), None)
    if (gaps := parts.count(GAP)) > 1:
        raise WordvaneError(f"the context has {gaps} gaps; mark only one with {GAP}")
    gap = parts.index(GAP)
    before, after = (
        context_keys(side, tokenizer, words) for side in (parts[:gap], parts[gap + 1 :])
    )
    return ParsedContext(before + after, len(before))


def _around_gaps(text: str, words: KeyTable) -> list[str]:
    """The gaps of a text, and the stretches between them."""
    if text in words:
        return [text]
    pieces = ([each] if each in words else re.split(UNSPACED_GAP, each) for each in text.split())
    parts: list[str] = []
    for are_gaps, run in groupby(chain.from_iterable(pieces), GAP.__eq__):
        some = list(run)
        parts += some if are_gaps else [" ".join(some)]
    return parts

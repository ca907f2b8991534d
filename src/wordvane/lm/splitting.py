"""From a batch of texts to a language model's rows, with no Python object for a known word."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from wordvane.lm.encoding import name_absent
from wordvane.lm.vocabulary import MarkedVocabulary
from wordvane.text.corpus import SENTENCE_END
from wordvane.text.interning import Interner
from wordvane.text.scanning import ROWS, find_spans


class Tokens(NamedTuple):
    """Spans of UTF-8 and their rows. An empty span, with SENTENCE_END, follows each text."""

    data: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    ids: np.ndarray
    raw: list[int]
    """The texts that may need more cutting, and must be tokenised by themselves."""


def ids_at_once(texts: Sequence[Any], vocabulary: MarkedVocabulary) -> np.ndarray | None:
    """Rows, with SENTENCE_END after each text; None unless they need only be cut at blanks."""
    if not (found := tokens_at_once(texts, vocabulary)):
        return None
    if not found.raw:
        return found.ids
    ends, pieces, done = np.flatnonzero(found.ids == SENTENCE_END), list[np.ndarray](), 0
    for at in found.raw:
        rows = np.array(vocabulary.rows_of(vocabulary.tokens_of(texts[at])), np.int32)
        pieces += found.ids[done : ends[at - 1] + 1 if at else 0], rows
        done = ends[at]
    return np.concatenate([*pieces, found.ids[done:]])


def tokens_at_once(texts: Sequence[Any], vocabulary: MarkedVocabulary) -> Tokens | None:
    tokenizer = vocabulary.tokenizer
    try:
        text = "\n".join(texts)
    except TypeError:  # lists of tokens
        return None
    if not texts or (spaced := tokenizer.spaced(text)) is None:
        return None
    encoded = (spaced + "\n").encode("utf-8", "surrogatepass")
    data = np.frombuffer(encoded, np.uint8)
    starts, ends = np.empty((2, len(data) + 1), np.int64)
    count = find_spans(data, ROWS, starts, ends)
    ids = vocabulary.index.rows(data, starts[:count], ends[:count], add=False)
    absent = np.flatnonzero((ids < 0) & (ends[:count] > starts[:count]))
    name_absent(ids, starts, ends)
    if np.count_nonzero(ids == SENTENCE_END) != len(texts):
        if text.count("\n") < len(texts):
            return None
        return tokens_at_once([each.replace("\n", " ") for each in texts], vocabulary)
    found = Tokens(data, starts[:count], ends[:count], ids, [])
    if not len(absent) or not (tokenizer.chinese_unit or tokenizer.parts_punctuation):
        return found
    distinct = Interner(len(absent))
    which = distinct.rows(data, starts[absent], ends[absent])
    unknown: list[Any] = distinct.keys().keys
    signs = tokenizer.signs_of_raw_text(unknown, vocabulary.words.rows)
    suspect = np.fromiter(map(signs.__contains__, unknown), bool, len(unknown))[which]
    if tokenizer.chinese_unit:  # or the only token of its text; the last id ends a text too
        suspect |= (ids[absent - 1] == SENTENCE_END) & (ids[absent + 1] == SENTENCE_END)
    raw = np.flatnonzero(ids == SENTENCE_END).searchsorted(absent[suspect])
    return found._replace(raw=list(dict.fromkeys(raw.tolist())))

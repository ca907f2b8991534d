"""From a batch of texts to a language model's rows, with no Python object for a known word."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from wordvane.lm.encoding import name_absent
from wordvane.lm.vocabulary import MarkedVocabulary
from wordvane.text.corpus import SENTENCE_END
from wordvane.text.resplitting import any_mark
from wordvane.text.scanning import ROWS, find_spans


def ids_at_once(texts: Sequence[Any], vocabulary: MarkedVocabulary) -> np.ndarray | None:
    """Rows, with SENTENCE_END after each text; None unless they need only be cut at blanks."""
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
        return ids_at_once([each.replace("\n", " ") for each in texts], vocabulary)
    if not len(absent) or not (tokenizer.chinese_unit or tokenizer.parts_punctuation):
        return ids
    spans = map(slice, starts[absent].tolist(), ends[absent].tolist())
    unknown = b"\n".join(map(encoded.__getitem__, spans)).decode("utf-8", "surrogatepass")
    return _split_again(texts, vocabulary, ids, absent, unknown)


def _split_again(
    texts: Sequence[str],
    vocabulary: MarkedVocabulary,
    ids: np.ndarray,
    places: np.ndarray,
    unknown: str,
) -> np.ndarray:
    """The ids with the unknown words of raw texts, given one a line, in the model's own words."""
    tokenizer = vocabulary.tokenizer
    if not tokenizer.chinese_unit and not any_mark(unknown):
        return ids
    owners = np.flatnonzero(ids == SENTENCE_END).searchsorted(places)
    is_raw = functools.cache(lambda owner: tokenizer.looks_raw(texts[owner]))
    pieces, done = list[Any](), 0
    for place, owner, word in zip(
        places.tolist(), owners.tolist(), unknown.split("\n"), strict=True
    ):
        if (tokenizer.chinese_unit or any_mark(word)) and is_raw(owner):
            rows = vocabulary.rows_of(tokenizer.resplit([word], vocabulary.words.rows))
            pieces += ids[done:place], rows
            done = place + 1
    return np.concatenate([*pieces, ids[done:]], dtype=np.int32)

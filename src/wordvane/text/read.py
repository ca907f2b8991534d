"""From whatever the user has to a corpus, in one reading."""

import itertools
import os
from array import array
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from wordvane.settings.text import TextSettings
from wordvane.storage.files import open_input
from wordvane.storage.keys import Key, KeyTable
from wordvane.text.corpus import SENTENCE_END, Corpus
from wordvane.text.tokenizer import Tokenizer


def read_corpus(
    source: Any,
    settings: TextSettings,
    *,
    tokenizer: Tokenizer | None = None,
    for_language_model: bool = False,
) -> Corpus:
    """Reads, cuts and numbers text. A given tokenizer is used as it is, phrases included."""
    if isinstance(source, Corpus):
        return source
    tokenizer = tokenizer or Tokenizer()
    rows: dict[Key, int] = defaultdict(itertools.count().__next__)
    stream = array("i")
    for item in _items(source):
        if tokens := tokenizer.tokenize(item) if isinstance(item, str) else list(item):
            stream.extend(map(rows.__getitem__, tokens))
            stream.append(SENTENCE_END)
    ids = np.frombuffer(stream, np.int32)
    ids.flags.writeable = False
    counts = np.zeros(len(rows) + 1, np.int64)
    np.add.at(counts, ids, 1)
    return Corpus(ids, KeyTable.from_keys(rows), counts[:-1], tokenizer)


def _items(source: Any) -> Iterator[Any]:
    for item in [source] if isinstance(source, str | os.PathLike) else source:
        if item is source or isinstance(item, os.PathLike) or os.path.isfile(str(item)):  # noqa: PTH113
            with open_input(item) as stream:
                yield from (line.decode() for line in stream)
        else:
            yield item

"""The parts of `gensim.utils` that word2vec programs use."""

import dataclasses
import re
import unicodedata
from collections.abc import Callable
from typing import Any

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.settings.text import TextSettings
from wordvane.text.corpus import Corpus
from wordvane.text.vocabulary import Vocabulary, select_vocabulary

__all__ = ["RULE_DEFAULT", "RULE_DISCARD", "RULE_KEEP", "simple_preprocess"]

LETTERS = re.compile(r"[^\W\d]+")
RULE_DEFAULT, RULE_DISCARD, RULE_KEEP = range(3)

TrimRule = Callable[[Any, int, int], int | None]


def simple_preprocess(
    doc: str | bytes, deacc: bool = False, min_len: int = 2, max_len: int = 15
) -> list[str]:
    """The runs of letters and underscores, in lower case, except those that start with `_`."""
    text = (doc.decode(errors="ignore") if isinstance(doc, bytes) else doc).lower()
    if deacc:
        apart = unicodedata.normalize("NFD", text)
        bare = "".join(each for each in apart if unicodedata.category(each) != "Mn")
        text = unicodedata.normalize("NFC", bare)
    runs = LETTERS.findall(text)
    return [run for run in runs if min_len <= len(run) <= max_len and run[0] != "_"]


def choose_vocabulary(
    corpus: Corpus, settings: TextSettings, rule: TrimRule | None, earlier: Vocabulary | None
) -> Vocabulary:
    """A new vocabulary, or the `earlier` one with the corpus's counts and new words."""
    kept, min_count = [], settings.min_count or 1
    if rule is not None:
        counted = zip(corpus.types, corpus.counts.tolist(), strict=True)
        verdicts = np.array([rule(word, count, min_count) or 0 for word, count in counted])
        kept = corpus.types.take(np.flatnonzero(verdicts == RULE_KEEP)).keys
        counts = np.where(verdicts == RULE_DISCARD, 0, corpus.counts)
        if earlier is None and len(counts) and not counts.any():
            raise WordvaneError(f"trim_rule discards all {len(counts):,} words")
        corpus = dataclasses.replace(corpus, counts=counts)
    if earlier is None:
        return select_vocabulary(corpus, dataclasses.replace(settings, keep_words=kept))
    cap = settings.max_vocabulary
    return earlier.extended(corpus, min_count=min_count, max_vocabulary=cap, keep_words=kept)

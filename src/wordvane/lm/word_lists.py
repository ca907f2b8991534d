"""The word list that a language model is closed or restricted to."""

import logging
import os
import re
from collections.abc import Container, Iterable
from typing import Any

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.lm.markers import MARKERS, UNKNOWN_IN_CAPITALS
from wordvane.settings.language_model import LanguageModelSettings
from wordvane.storage.files import display_name
from wordvane.storage.keys import Key, KeyTable
from wordvane.text.corpus import Corpus
from wordvane.text.tokenize.tokenizer import Tokenizer
from wordvane.text.tokenize.wordlists import word_list
from wordvane.text.vocabulary import ids_in

# The empty label and the disambiguation symbols of Kaldi's words.txt, and CMUdict's comments.
NOT_A_WORD = re.compile(r"<eps>|#\d+|;;;.*")
PRONUNCIATION_NUMBER = re.compile(r"(?<=.)\(\d+\)$")

log = logging.getLogger(__name__)


def closed_vocabulary(corpus: Corpus, settings: LanguageModelSettings) -> KeyTable:
    """The listed words by falling count, and so with those that the text lacks last."""
    corpus.require_tokens()
    listed = listed_words(settings.vocabulary, corpus.tokenizer, corpus.types, settings.encoding)
    words = KeyTable.from_keys(listed)
    counts = np.append(corpus.counts, 0)[ids_in(corpus.types, words)]
    log.info(
        f"The text lacks {np.count_nonzero(counts == 0):,} of the vocabulary's {len(words):,} "
        f"words, and {1 - counts.sum() / corpus.counts.sum():.1%} of its tokens count as <unk>."
    )
    return words.take(np.argsort(-counts, kind="stable"))


def listed_words(
    words: Any, tokenizer: Tokenizer, known: Container[Key], encoding: str = "utf-8"
) -> list[Key]:
    """The distinct words of a list or a file, spelt as the tokenizer would, without the markers.

    `known` holds the words of the text or the model, and at least one must be listed.
    """
    if isinstance(words, os.PathLike):
        words = os.fspath(words)
    if not isinstance(words, Iterable):
        raise WordvaneError(f"vocabulary is {words!r:.40}; give a file or a list of words")
    given = word_list(words, encoding)
    if isinstance(words, str):
        given = _words_of_lines(list(map(str, given)), display_name(words), bool(tokenizer.phrases))
    spelt = (
        word if word in known else tokenizer.item_id(tokenizer.normalize(word), known)
        for word in given
        if word not in (*MARKERS, UNKNOWN_IN_CAPITALS)
    )
    listed = [word for word in dict.fromkeys(spelt) if word not in ("", *MARKERS)]
    if spaced := [word for word in listed if word not in known and " " in str(word)]:
        raise WordvaneError(f"vocabulary holds {spaced[0]!r:.60}; a word cannot hold a space")
    if not any(word in known for word in listed):
        raise WordvaneError(
            f"none of the {len(listed):,} words of the vocabulary occurs; "
            "is it the right list, with one word a line, in the same case as the text?"
        )
    return listed


def _words_of_lines(lines: list[str], name: str, has_phrases: bool) -> list[Key]:
    """A word a line; all of one line; or the first column of a lexicon or a table of symbols."""
    rows = [re.split("[ \t]+", line) for line in lines]
    wide = [row for row in rows if len(row) > 1]
    if len(rows) == 1:
        return [*rows[0]]
    if wide and len(wide) == len(rows):
        log.info(f"{name}: taking the first word of each line.")
        firsts = (row[0] for row in rows if not NOT_A_WORD.fullmatch(row[0]))
        return [PRONUNCIATION_NUMBER.sub("", word) for word in firsts]
    if wide and not has_phrases:
        raise WordvaneError(
            f"{name}: some lines hold one word and some more, such as {' '.join(wide[0])!r:.60}; "
            "put one word on each line"
        )
    return [*lines]

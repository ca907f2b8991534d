"""Writing ARPA in its strictest form, which every tool reads."""

import functools
import re

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.lm.arpa.header_comment import tokenizer_comment
from wordvane.lm.arpa.lines import NUMBER_BYTES, print_lines
from wordvane.lm.backoff.trie import Trie
from wordvane.lm.vocabulary import MarkedVocabulary, as_text
from wordvane.parallel import in_order, spans
from wordvane.storage.files import Location
from wordvane.storage.keys import KeyTable
from wordvane.storage.writer import open_output

LINES_PER_BLOCK = 1 << 15
# The format's own spelling of the logarithm of zero.
LOG_ZERO = -99.0


def write_arpa(path: Location, vocabulary: MarkedVocabulary, trie: Trie) -> None:
    words, orders = _spellings(vocabulary.words), len(trie.counts)
    with open_output(path) as file:
        file.write(tokenizer_comment(vocabulary.tokenizer, words) + b"\\data\\\n")
        file.write(b"".join(b"ngram %d=%d\n" % each for each in enumerate(trie.counts, 1)))
        for order, (level, ngrams) in enumerate(trie.tables(), 1):
            backoffs = trie.level(order + 1).backoffs if order < orders else np.empty(0)
            print_span = functools.partial(_text, words, ngrams, level.probabilities, backoffs)
            file.write(b"\n\\%d-grams:\n" % order)
            for text in in_order(print_span, spans(len(ngrams), LINES_PER_BLOCK)):
                file.write(text.data)
        file.write(b"\n\\end\\\n")


def _text(
    words: KeyTable,
    ngrams: np.ndarray,
    probabilities: np.ndarray,
    backoffs: np.ndarray,
    span: slice,
) -> np.ndarray:
    ids = ngrams[span]
    spelling = (words.offsets.take(ids + 1) - words.offsets.take(ids)).sum()
    text = np.empty(spelling + 2 * NUMBER_BYTES * len(ids), np.uint8)
    first, last = (
        np.nan_to_num(column[span].astype(np.float32), neginf=LOG_ZERO).view(np.uint32)
        for column in (probabilities, backoffs)
    )
    return text[: print_lines(words.data, words.offsets, ids, first, last, text)]


def _spellings(words: KeyTable) -> KeyTable:
    """The words as the file spells them, which must keep them whole and distinct."""
    for word in filter(re.compile(rb"[\s\0]").search, words.encoded()):
        raise WordvaneError(
            f"the word {word.decode(errors='replace')!r:.60} holds a space, which an ARPA file "
            "cannot; save the model as .wv"
        )
    return as_text(words)

"""Writing ARPA in its strictest form, which every tool reads."""

import functools
import re

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.lm.arpa.header_comment import tokenizer_comment
from wordvane.lm.arpa.lines import NUMBER_BYTES, print_lines
from wordvane.lm.backoff.model import BackoffModel
from wordvane.lm.vocabulary import as_text
from wordvane.parallel import in_order, spans
from wordvane.storage.files import Location, open_output
from wordvane.storage.keys import KeyTable

LINES_PER_BLOCK = 1 << 15
# The format's own spelling of the logarithm of zero.
LOG_ZERO = -99.0


def write_arpa(path: Location, model: BackoffModel) -> None:
    words, trie = _spellings(model.words), model.trie
    with open_output(path) as file:
        file.write(tokenizer_comment(model.vocabulary.tokenizer) + b"\\data\\\n")
        file.write(b"".join(b"ngram %d=%d\n" % each for each in enumerate(trie.counts, 1)))
        for order, (level, ngrams) in enumerate(trie.tables(), 1):
            backoffs = trie.level(order + 1).backoffs if order < model.order else np.empty(0)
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
    rows = ngrams[span]
    spelling = (words.offsets.take(rows + 1) - words.offsets.take(rows)).sum()
    text = np.empty(spelling + 2 * NUMBER_BYTES * len(rows), np.uint8)
    first, last = (
        np.nan_to_num(column[span].astype(np.float32), neginf=LOG_ZERO).view(np.uint32)
        for column in (probabilities, backoffs)
    )
    return text[: print_lines(words.data, words.offsets, rows, first, last, text)]


def _spellings(words: KeyTable) -> KeyTable:
    """The words as the file spells them, which must keep them whole and distinct."""
    for word in filter(re.compile(rb"[\s\0]").search, words.encoded()):
        raise WordvaneError(
            f"the word {word.decode(errors='replace')!r:.60} holds a blank, which an ARPA file "
            "cannot; save the model as .wv"
        )
    return as_text(words)

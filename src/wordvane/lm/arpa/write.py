"""Writing ARPA in its strictest form, which every tool reads."""

import functools
import re

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.lm.arpa.header_comment import tokenizer_comment
from wordvane.lm.arpa.lines import NUMBER_BYTES, print_lines
from wordvane.lm.backoff.level import PackedLevel
from wordvane.lm.backoff.trie import NgramBlock, Trie
from wordvane.lm.vocabulary import MarkedVocabulary, as_text
from wordvane.parallel import in_order
from wordvane.progress import progress_bar
from wordvane.storage.files import Location
from wordvane.storage.keys import KeyTable
from wordvane.storage.writer import open_output

LINES_PER_BLOCK = 1 << 15
# The format's own spelling of the logarithm of zero.
LOG_ZERO = -99.0


def write_arpa(path: Location, vocabulary: MarkedVocabulary, trie: Trie) -> None:
    words, orders = arpa_spellings(vocabulary.words), len(trie.counts)
    with open_output(path) as file, progress_bar(sum(trie.counts)) as bar:
        file.write(tokenizer_comment(vocabulary.tokenizer, words) + b"\\data\\\n")
        file.write(b"".join(b"ngram %d=%d\n" % each for each in enumerate(trie.counts, 1)))
        for order in range(1, orders + 1):
            bar.update(description=f"writing {order}-grams")
            file.write(b"\n\\%d-grams:\n" % order)
            above = trie.levels[order] if order < orders else None
            blocks = trie.blocks(order, LINES_PER_BLOCK)
            for lines, text in in_order(functools.partial(_text, words, above), blocks):
                file.write(text.data)
                bar.update(advance=lines)
                trie.release_pages()
        file.write(b"\n\\end\\\n")


def _text(words: KeyTable, above: PackedLevel | None, block: NgramBlock) -> tuple[int, np.ndarray]:
    """How many lines a block has, and their text. Its back-offs are in the level above."""
    ids, probabilities = block.ngrams, block.level.probabilities
    backoffs = above.read_histories(block.places)[1] if above else np.empty(0)
    spelling = (words.offsets.take(ids + 1) - words.offsets.take(ids)).sum()
    text = np.empty(spelling + 2 * NUMBER_BYTES * len(ids), np.uint8)
    first, last = (
        np.nan_to_num(column.astype(np.float32), neginf=LOG_ZERO).view(np.uint32)
        for column in (probabilities, backoffs)
    )
    return len(ids), text[: print_lines(words.data, words.offsets, ids, first, last, text)]


def arpa_spellings(words: KeyTable) -> KeyTable:
    """The words as the file spells them, which must keep them whole and distinct."""
    for word in filter(re.compile(rb"[ \t\r\n\0]").search, words.encoded()):
        raise WordvaneError(
            f"the word {word.decode(errors='replace')!r:.60} holds a space, which an ARPA file "
            "cannot; save the model as .wv"
        )
    return as_text(words)

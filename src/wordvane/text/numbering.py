"""From blocks to an id stream, and changes that are made once for each type."""

from collections.abc import Callable, Iterable

import numpy as np

from wordvane.storage.keys import Key, KeyTable
from wordvane.text.blocks import Block
from wordvane.text.corpus import BLOCK_IDS, SENTENCE_END, Corpus
from wordvane.text.interning import Interner
from wordvane.text.parallel import in_order
from wordvane.text.scanning import Scanner
from wordvane.text.stream import Rewrite, rewritten, stream_writer
from wordvane.text.tokenizer import Tokenizer

# The first bytes of a blank or a byte order mark.
SUSPECT_INITIALS = [*range(9, 14), *range(28, 33), 0xC2, 0xE1, 0xE2, 0xE3, 0xEF]


def encode(blocks: Iterable[Block], change: Callable[[str], str] | None, threads: int) -> Corpus:
    """Numbers the tokens of blocks, after an optional change to their text.

    Each block is numbered alone, in a table that fits the cache. Its types are then merged in the
    order of the blocks, so the ids are the same on any number of threads.
    """

    def numbered(block: Block) -> tuple[np.ndarray, KeyTable]:
        if change and block.is_text:
            block = Block(change(block.data.decode()).encode(), is_text=True)
        return scanner.scan(block)

    scanner, types = Scanner(), Interner()
    with stream_writer() as writer:
        for ids, keys in in_order(numbered, blocks, threads):
            rows = types.rows_of_keys(keys)
            writer.write(ids, Rewrite(rows, np.arange(len(rows) + 1)), len(types))
        return writer.finish(types.keys(), Tokenizer())


def recut(corpus: Corpus, cut: Callable[[str], str]) -> Corpus:
    """Replaces each type by the blank-separated tokens that `cut` makes of it."""
    scanner, types, targets = Scanner(), Interner(), [np.empty(0, np.int32)]
    for lines in corpus.type_lines():
        ids, keys = scanner.scan(Block(cut(lines).encode(), is_text=True))
        targets.append(np.append(types.rows_of_keys(keys), np.int32(SENTENCE_END))[ids])
    flat = np.concatenate(targets)
    ends = np.flatnonzero(flat == SENTENCE_END)
    offsets = np.concatenate([[0], ends - np.arange(len(ends))])
    return rewritten(corpus, Rewrite(flat[flat != SENTENCE_END], offsets), types.keys())


def without(corpus: Corpus, unwanted: Callable[[Key], bool]) -> Corpus:
    dropped = np.fromiter(map(unwanted, corpus.types), bool, len(corpus.types))
    if not dropped.any():
        return corpus
    targets = np.where(dropped, -1, np.arange(len(dropped)))
    return rewritten(corpus, Rewrite.one_to_one(targets), corpus.types)


def with_breaks_at(corpus: Corpus, marker: Key) -> Corpus:
    """The corpus with a sentence end in place of each occurrence of a token."""
    if (row := corpus.types.find(marker)) < 0:
        return corpus
    unchanged = Rewrite.one_to_one(np.arange(len(corpus.types)))
    with stream_writer() as writer:
        for block in corpus.blocks():
            writer.write(np.where(block == row, SENTENCE_END, block), unchanged, len(corpus.types))
        return writer.finish(corpus.types, corpus.tokenizer, corpus.skipped_rows)


def with_sentences_of(corpus: Corpus, length: int) -> Corpus:
    """The same tokens, with a sentence end after every `length` of them and nowhere else."""
    unchanged, seen = Rewrite.one_to_one(np.arange(len(corpus.types))), 0
    with stream_writer() as writer:
        for start in range(0, len(corpus.ids), BLOCK_IDS):
            block = corpus.ids[start : start + BLOCK_IDS]
            tokens = block[block != SENTENCE_END]
            ends = np.arange(length - seen % length, len(tokens) + 1, length)
            writer.write(np.insert(tokens, ends, SENTENCE_END), unchanged, len(corpus.types))
            seen += len(tokens)
        if seen % length:
            writer.write(corpus.ids[-1:], unchanged, len(corpus.types))
        return writer.finish(corpus.types, corpus.tokenizer)


def without_blanks(corpus: Corpus) -> Corpus:
    """Token lists without the blank tokens of a segmenter, or the byte order mark of a file."""
    initials = corpus.types.data[corpus.types.offsets[:-1]]
    suspects = np.flatnonzero(np.isin(initials, SUSPECT_INITIALS))
    words = zip(suspects.tolist(), map(str, corpus.types.take(suspects)), strict=True)
    cleaned = {
        row: word.lstrip("\ufeff") if word.lstrip("\ufeff").strip() else ""
        for row, word in words
        if word.isspace() or word[0] == "\ufeff"
    }
    if not cleaned:
        return corpus
    types = Interner(len(corpus.types))
    targets = types.rows_of_keys(corpus.types)
    targets[list(cleaned)] = types.rows_of_keys(KeyTable.from_keys(cleaned.values()))
    return rewritten(corpus, Rewrite.one_to_one(targets), types.keys())

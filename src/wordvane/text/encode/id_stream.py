"""Writing the id stream, and rewriting it when types are split, dropped or joined."""

import contextlib
import mmap
import tempfile
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import IO, Any, NamedTuple, Self

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.jit.compile import kernel
from wordvane.jit.memory import peek, poke
from wordvane.parallel import in_order
from wordvane.storage.container import read_only
from wordvane.storage.keys import Key, KeyTable
from wordvane.storage.mapping import release_pages
from wordvane.storage.scratch import temporary_folder
from wordvane.text.corpus import BLOCK_IDS, SENTENCE_END, Corpus
from wordvane.text.encode.intern import Interner, enlarged
from wordvane.text.encode.scan import Scanner
from wordvane.text.sources.blocks import Block
from wordvane.text.tokenize.tokenizer import Tokenizer, as_given

IN_MEMORY_BYTES = 1 << 22
# The first bytes of a space or a byte order mark.
SPACE_INITIALS = [*range(9, 14), *range(28, 33), 0xC2, 0xE1, 0xE2, 0xE3, 0xEF]


class Rewrite(NamedTuple):
    """Id i becomes the types `targets[offsets[i]:offsets[i + 1]]`: none, one or several."""

    targets: np.ndarray
    offsets: np.ndarray

    @classmethod
    def one_to_one(cls, targets: np.ndarray) -> Self:
        """Each id becomes its target, or is dropped if that is negative."""
        kept = targets >= 0
        return cls(targets[kept].astype(np.int32), np.concatenate([[0], np.cumsum(kept)]))


def encode(blocks: Iterable[Block], change: Callable[[str], str] | None, threads: int) -> Corpus:
    """Turns blocks of text into a corpus, after an optional change to each block's text.

    Each block is encoded alone, in a table that fits the cache. Its types are then merged in the
    order of the blocks, so the ids are the same on any number of threads.
    """

    def encode_block(block: Block) -> tuple[np.ndarray, KeyTable]:
        if change and block.is_text:
            block = Block(change(block.data.decode()).encode(), is_text=True)
        return scanner.scan(block)

    scanner, types = Scanner(), Interner()
    with _stream_writer() as writer:
        for ids, keys in in_order(encode_block, blocks, threads):
            targets = types.ids_of_keys(keys)
            writer.write(ids, Rewrite(targets, np.arange(len(targets) + 1)), len(types))
        return writer.finish(types.keys(), Tokenizer())


def rewritten(
    corpus: Corpus, ids: Iterable[np.ndarray], types: KeyTable, rewrite: Rewrite | None = None
) -> Corpus:
    """A corpus with other blocks of ids, which stand for `types` once they are rewritten."""
    rewrite = rewrite or Rewrite.one_to_one(np.arange(len(types)))
    with _stream_writer() as writer:
        for block in ids:
            writer.write(block, rewrite, len(types))
        return writer.finish(types, corpus.tokenizer, corpus.skipped_rows)


def split_types(corpus: Corpus, split: Callable[[str], str]) -> Corpus:
    """Replaces each type by the tokens that `split` makes of it, as one line of a text."""
    return rewritten(corpus, [corpus.ids], *_rewrite_to(map(split, corpus.type_lines())))


def split_types_by_sentence(
    corpus: Corpus,
    splits: Sequence[Callable[[str], str]],
    choices: Sequence[np.ndarray],
    threads: int,
) -> Corpus:
    """Like `split_types`, where `choices` has each sentence's split, for each of the blocks."""

    def pairs() -> Iterator[tuple[np.ndarray, np.ndarray, tuple[np.ndarray, np.ndarray]]]:
        """Each block, the places that do not take the first split, and their splits and types."""
        for block, chosen in zip(corpus.blocks(), choices, strict=True):
            each = np.repeat(chosen, np.diff(np.flatnonzero(block == SENTENCE_END), prepend=-1))
            places = np.flatnonzero((each > 0) & (block != SENTENCE_END))
            yield block, places, (each[places], block[places])

    def renumbered() -> Iterator[np.ndarray]:
        for block, places, pair in pairs():
            (copy := block.copy())[places] = ids[pair]
            yield copy

    # A pair of a split and a type is a type of its own. Those of the first split keep their ids.
    occurs = np.zeros((len(splits), len(corpus.types)), bool)
    occurs[0] = True
    for *_, pair in pairs():
        occurs[pair] = True
    ids = occurs.cumsum(dtype=np.int32).reshape(occurs.shape) - 1
    used = (replace(corpus, types=corpus.types.take(np.flatnonzero(each))) for each in occurs)
    types, rewrite = _rewrite_to(
        text
        for split, some in zip(splits, used, strict=True)
        for text in in_order(split, some.type_lines(), threads)
    )
    return rewritten(corpus, renumbered(), types, rewrite)


def _rewrite_to(texts: Iterable[str]) -> tuple[KeyTable, Rewrite]:
    """Id i becomes the tokens of line i."""
    scanner, types, targets = Scanner(), Interner(), [np.empty(0, np.int32)]
    for text in texts:
        ids, keys = scanner.scan(Block(text.encode(), is_text=True))
        targets.append(np.append(types.ids_of_keys(keys), np.int32(SENTENCE_END))[ids])
    flat = np.concatenate(targets)
    ends = np.flatnonzero(flat == SENTENCE_END)
    offsets = np.concatenate([[0], ends - np.arange(len(ends))])
    return types.keys(), Rewrite(flat[flat != SENTENCE_END], offsets)


def without_types(corpus: Corpus, unwanted: Callable[[Key], bool]) -> Corpus:
    dropped = np.fromiter(map(unwanted, corpus.types), bool, len(corpus.types))
    if not dropped.any():
        return corpus
    targets = np.where(dropped, -1, np.arange(len(dropped)))
    return rewritten(corpus, [corpus.ids], corpus.types, Rewrite.one_to_one(targets))


def without_spaces(corpus: Corpus, known: Container[Key]) -> Corpus:
    """`as_given` for a corpus of token lists."""
    initials = corpus.types.data[corpus.types.offsets[:-1]]
    candidates = np.flatnonzero(np.isin(initials, SPACE_INITIALS))
    cleaned = {
        type_id: kept[0] if kept else ""
        for type_id, word in zip(candidates.tolist(), corpus.types.take(candidates), strict=True)
        if (kept := as_given([word], known)) != [word]
    }
    return with_spellings(corpus, cleaned)


def with_spellings(corpus: Corpus, spellings: Mapping[int, Key]) -> Corpus:
    """Some types spelt otherwise; one that is spelt as nothing is dropped."""
    if not spellings:
        return corpus
    types = Interner(len(corpus.types))
    targets = types.ids_of_keys(corpus.types)
    targets[list(spellings)] = types.ids_of_keys(KeyTable.from_keys(spellings.values()))
    return rewritten(corpus, [corpus.ids], types.keys(), Rewrite.one_to_one(targets))


class StreamWriter:
    """Counts what it writes, gives ids in order of first appearance, and drops empty sentences."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._new_ids = np.zeros(0, np.int32)  # of each type, plus one; 0 until it appears
        self._counts = np.zeros(0, np.int64)
        self._buffer = np.empty(BLOCK_IDS, np.int32)
        # Types seen, rows skipped, and whether a sentence is open.
        self._state: Any = (0, 0, False)

    def write(self, ids: np.ndarray, rewrite: Rewrite, types: int) -> None:
        """Appends ids, rewritten to types below `types`. A sentence may go on in the next call."""
        if types > len(self._counts):
            self._new_ids = enlarged(self._new_ids, 2 * types)
            self._counts = enlarged(self._counts, 2 * types)
        ids = read_only(ids)
        while len(ids):
            tables = self._new_ids, self._counts
            read, written, self._state = _rewrite_ids(
                ids, *rewrite, *tables, self._buffer, *self._state
            )
            if not read:
                self._buffer = np.empty(2 * len(self._buffer), np.int32)
            with _disk_errors():
                self._file.write(self._buffer[:written].data)
            release_pages(ids[:read])
            ids = ids[read:]

    def finish(self, types: KeyTable, tokenizer: Tokenizer, skipped_rows: int = 0) -> Corpus:
        seen, skipped, _ = self._state
        new_ids = self._new_ids[: len(types)]
        if seen < len(types) or (new_ids[1:] < new_ids[:-1]).any():
            types = types.take(np.argsort(enlarged(new_ids, len(types)))[len(types) - seen :])
        with _disk_errors():
            large = self._file.tell() > IN_MEMORY_BYTES
            self._file.flush()
            self._file.seek(0)
            content = (
                mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ)
                if large
                else self._file.read()
            )
        ids = np.frombuffer(content, np.int32)
        return Corpus(ids, types, self._counts[:seen], tokenizer, skipped_rows + skipped)


@contextlib.contextmanager
def _stream_writer() -> Iterator[StreamWriter]:
    """The system removes the file once nothing maps it, however the process ends."""
    folder = temporary_folder()
    file = tempfile.SpooledTemporaryFile(IN_MEMORY_BYTES, prefix="wordvane-", dir=folder)  # noqa: SIM115
    try:
        yield StreamWriter(file)
    finally:
        with contextlib.suppress(OSError):  # a full disk would fail again, and hide its message
            file.close()


@contextlib.contextmanager
def _disk_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        folder = temporary_folder() or tempfile.tempdir or "the temporary folder"
        raise WordvaneError(
            f"{folder}: cannot hold the corpus "
            f"(4 bytes a token): {error.strerror}; free some space, or set TMPDIR to another folder"
        ) from error


@kernel
def _rewrite_ids(
    ids: np.ndarray,
    targets: np.ndarray,
    offsets: np.ndarray,
    new_ids: np.ndarray,
    counts: np.ndarray,
    out: np.ndarray,
    seen: int,
    skipped: int,
    in_sentence: bool,
) -> tuple[int, int, tuple[int, int, bool]]:
    """Rewrites ids until `out` is full; returns how many it read and wrote, and the new state."""
    read = written = 0
    while read < len(ids) and written < len(out):
        source = peek(ids, read)
        if source != SENTENCE_END:
            at, end = peek(offsets, source), peek(offsets, source + 1)
            if written + end - at > len(out):
                break
            while at < end:
                target = peek(targets, at)
                if not peek(new_ids, target):
                    seen += 1
                    poke(new_ids, target, seen)
                poke(out, written, peek(new_ids, target) - 1)
                at, written, in_sentence = at + 1, written + 1, True
        elif in_sentence:
            poke(out, written, SENTENCE_END)
            written, in_sentence = written + 1, False
        else:
            skipped += 1
        read += 1
    # Apart from the loop above, where each load would wait for the address of this store.
    for at in range(written):
        new_id = peek(out, at)
        if new_id != SENTENCE_END:
            poke(counts, new_id, peek(counts, new_id) + 1)
    return read, written, (seen, skipped, in_sentence)

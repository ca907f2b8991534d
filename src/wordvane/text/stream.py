"""Writing a stream of ids: in memory while it is short, then in a file that has no name."""

import contextlib
import mmap
import tempfile
from collections.abc import Iterator
from typing import IO, Any, NamedTuple, Self

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.jit.compile import kernel
from wordvane.jit.memory import peek, poke
from wordvane.storage.arrays import read_only
from wordvane.storage.keys import KeyTable
from wordvane.text.corpus import BLOCK_IDS, SENTENCE_END, Corpus
from wordvane.text.interning import enlarged
from wordvane.text.tokenizer import Tokenizer

IN_MEMORY_BYTES = 1 << 22


class Rewrite(NamedTuple):
    """Id i becomes the types `targets[offsets[i]:offsets[i + 1]]`: none, one or several."""

    targets: np.ndarray
    offsets: np.ndarray

    @classmethod
    def one_to_one(cls, targets: np.ndarray) -> Self:
        """Each id becomes its target, or is dropped if that is negative."""
        kept = targets >= 0
        return cls(targets[kept].astype(np.int32), np.concatenate([[0], np.cumsum(kept)]))


class StreamWriter:
    """Counts what it writes, numbers types by first appearance, and drops empty sentences."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._numbers = np.zeros(0, np.int32)  # of each type, plus one; 0 until it appears
        self._counts = np.zeros(0, np.int64)
        self._buffer = np.empty(BLOCK_IDS, np.int32)
        # Types numbered, rows skipped, and whether a sentence is open.
        self._state: Any = (0, 0, False)

    def write(self, ids: np.ndarray, rewrite: Rewrite, types: int) -> None:
        """Appends ids, rewritten to types below `types`. A sentence may go on in the next call."""
        if types > len(self._counts):
            self._numbers = enlarged(self._numbers, 2 * types)
            self._counts = enlarged(self._counts, 2 * types)
        ids = read_only(ids)
        while len(ids):
            tallies = self._numbers, self._counts
            read, written, self._state = _emit(ids, *rewrite, *tallies, self._buffer, *self._state)
            if not read:
                self._buffer = np.empty(2 * len(self._buffer), np.int32)
            with _temporary_space():
                self._file.write(self._buffer[:written].data)
            ids = ids[read:]

    def finish(self, types: KeyTable, tokenizer: Tokenizer, skipped_rows: int = 0) -> Corpus:
        seen, skipped, _ = self._state
        numbers = self._numbers[: len(types)]
        if seen < len(types) or (numbers[1:] < numbers[:-1]).any():
            types = types.take(np.argsort(enlarged(numbers, len(types)))[len(types) - seen :])
        with _temporary_space():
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
def stream_writer() -> Iterator[StreamWriter]:
    """The system removes the file once nothing maps it, however the process ends."""
    file = tempfile.SpooledTemporaryFile(IN_MEMORY_BYTES, prefix="wordvane-")  # noqa: SIM115
    try:
        yield StreamWriter(file)
    finally:
        with contextlib.suppress(OSError):  # a full disk would fail again, and hide its message
            file.close()


def rewritten(corpus: Corpus, rewrite: Rewrite, types: KeyTable) -> Corpus:
    with stream_writer() as writer:
        writer.write(corpus.ids, rewrite, len(types))
        return writer.finish(types, corpus.tokenizer, corpus.skipped_rows)


@contextlib.contextmanager
def _temporary_space() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise WordvaneError(
            f"{tempfile.tempdir or 'the temporary folder'}: cannot hold the corpus "
            f"(4 bytes a token): {error.strerror}; free some space, or set TMPDIR to another folder"
        ) from error


@kernel
def _emit(
    ids: np.ndarray,
    targets: np.ndarray,
    offsets: np.ndarray,
    numbers: np.ndarray,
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
                if not peek(numbers, target):
                    seen += 1
                    poke(numbers, target, seen)
                poke(out, written, peek(numbers, target) - 1)
                at, written, in_sentence = at + 1, written + 1, True
        elif in_sentence:
            poke(out, written, SENTENCE_END)
            written, in_sentence = written + 1, False
        else:
            skipped += 1
        read += 1
    # Apart from the loop above, where each load would wait for the address of this store.
    for at in range(written):
        number = peek(out, at)
        if number != SENTENCE_END:
            poke(counts, number, peek(counts, number) + 1)
    return read, written, (seen, skipped, in_sentence)

"""Text after it has been read: a stream of ids, and the table of their tokens."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Self, TypeVar

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.parallel import spans
from wordvane.settings.text import ReadingSettings
from wordvane.storage.container import (
    Record,
    interpreting,
    load_record,
    require_uncompressed,
    save_record,
)
from wordvane.storage.files import Location
from wordvane.storage.keys import TERMINATOR, Key, KeyTable, encode_key
from wordvane.storage.mapping import release_pages
from wordvane.storage.writer import open_output, output_suffix
from wordvane.text.phrases import Phrase
from wordvane.text.sources.blocks import Block
from wordvane.text.tokenize.tokenizer import Tokenizer

Result = TypeVar("Result")

SENTENCE_END = -1
BLOCK_IDS = 1 << 18
BLOCK_TYPES = 1 << 14


@dataclass(frozen=True, eq=False, repr=False)
class Corpus:
    """Tokenised text. Iterating gives each sentence as a list of tokens."""

    ids: np.ndarray
    """The text as read-only int32 ids of `types`, with -1 after each sentence; none is empty."""
    types: KeyTable
    """Every distinct token, in order of first appearance."""
    counts: np.ndarray
    """How often each type occurs, as int64."""
    tokenizer: Tokenizer
    """How the text was tokenised."""
    skipped_rows: int = 0
    """The number of lines, cells and items that held no token."""

    @property
    def length(self) -> int:
        """The number of ids, sentence ends included."""
        return len(self.ids)

    @property
    def tokens(self) -> int:
        """The number of tokens."""
        return int(self.counts.sum())

    @property
    def sentences(self) -> int:
        """The number of sentences."""
        return max(self.length - self.tokens, 0)

    @property
    def phrases(self) -> list[Phrase]:
        """The phrases that were joined: pass by pass, the best first."""
        return [phrase for found in self.tokenizer.phrases for phrase in found]

    def require_tokens(self) -> None:
        if not len(self.types):
            raise WordvaneError(
                f"the corpus is empty: 0 tokens in {self.skipped_rows:,} rows; "
                "check the file, the column and the tokenizer"
            )

    def blocks(self, size: int = BLOCK_IDS) -> Iterator[np.ndarray]:
        """The ids in runs of whole sentences, of about `size` where sentences are shorter."""
        start = 0
        while start < len(self.ids):
            end = self.sentence_end(min(start + size, len(self.ids)))
            yield self.ids[start:end]
            release_pages(self.ids[start:end])
            start = end

    def sentence_end(self, position: int) -> int:
        """The first position, from this one on, that is not inside a sentence."""
        if not position:
            return 0
        while not (ahead := self.ids[position - 1 : position + 4095] == SENTENCE_END).any():
            position += len(ahead)
        return position + int(ahead.argmax())

    def sample(self, count: int, size: int) -> "Corpus":
        """Evenly spaced samples of ids, or all of a short corpus. The counts stay as they are."""
        positions = np.arange(min(self.length, count * size))
        if self.length > count * size:
            starts = np.linspace(0, self.length - size, count).astype(np.int64)
            positions = (starts[:, None] + np.arange(size)).ravel()
        return Corpus(self.ids_at(positions), self.types, self.counts, self.tokenizer)

    # A sharded corpus has no `ids` here, and overrides these three.

    def ids_at(self, positions: np.ndarray) -> np.ndarray:
        """The ids at some ascending positions."""
        return self.ids[positions]  # type: ignore[no-any-return]

    def changed(self, change: Callable[["Corpus"], "Corpus"]) -> "Corpus":
        """Applies a function to each shard. It must treat each sentence independently."""
        return change(self)

    def measured(self, measure: Callable[..., Result], *by_type: np.ndarray) -> list[Result]:
        """Calls a function on each shard, with arrays that are indexed by that shard's types."""
        return [measure(self, *by_type)]

    def type_lines(self) -> Iterator[str]:
        """The types as text, one a line, some thousands at a time."""
        data, offsets = self.types.data, self.types.offsets
        for start, end in pairwise([*offsets[:-1:BLOCK_TYPES], offsets[-1]]):
            yield data[start:end].tobytes().replace(TERMINATOR, b"\n").decode(errors="ignore")

    def __iter__(self) -> Iterator[list[Key]]:
        keys = np.array([*self.types, None], object)
        for block in self.blocks():
            tokens, start = keys[block].tolist(), 0
            for end in np.flatnonzero(block == SENTENCE_END).tolist():
                yield tokens[start:end]
                start = end + 1

    def __repr__(self) -> str:
        return (
            f"Corpus({self.sentences:,} sentences, {self.tokens:,} tokens, "
            f"{len(self.types):,} types, tokenizer {self.tokenizer.name})"
        )

    def save(self, path: Location) -> None:
        """Writes a file that any training takes in place of the text; `.txt` gives plain tokens."""
        if corpus_suffix(path) == ".wv":
            save_record(path, self.to_record())
            return
        words = list(map(str, self.types))
        for word in words:
            if word.split() != [word]:
                raise WordvaneError(f"{path}: the token {word!r} holds a space; save as .wv")
        spellings = np.array([*map(encode_key, words), b"\n"], object)
        with open_output(path) as file:
            for block in self.blocks():
                text = b" ".join(spellings[block].tolist())
                file.write(text.replace(b" \n", b"\n").replace(b"\n ", b"\n"))

    @classmethod
    def load(cls, path: Location) -> Self:
        """Maps a saved corpus. It is verified, because kernels index by its ids unchecked."""
        record = load_record(path)
        if record.kind != "corpus":
            raise WordvaneError(f"{path}: this is a saved {record.kind}, not text or a corpus")
        with interpreting(path):
            return cls.from_record(record)

    def to_record(self) -> Record:
        # The types go without a search index: a corpus can have tens of millions.
        arrays = {
            "ids": self.ids,
            "counts": self.counts,
            "types": self.types.data,
            "type_offsets": self.types.offsets,
        }
        parts = {"tokenizer": self.tokenizer.to_record()}
        return Record("corpus", {"skipped_rows": self.skipped_rows}, arrays, parts)

    @classmethod
    def from_record(cls, record: Record) -> Self:
        ids, counts = record.arrays["ids"], record.arrays["counts"]
        types = KeyTable(record.arrays["types"], record.arrays["type_offsets"])
        if ids.dtype != np.int32 or len(counts) != len(types):
            raise ValueError("its arrays do not match")
        for span in spans(len(ids), 16 * BLOCK_IDS):
            if not SENTENCE_END == ids[-1] <= ids[span].min() <= ids[span].max() < len(types):
                raise ValueError("it holds ids that stand for no token")
            release_pages(ids[span])
        tokenizer = Tokenizer.from_record(record.parts["tokenizer"])
        return cls(ids, types, counts, tokenizer, record.values["skipped_rows"])


class ShardedSource(ABC):
    """Text that is read in consecutive shards, by functions that are sent to where it lies."""

    @abstractmethod
    def load(self) -> Corpus | None:
        """The corpus, if the source is a saved one."""

    @abstractmethod
    def peek(
        self,
        function: Callable[[Iterator[Block]], Result],
        settings: ReadingSettings,
        split_if_long: bool,
    ) -> Result:
        """Calls a function on the blocks of the whole text, of which it should take only a few."""

    @abstractmethod
    def read(
        self,
        encode: Callable[..., Corpus],
        tokenizer: Tokenizer,
        settings: ReadingSettings,
        split_if_long: bool,
    ) -> Corpus:
        """Calls `encode(blocks, tokenizer=tokenizer)` on each shard, and joins the results."""


def corpus_suffix(path: Location) -> str:
    """The format that a corpus would be saved in; an error if the name promises another."""
    if (suffix := output_suffix(path, for_stream=".txt") or ".wv") not in (".wv", ".txt"):
        raise WordvaneError(f"{path}: a corpus is saved as .wv, or as .txt for plain tokens")
    if suffix == ".wv":
        require_uncompressed(path)
    return suffix

"""A corpus divided among workers. Its ids stay with them; only types and counts come together."""

import contextlib
import os
import re
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate
from pathlib import Path
from types import SimpleNamespace
from typing import IO, Any, NamedTuple, Protocol, TypeVar

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.settings.text import ReadingSettings
from wordvane.storage.keys import KeyTable
from wordvane.text.corpus import Corpus, ShardedSource
from wordvane.text.encode.id_stream import Rewrite, rewritten
from wordvane.text.encode.intern import Interner
from wordvane.text.sources.blocks import END_OF_SENTENCE, Block
from wordvane.text.sources.dispatch import file_blocks, holds_lines, plain_blocks, source_blocks
from wordvane.text.sources.files import (
    STANDARD_INPUT,
    URL,
    Files,
    files_at,
    locations_of,
    opened,
    saved_corpus,
)
from wordvane.text.sources.lines import read_chunk
from wordvane.text.tokenize.tokenizer import Tokenizer

URL_SIZE = 1 << 30  # a guess, which only weighs it against the other files
LINE_END, LIST_END = re.compile(rb"\r\n?|\n"), re.compile(END_OF_SENTENCE)
TOKEN_END = re.compile(rb"\r\n?|[\n \t]")
Result = TypeVar("Result")


class Part(NamedTuple):
    """The lines of a file that begin between two of its bytes, or in that proportion."""

    file: str
    size: int
    start: int
    stop: int


@dataclass(frozen=True)
class FileShard:
    """What one reader reads."""

    parts: tuple[Part, ...]
    plain: bool

    def blocks(
        self, settings: ReadingSettings, *, cut_long_lines: bool
    ) -> Generator[Block, None, None]:
        for part in self.parts:
            if (size := size_of(part.file)) != part.size:
                raise WordvaneError(
                    f"{part.file}: has {size:,} bytes here, and {part.size:,} when it was listed; "
                    "all workers must see the same file, and it must not change during a run"
                )
            if part.stop - part.start == part.size:
                yield from file_blocks(part.file, settings, cut_long_lines, plain=self.plain)
            elif holds_lines(part.file, settings, plain=self.plain):
                yield from _sought_blocks(part, settings, cut_long_lines)
            else:
                yield from _skimmed_blocks(part, settings, cut_long_lines, self.plain)


def divided(files: Files, readers: int) -> list[FileShard]:
    """Shares of about the same number of bytes, which follow each other as the files do."""
    names = [file for location in files.locations for file in files_at(os.fspath(location))]
    sizes = list(map(size_of, names))
    starts = [0, *accumulate(sizes)]
    shares = []
    for reader in range(readers):
        low, high = (starts[-1] * at // readers for at in (reader, reader + 1))
        parts = (
            Part(name, size, max(low - start, 0), min(high - start, size))
            for name, size, start in zip(names, sizes, starts, strict=False)
        )
        shares.append(
            FileShard(tuple(part for part in parts if part.start < part.stop), files.plain)
        )
    return shares


def size_of(file: str) -> int:
    """At least 1, so that even an empty file falls to somebody."""
    if URL.fullmatch(file):
        return URL_SIZE
    if not os.path.isfile(file):  # noqa: PTH113 (never raises)
        problem = "is not a regular file" if os.path.exists(file) else "no such file"  # noqa: PTH110
        raise WordvaneError(f"{file}: {problem}; every worker must find the corpus at this path")
    return max(Path(file).stat().st_size, 1)


def _sought_blocks(part: Part, settings: ReadingSettings, cut_long_lines: bool) -> Iterator[Block]:
    with opened(part.file) as (name, file):
        start, stop = (_boundary(file, part, at, cut_long_lines) for at in (part.start, part.stop))
        file.seek(start)
        stretch: Any = SimpleNamespace(read=lambda most: file.read(min(most, stop - file.tell())))
        name = f"{name} from byte {start:,}" if start else name
        yield from plain_blocks(name, stretch, settings, cut_long_lines)


def _boundary(file: IO[bytes], part: Part, offset: int, cut_long_lines: bool) -> int:
    """The first line end after an offset, or the first blank a whole block after it.

    A later offset never gives an earlier boundary, or two readers would share some text.
    """
    if offset in (0, part.size):
        return offset
    file.seek(offset)
    ends = LINE_END
    while chunk := read_chunk(file, part.file):
        if found := ends.search(chunk + file.read(chunk.endswith(b"\r"))):  # CRLF stays whole
            return offset + found.end()
        offset, ends = offset + len(chunk), TOKEN_END if cut_long_lines else LINE_END
    return part.size


def _skimmed_blocks(
    part: Part, settings: ReadingSettings, cut_long_lines: bool, plain: bool
) -> Iterator[Block]:
    """A file that can only be read from its start is read twice: first, for its length."""
    blocks = partial(file_blocks, part.file, settings, plain=plain)
    length = open_blocks = 0
    for block in blocks(cut_long_lines):
        length, open_blocks = length + len(block.data), open_blocks + _is_open(block)
    start, stop = (length * at // part.size for at in (part.start, part.stop))
    with contextlib.closing(blocks(open_blocks > 1)) as whole:  # one is a last line left unended
        yield from _between(whole, start, stop)


def _between(blocks: Iterable[Block], start: int, stop: int) -> Iterator[Block]:
    for block in blocks:
        first, last = (_line_end(block, at) if at > 0 else 0 for at in (start, stop))
        start, stop = start - len(block.data), stop - len(block.data)
        if data := block.data[first:last]:
            is_cut_short = stop <= 0 and _is_open(block._replace(data=data))
            yield block._replace(data=data + b"\n" if is_cut_short else data)
        if stop <= 0:
            return


def _is_open(block: Block) -> bool:
    return block.is_text and not block.data.endswith((b"\n", b"\r"))


def _line_end(block: Block, offset: int) -> int:
    found = (LINE_END if block.is_text else LIST_END).search(block.data, offset)
    return found.end() if found else len(block.data)


class Readers(Protocol):
    """Processes that each hold a shard of a corpus. Lists have an item for each of them."""

    count: int
    threads: int

    def ask(self, question: Callable[[], Result]) -> Result:
        """Has one of them answer."""

    def read(self, readings: Sequence[Callable[[], Corpus]]) -> None:
        """Gives each its shard."""

    def change(self, change: Callable[[Corpus], Corpus]) -> None:
        """Replaces each shard by what a function makes of it."""

    def measure(self, measures: Sequence[Callable[[Corpus], Result]]) -> list[Result]:
        """Applies a function to each shard."""


class Shard(NamedTuple):
    length: int
    types: np.ndarray
    """Which type of the whole corpus each of its own is."""


@dataclass(frozen=True, eq=False, repr=False)
class ShardedCorpus(Corpus):
    """`ids` is empty. A change takes place in the readers, so only its result remains usable."""

    readers: Readers = field(kw_only=True)
    shards: tuple[Shard, ...] = field(kw_only=True)

    @classmethod
    def held_by(cls, readers: Readers) -> "ShardedCorpus":
        """Types are merged in the order of the shards, and so are numbered as by one reader."""
        outlines, types = readers.measure([_outline] * readers.count), Interner()
        shards = tuple(Shard(length, types.rows_of_keys(each.types)) for length, each in outlines)
        counts, skipped = np.zeros(len(types), np.int64), 0
        for shard, (_, outline) in zip(shards, outlines, strict=True):
            counts[shard.types] += outline.counts
            skipped += outline.skipped_rows
        ids, tokenizer = outline.ids, outline.tokenizer
        return cls(ids, types.keys(), counts, tokenizer, skipped, readers=readers, shards=shards)

    @property
    def length(self) -> int:
        return sum(shard.length for shard in self.shards)

    def ids_at(self, positions: np.ndarray) -> np.ndarray:
        ends = np.cumsum([shard.length for shard in self.shards])
        wanted = np.split(positions, positions.searchsorted(ends[:-1]))
        found = self.readers.measure(
            [
                partial(Corpus.ids_at, positions=some - (end - shard.length))
                for some, end, shard in zip(wanted, ends, self.shards, strict=True)
            ]
        )
        pairs = zip(self.shards, found, strict=True)
        return np.concatenate([np.append(shard.types, np.int32(-1))[ids] for shard, ids in pairs])

    def changed(self, change: Callable[[Corpus], Corpus]) -> Corpus:
        tokenizer = self.tokenizer
        self.readers.change(lambda shard: change(replace(shard, tokenizer=tokenizer)))
        new = self.held_by(self.readers)
        return replace(new, tokenizer=replace(new.tokenizer, function=tokenizer.function))

    def measured(self, measure: Callable[..., Result], *by_type: np.ndarray) -> list[Result]:
        own = ([array[shard.types] for array in by_type] for shard in self.shards)
        return self.readers.measure([partial(_measured, measure, arrays) for arrays in own])


@dataclass(frozen=True)
class ShardedFiles(ShardedSource):
    """Files that `read_corpus` is to leave to some readers, who alone need to see them."""

    files: Files
    readers: Readers

    def load(self) -> ShardedCorpus | None:
        if not (path := self.readers.ask(partial(saved_corpus, self.files))):
            return None
        count = self.readers.count
        self.readers.read([partial(_saved_shard, str(path), at, count) for at in range(count)])
        return ShardedCorpus.held_by(self.readers)

    def peek(
        self,
        function: Callable[[Iterator[Block]], Result],
        settings: ReadingSettings,
        cut_long_lines: bool,
    ) -> Result:
        blocks = partial(source_blocks, self.files, settings, cut_long_lines=cut_long_lines)
        return self.readers.ask(lambda: function(blocks()))

    def read(
        self,
        encode: Callable[..., Corpus],
        tokenizer: Tokenizer,
        settings: ReadingSettings,
        cut_long_lines: bool,
    ) -> ShardedCorpus:
        function = tokenizer.function  # which a pickled tokenizer may leave behind

        def read_shard(shard: FileShard) -> Corpus:
            blocks = shard.blocks(settings, cut_long_lines=cut_long_lines)
            return encode(blocks, tokenizer=replace(tokenizer, function=function))

        shards = self.readers.ask(partial(divided, self.files, self.readers.count))
        self.readers.read([partial(read_shard, shard) for shard in shards])
        return ShardedCorpus.held_by(self.readers)


def shared_files(source: Any) -> Files:
    """A source under names that mean the same to another process."""
    if not (locations := locations_of(source)) or STANDARD_INPUT in locations:
        what = "standard input" if locations else f"a {type(source).__name__}"
        raise WordvaneError(
            f"workers read their own shares of files, and the corpus is {what}; give files, or "
            'save it first: wordvane.prepare(corpus).save("corpus.wv"), or `wordvane prepare`'
        )
    names = [
        name if URL.fullmatch(name) or not name else os.path.abspath(os.path.expanduser(name))  # noqa: PTH100, PTH111
        for name in locations
    ]
    return Files(names, isinstance(source, Files) and source.plain)


def _outline(shard: Corpus) -> tuple[int, Corpus]:
    types = KeyTable(shard.types.data, shard.types.offsets)  # without its caches
    return shard.length, replace(shard, ids=shard.ids[:0], types=types)


def _measured(measure: Callable[..., Result], by_type: list[np.ndarray], shard: Corpus) -> Result:
    return measure(shard, *by_type)


def _saved_shard(path: str, reader: int, readers: int) -> Corpus:
    size_of(path)
    whole = Corpus.load(path)
    start, stop = (whole.sentence_end(whole.length * at // readers) for at in (reader, reader + 1))
    part = replace(
        whole, ids=whole.ids[start:stop], skipped_rows=0 if reader else whole.skipped_rows
    )
    return rewritten(part, Rewrite.one_to_one(np.arange(len(whole.types))), whole.types)

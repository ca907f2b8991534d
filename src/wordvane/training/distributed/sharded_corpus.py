"""A corpus divided among workers. Its ids stay with them; only types and counts come together."""

import contextlib
import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate
from pathlib import Path
from types import SimpleNamespace
from typing import IO, Any, NamedTuple, TypeVar

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.settings.text import ReadingSettings
from wordvane.storage.files import STANDARD_STREAM, files_at, is_url
from wordvane.storage.keys import KeyTable
from wordvane.storage.reader import open_input
from wordvane.text.corpus import Corpus, ShardedSource
from wordvane.text.encode.id_stream import rewritten
from wordvane.text.encode.intern import Interner
from wordvane.text.sources.blocks import BLOCK_BYTES, END_OF_SENTENCE, Block
from wordvane.text.sources.dispatch import file_blocks, holds_lines, plain_blocks, source_blocks
from wordvane.text.sources.files import (
    Files,
    locations_of,
    saved_corpus,
)
from wordvane.text.tokenize.tokenizer import Tokenizer
from wordvane.training.distributed.pool import WorkerPool

URL_SIZE = 1 << 30  # a guess, which only weighs it against the other files
LINE_END, LIST_END = re.compile(rb"\r\n?|\n"), re.compile(END_OF_SENTENCE)
TOKEN_END = re.compile(rb"\r\n?|[\n \t]")
Result = TypeVar("Result")


class Shard(NamedTuple):
    length: int
    types: np.ndarray
    """For each of the shard's types, its id in the whole corpus."""


@dataclass(frozen=True, eq=False, repr=False)
class ShardedCorpus(Corpus):
    """`ids` is empty. A change takes place in the workers, so only its result remains usable."""

    pool: WorkerPool = field(kw_only=True)
    shards: tuple[Shard, ...] = field(kw_only=True)

    @classmethod
    def gather(cls, pool: WorkerPool) -> "ShardedCorpus":
        """Types are merged in the order of the shards, so their ids are as in one process."""
        summaries, types = pool.map_shards([_summary] * pool.count), Interner()
        shards = tuple(Shard(length, types.ids_of_keys(each.types)) for length, each in summaries)
        counts, skipped = np.zeros(len(types), np.int64), 0
        for shard, (_, summary) in zip(shards, summaries, strict=True):
            counts[shard.types] += summary.counts
            skipped += summary.skipped_rows
        ids, tokenizer = summary.ids, summary.tokenizer
        return cls(ids, types.keys(), counts, tokenizer, skipped, pool=pool, shards=shards)

    @property
    def length(self) -> int:
        return sum(shard.length for shard in self.shards)

    def ids_at(self, positions: np.ndarray) -> np.ndarray:
        ends = np.cumsum([shard.length for shard in self.shards])
        wanted = np.split(positions, positions.searchsorted(ends[:-1]))
        found = self.pool.map_shards(
            [
                partial(Corpus.ids_at, positions=some - (end - shard.length))
                for some, end, shard in zip(wanted, ends, self.shards, strict=True)
            ]
        )
        pairs = zip(self.shards, found, strict=True)
        return np.concatenate([np.append(shard.types, np.int32(-1))[ids] for shard, ids in pairs])

    def changed(self, change: Callable[[Corpus], Corpus]) -> Corpus:
        tokenizer = self.tokenizer

        def change_shard(shard: Corpus) -> Corpus:
            return change(replace(shard, tokenizer=tokenizer))

        self.pool.call_and_log("change", [(change_shard,)] * self.pool.count)
        new = self.gather(self.pool)
        return replace(new, tokenizer=replace(new.tokenizer, function=tokenizer.function))

    def measured(self, measure: Callable[..., Result], *by_type: np.ndarray) -> list[Result]:
        def measure_shard(arrays: list[np.ndarray], shard: Corpus) -> Result:
            return measure(shard, *arrays)

        own = ([array[shard.types] for array in by_type] for shard in self.shards)
        return self.pool.map_shards([partial(measure_shard, arrays) for arrays in own])


def _summary(shard: Corpus) -> tuple[int, Corpus]:
    types = KeyTable(shard.types.data, shard.types.offsets)  # without its caches
    return shard.length, replace(shard, ids=shard.ids[:0], types=types)


class FileRange(NamedTuple):
    """The lines of a file that begin between two of its bytes, or in that proportion."""

    file: str
    size: int
    start: int
    stop: int


@dataclass(frozen=True)
class ShardedFiles(ShardedSource):
    """Files that `read_corpus` is to leave to the workers, who alone need to see them."""

    files: Files
    pool: WorkerPool

    def load(self) -> ShardedCorpus | None:
        if not (path := self.pool.run_on_one(partial(saved_corpus, self.files))):
            return None
        count = self.pool.count
        self.pool.read_shards(
            [partial(_saved_shard, str(path), rank, count) for rank in range(count)]
        )
        return ShardedCorpus.gather(self.pool)

    def peek(
        self,
        function: Callable[[Iterator[Block]], Result],
        settings: ReadingSettings,
        split_if_long: bool,
    ) -> Result:
        blocks = partial(source_blocks, self.files, settings, split_if_long=split_if_long)
        return self.pool.run_on_one(lambda: function(blocks()))

    def read(
        self,
        encode: Callable[..., Corpus],
        tokenizer: Tokenizer,
        settings: ReadingSettings,
        split_if_long: bool,
    ) -> ShardedCorpus:
        function = tokenizer.function  # which a pickled tokenizer may leave behind
        files, plain, count = self.files, self.files.plain, self.pool.count

        def read_shard(shard: list[FileRange]) -> Corpus:
            blocks = _shard_blocks(shard, settings, split_if_long, plain)
            return encode(blocks, tokenizer=replace(tokenizer, function=function))

        def read_groups(rank: int) -> Corpus:
            blocks = _share_of_log(files, settings, rank, count)
            return encode(blocks, tokenizer=replace(tokenizer, function=function))

        if settings.group_columns:
            self.pool.read_shards([partial(read_groups, rank) for rank in range(count)])
            return ShardedCorpus.gather(self.pool)
        shards = self.pool.run_on_one(partial(_split_files, files, count))
        self.pool.read_shards([partial(read_shard, shard) for shard in shards])
        return ShardedCorpus.gather(self.pool)


def absolute_files(source: Any) -> Files:
    """A source under names that mean the same to another process."""
    if not (locations := locations_of(source)) or STANDARD_STREAM in locations:
        what = "standard input" if locations else f"a {type(source).__name__}"
        raise WordvaneError(
            f"workers read their own shards of files, and the corpus is {what}; give files, or "
            'save it first: wordvane.prepare(corpus).save("corpus.wv"), or `wordvane prepare`'
        )
    names = [
        name if is_url(name) or not name else os.path.abspath(os.path.expanduser(name))  # noqa: PTH100, PTH111
        for name in locations
    ]
    return Files(names, isinstance(source, Files) and source.plain)


def _saved_shard(path: str, rank: int, count: int) -> Corpus:
    _file_size(path)  # for its error
    whole = Corpus.load(path)
    start, stop = (whole.sentence_end(whole.length * at // count) for at in (rank, rank + 1))
    shard = rewritten(whole, [whole.ids[start:stop]], whole.types)
    return replace(shard, skipped_rows=0) if rank else shard


def _split_files(files: Files, count: int) -> list[list[FileRange]]:
    """Consecutive shards of about the same number of bytes."""
    names = [file for location in files.locations for file in files_at(os.fspath(location))]
    sizes = list(map(_file_size, names))
    starts = [0, *accumulate(sizes)]
    shards = []
    for rank in range(count):
        low, high = (starts[-1] * at // count for at in (rank, rank + 1))
        ranges = (
            FileRange(name, size, max(low - start, 0), min(high - start, size))
            for name, size, start in zip(names, sizes, starts, strict=False)
        )
        shards.append([part for part in ranges if part.start < part.stop])
    return shards


def _file_size(file: str) -> int:
    """At least 1, so that even an empty file belongs to a shard."""
    if is_url(file):
        return URL_SIZE
    if not os.path.isfile(file):  # noqa: PTH113 (never raises)
        problem = "is not a regular file" if os.path.exists(file) else "no such file"  # noqa: PTH110
        raise WordvaneError(f"{file}: {problem}; every worker must find the corpus at this path")
    return max(Path(file).stat().st_size, 1)


def _shard_blocks(
    shard: list[FileRange], settings: ReadingSettings, split_if_long: bool, plain: bool
) -> Iterator[Block]:
    for part in shard:
        if (size := _file_size(part.file)) != part.size:
            raise WordvaneError(
                f"{part.file}: has {size:,} bytes here, and {part.size:,} when it was listed; "
                "all workers must see the same file, and it must not change during a run"
            )
        if part.stop - part.start == part.size:
            yield from file_blocks(part.file, settings, split_if_long, plain=plain)
        elif holds_lines(part.file, settings, plain=plain):
            yield from _seekable_blocks(part, settings, split_if_long)
        else:
            yield from _streamed_blocks(part, settings, split_if_long, plain)


def _share_of_log(
    files: Files, settings: ReadingSettings, rank: int, count: int
) -> Iterator[Block]:
    """A group's rows may lie anywhere, so every worker reads the whole log."""
    blocks = list(source_blocks(files, settings, split_if_long=False))
    length = sum(len(block.data) for block in blocks)
    return _between(blocks, length * rank // count, length * (rank + 1) // count)


def _seekable_blocks(
    part: FileRange, settings: ReadingSettings, split_if_long: bool
) -> Iterator[Block]:
    with open_input(part.file) as file:
        name = file.name
        start, stop = (_boundary(file, part, at, split_if_long) for at in (part.start, part.stop))
        file.seek(start)
        limited: Any = SimpleNamespace(read=lambda most: file.read(min(most, stop - file.tell())))
        name = f"{name} from byte {start:,}" if start else name
        yield from plain_blocks(name, limited, settings, split_if_long)


def _boundary(file: IO[bytes], part: FileRange, offset: int, split_if_long: bool) -> int:
    """The first line end after an offset, or the first space a whole block after it.

    A later offset never gives an earlier boundary, or two shards would share some text.
    """
    if offset in (0, part.size):
        return offset
    file.seek(offset)
    ends = LINE_END
    while chunk := file.read(BLOCK_BYTES):
        if found := ends.search(chunk + file.read(chunk.endswith(b"\r"))):  # CRLF stays whole
            return offset + found.end()
        offset, ends = offset + len(chunk), TOKEN_END if split_if_long else LINE_END
    return part.size


def _streamed_blocks(
    part: FileRange, settings: ReadingSettings, split_if_long: bool, plain: bool
) -> Iterator[Block]:
    """A file that can only be read from its start is read twice: first, for its length."""
    blocks = partial(file_blocks, part.file, settings, plain=plain)
    length = unended = 0
    for block in blocks(split_if_long):
        length, unended = length + len(block.data), unended + _ends_mid_line(block)
    start, stop = (length * at // part.size for at in (part.start, part.stop))
    with contextlib.closing(blocks(unended > 1)) as whole:  # one is a last line left unended
        yield from _between(whole, start, stop)


def _between(blocks: Iterable[Block], start: int, stop: int) -> Iterator[Block]:
    for block in blocks:
        first, last = (_line_end(block, at) if at > 0 else 0 for at in (start, stop))
        start, stop = start - len(block.data), stop - len(block.data)
        if data := block.data[first:last]:
            is_cut_short = stop <= 0 and _ends_mid_line(block._replace(data=data))
            yield block._replace(data=data + b"\n" if is_cut_short else data)
        if stop <= 0:
            return


def _ends_mid_line(block: Block) -> bool:
    return block.is_text and not block.data.endswith((b"\n", b"\r"))


def _line_end(block: Block, offset: int) -> int:
    found = (LINE_END if block.is_text else LIST_END).search(block.data, offset)
    return found.end() if found else len(block.data)

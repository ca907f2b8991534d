"""Dividing files among several readers, so that each line falls to one of them, in order."""

import contextlib
import os
import re
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from pathlib import Path
from types import SimpleNamespace
from typing import IO, Any, NamedTuple

from wordvane.errors import WordvaneError
from wordvane.settings.text import ReadingSettings
from wordvane.text.blocks import END_OF_SENTENCE, Block
from wordvane.text.decoding import read_chunk
from wordvane.text.locations import URL, Files, files_at, opened
from wordvane.text.sources import file_blocks, holds_lines, plain_blocks

URL_SIZE = 1 << 30  # a guess, which only weighs it against the other files
LINE_END, LIST_END = re.compile(rb"\r\n?|\n"), re.compile(END_OF_SENTENCE)
TOKEN_END = re.compile(rb"\r\n?|[\n \t]")


class Part(NamedTuple):
    """The lines of a file that begin between two of its bytes, or in that proportion."""

    file: str
    size: int
    start: int
    stop: int


@dataclass(frozen=True)
class Share:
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


def divided(files: Files, readers: int) -> list[Share]:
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
        shares.append(Share(tuple(part for part in parts if part.start < part.stop), files.plain))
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

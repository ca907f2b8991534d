"""Detecting what a source is (files, a table, an iterable), and choosing its reader."""

import contextlib
import itertools
import logging
import os
import re
from codecs import BOM_UTF8
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import IO, Any, NamedTuple

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.settings.text import ReadingSettings
from wordvane.storage.files import FileSource, files_at, format_suffix, is_file_object, is_url
from wordvane.storage.formats import ARPA, PARQUET, WORDVANE
from wordvane.storage.reader import Input, open_inputs
from wordvane.text.sources import excel
from wordvane.text.sources.arrow import (
    column_names,
    frame_blocks,
    frame_events,
    parquet_blocks,
    parquet_events,
    parquet_records,
)
from wordvane.text.sources.blocks import BLOCK_BYTES, Block, item_blocks, within_limits
from wordvane.text.sources.columns import Batch
from wordvane.text.sources.csv import delimited_blocks, delimited_events, delimited_records
from wordvane.text.sources.files import FILE_NAME, PARQUET_SUFFIXES, Files, locations_of
from wordvane.text.sources.jsonl import (
    json_blocks,
    json_events,
    json_records,
    record_blocks,
    record_events,
    starts_with_record,
)
from wordvane.text.sources.lines import in_large_blocks, utf8_chunks, whole_lines, without_returns
from wordvane.text.sources.records import FileKind, Pending, Records, one_column, text_array

VECTOR_FILE = re.compile(rb"(?:\d+ \d+ ?\r?\n)?(?:\S+(?: -?\d+\.\d+(?:e-?\d+)?){2,} ?\r?\n){2}")
WIKI_START = re.compile(rb'\s*<doc id="')
# The look-behind follows the `<`, so that `re` can skip quickly to each `<`.
WIKI_MARKUP = re.compile(rb'<(?<![^\r\n]<)(?:doc id="[^\r\n]*|/doc)>[ \t]*[\r\n]+')
UNREADABLE = {
    (".docx", ".pdf", ".epub", ".rtf", ".odt"): "a document; save it as plain text",
    (".7z", ".rar"): "an archive that cannot be read as it is; unpack it first",
}

log = logging.getLogger(__name__)


def source_blocks(
    source: Any, settings: ReadingSettings, *, split_if_long: bool
) -> Generator[Block, None, None]:
    """Reads any source, once."""
    if settings.group_columns:
        from wordvane.text.sources.events import event_blocks  # only tables need Arrow

        yield from within_limits(event_blocks(_events(source, settings), settings), "the log")
    elif (files := _files_of(source)) is not None:
        plain = isinstance(source, Files) and source.plain
        for file in files:
            yield from file_blocks(file, settings, split_if_long, plain=plain)
    elif (blocks := frame_blocks(source, settings.column)) is not None:
        yield from within_limits(blocks, "the table")
    elif isinstance(source, Iterable) and not isinstance(source, bytes | bytearray):
        yield from within_limits(_iterable_blocks(source, settings, split_if_long), "the corpus")
    else:
        raise WordvaneError(
            f"cannot read text from {type(source).__name__} {source!r:.40}; "
            "give files, a table, or an iterable of texts or of token lists"
        )


def file_blocks(
    source: FileSource, settings: ReadingSettings, split_if_long: bool, *, plain: bool
) -> Generator[Block, None, None]:
    with contextlib.closing(_inputs(source, settings)) as files:
        for file in files:
            file_settings = _settings_for(settings, file)
            if plain:
                blocks = plain_blocks(file.name, file, file_settings, split_if_long)
            else:
                blocks = _input_blocks(file, file_settings, split_if_long)
            yield from within_limits(blocks, file.name)


def holds_lines(name: str, settings: ReadingSettings, *, plain: bool) -> bool:
    """Whether a file is UTF-8 with a sentence a line, so that reading can begin at any line."""
    if is_url(name) or settings.encoding != "utf-8":
        return False
    with contextlib.closing(open_inputs(name)) as files:
        if (file := next(files, None)) is None or file.path is None or _is_parquet(file):
            return False
        if excel.is_workbook(file) or WIKI_START.match(file.head.lstrip(BOM_UTF8)):
            return False
        return plain or _detect_kind(file, settings)[0] == "lines"


def _inputs(
    source: FileSource, settings: ReadingSettings, *, streaming: bool = False
) -> Generator[Input]:
    """The files of a source. Each sheet of a workbook counts as a file."""
    with contextlib.closing(open_inputs(source, streaming=streaming)) as files:
        for file in files:
            if excel.is_workbook(file):
                for sheet in excel.sheets_of(file, settings.column):
                    yield from open_inputs(sheet)
            else:
                yield file


def _files_of(source: Any) -> list[FileSource] | None:
    """None unless the source names files. All are listed now, so that a typo fails early."""
    if (locations := locations_of(source)) is None:
        return [source] if is_file_object(source) else None
    files: list[FileSource] = [file for location in locations for file in files_at(location)]
    if len(files) > len(locations):
        log.info(f"Reading {len(files):,} files.")
    return files


def _peek(source: Any) -> tuple[Any, Iterator[Any], Iterable[FileSource] | None]:
    """An iterable's first item, all its items, and the files that they name, if they do."""
    # A set's own order changes from run to run.
    items = iter(sorted(source, key=str) if isinstance(source, set | frozenset) else source)
    head = list(itertools.islice(items, 1))
    items = itertools.chain(head, items)
    first = head[0] if head else None
    names_a_file = isinstance(first, str) and FILE_NAME.fullmatch(first) and os.path.isfile(first)  # noqa: PTH113
    if isinstance(first, os.PathLike) or names_a_file:  # as from `glob`, in arbitrary order
        return first, items, _files_of(Files(sorted(items, key=str)))
    return first, items, items if is_file_object(first) else None


def _events(source: Any, settings: ReadingSettings) -> Iterator[Batch]:
    if column_names(source) is not None:
        yield frame_events(source, "the table", settings)
        return
    files: Iterable[FileSource] | None
    first, files = None, _files_of(source)
    if files is None and isinstance(source, Iterable):
        first, items, files = _peek(source)
    if isinstance(first, Mapping):
        yield from record_events(items, "the log", settings)
    elif files is None:
        raise WordvaneError(
            f"group_by is {settings.group_by!r}, but this {type(source).__name__} has no columns; "
            "give the whole table, its file's name, or a dict for each row"
        )
    for each in files or ():
        with contextlib.closing(_inputs(each, settings)) as members:
            for file in members:
                yield from _input_events(file, _settings_for(settings, file))


def _input_events(file: Input, settings: ReadingSettings) -> Iterator[Batch]:
    name, suffix = file.name, format_suffix(file.name)
    kind, chunks = _detect_kind(file, settings)
    if kind == "parquet":
        with file.random_access() as local:
            yield from parquet_events(local, name, settings)
    elif kind == "records":
        yield from json_events(chunks, name, settings, may_be_array=suffix == ".json")
    else:
        yield from delimited_events(chunks, name, settings, tabs=suffix == ".tsv")


class OpenFile(NamedTuple):
    """A file whose kind has been detected, and which is still to be read from its start."""

    file: Input
    kind: FileKind
    chunks: Iterator[bytes]
    """Its content as UTF-8; empty for Parquet."""
    number: int
    """Its index among the `total` named files. All members of an archive have the same."""
    total: int

    def records(self, column: str | None, added: Sequence[str]) -> Iterator[Pending]:
        """Its rows, which must have none of the columns that will be `added`."""
        name, suffix = self.file.name, format_suffix(self.file.name)
        chunks = in_large_blocks(self.chunks)
        if self.kind == "parquet":
            with self.file.random_access() as local:
                yield from parquet_records(local, name, column, added)
        elif self.kind == "records":
            yield from json_records(chunks, name, column, added, may_be_array=suffix == ".json")
        elif self.kind == "table":
            yield from delimited_records(chunks, name, column, added, tabs=suffix == ".tsv")
        else:
            for piece in whole_lines(in_large_blocks(without_returns(self.chunks)), name):
                yield Pending(partial(_line_records, piece, name), len(piece))


def open_files(source: Any, settings: ReadingSettings, *, streaming: bool) -> Generator[OpenFile]:
    """Each file in turn. `streaming` waits only for the first line."""
    if (sources := _files_of(source)) is None and isinstance(source, Iterator):
        sources = list(_peek(source)[2] or ())
    if not sources:
        raise WordvaneError(f"{source!r:.40} is not a file; in memory, use score_documents")
    for number, each in enumerate(sources):
        with contextlib.closing(_inputs(each, settings, streaming=streaming)) as files:
            for file in files:
                found = _detect_kind(file, _settings_for(settings, file), streaming=streaming)
                yield OpenFile(file, *found, number, len(sources))


def _line_records(piece: bytes, name: str) -> Records:
    lines = text_array(piece.splitlines())
    return Records("lines", name, one_column(lines), lines)


def _settings_for(settings: ReadingSettings, file: Input) -> ReadingSettings:
    return replace(settings, encoding="utf-8") if file.is_decoded else settings


def _iterable_blocks(
    source: Any, settings: ReadingSettings, split_if_long: bool
) -> Iterator[Block]:
    first, items, files = _peek(source)
    if files is not None:
        blocks = (file_blocks(file, settings, split_if_long, plain=False) for file in files)
        return itertools.chain.from_iterable(blocks)
    if isinstance(first, Mapping):
        return record_blocks(enumerate(items, 1), "the corpus", "item", settings.column)
    if settings.column is not None:
        raise WordvaneError(
            f"column is {settings.column!r}, but a {type(source).__name__} has no columns; "
            "give the table or its file's name, or leave column out"
        )
    return item_blocks(source if isinstance(source, np.ndarray | list | tuple) else items)


def plain_blocks(
    name: str, stream: IO[bytes], settings: ReadingSettings, split_if_long: bool
) -> Iterator[Block]:
    chunks = utf8_chunks(stream, name, settings.encoding, settings.undecodable)
    return _line_blocks(chunks, name, split_if_long)


def _line_blocks(chunks: Iterable[bytes], name: str, split_if_long: bool) -> Iterator[Block]:
    for data in whole_lines(chunks, name, split_if_long=split_if_long):
        yield Block(data, is_text=True)


def _is_parquet(file: Input) -> bool:
    return bool(PARQUET.matches(file.head)) or format_suffix(file.name) in PARQUET_SUFFIXES


def _input_blocks(file: Input, settings: ReadingSettings, split_if_long: bool) -> Iterator[Block]:
    name, suffix = file.name, format_suffix(file.name)
    kind, chunks = _detect_kind(file, settings)
    if kind == "parquet":
        with file.random_access() as local:
            yield from parquet_blocks(local, name, settings.column)
    elif kind == "records":
        yield from json_blocks(chunks, name, settings.column, may_be_array=suffix == ".json")
    elif kind == "table":
        yield from delimited_blocks(chunks, name, settings.column, tabs=suffix == ".tsv")
    else:
        head = next(chunks)
        blocks = _line_blocks(itertools.chain([head], chunks), name, split_if_long)
        yield from map(_without_wiki_markup, blocks) if WIKI_START.match(head) else blocks


def _without_wiki_markup(block: Block) -> Block:
    """WikiExtractor puts each article between `<doc>` lines, and escapes <, > and &."""
    text = WIKI_MARKUP.sub(b"", block.data).replace(b"&lt;", b"<").replace(b"&gt;", b">")
    return Block(text.replace(b"&amp;", b"&"), is_text=True)


def _detect_kind(
    file: Input, settings: ReadingSettings, *, streaming: bool = False
) -> tuple[FileKind, Iterator[bytes]]:
    """A file's kind, and its content as UTF-8 unless it is Parquet. Fails if it holds no text."""
    if _is_parquet(file):
        return "parquet", iter(())
    name, suffix = file.name, format_suffix(file.name)
    if WORDVANE.matches(file.head):
        raise WordvaneError(
            f"{name}: a .wv file is not text; give a prepared corpus by name, as the only source"
        )
    for suffixes, what in UNREADABLE.items():
        if suffix in suffixes:
            raise WordvaneError(f"{name}: this is {what}")
    chunks = utf8_chunks(file, name, settings.encoding, settings.undecodable, streaming=streaming)
    head = next(chunks, b"")
    while (
        streaming and b"\n" not in head and len(head) < BLOCK_BYTES and (more := next(chunks, b""))
    ):
        head += more
    chunks = itertools.chain([head], chunks)
    if ARPA.matches(file.head):
        raise WordvaneError(
            f"{name}: this is an ARPA language model, not text; "
            "to combine or shrink models, use `wordvane lm mix` or `wordvane lm prune`"
        )
    if VECTOR_FILE.match(head) and settings.tokenizer == "auto":
        raise WordvaneError(
            f"{name}: this holds vectors, not text; leave it out, or name a tokenizer to read it"
        )
    if suffix in (".json", ".jsonl", ".ndjson") or starts_with_record(head):
        return "records", chunks
    return "table" if suffix in (".csv", ".tsv") or settings.column is not None else "lines", chunks

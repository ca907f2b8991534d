"""Scoring the records of files, and writing back all of them or the best share.

Threads parse, score and format blocks, which are written in order. A job that must see everything
first, for a share or for the columns of JSON records, keeps its blocks in a temporary file.
"""

import codecs
import contextlib
import itertools
import math
import tempfile
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass
from typing import IO, TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa

from wordvane.errors import WordvaneError
from wordvane.lm.documents import writing
from wordvane.lm.documents.scores import Cutoff, DocumentScorer
from wordvane.parallel import in_order, one_blas_thread
from wordvane.progress import Bar, progress_bar, showing_progress
from wordvane.settings.documents import DocumentFileSettings
from wordvane.settings.text import DECODING
from wordvane.storage.files import Location, format_suffix, local_path
from wordvane.storage.overwriting import check_output
from wordvane.storage.writer import descriptor_of, open_output
from wordvane.text.sources.dialect import Dialect
from wordvane.text.sources.dispatch import OpenFile, open_files
from wordvane.text.sources.excel import is_sheet
from wordvane.text.sources.files import locations_of
from wordvane.text.sources.records import Pending

if TYPE_CHECKING:
    from wordvane.lm.model import LanguageModel


@dataclass
class FileReport:
    """How many documents `score_file` read and wrote."""

    documents: int = 0
    empty: int = 0
    """How many had no words."""
    written: int = 0
    threshold: float | None = None
    """With `keep`, the highest perplexity that was kept, or the highest difference."""


class _Scored(NamedTuple):
    where: str
    table: Any
    ranks: np.ndarray
    dialect: Dialect | None


def score_file(
    model: "LanguageModel", source: Any, output: Location, settings: DocumentFileSettings
) -> FileReport:
    """`LanguageModel.score_file`."""
    check_output(output, locations_of(source) or source, settings)
    form = writing.format_of(output)
    with contextlib.closing(open_files(source, settings.for_text(), streaming=False)) as files:
        return write_scores(model, files, output, form, settings)


def write_scores(
    model: "LanguageModel",
    files: Iterator[OpenFile],
    output: Location,
    form: writing.Format | None,
    settings: DocumentFileSettings,
) -> FileReport:
    """Without a format, CSV stays CSV, lines to keep stay lines, and all else is JSON Lines."""
    if (first := next(files, None)) is None:
        raise WordvaneError("the archive holds no files")
    if form is None and first.kind == "table":
        form = "tsv" if writing.FORMATS.get(format_suffix(first.file.name)) == "tsv" else "csv"
    form = form or ("txt" if first.kind == "lines" and settings.keep else "jsonl")
    if form == "txt" and (settings.keep is None or settings.prefix):
        raise WordvaneError(
            f"{output}: plain text has no columns for scores; give keep alone, or write .jsonl"
        )
    job = _Job(DocumentScorer(model, settings), form, settings)
    with contextlib.ExitStack() as stack:
        stack.enter_context(one_blas_thread())
        file = stack.enter_context(open_output(output))
        if (
            form in ("csv", "tsv")
            and descriptor_of(output) is None
            and _is_for_excel(first, settings)
        ):
            file.write(codecs.BOM_UTF8)
        # A bar would be drawn among records that go to the terminal.
        stack.enter_context(showing_progress(False if file.isatty() else settings.progress))
        # A pipe or a compressed file does not tell how much is left.
        is_measured = first.total > 1 or first.file.size is not None
        bar = stack.enter_context(progress_bar(first.total if is_measured else None))
        blocks = job.scored(job.pending(itertools.chain([first], files), bar), bar)
        stack.callback(blocks.close)
        if settings.keep or (first.kind == "records" and form != "jsonl"):
            # Beside the output, since the system's folder may be small, or in memory.
            is_stream = descriptor_of(output) is not None or local_path(output).is_char_device()
            folder = None if is_stream else local_path(output).resolve().parent
            spools = [stack.enter_context(tempfile.TemporaryFile(dir=folder)) for _ in range(2)]
            job.write(file, job.spooled(blocks, *spools))
        else:
            job.write(file, blocks)
    return job.report


def _is_for_excel(first: OpenFile, settings: DocumentFileSettings) -> bool:
    """Excel saves such tables, and reads UTF-8 only after a byte order mark."""
    is_marked = first.file.head.startswith(codecs.BOM_UTF8) or settings.encoding != "utf-8"
    return first.kind == "table" and (is_marked or is_sheet(first.file.name))


class _Job:
    def __init__(
        self, scorer: DocumentScorer, form: writing.Format, settings: DocumentFileSettings
    ) -> None:
        self._scorer, self._form, self._settings = scorer, form, settings
        self._schema: Any = None
        self.report = FileReport()

    def pending(self, files: Iterable[OpenFile], bar: Bar) -> Iterator[Pending]:
        for each in files:
            if each.kind == "parquet":
                self._settings.refuse_given(DECODING, "is for text files; Parquet is always UTF-8")
            bar.update(completed=each.number)
            for block in each.records(self._settings.column, self._scorer.names):
                yield block
                bar.update(advance=block.size / (each.file.size or math.inf))

    def scored(self, blocks: Iterable[Pending], bar: Bar) -> Generator[_Scored]:
        def score(block: Pending) -> _Scored:
            records = block.parse()
            scores = self._scorer.joined([self._scorer.totals(records.documents)])
            table = writing.prepared(records, scores.to_arrow(), self._form)
            return _Scored(records.where, table, scores.ranks, records.dialect)

        for block in in_order(score, blocks, self._scorer.threads, most=self._scorer.threads):
            self.report.documents += len(block.ranks)
            self.report.empty += int(np.isnan(block.ranks).sum())
            bar.update(description=f"{self.report.documents:,} documents")
            yield block

    def spooled(
        self, blocks: Iterable[_Scored], tables: IO[bytes], ranks: IO[bytes]
    ) -> Iterator[_Scored]:
        """The blocks again once all have been seen, with only the rows to keep."""
        places, cutoff = [], None
        for block in blocks:
            self._schema = writing.shared_schema(
                self._schema, block.table.schema, self._scorer.names, block.where
            )
            ranked = block.table.append_column("", pa.array(block.ranks))
            start = tables.tell()
            with pa.ipc.new_stream(tables, ranked.schema) as stream:
                stream.write_table(ranked)
            places.append((tables.tell() - start, block.where, block.dialect))
            ranks.write(block.ranks[~np.isnan(block.ranks)].data)
        if self._settings.keep:
            cutoff = Cutoff(
                np.memmap(ranks, np.float64) if ranks.tell() else np.empty(0), self._settings.keep
            )
            is_difference = self._settings.against is not None
            with np.errstate(over="ignore"):
                value = cutoff.value if is_difference else float(np.exp2(cutoff.value))
            self.report.threshold = value if ranks.tell() else None
        tables.seek(0)
        for size, where, dialect in places:
            ranked = pa.ipc.open_stream(tables.read(size)).read_all()
            own, table = ranked.columns[-1].to_numpy(), ranked.remove_column(ranked.num_columns - 1)
            kept = table.filter(cutoff.passes(own)) if cutoff else table
            yield _Scored(where, kept, own, dialect)

    def write(self, file: Any, blocks: Iterator[_Scored]) -> None:
        if (first := next(blocks, None)) is None:
            first = _Scored("", self._scorer.joined([]).to_arrow(), np.empty(0), None)
            if self._form in ("jsonl", "txt"):
                return
        schema = first.table.schema if self._schema is None else self._schema

        def tables() -> Iterator[_Scored]:
            for block in itertools.chain([first], blocks):
                self.report.written += len(block.table)
                yield block

        def encode(block: _Scored) -> Any:
            table = writing.conformed(block.table, schema, block.where)
            return writing.encoded(table, self._form, first.dialect)

        # Only CSV has much left to do.
        threads = self._settings.threads if self._form in ("csv", "tsv") else 1
        writing.write(file, in_order(encode, tables(), threads), schema, self._form, first.dialect)

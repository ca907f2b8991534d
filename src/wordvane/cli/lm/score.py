"""`wordvane lm score`: a row for each line of a text, or a table with its documents' scores."""

import contextlib
import dataclasses
import functools
import itertools
import logging
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from wordvane.cli.lm.query import ModelFile, load_model
from wordvane.cli.output import Json, Overwrite, print_fields, print_json
from wordvane.errors import WordvaneError
from wordvane.settings.documents import DocumentFileSettings

if TYPE_CHECKING:
    from wordvane.lm.model import LanguageModel
    from wordvane.lm.scoring import Scores
    from wordvane.storage.reader import Input
    from wordvane.text.sources.dispatch import OpenFile

ADDED = b"log10_probability"

log = logging.getLogger(__name__)


def score(
    model: ModelFile,
    /,
    *text: str,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    per_token: Annotated[bool, Parameter(negative=())] = False,
    settings: Annotated[DocumentFileSettings | None, Parameter(name="*")] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Score each line of a text, or each document of a table.

    A line gets a row: its log10 probability, that per token, its tokens and its unknown words. A
    table's records are written back with their perplexity and its counts.

    Parameters
    ----------
    text
        Files, folders, globs or URLs; by default, standard input.
    output
        Where to write the records: .jsonl, .csv, .tsv or .parquet; .txt for lines to keep.
    per_token
        Print each token, its log10 probability, its matched order and whether it is unknown.
    """
    from wordvane.storage.overwriting import check_output
    from wordvane.storage.writer import STANDARD_OUTPUT, descriptor_of
    from wordvane.text.sources.dispatch import open_files
    from wordvane.text.sources.files import Files

    settings, sources, target = settings or DocumentFileSettings(), [*text] or ["-"], output or "-"
    prints = descriptor_of(target) == STANDARD_OUTPUT
    if overwrite and prints:
        raise WordvaneError("--overwrite is for a file; name one with -o")
    kind = functools.partial(_may_be_replaced, sources, settings)
    check_output(target, model, sources, settings, kind=kind, overwrite=overwrite)
    form = None
    if not prints:
        from wordvane.lm.documents.writing import format_of

        form = format_of(target)
    loaded = load_model(model)
    if settings.against is not None:
        settings = dataclasses.replace(settings, against=load_model(settings.against))
    asks_for_records = any([output, settings.column, settings.keep, settings.against is not None])
    files = open_files(Files(sources), settings.for_text(), streaming=not asks_for_records)
    with contextlib.closing(files):
        first = list(itertools.islice(files, 1))
        every = itertools.chain(first, files)
        if not asks_for_records and all(file.kind == "lines" for file in first):
            _print_lines(loaded, every, settings, per_token, as_json)
            return
        if per_token:
            raise WordvaneError("--per-token prints rows for lines of text; it adds no column")
        from wordvane.lm.documents.filtering import write_scores

        form = "jsonl" if as_json and prints else form
        report = write_scores(loaded, every, target, form, settings)
    fields = {name: n for name, n in dataclasses.asdict(report).items() if n is not None}
    if not prints:
        print_fields(fields, as_json=as_json)
    elif settings.keep:
        log.info(f"Kept {report.written:,} of {report.documents:,} documents.")


def _may_be_replaced(sources: list[str], settings: DocumentFileSettings, file: "Input") -> bool:
    """Only an earlier output is: a data set without scores may be the only copy."""
    from wordvane.storage.files import format_suffix
    from wordvane.storage.formats import PARQUET, parquet_columns
    from wordvane.text.sources.blocks import MAX_LINE_BYTES

    if format_suffix(file.name) == ".txt":
        return _is_excerpt(file, sources, settings)
    if PARQUET.matches(file.head):
        return ADDED in " ".join(parquet_columns(file)).encode()
    return ADDED in file.readline(MAX_LINE_BYTES)


def _is_excerpt(file: "Input", sources: list[str], settings: DocumentFileSettings) -> bool:
    """Whether the sources hold all of a file's lines, in order. No pipe is read to find out."""
    from wordvane.storage.files import files_at
    from wordvane.text.sources.dispatch import open_files
    from wordvane.text.sources.files import Files
    from wordvane.text.sources.lines import whole_lines, without_returns

    def lines(name: str, chunks: Iterator[bytes]) -> Iterator[bytes]:
        for piece in whole_lines(without_returns(chunks), name):
            yield from piece.splitlines()

    if not all(os.path.isfile(name) for each in sources for name in files_at(each)):  # noqa: PTH113
        return False
    files = open_files(Files(sources), settings.for_text(), streaming=False)
    with contextlib.closing(files):
        theirs = (line for each in files for line in lines(each.file.name, each.chunks))
        return all(line in theirs for line in lines(file.name, iter(file.read1, b"")))


def _print_lines(
    model: "LanguageModel",
    files: Iterable["OpenFile"],
    settings: DocumentFileSettings,
    per_token: bool,
    as_json: bool,
) -> None:
    from wordvane.text.sources.lines import streaming_lines

    for name in "prefix", "progress":
        if getattr(settings, name):
            raise WordvaneError(f"--{name} is for writing records; give a table, or -o")
    model = model.with_tokenizer(settings.tokenizer)
    bos, eos, threads = settings.bos, settings.eos, settings.threads
    for each in files:
        if each.kind != "lines":
            raise WordvaneError(f"{each.file.name}: is a table and the first file is not; give -o")
        for lines in streaming_lines(each.file, each.chunks):
            if per_token and not as_json:
                from wordvane.cli.lm.token_scores import token_rows

                sys.stdout.writelines(token_rows(model, lines, bos, eos, threads))
            else:
                scores = model.score(lines, bos=bos, eos=eos, threads=threads)
                _print_scores(scores, per_token, as_json)
            sys.stdout.flush()


def _print_scores(scores: "Scores", per_token: bool, as_json: bool) -> None:
    if as_json:
        for each in scores:
            print_json(each._asdict() | ({"per_token": each.per_token} if per_token else {}))
    else:
        logarithms = scores.log10_probabilities, scores.log10_probabilities_per_token
        columns = (each.tolist() for each in (*logarithms, scores.tokens, scores.unknown_words))
        sys.stdout.write("".join(map("%.6f\t%.6f\t%d\t%d\n".__mod__, zip(*columns, strict=True))))

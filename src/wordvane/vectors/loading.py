"""Opening or converting any vector file. Its content says what it is; its name does not matter."""

import codecs
import contextlib
import dataclasses
import logging
from collections.abc import Callable
from typing import Any

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.settings.signatures import P, with_options
from wordvane.settings.vectors import (
    ConversionSettings,
    LoadSettings,
    SaveSettings,
    SubwordSettings,
)
from wordvane.storage.container import Record, interpreting
from wordvane.storage.files import FileSource, Location
from wordvane.storage.formats import VECTORS, read_model
from wordvane.storage.keys import Key
from wordvane.storage.reader import HEAD_BYTES, Input
from wordvane.text.tokenize.wordlists import word_list
from wordvane.vectors.formats import parquet
from wordvane.vectors.formats.binary import read_binary
from wordvane.vectors.formats.layout import detect_layout, has_more_dimensions
from wordvane.vectors.formats.rows import Content, gather
from wordvane.vectors.formats.text import read_rest_of_line, read_text
from wordvane.vectors.saving import check_keys, check_vector_output, checked_format
from wordvane.vectors.table import Vectors

log = logging.getLogger(__name__)


@with_options(LoadSettings)
def load_vectors(
    make: Callable[P, LoadSettings], location: FileSource, *_: P.args, **options: P.kwargs
) -> Vectors:
    """The vectors in a file, a URL or a file object: word2vec, GloVe, Parquet or a model."""
    settings = make(*_, **options)
    name, vectors = _load(location, settings)
    if settings.dim not in (None, vectors.dim):
        raise WordvaneError(
            f"{name} has {vectors.dim} dimensions, not {settings.dim}; leave dim out "
            "(`wordvane convert --dim` and `reduced` make fewer)"
        )
    return vectors


def _load(location: FileSource, settings: LoadSettings) -> tuple[str, Vectors]:
    if settings.words is not None:  # read once, as it may be a pipe
        settings = dataclasses.replace(settings, words=word_list(settings.words))
    wanted = None if settings.words is None else set[Key](settings.words)
    name, loaded = read_model(location, settings, VECTORS)
    if isinstance(loaded, Record):
        _refuse_decoding(name, settings)
    whole = _stored_vectors(loaded, name) if isinstance(loaded, Record) else loaded
    vectors = _selection(whole, settings.limit, wanted)
    if wanted is not None and len(vectors) < len(wanted):
        log.info(f"{name} has {len(vectors):,} of the {len(wanted):,} words asked for.")
    return name, vectors


@with_options(ConversionSettings)
def convert(
    make: Callable[P, ConversionSettings],
    source: FileSource,
    output: Location,
    *_: P.args,
    **options: P.kwargs,
) -> None:
    """Writes the vectors of one file in another format, or with fewer bits or dimensions."""
    settings = make(*_, **options)
    kind = checked_format(output, settings, subwords=settings.subwords)
    check_vector_output(output, kind, source, settings, overwrite=True)
    vectors = _load(source, settings)[1]
    if settings.dim and settings.dim != vectors.dim:
        check_keys(vectors.words, output, kind, settings.blanks)
        vectors = vectors.reduced(settings.dim)
    if settings.subwords:
        vectors = vectors.with_subwords(**settings.part(SubwordSettings).as_options())
    vectors.save(output, **settings.part(SaveSettings).as_options())
    log.info(f"Wrote {len(vectors):,} vectors of {vectors.dim} dimensions to {output}.")


def _stored_vectors(record: Record, name: str) -> Vectors:
    stored = record if record.kind == "vectors" else record.parts.get("vectors")
    if stored is None:
        raise WordvaneError(f"{name} holds a {record.kind}, which has no word vectors")
    with interpreting(name):
        return Vectors.from_record(stored)


def _selection(vectors: Vectors, limit: int | None, wanted: set[Key] | None) -> Vectors:
    if limit is not None and limit < len(vectors):
        vectors = vectors.subset(top=limit)
    if wanted is not None:
        keys = [vectors.key_for(word) if isinstance(word, str) else word for word in wanted]
        rows = sorted({*map(vectors.find, keys)} - {-1})
        if composed := sorted(filter(vectors.is_composed, keys) if vectors.subwords else ()):
            log.info(f"{len(composed):,} of the words asked for are composed from subwords.")
        vectors = vectors.subset([*(vectors.words[row] for row in rows), *composed])
    return vectors


def _refuse_decoding(name: str, settings: LoadSettings) -> None:
    if codecs.lookup(settings.encoding).name != "utf-8":
        raise WordvaneError(f"{name} always has its keys in UTF-8; leave encoding out")
    if settings.undecodable != LoadSettings.undecodable:
        raise WordvaneError(f"{name} always has its keys in UTF-8; leave undecodable out")


def read_parquet(file: Input, settings: LoadSettings) -> Vectors:
    _refuse_decoding(file.name, settings)
    with file.random_access() as local:
        return Vectors.sharing(*parquet.read_parquet(local, file.name))


def read_word2vec(stream: Input, settings: LoadSettings) -> Vectors:
    return Vectors.sharing(*read_content(stream, settings))


def read_content(stream: Input, settings: LoadSettings, dtype: Any = np.float32) -> Content:
    """word2vec's and GloVe's formats: only the rows asked for, with text parsed to `dtype`."""
    name, size = stream.name, stream.size
    wanted = None if settings.words is None else set[Key](settings.words)
    head = stream.read(HEAD_BYTES) + read_rest_of_line(stream, name)
    may_reduce = isinstance(settings, ConversionSettings)
    if may_reduce and settings.dim and has_more_dimensions(head, name, settings.dim):
        settings = dataclasses.replace(settings, dim=None)
    layout = detect_layout(head, name, settings.dim)
    most_rows = ((size or 0) - layout.start) // layout.least_row_bytes
    if size is not None and settings.limit is None and most_rows < (layout.rows or 0):
        wanted = set()  # too short for its header: keep nothing, and only count rows for the error
    if layout.binary:
        blocks, expected_rows = read_binary(head, stream, name, layout), most_rows
    else:
        line_bytes = len(head) / max(1, head.count(b"\n") - 1)
        likely_bytes = size or (layout.rows or 0) * line_bytes
        to_read = int(min(likely_bytes, (settings.limit or likely_bytes) * line_bytes))
        blocks = read_text(head, stream, name, layout, settings, to_read, dtype)
        expected_rows = min(most_rows, layout.rows or int(1.1 * (size or 0) / line_bytes))
    with contextlib.closing(blocks):
        return gather(blocks, name, layout, settings, wanted, expected_rows)

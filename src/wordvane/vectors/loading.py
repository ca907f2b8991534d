"""Opening any vector file. Its content says what it is; its name does not matter."""

import contextlib
import logging
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, BinaryIO

from wordvane.errors import WordvaneError
from wordvane.settings.signatures import P, with_options
from wordvane.settings.vectors import LoadSettings
from wordvane.storage.container import Record, interpreting, is_container, map_record
from wordvane.storage.files import Location, is_plain_file, open_input, reading
from wordvane.storage.keys import Key
from wordvane.text.tokenize.wordlists import word_list
from wordvane.vectors.formats import parquet
from wordvane.vectors.formats.binary import read_binary
from wordvane.vectors.formats.layout import detect_layout
from wordvane.vectors.formats.rows import Content, gather
from wordvane.vectors.formats.text import read_rest_of_line, read_text
from wordvane.vectors.table import Vectors

SIGNATURE_BYTES = 64
HEAD_BYTES = 1 << 16
COMPRESSIONS = {
    b"\x1f\x8b": ".gz",
    b"BZh91AY&SY": ".bz2",
    b"\xfd7zXZ\x00": ".xz",
    b"\x28\xb5\x2f\xfd": ".zst",
}

log = logging.getLogger(__name__)


@with_options(LoadSettings)
def load_vectors(
    make: Callable[P, LoadSettings], location: Location, *_: P.args, **options: P.kwargs
) -> Vectors:
    """The vectors in a file or at a URL: word2vec, fastText .vec, GloVe, Parquet or a model."""
    settings, name = make(*_, **options), os.path.expanduser(location)  # noqa: PTH111
    wanted = None if settings.words is None else set[Key](word_list(settings.words))
    with _opened(name) as (stream, head, size):
        if is_container(head) or head.startswith(parquet.SIGNATURE):
            with seekable(stream, head, is_plain=size is not None) as file:
                if is_container(head):
                    record = map_record(file, name, verify=settings.verify or size is None)
                    whole = _stored_vectors(record, name)
                else:
                    whole = Vectors.sharing(*parquet.read_parquet(file, name))
            vectors = _selection(whole, settings.limit, wanted)
        else:
            vectors = Vectors.sharing(*_read_rows(name, stream, head, size, settings, wanted))
    if wanted is not None and len(vectors) < len(wanted):
        log.info(f"{name} has {len(vectors):,} of the {len(wanted):,} words asked for.")
    return vectors


@contextlib.contextmanager
def _opened(name: str) -> Iterator[tuple[BinaryIO, bytes, int | None]]:
    """A decompressed stream, the bytes already read from it, and its size if it is a plain file."""
    with reading(name), contextlib.ExitStack() as stack:
        path = Path(name)
        is_plain = is_plain_file(path)
        stream: BinaryIO = stack.enter_context(path.open("rb") if is_plain else open_input(name))
        head = stream.read(SIGNATURE_BYTES)
        for signature, suffix in COMPRESSIONS.items():
            if head.startswith(signature) and not is_container(head):
                from smart_open.compression import compression_wrapper

                stream.seek(0)
                stream = stack.enter_context(compression_wrapper(stream, "rb", suffix))
                head, is_plain = stream.read(SIGNATURE_BYTES), False
        yield stream, head, path.stat().st_size if is_plain else None


@contextlib.contextmanager
def seekable(stream: BinaryIO, head: bytes, *, is_plain: bool) -> Iterator[IO[bytes]]:
    """A plain file as it is; or a nameless copy of any other stream, `head` having been read."""
    if is_plain:
        yield stream
        return
    with tempfile.TemporaryFile() as copy:
        copy.write(head)
        shutil.copyfileobj(stream, copy)
        copy.flush()
        yield copy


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
        keys = (vectors.key_for(word) if isinstance(word, str) else word for word in wanted)
        rows = sorted({*map(vectors.find, keys)} - {-1})
        vectors = vectors.subset([vectors.words[row] for row in rows])
    return vectors


def _read_rows(
    name: str,
    stream: BinaryIO,
    head: bytes,
    size: int | None,
    settings: LoadSettings,
    wanted: set[Key] | None,
) -> Content:
    head += stream.read(HEAD_BYTES) + read_rest_of_line(stream, name)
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
        blocks = read_text(head, stream, name, layout, settings, to_read)
        expected_rows = min(most_rows, layout.rows or int(1.1 * (size or 0) / line_bytes))
    with contextlib.closing(blocks):
        return gather(blocks, name, layout, settings, wanted, expected_rows)

"""Writing vectors in the format that a suffix names."""

import logging
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.parallel import in_order, spans
from wordvane.settings.base import ALL_CORES
from wordvane.settings.vectors import Format, SaveSettings
from wordvane.storage.container import require_intact, require_uncompressed
from wordvane.storage.files import Location, display_name, format_suffix, is_url
from wordvane.storage.formats import VECTORS, WORD_MODEL
from wordvane.storage.keys import INTEGER_MARK, KeyTable
from wordvane.storage.overwriting import check_output
from wordvane.storage.quantized import Matrix, bits_of, stored_array
from wordvane.storage.writer import open_output, output_suffix
from wordvane.vectors.formats.binary import binary_rows
from wordvane.vectors.formats.parquet import parquet_keys, write_parquet
from wordvane.vectors.formats.rows import Content
from wordvane.vectors.formats.text import text_rows

FORMATS: dict[str, Format] = {
    ".wv": "wordvane",
    ".bin": "binary",
    ".vec": "text",
    ".txt": "text",
    ".parquet": "parquet",
    ".tsv": "projector",
}
BLOCK_NUMBERS = 1 << 17
WHITESPACE = re.compile(rb"[ \t\r\n]")
CELL_BREAKS = re.compile(rb"[\t\r\n]")
SURROGATE = re.compile(rb"\xed[\xa0-\xbf]")

log = logging.getLogger(__name__)


def output_format(path: Location) -> Format:
    """The format that `path` would be written in; an error if its suffix names none."""
    if (suffix := output_suffix(path, for_stream=".vec")) not in FORMATS:
        raise WordvaneError(
            f"{path}: the suffix chooses the format, and must be one of {', '.join(FORMATS)}"
        )
    return FORMATS[suffix]


def checked_format(path: Location, settings: SaveSettings, *, subwords: bool = False) -> Format:
    """The format to write, if the settings apply to it."""
    kind = settings.format or output_format(path)
    if settings.bits and kind != "wordvane":
        raise WordvaneError(f"{path}: only a .wv file can hold fewer bits; leave bits out")
    if subwords and kind != "wordvane":
        raise WordvaneError(f"{path}: only a .wv file can hold subwords; write one, and convert it")
    if settings.blanks is not None and kind in ("wordvane", "parquet"):
        raise WordvaneError(f"{path}: this format keeps the spaces in keys; leave blanks out")
    return kind


def rounded(matrix: Matrix, bits: int, threads: int = ALL_CORES) -> Matrix:
    """A finite matrix at so many bits a number. One that has no more than that stays as it is."""
    if bits_of(matrix) <= bits:
        return matrix
    from wordvane.vectors.quantization import quantize

    require_intact(stored_array(matrix))
    return quantize(matrix, bits, threads)


def check_vector_output(
    path: Location, kind: Format | None, *inputs: Any, overwrite: bool, is_model: bool = False
) -> None:
    """`check_output` for each file that saving vectors, or a model, would write."""
    kind = kind or output_format(path)
    if kind == "wordvane":
        require_uncompressed(path)
    holds = WORD_MODEL if is_model and kind == "wordvane" else VECTORS
    check_output(path, *inputs, kind=holds, overwrite=overwrite)
    if kind == "projector":  # labels without counts look like any list of words
        overwrite = overwrite or Path(path).expanduser().is_file()
        check_output(_labels_path(path), *inputs, kind=rb"word\tcount\n", overwrite=overwrite)


def check_keys(
    words: KeyTable, path: Location, kind: Format | None = None, blanks: str | None = None
) -> None:
    """Fails as saving would, if the format cannot hold one of the keys."""
    if (kind := kind or output_format(path)) == "parquet":
        parquet_keys(words, str(path))
    elif kind != "wordvane":
        _text_keys(words, path, CELL_BREAKS if kind == "projector" else WHITESPACE, blanks)


def _labels_path(path: Location) -> Location:
    if not format_suffix(path) and output_suffix(path, for_stream=".vec"):
        raise WordvaneError(
            f"{path}: the projector's format is two files; give a name such as a.tsv"
        )
    if is_url(path):
        return re.sub(r"(\.\w+)?(?=\?|$)", ".metadata.tsv", str(path), count=1)
    return Path(path).with_suffix(".metadata.tsv")


def export(path: Location, content: Content, kind: Format, settings: SaveSettings) -> None:
    """Writes any format but our own."""
    if kind == "projector":
        _write_projector(path, content, settings)
    elif kind == "parquet":
        with open_output(path) as file:
            write_parquet(file, str(path), content)
    else:
        keys = word2vec_keys(content.words, path, settings.blanks)
        with open_output(path) as file:
            file.write(b"" if kind == "glove" else b"%d %d\n" % content.matrix.shape)
            write_word2vec_rows(file, keys, content.matrix, kind == "binary", settings.threads)


def word2vec_keys(words: KeyTable, path: Location, blanks: str | None = None) -> list[bytes]:
    """The keys as word2vec's formats hold them; an error if one would not read back."""
    return _text_keys(words, path, WHITESPACE, blanks)


def write_word2vec_rows(
    file: BinaryIO, keys: list[bytes], matrix: Matrix, binary: bool, threads: int
) -> None:
    encode = binary_rows if binary else text_rows
    _write_rows(
        file, matrix, lambda rows, block: encode(keys[rows], block), 1 if binary else threads
    )


def _write_projector(path: Location, content: Content, settings: SaveSettings) -> None:
    """TensorBoard's pair. It takes a header on the labels only when they have two columns."""
    labels = _text_keys(content.words, path, CELL_BREAKS, settings.blanks)
    if content.counts is not None:
        labels = [b"word\tcount", *map(b"%b\t%d".__mod__, zip(labels, content.counts, strict=True))]
    elif blank := [label for label in labels if not label.decode().strip()]:
        raise WordvaneError(f"{path}: the projector would skip the blank key {blank[0].decode()!r}")
    labels_path = _labels_path(path)
    with open_output(labels_path) as labels_file, open_output(path) as file:
        labels_file.write(b"\n".join([*labels, b""]))
        _write_rows(
            file, content.matrix, lambda _, block: text_rows(None, block, b"\t"), settings.threads
        )
    log.info(f"The projector's labels are in {display_name(labels_path)}.")


def _write_rows(
    file: BinaryIO,
    matrix: Matrix,
    encode: Callable[[slice, np.ndarray], bytes | memoryview],
    threads: int,
) -> None:
    blocks = spans(len(matrix), BLOCK_NUMBERS // matrix.shape[1] + 1)
    for piece in in_order(lambda rows: encode(rows, matrix[rows]), blocks, threads, most=threads):
        file.write(piece)


def _text_keys(
    words: KeyTable, path: Location, breaks: re.Pattern[bytes], blanks: str | None
) -> list[bytes]:
    """The keys as a text file would hold them, if each would then read back as itself."""
    keys, joined = words.encoded(), words.data.tobytes()
    if all(keys) and not (INTEGER_MARK in joined or breaks.search(joined) or b"\xed" in joined):
        return keys
    if INTEGER_MARK in joined:
        name = display_name(path)
        log.info(f"{name} holds the integer keys as text; .wv and .parquet keep them as integers.")
    written: dict[bytes, int] = {}
    for row, key in enumerate(keys):
        key = key.removeprefix(INTEGER_MARK)
        if blanks is not None:
            key = blanks.encode().join(breaks.split(key))
        if not key or breaks.search(key) or SURROGATE.search(key):
            advice = "pass blanks='_' to replace spaces, or " if breaks.search(key) else ""
            raise WordvaneError(
                f"{path}: this format cannot hold the key {words[row]!r}; {advice}save as .wv"
            )
        if written.setdefault(key, row) != row:
            raise WordvaneError(
                f"{path}: the keys {words[written[key]]!r} and {words[row]!r} would be written "
                "alike; save as .wv"
            )
    return list(written)

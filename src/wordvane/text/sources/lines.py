"""From a stream of bytes to checked UTF-8, in pieces that end where a line or a token does."""

import codecs
from collections.abc import Iterable, Iterator
from typing import IO

from wordvane.errors import WordvaneError
from wordvane.text.sources.blocks import BLOCK_BYTES, count_byte


def read_chunk(stream: IO[bytes], where: str) -> bytes:
    try:
        return stream.read(BLOCK_BYTES)
    except UnicodeDecodeError as error:  # from a file that the user opened as text
        raise WordvaneError(
            f"{where}: not {error.encoding.upper()} text; open the file with its own encoding"
        ) from None
    except Exception as error:  # each decompressor and transport has exceptions of its own
        raise WordvaneError(
            f"{where}: cannot be read; is it cut off or damaged? ({error})"
        ) from error


def utf8_chunks(stream: IO[bytes], name: str, encoding: str) -> Iterator[bytes]:
    """The stream as UTF-8 without a byte order mark. A chunk may end within a character."""
    decoder = codecs.getincrementaldecoder(encoding)()
    line, started = 1, False
    while True:
        raw = read_chunk(stream, f"{name}, after line {line - 1:,}")
        if not started and raw.startswith(codecs.BOM_UTF8) and not encoding.startswith("utf-8"):
            raise WordvaneError(f"{name}: is marked as UTF-8, not {encoding}; leave encoding out")
        try:
            text = decoder.decode(raw, final=not raw)
            chunk = raw if encoding == "utf-8" else text.encode()
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):
                line += error.object[: error.start].decode(error.encoding, "ignore").count("\n")
            raise WordvaneError(
                f"{name}, line {line:,}: not {encoding.upper()} text; if it is text, pass "
                "--encoding (encoding= in Python); Windows often saves gb18030, cp1252 or utf-16"
            ) from None
        if b"\0" in chunk:
            line += chunk.count(b"\n", 0, chunk.index(b"\0"))
            raise WordvaneError(
                f"{name}, line {line:,}: holds a NUL byte, so it is a binary file; "
                "if it is UTF-16 text, pass --encoding utf-16"
            )
        if not raw:
            return
        yield chunk if started else chunk.removeprefix(codecs.BOM_UTF8)
        line, started = line + count_byte(chunk, b"\n"), True


def whole_lines(chunks: Iterable[bytes], *, cut_long_lines: bool = False) -> Iterator[bytes]:
    """The same bytes, cut after line ends, or if need be after blanks. The last line is ended."""
    held: list[bytes | memoryview] = []
    line_is_open = False
    for chunk in filter(None, chunks):
        end = chunk.rfind(b"\n") + 1 or chunk.rfind(b"\r", 0, -1) + 1
        if not end and cut_long_lines:
            end = max(chunk.rfind(b" "), chunk.rfind(b"\t")) + 1
        if end:
            yield b"".join([*held, memoryview(chunk)[:end]])
            held = []
        held.append(chunk[end:])
        line_is_open = not chunk.endswith(b"\n")
    if line_is_open:
        yield b"".join([*held, b"\n"])


def lines_of(block: bytes) -> list[str]:
    """The lines of a block. `str.splitlines` would also break at form feeds and the like."""
    return list(map(bytes.decode, block.splitlines()))

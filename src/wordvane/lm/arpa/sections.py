"""The frame of an ARPA file: remarks, the declared counts, and a section for each order."""

import re
from collections.abc import Iterator
from typing import IO, NamedTuple

from wordvane.errors import WordvaneError
from wordvane.settings.language_model import MAX_ORDER
from wordvane.text.blocks import count_byte
from wordvane.text.decoding import utf8_chunks, whole_lines

MAX_PREAMBLE_BYTES = 1 << 24
COUNT_LINE = re.compile(rb"(?i)\s*ngram\s+(\d{1,9})\s*=\s*(\d{1,18})\s*")


class Piece(NamedTuple):
    """One title, such as `\\2-grams:`, or a run of other whole lines."""

    line: int
    text: bytes
    is_title: bool


class Sections:
    """Reads a file from top to bottom. `current` is the next piece, or None at the end."""

    def __init__(self, stream: IO[bytes], name: str) -> None:
        self.name = name
        self._last_line = 0
        self._pieces = self._cut(stream)
        self.current = next(self._pieces, None)

    def error(self, line: int, problem: str) -> WordvaneError:
        return WordvaneError(f"{self.name}, line {line:,}: {problem}")

    def preamble(self) -> bytes:
        """Whatever comes before `\\data\\`."""
        text = bytearray()
        while self.current and self.current.text.lower() != b"\\data\\":
            if len(text) > MAX_PREAMBLE_BYTES:
                break
            text += self.current.text + b"\n" * self.current.is_title
            self.current = next(self._pieces, None)
        if re.match(rb"\s*[iq]ARPA\b", text):
            raise self.error(
                1, "this is IRSTLM's intermediate format; convert it with `compile-lm --text=yes`"
            )
        if not (self.current and self.current.text.lower() == b"\\data\\"):
            raise WordvaneError(
                f"{self.name}: not a language model: it is no .wv file and has no \\data\\ line, "
                "as ARPA files do; to make a model from text, use `wordvane lm train`"
            )
        return bytes(text)

    def counts(self) -> list[int]:
        counts: list[int] = []
        first_line = self.expect("\\data\\")
        for piece in self.body():
            for line, text in enumerate(piece.text.split(b"\n"), piece.line):
                match = COUNT_LINE.fullmatch(text)
                if match and int(match[1]) == len(counts) + 1:
                    counts.append(int(match[2]))
                elif text.strip() and not text.startswith(b"#"):
                    wanted = f"ngram {len(counts) + 1}=COUNT"
                    raise self.error(line, f"found {shown(text)} where `{wanted}` should be")
        if not 1 <= len(counts) <= MAX_ORDER:
            raise self.error(
                first_line, f"declares {len(counts)} orders; 1 to {MAX_ORDER} are read"
            )
        return counts

    def expect(self, title: str) -> int:
        """Steps past a title, and returns its line."""
        if self.current is None:
            raise self.error(self._last_line, f"the file is cut off before `{title}`")
        line, text, _ = self.current
        if text.lower() != title.encode():
            raise self.error(line, f"found {shown(text)} where `{title}` should be")
        self.current = next(self._pieces, None)
        return line

    def body(self) -> Iterator[Piece]:
        """The lines up to the next title."""
        while self.current and not self.current.is_title:
            yield self.current
            self.current = next(self._pieces, None)

    def _cut(self, stream: IO[bytes]) -> Iterator[Piece]:
        for block in whole_lines(self._chunks(stream)):
            if b"\r" in block:
                block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
            for text, is_title in _around_titles(block):
                line = self._last_line + 1
                self._last_line += is_title or count_byte(text, b"\n")
                yield Piece(line, text, is_title)

    def _chunks(self, stream: IO[bytes]) -> Iterator[bytes]:
        try:
            yield from utf8_chunks(stream, self.name, "utf-8")
        except WordvaneError as error:
            problem, _, advice = str(error).partition("; if it is ")
            if not advice:
                raise
            raise WordvaneError(
                f"{problem}; a language model must be a .wv file, or ARPA text in UTF-8 "
                "(not the binary form of KenLM or Sphinx)"
            ) from None


def shown(text: bytes) -> str:
    return repr(text.strip()[:80].decode(errors="replace"))


def _around_titles(block: bytes) -> Iterator[tuple[bytes, bool]]:
    done = end = 0
    while (at := block.find(b"\\", end)) >= 0:
        start, end = block.rfind(b"\n", 0, at) + 1, block.index(b"\n", at) + 1
        if not block[start:at].strip():
            if start > done:
                yield block[done:start], False
            yield block[start:end].strip(), True
            done = end
    if done < len(block):
        yield block[done:], False

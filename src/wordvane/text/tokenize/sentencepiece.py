"""A SentencePiece model as a tokenizer."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

from wordvane.errors import WordvaneError, import_optional
from wordvane.storage.reader import open_input

# The fields of a model's protobuf that tokenising does not need, by number. The trainer's options
# (2) and the normalisers' (3, 5) name files, and the self-test (4) quotes the training text.
PRIVATE_FIELDS = {(2, 1), (2, 2), (2, 54), (3, 6), (5, 6), (4,)}


@dataclass(frozen=True)
class SentencePiece:
    content: bytes = field(repr=False)
    """The `.model` file, without its private fields."""

    @classmethod
    def read(cls, location: str) -> Self:
        with open_input(location) as file:
            model = cls(file.read_whole())
        model._load(location)
        return cls(_without_private_fields(model.content))

    def pieces(self, line: str) -> list[str]:
        # Surrogates, which no text file holds, would be a TypeError.
        return self._processor.encode(line.encode(errors="replace"), out_type=str)  # type: ignore[no-any-return]

    def separate(self, text: str) -> str:
        """The pieces of each line, with spaces between them."""
        lines = text.replace("\r", " ").split("\n")
        return "\n".join([" ".join(self.pieces(line.strip(" "))) for line in lines])

    @cached_property
    def _processor(self) -> Any:
        return self._load("the stored tokenizer")

    def _load(self, name: str) -> Any:
        processor = import_optional("sentencepiece", extra="sentencepiece").SentencePieceProcessor()
        try:
            processor.load_from_serialized_proto(self.content)
        except (RuntimeError, OSError, ValueError):
            raise WordvaneError(
                f"{name}: not a SentencePiece model; give the .model file that spm_train wrote"
            ) from None
        return processor

    def __str__(self) -> str:
        return f"a SentencePiece model of {len(self.content):,} bytes"


def _without_private_fields(message: bytes, within: tuple[int, ...] = ()) -> bytes:
    """Walks protobuf's wire format, which the library has already found to be valid."""
    parents, kept, at = {each[:-1] for each in PRIVATE_FIELDS}, list[bytes](), 0
    while (start := at) < len(message):
        tag, at = _read_varint(message, at)
        numbers, wire_type, after_tag = (*within, tag >> 3), tag & 7, at
        if wire_type == 0:
            at = _read_varint(message, at)[1]
        elif wire_type == 2:
            size, at = _read_varint(message, at)
            at += size
        else:
            at += {1: 8, 5: 4}.get(wire_type, 0)
        if wire_type == 2 and numbers in parents:
            inner = _without_private_fields(message[at - size : at], numbers)
            kept += message[start:after_tag], _varint(len(inner)), inner
        elif numbers not in PRIVATE_FIELDS:
            kept.append(message[start:at])
    return b"".join(kept)


def _read_varint(data: bytes, at: int) -> tuple[int, int]:
    """A number in seven bits a byte, lowest first, and where it ends."""
    value = shift = 0
    while data[at] > 127:
        value, shift, at = value | (data[at] & 127) << shift, shift + 7, at + 1
    return value | data[at] << shift, at + 1


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _varint(value >> 7)

"""A SentencePiece model as a tokenizer."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

from wordvane.errors import WordvaneError, import_optional
from wordvane.storage.reader import open_input


@dataclass(frozen=True)
class SentencePiece:
    content: bytes = field(repr=False)
    """The `.model` file."""

    @classmethod
    def read(cls, location: str) -> Self:
        with open_input(location) as file:
            model = cls(file.read_whole())
        model._load(location)
        return model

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

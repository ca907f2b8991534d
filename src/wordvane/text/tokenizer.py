"""How a model's text was cut, so that queries can be cut to match."""

from dataclasses import dataclass
from typing import Self

from wordvane.storage.container import Record
from wordvane.storage.keys import Key


@dataclass(frozen=True)
class Tokenizer:
    """The rules that turned text into a model's tokens."""

    name: str = "whitespace"

    def tokenize(self, text: str) -> list[Key]:
        """Cuts a query or a sentence as the training text was cut."""
        return list(text.split())

    def normalize(self, word: Key) -> Key:
        """One word as the vocabulary would spell it."""
        return word

    def to_record(self) -> Record:
        return Record("tokenizer", {"name": self.name})

    @classmethod
    def from_record(cls, record: Record) -> Self:
        return cls(record.values["name"])

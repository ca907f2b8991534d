"""Vectors laid out for the embedding layer of a neural network."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.storage.keys import Key
from wordvane.vectors.lookup import LookupTable

PADDING_ROW, UNKNOWN_ROW = 0, 1


@dataclass(frozen=True, eq=False)
class Embedding:
    """A matrix whose row 0 is padding and row 1 any unknown word, and the row of each key."""

    matrix: np.ndarray
    index: dict[Key, int]
    padding_row: int = PADDING_ROW
    unknown_row: int = UNKNOWN_ROW

    def encode(self, sentences: Iterable[Iterable[Key]]) -> np.ndarray:
        """The int64 rows of some lists of tokens, padded on the right to one length."""
        lines = []
        for sentence in sentences:
            if isinstance(sentence, str):
                raise WordvaneError(f"expected a list of tokens, found the string {sentence!r:.40}")
            lines.append([self.index.get(token, self.unknown_row) for token in sentence])
        rows = np.full((len(lines), max(map(len, lines), default=0)), self.padding_row, np.int64)
        for padded, line in zip(rows, lines, strict=True):
            padded[: len(line)] = line
        return rows


def to_embedding(table: LookupTable, padding: Key, unknown: Key) -> Embedding:
    if padding == unknown:
        raise WordvaneError(f"padding and unknown are both {padding!r}; give two keys")
    padding_row, unknown_row = table.words.find(padding), table.words.find(unknown)
    ordinary = np.delete(
        np.arange(len(table)), [row for row in (padding_row, unknown_row) if row >= 0]
    )
    matrix = np.zeros((len(ordinary) + 2, table.dim), np.float32)
    np.take(table.matrix, ordinary, axis=0, out=matrix[2:], mode="clip")
    if unknown_row >= 0:
        matrix[UNKNOWN_ROW] = table.matrix[unknown_row]
    elif len(ordinary):
        matrix[UNKNOWN_ROW] = matrix[2:].mean(axis=0, dtype=np.float64)
    keys = [padding, unknown, *table.words.take(ordinary)]
    return Embedding(matrix, dict(zip(keys, range(len(keys)), strict=True)))

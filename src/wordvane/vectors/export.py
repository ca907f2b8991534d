"""Vectors for other libraries, in memory: an embedding layer, and gensim's KeyedVectors."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.parallel import spans
from wordvane.storage.keys import Key
from wordvane.vectors.lookup import LookupTable

PADDING_ROW, UNKNOWN_ROW = 0, 1
BLOCK_ROWS = 1024


@dataclass(frozen=True, eq=False)
class Embedding:
    """The weights of an embedding layer, whose row 0 is padding and row 1 any unknown word."""

    matrix: np.ndarray
    index: dict[Key, int]
    """The row of each key."""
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
    for span in spans(len(ordinary), BLOCK_ROWS):
        matrix[2:][span] = table.storage[ordinary[span]]
    if unknown_row >= 0:
        matrix[UNKNOWN_ROW] = table.storage[unknown_row]
    elif len(ordinary):
        matrix[UNKNOWN_ROW] = matrix[2:].mean(axis=0, dtype=np.float64)
    keys = [padding, unknown, *table.words.take(ordinary)]
    return Embedding(matrix, dict(zip(keys, range(len(keys)), strict=True)))


def to_keyed_vectors(table: LookupTable) -> Any:
    try:
        from gensim.models import KeyedVectors
    except ImportError as error:
        raise WordvaneError("this needs gensim; run: pip install gensim") from error
    keyed = KeyedVectors(table.dim)
    keyed.vectors, keyed.next_index = np.array(table.storage, order="C"), len(table)
    keyed.index_to_key, keyed.key_to_index = list(table.words), dict(table.words.key_to_id)
    if table.counts is not None:
        keyed.expandos["count"] = np.array(table.counts)
    return keyed


def keyed_vectors_content(source: Any) -> tuple[list[Any], np.ndarray, np.ndarray | None]:
    """The keys, matrix and counts of KeyedVectors, or of a gensim model."""
    keyed = getattr(source, "wv", source)
    if not hasattr(keyed, "index_to_key"):
        raise WordvaneError(f"expected gensim's KeyedVectors, found {type(source).__name__}")
    # gensim leaves None for a slot that it has reserved, or that held a repeated key.
    ids = [at for at, key in enumerate(keyed.index_to_key) if key is not None]
    stored = keyed.expandos.get("count")  # adding vectors does not lengthen it
    counts = None if stored is None else np.pad(stored, (0, len(keyed.vectors)))[ids]
    # After loading a file, gensim makes counts up: n, n - 1, ..., 1.
    if counts is not None and len(ids) > 2 and (np.diff(counts) == -1).all():
        counts = None
    return [keyed.index_to_key[at] for at in ids], keyed.vectors[ids], counts

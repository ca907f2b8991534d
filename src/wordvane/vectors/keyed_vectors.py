"""Passing vectors to and from gensim's KeyedVectors, in memory."""

from typing import Any

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.vectors.lookup import LookupTable


def to_keyed_vectors(table: LookupTable) -> Any:
    try:
        from gensim.models import KeyedVectors
    except ImportError as error:
        raise WordvaneError("this needs gensim; run: pip install gensim") from error
    keyed = KeyedVectors(table.dim)
    keyed.vectors, keyed.next_index = np.array(table.matrix, order="C"), len(table)
    keyed.index_to_key, keyed.key_to_index = list(table.words), dict(table.words.rows)
    if table.counts is not None:
        keyed.expandos["count"] = np.array(table.counts)
    return keyed


def keyed_vectors_content(source: Any) -> tuple[list[Any], np.ndarray, np.ndarray | None]:
    """The keys, matrix and counts of KeyedVectors, or of a gensim model."""
    keyed = getattr(source, "wv", source)
    if not hasattr(keyed, "index_to_key"):
        raise WordvaneError(f"expected gensim's KeyedVectors, found {type(source).__name__}")
    # gensim leaves None for a slot that it has reserved, or that held a repeated key.
    rows = [row for row, key in enumerate(keyed.index_to_key) if key is not None]
    stored = keyed.expandos.get("count")  # adding vectors does not lengthen it
    counts = None if stored is None else np.pad(stored, (0, len(keyed.vectors)))[rows]
    # After loading a file, gensim makes counts up: n, n - 1, ..., 1.
    if counts is not None and len(rows) > 2 and (np.diff(counts) == -1).all():
        counts = None
    return [keyed.index_to_key[row] for row in rows], keyed.vectors[rows], counts

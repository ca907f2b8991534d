"""Sentence vectors: the mean of the words' vectors, or its weighted form, SIF."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any, Literal, get_args

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.storage.keys import Key
from wordvane.storage.quantized import Matrix
from wordvane.text.sources.blocks import is_missing
from wordvane.text.tokenize.detection import chinese_unit
from wordvane.text.tokenize.tokenizer import Tokenizer
from wordvane.vectors.cosine import row_dots, unit
from wordvane.vectors.lookup import LookupTable

Weighting = Literal["mean", "sif"]

# The a of a / (a + p(w)) in Arora, Liang and Ma (2017).
SIF_SMOOTHING = 1e-3
COMMON_WORDS = 20_000
BLOCK_NUMBERS = 1 << 18
SAMPLE_WORDS = 500

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class SentenceVectors:
    """A vector for each text. A text without a known word gets zeros."""

    matrix: np.ndarray
    """A row for each text."""
    known: np.ndarray
    """How many of each text's tokens had a vector."""
    tokens: np.ndarray
    """How many tokens each text had."""
    composed: np.ndarray
    """How many of the `known` got their vector from subwords."""

    @property
    def coverage(self) -> np.ndarray:
        """The share of each text's tokens that had a vector."""
        return self.known / self.tokens.clip(1)  # type: ignore[no-any-return]


class _WordIds(dict[Key, int]):
    """Looks each distinct token up once."""

    def __init__(self, table: LookupTable) -> None:
        self._table = table

    def __missing__(self, token: Key) -> int:
        table = self._table
        word_id = table.find(table.key_for(token) if isinstance(token, str) else token)
        if word_id < 0 and table.tokenizer is None and isinstance(token, str):
            word_id = table.find(token.lower())  # another tool may have folded case
        self[token] = word_id
        return word_id

    def __contains__(self, token: Any) -> bool:
        return self[token] >= 0


class _IdsWithComposed(dict[Key, int]):
    """Numbers the words that subwords give a vector after those of the vocabulary."""

    def __init__(self, table: LookupTable, known: _WordIds) -> None:
        self._table, self._known = table, known
        self.vectors: list[np.ndarray] = []

    def __missing__(self, token: Key) -> int:
        word_id = self._known[token]
        if word_id < 0 and (vector := self._table._compose(token)) is not None:
            word_id = len(self._table) + len(self.vectors)
            self.vectors.append(vector)
        self[token] = word_id
        return word_id


def sentence_vectors(
    table: LookupTable, texts: Iterable[str | Iterable[Key]], weighting: Weighting
) -> SentenceVectors:
    if weighting not in get_args(Weighting):
        raise WordvaneError(f"weighting is {weighting!r}; it must be mean or sif")
    if isinstance(texts, Mapping) or hasattr(texts, "columns"):
        raise WordvaneError(
            f"a {type(texts).__name__} is no list of texts; give one of its columns"
        )
    found, tokenizer = _WordIds(table), table.tokenizer or _likely_tokenizer(table)

    def tokens_of(number: int, text: Any) -> Iterable[Key]:
        if isinstance(text, str):
            return tokenizer.tokenize(text, found)
        if is_missing(text):
            return ()
        if isinstance(text, bytes) or not isinstance(text, Iterable):
            raise WordvaneError(f"text {number} is {text!r:.40}; give a string or a list of tokens")
        return text

    numbered = _IdsWithComposed(table, found)
    lines = [
        list(map(numbered.__getitem__, tokens_of(number, text)))
        for number, text in enumerate([texts] if isinstance(texts, str) else texts)
    ]
    tokens = np.fromiter(map(len, lines), np.intp, len(lines))
    ids = np.fromiter(chain.from_iterable(lines), np.intp, tokens.sum())
    owners = np.repeat(np.arange(len(lines)), tokens)
    known, composed = (np.bincount(owners[ids >= n], minlength=len(lines)) for n in (0, len(table)))
    if empty := int((known == 0).sum()):
        log.warning(
            f"{empty:,} of {len(lines):,} texts have no known word; their vectors are zeros"
        )
    if weighting == "mean" or not len(table):
        weights = np.broadcast_to(np.float32(1), len(table))
        means = _means(*_rows(table, numbered.vectors, weights, ids[ids >= 0]), known)
        return SentenceVectors(means, known, tokens, composed)
    frequencies = _frequencies(table)
    weights = (SIF_SMOOTHING / (SIF_SMOOTHING + frequencies)).astype(np.float32)
    means = _means(*_rows(table, numbered.vectors, weights, ids[ids >= 0]), known)
    common = _common_direction(table, frequencies * weights)
    means -= np.outer(row_dots(means, common), common)
    return SentenceVectors(means, known, tokens, composed)


def _rows(
    table: LookupTable, composed: list[np.ndarray], weights: np.ndarray, ids: np.ndarray
) -> tuple[Matrix, np.ndarray, np.ndarray]:
    """A matrix with a row for each word in use, their weights, and the ids as its rows."""
    if table.subwords is None:
        return table.storage, weights, ids
    used, rows = np.unique(ids, return_inverse=True)
    stored = used[: len(used) - len(composed)]
    matrix = np.vstack([table._index.take(stored), *composed])
    return matrix, np.pad(weights[stored], (0, len(composed)), constant_values=1), rows


def _likely_tokenizer(table: LookupTable) -> Tokenizer:
    """For vectors that came without one: their keys are taken to be tokenised text."""
    sample = " ".join(map(str, table.words[:SAMPLE_WORDS]))
    return Tokenizer(revised=True, chinese_unit=chinese_unit(sample), parts_punctuation=True)


def _means(matrix: Matrix, weights: np.ndarray, ids: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Texts of one length go together, as a stack of products small enough for the cache."""
    means = np.zeros((len(sizes), matrix.shape[1]), np.float32)
    starts, most = np.cumsum(sizes) - sizes, BLOCK_NUMBERS // matrix.shape[1] + 1
    order = np.argsort(sizes)
    for texts in np.split(order, np.flatnonzero(np.diff(sizes[order], prepend=0)))[1:]:
        size = int(sizes[texts[0]])
        for some in np.array_split(texts, min(len(texts), len(texts) * size // most + 1)):
            for first in range(0, size, most):
                words = ids[starts[some, None] + np.arange(first, min(size, first + most))]
                means[some] += (weights[words][:, None] @ matrix[words])[:, 0] / size
    return means


def _frequencies(table: LookupTable) -> np.ndarray:
    """Each word's relative frequency. Without counts, Zipf's law gives it from the rank."""
    counts = 1 / np.arange(1, len(table) + 1) if table.counts is None else table.counts
    return counts / max(counts.sum(), 1)


def _common_direction(table: LookupTable, weights: np.ndarray) -> np.ndarray:
    """What all sentences share: the direction of the expected weighted word.

    It comes from the vocabulary, not the batch, so no text's vector depends on another text.
    """
    mean = weights[:COMMON_WORDS] @ table._index.take(np.arange(min(len(table), COMMON_WORDS)))
    return unit(mean).astype(np.float32)

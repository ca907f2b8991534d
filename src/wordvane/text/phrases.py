"""Learned phrases, and joining them in one sentence. Unlike collocations.py, it needs no Numba."""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from wordvane.storage.container import Record
from wordvane.storage.keys import Key, KeyTable

NO_WORDS: Container[Key] = ()


class Phrase(NamedTuple):
    """Some words that are joined into one token."""

    text: str
    """That token, such as `new_york`."""
    count: int  # type: ignore[assignment]
    """How often the words were seen together."""
    score: float
    words: tuple[Key, ...]


def npmi(together: Any, first: Any, last: Any, tokens: float) -> Any:
    """Normalised pointwise mutual information (Bouma 2009), from counts or arrays of them."""
    by_chance = first / tokens * last
    return np.clip(np.log(together / by_chance) / np.log(tokens / together), -1, 1)


def mikolov(together: Any, first: Any, last: Any, discount: int, scale: float) -> Any:
    """Equation 6 of Mikolov et al. 2013, times a scale."""
    return (together - discount) / first / last * scale


@dataclass(frozen=True, eq=False)
class Phrases:
    """The phrases of one pass: two words each, with any connector words between them.

    Phrase i is the `words` at `rows[offsets[i]:offsets[i + 1]]`. Phrases are told apart by their
    words, never by the joined token, so `a_b c` is not `a b_c`.
    """

    words: KeyTable
    rows: np.ndarray
    offsets: np.ndarray
    counts: np.ndarray
    scores: np.ndarray
    delimiter: str
    connectors: frozenset[Key]

    @classmethod
    def from_words(
        cls,
        phrases: Sequence[Sequence[Key]],
        counts: Iterable[int],
        scores: Iterable[float],
        delimiter: str = "_",
        connectors: Iterable[Key] = (),
    ) -> Self:
        rows: dict[Key, int] = {}
        flat = [rows.setdefault(word, len(rows)) for phrase in phrases for word in phrase]
        return cls(
            KeyTable.from_keys(rows),
            np.array(flat, np.int32),
            np.cumsum([0, *map(len, phrases)]),
            np.fromiter(counts, np.int64),
            np.fromiter(scores, np.float64),
            delimiter,
            frozenset(connectors),
        )

    def __len__(self) -> int:
        return len(self.counts)

    def __iter__(self) -> Iterator[Phrase]:
        columns = self.spellings.items(), self.counts.tolist(), self.scores.tolist()
        for (words, text), count, score in zip(*columns, strict=True):
            yield Phrase(text, count, score, words)

    @cached_property
    def spellings(self) -> dict[tuple[Key, ...], str]:
        """The token that each phrase's words become."""
        flat = list(map(self.words.keys.__getitem__, self.rows.tolist()))
        phrases = (tuple(flat[start:end]) for start, end in pairwise(self.offsets.tolist()))
        return {words: self.delimiter.join(map(str, words)) for words in phrases}

    def join(self, tokens: Iterable[Key]) -> list[Key]:
        """Joins phrases from left to right; a word belongs to one phrase at most."""
        return self._replace(tokens, self.spellings)

    def mark(self, tokens: Iterable[Key]) -> list[Key | Phrase]:
        """Like `join`, with a `Phrase` in place of each token that it would make."""
        return self._replace(tokens, self._by_words)

    @cached_property
    def _by_words(self) -> dict[tuple[Key, ...], Phrase]:
        return {phrase.words: phrase for phrase in self}

    def _replace(self, tokens: Iterable[Key], phrases: Mapping[tuple[Key, ...], Any]) -> list[Any]:
        joined: list[Any] = []
        connectors, last_words_of = self.connectors, self._last_words.get
        first, last_words = 0, NO_WORDS  # where a phrase may begin, and the words that would end it
        for token in tokens:
            if token in last_words and (words := (*joined[first:], token)) in phrases:
                joined[first:], last_words = [phrases[words]], NO_WORDS
                continue
            if token not in connectors:
                first, last_words = len(joined), last_words_of(token, NO_WORDS)
            joined.append(token)
        return joined

    @cached_property
    def _last_words(self) -> dict[Key, Container[Key]]:
        last_words: dict[Key, Any] = {}
        for first, *_, last in self.spellings:
            if last not in self.connectors:
                last_words.setdefault(first, set()).add(last)
        return last_words

    def to_record(self) -> Record:
        values = {"delimiter": self.delimiter, "connectors": sorted(self.connectors, key=repr)}
        arrays = {name: getattr(self, name) for name in ("rows", "offsets", "counts", "scores")}
        return Record("phrases", values, arrays, {"words": self.words.to_record()})

    @classmethod
    def from_record(cls, record: Record) -> Self:
        return cls(
            KeyTable.from_record(record.parts["words"]),
            **record.arrays,
            delimiter=record.values["delimiter"],
            connectors=frozenset(record.values["connectors"]),
        )

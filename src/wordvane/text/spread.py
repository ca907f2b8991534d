"""A corpus whose ids stay with the processes that read it. Only types and counts come together."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.storage.keys import KeyTable
from wordvane.text.corpus import Corpus
from wordvane.text.interning import Interner
from wordvane.text.locations import (
    STANDARD_INPUT,
    URL,
    Files,
    locations_of,
    saved_corpus,
)
from wordvane.text.shares import Share, divided, size_of
from wordvane.text.stream import Rewrite, rewritten

Result = TypeVar("Result")


class Readers(Protocol):
    """Processes that each hold a shard of a corpus. Lists have an item for each of them."""

    count: int
    threads: int

    def ask(self, question: Callable[[], Result]) -> Result:
        """Has one of them answer."""

    def read(self, readings: Sequence[Callable[[], Corpus]]) -> None:
        """Gives each its shard."""

    def change(self, change: Callable[[Corpus], Corpus]) -> None:
        """Replaces each shard by what a function makes of it."""

    def measure(self, measures: Sequence[Callable[[Corpus], Result]]) -> list[Result]:
        """Applies a function to each shard."""


class Shard(NamedTuple):
    length: int
    types: np.ndarray
    """Which type of the whole corpus each of its own is."""


@dataclass(frozen=True, eq=False, repr=False)
class SpreadCorpus(Corpus):
    """`ids` is empty. A change takes place in the readers, so only its result remains usable."""

    readers: Readers = field(kw_only=True)
    shards: tuple[Shard, ...] = field(kw_only=True)

    @classmethod
    def held_by(cls, readers: Readers) -> "SpreadCorpus":
        """Types are merged in the order of the shards, and so are numbered as by one reader."""
        outlines, types = readers.measure([_outline] * readers.count), Interner()
        shards = tuple(Shard(length, types.rows_of_keys(each.types)) for length, each in outlines)
        counts, skipped = np.zeros(len(types), np.int64), 0
        for shard, (_, outline) in zip(shards, outlines, strict=True):
            counts[shard.types] += outline.counts
            skipped += outline.skipped_rows
        ids, tokenizer = outline.ids, outline.tokenizer
        return cls(ids, types.keys(), counts, tokenizer, skipped, readers=readers, shards=shards)

    @property
    def length(self) -> int:
        return sum(shard.length for shard in self.shards)

    def ids_at(self, positions: np.ndarray) -> np.ndarray:
        ends = np.cumsum([shard.length for shard in self.shards])
        wanted = np.split(positions, positions.searchsorted(ends[:-1]))
        found = self.readers.measure(
            [
                partial(Corpus.ids_at, positions=some - (end - shard.length))
                for some, end, shard in zip(wanted, ends, self.shards, strict=True)
            ]
        )
        pairs = zip(self.shards, found, strict=True)
        return np.concatenate([np.append(shard.types, np.int32(-1))[ids] for shard, ids in pairs])

    def changed(self, change: Callable[[Corpus], Corpus]) -> Corpus:
        tokenizer = self.tokenizer
        self.readers.change(lambda shard: change(replace(shard, tokenizer=tokenizer)))
        new = self.held_by(self.readers)
        return replace(new, tokenizer=replace(new.tokenizer, function=tokenizer.function))

    def measured(self, measure: Callable[..., Result], *by_type: np.ndarray) -> list[Result]:
        own = ([array[shard.types] for array in by_type] for shard in self.shards)
        return self.readers.measure([partial(_measured, measure, arrays) for arrays in own])


@dataclass(frozen=True)
class SpreadSource:
    """Files that `read_corpus` is to leave to some readers, who alone need to see them."""

    files: Files
    readers: Readers

    def prepared(self) -> SpreadCorpus | None:
        """The corpus, if the source is a saved one."""
        if not (path := self.readers.ask(partial(saved_corpus, self.files))):
            return None
        count = self.readers.count
        self.readers.read([partial(_saved_shard, str(path), at, count) for at in range(count)])
        return SpreadCorpus.held_by(self.readers)

    def read(self, reading: Callable[[Share], Corpus]) -> SpreadCorpus:
        shares = self.readers.ask(partial(divided, self.files, self.readers.count))
        self.readers.read([partial(reading, share) for share in shares])
        return SpreadCorpus.held_by(self.readers)


def shared_files(source: Any) -> Files:
    """A source under names that mean the same to another process."""
    if not (locations := locations_of(source)) or STANDARD_INPUT in locations:
        what = "standard input" if locations else f"a {type(source).__name__}"
        raise WordvaneError(
            f"workers read their own shares of files, and the corpus is {what}; give files, or "
            'save it first: wordvane.prepare(corpus).save("corpus.wv"), or `wordvane prepare`'
        )
    names = [
        name if URL.fullmatch(name) or not name else os.path.abspath(os.path.expanduser(name))  # noqa: PTH100, PTH111
        for name in locations
    ]
    return Files(names, isinstance(source, Files) and source.plain)


def _outline(shard: Corpus) -> tuple[int, Corpus]:
    types = KeyTable(shard.types.data, shard.types.offsets)  # without its caches
    return shard.length, replace(shard, ids=shard.ids[:0], types=types)


def _measured(measure: Callable[..., Result], by_type: list[np.ndarray], shard: Corpus) -> Result:
    return measure(shard, *by_type)


def _saved_shard(path: str, reader: int, readers: int) -> Corpus:
    size_of(path)
    whole = Corpus.load(path)
    start, stop = (whole.sentence_end(whole.length * at // readers) for at in (reader, reader + 1))
    part = replace(
        whole, ids=whole.ids[start:stop], skipped_rows=0 if reader else whole.skipped_rows
    )
    return rewritten(part, Rewrite.one_to_one(np.arange(len(whole.types))), whole.types)

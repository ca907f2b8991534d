"""The counts of all words and all candidate phrases, for text that is added in batches."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Self

import numpy as np

from wordvane.storage.container import Record
from wordvane.storage.keys import Key, KeyTable
from wordvane.text.collocations import ID_BYTES, Candidates, count_candidates
from wordvane.text.corpus import Corpus
from wordvane.text.encode.intern import Interner
from wordvane.text.phrases import Phrases


@dataclass(frozen=True, eq=False)
class PhraseCounts:
    types: KeyTable
    counts: np.ndarray
    """The count of each type; 0 for connectors, and for words that were pruned."""
    candidates: Candidates

    @classmethod
    def of(cls, corpus: Corpus, connectors: Collection[Key], threads: int) -> Self:
        counts = corpus.counts.copy()
        counts[[row for row in map(corpus.types.find, connectors) if row >= 0]] = 0
        return cls(corpus.types, counts, count_candidates(corpus, connectors, 1, threads))

    @classmethod
    def of_joined(
        cls, counts: Mapping[Key, int], phrases: Iterable[tuple[Sequence[Key], int]]
    ) -> Self:
        """From gensim's `vocab`, and the words and count of each candidate phrase in it."""
        found = [
            (words, n) for words, n in phrases if counts.get(words[0]) and counts.get(words[-1])
        ]
        table = Phrases.from_words([words for words, _ in found], (n for _, n in found), ())
        own = np.array([counts.get(word, 0) for word in table.words], np.int64)
        return cls(table.words, own, Candidates(table.rows, table.offsets, table.counts))

    @classmethod
    def merged(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        types, table = Interner(), Interner()
        new_ids = [types.ids_of_keys(part.types) for part in parts]
        counts = np.zeros(len(types), np.int64)
        for new, part in zip(new_ids, parts, strict=True):
            counts[new] += part.counts
        found = [part.candidates for part in parts]
        rows = np.concatenate([new[each.rows] for new, each in zip(new_ids, found, strict=True)])
        offsets = np.concatenate([[0], *(np.diff(each.offsets) for each in found)]).cumsum()
        every = Candidates(rows, offsets, np.concatenate([each.counts for each in found]))
        same = table.ids_of_spans(
            rows.view(np.uint8), offsets[:-1] * ID_BYTES, offsets[1:] * ID_BYTES
        )
        examples, totals = np.zeros((2, len(table)), np.int64)
        examples[same] = np.arange(len(same))
        np.add.at(totals, same, every.counts)
        return cls(types.keys(), counts, every.take(examples)._replace(counts=totals))

    def __len__(self) -> int:
        """The distinct words and candidates."""
        return int(np.count_nonzero(self.counts)) + len(self.candidates.counts)

    def add_joined(self, counts: dict[Key, int], delimiter: str) -> dict[Key, int]:
        """Adds these counts to a `vocab` like gensim's, where a pair is a joined token."""
        found = self.candidates
        phrases = found.words(self.types, np.arange(len(found.counts)))
        keys = chain(self.types, (delimiter.join(map(str, words)) for words in phrases))
        for key, count in zip(
            keys, chain(self.counts.tolist(), found.counts.tolist()), strict=True
        ):
            if count:
                counts[key] = counts.get(key, 0) + count
        return counts

    def pruned(self, size: int) -> Self:
        """Keeps at most `size` of the most frequent words and candidates."""
        if len(self) <= size:
            return self
        every = np.concatenate([self.counts, self.candidates.counts])
        cutoff = np.partition(every, -size - 1)[-size - 1]
        kept = self.candidates.take(np.flatnonzero(self.candidates.counts > cutoff))
        return type(self)(
            self.types, np.where(self.counts > cutoff, self.counts, 0), kept
        ).compact()

    def compact(self) -> Self:
        """Drops the words that are no longer counted or part of a candidate."""
        used = self.counts > 0
        used[self.candidates.rows] = True
        rows = (np.cumsum(used, dtype=np.int32) - 1)[self.candidates.rows]
        types = self.types.take(np.flatnonzero(used))
        return type(self)(types, self.counts[used], self.candidates._replace(rows=rows))

    def to_record(self) -> Record:
        arrays = {"type_counts": self.counts, "types": self.types.data, **self.candidates._asdict()}
        return Record("tally", arrays=arrays)

    @classmethod
    def from_record(cls, record: Record) -> Self:
        candidates = Candidates(*map(record.arrays.__getitem__, Candidates._fields))
        stored = cls(KeyTable(record.arrays["types"]), record.arrays["type_counts"], candidates)
        return stored.compact()  # format 1 kept pruned words

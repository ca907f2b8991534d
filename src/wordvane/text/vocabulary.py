"""Which of a corpus's token types a model learns."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.settings.text import TextSettings
from wordvane.storage.container import Record
from wordvane.storage.keys import Key, KeyTable
from wordvane.text.corpus import Corpus
from wordvane.text.privacy import MAX_RARE_WORDS, NO_RARE_WORDS, RareWords
from wordvane.text.tokenize.wordlists import word_list


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """Words by falling count, and the counts of the commonest words that were left out."""

    words: KeyTable
    counts: np.ndarray
    min_count: int
    rare: RareWords
    format_1_rare_words: KeyTable | None = None
    """As a version-1 file lists them; never saved. Their order breaks ties in `extended`, which
    the checkpoint of an update from that file depends on."""

    def __len__(self) -> int:
        return len(self.words)

    def ids_of(self, corpus: Corpus) -> np.ndarray:
        """The id of each of the corpus's types, or -1, as int32."""
        return ids_in(self.words, corpus.types)

    def rare_count(self, key: Key) -> int:
        """How often a word that was left out was seen; 0 if it is not remembered."""
        return int(self.rare.counts_of(KeyTable.from_keys([key]))[0])

    def extended(
        self,
        corpus: Corpus,
        *,
        min_count: int | None = None,
        max_vocabulary: int | None = None,
        keep_words: Iterable[Key] = (),
    ) -> Self:
        """This vocabulary after more text. Old words keep their ids; new ones follow them."""
        min_count = min_count or self.min_count
        ids, counts = self.ids_of(corpus), self.counts.copy()
        counts[ids[ids >= 0]] += corpus.counts[ids >= 0]

        # Only words of the new text: any other would get a row and no training.
        unknown = np.flatnonzero((ids < 0) & (corpus.counts > 0))
        if self.format_1_rare_words is not None:
            listed_at = ids_in(self.format_1_rare_words, corpus.types.take(unknown))
            unknown = unknown[np.argsort(listed_at.view(np.uint32), kind="stable")]  # -1 goes last
        waiting = corpus.types.take(unknown)
        totals = corpus.counts[unknown] + self.rare.counts_of(waiting)
        ready = totals >= min_count
        ready[[at for at in map(waiting.find, keep_words) if at >= 0]] = True
        room = None if max_vocabulary is None else max(0, max_vocabulary - len(self))
        added = _commonest(totals, np.flatnonzero(ready), room)
        words, counts = self.words.joined(waiting.take(added)), np.append(counts, totals[added])
        totals[added] = 0
        return type(self)(words, counts, min_count, self.rare.updated(waiting, totals))

    def to_record(self) -> Record:
        values, rare = {"min_count": self.min_count, "salt": self.rare.salt}, self.rare
        arrays = {"counts": self.counts, "rare_hashes": rare.hashes, "rare_counts": rare.counts}
        return Record("vocabulary", values, arrays, {"words": self.words.to_record()})

    @classmethod
    def from_record(cls, record: Record) -> Self:
        values, arrays, parts = record.values, record.arrays, record.parts
        spelt = KeyTable.from_record(parts["rare_words"]) if "rare_words" in parts else None
        if spelt is not None:
            rare = NO_RARE_WORDS.updated(spelt, arrays["rare_counts"])
        else:
            rare = RareWords(values["salt"], arrays["rare_hashes"], arrays["rare_counts"])
        words = KeyTable.from_record(parts["words"])
        return cls(words, arrays["counts"], values["min_count"], rare, spelt)


def select_vocabulary(
    corpus: Corpus, settings: TextSettings, also: np.ndarray | None = None
) -> Vocabulary:
    """The words seen `min_count` times, at most `max_vocabulary`, with any `keep_words`.

    `also` marks more types that stay however rare they are.
    """
    counts, min_count, cap = corpus.counts, settings.min_count or 1, settings.max_vocabulary
    corpus.require_tokens()
    kept = _kept_types(corpus, settings)
    if also is not None:
        kept = np.union1d(kept, np.flatnonzero(also))
    if cap is not None and len(kept) > cap:
        raise WordvaneError(
            f"keep_words holds {len(kept):,} words of the corpus and max_vocabulary is {cap:,}; "
            "raise it or keep fewer"
        )
    frequent = counts >= min_count
    frequent[kept] = False
    others = _commonest(counts, np.flatnonzero(frequent), None if cap is None else cap - len(kept))
    chosen = _commonest(counts, np.sort(np.concatenate([kept, others])), None)
    if not len(chosen):
        workable = int(np.sort(counts)[-min(2, len(counts))])
        raise WordvaneError(
            f"no word reaches min_count {min_count:,}: the corpus has {corpus.tokens:,} tokens of "
            f"{len(counts):,} words, and the commonest is seen {int(counts.max()):,} times; "
            f"min_count {workable:,} would keep {int((counts >= workable).sum()):,}"
        )
    left_out = _commonest(counts, np.delete(np.arange(len(counts)), chosen), MAX_RARE_WORDS)
    rare = NO_RARE_WORDS.updated(corpus.types.take(left_out), counts[left_out])
    return Vocabulary(corpus.types.take(chosen), counts[chosen], min_count, rare)


def _kept_types(corpus: Corpus, settings: TextSettings) -> np.ndarray:
    spellings = corpus.tokenizer.spellings(word_list(settings.keep_words, settings.encoding))
    if not spellings:
        return np.empty(0, np.intp)
    return np.flatnonzero(ids_in(KeyTable.from_keys(spellings), corpus.types) >= 0)


def _commonest(counts: np.ndarray, ids: np.ndarray, limit: int | None) -> np.ndarray:
    """At most `limit` of some rising ids, by falling count; ties keep their order."""
    return ids[np.argsort(-counts[ids], kind="stable")[:limit]]


def ids_in(table: KeyTable, keys: KeyTable) -> np.ndarray:
    """The id of each key in a table, or -1, as int32."""
    from wordvane.text.encode.intern import Interner

    index, ids = Interner(len(table)), np.full(len(table) + 1, -1, np.int32)
    numbers = index.ids_of_keys(table)  # an empty key gets none
    ids[numbers[numbers >= 0]] = np.flatnonzero(numbers >= 0)
    return ids[index.ids_of_keys(keys, add=False)]  # type: ignore[no-any-return]


@dataclass(frozen=True)
class CorpusReport:
    """The size of a corpus, and how much of it a model learns from."""

    sentences: int
    tokens: int
    vocabulary: int
    """The number of words that the model keeps."""
    min_count: int
    rare_share: float
    """The share of tokens whose words are not in the vocabulary."""
    kept_share: float
    """The share of the other tokens that subsampling keeps in an epoch."""
    skipped_rows: int
    """The number of lines, cells and items that held no token."""
    tokenizer: str

    def __str__(self) -> str:
        read = f"{self.sentences:,} sentences, {self.tokens:,} tokens (tokenizer: {self.tokenizer})"
        if self.skipped_rows:
            read += f"; {self.skipped_rows:,} empty rows skipped"
        chosen = (
            f"{self.vocabulary:,} words in the vocabulary (min_count {self.min_count:,}); "
            f"{self.rare_share:.1%} of tokens dropped as rare"
        )
        if self.kept_share < 1:
            chosen += f"; subsampling keeps {self.kept_share:.1%}"
        return f"{read}\n{chosen}"


def corpus_report(
    corpus: Corpus, vocabulary: Vocabulary, kept_share: float = 1.0, ids: np.ndarray | None = None
) -> CorpusReport:
    """`ids` is `vocabulary.ids_of(corpus)`, if that is at hand."""
    ids = vocabulary.ids_of(corpus) if ids is None else ids
    rare_tokens = int(corpus.counts[ids < 0].sum())
    return CorpusReport(
        sentences=corpus.sentences,
        tokens=corpus.tokens,
        vocabulary=len(vocabulary),
        min_count=vocabulary.min_count,
        rare_share=rare_tokens / max(1, corpus.tokens),
        kept_share=float(kept_share),
        skipped_rows=corpus.skipped_rows,
        tokenizer=corpus.tokenizer.name,
    )

"""Learning phrases from the id stream, and joining them in it, in compiled code.

A candidate is a run of ids (a word, any connectors, a word), and its bytes are its hash key.
"""

import dataclasses
from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from wordvane.jit.compile import kernel
from wordvane.jit.memory import peek, poke
from wordvane.parallel import in_order
from wordvane.settings.text import ReadingSettings
from wordvane.storage.container import read_only
from wordvane.storage.keys import Key, KeyTable
from wordvane.text.corpus import Corpus
from wordvane.text.encode.id_stream import rewritten
from wordvane.text.encode.intern import Interner, enlarged
from wordvane.text.phrases import Phrases, mikolov, npmi
from wordvane.text.tokenize.wordlists import connector_list

DEFAULT_THRESHOLDS = {"npmi": 0.5, "mikolov": 100.0}
# What a type may be in a candidate, as bits.
FIRST, LAST, CONNECTOR = 1, 2, 4
ID_BYTES = 4
# Pairs are counted in partitions, by their first word, so that no table holds them all.
TOKENS_PER_PARTITION, MAX_PARTITIONS = 4_000_000, 64


class Candidates(NamedTuple):
    """Candidate i is the types `rows[offsets[i]:offsets[i + 1]]`, seen `counts[i]` times."""

    rows: np.ndarray
    offsets: np.ndarray
    counts: np.ndarray

    @property
    def first(self) -> np.ndarray:
        return self.rows[self.offsets[:-1]]  # type: ignore[no-any-return]

    @property
    def last(self) -> np.ndarray:
        return self.rows[self.offsets[1:] - 1]  # type: ignore[no-any-return]

    def take(self, chosen: np.ndarray) -> "Candidates":
        starts, lengths = self.offsets[chosen], np.diff(self.offsets)[chosen]
        ends = np.cumsum(lengths)
        rows = self.rows[np.repeat(starts + lengths - ends, lengths) + np.arange(lengths.sum())]
        return Candidates(rows, np.concatenate([[0], ends]), self.counts[chosen])

    def words(self, types: KeyTable, chosen: np.ndarray) -> list[tuple[Key, ...]]:
        rows, offsets, _ = self.take(chosen)
        distinct, inverse = np.unique(rows, return_inverse=True)
        flat = list(map(types.take(distinct).keys.__getitem__, inverse.tolist()))
        return [tuple(flat[start:end]) for start, end in pairwise(offsets.tolist())]


def learn_phrases(corpus: Corpus, settings: ReadingSettings) -> Corpus:
    """The corpus after `settings.phrases` passes; its tokenizer holds what each one found."""
    connectors = corpus.tokenizer.spellings(
        connector_list(settings.connector_words, settings.encoding)
    )
    threshold, min_count = settings.phrase_threshold, settings.phrase_min_count
    if threshold is None:
        threshold = DEFAULT_THRESHOLDS[settings.phrase_score]
    for _ in range(settings.phrases):
        found = count_candidates(corpus, connectors, min_count, settings.threads)
        total, together = float(corpus.tokens), found.counts
        counts = together, corpus.counts[found.first], corpus.counts[found.last]
        is_npmi = settings.phrase_score == "npmi"
        scores = npmi(*counts, total) if is_npmi else mikolov(*counts, min_count, total)
        chosen = np.flatnonzero(scores > threshold)
        chosen = chosen[np.lexsort((-together[chosen], -scores[chosen]))]
        words = found.words(corpus.types, chosen)
        has_letters = [_has_letters(each[0]) and _has_letters(each[-1]) for each in words]
        words = [each for each, kept in zip(words, has_letters, strict=True) if kept]
        chosen = chosen[np.array(has_letters, bool)]
        phrases = Phrases.from_words(
            words, together[chosen], scores[chosen], settings.phrase_delimiter, connectors
        )
        corpus = apply_phrases(corpus, phrases, settings.threads)
    return corpus


def count_candidates(
    corpus: Corpus, connectors: Iterable[Key], min_count: int, threads: int
) -> Candidates:
    """Every candidate seen `min_count` times, with its exact count."""
    roles = np.where(np.append(corpus.counts, 0) >= min_count, FIRST | LAST, 0).astype(np.uint8)
    roles[_type_ids(_interned(corpus.types), connectors)] = CONNECTOR
    partitions = min(1 + len(corpus.ids) // TOKENS_PER_PARTITION, MAX_PARTITIONS)

    def count(partition: int) -> tuple[np.ndarray, ...]:
        own_roles = roles & np.uint8(LAST | CONNECTOR)
        own_roles[partition::partitions] = roles[partition::partitions]
        table, counts = (
            Interner(min(len(corpus.ids), TOKENS_PER_PARTITION) // 8),
            np.zeros(0, np.int64),
        )
        for block in corpus.blocks():
            rows = table.ids_of_spans(block.view(np.uint8), *_candidate_spans(block, own_roles))
            counts = counts if len(table) <= len(counts) else enlarged(counts, 2 * len(table))
            np.add.at(counts, rows, 1)
        keys, counts = table.keys(), counts[: len(table)]
        frequent, sizes = counts >= min_count, np.diff(keys.offsets)
        # Not `keys.take`: these keys are no text, and may hold the byte that ends a key.
        wanted = np.repeat(frequent, sizes)
        wanted[keys.offsets[1:] - 1] = False
        return keys.data[wanted].view(np.int32), sizes[frequent] // ID_BYTES, counts[frequent]

    parts = in_order(count, range(partitions), min(threads, partitions))
    rows, lengths, counts = map(np.concatenate, zip(*parts, strict=True))
    return Candidates(rows, np.concatenate([[0], np.cumsum(lengths)]), counts)


def apply_phrases(corpus: Corpus, phrases: Phrases, threads: int) -> Corpus:
    """The corpus with its phrases joined, as `Phrases.join` would join each sentence."""
    tokenizer = dataclasses.replace(corpus.tokenizer, phrases=(*corpus.tokenizer.phrases, phrases))
    types = _interned(corpus.types)
    join = phrase_joiner(types, phrases)
    joined = rewritten(corpus, in_order(join, corpus.blocks(), threads), types.keys())
    return dataclasses.replace(joined, tokenizer=tokenizer)


def phrase_joiner(types: Interner, phrases: Phrases) -> Callable[[np.ndarray], np.ndarray]:
    """`Phrases.join` for blocks of ids. `types` gains the words and the phrases that it lacks."""
    rows = types.ids_of_keys(phrases.words)[phrases.rows]
    roles = np.zeros(len(types) + 1, np.uint8)
    roles[rows[phrases.offsets[:-1]]] |= FIRST
    roles[rows[phrases.offsets[1:] - 1]] |= LAST
    roles[_type_ids(types, phrases.connectors)] = CONNECTOR
    table, bounds = Interner(len(phrases)), phrases.offsets * ID_BYTES
    table.ids_of_spans(rows.view(np.uint8), bounds[:-1], bounds[1:])
    tokens = types.ids_of_keys(KeyTable.from_keys(phrases.spellings.values()))

    def join(block: np.ndarray) -> np.ndarray:
        starts, ends = _candidate_spans(block, roles)
        found = table.ids_of_spans(block.view(np.uint8), starts, ends, add=False)
        joined = np.empty(len(block), np.int32)
        return joined[: _join(read_only(block), starts, ends, found, tokens, joined)]

    return join


def _has_letters(word: Key) -> bool:
    return any(map(str.isalnum, str(word)))


def _interned(types: KeyTable) -> Interner:
    table = Interner(len(types))
    table.ids_of_keys(types)
    return table


def _type_ids(types: Interner, words: Iterable[Key]) -> np.ndarray:
    rows = types.ids_of_keys(KeyTable.from_keys(words), add=False)
    return rows[rows >= 0]


def _candidate_spans(ids: np.ndarray, roles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`roles` has one entry more than there are types: a last 0, for sentence ends."""
    starts, ends = np.empty((2, len(ids)), np.int64)
    spans = _find_candidates(roles.take(ids), starts, ends)
    return starts[:spans], ends[:spans]


@kernel
def _find_candidates(roles: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> int:
    """The span in bytes of each candidate whose words' roles allow it."""
    spans = first = first_role = 0
    for at in range(len(roles)):
        role = peek(roles, at)
        poke(starts, spans, first * ID_BYTES)
        poke(ends, spans, (at + 1) * ID_BYTES)
        spans += first_role & (role >> 1) & 1
        first = first if role == CONNECTOR else at
        first_role = first_role if role == CONNECTOR else role
    return spans


@kernel
def _join(
    ids: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    found: np.ndarray,
    tokens: np.ndarray,
    out: np.ndarray,
) -> int:
    """Copies ids, with one token for each phrase found that does not overlap the one before."""
    read = written = 0
    for span in range(len(found) + 1):
        last = span == len(found)
        if last or (peek(found, span) >= 0 and peek(starts, span) >= read * ID_BYTES):
            for at in range(read, len(ids) if last else peek(starts, span) // ID_BYTES):
                poke(out, written, peek(ids, at))
                written += 1
            if not last:
                poke(out, written, peek(tokens, peek(found, span)))
                read, written = peek(ends, span) // ID_BYTES, written + 1
    return written

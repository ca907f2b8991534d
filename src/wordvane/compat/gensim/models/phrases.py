"""Phrases and FrozenPhrases, with gensim's scores over wordvane's counts."""

import abc
import dataclasses
import functools
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain, islice
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from wordvane.compat.classic import TOKENIZER
from wordvane.compat.errors import (
    BadArgumentError,
    BadValueError,
    NotReadyError,
    raised_as,
    refuse_arguments,
)
from wordvane.compat.gensim.saving import SaveLoad, extras_of, with_extras
from wordvane.compat.gensim.sentences import SentenceReader, as_tokens, read_sentences
from wordvane.machine import usable_cores
from wordvane.storage.container import Record
from wordvane.storage.keys import Key, KeyTable
from wordvane.text import phrases
from wordvane.text.corpus import Corpus
from wordvane.text.phrases import Phrase
from wordvane.text.tokenize.wordlists import ENGLISH_CONNECTORS

if TYPE_CHECKING:
    from wordvane.compat.gensim.phrase_counts import PhraseCounts

ENGLISH_CONNECTOR_WORDS = frozenset(ENGLISH_CONNECTORS)
MAX_PARTS = 32  # a longer token, such as a line of underscores, is never taken for a phrase
Scorer = Callable[..., Any]


def original_scorer(
    worda_count: Any,
    wordb_count: Any,
    bigram_count: Any,
    len_vocab: int,
    min_count: int,
    corpus_word_count: int,
) -> Any:
    return phrases.mikolov(bigram_count, worda_count, wordb_count, min_count, len_vocab)


def npmi_scorer(
    worda_count: Any,
    wordb_count: Any,
    bigram_count: Any,
    len_vocab: int,
    min_count: int,
    corpus_word_count: int,
) -> Any:
    scores = phrases.npmi(bigram_count, worda_count, wordb_count, corpus_word_count)
    return np.where(bigram_count >= min_count, scores, -math.inf)[()]


SCORERS: dict[str, Scorer] = {"default": original_scorer, "npmi": npmi_scorer}


class _PhraseModel(SaveLoad):
    """What Phrases and FrozenPhrases share: applying the phrases, and saving the options."""

    min_count: int
    threshold: float
    delimiter: str
    scoring: Scorer | None
    """None after loading a model with a user's scorer, which a file cannot hold."""
    connector_words: frozenset[Key]
    _phrases: phrases.Phrases

    @abc.abstractmethod
    def _current_phrases(self) -> phrases.Phrases:
        """The phrases whose scores pass the threshold."""

    def __getitem__(self, sentence: Any) -> Any:
        """One sentence with its phrases joined; or, for many sentences, a lazy view of the same."""
        if isinstance(sentence, str):
            return self._current_phrases().join(sentence.split())
        if not isinstance(sentence, SentenceReader):
            items = iter(sentence)
            head = list(islice(items, 1))
            if not head or isinstance(head[0], str | int | np.integer):
                return self._current_phrases().join(chain(head, items))
            if items is sentence:
                sentence = chain(head, items)
        return TransformedCorpus(self, sentence)

    def analyze_sentence(self, sentence: Iterable[Key]) -> Iterator[tuple[Key, float | None]]:
        """Each token of the joined sentence, with its score if it is a phrase."""
        for token in self._current_phrases().mark(as_tokens(sentence)):
            yield (token.text, token.score) if isinstance(token, Phrase) else (token, None)

    def find_phrases(self, sentences: Iterable[Iterable[Key]]) -> dict[str, float]:
        """The phrases that joining these sentences uses, with their scores."""
        marked = chain.from_iterable(map(self._current_phrases().mark, map(as_tokens, sentences)))
        return {token.text: token.score for token in marked if isinstance(token, Phrase)}

    def _options(self) -> dict[str, Any]:
        return {
            name: getattr(self, name) for name in ("min_count", "threshold", "delimiter", "scoring")
        }

    def _record(self, kind: str, parts: dict[str, Record]) -> Record:
        name = next((name for name, scorer in SCORERS.items() if scorer is self.scoring), None)
        public = {key: value for key, value in vars(self).items() if key[0] != "_"}
        del public["connector_words"]  # the phrases hold them
        values = public | {"scoring": name}
        return with_extras(self._current_phrases().to_record(), Record(kind, values, parts=parts))

    @classmethod
    def _restored(cls, record: Record, extras: Record) -> Self:
        model = cls.__new__(cls)
        vars(model).update(extras.values, scoring=SCORERS.get(extras.values["scoring"]))
        model._phrases = phrases.Phrases.from_record(record)
        model.connector_words = model._phrases.connectors
        return model


class Phrases(_PhraseModel):
    """Counts words and pairs. Its options may be changed, and more text added, at any time."""

    _joined: dict[Key, int] | None = None
    """In place of `_batches`, the counts from gensim's file, where `a_b` is a word and a pair."""

    def __init__(
        self,
        sentences: Any = None,
        min_count: int = 5,
        threshold: float = 10.0,
        max_vocab_size: int = 40000000,
        delimiter: str = "_",
        progress_per: int = 10000,
        scoring: str | Scorer = "default",
        connector_words: Iterable[Key] = frozenset(),
        **unknown: Any,
    ) -> None:
        refuse_arguments("Phrases", unknown)
        if min_count <= 0:
            raise BadValueError(f"min_count is {min_count}; give 1 or more")
        if not (callable(scoring) or scoring in SCORERS):
            raise BadValueError(f"scoring is {scoring!r}; give 'default', 'npmi' or a function")
        if (scoring == "default" and threshold <= 0) or (scoring == "npmi" and abs(threshold) > 1):
            raise BadValueError(
                f"threshold is {threshold}; it must be above 0, or between -1 and 1 for npmi"
            )
        if not isinstance(delimiter, str):
            raise BadArgumentError(f"delimiter is {delimiter!r}; since gensim 4 it is a str")
        self.min_count, self.threshold, self.delimiter = min_count, threshold, delimiter
        self.scoring = SCORERS[scoring] if isinstance(scoring, str) else scoring
        self.connector_words = frozenset(connector_words)
        self.max_vocab_size, self.progress_per = max_vocab_size, progress_per
        self.corpus_word_count = 0
        self._batches: list[PhraseCounts] = []
        self._scored_with: dict[str, Any] | None = None
        self._vocab: dict[Key, int] | None = None
        self.add_vocab([] if sentences is None else sentences)

    def add_vocab(self, sentences: Any) -> None:
        from wordvane.compat.gensim.phrase_counts import PhraseCounts

        with raised_as(BadArgumentError):
            corpus = read_sentences(sentences, usable_cores())
        counted = PhraseCounts.of(corpus, self.connector_words, usable_cores())
        self.corpus_word_count += corpus.tokens
        self._scored_with = self._vocab = None
        if self._joined is not None:
            if len(counted.add_joined(self._joined, self.delimiter)) > self.max_vocab_size:
                self._joined = dict(Counter(self._joined).most_common(int(self.max_vocab_size)))
            return
        self._batches.append(counted)
        # Merging only once the new parts outweigh the first keeps the total time linear.
        first, *later = (len(part.candidates.counts) for part in self._batches)
        if len(later) > 1000 or sum(later) >= first:
            self._counts()

    @property
    def vocab(self) -> Mapping[Key, int]:
        """The count of every word and every candidate phrase, read-only."""
        if self._joined is not None:
            return MappingProxyType(self._joined)
        if self._vocab is None:
            self._vocab = self._counts().add_joined({}, self.delimiter)
        return MappingProxyType(self._vocab)

    def export_phrases(self) -> dict[str, float]:
        return {phrase.text: phrase.score for phrase in self._current_phrases()}

    def freeze(self) -> "FrozenPhrases":
        return FrozenPhrases(self)

    def __repr__(self) -> str:
        return (
            f"Phrases<{self._size()} vocab, min_count={self.min_count}, "
            f"threshold={self.threshold}, max_vocab_size={self.max_vocab_size}>"
        )

    def _size(self) -> int:
        return len(self._counts() if self._joined is None else self._joined)

    def _split_counts(self, joined: dict[Key, int]) -> "PhraseCounts":
        """The candidates in `_joined` that could pass the threshold."""
        from wordvane.compat.gensim.phrase_counts import PhraseCounts

        applies_min_count = self.scoring is npmi_scorer or (
            self.scoring is original_scorer and self.threshold >= 0
        )
        least, connectors = max(self.min_count if applies_min_count else 1, 1), self.connector_words
        splits = (
            (words, count)
            for text, count in joined.items()
            if count >= least and isinstance(text, str)
            for words in _segmentations(text, self.delimiter, connectors)
        )
        return PhraseCounts.of_joined(joined, splits)

    def _counts(self) -> "PhraseCounts":
        first = self._batches[0]
        self._batches = [first.merged(self._batches).pruned(int(self.max_vocab_size))]
        return self._batches[0]

    def _current_phrases(self) -> phrases.Phrases:
        if self._scored_with != (options := self._options()):
            self._phrases, self._scored_with = self._score(), options
        return self._phrases

    def _score(self) -> phrases.Phrases:
        if (scorer := self.scoring) is None:
            raise NotReadyError("a file cannot hold your scoring function; set .scoring again")
        counted = self._counts() if self._joined is None else self._split_counts(self._joined)
        found = counted.candidates
        fixed = {
            "len_vocab": self._size(),
            "min_count": self.min_count,
            "corpus_word_count": self.corpus_word_count,
        }
        counts = counted.counts[found.first], counted.counts[found.last], found.counts
        if scorer in SCORERS.values():
            scores = scorer(*counts, **fixed)
        else:
            rows = zip(*(column.tolist() for column in counts), strict=True)
            each = (
                scorer(worda_count=a, wordb_count=b, bigram_count=ab, **fixed) for a, b, ab in rows
            )
            scores = np.fromiter(each, np.float64, len(found.counts))
        chosen = np.flatnonzero(scores > self.threshold)
        words = found.words(counted.types, chosen)
        return phrases.Phrases.from_words(
            words, found.counts[chosen], scores[chosen], self.delimiter, self.connector_words
        )

    def _to_record(self) -> Record:
        if (joined := self._joined) is None:
            return self._record("Phrases", {"tally": self._counts().to_record()})
        counts = np.fromiter(joined.values(), np.int64, len(joined))
        arrays = {"joined": KeyTable.from_keys(joined).data, "joined_counts": counts}
        return self._record("Phrases", {"tally": Record("tally", arrays=arrays)})

    @classmethod
    def _from_joined_counts(
        cls, counts: dict[Key, int], connectors: frozenset[Key], options: Mapping[str, Any]
    ) -> Self:
        model = cls.__new__(cls)
        vars(model).update(options, connector_words=connectors, _joined=counts, _scored_with=None)
        return model

    @classmethod
    def _from_record(cls, record: Record, mapped: bool) -> Any:
        """Programs also open frozen phrases with `Phrases.load`."""
        if (extras := extras_of(record, "Phrases")) is None:
            return FrozenPhrases._from_record(record, mapped)
        from wordvane.compat.gensim.phrase_counts import PhraseCounts

        model = cls._restored(record, extras)
        if "joined" in (arrays := extras.parts["tally"].arrays):
            keys, counts = KeyTable(arrays["joined"]), arrays["joined_counts"].tolist()
            model._joined = dict(zip(keys, counts, strict=True))
        else:
            model._batches = [PhraseCounts.from_record(extras.parts["tally"])]
        model._scored_with, model._vocab = model._options(), None
        return model


class FrozenPhrases(_PhraseModel):
    """The phrases of a model as they are now, without the counts behind them."""

    _phrasegrams: "Phrasegrams | None" = None

    def __init__(self, phrases_model: Phrases) -> None:
        vars(self).update(phrases_model._options())
        self._phrases = phrases_model._current_phrases()
        self.connector_words = phrases_model.connector_words

    @property
    def phrasegrams(self) -> "Phrasegrams":
        """Each phrase's score. Edits to it, and to `threshold`, take effect at once."""
        if self._phrasegrams is None:
            self._phrasegrams = Phrasegrams({each.text: each.score for each in self._phrases})
        return self._phrasegrams

    @phrasegrams.setter
    def phrasegrams(self, scores: Mapping[str, float]) -> None:
        self._phrasegrams = Phrasegrams(scores)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_phrases": self._current_phrases()}  # without those that were removed

    def __repr__(self) -> str:
        options = f"min_count={self.min_count}, threshold={self.threshold}"
        return f"FrozenPhrases<{len(self.phrasegrams)} phrases, {options}>"

    def _current_phrases(self) -> phrases.Phrases:
        if self._phrasegrams is None and self._least_score > self.threshold:
            return self._phrases
        return self.phrasegrams.applied_to(self._phrases, self.threshold)

    @functools.cached_property
    def _least_score(self) -> float:
        return float(self._phrases.scores.min(initial=math.inf))

    def _to_record(self) -> Record:
        return self._record("FrozenPhrases", {})

    @classmethod
    def _from_scores(
        cls, scores: dict[str, float], connectors: frozenset[Key], options: Mapping[str, Any]
    ) -> Self:
        model = cls.__new__(cls)
        vars(model).update(options, connector_words=connectors)
        model._phrases = phrases.Phrases.from_words([], [], [], model.delimiter, connectors)
        model.phrasegrams = scores
        return model

    @classmethod
    def _from_record(cls, record: Record, mapped: bool) -> Self | None:
        extras = extras_of(record, "FrozenPhrases") or extras_of(record, "Phrases")
        return None if extras is None else cls._restored(record, extras)


Phraser = FrozenPhrases


class TransformedCorpus(SentenceReader):
    """A lazy view of sentences with their phrases joined."""

    def __init__(self, obj: _PhraseModel, corpus: Any) -> None:
        self.obj, self.corpus = obj, corpus

    def __iter__(self) -> Iterator[list[Key]]:
        return map(self.obj._current_phrases().join, map(as_tokens, self.corpus))

    def __len__(self) -> int:
        return len(self.corpus)

    def __getitem__(self, at: int | slice) -> Any:
        return self.obj[self.corpus[at]]

    def _read(self, threads: int) -> Corpus:
        from wordvane.text.collocations import apply_phrases

        joined = apply_phrases(
            read_sentences(self.corpus, threads), self.obj._current_phrases(), threads
        )
        return dataclasses.replace(joined, tokenizer=TOKENIZER)


def _invalidating(name: str) -> Callable[..., Any]:
    def edit(self: "Phrasegrams", /, *arguments: Any, **options: Any) -> Any:
        self._applied = None
        return getattr(dict, name)(self, *arguments, **options)

    return edit


class Phrasegrams(dict[str, float]):
    """Each phrase's score. An edit drops the cached phrases, so joining need not compare it."""

    _applied: tuple[float, phrases.Phrases] | None = None

    __setitem__, __delitem__, __ior__ = map(
        _invalidating, ["__setitem__", "__delitem__", "__ior__"]
    )
    pop, popitem, clear = map(_invalidating, ["pop", "popitem", "clear"])
    update, setdefault = map(_invalidating, ["update", "setdefault"])

    def applied_to(self, learned: phrases.Phrases, threshold: float) -> phrases.Phrases:
        """Those above the threshold. A phrase added by hand matches every split of its text."""
        if self._applied is None or self._applied[0] != threshold:
            self._applied = threshold, self._above(learned, threshold)
        return self._applied[1]

    def _above(self, learned: phrases.Phrases, threshold: float) -> phrases.Phrases:
        known: dict[str, list[Phrase]] = defaultdict(list)
        for phrase in learned:
            known[phrase.text].append(phrase)
        chosen = [
            phrase._replace(score=score)
            for text, score in self.items()
            if score > threshold
            for phrase in known.get(text) or _phrases_for(text, learned)
        ]
        words = [phrase.words for phrase in chosen]
        counts, scores = ([getattr(each, name) for each in chosen] for name in ("count", "score"))
        return phrases.Phrases.from_words(
            words, counts, scores, learned.delimiter, learned.connectors
        )


def _phrases_for(text: str, learned: phrases.Phrases) -> list[Phrase]:
    delimiter = learned.delimiter
    if not isinstance(text, str) or delimiter not in text:
        raise BadValueError(f"phrasegrams holds {text!r:.60}; join its words with {delimiter!r}")
    splits = _segmentations(text, delimiter, learned.connectors)
    return [Phrase(text, 0, 0.0, words) for words in splits]


def _segmentations(
    text: str, delimiter: str, connectors: frozenset[Key]
) -> Iterator[tuple[str, ...]]:
    """Each sequence of tokens that would join into `text`."""
    parts = text.split(delimiter) if delimiter else list(text)
    for start in range(1, len(parts) if len(parts) <= MAX_PARTS else 0):
        for end in range(start, len(parts)):
            yield delimiter.join(parts[:start]), *parts[start:end], delimiter.join(parts[end:])
            if parts[end] not in connectors:
                break

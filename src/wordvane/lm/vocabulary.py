"""The words of a language model, and how text becomes a stream of their rows."""

import dataclasses
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import repeat
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.lm.markers import MARKERS, UNKNOWN, UNKNOWN_IN_CAPITALS
from wordvane.settings.text import TextSettings
from wordvane.storage.container import Record
from wordvane.storage.keys import INTEGER_MARK, KEY_TYPES, Key, KeyTable
from wordvane.text.corpus import SENTENCE_END, Corpus
from wordvane.text.tokenize.segmentation import HAN
from wordvane.text.tokenize.tokenizer import Tokenizer
from wordvane.text.vocabulary import select_vocabulary

if TYPE_CHECKING:
    from wordvane.text.encode.intern import Interner

IDS_PER_STREAM = 1 << 15  # few enough that threads share even a short text

UNSPACED = f"[{HAN}\u2014-\u2026\u3001-\u30ff\uff01-\uff65]"  # with their punctuation

ScoreStream = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
Sentence = str | Iterable[Key]
"""Text, which the model's tokenizer cuts, or tokens, which are taken as they are."""


class Encoded(NamedTuple):
    stream: np.ndarray
    ends: np.ndarray
    """Where each sentence ends in the stream."""


@dataclasses.dataclass(frozen=True, eq=False)
class MarkedVocabulary:
    """`<unk>`, `<s>` and `</s>` in the first three rows, then the words."""

    words: KeyTable
    tokenizer: Tokenizer

    @classmethod
    def from_corpus(cls, corpus: Corpus, settings: TextSettings) -> Self:
        """The words that the settings keep, by falling count; the rest count as `<unk>`."""
        reserved = cls(KeyTable.from_keys([*MARKERS, UNKNOWN_IN_CAPITALS]), corpus.tokenizer)
        counts = np.where(reserved.find_all(corpus.types) < 0, corpus.counts, 0)
        if len(counts) and not counts.any():
            raise WordvaneError("the corpus has no words, only <s>, </s> and <unk>")
        words = select_vocabulary(dataclasses.replace(corpus, counts=counts), settings).words
        words = words.take(np.flatnonzero(reserved.find_all(words) < 0))
        return cls(after_markers(words), corpus.tokenizer)

    def __len__(self) -> int:
        return len(self.words)

    @cached_property
    def index(self) -> "Interner":
        """The hash table by which kernels look words up."""
        from wordvane.text.encode.intern import Interner

        index, bounds = Interner(len(self)), self.words.offsets
        if bounds[0] or bounds[-1] != len(self.words.data) or (np.diff(bounds) < 2).any():
            raise WordvaneError("the model's file is damaged: its words are out of place")
        index.rows_of_keys(self.words)
        return index

    def find_all(self, keys: KeyTable) -> np.ndarray:
        """The row of each key, or -1."""
        return self.index.rows_of_keys(keys, add=False)

    def tokens_of(self, sentence: Sentence) -> list[Key]:
        if isinstance(sentence, str):
            return self.tokenizer.tokenize(sentence, self.words.rows)
        if isinstance(sentence, bytes) or not isinstance(sentence, Iterable):
            raise WordvaneError(f"{sentence!r:.60} is no sentence; give text or a list of tokens")
        tokens = sentence.tolist() if isinstance(sentence, np.ndarray) else list(sentence)
        for token in tokens:
            if not isinstance(token, KEY_TYPES):
                raise WordvaneError(f"{token!r:.60} cannot be a token; tokens are text or integers")
        return [token for token in tokens if not isinstance(token, str) or token.strip()]

    def text_of(self, tokens: Iterable[Key]) -> str:
        """Tokens joined by blanks, except where the language is written without them."""
        text = " ".join(map(str, tokens))
        if self.tokenizer.name == "characters":
            return text.replace(" ", "")
        if self.tokenizer.name == "chinese" or self.tokenizer.chinese_unit:
            return re.sub(f"(?<={UNSPACED}) | (?={UNSPACED})", "", text)
        return text

    def rows_of(self, tokens: Iterable[Key]) -> list[int]:
        return list(map(self.words.rows.get, tokens, repeat(UNKNOWN)))

    def encode(self, sentences: Sequence[Any], *, bos: bool = True, eos: bool = True) -> Encoded:
        """The stream of some sentences, blank ones included."""
        from wordvane.lm.encoding import ids_at_once

        ids = ids_at_once(sentences, self)
        if ids is None:
            rows: list[int] = []
            for sentence in sentences:
                rows += self.rows_of(self.tokens_of(sentence))
                rows.append(SENTENCE_END)
            ids = np.array(rows, np.int32)
        return marked(ids, len(sentences), bos, eos)

    def stream_of(self, rows: list[int], *, bos: bool, eos: bool) -> np.ndarray:
        """The stream of one sentence whose rows are already known."""
        return marked(np.array([*rows, SENTENCE_END], np.int32), 1, bos, eos).stream

    def streams(self, corpus: Corpus) -> Iterator[np.ndarray]:
        """The corpus as streams of whole sentences, a block at a time."""
        rows = np.append(np.maximum(self.find_all(corpus.types), UNKNOWN), np.int32(SENTENCE_END))
        for block in corpus.blocks(IDS_PER_STREAM):
            yield marked(rows.take(block), len(block), True, True).stream

    def stream(self, corpus: Corpus) -> np.ndarray:
        """The whole corpus as one stream."""
        return np.concatenate([np.empty(0, np.int32), *self.streams(corpus)])

    def to_record(self) -> Record:
        parts = {"words": self.words.to_record(), "tokenizer": self.tokenizer.to_record()}
        return Record("marked-vocabulary", parts=parts)

    @classmethod
    def from_record(cls, record: Record) -> Self:
        words = KeyTable.from_record(record.parts["words"])
        if tuple(words[: len(MARKERS)]) != MARKERS:
            raise ValueError("its vocabulary lacks the sentence markers")
        return cls(words, Tokenizer.from_record(record.parts["tokenizer"]))


def after_markers(words: KeyTable) -> KeyTable:
    return KeyTable.from_keys(MARKERS).joined(words)


def marked(ids: np.ndarray, sentences: int, bos: bool, eos: bool) -> Encoded:
    """The stream of rows that have SENTENCE_END after each sentence."""
    from wordvane.lm.encoding import mark_sentences

    stream, ends = np.empty(2 * len(ids), np.int32), np.empty(sentences, np.int64)
    return Encoded(stream[: mark_sentences(ids, bool(bos), bool(eos), stream, ends)], ends)


def as_text(words: KeyTable) -> KeyTable:
    """The same rows, with each integer spelt out."""
    if INTEGER_MARK not in words.data.tobytes():
        return words
    spellings = [word.removeprefix(INTEGER_MARK) for word in words.encoded()]
    if len(set(spellings)) < len(spellings):
        raise WordvaneError(
            "the model holds a number both as an integer and as text, which ARPA and KenLM cannot "
            "tell apart; save it as .wv and score lists of tokens"
        )
    return KeyTable.from_encoded(spellings)

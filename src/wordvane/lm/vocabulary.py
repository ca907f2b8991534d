"""The words of a language model, and how text becomes a stream of their rows."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.lm.markers import MARKERS, UNKNOWN, UNKNOWN_IN_CAPITALS
from wordvane.settings.text import TextSettings
from wordvane.storage.container import Record
from wordvane.storage.keys import Key, KeyTable
from wordvane.text.corpus import SENTENCE_END, Corpus
from wordvane.text.tokenizer import Tokenizer
from wordvane.text.vocabulary import select_vocabulary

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
        words = select_vocabulary(dataclasses.replace(corpus, counts=counts), settings).words
        words = words.take(np.flatnonzero(reserved.find_all(words) < 0))
        data = np.concatenate([KeyTable.from_keys(MARKERS).data, words.data])
        return cls(KeyTable(data), corpus.tokenizer)

    def __len__(self) -> int:
        return len(self.words)

    @cached_property
    def index(self) -> tuple[np.ndarray, np.ndarray]:
        """The hash table and the words' bytes, by which kernels look words up."""
        from wordvane.lm.encoding import fill_table

        table = np.zeros(4 << len(self).bit_length(), np.int64)
        keys = read_only(self.words.data)
        fill_table(table, keys, read_only(self.words.offsets))
        return table, keys

    def find_all(self, keys: KeyTable) -> np.ndarray:
        """The row of each key, or -1."""
        from wordvane.lm.encoding import look_up_keys

        rows = np.empty(len(keys), np.int32)
        look_up_keys(*self.index, read_only(keys.data), read_only(keys.offsets), rows)
        return rows

    def tokens_of(self, sentence: Sentence) -> list[Key]:
        if isinstance(sentence, str):
            return self.tokenizer.tokenize(sentence)
        if isinstance(sentence, bytes) or not isinstance(sentence, Iterable):
            raise WordvaneError(f"{sentence!r:.60} is no sentence; give text or a list of tokens")
        tokens = sentence.tolist() if isinstance(sentence, np.ndarray) else list(sentence)
        for token in tokens:
            if not isinstance(token, str | int | np.integer):
                raise WordvaneError(f"{token!r:.60} cannot be a token; tokens are text or integers")
        return [token for token in tokens if not isinstance(token, str) or token.strip()]

    def rows_of(self, tokens: Iterable[Key]) -> list[int]:
        find = self.words.find
        return [row if (row := find(token)) > UNKNOWN else UNKNOWN for token in tokens]

    def encode(self, sentences: Sequence[Any], *, bos: bool = True, eos: bool = True) -> Encoded:
        """The stream of some sentences, blank ones included."""
        ids = self._split_at_once(sentences)
        if ids is None:
            rows: list[int] = []
            for sentence in sentences:
                rows += self.rows_of(self.tokens_of(sentence))
                rows.append(SENTENCE_END)
            ids = np.array(rows, np.int32)
        return _marked(ids, len(sentences), bos, eos)

    def streams(self, corpus: Corpus) -> Iterator[np.ndarray]:
        """The corpus as streams of whole sentences, a block at a time."""
        rows = np.append(np.maximum(self.find_all(corpus.types), UNKNOWN), np.int32(SENTENCE_END))
        for block in corpus.blocks():
            yield _marked(rows.take(block), len(block), True, True).stream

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

    def _split_at_once(self, sentences: Sequence[Any]) -> np.ndarray | None:
        """The ids of texts that need only be cut at blanks, with no Python object for a word."""
        from wordvane.lm.encoding import split_lines

        try:
            text = "\n".join(sentences)
        except TypeError:  # lists of tokens
            return None
        if text.count("\n") != len(sentences) - 1:
            text = "\n".join([sentence.replace("\n", " ") for sentence in sentences])
        if not sentences or (spaced := self.tokenizer.spaced(text)) is None:
            return None
        encoded = spaced.encode("utf-8", "surrogatepass")
        ids = np.empty(len(encoded) + 2, np.int32)
        return ids[: split_lines(*self.index, encoded, ids)]


def read_only(array: np.ndarray) -> np.ndarray:
    """A view of the kind that a mapped file gives, so that one compiled kernel serves both."""
    view = array.view()
    view.flags.writeable = False
    return view


def _marked(ids: np.ndarray, sentences: int, bos: bool, eos: bool) -> Encoded:
    from wordvane.lm.encoding import mark_sentences

    stream, ends = np.empty(2 * len(ids), np.int32), np.empty(sentences, np.int64)
    return Encoded(stream[: mark_sentences(ids, bool(bos), bool(eos), stream, ends)], ends)

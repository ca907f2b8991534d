"""The words of a language model, and how text becomes a stream of their ids."""

import dataclasses
import logging
import re
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.lm.markers import END, MARKERS, UNKNOWN, UNKNOWN_IN_CAPITALS
from wordvane.lm.word_lists import closed_vocabulary
from wordvane.settings.language_model import LanguageModelSettings
from wordvane.storage.container import Record
from wordvane.storage.keys import INTEGER_MARK, KEY_TYPES, TERMINATOR, Key, KeyTable
from wordvane.text.corpus import SENTENCE_END, Corpus
from wordvane.text.privacy import trimmed
from wordvane.text.tokenize.segmentation import WORD_START
from wordvane.text.tokenize.tokenizer import Tokenizer, as_given
from wordvane.text.tokenize.unspaced import HAN
from wordvane.text.vocabulary import select_vocabulary

if TYPE_CHECKING:
    from wordvane.lm.encoding import Spans
    from wordvane.text.encode.intern import Interner

IDS_PER_STREAM = 1 << 15  # few enough that threads share even a short text

# Chinese, Japanese, Thai, Lao, Burmese and Khmer, with their punctuation.
UNSPACED = f"[{HAN}\u0e01-\u0eff\u1000-\u109f\u1780-\u17ff\u2014-\u2026\u3001-\u30ff\uff01-\uff65]"

ScoreStream = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
Sentence = str | Iterable[Key]
"""Text, which the model's tokenizer splits, or tokens, which are taken as they are."""

log = logging.getLogger(__name__)


class Encoded(NamedTuple):
    stream: np.ndarray
    ends: np.ndarray
    """Where each sentence ends in the stream."""


@dataclasses.dataclass(frozen=True, eq=False)
class MarkedVocabulary:
    """`<unk>`, `<s>` and `</s>` with the first three ids, then the words."""

    words: KeyTable
    tokenizer: Tokenizer

    @classmethod
    def from_corpus(cls, corpus: Corpus, settings: LanguageModelSettings) -> Self:
        """The words that the settings keep, by falling count; the rest count as `<unk>`."""
        reserved = cls(KeyTable.from_keys([*MARKERS, UNKNOWN_IN_CAPITALS]), corpus.tokenizer)
        counts = np.where(reserved.find_all(corpus.types) < 0, corpus.counts, 0)
        if len(counts) and not counts.any():
            raise WordvaneError("the corpus has no words, only <s>, </s> and <unk>")
        corpus = dataclasses.replace(corpus, counts=counts)
        if settings.vocabulary is None:
            words = select_vocabulary(corpus, settings).words
        else:
            words = closed_vocabulary(corpus, settings)
        words = words.take(np.flatnonzero(reserved.find_all(words) < 0))
        # Trimmed now, so that saving changes no score.
        return cls(after_markers(words), trimmed(corpus.tokenizer, words))

    def __len__(self) -> int:
        return len(self.words)

    @cached_property
    def index(self) -> "Interner":
        """The hash table by which kernels look words up."""
        bounds = self.words.offsets
        if bounds[0] or bounds[-1] != len(self.words.data) or (np.diff(bounds) < 2).any():
            raise WordvaneError("the model's file is damaged: its words are out of place")
        return _index(self.words)

    @cached_property
    def text_index(self) -> "Interner":
        """The same for tokens of text, in which digits may spell an integer id."""
        if not self.words.has_integers:
            return self.index
        known = self.words.key_to_id
        return _index(KeyTable.from_keys(w if str(w) in known else str(w) for w in self.words))

    def find_all(self, keys: KeyTable) -> np.ndarray:
        """The id of each key, or -1. Like `ids_of`, it takes an integer for its digits."""
        ids = self.index.ids_of_keys(keys, add=False)
        if ids.min(initial=0) < 0 and keys.has_integers:
            ids = np.where(ids < 0, self.index.ids_of_keys(_as_digits(keys), add=False), ids)
        return ids

    def ids_of(self, tokens: Iterable[Key]) -> list[int]:
        """An unknown integer stands for its digits, which are all that an ARPA file can hold."""
        find = self.words.key_to_id.get
        return [find(token) or find(str(token), UNKNOWN) for token in tokens]

    def completions(self, prefix: str) -> np.ndarray:
        """The ids of the words that start with a prefix, as it is or as the model spells it."""
        if not isinstance(prefix, str):
            raise WordvaneError(f"prefix is {prefix!r:.40}; give the start of a word, as text")
        if len(prefix.split()) > 1 and not self.tokenizer.phrases:
            raise WordvaneError(f"prefix is {prefix!r:.40}; put its whole words in the history")
        matches = np.zeros(len(self.words), bool)
        for spelling in {prefix.strip(), str(self.tokenizer.normalize(prefix))}:
            matches[self.words.starting_with(spelling)] = True
        matches[: len(MARKERS)] = False
        return np.flatnonzero(matches)

    def tokens_of(self, sentence: Sentence, known: Container[Key] | None = None) -> list[Key]:
        """The tokens of a line, with `</s>` between its sentences. `known` holds the words."""
        known = self.words.key_to_id if known is None else known
        if isinstance(sentence, str):
            if not self.tokenizer.split_sentences:
                return self.tokenizer.tokenize(sentence, known)
            tokens, *others = self.tokenizer.sentences(sentence, known) or [[]]
            for more in others:
                tokens += MARKERS[END], *more
            return tokens
        if isinstance(sentence, bytes) or not isinstance(sentence, Iterable):
            raise WordvaneError(f"{sentence!r:.60} is no sentence; give text or a list of tokens")
        tokens = sentence.tolist() if isinstance(sentence, np.ndarray) else list(sentence)
        for token in () if set(map(type, tokens)) <= {str, int} else tokens:
            if not isinstance(token, KEY_TYPES):
                raise WordvaneError(f"{token!r:.60} cannot be a token; tokens are text or integers")
        return as_given(tokens, known)

    def text_of(self, tokens: Iterable[Key]) -> str:
        """Tokens joined by spaces, except where the language is written without them."""
        text = " ".join(map(str, tokens))
        if self.tokenizer.name in ("characters", "sentencepiece"):
            return text.replace(" ", "").replace(WORD_START, " ").removeprefix(" ")
        if self.tokenizer.name in ("chinese", "icu") or self.tokenizer.chinese_unit:
            return re.sub(f"(?<={UNSPACED}) | (?={UNSPACED})", "", text)
        return text

    def encode(self, sentences: Sequence[Any], *, bos: bool = True, eos: bool = True) -> Encoded:
        """The stream of some sentences, empty ones included."""
        if (text := self.separated(sentences)) is None:
            flat: list[int] = []
            for sentence in sentences:
                flat += self.ids_of(self.tokens_of(sentence))
                flat.append(SENTENCE_END)
            return marked(np.array(flat, np.int32), len(sentences), bos, eos)
        spans = self.spans(text)
        ids = spans.ids
        if raw := self.raw_candidates(spans):
            ends, pieces, done = np.flatnonzero(ids == SENTENCE_END), list[np.ndarray](), 0
            for at in raw:
                own = np.array(self.ids_of(self.tokens_of(sentences[at])), np.int32)
                pieces += ids[done : ends[at - 1] + 1 if at else 0], own
                done = ends[at]
            ids = np.concatenate([*pieces, ids[done:]])
        return marked(ids, len(sentences), bos, eos)

    def separated(self, sentences: Sequence[Any]) -> str | None:
        """A line of tokens for each text, if the tokenizer can make them all at once."""
        tokenizer = self.tokenizer
        if not sentences or not (tokenizer.only_separates or tokenizer.only_separates_sentences):
            return None
        try:
            text = "\n".join(sentences)
        except TypeError:  # lists of tokens
            return None
        if tokenizer.split_sentences:
            return "\n".join(tokenizer.separate_sentences(sentences, f" {MARKERS[END]} "))
        if text.count("\n") >= len(sentences):
            text = "\n".join(sentences := [sentence.replace("\n", " ") for sentence in sentences])
        if tokenizer.name == "whitespace" and not tokenizer.keep_case and not text.isascii():
            return "\n".join(map(tokenizer.separate, sentences))  # ASCII lines fold far faster
        return tokenizer.separate(text)

    def spans(self, text: str) -> "Spans":
        from wordvane.lm.encoding import Spans

        return Spans.of(text, self.text_index, self.tokenizer)

    def raw_candidates(self, spans: "Spans") -> list[int]:
        """The lines of a separated text that may be raw, and must go through `tokens_of`."""
        if not self.tokenizer.resplits:
            return []
        places, is_sign = self.signs_of_raw_text(spans)
        ends = np.flatnonzero(spans.ids == SENTENCE_END)
        return self.tokenizer.raw_candidates(places, is_sign, ends).tolist()  # type: ignore[no-any-return]

    def signs_of_raw_text(self, spans: "Spans") -> tuple[np.ndarray, np.ndarray]:
        """The places of the unknown tokens that may be signs, and which of them are."""
        doubtful, which = spans.distinct(places := spans.doubtful())
        spellings: list[Any] = doubtful.keys
        return places, self.tokenizer.are_signs_of_raw_text(spellings, self.words)[which]

    def stream_of(self, ids: list[int], *, bos: bool, eos: bool) -> np.ndarray:
        """The stream of one sentence whose word ids are already known."""
        return marked(np.array([*ids, SENTENCE_END], np.int32), 1, bos, eos).stream

    def streams(self, corpus: Corpus, size: int = IDS_PER_STREAM) -> Iterator[np.ndarray]:
        """The corpus as streams of whole sentences, a block at a time."""
        ids = np.append(np.maximum(self.find_all(corpus.types), UNKNOWN), np.int32(SENTENCE_END))
        for block in corpus.blocks(size):
            yield marked(ids.take(block), len(block), True, True).stream

    def stream(self, corpus: Corpus) -> np.ndarray:
        """The whole corpus as one stream."""
        return np.concatenate([np.empty(0, np.int32), *self.streams(corpus)])

    def to_record(self) -> Record:
        tokenizer = trimmed(self.tokenizer, self.words)
        parts = {"words": self.words.to_record(), "tokenizer": tokenizer.to_record()}
        return Record("marked-vocabulary", parts=parts)

    @classmethod
    def from_record(cls, record: Record) -> Self:
        words = KeyTable.from_record(record.parts["words"])
        if tuple(words[: len(MARKERS)]) != MARKERS:
            raise ValueError("its vocabulary lacks the sentence markers")
        return cls(words, Tokenizer.from_record(record.parts["tokenizer"]))


def after_markers(words: KeyTable) -> KeyTable:
    return KeyTable.from_keys(MARKERS).joined(words)


def warn_of_escapes(name: str, words: KeyTable) -> None:
    """ARPA and KenLM files name no encoding, so bytes that are not UTF-8 are kept as escapes."""
    if count := len(re.findall(rb"\\x[89a-f][0-9a-f][^%b]*" % TERMINATOR, words.data.data)):
        log.warning(
            f"{name}: {count:,} of its {len(words):,} words are not UTF-8, so text will not match "
            "them; if the model has another encoding, convert its ARPA file with iconv."
        )


def marked(ids: np.ndarray, sentences: int, bos: bool, eos: bool) -> Encoded:
    """The stream of word ids that have SENTENCE_END after each sentence."""
    from wordvane.lm.encoding import mark_sentences

    stream, ends = np.empty(2 * len(ids), np.int32), np.empty(sentences, np.int64)
    return Encoded(stream[: mark_sentences(ids, bool(bos), bool(eos), stream, ends)], ends)


def as_text(words: KeyTable) -> KeyTable:
    """The same words, with each integer spelt in digits."""
    if not words.has_integers:
        return words
    if len((spelt := _as_digits(words)).key_to_id) < len(words):
        raise WordvaneError(
            "the model holds a number both as an integer and as text, which ARPA and KenLM cannot "
            "tell apart; save it as .wv and score lists of tokens"
        )
    return spelt


def _as_digits(words: KeyTable) -> KeyTable:
    return KeyTable(words.data[words.data != INTEGER_MARK[0]])


def _index(words: KeyTable) -> "Interner":
    from wordvane.text.encode.intern import Interner

    index = Interner(len(words))
    index.ids_of_keys(words)
    return index

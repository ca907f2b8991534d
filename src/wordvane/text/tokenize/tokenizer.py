"""How a model's text was cut, so that queries can be cut to match."""

import dataclasses
import pickle
import re
from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import filterfalse
from typing import Any, Self

from wordvane.errors import WordvaneError
from wordvane.storage.container import Record
from wordvane.storage.keys import Key
from wordvane.text.phrases import Phrases
from wordvane.text.tokenize.segmentation import (
    TOKENS,
    Segmenter,
    any_mark,
    is_raw_chinese,
    is_raw_prose,
    part_punctuation,
    signs_of_raw_chinese,
    split_han,
)

WORD_SETS = ("stop_words", "user_words", "cased_words")
LONGEST_WORD = 4  # in Han characters; a longer run in a query may be unsegmented


@dataclass(frozen=True)
class Tokenizer:
    """The rules that turned text into a model's tokens."""

    name: str = "whitespace"
    """`whitespace`, `words`, `chinese`, `characters`, or `custom` for the user's function."""
    keep_case: bool = True
    keep_punctuation: bool = True
    split_sentences: bool = False
    stop_words: frozenset[Key] = frozenset()
    user_words: frozenset[str] = frozenset()
    cased_words: frozenset[str] = frozenset()
    """The tokens, such as `N`, that keep their capitals in otherwise lower-case text."""
    chinese_unit: str | None = None
    """For Chinese that came segmented, how to cut raw queries: `chinese` or `characters`."""
    chinese_punctuation: bool = True
    """Whether that text had punctuation."""
    parts_punctuation: bool = False
    """For text that came tokenised, whether to part punctuation from the words of raw queries."""
    phrases: tuple[Phrases, ...] = ()
    function: Callable[[str], Iterable[Key]] | None = None

    def tokenize(self, text: str, known: Container[Key] | None = None) -> list[Key]:
        """Cuts a query or a sentence as the training text was cut.

        `known` is the model's words, into which the unknown tokens of raw text are split.
        """
        tokens: Any
        if self.name == "custom":
            tokens = [token for token in self.call(text) if str(token).strip()]
        elif known is None or not self.looks_raw(text):
            tokens = self._cut(text, chinese=known is None).split()
        else:
            tokens = self._cut(text, chinese=False).split()
            unknown = list(filterfalse(known.__contains__, tokens))
            if self.signs_of_raw_text(unknown, known) or len(unknown) == len(tokens) == 1:
                tokens = self.resplit(self._cut(text, chinese=True).split(), known)
        return self.finish(tokens) if self._has_more_steps else tokens

    def looks_raw(self, text: str) -> bool:
        """Whether a sentence is raw although the training text came tokenised."""
        if self.chinese_unit is not None and not text.isascii() and _is_raw_chinese_line(text):
            return True
        return self.parts_punctuation and is_raw_prose(text.replace("\n", " "))

    def signs_of_raw_text(self, unknown: Sequence[str], known: Container[Key]) -> set[str]:
        """Those of some unknown tokens that are cause to split a text further if it looks raw."""
        signs = filter(signs_of_raw_chinese(LONGEST_WORD), unknown) if self.chinese_unit else ()
        marked = filter(any_mark, unknown if self.parts_punctuation else ())
        return {*signs, *(token for token in marked if self.resplit([token], known) != [token])}

    def resplit(self, tokens: Iterable[str], known: Container[Key]) -> list[str]:
        """Splits unknown tokens where the training text's own tokenizer most likely would have."""

        def is_known(word: str) -> bool:
            if word in known:
                return True
            if not self._has_more_steps:
                return False
            return self.drops(word) or any(word in phrases.words for phrases in self.phrases)

        words: list[str] = []
        for token in tokens:
            if token in known:
                words.append(token)
                continue
            for part in part_punctuation(token, is_known) if self.parts_punctuation else [token]:
                words += split_han(part, is_known) if self.chinese_unit else [part]
        return words

    def spaced(self, text: str) -> str | None:
        """A text whose lines `str.split` cuts into what `tokenize` makes of the lines of `text`.

        None where tokens need more than cutting: a function, stop words or phrases.
        A text that `looks_raw` and has unknown words must still go through `tokenize`.
        """
        needs_more = self._has_more_steps or self.name == "custom"
        return None if needs_more else self._cut(text, chinese=False)

    def finish(self, tokens: Iterable[Key]) -> list[Key]:
        """What is done to tokens however they were cut: drops stop words and joins phrases."""
        kept = [token for token in tokens if not self.drops(token)]
        for phrases in self.phrases:
            kept = phrases.join(kept)
        return kept

    def normalize(self, word: Key) -> Key:
        """One word as the vocabulary would spell it: `New York` may be `new_york`."""
        if not isinstance(word, str):
            return word
        words = self.fold(word).split()
        return (self.phrases[-1].delimiter if self.phrases else " ").join(words)

    def spellings(self, words: Iterable[Key]) -> frozenset[Key]:
        """Some words as given and as the vocabulary would spell them."""
        return frozenset(spelling for word in words for spelling in (word, self.normalize(word)))

    def fold(self, text: str) -> str:
        """Text in the case and the form of the training text."""
        if self.cutter:
            return self.cutter.fold(text)
        if self.keep_case or (lowered := text.lower()) == text:
            return text
        if not self.cased_words:
            return lowered
        plain = text  # a quick look for the usual case, in which nothing else has capitals
        for word, lowered_word in self._cased_pairs:
            plain = plain.replace(word, lowered_word)
        if plain == lowered:
            return text
        parts = self._around_cased_words(text)
        parts[::2] = map(str.lower, parts[::2])
        return "".join(parts)

    def drops(self, token: Key) -> bool:
        if token in self.stop_words:
            return True
        return self.drops_punctuation and not any(map(str.isalnum, str(token)))

    def call(self, text: str) -> list[Key]:
        """The tokens that the user's function gives."""
        if self.function is None:
            raise WordvaneError(
                "this model's text was cut by a function, which a file cannot hold; "
                "call that function yourself and give lists of tokens"
            )
        tokens = self.function(text)
        if isinstance(tokens, str | bytes) or not isinstance(tokens, Iterable):
            raise WordvaneError(f"the tokenizer returned {tokens!r:.40}; it must return tokens")
        return list(tokens)

    @cached_property
    def cutter(self) -> Segmenter | None:
        """What cuts raw text, unless blanks or a function do."""
        if self.name not in TOKENS:
            return None
        return Segmenter(self.name, self.keep_case, self.keep_punctuation, self.user_words)

    @cached_property
    def chinese_cutter(self) -> Segmenter | None:
        """What cuts raw Chinese for a model of segmented Chinese, changing no character."""
        if self.chinese_unit is None:
            return None
        punctuation, terms = self.chinese_punctuation, self.user_words
        return Segmenter(self.chinese_unit, True, punctuation, terms, normalize=False)

    @cached_property
    def drops_punctuation(self) -> bool:
        """Whether punctuation must go from tokens that no cutter has seen."""
        return not self.keep_punctuation and self.cutter is None

    def to_record(self) -> Record:
        values = self._fields()
        del values["phrases"], values["function"]
        values |= {name: sorted(values[name], key=repr) for name in WORD_SETS}
        parts = {f"phrases{at}": each.to_record() for at, each in enumerate(self.phrases)}
        return Record("tokenizer", values, parts=parts)

    @classmethod
    def from_record(cls, record: Record) -> Self:
        values: dict[str, Any] = record.values | {
            name: frozenset(record.values.get(name, ())) for name in WORD_SETS
        }
        passes = (record.parts[f"phrases{at}"] for at in range(len(record.parts)))
        return cls(**values, phrases=tuple(map(Phrases.from_record, passes)))

    def __getstate__(self) -> dict[str, Any]:
        """A function that cannot be pickled is left behind, as it is when a model is saved."""
        try:
            pickle.dumps(self.function)
        except (pickle.PicklingError, AttributeError, TypeError):
            return self._fields() | {"function": None}
        return self._fields()

    @cached_property
    def _has_more_steps(self) -> bool:
        return bool(self.stop_words or self.phrases or self.drops_punctuation)

    @cached_property
    def _cased_pairs(self) -> list[tuple[str, str]]:
        # Twice, since words that follow each other share the blank between them.
        return [(f" {word} ", f" {word.lower()} ") for word in self.cased_words] * 2

    @cached_property
    def _around_cased_words(self) -> Callable[[str], list[str]]:
        # Each word comes before the look behind it, so that `re` can skip to its first letter.
        words = map(re.escape, sorted(self.cased_words))
        choices = "|".join(rf"{word}(?<!\S{word})" for word in words)
        return re.compile(rf"({choices})(?!\S)").split

    def _cut(self, text: str, *, chinese: bool) -> str:
        if self.cutter:
            return self.cutter.cut(text)
        if not text.isascii():
            text = text.replace("\ufeff", " ")
            if chinese and self.chinese_cutter and _is_raw_chinese_line(text):
                text = self.chinese_cutter.cut(text)
        return text if self.keep_case else self.fold(text)

    def _fields(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}


def _is_raw_chinese_line(line: str) -> bool:
    return is_raw_chinese(line.replace("\n", " "), longest_word=LONGEST_WORD, shortest_line=1)

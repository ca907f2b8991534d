"""The one rule that turns a line into a model's tokens, given the words that the model knows.

1. With `split_sentences`, the line is broken into sentences.
2. Each is split by the segmenter, SentencePiece, the user's function or its spaces (`separate`).
3. If the model's text came tokenised and the sentence is raw, it is split further (`resplit`).
4. Digits become the model's integer ids (`item_id`).
5. Stop words are dropped and phrases joined (`finish`).

`Tokenizer.sentences` is that rule. Code that handles many lines at once applies the same steps to a
block of text or to each distinct token, and tests/text/tokenize/test_one_rule.py holds it to this.
"""

import contextlib
import dataclasses
import enum
import re
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, filterfalse, islice
from typing import Any, Self

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.settings.text import sentencepiece_file
from wordvane.storage.container import Record
from wordvane.storage.keys import Key, KeyTable
from wordvane.storage.pickling import Stored
from wordvane.text.phrases import Phrases
from wordvane.text.privacy import HashedWords
from wordvane.text.tokenize.segmentation import (
    TOKENS,
    IsKnown,
    Segmenter,
    break_sentences,
    clues,
    is_raw_chinese,
    is_raw_prose,
    lower_case,
    part_punctuation,
    punctuation_marks,
    signs_of_raw_chinese,
    split_han,
)
from wordvane.text.tokenize.sentencepiece import SentencePiece
from wordvane.text.tokenize.unspaced import Frequencies, in_script, with_frequencies

LONGEST_WORD = 4  # in Han characters; a longer run in a query may be unsegmented
BYTE_ORDER_MARK = "\ufeff"
DIGITS = frozenset("0123456789")
is_integer = re.compile(r"0|-?[1-9][0-9]{0,99}").fullmatch
_any_digit = re.compile("[0-9]").search
_split_at_ascii_spaces = re.compile(r"[^\t-\r ]+").findall


class Style(enum.IntEnum):
    """How a sentence is written, for a model whose training text came tokenised."""

    TOKENISED = 0
    RAW_PROSE = 1
    RAW_CHINESE = 2


@dataclass(frozen=True)
class Tokenizer(Stored):
    """How a model's training text was tokenised.

    Every field but `function` is stored, in `.wv` and ARPA files alike. A new field's default is
    what older files get.
    """

    name: str = "whitespace"
    """`whitespace`, `words`, `chinese`, `icu`, `characters`, `sentencepiece`, or `custom`."""
    revised: bool = False
    """Unset for wordvane 0.1.0's rules: NFKC, case folding, and no help for jieba."""
    keep_case: bool = True
    dotless_i: bool = False
    """Whether the lower case of I is ı, as in Turkish."""
    chinese_script: str | None = None
    """`simplified` or `traditional`, if all Chinese is converted to it."""
    word_boundaries: bool = False
    keep_punctuation: bool = True
    split_sentences: bool = False
    stop_words: frozenset[Key] | HashedWords = frozenset()
    """Hashed once they have been saved."""
    user_words: frozenset[str] = frozenset()
    user_frequencies: Frequencies = frozenset()
    cased_words: frozenset[str] = frozenset()
    """The tokens, such as `N`, that keep their capitals in otherwise lower-case text."""
    chinese_unit: str | None = None
    """For Chinese that came segmented, how to segment raw queries: `chinese` or `characters`."""
    chinese_punctuation: bool = True
    """Whether that text had punctuation."""
    parts_punctuation: bool = False
    """For text that came tokenised, whether to split punctuation off the words of raw queries."""
    ascii_spaces: bool = False
    """Only ASCII white space separates tokens, as in KenLM."""
    phrases: tuple[Phrases, ...] = ()
    sentencepiece: SentencePiece | None = None
    function: Callable[[str], Iterable[Key]] | None = None

    def tokenize(self, text: str, known: Container[Key] | None = None) -> list[Key]:
        """The tokens of a line. `known` is the model's words."""
        if self.split_sentences:
            return list(chain.from_iterable(self.sentences(text, known)))
        return self._sentence_tokens(text, known)

    def sentences(self, text: str, known: Container[Key] | None = None) -> list[list[Key]]:
        """The tokens of each sentence of a line, without those that have none."""
        texts = self._broken(text).split("\n") if self.split_sentences else [text]
        return [tokens for each in texts if (tokens := self._sentence_tokens(each, known))]

    def _sentence_tokens(self, text: str, known: Container[Key] | None) -> list[Key]:
        tokens: Any
        if self.name == "custom":
            tokens = as_given(self.call(_one_line(text)), () if known is None else known)
        elif self.ascii_spaces:
            tokens = _split_at_ascii_spaces(self.separate(_one_line(text)))
        else:
            separated = self.separate(text)
            tokens = self.resplit_if_raw(text, separated, known).split()
        if known is not None and (self.function or _any_digit(text)):
            tokens = [
                self.item_id(token, known) if type(token) is str and token[-1] in DIGITS else token
                for token in tokens
            ]
        return self.finish(tokens) if self.finishes else tokens

    # The steps. Those from text to text keep line ends, so they also serve blocks of lines.

    def separate(self, text: str) -> str:
        """The text, normalised and with spaces between its tokens."""
        if self.segmenter:
            return self.segmenter.segment(text)
        if self.sentencepiece:
            return self.sentencepiece.separate(text)
        if text.isascii():
            if self.keep_case or text.lower() == text:  # only a short cut
                return text
        elif not self.ascii_spaces:
            text = text.replace(BYTE_ORDER_MARK, " ")
        return self.fold(text) if self.folds else text

    def separate_sentences(self, lines: Sequence[str], joiner: str) -> Iterator[str]:
        """`separate` for each sentence of each line. Those that have tokens are joined."""
        broken = list(map(self._broken, lines))
        sentences = iter(self.separate("\n".join(broken)).split("\n"))
        for line in broken:
            yield joiner.join(filter(str.strip, islice(sentences, line.count("\n") + 1)))

    def _broken(self, line: str) -> str:
        return break_sentences(_one_line(line), self.revised)

    def style_of(self, sentence: str) -> Style:
        """Tells by punctuation and runs of Han, whichever spaces separate them."""
        if not self.resplits:
            return Style.TOKENISED
        sentence = sentence.strip()
        if "  " in sentence or not sentence.isprintable():
            sentence = " ".join(sentence.replace(BYTE_ORDER_MARK, " ").split())
        is_ascii = sentence.isascii()
        may_be_chinese = self.chinese_unit and not is_ascii
        if may_be_chinese and is_raw_chinese(sentence, LONGEST_WORD, shortest_line=1):
            return Style.RAW_CHINESE
        marks = punctuation_marks(self.revised and not is_ascii)
        is_prose = self.parts_punctuation and is_raw_prose(sentence, marks)
        return Style.RAW_PROSE if is_prose else Style.TOKENISED

    def prose_clues(self, pieces: Sequence[str]) -> np.ndarray:
        """The `clues` of each piece between spaces. Nearly all are in its last three characters."""
        tails = [each if "<unk>" in each or "n't" in each else each[-3:] for each in pieces]
        found = dict.fromkeys(tails, 0)
        for tail in filterfalse(str.isalnum, found):
            found[tail] = clues(tail, punctuation_marks(self.revised and not tail.isascii()))
        return np.fromiter(map(found.__getitem__, tails), np.uint8, len(tails))

    def are_signs_of_raw_text(self, unknown: Sequence[str], known: Container[Key]) -> np.ndarray:
        signs = set(self._signs_of_raw_text(unknown, known))
        return np.fromiter(map(signs.__contains__, unknown), bool, len(unknown))

    def _signs_of_raw_text(self, unknown: Sequence[str], known: Container[Key]) -> Iterator[str]:
        """The unknown tokens that a raw sentence must hold one of to be split further."""
        if self.chinese_unit:
            yield from filter(signs_of_raw_chinese(LONGEST_WORD), unknown)
        if self.parts_punctuation:
            marks = punctuation_marks(self.revised and not all(map(str.isascii, unknown)))
            marked = list(filterfalse(marks.every.isdisjoint, unknown))
            is_known = self._test_of(_quickest(known, len(marked)))
            for token in marked:
                is_at_edge = token[0] in marks.opening or token[-1] in marks.closing
                is_sure = is_at_edge and len(token) > 1 and not self.finishes  # a short cut
                if is_sure or self._known_parts(token, is_known) != [token]:
                    yield token

    def resplit_if_raw(self, text: str, separated: str, known: Container[Key] | None) -> str:
        """What `separate` made of one sentence, or what `resplit` does if it is raw."""
        if (style := self.style_of(text)) and self._is_raw_for(separated.split(), known):
            return self.resplit(text, style, known)
        return separated

    def _is_raw_for(self, tokens: list[str], known: Container[Key] | None) -> bool:
        if known is None:
            return True
        unknown = list(filterfalse(known.__contains__, tokens))
        is_one_unknown_run = self.chinese_unit and len(unknown) == len(tokens) == 1
        return bool(is_one_unknown_run) or any(self._signs_of_raw_text(unknown, known))

    def raw_candidates(self, places: np.ndarray, signs: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """`_is_raw_for` on a stream: the numbers of the sentences that pass.

        Unknown tokens stand at `places`, of which `signs` marks some, and sentences end at `ends`.
        """
        sentences = ends.searchsorted(places)
        if self.chinese_unit:
            signs = signs | (np.diff(ends, prepend=-1)[sentences] == 2)
        return np.flatnonzero(np.bincount(sentences[signs]))

    def resplit(self, text: str, style: Style, known: Container[Key] | None) -> str:
        """`separate` for raw text: splits it where the training text most likely would be."""
        if style == Style.RAW_CHINESE and self.chinese_segmenter:
            text = self.chinese_segmenter.segment(text.replace(BYTE_ORDER_MARK, " "))
        text = self.separate(text)
        if known is None or style == Style.TOKENISED:
            return text
        lines = list(map(str.split, text.split("\n")))
        distinct = set(chain.from_iterable(lines))
        known = _quickest(known, len(distinct))
        is_known, unknown = self._test_of(known), filterfalse(known.__contains__, distinct)
        parted = {token: " ".join(self._known_parts(token, is_known)) for token in unknown}
        return "\n".join([" ".join(map(parted.get, tokens, tokens)) for tokens in lines])

    def _known_parts(self, token: str, is_known: IsKnown) -> list[str]:
        parts = [token]
        if self.parts_punctuation and not token.isalnum():
            parts = part_punctuation(token, is_known, self.revised)
        if self.chinese_unit:
            return [word for part in parts for word in split_han(part, is_known)]
        return parts

    def _test_of(self, known: Container[Key]) -> IsKnown:
        if not self.finishes:
            return known.__contains__
        return lambda word: word in known or self._finish_takes(word)

    def item_id(self, token: Key, known: Container[Key]) -> Key:
        """The integer that a token spells, if the model has that and not the text."""
        if not isinstance(token, str) or token in known or not is_integer(token):
            return token
        number = int(token)
        is_id = number in known or (self._finish_takes(number) and not self._finish_takes(token))
        return number if is_id else token

    def finish(self, tokens: Iterable[Key]) -> list[Key]:
        """Drops stop words and joins phrases."""
        kept = [token for token in tokens if not self.drops(token)]
        for phrases in self.phrases:
            kept = phrases.join(kept)
        return kept

    def _finish_takes(self, token: Key) -> bool:
        """Whether a token counts as known because it is dropped, or joined into a phrase."""
        if not self.finishes:
            return False
        return self.drops(token) or any(token in phrases.words for phrases in self.phrases)

    def drops(self, token: Key) -> bool:
        if token in self.stop_words:
            return True
        return self.drops_punctuation and not any(map(str.isalnum, str(token)))

    def call(self, text: str) -> list[Key]:
        """The tokens that the user's function gives."""
        if self.function is None:
            raise WordvaneError(
                "this model's text was tokenised by a function, which a file cannot hold; pass "
                "it as load(..., tokenizer=function), or give lists of tokens"
            )
        tokens = self.function(text) if text.strip() else []
        if isinstance(tokens, str | bytes) or not isinstance(tokens, Iterable):
            raise WordvaneError(f"the tokenizer returned {tokens!r:.40}; it must return tokens")
        return list(tokens)

    # Single words.

    def normalize(self, word: Key) -> Key:
        """One word as the vocabulary would spell it: `New York` may be `new_york`."""
        if not isinstance(word, str):
            return word
        if self.sentencepiece and len(pieces := self.sentencepiece.pieces(word)) == 1:
            return pieces[0]
        words = self.fold(word).split()
        return (self.phrases[-1].delimiter if self.phrases else " ").join(words)

    def spellings(self, words: Iterable[Key]) -> frozenset[Key]:
        """Some words as given and as the vocabulary would spell them."""
        return frozenset(spelling for word in words for spelling in (word, self.normalize(word)))

    def fold(self, text: str) -> str:
        """Text in the case and the form of the training text."""
        if self.segmenter:
            return self.segmenter.fold(text)
        if self.chinese_script:
            text = in_script(text, self.chinese_script)
        if self.keep_case or (lowered := self._lower(text)) == text:
            return text
        if not self.cased_words:
            return lowered
        plain = text  # a quick look for the usual case, in which nothing else has capitals
        for word, lowered_word in self._cased_pairs:
            plain = plain.replace(word, lowered_word)
        if plain == lowered:
            return text
        parts = self._around_cased_words(text)
        parts[::2] = map(self._lower, parts[::2])
        return "".join(parts)

    def _lower(self, text: str) -> str:
        return lower_case(text, self.dotless_i) if self.revised else text.lower()

    # What follows from the fields.

    @cached_property
    def segmenter(self) -> Segmenter | None:
        """What splits raw text, unless spaces or a function do."""
        return Segmenter(self) if self.name in TOKENS else None

    @cached_property
    def chinese_segmenter(self) -> Segmenter | None:
        """What splits raw Chinese for a model of segmented Chinese, changing no character."""
        if self.chinese_unit is None:
            return None
        name, punctuation = self.chinese_unit, self.chinese_punctuation
        rules = dataclasses.replace(self, name=name, keep_punctuation=punctuation)
        return Segmenter(rules, normalize=False)

    @cached_property
    def folds(self) -> bool:
        """Whether `fold` changes text that came tokenised."""
        return not self.keep_case or self.chinese_script is not None

    @cached_property
    def resplits(self) -> bool:
        """Whether raw sentences are split further than the training text was."""
        return bool(self.chinese_unit or self.parts_punctuation) and not self.ascii_spaces

    @cached_property
    def only_separates(self) -> bool:
        """Whether `separate` gives the tokens of every line that is not raw."""
        return not (self.finishes or self.split_sentences or self.name == "custom")

    @cached_property
    def only_separates_sentences(self) -> bool:
        """Whether `separate_sentences` gives the tokens of every line."""
        return bool(self.split_sentences and self.segmenter and not self.finishes)

    @cached_property
    def drops_punctuation(self) -> bool:
        """Whether punctuation must go from tokens that no segmenter has seen."""
        return not self.keep_punctuation and self.segmenter is None

    @cached_property
    def finishes(self) -> bool:
        """Whether `finish` changes tokens."""
        return bool(self.stop_words or self.phrases or self.drops_punctuation)

    @cached_property
    def _cased_pairs(self) -> list[tuple[str, str]]:
        # Twice, since words that follow each other share the space between them.
        return [(f" {word} ", f" {self._lower(word)} ") for word in self.cased_words] * 2

    @cached_property
    def _around_cased_words(self) -> Callable[[str], list[str]]:
        # Each word comes before the look behind it, so that `re` can skip to its first letter.
        words = map(re.escape, sorted(self.cased_words))
        choices = "|".join(rf"{word}(?<!\S{word})" for word in words)
        return re.compile(rf"({choices})(?!\S)").split

    # Replacing and storing.

    def with_terms(self, terms: Mapping[str, int | None]) -> Self:
        """With more `user_words`, each with its frequency if the user gave one."""
        frequencies = self.user_frequencies
        if self.revised and terms and "chinese" in (self.name, self.chinese_unit):
            frequencies = with_frequencies(frequencies, terms)
        words = self.user_words.union(terms)
        return dataclasses.replace(self, user_words=words, user_frequencies=frequencies)

    @classmethod
    def of_sentencepiece(cls, location: str) -> Self:
        # A piece may be a space that is not ASCII.
        model = SentencePiece.read(location)
        return cls("sentencepiece", revised=True, ascii_spaces=True, sentencepiece=model)

    def replaced_by(self, choice: Any, words: KeyTable) -> "Tokenizer":
        """The tokenizer that a caller names for a model that has this one and these words."""
        if isinstance(choice, Tokenizer):
            return choice
        if callable(choice):
            own = self if self.name == "custom" else Tokenizer("custom")
            return dataclasses.replace(own, function=choice)
        if choice == "whitespace":
            return WHITESPACE
        if choice in ("auto", self.name):
            return self
        if location := sentencepiece_file(choice):
            return self.of_sentencepiece(location)
        if not isinstance(choice, str) or choice not in TOKENS:
            names = ", ".join(["auto", "whitespace", *TOKENS, "a SentencePiece .model file"])
            raise WordvaneError(f"tokenizer is {choice!r:.40}; it must be {names} or a function")
        text = words.data.tobytes().decode(errors="ignore")
        return Tokenizer(choice, revised=True, keep_case=text != text.lower())

    def fields(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def to_record(self) -> Record:
        values = {
            name: sorted(value, key=repr) if isinstance(value, frozenset) else value
            for name, value in self.fields().items()
            if name not in ("stop_words", "phrases", "sentencepiece", "function")
        }
        if self.stop_words:
            values["stop_hashes"] = HashedWords.of(self.stop_words).as_json()
        parts = {f"phrases{at}": each.to_record() for at, each in enumerate(self.phrases)}
        model = self.sentencepiece
        arrays = {"sentencepiece": np.frombuffer(model.content, np.uint8)} if model else {}
        return Record("tokenizer", values, arrays, parts, objects={"function": self.function})

    @classmethod
    def from_record(cls, record: Record) -> Self:
        values: dict[str, Any] = {
            name: frozenset(tuple(each) if isinstance(each, list) else each for each in value)
            if isinstance(value, list)
            else value
            for name, value in record.values.items()
        }
        if "sentencepiece" in record.arrays:
            values["sentencepiece"] = SentencePiece(record.arrays["sentencepiece"].tobytes())
        if hashed := values.pop("stop_hashes", None):
            values["stop_words"] = HashedWords(hashed["salt"], frozenset(hashed["hashes"]))
        passes = (record.parts[f"phrases{at}"] for at in range(len(record.parts)))
        return cls(**values, **record.objects, phrases=tuple(map(Phrases.from_record, passes)))


WHITESPACE = Tokenizer(ascii_spaces=True)
"""What KenLM does: tokens are whatever stands between ASCII spaces."""


def as_given(tokens: list[Any], known: Container[Key]) -> list[Key]:
    """A list of tokens, without the spaces and byte order marks that are no word of the model."""
    with contextlib.suppress(TypeError):  # a quick look, if they are all text
        if BYTE_ORDER_MARK not in "".join(tokens) and all(map(str.strip, tokens)):
            return tokens
    kept = []
    for token in tokens:
        is_odd = isinstance(token, str) and (not token.strip() or token[0] == BYTE_ORDER_MARK)
        if is_odd and token not in known:
            token = str(token).lstrip(BYTE_ORDER_MARK)
            if not token.strip():
                continue
        kept.append(token)
    return kept


def _quickest(known: Container[Key], tokens: int) -> Container[Key]:
    """A table's dictionary, if testing so many tokens and their parts would build that anyway."""
    if type(known) is KeyTable and not known.stored_index_serves(2 * tokens):
        return known.key_to_id
    return known


def _one_line(text: str) -> str:
    return text.replace("\n", " ").replace("\r", " ")

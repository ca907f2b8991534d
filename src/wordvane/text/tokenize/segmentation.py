"""Segmenting raw text into words, Chinese words or characters, and lines into sentences.

Each step maps text to text with spaces between its tokens, and keeps its line ends. So the same
code serves one query, a block of lines, or a list of distinct tokens.
"""

import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from wordvane.text.tokenize.unspaced import (
    HAN,
    HAN_RUN,
    LATIN,
    UNSPACED_LETTER,
    change_runs,
    icu_words,
    in_script,
    jieba_words,
    with_mixed_words,
)

if TYPE_CHECKING:
    from wordvane.text.tokenize.tokenizer import Tokenizer

ABBREVIATIONS = (
    "mr|mrs|ms|dr|prof|st|jr|sr|messrs|mme|rev|gen|col|capt|lt|sen|rep|gov|vs|etc|inc|corp|co|ltd"
    "|jan|feb|aug|sept|oct|nov|dec|calif|fig|vol"
)

LETTER = rf"[[\p{{L}}\p{{M}}\p{{N}}]--[{HAN}\ufe0f]]"
# Within a word: an apostrophe or a dot between letters, a dot or a comma between digits.
JOINER = r"(?:(?<=[\p{L}\p{M}])['.](?=\p{L})|(?<=\d)[.,．](?=\d)|_+|[\u200c\u200d])"
# Revised rules add the marks within Hebrew and Catalan words, and a joiner that ends an Indic one.
MORE_LETTERS = (
    r"""(?:(?<=\p{Hebrew})(?:׳|[״"](?=\p{Hebrew}))|(?<=[lL])·(?=[lL])|(?<=\p{M})\u200d)"""
)
MARKER = "</?s>|<unk>|<UNK>"  # of language models
EMOJI = r"(?=\p{Emoji_Presentation}|\p{Emoji}\ufe0f)\X"
PLAIN_WORD = r'[a-z]++(?=[\n ,;:!?"”)—-]|\.[\n "”]|\Z)'  # only a short cut
WORD = rf"{PLAIN_WORD}|{MARKER}|{EMOJI}|{LETTER}+(?:{JOINER}{LETTER}+|MORE{LETTER}*)*"
CHARACTER = r"[\p{L}\p{M}\p{N}\p{Emoji_Presentation}]"
WORD_START = "▁"  # as in SentencePiece
TOKENS = {
    "words": rf"{WORD}|[{HAN}]",
    "chinese": rf"[{HAN}]+|{WORD}",
    "icu": WORD.replace(HAN, ""),  # a Japanese word may hold Han and kana
    "characters": f"{MARKER}|{CHARACTER}",
}
# Once jieba has put in its spaces, letters touch Han only within one of its words.
MIXED_WORD = rf"[{HAN}]++(?:{LATIN})?|{LATIN}[{HAN}]+"
PUNCTUATION = r"\.{2,}|[^\s\p{C}\p{M}]"
CLOSERS = r"""["'”’»)\]」』）]*+"""
SENTENCE_BREAK = (
    r"(?=[.。！？STOPS])(?<![[。！？STOPS]--[.]])"
    rf"(?:[。！？]++(?: ?[”’」』）])*+|(?<!\S)[.!?]++(?!\S)"
    rf"|[[STOPS]--[.]]++{CLOSERS}(?=\s++\P{{Ll}})"
    rf"|\.(?<!\b(?:(?i:{ABBREVIATIONS})|\p{{L}})\.){CLOSERS}"
    r"(?=\s++[^\p{L}\r\n]{0,3}[\p{Lu}\p{Lo}]))"
    r"\K[^\S\r\n]*+(?=[^\r\n]{0,20}?\w)"
)

# What NFKC may change without harm to spelling: radicals, ligatures and presentation forms, wide
# and narrow forms but for Chinese punctuation, and the letters of mathematical fonts.
VARIANT_FORMS = (
    "[\u2e80-\u2fdf\ufb00-\ufefc\uff02-\uff07\uff0a\uff0b\uff0d-\uff19\uff1c-\uff1e\uff20-\uffee"
    "\U0001d400-\U0001d7ff]"
)
# For unrevised rules: the marks that keep their width, among characters that NFKC leaves alone.
UNFOLDED_RUN = "([{0}][{0}。、“” \n]*)".format("，！？：；（）…\u4e00-\u9fff")
IsKnown = Callable[[str], bool]

OPENING_MARKS, CLOSING_MARKS = "\"'“‘«([¿¡", "\"'”’»)].,;:!?…"
# Revised rules add those of every script. German and Danish open with the quotes that others close.
MORE_OPENING = r"[[\p{Ps}\p{Pi}\p{Pf}]--\p{ASCII}]"
MORE_CLOSING = r"[[\p{Pe}\p{Pi}\p{Pf}\p{Terminal_Punctuation}]--\p{ASCII}]"
MOST_MARKS = 8
RAW, RAW_IF_LAST, MAY_BE_TOKENISED = 1, 2, 4
LONGEST_CHINESE_WORD = 16
FULL_WIDTH = {code: code + 0xFEE0 for code in range(ord("!"), ord("~") + 1)}

# Each mark comes before the look behind it, so that `re` can skip to it. A full stop before a
# word in lower case belongs to an abbreviation, which tokenised text has too.
ATTACHED_MARK = r"[{marks}](?<=\w.)(?:(?<=['’])|(?<!\.)(?!\w)|(?!\w| +[^{capitals}\s]))"
LONE_MARK = r"[{marks}](?<!\S.)(?!\S)"
_with_clitic = re.compile(r"(\w+?)(n't|'[a-z]{1,2})").fullmatch
_nfc, _nfkc = partial(unicodedata.normalize, "NFC"), partial(unicodedata.normalize, "NFKC")


@cache
def pattern(source: str) -> Any:
    """A pattern with Unicode's character classes, which `re` lacks."""
    import regex

    return regex.compile(source, regex.VERSION1)


class Marks(NamedTuple):
    """The punctuation that is split from the words of raw text, and searches for it."""

    opening: frozenset[str]
    closing: frozenset[str]
    every: frozenset[str]
    attached: Callable[[str], object]
    lone: Callable[[str], object]


@cache
def punctuation_marks(of_every_script: bool) -> Marks:
    opening, closing, marks = OPENING_MARKS, CLOSING_MARKS, re.escape(CLOSING_MARKS)
    attached = re.compile(ATTACHED_MARK.format(marks=marks, capitals="A-Z"))
    lone = re.compile(LONE_MARK.format(marks=".,;:!?"))
    if of_every_script:
        characters = "".join(map(chr, range(0x10000)))
        opening += "".join(pattern(MORE_OPENING).findall(characters))
        closing += "".join(pattern(MORE_CLOSING).findall(characters))
        attached = pattern(ATTACHED_MARK.format(marks=marks + MORE_CLOSING, capitals=r"\p{Lu}"))
        # Raw Hindi often has a space before its full stop.
        lone = pattern(LONE_MARK.format(marks=r"\p{Terminal_Punctuation}--।"))
    sets = frozenset(opening), frozenset(closing), frozenset(opening + closing)
    return Marks(*sets, attached.search, lone.search)


def break_sentences(text: str, revised: bool) -> str:
    """Puts a line end after each sentence."""
    stops = r"\p{Sentence_Terminal}" if revised and not text.isascii() else "!?।؟"
    return pattern(SENTENCE_BREAK.replace("STOPS", stops)).sub("\n", text)  # type: ignore[no-any-return]


def lower_case(text: str, dotless_i: bool) -> str:
    """Unlike `str.lower`, it leaves no combining dot on the i of İ."""
    return (text.replace("I", "ı") if dotless_i else text).replace("İ", "i").lower()


@dataclass(frozen=True)
class Segmenter:
    """Segments text in two steps, by the rules of a tokenizer.

    Only `insert_spaces` must see all of a corpus. `split_pieces` treats each piece between spaces
    alone, so it runs once for each distinct one, and prose is read almost as fast as tokens.
    """

    rules: "Tokenizer"
    normalize: bool = True

    def segment(self, text: str) -> str:
        return self.split_pieces(self.insert_spaces(text))

    def fold(self, text: str) -> str:
        """One form for each character, and lower case. Chinese punctuation keeps its width."""
        rules = self.rules
        if not self.normalize:
            return text
        if text.isascii():
            return text if rules.keep_case else lower_case(text, rules.dotless_i)
        text = text.replace("’", "'").replace("\xad", "")
        if not rules.revised:
            parts = re.split(UNFOLDED_RUN, text)
            parts[::2] = map(_nfkc, parts[::2])
            return "".join(parts) if rules.keep_case else _nfc("".join(parts).casefold())
        text = _nfc(re.sub(VARIANT_FORMS, lambda one: _nfkc(one[0]), text).replace("\ufeff", " "))
        text = text if rules.keep_case else _nfc(lower_case(text, rules.dotless_i))
        return in_script(text, rules.chinese_script) if rules.chinese_script else text

    def insert_spaces(self, text: str) -> str:
        """Separates the words of scripts that are written without spaces."""
        rules = self.rules
        if rules.name == "words":
            return text
        if rules.name == "chinese":
            return self._around_terms(self.fold(text) if self._terms else text, self._split_han)
        text = self.fold(text)
        if rules.word_boundaries:
            kept = r"\S" if rules.keep_punctuation else rf"\S*?{CHARACTER}"
            text = pattern(rf"(?<!\S)(?!</?s>)(?={kept})").sub(WORD_START, text)
        return self._around_terms(text, _split_by_icu if rules.name == "icu" else _spell_out)

    def split_pieces(self, text: str) -> str:
        """Normalises, and separates words from punctuation."""
        return self._around_terms(self.fold(text), lambda part: " ".join(self._find(part)))

    def _split_han(self, text: str) -> str:
        """Segments the Han runs alone: rjieba would split `café` in two."""
        parts = re.split(HAN_RUN, text)
        parts = with_mixed_words(parts) if self.rules.revised else parts
        return change_runs(parts, self._jieba_words)

    def _jieba_words(self, runs: str) -> str:
        return jieba_words(runs, self.rules.user_frequencies, both_scripts=self.rules.revised)

    @cached_property
    def _find(self) -> Callable[[str], list[str]]:
        more = MORE_LETTERS if self.rules.revised else "(?!)"
        kept = [r"\n", TOKENS[self.rules.name].replace("MORE", more)]
        if self.rules.name == "chinese" and self.rules.revised:
            kept.insert(1, MIXED_WORD)
        kept += [WORD_START] if self.rules.word_boundaries else []
        kept += [PUNCTUATION] if self.rules.keep_punctuation else []
        # By default it hands the GIL over for each token, which takes a third of its time.
        return partial(pattern("|".join(kept)).findall, concurrent=False)

    @cached_property
    def _terms(self) -> frozenset[str]:
        """The terms that are taken wherever they stand. jieba weighs the others itself."""
        weighed = self.rules.user_frequencies if self.rules.name == "chinese" else ()
        return self.rules.user_words - {term for term, _ in weighed}

    def _around_terms(self, text: str, segment: Callable[[str], str]) -> str:
        if not self._terms:
            return segment(text)
        pieces: list[str] = []
        start = 0
        for at, end in self._term_spans(text):
            pieces += segment(text[start:at]), text[at:end]
            start = end
        return " ".join([*pieces, segment(text[start:])])

    def _term_spans(self, text: str) -> Iterator[tuple[int, int]]:
        """The longest term at each place, from the left, unless it is part of a longer word."""
        terms, lengths, initials = self._term_index
        letter = f"[{LETTER}--{UNSPACED_LETTER}]" if self.rules.name == "icu" else LETTER
        within_word, free = pattern(rf"(?<={letter}){letter}").match, 0
        for match in initials.finditer(text):
            at = match.start()
            for length in lengths[match[0]] if at >= free else ():
                end = at + length
                if text[at:end] in terms and not (within_word(text, at) or within_word(text, end)):
                    yield at, (free := end)
                    break

    @cached_property
    def _term_index(self) -> tuple[set[str], dict[str, list[int]], re.Pattern[str]]:
        terms = set(map(self.fold, self._terms)) - {""}
        lengths: dict[str, list[int]] = {}
        for initial, length in sorted({(term[0], len(term)) for term in terms}, reverse=True):
            lengths.setdefault(initial, []).append(length)
        return terms, lengths, re.compile(f"[\0{re.escape(''.join(lengths))}](?<!\0)")


def _spell_out(text: str) -> str:
    parts = re.split(f"({MARKER})", text.replace("\r\n", "\n"))
    parts[::2] = [part.replace("", " ") for part in parts[::2]]
    return " ".join(parts)


def _split_by_icu(text: str) -> str:
    return change_runs(
        pattern(rf"({UNSPACED_LETTER}[{UNSPACED_LETTER}\p{{M}}]*)").split(text), icu_words
    )


def is_raw_chinese(text: str, longest_word: int = 7, shortest_line: int = 3) -> bool:
    """Whether a fair share of a text is Han, and most of that has not been segmented."""
    shows_it, raw = signs_of_raw_chinese(longest_word), 0
    for line in text.split("\n"):
        pieces = line.split()
        if len(pieces) == 1 and (size := _count_han(line)) >= shortest_line:
            raw += size
        elif shows_it(line):
            raw += sum(map(_count_han, filter(shows_it, pieces)))
    return raw >= 0.03 * len(text) and 2 * raw > _count_han(text)


@cache
def signs_of_raw_chinese(longest_word: int) -> Callable[[str], object]:
    """Finds a run too long for a word, or punctuation with no space beside it."""
    marks = "[，。！？；：、,!?]"
    return re.compile(f"[{HAN}](?:[{HAN}]{{{longest_word}}}|{marks}|(?<={marks}.))").search


@cache
def _han_runs() -> re.Pattern[str]:
    return re.compile(f"[{HAN}]+")


def _count_han(text: str) -> int:
    return len("".join(_han_runs().findall(text)))


def is_raw_prose(line: str, marks: Marks) -> bool:
    """Whether punctuation is attached to a word, in a line with no sign of being tokenised."""
    # Most tokenised lines end in a lone mark, which saves searching the rest.
    if "<unk>" in line or (line[-2:-1] == " " and marks.lone(line[-1])):
        return False
    return bool(marks.attached(line)) and " n't" not in line and not marks.lone(line)


def clues(piece: str, marks: Marks) -> int:
    """What a piece between spaces tells `is_raw_prose` of its line."""
    if not is_raw_prose(f"a, {piece}", marks):
        return MAY_BE_TOKENISED
    if not marks.attached(piece):
        return 0
    return RAW if marks.attached(f"{piece} a") else RAW_IF_LAST


def are_surely_raw(found: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Marks lines that pass `is_raw_prose`, from the `clues` of their pieces. Others may too."""
    anywhere = np.bitwise_or.reduceat(found, starts)
    is_attached = anywhere & RAW | found[ends - 1] & RAW_IF_LAST
    return (is_attached > 0) & (anywhere & MAY_BE_TOKENISED == 0)  # type: ignore[no-any-return]


def part_punctuation(token: str, is_known: IsKnown, revised: bool = True) -> list[str]:
    """`(mr.),` gives `( mr. ) ,` and `don't` gives `do n't`, less the marks that are unknown."""
    marks = punctuation_marks(revised and not token.isascii())
    before = after = ""
    while not (known := is_known(token)) and len(token) > 1 and len(before + after) < MOST_MARKS:
        if token[0] in marks.opening:
            before, token = before + token[0], token[1:]
        elif token[-1] in marks.closing:
            token, after = token[:-1], token[-1] + after
        else:
            break
    words = [token]
    if not known and ("'" in token or "’" in token):
        plain = token.replace("’", "'")
        if is_known(plain):
            words = [plain]
        elif (match := _with_clitic(plain)) and is_known(match[2]):
            words = list(match.groups())
    return [*filter(is_known, before), *words, *filter(is_known, after)]


def split_han(token: str, is_known: IsKnown) -> list[str]:
    """The fewest known words that spell a Chinese token; the token itself if none do."""
    if is_known(token):
        return [token]
    if is_known(wide := token.translate(FULL_WIDTH)):  # as newspapers print digits and letters
        return [wide]
    if len(token) > LONGEST_CHINESE_WORD or not _han_runs().fullmatch(token):
        return [token]
    best: dict[int, list[str]] = {0: []}
    for end in range(1, len(token) + 1):
        for at in list(best):
            if is_known(word := token[at:end]):
                way = [*best[at], word]
                if len(way) < len(best.setdefault(end, way)):
                    best[end] = way
    return best.get(len(token), [token])

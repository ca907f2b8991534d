"""Scripts written without spaces: jieba for Chinese, OpenCC for its two scripts, ICU for others.

The libraries get runs of their own script, one a line, so a run is split alike wherever it stands.
"""

import re
import unicodedata
from collections.abc import Callable, Mapping
from functools import cache, lru_cache
from itertools import compress
from typing import Any

import numpy as np

from wordvane.errors import import_optional

HAN = "\u3005\u3007\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"
# Patterns that hold HAN take milliseconds to compile, so `re` is left to do that on first use.
# Marks that are tokens wherever they stand are part of a run, since fewer runs are quicker.
HAN_RUN = f"([{HAN}][{HAN}，。、！？；：“”]*)"
# Line_Break=SA is Unicode's class for the scripts of Southeast Asia that need a dictionary.
UNSPACED_LETTER = rf"[[{HAN}\p{{scx=Hira}}\p{{scx=Kana}}\p{{Line_Break=SA}}]&&[\p{{L}}\p{{M}}]]"
# The letters in words of jieba's dictionary such as T恤, 4S店 and 阿Q, in either width.
LATIN = "[0-9０-９]?[A-Za-zＡ-Ｚａ-ｚ]{1,4}"
RUNS_PER_CALL = 512  # rjieba is fastest on about this much, which fits the cache
CONVERSIONS = {"simplified": ("t2s",), "traditional": ("t2s", "s2tw")}

_any_letter = re.compile("[A-Za-zＡ-Ｚａ-ｚ]").search
_first_letters = re.compile(rf"{LATIN}(?!\w)").match
_last_letters = re.compile(rf"(?<!\w){LATIN}\Z").search

Frequencies = frozenset[tuple[str, int]]
"""A user's Chinese terms for jieba. The empty term has their total, which outlasts any of them."""


def change_runs(parts: list[str], change: Callable[[str], str], joiner: str = " ") -> str:
    """Joins the parts of a text, of which every second is a run and goes through `change`."""
    for start in range(1, len(parts), 2 * RUNS_PER_CALL):
        runs = slice(start, start + 2 * RUNS_PER_CALL, 2)
        parts[runs] = change("\n".join(parts[runs])).split("\n")
    return joiner.join(parts)


def with_mixed_words(parts: list[str]) -> list[str]:
    """Moves letters into the Han run beside them, where jieba has a word that holds both."""
    for at in compress(range(0, len(parts), 2), map(_any_letter, parts[::2])):
        if at + 1 < len(parts) and (last := _last_letters(parts[at][-6:])):
            words = (last[0] + parts[at + 1][:size] for size in (1, 2, 3))
            if any(map(is_common_word, words)):
                parts[at : at + 2] = parts[at].removesuffix(last[0]), last[0] + parts[at + 1]
        if at and (first := _first_letters(parts[at])):
            words = (parts[at - 1][-size:] + first[0] for size in (1, 2))
            if any(map(is_common_word, words)):
                parts[at - 1 : at + 1] = parts[at - 1] + first[0], parts[at][first.end() :]
    return parts


def icu_words(runs: str) -> str:
    return " ".join(_icu()(runs, ""))


@cache
def _icu() -> Any:
    return import_optional("icu4py.breakers", extra="icu").WordBreaker


def jieba_words(runs: str, frequencies: Frequencies, both_scripts: bool) -> str:
    """jieba's dictionary is simplified, so traditional text is split where that form would be."""
    simplified = _for_jieba(runs) if both_scripts else runs
    found = _jieba(frequencies).cut(simplified)
    if unwanted := _unwanted(frequencies):
        found = [" ".join(word) if word in unwanted else word for word in found]
    words = " ".join(found)
    if simplified == runs:
        return words
    characters = np.array([words]).view("U1")
    characters[characters != " "] = np.array([runs]).view("U1")
    return characters.tobytes().decode("utf-32")


@lru_cache(8)
def _jieba(frequencies: Frequencies) -> Any:
    import rjieba

    if not frequencies:
        return rjieba
    jieba, terms = rjieba.Jieba(), dict(sorted(frequencies))
    # Every word's probability depends on the total, so a term that matches nothing makes it up.
    terms["\0"] = max(terms.pop("") - sum(terms.values()), 0)
    for term, frequency in terms.items():
        jieba.add_word(_for_jieba(term), frequency, None)
    return jieba


@lru_cache(8)
def _unwanted(frequencies: Frequencies) -> frozenset[str]:
    """jieba spells out a word of frequency 0, where rjieba would guess it again."""
    return frozenset(_for_jieba(term) for term, frequency in frequencies if term and not frequency)


def with_frequencies(earlier: Frequencies, terms: Mapping[str, int | None]) -> Frequencies:
    """Adds the Chinese terms. As in jieba, one with no frequency gets just enough to be found."""
    chinese = {term: terms[term] for term in terms if re.fullmatch(f"[{HAN}]+", term)}
    if not chinese:
        return earlier
    import rjieba

    known = dict(sorted(earlier))
    total = known.pop("", 0)
    jieba = rjieba.Jieba() if None in chinese.values() else None
    for term, frequency in (known | chinese).items():
        known[term] = jieba.add_word(_for_jieba(term), frequency, None) if jieba else frequency or 0
    return frozenset({**known, "": max(total, sum(known.values()))}.items())


@lru_cache(1 << 12)
def is_common_word(term: str) -> bool:
    """Whether jieba's own dictionary has it."""
    return bool(_jieba(frozenset()).has_word(_for_jieba(term)))


def in_script(text: str, script: str) -> str:
    """Both scripts pass through the simplified one, so that they meet in the same spelling."""
    for name in () if text.isascii() else CONVERSIONS[script]:
        text = change_runs(re.split(HAN_RUN, text), _converter(name), "")
    return text


def _for_jieba(runs: str) -> str:
    """The runs as jieba's dictionary spells them, to the same length: simplified, in capitals."""
    runs = re.sub("[a-z０-９Ａ-Ｚａ-ｚ]", _narrow_capital, runs)
    find_traditional, parts, done = _traditional_finder(), list[str](), 0
    while found := find_traditional(runs, done):
        start, end = runs.rfind("\n", 0, found.start()) + 1, found.end()
        new = _converter("t2s")(runs[start:end])
        parts += runs[done:start], new if len(new) == end - start else runs[start:end]
        done = end
    return "".join([*parts, runs[done:]])


def _narrow_capital(letter: re.Match[str]) -> str:
    return unicodedata.normalize("NFKC", letter[0]).upper()


@cache
def _traditional_finder() -> Callable[[str, int], re.Match[str] | None]:
    characters = list(map(chr, range(0x4E00, 0xA000)))
    pairs = zip(characters, _converter("t2s")("\n".join(characters)).split("\n"), strict=True)
    return re.compile(f"[{''.join(old for old, new in pairs if old != new)}].*").search


@cache
def _converter(name: str) -> Callable[[str], str]:
    import opencc

    return opencc.OpenCC(name).convert  # type: ignore[no-any-return]

"""Choosing a tokenizer from the counts of a corpus's pieces: whatever stands between spaces."""

import re
import unicodedata
from dataclasses import replace
from itertools import islice

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.storage.keys import TERMINATOR, KeyTable
from wordvane.text.corpus import Corpus
from wordvane.text.sources.blocks import Block
from wordvane.text.tokenize.segmentation import ABBREVIATIONS
from wordvane.text.tokenize.unspaced import HAN, jieba_words
from wordvane.text.vocabulary import ids_in

MAX_CASED_WORDS = 8
# A piece's shape has a class for each character, by its Unicode name or category: h is Han, k kana,
# t Southeast Asian, a another letter, 0 a digit, " a quote or bracket, ! other punctuation.
SCRIPTS = {"CJK": "h", "HIRA": "k", "KATA": "k", "THAI": "t", "LAO": "t", "KHME": "t", "MYAN": "t"}
CATEGORIES = {"Cf": "a", "Pd": "-", "Po": "!", **dict.fromkeys(["Ps", "Pe", "Pi", "Pf"], '"')}
# Code and addresses use # and its kind, and Hindi is often typed with | for its full stop.
ASCII = dict(zip("\n.,'’\"|#%&*/@[]{}\\", "\n.,''\"!###########", strict=True))
WORD = r"""^["!']*a+(?:[-'!]a+)*"""
UNSEGMENTED = r"h{8}|[hk]{10}|t{16}|kh|[hkt][,!]|[,!][hkt]"
IS_MARK = bytes(not bytes([byte]).isalnum() and byte != TERMINATOR[0] for byte in range(256))
_classes = np.zeros(0x110000, np.uint8)  # of each character that has been met


def _class_of(character: str) -> str:
    plain, category = unicodedata.normalize("NFKC", character)[0], unicodedata.category(character)
    if category[0] in "LMN":
        return SCRIPTS.get(unicodedata.name(plain, "")[:4].strip(), "0" if "N" in category else "a")
    return ASCII.get(plain) or CATEGORIES.get(category, "#")


def _shapes_of(text: str) -> Block:
    codes = np.frombuffer(text.encode("utf-32-le"), "<u4")
    for code in np.flatnonzero(np.bincount(codes[_classes.take(codes) == 0])).tolist():
        _classes[code] = ord(_class_of(chr(code)))
    return Block(_classes.take(codes).tobytes(), is_text=True)


def choose_tokenizer(corpus: Corpus) -> str:
    """`chinese`, `icu`, `words` or, for anything that may already be tokenised, `whitespace`."""
    from wordvane.text.encode.id_stream import encode

    marks = np.frombuffer(corpus.types.data.tobytes().translate(IS_MARK), bool)
    if not len(ids := np.flatnonzero(np.logical_or.reduceat(marks, corpus.types.offsets[:-1]))):
        return "whitespace"
    marked = replace(corpus, types=corpus.types.take(ids), counts=corpus.counts[ids])
    shaped = encode(map(_shapes_of, marked.type_lines()), None, 1)
    shapes, counts = shaped.types, np.bincount(shaped.ids[::2], marked.counts)
    texts = "".join(shaped.type_lines()).split()

    def total(pattern: str = "", of: bytes = TERMINATOR) -> float:
        """How many pieces match, or how many characters of some classes they hold."""
        is_counted, search = np.isin(range(256), list(of)), re.compile(pattern).search
        sizes = counts * np.add.reduceat(is_counted.take(shapes.data), shapes.offsets[:-1])
        return float(sum(sizes[at] for at in np.flatnonzero(sizes).tolist() if search(texts[at])))

    han, others, size = total(of=b"h"), total(of=b"kt"), corpus.tokens
    segmenter = "icu" if 4 * others > han else "chinese"
    if (unspaced := han + others) > 0.03 * size:
        if total(UNSEGMENTED, b"hkt") > 0.2 * unspaced:
            return segmenter
        is_long = unspaced >= 3 * total("[hkt]")
        if is_long and (size < 1.5 * corpus.sentences or _holds_clauses(marked)):
            return segmenter
    # Prose has punctuation attached, more than tokenised text has in `mr.` or `u.s.`.
    abbreviated = [f"{case(a)}." for a in ABBREVIATIONS.split("|") for case in (str, str.title)]
    attached = total(rf"""{WORD}(?:["']*[,!]+["']*|\.?"[.,]?)$""")
    stops = total(rf"(?!a\.){WORD}\.+$") - _occurrences(marked, abbreviated)
    detached = _occurrences(marked, [",", ".", "，", "。", "<unk>"])
    if attached + stops > detached and 2 * attached + stops >= 0.02 * size:
        return segmenter if total("[hkt]{2}", b"hkt") > 0.01 * size else "words"
    if total("[^,],", b",") > max(2, 0.3 * (size + total("[^,],[^,]", b","))):
        example = next(piece for piece in map(str, marked.types) if re.search("[^,][,，]", piece))
        raise WordvaneError(
            f"the tokens seem to be separated by commas, as in {example[:40]!r}; separate them by "
            "spaces, give lists (csv.reader makes them), or name a tokenizer or a table's column"
        )
    return "whitespace"


def _occurrences(corpus: Corpus, words: list[str]) -> int:
    return int(corpus.counts[ids_in(KeyTable.from_keys(words), corpus.types) >= 0].sum())


def _holds_clauses(corpus: Corpus) -> bool:
    """Clauses are full of one-character words, and the names of things are not."""
    runs = "\n".join(re.findall(f"[{HAN}]{{3,}}", "".join(corpus.type_lines())))
    lengths = list(map(len, jieba_words(runs, frozenset(), both_scripts=True).split()))
    return 4 * lengths.count(1) > len(lengths)


def has_dotless_i(text: bytes) -> bool:
    """Whether it is in a language such as Turkish, where the capital I stands for ı."""
    return text.count("ı".encode()) > 0.01 * len(text)


def chinese_unit(words: str) -> str | None:
    """What some words of already segmented Chinese are; None for other text."""
    lengths = [] if words.isascii() else list(map(len, re.findall(f"[{HAN}]+", words)))
    if not lengths or len(lengths) < 0.05 * len(words.split()):
        return None
    return "characters" if max(lengths) == 1 else "chinese"


def cased_words(corpus: Corpus) -> frozenset[str] | None:
    """The few tokens with capitals in lower-case text, such as `N`; None for any other text."""
    cased: set[str] = set()
    has_lower_case = False
    for text in corpus.type_lines():
        has_lower_case = has_lower_case or text != text.upper()
        if text != text.lower():
            found = (word for word in text.split("\n") if word != word.lower())
            cased.update(islice(found, MAX_CASED_WORDS + 1))
        if len(cased) > MAX_CASED_WORDS:
            return None
    return frozenset(cased) if has_lower_case and 20 * len(cased) <= len(corpus.types) else None

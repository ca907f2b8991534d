"""The parts of `gensim.utils` that word-vector programs use."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator

from wordvane.compat.errors import BadValueError, raised_as
from wordvane.compat.gensim.saving import SaveLoad as SaveLoad
from wordvane.machine import usable_cores
from wordvane.storage.files import Location
from wordvane.storage.writer import open_output

LETTERS = re.compile(r"[^\W\d]+")
RULE_DEFAULT, RULE_DISCARD, RULE_KEEP = range(3)


def to_unicode(text: str | bytes, encoding: str = "utf8", errors: str = "strict") -> str:
    return text if isinstance(text, str) else str(text, encoding, errors)


def to_utf8(text: str | bytes, errors: str = "strict", encoding: str = "utf8") -> bytes:
    return to_unicode(text, encoding, errors).encode()


any2unicode, any2utf8 = to_unicode, to_utf8


def deaccent(text: str | bytes) -> str:
    apart = unicodedata.normalize("NFD", to_unicode(text))
    bare = "".join(each for each in apart if unicodedata.category(each) != "Mn")
    return unicodedata.normalize("NFC", bare)


def simple_tokenize(text: str) -> Iterator[str]:
    """The runs of letters and underscores."""
    return iter(LETTERS.findall(text))


def tokenize(
    text: str | bytes,
    lowercase: bool = False,
    deacc: bool = False,
    encoding: str = "utf8",
    errors: str = "strict",
    to_lower: bool = False,
    lower: bool = False,
) -> Iterator[str]:
    decoded = to_unicode(text, encoding, errors)
    cased = decoded.lower() if lowercase or to_lower or lower else decoded
    return simple_tokenize(deaccent(cased) if deacc else cased)


def simple_preprocess(
    doc: str | bytes, deacc: bool = False, min_len: int = 2, max_len: int = 15
) -> list[str]:
    """The tokens in lower case, except those that start with `_`."""
    runs = tokenize(doc, True, deacc, errors="ignore")
    return [run for run in runs if min_len <= len(run) <= max_len and run[0] != "_"]


def keep_vocab_item(
    word: str,
    count: int,
    min_count: int,
    trim_rule: Callable[[str, int, int], int | None] | None = None,
) -> bool:
    decision = trim_rule and trim_rule(word, count, min_count)
    return decision == RULE_KEEP or (decision != RULE_DISCARD and count >= min_count)


def save_as_line_sentence(corpus: Iterable[Iterable[str]], filename: Location) -> None:
    with raised_as(BadValueError), open_output(filename) as file:
        file.writelines(f"{' '.join(sentence)}\n".encode() for sentence in corpus)


def effective_n_jobs(n_jobs: int | None) -> int:
    """As in joblib, -1 is every core, and -2 all but one."""
    if n_jobs == 0:
        raise BadValueError("n_jobs is 0; give 1 or more, or -1 for every core")
    return 1 if n_jobs is None else n_jobs if n_jobs > 0 else max(usable_cores() + 1 + n_jobs, 1)

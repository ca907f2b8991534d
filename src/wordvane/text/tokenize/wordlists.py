"""Lists of words that users give as an option: stop words, terms, words to keep."""

import logging
import re
from typing import Any

from wordvane.errors import WordvaneError
from wordvane.storage.files import display_name
from wordvane.storage.keys import Key, decode_key, encode_key
from wordvane.storage.reader import open_input

ENGLISH_CONNECTORS = (
    *("a", "an", "the", "and", "or"),
    *("of", "for", "to", "in", "on", "at", "by", "from", "with", "without"),
)
# A line of a jieba dictionary: the term, then perhaps a frequency and a part of speech. A term that
# is not ASCII cannot be mistaken for two words or a number, so more may follow it.
DICTIONARY_LINE = re.compile(
    r"(\S+?)(?:(?:\s+|(?<![\0-\x7f])[,;])([0-9]{1,15})(?:[\s,;]+[A-Za-z]\w*)?"
    r"|(?<![\0-\x7f])\s+[A-Za-z]{1,4})?(?:(?<=[^\0-\x7f])[,;]+)?"
)
UNDECODABLE = "\ufffd"
MAX_REPORTED_LINES = 10

log = logging.getLogger(__name__)


def word_list(words: Any, encoding: str = "utf-8") -> list[Key]:
    """The words themselves, or those of a file with one a line."""
    if not isinstance(words, str):
        return [decode_key(encode_key(word)) for word in words or ()]
    lines = _numbered_lines(words, encoding)
    if damaged := [number for number, line in lines.items() if UNDECODABLE in line]:
        raise _not_text(words, damaged[0], encoding)
    return list(lines.values())


def connector_list(words: Any, encoding: str = "utf-8") -> list[Key]:
    return word_list(ENGLISH_CONNECTORS if words == "english" else words, encoding)


def term_list(words: Any, encoding: str = "utf-8") -> dict[str, int | None]:
    """Each term with its frequency, if it has one. A file's damaged lines are left out."""
    is_file = isinstance(words, str)
    lines = _numbered_lines(words, encoding) if is_file else dict(enumerate(word_list(words)))
    terms: dict[str, int | None] = {}
    damaged: dict[int, str] = {}
    for number, line in lines.items():
        if (match := DICTIONARY_LINE.fullmatch(str(line))) and UNDECODABLE not in match[0]:
            # Nor does jieba take a number after a tab: THUOCL's are counts on another scale.
            is_frequency = match[2] and "\t" not in match[0][: match.start(2)]
            terms[match[1]] = int(match[2]) if is_frequency else None
        else:
            damaged[number] = str(line)
    undecodable = [number for number, line in damaged.items() if UNDECODABLE in line]
    if is_file and 4 * len(undecodable) > len(lines):
        raise _not_text(words, undecodable[0], encoding)
    for number, line in list(damaged.items())[:MAX_REPORTED_LINES]:
        if not is_file or not terms:
            where = f"{words}, line {number:,}" if is_file else "user_words"
            raise WordvaneError(
                f"{where} holds {line!r:.60}; a term cannot hold a space (phrases joins words)"
            )
        log.warning(
            f"{display_name(words)}, line {number:,}: left out {line!r:.60}; a line is a term "
            "without spaces, then perhaps a frequency and a part of speech"
        )
    if len(damaged) > MAX_REPORTED_LINES:
        log.warning(f"{display_name(words)}: left out {len(damaged):,} such lines in all")
    return terms


def _numbered_lines(location: str, encoding: str) -> dict[int, str]:
    """Published lists are UTF-8 whatever a corpus is, so that is always accepted too."""
    with open_input(location) as file:
        content = file.read_whole()
    texts = [content.decode(each, "replace") for each in ("utf-8", encoding)]
    texts = [text.replace("\0", UNDECODABLE) for text in texts]  # UTF-16 read as anything else
    beyond_ascii = len(texts[0]) - len(texts[0].encode("ascii", "ignore"))
    text = texts[10 * texts[0].count(UNDECODABLE) > beyond_ascii].removeprefix("\ufeff")
    lines = enumerate(map(str.strip, re.split(r"\r\n?|\n", text)), 1)
    return {number: line for number, line in lines if line}


def _not_text(location: str, line: int, encoding: str) -> WordvaneError:
    return WordvaneError(
        f"{location}, line {line:,}: not {encoding.upper()} text; save it as UTF-8, or in the "
        "corpus's encoding"
    )

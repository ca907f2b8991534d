"""Lists of words that users give as an option: stop words, terms, words to keep."""

import re
from typing import Any

from wordvane.errors import WordvaneError
from wordvane.storage.keys import Key, decode_key, encode_key
from wordvane.storage.reader import open_input

ENGLISH_CONNECTORS = (
    *("a", "an", "the", "and", "or"),
    *("of", "for", "to", "in", "on", "at", "by", "from", "with", "without"),
)
# A line of a jieba dictionary: the term, then perhaps a frequency and a part of speech.
DICTIONARY_LINE = re.compile(r"(\S+)(?:\s+\d+(?:\s+[a-z]+)?|(?<![\0-\x7f])\s+[a-z]{1,4})?")


def word_list(words: Any) -> list[Key]:
    """The words themselves, or those of a UTF-8 file with one a line."""
    if not isinstance(words, str):
        return [decode_key(encode_key(word)) for word in words or ()]
    with open_input(words) as stream:
        content = stream.read_whole()
    try:
        lines = content.decode("utf-8-sig").splitlines()
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise WordvaneError(f"{words}, line {line:,}: not UTF-8; save it as UTF-8") from None
    return [line.strip() for line in lines if line.strip()]


def connector_list(words: Any) -> list[Key]:
    return word_list(ENGLISH_CONNECTORS if words == "english" else words)


def term_list(words: Any) -> frozenset[str]:
    terms = set()
    for line in map(str, word_list(words)):
        if not (match := DICTIONARY_LINE.fullmatch(line)):
            raise WordvaneError(
                f"user_words holds {line!r}; a term cannot hold a space (phrases joins words)"
            )
        terms.add(match[1])
    return frozenset(terms)

"""Lists of words that users give as an option: stop words, terms, words to keep."""

from typing import Any

from wordvane.storage.files import open_input
from wordvane.storage.keys import Key, decode_key, encode_key


def word_list(words: Any) -> list[Key]:
    """The words themselves, or those of a UTF-8 file with one a line."""
    if isinstance(words, str):
        with open_input(words) as stream:
            return list(stream.read().decode("utf-8-sig").split())
    return [decode_key(encode_key(word)) for word in words or ()]

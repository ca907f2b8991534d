"""A model's words for readers that know only text."""

from wordvane.errors import WordvaneError
from wordvane.storage.keys import INTEGER_MARK, KeyTable


def as_text(words: KeyTable) -> KeyTable:
    """The same rows, with each integer spelt out."""
    if INTEGER_MARK not in words.data.tobytes():
        return words
    spellings = [word.removeprefix(INTEGER_MARK) for word in words.encoded()]
    if len(set(spellings)) < len(spellings):
        raise WordvaneError(
            "the model holds a number both as an integer and as text, which ARPA and KenLM cannot "
            "tell apart; save it as .wv and score lists of tokens"
        )
    return KeyTable.from_encoded(spellings)

"""The adapters' errors. Each also derives from the built-in one that the original raises."""

import contextlib
import difflib
import re
from collections.abc import Iterable, Iterator, Mapping

from wordvane.errors import WordvaneError

GENSIM_3_ARGUMENTS = {
    "size": "vector_size",
    "iter": "epochs",
    "sentences": "corpus_iterable",
    "common_terms": "connector_words",
}
GENSIM_3_ATTRIBUTES = {
    "vocab": "key_to_index, index_to_key and get_vecattr(key, 'count')",
    "index2word": "index_to_key",
    "index2entity": "index_to_key",
    "syn0": "vectors",
    "syn0norm": "get_normed_vectors()",
    "vectors_norm": "get_normed_vectors()",
    "add": "add_vectors",
    "accuracy": "evaluate_word_analogies",
    "iter": "epochs",
}


class BadValueError(WordvaneError, ValueError):
    """An argument's value, or a file's content."""


class BadArgumentError(WordvaneError, TypeError):
    """An argument that does not exist, or that cannot be honoured."""


class NoSuchAttributeError(WordvaneError, AttributeError):
    """An attribute that does not exist, or a file that holds another class."""


class NotReadyError(WordvaneError, RuntimeError):
    """A model that lacks what the call needs."""


class NoWordsError(WordvaneError, ZeroDivisionError):
    """The mean of an empty list of words."""


class CutOffError(WordvaneError, EOFError):
    """A vector file whose rows do not match its header."""


class UnreadableError(WordvaneError, OSError):
    """A file that cannot be used."""


class MissingFileError(UnreadableError, FileNotFoundError):
    """A file that does not exist."""


@contextlib.contextmanager
def raised_as(kind: type[WordvaneError], names: Mapping[str, str] | None = None) -> Iterator[None]:
    """Re-raises wordvane's errors as `kind`, with our settings renamed as `names` says."""
    try:
        yield
    except WordvaneError as error:
        if type(error).__module__ == __name__:
            raise
        message = str(error)
        if names:  # except within quotes, which hold the user's own words
            message = re.sub(r"'[^']*'|\w+", lambda word: names.get(word[0], word[0]), message)
        if isinstance(error.__cause__, OSError):
            is_missing = isinstance(error.__cause__, FileNotFoundError)
            kind = MissingFileError if is_missing else UnreadableError
        raise kind(message) from error


def refuse_arguments(call: str, unknown: Mapping[str, object], known: Iterable[str] = ()) -> None:
    for name in unknown:
        if name in GENSIM_3_ARGUMENTS:
            raise BadArgumentError(f"{name} is gensim 3's name; use {GENSIM_3_ARGUMENTS[name]}")
        near = difflib.get_close_matches(name, list(known), n=1)
        advice = f"; did you mean {near[0]}?" if near else ""
        raise BadArgumentError(f"{call} has no argument {name}{advice}")


def no_attribute(owner: object, name: str) -> NoSuchAttributeError:
    if name in GENSIM_3_ATTRIBUTES:
        return NoSuchAttributeError(f"{name} is gensim 3's name; use {GENSIM_3_ATTRIBUTES[name]}")
    return NoSuchAttributeError(f"wordvane's {type(owner).__name__} has no attribute {name!r}")

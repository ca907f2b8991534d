"""wordvane's errors, each also of the built-in kind that a peer's users already catch."""

import contextlib
import re
from collections.abc import Iterator, Mapping

from wordvane.errors import WordvaneError


class BadValueError(WordvaneError, ValueError):
    """An argument's value, or a file's content."""


class BadArgumentError(WordvaneError, TypeError):
    """An argument that does not exist, or that cannot be honoured."""


class NoSuchAttributeError(WordvaneError, AttributeError):
    """An attribute that does not exist, or a file that holds another class."""


class NotReadyError(WordvaneError, RuntimeError):
    """A model that lacks what the call needs."""


class NoWordsError(WordvaneError, ZeroDivisionError):
    """A mean of nothing."""


class CutOffError(WordvaneError, EOFError):
    """A vector file whose rows do not match its header."""


class UnreadableError(WordvaneError, OSError):
    """A file that cannot be used."""


class MissingFileError(UnreadableError, FileNotFoundError):
    """A file that does not exist."""


@contextlib.contextmanager
def raised_as(kind: type[WordvaneError], names: Mapping[str, str] | None = None) -> Iterator[None]:
    """Gives wordvane's own errors a kind, and the peer's `names` for the settings in them."""
    try:
        yield
    except WordvaneError as error:
        if type(error).__module__ == __name__:
            raise
        message = str(error)
        if names:  # but not within quotes, where the user's own words stand
            message = re.sub(r"'[^']*'|\w+", lambda word: names.get(word[0], word[0]), message)
        if isinstance(error.__cause__, OSError):
            is_missing = isinstance(error.__cause__, FileNotFoundError)
            kind = MissingFileError if is_missing else UnreadableError
        raise kind(message) from error

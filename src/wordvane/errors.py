"""The errors that users can cause. Each says what was found, where, and what to do."""

import importlib
from types import ModuleType


class WordvaneError(Exception):
    """A mistake in the input or the settings; the message is one line."""


class UnknownWordError(WordvaneError, KeyError):
    """A word that the model does not hold."""

    def __str__(self) -> str:
        return str(self.args[0])  # KeyError would quote the message


class NothingToLearnError(WordvaneError):
    """Text in which no two words of the vocabulary stand together."""


def import_optional(module: str, *, extra: str) -> ModuleType:
    """Imports a module that only one of the package's extras installs."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise WordvaneError(
            f"this needs {error.name or module}, which is not installed; in wordvane's folder, "
            f'run: pip install ".[{extra}]"'
        ) from error

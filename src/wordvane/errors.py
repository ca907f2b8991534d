"""The errors that users can cause. Each says what was found, where, and what to do."""

import importlib
import re
import sys
from types import ModuleType

# A URL's scheme (`Path` makes one slash of two), its user and password, its address, and its
# query. A password may hold an unescaped slash, as the keys of S3 do.
URL_PARTS = (
    r"(?i)(\b[a-z][a-z0-9+]{1,20}://?)(?:[^\s/?]*@|[^\s/:]*:(?!\d+[/?])\S{0,200}?@)?([^\s?#]*)"
    r"(?:[?#]\S*?(?=['\")]?[:,;.]?(?:\s|$)))?"
)


def without_credentials(text: str) -> str:
    """The text without the user, password and query of any URL in it."""
    return re.sub(URL_PARTS, r"\1\2", text) if ":/" in text else text


class WordvaneError(Exception):
    """A mistake in the input or the settings, told in one line. The base of our other errors."""

    def __init__(self, *args: object) -> None:
        super().__init__(*(without_credentials(a) if isinstance(a, str) else a for a in args))


class UnknownWordError(WordvaneError, KeyError):
    """A word that the model does not hold. It is also a `KeyError`."""

    @property
    def reason(self) -> str:
        """The message without its suggestions."""
        return str(getattr(self.args[0], "reason", self.args[0]))

    @property
    def suggestions(self) -> list[str | int]:
        """The keys that may have been meant, likeliest first. They are found on first use."""
        return list(getattr(self.args[0], "suggestions", ()))

    def __str__(self) -> str:
        return str(self.args[0])  # KeyError would quote the message


class NothingToLearnError(WordvaneError):
    """Text in which no two words of the vocabulary occur together."""


def import_optional(module: str, *, extra: str) -> ModuleType:
    """Imports a module that only one of the package's extras installs."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise WordvaneError(
            f"this needs {error.name or module}, which is not installed; "
            f"to add the [{extra}] extra, run: {_install_command(extra)}"
        ) from error


def _install_command(extra: str) -> str:
    """The command that installs an extra's requirements into the running Python.

    It never names wordvane: an index may hold another package of that name, and the URL that
    wordvane came from may be out of date or contain a password.
    """
    import shlex
    from importlib import metadata
    from subprocess import list2cmdline

    try:
        installed = metadata.distribution("wordvane")
    except metadata.PackageNotFoundError:
        return f"""pip install ".[{extra}]" (in wordvane's folder)"""
    condition = re.compile(rf"(.+)(?:;| and) extra == '{extra}'")
    found = filter(None, map(condition.fullmatch, installed.requires or ()))
    # Double quotes mean the same to cmd, PowerShell and POSIX shells.
    requirements = " ".join(f'"{requirement[1]}"' for requirement in found)
    python = (list2cmdline if sys.platform == "win32" else shlex.join)([sys.executable])
    if (installed.read_text("INSTALLER") or "").startswith("uv"):  # its environments have no pip
        return f"uv pip install --python {python} {requirements}"
    return f"{python} -m pip install {requirements}"

"""The options for reading, writing, scoring and comparing vectors."""

import os
from typing import Any, Literal

from wordvane.errors import WordvaneError
from wordvane.settings.base import Options, option, settings_class

Method = Literal["additive", "multiplicative"]
Format = Literal["wordvane", "binary", "text", "glove", "parquet", "projector"]


@settings_class
class LoadSettings(Options):
    """Which rows of a vector file are read, and how."""

    limit: int | None = option(None, least=1)
    """Read only the first rows, which in most files are the most frequent words."""
    words: Any = None
    """Keep only these words: a file with one a line, or in Python a list."""
    dim: int | None = option(None, least=1)
    """How many fields at the end of a line are the vector; needed if a key ends in a decimal."""
    encoding: str = "utf-8"
    """The encoding of the file's keys."""
    undecodable: Literal["backslashreplace", "replace", "ignore"] = "backslashreplace"
    """How bytes that are invalid in that encoding are handled, as in `bytes.decode`."""
    verify: bool = True
    """Check all of a .wv file against its checksums. Without that, it opens at once."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.words, os.PathLike):
            object.__setattr__(self, "words", os.fspath(self.words))
        try:
            keeps_ascii = b"0 \n".decode(self.encoding, "replace") == "0 \n"
        except LookupError:
            keeps_ascii = False
        if not keeps_ascii:
            raise WordvaneError(
                f"encoding is {self.encoding!r}; vector files can be in utf-8, gb18030, latin-1 "
                "or another superset of ASCII"
            )


@settings_class
class SaveSettings(Options):
    """How vectors are written."""

    format: Format | None = None
    """The format to write; by default the suffix chooses it."""
    blanks: str | None = None
    """A replacement, such as _, for spaces inside keys, in formats that cannot hold them."""
    bits: int | None = None
    """16, 8 or 4: store each number in so many bits, for a smaller .wv file of vectors alone."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.bits not in (None, 16, 8, 4):
            raise WordvaneError(f"bits is {self.bits}; vectors are stored in 16, 8 or 4")


@settings_class
class SubwordSettings(Options):
    """How subwords are fitted to vectors."""

    blend: bool = True
    """Also improve the known words' vectors with their subwords, or else leave them as they are."""
    progress: bool | None = option(None, also=int)
    """Draw a progress bar for the fit. By default one is drawn if standard error is a terminal."""


@settings_class
class ConversionSettings(SubwordSettings, LoadSettings, SaveSettings):
    """How a vector file is converted."""

    dim: int | None = option(None, least=1)
    """The dimensions to write. Vectors that have more are reduced by PCA."""
    subwords: bool = False
    """Fit vectors for character n-grams, which give typos and unseen words a vector."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.blend or self.subwords):
            raise WordvaneError("blend is an option of subwords; give subwords too")


@settings_class
class EvaluationSettings(Options):
    """How vectors are scored on a test set."""

    top: int | None = option(None, least=1)
    """Use only the most frequent words. By default 30,000 for analogies, and all for pairs."""
    method: Method = "additive"
    """How an analogy is answered: 3CosAdd or 3CosMul."""
    case_sensitive: bool = False
    """Tell Paris from paris. By default a word is its most frequent spelling."""
    encoding: str = "utf-8"
    """The encoding of the test set."""
    columns: Any = None
    """The columns of two words and a score, or of four words: names, or numbers such as 2,3,5."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if (given := self.columns) is None:
            return
        listed = given if isinstance(given, list | tuple) else str(given).split(",")
        columns = tuple(str(column).strip() for column in listed)
        if len(columns) not in (3, 4) or len(set(columns)) < len(columns):
            raise WordvaneError(
                f"columns is {given!r}; name those of two words and a score, or of four words"
            )
        object.__setattr__(self, "columns", columns)


@settings_class
class ComparisonSettings(Options):
    """How two sets of vectors are compared."""

    top: int = option(10_000, least=2)
    """Compare this many shared words, the most frequent first."""
    k: int = option(10, least=1, most=1000)
    """How many neighbours of each word are compared."""
    show: int = option(20, least=0)
    """How many of the words that moved most are listed."""

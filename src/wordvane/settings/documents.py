"""The options for scoring the documents of a data set."""

import os
from collections.abc import Callable, Mapping
from typing import ClassVar

from wordvane.settings.base import Options, option, settings_class
from wordvane.settings.language_model import HeldOutSettings
from wordvane.settings.run import FileOrObject
from wordvane.settings.text import TokenizerChoice


@settings_class
class DocumentSettings(Options):
    """How documents are scored."""

    _ADVICE: ClassVar[Mapping[str, str]] = {
        "keep": "keep is for score_file; in memory, select with score_documents(...).best(share)"
    }

    column: str | None = None
    """The column of a table (a name, or a number from 1) or the JSON field that holds the text."""
    against: FileOrObject = option(None, also=object)
    """A second model, of general text. Documents then rank by the difference in cross-entropy."""
    prefix: str = ""
    """Text to put before the name of each added column."""
    bos: bool = True
    """Score each line as the start of a sentence."""
    eos: bool = True
    """Also predict the end of the sentence."""
    tokenizer: TokenizerChoice = option("auto", also=(Callable, os.PathLike))
    """Replaces the model's own tokenizer; whitespace only splits at spaces, as KenLM does."""


@settings_class
class DocumentFileSettings(DocumentSettings, HeldOutSettings):
    """The same for files, of which the best share may be kept."""

    keep: float | None = option(None, positive=True, most=1)
    """Write only this share of the documents, the best; 0.3 keeps three in ten."""
    progress: bool | None = None
    """Draw a progress bar. By default one is drawn if standard error is a terminal."""

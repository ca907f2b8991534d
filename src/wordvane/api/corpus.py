"""Reading text once, for any number of trainings."""

from typing import Any

from wordvane.settings.text import TextSettings
from wordvane.text.corpus import Corpus
from wordvane.text.read import read_corpus


def prepare(source: Any, **options: Any) -> Corpus:
    """Reads and tokenises text. `train` and `train_lm` take the result, or its saved file."""
    return read_corpus(source, TextSettings.from_options(options))

"""Reading text once, for any number of trainings."""

from typing import Any

from wordvane.errors import WordvaneError
from wordvane.settings.text import ReadingSettings
from wordvane.text.corpus import Corpus
from wordvane.text.read import read_corpus


def prepare(source: Any, **options: Any) -> Corpus:
    """Reads and tokenises text. `train` and `train_lm` take the result, or its saved file."""
    for name in options.keys() & {"min_count", "max_vocabulary", "keep_words"}:
        raise WordvaneError(f"a prepared corpus keeps every word; give {name} when you train")
    corpus = read_corpus(source, ReadingSettings.from_options(options))
    corpus.require_tokens()
    return corpus

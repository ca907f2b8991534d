"""Starting from vectors that were trained elsewhere."""

import logging

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.settings.training import ChosenSettings
from wordvane.storage.container import require_intact
from wordvane.text.corpus import Corpus
from wordvane.text.vocabulary import Vocabulary, rows_in, select_vocabulary
from wordvane.training.fit import Start
from wordvane.vectors.table import Vectors

log = logging.getLogger(__name__)


def covered_types(given: Vectors, corpus: Corpus) -> np.ndarray:
    """For each of the corpus's types, whether it has a given vector."""
    require_intact(given.words.data)
    covered: np.ndarray = rows_in(given.words, corpus.types) >= 0
    if not covered.any():
        raise WordvaneError(
            f"init has none of the corpus's words: its keys are like {given.words[:3]}, and the "
            f"corpus's like {corpus.types[:3]}; check the tokenizer and the letter case"
        )
    return covered


def start_from(
    given: Vectors, covered: np.ndarray, corpus: Corpus, settings: ChosenSettings, *, freeze: bool
) -> tuple[Vocabulary, Start]:
    """A vocabulary of the corpus's words and every given word, and a start from their vectors."""
    cap = settings.max_vocabulary
    seen = select_vocabulary(corpus, settings, None if cap else covered)
    rows = rows_in(seen.words, given.words)
    unseen = np.flatnonzero(rows < 0)[: cap and cap - len(seen)]
    rows[unseen] = len(seen) + np.arange(len(unseen))
    words = seen.words.joined(given.words.take(unseen))
    counts = np.pad(seen.counts, (0, len(unseen)))
    vocabulary = Vocabulary(words, counts, seen.min_count, seen.rare_words, seen.rare_counts)
    is_given = np.zeros(len(words), bool)
    is_given[rows[rows >= 0]] = True
    log.info(f"init gives {is_given[: len(seen)].sum():,} of the corpus's {len(seen):,} words.")
    matrix = given.matrix if rows.min() >= 0 else given.matrix[rows >= 0]
    return vocabulary, Start(frozen=is_given if freeze else None, given=(rows[rows >= 0], matrix))

"""Starting from vectors that were trained elsewhere."""

import dataclasses
import logging

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.settings.training import ChosenSettings
from wordvane.text.corpus import Corpus
from wordvane.text.vocabulary import Vocabulary, select_vocabulary
from wordvane.text.wordlists import word_list
from wordvane.training.fit import Start
from wordvane.vectors.table import Vectors

log = logging.getLogger(__name__)


def uncovered_share(given: Vectors, corpus: Corpus) -> float:
    """The share of the corpus's tokens whose words have no given vector."""
    lacking = np.fromiter((word not in given.words for word in corpus.types), bool)
    return float(corpus.counts[lacking].sum() / corpus.tokens)


def start_from(
    given: Vectors, corpus: Corpus, settings: ChosenSettings, *, freeze: bool
) -> tuple[Vocabulary, Start]:
    """A vocabulary of the corpus's words and every given word, and a start from their vectors."""
    shared = [word for word in corpus.types if word in given.words]
    if not shared:
        raise WordvaneError(
            f"init has none of the corpus's words: its keys are like {given.words[:3]}, and the "
            f"corpus's like {corpus.types[:3]}; check the tokenizer and the letter case"
        )
    cap = settings.max_vocabulary
    keep_words = (
        word_list(settings.keep_words) if cap else [*shared, *word_list(settings.keep_words)]
    )
    seen = select_vocabulary(corpus, dataclasses.replace(settings, keep_words=keep_words))
    rows = np.fromiter(map(seen.words.find, given.words), np.intp, len(given))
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

"""Word2Vec's attributes, which users may change at any time, as wordvane's settings."""

import math
import sys
from typing import Any

from wordvane.compat.errors import BadValueError, raised_as
from wordvane.compat.recipe import DEFAULT_SAMPLE, classic_settings, default_subsample
from wordvane.settings.training import MAX_WINDOW, ChosenSettings
from wordvane.text.vocabulary import Vocabulary

# A `sample` of 1 or more is the count from which words are thinned: √x + x is 1 at x = 1 / this.
THINNING_START = (3 + math.sqrt(5)) / 2
GENSIM_NAMES = {
    "dim": "vector_size",
    "learning_rate": "alpha",
    "final_learning_rate": "min_alpha",
    "subsample": "sample",
    "threads": "workers",
    "negatives": "negative",
    "noise_exponent": "ns_exponent",
    "max_vocabulary": "max_final_vocab",
}


class Options:
    vector_size: int
    alpha: float
    window: int
    min_count: float
    max_vocab_size: int | None
    sample: float
    seed: int
    workers: int
    min_alpha: float
    sg: int
    hs: int
    negative: int
    ns_exponent: float
    cbow_mean: int
    epochs: int
    sorted_vocab: int
    batch_words: int
    max_final_vocab: int | None
    shrink_windows: bool
    sample_is_default: bool

    def _settings(self, vocabulary: Vocabulary | None = None, **changes: Any) -> ChosenSettings:
        caps = [int(cap) for cap in (self.max_vocab_size, self.max_final_vocab) if cap is not None]
        settings: dict[str, Any] = {
            "dim": self.vector_size,
            "window": self._window(),
            "fixed_window": not self.shrink_windows,
            "combine": "mean" if self.cbow_mean or self.sg else "sum",
            "noise_exponent": self.ns_exponent,
            "subsample": self._subsample(vocabulary),
            "min_count": max(math.ceil(self.min_count or 1), 1),
            "max_vocabulary": min(caps, default=None),
            "epochs": self.epochs,
            # A loop that lowers the rate by hand may end below 0, which must not stop `save`.
            "learning_rate": max(self.alpha, sys.float_info.min),
            "final_learning_rate": max(self.min_alpha, 0),
            "seed": self.seed,
            "skipgram": bool(self.sg),
            "hierarchical": bool(self.hs),
            "negatives": self.negative,
            "threads": self.workers,
        }
        with raised_as(BadValueError, GENSIM_NAMES):
            return classic_settings(**settings | changes)

    def _window(self) -> int:
        """Recommenders ask for the whole sentence with a huge number, such as 9999999."""
        return min(int(self.window), MAX_WINDOW)

    def _subsample(self, vocabulary: Vocabulary | None) -> float:
        sample = self.sample or 0
        if vocabulary is None:
            return min(sample, 1)
        counts = vocabulary.counts
        if sample >= 1:
            return min(sample * THINNING_START / int(counts.sum()), 1)
        if self.sample_is_default and sample == DEFAULT_SAMPLE:
            return default_subsample(counts)
        return sample

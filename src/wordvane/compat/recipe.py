"""Classic word2vec in wordvane's terms. Nothing here follows wordvane's own defaults."""

from typing import Any

import numpy as np

from wordvane.compat.errors import BadValueError
from wordvane.settings.text import ReadingSettings
from wordvane.settings.training import ChosenSettings
from wordvane.text.corpus import Corpus
from wordvane.text.tokenizer import Tokenizer

DEFAULT_SAMPLE = 1e-3
LEAST_KEPT_SHARE = 0.5
# Cuts at blanks alone, unless the text is Chinese without blanks.
TOKENIZER = Tokenizer(chinese_unit="chinese")


def classic_settings(
    *, skipgram: bool, hierarchical: bool, negatives: int, **settings: Any
) -> ChosenSettings:
    if not hierarchical and negatives <= 0:
        raise BadValueError("hs and negative are both 0, so nothing would be trained; set one")
    losses = ["hierarchical"] * hierarchical + ["negative"] * (negatives > 0)
    classic: dict[str, Any] = {
        "architecture": "skipgram" if skipgram else "cbow",
        "loss": "+".join(losses),
        "negatives": max(negatives, 1),
        "noise_exponent": 0.75,
        "combine": "mean",
        "fixed_window": False,
        "num_skips": None,
        "add_output_vectors": False,
        "center": False,
    }
    return ChosenSettings(**classic | settings)


def default_subsample(counts: np.ndarray) -> float:
    """The classic default, unless it would drop most of the text, as in a small vocabulary."""
    from wordvane.network.windows import keep_probabilities

    kept = counts @ keep_probabilities(counts, DEFAULT_SAMPLE)
    return DEFAULT_SAMPLE if kept >= LEAST_KEPT_SHARE * counts.sum() else 0


def read_words(source: Any, threads: int) -> Corpus:
    """Token lists as they are; texts and files cut at blanks."""
    from wordvane.text.read import read_corpus

    return read_corpus(source, ReadingSettings(threads=threads), tokenizer=TOKENIZER)

"""The word2vec settings that follow from the corpus when the user leaves them open."""

import math
from typing import Literal

import numpy as np

from wordvane.network.windows import keep_probabilities, mean_context
from wordvane.settings.training import ChosenSettings, Settings
from wordvane.text.corpus import Corpus
from wordvane.training.epoch_plan import sentence_lengths
from wordvane.training.run import Defaults

# The least tokens for each min_count. A small corpus cannot spare its rare words.
MIN_COUNTS = {10: 200_000_000, 5: 500_000, 3: 100_000, 2: 10_000, 1: 0}
# Below this, every word is a frequent word, and a mean is mostly made of the words themselves.
SMALL_VOCABULARY = 1000
LEAST_KEPT_SHARE = 0.35
FEWEST_EPOCHS = 3
# With more epochs than this, a small corpus is learned by heart and its vectors get worse.
SMALL_CORPUS, SMALL_CORPUS_EPOCHS = 500_000, 25
# With the full rate and epochs, an update forgets: it lost nine points on the analogies.
LEAST_RATE_SHARE, LEAST_EPOCHS_SHARE = 1 / 4, 1 / 3
FULL_RATE_CONTEXT = 20  # words


def choose_settings(
    settings: Settings, corpus: Corpus, *, novelty: float | None = None
) -> tuple[ChosenSettings, list[str]]:
    """Settings with nothing left open, and the names of those that were chosen here.

    For a run that starts from trained vectors, `novelty` is the share of the work still to do.
    """
    defaults, tokens = Defaults(settings.as_options()), corpus.tokens
    choose = defaults.choose
    needs_pairs = settings.num_skips or (
        settings.window == "sentence" and settings.combine == "mean"
    )
    is_skipgram = choose("architecture", "skipgram" if needs_pairs else "cbow") == "skipgram"
    choose("dim", 100)
    window = choose("window", 5 if is_skipgram else 10)
    choose("negatives", 5 if is_skipgram else 11)  # with the target, whole tiles of six
    min_count = choose("min_count", max(n for n, least in MIN_COUNTS.items() if tokens >= least))
    counts = np.sort(corpus.counts[corpus.counts >= min_count])[::-1][: settings.max_vocabulary]
    is_large = len(counts) >= SMALL_VOCABULARY
    choose("subsample", _subsample(counts) if is_large else 0.0)
    share = 1.0 if novelty is None else novelty
    epochs = _epochs(tokens, is_costly=settings.loss == "softmax")
    choose("epochs", math.ceil(epochs * max(share, LEAST_EPOCHS_SHARE)))
    rate = 0.025 if is_skipgram else _cbow_rate(settings, window, corpus)
    rate = choose("learning_rate", _rounded(rate * max(share, LEAST_RATE_SHARE)))
    choose("final_learning_rate", _rounded(rate / 250))
    postprocesses = is_large and novelty is None
    choose(
        "add_output_vectors", postprocesses and not is_skipgram and "negative" in settings.losses
    )
    choose("center", postprocesses)
    return ChosenSettings(**defaults.values), defaults.chosen


def _subsample(counts: np.ndarray) -> float:
    """Drops more of a large corpus than of a small one, but keeps `LEAST_KEPT_SHARE`."""
    threshold = min(max(0.3 / counts.sum() ** 0.5, 1e-4), 1e-3)
    while counts @ keep_probabilities(counts, threshold) < LEAST_KEPT_SHARE * counts.sum():
        threshold *= 2
    return _rounded(threshold, digits=1)


def _cbow_rate(settings: Settings, window: int | Literal["sentence"], corpus: Corpus) -> float:
    """Each word of a context takes the whole gradient, so a wide context needs shorter steps.

    In a sum the words lengthen the hidden row as well, and count twice.
    """
    context = math.inf if window == "sentence" else mean_context(window, settings.fixed_window)
    if context > FULL_RATE_CONTEXT:
        lengths = sentence_lengths(corpus).items()
        context = sum(n * count * min(n - 1, context) for n, count in lengths) / corpus.tokens
    excess = max(context / FULL_RATE_CONTEXT, 1)
    return 0.05 / excess if settings.combine == "mean" else 0.005 / excess**2


def _epochs(tokens: int, is_costly: bool) -> int:
    """40 for a million tokens, 13 for 17 million, 3 for a billion."""
    epochs = 40 * (1e6 / tokens) ** 0.4
    if is_costly:
        epochs = 3 * (1e6 / tokens) ** 0.6
    if tokens < SMALL_CORPUS:
        epochs = min(epochs, SMALL_CORPUS_EPOCHS)
    return round(max(epochs, 1 if is_costly else FEWEST_EPOCHS))


def _rounded(value: float, digits: int = 3) -> float:
    return float(f"{value:.{digits}g}")

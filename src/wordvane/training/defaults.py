"""The word2vec settings that follow from the corpus when the user leaves them open."""

import math
from typing import Literal, NamedTuple

import numpy as np

from wordvane.network.windows import context_in_sentence, keep_probabilities, mean_context
from wordvane.settings.training import ChosenSettings, Settings
from wordvane.text.corpus import Corpus
from wordvane.training.corpus_statistics import is_prose, unseen_pair_share
from wordvane.training.epoch_plan import collisions, sentence_lengths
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
FULL_RATE_COUNT, MOST_SLOWING = 25, 25  # the count is a mean word's, in a small vocabulary

# Items are best learned briefly. The broad groups come out first; then the vectors take on each
# item's chance neighbours. So the work, in epochs at the full rate, falls as an item's count rises.
ITEM_WORK, ITEM_WORK_EXPONENT = 60, -0.75
# Walks repeat a graph's edges, but a log keeps showing new pairs, and gains from its size.
LOG_UNSEEN_PAIRS, LEAST_LOG_WORK, LOG_WORK_PER_COUNT = 0.15, 4, 1 / 25
FEWEST_ITEM_EPOCHS = 2
FEW_ITEMS = 100


class Effort(NamedTuple):
    epochs: int
    rate_share: float = 1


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
    is_text = is_prose(corpus)
    choose("dim", 100)
    window = choose("window", 5 if is_skipgram else 10)
    choose("negatives", 5 if is_skipgram else 11)  # with the target, whole tiles of six
    # With flatter noise, the neighbours of an item lean toward popular ones, as its successors do.
    choose("noise_exponent", 0.75 if is_text else 0.0 if is_skipgram else 0.25)
    min_count = choose("min_count", max(n for n, least in MIN_COUNTS.items() if tokens >= least))
    counts = np.sort(corpus.counts[corpus.counts >= min_count])[::-1][: settings.max_vocabulary]
    is_large = len(counts) >= SMALL_VOCABULARY
    subsample = choose("subsample", _subsample(counts) if is_large else 0.0)
    kept = counts * keep_probabilities(counts, subsample)
    share = 1.0 if novelty is None else novelty
    effort = Effort(_epochs(tokens, is_costly=settings.loss == "softmax"))
    # A sum and full softmax learn at other paces than the rule for items assumes.
    if not is_text and len(counts) and settings.loss != "softmax" and settings.combine != "sum":
        context = context_in_sentence(window, settings.fixed_window, tokens / corpus.sentences)
        work = _item_work(corpus, counts, _slowness(context, is_skipgram), effort.epochs)
        effort = _effort_for(work, settings.epochs)
    choose("epochs", math.ceil(effort.epochs * max(share, LEAST_EPOCHS_SHARE)))
    rate = effort.rate_share * (0.025 if is_skipgram else 0.05)
    rate = rate if is_skipgram else min(rate, _cbow_rate(settings, window, corpus, kept))
    rate = choose("learning_rate", _rounded(rate * max(share, LEAST_RATE_SHARE)))
    choose("final_learning_rate", _rounded(rate / 250))
    postprocesses = len(counts) >= (SMALL_VOCABULARY if is_text else FEW_ITEMS) and novelty is None
    adds = "negative" in settings.losses and not (is_text and is_skipgram)
    choose("add_output_vectors", postprocesses and adds)
    choose("center", postprocesses)
    return ChosenSettings(**defaults.values), defaults.chosen


def _subsample(counts: np.ndarray) -> float:
    """Drops more of a large corpus than of a small one, but keeps `LEAST_KEPT_SHARE`."""
    threshold = min(max(0.3 / counts.sum() ** 0.5, 1e-4), 1e-3)
    while counts @ keep_probabilities(counts, threshold) < LEAST_KEPT_SHARE * counts.sum():
        threshold *= 2
    return _rounded(threshold, digits=1)


def _cbow_rate(
    settings: Settings, window: int | Literal["sentence"], corpus: Corpus, kept: np.ndarray
) -> float:
    """Each word of a context takes the whole gradient, so a wide context needs shorter steps.

    In a sum the words lengthen the hidden row as well, and count twice. In a tiny vocabulary one
    word fills several places of a context, and takes the gradient that many times. And a small
    vocabulary whose words are all common is soon learned so sharply that long steps oscillate;
    the highest stable rate falls no faster than with the square root of the mean count.
    """
    context = math.inf if window == "sentence" else mean_context(window, settings.fixed_window)
    same_word = collisions(kept)
    if context > FULL_RATE_CONTEXT or context * same_word > 1:
        lengths = sentence_lengths(corpus).items()
        context = sum(n * count * min(n - 1, context) for n, count in lengths) / corpus.tokens
    excess = max(context / FULL_RATE_CONTEXT, 1)
    surplus = kept.mean() / FULL_RATE_COUNT if 0 < len(kept) < SMALL_VOCABULARY else 1
    slowing = min(max(math.sqrt(surplus), 1), MOST_SLOWING)
    if settings.combine == "sum":
        return 0.005 / max(excess**2, slowing)
    return 0.05 / max(excess, slowing, context * same_word)


def _item_work(corpus: Corpus, counts: np.ndarray, slowness: float, prose_epochs: int) -> float:
    """Epochs at the full rate."""
    typical_count = math.sqrt(counts.mean() * np.median(counts))
    work = min(ITEM_WORK * typical_count**ITEM_WORK_EXPONENT * slowness, SMALL_CORPUS_EPOCHS)
    for_a_log = min(max(LEAST_LOG_WORK, LOG_WORK_PER_COUNT * typical_count), prose_epochs)
    if work < for_a_log:
        work = max(work, for_a_log * min(unseen_pair_share(corpus) / LOG_UNSEEN_PAIRS, 1) ** 2)
    return float(work)


def _slowness(context: float, is_skipgram: bool) -> float:
    """How much longer learning takes than with contexts of a usual size.

    Under skip-gram both matrices move once for each context word; under CBOW, only the input does.
    """
    if is_skipgram:
        return min(max(context, 3), 6) / context
    return math.sqrt(min(max(context, 4), 11) / context)


def _effort_for(work: float, given_epochs: int | None) -> Effort:
    """Little work takes a lower rate. More epochs than that, given by the user, add to the work."""
    epochs = max(round(work), FEWEST_ITEM_EPOCHS)
    return Effort(epochs, min(work / min(given_epochs or epochs, FEWEST_ITEM_EPOCHS), 1))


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

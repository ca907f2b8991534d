"""The log-likelihood of sentences under hierarchical softmax, with windows at full reach."""

import math
from collections.abc import Iterable
from itertools import chain, islice

import numpy as np

from wordvane.jit.compile import inline, kernel
from wordvane.storage.arrays import read_only
from wordvane.text.parallel import in_order

SENTENCES_PER_BLOCK = 256
# A product of this many factors of at most 2 is still finite.
FACTORS_PER_LOGARITHM = 512


def log_likelihoods(
    sentences: Iterable[list[int]],
    inputs: np.ndarray,
    outputs: np.ndarray,
    above: np.ndarray,
    *,
    window: int,
    is_skipgram: bool,
    is_mean: bool,
    threads: int,
) -> np.ndarray:
    """For each list of rows, the sum in nats over all that the architecture predicts in it.

    `above` is the tree's `huffman.parents`.
    """
    inputs, outputs = (
        read_only(np.ascontiguousarray(each, np.float32)) for each in (inputs, outputs)
    )
    network = inputs, outputs, above, window, is_skipgram, is_mean

    def score(block: list[list[int]]) -> np.ndarray:
        words = np.fromiter(chain.from_iterable(block), np.int32)
        bounds, totals = np.cumsum([0, *map(len, block)]), np.zeros(len(block))
        _add_up(words, bounds, *network, np.empty((1, inputs.shape[1]), np.float32), totals)
        return totals

    rest = iter(sentences)
    blocks = iter(lambda: list(islice(rest, SENTENCES_PER_BLOCK)), [])
    first = score(next(blocks, []))  # here, so that a few sentences start no thread
    return np.concatenate([first, *in_order(score, blocks, threads)])


@inline
def _log_probability(
    hidden: np.ndarray, row: int, word: int, outputs: np.ndarray, above: np.ndarray
) -> float:
    """Σ log σ(x) up a word's path, as Σ min(x, 0) − log ∏ (1 + exp −|x|)."""
    total, product, factors, step = 0.0, 1.0, 0, above[~word]
    while step >= 0:
        node, score = step >> 1, np.float32(0)
        for column in range(outputs.shape[1]):
            score += hidden[row, column] * outputs[node, column]
        total += min(float(-score if step & 1 else score), 0.0)
        product *= 1 + math.exp(-abs(score))
        step, factors = above[node], factors + 1
        if step < 0 or factors % FACTORS_PER_LOGARITHM == 0:
            total, product = total - math.log(product), 1.0
    return total


@kernel
def _add_up(
    words: np.ndarray,
    bounds: np.ndarray,
    inputs: np.ndarray,
    outputs: np.ndarray,
    above: np.ndarray,
    window: int,
    is_skipgram: bool,
    is_mean: bool,
    hidden: np.ndarray,
    totals: np.ndarray,
) -> None:
    for sentence in range(len(totals)):
        start, end = bounds[sentence], bounds[sentence + 1]
        for center in range(start, end):
            first, last = max(start, center - window), min(end, center + window + 1)
            share = np.float32(1 / max(last - first - 1, 1) if is_mean else 1)
            for column in range(hidden.shape[1]):
                hidden[0, column] = 0
            for other in range(first, last):
                word = words[other]
                if other != center and is_skipgram:
                    totals[sentence] += _log_probability(
                        inputs, word, words[center], outputs, above
                    )
                elif other != center:
                    for column in range(hidden.shape[1]):
                        hidden[0, column] += share * inputs[word, column]
            if not is_skipgram:
                totals[sentence] += _log_probability(hidden, 0, words[center], outputs, above)

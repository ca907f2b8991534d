"""The log-likelihood of sentences under hierarchical softmax, with the full window size."""

from collections.abc import Iterable
from itertools import chain, islice

import numpy as np

from wordvane.jit.compile import kernel
from wordvane.network.losses.hierarchical import path_log_probability
from wordvane.parallel import in_order
from wordvane.storage.container import read_only

SENTENCES_PER_BLOCK = 256


def log_likelihoods(
    sentences: Iterable[list[int]],
    inputs: np.ndarray,
    outputs: np.ndarray,
    parents: np.ndarray,
    *,
    window: int,
    is_skipgram: bool,
    is_mean: bool,
    threads: int,
) -> np.ndarray:
    """For each list of word ids, the sum in nats over all that the architecture predicts in it.

    `parents` holds the parent of each node of the Huffman tree.
    """
    inputs, outputs = (
        read_only(np.ascontiguousarray(each, np.float32)) for each in (inputs, outputs)
    )
    network = inputs, outputs, parents, window, is_skipgram, is_mean

    def score(block: list[list[int]]) -> np.ndarray:
        words = np.fromiter(chain.from_iterable(block), np.int32)
        bounds, totals = np.cumsum([0, *map(len, block)]), np.zeros(len(block))
        _score_sentences(
            words, bounds, *network, np.empty((1, inputs.shape[1]), np.float32), totals
        )
        return totals

    rest = iter(sentences)
    blocks = iter(lambda: list(islice(rest, SENTENCES_PER_BLOCK)), [])
    first = score(next(blocks, []))  # here, so that a few sentences start no thread
    return np.concatenate([first, *in_order(score, blocks, threads)])


@kernel
def _score_sentences(
    words: np.ndarray,
    bounds: np.ndarray,
    inputs: np.ndarray,
    outputs: np.ndarray,
    parents: np.ndarray,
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
                    totals[sentence] += path_log_probability(
                        inputs, word, words[center], outputs, parents
                    )
                elif other != center:
                    for column in range(hidden.shape[1]):
                        hidden[0, column] += share * inputs[word, column]
            if not is_skipgram:
                totals[sentence] += path_log_probability(hidden, 0, words[center], outputs, parents)

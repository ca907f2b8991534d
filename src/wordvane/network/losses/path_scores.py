"""The probability of single words under hierarchical softmax, without that of the others."""

import math

import numpy as np

from wordvane.jit.compile import inline, kernel

# A product of this many factors of at most 2 is still finite.
FACTORS_PER_LOGARITHM = 512


def path_log_probabilities(
    hidden: np.ndarray, words: np.ndarray, outputs: np.ndarray, above: np.ndarray
) -> np.ndarray:
    """log P(word | hidden row), for a word to each row. `above` is the tree's `parents`."""
    chances = np.empty(len(words))
    _score_rows(hidden, words, outputs, above, chances)
    return chances


@inline
def path_log_probability(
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
def _score_rows(
    hidden: np.ndarray, words: np.ndarray, outputs: np.ndarray, above: np.ndarray, out: np.ndarray
) -> None:
    for row in range(len(words)):
        out[row] = path_log_probability(hidden, row, words[row], outputs, above)

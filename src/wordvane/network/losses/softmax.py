"""Full softmax, a batch at a time: every example scores every word."""

import math

import numpy as np

from wordvane.network.arrays import add_at, array_like, namespace
from wordvane.network.losses.base import log_normalized


class FullSoftmax:
    name = "softmax"

    def __init__(self, words: int) -> None:
        self._words = words

    def log_probabilities(self, outputs: np.ndarray, hidden: np.ndarray) -> np.ndarray:
        return log_normalized((hidden @ outputs.T).astype(np.float64))

    def untrained_loss(self, frequencies: np.ndarray) -> float:
        return math.log(self._words)

    def gradients(
        self, outputs: np.ndarray, hidden: np.ndarray, targets: np.ndarray, rate: float
    ) -> tuple[np.ndarray, np.ndarray, float]:
        """The changes to the hidden rows and to the outputs, and the summed loss.

        Each hidden row has a row of targets, padded with -1. With y the softmax and t the
        targets' counts, the gradient of the scores is t − y Σt.
        """
        examples, places = (targets >= 0).nonzero()
        words = targets[examples, places]
        scores, xp = hidden @ outputs.T, namespace(outputs)
        scores -= xp.amax(scores, axis=1, keepdims=True)
        matched = scores[examples, words].sum(dtype=xp.float64)
        xp.exp(scores, out=scores)
        sums = scores @ xp.ones_like(scores[0])
        # Normalising is left to the two narrow matrices, which spares a pass over the wide one.
        unit = sums / array_like(np.bincount(examples, minlength=len(hidden)), scores)
        add_at(scores, (examples, words), -unit[examples])
        scale = (-rate / unit)[:, None]
        loss = float(xp.log(sums[examples]).sum(dtype=xp.float64) - matched)
        return scores @ outputs * scale, scores.T @ (hidden * scale), loss

"""What a trained network predicts, as the natural log of every word's probability."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from wordvane.network.architectures.cbow import Cbow
from wordvane.network.losses.base import log_normalized
from wordvane.network.network import Network
from wordvane.network.windows import Windows, keep_probabilities

# One of n context words accounts for n to this power of their mean. That is more than 1/n, since
# the others tend to resemble it. The value fits English and Chinese text, with windows of 2 to 10.
WORD_SHARE_EXPONENT = -0.8


class Distributions:
    """`context_size` is the mean number of words in the contexts that it was trained on."""

    def __init__(
        self, network: Network, counts: np.ndarray, subsample: float, context_size: float
    ) -> None:
        self.network, self._context_size = network, context_size
        self.prior = log_normalized(np.log(np.maximum(counts, 1)))
        # The network learned subsampled text. Undoing that gives the corpus's own probabilities.
        self._correction = -np.log(keep_probabilities(counts, subsample))
        self._subsampled_prior = log_normalized(self.prior - self._correction)

    def context(self, word: int) -> np.ndarray:
        return log_normalized(self.subsampled_context(word) + self._correction)

    def center(self, words: Sequence[int], offsets: Sequence[int]) -> np.ndarray:
        """The offsets must lie within the window."""
        if isinstance(cbow := self.network.architecture, Cbow):
            windows = Windows(np.zeros(1, np.intp), np.array([words]), np.array([offsets]))
            hidden = cbow.forward(self.network.parameters, windows)[0][0]
            return log_normalized(self._predict(hidden) + self._correction)
        # P(w | context) ∝ P(w) ∏ P(c | w), and in a symmetric window P(c | w) ∝ P(w | c) / P(w).
        return log_normalized(self.prior + sum(self.context(word) - self.prior for word in words))

    def subsampled_context(self, word: int) -> np.ndarray:
        """The words around a word, in the text as the network saw it.

        CBOW would read one row as a whole context of that word, and answer far too sharply. So the
        word joins an average context, and the odds that it adds there are applied to the prior.
        """
        row, size = self.network.parameters.input[word], self._context_size
        if not isinstance(self.network.architecture, Cbow):
            return self._predict(row)
        average, baseline = self._average_context
        blend = average + np.float32(size**WORD_SHARE_EXPONENT) * (row - average)
        odds = self._predict(self._hidden(blend)) - baseline
        return log_normalized(self._subsampled_prior + odds)

    @cached_property
    def _average_context(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean input row of the text, and what a context of such rows predicts."""
        average = np.exp(self._subsampled_prior).astype(np.float32) @ self.network.parameters.input
        return average, self._predict(self._hidden(average))

    def _hidden(self, mean_row: np.ndarray) -> np.ndarray:
        """CBOW's hidden row for a context with this mean, at no positions in particular."""
        cbow, positions = self.network.architecture, self.network.parameters.positions
        if positions is not None:
            mean_row = mean_row * np.delete(positions, len(positions) // 2, axis=0).mean(axis=0)
        is_sum = isinstance(cbow, Cbow) and not cbow.mean
        return mean_row * np.float32(self._context_size) if is_sum else mean_row

    def _predict(self, hidden: np.ndarray) -> np.ndarray:
        loss = self.network.losses[0]
        outputs = self.network.parameters.outputs[loss.name]
        return loss.log_probabilities(outputs, hidden[None])[0]  # type: ignore[no-any-return]

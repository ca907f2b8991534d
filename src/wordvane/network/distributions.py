"""What a trained network says of the corpus: the centre of a window, or the words around one."""

from collections.abc import Sequence

import numpy as np

from wordvane.network.architectures.cbow import Cbow
from wordvane.network.losses.base import log_normalized
from wordvane.network.network import Network
from wordvane.network.windows import Windows, keep_probabilities


class Distributions:
    """Natural logarithms of probabilities, for every word of the vocabulary."""

    def __init__(self, network: Network, counts: np.ndarray, subsample: float) -> None:
        self.network = network
        self.prior = log_normalized(np.log(np.maximum(counts, 1)))
        # The network learned the thinned text. Undoing that gives the corpus's own probabilities.
        self._correction = -np.log(keep_probabilities(counts, subsample))

    def context(self, word: int) -> np.ndarray:
        return self._given(self.hidden_of_word(word))

    def center(self, words: Sequence[int], offsets: Sequence[int]) -> np.ndarray:
        if isinstance(self.network.architecture, Cbow):
            return self._given(self.hidden_of_context(words, offsets))
        # P(w | context) ∝ P(w) ∏ P(c | w), and in a symmetric window P(c | w) ∝ P(w | c) / P(w).
        return log_normalized(self.prior + sum(self.context(word) - self.prior for word in words))

    def hidden_of_word(self, word: int) -> np.ndarray:
        """The hidden row of a context of one word, at no position in particular."""
        matrices = self.network.matrices
        if "positions" not in matrices:
            return matrices["input"][word]  # type: ignore[no-any-return]
        weights = np.delete(matrices["positions"], len(matrices["positions"]) // 2, axis=0)
        return matrices["input"][word] * weights.mean(axis=0)  # type: ignore[no-any-return]

    def hidden_of_context(self, words: Sequence[int], offsets: Sequence[int]) -> np.ndarray:
        """CBOW's hidden row. A word beyond the window counts as standing at its edge."""
        reach = self.network.architecture.widest // 2
        places = np.clip([offsets], -reach, reach)
        windows = Windows(np.zeros(1, np.intp), np.array([words]), places)
        return self.network.architecture.forward(self.network.matrices, windows)[0][0]  # type: ignore[no-any-return]

    def _given(self, hidden: np.ndarray) -> np.ndarray:
        loss = self.network.losses[0]
        learned = loss.log_probabilities(self.network.matrices[loss.name], hidden[None])[0]
        return log_normalized(learned + self._correction)

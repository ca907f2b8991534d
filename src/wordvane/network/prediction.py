"""The top of a distribution over the vocabulary."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.notebook import Ranked
from wordvane.storage.keys import Key


class Prediction(NamedTuple):
    """A word and its probability in the given context."""

    word: Key
    probability: float


class Association(NamedTuple):
    """A word and how much likelier the given context makes it."""

    word: Key
    association: float
    """log P(word | context) − log P(word), in nats."""


def top_indices(scores: np.ndarray, k: int | None) -> np.ndarray:
    """The indices of the k highest scores, best first; all of them if k is None."""
    if k is not None and not (isinstance(k, int | np.integer) and k >= 1):
        raise WordvaneError(f"k is {k!r}; it must be a whole number, 1 or more")
    if k is None or k >= len(scores):
        return np.argsort(-scores, kind="stable")
    best = np.flatnonzero(scores >= np.partition(scores, -k)[-k])
    return best[np.argsort(-scores[best], kind="stable")[:k]]


def likeliest(words: Sequence[Key], probabilities: np.ndarray, k: int | None) -> list[Prediction]:
    best = top_indices(probabilities, k).tolist()
    return Ranked([Prediction(words[at], float(probabilities[at])) for at in best])

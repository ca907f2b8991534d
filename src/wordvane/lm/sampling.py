"""Sampling the rest of a sentence from a model's distributions."""

from collections.abc import Callable

import numpy as np

from wordvane.lm.markers import END, UNKNOWN
from wordvane.network.prediction import top_indices
from wordvane.settings.language_model import GenerationSettings


def sample_sentence(
    distribution_after: Callable[[list[int]], np.ndarray],
    start: list[int],
    settings: GenerationSettings,
    random: "np.random.Generator",
) -> list[int]:
    """The words that follow `start`, up to the end of the sentence."""
    ids = list(start)
    for _ in range(settings.max_tokens):
        weights = distribution_after(ids)
        weights[UNKNOWN] = 0
        if not weights.any() or (word := _sample_word(weights, settings, random)) == END:
            break
        ids.append(word)
    return ids[len(start) :]


def _sample_word(
    weights: np.ndarray, settings: GenerationSettings, random: "np.random.Generator"
) -> int:
    if settings.temperature == 0:
        return int(weights.argmax())
    if settings.top_k is not None:
        top = top_indices(weights, settings.top_k)
        weights = np.bincount(top, weights[top])
    if settings.temperature != 1:
        weights = (weights / weights.max()) ** (1 / settings.temperature)
    running = weights.cumsum()
    return int(running.searchsorted(random.random() * running[-1], "right"))

"""The word vectors that follow from a network's matrices, which stay as they were trained."""

from collections.abc import Mapping

import numpy as np

from wordvane.settings.training import ChosenSettings


def word_matrix(
    parameters: Mapping[str, np.ndarray], counts: np.ndarray, settings: ChosenSettings
) -> np.ndarray:
    matrix = parameters["input"]
    if settings.add_output_vectors:
        matrix = matrix + parameters[settings.losses[-1]]
    if settings.center:
        matrix = matrix - matrix.mean(axis=0, dtype=np.float64).astype(np.float32)
    return matrix

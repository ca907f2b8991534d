"""Post-processing: the word vectors are made from the matrices, which stay as they were trained."""

import numpy as np

from wordvane.network.parameters import Parameters
from wordvane.parallel import spans
from wordvane.settings.training import ChosenSettings

OUTPUT_WEIGHT = 0.5
BLOCK_ROWS = 4096


def word_matrix(parameters: Parameters, settings: ChosenSettings) -> np.ndarray:
    """The input rows, perhaps centred, and perhaps joined by the output rows.

    An output row is always centred, since what all of them share is only a bias. It is then
    scaled to half the length of its input row: CBOW's two matrices differ several times in scale.
    A word of `init` that the text lacks has an output row of zeros, and gets nothing added.
    """
    inputs = parameters.input
    if not (settings.center or settings.add_output_vectors):
        return inputs
    matrix: np.ndarray = inputs - (_mean(inputs) if settings.center else np.float32(0))
    if settings.add_output_vectors:
        outputs = parameters.output
        is_trained = np.asarray(outputs.any(axis=1, keepdims=True))
        mean = _mean(outputs) * (len(outputs) / max(int(is_trained.sum()), 1))
        for block in spans(len(matrix), BLOCK_ROWS):
            rows, added = matrix[block], (outputs[block] - mean) * is_trained[block]
            rows += added * (OUTPUT_WEIGHT * _lengths(rows) / np.maximum(_lengths(added), 1e-20))
    return matrix


def _mean(matrix: np.ndarray) -> np.ndarray:
    return matrix.mean(axis=0, dtype=np.float64).astype(np.float32)  # type: ignore[no-any-return]


def _lengths(rows: np.ndarray) -> np.ndarray:
    return np.linalg.norm(rows, axis=1, keepdims=True)  # type: ignore[no-any-return]

"""The word vectors that follow from the trained matrices."""

import numpy as np
import pytest

from wordvane.network.parameters import Parameters
from wordvane.settings.training import ChosenSettings
from wordvane.training.postprocessing import BLOCK_ROWS, word_matrix


@pytest.fixture
def parameters():
    """More than one block of rows, and a bias in each matrix."""
    inputs, outputs = np.random.default_rng(0).normal(size=(2, BLOCK_ROWS + 9, 5))
    return {"input": np.float32(inputs + 1), "negative": np.float32(7 * outputs - 20)}


def postprocessed(parameters, center=False, add=False, **options):
    return word_matrix(
        Parameters.from_arrays(parameters),
        ChosenSettings(center=center, add_output_vectors=add, **options),
    )


def plainly(inputs, outputs, center):
    inputs = inputs - center * inputs.mean(axis=0, dtype=float)
    outputs = outputs - outputs.mean(axis=0, dtype=float)
    scales = np.linalg.norm(inputs, axis=1) / np.linalg.norm(outputs, axis=1) / 2
    return inputs + scales[:, None] * outputs


def test_vectors_without_postprocessing_are_the_input_matrix_itself(parameters):
    assert postprocessed(parameters) is parameters["input"]


def test_centring_subtracts_the_mean(parameters):
    inputs = parameters["input"]
    assert np.allclose(
        postprocessed(parameters, center=True), inputs - inputs.mean(axis=0), atol=1e-5
    )


@pytest.mark.parametrize("center", [False, True])
def test_centred_output_rows_are_added_at_half_the_length(parameters, center):
    before = {name: matrix.copy() for name, matrix in parameters.items()}
    matrix = postprocessed(parameters, center, add=True)
    assert matrix.dtype == np.float32
    assert np.allclose(matrix, plainly(*before.values(), center), atol=1e-5)
    assert all(np.array_equal(parameters[name], before[name]) for name in before)


def test_of_two_losses_the_one_with_a_row_for_each_word_is_added(parameters):
    both = parameters | {"hierarchical": parameters["input"][1:]}
    matrix = postprocessed(both, add=True, loss="hierarchical+negative")
    assert np.array_equal(matrix, postprocessed(parameters, add=True))


def test_words_that_were_never_predicted_neither_get_nor_shift_the_bias(parameters):
    inputs, outputs = parameters.values()
    outputs[100:] = 0
    matrix = postprocessed(parameters, add=True)
    assert np.array_equal(matrix[100:], inputs[100:])
    assert np.allclose(matrix[:100], plainly(inputs[:100], outputs[:100], False), atol=1e-5)


@pytest.mark.parametrize("value", [0, 3])
def test_output_rows_that_are_all_alike_add_nothing(parameters, value):
    parameters["negative"][:] = value
    assert np.array_equal(postprocessed(parameters, add=True), parameters["input"])

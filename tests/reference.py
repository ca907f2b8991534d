"""The word models in plain NumPy, in float64: what every fast path is held to.

A loss is a function from hidden rows to its value and its gradients of log-likelihood, for the
hidden rows and for the outputs. Every gradient comes from the values before the step.
"""

import numpy as np


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def logistic(outputs, hidden, decisions):
    """Each hidden row makes every yes-or-no decision, given as (output row, label)."""
    loss, errors, changes = 0.0, np.zeros_like(hidden), np.zeros_like(outputs)
    for at, h in enumerate(hidden):
        for row, label in decisions:
            probability = sigmoid(outputs[row] @ h)
            loss += np.logaddexp(0, (-1 if label else 1) * outputs[row] @ h)
            errors[at] += (label - probability) * outputs[row]
            changes[row] += (label - probability) * h
    return loss, errors, changes


def negative_decisions(target, noise):
    return [(target, 1), *((word, 0) for word in noise if word != target)]


def path_decisions(tree, target):
    """From the root down; the branch with code 0 has probability σ(h·θ)."""
    decisions, child = [], ~target
    while child != 0:
        ((child, code),) = np.argwhere(tree == child)
        decisions.insert(0, (child, 1 - code))
    return decisions


def softmax(outputs, hidden, target):
    exponentials = np.exp(hidden @ outputs.T)
    predicted = exponentials / exponentials.sum(axis=1, keepdims=True)
    difference = np.eye(len(outputs))[target] - predicted
    return -np.log(predicted[:, target]).sum(), difference @ outputs, difference.T @ hidden


def skipgram(matrices, words, loss):
    """Each of `words` alone is a hidden row. Returns the loss and each matrix's gradient."""
    value, errors, gradients = loss(matrices["input"][words])
    gradients["input"] = np.zeros_like(matrices["input"])
    for word, error in zip(words, errors, strict=True):
        gradients["input"][word] += error
    return value, gradients


def cbow(matrices, words, offsets, loss, *, mean):
    """The mean or the sum of the words' rows, each times the weights of its offset, if any.

    A mean passes its error on undivided, which is the exact gradient times the number of words.
    """
    value, (error,), gradients = loss(cbow_hidden(matrices, words, offsets, mean)[None])
    return value, gradients | cbow_backward(matrices, words, offsets, error)


def cbow_hidden(matrices, words, offsets, mean):
    rows = matrices["input"][words] * _weights(matrices, offsets)
    return rows.sum(axis=0) / (len(words) if mean else 1)


def cbow_backward(matrices, words, offsets, error):
    gradients = {"input": np.zeros_like(matrices["input"])}
    np.add.at(gradients["input"], words, error * _weights(matrices, offsets))
    if "positions" in matrices:
        gradients["positions"] = np.zeros_like(matrices["positions"])
        gradients["positions"][_places(matrices, offsets)] = error * matrices["input"][words]
    return gradients


def _weights(matrices, offsets):
    return matrices["positions"][_places(matrices, offsets)] if "positions" in matrices else 1


def _places(matrices, offsets):
    return np.add(offsets, len(matrices["positions"]) // 2)


def scored(matrices, target, noise=(), tree=None):
    """The sum of every loss that has a matrix, for one target."""

    def loss(hidden):
        parts = {}
        if "negative" in matrices:
            decisions = negative_decisions(target, noise)
            parts["negative"] = logistic(matrices["negative"], hidden, decisions)
        if "hierarchical" in matrices:
            decisions = path_decisions(tree, target)
            parts["hierarchical"] = logistic(matrices["hierarchical"], hidden, decisions)
        if "softmax" in matrices:
            parts["softmax"] = softmax(matrices["softmax"], hidden, target)
        values, errors, changes = zip(*parts.values(), strict=True)
        return sum(values), sum(errors), dict(zip(parts, changes, strict=True))

    return loss


def noise_distribution(counts, exponent):
    weights = np.asarray(counts, float) ** exponent
    return weights / weights.sum()


def keep_probabilities(counts, subsample):
    shares = np.asarray(counts) / np.sum(counts)
    return np.minimum(1, np.sqrt(subsample / shares) + subsample / shares) if subsample else 1.0


def distribution(loss, outputs, hidden, *, counts, exponent, subsample, tree=None):
    """The corpus's P(word | hidden row), for every word."""
    if loss == "hierarchical":
        paths = (path_decisions(tree, word) for word in range(len(counts)))
        learned = np.exp([-logistic(outputs, hidden[None], path)[0] for path in paths])
    else:
        learned = np.exp(outputs @ hidden)
    if loss == "negative":
        learned *= noise_distribution(counts, exponent)
    corrected = learned / keep_probabilities(counts, subsample)
    return corrected / corrected.sum()


def window_pairs(sentences, reach):
    """Every (centre, context word, offset) of fixed windows."""
    return [
        (center, word, place - at)
        for sentence in sentences
        for at, center in enumerate(sentence)
        for place, word in enumerate(sentence)
        if 0 < abs(place - at) <= reach
    ]

"""The neural n-gram model, one example at a time in float64, straight from its formulas."""

import numpy as np

START = 1


def examples(stream, order):
    """Each predicted row, after the rows before it in its sentence, the nearest first."""
    history = []
    for row in stream.tolist():
        if row in (START, -1):
            history = [START] * (row == START)
        else:
            yield history[: order - 1], row
            history = [row, *history]


def hidden_row(matrices, history):
    rows = matrices["input"][history].astype(float)
    if "positions" not in matrices:
        return rows.sum(axis=0)
    rows *= 4
    hidden = (rows * matrices["positions"][: len(rows)]).sum(axis=0)
    if "expand" in matrices:
        hidden[-1] = 1
        features = np.concatenate([hidden, *rows[:3], np.zeros(3 * len(hidden))])
        gates, values = np.split(matrices["expand"] @ features[: matrices["expand"].shape[1]], 2)
        hidden += (np.maximum(gates, 0) * values) @ matrices["project"]
    hidden[-1] = 1
    return hidden


def softmax(scores):
    weights = np.exp(scores - scores.max())
    weights[START] = 0
    return weights / weights.sum()


def distribution(arrays, loss, history):
    hidden, log_counts = hidden_row(arrays, history), np.log(arrays["counts"] + 0.5)
    if loss == "negative":
        return softmax(arrays["output"] @ hidden + 0.75 * np.log(arrays["counts"].clip(1)))
    if loss == "hierarchical":
        leaves, waiting = np.zeros(len(log_counts) - 1), [(0, 1.0)]
        while waiting:
            node, chance = waiting.pop()
            if node < 0:
                leaves[~node] = chance
            else:
                first = 1 / (1 + np.exp(-arrays["output"][node] @ hidden))
                chances = chance * first, chance * (1 - first)
                waiting += zip(arrays["tree"][node], chances, strict=True)
        return np.insert(leaves, START, 0)
    if "positions" in arrays:
        return softmax(arrays["input"] @ hidden + log_counts)
    return softmax(arrays["output"] @ hidden)


def textbook_step(inputs, outputs, history, target, rate):
    hidden = inputs[history].sum(axis=0)
    gains = (np.arange(len(outputs)) == target) - softmax(outputs @ hidden)
    error = gains @ outputs
    outputs += rate * np.outer(gains, hidden)
    for row in history:
        inputs[row] += rate * error

"""The gradients of `reference.py`, applied in the order in which the sparse kernels apply them.

An example is a window and its noise words. A decision is an output row, as a view, and its label.
"""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import reference

from wordvane.network.architectures.cbow import MOST_BY_REPEATS
from wordvane.network.architectures.positional import POSITION_RATE, POSITION_SAMPLE
from wordvane.network.windows import STREAMS


@dataclass
class OrderedSteps:
    """Moves `matrices`, and adds up the loss."""

    matrices: dict
    tree: np.ndarray | None
    rate: float
    frozen: np.ndarray | None
    loss: float = 0.0

    def skipgram(self, examples):
        inputs = self.matrices["input"]
        for window, noise in examples:
            words, decisions = (
                np.array(window.words),
                self._noise(window, noise) + self._own(window),
            )
            gains = self._gains(inputs[words], decisions)
            for block in blocks(len(words)):
                errors = move(decisions, gains[block], inputs[words[block]])
                for word, error in zip(words[block], errors, strict=True):
                    inputs[word] += 0 if self.frozen is not None and self.frozen[word] else error

    def cbow(self, examples, step_size, group_size, mean):
        """The outputs move after each group of examples, and the inputs after each step."""
        for start, stop in self._steps([window for window, _ in examples], step_size, mean):
            step, errors = examples[start:stop], []
            before = {name: matrix.copy() for name, matrix in self.matrices.items()}
            hidden = np.array(
                [reference.cbow_hidden(before, w.words, w.offsets, mean) for w, _ in step]
            )
            for at in range(0, len(step), group_size):
                errors += self._group(step[at : at + group_size], hidden[at : at + group_size])
            for at, ((window, _), error) in enumerate(zip(step, errors, strict=True), start):
                changes = reference.cbow_backward(before, window.words, window.offsets, error)
                if self.frozen is not None:
                    changes["input"][self.frozen] = 0
                if "positions" in changes:  # they learn from a sample
                    changes["positions"] *= position_share(at)
                for name, change in changes.items():
                    self.matrices[name] += change

    def _steps(self, windows, step_size, mean):
        """Each step's start and stop. One that repeats its centre words is divided."""
        for first in range(0, len(windows), step_size):
            step = windows[first : first + step_size]
            length, context = -(-len(step) // STREAMS), np.mean([len(w.words) for w in step])
            repeats = sum(n * (n - 1) for n in Counter(w.center for w in step).values())
            moved = self.rate * context ** (1 if mean else 2) * repeats / length
            size = STREAMS * max(int(length / max(moved / MOST_BY_REPEATS, 1)), 1)
            for start in range(first, first + len(step), size):
                yield start, min(start + size, first + len(step))

    def _group(self, examples, hidden):
        """Each example's own outputs move first, and then the noise rows that all share."""
        own, own_gains, noise_gains = [], [], []
        for (window, noise), row in zip(examples, hidden[:, None], strict=True):
            own.append(self._own(window))
            own_gains.append(self._gains(row, own[-1]))
            noise_gains.append(self._gains(row, self._noise(window, noise))[0])
        errors = np.vstack(list(map(move, own, own_gains, hidden[:, None])))
        for block in blocks(len(examples)):
            gains = np.array(noise_gains[block])
            errors[block] += move(self._noise(*examples[0]), gains, hidden[block])
        return list(errors)

    def _noise(self, window, noise):
        """A noise word that is the target has no label."""
        return [(self.matrices["negative"][w], None if w == window.center else 0) for w in noise]

    def _own(self, window):
        decisions = []
        if "negative" in self.matrices:
            decisions.append((self.matrices["negative"][window.center], 1))
        if "hierarchical" in self.matrices:
            path = reference.path_decisions(self.tree, window.center)
            decisions += [(self.matrices["hierarchical"][node], label) for node, label in path]
        return decisions

    def _gains(self, hidden, decisions):
        gains = np.zeros((len(hidden), len(decisions)))
        for at, (output, label) in enumerate(decisions):
            if label is not None:
                scores = hidden @ output
                gains[:, at] = self.rate * (label - reference.sigmoid(scores))
                self.loss += np.logaddexp(0, -scores if label else scores).sum()
        return gains


def move(decisions, gains, hidden):
    """Moves each output in turn, and returns the errors of the hidden rows."""
    errors = np.zeros_like(hidden)
    for (output, _), gain in zip(decisions, gains.T, strict=True):
        errors += gain[:, None] * output
        output += gain @ hidden
    return errors


def blocks(rows):
    """Four rows at a time, then two, then one."""
    start = 0
    for size in 4, 2, 1:
        while start + size <= rows:
            yield slice(start, start + size)
            start += size


def position_share(example):
    return (example % POSITION_SAMPLE == 0) * POSITION_SAMPLE * POSITION_RATE

"""The stepper for full softmax: batches of examples through BLAS."""

from typing import cast

import numpy as np

from wordvane.network.losses.softmax import FullSoftmax
from wordvane.network.network import Network
from wordvane.network.windows import Examples, Windows, cut_chunk
from wordvane.training.course import Course

LARGEST_BATCH = 512
MOST_NUMBERS = 1 << 24  # in any array of one batch


class Batches:
    granule = 1

    def __init__(
        self, network: Network, course: Course, frozen: np.ndarray | None, learning_rate: float
    ) -> None:
        self.steps = course.text.chunks
        self._network, self._course, self._frozen = network, course, frozen
        self._examples = Examples.create(course.text)
        context = min(2 * course.text.window, network.architecture.widest)
        # A batch adds up its changes, so the commonest word's must not overshoot.
        pull = learning_rate * context * course.kept.max() / course.kept.sum()
        widest = max(len(course.kept), context * network.dim)
        self.size = max(1, min(LARGEST_BATCH, int(4 / pull), MOST_NUMBERS // widest))
        self._matrices = network.parameters()

    def run(self, epoch: int, steps: range, rates: np.ndarray) -> np.ndarray:
        seed, order = self._course.draws(epoch)
        tallies = np.zeros((len(steps), 2))
        for tally, step, rate in zip(tallies, steps, rates.tolist(), strict=True):
            count = cut_chunk(self._course.text, int(order[step]), seed, self._examples)
            for start in range(0, count, self.size):
                windows = Windows.of(self._examples, start, min(start + self.size, count))
                tally += self.learn(windows, rate)
        return tallies

    def learn(self, windows: Windows, rate: float) -> tuple[float, int]:
        """One step; returns the summed loss and the number of predictions."""
        architecture, (loss,) = self._network.architecture, self._network.losses
        outputs = self._matrices[loss.name]
        with np.errstate(all="ignore"):  # the loop reports a run that diverges
            hidden, targets = architecture.forward(self._matrices, windows)
            errors, changes, total = cast(FullSoftmax, loss).gradients(
                outputs, hidden, targets, rate
            )
            if rate:
                outputs += changes
                architecture.backward(self._matrices, windows, errors, self._frozen)
        return total, int(np.count_nonzero(targets >= 0))

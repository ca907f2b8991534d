"""The stepper for full softmax: batches of examples through BLAS, or a GPU's products."""

import math
from typing import cast

import numpy as np

from wordvane.network.architectures.cbow import Cbow
from wordvane.network.arrays import on_host
from wordvane.network.losses.softmax import FullSoftmax
from wordvane.network.network import Network
from wordvane.network.windows import Examples, Windows, chunk_examples
from wordvane.training.epoch_plan import EpochPlan

LARGEST_BATCH = 512
MOST_NUMBERS = 1 << 24  # in any array of one batch
COMMON_WORDS = 64  # the rows that a batch's curvature is judged by


class SoftmaxStepper:
    step_multiple = 1

    def __init__(self, network: Network, epoch_plan: EpochPlan, learning_rate: float) -> None:
        text, frequencies = epoch_plan.text, epoch_plan.frequencies
        self.steps, self._epoch_plan = text.chunks, epoch_plan
        self._architecture, self._loss = network.architecture, cast(FullSoftmax, network.losses[0])
        self._parameters = network.parameters.unpadded(network.dim)
        self._examples = Examples.create(text)
        context = min(2 * text.max_distance, text.max_context)
        widest = max(len(frequencies), context * network.dim)
        # A batch adds up its changes, so the commonest word's must not overshoot.
        stable = 4 / (learning_rate * context * frequencies.max())
        self._largest = max(1, int(min(LARGEST_BATCH, MOST_NUMBERS // widest, stable)))
        # A word counts once for each context word, twice over in a sum, and just once in a mean.
        cbow = network.architecture
        power = 1 if not isinstance(cbow, Cbow) else 0 if cbow.mean else 2
        self._uses = frequencies.max() * min(context, text.mean_context) ** power
        self._common = np.argsort(-frequencies, kind="stable")[:COMMON_WORDS]
        self._weights = frequencies[self._common, None] / frequencies[self._common].sum()

    def run(self, epoch: int, steps: range, rates: np.ndarray) -> np.ndarray:
        seed, order = self._epoch_plan.draws(epoch)
        tallies = np.zeros((len(steps), 2))
        for tally, step, rate in zip(tallies, steps, rates.tolist(), strict=True):
            count = chunk_examples(self._epoch_plan.text, int(order[step]), seed, self._examples)
            start = 0
            while start < count:
                stop = min(start + self.batch_size(rate), count)
                tally += self.learn(Windows.of(self._examples, start, stop), rate)
                start = stop
        return tallies

    def batch_size(self, rate: float) -> int:
        """The most examples whose summed changes do not overshoot.

        That happens once the rate times the curvature passes 1, and the curvature in either
        matrix grows with the spread of the other's rows along their main direction.
        """
        inputs = on_host(self._parameters.input[self._common])
        outputs = on_host(self._parameters.output[self._common])
        curvature = 0.0
        with np.errstate(all="ignore"):
            for rows in inputs, outputs - (self._weights * outputs).sum(axis=0):
                weighted = rows * np.sqrt(self._weights)
                gram = weighted @ weighted.T
                curvature = max(curvature, self._uses * math.sqrt(np.linalg.norm(gram @ gram)))
        return max(1, int(self._largest / max(1, self._largest * rate * curvature)))

    def learn(self, windows: Windows, rate: float) -> tuple[float, int]:
        """One step; returns the summed loss and the number of predictions."""
        outputs = self._parameters.output
        with np.errstate(all="ignore"):  # the loop reports a run that diverges
            hidden, targets = self._architecture.forward(self._parameters, windows)
            errors, changes, total = self._loss.gradients(outputs, hidden, targets, rate)
            if rate:
                outputs += changes
                self._architecture.backward(self._parameters, windows, errors)
        return total, int(np.count_nonzero(targets >= 0))

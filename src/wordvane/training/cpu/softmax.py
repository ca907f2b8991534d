"""The stepper for full softmax: batches of examples through BLAS, or a GPU's products."""

import math
from typing import cast

import numpy as np

from wordvane.network.architectures.cbow import Cbow
from wordvane.network.arrays import on_host
from wordvane.network.losses.softmax import FullSoftmax
from wordvane.network.network import Network
from wordvane.network.windows import Examples, Windows, cut_chunk
from wordvane.training.epoch_plan import EpochPlan

LARGEST_BATCH = 512
MOST_NUMBERS = 1 << 24  # in any array of one batch
COMMON_WORDS = 64  # the rows that a batch's curvature is judged by


class SoftmaxStepper:
    step_multiple = 1

    def __init__(
        self,
        network: Network,
        epoch_plan: EpochPlan,
        frozen: np.ndarray | None,
        learning_rate: float,
    ) -> None:
        self.steps = epoch_plan.text.chunks
        self._network, self._course, self._frozen = network, epoch_plan, frozen
        self._examples = Examples.create(epoch_plan.text)
        architecture, shares = network.architecture, epoch_plan.kept / epoch_plan.kept.sum()
        context = min(2 * epoch_plan.text.reach, architecture.widest)
        widest = max(len(shares), context * network.dim)
        # A batch adds up its changes, so the commonest word's must not overshoot.
        steady = 4 / (learning_rate * context * shares.max())
        self._largest = max(1, int(min(LARGEST_BATCH, MOST_NUMBERS // widest, steady)))
        # A word counts once for each context word, twice over in a sum, and just once in a mean.
        usual = (
            context if epoch_plan.text.fixed_window else min(context, epoch_plan.text.window + 1)
        )
        power = 1 if not isinstance(architecture, Cbow) else 0 if architecture.mean else 2
        self._pull = shares.max() * usual**power
        self._common = np.argsort(-shares, kind="stable")[:COMMON_WORDS]
        self._shares = shares[self._common, None] / shares[self._common].sum()
        self._matrices = network.parameters()

    def run(self, epoch: int, steps: range, rates: np.ndarray) -> np.ndarray:
        seed, order = self._course.draws(epoch)
        tallies = np.zeros((len(steps), 2))
        for tally, step, rate in zip(tallies, steps, rates.tolist(), strict=True):
            count = cut_chunk(self._course.text, int(order[step]), seed, self._examples)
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
        inputs, outputs = (
            on_host(self._matrices[name][self._common]) for name in ("input", "softmax")
        )
        curvature = 0.0
        with np.errstate(all="ignore"):
            for rows in inputs, outputs - (self._shares * outputs).sum(axis=0):
                weighted = rows * np.sqrt(self._shares)
                gram = weighted @ weighted.T
                curvature = max(curvature, self._pull * math.sqrt(np.linalg.norm(gram @ gram)))
        return max(1, int(self._largest / max(1, self._largest * rate * curvature)))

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

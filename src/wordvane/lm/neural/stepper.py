"""The stepper that trains a neural language model, a batch in each step."""

import math

import numpy as np

from wordvane.lm.markers import NO_CONTEXT
from wordvane.lm.neural.losses import Minibatch
from wordvane.lm.neural.network import NgramNetwork, histories_at, is_predicted
from wordvane.lm.neural.ngram import Matrices
from wordvane.lm.neural.optimizers import AdaptiveOptimizer, Sgd
from wordvane.network.arrays import array_like
from wordvane.parallel import in_order

# One history in so many is cut short, which teaches the model to score fragments.
FRAGMENT_EVERY = 64
SPARE_MASK = 1 << 16
SPARSE_RATE = 10  # sparse losses take SGD steps, which must be longer than the adaptive ones


class NgramStepper:
    """Threads take a batch each, and update the shared matrices without waiting for one another."""

    def __init__(
        self, network: NgramNetwork, stream: np.ndarray, threads: int, matrices: Matrices
    ) -> None:
        """`matrices` are the network's and the optimizer's, or a device's copies of them."""
        settings, self._matrices = network.settings, matrices
        self._network, self._stream, self._threads = network, stream, threads
        self._batches = Batches(stream, settings.batch_size, settings.seed)
        self.steps, self.step_multiple = self._batches.steps, threads
        self._optimizer = (Sgd if settings.is_textbook else AdaptiveOptimizer)(matrices)
        # Drawing a mask costs as much as the layer it is for, so each is a slice of one long draw.
        widest = settings.batch_size * settings.dim * (1 + network.architecture.nearest)
        draws = np.random.default_rng(settings.seed).random(widest + SPARE_MASK, np.float32)
        masks = (draws >= settings.dropout) / (1 - settings.dropout)
        self._masks = array_like(masks, matrices[network.output.matrix])

    def run(self, epoch: int, steps: range, rates: np.ndarray) -> np.ndarray:
        jobs = zip(steps, rates.tolist(), strict=True)
        return np.array([*in_order(lambda job: self._learn(epoch, *job), jobs, self._threads)])

    @np.errstate(all="ignore")  # the loop reports a run that diverges
    def _learn(self, epoch: int, step: int, rate: float) -> tuple[float, int]:
        network, indices = self._network, self._batches.indices(epoch, step)
        settings, architecture = network.settings, network.architecture
        if not len(indices):
            return 0, 0
        random = np.random.default_rng([settings.seed, epoch, step + 1])

        def mask(like: np.ndarray) -> np.ndarray:
            start = int(random.integers(SPARE_MASK))
            return self._masks[start : start + math.prod(like.shape)].reshape(like.shape)  # type: ignore[no-any-return]

        length = architecture.history_length
        histories = histories_at(self._stream, indices, length)
        if not settings.is_textbook:
            lengths = random.integers(FRAGMENT_EVERY * max(length, 1), size=(len(indices), 1))
            histories[np.arange(length) >= lengths] = NO_CONTEXT
        forward = architecture.forward(
            self._matrices, histories, mask if settings.dropout else None
        )
        sparse_rate = rate if settings.is_textbook else rate * SPARSE_RATE
        batch = Minibatch(forward.hidden, self._stream[indices], sparse_rate, random)
        errors, gradients, loss = network.output.learn(self._matrices[network.output.matrix], batch)
        gradients += architecture.backward(self._matrices, forward, errors)
        self._optimizer.apply(gradients, rate, epoch * self.steps + step)
        return loss, len(indices)


class Batches:
    """Each epoch's batches, with no list of all examples in memory.

    The stream is split into one stripe for each example of a batch. Every stripe is read in the
    same random order, each from a start of its own.
    """

    def __init__(self, stream: np.ndarray, batch_size: int, seed: int) -> None:
        self.steps = -(-len(stream) // batch_size)
        self._stream, self._seed = stream, seed
        self._stripes = np.arange(0, len(stream), self.steps)
        self._epoch = -1, self._stripes, self._stripes

    def indices(self, epoch: int, step: int) -> np.ndarray:
        drawn, order, starts = self._epoch
        if drawn != epoch:
            random = np.random.default_rng([self._seed, epoch])
            order = random.permutation(self.steps)
            starts = random.integers(self.steps, size=len(self._stripes))
            self._epoch = epoch, order, starts
        indices = self._stripes + (starts + order[step]) % self.steps
        indices = indices[indices < len(self._stream)]
        return indices[is_predicted(self._stream[indices])]  # type: ignore[no-any-return]

"""The stepper that trains a neural language model, a batch in each step."""

import math

import numpy as np

from wordvane.lm.markers import NO_CONTEXT
from wordvane.lm.neural.examples import Shuffle, histories_at
from wordvane.lm.neural.losses import Batch
from wordvane.lm.neural.network import NgramNetwork
from wordvane.lm.neural.optimizers import AdaptiveSteps, PlainSteps
from wordvane.network.architectures.base import Matrices
from wordvane.network.arrays import beside
from wordvane.parallel import in_order

# One history in so many is cut short, which teaches the model to score fragments.
FRAGMENT_EVERY = 64
SPARE_MASK = 1 << 16
TILE_RATE = 10  # tiles take plain steps, which must be longer than the adaptive ones beside them


class NgramStepper:
    """Workers take a batch each, and move the shared matrices without waiting for one another."""

    def __init__(
        self, network: NgramNetwork, stream: np.ndarray, workers: int, matrices: Matrices
    ) -> None:
        """`matrices` are the network's and the optimizer's, or a device's copies of them."""
        settings, self._matrices = network.settings, matrices
        self._network, self._stream, self._workers = network, stream, workers
        self._shuffle = Shuffle(stream, settings.batch_size, settings.seed)
        self.steps, self.step_multiple = self._shuffle.steps, workers
        self._optimizer = (PlainSteps if settings.is_textbook else AdaptiveSteps)(matrices)
        # Drawing a mask costs as much as the layer it is for, so each is a slice of one long draw.
        widest = settings.batch_size * settings.dim * (1 + network.architecture.nearest)
        draws = np.random.default_rng(settings.seed).random(widest + SPARE_MASK, np.float32)
        self._masks = beside(
            (draws >= settings.dropout) / (1 - settings.dropout), matrices["input"]
        )

    def run(self, epoch: int, steps: range, rates: np.ndarray) -> np.ndarray:
        jobs = zip(steps, rates.tolist(), strict=True)
        return np.array([*in_order(lambda job: self._learn(epoch, *job), jobs, self._workers)])

    @np.errstate(all="ignore")  # the loop reports a run that diverges
    def _learn(self, epoch: int, step: int, rate: float) -> tuple[float, int]:
        network, places = self._network, self._shuffle.places(epoch, step)
        settings, architecture = network.settings, network.architecture
        if not len(places):
            return 0, 0
        random = np.random.default_rng([settings.seed, epoch, step + 1])

        def mask(like: np.ndarray) -> np.ndarray:
            start = int(random.integers(SPARE_MASK))
            return self._masks[start : start + math.prod(like.shape)].reshape(like.shape)  # type: ignore[no-any-return]

        reach = architecture.reach
        histories = histories_at(self._stream, places, reach)
        if not settings.is_textbook:
            lengths = random.integers(FRAGMENT_EVERY * max(reach, 1), size=(len(places), 1))
            histories[np.arange(reach) >= lengths] = NO_CONTEXT
        made = architecture.forward(self._matrices, histories, mask if settings.dropout else None)
        tile_rate = rate if settings.is_textbook else rate * TILE_RATE
        batch = Batch(made.hidden, self._stream[places], tile_rate, random)
        errors, gradients, loss = network.output.learn(self._matrices[network.output.matrix], batch)
        gradients += architecture.backward(self._matrices, made, errors)
        self._optimizer.apply(gradients, rate, epoch * self.steps + step)
        return loss, len(places)

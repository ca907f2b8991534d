"""The losses as a language model needs them: a batch at a time, and never predicting `<s>`."""

import abc
import math
from typing import Any, NamedTuple

import numpy as np

from wordvane.jit.compile import kernel
from wordvane.jit.memory import address_of, poke
from wordvane.lm.markers import START
from wordvane.lm.neural.ngram import Gradient
from wordvane.network.arrays import array_like, namespace
from wordvane.network.kernels.rows import MatrixView, padded_copy, padded_zeros
from wordvane.network.kernels.step import Step, learn_group
from wordvane.network.kernels.workspace import Workspace
from wordvane.network.losses.base import SparseLoss, begin, log_normalized
from wordvane.network.losses.hierarchical import HierarchicalSoftmax, path_log_probabilities
from wordvane.network.losses.huffman import parents
from wordvane.network.losses.negative import NegativeSampling
from wordvane.network.losses.softmax import FullSoftmax
from wordvane.parallel import spans
from wordvane.settings.language_model import ChosenNeuralSettings

SCORES_AT_ONCE = 1 << 17  # they stay in the cache between passes
UNSEEN_COUNT = 0.5
MEASURE_EVERY = 8


class Minibatch(NamedTuple):
    hidden: np.ndarray
    targets: np.ndarray
    rate: float
    random: np.random.Generator


class LossResult(NamedTuple):
    errors: np.ndarray
    """The gradient of each hidden row."""
    gradients: list[Gradient]
    loss: float


class OutputLayer(abc.ABC):
    """Turns hidden rows into probabilities of the next word, by the rows of one matrix."""

    matrix: str
    rows: int

    @property
    def untrained_loss(self) -> float:
        """About the mean loss of a network that knows nothing."""
        return math.log(self.rows + 1)

    @abc.abstractmethod
    def learn(self, outputs: np.ndarray, batch: Minibatch) -> LossResult:
        """A sparse loss moves `outputs` itself; others only give the gradient."""

    @abc.abstractmethod
    def log_distribution(self, outputs: np.ndarray, hidden: np.ndarray) -> np.ndarray:
        """Every word's log probability after one hidden row."""

    @abc.abstractmethod
    def target_log_probabilities(
        self, outputs: np.ndarray, hidden: np.ndarray, targets: np.ndarray
    ) -> np.ndarray:
        """Each target's entry of `log_distribution`, without making the rest."""


class Softmax(OutputLayer):
    """P(w | h) ∝ prior(w) · exp(u·h)."""

    def __init__(self, matrix: str, log_prior: np.ndarray) -> None:
        self.matrix, self.rows = matrix, len(log_prior)
        self._log_prior = np.where(np.arange(self.rows) == START, -np.inf, log_prior)
        self._prior = np.exp(self._log_prior).astype(np.float32)
        self._loss = FullSoftmax(self.rows)

    def learn(self, outputs: np.ndarray, batch: Minibatch) -> LossResult:
        hidden, targets = batch.hidden, batch.targets
        words, corrections = self._candidates(targets, batch.random)
        columns = words.searchsorted(targets)
        # One more column, against a constant in the hidden rows, adds to each word's score.
        offsets, xp = array_like(self._log_prior[words] + corrections, outputs), namespace(outputs)
        errors, changes, loss = self._loss.gradients(
            xp.column_stack([outputs[words], offsets]),
            xp.column_stack([hidden, xp.ones_like(hidden[:, 0])]),
            columns[:, None],
            1.0,
        )
        errors, changes = errors[:, :-1] + 0, changes[:, :-1] + 0  # contiguous copies
        loss += corrections[columns].sum()
        return LossResult(errors, [Gradient(self.matrix, changes, words)], loss)

    def log_distribution(self, outputs: np.ndarray, hidden: np.ndarray) -> np.ndarray:
        return log_normalized(self._loss.log_probabilities(outputs, hidden) + self._log_prior)

    def target_log_probabilities(
        self, outputs: np.ndarray, hidden: np.ndarray, targets: np.ndarray
    ) -> np.ndarray:
        matched = np.einsum("ij,ij->i", hidden, outputs[targets])
        log_sums = np.full(len(hidden), -np.inf)
        for words in spans(self.rows, max(SCORES_AT_ONCE // len(hidden), 2)):
            scores = outputs[words] @ hidden.T
            highest = scores.max(axis=0)
            scores -= highest
            sums = self._prior[words] @ np.exp(scores, out=scores)
            log_sums = np.logaddexp(log_sums, highest + np.log(sums, dtype=np.float64))
        return np.minimum(matched + self._log_prior[targets] - log_sums, 0)  # type: ignore[no-any-return]

    def _candidates(
        self, targets: np.ndarray, random: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """The words that compete in one step, in rising order, and what to add to their scores."""
        return np.delete(np.arange(self.rows), START), np.zeros(self.rows - 1)


class SampledSoftmax(Softmax):
    """Learns among the batch's own targets and some noise words (after Jean et al. 2015).

    Each stands in for 1 / P(it takes part) words. Frequent words nearly always do, so the likely
    part of every distribution is exact.
    """

    def __init__(self, matrix: str, log_prior: np.ndarray, counts: np.ndarray, draws: int) -> None:
        super().__init__(matrix, log_prior)
        self._frequencies, self._draws = counts / counts.sum(), draws
        noise = np.exp(NegativeSampling(counts + UNSEEN_COUNT).log_noise)
        noise[START] = 0
        self._noise = noise / noise.sum()
        self._cumulative = self._noise.cumsum()

    def _candidates(
        self, targets: np.ndarray, random: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        noise = self._cumulative[:-1].searchsorted(random.random(self._draws), "right")
        words = np.union1d(targets, noise)
        missed = (1 - self._frequencies[words]) ** (len(targets) - 1)
        return words, -np.log1p(-missed * (1 - self._noise[words]) ** self._draws)


class Negative(Softmax):
    """Learns by negative sampling, whose distribution is a softmax with the noise as its prior."""

    def __init__(self, counts: np.ndarray, negatives: int) -> None:
        self._sampling = NegativeSampling(np.maximum(counts, 1), negatives)
        super().__init__("output", self._sampling.log_noise)

    @property
    def untrained_loss(self) -> float:
        return self._sampling.untrained_loss(self._prior)

    def learn(self, outputs: np.ndarray, batch: Minibatch) -> LossResult:
        return _learn_sparse(self._sampling, outputs, batch)


class Hierarchical(OutputLayer):
    """`<s>` has no leaf, so each later word's leaf is one below its id."""

    matrix = "output"

    def __init__(self, tree: np.ndarray) -> None:
        self.rows, self._loss, self._parents = len(tree), HierarchicalSoftmax(tree), parents(tree)

    def learn(self, outputs: np.ndarray, batch: Minibatch) -> LossResult:
        return _learn_sparse(self._loss, outputs, batch._replace(targets=_leaves(batch.targets)))

    def log_distribution(self, outputs: np.ndarray, hidden: np.ndarray) -> np.ndarray:
        return np.insert(self._loss.log_probabilities(outputs, hidden[None])[0], START, -np.inf)

    def target_log_probabilities(
        self, outputs: np.ndarray, hidden: np.ndarray, targets: np.ndarray
    ) -> np.ndarray:
        return path_log_probabilities(hidden, _leaves(targets), outputs, self._parents)


def output_layer(
    settings: ChosenNeuralSettings, counts: np.ndarray, tree: np.ndarray | None
) -> OutputLayer:
    """`counts` says how often each word is predicted in the training text."""
    if tree is not None:
        return Hierarchical(tree)
    if settings.loss == "negative":
        return Negative(counts, settings.negatives)
    # The default form scores a word by its input row, and starts from the words' frequencies.
    matrix, log_prior = "input", log_normalized(np.log(counts + UNSEEN_COUNT))
    if settings.is_textbook:
        matrix, log_prior = "output", np.zeros(len(counts))
    if settings.loss == "sampled":
        return SampledSoftmax(matrix, log_prior, counts, settings.negatives)
    return Softmax(matrix, log_prior)


def _leaves(ids: np.ndarray) -> np.ndarray:
    return ids - (ids > START)  # type: ignore[no-any-return]


def _learn_sparse(loss: SparseLoss, outputs: np.ndarray, batch: Minibatch) -> LossResult:
    """Moves `outputs`, whose rows are padded in memory, by word2vec's kernel.

    The loss is estimated from a sample of the batch.
    """
    (count, dim), seed = batch.hidden.shape, int(batch.random.integers(1 << 59))
    work, errors = Workspace.create(dim), padded_zeros(count, dim)
    padded = np.lib.stride_tricks.as_strided(outputs, (len(outputs), errors.shape[1]))
    compiled = loss.for_kernel(MatrixView.of(padded), count)
    _learn_rows(compiled, work, padded_copy(batch.hidden), batch.targets, errors, batch.rate, seed)
    total = work.tally[0] * count / work.tally[1]
    return LossResult(errors[:, :dim] / np.float32(batch.rate), [], total)


@kernel
def _learn_rows(
    loss: Any,
    work: Workspace,
    hidden: np.ndarray,
    targets: np.ndarray,
    errors: np.ndarray,
    rate: float,
    seed: int,
) -> None:
    begin(loss, len(targets), seed)
    work.countdown[1] = MEASURE_EVERY
    for index in range(len(targets)):
        poke(work.sources, 0, address_of(hidden) + index * hidden.strides[0])
        poke(work.sinks, 0, address_of(errors) + index * errors.strides[0])
        learn_group(loss, work, Step(index, index + 1, targets, np.float32(rate)))  # type: ignore[arg-type]

"""The tests' one way into the kernels: a few steps, and the examples of an epoch."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import reference
from reference_steps import OrderedSteps, position_share

from wordvane.jit.compile import in_python, kernel
from wordvane.network.losses.negative import noise_set
from wordvane.network.network import Network, initial_parameters
from wordvane.network.windows import STREAMS, Examples, Windows, chunk_examples
from wordvane.settings.training import Settings
from wordvane.text.read import read_corpus
from wordvane.training.cpu.kernel import ThreadState, learn_examples
from wordvane.training.cpu.softmax import SoftmaxStepper
from wordvane.training.defaults import choose_settings
from wordvane.training.epoch_plan import EpochPlan, TrainingData

WINDOW = 8
RATE = 0.1
RUN_RATE = 0.002  # longer steps would magnify rounding from one to the next


class Window(NamedTuple):
    before: list
    center: int
    after: list

    @property
    def words(self):
        return self.before + self.after

    @property
    def offsets(self):
        return [*range(-len(self.before), 0), *range(1, len(self.after) + 1)]


def random_window(random, words, size):
    before = int(random.integers(max(0, size - WINDOW), min(size, WINDOW) + 1))
    center, *context = random.integers(words, size=size + 1).tolist()
    return Window(context[:before], center, context[before:])


class Setup:
    """A network with random matrices, on a corpus of the words 0, 1, ..."""

    def __init__(self, sentences, keep=1.0, **options):
        corpus = read_corpus(sentences, Settings(threads=1))
        given = Settings(**{"window": WINDOW, "negatives": 5, "dim": 4} | options)
        self.settings = choose_settings(given, corpus)[0]
        word_ids = np.array(list(corpus.types), np.int32)
        counts = np.bincount(word_ids, corpus.counts).astype(np.int64)
        self.network = Network.of(self.settings, counts, initial_parameters(self.settings, counts))
        data = TrainingData(corpus, word_ids, counts, keep * np.ones(len(counts)))
        self.epoch_plan = EpochPlan.of(data, self.settings, self.network.architecture.max_context)

    def with_frozen(self, frozen):
        return replace(self.network, parameters=replace(self.network.parameters, frozen=frozen))

    def randomize(self, random):
        """Gives the matrices scores of about ±1, and returns copies in float64."""
        matrices = self.matrices()
        for matrix in matrices.values():
            matrix[:] = random.normal(size=matrix.shape) * self.settings.dim**-0.25
        if "positions" in matrices:
            matrices["positions"][:] = random.uniform(0.5, 1.5, matrices["positions"].shape)
        return {name: matrix.astype(float) for name, matrix in matrices.items()}

    def matrices(self):
        return self.network.parameters.unpadded(self.settings.dim).matrices

    def examples(self, seed=0, segment_length=None, run_length=None):
        """Each example of an epoch as (centre, context words, their offsets)."""
        plan = self.epoch_plan
        text = plan.with_segment_length(segment_length or plan.text.segment_length).text
        text = text._replace(run_length=run_length or text.run_length)
        examples = Examples.create(text)
        for chunk in range(text.chunks):
            if count := chunk_examples(text, chunk, seed, examples):
                for center, words, offsets in zip(*Windows.of(examples, 0, count), strict=True):
                    yield int(center), words[words >= 0].tolist(), offsets[words >= 0].tolist()

    def sparse_steps(self, windows, rate, seed, frozen):
        """Runs the kernel on the windows.

        Returns each with its noise words, the loss, and the examples in a step.
        """
        state, start = ThreadState.of(self.with_frozen(frozen), self.epoch_plan.text), 0
        for at, window in enumerate(windows):
            tokens, center = [*window.before, window.center, *window.after], len(window.before)
            state.examples.words[start : start + len(tokens)] = tokens
            state.examples.spans[at] = start + center, start, len(window.words), WINDOW
            state.examples.targets[at] = window.center
            start += len(tokens)
        return _take_steps(state, windows, rate, seed)

    def chunk_steps(self, rate, seed, frozen, run_length, merges=1):
        """The same for the whole text as one chunk, in which neighbours share their context."""
        text = self.epoch_plan.with_segment_length(
            len(self.epoch_plan.text.ids) // STREAMS + 1
        ).text
        text = text._replace(run_length=run_length)
        state = ThreadState.of(self.with_frozen(frozen), text, merges=merges)
        listed = Windows.of(state.examples, 0, chunk_examples(text, 0, seed, state.examples))
        windows = [
            Window(words[offsets < 0].tolist(), int(center), words[offsets > 0].tolist())
            for center, words, offsets in zip(*listed, strict=True)
        ]
        return _take_steps(state, windows, rate, seed)

    def softmax_step(self, windows, rate, frozen):
        contexts = np.full((len(windows), 2 * WINDOW), -1)
        offsets = np.zeros_like(contexts)
        for at, window in enumerate(windows):
            contexts[at, : len(window.words)] = window.words
            offsets[at, : len(window.words)] = window.offsets
        batch = Windows(np.array([window.center for window in windows]), contexts, offsets)
        return SoftmaxStepper(self.with_frozen(frozen), self.epoch_plan, rate).learn(batch, rate)[0]

    def assert_moved(self, before, gradients, rate, frozen):
        if frozen is not None:
            gradients["input"][frozen] = 0
            assert np.array_equal(self.matrices()["input"][frozen], before["input"][frozen])
        for name, matrix in self.matrices().items():
            assert not self.network.parameters.matrices[name][:, self.settings.dim :].any(), (
                "padding moved"
            )
            moved, expected = (matrix - before[name]) / rate, gradients[name]
            if name == "positions":  # they have a rate of their own
                share = np.vdot(moved, expected) / np.vdot(expected, expected)
                assert share > 0
                expected = share * expected
            # The kernel's logistic function is within 5e-5, in each of up to 200 decisions.
            allowed = 1e-3 + 1e-3 * np.abs(expected).max()
            np.testing.assert_allclose(moved, expected, atol=allowed, rtol=0, err_msg=name)


@kernel
def learn(state, count, rate, seed):
    learn_examples(state, count, rate, seed, 1)


def _take_steps(state, windows, rate, seed):
    learn(state, len(windows), np.float32(rate), seed)
    sampler = getattr(state.loss, "first", state.loss)
    noise = getattr(sampler, "noise", np.zeros((len(windows), 0))).tolist()
    sets = in_python(noise_set)(np.arange(len(windows)) // STREAMS)
    examples = [(window, noise[at]) for window, at in zip(windows, sets, strict=True)]
    return examples, state.work.tally[0], state.step_size


def skewed_text(words):
    """Counts that fall fast enough for paths of several tiles."""
    return [[word for word in range(words) for _ in range(1 + (1 << 13 >> word))]]


def hold_sparse_steps_to_the_reference(words=3, freeze=False, **options):
    """Single steps with every size of window, then several that end on every size of group."""
    setup, random = Setup(skewed_text(words), **options), np.random.default_rng(0)
    frozen = np.arange(words) % 3 == 1 if freeze else None
    alone = [[size] for size in range(1, 2 * WINDOW + 1)]
    several = [random.integers(1, 2 * WINDOW + 1, count) for count in range(2, 3 * STREAMS + 1)]
    for seed, sizes in enumerate(alone + several):
        windows = [random_window(random, words, size) for size in sizes]
        steps = partial(setup.sparse_steps, windows, seed=seed, frozen=frozen)
        hold_to_the_reference(setup, random, steps, frozen, RATE if len(sizes) < 3 else RUN_RATE)


def hold_to_the_reference(setup, random, take_steps, frozen, rate):
    """The kernel gives what the ordered reference gives, and that follows the plain gradients."""
    before = setup.randomize(random)
    examples, measured, step_size = take_steps(rate=rate)
    loss, changes = ordered_changes(setup, before, examples, step_size, rate, frozen)
    np.testing.assert_allclose(measured, loss, rtol=1e-3, atol=1e-4)
    setup.assert_moved(before, changes, rate, frozen)

    _, changes = ordered_changes(setup, before, examples, step_size, 1e-9, None)
    for at, example in enumerate(examples):
        for name, gradient in reference_step(setup, before, *example)[1].items():
            changes[name] -= gradient * (position_share(at) if name == "positions" else 1)
    assert all(np.abs(left).max() < 1e-2 for left in changes.values())


def ordered_changes(setup, before, examples, step_size, rate, frozen):
    """The loss, and each matrix's change over the rate."""
    after = {name: matrix.copy() for name, matrix in before.items()}
    steps = OrderedSteps(after, setup.network.parameters.tree, rate, frozen)
    if setup.settings.architecture == "skipgram":
        steps.skipgram(examples)
    else:
        group, mean = setup.network.losses[-1].group, setup.settings.combine == "mean"
        steps.cbow(examples, step_size, group, mean)
    return steps.loss, {name: (after[name] - before[name]) / rate for name in before}


def reference_step(setup, matrices, window, noise):
    loss = reference.scored(matrices, window.center, noise, setup.network.parameters.tree)
    if setup.settings.architecture == "skipgram":
        return reference.skipgram(matrices, window.words, loss)
    mean = setup.settings.combine == "mean"
    return reference.cbow(matrices, window.words, window.offsets, loss, mean=mean)

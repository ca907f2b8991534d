"""The tests' one way into the kernels: a few steps, and the examples of an epoch."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import reference

from wordvane.jit.compile import in_python, kernel
from wordvane.network.architectures.positional import POSITION_RATE, POSITION_SAMPLE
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
POSITION_STEP = POSITION_SAMPLE * POSITION_RATE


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

    def sparse_steps(self, windows, rate, seed, frozen, most_steps):
        """Some steps of the kernel, on as many of the windows as they take.

        Returns each step's examples as (number, window, noise words), and their loss.
        """
        state = ThreadState.of(self.with_frozen(frozen), self.epoch_plan.text)
        windows, start = windows[: most_steps * state.step_size], 0
        for at, window in enumerate(windows):
            tokens, center = [*window.before, window.center, *window.after], len(window.before)
            state.examples.words[start : start + len(tokens)] = tokens
            state.examples.spans[at] = start + center, start, len(window.words), WINDOW
            state.examples.targets[at] = window.center
            start += len(tokens)
        return _take_steps(state, windows, rate, seed)

    def chunk_steps(self, rate, seed, frozen, run_length):
        """The same for the whole text as one chunk, in which neighbours share their context."""
        text = self.epoch_plan.with_segment_length(
            len(self.epoch_plan.text.ids) // STREAMS + 1
        ).text
        text = text._replace(run_length=run_length)
        state = ThreadState.of(self.with_frozen(frozen), text)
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
    examples = [
        (at, window, noise[in_python(noise_set)(at // STREAMS)])
        for at, window in enumerate(windows)
    ]
    return split(examples, state.step_size), state.work.tally[0]


def split(items, size):
    return [items[at : at + size] for at in range(0, len(items), size)]


def skewed_text(words):
    """Counts that fall fast enough for paths of several tiles."""
    return [[word for word in range(words) for _ in range(1 + (1 << 13 >> word))]]


def hold_sparse_steps_to_the_reference(words=3, freeze=False, **options):
    """Single steps with every size of window, then runs that end on every size of group."""
    setup, random = Setup(skewed_text(words), **options), np.random.default_rng(0)
    frozen = np.arange(words) % 3 == 1 if freeze else None
    for seed, size in enumerate(2 * [*range(1, 2 * WINDOW + 1)]):
        sizes = [size, *random.integers(1, 2 * WINDOW + 1, random.integers(STREAMS))]
        hold_to_the_reference(setup, random, sizes, RATE, seed, frozen, 1)
    for count in range(2 * STREAMS + 1, 3 * STREAMS + 1):
        sizes = random.integers(1, 2 * WINDOW + 1, count)
        hold_to_the_reference(setup, random, sizes, RUN_RATE, count, frozen, count)


def hold_to_the_reference(setup, random, sizes, rate, seed, frozen, most_steps):
    before = setup.randomize(random)
    windows = [random_window(random, len(before["input"]), size) for size in sizes]
    steps, measured = setup.sparse_steps(windows, rate, seed, frozen, most_steps)
    assert_as_the_reference(setup, before, steps, measured, rate, frozen)


def assert_as_the_reference(setup, before, steps, measured, rate, frozen):
    """The outputs move after each group of examples, and the inputs after each step."""
    after, expected, losses = copied(before), 0, setup.network.losses
    outputs = [loss.name for loss in losses]
    for step in steps:
        inputs = {name: after[name].copy() for name in after if name not in outputs}
        for group in split(step, losses[-1].group):
            scored, moved = copied(after) | inputs, copied(after)
            for at, window, noise in group:
                loss, gradients = reference_step(setup, scored, window, noise, moved)
                expected += loss
                if frozen is not None:
                    gradients["input"][frozen] = 0
                if "positions" in after:  # they learn from a sample
                    gradients["positions"] *= (at % POSITION_SAMPLE == 0) * POSITION_STEP
                for name, matrix in after.items():
                    matrix += rate * gradients[name]
                for name in outputs:
                    own = window.center if name == "negative" else slice(None)
                    moved[name][own] += rate * gradients[name][own]
    np.testing.assert_allclose(measured, expected, rtol=1e-3, atol=1e-4)
    setup.assert_moved(
        before, {name: (after[name] - before[name]) / rate for name in before}, rate, frozen
    )


def copied(matrices):
    return {name: matrix.copy() for name, matrix in matrices.items()}


def reference_step(setup, matrices, window, noise, moved):
    loss = reference.scored(matrices, window.center, noise, setup.network.parameters.tree, moved)
    if setup.settings.architecture == "skipgram":
        return reference.skipgram(matrices, window.words, loss)
    mean = setup.settings.combine == "mean"
    return reference.cbow(matrices, window.words, window.offsets, loss, mean=mean)

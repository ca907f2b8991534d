"""The GPU's tiles against the plain reference that the processor's kernels are held to."""

import dataclasses
import itertools

import numpy as np
import pytest
import reference
from stepping import RATE, Setup, skewed_text
from tiling import Launcher

from wordvane import WordvaneError
from wordvane.training.gpu.plan import MOST_REPEATS, NOISE_WORDS, PATH_NODES, tokens_in_tile

pytestmark = pytest.mark.usefixtures("kernels")

CASES = [
    ("skipgram", "negative", {"dim": 128, "negatives": 5, "window": 5}),
    ("skipgram", "negative", {"dim": 1, "negatives": NOISE_WORDS, "window": 1}),
    ("skipgram", "negative", {"dim": 17, "negatives": 1, "window": 24}),
    ("skipgram", "hierarchical", {"dim": 100, "window": 12}),
    ("cbow", "negative", {"dim": 300, "negatives": 11, "window": 10}),
    ("cbow", "negative", {"dim": 17, "window": 13, "combine": "sum"}),
    ("cbow", "hierarchical", {"dim": 17, "window": 5}),
    ("cbow", "hierarchical", {"dim": 33, "window": 2, "combine": "sum"}),
]


def example_loss(setup, matrices, target, noise):
    """Under negative sampling, the mean over the noise words of `negatives` draws of each."""
    if noise is None:
        return reference.scored(matrices, target, tree=setup.network.parameters.tree)
    weight = setup.settings.negatives / len(noise)

    def loss(hidden):
        yes, *noes = reference.negative_decisions(target, noise)
        parts = (reference.logistic(matrices["negative"], hidden, each) for each in ([yes], noes))
        value, errors, changes = (a + weight * b for a, b in zip(*parts, strict=True))
        return value, errors, {"negative": changes}

    return loss


def reference_tile(setup, matrices, tokens, centers, noise):
    """The loss, the predictions and the summed gradients of some centres' examples."""
    words, sentences, window_sizes = tokens
    total, predictions = 0, 0
    gradients = {name: np.zeros_like(matrix) for name, matrix in matrices.items()}
    for center in centers:
        offsets = np.flatnonzero(sentences == sentences[center]) - center
        offsets = offsets[(offsets != 0) & (np.abs(offsets) <= window_sizes[center])]
        if not len(offsets):
            continue
        context, loss = words[center + offsets], example_loss(setup, matrices, words[center], noise)
        if setup.settings.architecture == "skipgram":
            (value, step), count = reference.skipgram(matrices, context, loss), len(context)
        else:
            mean = setup.settings.combine == "mean"
            (value, step), count = reference.cbow(matrices, context, offsets, loss, mean=mean), 1
        total, predictions = total + value, predictions + count
        gradients = {name: gradients[name] + step[name] for name in gradients}
    return total, predictions, gradients


def reference_chunk(setup, plan, matrices, tokens, bounds, noise, rate):
    """Moves `matrices` a tile after another, and returns the chunk's tally."""
    (first, stop, end), tally, tree = bounds, np.zeros(2), setup.network.parameters.tree
    noises = itertools.cycle([] if noise is None else noise.reshape(-1, NOISE_WORDS))
    while first < stop:
        centers = np.arange(first, min(first + plan.centers, stop))
        while np.bincount(tokens[0, centers]).max() > MOST_REPEATS:
            centers = centers[:-1]
        if tree is not None:
            lengths = [len(reference.path_decisions(tree, word)) for word in tokens[0, centers]]
            centers = centers[np.cumsum(lengths) <= PATH_NODES]
        *tallied, gradients = reference_tile(
            setup, matrices, tokens[:, :end], centers, next(noises, None)
        )
        for name, gradient in gradients.items():
            ceilings = plan.input_ceilings if name == "input" else plan.output_ceilings
            matrices[name] += np.minimum(rate, ceilings)[:, None] * gradient
        first, tally = centers[-1] + 1, tally + tallied
    return tally


def random_chunk(random, words, window, length):
    """Sentences of one word and more, with words after the chunk's end that must not count."""
    ends = random.random(length) < np.where(np.arange(length) % 30 < 8, 0.5, 0.02)
    window_sizes = np.minimum(random.integers(1, window + 3, length), window)
    return np.stack([random.integers(words, size=length), ends.cumsum(), window_sizes])


def assert_same_moves(setup, before, expected, has_gpu):
    for name, matrix in setup.matrices().items():
        assert not setup.network.parameters.matrices[name][:, setup.settings.dim :].any(), (
            "padding moved"
        )
        moves = expected[name] - before[name]
        # A GPU multiplies in TensorFloat-32, which has ten bits after the point.
        allowed = (2e-2 if has_gpu else 1e-4) * np.abs(moves).max()
        assert allowed > 1e-8
        np.testing.assert_allclose(matrix - before[name], moves, atol=allowed + 3e-6, err_msg=name)


@pytest.mark.parametrize("words", [6, 30])
@pytest.mark.parametrize(("architecture", "loss", "options"), CASES, ids=str)
def test_a_chunk_of_tiles_matches_the_reference(architecture, loss, options, words, has_gpu):
    setup = Setup(skewed_text(words), architecture=architecture, loss=loss, **options)
    random, window, rate = np.random.default_rng(0), options["window"], RATE / 10
    centers = min(16, tokens_in_tile(window) - 2 * window)
    for bounds in (0, 21, 21), (window + 2, window + 21, 2 * window + 22), (12, 14, 15):
        before = setup.randomize(random)
        inputs, outputs = (
            np.float32(random.choice([rate / 3, np.inf], len(matrix))) for matrix in before.values()
        )
        launcher = Launcher(setup, centers=centers, input_ceilings=inputs, output_ceilings=outputs)
        tokens = random_chunk(random, words, window, 80)
        noise = random.integers(words, size=3 * NOISE_WORDS) if loss == "negative" else None
        (tally,) = launcher.learn([tokens], [bounds], None if noise is None else [noise], rate)
        expected = {name: matrix.copy() for name, matrix in before.items()}
        tallied = reference_chunk(setup, launcher.plan, expected, tokens, bounds, noise, rate)
        np.testing.assert_allclose(tally, tallied, rtol=1e-2 if has_gpu else 1e-4)
        assert_same_moves(setup, before, expected, has_gpu)


@pytest.mark.parametrize("loss", ["negative", "hierarchical"])
def test_a_run_of_one_word_is_learned_about_as_one_example_after_another_would_be(loss):
    setup = Setup(skewed_text(30), architecture="cbow", loss=loss, dim=16, window=10)
    before = setup.randomize(np.random.default_rng(0))
    inputs, outputs = (np.full(len(matrix), np.inf, np.float32) for matrix in before.values())
    tokens, bounds = np.array([[29], [0], [10]]).repeat(32, axis=1), (10, 22, 32)
    noise = np.arange(NOISE_WORDS) % 29 if loss == "negative" else None
    launcher = Launcher(setup, centers=12, input_ceilings=inputs, output_ceilings=outputs)
    launcher.learn([tokens], [bounds], None if noise is None else [noise], 0.05)

    in_turn = {name: matrix.copy() for name, matrix in before.items()}
    one_by_one = dataclasses.replace(launcher.plan, centers=1)
    reference_chunk(setup, one_by_one, in_turn, tokens, bounds, noise, 0.05)
    moved, expected = (
        each["input"][29] - before["input"][29] for each in (setup.matrices(), in_turn)
    )
    assert np.linalg.norm(moved) == pytest.approx(np.linalg.norm(expected), rel=0.4)


def test_each_program_learns_from_its_own_chunk_and_frozen_rows_stay(has_gpu):
    """The chunks have no word in common, so the order of the programs does not matter."""
    setup = Setup(skewed_text(30), architecture="skipgram", dim=17, window=5)
    random, frozen = np.random.default_rng(0), np.arange(30) % 4 == 1
    before = setup.randomize(random)
    launcher = Launcher(setup, frozen, centers=5)
    tokens = np.stack([random_chunk(random, 10, 5, 20) for _ in range(3)])
    tokens[:, 0] += [[0], [10], [20]]
    noise = random.integers(10, size=(3, 2 * NOISE_WORDS)) + np.array([[0], [10], [20]])
    bounds = [(2, 11, 20), (4, 4, 9), (0, 10, 12)]
    tallies = launcher.learn(tokens, bounds, noise, RATE / 10)
    expected = {name: matrix.copy() for name, matrix in before.items()}
    tallied = [
        reference_chunk(setup, launcher.plan, expected, *chunk, RATE / 10)
        for chunk in zip(tokens, bounds, noise, strict=True)
    ]
    np.testing.assert_allclose(tallies, tallied, rtol=1e-2 if has_gpu else 1e-4)
    assert_same_moves(setup, before, expected, has_gpu)
    assert np.array_equal(setup.matrices()["input"][frozen], before["input"][frozen])


@pytest.mark.parametrize(("architecture", "loss", "options"), CASES, ids=str)
def test_the_trial_passes_the_kernel_and_leaves_the_matrices(architecture, loss, options):
    setup = Setup(skewed_text(5), architecture=architecture, loss=loss, **options)
    centers = min(16, tokens_in_tile(options["window"]) - 2 * options["window"])
    before = setup.randomize(np.random.default_rng(0))["input"]
    tiles = Launcher(setup, centers=centers, chunk_length=4).tiles.warmed_up()
    assert np.array_equal(tiles.launcher.matrices[0].cpu().numpy()[:, : options["dim"]], before)


@pytest.mark.parametrize("matrix", [0, 1])
def test_the_trial_refuses_a_kernel_that_misplaces_some_changes(monkeypatch, matrix):
    from wordvane.training.gpu.tiles import TileLauncher

    learn = TileLauncher.learn

    def swap_two_dimensions(launcher, drawn, rate):
        rows, before = launcher.matrices[matrix], launcher.matrices[matrix].clone()
        learn(launcher, drawn, rate)
        rows[:, :2] = before[:, :2] + (rows - before)[:, :2].flip(1)

    monkeypatch.setattr(TileLauncher, "learn", swap_two_dimensions)
    with pytest.raises(WordvaneError, match="trial step on this GPU is off"):
        Launcher(Setup(skewed_text(5), dim=64), centers=16, chunk_length=4).tiles.warmed_up()

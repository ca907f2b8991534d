"""What the device draws, against the distributions that it should follow."""

from collections import Counter

import numpy as np
import pytest
import reference
from stepping import Setup
from tiling import Launcher

pytestmark = pytest.mark.usefixtures("kernels")

SEED = (1 << 61) + 12345


def pairs_of(tokens, bounds):
    """Every (centre, context word, offset) that some drawn chunks stand for."""
    for (words, sentences, window_sizes), (first, stop, end) in zip(tokens, bounds, strict=True):
        for center in range(first, stop):
            for at in range(
                max(center - window_sizes[center], 0), center + window_sizes[center] + 1
            ):
                if at != center and at < end and sentences[at] == sentences[center]:
                    yield words[center], words[at], at - center


def assert_drawn_from(counts, draws, chances):
    """Within four and a half standard deviations."""
    spread = np.sqrt(draws * chances * (1 - chances))
    assert (np.abs(counts - draws * chances) <= 4.5 * spread).all()


@pytest.mark.parametrize("chunk", [200, 1500])
def test_fixed_windows_give_every_pair_once_across_chunks_and_dropped_words(chunk):
    random = np.random.default_rng(0)
    sentences = [random.integers(9, size=size).tolist() for size in [1, 2, 1200, *range(1, 30)]]
    setup = Setup(sentences, np.arange(9) != 4, window=3, fixed_window=True)
    tokens, bounds, _ = Launcher(setup, chunk_length=chunk, centers=16).draw(SEED)
    kept = [[word for word in sentence if word != 4] for sentence in sentences]
    assert Counter(pairs_of(tokens, bounds)) == Counter(reference.window_pairs(kept, 3))


def test_words_are_kept_by_their_probabilities_and_window_sizes_are_uniform():
    keep = np.array([0.05, 0.5, 0.9, 1.0])
    setup = Setup([[0, 1, 2, 3] * 3000], keep, window=5, loss="hierarchical")
    tokens, bounds, _ = Launcher(setup, chunk_length=4000).draw(SEED)
    centers = [each[:, first:stop] for each, (first, stop, _) in zip(tokens, bounds, strict=True)]
    words, _, window_sizes = np.hstack(centers)
    assert_drawn_from(np.bincount(words), 3000, keep)
    for word in range(4):  # whether a word stays says nothing of its window size
        own = window_sizes[words == word]
        assert_drawn_from(np.bincount(own), len(own), np.array([0] + [0.2] * 5))
    assert len({each[0, :100].tobytes() for each in centers[:-1]}) == len(centers) - 1


@pytest.mark.parametrize("exponent", [0.75, -0.5])
def test_noise_follows_the_counts_raised_to_the_exponent(exponent):
    counts = 1000 // np.arange(1, 41)
    setup = Setup([np.repeat(np.arange(40), counts).tolist()], noise_exponent=exponent)
    noise = Launcher(setup, chunk_length=2200, centers=16).draw(SEED)[2]
    expected = reference.noise_distribution(counts, exponent)
    assert_drawn_from(np.bincount(noise.ravel()), noise.size, expected)
    assert np.mean(noise[0] == noise[1]) == pytest.approx(expected @ expected, abs=0.015)


def test_every_launch_has_draws_of_its_own(monkeypatch):
    setup = Setup([[0, 1, 2, 3] * 100], 0.5, window=2)
    tiles, drawn = Launcher(setup, programs=2, chunk_length=100, centers=16).tiles, []
    draw = tiles.draw

    def record(chunks, seed):
        drawn.append((chunks.tolist(), draw(chunks, seed)))
        return drawn[-1][1]._replace(bounds=drawn[-1][1].bounds * 0)

    monkeypatch.setattr(tiles, "draw", record)
    for epoch in 0, 1:
        for steps in range(2), range(2, 5):
            assert tiles.run(epoch, steps, np.zeros(len(steps))).shape == (len(steps), 2)
    assert sorted(chunk for chunks, _ in drawn[:3] for chunk in chunks) == [*range(5)]
    assert len({each.noise[0].cpu().numpy().tobytes() for _, each in drawn}) == 6

from collections import Counter
from itertools import accumulate, combinations, pairwise

import numpy as np
import pytest
import reference
from hypothesis import given
from hypothesis import strategies as st
from stepping import Setup

from wordvane.network.windows import STREAMS, Examples, chunk_examples, keep_probabilities

LENGTHS = st.lists(st.integers(1, 45), min_size=1, max_size=6).filter(lambda n: sum(n) > 1)


def numbered(lengths):
    """Sentences in which every token is a word of its own."""
    return [list(range(*ends)) for ends in pairwise(accumulate(lengths, initial=0))]


def pairs(examples):
    return sorted(
        (center, *pair) for center, *context in examples for pair in zip(*context, strict=True)
    )


@given(LENGTHS, st.integers(1, 25), st.integers(1, 30), st.sampled_from(["skipgram", "cbow"]))
def test_fixed_windows_stop_at_sentences_and_not_at_chunks(
    lengths, window, segment_length, architecture
):
    sentences = numbered(lengths)
    setup = Setup(sentences, architecture=architecture, window=window, fixed_window=True)
    assert pairs(setup.examples(segment_length=segment_length)) == sorted(
        reference.window_pairs(sentences, window)
    )


@given(LENGTHS)
def test_a_whole_sentence_window_pairs_every_two_words(lengths):
    sentences = numbered(lengths)
    setup = Setup(sentences, architecture="skipgram", window="sentence")
    assert pairs(setup.examples()) == sorted(reference.window_pairs(sentences, max(lengths)))


@given(
    LENGTHS,
    st.sampled_from([1, 7, 17, 40, 1000, "sentence"]),
    st.sampled_from([{"architecture": "cbow"}, {"architecture": "skipgram"}, {"num_skips": 50}]),
    st.sampled_from([1.0, 0.5]),
    st.integers(1, 30),
)
def test_a_chunk_stays_inside_its_buffers(lengths, window, options, keep, segment_length):
    setup = Setup(numbered(lengths), keep, window=window, fixed_window=True, **options)
    text = setup.epoch_plan.with_segment_length(segment_length).text
    needed = Examples.create(text)
    buffers = (np.full((9 * len(each), *each.shape[1:]), -7, np.int32) for each in needed[:-1])
    roomy = Examples(*buffers, text.window)
    for chunk in range(text.chunks):
        count = chunk_examples(text, chunk, 0, roomy)
        assert (roomy.spans[:count, 0] + text.window < len(needed.words)).all()  # the prefetch
    for written, allowed in zip(roomy[:-1], needed[:-1], strict=True):
        assert (written[len(allowed) :] == -7).all()


@pytest.mark.parametrize("architecture", ["skipgram", "cbow"])
def test_a_window_wider_than_any_sentence_does_not_shrink_the_chunks(architecture):
    def segment_length(window):
        setup = Setup([[0, 1, 2, 3]] * 4000, architecture=architecture, window=window, dim=100)
        return setup.epoch_plan.text.segment_length

    assert segment_length(100_000) == segment_length(3) > 100


def test_a_wide_window_is_split_for_skipgram_and_kept_whole_for_cbow():
    def sizes(architecture):
        setup = Setup(numbered([41]), architecture=architecture, window=20, fixed_window=True)
        return sorted(len(words) for center, words, _ in setup.examples() if center == 20)

    assert sizes("cbow") == [40]
    assert sum(sizes("skipgram")) == 40
    assert len(sizes("skipgram")) > 1


@given(st.integers(0, 1 << 40), st.integers(1, 30))
def test_windows_close_up_over_dropped_words_wherever_chunks_end(seed, segment_length):
    sentences = numbered([60, 1, 90])
    setup = Setup(sentences, keep=0.4, architecture="cbow", window=3, fixed_window=True)
    examples = list(setup.examples(seed, segment_length))
    kept = {center for center, _, _ in examples}
    thinned = [[word for word in sentence if word in kept] for sentence in sentences]
    assert 30 < len(kept) < 90
    assert pairs(examples) == sorted(reference.window_pairs(thinned, 3))


def test_a_drawn_window_size_is_uniform_and_the_same_on_both_sides():
    setup = Setup([[0, 1] * 10_000], architecture="cbow", window=5)
    offsets = [offsets for _, _, offsets in setup.examples(run_length=1)]
    assert sum(each[0] != -each[-1] for each in offsets) <= 10  # at the sentence's ends
    shares = np.bincount([max(map(abs, each)) for each in offsets]) / len(offsets)
    assert shares == pytest.approx([0, 0.2, 0.2, 0.2, 0.2, 0.2], abs=0.012)


def test_a_run_shares_a_window_size_and_a_word_still_gets_each_as_often():
    setup, sizes = Setup(numbered([400]), architecture="cbow", window=3), []
    for seed in range(300):
        examples = sorted(setup.examples(seed << 20, segment_length=101, run_length=25))
        sizes.append([max(map(abs, offsets)) for _, _, offsets in examples])
    runs = np.reshape(sizes, (300, -1, 25))
    assert (runs == runs[:, :, :1]).all()
    assert (runs[:, 0] != runs[:, 1]).mean() == pytest.approx(2 / 3, abs=0.1)
    assert np.bincount(runs[:, 2, 0])[1:] == pytest.approx([100] * 3, abs=30)


def test_each_chunk_draws_window_sizes_of_its_own():
    setup = Setup([[0, 1] * 4000], architecture="skipgram", window=3)
    text = setup.epoch_plan.with_segment_length(5).text._replace(run_length=1)
    examples, sizes = Examples.create(text), []
    for chunk in range(text.chunks):
        chunk_examples(text, chunk, 0, examples)
        sizes.append(examples.spans[:16:STREAMS, 3].copy())
    earlier, later = np.array(sizes[:-1]), np.array(sizes[1:])
    agreement = (earlier[:, :, None] == later[:, None, :]).mean(axis=0)
    assert agreement == pytest.approx(1 / 3, abs=0.1)


def test_each_seed_draws_other_windows():
    setup = Setup(numbered([200]), architecture="cbow", window=5)
    assert pairs(setup.examples(1)) == pairs(setup.examples(1)) != pairs(setup.examples(1 << 40))


def test_there_is_an_apple_on_the_table():
    words = ["There", "is", "an", "apple", "on", "the", "table"]
    for architecture in "cbow", "skipgram":
        setup = Setup(numbered([7]), architecture=architecture, window=2, fixed_window=True)
        (context,) = [rows for center, rows, _ in setup.examples() if words[center] == "apple"]
        assert [words[row] for row in context] == ["is", "an", "on", "the"]


def test_num_skips_draws_context_words_evenly_and_without_replacement():
    setup = Setup(numbered([7]), architecture="skipgram", window=2, fixed_window=True, num_skips=2)
    drawn = Counter(
        tuple(word for center, word, _ in pairs(setup.examples(seed << 20, 2)) if center == 3)
        for seed in range(1500)
    )
    assert drawn.keys() == set(combinations([1, 2, 4, 5], 2))
    assert list(drawn.values()) == pytest.approx([250] * 6, abs=55)


def test_num_skips_beyond_the_window_takes_every_word_once():
    sentences = numbered([9, 2])
    setup = Setup(sentences, architecture="skipgram", window=2, fixed_window=True, num_skips=9)
    assert pairs(setup.examples()) == sorted(reference.window_pairs(sentences, 2))


def test_subsampling_keeps_each_word_with_its_probability():
    counts = np.array([30_000, 8000, 1500, 500])
    keep = keep_probabilities(counts, 0.01)
    assert keep == pytest.approx(reference.keep_probabilities(counts, 0.01))
    tokens = np.random.default_rng(0).permutation(np.repeat(range(4), counts)).tolist()
    examples = Setup([tokens], keep=keep, architecture="cbow", window=1).examples()
    kept = np.bincount([center for center, _, _ in examples])
    assert (np.abs(kept - counts * keep) <= 4 * np.sqrt(counts * keep * (1 - keep))).all()

"""Steps of every architecture with every loss, against the plain reference."""

from functools import partial

import numpy as np
import pytest
import reference
from hypothesis import example, given, settings
from hypothesis import strategies as st
from llvmlite import binding
from programs import run_python
from stepping import (
    RATE,
    RUN_RATE,
    Setup,
    hold_sparse_steps_to_the_reference,
    hold_to_the_reference,
    random_window,
    skewed_text,
)

import wordvane

CASES = [
    ("skipgram", "negative", {"dim": 100, "negatives": 5}),
    ("skipgram", "negative", {"dim": 1, "negatives": 1}),
    ("skipgram", "negative", {"dim": 17, "negatives": 13, "freeze": True}),
    ("skipgram", "hierarchical", {"dim": 17}),
    ("skipgram", "hierarchical+negative", {"dim": 300, "negatives": 5}),
    ("cbow", "negative", {"dim": 17, "negatives": 13}),
    ("cbow", "hierarchical", {"dim": 100, "freeze": True}),
    ("cbow", "hierarchical+negative", {"dim": 300, "negatives": 1}),
    ("positional", "negative", {"dim": 100, "negatives": 5}),
    ("positional", "hierarchical", {"dim": 1}),
]
FIRST_CBOW = {"architecture": "cbow", "dim": 17, "negatives": 13}  # one kernel less to compile
ON_ANOTHER_PROCESSOR = """
from stepping import hold_sparse_steps_to_the_reference as hold, learn

for words in 3, 20:
    hold(words, architecture="skipgram", loss="hierarchical+negative", dim=17, negatives=13)
    hold(words, True, architecture="positional", loss="negative", dim=100, negatives=5)
print(*learn.inspect_asm().values())
"""


def combinations(architecture):
    return ["mean"] if architecture == "skipgram" else ["mean", "sum"]


@pytest.mark.parametrize("words", [3, 20])
@pytest.mark.parametrize(("architecture", "loss", "options"), CASES, ids=str)
def test_sparse_steps_match_the_reference(architecture, loss, options, words):
    for combine in combinations(architecture):
        hold_sparse_steps_to_the_reference(
            words, architecture=architecture, loss=loss, combine=combine, **options
        )


@pytest.mark.parametrize(
    ("loss", "options"), [case[1:] for case in CASES if case[0] == "cbow"], ids=str
)
@settings(max_examples=12)
@given(
    lengths=st.lists(st.sampled_from([1, 2, 3, 9, 40]), min_size=1, max_size=6),
    window=st.sampled_from([1, 2, 5, 30, "sentence"]),
    run_length=st.sampled_from([1, 3, 32]),
    combine=st.sampled_from(["mean", "sum"]),
    seed=st.integers(0, 1000),
)
@example(lengths=[150, 1, 130], window=5, run_length=32, combine="mean", seed=0)
def test_sums_that_slide_along_sentences_match_the_reference(
    loss, options, lengths, window, run_length, combine, seed
):
    random, words = np.random.default_rng(seed), 20
    text = [list(range(words)), *(random.integers(words, size=n).tolist() for n in lengths)]
    options = options | {"window": window, "combine": combine, "min_count": 1}
    frozen = np.arange(words) % 3 == 1 if options.pop("freeze", False) else None
    setup = Setup(text, architecture="cbow", loss=loss, **options)
    steps = partial(setup.chunk_steps, seed=seed, frozen=frozen, run_length=run_length)
    hold_to_the_reference(setup, random, steps, frozen, RUN_RATE / (20 if combine == "sum" else 1))


def test_a_step_that_repeats_its_words_is_taken_in_parts():
    random = np.random.default_rng(0)
    text = [[*range(200), *[7] * 9, *range(100), *[8, 9] * 20]]
    setup = Setup(text, **FIRST_CBOW)
    steps = partial(setup.chunk_steps, seed=0, frozen=None, run_length=32)
    hold_to_the_reference(setup, random, steps, None, 0.05)


def test_a_step_is_no_longer_than_the_time_between_merges_of_hot_rows():
    setup = Setup([list(range(200))], **FIRST_CBOW)

    def steps(rate):
        examples, loss, _ = setup.chunk_steps(rate, 0, None, run_length=32, merges=20)
        return examples, loss, 12  # 200 / 20 examples, rounded up to whole groups

    hold_to_the_reference(setup, np.random.default_rng(0), steps, None, 0.05)


def test_a_log_that_repeats_items_in_a_row_does_not_overshoot():
    random = np.random.default_rng(0)
    items = random.integers(2000, size=(5000, 8))
    sessions = [np.repeat(row, random.choice([1, 1, 1, 30], len(row))) for row in items]
    model = wordvane.train(sessions, **FIRST_CBOW, learning_rate=0.05, epochs=3, threads=1)
    assert np.linalg.norm(model.input_vectors, axis=1).max() < 20


def test_runs_are_shorter_on_a_small_corpus_or_vocabulary_and_at_a_high_rate():
    def run_length(tokens, words=2000, **options):
        text = np.random.default_rng(0).integers(words, size=(tokens // 100, 100))
        return Setup(text, architecture="cbow", **options).epoch_plan.text.run_length

    assert run_length(400_000) == 32 > run_length(400_000, learning_rate=0.2) > 1
    assert 32 > run_length(100_000) > run_length(5000) == 1
    assert 32 > run_length(400_000, words=20, learning_rate=0.05) > 1


def test_steps_compiled_for_avx2_alone_match_the_reference(tmp_path):
    features = binding.get_host_cpu_features()
    if not (features.get("avx2") and features.get("fma")):
        pytest.skip("this processor has no AVX2")
    target = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma"}
    assembly = run_python(ON_ANOTHER_PROCESSOR, NUMBA_CACHE_DIR=tmp_path, **target)
    assert "ymm" in assembly
    assert "vfmadd" in assembly
    assert "zmm" not in assembly


def test_steps_compiled_for_a_generic_processor_match_the_reference(tmp_path):
    target = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    assembly = run_python(ON_ANOTHER_PROCESSOR, NUMBA_CACHE_DIR=tmp_path, **target)
    assert "learn" in assembly
    assert "ymm" not in assembly


@pytest.mark.parametrize("batch", [1, 40])
@pytest.mark.parametrize(("words", "dim"), [(3, 1), (3, 17), (20, 100)])
@pytest.mark.parametrize("architecture", ["skipgram", "cbow", "positional"])
def test_a_softmax_batch_adds_up_the_references_steps(architecture, words, dim, batch):
    random = np.random.default_rng(0)
    for combine in combinations(architecture):
        options = {"architecture": architecture, "combine": combine, "dim": dim}
        setup = Setup(skewed_text(words), loss="softmax", **options)
        for frozen in None, np.arange(words) == 1:
            before = setup.randomize(random)
            windows = [random_window(random, words, size) for size in random.integers(1, 9, batch)]
            if architecture == "skipgram":
                steps = [
                    reference.skipgram(before, [window.center], reference.scored(before, word))
                    for window in windows
                    for word in window.words
                ]
            else:
                steps = [
                    reference.cbow(
                        before,
                        window.words,
                        window.offsets,
                        reference.scored(before, window.center),
                        mean=combine == "mean",
                    )
                    for window in windows
                ]
            measured = setup.softmax_step(windows, RATE, frozen)
            assert measured == pytest.approx(sum(value for value, _ in steps), rel=1e-4, abs=1e-4)
            gradients = {name: sum(step[name] for _, step in steps) for name in before}
            setup.assert_moved(before, gradients, RATE, frozen)

"""The settings that follow from the corpus."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from programs import COMMUNITIES, TOPIC_WORDS, topic_purity, walks

import wordvane
from wordvane.compat.classic import corpus_of_counts
from wordvane.network.windows import keep_probabilities
from wordvane.settings.training import Settings
from wordvane.training.defaults import choose_settings


def counted(tokens, words=2000, skew=1.0):
    """Zipf's law, with no text behind it."""
    shares = np.arange(1, words + 1) ** -skew
    counts = np.maximum(tokens * shares // shares.sum(), 1).astype(int)
    counts[0] += max(tokens - counts.sum(), 0)
    return corpus_of_counts(dict(enumerate(counts.tolist())))


MILLION = counted(10**6)


def chosen(corpus=MILLION, novelty=None, **options):
    return choose_settings(Settings(**options), corpus, novelty=novelty)[0]


def test_a_million_words_get_the_documented_settings():
    settings, names = choose_settings(Settings(), MILLION)
    assert {name: getattr(settings, name) for name in names} == {
        "architecture": "cbow",
        "dim": 100,
        "window": 10,
        "negatives": 11,
        "noise_exponent": 0.75,
        "min_count": 5,
        "subsample": 0.0003,
        "epochs": 40,
        "learning_rate": 0.05,
        "final_learning_rate": 0.0002,
        "add_output_vectors": True,
        "center": True,
    }


@pytest.mark.parametrize(
    ("tokens", "min_count", "epochs"),
    [
        (400, 1, 25),
        (9_999, 1, 25),
        (10_000, 2, 25),
        (100_000, 3, 25),
        (1_000_000, 5, 40),
        (17_000_000, 5, 13),
        (10**9, 10, 3),
        (10**11, 10, 3),
    ],
)
def test_epochs_and_min_count_follow_the_size_of_the_text(tokens, min_count, epochs):
    settings = chosen(counted(tokens, 100))
    assert (settings.min_count, settings.epochs) == (min_count, epochs)


def test_full_softmax_takes_few_epochs():
    assert [chosen(counted(n), loss="softmax").epochs for n in (10**6, 10**9)] == [3, 1]


@pytest.mark.parametrize(
    ("words", "options"),
    [(60, {}), (999, {}), (2000, {"max_vocabulary": 999}), (2000, {"min_count": 10**7})],
)
def test_a_small_vocabulary_is_neither_thinned_nor_reshaped(words, options):
    settings = chosen(counted(10**6, words), **options)
    assert (settings.subsample, settings.center, settings.add_output_vectors) == (0, False, False)


@given(st.integers(5, 11), st.floats(0, 2))
def test_subsampling_never_takes_most_of_the_text_away(digits, skew):
    corpus = counted(10**digits, 1000, skew)
    subsample = chosen(corpus, min_count=1).subsample
    assert subsample >= 1e-4
    assert corpus.counts @ keep_probabilities(corpus.counts, subsample) > 0.28 * corpus.tokens


@pytest.mark.parametrize(
    "options", [{"architecture": "skipgram"}, {"num_skips": 2}, {"window": "sentence"}], ids=str
)
def test_skipgram_has_defaults_of_its_own(options):
    settings = chosen(**options)
    assert (settings.architecture, settings.window) == ("skipgram", options.get("window", 5))
    assert (settings.negatives, settings.learning_rate) == (5, 0.025)
    assert (settings.center, settings.add_output_vectors) == (True, False)


@pytest.mark.parametrize("loss", ["negative", "hierarchical", "softmax", "hierarchical+negative"])
def test_output_rows_are_added_under_negative_sampling_only(loss):
    assert chosen(loss=loss).add_output_vectors == ("negative" in loss)


def test_given_settings_stand_even_when_they_are_zero_or_false():
    options = {"subsample": 0, "final_learning_rate": 0, "center": False, "learning_rate": 0.123456}
    settings, names = choose_settings(Settings(**options), MILLION, novelty=0.1)
    assert options.items() <= settings.as_options().items()
    assert options.keys().isdisjoint(names)


@pytest.mark.parametrize(
    ("novelty", "rate", "epochs"), [(0, 0.0125, 14), (0.5, 0.025, 20), (1, 0.05, 40)]
)
def test_a_continued_run_works_as_hard_as_its_text_is_new(novelty, rate, epochs):
    settings = chosen(novelty=novelty)
    assert (settings.learning_rate, settings.epochs) == (rate, epochs)
    assert not settings.center
    assert not settings.add_output_vectors


@pytest.mark.parametrize(
    ("length", "options", "rate"),
    [
        (201, {"fixed_window": True}, 0.05),
        (201, {"window": 39}, 0.025),
        (201, {"window": 50, "fixed_window": True}, 0.01),
        (201, {"window": 100_000}, 0.005),
        (201, {"window": "sentence", "combine": "sum"}, 0.00005),
        (9, {"window": 100_000}, 0.05),
        (3, {}, 0.05),
        (9, {"window": "sentence", "combine": "sum"}, 0.005),
    ],
)
def test_cbow_slows_down_for_the_contexts_that_the_text_really_has(length, options, rate):
    assert chosen(wordvane.prepare([range(length)] * 3), **options).learning_rate == rate


def test_long_baskets_train_properly_under_a_huge_window():
    items = np.random.default_rng(0).integers(TOPIC_WORDS, size=(60, 300))
    baskets = [[f"{topic}{n}" for n in row] for topic, row in zip("abcd" * 15, items, strict=True)]
    model = wordvane.train(baskets, window=100_000, dim=16, negatives=5, epochs=20, threads=1)
    assert topic_purity(model.vectors) > 0.95


@pytest.mark.parametrize("words", [2, 3])
def test_cbow_does_not_diverge_on_a_tiny_vocabulary(words):
    model = wordvane.train(np.tile(np.arange(60) % words, (150, 1)), dim=16, epochs=3, threads=1)
    assert model.settings.learning_rate <= 0.0505 * words / 11
    assert model.history[-1].loss < 2


@pytest.mark.parametrize("options", [{}, {"window": 20}, {"workers": 3}], ids=str)
@pytest.mark.parametrize("copies", [200, 320, 400, 520])
def test_cbow_does_not_diverge_on_one_sentence_repeated(copies, options, tmp_path):
    path = tmp_path / "fox.txt"
    path.write_text("the quick brown fox jumps over the lazy dog\n" * copies, "utf-8")
    assert wordvane.train(path, threads=1, **options).history[-1].loss < 2


@pytest.mark.parametrize(
    "lines",
    [
        ["the cat sat on the mat"],
        ["the cat sat on the mat", "the dog sat on the log"],
        ["the quick brown fox jumps over the lazy dog"],
    ],
    ids=["cat", "cat and dog", "fox"],
)
def test_cbow_is_stable_however_often_a_text_is_repeated(lines):
    for copies in range(40, 200, 5):
        model = wordvane.train([line.split() for line in lines] * copies, threads=1)
        first, *later = (epoch.loss for epoch in model.history)
        assert max(later) < first, copies


@pytest.mark.parametrize("architecture", ["cbow", "skipgram"])
def test_walks_keep_their_communities_apart(architecture):
    corpus = wordvane.prepare(walks(1000, 10, 60))
    options = {"architecture": architecture, "threads": 1}
    vectors = wordvane.train(corpus, **options).vectors
    unit = vectors.matrix / np.linalg.norm(vectors.matrix, axis=1, keepdims=True)
    groups = np.array(vectors.words) % COMMUNITIES
    cosines, same = unit @ unit.T, groups[:, None] == groups
    assert np.searchsorted(np.sort(cosines[~same]), cosines[same]).mean() / (~same).sum() > 0.99


def work(sentences, **options):
    settings = chosen(wordvane.prepare(sentences), **options)
    return settings.epochs * settings.learning_rate / 0.05


def test_more_walks_on_the_same_graph_take_less_work_each():
    assert 4 > work(walks(1000, 3, 30)) > 1.5 > 1 > work(walks(1000, 10, 60)) > 0.3


def test_a_log_as_dense_as_those_walks_is_not_cut_short():
    assert work(np.random.default_rng(0).integers(1000, size=(10_000, 60))) >= 10


def test_given_epochs_add_to_the_work_and_never_cut_it():
    usual, one, many = (work(walks(1000, 10, 60), epochs=epochs) for epochs in (None, 1, 20))
    assert (one, many) == pytest.approx((usual, 10 * usual), rel=0.01)


def test_an_edge_list_takes_longer_than_walks():
    assert work(walks(1000, 45, 2)) > 1.5 * work(walks(1000, 3, 30))


@pytest.mark.parametrize("words", [30, 60, 200])
def test_cbow_learns_a_text_that_only_repeats_itself(words):
    text = [list(range(words)) * (600 // words)] * 600
    first, *_, last = wordvane.train(text, threads=1).history
    assert last.loss < min(first.loss, 1.6)

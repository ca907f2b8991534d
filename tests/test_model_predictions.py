import lzma
from collections import Counter

import numpy as np
import pytest
import reference
from hypothesis import given
from hypothesis import strategies as st
from programs import SMALL, topic_text

import wordvane
from wordvane.network.windows import context_in_sentence

ARCHITECTURES = ["skipgram", "cbow", "positional"]
LOSSES = ["negative", "hierarchical", "softmax"]
APPLE = ["Look", "there", "is", "an", "apple", "on", "the", "table", "now"]


@pytest.fixture(scope="module")
def model():
    return wordvane.train(topic_text(), **SMALL)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_distributions_sum_to_one_and_match_the_reference(architecture, loss, tmp_path):
    options = {"architecture": architecture, "loss": loss, "subsample": 0.01, "noise_exponent": 0.5}
    text = topic_text(600, "aaaab")
    wordvane.train(text, **SMALL | options).save(tmp_path / "a.wv")
    model = wordvane.load(tmp_path / "a.wv")
    parameters, counts = model.state.parameters, model.vectors.counts
    context = ["a1", "b2", "a1"]
    rows = model.input_vectors[model.vectors.rows(context)].astype(float)

    def predicted(hidden):
        return reference.distribution(
            loss,
            model.output_vectors.astype(float),
            hidden,
            counts=counts,
            exponent=0.5,
            subsample=0.01,
            tree=parameters.tree,
        )

    if architecture == "positional":
        middle = SMALL["window"]
        rows *= parameters.positions[[middle - 1, middle + 1, middle + 2]]
    elif architecture == "skipgram":
        assert model.context_probabilities("a1") == pytest.approx(predicted(rows[0]), rel=1e-4)
    expected = predicted(rows.mean(axis=0))
    if architecture == "skipgram":
        prior = counts / counts.sum()
        expected = prior * np.prod([predicted(row) / prior for row in rows], axis=0)
    center = model.center_probabilities(context, position=1)
    assert center == pytest.approx(expected / expected.sum(), rel=1e-4)
    for answers in model.predict_center(context, None), model.predict_context("b3", None):
        assert len(answers) == 20
        assert sum(answer.probability for answer in answers) == pytest.approx(1)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_is_an_on_the_predicts_apple(architecture, loss):
    options = {"architecture": architecture, "loss": loss, "window": 2, "fixed_window": True}
    model = wordvane.train([APPLE] * 300, **SMALL | options | {"epochs": 10})
    assert model.predict_center(["is", "an", "on", "the"])[0].word == "apple"
    if architecture == "skipgram":
        around = dict(model.predict_context("apple", 4))
        assert around == pytest.approx(dict.fromkeys(["is", "an", "on", "the"], 0.25), abs=0.06)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_words_beyond_the_window_change_nothing(architecture):
    model = wordvane.train(topic_text(), **SMALL | {"architecture": architecture, "window": 2})
    near = model.predict("a1 a2 _ a3 a4")
    assert model.predict("b1 b2 b3 a1 zebra a2 _ a3 a4 c1 c2") == near
    assert model.predict_center(["b1", "a1", "a2", "a3", "a4", "c1"]) == near
    assert model.predict("a2 _ a3 a4") != near


def shares_around(word, sentences, window):
    """As the text has them, the nearer words counting more, since window sizes are drawn."""
    weights = Counter()
    for center, other, offset in reference.window_pairs(sentences, window):
        weights[other] += (center == word) * (window + 1 - abs(offset))
    return {other: weight / weights.total() for other, weight in weights.items()}


@pytest.mark.parametrize(
    "options",
    [{}, {"loss": "hierarchical"}, {"combine": "sum"}, {"architecture": "positional"}],
    ids=str,
)
def test_cbow_gives_the_texts_shares_within_a_factor_of_two(options):
    random = np.random.default_rng(0)
    topics = random.integers(4, size=(600, 1))
    topics = np.where(random.random((600, 15)) < 0.6, topics, random.integers(4, size=(600, 15)))
    text = (topics * 5 + random.integers(5, size=topics.shape)).tolist()
    model = wordvane.train(text, **SMALL | {"architecture": "cbow", "window": 5} | options)
    found, expected = dict(model.predict_context(0, None)), shares_around(0, text, 5)
    assert all(0.5 < found[word] / expected[word] < 2 for word in expected)
    assert min(found[word] for word in range(5)) > max(found[word] for word in range(5, 20))


@given(st.integers(1, 6), st.booleans(), st.integers(2, 9))
def test_the_size_of_a_context_is_that_of_the_windows(window, fixed, length):
    sizes = [window] if fixed else range(1, window + 1)
    pairs = [len(reference.window_pairs([range(length)], size)) for size in sizes]
    assert context_in_sentence(window, fixed, length) == pytest.approx(np.mean(pairs) / length)


def test_position_weights_tell_before_from_after():
    text = [["left", "middle", "right"]] * 1000
    # The weights start equal and the text is symmetric, so only noise moves them apart at first.
    options = {"architecture": "positional", "window": 1, "epochs": 30}
    model = wordvane.train(text, **SMALL | options)
    assert model.predict_center(["middle"], position=0)[0].word == "left"
    assert model.predict_center(["middle"], position=1)[0].word == "right"


def test_the_top_k_is_the_head_of_the_whole_distribution(model):
    whole = model.predict_context("a0", None)
    assert whole == sorted(whole, key=lambda answer: -answer.probability)
    assert model.predict_context("a0", 3) == whole[:3]
    assert model.predict_context("a0", 1000) == whole


def test_association_is_the_log_ratio_to_a_words_own_share(model):
    shares = model.vectors.counts / model.vectors.counts.sum()
    expected = np.log(model.context_probabilities("a0") / shares)
    answers = dict(model.predict_context("a0", None, by="association"))
    assert [answers[word] for word in model.vectors.words] == pytest.approx(expected)


def test_a_context_may_be_a_text_and_may_hold_unknown_words(model):
    assert model.predict_center("a1 zebra a2") == model.predict_center(["a1", "a2"])


def test_a_context_may_be_one_item_id():
    model = wordvane.train([[7, 8], [20, 21]] * 200, **SMALL)
    assert model.predict_center(7)[0].word == 8


@pytest.mark.parametrize("architecture", ["skipgram", "cbow"])
def test_a_words_branches_multiply_to_its_probability(architecture):
    options = {"loss": "hierarchical", "architecture": architecture}
    model = wordvane.train(topic_text(), **SMALL | options)
    path = model.huffman_path("a1", given="a2")
    probability = dict(model.predict_context("a2", None))["a1"]
    assert np.prod([branch.probability for branch in path]) == pytest.approx(probability, rel=1e-4)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda model: model.predict_context("zebra"), "zebra"),
        (lambda model: model.predict_center(["zebra", "yak"]), "zebra"),
        (lambda model: model.predict_center([]), "context is empty"),
        (lambda model: model.predict_center(["a1"], position=2), "position is 2"),
        (lambda model: model.predict_context("a1", 0), "k is 0"),
        (lambda model: model.predict_context("a1", by="cosine"), "by is 'cosine'"),
        (lambda model: model.huffman_path("a1", "a2"), "no tree"),
    ],
)
def test_a_question_without_an_answer_is_an_error(model, ask, message):
    with pytest.raises(wordvane.WordvaneError, match=message):
        ask(model)


@pytest.mark.parametrize("loss", ["negative", "hierarchical"])
def test_the_peoples_daily_gives_the_corpus_shares_and_related_words(shared_data, loss):
    text = lzma.decompress((shared_data / "corpora/zh_peoples_daily.txt.xz").read_bytes())
    options = {"loss": loss, "window": 5, "min_count": 5, "subsample": 1e-3, "epochs": 5}
    model = wordvane.train(map(str.split, text.decode().splitlines()), **SMALL | options)
    assert dict(model.predict_context("中国"))["的"] == pytest.approx(0.058, abs=0.015)
    associations = dict(model.predict_context("中国", None, by="association"))
    assert min(associations["英国"], associations["俄罗斯"]) > associations["苹果"]


def test_so_does_the_default_model(shared_data):
    model = wordvane.train(shared_data / "corpora/zh_peoples_daily.txt.xz", epochs=10, threads=1)
    assert 0.058 / 2 < dict(model.predict_context("中国"))["的"] < 0.058 * 2


def test_a_raw_context_loses_no_word_to_its_punctuation():
    model = wordvane.train([f"{line} ." for line in ["a1 b1 , c1", "a2 , b2 c2"] * 200], **SMALL)
    expected = model.predict_center(["a1", ",", "b2", "."])
    assert model.predict_center("a1, b2.") == model.predict("a1, b2.") == expected

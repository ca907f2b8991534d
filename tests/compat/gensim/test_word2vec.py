import copy
import io
import pickle
from collections import Counter, deque
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import wordvane
from wordvane.compat import gensim as adapter
from wordvane.compat.gensim import CallbackAny2Vec, LineSentence, Text8Corpus
from wordvane.machine import usable_cores

Word2Vec = partial(adapter.Word2Vec, vector_size=16, workers=1)


def counts_of(model):
    return {word: model.wv.get_vecattr(word, "count") for word in model.wv.index_to_key}


def knows_the_topics(model):
    return all(model.wv.most_similar(word)[0][0][0] == word[0] for word in model.wv.index_to_key)


def written(path, sentences):
    path.write_text("".join(" ".join(words) + "\n" for words in sentences))
    return path


@pytest.fixture(scope="module")
def model(sentences):
    return Word2Vec(sentences)


def test_the_defaults_are_those_of_classic_word2vec(model, tmp_path):
    model.save(tmp_path / "word2vec.model")
    native = wordvane.load(tmp_path / "word2vec.model")
    expected = {
        "architecture": "cbow",
        "loss": "negative",
        "window": 5,
        "negatives": 5,
        "epochs": 5,
    }
    expected |= {"learning_rate": 0.025, "final_learning_rate": 1e-4, "min_count": 5}
    assert expected.items() <= native.settings.as_options().items()
    np.testing.assert_array_equal(native.input_vectors, model.wv.vectors)
    np.testing.assert_array_equal(native.vectors.matrix, model.wv.vectors)
    np.testing.assert_array_equal(native.output_vectors, model.syn1neg)
    assert knows_the_topics(model)


def test_every_kind_of_source_gives_the_same_model(model, sentences, tmp_path):
    path = written(tmp_path / "corpus.csv", sentences)
    lines = path.read_text().splitlines()
    streamed = LineSentence(io.StringIO("\ufeff" + "\r\n\r\n".join(lines)))
    old_mac = LineSentence(io.BytesIO("\r".join(lines).encode()))
    sources = [old_mac, map(str.split, lines), lines, path, str(path), LineSentence(path), streamed]
    for other in [*map(Word2Vec, sources), Word2Vec(corpus_file=path)]:
        assert (other.corpus_count, other.wv.index_to_key) == (800, model.wv.index_to_key)
        np.testing.assert_array_equal(other.wv.vectors, model.wv.vectors)


def test_two_steps_over_one_iterator_equal_the_constructor(model, sentences):
    other, once = Word2Vec(), iter(sentences)
    other.build_vocab(once)
    assert other.train(once, total_examples=other.corpus_count, epochs=5) == (32_000, 32_000)
    np.testing.assert_array_equal(other.wv.vectors, model.wv.vectors)


@pytest.mark.parametrize("options", [{}, {"max_sentence_length": 3}, {"max_sentence_length": 3200}])
def test_files_give_the_sentences_that_gensim_reads(gensim, sentences, tmp_path, options):
    path = str(written(tmp_path / "a.txt", [*sentences[:400], [], *sentences[400:]]))
    written(tmp_path / "b.txt", sentences[:5])
    for name, source in (
        ("LineSentence", path),
        ("Text8Corpus", path),
        ("PathLineSentences", str(tmp_path)),
    ):
        ours = getattr(adapter, name)(source, **options)
        expected = list(getattr(gensim.models.word2vec, name)(source, **options))
        assert list(ours) == expected
        assert Word2Vec(ours, epochs=1).corpus_count == len(expected)


def test_a_subclass_of_a_file_is_iterated_its_own_way(sentences, tmp_path):
    class Shouted(Text8Corpus):
        def __iter__(self):
            return ([word.upper() for word in words] for words in super().__iter__())

    assert "A0" in Word2Vec(Shouted(written(tmp_path / "text8", sentences))).wv


def test_chinese_without_spaces_is_segmented(tmp_path):
    (tmp_path / "raw.txt").write_text("我们今天去北京看朋友\n" * 20, encoding="utf-8")
    assert "北京" in Word2Vec(LineSentence(tmp_path / "raw.txt")).wv


def rule(word, count, min_count):
    return {"a0": adapter.RULE_DISCARD, "rare": adapter.RULE_KEEP}.get(word[:4], 0)


@pytest.mark.parametrize("options", [{}, {"min_count": 100}, {"sorted_vocab": 0}])
@pytest.mark.parametrize("trim_rule", [None, rule])
def test_the_vocabulary_is_that_of_gensim(gensim, sentences, options, trim_rule):
    pair = Word2Vec(**options), gensim.models.Word2Vec(vector_size=16, **options)
    for update, text in enumerate(
        [[*sentences, [], ["rare"]], [["new", "a1"]] * 120 + [["rarer"]]]
    ):
        for each in pair:
            each.build_vocab(text, update=update, trim_rule=trim_rule)
        ours, theirs = pair
        assert counts_of(ours) == counts_of(theirs)
        assert ours.syn1neg.shape == theirs.syn1neg.shape
        for name in "corpus_count", "corpus_total_words":
            assert getattr(ours, name) == getattr(theirs, name)
        assert ours.sorted_vocab or ours.wv.index_to_key == theirs.wv.index_to_key


@pytest.mark.parametrize("cap", ["max_vocab_size", "max_final_vocab"])
def test_a_cap_keeps_exactly_the_commonest_words(sentences, cap):
    commonest = Counter(word for words in sentences for word in words).most_common(10)
    assert counts_of(Word2Vec(sentences, **{cap: 10})) == dict(commonest)


def test_a_rare_word_is_added_once_updates_have_seen_it_enough(model):
    grown = copy.deepcopy(model)
    for expected in False, True:
        grown.build_vocab([["sledge", "a0"]] * 3, update=True)
        assert ("sledge" in grown.wv) == expected
    np.testing.assert_array_equal(grown.wv.vectors[:-1], model.wv.vectors)


def test_a_batch_with_nothing_to_learn_changes_nothing(model, caplog):
    other = copy.deepcopy(model)
    assert other.train([["hello", "world"]], total_examples=1, epochs=1) == (0, 2)
    np.testing.assert_array_equal(other.wv.vectors, model.wv.vectors)
    assert "Nothing was trained" in caplog.text


def test_only_the_default_sample_spares_a_small_vocabulary(sentences):
    trained = {}
    for name, options in {
        "default": {},
        "given": {"sample": 0.001},
        "count": {"sample": 5},
    }.items():
        each = Word2Vec(**options)
        each.build_vocab(sentences)
        trained[name] = each.train(sentences, total_examples=800, epochs=1)[0]
    assert trained["default"] == 6400
    assert trained["given"] < trained["count"] < 3200


def test_callbacks_come_in_order_and_their_changes_count(sentences):
    events, losses = [], [0]

    class Watcher(CallbackAny2Vec):
        def on_train_begin(self, model):
            events.append("[")

        def on_epoch_begin(self, model):
            events.append("(")
            model.wv.vectors[0] = len(losses) * 10

        def on_epoch_end(self, model):
            events.append(")")
            losses.append(model.get_latest_training_loss())

        def on_train_end(self, model):
            events.append("]")

    trained = Word2Vec(sentences, epochs=3, callbacks=[Watcher()], alpha=1e-4, min_alpha=1e-5)
    assert "".join(events) == "[()()()]"
    assert (np.diff(losses) > 0).all()
    np.testing.assert_allclose(trained.wv.vectors[0], 30, atol=1)


def test_given_vectors_can_be_frozen_in_one_call(model, sentences, tmp_path):
    model.wv.vectors_for_all(["a1", "b2", "c3"]).save_word2vec_format(tmp_path / "three.vec")
    tuned = Word2Vec(seed=2)
    tuned.build_vocab(sentences)
    before = tuned.wv["a0"].copy()
    tuned.wv.intersect_word2vec_format(tmp_path / "three.vec")
    tuned.train(sentences, total_examples=800, epochs=1)
    np.testing.assert_array_equal(tuned.wv["b2"], model.wv["b2"])
    assert not np.allclose(tuned.wv["a0"], before)


@pytest.mark.parametrize("cbow_mean", [0, 1])
def test_predictions_are_those_of_gensim_with_the_same_weights(gensim, model, sentences, cbow_mean):
    ours, theirs = copy.deepcopy(model), gensim.models.Word2Vec(vector_size=16, cbow_mean=cbow_mean)
    theirs.build_vocab(sentences)
    rows = list(map(ours.wv.get_index, theirs.wv.index_to_key))
    theirs.wv.vectors, theirs.syn1neg = ours.wv.vectors[rows], ours.syn1neg[rows]
    ours.cbow_mean = cbow_mean
    found, expected = (each.predict_output_word(["a1", "qzx", "a2"]) for each in (ours, theirs))
    assert dict(found) == pytest.approx(dict(expected), rel=1e-4)


@pytest.mark.parametrize(("sg", "cbow_mean"), [(0, 0), (0, 1), (1, 1)])
def test_score_adds_up_what_the_tree_gives_each_prediction(sentences, sg, cbow_mean):
    from wordvane.network.losses.hierarchical import HierarchicalSoftmax

    scorer, random = (
        Word2Vec(hs=1, negative=0, window=2, sg=sg, cbow_mean=cbow_mean),
        np.random.default_rng(0),
    )
    scorer.build_vocab(sentences)
    scorer.wv.vectors[:], scorer.syn1[:] = random.normal(size=(2, 48, 16))
    loss, words, expected = HierarchicalSoftmax(scorer._tree), sentences[0], 0
    for at, word in enumerate(words):
        hidden = scorer.wv[words[max(at - 2, 0) : at] + words[at + 1 : at + 3]]
        if not sg:
            hidden = hidden.sum(axis=0, keepdims=True) / (len(hidden) if cbow_mean else 1)
        expected += loss.log_probabilities(scorer.syn1[:-1], hidden)[
            :, scorer.wv.get_index(word)
        ].sum()
    scores = scorer.score([["qzx", *words], [], words])
    np.testing.assert_allclose(scores, [expected, 0, expected], rtol=1e-5)


def test_saved_and_pickled_models_train_on_as_the_original_does(model, sentences, tmp_path):
    original = copy.deepcopy(model)
    original.comment, original.window = {"run": 3}, np.int64(2)
    original.save(tmp_path / "word2vec.model")
    loaded = [adapter.Word2Vec.load(tmp_path / "word2vec.model", mmap) for mmap in (None, "r")]
    for each in original, (pickled := pickle.loads(pickle.dumps(original))), *loaded:
        each.build_vocab([["new", "a1"]] * 9, update=True)
        each.train(sentences, total_examples=800, epochs=1, start_alpha=0.01)
    for each in pickled, *loaded:
        assert each.comment == {"run": 3}
        np.testing.assert_array_equal(each.wv.vectors, original.wv.vectors)


@pytest.mark.parametrize(
    ("kind", "message", "options"),
    [
        (TypeError, "use vector_size", {"size": 10}),
        (TypeError, "use epochs", {"iter": 10}),
        (TypeError, "did you mean window", {"windows": 3}),
        (TypeError, "null_word", {"null_word": 1}),
        (TypeError, "either sentences or corpus_file", {"corpus_file": "text"}),
        (ValueError, "workers is 0", {"workers": 0}),
        (ValueError, "both 0", {"negative": 0}),
        (RuntimeError, "diverged.*lower alpha", {"alpha": 50}),
        (RuntimeError, "would keep", {"min_count": 10_000}),
    ],
)
def test_what_cannot_be_honoured_is_an_error(sentences, kind, message, options):
    with pytest.raises(kind, match=message) as caught:
        Word2Vec(sentences, **options)
    assert isinstance(caught.value, wordvane.WordvaneError)


def test_a_model_is_never_trained_against_the_wrong_words(model, sentences):
    other = copy.deepcopy(model)
    with pytest.raises(RuntimeError, match="update=True"):
        other.build_vocab(sentences)
    other.wv["foreign"] = np.ones(16)
    other.wv = other.wv.vectors_for_all(reversed(other.wv.index_to_key))
    with pytest.raises(RuntimeError, match="no longer"):
        other.train(sentences, total_examples=800, epochs=1)


def test_a_given_number_of_workers_is_never_capped(sentences, tmp_path):
    for options, threads in (
        ({"workers": usable_cores() + 1}, usable_cores() + 1),
        ({}, usable_cores()),
    ):
        adapter.Word2Vec(sentences, epochs=1, **options).save(tmp_path / "model")
        assert wordvane.load(tmp_path / "model").settings.threads == threads


def test_hashfxn_changes_the_vectors_neither_here_nor_in_gensim(gensim, sentences):
    for kind in adapter.Word2Vec, gensim.models.Word2Vec:
        plain, hashed = (kind(sentences, epochs=1, workers=1, hashfxn=each) for each in (hash, len))
        np.testing.assert_array_equal(plain.wv.vectors, hashed.wv.vectors)


def test_a_rate_that_a_callback_sets_is_used(sentences):
    seen = []

    class Halt(CallbackAny2Vec):
        def on_epoch_end(self, model):
            seen.append(model.wv.vectors.copy())
            model.alpha = model.min_alpha = 1e-12

    Word2Vec(sentences, epochs=2, callbacks=[Halt()])
    np.testing.assert_allclose(*seen, atol=1e-7)


def test_a_huge_window_means_the_whole_sentence(sentences):
    huge = Word2Vec(sentences, window=9999999, hs=1)
    assert knows_the_topics(huge)
    scores, huge.window = huge.score(sentences[:3]), 8
    np.testing.assert_allclose(scores, huge.score(sentences[:3]), rtol=1e-5)


def test_output_rows_that_the_user_holds_follow_training(model, sentences):
    other = copy.deepcopy(model)
    held = other.syn1neg
    other.train(sentences, total_examples=800, epochs=1)
    np.testing.assert_array_equal(held, other.syn1neg)
    assert not np.array_equal(held, model.syn1neg)


def test_attributes_are_saved_as_they_are_or_left_out_with_a_warning(sentences, tmp_path, caplog):
    model = Word2Vec()
    model.build_vocab(sentences, keep_raw_vocab=True)
    model.wv.source, model.titles = {"year": np.int64(2020)}, {7: "seven"}
    model.save(tmp_path / "model")
    loaded = adapter.Word2Vec.load(tmp_path / "model")
    assert (loaded.wv.source, loaded.raw_vocab) == ({"year": 2020}, model.raw_vocab)
    assert not hasattr(loaded, "titles")
    assert "titles is not saved" in caplog.text


@given(text=st.text("aBİé\u0301_1²汉 -'"), deacc=st.booleans(), longest=st.integers(1, 15))
def test_simple_preprocess_gives_the_tokens_of_gensim(gensim, text, deacc, longest):
    expected = gensim.utils.simple_preprocess(text, deacc, max_len=longest)
    assert adapter.utils.simple_preprocess(text, deacc, max_len=longest) == expected


def test_an_emptied_buffer_is_not_taken_for_a_spent_iterator(model, sentences):
    other, buffer = copy.deepcopy(model), deque(sentences)
    other.train(buffer, total_examples=800, epochs=1)
    buffer.clear()
    assert other.train(buffer, total_examples=0, epochs=1) == (0, 0)


@pytest.mark.parametrize("hs", [0, 1])
def test_each_word_keeps_its_weights_when_the_keys_are_sorted(sentences, tmp_path, hs):
    model = Word2Vec(sentences, hs=hs, epochs=1)
    model.build_vocab([["x"] * 900 + ["a9"] * 700], update=True)
    model.wv["by hand"] = np.ones(16)
    model.wv.vectors_lockf = np.float32([word != "a9" for word in model.wv.index_to_key])
    scores = model.score(sentences[:5]) if hs else None
    outputs = dict(zip(model.wv.index_to_key, model.syn1neg.tolist(), strict=False))
    model.wv.sort_by_descending_frequency()
    model.save(tmp_path / "sorted")
    for each in model, adapter.Word2Vec.load(tmp_path / "sorted"):
        assert each.wv.index_to_key[0] == "x"
        assert {word: each.syn1neg[each.wv.get_index(word)].tolist() for word in outputs} == outputs
        if hs:
            np.testing.assert_allclose(each.score(sentences[:5]), scores, rtol=1e-5)
        before = each.wv[["a9", "a8"]]
        each.train(sentences, total_examples=800, epochs=1)
        assert (each.wv[["a9", "a8"]] == before).all(axis=1).tolist() == [True, False]


def test_a_model_whose_keys_were_cut_down_predicts_and_saves(model, tmp_path):
    smaller, kept = copy.deepcopy(model), ["c2", "a0", "a1"]
    smaller.wv = model.wv.vectors_for_all(kept, copy_vecattrs=True)
    whole = [word for word, _ in model.predict_output_word(["c2"], 48) if word in kept]
    assert [word for word, _ in smaller.predict_output_word(["c2"])] == whole
    smaller.save(tmp_path / "smaller")
    assert list(wordvane.load(tmp_path / "smaller").vectors) == kept

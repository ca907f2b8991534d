import math
import pickle
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from programs import run_python

from wordvane import WordvaneError, mix, train_lm
from wordvane.lm import compiled_scorer
from wordvane.lm.backoff.search import WINDOW
from wordvane.lm.loading import load_language_model
from wordvane.storage.container import load_record, save_record

pieces = ["w1", "w2", "W3", "qzx", "中文", "<s>", "</s>", "<unk>", " ", " ", " ", "\t", "\r", "\n"]
messy_text = st.lists(st.sampled_from([*pieces, "\u3000", "\xa0", "\ufeff", "\0", "\ud800"])).map(
    "".join
)


@pytest.fixture(scope="module", params=["count", "neural", "mix"])
def any_model(request, model, texts, draw_texts):
    if request.param == "count":
        return model
    if request.param == "neural":
        return train_lm(texts, method="neural", dim=16, epochs=2)
    return mix([model, train_lm(draw_texts(300, seed=2), order=2)], weights=[3, 1])


@given(st.lists(messy_text, max_size=5), st.booleans(), st.booleans())
def test_one_text_a_batch_and_tokens_score_alike(any_model, texts, bos, eos):
    batch = any_model.score(texts, bos=bos, eos=eos)
    assert len(batch) == len(texts)
    for text, from_batch in zip(texts, batch, strict=True):
        tokens = any_model.per_token(text, bos=bos, eos=eos)
        for score in from_batch, any_model.score(text, bos=bos, eos=eos):
            assert score.per_token == tokens
            assert score.log10_probability == pytest.approx(sum(each[1] for each in tokens))
            assert score.tokens == len(tokens)
            assert score.unknown_words == sum(each.unknown for each in tokens)


def test_scores_steps_and_predictions_agree(any_model, held_out):
    for words in map(str.split, held_out[:20]):
        for at, token in enumerate(any_model.per_token(words)):
            step = any_model.score_word(["<s>", *words[:at]], token.word)
            assert tuple(step) == pytest.approx(tuple(token), abs=1e-5)
            chances = dict(any_model.predict_next(words[:at], None))
            expected = chances["<unk>" if token.unknown else token.word]
            assert 10**token.log10_probability == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("length", [WINDOW - 6, WINDOW - 1, WINDOW, WINDOW + 1, 1333, 1334, 5000])
def test_a_long_line_is_scored_with_its_whole_history(model, length):
    words = [f"w{at % 9 + 1}" for at in range(length)]
    steps = [model.score_word(words[:at], word) for at, word in enumerate(words)]
    assert model.per_token(words, bos=False, eos=False) == steps
    total = model.score(" ".join(words), bos=False, eos=False).log10_probability
    assert total == pytest.approx(sum(step.log10_probability for step in steps))


def test_the_densest_short_text_fits_the_quick_path(model):
    for text in "x " * 2000, "x" + " x" * 1999, "x </s> " * 571:
        assert model.score(text) == model.score([text])[0]


ON_A_SMALL_STACK = """
import sys, threading, wordvane
model, text = wordvane.load(sys.argv[1]), "w1 w2 w3"
score = lambda: print(len({model.score(text).tokens for _ in range(99)}), len(model.score([text])))
score()  # compiling needs a larger stack
threading.stack_size(256 * 1024)
threading.Thread(target=score).start()
"""


def test_scoring_fits_a_small_stack(model, tmp_path):
    model.save(tmp_path / "model.wv")
    for path in tmp_path / "model.wv", Path(__file__).parent / "kenlm/files/trie_unspelt.klm":
        assert run_python(ON_A_SMALL_STACK, path).split() == ["1"] * 4


def test_line_feeds_in_one_text_are_spaces(model):
    text = "w1" + "\n" * (compiled_scorer.SHORT_TEXT_BYTES - 4) + "w2"
    assert model.score(text).log10_probability == model.score("w1 w2").log10_probability


def test_forgetting_the_remembered_pieces_changes_no_score(monkeypatch):
    monkeypatch.setattr(compiled_scorer, "REMEMBERED_PIECES", 3)
    model, text = train_lm(["The cat sat, we know.", "Run, cat!"]), "We know, the cat sat. Run!"
    expected = pytest.approx(model.score([text])[0].log10_probability)
    assert [model.score(text).log10_probability for _ in range(2)] == [expected] * 2


def test_threads_change_no_score(any_model, draw_texts):
    texts = draw_texts(5000, seed=3)
    alone = any_model.score(texts, threads=1).log10_probabilities
    assert any_model.score(iter(texts), threads=4).log10_probabilities.tolist() == alone.tolist()
    with ThreadPoolExecutor(8) as pool:
        singly = [score.log10_probability for score in pool.map(any_model.score, texts[:500])]
    assert singly == pytest.approx(alone[:500])


def test_gibberish_shows_in_the_result(model, texts):
    real = next(text for text in texts if len(text.split()) == 13)
    gibberish, sentence = model.score("qzx vvk"), model.score(real)
    assert (gibberish.unknown_words, sentence.unknown_words) == (2, 0)
    assert gibberish.log10_probability_per_token < sentence.log10_probability_per_token
    assert [(each.word, each.matched_order) for each in gibberish.per_token] == [
        ("qzx", 1),
        ("vvk", 1),
        ("</s>", 1),
    ]
    assert model.rank(["qzx vvk", real], per_token=True)[0].sentence == real


def test_ranking_puts_the_likeliest_first():
    model = train_lm(["the cat sat down", "the dog sat down"], order=3)
    ranked = model.rank(["down cat the sat", "the cat sat down", "the cat down sat"])
    assert ranked[0].sentence == "the cat sat down"
    assert ranked[0].log10_probability > ranked[1].log10_probability > ranked[2].log10_probability


def test_perplexity_follows_from_the_tokens(any_model, held_out, tmp_path):
    texts = [*held_out, "w1 qzx"]
    tokens = [token for text in texts for token in any_model.per_token(text)]
    known = [token.log10_probability for token in tokens if not token.unknown]
    (tmp_path / "held.txt").write_text("\r\n\r\n".join(texts), "utf-8-sig")
    result = any_model.perplexity(tmp_path / "held.txt")
    assert result.perplexity == pytest.approx(10 ** -np.mean([each[1] for each in tokens]))
    assert result.perplexity_without_unknown == pytest.approx(10 ** -np.mean(known))
    assert (result.sentences, result.tokens) == (len(texts), len(tokens))
    assert result.unknown_words == len(tokens) - len(known)


def test_a_seed_repeats_a_sentence(any_model):
    assert any_model.generate("w1", seed=1) == any_model.generate("w1", seed=1)
    drawn = any_model.generate_many(30, "w1", seed=1, max_tokens=4)
    assert len(set(drawn)) > 5
    assert all(text.split()[0] == "w1" and len(text.split()) <= 5 for text in drawn)
    assert "<" not in "".join(drawn)


def test_sentences_are_drawn_as_often_as_they_are_likely():
    model = train_lm(["a b"] * 6 + ["a c"] * 3 + ["d"], method="mle", order=2)
    shares = Counter(model.generate_many(1000, seed=0))
    assert shares == pytest.approx({"a b": 600, "a c": 300, "d": 100}, abs=50)
    assert set(model.generate_many(20, temperature=0)) == {"a b"}
    assert set(model.generate_many(20, top_k=1)) == {"a b"}
    assert Counter(model.generate_many(300, seed=0, temperature=50))["d"] > 110


def test_raw_chinese_is_segmented_and_generated_without_spaces():
    model = train_lm(["小明打翻了桌上的牛奶。"] * 3, order=3)
    assert model.generate(temperature=0) == "小明打翻了桌上的牛奶。"
    assert model.score("小明打翻了牛奶").unknown_words == 0
    assert model.score("小明打翻了牛奶", tokenizer="whitespace").unknown_words == 1


def test_a_saved_or_pickled_model_scores_the_same(any_model, held_out, tmp_path):
    any_model.score("w1")
    any_model.save(tmp_path / "model.wv")
    loaded = load_language_model(tmp_path / "model.wv")
    for copy in loaded, pickle.loads(pickle.dumps(loaded)), pickle.loads(pickle.dumps(any_model)):
        assert copy.describe() == any_model.describe()
        assert list(copy.score(held_out)) == list(any_model.score(held_out))
        assert copy.score("w1 w2") == any_model.score("w1 w2")


def test_a_notebook_shows_words_as_text():
    model = train_lm(["a <b>"], order=2)
    scores = model.score(["<b>"])
    for shown in scores, scores[0], model.rank(["<b>"]), model.predict_next():
        assert "&lt;b&gt;" in shown._repr_html_()
    assert "kneser-ney" in model._repr_html_()


def test_a_pickled_score_leaves_its_model_behind(model):
    pickled = pickle.dumps(model.score("w1 w2"))
    assert len(pickled) < 1000
    assert pickle.loads(pickled).per_token == model.per_token("w1 w2")


def test_damaged_arrays_never_lead_outside_the_file(model, held_out, tmp_path):
    record = model.to_record()
    for level in record.parts["trie"].parts.values():
        for name in "words", "marks", "starts":
            array = level.arrays[name]
            noise = np.random.default_rng(0).bytes(array.nbytes)
            level.arrays[name] = np.frombuffer(noise, array.dtype).reshape(array.shape)
    save_record(tmp_path / "noise.wv", record)
    damaged = load_language_model(tmp_path / "noise.wv")
    assert all(map(math.isfinite, damaged.score(held_out).log10_probabilities))
    with pytest.raises(WordvaneError, match="damaged"):
        damaged.save(tmp_path / "noise.arpa")

    record = load_record(tmp_path / "noise.wv")
    record.parts["trie"].parts["4"].values["count"] *= 2
    save_record(tmp_path / "counts.wv", record)
    with pytest.raises(WordvaneError, match="damaged"):
        load_language_model(tmp_path / "counts.wv")


def test_saving_under_a_texts_name_is_refused(model, tmp_path):
    (tmp_path / "corpus.txt").write_text("a b")
    with pytest.raises(WordvaneError, match=r"\.wv, \.arpa"):
        model.save(tmp_path / "corpus.txt")
    assert (tmp_path / "corpus.txt").read_text() == "a b"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.score(b"w1"), "cannot be scored"),
        (lambda model: model.score({"text": ["w1"]}), "cannot be scored"),
        (lambda model: model.score(None), "cannot be scored"),
        (lambda model: model.score(["w1", math.nan]), "no sentence"),
        (lambda model: model.score([["w1", 0.5]]), "cannot be a token"),
        (lambda model: model.score(["w1"], threads=0), "threads is 0"),
        (lambda model: model.predict_next("w1", 0), "k is 0"),
        (lambda model: model.generate(temperature=-1), "temperature"),
        (lambda model: model.generate_many(0), "sentences is 0"),
        (lambda model: model.perplexity([" "]), "no words"),
        (lambda model: model.perplexity("missing.txt"), "no such file"),
    ],
)
def test_bad_calls_are_named(model, call, message):
    with pytest.raises(WordvaneError, match=message):
        call(model)


def test_a_history_given_as_text_is_tokenised():
    model = train_lm(["the cat sat", "the dog sat"], order=3)
    assert model.score_word("<s> the", "cat") == model.per_token("the cat")[1]


def test_perplexity_splits_a_long_sentence_without_changing_a_score(any_model, monkeypatch):
    monkeypatch.setattr("wordvane.lm.scoring.IDS_PER_STREAM", 3)
    sentences = [list(any_model.words[3:12]) * 5, any_model.words[3:7], any_model.words[5:6]]
    expected = any_model.score(sentences).log10_probabilities.sum()
    assert any_model.perplexity(sentences).log10_probability == pytest.approx(expected, rel=1e-6)


def test_a_large_model_scores_its_first_texts_without_indexing_its_words(tmp_path):
    lines = [f"the w{number} cat ." for number in range(30_000)]
    trained = train_lm(lines, order=2)
    trained.save(tmp_path / "large.wv")
    model = load_language_model(tmp_path / "large.wv")
    texts = ["The w7 cat.", "", "qzx </s> <unk> w9"]
    for ends in True, False:
        expected = list(trained.score(texts, bos=ends, eos=ends))
        assert [model.score(text, bos=ends, eos=ends) for text in texts] == expected
    assert not {"index", "key_to_id"} & {*vars(model.vocabulary), *vars(model.words)}
    assert list(map(model.score, lines[:30])) == list(trained.score(lines[:30]))
    assert "index" in vars(model.vocabulary)

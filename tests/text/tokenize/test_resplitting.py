import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import wordvane
from wordvane.settings.text import TextSettings
from wordvane.text.read import read_corpus
from wordvane.text.tokenize.tokenizer import Tokenizer

ENGLISH = ["the cat sat .", "mr. fox , we do n't know the hen 's name ."]
NO_PUNCTUATION = ["the cat sat", "we don't know"]
CHINESE = ["改革 开放 很 好 。", "我们 坚持 改革 ２０ 年 。"]
CASES = [
    (ENGLISH, "The cat sat.", "the cat sat ."),
    (
        ENGLISH,
        "“Mr. Fox, we don’t know (the hen's) qzx.”",
        "mr. fox , we do n't know the hen 's qzx .",
    ),
    (NO_PUNCTUATION, "The cat sat, we don’t know!", "the cat sat we don't know"),
    (CHINESE, "我们坚持改革开放。", "我们 坚持 改革 开放 。"),
    (CHINESE, "我们坚持改革20年。", "我们 坚持 改革 ２０ 年 。"),
    (CHINESE, "我们坚持社会主义。", "我们 坚持 社会主义 。"),
    (["वह घर में है ।"], "वह घर में है।", "वह घर में है ।"),
    (["वह , घर में है ।"], "वह, घर में है ।", "वह , घर में है ।"),
    (["نعم ، هل هو هنا ؟"], "نعم، هل هو هنا؟", "نعم ، هل هو هنا ؟"),
    (["նա տանն է ։"], "Նա տանն է։", "նա տանն է ։"),
    (["er sagt „ ja “ und geht"], "Er sagt „ja“ und geht", "er sagt „ ja “ und geht"),
    (["кот спит . он устал"], "Кот спит. Он устал", "кот спит . он устал"),
    (["نعم ، هل هو هنا ؟"], "نعم، هل هو هنا ؟", "نعم، هل هو هنا ؟"),
    (ENGLISH, "the cat. sat , we know .", "the cat. sat , we know ."),
    (CHINESE, "我们 坚持 改革开放 。", "我们 坚持 改革开放 。"),
]


@pytest.mark.parametrize(("training", "query", "expected"), CASES)
def test_only_raw_text_is_split_into_a_models_words(training, query, expected):
    corpus = wordvane.prepare(training)
    tokenizer, known = corpus.tokenizer, corpus.types
    assert tokenizer.tokenize(query, known) == expected.split()
    held_out = read_corpus([query], TextSettings(), tokenizer=tokenizer, known=known)
    assert list(held_out) == [expected.split()]


@pytest.mark.parametrize(("training", "query", "expected"), CASES)
def test_a_language_model_scores_raw_text_as_its_tokens(training, query, expected):
    model = wordvane.train_lm(training, order=2)
    raw, cut = model.score([query])[0], model.score([expected.split()])[0]
    assert (raw.log10_probability, raw.tokens) == (cut.log10_probability, cut.tokens)
    assert [token.word for token in raw.per_token[:-1]] == expected.split()
    assert model.score(query) == raw
    assert model.perplexity([query]).tokens == raw.tokens


def test_an_abbreviation_does_not_make_a_sentence_raw():
    corpus = wordvane.prepare(NO_PUNCTUATION)
    assert corpus.tokenizer.tokenize("the cat. sat", corpus.types) == ["the", "cat.", "sat"]


def test_a_version_1_model_splits_off_only_the_marks_that_it_did():
    tokenizer, known = Tokenizer(parts_punctuation=True), {"वह", "है", "।", "cat", ","}
    assert tokenizer.tokenize("cat, वह है।", known) == ["cat", ",", "वह", "है।"]


def test_a_tokenizer_that_was_named_parts_no_punctuation():
    corpus = wordvane.prepare(ENGLISH, tokenizer="whitespace")
    assert corpus.tokenizer.tokenize("cat sat.", corpus.types) == ["cat", "sat."]


def test_a_stop_word_is_dropped_and_not_split():
    corpus = wordvane.prepare([*CHINESE, "我 们"], stop_words=["我们"])
    assert corpus.tokenizer.tokenize("我们坚持改革", corpus.types) == ["坚持", "改革"]


def test_an_unknown_word_offers_its_parts():
    with pytest.raises(KeyError, match="'改革', '开放'"):
        wordvane.Vectors(["开放", "改革"], np.eye(2))["改革开放"]


@pytest.mark.parametrize(
    ("keys", "text"),
    [(["the", "king"], "The king."), (["改革", "开放"], "改革开放"), ([55, 2], "55 2")],
)
def test_sentence_vectors_find_the_keys_of_another_tools_file(keys, text):
    result = wordvane.Vectors(keys, np.eye(2)).sentence_vectors([text, float("nan")])
    assert result.matrix.tolist() == [[0.5, 0.5], [0, 0]]
    assert result.coverage.tolist() == [1, 0]


def test_sentence_vectors_of_a_whole_table_are_refused():
    with pytest.raises(wordvane.WordvaneError, match="one of its columns"):
        wordvane.Vectors(["a"], [[1.0]]).sentence_vectors({"a": ["a a"]})


PIECES = [
    "the",
    "Cat",
    "don't",
    "qzx",
    " ",
    " ",
    ".",
    ",",
    "\n",
    "改革",
    "开放",
    "雪橇",
    "好",
    "。",
]


@pytest.fixture(scope="module", params=[ENGLISH, CHINESE, [*ENGLISH, *CHINESE]])
def model(request):
    return wordvane.train_lm(request.param, order=2)


@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=8).map("".join), max_size=12))
@settings(max_examples=150)
@example(["", *(query for _, query, _ in CASES), "", "cat\nsat."])
def test_raw_and_tokenised_sentences_may_share_a_batch(model, texts):
    expected = model.score(list(map(model.vocabulary.tokens_of, texts))).log10_probabilities
    assert model.score(texts).log10_probabilities.tolist() == expected.tolist()
    assert [model.score(text).log10_probability for text in texts] == expected.tolist()


def test_a_long_word_that_the_model_knows_does_not_make_a_sentence_raw():
    corpus = wordvane.prepare([*CHINESE, "我们坚持改革 很 好 。"], tokenizer="whitespace")
    assert corpus.tokenizer.tokenize("我们坚持改革 啊", corpus.types) == ["我们坚持改革", "啊"]

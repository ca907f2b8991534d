import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wordvane import Corpus, prepare
from wordvane.settings.text import TextSettings
from wordvane.text import collocations
from wordvane.text.read import read_corpus


def plain_phrases(sentences, connectors, score, min_count, threshold):
    words = Counter(word for sentence in sentences for word in sentence)
    total, pairs = words.total(), Counter()
    for sentence in sentences:
        places = [at for at, word in enumerate(sentence) if word not in connectors]
        pairs.update(tuple(sentence[a : b + 1]) for a, b in zip(places, places[1:], strict=False))  # noqa: RUF007
    scores = {}
    for pair, count in pairs.items():
        product = words[pair[0]] * words[pair[-1]]
        npmi = math.log(count * total / product) / -math.log(count / total)
        value = npmi if score == "npmi" else (count - min_count) * total / product
        if count >= min_count and value > threshold:
            scores[pair] = pytest.approx((count, value))
    return scores


words = st.sampled_from(["a", "b", "c", "d", "of", "the", 7])
corpora = st.lists(st.lists(words, min_size=1, max_size=14), min_size=1, max_size=25)


@given(corpora, st.sampled_from([(), ("of", "the")]), st.sampled_from(["npmi", "mikolov"]))
def test_phrases_match_a_plain_count_however_pairs_are_partitioned(sentences, connectors, score):
    options = {"phrase_min_count": 2, "phrase_threshold": 0.0123, "connector_words": connectors}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(collocations, "TOKENS_PER_PARTITION", 20)
        corpus = prepare(sentences, phrases=1, phrase_score=score, **options)
    found = {phrase.words: (phrase.count, phrase.score) for phrase in corpus.phrases}
    assert found == plain_phrases(sentences, connectors, score, 2, 0.0123)


@given(corpora, corpora)
def test_the_stream_is_joined_as_single_sentences_are(sentences, later):
    options = {"phrase_min_count": 1, "phrase_threshold": 0.1, "connector_words": ["of"]}
    corpus = prepare(sentences, phrases=3, **options)
    tokenizer = corpus.tokenizer
    joined = list(map(tokenizer.finish, sentences))
    assert list(corpus) == joined
    counts = Counter(token for sentence in joined for token in sentence)
    assert list(zip(corpus.types, corpus.counts, strict=True)) == list(counts.items())
    for source in (later, prepare(later)):
        again = read_corpus(source, TextSettings(), tokenizer=tokenizer)
        assert list(again) == list(map(tokenizer.finish, later))


def test_very_many_phrases_are_all_found():
    pairs = np.arange(140_000).reshape(-1, 2)
    corpus = prepare(pairs, phrases=1, phrase_min_count=1)
    assert list(corpus.types) == [f"{first}_{last}" for first, last in pairs.tolist()]


def test_two_passes_give_one_result_live_and_saved(tmp_path):
    corpus = prepare(["bank of new york"] * 20, phrases=2, connector_words="english")
    corpus.save(tmp_path / "a.wv")
    saved = Corpus.load(tmp_path / "a.wv")
    assert list(corpus) == [["bank_of_new_york"]] * 20
    assert saved.tokenizer.tokenize("Bank of New York") == ["bank_of_new_york"]
    assert saved.phrases == corpus.phrases
    assert all(-1 <= phrase.score <= 1 for phrase in saved.phrases)


def test_pairs_with_one_spelling_are_counted_apart():
    corpus = prepare(["a_b c"] * 6 + ["a b_c"] * 3, phrases=1)
    assert [(phrase.words, phrase.count) for phrase in corpus.phrases] == [(("a_b", "c"), 6)]
    assert list(corpus) == [["a_b_c"]] * 6 + [["a", "b_c"]] * 3


def test_an_empty_delimiter_joins_into_a_word_that_may_exist():
    corpus = prepare([["北京", "大学"]] * 6 + [["北京大学"]], phrases=1, phrase_delimiter="")
    assert (list(corpus.types), corpus.counts.tolist()) == (["北京大学"], [7])


def test_phrases_cross_neither_sentences_nor_punctuation():
    assert prepare(["a", "b"] * 9 + ["yes ,"] * 9, phrases=1).phrases == []


def test_a_prepared_corpus_gains_only_the_passes_that_it_lacks():
    once = prepare(prepare(["a b c d"] * 9), phrases=1)
    assert next(iter(prepare(once, phrases=1))) == ["a_b", "c_d"]
    assert next(iter(prepare(once, phrases=2))) == ["a_b_c_d"]


def test_npmi_joins_what_gensim_joins(shared_data):
    gensim_phrases = pytest.importorskip("gensim.models.phrases")
    corpus = prepare(shared_data / "corpora" / "ptb.valid.txt.xz", keep_punctuation=False)
    connectors = frozenset(["of", "the", "and"])
    theirs = gensim_phrases.Phrases(corpus, 5, 0.5, scoring="npmi", connector_words=connectors)
    ours = prepare(corpus, phrases=1, connector_words=connectors)
    assert len(ours.phrases) > 100
    assert list(ours) == [theirs[sentence] for sentence in corpus]

import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wordvane.compat.gensim import FrozenPhrases, Phrases, Word2Vec

TEXTS = st.lists(
    st.lists(st.sampled_from(["a", "b", "c", "d", "of", "the"]), max_size=9), max_size=30
)


def by_share(worda_count, wordb_count, bigram_count, len_vocab, min_count, corpus_word_count):
    return bigram_count / worda_count


@pytest.mark.parametrize(
    ("scoring", "threshold"), [("default", 0.3), ("npmi", 0.1), (by_share, 0.3)]
)
@given(
    parts=st.lists(TEXTS, min_size=1, max_size=4),
    connectors=st.sets(st.sampled_from(["of", "the"])),
)
def test_phrases_are_those_of_gensim(gensim, scoring, threshold, parts, connectors):
    options = {"scoring": scoring, "threshold": threshold + 1e-7, "connector_words": connectors}
    ours, theirs = (kind(min_count=2, **options) for kind in (Phrases, gensim.models.Phrases))
    for text in parts:
        ours.add_vocab(iter(text))
        theirs.add_vocab(text)
    assert dict(ours.vocab) == dict(theirs.vocab)
    assert ours.export_phrases() == pytest.approx(theirs.export_phrases())
    assert ours.find_phrases(text) == pytest.approx(theirs.find_phrases(text))
    assert list(ours.freeze()[text]) == [theirs[words] for words in text]
    for words in text:
        assert dict(ours.analyze_sentence(words)) == pytest.approx(
            dict(theirs.analyze_sentence(words))
        )


def test_two_passes_give_one_result_live_or_frozen():
    text, options = [["bank", "of", "new", "york"]] * 20, {"scoring": "npmi", "threshold": 0.5}
    first = Phrases(text, **options)
    second = Phrases(first[text], **options)
    assert second[first[text[0]]] == second.freeze()[first[text[0]]] == ["bank_of_new_york"]
    assert all(-1 <= score <= 1 for score in second.export_phrases().values())


def test_pairs_are_counted_as_pairs_under_any_delimiter():
    phrases = Phrases([["ab", "c"]] * 9 + [["a", "bc"]], min_count=2, threshold=0.1, delimiter="")
    assert list(phrases[[["ab", "c"], ["a", "bc"]]]) == [["abc"], ["a", "bc"]]


def test_training_on_joined_sentences_equals_training_on_their_lists(sentences):
    phrases = Phrases(sentences, threshold=0.3)
    joined = phrases[sentences]
    assert (len(joined), joined[3]) == (800, phrases[sentences[3]])
    quick, plain = (Word2Vec(text, vector_size=16, workers=1) for text in (joined, list(joined)))
    assert any("_" in word for word in quick.wv.index_to_key)
    assert quick.wv.index_to_key == plain.wv.index_to_key
    assert (quick.wv.vectors == plain.wv.vectors).all()


def test_a_saved_model_goes_on_counting_and_follows_its_threshold(sentences, tmp_path):
    whole, half = Phrases(sentences, threshold=0.3), Phrases(sentences[:400], threshold=9)
    half.save(tmp_path / "phrases.pkl")
    for other in Phrases.load(tmp_path / "phrases.pkl"), pickle.loads(pickle.dumps(half)):
        other.add_vocab(sentences[400:])
        assert not other.export_phrases()
        other.threshold = 0.3
        assert other.export_phrases() == whole.export_phrases() != {}
    whole.freeze().save(tmp_path / "frozen")
    assert FrozenPhrases.load(tmp_path / "frozen").phrasegrams == whole.export_phrases()


def test_a_scorer_is_not_saved_but_its_phrases_are(sentences, tmp_path):
    phrases = Phrases(sentences, threshold=0.1, scoring=by_share)
    phrases.save(tmp_path / "phrases")
    loaded = Phrases.load(tmp_path / "phrases")
    assert loaded.export_phrases() == phrases.export_phrases() != {}
    loaded.add_vocab(sentences)
    with pytest.raises(RuntimeError, match="scoring"):
        loaded.export_phrases()


def test_max_vocab_size_keeps_the_commonest_entries_with_exact_counts(sentences):
    whole, capped = Phrases(sentences).vocab, Phrases(sentences, max_vocab_size=100).vocab
    assert 90 < len(capped) <= 100
    assert capped == {key: count for key, count in whole.items() if count >= min(capped.values())}


def test_frozen_phrases_follow_edits_as_those_of_gensim_do(gensim, sentences, tmp_path):
    text = [*sentences[:50], ["big", "apple", "bank", "of", "x_y", "a", "b_c", "a_b", "c"]]
    options = {"threshold": 0.3, "connector_words": frozenset(["of"])}
    ours, theirs = (
        kind(sentences, **options).freeze() for kind in (Phrases, gensim.models.Phrases)
    )
    best, before = max(ours.phrasegrams, key=ours.phrasegrams.get), list(ours[text])
    for edit in (
        lambda each: each.phrasegrams.update(big_apple=99, bank_of_x_y=99, a_b_c=float("inf")),
        lambda each: each.phrasegrams.pop(best),
        lambda each: setattr(each, "threshold", 50),
    ):
        edit(ours), edit(theirs)
        ours.save(tmp_path / "frozen")
        for each in ours, pickle.loads(pickle.dumps(ours)), FrozenPhrases.load(tmp_path / "frozen"):
            assert list(each[sentences + text]) == list(theirs[sentences + text])
    assert list(ours[text]) != before


def test_an_attribute_that_the_user_set_is_saved(sentences, tmp_path):
    for phrases in Phrases(sentences), Phrases(sentences).freeze():
        phrases.language = "en"
        phrases.save(tmp_path / "phrases")
        assert type(phrases).load(tmp_path / "phrases").language == "en"

"""Nothing that is saved or pickled spells a token outside the vocabulary, or holds a path."""

import pickle
import re
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from programs import SMALL, topic_text
from saved_samples import FOLDER

import wordvane
from wordvane.compat.gensim import models as gensim
from wordvane.settings.text import TextSettings
from wordvane.text.privacy import HashedWords, trimmed
from wordvane.text.vocabulary import select_vocabulary

# Each kind of token that a model could hold beside its vocabulary starts with "secret".
TEXT = [
    *map(" ".join, topic_text(200)),
    *["new york is big, secretstop", "a1 new york", "in c++ b1"] * 12,
    *["secretfirst secretlink secretlast"] * 6,
    "secretonce secretterm",
]
QUERY = "A1 secretstop New York in C++ b1"


@pytest.fixture(scope="module")
def options(tmp_path_factory):
    folder = tmp_path_factory.mktemp("secretfolder")
    lists = {
        "stop_words": "secretstop",
        "user_words": "secretterm\nsecretunseen\nC++",
        "connector_words": "secretlink",
        "keep_words": "secretabsent\nbig",
    }
    for name, words in lists.items():
        (folder / name).write_text(words)
    paths = {name: folder / name for name in lists}
    return paths | {"tokenizer": "words", "phrases": 2, "min_count": 10}


def copies(held, path, load=wordvane.load):
    """Saves and pickles something, checks the bytes, and opens each again."""
    held.save(path)
    pickled = pickle.dumps(held)
    assert not re.findall(rb"(?i).{,20}secret\w*", path.read_bytes() + pickled)
    return load(path), pickle.loads(pickled)


@pytest.mark.parametrize("as_lists", [False, True])
def test_a_word_model_its_vectors_and_its_checkpoint(options, as_lists, tmp_path):
    if as_lists:
        options = options | {
            name: options[name].read_text().split() for name in options if name.endswith("words")
        }
    checkpoint, checkpoints = tmp_path / "checkpoint.wv", []

    def read(model, epoch):
        checkpoints.append(checkpoint.read_bytes() if checkpoint.exists() else b"")

    run = {"checkpoint": checkpoint, "checkpoint_every": 0, "callback": read}
    model = wordvane.train(TEXT, **SMALL | options, **run)
    assert checkpoints[-1]
    assert b"secret" not in checkpoints[-1]
    tokens = model.vectors.tokenizer.tokenize(QUERY)
    assert tokens == ["a1_new_york", "in_c++_b1"]
    for each in copies(model, tmp_path / "model.wv"):
        assert each.vectors.tokenizer.tokenize(QUERY) == tokens
        with pytest.raises(KeyError, match="seen once"):
            each.vectors["secretonce"]
        more = ["a1 secretonce secretstop"] * 9 + ["a1 secret++"] * 10
        added = each.update(more, user_words=["secret++"]).added_words
        assert added == ["secretonce", "secret++"]
    for each in copies(model.vectors, tmp_path / "vectors.wv"):
        assert each.tokenizer.tokenize(QUERY) == tokens
    assert b"rare" not in (tmp_path / "vectors.wv").read_bytes()
    assert b"york" not in pickle.dumps(model.vectors.subset(["a1"]))


def test_language_models(options, tmp_path):
    counted = wordvane.train_lm(TEXT, **options)
    neural = wordvane.train_lm(TEXT, method="neural", dim=4, epochs=1, threads=1, **options)
    sentences = [QUERY, *TEXT[-3:]]
    for model in counted, neural, wordvane.mix([counted, neural], weights=[1, 1]):
        for each in copies(model, tmp_path / "model.wv"):
            assert list(map(each.per_token, sentences)) == list(map(model.per_token, sentences))
    for each in copies(counted, tmp_path / "model.arpa"):
        assert each.per_token("a1 secretstop a2") == each.per_token("a1 a2")


def test_a_mix_joins_the_phrases_of_the_model_that_kept_more(options):
    few, all_ = (wordvane.train_lm(TEXT, **options | {"min_count": least}) for least in (10, 1))
    for models in [few, all_], [all_, few]:
        tokenizer = wordvane.mix(models, weights=[1, 1]).vocabulary.tokenizer
        assert tokenizer.tokenize(TEXT[-2]) == ["secretfirst_secretlink_secretlast"]


def test_a_token_that_kept_its_capitals(tmp_path):
    model = wordvane.train([*TEXT[:200], "a1 SECRET"], **SMALL | {"min_count": 2})
    assert model.state.tokenizer.cased_words == {"SECRET"}
    copies(model, tmp_path / "model.wv")


def test_the_gensim_adapter(tmp_path):
    sentences, model = [line.split() for line in TEXT], gensim.Word2Vec(min_count=20)
    model.build_vocab(sentences, keep_raw_vocab=True)
    for each in copies(model, tmp_path / "model", gensim.Word2Vec.load):
        with pytest.raises(KeyError, match="seen 6 times"):
            each.wv["secretlink"]
    copies(model.wv, tmp_path / "vectors", gensim.KeyedVectors.load)
    capped = gensim.Phrases(sentences, max_vocab_size=40)
    for each in copies(capped, tmp_path / "phrases", gensim.Phrases.load):
        assert each.vocab == capped.vocab
    frozen = gensim.Phrases(sentences, threshold=1).freeze()
    frozen.phrasegrams = {"new_york": 50}
    for each in copies(frozen, tmp_path / "frozen", gensim.Phrases.load):
        assert each[["new", "york"]] == ["new_york"]


def test_saving_a_version_1_file_again_cleans_it(tmp_path):
    path = shutil.copy(FOLDER / "version-1/positional-model.wv", tmp_path / "model.wv")
    assert all(word in path.read_bytes() for word in (b"otters", b"oddly"))
    wordvane.load(path).save(path)
    assert not any(word in path.read_bytes() for word in (b"otters", b"oddly"))


def test_hashes_say_nothing_of_the_order_and_differ_between_texts():
    def rare(*words):
        corpus = wordvane.prepare([["a", "a", *words]])
        return select_vocabulary(corpus, TextSettings(min_count=2)).rare.hashes

    hashes = rare(*range(100))
    assert (np.diff(hashes.astype(int)) > 0).all()
    assert hashes.tobytes() == rare(*range(100)).tobytes()
    assert not set(hashes) & set(rare(*range(101)))


KEYS = st.sets(st.text(max_size=2) | st.integers(0, 9))


@given(KEYS, KEYS, KEYS)
def test_hashed_words_answer_as_a_set_does(first, second, others):
    hashed, plain = HashedWords.of(frozenset(first)) | second, first | second
    assert {word for word in plain | others if word in hashed} == plain


def test_trimming_keeps_the_phrases_that_a_longer_one_is_made_of():
    corpus = wordvane.prepare(["a b c", "d e", "f"] * 9, phrases=2)
    tokenizer = trimmed(corpus.tokenizer, {"a_b_c", "d"})
    assert tokenizer.tokenize("a b c d e") == ["a_b_c", "d", "e"]

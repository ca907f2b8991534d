import pytest
from hypothesis import given
from hypothesis import strategies as st
from kenlm_samples import FOLDER

import wordvane
from wordvane.storage.keys import KeyTable

words = st.text("ab1é雪", min_size=1, max_size=4)


@given(st.sets(words | st.integers(0, 200), min_size=1), st.text("ab1é雪", max_size=5))
def test_the_keys_with_a_prefix_are_those_that_start_with_it(keys, prefix):
    keys = sorted(keys, key=repr)
    expected = [at for at, key in enumerate(keys) if str(key).startswith(prefix)]
    assert KeyTable.from_keys(keys).starting_with(prefix).tolist() == expected


def test_every_kind_of_model_completes_as_it_predicts(model, texts):
    neural = wordvane.train_lm(texts[:200], method="neural", dim=4, epochs=1)
    for each in model, neural, wordvane.mix([model, neural]):
        expected = [p for p in each.predict_next("w1 w2", None) if p.word.startswith("w1")]
        assert each.predict_next("w1 w2", None, prefix="w1") == expected
        assert each.predict_next("w1 w2", 3, prefix="W1") == expected[:3]
        assert each.predict_next("w1", prefix="q") == each.predict_next("w1", prefix="<") == []


@pytest.mark.parametrize("name", ["probing_6.klm", "trie_4.klm"])
def test_a_kenlm_file_completes_as_it_predicts(name):
    model = wordvane.load(FOLDER / name)
    prefix, every = model.words[5][0], model.predict_next("", None)
    expected = [each for each in every if each.word.startswith(prefix)]
    assert model.predict_next("", None, prefix=prefix) == expected != []


def test_the_command_completes(command, model, tmp_path):
    model.save(tmp_path / "model.wv")
    out = command("lm", "next", tmp_path / "model.wv", "w1", "--prefix", "w3", "-k", 1).out
    assert out.split()[0] == model.predict_next("w1", prefix="w3")[0].word


@pytest.mark.parametrize("prefix", ["w1 w", 3, None])
def test_a_prefix_is_the_start_of_one_word(model, prefix):
    with pytest.raises(wordvane.WordvaneError, match="prefix is"):
        model.predict_next(prefix=prefix)

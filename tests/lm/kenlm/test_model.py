"""A KenLM binary serves wherever a language model does, or says why it cannot."""

import copy
import gzip
import io
import os
import pickle
import shutil
from multiprocessing.reduction import ForkingPickler

import numpy as np
import pytest
from kenlm_samples import FOLDER, STORED, WORDS, arpa_text, sentences

import wordvane
from wordvane import WordvaneError
from wordvane.compat import kenlm

TEXTS = [" ".join(each) for each in sentences(14, 0) + sentences(20, 1, [*WORDS, "new"])]
KINDS = ["probing_6", "trie_4", "probing_unspelt", "trie_unspelt"]


def opened(name):
    return wordvane.load(FOLDER / f"{name}.klm")


def from_arpa(name):
    return wordvane.load(io.BytesIO(arpa_text(**STORED[name][0])))


def scores(model):
    return model.score(TEXTS).log10_probabilities


@pytest.mark.parametrize("name", ["probing_6", "probing_unspelt", "trie_3", "trie_4"])
def test_it_answers_as_the_arpa_file_that_it_was_built_from(name):
    model, source = opened(name), from_arpa(name)
    assert scores(model) == pytest.approx(scores(source))
    assert model.score([text.split() for text in TEXTS]).log10_probabilities == pytest.approx(
        scores(source)
    )
    assert float(model.perplexity(TEXTS)) == pytest.approx(float(source.perplexity(TEXTS)), 1e-5)
    assert model.score_word("<s> a", "b")[1] == pytest.approx(source.score_word("<s> a", "b")[1])
    assert model.score([[7]])[0].unknown_words == 0
    assert ("雪橇" in model, "new" in model, len(model.words)) == (True, False, len(source.words))


def test_it_is_known_by_its_content_even_when_compressed(tmp_path):
    (path := tmp_path / "model.vec").write_bytes(
        gzip.compress((FOLDER / "trie_4.klm").read_bytes())
    )
    assert np.array_equal(scores(wordvane.load(path)), scores(opened("trie_4")))
    with pytest.raises(WordvaneError, match="holds a language model, not word vectors"):
        wordvane.load_vectors(path)


def test_it_describes_its_form():
    described = opened("trie_6").describe()
    assert (described["method"], described["order"]) == ("kenlm trie", 6)
    assert (described["probability_bits"], described["backoff_bits"]) == (4, 7)
    assert opened("probing_unspelt").describe()["spellings"] is False


@pytest.mark.parametrize("name", KINDS)
def test_it_is_saved_as_our_file_with_its_tokenizer(name, tmp_path):
    opened(name).save(tmp_path / "model.wv", tokenizer="whitespace")
    saved = wordvane.load(tmp_path / "model.wv")
    assert scores(saved) == pytest.approx(scores(opened(name)))
    assert saved.vocabulary.tokenizer.ascii_spaces


@pytest.mark.parametrize(
    "name", ["trie_2", "trie_3", "trie_4", "trie_5", "trie_6", "trie_two_ends"]
)
def test_a_trie_converts_with_its_scores_unchanged(name, command, tmp_path, monkeypatch):
    monkeypatch.setattr("wordvane.lm.kenlm.tables.NGRAMS_PER_BLOCK", 7)
    for path in tmp_path / "model.arpa", tmp_path / "model.wv":
        assert command("lm", "convert", FOLDER / f"{name}.klm", "-o", path).status == 0
        converted = wordvane.load(path)
        assert scores(converted) == pytest.approx(scores(opened(name)), abs=1e-4)
        assert converted.trie.counts[1:] == opened(name).describe()["ngrams"][1:]


def test_a_trie_gives_back_the_lines_of_its_arpa_file(shared_data, tmp_path):
    lines = []
    for name in "source.arpa.gz", "trie_a22.klm":
        wordvane.load(shared_data / "kenlm" / name).save(path := tmp_path / f"{name}.arpa")
        lines.append(sorted(path.read_text("utf-8").replace("-0.0\t<s>", "0.0\t<s>").split("\n")))
    assert lines[0] == lines[1]


def test_a_trie_is_pruned_and_quantised():
    model = opened("trie_3")
    assert sum(model.prune(size=40).describe()["ngrams"]) <= 40
    assert scores(model.quantised(12)) == pytest.approx(scores(model), abs=0.01)


@pytest.mark.parametrize(
    ("name", "cause"),
    [("probing_2", "only hashes"), ("trie_unspelt", "spellings"), ("trie_one_bit", "one bit")],
)
def test_a_form_whose_ngrams_cannot_be_listed_says_so(name, cause, command, tmp_path):
    path = FOLDER / f"{name}.klm"
    status, _, error = command("lm", "convert", path, "-o", tmp_path / "model.arpa")
    assert (status, error.count("\n"), cause in error) == (1, 1, True)
    assert not any(tmp_path.iterdir())
    with pytest.raises(WordvaneError, match=cause):
        opened(name).prune(size=20)


@pytest.mark.parametrize("name", KINDS)
def test_a_pool_gets_a_reference_and_a_file_gets_the_whole_model(name, tmp_path):
    path = shutil.copy(FOLDER / f"{name}.klm", tmp_path)
    model, lasting = wordvane.load(path), io.BytesIO()
    for_a_pool = bytes(ForkingPickler.dumps(model))
    pickle.dump(model, lasting)
    assert b"mmap lm" not in for_a_pool
    assert np.array_equal(scores(pickle.loads(for_a_pool)), scores(model))
    assert np.array_equal(scores(copy.deepcopy(model)), scores(model))
    assert pickle.loads(pickle.dumps(kenlm.Model(path))).score("a b") == pytest.approx(
        model.score("a b").log10_probability
    )
    os.utime(path, (0, 0))
    assert np.array_equal(scores(pickle.loads(lasting.getvalue())), scores(model))
    with pytest.raises(WordvaneError, match="has changed"):
        pickle.loads(for_a_pool)


def test_it_mixes_as_its_arpa_file_does_and_the_mix_is_saved(tmp_path):
    own, names = wordvane.train_lm(TEXTS, order=2, tokenizer="whitespace"), ["probing_6", "trie_4"]
    mixed, expected = (
        wordvane.mix([own, *map(read, names)], weights=[1, 2, 3]) for read in (opened, from_arpa)
    )
    mixed.save(tmp_path / "mix.wv")
    for each in mixed, wordvane.load(tmp_path / "mix.wv"), copy.deepcopy(mixed):
        assert scores(each) == pytest.approx(scores(expected))
        assert dict(each.predict_next("a")) == pytest.approx(dict(expected.predict_next("a")), 1e-5)


@pytest.mark.parametrize("name", KINDS)
def test_the_commands_score_with_it(name, command, tmp_path):
    path, model = FOLDER / f"{name}.klm", opened(name)
    (text := tmp_path / "text.txt").write_text("a b new\n", "utf-8")
    tokens = model.per_token("a b new")
    rows = command("lm", "score", path, text, "--per-token").out.split()
    assert [each for each in rows if each in ("a", "b", "new")] == ["a", "b", "new"]
    assert str(np.float32(tokens[1].log10_probability)) in rows
    assert f"{model.perplexity(text).perplexity!r}" in (
        command("lm", "perplexity", path, text, "--json").out
    )
    assert "kenlm" in command("info", path).out


def test_the_commands_predict_and_generate_with_it(command):
    path, model = FOLDER / "probing_6.klm", opened("probing_6")
    assert model.predict_next("a")[0].word in command("lm", "next", path, "a", "-k", 1).out.split()
    assert model.generate(seed=3) in command("lm", "generate", path, "--seed", 3).out


@pytest.mark.parametrize(
    "use",
    [
        lambda model: model.predict_next("a"),
        lambda model: model.generate(seed=1),
        lambda model: list(model.words),
        lambda model: wordvane.mix([model, opened("trie_4")], weights=[1, 1]),
    ],
)
def test_without_spellings_it_says_that_it_only_scores(use):
    with pytest.raises(WordvaneError, match=r"trie_unspelt\.klm was built without the spellings"):
        use(opened("trie_unspelt"))

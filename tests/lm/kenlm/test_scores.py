"""Every way of scoring a KenLM binary gives what KenLM's own module does."""

import shutil
from itertools import chain, cycle

import numpy as np
import pytest
from kenlm_samples import FOLDER, STORED, WORDS, build, sentences

import wordvane
from wordvane.compat import kenlm as adapter
from wordvane.lm.kenlm.entries import WINDOW

kenlm = pytest.importorskip("kenlm")

TEXTS = [" ".join(each) for each in sentences(14, 0) + sentences(40, 1, [*WORDS, "new", "<unk>"])]
MANY_WORDS = [f"w{at}" for at in range(700)]
FORMS = [
    "-p 3 probing",
    "-v -p 3 -r LOWER probing",
    *(f"{pointers} trie" for pointers in ("", "-a 0", "-a 3", "-a 255")),
    *(f"-q {bits} trie" for bits in (2, 9, 16)),
    *(f"-q {q} -b {b} -a 22 trie" for q, b in ((1, 2), (3, 1), (7, 13), (20, 3))),
]


def by_steps(module, model, text, bos):
    state, results, states = module.State(), [], []
    (model.BeginSentenceWrite if bos else model.NullContextWrite)(state)
    for word in [*text.split(), "</s>"]:
        states.append(module.State())
        full = model.BaseFullScore(state, word, state := states[-1])
        results.append((full.log_prob, full.ngram_length, full.oov))
    return results, states


def assert_scores_equal_kenlm(path, texts):
    model, ours, theirs = wordvane.load(path), adapter.Model(path), kenlm.Model(str(path))
    texts = [*texts, " ".join(texts * (1 + WINDOW // len(texts)))]
    for bos in True, False:
        expected = [list(theirs.full_scores(text, bos)) for text in texts]
        totals = pytest.approx([sum(token[0] for token in each) for each in expected])
        assert model.score(texts, bos=bos, tokenizer="whitespace").log10_probabilities == totals
        assert [ours.score(text, bos) for text in texts] == totals
        whole = [ours.full_scores(text, bos) for text in texts]
        stepped = [by_steps(adapter, ours, text, bos)[0] for text in texts]
        wanted, *found = (np.array([*chain(*each)]) for each in (expected, whole, stepped))
        assert np.allclose(found, wanted, rtol=0, atol=1e-5)


@pytest.mark.parametrize("name", STORED)
def test_each_stored_form(name):
    assert_scores_equal_kenlm(FOLDER / f"{name}.klm", TEXTS)


def test_each_form_of_a_model_of_real_text(shared_data):
    texts = (shared_data / "arpa" / "lmplz_order4.train.txt").read_text("utf-8").split("\n")[20:60]
    paths = sorted((shared_data / "kenlm").glob("*.klm"))
    assert paths
    for path in paths:
        assert_scores_equal_kenlm(path, texts)


@pytest.mark.skipif(not shutil.which("build_binary"), reason="needs KenLM's build_binary")
@pytest.mark.parametrize(("options", "order"), list(zip(FORMS, cycle([5, 3, 2, 6, 4]))))
def test_more_forms_of_larger_models(options, order, tmp_path):
    model = {"order": order, "pruned": True, "count": 300, "words": MANY_WORDS}
    texts = sentences(60, 0, MANY_WORDS) + sentences(30, 1, MANY_WORDS)
    path = build(tmp_path / "model.klm", model, options)
    assert_scores_equal_kenlm(path, [" ".join(each) for each in texts])


@pytest.mark.skipif(not shutil.which("build_binary"), reason="needs KenLM's build_binary")
@pytest.mark.parametrize("options", ["probing", "trie"])
def test_a_byte_and_its_escape_stay_two_words(options, tmp_path):
    model = {"order": 3, "extra": [b"caf\xe9", rb"caf\xe9", *map(str.encode, MANY_WORDS[:9])]}
    path = build(tmp_path / "model.klm", model, options)
    assert_scores_equal_kenlm(path, [*TEXTS, r"caf\xe9 w8"])


@pytest.mark.parametrize("name", ["probing_6", "trie_6"])
def test_states_are_equal_just_when_those_of_kenlm_are(name):
    def classes(module):
        model, seen = module.Model(str(FOLDER / f"{name}.klm")), {}
        states = [state for text in TEXTS for state in by_steps(module, model, text, True)[1]]
        model.NullContextWrite(empty := module.State())
        return [seen.setdefault(state, len(seen)) for state in [*states, empty]]

    assert classes(adapter) == classes(kenlm)


@pytest.mark.parametrize("name", STORED)
def test_the_same_words_are_known(name):
    ours, theirs = (module.Model(str(FOLDER / f"{name}.klm")) for module in (adapter, kenlm))
    words = [*WORDS, "z", "", "<s>", "</s>", "<unk>", "<UNK>", b"cd", b"caf\xe9"]
    assert [word in ours for word in words] == [word in theirs for word in words]
    assert ours.score(b"a caf\xe9") == pytest.approx(theirs.score(b"a caf\xe9"))


@pytest.mark.parametrize("name", ["probing_6", "trie_5"])
def test_the_next_words_have_the_probabilities_that_they_score(name):
    model = wordvane.load(FOLDER / f"{name}.klm")
    for history in sentences(14, 0):
        predictions = dict(model.predict_next(history, None))
        assert predictions.keys() == {*WORDS, "</s>", "<unk>"}
        for word, probability in predictions.items():
            scored = model.per_token([*history, word], eos=False)[-1]
            assert np.log10(probability) == pytest.approx(scored.log10_probability, abs=1e-5)

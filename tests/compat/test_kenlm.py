import copy
import gc
import pickle
import struct
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

import wordvane
from wordvane.compat import kenlm

WORDS = st.lists(
    st.sampled_from(["a0", "a1", "a2", "a3", "b0", "b1", "A0", "qzx", "<unk>"]), max_size=8
)


@pytest.fixture(scope="module")
def folder(sentences, tmp_path_factory):
    folder, model = tmp_path_factory.mktemp("lm"), wordvane.train_lm(sentences, order=3)
    model.save(folder / "lm.arpa")
    model.save(folder / "lm.wv")
    return folder


@pytest.fixture(scope="module", params=["lm.arpa", "lm.wv"])
def ours(folder, request):
    return kenlm.Model(folder / request.param, kenlm.Config())


@pytest.fixture(scope="module")
def peer():
    return pytest.importorskip("kenlm")


@pytest.fixture(scope="module")
def theirs(peer, folder):
    return peer.Model(str(folder / "lm.arpa"))


def steps(module, model, words, bos=True):
    """Scores word by word, as a decoder does."""
    state, results = module.State(), []
    (model.BeginSentenceWrite if bos else model.NullContextWrite)(state)
    for word in words:
        following = module.State()
        full = model.BaseFullScore(state, word, following)
        assert model.BaseScore(state, word, module.State()) == full.log_prob
        results += full.log_prob, full.ngram_length, full.oov
        state = following
    return results, state


@given(words=WORDS, bos=st.booleans(), eos=st.booleans())
def test_answers_are_those_of_kenlm(ours, theirs, peer, words, bos, eos):
    text = " ".join(words)
    assert ours.score(text, bos, eos) == pytest.approx(theirs.score(text, bos, eos), abs=1e-4)
    assert ours.perplexity(text.encode()) == pytest.approx(theirs.perplexity(text), rel=1e-4)
    found, expected = (sum(each.full_scores(text, bos, eos), ()) for each in (ours, theirs))
    assert found == pytest.approx(expected, abs=1e-5)
    found, expected = (
        steps(*each, [*words, "</s>"], bos)[0] for each in ((kenlm, ours), (peer, theirs))
    )
    assert found == pytest.approx(expected, abs=1e-5)


def test_order_and_words_are_those_of_kenlm(ours, theirs):
    words = ["a0", b"a0", "A0", "<s>", "</s>", "<unk>"]
    assert [word in ours for word in words] == [word in theirs for word in words]
    assert ours.order == theirs.order


def test_histories_with_the_same_future_give_equal_states(ours):
    first, second, third = (
        steps(kenlm, ours, text.split())[1] for text in ("b0 a1", "c0 a1", "a0 a1")
    )
    assert len({first, copy.copy(first), copy.deepcopy(second)}) == 1
    assert (first != second, first != third) == (False, True)


def test_a_pickled_model_opens_its_file_again(ours):
    assert pickle.loads(pickle.dumps(ours)).score("a0 a1") == ours.score("a0 a1")


def test_a_model_from_a_url_keeps_neither_its_password_nor_its_query(tmp_path, monkeypatch):
    unigrams = b"-1\t<unk>\n-99\t<s>\n-1\t</s>\n"
    arpa = tmp_path / "lm.arpa"
    arpa.write_bytes(b"\\data\\\nngram 1=3\n\n\\1-grams:\n" + unigrams + b"\n\\end\\\n")
    monkeypatch.setattr("smart_open.open", lambda *_, **__: arpa.open("rb"))
    model = kenlm.Model("mock://me:secret@models/lm.arpa?token=secret")
    assert model.path == b"mock://models/lm.arpa"
    assert "secret" not in f"{model!r} {pickle.dumps(model)}"


def test_a_file_that_is_no_model_is_an_os_error(tmp_path):
    (tmp_path / "text").write_text("not a model\n")
    for name in "text", "absent":
        with pytest.raises(OSError, match=name):
            kenlm.Model(tmp_path / name)


def test_a_setting_that_kenlm_lacks_is_an_error(folder):
    with pytest.raises(AttributeError, match="unknown_missing_logprob"):
        kenlm.Config().unknown_missing_logprob = -10
    with pytest.raises(TypeError, match="config"):
        kenlm.Model(folder / "lm.wv", {"order": 2})


def test_a_model_of_integers_scores_their_text(tmp_path):
    model = wordvane.train_lm([[1, 2, 3], [2, 3, 4]], order=2)
    model.save(tmp_path / "ids.wv")
    opened, expected = kenlm.Model(tmp_path / "ids.wv"), model.score([[1, 2]])[0].log10_probability
    assert opened.score("1 2") == pytest.approx(expected)
    assert "4" in opened


def test_a_list_is_a_type_error_as_in_kenlm(ours):
    with pytest.raises(TypeError, match="list"):
        ours.score(["a0", "a1"])


@pytest.mark.parametrize("order", [1, 2, 5])
@pytest.mark.parametrize("mixed", [False, True])
def test_words_sentences_and_long_texts_are_scored_alike(sentences, tmp_path, order, mixed):
    model = wordvane.train_lm(sentences, order=order)
    (wordvane.mix([model, model]) if mixed else model).save(tmp_path / "lm.wv")
    opened = kenlm.Model(tmp_path / "lm.wv")
    for words in sentences[0], [*sentences[1], "qzx", "a"] * 400:
        parts = [part[1:] for part in model.per_token(words)]
        expected = pytest.approx(sum(parts, ()), abs=1e-5)
        assert sum(opened.full_scores(" ".join(words)), ()) == expected
        assert steps(kenlm, opened, [*words, "</s>"])[0] == expected
        assert opened.score(" ".join(words)) == pytest.approx(sum(part[0] for part in parts))


def test_the_state_of_a_larger_model_never_leads_outside_this_one(ours):
    state = kenlm.State()
    state._held = struct.pack("qq", 1 << 40, 1 << 50)
    assert ours.BaseScore(state, "a0", state) == ours.score("a0", bos=False, eos=False)


def test_states_give_the_garbage_collector_no_work(ours):
    steps(kenlm, ours, ["a0"])
    states = [kenlm.State()]
    gc.collect()
    before = gc.get_count()[0]
    for word in ["a0", "a1"] * 200:
        states.append(kenlm.State())
        ours.BaseScore(states[-2], word, states[-1])
    assert gc.get_count()[0] - before < 20
    assert not any(map(gc.is_tracked, states))


def test_a_state_is_freed_with_its_last_reference(ours):
    state, plain = steps(kenlm, ours, ["a0"])[1], kenlm.State(_held=bytes(16))
    assert sys.getrefcount(state._held) == sys.getrefcount(plain._held)


def test_a_subclass_compares_with_plain_states(ours):
    class Own(kenlm.State):
        pass

    own, plain = Own(), kenlm.State()
    assert (own == plain, own != plain) == (True, False)
    ours.BeginSentenceWrite(own)
    assert (own == plain, own != plain) == (False, True)
    assert (own < plain) != (plain < own)

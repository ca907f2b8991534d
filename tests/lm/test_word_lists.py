import numpy as np
import pytest
from reference_ngrams import levels_of

import wordvane
from wordvane.lm.markers import MARKERS

LISTED = [*(f"w{number}" for number in range(20)), "zebra", "yak"]


def total(model, history):
    return sum(each.probability for each in model.predict_next(history, None))


@pytest.mark.parametrize("options", [{}, {"method": "neural", "dim": 4, "epochs": 1}])
def test_a_closed_model_has_exactly_the_listed_words(texts, options):
    model = wordvane.train_lm(texts[:300], order=3, vocabulary=iter(LISTED), **options)
    assert sorted(model.words) == sorted([*MARKERS, *LISTED])
    zebra, other = model.per_token("zebra w25")[:2]
    assert (zebra.unknown, other.unknown) == (False, True)
    assert -20 < zebra.log10_probability < other.log10_probability
    assert [total(model, history) for history in ("", "w1", "zebra")] == pytest.approx(
        [1] * 3, 1e-4
    )


def test_other_words_count_as_unknown_and_unseen_ones_share_evenly(texts, held_out):
    def replaced(text):
        return [word if word in LISTED else "<unk>" for word in text.split()]

    expected = wordvane.train_lm(map(replaced, texts), order=3)
    closed = wordvane.train_lm(texts, order=3, vocabulary=LISTED[:-2])
    assert closed.perplexity(held_out).perplexity == pytest.approx(
        expected.perplexity(held_out).perplexity
    )
    wider = wordvane.train_lm(texts, order=3, vocabulary=LISTED)
    assert wider.score("zebra").log10_probability == wider.score("yak").log10_probability


@pytest.mark.parametrize(
    "content",
    [
        "\ufeffThe\r\n\r\ncat \r\nyak\r\ncat\r\n<UNK>",
        "the cat yak",
        "<eps> 0\nthe 1\ncat 2\nyak 3\n#0 4\n<s> 5\n",
        ";;; a comment\nTHE  DH AH\nTHE(2)  DH IY\nCAT\tK AE T\nYAK  Y AE K\n",
    ],
)
def test_a_list_a_lexicon_and_a_table_of_symbols_are_read(tmp_path, content):
    (tmp_path / "words.txt").write_bytes(content.encode())
    model = wordvane.train_lm(["the cat saw the dog"], vocabulary=tmp_path / "words.txt")
    assert list(model.words) == [*MARKERS, "the", "cat", "yak"]


def test_a_file_of_digits_names_integer_ids(tmp_path):
    (tmp_path / "ids.txt").write_text("7\n8\n", "utf-8")
    assert wordvane.train_lm([[7, 8, 7, 9]], vocabulary=tmp_path / "ids.txt").words[3:] == [7, 8]


@pytest.mark.parametrize("bits", [None, 8])
def test_restricting_keeps_the_listed_words_ngrams_and_sums_to_one(texts, bits):
    model = wordvane.train_lm(texts, order=3, bits=bits)
    small = model.prune(vocabulary=LISTED)
    assert sorted(small.words) == sorted([*MARKERS, *LISTED[:-2]])
    tolerance = 0.03 if bits else 1e-5

    def table(model):
        return {
            tuple(model.words[word] for word in ids): probability
            for level, ngrams in levels_of(model.trie)
            for ids, probability in zip(ngrams.tolist(), level.probabilities, strict=True)
        }

    expected = {key: p for key, p in table(model).items() if set(key) <= set(small.words)}
    found = table(small)
    assert found.pop(("<unk>",)) > expected.pop(("<unk>",))
    assert found == pytest.approx(expected, abs=tolerance)
    totals = [total(small, history) for history in ("", "w1", "w1 w2", "w30")]
    assert totals == pytest.approx([1] * 4, abs=tolerance)


def test_restricting_may_empty_an_order_and_may_be_followed_by_pruning(model, tmp_path):
    tiny = wordvane.train_lm(["a b c d"], order=3).prune(vocabulary=["b"])
    tiny.save(tmp_path / "tiny.arpa")
    assert wordvane.load(tmp_path / "tiny.arpa").score("b").unknown_words == 0
    assert total(tiny, "b") == pytest.approx(1)
    small = model.prune(size=100, vocabulary=LISTED)
    assert (len(small.words), np.sum(small.trie.counts) <= 100) == (23, True)


def test_the_commands_take_a_file_and_never_write_over_it(command, texts, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "text.txt").write_text("\n".join(texts[:200]), "utf-8")
    (tmp_path / "words.lm").write_text("w1\nw2\nyak\n", "utf-8")
    (tmp_path / "fewer.txt").write_text("w1\nyak\n", "utf-8")
    listed = "--vocabulary", "words.lm"
    assert "words\t6" in command("lm", "train", "text.txt", *listed, "-o", "a.arpa").out
    fewer = command("lm", "prune", "a.arpa", "--vocabulary", "fewer.txt", "-o", "b.wv")
    assert "words\t5" in fewer.out
    for job in ("train", "text.txt"), ("prune", "a.arpa"):
        assert "would be lost" in command("lm", *job, *listed, "-o", "words.lm", "--overwrite").err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"vocabulary": ["yak"]}, "none of the 1 words"),
        ({"vocabulary": []}, "none of the 0 words"),
        ({"vocabulary": ["a", "new york"]}, "cannot hold a space"),
        ({"vocabulary": ["a"], "min_count": 2}, "min_count chooses"),
        ({"vocabulary": 5}, "give a file or a list"),
    ],
)
def test_a_list_that_cannot_be_meant_is_refused(options, message):
    with pytest.raises(wordvane.WordvaneError, match=message):
        wordvane.train_lm(["a b"], **options)

import gzip
import math
import random
import re

import pytest
import smart_open
from hypothesis import given, settings
from hypothesis import strategies as st
from reference_ngrams import ArpaReference, sentences_of_letters, spare_bytes, stored, tiny_limits

from wordvane import WordvaneError, mix, train_lm
from wordvane.compat import kenlm
from wordvane.lm.loading import load_language_model
from wordvane.storage.formats import ARPA

CLEAN = """\\data\\
ngram 1=5
ngram 2=3

\\1-grams:
-1.5\t<unk>\t0
-99\t<s>\t-0.3
-0.7\t</s>\t0
-0.5\ta\t-0.2
-0.6\tb\t-0.1

\\2-grams:
-0.25\t<s> a
-0.35\ta b
-0.45\tb </s>

\\end\\
"""
PROBES = ["a b", "b a", "a z b", ""]


@pytest.fixture
def load(tmp_path):
    def load_text(text, name="model.arpa"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_language_model(tmp_path / name)

    return load_text


def assert_agrees_with_kenlm(path, model, sentences, orders=True):
    peer = pytest.importorskip("kenlm").Model(str(path))
    for sentence in sentences:
        scores, lengths, unknown = zip(*peer.full_scores(sentence), strict=True)
        _, ours, matched, flags = zip(*model.per_token(sentence), strict=True)
        assert ours == pytest.approx(scores, abs=1e-4)
        assert flags == unknown
        assert matched == lengths or not orders


def walks(reference, count=60):
    """Sentences pieced together from a file's own n-grams."""
    ngrams, choose = sorted(reference.entries), random.Random(0).choices
    sentences = ([word for ngram in choose(ngrams, k=4) for word in ngram] for _ in range(count))
    return [[word for word in words if word not in ("<s>", "</s>")] + ["?!"] for words in sentences]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "Made by a tool; see \\data\\ below.\n\\1-grams:\n" + CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n\n", "\n").rstrip(),
        CLEAN.replace("\n", " \n\n  "),
        CLEAN.replace("\t0\n", "\n").replace("\t", "  ").replace("=", " =  "),
        CLEAN.replace("-0.25", "-2.5E-1").replace("-0.5", "-.5").replace("-99", "-inf"),
        CLEAN.replace("<unk>", "<UNK>").replace("\\data", "\\DATA").replace("a b\n", "a b +0\n"),
        CLEAN.replace("2=3\n", "2=3\nngram 3=0\n") + "a remark at the end\n",
    ],
)
def test_files_as_tools_write_them_read_like_the_clean_one(load, text):
    expected = [ArpaReference(CLEAN).score(probe.split()) for probe in PROBES]
    assert load(text).score(PROBES).log10_probabilities == pytest.approx(expected)


@pytest.mark.parametrize("count", ["1=4", "1=5"])
def test_a_file_without_unk_gives_unknown_words_what_kenlm_does(load, count):
    model = load(CLEAN.replace("-1.5\t<unk>\t0\n", "").replace("1=5", count))
    assert model.score_word([], "z").log10_probability == -100


@pytest.mark.parametrize(
    ("unigrams", "bigrams"),
    [
        (["-0.1\t</s>\t-0.4"], []),
        (["-0.1\t<s>\t-0.9", "-2\ta\t-1", "-3\ta"], []),
        (["-2.5\t<unk>\t-0.4"], []),
        (["-2.5\t<UNK>\t-0.4"], ["-0.15\ta <UNK>", "-0.9\ta <unk>"]),
        ([], ["-2\ta b", "-0.01\t<s> a", "-3\ta b"]),
    ],
)
def test_of_repeated_lines_the_one_that_kenlm_takes_counts(load, tmp_path, unigrams, bigrams):
    text = CLEAN.replace("1=5\nngram 2=3", f"1={5 + len(unigrams)}\nngram 2={3 + len(bigrams)}")
    for title, lines in ("\n\\2-grams:", unigrams), ("\n\\end", bigrams):
        text = text.replace(title, "\n".join([*lines, title]))
    assert_agrees_with_kenlm(tmp_path / "model.arpa", load(text), [*PROBES, "a <UNK> b"])


@pytest.mark.parametrize("word", ["\f", "\fb", "b\v", "b\fb", "\x1c", "\x85", "\u2028", "\\b"])
def test_only_spaces_tabs_and_line_ends_separate_words(load, tmp_path, word):
    text = CLEAN.replace("\tb", f"\t{word}").replace(" b", f" {word}").replace("-0.35", "-inf")
    load(text.replace("\n\n\\2", "\n\f\n\\2")).save(tmp_path / "again.arpa")
    for model in map(load_language_model, [tmp_path / "model.arpa", tmp_path / "again.arpa"]):
        assert model.score_word([word], "</s>")[1:3] == (pytest.approx(-0.45), 2)
        assert model.score_word(["a"], word).matched_order == 2


def test_a_wide_blank_can_be_a_word(load):
    model = load(CLEAN.replace("\tb", "\tb\u3000").replace(" b", " b\u3000"))
    assert model.score_word(["a"], "b\u3000").matched_order == 2


@settings(max_examples=25)
@given(sentences_of_letters, st.randoms(use_true_random=False), tiny_limits)
def test_shuffled_files_with_holes_follow_the_backoff_rule_under_any_limit(
    tmp_path_factory, sentences, draw, limit
):
    path = tmp_path_factory.mktemp("arpa") / "model.arpa"
    train_lm(sentences, order=4).save(path)
    sections = [part.splitlines()[1:] for part in path.read_text().split("\n\n")[1:-1]]
    kept = [
        draw.sample(lines, len(lines) * (2 if n else 3) // 3) for n, lines in enumerate(sections)
    ]
    header = "".join(f"ngram {n}={len(lines)}\n" for n, lines in enumerate(kept, 1))
    body = "".join("\n".join([f"\\{n}-grams:", *lines, ""]) for n, lines in enumerate(kept, 1))
    path.write_text(f"\\data\\\n{header}{body}\\end\\\n")
    expected = list(map(ArpaReference(path.read_text()).score, sentences))
    with spare_bytes(limit):
        model = load_language_model(path)
    assert model.score(sentences).log10_probabilities == pytest.approx(expected, abs=1e-4)
    assert stored(model) == stored(load_language_model(path))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("-0.35\ta b", "-0.35\ta", "line 14: .* should be a number, a 2-gram"),
        ("-0.35\ta b", "-0.35\ta b a", "line 14: .* should be"),
        ("-0.35\ta b", "-0.35\ta b 0 0", "line 14: .* should be"),
        ("-0.35", "-0,35", "line 14: .* should be"),
        ("-0.35", "nan", "line 14: .* should be"),
        ("-0.2\n", "inf\n", "line 9: .* should be"),
        ("-0.35", "0.35", "line 14: .* above 0"),
        ("a b", "a c", "line 14: 'c' is not among the 1-grams"),
        ("2=3", "2=2", "line 12: 2 2-grams are declared and 3 follow"),
        ("1=5", "1=6", "line 5: 6 1-grams are declared and 5 follow"),
        ("2=3", "2=900000000000", "line 1: declares 900,000,000,005 n-grams, too many for its"),
        ("2=3", "3=3", "line 3: .* `ngram 2=COUNT`"),
        ("\\2-grams:", "\\3-grams:", r"line 12: .* `\\2-grams:`"),
        ("\\end\\\n", "", "line 16: the file is cut off"),
        ("-0.45\tb </s>\n\n\\end\\\n", "", "2 follow, and then the file is cut off"),
        ("ngram 1=5\nngram 2=3\n", "", "line 1: declares 0 orders"),
        ("\\data\\", "iARPA\n\\data\\", "IRSTLM's intermediate format"),
        ("\\data\\", "data", "not a language model"),
        ("\\data\\", "mmap lm\0", "binary form of Sphinx"),
    ],
)
def test_a_broken_file_is_an_error_with_its_line(load, old, new, message):
    with pytest.raises(WordvaneError, match=message):
        load(CLEAN.replace(old, new))


@pytest.mark.parametrize(
    "word", ["café".encode("latin-1"), "雪橇".encode("gbk"), "雪".encode()[:2], b"\xff\xfe"]
)
def test_words_that_are_not_utf8_keep_their_scores(load, word, tmp_path, caplog):
    model = load(b"# by Ren\xe9\n" + re.sub(rb"(?<=\s)a(?=\s)", word, CLEAN.encode()), "old.arpa")
    assert "old.arpa: 1 of its 5 words are not UTF-8" in caplog.text
    texts = [text.encode().replace(b"a", word) for text in PROBES]
    expected = load(CLEAN).score(PROBES).log10_probabilities
    model.save(tmp_path / "new.arpa")
    for name in "old.arpa", "new.arpa":
        assert list(map(kenlm.Model(tmp_path / name).score, texts)) == pytest.approx(expected)


def test_a_compressed_file_that_claims_more_than_memory_is_found_out(load):
    huge = CLEAN.replace(
        "2=3\n", "".join(f"{n}=2000000000\nngram " for n in range(2, 32)) + "32=1\n"
    )
    with pytest.raises(WordvaneError, match="2,000,000,000 2-grams are declared and 3 follow"):
        load(gzip.compress(huge.encode()), "model.arpa.gz")


def test_an_error_deep_in_a_large_file_has_the_right_line(load, draw_texts, tmp_path):
    train_lm(draw_texts(12_000), order=5).save(tmp_path / "large.arpa")
    lines = (tmp_path / "large.arpa").read_text().split("\n")
    assert len("".join(lines)) > 2 << 20
    lines[-10] = "oops"
    with pytest.raises(WordvaneError, match=f"line {len(lines) - 9:,}: 'oops'"):
        load("\n".join(lines))


@pytest.mark.parametrize("name", ["model.arpa", "model.ARPA.gz"])
def test_writing_and_reading_changes_no_bit(model, tmp_path, name):
    model.save(tmp_path / name)
    loaded = load_language_model(tmp_path / name)
    assert list(loaded.words) == list(model.words)
    assert stored(loaded) == stored(model)


@pytest.mark.parametrize("order", range(2, 7))
def test_kenlm_loads_what_we_write_and_agrees(texts, held_out, tmp_path, order):
    model = train_lm(texts, order=order)
    model.save(tmp_path / "model.arpa")
    assert (tmp_path / "model.arpa").read_text().split("\n")[1] == "\\data\\"
    assert_agrees_with_kenlm(tmp_path / "model.arpa", model, held_out + texts[:50])


def test_kenlm_loads_pruned_merged_and_tiny_models(model, texts, held_out, tmp_path):
    for each in (
        model.prune(1e-4),
        train_lm(texts, order=4, prune=[0, 1]),
        mix([model, train_lm(held_out, order=3)]).as_backoff(),
        train_lm(["w1"], order=3),
    ):
        each.save(tmp_path / "model.arpa")
        assert_agrees_with_kenlm(tmp_path / "model.arpa", each, held_out)


def test_zero_is_written_as_minus_99(tmp_path):
    train_lm(["a b"], method="mle", order=2).save(tmp_path / "model.arpa")
    assert "inf" not in (tmp_path / "model.arpa").read_text()
    assert (
        -math.inf < load_language_model(tmp_path / "model.arpa").score("b").log10_probability < -99
    )


def test_an_arpa_file_remembers_how_raw_text_is_tokenised(tmp_path):
    model = train_lm(["Hello, world!", "Hello there."], tokenizer="words", order=2)
    model.save(tmp_path / "model.arpa")
    assert ARPA.matches((tmp_path / "model.arpa").read_bytes())
    assert load_language_model(tmp_path / "model.arpa").score("Hello!") == model.score("Hello!")
    assert_agrees_with_kenlm(tmp_path / "model.arpa", model, ["hello , there !"])


def test_another_tools_chinese_model_segments_raw_queries(load):
    model = load(CLEAN.replace("\ta", "\t北京").replace(" a", " 北京").replace("b", "天气"))
    assert [token.word for token in model.per_token("北京天气")] == ["北京", "天气", "</s>"]


@pytest.mark.parametrize(("words", "message"), [(["new york"], "space"), ([7, "7"], "integer")])
def test_words_that_arpa_cannot_hold_are_refused(words, message, tmp_path):
    with pytest.raises(WordvaneError, match=message):
        train_lm([words], order=2).save(tmp_path / "model.arpa")
    assert not list(tmp_path.iterdir())


def test_other_tools_files_follow_the_backoff_rule(shared_data):
    paths = [
        path for path in (shared_data / "arpa").iterdir() if {".arpa", ".lm"} & {*path.suffixes}
    ]
    assert len(paths) >= 12
    for path in paths:
        with smart_open.open(path, encoding="utf-8") as file:
            text = file.read()
        assert ARPA.matches(text.encode())
        reference, model = ArpaReference(text), load_language_model(path)
        sentences = walks(reference)
        expected = list(map(reference.score, sentences))
        assert model.score(sentences).log10_probabilities == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("name", ["test", "test_nounk", "toy0", "toy1"])
def test_we_agree_with_kenlm_on_its_own_files(shared_data, name):
    path = shared_data / f"arpa/kenlm_{name}.arpa"
    sentences = map(" ".join, walks(ArpaReference(path.read_text()), 300))
    # KenLM counts the entries that it makes up for missing suffixes as matches.
    assert_agrees_with_kenlm(path, load_language_model(path), sentences, orders="toy" in name)


def test_irstlms_intermediate_format_is_named(shared_data):
    with pytest.raises(WordvaneError, match="IRSTLM"):
        load_language_model(shared_data / "arpa/irstlm_bigram.ilm.gz")

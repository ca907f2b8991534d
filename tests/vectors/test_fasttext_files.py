import gzip
import importlib.util
import pickle
import shutil
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference_subwords import fasttext_buckets

import wordvane
from wordvane import UnknownWordError, WordvaneError, load_vectors
from wordvane.vectors.formats import fasttext

KNOWN = ["</s>", "the", "naïve", "слово", "自然语言", "भाषा", "🙂ok", "a"]
UNKNOWN = ["thee", "naïvety", "словарь", "语言学", "भाषाएँ", "🙂", "ภาษา", "x" * 300]
DIM, BUCKETS = 6, 97


def head(words, *, old=False, dim=DIM, buckets=BUCKETS, lengths=(1, 4), model=2, quantised=False):
    """A file up to the numbers of its input matrix."""
    return b"".join(
        [
            b"" if old else struct.pack("<2i", 793712314, 12),
            struct.pack("<12id", dim, 5, 5, 1, 5, 1, 2, model, buckets, *lengths, 100, 1e-4),
            struct.pack("<3iq", len(words), len(words), 0, 1000),
            b"" if old else struct.pack("<q", -1),
            *(word + struct.pack("<xqx", 256 * (len(words) - at)) for at, word in enumerate(words)),
            b"" if old else bytes([quantised]),
            struct.pack("<2q", len(words) + buckets, dim),
        ]
    )


def model_file(words=KNOWN, encoding="utf-8", **options):
    """Its bytes, and its input matrix."""
    rows = len(words) + options.get("buckets", BUCKETS)
    inputs = np.random.default_rng(0).standard_normal((rows, DIM), np.float32)
    outputs = struct.pack("<2q", len(words), DIM) + bytes(4 * len(words) * DIM)
    start = head([word.encode(encoding) for word in words], **options)
    return start + inputs.tobytes() + bytes(not options.get("old")) + outputs, inputs


@pytest.fixture(params=["numpy", "kernel"])
def either_path(request, monkeypatch):
    monkeypatch.setattr(fasttext, "worth_loading", lambda *_: request.param == "kernel")
    monkeypatch.setattr(fasttext, "BLOCK_WORDS", 3)
    monkeypatch.setattr(fasttext, "CHUNK_BYTES", 50)


@pytest.mark.parametrize("old", [False, True])
def test_a_word_is_the_mean_of_its_row_and_its_buckets(written, either_path, old):
    content, inputs = model_file(old=old)
    vectors = load_vectors(written(content))
    for row, word in enumerate(KNOWN + UNKNOWN):
        rows = [len(KNOWN) + bucket for bucket in fasttext_buckets(word, 1, 4, BUCKETS)]
        rows = [row] * (word in KNOWN) + rows * (old or word != "</s>")
        np.testing.assert_allclose(vectors[word], inputs[rows].mean(0, float), atol=1e-5)
    singly = vectors[KNOWN]
    np.testing.assert_array_equal(vectors.matrix, singly)
    assert list(vectors) == KNOWN
    assert vectors.counts.tolist() == [256 * n for n in range(len(KNOWN), 0, -1)]


@pytest.mark.skipif(not shutil.which("fasttext"), reason="needs the fasttext program")
@pytest.mark.parametrize(("kind", "lengths"), [("skipgram", (3, 6)), ("cbow", (1, 3))])
def test_vectors_equal_those_that_fasttext_prints(tmp_path, kind, lengths):
    (text := tmp_path / "text").write_text(f"{' '.join(KNOWN[1:])} __label__x\n" * 50, "utf-8")
    options = f"-dim 5 -bucket 500 -thread 1 -t 1 -minn {lengths[0]} -maxn {lengths[1]}".split()
    train = ["fasttext", kind, "-input", text, "-output", tmp_path / "m", *options]
    subprocess.run(train, check=True, capture_output=True)
    printed = subprocess.check_output(
        ["fasttext", "print-word-vectors", tmp_path / "m.bin"],
        input="\n".join(KNOWN + UNKNOWN).encode(),
    )
    expected = np.array([line.split()[1:] for line in printed.splitlines()], float)
    found = wordvane.load(tmp_path / "m.bin")[KNOWN + UNKNOWN]
    # fastText prints five digits.
    np.testing.assert_allclose(found, expected, rtol=5e-5, atol=1e-6)


@pytest.mark.parametrize("name", ["lee_fasttext", "toy-model", "crime-and-punishment"])
def test_files_of_old_versions_equal_the_text_that_came_with_them(name):
    if (gensim := importlib.util.find_spec("gensim")) is None:
        pytest.skip("needs gensim's test files")
    stem = Path(gensim.origin).parent / "test" / "test_data" / name
    ours, printed = load_vectors(f"{stem}.bin"), load_vectors(f"{stem}.vec")
    assert list(ours) == list(printed)
    np.testing.assert_allclose(ours.matrix, printed.matrix, rtol=5e-5, atol=1e-6)


def test_it_converts_pickles_and_opens_compressed_or_in_part(written, tmp_path):
    path = written(model_file()[0], "m.bin")
    wordvane.convert(path, tmp_path / "m.wv")
    expected = load_vectors(path)[KNOWN[:3] + UNKNOWN]
    for other in [
        load_vectors(tmp_path / "m.wv"),
        pickle.loads(pickle.dumps(load_vectors(path))),
        load_vectors(written(gzip.compress(path.read_bytes()), "m.bin.gz")),
        load_vectors(path, limit=3),
        load_vectors(path, words=KNOWN[:3] + UNKNOWN),
    ]:
        np.testing.assert_allclose(other[KNOWN[:3] + UNKNOWN], expected, atol=1e-6)


def test_words_in_another_encoding_are_hashed_as_the_file_spells_them(written, caplog):
    path = written(model_file(["část", "čast", "šast"], "cp852")[0])
    escaped, decoded = load_vectors(path), load_vectors(path, encoding="cp852")
    assert "3 keys are not utf-8" in caplog.text
    np.testing.assert_array_equal(escaped.matrix, decoded[["část", "čast", "šast"]])
    assert decoded.is_composed("části")
    assert not decoded.is_composed("语言")
    merged = load_vectors(path, undecodable="ignore")
    assert list(merged) == ["st", "ast"]
    np.testing.assert_array_equal(merged.matrix, escaped.matrix[:2])


def test_a_model_without_ngrams_has_no_vector_for_an_unknown_word(written):
    content, inputs = model_file(buckets=0, lengths=(0, 0))
    vectors = load_vectors(written(content))
    np.testing.assert_array_equal(vectors.matrix, inputs)
    with pytest.raises(UnknownWordError):
        vectors["thee"]


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"model": 3}, "classification"),
        ({"model": 3, "old": True}, "classification"),
        ({"quantised": True}, r"\.ftz"),
    ],
)
def test_classifiers_and_quantised_models_are_refused_by_name(written, options, named):
    with pytest.raises(WordvaneError, match=named):
        load_vectors(written(model_file(**options)[0]))


@pytest.mark.skipif(sys.platform != "linux", reason="needs sparse files and /proc")
def test_a_file_of_gigabytes_answers_words_without_being_read(tmp_path):
    words, dim, buckets = [b"w%d" % n for n in range(20_000)], 300, 5_000_000
    with (tmp_path / "big.bin").open("wb") as file:
        file.write(head(words, dim=dim, buckets=buckets))
        file.seek(4 * dim * (len(words) + buckets) + 1, 1)
        file.write(struct.pack("<2q", len(words), dim))
        file.truncate(file.tell() + 4 * dim * len(words))
    program = (
        "import sys, wordvane; v = wordvane.load_vectors(sys.argv[1]);"
        "v['w7'], v.similarity('w19999', 'unseen'); assert 'numba' not in sys.modules;"
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    )
    kilobytes = int(subprocess.check_output([sys.executable, "-c", program, file.name]))
    assert kilobytes < 300_000


@pytest.mark.parametrize("old", [False, True])
def test_a_file_cut_off_anywhere_is_one_clear_error(written, old):
    content, _ = model_file(old=old)
    for end in [*range(44, 330, 3), *range(330, len(content), 97), len(content) - 1]:
        with pytest.raises(WordvaneError, match=r"\A[^\n]*cut off or damaged[^\n]*\Z"):
            load_vectors(written(content[:end]))


EXTREMES = [struct.pack("<i", n) for n in (0, -1, 2**31 - 1, -(2**31))] + [b"\xfe", b"\xff"]


@settings(max_examples=150)
@given(
    st.booleans(),
    st.booleans(),
    st.lists(
        st.tuples(
            st.integers(0, 24).map(lambda field: 4 * field) | st.integers(0, 500),
            st.sampled_from(EXTREMES) | st.binary(min_size=1, max_size=4),
        ),
        min_size=1,
        max_size=3,
    ),
)
def test_a_damaged_file_gives_finite_vectors_or_one_line(tmp_path_factory, old, compiled, changes):
    content = bytearray(model_file(old=old)[0])
    for at, new in changes:
        content[at : at + len(new)] = new
    (path := tmp_path_factory.mktemp("damaged") / "m.bin").write_bytes(content)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fasttext, "worth_loading", lambda *_: compiled)
        try:
            vectors = load_vectors(path)
            outcome = np.isfinite(
                [*vectors.matrix, vectors[vectors.words[-1]], vectors["thee"]]
            ).all()
        except WordvaneError as error:
            outcome = "\n" not in str(error)
    assert outcome

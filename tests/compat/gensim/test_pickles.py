import gzip
import io
import pickle
import random
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import wordvane
from wordvane import WordvaneError
from wordvane.cli.main import run
from wordvane.compat import gensim as adapter
from wordvane.compat.gensim.pickles.parsing import parse

SMALL = {"vector_size": 8, "workers": 1, "epochs": 2}
HEAD = b"\x80\x02cgensim.models.keyedvectors\nKeyedVectors\n)\x81"


@pytest.fixture(scope="module")
def model(gensim, sentences):
    return gensim.models.Word2Vec(sentences, hs=1, sg=1, **SMALL)


@pytest.fixture(scope="module")
def fasttext(gensim, sentences):
    return gensim.models.FastText([*sentences, ["中文", "é", "</s>"] * 5], bucket=50, **SMALL)


@pytest.fixture(scope="module")
def samples(gensim):
    return Path(gensim.__file__).parent / "test" / "test_data"


def saved(thing, folder, name="saved", **options):
    thing.save(str(folder / name), **options)
    return folder / name


def assert_same_vectors(ours, theirs):
    assert ours.index_to_key == list(theirs.index_to_key)
    assert ours.key_to_index == theirs.key_to_index
    assert ours.vectors.dtype == theirs.vectors.dtype
    np.testing.assert_array_equal(ours.vectors, theirs.vectors)
    np.testing.assert_array_equal(ours.expandos["count"], theirs.expandos["count"])


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *(("a.model", {"pickle_protocol": protocol}) for protocol in (2, 3, 4, 5)),
        *((f"a.model{suffix}", {"sep_limit": 9}) for suffix in ("", ".gz", ".bz2", ".xz")),
    ],
)
def test_a_word2vec_model_opens_everywhere(model, tmp_path, name, options):
    path = saved(model, tmp_path, name, **options)
    for mmap in None, "r":
        ours = adapter.Word2Vec.load(path, mmap=mmap)
        assert_same_vectors(ours.wv, model.wv)
        np.testing.assert_array_equal(ours.syn1neg, model.syn1neg)
    assert (ours.sg, ours.epochs, ours.corpus_count, ours.sample) == (1, 2, 800, 1e-3)
    assert_same_vectors(adapter.KeyedVectors.load(path), model.wv)
    for vectors in wordvane.load(path).vectors, wordvane.load_vectors(path):
        assert list(vectors) == model.wv.index_to_key
        np.testing.assert_array_equal(vectors.matrix, model.wv.vectors)
        np.testing.assert_array_equal(vectors.counts, model.wv.expandos["count"])


def test_the_tree_and_its_weights_predict_as_in_gensim(gensim, sentences, tmp_path):
    theirs = gensim.models.Word2Vec(sentences, sg=1, hs=1, negative=0, sample=0, **SMALL)
    ours, wv = wordvane.load(saved(theirs, tmp_path)), theirs.wv
    expected = []
    for word in wv.index_to_key:
        code, point = (wv.get_vecattr(word, name) for name in ("code", "point"))
        expected.append(
            np.prod(1 / (1 + np.exp((2.0 * code - 1) * (theirs.syn1[point] @ wv["a0"]))))
        )
    np.testing.assert_allclose(ours.context_probabilities("a0"), expected, rtol=1e-4)


@pytest.mark.parametrize("losses", [{}, {"hs": 1, "negative": 0}])
def test_training_goes_on_from_gensims_weights(gensim, sentences, tmp_path, losses):
    theirs = gensim.models.Word2Vec(sentences, sample=0, vector_size=8, workers=1, **losses)
    path, more = saved(theirs, tmp_path, sep_limit=9), [[*each, "new"] for each in sentences[::4]]
    files = {file: file.read_bytes() for file in tmp_path.iterdir()}
    native = wordvane.load(path)
    update = native.update(more, epochs=1, progress=False)
    fresh = wordvane.train(sentences, loss=native.settings.loss, epochs=1, dim=8, progress=False)
    assert update.added_words == ["new"]
    assert update.history[0].loss < fresh.history[0].loss
    ours = adapter.Word2Vec.load(path, mmap="r")
    with pytest.raises(RuntimeError, match="discard"):
        ours.build_vocab(more)
    ours.build_vocab(more, update=True)
    ours.train(more, total_examples=len(more), epochs=2)
    again = adapter.Word2Vec.load(saved(ours, tmp_path, "again"))
    assert again.wv.most_similar("new")[0][0][0] == "a"
    assert native.vectors.nearest("b1")[0].word[0] == "b"
    assert again.wv.most_similar("b1")[0][0][0] == "b"
    assert files == {file: file.read_bytes() for file in files}


@pytest.mark.parametrize(
    "keys",
    [["中", "a b", "", "x" * 300], [5, 0, -3, 2**40], np.array(["a", "é"]), np.arange(70_000)],
)
def test_keys_of_every_kind_and_attributes_are_kept(gensim, tmp_path, keys):
    theirs = gensim.models.KeyedVectors(2, dtype=np.float64)
    theirs.add_vectors(list(keys), np.random.default_rng(0).random((len(keys), 2)))
    theirs.expandos["count"], theirs.notes = np.arange(len(keys)), {"year": [2020]}
    ours = adapter.KeyedVectors.load(saved(theirs, tmp_path))
    assert_same_vectors(ours, theirs)
    assert ours.notes == theirs.notes


def test_empty_slots_and_deleted_keys_are_no_words(gensim, tmp_path):
    theirs = gensim.models.KeyedVectors(2, count=4)
    for at, key in enumerate("abc"):
        theirs.add_vector(key, [at, 1])
    del theirs.key_to_index["b"]
    vectors = wordvane.load(saved(theirs, tmp_path))
    assert (list(vectors), vectors.matrix.tolist()) == (["a", "c"], [[0, 1], [2, 1]])


@pytest.mark.parametrize("whole", [True, False])
def test_fasttext_gives_known_and_unknown_words_gensims_vectors(fasttext, tmp_path, whole):
    vectors = wordvane.load_vectors(
        saved(fasttext if whole else fasttext.wv, tmp_path, sep_limit=9)
    )
    words = [*fasttext.wv.index_to_key, "unknown", "中国"]
    np.testing.assert_allclose(vectors[words], fasttext.wv[words], atol=1e-6)


@pytest.mark.parametrize(
    "options", [{"threshold": 0.2}, {"scoring": "npmi", "threshold": 0.1, "min_count": 2}]
)
def test_phrases_join_as_in_gensim_on_both_passes(gensim, sentences, tmp_path, options):
    text = sentences
    for _ in range(2):
        theirs = gensim.models.Phrases(text, connector_words={"a1", "b0"}, **options)
        for each in theirs.freeze(), theirs:  # on a second pass, gensim's two differ
            path, expected = saved(each, tmp_path), list(each[text])
            assert list(adapter.Phrases.load(path)[text]) == expected
            assert list(adapter.FrozenPhrases.load(path)[text]) == expected
            assert list(map(wordvane.load(path).join, text)) == expected
        assert expected != text
        ours = adapter.Phrases.load(saved(adapter.Phrases.load(saved(theirs, tmp_path)), tmp_path))
        for each in ours, theirs:
            each.add_vocab(text[:100])
        assert ours.vocab == theirs.vocab
        assert ours.find_phrases(text) == pytest.approx(theirs.find_phrases(text))
        text = expected


def test_gensims_own_samples_of_old_versions_open(gensim, samples):
    for name in "word2vec_3.3", "model-from-gensim-3.8.0.w2v", "old_w2v_models/w2v_3.4.0.mdl":
        theirs = gensim.models.Word2Vec.load(str(samples / name))
        ours = adapter.Word2Vec.load(samples / name)
        assert_same_vectors(ours.wv, theirs.wv)
        np.testing.assert_array_equal(ours.syn1neg, theirs.syn1neg)
    older = [*samples.glob("old_w2v_models/*"), *samples.glob("word2vec_pre_kv_*py[23]")]
    for path in *older, samples / "word2vec_old_sep":
        assert isinstance(wordvane.load(path), wordvane.Model), path
    for path in samples.glob("phrase[rs]-*"):
        text = ["graph", "minors", "survey", "human", "interface", "system"]
        assert adapter.Phrases.load(path)[text] == gensim.models.Phrases.load(str(path))[text]


def test_fasttext_with_the_old_hash_keeps_only_its_known_words(samples, caplog):
    for name in "ft_kv_3.6.0.model.gz", "fasttext_old", "compatible-hash-true.model":
        caplog.clear()
        vectors = wordvane.load(samples / name)
        assert (len(vectors) > 10, vectors.subwords) == (True, None)
        assert "only its known words" in caplog.text


def test_a_model_without_output_weights_gives_its_vectors(model, tmp_path, caplog):
    vectors = wordvane.load(saved(model, tmp_path, ignore=["syn1"]))
    np.testing.assert_array_equal(vectors.matrix, model.wv.vectors)
    assert "only its vectors" in caplog.text


def test_only_saving_warns_of_attributes_that_a_file_cannot_hold(
    model, tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr(model, "losses", np.ones(3), raising=False)
    monkeypatch.setattr(model.wv, "titles", {1: "one"}, raising=False)
    path = saved(model, tmp_path)
    assert isinstance(wordvane.load(path), wordvane.Model)
    assert adapter.KeyedVectors.load(path).titles == {1: "one"}
    ours = adapter.Word2Vec.load(path)
    assert "not saved" not in caplog.text
    saved(ours, tmp_path, "again")
    assert "losses is not saved" in caplog.text
    assert "titles is not saved" in caplog.text


def test_commands_open_a_model_and_never_replace_it(model, tmp_path, capsys):
    path = str(saved(model, tmp_path))
    assert not run(["nearest", path, "a1"])
    assert model.wv.most_similar("a1")[0][0] in capsys.readouterr().out
    assert not run(["info", path])
    assert "skipgram" in capsys.readouterr().out
    (tmp_path / "text").write_text("a b c\n" * 50)
    assert run(["train", str(tmp_path / "text"), "-o", str(Path(path).rename(f"{path}.wv"))])


def test_side_files_are_found_in_an_archive_or_compressed_afterwards(model, tmp_path):
    saved(model, tmp_path, sep_limit=9)
    files = list(tmp_path.iterdir())
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        for file in files:
            archive.write(file, f"folder/{file.name}")
            file.with_name(f"{file.name}.gz").write_bytes(gzip.compress(file.read_bytes()))
    (tmp_path / "saved.wv.vectors.npy").unlink()
    for name in "all.zip", "saved.gz":
        np.testing.assert_array_equal(
            wordvane.load_vectors(tmp_path / name).matrix, model.wv.vectors
        )
    with pytest.raises(FileNotFoundError, match=r"saved\.wv\.vectors\.npy"):
        adapter.Word2Vec.load(tmp_path / "saved")


class Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_nothing_that_a_file_names_is_called_or_imported(model, tmp_path, monkeypatch):
    (tmp_path / "planted.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    monkeypatch.syspath_prepend(tmp_path)
    whole = pickle.dumps(model, 2)
    monkeypatch.setattr(model.wv, "extra", Touch(tmp_path / "ran"), raising=False)
    for data in (
        pickle.dumps(Touch(tmp_path / "ran")),
        pickle.dumps(model),
        whole.replace(b"numpy\ndtype", b"planted\ndtype"),
        whole.replace(b"gensim.models.keyedvectors\n", b"planted\n"),
    ):
        with pytest.raises(WordvaneError, match="nothing in it was run"):
            wordvane.load(io.BytesIO(data))
    # A user's hash function is only named, and the model does not need it.
    assert wordvane.load(io.BytesIO(whole.replace(b"__builtin__\nhash", b"planted\nhash"))).vectors
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["/../outside", "../outside", "a\\b", ""])
def test_a_side_file_cannot_be_elsewhere(model, tmp_path, monkeypatch, name):
    (tmp_path / "saved.").mkdir()
    np.save(tmp_path / "outside.npy", np.ones(3))
    monkeypatch.setitem(vars(model.wv), "__numpys", [name])
    (tmp_path / "saved").write_bytes(pickle.dumps(model.wv))
    with pytest.raises(WordvaneError, match="a side file for"):
        wordvane.load(tmp_path / "saved")


def test_another_class_is_named(samples):
    with pytest.raises(WordvaneError, match="TfidfModel"):
        wordvane.load(samples / "tfidf_model.tst")


def doubling(depth):
    value = ()
    for _ in range(depth):
        value = value, value
    return value


@pytest.mark.parametrize(
    "data",
    [
        HEAD + b"r\xff\xff\xff\x7f.",
        HEAD + b"\x8e" + (1 << 40).to_bytes(8, "little") + b".",
        HEAD + b"})" + b"\x85" * 50_000 + b"Nsb.",
        HEAD + b"}" + pickle.dumps(doubling(200), 2)[2:-1] + b"Nsb.",
        b"\x80\x02c_codecs\nencode\nq\0X\0\0\1\0" + bytes(1 << 16) + b"U\6latin1\x86q\1"
        + b"h\0h\1R" * 5000 + b".",
    ],
    ids=["memo", "length", "nesting", "sharing", "copies"],
)  # fmt: skip
def test_a_small_file_cannot_take_much_memory_or_time(data):
    wordvane.load_vectors(io.BytesIO(b"a 0.5\n"))
    tracemalloc.start()
    try:
        with pytest.raises(WordvaneError):
            wordvane.load(io.BytesIO(data))
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()


def test_shared_data_in_an_attribute_is_not_expanded(model, monkeypatch):
    wide = []
    for _ in range(15):
        wide = [wide] * 9
    for value in doubling(200), wide:
        monkeypatch.setattr(model.wv, "extra", value, raising=False)
        with pytest.raises(WordvaneError, match=r"nested|more data"):
            wordvane.load(io.BytesIO(pickle.dumps(model.wv)))


@pytest.mark.parametrize("name", ["saved", "saved.gz"])
def test_a_damaged_side_file_is_one_line(model, tmp_path, name):
    path = saved(model.wv, tmp_path, name, separately=["vectors"])
    (side,) = tmp_path.glob("*.np?")
    whole, objects = side.read_bytes(), io.BytesIO()
    np.save(objects, np.array([Touch(tmp_path / "ran")]))
    huge = whole.replace(b"(48, 8), }" + b" " * 10, b"(480000000000, 8), }")
    cut = [whole[:end] for end in (0, 5, 60, 200, len(whole) - 1)]
    for data in {*cut, objects.getvalue(), huge} - {whole}:
        side.write_bytes(data)
        with pytest.raises(WordvaneError, match="cut off or damaged"):
            wordvane.load(path)
    assert not (tmp_path / "ran").exists()


def mutations(data, count, seed):
    draw = random.Random(seed)
    for _ in range(count):
        at, other = draw.randrange(2, len(data)), draw.randrange(len(data))
        piece = draw.choice([draw.randbytes(1), b"", data[other : other + draw.randrange(9)]])
        yield data[:at] + piece + data[at + draw.choice([len(piece), len(piece), 1]) :]


def test_a_cut_or_changed_file_is_one_line_or_a_usable_model(gensim, samples):
    text = [["a", "b", "c", "a_b"]] * 9
    things = [
        gensim.models.Word2Vec(text, hs=1, vector_size=2).wv,
        gensim.models.FastText(text, vector_size=2, bucket=3).wv,
        gensim.models.Phrases(text, threshold=0.1),
    ]
    files = [pickle.dumps(thing) for thing in things]
    for whole in *files, (samples / "old_w2v_models/w2v_0.12.0.mdl").read_bytes():
        for end in range(2, len(whole), len(whole) // 20):
            with pytest.raises(WordvaneError, match="cut off"):
                wordvane.load(io.BytesIO(whole[:end]))
        errors = []
        for data in mutations(whole, 120, seed=0):
            try:
                loaded = wordvane.load(io.BytesIO(data))
                if isinstance(loaded, wordvane.Model):
                    assert loaded.context_probabilities(loaded.vectors.words[0]).shape == (3,)
            except WordvaneError as error:
                errors.append(str(error))
        assert errors
        assert not any("\n" in error for error in errors)


KEYS = st.text(max_size=300) | st.integers(-(2**63), 2**63)
PLAIN = st.recursive(
    KEYS | st.binary() | st.floats(allow_nan=False) | st.booleans() | st.none(),
    lambda inner: st.lists(inner) | st.lists(inner).map(tuple) | st.dictionaries(KEYS, inner),
    max_leaves=12,
)


@settings(max_examples=50, derandomize=True)
@given(PLAIN, st.integers(2, 5))
def test_plain_data_is_parsed_as_python_would(value, protocol):
    parsed, values = parse(pickle.dumps([value, value], protocol))
    assert values.plain(parsed) == [value, value]


@pytest.mark.parametrize("odd", ["a", "唌", "\0", "\0\0\0", "\udc80", "x" * 148, "x" * 300])
def test_long_runs_of_words_are_parsed_as_python_would(odd):
    # In UTF-8, 唌 holds the two codes that stand between words; 148 is the first of them.
    words = [f"{odd * (at % 97 == 0)}{at}" for at in range(3000)] + ["", *map(chr, range(99))]
    value = [words, dict(zip(words, range(4000), strict=False)), {f"{w}!": 7 for w in words}]
    parsed, values = parse(pickle.dumps(value, 4))
    assert values.plain(parsed) == value


def test_the_adapters_fasttext_classes_open_gensims_files(fasttext, tmp_path):
    path, words = saved(fasttext, tmp_path), ["a1", "unknown"]
    for kind in adapter.models.fasttext.FastTextKeyedVectors, adapter.KeyedVectors:
        np.testing.assert_allclose(kind.load(path)[words], fasttext.wv[words], atol=1e-6)
    ours = adapter.models.FastText.load(path)
    np.testing.assert_allclose(ours.wv[words], fasttext.wv[words], atol=1e-6)

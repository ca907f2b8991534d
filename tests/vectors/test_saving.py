import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from wordvane import Vectors, WordvaneError, load_vectors
from wordvane.vectors.saving import output_format

FLOATS = st.floats(width=32, allow_nan=False, allow_infinity=False)
KEYS = st.text(st.characters(codec="utf-8", exclude_characters=" \t\n\r\v\f"), min_size=1)


@st.composite
def tables(draw):
    keys = draw(st.lists(KEYS, max_size=6, unique=True))
    return Vectors(
        keys, draw(arrays(np.float32, (len(keys), draw(st.integers(1, 9))), elements=FLOATS))
    )


@pytest.mark.parametrize("name", ["a.wv", "a.bin", "a.vec", "a.TXT.gz", "a.parquet"])
@given(vectors=tables())
def test_what_is_saved_loads_bit_for_bit(tmp_path, name, vectors):
    vectors.save(tmp_path / name)
    loaded = load_vectors(tmp_path / name)
    assert list(loaded) == list(vectors)
    assert (loaded.dim, loaded.matrix.tobytes()) == (vectors.dim, vectors.matrix.tobytes())


@pytest.mark.parametrize("kind", ["binary", "text", "glove"])
@given(vectors=tables().filter(len))
def test_gensim_reads_the_same_keys_and_numbers(tmp_path, kind, vectors):
    keyed_vectors = pytest.importorskip("gensim.models").KeyedVectors
    vectors.save(tmp_path / "out", format=kind)
    peer = keyed_vectors.load_word2vec_format(
        tmp_path / "out", binary=kind == "binary", no_header=kind == "glove"
    )
    assert (peer.index_to_key, peer.vectors.tobytes()) == (list(vectors), vectors.matrix.tobytes())


@pytest.mark.parametrize("name", ["a.bin", "a.txt"])
@pytest.mark.parametrize("keys", [["new york"], ["a\nb"], [""], ["\udc80"], [7, "7"]], ids=ascii)
def test_a_key_that_a_format_cannot_hold_is_refused_and_nothing_is_lost(written, name, keys):
    path = written("precious", name)
    with pytest.raises(WordvaneError, match=r"save as \.wv"):
        Vectors(keys, np.eye(len(keys))).save(path)
    assert path.read_text() == "precious"


def test_spaces_are_replaced_on_request_unless_keys_would_merge(tmp_path):
    Vectors(["new york", 7], np.eye(2)).save(tmp_path / "a.txt", blanks="_")
    assert (tmp_path / "a.txt").read_text() == "2 2\nnew_york 1.0 0.0\n7 0.0 1.0\n"
    with pytest.raises(WordvaneError, match="written alike"):
        Vectors(["a b", "a_b"], np.eye(2)).save(tmp_path / "a.txt", blanks="_")


@pytest.mark.parametrize("name", ["a.wv", "a.bin", "a.txt", "a.parquet"])
def test_a_vector_spoilt_in_place_is_not_saved(animals, tmp_path, name):
    animals.edit()[2, 0] = np.nan
    with pytest.raises(WordvaneError, match="'dog' holds NaN"):
        animals.save(tmp_path / name)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("counts", "labels"), [(None, "new york\n猫\n"), ([5, 2], "word\tcount\nnew york\t5\n猫\t2\n")]
)
def test_the_projector_gets_a_header_only_over_two_columns(tmp_path, counts, labels):
    Vectors(["new york", "猫"], [[0.5, 1], [2, 3]], counts).save(tmp_path / "a.tsv")
    assert (tmp_path / "a.tsv").read_text() == "0.5\t1.0\n2.0\t3.0\n"
    assert (tmp_path / "a.metadata.tsv").read_text("utf-8") == labels


def test_parquet_is_a_plain_table(tmp_path):
    pandas = pytest.importorskip("pandas")
    Vectors(["a", "b"], np.eye(2), [5, 2]).save(tmp_path / "a.parquet")
    frame = pandas.read_parquet(tmp_path / "a.parquet")
    assert (frame["word"].tolist(), frame["count"].tolist()) == (["a", "b"], [5, 2])
    assert np.array_equal(np.stack(frame["vector"]), np.eye(2))
    assert load_vectors(tmp_path / "a.parquet").counts.tolist() == [5, 2]


def test_an_unknown_suffix_is_refused_before_anything_is_written():
    assert output_format("Wiki.VEC.gz") == "text"
    with pytest.raises(WordvaneError, match=r"one of \.wv, \.bin"):
        output_format("vectors.model")

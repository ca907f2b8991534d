import numpy as np
import pytest

import wordvane
from wordvane import Vectors, load_vectors
from wordvane.vectors.cosine import unit
from wordvane.vectors.subwords.ngrams import HashedNgrams, Subwords


def test_the_axes_are_those_of_the_unit_rows_by_svd(cloud):
    matrix = cloud.matrix * np.linspace(3, 0.2, cloud.dim) + 1
    directions = unit(matrix)
    axes = np.linalg.svd(directions - directions.mean(axis=0), full_matrices=False)[2][:4]
    reduced = Vectors([*cloud.words, "<pad>"], [*matrix, np.zeros(cloud.dim)]).reduced(4)
    assert np.abs(reduced.matrix[:-1]) == pytest.approx(np.abs(matrix @ axes.T), abs=1e-3)
    assert not reduced["<pad>"].any()


def test_vectors_in_a_subspace_keep_their_cosines_and_so_do_unseen_words(cloud):
    basis = np.random.default_rng(1).standard_normal((5, 21), np.float32)
    words, ngrams = cloud.matrix[:, :5] @ basis, cloud.matrix[:50, 5:10] @ basis
    vectors = Vectors.sharing(cloud.words, words, subwords=Subwords(HashedNgrams(3, 4, 50), ngrams))
    for query in "w1", "unseen":
        expected = vectors.similarities(query)
        assert vectors.reduced(5).similarities(query) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("kind", ["wordvane", "text", "glove", "binary", "parquet"])
def test_convert_reduces_any_format(cloud, tmp_path, kind):
    cloud.save(tmp_path / "in", format=kind)
    wordvane.convert(tmp_path / "in", tmp_path / "out.wv", dim=8)
    assert np.array_equal(load_vectors(tmp_path / "out.wv").matrix, cloud.reduced(8).matrix)


@pytest.mark.parametrize("keys", [["a", "b", "web 2.0"], ["route 66", "route 1", "a"]])
def test_convert_still_takes_dim_for_keys_that_end_in_a_number(written, tmp_path, keys):
    source = written("".join(f"{key} 0.5 {row}.5\n" for row, key in enumerate(keys)))
    wordvane.convert(source, tmp_path / "out.wv", dim=2)
    assert list(load_vectors(tmp_path / "out.wv")) == keys

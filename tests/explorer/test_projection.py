import numpy as np
import pytest

from wordvane import Vectors, WordvaneError
from wordvane.explorer.projection import word_map
from wordvane.settings.explorer import MapSettings

pytest.importorskip("sklearn")


def places(vectors, **options):
    return np.array([(x, y) for _, x, y, _ in word_map(vectors, MapSettings(**options)).points])


@pytest.mark.parametrize("projection", ["tsne", "pca"])
def test_groups_of_words_stay_together_and_become_clusters(projection):
    random, groups = np.random.default_rng(0), np.arange(60) % 3
    vectors = Vectors(range(60), np.eye(20)[groups] + random.normal(0, 0.05, (60, 20)))
    points = word_map(vectors, MapSettings(projection=projection, clusters=3)).points
    assert [point.cluster for point in points] == groups.tolist()
    plane = np.array([(point.x, point.y) for point in points])
    distances = np.linalg.norm(plane[:, None] - plane, axis=2)
    assert (groups[distances.argsort(axis=1)[:, :10]] == groups[:, None]).all()
    assert np.abs(plane).max() == 1


def test_a_few_words_keep_their_parallel_steps():
    vectors = Vectors(list("abcd"), [[1, 1, 5], [-1, 1, 5], [1, -1, 5], [-1, -1, 5]])
    a, b, c, d = places(vectors)
    assert b - a == pytest.approx(d - c, abs=1e-3)
    assert np.linalg.norm(b - a) > 1


@pytest.mark.parametrize("projection", ["tsne", "pca"])
@pytest.mark.parametrize("matrix", [[[1, 2]], [[1], [-1]], [[0, 0], [1, 0], [0, 1]], [[1, 1]] * 40])
def test_tiny_and_degenerate_vectors_get_a_finite_map(matrix, projection):
    plane = places(Vectors(range(len(matrix)), matrix), projection=projection)
    assert plane.shape == (len(matrix), 2)
    assert np.isfinite(plane).all()


def test_changed_vectors_get_a_new_map():
    vectors = Vectors(list("abc"), np.eye(3))
    assert (places(vectors)[0] != places(vectors)[1]).any()
    vectors["a"] = vectors["b"]
    assert (places(vectors)[0] == places(vectors)[1]).all()


def test_named_words_exclude_the_other_ways_to_choose():
    with pytest.raises(WordvaneError, match="leave out around"):
        MapSettings(words=["a"], around="b")

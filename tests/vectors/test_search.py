import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wordvane import Vectors, WordvaneError
from wordvane.jit import int8_filter
from wordvane.storage import quantized
from wordvane.storage.keys import KeyTable
from wordvane.vectors.quantization import quantize
from wordvane.vectors.search import brute_force, int8_index, threads


def plain_nearest(matrix, query, k):
    """Rows and cosines by the definition; zero rows are no one's neighbours."""
    matrix = matrix.astype(np.float64)
    rows = np.flatnonzero(matrix.any(axis=1))
    cosines = matrix[rows] @ query / np.linalg.norm(matrix[rows], axis=1) / np.linalg.norm(query)
    order = np.argsort(-cosines.astype(np.float32), kind="stable")[:k]
    return rows[order].tolist(), cosines[order]


def stored_at(bits, matrix):
    vectors = Vectors(range(len(matrix)), matrix)
    return Vectors.sharing(vectors.words, quantize(vectors.matrix, bits)) if bits else vectors


def assert_exact(vectors, queries, k, top=None):
    singly = [vectors.nearest(query, k, top=top) for query in queries]
    assert vectors.nearest_batch(queries, k, top=top) == singly
    for query, found in zip(queries, singly, strict=True):
        rows, cosines = plain_nearest(vectors.matrix[:top], query, k)
        assert [vectors.row(word) for word, _ in found] == rows
        assert [score for _, score in found] == pytest.approx(cosines, abs=1e-6)


def assert_best_products(vectors, terms, signs, k, top=None):
    matrix = vectors.matrix[:top].astype(np.float64)
    rows = np.flatnonzero(matrix.any(axis=1))
    a, b = (each / np.linalg.norm(each, axis=1)[:, None] for each in (terms, matrix[rows]))
    closeness = (1 + a @ b.T) / 2
    scores = closeness[signs > 0].prod(axis=0) / (closeness[signs < 0].prod(axis=0) + 1e-6)
    order = np.argsort(-scores.astype(np.float32), kind="stable")[:k]
    positive, negative = (list(terms[signs == sign]) for sign in (1, -1))
    found = vectors.nearest(positive, k, negative=negative, top=top, method="multiplicative")
    assert [vectors.row(word) for word, _ in found] == rows[order].tolist()
    assert [score for _, score in found] == pytest.approx(scores[order], rel=1e-6)


@pytest.mark.parametrize("bits", [None, 16, 8, 4])
@given(
    count=st.sampled_from([1, 2, 31, 33, 300, 5000]),
    dim=st.sampled_from([1, 2, 5, 16, 37, 100]),
    k=st.sampled_from([1, 3, 40, 2000]),
    kind=st.sampled_from(["plain", "huddled", "repeated", "spiky", "extreme", "gappy"]),
    top=st.sampled_from([None, None, 1, 45]),
    edited=st.booleans(),
)
def test_every_scan_gives_the_exact_answer(either_scan, bits, count, dim, k, kind, top, edited):
    random = np.random.default_rng(count + dim)
    matrix = random.standard_normal((count, dim))
    matrix = {
        "plain": matrix,
        "huddled": 1 + matrix / 100,
        "repeated": matrix[random.integers(count // 5 + 1, size=count)],
        "spiky": matrix**7,
        "extreme": matrix * 10.0 ** random.integers(-40, 37, (count, 1)),
        "gappy": matrix * random.integers(2, size=(count, 1)),
    }[kind]
    vectors = stored_at(bits, matrix)
    view = vectors.edit() if edited and not bits else None
    assert_exact(vectors, random.standard_normal((11, dim)) + (kind == "huddled"), k, top)
    del view


@given(
    count=st.sampled_from([1, 40, 3000]),
    dim=st.sampled_from([3, 37]),
    signs=st.lists(st.sampled_from([1, -1]), min_size=1, max_size=11),
    top=st.sampled_from([None, 35]),
    bits=st.sampled_from([None, None, 16, 8, 4]),
)
def test_every_scan_gives_the_best_products(either_scan, count, dim, signs, top, bits):
    random = np.random.default_rng(count + dim)
    matrix = random.standard_normal((count, dim)) * (np.arange(count) % 7 < 6)[:, None]
    vectors, terms = stored_at(bits, matrix), random.standard_normal((len(signs), dim))
    assert_best_products(vectors, terms, np.array(signs), 5, top)


@pytest.mark.parametrize("bits", [16, 8])
def test_codes_are_exact_among_rows_that_a_first_pass_cannot_tell_apart(either_scan, bits):
    random = np.random.default_rng(0)
    matrix = np.eye(1, 600) + random.standard_normal((300, 600)) / 500
    assert_exact(stored_at(bits, matrix), 1 + random.standard_normal((3, 600)) / 9, 5)


def test_products_are_exact_among_rows_that_float32_cannot_tell_apart(either_scan):
    random = np.random.default_rng(0)
    matrix = 1 + random.standard_normal((3000, 100)) / 3000
    vectors = Vectors(range(len(matrix)), matrix)
    assert_best_products(vectors, matrix[:3], np.array([1, 1, -1]), 5)


@pytest.mark.parametrize("bits", [None, 16, 4])
def test_work_split_over_threads_and_blocks_gives_the_same(either_scan, cloud, bits, monkeypatch):
    cloud = stored_at(bits, cloud.matrix)
    monkeypatch.setattr(quantized, "BLOCK_NUMBERS", 1000)
    monkeypatch.setattr(threads, "THREAD_BYTES", 1)
    monkeypatch.setattr(threads, "_cores", lambda: 5)
    monkeypatch.setattr(int8_index, "QUERY_BYTES", 1)
    monkeypatch.setattr(brute_force, "BLOCK_ROWS", 64)
    monkeypatch.setattr(brute_force, "BLOCK_QUERIES", 7)
    queries = np.random.default_rng(1).standard_normal((30, cloud.dim))
    assert_exact(cloud, queries, 4)
    assert_best_products(cloud, queries[:3], np.array([1, -1, 1]), 200)
    view = cloud.edit()
    assert_exact(cloud, queries, 4)
    del view


@pytest.mark.parametrize("view", [np.s_[:, :9], np.s_[::-1], np.s_[:, ::2]])
def test_a_strided_matrix_is_searched_in_place(either_scan, cloud, view):
    vectors = Vectors.sharing(KeyTable.from_keys(range(len(cloud))), cloud.matrix[view])
    assert_exact(vectors, np.random.default_rng(1).standard_normal((9, vectors.dim)), 5)


def test_a_zero_row_has_similarity_zero_and_is_never_a_neighbour(either_scan):
    vectors = Vectors(["<pad>", "up", "down"], [[0, 0], [0, 1], [0, -1]])
    assert vectors.similarity("up", "<pad>") == 0
    assert vectors.similarities("up").tolist() == [0, 1, -1]
    assert vectors.nearest("up") == [("down", -1)]
    assert vectors.nearest("up", method="multiplicative") == [("down", 0)]
    assert vectors.nearest_batch(["<pad>", "up"]) == [[], [("down", -1)]]


def test_queries_see_a_changed_or_added_vector(either_scan, cloud):
    cloud.nearest("w0")
    cloud["w5"] = 12 * cloud["w0"]
    assert cloud.nearest("w0", 1) == [("w5", pytest.approx(1))]
    cloud["new"] = -cloud["w0"]
    assert cloud.nearest(negative="w0", k=1) == [("new", pytest.approx(1))]


def test_queries_see_edits_through_any_view_however_long_it_is_kept(either_scan, cloud):
    cloud.nearest("w0")
    part = cloud.edit()[100:].T.T
    for row in range(4):
        cloud.nearest_batch(["w0", "w1"])
        part[row] = cloud[f"w{row}"] / 1000
        assert cloud.nearest(f"w{row}", 1) == [(f"w{100 + row}", pytest.approx(1))]
    part[0] = np.nan
    del part
    assert cloud.nearest("w3", 1)[0].word == "w103"
    assert all(np.isfinite(score) for _, score in cloud.nearest("w0", 700))


@pytest.mark.parametrize("columns", [21, 17])
def test_watching_follows_a_matrix_that_someone_else_changes(either_scan, cloud, columns):
    matrix = cloud.matrix.copy()[:, :columns]
    vectors = Vectors.watching(cloud.words, matrix)
    for row in range(6):
        matrix[50 + row] = matrix[row] / 1000
        assert vectors.nearest(f"w{row}", 1) == [(f"w{50 + row}", pytest.approx(1))]


def test_many_threads_get_the_answers_of_one(either_scan, cloud):
    expected = [plain_nearest(cloud.matrix, cloud.matrix[row], 6)[0][1:] for row in range(200)]
    with ThreadPoolExecutor(8) as pool:
        found = pool.map(lambda row: cloud.nearest(f"w{row}", 5), range(200))
        assert [[cloud.row(word) for word, _ in each] for each in found] == expected


@pytest.mark.parametrize(("name", "features"), [("generic", ""), ("haswell", "+avx2,+fma")])
def test_the_kernels_are_right_on_other_processors(name, features):
    if features and not int8_filter.HAS_AVX2:
        pytest.skip("needs AVX2")
    script = f"""
import numpy as np, wordvane
matrix = np.random.default_rng(0).standard_normal((900, 27))
matrix[:450] = np.sign(matrix[:450])  # every code is the largest
vectors = wordvane.Vectors(range(900), matrix)
expected = vectors.nearest_batch(range(7))
product = dict(vectors.analogy(1, 2, 3, method="multiplicative"))
vectors.prepare()
from wordvane.jit import int8_filter
assert (int8_filter.HAS_VNNI, int8_filter.HAS_AVX2) == (False, {bool(features)})
assert vectors._index.int8_index(7, 11, 900)
assert expected == vectors.nearest_batch(range(7)) == [vectors.nearest(row) for row in range(7)]
assert list(product) == list(dict(vectors.analogy(1, 2, 3, method="multiplicative")))
view = vectors.edit()
assert expected == [vectors.nearest(row) for row in range(7)]
from wordvane.vectors.quantization import quantize
stored = wordvane.Vectors.sharing(vectors.words, quantize(vectors.matrix, 4))
expected = stored.nearest_batch(range(7))
stored.prepare()
assert stored._index.int8_index(7, 11, 900)
assert expected == stored.nearest_batch(range(7)) == [stored.nearest(row) for row in range(7)]
"""
    target = {"NUMBA_CPU_NAME": name, "NUMBA_CPU_FEATURES": features}
    subprocess.run([sys.executable, "-c", script], env=os.environ | target, check=True)


def test_a_few_queries_compile_nothing_even_after_training():
    script = """
import sys, numpy as np, wordvane, wordvane.jit.compile
vectors = wordvane.Vectors(range(5000), np.random.default_rng(0).standard_normal((5000, 50)))
[vectors.nearest(row) for row in range(20)]
assert "wordvane.vectors.search.int8_index" not in sys.modules
[vectors.nearest(row) for row in range(1000)]
assert "wordvane.vectors.search.int8_index" in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_approximate_search_finds_nearly_all_and_follows_edits(cloud):
    pytest.importorskip("faiss")
    words = cloud.words[:50]
    exact, rough = cloud.nearest_batch(words), cloud.nearest_batch(words, approximate=True)
    assert sum(len({*one} & {*other}) for one, other in zip(exact, rough, strict=True)) > 480
    cloud["w9"] = cloud["w0"]
    assert cloud.nearest("w0", 1, approximate=True)[0].word == "w9"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks safely")
def test_approximate_search_works_after_a_fork():
    pytest.importorskip("faiss")
    script = """
import multiprocessing, numpy, wordvane
vectors = wordvane.Vectors(range(500), numpy.random.default_rng(0).normal(size=(500, 8)))
def ask():
    return vectors.nearest_batch(range(200), approximate=True)
answers = ask()
with multiprocessing.get_context("fork").Pool(1) as pool:
    assert pool.apply_async(ask).get(30) == answers
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_approximate_search_names_its_extra(cloud, monkeypatch):
    monkeypatch.setitem(sys.modules, "faiss", None)
    with pytest.raises(WordvaneError, match=r"\[approximate\]"):
        cloud.nearest("w0", approximate=True)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks safely")
def test_a_fork_does_not_wait_for_an_index_that_another_thread_is_building():
    script = """
import multiprocessing, threading, numpy
from wordvane.vectors.search.exact import Index
index, started = Index(numpy.eye(2)), threading.Event()
def build(matrix):
    started.set()
    threading.Event().wait()
def ask():
    return index.cached("graph", len)
threading.Thread(target=index.cached, args=("graph", build), daemon=True).start()
started.wait()
with multiprocessing.get_context("fork").Pool(1) as pool:
    assert pool.apply_async(ask).get(30) == 2
"""
    subprocess.run([sys.executable, "-c", script], check=True)

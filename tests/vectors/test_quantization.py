import copy
import dataclasses
import pickle
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import wordvane
from wordvane import Vectors, WordvaneError, load_vectors
from wordvane.storage.container import load_record, save_record
from wordvane.storage.quantized import LEVELS, QuantizedMatrix, first_rows
from wordvane.vectors.cosine import row_dots, unit
from wordvane.vectors.quantization import quantize
from wordvane.vectors.subwords.ngrams import HashedNgrams, Subwords

BITS = (16, 8, 4)
each_bits = pytest.mark.parametrize("bits", BITS)


def plain_rows(stored):
    """The numbers, as docs/file-format.md defines them."""
    width = 4 if stored.bits == 4 else 8
    rows = np.empty(stored.shape)
    for row, column in np.ndindex(stored.shape):
        item = int(stored.panels[row // 32, column // 4, row % 32])
        field = item >> width * (column % 4) & (1 << width) - 1
        code = LEVELS[field] if stored.bits == 4 else field - 128
        residual = stored.residuals[row, column] / 256 if stored.bits == 16 else 0
        rows[row, column] = float(stored.scales[row]) * (code + residual)
    return rows


@pytest.fixture
def small(cloud, tmp_path):
    def saved(bits, vectors=cloud):
        vectors.save(tmp_path / f"{bits}.wv", bits=bits)
        return load_vectors(tmp_path / f"{bits}.wv")

    return saved


@given(
    bits=st.sampled_from(BITS),
    count=st.sampled_from([1, 32, 70]),
    dim=st.sampled_from([1, 4, 7, 18]),
    exponent=st.sampled_from([-30, 0, 37]),
)
def test_each_number_is_rounded_to_its_nearest_code(bits, count, dim, exponent):
    random = np.random.default_rng(count + dim)
    matrix = (random.standard_normal((count, dim)) * 10.0**exponent).astype(np.float32)
    matrix[random.random((count, dim)) < 0.2] = 0
    stored = quantize(matrix, bits)
    rows, scales = plain_rows(stored), stored.scales[:, None].astype(float)
    assert np.array_equal(np.asarray(stored), rows)
    assert not rows[matrix == 0].any()
    assert stored.norms == pytest.approx(np.linalg.norm(rows, axis=1), rel=1e-6)
    if bits == 4:
        least = np.abs((matrix / scales)[..., None] - LEVELS).min(axis=2)
        assert np.abs((matrix - rows) / scales) == pytest.approx(least)
    else:
        assert np.abs((matrix - rows) / scales).max() <= (0.5 if bits == 8 else 1 / 256)


@pytest.mark.parametrize(("bits", "most"), [(16, 1e-9), (8, 5e-5), (4, 0.008)])
def test_the_error_is_what_so_many_bits_should_give(bits, most):
    matrix = np.random.default_rng(0).standard_normal((500, 100), np.float32)
    cosines = row_dots(unit(matrix), unit(np.asarray(quantize(matrix, bits))))
    assert (1 - cosines**2).mean() < most


@each_bits
def test_the_largest_numbers_stay_finite(bits):
    most = np.finfo(np.float32).max
    matrix = np.random.default_rng(0).uniform(-1, 1, (200, 5)).astype(np.float32) * most
    assert np.isfinite(np.asarray(quantize(matrix, bits))).all()


@each_bits
def test_it_is_indexed_and_multiplied_as_an_array_is(cloud, bits):
    stored = quantize(cloud.matrix, bits)
    whole, grid = np.asarray(stored), np.array([[3, 699], [-1, 40]])
    for ids in 5, -2, np.int64(33), [], [9, 2], grid, *np.s_[30:70, 5:5, 690:, ::97, 50:40]:
        assert np.array_equal(stored[ids], whole[ids])
    assert np.array_equal(np.asarray(first_rows(stored, 45)), whole[:45])
    assert np.array_equal(np.asarray(stored.subset(grid.ravel())), whole[grid.ravel()])
    for other in whole[0], whole[:3].T:
        assert stored @ other == pytest.approx(whole @ other, abs=1e-3)
    with pytest.raises(IndexError):
        stored[700]


@each_bits
def test_every_query_and_export_works_without_expanding_the_matrix(
    either_scan, small, bits, tmp_path, monkeypatch
):
    stored = small(bits)
    plain, few = Vectors(stored.words, np.asarray(stored.storage)), ["w1", "w40", "w333", "w699"]
    (questions := tmp_path / "questions.txt").write_text(
        "".join(f"w1 w2 w{c} {plain.analogy('w1', 'w2', f'w{c}')[c % 2].word}\n" for c in (3, 4, 5))
    )
    (pairs := tmp_path / "pairs.txt").write_text("w1 w2 3.5\nw4 w90 1.5\nw7 w600 2.0\n")
    monkeypatch.setattr(QuantizedMatrix, "__array__", lambda *_, **__: pytest.fail("expanded"))

    def exported(vectors, suffix):
        vectors.save(path := tmp_path / f"out{suffix}")
        return path.read_bytes()

    exact = [
        lambda v: (v["w3"].tolist(), v[few].tolist(), v.subset(few)[few].tolist()),
        lambda v: (v.nearest("w3"), v.nearest("w3", top=50), v.nearest("w3", among=few)),
        lambda v: (v.nearest_batch(few), v.nearest("w3", 2000), v.nearest("w3", top=9)),
        lambda v: [v.analogy(*few[:3], method=each) for each in ("additive", "multiplicative")],
        lambda v: (v.similarity("w1", "w2"), v.odd_one_out(few), v.classes(4, top=90).tolist()),
        lambda v: v.sentence_vectors(["w1 w2 x", few], weighting="sif").matrix.tolist(),
        lambda v: v.to_embedding().matrix.tolist(),
        lambda v: [wordvane.evaluate(v, each, top=650) for each in (questions, pairs)],
        lambda v: wordvane.compare(v, plain, top=300),
        lambda v: [exported(v, suffix) for suffix in (".vec", ".bin", ".parquet", ".tsv")],
        lambda v: copy.copy(v).nearest("w3"),
    ]
    for ask in exact:
        assert ask(stored) == ask(plain)
    close = [
        lambda v: v.similarities("w3"),
        lambda v: v.reduced(5).matrix,
        lambda v: wordvane.align(v, plain).matrix,
    ]
    for ask in close:
        assert ask(stored) == pytest.approx(ask(plain), abs=1e-4)


def test_approximate_search_and_gensim_take_quantised_vectors(small):
    pytest.importorskip("faiss")
    stored = small(4)
    assert stored.nearest("w3", 3, approximate=True) == stored.nearest("w3", 3)
    pytest.importorskip("gensim")
    assert np.array_equal(stored.to_gensim().vectors, stored.matrix)


@each_bits
def test_the_file_shrinks_with_the_bits_and_its_ngrams_too(small, bits, tmp_path):
    random = np.random.default_rng(0)
    words, ngrams = random.standard_normal((2, 640, 200), np.float32)
    keys = Vectors(map(str, range(640)), words).words
    vectors = Vectors.sharing(keys, words, subwords=Subwords(HashedNgrams(3, 4, 640), ngrams))
    stored = small(bits, vectors)
    assert (stored.bits, stored.subwords.matrix.bits, stored.describe()["bits"]) == (bits,) * 3
    assert (tmp_path / f"{bits}.wv").stat().st_size < 1280 * (200 * bits / 8 + 12) + 20_000  # keys
    assert unit(stored["unseen"]) @ unit(vectors["unseen"]) > 0.99


def test_saving_again_keeps_the_codes_unless_fewer_bits_are_asked_for(small, tmp_path):
    stored = small(8)
    for bits, kept in (None, 8), (16, 8), (4, 4):
        stored.save(tmp_path / "again.wv", bits=bits)
        again = load_vectors(tmp_path / "again.wv", limit=100)
        assert (again.bits, np.array_equal(again.matrix, stored.matrix[:100])) == (kept, kept == 8)
    assert pickle.loads(pickle.dumps(stored)).nearest("w1") == stored.nearest("w1")


def test_a_change_turns_the_vectors_into_float32(either_scan, small):
    stored = small(8)
    before = stored.matrix.copy()
    stored.nearest("w0")
    stored["w5"] = stored["w0"]
    assert (stored.bits, stored.nearest("w0", 1)[0].word) == (32, "w5")
    assert np.array_equal(stored.matrix[6:], before[6:])
    assert np.array_equal(small(8).extended(["new"], before[:1]).matrix[:-1], before)


def test_arrays_that_do_not_fit_together_are_a_damaged_file(small, tmp_path):
    small(8)
    record = load_record(tmp_path / "8.wv")
    part = dataclasses.replace(record.parts["matrix"], values={"bits": 8, "dim": 300})
    save_record(
        tmp_path / "x.wv", dataclasses.replace(record, parts=record.parts | {"matrix": part})
    )
    with pytest.raises(WordvaneError, match="damaged"):
        load_vectors(tmp_path / "x.wv")


def test_one_query_loads_no_numba(small, tmp_path):
    small(4)
    script = "import sys, wordvane; wordvane.load(sys.argv[1]).nearest('w1'); "
    script += "assert 'numba' not in sys.modules"
    subprocess.run([sys.executable, "-c", script, tmp_path / "4.wv"], check=True)


@pytest.mark.parametrize(
    ("name", "bits", "message"), [("a.wv", 5, "16, 8 or 4"), ("a.vec", 8, "only a .wv file")]
)
def test_bits_that_cannot_be_stored_are_an_error(cloud, tmp_path, name, bits, message):
    with pytest.raises(WordvaneError, match=message):
        cloud.save(tmp_path / name, bits=bits)

import os
import pickle
import threading

import numpy as np
import pytest
from programs import SMALL, run_python, topic_text

import wordvane
from wordvane.storage.container import Record, save_record

TEXT = topic_text(200)
# In a process of its own, so that a crash is a failure of this test alone.
USE_DAMAGED_COPIES = """
import json, sys
from pathlib import Path
import numpy as np
import wordvane

path, random = Path(sys.argv[1]), np.random.default_rng(0)
whole = path.read_bytes()
start = 8 + int.from_bytes(whole[:8], "little")
entries = json.loads(whole[8:start])
del entries["__metadata__"]
for name, entry in entries.items():
    first, last = (start + offset for offset in entry["data_offsets"])
    for _ in range(25 * (last > first)):
        damaged = bytearray(whole)
        damaged[random.integers(first, last)] ^= int(random.integers(1, 256))
        path.unlink()
        path.write_bytes(damaged)
        for use in (
            lambda model: model.vectors.nearest("a1", 50),
            lambda model: model.predict_context("a1", None),
            lambda model: model.huffman_path("b2", "a1"),
        ):
            try:
                use(wordvane.load(path))
            except wordvane.WordvaneError:
                pass
        for use in (
            lambda model: model.update([["a1", "new"]]),
            lambda model: model.save(path.with_name("copy.wv")),
        ):
            try:
                use(wordvane.load(path))
                print(name, "went unnoticed")
            except wordvane.WordvaneError as error:
                assert "damaged" in str(error), error
"""


@pytest.fixture(scope="module")
def model():
    return wordvane.train(TEXT, **SMALL | {"loss": "hierarchical", "validation": TEXT[:20]})


@pytest.fixture
def path(model, tmp_path):
    model.save(tmp_path / "model.wv")
    return tmp_path / "model.wv"


def test_a_loaded_or_pickled_model_is_the_one_that_was_saved(model, path):
    for copy in wordvane.load(path, verify=True), pickle.loads(pickle.dumps(wordvane.load(path))):
        assert copy.describe() == model.describe()
        assert np.array_equal(copy.vectors.matrix, model.vectors.matrix)
        assert copy.vectors.nearest("a1") == model.vectors.nearest("a1")
        assert dict(copy.predict_context("a1")) == pytest.approx(dict(model.predict_context("a1")))


def test_saving_again_gives_the_same_bytes(path):
    before = path.read_bytes()
    wordvane.load(path).save(path)
    assert path.read_bytes() == before


@pytest.mark.parametrize("name", ["a.bin", "a.vec", "a.txt.gz"])
def test_another_suffix_writes_the_vectors(model, tmp_path, name):
    model.save(tmp_path / name)
    vectors = wordvane.load(tmp_path / name)
    assert list(vectors.words) == list(model.vectors.words)
    assert vectors.matrix == pytest.approx(model.vectors.matrix, abs=1e-5)


def test_an_option_does_not_cost_a_saved_model_its_network(model, tmp_path):
    model.save(tmp_path / "a.wv", threads=1)
    assert isinstance(wordvane.load(tmp_path / "a.wv"), wordvane.Model)


def test_derived_vectors_leave_the_network_as_it_was_trained():
    plain = wordvane.train(TEXT, **SMALL)
    derived = wordvane.train(TEXT, **SMALL | {"add_output_vectors": True, "center": True})
    assert derived.predict_context("a1") == plain.predict_context("a1")
    assert np.array_equal(derived.input_vectors, plain.vectors.matrix)
    assert not np.allclose(derived.vectors.matrix, plain.vectors.matrix, atol=1e-3)


def test_editing_the_vectors_leaves_the_network_alone(path):
    model = wordvane.load(path)
    before = model.predict_context("a1")
    model.vectors["a1"] = model.vectors["yak"] = np.ones(16)
    model.save(path)
    model = wordvane.load(path)
    assert model.vectors.nearest("a1")[0].word == "yak"
    assert model.predict_context("a1") == before
    with pytest.raises(wordvane.WordvaneError, match="the network does not know it"):
        model.predict_context("yak")


def test_a_truncated_model_is_a_clear_error(path):
    whole = path.read_bytes()
    for length in [*range(0, 100, 7), *range(100, len(whole), 211), len(whole) - 1]:
        path.write_bytes(whole[:length])
        with pytest.raises(wordvane.WordvaneError, match=r"model\.wv"):
            wordvane.load(path)


def test_a_damaged_array_never_crashes_and_is_never_passed_on(path):
    assert run_python(USE_DAMAGED_COPIES, path) == ""


@pytest.mark.parametrize("child", [0, 1 << 30, -(1 << 30), -1])
def test_a_broken_tree_is_refused_even_with_good_checksums(model, path, child):
    record = model.to_record()
    tree = record.arrays["tree"].copy()
    tree[0, 0] = child
    save_record(
        path, Record(record.kind, record.values, record.arrays | {"tree": tree}, record.parts)
    )
    with pytest.raises(wordvane.WordvaneError, match="tree is broken"):
        wordvane.load(path)


def test_an_unknown_kind_of_file_asks_for_a_newer_version(path):
    save_record(path, Record("transformer"))
    with pytest.raises(wordvane.WordvaneError, match="newer wordvane"):
        wordvane.load(path)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_model_loads_from_a_pipe(tmp_path):
    wordvane.Vectors(["a", "b"], [[1, 2], [3, 4]]).save(tmp_path / "v.wv")
    os.mkfifo(pipe := tmp_path / "pipe")
    content = (tmp_path / "v.wv").read_bytes()
    threading.Thread(target=pipe.write_bytes, args=[content], daemon=True).start()
    assert wordvane.load(pipe)["b"].tolist() == [3, 4]


@pytest.mark.parametrize(
    "use",
    [
        "pass",
        "wordvane.load(path).vectors.nearest('a1')",
        "wordvane.load_vectors(path).analogy('a1', 'a2', 'b1')",
        "assert run(['--help']) == run(['train', '--help']) == 0",
        "assert run(['nearest', path, 'a1']) == run(['info', path]) == 0",
    ],
)
def test_a_quick_question_never_imports_numba(path, use):
    start = "import sys, wordvane; from wordvane.cli.main import run; path = sys.argv[1]"
    assert run_python(f"{start}; {use}; print('numba' in sys.modules)", path).endswith("False\n")

import os
import tempfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from programs import start_python

from wordvane import WordvaneError
from wordvane.storage import container
from wordvane.storage.container import DTYPES, Record, load_record, save_record

ARRAYS = arrays.arrays(
    st.sampled_from(list(DTYPES.values())), arrays.array_shapes(min_dims=0, min_side=0)
)
MATRIX = np.arange(24, dtype=np.float32).reshape(4, 6)
RECORD = Record(
    "sample",
    {"name": "雪橇", "sizes": [1, 2.5, None]},
    {"bytes": np.arange(3, dtype=np.uint8), "columns": MATRIX[:, :5]},
    {"part": Record("inner", arrays={"counts": np.array([7, 1 << 40])})},
)


@pytest.fixture
def path(tmp_path):
    save_record(tmp_path / "a.wv", RECORD)
    return tmp_path / "a.wv"


@given(st.lists(ARRAYS, max_size=4))
def test_any_arrays_come_back_aligned_and_read_only(tmp_path_factory, originals):
    path = tmp_path_factory.mktemp("record") / "a.wv"
    save_record(path, Record("sample", arrays={str(at): a.T for at, a in enumerate(originals)}))
    loaded = load_record(path, verify=True).arrays.values()
    for array, original in zip(loaded, originals, strict=True):
        np.testing.assert_array_equal(array, original.T, strict=True)
        assert array.flags.aligned
        assert not array.flags.writeable


def test_values_and_parts_come_back(path):
    record = load_record(path)
    assert (record.kind, record.values) == (RECORD.kind, RECORD.values)
    assert record.parts["part"].arrays["counts"].tolist() == [7, 1 << 40]


def test_a_shared_array_is_written_once(tmp_path):
    arrays = {"large": np.zeros(100_000, np.uint8)}
    save_record(tmp_path / "a.wv", Record("a", {}, arrays, {"part": Record("b", {}, arrays)}))
    assert (tmp_path / "a.wv").stat().st_size < 101_000


def test_safetensors_opens_our_file(path):
    tensors = pytest.importorskip("safetensors.numpy").load_file(path)
    assert tensors.keys() == {"bytes", "columns", "part.counts"}
    assert np.array_equal(tensors["columns"], MATRIX[:, :5])


def test_a_file_of_any_other_length_is_refused(path):
    whole = path.read_bytes()
    for content in [*(whole[:length] for length in range(len(whole))), whole + b"\0"]:
        path.write_bytes(content)
        with pytest.raises(WordvaneError, match=r"a\.wv: (the file is cut off|not a wordvane)"):
            load_record(path)


def test_verifying_finds_any_altered_byte(path):
    whole = path.read_bytes()
    for at in range(len(whole)):
        path.unlink()
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
        with pytest.raises(WordvaneError, match=r"a\.wv"):
            load_record(path, verify=True)


def test_opening_reads_no_array_until_it_is_asked_to_verify(path):
    path.write_bytes(path.read_bytes()[:-1] + b"\xff")
    record = load_record(path, verify=False)
    with pytest.raises(WordvaneError, match="bytes fails its checksum"):
        container.require_intact(record)


def test_a_later_format_asks_for_a_newer_version(path, monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(container, "FORMAT_VERSION", container.FORMAT_VERSION + 1)
        save_record(path, RECORD)
    with pytest.raises(WordvaneError, match="needs a newer wordvane"):
        load_record(path)


@pytest.mark.skipif(os.name != "posix", reason="Windows refuses to replace a mapped file")
def test_overwriting_a_mapped_file_does_not_disturb_its_reader(path):
    reader = """
import os, sys, time
from wordvane.storage.container import load_record
ones = load_record(sys.argv[1]).arrays["ones"]
print("mapped", flush=True)
while os.path.getsize(sys.argv[1]) > ones.nbytes:
    time.sleep(0.01)
print(int(ones.sum()))
"""
    save_record(path, Record("large", arrays={"ones": np.ones(1 << 20)}))
    with start_python("-c", reader, path) as process:
        assert process.stdout.readline() == "mapped\n"
        save_record(path, RECORD)
        assert process.stdout.read() == f"{1 << 20}\n"
    assert process.returncode == 0


@pytest.mark.parametrize("view", [lambda array: array, lambda array: array[1:].T[::2]])
def test_any_view_of_a_damaged_file_is_not_saved_again(path, tmp_path, view):
    path.write_bytes(path.read_bytes()[:-1] + b"\xff")
    part = Record(
        "inner", arrays={"sound": view(load_record(path, verify=False).arrays["columns"])}
    )
    with pytest.raises(WordvaneError, match=r"a\.wv.*bytes fails its checksum"):
        save_record(tmp_path / "b.wv", Record("outer", parts={"part": part}))
    assert list(tmp_path.iterdir()) == [path]


def test_a_record_is_mapped_from_a_file_that_has_no_name():
    with tempfile.TemporaryFile() as file:
        container.write_record(file, RECORD)
        file.seek(0)
        record = load_record(file)
    assert np.array_equal(record.arrays["columns"], MATRIX[:, :5])

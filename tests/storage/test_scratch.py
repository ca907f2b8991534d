import os
import sys

import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from programs import run_python
from reference_ngrams import spare_bytes, tiny_limits

import wordvane
from wordvane import WordvaneError
from wordvane.settings.memory import parse_size
from wordvane.storage.mapping import mapping_behind, release_pages
from wordvane.storage.scratch import Scratch, limit_memory

needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="looks at Linux's own accounts")

TRAIN_WITHOUT_ROOM = """
import resource, sys
from wordvane.cli.main import run
sys.dont_write_bytecode = True  # the limit would cut a cached module short
resource.setrlimit(resource.RLIMIT_FSIZE, (2_000_000, 2_000_000))
sys.stderr = sys.stdout
print(run(sys.argv[1:]))
"""


def open_files_in(folder):
    links = (f"/proc/self/fd/{name}" for name in os.listdir("/proc/self/fd"))  # noqa: PTH208
    return [link for link in links if os.path.realpath(link).startswith(str(folder))]


@pytest.mark.parametrize(
    ("size", "expected"),
    [
        ("500M", 5e8),
        (" 1.5 gb", 1.5e9),
        ("4GiB", 2**32),
        ("1t", 1e12),
        (12_345, 12_345),
        (2e9, 2e9),
    ],
)
def test_sizes_are_read_as_people_write_them(size, expected):
    assert parse_size(size) == expected


@pytest.mark.parametrize("size", ["", "80%", "-1G", "1,5G", True, float("nan")])
def test_what_is_no_size_is_refused(size):
    with pytest.raises(WordvaneError, match="such as 500M"), limit_memory(size):
        pass


@given(st.lists(st.sets(st.integers(0, 40)), max_size=4), tiny_limits)
def test_a_spool_holds_the_same_in_memory_and_in_a_file(blocks, limit):
    expected = np.zeros(200, np.int32)
    with spare_bytes(limit), Scratch(1, 200) as scratch:
        spool = scratch.spool(200, np.int32)
        for number, offsets in enumerate(blocks):
            places = 41 * number + np.array(sorted(offsets), int)
            expected[places] = places + 1
            spool.put(places, places + 1)
        spool.pad(200)
        assert [*spool.take(150), *spool.take(50)] == expected.tolist()
        runs = spool.gather(np.array([90, 3]), np.array([20, 7]))
        assert runs.tolist() == [*expected[90:110], *expected[3:10]]
        whole = spool.array()
    assert whole.tolist() == expected.tolist()


def test_spools_take_memory_until_it_is_used_up_and_give_it_back():
    def filled(scratch):
        spool = scratch.spool(1000, np.int32)
        spool.pad(1000)
        return spool.array()

    with spare_bytes(9000):
        held = filled(Scratch(1, 1000))
        assert mapping_behind(held) is None
        assert mapping_behind(filled(Scratch(1, 1000))) is not None
        del held
        assert mapping_behind(filled(Scratch(1, 1000))) is None


@needs_linux
def test_files_go_to_the_named_folder_without_a_name_and_ctrl_c_closes_them(tmp_path):
    with pytest.raises(KeyboardInterrupt), spare_bytes(1, tmp_path), Scratch(1, 9) as scratch:  # noqa: PT012
        spool = scratch.spool(9, np.int32)
        spool.pad(9)
        assert len(open_files_in(tmp_path)) == 1
        assert not list(tmp_path.iterdir())
        raise KeyboardInterrupt
    assert not open_files_in(tmp_path)


@needs_linux
def test_a_full_disk_is_one_error_and_leaves_only_the_old_model(tmp_path):
    words = np.random.default_rng(0).integers(500, size=(20_000, 12))
    np.savetxt(tmp_path / "text.txt", words, "w%d")
    wordvane.train_lm(["a b"]).save(output := tmp_path / "model.wv")
    before, options = output.read_bytes(), ("--memory", "223M", "--temporary-folder", tmp_path)
    said = run_python(
        TRAIN_WITHOUT_ROOM, "lm", "train", tmp_path / "text.txt", "-o", output, *options
    )
    assert f"{tmp_path}: cannot hold the temporary files" in said
    assert said.split()[-1] != "0"
    assert {path.name for path in tmp_path.iterdir()} == {"text.txt", "model.wv"}
    assert output.read_bytes() == before


@needs_linux
def test_released_pages_leave_the_resident_memory_and_private_changes_stay(tmp_path):
    np.save(tmp_path / "ones.npy", np.ones(1 << 22))
    shared, private = (np.load(tmp_path / "ones.npy", mmap_mode=mode) for mode in "rc")
    private[0] = 2
    assert shared.sum() == 1 << 22
    before = psutil.Process().memory_info().rss
    release_pages(shared)
    release_pages(private)
    assert psutil.Process().memory_info().rss < before - shared.nbytes / 2
    assert (shared[0], private[0]) == (1, 2)

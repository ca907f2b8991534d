"""These files have no checksums, and kernels no bounds checks."""

import io
import re

import pytest
from kenlm_samples import FOLDER, STORED
from programs import run_python

import wordvane
from wordvane import WordvaneError


def content(name):
    return (FOLDER / f"{name}.klm").read_bytes()


def test_no_damage_crashes_hangs_or_gives_another_error():
    """In a process of its own, since a fault would end it."""
    code = "import sys; sys.path.insert(0, sys.argv[1]); import kenlm_fuzz; kenlm_fuzz.main(0, 600)"
    refused, answered = map(int, run_python(code, FOLDER.parents[2]).split())
    assert min(refused, answered) > 100


@pytest.mark.parametrize("name", STORED)
def test_a_file_that_is_cut_off_anywhere_is_refused(name):
    whole = content(name)
    for length in [*range(20, 200, 9), *range(200, len(whole), 97), len(whole) - 1]:
        with pytest.raises(WordvaneError, match="cut off"):
            wordvane.load(io.BytesIO(whole[:length]), verify=False)


@pytest.mark.parametrize("name", STORED)
@pytest.mark.parametrize("filler", [b"\0", b"\xff"])
def test_a_hole_such_as_an_unfinished_download_leaves_is_refused(name, filler):
    whole = content(name)
    end = len(whole) - 70
    with pytest.raises(WordvaneError, match="damaged"):
        wordvane.load(io.BytesIO(whole[: end - 200] + filler * 200 + whole[end:]))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b"format version 5\n", b"incomplete\n\0\0\0\0\0\0", "did not finish"),
        (b"version 5", b"version 4", "format version 5"),
        (b"\0\0\x80\x3f", b"\x3f\x80\0\0", "big-endian"),
        (b"efg\0", b"efh\0", "do not match their hashes"),
    ],
)
def test_the_error_names_the_file_and_the_cause(old, new, message, tmp_path):
    (path := tmp_path / "lm.bin").write_bytes(content("trie_3").replace(old, new, 1))
    with pytest.raises(WordvaneError, match=f"^{re.escape(str(path))}: .*{message}.*$"):
        wordvane.load(path)

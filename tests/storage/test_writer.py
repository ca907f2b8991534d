import contextlib
import errno
import gzip
import io
import os
import time

import numpy as np
import pytest
from programs import run_python, start_python

from wordvane import Vectors, WordvaneError
from wordvane.compat.gensim import KeyedVectors
from wordvane.storage.container import Record, load_record, save_record
from wordvane.storage.files import format_suffix
from wordvane.storage.overwriting import check_output
from wordvane.storage.reader import open_input
from wordvane.storage.writer import open_output, remove_unfinished

needs_posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")

SAVE_FOREVER = """
import itertools, sys
import numpy as np
from wordvane.storage.container import Record, save_record
for turn in itertools.count():
    save_record(sys.argv[1], Record("turn", {"turn": turn}, {"rows": np.full(1 << 19, turn)}))
    print(flush=True)
"""
SAVE_WITHOUT_ROOM = """
import resource, sys
import numpy as np
import wordvane
vectors = wordvane.Vectors(range(1000), np.random.default_rng(0).random((1000, 50)))
sys.dont_write_bytecode = True  # the limit would cut a cached module short
resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
for path in sys.argv[1:]:
    try:
        vectors.save(path)
    except wordvane.WordvaneError as error:
        print(error)
"""


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_kill_at_any_moment_of_saving_leaves_a_whole_file(tmp_path):
    for delay in np.random.default_rng(0).uniform(0, 0.03, 10):
        with start_python("-c", SAVE_FOREVER, tmp_path / "a.wv") as process:
            assert process.stdout.readline()
            time.sleep(delay)
            process.kill()
        record = load_record(tmp_path / "a.wv", verify=True)
        assert (record.arrays["rows"] == record.values["turn"]).all()
    with open_output(tmp_path / "b.wv"):  # another file's unfinished copy is not a leftover
        remove_unfinished(tmp_path / "a.wv")
    assert contents(tmp_path).keys() == {"a.wv", "b.wv"}


@pytest.mark.skipif(not hasattr(os, "O_TMPFILE"), reason="needs Linux's unnamed files")
@pytest.mark.parametrize("can_link", [True, False])
def test_an_unfinished_file_has_no_name_for_a_kill_to_leave(tmp_path, monkeypatch, can_link):
    def refuse(*_, **__):
        raise OSError(errno.EPERM, "Operation not permitted")

    try:
        os.close(os.open(tmp_path, os.O_TMPFILE | os.O_RDWR))
    except OSError:
        pytest.skip("this file system has no unnamed files")
    monkeypatch.setattr(*(("shutil.copy", None) if can_link else ("os.link", refuse)))
    with open_output(tmp_path / "a.txt") as file:
        file.write(b"whole")
        assert contents(tmp_path) == {}
    assert contents(tmp_path) == {"a.txt": b"whole"}


@needs_posix
def test_running_out_of_room_midway_leaves_the_previous_file(tmp_path):
    names = ["a.wv", "a.bin", "a.bin.gz"]
    for name in names:
        (tmp_path / name).write_bytes(b"previous")
    said = run_python(SAVE_WITHOUT_ROOM, *(tmp_path / name for name in names))
    assert said.count("cannot be written") == len(names)
    assert contents(tmp_path) == dict.fromkeys(names, b"previous")


def test_a_disk_that_proves_full_at_the_flush_leaves_the_previous_file(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / "a.wv").write_bytes(b"previous")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(WordvaneError, match=r"a\.wv: cannot be written: No space left"):
        save_record(tmp_path / "a.wv", Record("empty"))
    assert contents(tmp_path) == {"a.wv": b"previous"}


def test_ctrl_c_while_writing_leaves_nothing_behind(tmp_path):
    with pytest.raises(KeyboardInterrupt), open_output(tmp_path / "a.txt"):
        raise KeyboardInterrupt
    assert contents(tmp_path) == {}


@needs_posix
def test_replacing_a_file_keeps_its_links_and_permissions(tmp_path):
    (tmp_path / "private").touch(0o600)
    (tmp_path / "link").symlink_to("private")
    with open_output(tmp_path / "link") as file:
        file.write(b"new")
    assert (tmp_path / "private").read_bytes() == b"new"
    assert (tmp_path / "private").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("suffix", ["", ".gz", ".bz2", ".xz", ".zst"])
def test_the_suffix_chooses_the_compression(tmp_path, suffix):
    path = tmp_path / f"a.VEC{suffix}"
    with open_output(path) as file:
        file.write(b"text " * 1000)
    with open_input(path) as file:
        assert file.read() == b"text " * 1000
    assert (path.stat().st_size < 200) == bool(suffix)
    assert format_suffix(path) == ".vec"


@pytest.mark.parametrize("content", [None, gzip.compress(b"text" * 99)[:-9]])
def test_a_file_that_cannot_be_read_is_named(tmp_path, content):
    if content:
        (tmp_path / "a.gz").write_bytes(content)
    with (
        pytest.raises(WordvaneError, match=r"a\.gz: cannot be read"),
        open_input(tmp_path / "a.gz") as file,
    ):
        file.read()


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("absent/a.wv", "folder does not exist"),
        (".", "cannot be written"),
        ("text", "an input too"),
    ],
)
def test_an_impossible_output_is_found_beforehand(tmp_path, name, message):
    (tmp_path / "text").write_bytes(b"text")
    check_output(tmp_path / "a.wv")
    with pytest.raises(WordvaneError, match=message):
        check_output(tmp_path / name, tmp_path / "text")
    assert contents(tmp_path) == {"text": b"text"}


def test_the_new_file_is_kept_if_the_old_one_is_in_use(tmp_path, monkeypatch):
    def as_on_windows(source, target):
        if target.exists():
            raise PermissionError(errno.EACCES, "Access is denied")
        return source.rename(target)

    (tmp_path / "a.wv").write_bytes(b"previous")
    monkeypatch.setattr(type(tmp_path), "replace", as_on_windows)
    with (
        (tmp_path / "a.wv").open("rb"),
        pytest.raises(WordvaneError, match="in use") as error,
        open_output(tmp_path / "a.wv") as file,
    ):
        file.write(b"new")
    kept = os.path.basename(str(error.value))  # noqa: PTH119
    assert contents(tmp_path) == {"a.wv": b"previous", kept: b"new"}


@pytest.fixture
def bucket(monkeypatch, tmp_path):
    """Stands in for smart_open's transports, so that nothing is sent anywhere."""
    objects = {}

    @contextlib.contextmanager
    def opened(url, mode, compression, transport_params):
        if "denied" in url:
            raise PermissionError(f"no access to {url}")
        yield (file := io.BytesIO())
        objects[url] = file.getvalue()

    monkeypatch.setattr("smart_open.open", opened)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    return objects


def test_only_a_whole_file_is_uploaded(bucket, tmp_path):
    with open_output("mock://models/a.txt.gz") as file:
        file.write(b"whole")
    with contextlib.suppress(ZeroDivisionError), open_output("mock://models/a.txt.gz") as file:
        file.write(b"half")
        raise ZeroDivisionError
    assert gzip.decompress(bucket["mock://models/a.txt.gz"]) == b"whole"
    assert not list(tmp_path.iterdir())


def test_a_file_that_cannot_be_uploaded_is_kept(bucket, tmp_path):
    url = "mock://me:secret@denied/a.wv"
    with pytest.raises(WordvaneError) as caught, open_output(url) as file:
        file.write(b"hours of work")
    (kept,) = tmp_path.iterdir()
    assert kept.read_bytes() == b"hours of work"
    assert str(kept) in str(caught.value)
    assert "secret" not in str(caught.value)


def test_the_adapter_saves_to_a_url(bucket):
    table = KeyedVectors(2)
    table["a"] = [0.5, 1.5]
    table.save("mock://models/a.kv")
    table.save_word2vec_format("mock://models/a.vec")
    assert bucket["mock://models/a.vec"] == b"1 2\na 0.5 1.5\n"
    assert KeyedVectors.load(io.BytesIO(bucket["mock://models/a.kv"]))["a"].tolist() == [0.5, 1.5]
    with pytest.raises(WordvaneError, match="give a local file"):
        table.save_word2vec_format("mock://models/a.vec", append=True)


def test_saving_to_a_url_logs_no_password_and_sends_the_projectors_labels_too(bucket, caplog):
    caplog.set_level("INFO")
    Vectors([7, 8], np.eye(2)).save("mock://me:secret@models/v1.0/a.tsv?token=secret.b")
    assert bucket["mock://me:secret@models/v1.0/a.metadata.tsv?token=secret.b"] == b"7\n8\n"
    assert "integer keys" in caplog.text
    assert "secret" not in caplog.text

import bz2
import functools
import gzip
import http.server
import io
import logging
import lzma
import shutil
import tarfile
import tempfile
import threading
import zipfile
from pathlib import Path

import numpy as np
import pyarrow
import pyarrow.parquet
import pytest

import wordvane
from wordvane import WordvaneError
from wordvane.errors import without_credentials
from wordvane.storage import reader

TEXT = b"red fox\nblue hen\n"
VECTORS = b"2 2\nred 0.5 1\nfox 1 0.5\n"
ARPA = b"\\data\\\nngram 1=3\n\n\\1-grams:\n-99 <s>\n-0.1 </s>\n-0.2 a\n\n\\end\\\n"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, content):
    Path(name).write_bytes(content)
    return name


def zipped(**members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def tarred(**members):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        for name, content in members.items():
            (member := tarfile.TarInfo(f"./{name}")).size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def long_window(content):
    """One raw block in a frame that declares a window of 2 GiB, as `zstd --long=31` does."""
    return b"\x28\xb5\x2f\xfd\x00\xa8" + (len(content) << 3 | 1).to_bytes(3, "little") + content


def spooled(content):
    file = tempfile.SpooledTemporaryFile()  # noqa: SIM115
    file.write(content)
    file.seek(0)
    return file


def saved_vectors():
    wordvane.Vectors(["red", "fox"], np.eye(2)).save("saved.wv")
    return Path("saved.wv").read_bytes()


@pytest.mark.parametrize(
    "pack",
    [
        bytes,
        gzip.compress,
        bz2.compress,
        lzma.compress,
        long_window,
        lambda content: zipped(inner=content),
        lambda content: zipped(inner=gzip.compress(content)),
        lambda content: tarred(inner=content),
        lambda content: gzip.compress(tarred(inner=content)),
    ],
)
@pytest.mark.parametrize("give", [functools.partial(write, "file.gz"), io.BytesIO, spooled])
def test_every_kind_of_file_opens_however_it_is_packed_and_given(pack, give):
    assert list(wordvane.prepare(give(pack(TEXT)))) == [["red", "fox"], ["blue", "hen"]]
    for content in VECTORS, saved_vectors():
        for load in wordvane.load, wordvane.load_vectors:
            assert list(load(give(pack(content))).words) == ["red", "fox"]
    assert wordvane.load(give(pack(ARPA))).score("a").log10_probability == pytest.approx(-0.3)


def test_files_opened_as_text_are_read_and_left_open():
    assert len(wordvane.load_vectors(file := io.StringIO(VECTORS.decode()))) == 2
    assert not file.closed
    assert wordvane.prepare([io.StringIO("长城 a\n" * 30_000), io.BytesIO(TEXT)]).tokens == 60_004


@pytest.mark.parametrize("pack", [zipped, tarred])
def test_an_archive_must_hold_one_candidate(pack):
    assert len(wordvane.load_vectors(write("a", pack(README=TEXT, lm=ARPA, v=VECTORS)))) == 2
    with pytest.raises(WordvaneError, match=r"holds 2 files .*\(v, w\)"):
        wordvane.load(write("a", pack(v=VECTORS, w=VECTORS)))


@pytest.mark.parametrize("length", [700, 1024, 1100])
def test_a_tar_that_is_cut_off_is_refused(length):
    with pytest.raises(WordvaneError, match="cut off"):
        wordvane.prepare(write("a.tar", tarred(a=TEXT * 20, b=TEXT)[:length]))


def test_a_parquet_folder_is_read_without_its_metadata():
    Path("table").mkdir()
    table = pyarrow.table({"text": ["red fox"]})
    pyarrow.parquet.write_table(table, "table/part-0")
    pyarrow.parquet.write_metadata(table.schema, "table/_common_metadata")
    assert list(wordvane.prepare("table")) == [["red", "fox"]]


def test_vectors_are_read_from_all_parts_of_a_parquet_folder():
    Path("table").mkdir()
    for word in "red", "fox":
        wordvane.Vectors([word], np.ones((1, 2))).save(f"table/{word}.parquet")
    write("table/_SUCCESS", b"")
    assert list(wordvane.load_vectors("table").words) == ["fox", "red"]


def test_a_prepared_corpus_is_read_from_an_archive_only_if_it_is_alone():
    wordvane.prepare(["red fox"]).save("a.wv")
    content = Path("a.wv").read_bytes()
    assert wordvane.prepare(write("alone", zipped(a=content))).tokens == 2
    with pytest.raises(WordvaneError, match="only source"):
        wordvane.prepare(write("both", zipped(a=content, b=TEXT)))


@pytest.mark.parametrize("read", [wordvane.load, wordvane.load_vectors, wordvane.prepare])
def test_a_git_lfs_pointer_and_an_unknown_scheme_are_named(read):
    with pytest.raises(WordvaneError, match="git lfs pull"):
        read(write("a.bin", b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n"))
    with pytest.raises(WordvaneError, match="scheme is unknown"):
        read("unheard://place/a.bin")


@pytest.mark.parametrize("suffix", [".wv", ".bin.zst", ".bin.gz"])
def test_damage_is_found_by_default(suffix):
    matrix = np.random.default_rng(0).random((300, 16))
    wordvane.Vectors(map(str, range(300)), matrix).save(f"a{suffix}")
    content = bytearray(Path(f"a{suffix}").read_bytes())
    content[len(content) // 2] ^= 1
    for load in wordvane.load, wordvane.load_vectors:
        with pytest.raises(WordvaneError):
            load(write("damaged", content))


@pytest.mark.parametrize(
    ("name", "start", "what"),
    [("a.txt", b"", "token"), ("a.csv", b"text\n", "line"), ("a.csv", b'n,t\n1,a\n2,"', "cell")],
)
def test_input_past_a_limit_is_refused_with_its_file(name, start, what, monkeypatch):
    for module in "blocks", "lines", "csv":
        for limit in "MAX_TOKEN_BYTES", "MAX_LINE_BYTES":
            monkeypatch.setattr(f"wordvane.text.sources.{module}.{limit}", 1 << 21, raising=False)
    with pytest.raises(WordvaneError, match=f"{name}.*{what} is longer"):
        wordvane.prepare(write(name, start + (b"a\n" if what == "cell" else b"aa") * (1 << 21)))
    with pytest.raises(WordvaneError, match="token is longer"):
        wordvane.prepare([["a" * (1 << 22)]])
    assert wordvane.prepare(write("long", b"abcdefg " * (1 << 19))).tokens == 1 << 19


@pytest.fixture
def site(tmp_path, monkeypatch):
    finished = threading.Event()

    class Handler(http.server.SimpleHTTPRequestHandler):
        def do_GET(self):
            finished.wait() if "silent" in self.path else super().do_GET()

        def log_message(self, *_):
            pass

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(reader, "TIMEOUT_SECONDS", 0.5)
    handler = functools.partial(Handler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://me:secret@127.0.0.1:{server.server_port}/%s?sig=secret"
        finished.set()
        server.shutdown()


def test_no_error_or_log_shows_a_password_or_a_query(site, caplog):
    caplog.set_level(logging.DEBUG)
    write("a.vec", VECTORS + b"extra row")
    shutil.copy(write("b.zip", zipped(v=saved_vectors())), "c")
    assert len(wordvane.load_vectors(site % "c", words=["red", "absent"])) == 1
    for name, message in [("absent", "HTTP 404"), ("silent", "Timeout"), ("a.vec", "a.vec")]:
        with pytest.raises(WordvaneError, match=message) as caught:
            wordvane.load(site % name)
        error = caught.value
        while error:
            assert "secret" not in repr(error)
            error = error.__cause__ or error.__context__
    assert "secret" not in caplog.text


def test_an_evaluation_is_named_without_a_password_or_a_query(site, command):
    write("a.vec", VECTORS)
    write("pairs.txt", b"red blue 3\n")
    printed = command("evaluate", "a.vec", site % "pairs.txt").out
    assert "/pairs.txt\t" in printed
    assert "secret" not in printed


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("s3://key:sec/ret@bucket/a.gz: gone", "s3://bucket/a.gz: gone"),
        ("see 'https://me:p@ss@host:80/a?b=c@d', or", "see 'https://host:80/a', or"),
        ("http://host:80/a@b.txt#token", "http://host:80/a@b.txt"),
        (r"C:/a@b/what?.txt", r"C:/a@b/what?.txt"),
    ],
)
def test_credentials_are_taken_out_of_any_message(text, shown):
    assert without_credentials(text) == str(WordvaneError(text)) == shown

import bz2
import csv
import functools
import glob
import gzip
import http.server
import io
import lzma
import sys
import threading
import zipfile
from pathlib import Path

import numpy as np
import pytest
import smart_open

from wordvane import WordvaneError, prepare

TEXT = "red fox\nblue hen\n"
SENTENCES = [["red", "fox"], ["blue", "hen"]]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, content):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


@pytest.mark.parametrize(
    "source",
    [
        lambda: ["red fox", "blue hen"],
        lambda: iter(["red\nfox\n", "blue hen\r\n"]),
        lambda: map(str.split, TEXT.splitlines()),
        lambda: map(str.split, f"\ufeff{TEXT}".splitlines()),
        lambda: csv.reader(["red,fox", "blue,,hen"]),
        lambda: (iter(sentence) for sentence in SENTENCES),
        lambda: [["red", " ", "fox", "\n"], ["\u3000"], ["", "blue", None, "hen"]],
        lambda: np.array(SENTENCES),
        lambda: np.array(["red fox", "blue hen"]),
        lambda: io.StringIO(TEXT),
        lambda: io.BytesIO(TEXT.encode()),
        lambda: write("corpus.txt", TEXT),
        lambda: Path(write("corpus [1]", TEXT)),
        lambda: write("corpus.txt", "\ufeffred\u3000fox\r\n\r\nblue\xa0hen"),
        lambda: write("corpus.txt", "red fox\rblue hen\r"),
        lambda: write("corpus.txt.gz", gzip.compress(TEXT.encode())),
        lambda: write("corpus.BZ2", bz2.compress(TEXT.encode())),
        lambda: write("corpus.xz", lzma.compress(TEXT.encode())),
        lambda: write(
            "a.zip", zipped({"b": "blue hen", "a.csv": "text\nred fox", "__MACOSX/._a": "\0"})
        ),
    ],
)
def test_each_form_of_one_text_gives_the_same_sentences(source):
    assert list(prepare(source())) == SENTENCES


@pytest.mark.parametrize(
    "source",
    [
        lambda: "books",
        lambda: "books/**/*.txt",
        lambda: ["books/1.txt", "books/more/2.txt"],
        lambda: ["books/*"],
        lambda: Path("books").rglob("?.txt"),
        lambda: glob.iglob("books/**/*.txt", recursive=True),  # noqa: PTH207
    ],
)
def test_several_files_are_read_in_order_without_running_together(source):
    write("books/1.txt", "red fox")
    write("books/more/2.txt", "\ufeffblue hen")
    write("books/.DS_Store", b"\0\xff")
    for litter in ("Thumbs.db", "desktop.ini", "~$1.docx", "1.txt~"):
        write(f"books/{litter}", "litter")
    assert list(prepare(source())) == SENTENCES


def test_standard_input_is_read(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(TEXT.encode())))
    assert list(prepare("-")) == SENTENCES


def test_rows_of_item_ids_are_sentences_of_integers():
    corpus = prepare(np.array([[55, 2, 1002], [7, 55, -1]], np.int16))
    assert list(corpus) == [[55, 2, 1002], [7, 55, -1]]
    assert list(prepare([[np.int64(7), "7"], {3, 1}])) == [[7, "7"], [1, 3]]


def test_an_iterator_may_reuse_its_list():
    def reusing(shared):
        for shared[:] in SENTENCES:
            yield shared

    assert list(prepare(reusing([]))) == SENTENCES


def test_an_exception_in_the_users_iterator_reaches_the_caller():
    def failing():
        yield from ["a b c " * 1000] * 500
        raise OSError("mine")

    with pytest.raises(OSError, match="mine"):
        prepare(failing(), threads=2)


def test_a_text_that_is_a_link_is_not_fetched():
    assert prepare(["file:///absent", "a b"]).tokens == 3


@pytest.mark.parametrize("encoding", ["gb18030", "utf-16", "utf-16-le"])
def test_another_encoding_is_read_only_when_named(encoding):
    write("zh.txt", "a b\n长城 很 长\n".encode(encoding))
    assert list(prepare("zh.txt", encoding=encoding)) == [["a", "b"], ["长城", "很", "长"]]
    with pytest.raises(WordvaneError, match=r"zh.txt, line \d: .*--encoding"):
        prepare("zh.txt")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (lambda: "absent.txt", "absent.txt: no such file"),
        (lambda: "", "no such file"),
        (lambda: "red fox jumps", "put it in a list"),
        (lambda: ["my absent.txt"], "no such file"),
        (lambda: [write("one", TEXT), "owt"], "owt: no such file"),
        (lambda: ".", "holds no files"),
        (lambda: write("a.txt", "\n \n"), "empty: 0 tokens in 2 rows"),
        (lambda: iter([]), "empty"),
        (
            lambda: write("a.txt", b"a b\n" * 400_000 + b"c \xe9 d"),
            "a.txt, line 400,001: not UTF-8",
        ),
        (lambda: write("a.txt", "a\n长".encode()[:-1]), "a.txt, line 2: not UTF-8"),
        (lambda: write("a.bin", b"a\nb\0c"), "a.bin, line 2: .*binary"),
        (lambda: write("a.zip", zipped({"a": TEXT})[:-30]), "a.zip: .*cut off"),
        (lambda: write("a.zip", zipped({"b.txt": b"\xff"})), "a.zip/b.txt, line 1"),
        (lambda: write("a.gz", gzip.compress(b"a")[:10] + b"\xff" * 9), "a.gz.*damaged"),
        (lambda: write("a", "note\n\\data\\\r\nngram 1=3\n"), "lm mix.*lm prune"),
        (lambda: [r"C:\My Books\corpus"], "no such file or folder$"),
        (lambda: write("a.xlsx", zipped({"a": TEXT})), "a.xlsx: not a workbook"),
        (lambda: write("a.7z", b"\0"), "unpack it"),
        (lambda: write("a.txt", "2 2\nred 0.1 -0.2\nfox 0.3 0.4\n"), "holds vectors"),
        (lambda: io.TextIOWrapper(io.BytesIO(b"\xff"), "utf-8"), "its own encoding"),
        (lambda: [1, 2, 3], r"item 1: found int 1; .*\[\[1, 2\]"),
        (lambda: ["a b", ["c"]], "item 2: found list"),
        (lambda: [["c"], "a b"], "item 2: found str"),
        (lambda: [b"a b"], "decode it"),
        (lambda: [["a"], [1.5]], "item 2: 1.5 cannot be a key"),
        (lambda: [["a\0b"]], "NUL"),
        (lambda: ["a", "b \ud83d", "c"], "item 2: .*half of a character"),
        (lambda: 7, "cannot read text from int"),
    ],
)
def test_bad_input_is_one_line_that_names_the_cause(source, message):
    with pytest.raises(WordvaneError, match=message) as caught:
        prepare(source())
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize("name", ["a.gz", "a.bz2", "a.xz", "a.zst"])
def test_a_cut_off_archive_is_an_error(name):
    with smart_open.open(name, "w") as file:
        file.write("".join(f"line {number}\n" for number in range(5000)))
    assert prepare(name).sentences == 5000
    write(name, Path(name).read_bytes()[:-20])
    with pytest.raises(WordvaneError, match=f"{name}: .*cut off"):
        prepare(name)


@pytest.fixture
def site(tmp_path, monkeypatch):
    class Handler(http.server.SimpleHTTPRequestHandler):
        def send_header(self, name, value):
            promises_more = name == "Content-Length" and "short" in self.path
            super().send_header(name, "9999" if promises_more else value)

        def log_message(self, *_):
            pass

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = functools.partial(Handler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def test_urls_are_read_by_the_suffix_of_their_path(site):
    write("a.txt.gz", gzip.compress(TEXT.encode()))
    write("a.zip", zipped({"a.txt": TEXT}))
    assert list(prepare([f"http://{site}/a.txt.gz?v=1", f"http://{site}/a.zip"])) == SENTENCES * 2


@pytest.mark.parametrize(("name", "message"), [("absent", "HTTP 404"), ("short", "cut off")])
def test_a_failed_download_is_an_error_that_keeps_secrets(site, name, message):
    write("short", TEXT)
    with pytest.raises(WordvaneError, match=message) as caught:
        prepare(f"http://me:secret@{site}/{name}?token=secret")
    assert "secret" not in str(caught.value)


def test_a_file_marked_as_utf8_is_not_read_in_another_encoding():
    with pytest.raises(WordvaneError, match="marked as UTF-8"):
        prepare(write("a.txt", "\ufeffcafé"), encoding="cp1252")


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_wikiextractors_markup_is_not_text(end, tmp_path):
    page = ['<doc id="1" url="https://example.org?curid=1" title="A">', "AT&amp;T </doc>", "</doc>"]
    (tmp_path / "wiki_00").write_bytes(end.join(page * 2).encode("utf-8-sig"))
    corpus = prepare(tmp_path, tokenizer="whitespace")
    assert (list(corpus), corpus.skipped_rows) == ([["AT&T", "</doc>"]] * 2, 0)


@pytest.mark.parametrize("name", ["a.txt", "a.csv"])
@pytest.mark.parametrize(
    ("choice", "bad"), [("ignore", ""), ("replace", "\ufffd"), ("backslashreplace", "\\xe9")]
)
def test_undecodable_bytes_are_an_error_unless_the_user_chooses(name, choice, bad, tmp_path):
    (tmp_path / name).write_bytes(b"a caf\xe9 here\nthe end\xe9")
    corpus = prepare(tmp_path / name, undecodable=choice, tokenizer="whitespace")
    assert list(corpus) == [["a", f"caf{bad}", "here"], ["the", f"end{bad}"]]
    with pytest.raises(WordvaneError, match=r"line 1: not UTF-8.*--undecodable"):
        prepare(tmp_path / name)

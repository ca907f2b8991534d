import functools
import gzip
import http.server
import lzma
import pickle
import struct
import threading

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wordvane import Vectors, WordvaneError, load_vectors
from wordvane.vectors import loading
from wordvane.vectors.formats import binary, text

pytestmark = pytest.mark.usefixtures("either_parser")

CLEAN = "2 2\ncat 0.5 -1\n猫 0.25 2e0\n"
RAW = [b"cat " + struct.pack("<2f", 0.5, -1), "猫 ".encode() + struct.pack("<2f", 0.25, 2)]


def rows_of(vectors):
    return dict(zip(vectors, vectors.matrix.tolist(), strict=True))


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(loading, "HEAD_BYTES", 600)
    monkeypatch.setattr(text, "BLOCK_BYTES", 1000)
    monkeypatch.setattr(binary, "BLOCK_BYTES", 50)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN[4:],
        CLEAN[:-1],
        "\t0\t1\ncat\t0.5\t-1.0\n猫\t0.25\t2.0\n",
        "word 0 1\r\ncat 0.5 -1.0\r\n猫 0.25 2.0\r\n",
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", " \n\n"),
        CLEAN.replace(" ", "\t"),
        CLEAN.replace(" ", "   "),
        CLEAN.replace("\n", "\n  "),
        CLEAN.replace("2 2", "2 2 97162"),
        CLEAN.replace("0.5", "+.5"),
        "\ufeff" + CLEAN,
        "\ufeff" + CLEAN[4:],
        "\n\n" + CLEAN,
        b"2 2\n" + b"".join(RAW),
        b"2 2\n" + b"\n".join(RAW) + b"\n",
        gzip.compress(CLEAN.encode(), mtime=0),
        lzma.compress(b"2 2\n" + b"".join(RAW)),
    ],
    ids=lambda content: ascii(content[:30]),
)
@pytest.mark.parametrize("name", ["vectors.txt", "vectors.bin"])
def test_the_layout_is_told_from_the_content(written, content, name):
    assert rows_of(load_vectors(written(content, name))) == {"cat": [0.5, -1], "猫": [0.25, 2]}


@pytest.mark.parametrize("header", ["", "6 2\n"])
def test_keys_may_hold_spaces_and_digits(written, header):
    keys = ["route 66", "月", "月\u3000", ". . .", "3.14", " "]
    path = written(header + "".join(f"{key} 0.5 {row}\n" for row, key in enumerate(keys)))
    assert rows_of(load_vectors(path)) == {key: [0.5, row] for row, key in enumerate(keys)}


def test_a_key_that_ends_in_a_decimal_needs_the_dimension(written):
    path = written("2 2\na 0.5 1\nweb 2.0 0.5 1\n")
    with pytest.raises(WordvaneError, match=r"line 3: .*more than 2 numbers.*pass dim=2"):
        load_vectors(path)
    assert list(load_vectors(path, dim=2)) == ["a", "web 2.0"]


def test_a_repeated_key_keeps_its_first_row_with_one_warning(written, caplog):
    vectors = load_vectors(written("4 1\na 1\na 2\nb 3\na 4\n"))
    assert rows_of(vectors) == {"a": [1], "b": [3]}
    assert ["2 rows repeat" in record.message for record in caplog.records] == [True]


def test_keys_cut_inside_a_character_stay_distinct(written):
    keys = [("汉" * 32 + last * 8).encode()[:98] for last in "汉字"] + [("汉" * 32).encode()]
    rows = [key + b" " + struct.pack("<f", row) + b"\n" for row, key in enumerate(keys)]
    vectors = load_vectors(written(b"3 1\n" + b"".join(rows)))
    assert list(vectors) == ["汉" * 32 + tail for tail in (r"\xe6\xb1", r"\xe5\xad", "")]


def test_keys_can_be_in_another_encoding(written):
    path = written(CLEAN.encode("gb18030"))
    assert list(load_vectors(path, encoding="gb18030", words=["猫"])) == ["猫"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("3 2\na 1 2\nb 3 4\n", "says 3 rows and the file has 2; .* limit=2"),
        ("1 2\na 1 2\nb 3 4\n", "says 1 rows and the file has 2"),
        ("0 2\na 1 2\n", "says 0 rows and the file has 1"),
        (b"3 2\n" + b"".join(RAW), "says 3 rows and the file has 2"),
        (b"1 2\n" + b"".join(RAW), "says 1 rows and the file has 2"),
        (b"2 2\n" + b"".join(RAW)[:-1], "offset 16: the file is cut off"),
        (b"2 2\n" + RAW[0] + b"b " + struct.pack("<2f", 1, np.nan), r"offset 18 \(row 2\).*NaN"),
        (b"3 2\nnew york " + RAW[0][4:] + b"".join(RAW), "out of step"),
        ("2 2\na 1 2\nb 3\n", "line 3: 'b 3' has 1 of 2 numbers"),
        ("a 1 2\n\nb 3\nc 5 6\n", "line 3: 'b 3' has 1 of 2 numbers"),
        ("2 2\na 1 2\nb nan 4\n", "line 3: 'nan' is not a finite"),
        ("2 2\na 1 2\nb 1e39 4\n", "line 3: '1e39' is not a finite"),
        ("2 2\na 1 2\nb 1_0 4\n", "line 3: .* found '1_0'"),
        ("2 2\na 1 2\nb 3 4x\n", "line 3: .* found '4x'"),
        ("2 2\na 0,5 1,5\nb 0,25 0,75\n", "line 2: .* found '0,5'"),
        ("2 2\na 1 2 b 3 4\n", "line 2|says 2 rows"),
        ("3 2\na 1 2 3\nb 4 5 6\nc 7 8 9\n", "says 2 dimensions and the rows have 3"),
        ("600000 600000\na 0.1 0.2\n", "line 2: .* 2 of 600000 numbers"),
        (b"600000 600000\n" + RAW[0], "offset 14: the file is cut off"),
        ("999999999999 2\na 1 2\n", "says 999,999,999,999 rows"),
        ("1 99999999999\na 1 2\n", "99,999,999,999 dimensions"),
        ("My vectors\n" + CLEAN, "line 1: 'My vectors' has 1 of 2"),
        ("0.1\t0.2\t0.3\n0.4\t0.5\t0.6\n", "no keys"),
        ("a,0.1,0.2\nb,0.3,0.4\n", "not a vector file"),
        ("It was the best of times\nin 1859\nit was the worst\n", "not a vector file"),
        (CLEAN.replace("\n", "\r"), "bare CR"),
        (CLEAN.encode("utf-16"), "UTF-16"),
        ("", "is empty"),
        (b"PK\x03\x04", "not a zip file"),
        (b"PAR1\x15 cut off", "cannot be read as a table"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "cannot be read"),
    ],
    ids=lambda value: ascii(value[:30]),
)
def test_a_bad_file_is_an_error_that_says_where(written, content, message):
    with pytest.raises(WordvaneError, match=message):
        load_vectors(written(content))


def test_a_header_that_the_file_cannot_fill_reserves_no_memory(written, monkeypatch):
    monkeypatch.setattr("wordvane.vectors.formats.rows._grown", None)
    with pytest.raises(WordvaneError, match="says 600,000 rows and the file has 1;"):
        load_vectors(written("600000 600000\na" + " 1" * 600_000))


def test_a_pickle_is_never_loaded(written, tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "ran").mkdir, ()

    with pytest.raises(WordvaneError, match=r"pickle.*nothing in it was run"):
        load_vectors(written(pickle.dumps(Trap()), "vectors.kv"))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["a.txt", "a.bin", "a.bin.gz", "a.wv", "a.parquet"])
def test_limit_and_words_choose_rows_across_blocks(cloud, tmp_path, small_blocks, name):
    cloud.save(tmp_path / name)
    assert rows_of(load_vectors(tmp_path / name, threads=3)) == rows_of(cloud)
    assert rows_of(load_vectors(tmp_path / name, limit=333)) == rows_of(cloud.subset(top=333))
    (tmp_path / "wanted").write_text("w600\nw3\nw699\nabsent\n")
    some = load_vectors(tmp_path / name, limit=650, words=tmp_path / "wanted")
    assert rows_of(some) == rows_of(cloud.subset(["w3", "w600"]))


def test_damage_is_found_at_its_line_unless_it_is_past_the_limit(written, small_blocks):
    lines = [f"w{row} {row} 0.5\n" for row in range(900)]
    lines[800] = "oops 1\n"
    path = written("".join(lines))
    assert load_vectors(path, limit=800).matrix[:, 0].tolist() == list(range(800))
    with pytest.raises(WordvaneError, match="line 801: 'oops 1'"):
        load_vectors(path, threads=3)


@pytest.mark.parametrize("name", ["a.vec", "a.bin", "a.wv", "a.parquet", "a.vec.xz"])
@given(share=st.floats(0, 1))
def test_a_cut_off_file_never_loads(cloud, tmp_path, name, share):
    cloud.subset(top=8).save(tmp_path / name)
    whole = (tmp_path / name).read_bytes()
    # A text file may lack its last newline, so a cut within its very last number cannot be seen.
    (tmp_path / name).write_bytes(whole[: int(share * (len(whole) - 14))])
    with pytest.raises(WordvaneError):
        load_vectors(tmp_path / name)


@pytest.mark.parametrize("name", ["a.vec", "a.bin"])
@given(share=st.floats(0, 1), lost=st.integers(0, 9), junk=st.binary(max_size=9))
def test_damage_is_an_error_or_stays_where_it_is(cloud, tmp_path, name, share, lost, junk):
    original = cloud.subset(top=20)
    original.save(tmp_path / name)
    whole = (tmp_path / name).read_bytes()
    at = int(share * len(whole))
    (tmp_path / name).write_bytes(whole[:at] + junk + whole[at + lost :])
    try:
        loaded = rows_of(load_vectors(tmp_path / name))
    except WordvaneError:
        return
    assert sum(loaded.get(key) == row for key, row in rows_of(original).items()) >= 18


@pytest.mark.parametrize("name", ["a.vec.gz", "a.bin", "a.wv", "a.parquet"])
def test_a_url_is_read_like_a_file(animals, tmp_path, name):
    animals.save(tmp_path / name)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        try:
            assert rows_of(load_vectors(f"{url}/{name}")) == rows_of(animals)
            with pytest.raises(WordvaneError, match="404"):
                load_vectors(f"{url}/absent.txt")
        finally:
            server.shutdown()


def test_parquet_from_a_data_frame_is_read(tmp_path):
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame({"item": [7, 3], "embedding": [[0.5, 1.0], [2.0, 3.0]]})
    frame.to_parquet(tmp_path / "a.parquet")
    assert rows_of(load_vectors(tmp_path / "a.parquet")) == {7: [0.5, 1], 3: [2, 3]}


@pytest.mark.parametrize("layout", ["text", "glove", "binary"])
@given(
    keys=st.lists(
        st.text("a\f\v\r\x1c\x85\xa0\u2028\u3000", min_size=1, max_size=3) | st.just("a\tb"),
        min_size=1,
        unique=True,
    )
)
def test_keys_with_control_characters_are_read_as_gensim_reads_them(tmp_path, layout, keys):
    keyed_vectors = pytest.importorskip("gensim.models").KeyedVectors
    table, path = keyed_vectors(2), tmp_path / "vectors"
    table.add_vectors(["the", *keys], np.arange(2 * len(keys) + 2).reshape(-1, 2) + 0.3)
    table.save_word2vec_format(path, binary=layout == "binary", write_header=layout != "glove")
    peer = table.load_word2vec_format(path, binary=layout == "binary", no_header=layout == "glove")
    expected = dict(zip(peer.index_to_key, peer.vectors.tolist(), strict=True))
    assert rows_of(load_vectors(path)) == expected


def test_form_feeds_in_keys_survive_saving(tmp_path):
    table = Vectors(["\f", "\fa", "a\v"], np.eye(3))
    table.save(tmp_path / "a.vec")
    assert rows_of(load_vectors(tmp_path / "a.vec")) == rows_of(table)


@pytest.mark.parametrize("keys", [["b", "猫"], [7, 3], [b"b", "猫".encode()]])
@pytest.mark.parametrize("is_tensor", [False, True])
def test_parquet_columns_are_read_whatever_their_encoding(tmp_path, keys, is_tensor):
    matrix = np.array([[0.5, 1], [2, 3]], np.float32)
    vectors = pa.FixedShapeTensorArray.from_numpy_ndarray(matrix) if is_tensor else list(matrix)
    words, counts = (pa.array(each).dictionary_encode() for each in (keys, [9, 4]))
    table = pa.table({"token": words, "embedding": vectors, "count": counts})
    pq.write_table(table, tmp_path / "a.parquet", row_group_size=1)
    loaded = load_vectors(tmp_path / "a.parquet")
    assert list(loaded) == [key.decode() if isinstance(key, bytes) else key for key in keys]
    assert (loaded.matrix.tolist(), loaded.counts.tolist()) == (matrix.tolist(), [9, 4])


def test_other_tools_files_load_as_gensim_reads_them(shared_data):
    keyed_vectors = pytest.importorskip("gensim.models").KeyedVectors
    refused = {"torchtext_wiki.en.vec": "99"}
    for path in sorted((shared_data / "vectors").iterdir()):
        if path.name in refused:
            with pytest.raises(WordvaneError, match=refused[path.name]):
                load_vectors(path)
        elif "fasttext_native" in path.name:
            peer = pytest.importorskip("gensim.models.fasttext").load_facebook_vectors(str(path))
            words = [*peer.index_to_key, "unseen", "преступление"]
            words.remove("</s>")  # gensim gives it n-grams, and fastText does not
            np.testing.assert_allclose(load_vectors(path)[words], peer[words], atol=1e-5)
        elif path.name.startswith("dl4j"):
            assert load_vectors(path).matrix.shape == (242, 100)
        else:
            peer = keyed_vectors.load_word2vec_format(
                path,
                binary=path.suffix == ".bin",
                no_header="glove" in path.name or "fake" in path.name,
                unicode_errors="backslashreplace",
            )
            assert rows_of(load_vectors(path)) == rows_of(Vectors.from_gensim(peer)), path.name
    assert len(load_vectors(shared_data / "vectors/torchtext_wiki.en.vec", limit=99)) == 99

import csv
import io
import subprocess
import sys

import numpy as np
import pyarrow.parquet as pq
import pytest

from wordvane import UnknownWordError, Vectors, WordvaneError
from wordvane.vectors import neighbor_table


def rows_of(path):
    if path.suffix == ".parquet":
        return [tuple(row.values()) for row in pq.read_table(path).to_pylist()]
    header, *rows = csv.reader(io.StringIO(path.read_bytes().decode("utf-8-sig"), newline=""))
    assert header == ["query", "rank", "neighbor", "similarity"]
    return [(query, int(rank), word, float(np.float32(score))) for query, rank, word, score in rows]


def one_by_one(vectors, queries, k, **options):
    return [
        (query, rank, *neighbor)
        for query in queries
        for rank, neighbor in enumerate(vectors.nearest(query, k, **options), 1)
    ]


@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
def test_the_table_holds_what_nearest_gives(cloud, tmp_path, monkeypatch, name):
    monkeypatch.setattr(neighbor_table, "BLOCK_QUERIES", 7)
    few, among = cloud.subset(top=40), ["w1", "w2", "w9", "w30"]
    assert few.save_neighbors(tmp_path / name, k=3) == []
    assert rows_of(tmp_path / name) == one_by_one(few, few.words, 3)
    few.save_neighbors(tmp_path / name, few.words[:9], among=iter(among), top=20)
    assert rows_of(tmp_path / name) == one_by_one(few, few.words[:9], 10, among=among, top=20)
    assert few.save_neighbors(tmp_path / name, ["x"]) == ["x"]
    assert rows_of(tmp_path / name) == []


def test_a_batch_can_skip_unknown_queries_with_one_warning(animals, caplog):
    queries = ["cta", "cat", ["dog", "owl"]]
    with pytest.raises(UnknownWordError):
        animals.nearest_batch(queries)
    assert animals.nearest_batch(queries, skip_unknown=True) == [[], animals.nearest("cat"), []]
    (warning,) = caplog.messages
    assert warning.startswith("2 of 3 queries")
    assert warning.endswith("'cta', ['dog', 'owl']")


def test_no_cell_of_a_csv_is_a_formula_and_parquet_keeps_every_key(tmp_path):
    formulas = ["=1+1", "+1", "-ing", "@home", "\t=1", " =1", "'=1"]
    words = [*formulas, "'tis", 'say "a,b"\n', "雪"]
    vectors = Vectors(words, np.random.default_rng(0).normal(size=(len(words), 3)))
    for name, marked in ("a.csv", formulas), ("a.parquet", ()):
        vectors.save_neighbors(tmp_path / name)
        queries, _, neighbors, _ = map(set, zip(*rows_of(tmp_path / name), strict=True))
        assert queries == neighbors == {"'" * (word in marked) + word for word in words}
    assert (tmp_path / "a.csv").read_bytes().startswith(b"\xef\xbb\xbf")  # or Excel garbles 雪


def test_another_suffix_is_refused(animals, tmp_path):
    with pytest.raises(WordvaneError, match=r"\.csv or \.parquet"):
        animals.save_neighbors(tmp_path / "a.xlsx")


@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
def test_the_command_reads_queries_as_saved_and_reports_the_unknown(
    command, animals, written, tmp_path, name
):
    animals.save(model := tmp_path / "a.wv")
    queries = written("\ufeffdog \r\n\r\nowl\r\ncat\r\ndog", "queries.txt")
    for _ in range(2):  # a table may replace a table
        status, _, err = command("nearest", model, "--queries", queries, "-o", tmp_path / name)
        assert (status, err.split()[-1]) == (0, "'owl'")
    assert rows_of(tmp_path / name) == one_by_one(animals, ["dog", "cat"], 10)
    other = written("id,text\n1,hello\n", "other.csv")
    assert "--overwrite" in command("nearest", model, "--all", "-o", other).err


def test_item_ids_stay_integers_and_a_table_can_be_piped(command, written, tmp_path):
    Vectors([7, 8, 9], [[1, 0], [1, 0], [0, 1]]).save(model := tmp_path / "a.wv")
    asked = "nearest", model, "--queries", written("7\n"), "-k", "1"
    command(*asked, "-o", tmp_path / "a.parquet")
    assert rows_of(tmp_path / "a.parquet") == [(7, 1, 8, 1)]
    piped = subprocess.check_output([sys.executable, "-m", "wordvane", *asked])
    assert piped == b'query,rank,neighbor,similarity\n"7",1,"8",1\n'

import csv
import datetime
import gzip
import io
import json
import sys
import uuid
from pathlib import Path

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import wordvane
from wordvane.text.sources import arrow, jsonl, lines

ADDED = ["perplexity", "log10_probability", "tokens", "unknown_words", "sentences"]
FORMATS = "jsonl", "csv", "tsv", "parquet"


@pytest.fixture(autouse=True)
def _small_blocks(tmp_path, monkeypatch, model):
    monkeypatch.chdir(tmp_path)
    for module in arrow, jsonl, lines:
        monkeypatch.setattr(module, "BLOCK_BYTES", 4000)
    model.save("lm.wv")


@pytest.fixture(scope="module")
def records(draw_texts):
    texts = draw_texts(900, seed=2)
    records = [{"id": f"{at:04}", "text": "\n".join(texts[at : at + 2])} for at in range(0, 900, 2)]
    records[3]["text"] = records[400]["text"] = ""
    records[5]["text"] = records[401]["text"] = 'w1, "w2"\t雪'
    return records


def write(name, records):
    if name.endswith(".parquet"):
        pq.write_table(pa.Table.from_pylist(records), name)
        return
    with Path(name).open("w", encoding="utf-8", newline="") as file:
        if name.endswith(".jsonl"):
            file.writelines(json.dumps(record) + "\n" for record in records)
        else:
            writer = csv.DictWriter(file, records[0], delimiter="\t" if "tsv" in name else ",")
            writer.writeheader()
            writer.writerows(records)


def read(name):
    if name.endswith(".parquet"):
        return pq.read_table(name).to_pylist()
    with Path(name).open(encoding="utf-8-sig", newline="") as file:
        if name.endswith(".jsonl"):
            return list(map(json.loads, file))
        return list(csv.DictReader(file, delimiter="\t" if "tsv" in name else ","))


@pytest.mark.parametrize("target", FORMATS)
@pytest.mark.parametrize("source", FORMATS)
def test_records_come_back_in_order_with_their_scores(model, records, source, target):
    write(f"in.{source}", records)
    report = model.score_file(f"in.{source}", f"out.{target}", column="text", threads=3)
    written = read(f"out.{target}")
    assert (report.documents, report.empty, report.written) == (450, 2, 450)
    assert [{"id": row["id"], "text": row["text"]} for row in written] == records
    assert list(written[0]) == ["id", "text", *ADDED]
    assert written[3]["perplexity"] in (None, "")
    expected = model.score_documents([record["text"] for record in records]).perplexities
    np.testing.assert_array_equal([float(row["perplexity"] or "nan") for row in written], expected)


@pytest.mark.parametrize("form", FORMATS)
def test_keep_writes_the_best_share_in_its_order(model, records, texts, form):
    other = wordvane.train_lm(texts[:50], order=2)
    write(f"a.{form}", records[:200])
    write(f"b.{form}", records[200:])
    for against in None, other:
        options = {"column": "text", "against": against}
        report = model.score_file(f"[ab].{form}", f"out.{form}", keep=0.25, **options)
        scores = model.score_documents(pa.Table.from_pylist(records), **options)
        best = sorted(np.argsort(scores.ranks, kind="stable")[:112])
        assert [row["id"] for row in read(f"out.{form}")] == [records[at]["id"] for at in best]
        values = scores.cross_entropy_differences if against else scores.perplexities
        assert report.threshold == pytest.approx(values[best].max())
    assert sorted(path.name for path in Path().iterdir()) == [
        f"{name}.{'wv' if name == 'lm' else form}" for name in ("a", "b", "lm", "out")
    ]


@pytest.mark.parametrize("end", ["\r", "\r\n"])
def test_json_lines_give_the_same_whatever_ends_them(model, end):
    rows = [json.dumps({"id": at, "text": "w1 w2"}) for at in range(3000)]
    for name, ending in ("clean", "\n"), ("other", end):
        Path(f"{name}.jsonl").write_bytes("".join(row + ending for row in rows).encode())
        model.score_file(f"{name}.jsonl", f"{name}-out.jsonl", column="text")
    assert read("other-out.jsonl") == read("clean-out.jsonl")
    model.score_file(Path("other.jsonl").rename("export.dat"), "export-out.jsonl")
    assert read("export-out.jsonl") == read("clean-out.jsonl")
    Path("cut.jsonl").write_bytes(end.join([*rows, '{"id":', *rows]).encode())
    with pytest.raises(wordvane.WordvaneError, match="line 3,001: not valid JSON"):
        model.score_file("cut.jsonl", "out.jsonl", column="text")


def test_json_lines_keep_their_bytes(model):
    odd = [
        '{ "n":1.10,"big":123456789012345678901234567890, "text" : "w1\\u0020w2","o":{"a":[]} }',
        '{"Text": "w1 w2"}',
        '{"text": "w1 \\ud83d", "at": "2020-01-01"}',
        '{"text": null}',
    ]
    given = [*odd, *['{"text":"w3"}', '{"text":"w3","x":{}}\t'] * 400, *odd]
    content = "\ufeff" + "\r\n".join([*given[:500], "", "null", *given[500:]])
    Path("in.jsonl.gz").write_bytes(gzip.compress(content.encode()))
    model.score_file("in.jsonl.gz", "out.jsonl.gz", column="text")
    written = gzip.decompress(Path("out.jsonl.gz").read_bytes()).decode().splitlines()
    assert [line.partition(', "perplexity"')[0] for line in written] == [
        line.rstrip()[:-1] for line in given
    ]
    assert [json.loads(line)["tokens"] for line in written[-4:]] == [3, 3, 3, 0]


@pytest.mark.parametrize(
    "content",
    [
        '[{"text": "w1 w2"},\n {"text": "w3"}]',
        '{"text": ["w1 w2", "w3"]}',
        '"w1 w2"\n"w3"\n',
    ],
)
def test_every_shape_of_json_becomes_records(model, content):
    Path("in.json").write_text(content, "utf-8")
    model.score_file("in.json", "out.jsonl")
    assert [(row["text"], row["tokens"]) for row in read("out.jsonl")] == [("w1 w2", 3), ("w3", 2)]


def test_a_csv_keeps_its_separator_and_its_cells_as_typed(model):
    Path("in.csv").write_bytes(b"Export\r\nid;text\r\n007;w1, w2\r\n\r\n1.50;\r\n")
    model.score_file("in.csv", "out.csv")
    rows = [line.split(";")[:2] for line in Path("out.csv").read_text("utf-8").splitlines()]
    assert rows == [["id", "text"], ["007", "w1, w2"], ["1.50", ""]]


@pytest.mark.parametrize("target", FORMATS)
@pytest.mark.parametrize("source", FORMATS)
def test_text_that_is_new_to_a_spreadsheet_is_no_formula(model, source, target):
    texts = ["=1+1", "+w1", "-1+w2", "@w1", " =w1", "\tw1", "'=w1", "w1 =w2", "'w1"]
    write(f"in.{source}", [{"=n": -1.5, "text": text} for text in texts])
    model.score_file(f"in.{source}", f"out.{target}", column="text")
    rows = read(f"out.{target}")
    mark = "'" * (target.endswith("sv") and not source.endswith("sv"))
    assert [row["text"] for row in rows] == [mark + text for text in texts[:-2]] + texts[-2:]
    assert {str(row[f"{mark}=n"]) for row in rows} == {"-1.5"}
    found = [float(row["log10_probability"]) for row in rows]
    assert found == pytest.approx(model.score_documents(texts).log10_probabilities)


def test_the_text_of_a_workbook_is_no_formula_in_csv(model):
    book = openpyxl.Workbook()
    for row in ["n", "text"], [-2, "=w1"]:
        book.active.append(row)
    book.active["B2"].data_type = "s"
    book.save("in.xlsx")
    model.score_file("in.xlsx", "out.csv", column="text")
    assert [(row["n"], row["text"]) for row in read("out.csv")] == [("-2", "'=w1")]


@pytest.mark.parametrize("source", ["shards", "shards/*", "shards/a.pq"])
def test_training_refuses_an_encoding_for_parquet_however_it_is_named(source):
    Path("shards").mkdir()
    for name in "shards/a.pq", "shards/b.parquet":
        pq.write_table(pa.table({"text": ["w1 w2"]}), name)
    with pytest.raises(wordvane.WordvaneError, match="always UTF-8"):
        wordvane.train_lm(source, encoding="cp1252")
    Path("shards/c.txt").write_bytes(b"caf\xe9")
    assert "café" in wordvane.train_lm("shards", encoding="cp1252", order=2)


@pytest.mark.parametrize(
    ("saved", "given", "start"),
    [
        ("utf-8", "utf-8", "text"),
        ("utf-8-sig", "utf-8", "\ufefftext"),
        ("gbk", "gbk", "\ufefftext"),
    ],
)
def test_a_csv_from_excel_still_opens_in_it(model, saved, given, start):
    Path("in.csv").write_text("text\n雪 w1\n", saved)
    model.score_file("in.csv", "out.csv", column="text", encoding=given)
    assert Path("out.csv").read_text("utf-8").startswith(start)
    assert read("out.csv")[0]["text"] == "雪 w1"


def test_uuids_and_tensors_are_spelt_in_csv(model):
    name, tensors = uuid.UUID(int=255), pa.FixedShapeTensorArray.from_numpy_ndarray(np.eye(2))
    columns = {"id": pa.array([name.bytes, None], pa.uuid()), "v": tensors, "text": ["w1", "w2"]}
    pq.write_table(pa.table(columns), "in.parquet")
    model.score_file("in.parquet", "out.csv", column="text")
    rows = [(row["id"], row["v"]) for row in read("out.csv")]
    assert rows == [(str(name), "[1.0, 0.0]"), ("", "[0.0, 1.0]")]


def test_parquet_keeps_its_types_and_json_spells_them(model):
    columns = {"day": [datetime.date(2020, 1, 2)], "n": pa.array([1], pa.int8()), "x": [np.nan]}
    table = pa.table(columns | {"o": [{"a": [1]}], "text": ["w1"]}, metadata={"note": "kept"})
    pq.write_table(table, "in.parquet")
    for form in "parquet", "jsonl", "csv":
        model.score_file("in.parquet", f"out.{form}", column="text")
    schema = pq.read_table("out.parquet").select(range(5)).schema
    assert schema.equals(pq.read_schema("in.parquet"), check_metadata=False)
    assert schema.metadata[b"note"] == b"kept"
    assert list(read("out.jsonl")[0].values())[:4] == ["2020-01-02", 1, None, {"a": [1]}]
    assert list(read("out.csv")[0].values())[:4] == ["2020-01-02", "1", "nan", '{"a": [1]}']


@pytest.mark.parametrize("form", ["parquet", "csv"])
def test_a_field_that_first_appears_late_gets_its_column(model, form):
    late = {"text": "w1", "n": 0.5, "at": "2020-01-01"}
    write("in.jsonl", [{"text": "w1", "n": 1}] * 600 + [late])
    model.score_file("in.jsonl", f"out.{form}")
    written = read(f"out.{form}")
    assert list(written[0]) == [*late, *ADDED]
    assert (float(written[-1]["n"]), written[-1]["at"], len(written)) == (0.5, late["at"], 601)


def test_a_table_without_rows_keeps_its_columns(model):
    Path("in.csv").write_text("id,text\n", "utf-8")
    Path("in.jsonl").touch()
    model.score_file("in.csv", "out.parquet", column="text", keep=0.5)
    assert pq.read_schema("out.parquet").names == ["id", "text", *ADDED]
    model.score_file("out.parquet", "out.csv", column="text", prefix="b_")
    assert Path("out.csv").read_text("utf-8").count(",") == 11
    assert model.score_file("in.jsonl", "out.jsonl", column="text", keep=0.5).documents == 0


def test_blocks_are_written_while_later_ones_are_unread(model, records):
    class Source(io.BytesIO):
        name = "in.jsonl"

        def read(self, size=-1):
            sizes.append(Path("out.jsonl").stat().st_size)
            return super().read(size)

    write("in.jsonl", records * 12)
    sizes, content = [], Path("in.jsonl").read_bytes()
    with Path("out.jsonl").open("wb") as file:
        model.score_file(Source(content), f"/dev/fd/{file.fileno()}", column="text", threads=2)
    assert sizes[-1] > 0.8 * len(content)


def test_the_command_scores_the_text_of_a_record_and_not_its_syntax(model, capfd, monkeypatch):
    from wordvane.cli.main import run

    line = b'{"id": 7, "text": "w1 w2"}\n'
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(line)))
    assert run(["lm", "score", "lm.wv"]) == 0
    written = json.loads(capfd.readouterr().out)
    assert (written["id"], written["tokens"]) == (7, 3)
    assert written["perplexity"] == pytest.approx(model.score("w1 w2").perplexity)


def test_the_command_keeps_lines_of_plain_text_and_can_be_run_again(command, model, monkeypatch):
    Path("in.txt").write_text("qzx vvk\nW1  w2\n\nqzx\n", "utf-8")
    monkeypatch.setenv("FORCE_COLOR", "1")
    outcome = command("lm", "score", "lm.wv", "in.txt", "--keep", 0.3, "-o", "o.txt", "--progress")
    assert Path("o.txt").read_text("utf-8") == "W1  w2\n"
    assert "4 documents" in outcome.err
    for name in ["o.jsonl", "o.parquet", "o.csv"] * 2:
        outcome = command("lm", "score", "lm.wv", "in.txt", "-o", name, "--json")
        assert json.loads(outcome.out) == {"documents": 4, "empty": 1, "written": 4}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("in.jsonl -o in.jsonl", "would be lost"),
        ("in.jsonl -o two.csv", "holds something other"),
        ("in.jsonl -o out.xlsx", "written as .jsonl"),
        ("in.jsonl -o out.txt --keep 0.5", "cannot hold a table"),
        ("in.txt -o out.txt", "no columns for scores"),
        ("in.jsonl --keep 30", "at most 1"),
        ("in.jsonl --column body", "no column is named 'body'"),
        ("in.jsonl --per-token", "adds no column"),
        ("in.jsonl --overwrite", "is for a file"),
        ("in.txt --prefix a", "is for writing records"),
        ("in.txt in.jsonl", "is a table and the first file is not"),
        ("two.csv", "say which column"),
        ("in.parquet --encoding cp1252", "always UTF-8"),
        ("in.parquet two.csv --column text -o out.csv", "which the first file lacks"),
        ("scored.jsonl -o out.jsonl", "line 601: already has 'perplexity'"),
        ("cut.jsonl -o out.jsonl", "line 601: not valid JSON"),
        ("mixed.jsonl -o out.parquet", "write JSON Lines"),
    ],
)
def test_a_mistake_is_named_and_leaves_no_output(command, arguments, message):
    Path("in.txt").write_text("w1\n", "utf-8")
    write("two.csv", [{"title": "w1 w2", "text": "w2 w3"}])
    for name in "in.jsonl", "in.parquet":
        write(name, [{"text": "w1"}])
    endings = {"scored": '{"text": "w1", "perplexity": 2}', "cut": '{"te', "mixed": '{"n": "a"}'}
    for name, ending in endings.items():
        Path(f"{name}.jsonl").write_text('{"text": "w1", "n": 1}\n' * 600 + ending, "utf-8")
    outcome = command("lm", "score", "lm.wv", *arguments.split())
    assert outcome.status == 1
    assert message in outcome.err
    assert not list(Path().glob("*out*"))

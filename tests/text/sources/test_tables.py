import csv
import io
import json

import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wordvane import WordvaneError, prepare
from wordvane.text.sources import lines as decoding
from wordvane.text.sources.jsonl import json_blocks

SENTENCES = [["red", "fox"], ["blue", "hen"], ["old", "cat"]]
CELLS = ["red fox", None, "blue\nhen", "", "old cat"]
FILES = {
    "clean.csv": "id,text\n1,red fox\n2,blue hen\n3,old cat\n",
    "excel.csv": '\ufeffid;Text \r\n1;red fox\r\n;\r\n2,5;"blue\r\nhen"\r\n\r\n3;old cat',
    "titled.csv": "Animals\n\nid,text\n1,red fox\n2,blue hen\n3,old cat\n",
    "padded.csv": "Animals,\n,\nid,text\n1,red fox\n2,blue hen\n3,old cat\n,\n",
    "hinted.csv": "sep=;\nid;text\n1;red fox\n2;blue hen\n3;old cat\n",
    "pandas.csv": ",text\n0,red fox\n1,blue hen\n2,old cat\n",
    "dated.csv": "at|text\n2020-01-02T10:00:00Z|red fox\n1/2/20|blue hen\n|old cat\n",
    "single.csv": 'text\nred fox\n""\nblue hen\n  \nold cat\n',
    "mac.csv": "id,text\r1,red fox\r2,blue hen\r3,old cat\r",
    "excel.tsv": 'text\tid\nred fox\t1\n"blue\nhen"\t2\nold cat\t3\n',
    "clean.jsonl": '{"n":1,"text":"red fox"}\n{"text":"blue hen"}\n{"text":"old cat"}',
    "untidy.jsonl": '\ufeff{"Text":"red fox"}\r\n\r\n{}\n{"Text":"blue\\nhen"}\n{"Text":"old cat"}',
    "tokens.jsonl": "\n".join(json.dumps({"text": tokens}) for tokens in SENTENCES),
    "unnamed.txt": "\n".join(json.dumps({"text": cell}) for cell in CELLS),
    "array.jsonl": json.dumps([{"text": cell} for cell in CELLS]),
    "columns.json": json.dumps({"id": list(range(5)), "text": CELLS}),
    "array.json": json.dumps([{"text": cell} for cell in CELLS], indent=1),
}


@pytest.fixture
def saved(tmp_path):
    def save(name, content):
        (tmp_path / name).write_bytes(content.encode())
        return tmp_path / name

    return save


@pytest.mark.parametrize("column", ["text", None])
@pytest.mark.parametrize("name", FILES)
def test_a_table_as_people_save_it_reads_as_the_clean_one(saved, name, column):
    assert list(prepare(saved(name, FILES[name]), column=column)) == SENTENCES


def frame():
    return pytest.importorskip("pandas").DataFrame({"id": range(5), "text": CELLS})


@pytest.mark.parametrize(
    "source",
    [
        frame,
        lambda: frame()["text"],
        lambda: frame()["text"].astype("string"),
        lambda: pyarrow.table({"id": range(5), "text": CELLS}),
        lambda: pyarrow.array(["x", *CELLS], pyarrow.large_string())[1:],
        lambda: pyarrow.chunked_array([CELLS[:2], [], CELLS[2:]], pyarrow.string()),
        lambda: pyarrow.array(CELLS).dictionary_encode(),
        lambda: pyarrow.array([(cell and cell.split()) or None for cell in CELLS]),
        lambda: {"id": range(5), "text": CELLS},
        lambda: ({"id": 1, "text": cell} for cell in CELLS),
    ],
)
def test_empty_cells_are_skipped_and_counted(source):
    corpus = prepare(source())
    assert (list(corpus), corpus.skipped_rows) == (SENTENCES, 2)


def test_parquet_is_read_by_column(tmp_path):
    path = tmp_path / "a.parquet"
    pyarrow.parquet.write_table(pyarrow.table({"title": list("abcde"), "Text": CELLS}), path)
    assert list(prepare(path, column="text")) == SENTENCES
    with pytest.raises(WordvaneError, match="'title', 'Text'"):
        prepare(path)
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(WordvaneError, match="not a valid Parquet file"):
        prepare(path, column="text")


def test_a_bad_byte_in_parquet_is_an_error(tmp_path):
    cells = pyarrow.array([b"a \xff"]).view(pyarrow.string())
    pyarrow.parquet.write_table(pyarrow.table({"text": cells}), tmp_path / "a.parquet")
    with pytest.raises(WordvaneError, match=r"a\.parquet: .*UTF"):
        prepare(tmp_path / "a.parquet", column="text")


def test_a_table_that_is_already_open_is_still_a_table(saved):
    with saved("a.csv", FILES["excel.csv"]).open(encoding="utf-8") as file:
        assert list(prepare(file)) == SENTENCES


def test_a_cell_that_is_a_number_is_text(saved):
    path = saved("a.jsonl", '{"text": 1984}\n{"text": "old cat"}\n')
    assert list(prepare(path)) == [["1984"], ["old", "cat"]]


def test_quotes_in_a_plain_tsv_file_do_not_swallow_rows(saved):
    path = saved("a.tsv", 'id\ttext\n1\t"red fox\n2\tblue hen"s\n3\t"old" cat\n')
    assert list(prepare(path, tokenizer="words")) == [
        ["red", "fox"],
        ["blue", "hen", "s"],
        SENTENCES[2],
    ]


cells = st.text('ab ,;"\n\t', max_size=12)


@given(st.lists(st.tuples(cells, cells), min_size=1), st.sampled_from(",;|"), st.integers(16, 90))
def test_a_column_holds_what_the_csv_module_wrote(rows, separator, block_bytes):
    file = io.StringIO()
    csv.writer(file, delimiter=separator).writerows([("note", "text"), ("x", "y"), *rows])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(decoding, "BLOCK_BYTES", block_bytes)
        corpus = prepare(
            io.BytesIO(file.getvalue().encode()), column="text", tokenizer="whitespace"
        )
    expected = [["y"]] + [text.split() for _, text in rows]
    assert (list(corpus), corpus.skipped_rows) == (list(filter(None, expected)), expected.count([]))


def test_a_stray_quote_and_a_huge_cell_are_read(saved):
    huge = "a\n" * 1_300_000
    corpus = prepare(saved("a.csv", f'id,text\n1,a 5" disk\n2,"{huge}"\n3,b\n'), column="text")
    assert (corpus.sentences, corpus.tokens) == (3, 1_300_004)


@pytest.mark.parametrize(
    ("name", "content", "column", "message"),
    [
        ("a.csv", "title,body\nfox,red fox\n", None, "--column.*'title', 'body'"),
        (
            "a.csv",
            "title;body\nfox;red fox\n",
            "text",
            "no column is named 'text'.*'title', 'body'",
        ),
        ("a.csv", "text,text\na,b\n", "text", "2 columns are named"),
        ("a.csv", 'id,text\n1,"a\nb"\n2,c, d\n3,e\n', "text", "a.csv, line 4: has 3 cells"),
        ("a.csv", 'id,text\n1,a\n2,"b\n3,c\n', "text", "a.csv, line 3: a quote is never closed"),
        ("a.csv", 'id,text\n1,a\n2,"b\n3,c "d"\n', "text", "a.csv, line 3: a quote opens"),
        ("a.csv", "", None, "empty"),
        ("a.jsonl", "", "text", "empty"),
        ("a.csv", "id,text\n", "text", "empty"),
        ("a.jsonl", '{"a": "b", "c": "d"}\n', None, "--column.*'a', 'c'"),
        ("a.jsonl", '{"a": "b"}\n', "text", "no column is named 'text'.*'a'"),
        ("a.jsonl", '{"a": "b"}\n\n{"a": "c\n', "a", "a.jsonl, line 3: not valid JSON"),
        ("a.jsonl", '{"a": "b"}\n7\n', "a", "a.jsonl, line 2: 7 is not a record"),
    ],
)
def test_an_ambiguous_or_broken_table_names_the_cause(saved, name, content, column, message):
    with pytest.raises(WordvaneError, match=message):
        prepare(saved(name, content), column=column)


def test_a_column_of_something_that_has_none_is_refused():
    with pytest.raises(WordvaneError, match="has no columns"):
        prepare(["id,text", "1,a"], column="text")


@pytest.mark.parametrize(
    ("content", "column"),
    [
        ("1,red fox\n2,blue hen\n3,old cat\n", None),
        ("1,red fox\n2,blue hen\n3,old cat\n", "2"),
        ("#DIV/0!,red fox\n2,blue hen\n3,old cat\n", None),
        ("about 1,red fox\n2,blue hen\n3,old cat\n", "2"),
        ("red fox\nblue hen\nold cat\n", None),
        ("red fox,\nblue hen,1\nold cat,0\n", None),
        ("Animals\n\n1;red fox\n2;blue hen\n3;old cat\n", None),
        ("ham\tred fox\nspam\tblue hen\nham\told cat\n", "2"),
        ("label,text\nham,red fox\nspam,blue hen\nham,old cat\n", "2"),
        ("id,What did you see?\n1,red fox\n2,blue hen\n3,old cat\n", None),
        (",0\n0,red fox\n1,blue hen\n2,old cat\n", None),
        ("text,\nred fox,1\nblue hen,2\nold cat,3\n", None),
    ],
)
def test_the_first_row_is_kept_unless_it_is_a_header(saved, content, column):
    assert list(prepare(saved("a.csv", content), column=column)) == SENTENCES


@pytest.mark.parametrize("first", ["1,很好", "这个酒店很好", "评论\n很好"])
def test_a_chinese_table_keeps_its_first_row_of_text(saved, first):
    rest = "0,服务态度很差" if "," in first else "服务态度很差"
    assert prepare(saved("a.csv", f"{first}\n{rest}\n")).sentences == 2


def test_a_table_with_no_header_offers_its_columns_by_number(saved):
    with pytest.raises(WordvaneError, match=r"'ham,red fox', may not be a header.*'1', '2'"):
        prepare(saved("a.csv", "ham,red fox\nspam,blue hen\n"))


def test_ids_that_empty_cells_turned_into_floats_are_still_integers():
    baskets = pytest.importorskip("pandas").DataFrame([[55, 2], [7, None]]).to_numpy()
    assert repr(list(prepare(baskets))) == "[[55, 2], [7]]"


ODD_LINES = [
    "",
    "null",
    "{}",
    '{"Text": "cased"}',
    '{"text": 7}',
    '{"text": null}',
    '{"text": "a\\nb"}\r',
]


@given(
    st.lists(st.sampled_from([*ODD_LINES, '{"n": [1, {}], "text": "\\u96ea \\"x"}']), max_size=6)
)
def test_later_pieces_of_json_lines_are_read_as_the_first_is(lines):
    first, later = b'{"text": "red fox"}\n' * 300, "".join(f"{line}\n" for line in lines).encode()
    together, apart = (
        b"".join(block.data for block in json_blocks(iter(chunks), "a", "text", may_be_array=False))
        for chunks in ([first + later], [first, later, b""])
    )
    assert apart == together


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"text": "a"} {"text": "b"}', "line 302: not valid JSON"),
        ('{"text": "a"} {"text": "b"}\n', "line 302: not valid JSON"),
        ('{"text":\n"a"}', "line 302: not valid JSON"),
        ('{"text": ["a"]}', "item 302: found list"),
        ('{"text": "\\udc00"}', "item 302: .* half of a character"),
        ("7", "line 302: 7 is not a record"),
    ],
)
def test_a_mistake_in_a_later_piece_of_json_lines_is_named(line, message):
    chunks = b'{"text": "red fox"}\n' * 300, b'{"text": "hen"}\n', f"{line}\n".encode()
    with pytest.raises(WordvaneError, match=message):
        list(json_blocks(iter(chunks), "a", "text", may_be_array=False))


def test_an_array_that_memory_cannot_hold_is_refused_before_its_end(monkeypatch):
    monkeypatch.setattr("wordvane.text.sources.jsonl.usable_memory", lambda: 4000)
    chunks = iter([b"[", *[b'{"text": "red fox"},'] * 100])
    with pytest.raises(WordvaneError, match=r"a\.json: a JSON array is read whole"):
        json_blocks(chunks, "a.json", None, may_be_array=True)
    assert next(chunks)

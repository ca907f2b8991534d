"""Logs with one event a row."""

import csv
import gzip
import io
import json
import logging
from datetime import datetime, timedelta

import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st
from programs import SMALL

import wordvane
from wordvane.text.sources import events

LOG = {"column": "item", "group_by": "user", "order_by": "time"}
ROWS = [
    {"user": "bo", "item": "green tea", "price": 3, "time": 10},
    {"user": "al", "item": "Milk", "price": 1, "time": 100},
    {"user": "bo", "item": "jam, plum", "price": 2, "time": 9},
    {"user": "al", "item": "007", "price": 9, "time": 20},
    {"user": "bo", "item": "Milk", "price": 1, "time": 10},
]
SENTENCES = [["jam, plum", "green tea", "Milk"], ["007", "Milk"]]


def sentences(source, **options):
    return list(wordvane.prepare(source, **LOG | options))


def as_csv(rows, separator=","):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), delimiter=separator)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode()


def as_columns(rows):
    return {name: [row[name] for row in rows] for name in rows[0]}


def as_parquet(rows):
    pyarrow.parquet.write_table(pa.table(as_columns(rows)), file := io.BytesIO())
    return file.getvalue()


def as_lines(rows):
    return "\n".join(map(json.dumps, rows)).encode()


FILES = {
    "log.csv": as_csv,
    "log.tsv": lambda rows: as_csv(rows, "\t"),
    "log.csv.gz": lambda rows: gzip.compress(as_csv(rows)),
    "excel.csv": lambda rows: b"\xef\xbb\xbfSales;;;\r\n\r\n" + as_csv(rows, ";") + b";;;\r\n",
    "log.txt": lambda rows: as_csv(rows, "|").replace(b"user", b" User"),
    "log.jsonl": as_lines,
    "log.json": lambda rows: json.dumps(rows).encode(),
    "columns.json": lambda rows: json.dumps(as_columns(rows)).encode(),
    "log.parquet": as_parquet,
}


@pytest.mark.parametrize("name", FILES)
def test_every_kind_of_file_gives_each_users_items_in_time_order(name, tmp_path):
    (tmp_path / name).write_bytes(FILES[name](ROWS))
    assert sentences(tmp_path / name) == SENTENCES


@pytest.mark.parametrize("make", [list, iter, as_columns, pa.Table.from_pylist])
def test_so_does_a_table_in_memory(make):
    assert sentences(make(ROWS)) == SENTENCES


def test_pandas_ids_stay_integers_beside_empty_cells_and_categories():
    pandas = pytest.importorskip("pandas")
    times = pandas.to_datetime(["2024-03-01", "2024-01-01", "2024-02-01", None], utc=True)
    columns = {"user": pandas.Categorical(["al"] * 4), "time": times}
    frame = pandas.DataFrame(columns | {"item": [7, 8, None, 9]}, index=[3, 1, 0, 2])
    assert [list(map(repr, each)) for each in sentences(frame)] == [["8", "7"]]


def test_so_do_ids_that_pandas_saved_as_floats(tmp_path):
    (tmp_path / "log.csv").write_bytes(b"user,item,time\n1,7.0,2\n1,,3\n1,80.0,1\n")
    assert sentences(tmp_path / "log.csv") == [["80", "7"]]


def test_a_group_may_span_files_of_different_kinds(tmp_path):
    rows = [{"user": 7, "item": item, "time": time} for time, item in enumerate("abc", 9)]
    (tmp_path / "1.parquet").write_bytes(as_parquet(rows[2:]))
    (tmp_path / "2.csv").write_bytes(as_csv(rows[:2]))
    assert sentences(tmp_path) == sentences(tmp_path.iterdir()) == [["a", "b", "c"]]


def test_long_json_lines_may_change_their_types(tmp_path):
    rows = [{"user": n % 2, "item": f"i{n}", "time": -n, "pad": "x" * 999} for n in range(3500)]
    rows[1500]["user"], rows[3400]["user"] = None, "0"
    (tmp_path / "log.jsonl").write_bytes(as_lines(rows))
    even, odd = sentences(tmp_path / "log.jsonl")
    assert even == [f"i{n}" for n in range(3498, -1, -2) if n != 1500]
    assert len(odd) == 1750


def test_without_order_by_the_rows_keep_their_order():
    assert sentences(ROWS, order_by=None) == [["green tea", "jam, plum", "Milk"], ["Milk", "007"]]


@pytest.mark.parametrize("both", ["user, time", ["user", "time"]])
def test_several_columns_may_group_or_order(both):
    assert sentences(ROWS, group_by=both, order_by="price")[0] == ["Milk", "green tea"]
    assert sentences(ROWS, order_by="time,price")[0] == ["jam, plum", "Milk", "green tea"]


def test_columns_go_by_number_and_the_only_other_one_holds_the_items(tmp_path):
    (tmp_path / "u.data").write_bytes(b"1\t50\t9\n2\t51\t3\n1\t52\t8\n")
    options = {"column": None, "group_by": "1", "order_by": "3"}
    assert sentences(tmp_path / "u.data", **options) == [["52", "50"], ["51"]]


def test_rows_without_a_user_are_not_one_user(caplog):
    rows = [*ROWS, *({**ROWS[0], "user": user} for user in ("", " ", "NULL", None, "\\N"))]
    with caplog.at_level(logging.INFO, "wordvane"):
        assert sentences(rows) == SENTENCES
    assert "skipped 5 rows with empty cells (5 in 'user')" in caplog.text


@given(st.lists(st.tuples(*[st.integers(-3, 3)] * 3), min_size=1, max_size=30))
def test_grouping_matches_plain_python(triples):
    groups = {user: [] for user, _, _ in triples}
    for user, item, _ in sorted(triples, key=lambda triple: triple[2]):
        groups[user].append(item)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(events, "BLOCK_EVENTS", 4)
        rows = [dict(zip(("user", "item", "time"), each, strict=True)) for each in triples]
        assert sentences(rows) == list(groups.values())


def in_order(times, **options):
    """The positions of the times, the earliest first."""
    columns = {"user": [0] * len(times), "item": list(range(len(times))), "time": times}
    return sentences(columns, **options)[0]


START = datetime(2023, 12, 31, 0, 5, 9)
MOMENTS = [START + timedelta(hours=hours) for hours in (40, 0, 12, 0.001, 9000, 1, 11.9, 13, 800)]


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%dT%H:%M:%S.%fZ",
        "%Y/%m/%d %H:%M:%S,%f",
        "%d/%m/%Y %H:%M:%S",
        "%d.%m.%Y %H.%M.%S",
        "%Y-%m-%d %H-%M-%S",
        "%Y-%m-%d_%H-%M-%S",
        "%d-%b-%y %I.%M.%S.%f %p",
        "%m/%d/%y %I:%M:%S %p",
        "%H:%M:%S %d-%m-%Y",
        "%B %d, %Y at %I:%M:%S%p",
        "%d-%b-%y %H:%M:%S",
        "%a %b %d %H:%M:%S CET %Y",
        "%a, %d %b %Y %H:%M:%S +0100",
        "%a %b %d %Y %H:%M:%S GMT+0800 (China Standard Time)",
        "%d/%b/%Y:%H:%M:%S -0700",
        "%Y%m%dT%H%M%S",
        "%Y%m%d%H%M%S",
        "%Y年%m月%d日 %H时%M分%S秒",
    ],
)
def test_times_are_read_as_people_write_them(form):
    texts = [moment.strftime(form.encode("unicode_escape").decode()) for moment in MOMENTS]
    texts = [text.encode().decode("unicode_escape") for text in texts]  # strftime may need ASCII
    assert in_order(texts) == sorted(range(len(MOMENTS)), key=MOMENTS.__getitem__)


@given(st.lists(st.datetimes(datetime(1970, 1, 1), datetime(2060, 1, 1)), min_size=1, max_size=6))
def test_any_times_sort_as_python_sorts_them(moments):
    texts = [moment.strftime("%m/%d/%y %I:%M:%S.%f %p") for moment in moments]
    expected = sorted(range(len(moments)), key=moments.__getitem__)
    assert in_order(texts, date_order="mdy") == expected
    assert in_order(list(map(str, moments))) == expected


@pytest.mark.parametrize(
    "times",
    [
        ["9", "10", "1e2"],
        ["-1.5", "-1.25", "0"],
        ["9:05", "10:00:01", "1:00 PM"],
        ["1/2/2024", "1/2/2024 0:01", "13/2/2024 9:30"],
        ["2024-1-5 9:5:30", "2024-1-5 9:6:10", "2024-1-5 9:10:5"],
        ["2024-01-05 09-05", "2024-01-05 09-15", "2024-01-05 10-01"],
        ["5.1.2024 9.05", "5.1.2024 13.10", "13.1.2024 0.01"],
        ["31122023", "01012024", "02012024"],
        ["12.2019", "01.2020", "2.2020"],
        [12.2019, 1.202, 2.202],  # as pandas reads those
        ["12/2023", "01/2024", "02/2024"],
        ["1.2024", "2.5", "12.2023"],  # not all are months
        ["231229", "231230", "231231"],  # the same order, whichever is the year
        ["100140", "100199", "100201"],  # ids
        ["2024/1/2 上午12:10", "2024/1/2 上午9:00", "2024/1/2 下午1:00"],
        ["2024-01-02T12:00+08:00", "2024-01-02T05:00Z", "2024-01-02T01:00-05:00"],
        ["Nov 3 2024 1:30 EDT", "Nov 3 2024 1:10 EST", "Nov 3 2024 6:20 UTC"],
        ["01/02/2024", "01/03/2024", "01/04/2024"],  # the same order, whichever is the day
    ],
    ids=str,
)
def test_these_rise(times):
    assert in_order([times[2], times[0], times[1]]) == [1, 2, 0]


@pytest.mark.parametrize("times", [["01/02/2024", "02/01/2024"], ["01022024", "02012024"]], ids=str)
def test_the_day_is_never_guessed(times):
    with pytest.raises(wordvane.WordvaneError, match=r"'01/02/2024'.*--date-order dmy or mdy"):
        in_order(times)
    assert in_order(times, date_order="mdy") == [0, 1]
    assert in_order(times, date_order="dmy") == [1, 0]


@pytest.mark.parametrize(
    ("times", "date_order"),
    [
        (["010124", "311223"], "dmy"),
        ([10124, 311223], "dmy"),
        (["010100", "311299"], "dmy"),
        (["010124", "123123"], "mdy"),
    ],
    ids=str,
)
def test_six_digits_that_may_be_a_date_need_the_date_order(times, date_order):
    with pytest.raises(
        wordvane.WordvaneError, match=f"may be dates; give --date-order {date_order} "
    ):
        in_order(times)
    assert in_order(times, date_order=date_order) == [1, 0]
    assert in_order(times, date_order="ymd") == [0, 1]


def test_nor_is_it_when_only_the_times_would_tell_two_spellings_apart():
    with pytest.raises(wordvane.WordvaneError, match="--date-order"):
        in_order(["01/02/2024 9:00", "2024-02-01 8:00"])


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (["15/01/24", "14/02/25"], "--date-order dmy or ymd"),
        (["13/01/2024", "01/13/2024"], "'01/13/2024', which is not a whole date in the order dmy"),
        (["2024-01-01", "2024-02-30 10:15"], "'2024-02-30 10:15', which is not"),
        (["2024-01-01 10:75"], "'2024-01-01 10:75', which is not"),
        (["2024-01-01", "soon"], "'soon', which is not"),
        (["Dec 31 23:59", "Jan 1 00:01"], "'Dec 31 23:59', which is not"),
        (["1", "2", "3", "oops"], "'oops', which is not"),
        (["1,999", "2,001"], "'1,999', which is not"),
        (["2024-01-01 10:00", "2024-01-01 10:00Z"], "cannot be compared"),
        (["2024-01-01 10:00", "11:00"], "cannot be compared"),
        (["2024-01-01 10:00 JST", "2024-01-01 10:00 HKT"], "cannot be compared"),
        ([None, ""], "every row has an empty cell .2 in 'time'"),
    ],
)
def test_times_that_have_no_sure_order_are_refused(times, message):
    with pytest.raises(wordvane.WordvaneError, match=message):
        in_order(times)


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (ROWS, {"group_by": "customer"}, "no column is named 'customer'; its columns are 'user'"),
        (ROWS, {"group_by": None}, "also give --group-by"),
        (ROWS, {"group_by": "item"}, "both column and group_by"),
        (ROWS, {"column": None}, "which column holds the items"),
        ([*ROWS, "tea"], {}, "item 6: 'tea' is not a record"),
        ([["a", "b"]], {}, "this list has no columns"),
        ({"user": [1], "item": [[1, 2]], "time": [1]}, {}, "holds lists"),
        ({"user": [1], "item": [1, 2], "time": [1]}, {}, "differ in length"),
        ({"user": [1], "item": ["a\0b"], "time": [1]}, {}, "NUL"),
        ({"user": [], "item": [], "time": []}, {}, "the corpus is empty"),
    ],
)
def test_a_mistake_is_named(source, options, message):
    with pytest.raises(wordvane.WordvaneError, match=message):
        sentences(source, **options)


PURCHASES = [{"user": n % 40, "item": f"sku{n % 23}", "time": -n} for n in range(800)]


def test_a_log_without_group_by_is_an_error_that_names_the_options():
    rows = PURCHASES + [{"item": "gift card"}] * 20
    with pytest.raises(wordvane.WordvaneError, match=r"800 of .* 820 .*--group-by and --order-by"):
        wordvane.train(rows, column="item", **SMALL)


def test_a_grouped_log_trains_although_most_users_came_once():
    visitors = [{"user": 100 + n, "item": "sku1", "time": 0} for n in range(5000)]
    assert wordvane.train(PURCHASES + visitors, **LOG, **SMALL).report.sentences == 5040


def test_workers_and_updates_read_a_log_as_one_process_does(tmp_path):
    (tmp_path / "log.csv").write_bytes(as_csv(PURCHASES))
    model = wordvane.train(tmp_path / "log.csv", **LOG, **SMALL, workers=3)
    assert (model.report.sentences, model.report.tokens) == (40, 800)
    model.save(tmp_path / "model.wv")
    model = wordvane.load(tmp_path / "model.wv")
    assert "Milk" in model.update(ROWS, **LOG, min_count=1).added_words
    assert model.update([["sku1", "new"]] * 5).added_words == ["new"]

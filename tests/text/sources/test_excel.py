import datetime
import io

import openpyxl
import pytest

from wordvane import WordvaneError, prepare

REVIEWS = [["id", "body"], [1, "red; fox"], [], [2, 'a "blue"\nhen']]
EXPECTED = [["red", "fox"], ["a", "blue", "hen"]]


@pytest.fixture
def workbook(tmp_path):
    def save(**sheets):
        book = openpyxl.Workbook()
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            sheet.sheet_state = "hidden" if name == "hidden" else "visible"
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return save


@pytest.mark.parametrize("column", [None, "Body", "2"])
@pytest.mark.parametrize("title", [[], [["Reviews of March"], []]])
def test_a_sheet_is_a_table(workbook, column, title):
    path = workbook(reviews=title + REVIEWS, hidden=REVIEWS)
    assert list(prepare(path, column=column, tokenizer="words", encoding="gb18030")) == EXPECTED


def test_a_workbook_without_a_name_is_not_taken_for_an_archive(workbook):
    content = io.BytesIO(workbook(reviews=REVIEWS).read_bytes())
    assert list(prepare(content, tokenizer="words")) == EXPECTED


def test_every_sheet_that_has_the_column_is_read(workbook):
    path = workbook(notes=[["Made in March"]], first=REVIEWS, second=[["body"], ["last one"]])
    assert list(prepare(path, column="body", tokenizer="words")) == [*EXPECTED, ["last", "one"]]
    with pytest.raises(WordvaneError, match=r"book\.xlsx/notes.*no column is named 'text'"):
        prepare(path, column="text")


def test_a_sheet_can_be_a_log_of_events(workbook):
    day = datetime.datetime(2024, 1, 2)
    rows = [["user", "item", "time"], [1, 7, day.replace(hour=9)], [1, 55, day]]
    corpus = prepare(workbook(log=rows), column="item", group_by="user", order_by="time")
    assert [list(map(str, each)) for each in corpus] == [["55", "7"]]

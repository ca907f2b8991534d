"""The sheets of an Excel or OpenDocument workbook, each as a CSV file."""

import csv
import io
import logging
from collections.abc import Iterator
from typing import Any

from wordvane.errors import WordvaneError
from wordvane.storage.files import format_suffix
from wordvane.storage.reader import OFFICE, Input
from wordvane.text.sources.columns import same_name
from wordvane.text.sources.dialect import MAX_TITLE_ROWS

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")

log = logging.getLogger(__name__)


def is_workbook(file: Input) -> bool:
    suffix = format_suffix(file.name)
    return suffix in SUFFIXES if suffix else bool(OFFICE.match(file.head))


def is_sheet(name: str) -> bool:
    """Whether `sheets_of` gave a CSV file this name."""
    return format_suffix(name.rpartition("/")[0]) in SUFFIXES


def sheets_of(file: Input, column: str | None) -> Iterator[io.StringIO]:
    """The visible sheets; if some have a column of that name, only those."""
    sheets = _rows_by_sheet(file)
    named = [name for name, rows in sheets.items() if column and _has_column(rows, column)]
    for name, rows in sheets.items():
        if named and name not in named:
            log.info(f"{file.name}: the sheet {name!r} has no column {column!r}, and is left out.")
            continue
        text = io.StringIO()
        text.name = f"{file.name}/{name}.csv"
        # Quoted, so that nothing within a cell is taken for the separator.
        writer = csv.writer(text, quoting=csv.QUOTE_ALL, lineterminator="\n")
        writer.writerows(map(_as_displayed, row) for row in rows)
        text.seek(0)
        yield text


def _rows_by_sheet(file: Input) -> dict[str, list[list[Any]]]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        with file.random_access() as local:
            book = CalamineWorkbook.from_filelike(local)
        names = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in names)
        return {sheet.name: sheet.to_python() for sheet in sheets}
    except CalamineError as error:
        raise WordvaneError(
            f"{file.name}: not a workbook that can be read ({error}); "
            "save it again without a password, or as CSV"
        ) from error


def _has_column(rows: list[list[Any]], column: str) -> bool:
    cells = (cell for row in rows[:MAX_TITLE_ROWS] for cell in row)
    return not column.isdecimal() and any(same_name(cell, column) for cell in cells)


def _as_displayed(cell: Any) -> Any:
    """A workbook stores the id 7 as 7.0."""
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell

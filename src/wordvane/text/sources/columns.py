"""Which column of a table holds the text, or which hold the events of a log."""

import logging
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from wordvane.errors import WordvaneError
from wordvane.settings.text import ReadingSettings

SAMPLE_ROWS = 200
# Numbers, dates and times, however they are punctuated, flags, and a spreadsheet's errors.
NOT_TEXT = re.compile(
    r"[\W\d]*(?:(?<=\d)[TeE][\W\d]+Z?)?|true|false|nan|null|#?n/?a|-?inf(?:inity)?"
    r"|#(?:div/0|ref|value|name|num)[!?]",
    re.IGNORECASE,
)

log = logging.getLogger(__name__)


class Batch(NamedTuple):
    """Some rows of a table."""

    where: str
    columns: Sequence[Any]
    """Each is an Arrow array, a pandas column or a list."""


def same_name(name: object, column: str) -> bool:
    return str(name).replace("\ufeff", "").strip().casefold() == column.strip().casefold()


def choose_column(
    names: Sequence[Any], column: str | None, where: str, sample: Callable[[int], Iterable[Any]]
) -> int:
    """The position of the column that was asked for, or else of the only one that holds text."""
    listed, positions = _quoted_names(names), range(len(names))
    if column is not None:
        found = [at for at in positions if names[at] == column]
        found = found or [at for at in positions if same_name(names[at], column)]
        if not found and column.isdecimal():  # its number, from 1
            found = [at for at in positions if str(at + 1) == column]
        if len(found) != 1:
            problem = f"{len(found)} columns are" if found else "no column is"
            raise WordvaneError(f"{where}: {problem} named {column!r}; its columns are {listed}")
        return found[0]
    found = [at for at in positions if len(names) == 1 or any(map(is_text, sample(at)))]
    if len(found) != 1:
        raise WordvaneError(
            f"{where}: say which column holds the text with --column (column= in Python), and "
            f"for a log with one item a row add --group-by and --order-by; its columns are {listed}"
        )
    log.info("Reading the column %.60r.", names[found[0]])
    return found[0]


def event_columns(names: Sequence[Any], settings: ReadingSettings, where: str) -> list[int]:
    """The positions of a log's items, of its `group_by` columns and of its `order_by` columns."""

    def position(column: str) -> int:
        return choose_column(names, column, where, lambda _: ())

    keys = list(map(position, settings.group_columns + settings.order_columns))
    others = [at for at in range(len(names)) if at not in keys]
    if settings.column is None and len(others) != 1:
        raise WordvaneError(
            f"{where}: say which column holds the items with --column (column= in Python); "
            f"its columns are {_quoted_names(names)}"
        )
    item = others[0] if settings.column is None else position(settings.column)
    if item in keys[: len(settings.group_columns)]:
        raise WordvaneError(
            f"{where}: {names[item]!r} is both column and group_by; "
            "column holds the items, and group_by the user, the session or the basket"
        )
    return [item, *keys]


def _quoted_names(names: Sequence[Any]) -> str:
    return ", ".join(f"{str(name)[:40]!r}" for name in names[:30])


def require_equal_lengths(columns: Iterable[Any], where: str) -> None:
    if len(lengths := set(map(len, columns))) > 1:
        raise WordvaneError(f"{where}: its columns differ in length: {sorted(lengths)}")


def is_text(cell: Any) -> bool:
    if isinstance(cell, str):
        return not NOT_TEXT.fullmatch(cell.strip())
    return isinstance(cell, Iterable) and not isinstance(cell, Mapping | bytes)


def unwrapped(cells: Any) -> Any:
    """The values of a categorical Arrow column, or of an extension type such as a tensor."""
    if hasattr(cells.type, "index_type"):
        cells = cells.cast(cells.type.value_type)
    return cells.cast(cells.type.storage_type) if hasattr(cells.type, "storage_type") else cells

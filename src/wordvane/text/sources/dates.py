"""Putting a column of numbers, dates or times in order, however they were written.

A log has millions of distinct times but few distinct days. So a kernel takes the time of day out of
each cell, and dateutil parses the distinct texts that remain.
"""

import contextlib
import itertools
import re
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from dateutil import parser

from wordvane.errors import WordvaneError
from wordvane.jit.compile import inline, kernel
from wordvane.text.sources.columns import SAMPLE_ROWS
from wordvane.text.sources.records import offsets_of, split_text

DATE_ORDERS = ("dmy", "mdy", "ymd")
# 01/02/2024 or 1.2.24, which does not say which number is the day.
SHORT_DATE = re.compile(r"(?<![\d:])(\d\d?)([-/. ]|\. )(\d\d?)\2(\d{4}|\d\d?)(?![\d:])")
TIME_OF_DAY = re.compile(r"\d\d?:\d\d[\d:.,]* ?([ap]\.?m\.?)?", re.IGNORECASE)
NUMBER = r"[-+]?[\d,]*\.?[\d,]*"
# Times of day that need colons before the kernel can find them.
TIME_REWRITES = {
    # dateutil would take what follows a hyphen for a time zone.
    r"^(\d+[-/.]\w+[-/.]\d+)[ _T](\d\d?)[-.](\d\d)[-.](\d\d)": r"\1 \2:\3:\4",
    r"^(\d+[-/.]\w+[-/.]\d+)[ _](\d\d?)[-.](\d\d)\b": r"\1 \2:\3",
    r" (\d\d?)\.(\d\d)\.(\d\d)$": r" \1:\2:\3",
    r"(\d{8})[T ](\d\d)(\d\d)(\d\d)": r"\1T\2:\3:\4",
    r"(\d+)[时時点](\d\d)分": r"\1:\2:",
}
# Forms that dateutil refuses or misreads.
DATE_REWRITES = {
    r"(?<=/\d{4}):": " ",  # web servers' logs
    r"(?:GMT|UTC) ?(?=[-+]\d)| ?\(.*\)$": "",  # JavaScript
    r"(\d+) ?年 ?(\d+) ?月 ?(\d+) ?[日号]": r"\1-\2-\3 ",
    r"(\d+)[时時点](\d+)分": r"\1:\2:",
    r"秒|:$": "",
    r"(?:上午|午前)(.*)": r"\1 AM",
    r"(?:下午|午後)(.*)": r"\1 PM",
}
# Hours east of UTC, for names that one log may mix. Any other name must be the only one.
ZONES = {"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
ZONES |= {"BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "AEST": 10, "AEDT": 11}
MAX_LOG_YEARS = 30  # the last two digits of ids vary more than a log's years do
NO_DATE = datetime(4, 1, 1)  # a leap year that no log has
MICROSECOND, SECOND = timedelta(microseconds=1), 1_000_000
COLON, POINT, COMMA, ZERO = b":.,0"


def sortable(cells: Any, date_order: str | None, where: str) -> Any:
    """An Arrow column without nulls, as values whose order is that of its numbers or dates."""
    if cells.type == pa.large_string():
        cells = _as_numbers(cells)
    if pa.types.is_floating(cells.type):
        return _as_months(cells.to_numpy())
    if pa.types.is_integer(cells.type):
        if not _are_eight_digit_dates(numbers := cells.to_numpy()):
            return _as_six_digit_dates(numbers, date_order, where)
        digits = pc.utf8_lpad(cells.cast(pa.large_string()), 8, "0")
        cells = pc.replace_substring_regex(digits, "^(..)(..)", r"\1/\2/")
    return _microseconds(cells, date_order, where) if cells.type == pa.large_string() else cells


def _as_numbers(cells: Any) -> Any:
    for kind in pa.int64(), pa.float64():
        with contextlib.suppress(pa.ArrowInvalid):
            cells[:1].cast(kind)  # a cast that fails goes on to the end, and slowly
            return cells.cast(kind)
    return cells


def _as_months(numbers: np.ndarray) -> np.ndarray:
    """The same numbers, or year and month if every one is a month such as 12.2023."""
    if not 1 <= numbers.min() <= numbers.max() < 13:
        return numbers
    digits = np.rint(numbers.astype(np.float64) * 10_000)
    months, years = np.divmod(digits, 10_000)
    is_month = (
        (years >= 1900) & (years < 2100) & ((digits / 10_000).astype(numbers.dtype) == numbers)
    )
    return years * 100 + months if is_month.all() else numbers


def _as_six_digit_dates(numbers: np.ndarray, date_order: str | None, where: str) -> np.ndarray:
    """The same numbers, or year, month and day if every one is a date such as 311223.

    These may also be ids, or dates with the year first, so only `date_order` can decide.
    """
    if date_order == "ymd" or not 1_01_00 <= numbers.min() <= numbers.max() <= 31_12_99:
        return numbers
    first, second = np.divmod(numbers.astype(np.int64) // 100, 100)
    years = (numbers - 69) % 100  # counted from 1969, as strptime does
    readings: dict[str, np.ndarray] = {
        order: years * 10_000 + months * 100 + days
        for order, (days, months) in {"dmy": (first, second), "mdy": (second, first)}.items()
        if ((days >= 1) & (days <= 31) & (months >= 1) & (months <= 12)).all()
    }
    if date_order:
        return readings.get(date_order, numbers)
    if np.ptp(years) > MAX_LOG_YEARS or _sort_alike([numbers, *readings.values()]):
        return numbers
    raise WordvaneError(
        f"{where} holds numbers such as {numbers[0]:06}, which may be dates; give --date-order "
        f"{' or '.join(readings)} (date_order= in Python), or ymd to sort them as numbers"
    )


def _sort_alike(columns: list[np.ndarray]) -> bool:
    ranks = (np.unique(column, return_inverse=True)[1].tobytes() for column in columns)
    return len(columns) == 1 or len(set(ranks)) == 1


def _are_eight_digit_dates(numbers: np.ndarray) -> bool:
    """Whether these are dates such as 31012024, which do not sort as numbers do."""
    if not 1_01_1900 <= numbers.min() <= numbers.max() <= 31_12_2099:
        return False
    years, middles = numbers % 10_000, numbers // 10_000 % 100
    in_range = (years >= 1900) & (years < 2100) & (middles <= 31)
    return bool(in_range.all()) and np.ptp(numbers) >= 10_000


def _microseconds(cells: Any, date_order: str | None, where: str) -> np.ndarray:
    rewritten, first = cells, "\n".join(cells[:SAMPLE_ROWS].to_pylist())
    for pattern, replacement in TIME_REWRITES.items():
        if re.search(pattern, first, re.MULTILINE):
            rewritten = pc.replace_substring_regex(rewritten, pattern, replacement)
    remainders, times = zip(*map(_split_off_times, filter(len, rewritten.chunks)), strict=True)
    encoded = pa.chunked_array(remainders).dictionary_encode().combine_chunks()
    texts, codes = encoded.dictionary.to_pylist(), encoded.indices.to_numpy()

    def quoted(code: int) -> str:
        return f"{cells[int((codes == code).argmax())].as_py()[:60]!r}"

    readings, failures = {}, {}
    short = [code for code, text in enumerate(texts) if SHORT_DATE.search(text)]
    for order in [date_order] if date_order else DATE_ORDERS[: 3 if short else 1]:
        parsed = list(itertools.takewhile(bool, (_parsed(text, order) for text in texts)))
        if len(parsed) == len(texts):
            readings[order] = parsed
        else:
            failures[order] = len(parsed)
    if not readings:
        order = max(failures, key=failures.__getitem__)
        if re.fullmatch(NUMBER, texts[failures[order]]):  # blame the stray text among numbers
            others = (code for code, text in enumerate(texts) if not re.fullmatch(NUMBER, text))
            failures[order] = next(others, failures[order])
        read_as = f" in the order {order}" if failures[order] in short else ""
        raise WordvaneError(
            f"{where} holds {quoted(failures[order])}, which is not a whole date{read_as}; "
            "write every cell as a plain number, or every cell like 2024-01-31 13:45"
        )
    days = [_relative_microseconds(parsed, quoted, where) for parsed in readings.values()]
    if not _sort_alike(days):
        raise WordvaneError(
            f"{where} holds dates such as {quoted(short[0])}, and none shows which number is the "
            f"day; give --date-order {' or '.join(readings)} (date_order= in Python)"
        )
    return days[0][codes] + np.concatenate(times)  # type: ignore[no-any-return]


def _parsed(text: str, order: str) -> tuple[datetime, object] | None:
    """A datetime and its time zone, or TIME_OF_DAY if it has no date. None if it is neither."""
    for pattern, replacement in DATE_REWRITES.items():
        text = re.sub(pattern, replacement, text)
    zone: list[str | None] = [None]

    def offset_of(name: str | None, seconds: int | None) -> int:
        seconds = ZONES[name] * 3600 if seconds is None and name in ZONES else seconds
        zone[0] = name if seconds is None else "UTC"
        return seconds or 0

    try:
        text = SHORT_DATE.sub(lambda found: _year_first(found, order), text, count=1)
        moment = parser.parse(text, default=NO_DATE, tzinfos=offset_of).astimezone(UTC)
    except (ValueError, OverflowError):
        return None
    if TIME_OF_DAY.fullmatch(text):
        return moment, TIME_OF_DAY
    is_number = re.fullmatch(NUMBER, text)  # dateutil would read any number as a date
    return None if is_number or abs(moment.year - NO_DATE.year) <= 1 else (moment, zone[0])


def _year_first(found: re.Match[str], order: str) -> str:
    parts = dict(zip(order, found.group(1, 3, 4), strict=True))
    year_format = "%Y" if len(parts["y"]) == 4 else "%y"
    day = datetime.strptime("{y} {m} {d}".format(**parts), f"{year_format} %m %d")
    return day.date().isoformat()


def _relative_microseconds(parsed: list[Any], quoted: Any, where: str) -> np.ndarray:
    moments, origins = zip(*parsed, strict=True)
    if others := [code for code, origin in enumerate(origins) if origin != origins[0]]:
        raise WordvaneError(
            f"{where} holds {quoted(0)} and {quoted(others[0])}, which cannot be compared; "
            "give every cell a date, and every cell or none a time zone such as +01:00"
        )
    return np.array([(moment - moments[0]) // MICROSECOND for moment in moments])


def _split_off_times(cells: Any) -> tuple[Any, np.ndarray]:
    """Each text with its time of day set back to 0:00 or 12:00, and the microseconds taken off."""
    offsets = offsets_of(cells)
    data = np.frombuffer(cells.buffers()[2], np.uint8)[offsets[0] : offsets[-1]].copy()
    offsets, times = offsets - offsets[0], np.zeros(len(cells), np.int64)
    _extract_times(data, offsets, times)
    return split_text(data.data, offsets), times


@kernel
def _extract_times(data: np.ndarray, offsets: np.ndarray, times: np.ndarray) -> None:
    """The half of the day stays in the text, so that 12:30 AM and 12:30 PM keep their meaning."""
    for cell in range(len(times)):
        start, end = offsets[cell], offsets[cell + 1]
        for colon in range(start + 1, end):
            if data[colon] != COLON:
                continue
            first = colon
            while first > start and _is_digit(data[first - 1]):
                first -= 1
            if not 1 <= colon - first <= 2:  # a year, in 10/Oct/2000:13:55:36
                continue
            if not _has_minutes_after(data, colon, end):  # 9:5:30 is left to dateutil
                break
            hours = _extract_digits(data, first, colon)
            if hours >= 12:
                data[first], data[first + 1], hours = ZERO + 1, ZERO + 2, hours - 12
            total = (hours * 60 + _extract_digits(data, colon + 1, colon + 3)) * 60 * SECOND
            if _has_minutes_after(data, colon + 3, end) and data[colon + 3] == COLON:
                total += _extract_digits(data, colon + 4, colon + 6) * SECOND
                at, unit = colon + 7, SECOND
                has_fraction = at < end and (data[at - 1] == POINT or data[at - 1] == COMMA)
                while has_fraction and at < end and _is_digit(data[at]):
                    unit //= 10
                    total += _extract_digits(data, at, at + 1) * unit
                    at += 1
            times[cell] = total
            break


@inline
def _is_digit(byte: int) -> bool:
    return ZERO <= byte <= ZERO + 9


@inline
def _has_minutes_after(data: np.ndarray, colon: int, end: int) -> bool:
    return colon + 2 < end and ZERO <= data[colon + 1] <= ZERO + 5 and _is_digit(data[colon + 2])


@inline
def _extract_digits(data: np.ndarray, start: int, stop: int) -> int:
    """Returns the digits' value, and overwrites them with zeros."""
    value = 0
    for at in range(start, stop):
        value = 10 * value + data[at] - ZERO
        data[at] = ZERO
    return value

"""Dates and durations as people spell them, held to the microsecond so that year 9999 fits."""

import calendar
import re
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from dateutil import parser

from superlearner.data.arrays import Array

DATES, DURATIONS = np.dtype("datetime64[us]"), np.dtype("timedelta64[us]")
_DAY = np.timedelta64(1, "D")

_MONTH = rf"(?:{'|'.join([*calendar.month_name[1:], *calendar.month_abbr[1:], 'Sept'])})\.?"
_WEEKDAY = rf"(?:(?:{'|'.join(calendar.day_abbr)})[a-z]*\.?,? )?"
_DAY_OF_MONTH = r"\d\d?(?:[a-z]{2})?"
_TIME = r"(?:[t ,:]+\d\d?:\d\d.*)?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_YEAR_FIRST = re.compile(rf"\d{{4}}[-/. ](?:\d\d?|{_MONTH})[-/. ]\d\d?{_TIME}", re.I)
_YEAR_LAST = re.compile(rf"(\d\d?)([-/.]) ?(\d\d?)\2 ?{_YEAR}{_TIME}", re.I)
_NAMED = re.compile(
    rf"{_WEEKDAY}(?:(?:{_DAY_OF_MONTH}[-./ ]*)?{_MONTH}[-,/ ]*|{_MONTH} {_DAY_OF_MONTH},? )"
    rf"{_YEAR}{_TIME}",
    re.I,
)
_CENTURY = r"(?:1[89]|2[01])\d\d"  # Other pairs of numbers are more likely codes.
_WHOLE_MONTH = re.compile(
    rf"{_CENTURY}[-/M](?:0[1-9]|1[0-2]|{_MONTH})|(?:0?[1-9]|1[0-2])[-/]{_CENTURY}", re.I
)
_QUARTER = re.compile(rf"({_CENTURY})[- ]?Q([1-4])|Q([1-4])[-/ ]({_CENTURY})", re.I)
_WEEK = re.compile(rf"({_CENTURY})-?W(\d\d)", re.I)
_IN_PARTS = re.compile(r"(?:\d+ ?[dhms][a-z]* ?){2,}")  # As in 3h 25m.
_CLOCK = re.compile(
    r"(?:(-?\d+) days?,? ?\+?)?(?:(-?)(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?(?: ?([ap])m)?)?",
    re.I,
)


def in_days(times: Array) -> Array:
    """Dates as days since 1970, and durations as days."""
    return (times - np.datetime64(0, "us") if times.dtype.kind == "M" else times) / _DAY


def from_days(days: Array, kind: str) -> Array:
    """The reverse of :func:`in_days` for "dates" and "durations"; other kinds stay numbers."""
    if kind not in ("dates", "durations"):
        return days
    return np.round(days * 86_400e6).astype(DATES if kind == "dates" else DURATIONS)


def as_dates(column: pd.Series) -> Array:
    """Dates, periods or their objects; one in a time zone counts in UTC."""
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    if isinstance(column.dtype, pd.DatetimeTZDtype):
        column = column.dt.tz_convert(None)
    if column.dtype.kind == "M":
        return column.to_numpy().astype(DATES)
    codes, found = pd.factorize(column.to_numpy())
    return np.array([*map(_naive, found), None], DATES)[codes]


def _naive(date: Any) -> Any:
    if isinstance(date, pd.Period):
        return date.start_time
    return date.astimezone(UTC).replace(tzinfo=None) if getattr(date, "tzinfo", None) else date


def resembles_date(text: str) -> bool:
    shapes = (_YEAR_FIRST, _YEAR_LAST, _NAMED, _WHOLE_MONTH, _QUARTER, _WEEK)
    return any(shape.fullmatch(text) for shape in shapes)


def are_seasons(cells: Sequence[str]) -> bool:
    """Whether each cell spans two years, as 2010-11 does beside 2011-12."""
    spans = [re.fullmatch(r"\d\d(\d\d)[-/](\d\d)", cell) for cell in cells]
    return len(cells) > 1 and all(
        span and (int(span[1]) + 1) % 100 == int(span[2]) for span in spans
    )


def without_century(cells: Sequence[str]) -> list[str]:
    matches = (_YEAR_LAST.fullmatch(cell) or _NAMED.fullmatch(cell) for cell in cells)
    return [match[0] for match in matches if match and len(match["year"]) == 2]


def day_order(cells: Sequence[str]) -> tuple[list[str], list[str], list[str]]:
    """The cells that prove the day to be first, those that prove the month, and those in doubt."""
    matches = [match for cell in cells if (match := _YEAR_LAST.fullmatch(cell))]
    return (
        [match[0] for match in matches if int(match[1]) > 12 or match[2] == "."],
        [match[0] for match in matches if int(match[3]) > 12],
        [match[0] for match in matches if int(match[1]) != int(match[3])],
    )


def read_dates(cells: Sequence[str], day_first: bool) -> Array:
    """Dates in any of the usual spellings, and NaT for other text."""
    return _parsed(cells, "ISO8601", _YEAR_FIRST.fullmatch, partial(_date, day_first=day_first))


def read_year_first(cells: Sequence[str]) -> Array:
    return read_dates([cell if _YEAR_FIRST.fullmatch(cell) else "" for cell in cells], False)


def read_formatted(cells: Sequence[str], date_format: str) -> Array:
    """Dates in a ``strptime`` format, and NaT for other text."""
    width = len(datetime(2000, 12, 12).strftime(date_format))

    def suits(cell: str) -> bool:  # strptime would take the number 2011 for %Y%m%d's 2011-1-1.
        return cell[:1].isalnum() and (not cell.isdigit() or len(cell) == width)

    def single(cell: str) -> datetime | None:
        return datetime.strptime(cell, date_format) if suits(cell) else None

    return _parsed(cells, date_format, suits, single)


def _parsed(
    cells: Sequence[str],
    date_format: str,
    suits: Callable[[str], Any],
    single: Callable[[str], datetime | None],
) -> Array:
    """pandas reads most cells at once; the rest, and years past its range, go one by one."""
    text = pd.Series([cell if suits(cell) else None for cell in cells], dtype=object)
    dates = as_dates(pd.to_datetime(text, format=date_format, utc=True, errors="coerce"))
    for place in np.flatnonzero(np.isnat(dates)).tolist():
        try:
            dates[place] = _naive(single(cells[place]))
        except ValueError, OverflowError:
            continue
    return dates


def _date(text: str, day_first: bool) -> datetime | None:
    if quarter := _QUARTER.fullmatch(text):
        return datetime(int(quarter[1] or quarter[4]), 3 * int(quarter[2] or quarter[3]) - 2, 1)
    if week := _WEEK.fullmatch(text):
        return datetime.fromisocalendar(int(week[1]), int(week[2]), 1)
    if not resembles_date(text):
        return None
    # SAS joins the date to the time with a colon.
    text = re.sub(r"(?<=\d{4}):(?=\d\d?:)", " ", text)
    text = re.sub(r"(?<=^\d{4})[Mm](?=\d)", "-", text)
    day_first = day_first and _YEAR_LAST.fullmatch(text) is not None
    date = parser.parse(text, dayfirst=day_first, default=datetime(2000, 1, 1))
    # The parser would take the 13 of 2020-13 or 2020-13-01 for a day.
    month = re.match(r"\d{4}[-/.](\d+)", text)
    return None if month and int(month[1]) != date.month else date


def read_durations(cells: Sequence[str]) -> Array:
    """Times of day and lengths of time, such as 1:45 PM and 96:00:00, and NaT for other text."""
    microseconds = [_microseconds(cell) for cell in cells]
    return np.array(microseconds, DURATIONS)


def _microseconds(text: str) -> int | None:
    if _IN_PARTS.fullmatch(text) and pd.notna(length := pd.to_timedelta(text, errors="coerce")):
        return int(length / pd.Timedelta(microseconds=1))
    if not text or not (match := _CLOCK.fullmatch(text)):
        return None
    days, sign, hours, minutes, seconds, noon = match.groups("")
    hour = int(hours or 0) % 12 + 12 * (noon.lower() == "p") if noon else int(hours or 0)
    clock = 3600 * hour + 60 * int(minutes or 0) + float(seconds or 0)
    return round(1e6 * (86_400 * int(days or 0) + (-clock if sign else clock)))

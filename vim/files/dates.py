"""Dates as people spell them."""

import re

import pandas as pd

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME = r"(?:[t ,:]+\d\d?:\d\d.*)?"
_YEAR_FIRST = re.compile(rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?{_TIME}", re.I)
_YEAR_LAST = re.compile(rf"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{{4}}|\d\d){_TIME}", re.I)
_NAMED = re.compile(rf"(?:\d\d?[-. ]*{_MONTH}[-, ]*|{_MONTH} \d\d?,? )(\d{{4}}|\d\d){_TIME}", re.I)


def resembles_date(text: str) -> bool:
    return any(pattern.fullmatch(text) for pattern in (_YEAR_FIRST, _YEAR_LAST, _NAMED))


def read_dates(cells: list[str], spelling: str | None, column: str) -> pd.Series:
    """Dates, or NaT where a cell is none. ``spelling`` is a ``strptime`` format."""
    text = pd.Series(cells, dtype=object)
    iso = text.map(_YEAR_FIRST.fullmatch).notna()
    day_first = spelling is None and _day_first(text[~iso].tolist(), column)
    # Apart, since dayfirst would also swap the day and month of 2020-01-02.
    parts = [
        pd.to_datetime(text[iso], format="mixed", utc=True, errors="coerce"),
        pd.to_datetime(
            text[~iso].where(text[~iso].map(resembles_date).astype(bool)),
            format=spelling or "mixed",
            dayfirst=day_first,
            utc=True,
            errors="coerce",
        ),
    ]
    return pd.concat([part.dt.tz_localize(None).dt.as_unit("us") for part in parts]).sort_index()


def _day_first(cells: list[str], column: str) -> bool:
    numeric = [match for cell in cells if (match := _YEAR_LAST.fullmatch(cell))]
    for match in numeric + [match for cell in cells if (match := _NAMED.fullmatch(cell))]:
        if len(match.groups()[-1]) == 2:
            raise ValueError(
                f"{column} has dates without a century, such as {match[0]!r}; give their "
                "spelling, as in --date-format '%d/%m/%y' (which reads 69 to 99 as 19xx)."
            )
    days = [match[0] for match in numeric if int(match[1]) > 12 or match[2] == "."]
    months = [match[0] for match in numeric if int(match[3]) > 12]
    if days and months:
        raise ValueError(
            f"{column} has the day first in {days[0]!r} but the month first in {months[0]!r}; "
            "spell its dates one way."
        )
    unclear = [match[0] for match in numeric if int(match[1]) != int(match[3])]
    if unclear and not (days or months):
        raise ValueError(
            f"{column} has dates such as {unclear[0]!r}, with either the day or the month first; "
            "say which with --date-format '%d/%m/%Y' or '%m/%d/%Y'."
        )
    return bool(days)

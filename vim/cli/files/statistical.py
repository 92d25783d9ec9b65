"""Stata, SPSS and SAS files, with their value labels, dates and durations."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from superlearner.engine import from_days
from vim.cli.files.layout import typed_source
from vim.cli.files.libraries import reading
from vim.cli.files.source import Source

# Each display format of a time: what it holds, its units in a day, and the day that is its zero.
_SPSS = {
    r"[AEJS]?DATE|QYR|MOYR|WKYR|DATETIME|YMDHMS": ("dates", 86_400, "1582-10-14"),
    r"[DM]?TIME": ("durations", 86_400, None),
}
_STATA = {
    r"%-?t?d.*": ("dates", 1, "1960-01-01"),
    r"%-?t[cC].*": ("dates", 86_400_000, "1960-01-01"),
}
_SAS = {
    r"DATETIME|DATEAMPM|MDYAMPM|DTDATE|NLDATM|(E|B|IS)8601D[TNZ]": ("dates", 86_400, "1960-01-01"),
    r"(WEEK|WORD|NL)?DAT[EX]|(YYMMDD|MMDDYY|DDMMYY)[BCDNPS]?|MONYY|YYMON|(E|B|IS)8601DA": (
        "dates",
        1,
        "1960-01-01",
    ),
    r"TIME|TIMEAMPM|HHMM|HOUR|MMSS|TOD|(E|B|IS)8601TM": ("durations", 86_400, None),
}
READERS: dict[str, tuple[str, dict[str, Any]]] = {
    ".dta": ("read_dta", _STATA),
    ".sav": ("read_sav", _SPSS),
    ".zsav": ("read_sav", _SPSS),
    ".por": ("read_por", _SPSS),
    ".sas7bdat": ("read_sas7bdat", _SAS),
    ".xpt": ("read_xport", _SAS),
}
_FIRST_DAY, _LAST_DAY = np.array(["0001-01-01", "9999-12-31"], "datetime64[D]").astype(float)


def open_statistical(path: Path, encoding: str | None) -> Source:
    (reader, times), catalogue = READERS[path.suffix.lower()], path.with_suffix(".sas7bcat")
    options = {"encoding": encoding} if encoding else {}
    with reading(path):
        import pyreadstat

        # It turns declared missing codes into gaps. Its own times would wrap at 24 hours.
        read = getattr(pyreadstat, reader)
        frame, about = read(str(path), disable_datetime_conversion=True, **options)
        formats = about.value_labels
        if path.suffix.lower() == ".sas7bdat" and catalogue.exists():
            formats = pyreadstat.read_sas7bcat(str(catalogue), encoding)[1].value_labels
    for name, shown in about.original_variable_types.items():
        for pattern, meaning in times.items():
            if (
                re.fullmatch(rf"(?:{pattern})[\d.]*", shown or "")
                and frame[name].dtype.kind in "if"
            ):
                frame[name] = _times(frame[name], *meaning)
    source = typed_source(path.name, frame)
    source.value_labels = {
        name: formats[key] for name, key in about.variable_to_label.items() if key in formats
    }
    return source


def _times(counts: pd.Series, kind: str, per_day: int, origin: str | None) -> pd.Series:
    days = (counts + per_day * np.datetime64(origin or "1970-01-01").astype(float)) / per_day
    wild = (days < _FIRST_DAY) | (days >= _LAST_DAY + 1)
    times = pd.Series(from_days(days.mask(wild).to_numpy(float), kind))
    # What is no time stays a number, which is refused only if the column is used.
    return times.astype(object).mask(wild, counts) if wild.any() else times

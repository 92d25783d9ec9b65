"""Handing a file, with the options that describe it, to the library's reader."""

import gc
from collections.abc import Collection, Iterable
from typing import Any

import pandas as pd

from superlearner.engine import (
    Column,
    ColumnFormat,
    Reader,
    Remedies,
    Rules,
    listed,
    refuse_summaries,
)
from vim.cli.files.formats import open_source
from vim.cli.files.source import Source
from vim.cli.options import Given

_REMEDIES = Remedies(
    decimal="give the decimal mark with --decimal . or --decimal ,",
    date_format="give their spelling, as in --date-format '%d/%m/%Y' or '%m/%d/%y' (in which 69 to "
    "99 are 19xx)",
    stray="mend those cells, or use --missing for a code that means a gap, --categorical if the "
    "values are labels, or --ignore",
    infinite="mend them, or count them as gaps with --missing inf",
)


def open_file(given: Given, anchor: str | None = None, encoding: str | None = None) -> Source:
    """``encoding`` is that of an earlier file, which this one is likely to share."""
    gc.freeze()  # Else the collector walks every loaded library again as rows are read.
    return open_source(given["file"], given["sheet"], given["encoding"], anchor, encoding)


def read_rules(
    source: Source,
    given: Given,
    categorical: Collection[str] = (),
    numeric: Collection[str] = (),
    unmixed: Collection[str] = (),
) -> Rules:
    """The options for reading cells, besides columns that must be of one type."""
    missing: dict[Any, list[str]] = {}
    for text in given["missing"]:
        columns, _, code = text.rpartition("=")
        names: list[Any] = source.select([columns]) if columns.strip("<> ") else [None]
        for name in names:
            missing.setdefault(name, []).append(text if name is None else code)
    labels, numbers = (set(source.select(given.get(o, ()))) for o in ("categorical", "numeric"))
    if labels & numbers:
        raise ValueError(f"{listed(labels & numbers)} cannot be both --categorical and --numeric.")
    return Rules(
        {*labels, *categorical},
        {*numbers, *numeric},
        unmixed,
        missing,
        source.value_labels,
        given["decimal"],
        given["date_format"],
        # A workbook's text was typed in a language of which it says nothing.
        usually_point=source.delimiter != ";" and not source.is_workbook,
        comma_separated=source.delimiter == ",",
        remedies=_REMEDIES,
    )


def read_columns(
    source: Source, names: Iterable[str], rules: Rules, like: Iterable[ColumnFormat] = ()
) -> dict[str, Column]:
    """Each column, read afresh or by the formats ``like``. Changes join ``source.notes``."""
    reader = Reader(
        {name: source.columns[name] for name in names}, rules, source.name, source.lines
    )
    formats = dict(zip(reader.columns, like, strict=False))
    columns = {name: reader.read(name, formats.get(name)) for name in reader.columns}
    source.notes += reader.notes
    if not formats:  # To predict a row of totals does no harm.
        numbers = [own.values for own in columns.values() if own.format.kind == "numbers"]
        labels = [own.numbers() for own in columns.values() if own.format.kind == "labels"]
        refuse_summaries(
            numbers, labels, lambda row: f"Line {source.lines[row]:,} of {source.name}"
        )
    return columns


def as_frame(columns: dict[str, Column], source: Source) -> pd.DataFrame:
    """Floats, dates, durations and categories, indexed by line."""
    return pd.DataFrame({name: column.values for name, column in columns.items()}, source.lines)

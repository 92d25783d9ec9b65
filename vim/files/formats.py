"""Opening each kind of file with the library that knows it."""

import csv
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from superlearner.core.arrays import Array, listed
from vim.files.layout import Line, heads_a_column, read_rows, unique_names
from vim.files.source import Source, find_name

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_LABELLED = {
    ".dta": "read_dta",
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".por": "read_por",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}
# A table has too few words to tell all encodings apart: among them all, "µg" was read as Thai.
_UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")
_ENCODINGS = ("ascii", *_UNICODE, "cp1252", "cp1251", "cp932", "mac-roman")
_DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
_SNIFFED_CHARACTERS = 12_000


def open_source(
    path: Path, sheet: str | None = None, encoding: str | None = None, anchor: str | None = None
) -> Source:
    """Read a file by its extension. ``anchor`` is a column's name, which helps find the header."""
    suffix = path.suffix.lower()
    if sheet is not None and suffix not in _WORKBOOKS:
        raise ValueError(f"{path.name} is not a workbook, so leave out --sheet.")
    if suffix in _WORKBOOKS:
        return _workbook(path, sheet, anchor)
    if suffix in _LABELLED:
        return _labelled(path, encoding)
    if suffix in (".parquet", ".pq"):
        with _reader(path):
            frame = pd.read_parquet(path)
        return _typed(path, frame.reset_index(drop=not any(frame.index.names)))
    return _delimited(path, encoding, anchor)


@contextmanager
def needs_extra(purpose: str, extra: str) -> Iterator[None]:
    try:
        yield
    except ImportError:
        raise ValueError(
            f"{purpose} needs more packages; install them from the project's folder with "
            f'pip install ".[{extra}]".'
        ) from None


@contextmanager
def _reader(path: Path) -> Iterator[None]:
    with needs_extra(f"Reading {path.suffix} files", "files"):
        try:
            yield
        except ImportError:
            raise
        except Exception as error:  # Each reader has exceptions of its own.
            raise ValueError(
                f"{path.name} cannot be read as a {path.suffix} file ({error}); "
                "check its extension, or save it again."
            ) from None


def _delimited(path: Path, encoding: str | None, anchor: str | None) -> Source:
    import clevercsv

    encoding = encoding or _encoding(path.read_bytes())
    try:
        with path.open(encoding=encoding, newline="") as file:
            head = file.readlines(_SNIFFED_CHARACTERS)
            dialect = clevercsv.Sniffer().sniff("".join(head), list(_DELIMITERS))
            delimiter = (dialect and dialect.delimiter) or ","
            reader = csv.reader(
                chain(head, file), delimiter=delimiter, skipinitialspace=True, strict=True
            )
            source = read_rows(path.name, ((reader.line_num, row) for row in reader), anchor)
    except (UnicodeError, LookupError, clevercsv.Error):
        raise ValueError(
            f"{path.name} cannot be read as {encoding or 'plain'} text; save it as CSV, or name "
            "its encoding, as in --encoding cp1250."
        ) from None
    except csv.Error as error:
        raise ValueError(
            f"{path.name} is not a table at line {reader.line_num:,} ({error}); "
            "look for a stray quotation mark there or above."
        ) from None
    if delimiter == "," == source.decimal:  # A quoted "1,5" may be a list of answers.
        source.decimal = None
    source.pointed = delimiter != ";"
    source.notes.insert(0, f"It is {encoding} text, separated by {_DELIMITERS[delimiter]}.")
    return source


def _encoding(content: bytes) -> str | None:
    from chardet import detect

    return detect(content, max_bytes=len(content) + 1, include_encodings=_ENCODINGS)["encoding"]


def _workbook(path: Path, sheet: str | None, anchor: str | None) -> Source:
    with _reader(path):
        sheets = pd.read_excel(
            path, None, header=None, dtype=object, na_filter=False, engine="calamine"
        )
    sheets = {name: cells.to_numpy() for name, cells in sheets.items() if cells.size}
    if sheet is not None:
        sheet = find_name(sheet, sheets, path.name, "sheet")
    else:
        holding = [
            name for name in sheets if anchor and heads_a_column(anchor, _lines(sheets[name]))
        ]
        choices = holding or list(sheets)
        if len(choices) > 1:
            raise ValueError(f"{path.name} has sheets {listed(choices)}; choose one with --sheet.")
        sheet = choices[0] if choices else None
    grid = np.empty((0, 0)) if sheet is None else sheets[sheet]
    source = read_rows(path.name, _lines(grid), anchor, grid)
    others = [name for name in sheets if name != sheet]
    source.notes.insert(0, f"It is sheet {sheet!r}{f', not {listed(others)}' * bool(others)}.")
    return source


def _lines(grid: Array) -> Iterator[Line]:
    return enumerate(([*map(str, row)] for row in grid), 1)


def _labelled(path: Path, encoding: str | None) -> Source:
    options = {"encoding": encoding} if encoding else {}
    catalogue = path.with_suffix(".sas7bcat")
    with _reader(path):
        import pyreadstat

        # The readers turn declared missing codes into gaps.
        frame, about = getattr(pyreadstat, _LABELLED[path.suffix.lower()])(str(path), **options)
        formats = about.value_labels
        if path.suffix.lower() == ".sas7bdat" and catalogue.exists():
            formats = pyreadstat.read_sas7bcat(str(catalogue), encoding)[1].value_labels
    source = _typed(path, frame)
    source.labels = {
        name: formats[key] for name, key in about.variable_to_label.items() if key in formats
    }
    return source


def _typed(path: Path, frame: pd.DataFrame) -> Source:
    if frame.empty:
        raise ValueError(f"{path.name} has no rows of data; check that it is the right file.")
    names = unique_names(path.name, frame.columns)
    columns = {name: column for name, (_, column) in zip(names, frame.items(), strict=True)}
    return Source(path.name, columns, np.arange(1, len(frame) + 1))

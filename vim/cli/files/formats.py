"""Opening each kind of file with the library that knows it."""

import csv
from itertools import chain
from pathlib import Path

from vim.cli.files import statistical, workbooks
from vim.cli.files.layout import read_rows, typed_source
from vim.cli.files.libraries import reading
from vim.cli.files.source import Source

_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")
# A table has too few words to tell all encodings apart: among them all, "µg" was read as Thai.
_WINDOWS = ("cp1252", "cp1251", "cp932")
_ONLY_WORDS = bytes.maketrans(b"0123456789+-.,;|", b" " * 16)
_DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", " ": "spaces"}
_SNIFFED_CHARACTERS = 12_000


def open_source(
    path: Path,
    sheet: str | None = None,
    encoding: str | None = None,
    anchor: str | None = None,
    earlier_encoding: str | None = None,
) -> Source:
    """Read a file by its extension. ``anchor`` is a column's name, which helps find the header."""
    suffix = path.suffix.lower()
    if sheet is not None and suffix not in workbooks.SUFFIXES:
        raise ValueError(f"{path.name} is not a workbook, so leave out --sheet.")
    if suffix in workbooks.SUFFIXES:
        return workbooks.open_workbook(path, sheet, anchor)
    if suffix in statistical.READERS:
        return statistical.open_statistical(path, encoding)
    if suffix in (".parquet", ".pq"):
        with reading(path):
            from pyarrow import parquet

            frame = parquet.read_table(path, coerce_int96_timestamp_unit="us").to_pandas()
        return typed_source(path.name, frame.reset_index(drop=not any(frame.index.names)))
    return _delimited(path, encoding or _encoding(path.read_bytes(), earlier_encoding), anchor)


def _delimited(path: Path, encoding: str | None, anchor: str | None) -> Source:
    import clevercsv

    try:
        with path.open(encoding=encoding, newline="") as file:
            head = file.readlines(_SNIFFED_CHARACTERS)
            dialect = clevercsv.Sniffer().sniff("".join(head), list(_DELIMITERS))
            delimiter = (dialect and dialect.delimiter) or ","
            reader = csv.reader(
                chain(head, file), delimiter=delimiter, skipinitialspace=True, strict=True
            )
            source = read_rows(path.name, ((reader.line_num, row) for row in reader), anchor)
    except UnicodeError, LookupError, clevercsv.Error:
        raise ValueError(
            f"{path.name} cannot be read as {encoding or 'plain'} text; save it as CSV, or name "
            "its encoding, as in --encoding cp1250."
        ) from None
    except csv.Error as error:
        raise ValueError(
            f"{path.name} is not a table at line {reader.line_num:,} ({error}); "
            "look for a stray quotation mark there or above."
        ) from None
    source.delimiter, source.encoding = delimiter, encoding
    source.notes.insert(0, f"It is {encoding} text, separated by {_DELIMITERS[delimiter]}.")
    return source


def _encoding(content: bytes, earlier: str | None) -> str | None:
    from chardet import detect

    # Digits and repeated labels would drown the few words that tell the encodings apart.
    words = b" ".join(dict.fromkeys(content.translate(_ONLY_WORDS).split()))
    others = _WINDOWS if earlier is None or earlier.lower() in _UNICODE else (earlier,)
    return detect(words, max_bytes=len(words) + 1, include_encodings=_UNICODE + others)["encoding"]

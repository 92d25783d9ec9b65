"""Writing files whole or not at all, with text that stays text."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from uuid import uuid4

import pandas as pd

from superlearner.reading.numerals import number

# Each kind of table, and the optional package that writes it.
TABLES = {".csv": None, ".tsv": None, ".xlsx": "openpyxl", ".parquet": "pyarrow"}
_FORMULA = re.compile(r"[=+\-@\t\r].", re.S)


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A temporary file beside ``path``, which takes its place once written in full."""
    target = Path(path).resolve()
    partial = target.with_name(f".{uuid4().hex[:12]}{Path(path).suffix.lower()}")
    try:
        partial.touch()
        if target.exists():  # Results may be confidential, so keep whatever access was chosen.
            partial.chmod(target.stat().st_mode)
        yield partial
        with partial.open("r+b") as file:
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from None
    finally:
        if partial.exists():
            partial.unlink()


def delimited(table: pd.DataFrame, separator: str = ",") -> str:
    """A table as text, in which a spreadsheet finds no formula."""
    safe = table.rename(columns=_inert)
    for place, dtype in enumerate(table.dtypes):
        if dtype.kind == "O":
            safe.isetitem(place, table.iloc[:, place].astype(object).map(_inert))
    return safe.to_csv(sep=separator, index=False, lineterminator="\n")


def _inert(cell: Any) -> Any:
    formula = isinstance(cell, str) and _FORMULA.match(cell) and number(cell) is None
    return f"'{cell}" if formula else cell


def write_table(table: pd.DataFrame, path: Path) -> None:
    suffix = path.suffix.lower()
    with replacing(path) as partial:
        if suffix == ".parquet":
            table.to_parquet(partial, index=False)
        elif suffix == ".xlsx":
            with pd.ExcelWriter(partial, engine="openpyxl") as writer:
                table.to_excel(writer, index=False)
                for row in writer.book.active.iter_rows():
                    for cell in row:
                        if cell.data_type in ("f", "e"):  # Text that began with = or #.
                            cell.data_type = "s"
        else:
            text = delimited(table, "\t" if suffix == ".tsv" else ",")
            # Excel needs the byte-order mark to show accents.
            partial.write_text(text, "utf-8" if text.isascii() else "utf-8-sig", newline="")

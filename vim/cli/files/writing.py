"""Writing files whole or not at all, with text that stays text."""

import re
from pathlib import Path
from typing import Any

import pandas as pd

from superlearner.engine import number, replacing

# Each kind of table, and the optional package that writes it.
TABLES = {".csv": None, ".tsv": None, ".xlsx": "openpyxl", ".parquet": "pyarrow"}
_FORMULA = re.compile(r"[=+\-@\t\r].", re.S)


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

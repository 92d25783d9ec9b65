"""Workbooks: choosing the sheet, and reading its cells as they look on the screen."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np

from superlearner.engine import label_of, listed
from vim.cli.files.layout import TOP_ROWS, Line, heads_a_column, read_rows
from vim.cli.files.libraries import reading
from vim.cli.files.source import Source, find_name

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def open_workbook(path: Path, sheet: str | None, anchor: str | None) -> Source:
    with reading(path):
        from python_calamine import CalamineWorkbook

        book = CalamineWorkbook.from_path(str(path))
    with book:
        sheet = _choose(book, path, anchor) if sheet is None else sheet
        sheet = find_name(sheet, book.sheet_names, path.name, "sheet")
        with reading(path, "delete any stray cell far from the table, or save it again"):
            merges = path.suffix.lower() != ".ods"
            cells = book.get_sheet_by_name(sheet, load_merged_cells=merges)
            grid = np.array(cells.to_python(skip_empty_area=False), object, ndmin=2)
            merged = cells.merged_cell_ranges if merges else None
        others = [name for name in book.sheet_names if name != sheet]
    _refuse_uncomputed(path, sheet)
    for (top, left), (bottom, _) in merged or ():
        if top < len(grid) and left < grid.shape[1]:
            grid[top : bottom + 1, left] = grid[top, left]
    source = read_rows(path.name, _lines(grid), anchor, grid)
    unread = f", not {listed(others)}" if others else ""
    source.notes.insert(0, f"It is sheet {sheet!r}{unread}.")
    return source


def _choose(book: Any, path: Path, anchor: str | None) -> str:
    """The one sheet that has cells, or else the one with the ``anchor`` in its header."""
    from python_calamine import CalamineError

    if len(book.sheet_names) == 1:
        return str(book.sheet_names[0])
    tops = {}
    for name in book.sheet_names:
        try:
            cells = book.get_sheet_by_name(name, load_merged_cells=False)
            tops[name] = cells.to_python(nrows=2 * TOP_ROWS)
        except CalamineError:  # A chart, or a stray cell that spreads it over billions of cells.
            continue
    filled = [name for name, rows in tops.items() if rows]
    holding = [name for name in filled if anchor and heads_a_column(anchor, _lines(tops[name]))]
    choices = holding or filled or book.sheet_names
    if len(choices) > 1:
        raise ValueError(f"{path.name} has sheets {listed(choices)}; choose one with --sheet.")
    return str(choices[0])


def _lines(rows: Any) -> Iterator[Line]:
    texts = ([c if isinstance(c, str) else label_of(c) for c in row] for row in rows)
    return enumerate(texts, 1)


def _refuse_uncomputed(path: Path, sheet: str) -> None:
    """A workbook that a program wrote may hold formulas whose values were never stored."""
    if path.suffix.lower() not in (".xlsx", ".xlsm"):
        return
    with reading(path), ZipFile(path) as archive:
        # openpyxl is slow, so it looks only if there are formulas at all.
        parts = (archive.read(name) for name in archive.namelist() if "/worksheets/" in name)
        if not any(b"<f>" in part or b"<f " in part for part in parts):
            return
    with reading(path), path.open("rb") as file:
        from openpyxl import load_workbook

        formulas, values = (
            load_workbook(file, read_only=True, data_only=stored)[sheet].iter_rows()
            for stored in (False, True)
        )
        absent = (
            formula.coordinate
            for row in zip(formulas, values, strict=True)
            for formula, value in zip(*row, strict=True)
            if formula.data_type == "f" and value.value is None and value.data_type != "str"
        )
        cell = next(absent, None)
    if cell is not None:
        raise ValueError(
            f"Cell {cell} of {path.name} has a formula but no stored value; open the workbook in a "
            "spreadsheet and save it, so that its formulas are computed."
        )

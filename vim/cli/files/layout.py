"""Finding the table among a sheet's rows: its header, and the rows and columns that are data."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

import numpy as np
import pandas as pd

from superlearner.engine import Array, folded, listed, number, resembles_date, tidy
from vim.cli.files.source import Source

type Line = tuple[int, list[str]]
TOP_ROWS = 50
_BLOCK_CELLS = 20_000


def read_rows(
    name: str, lines: Iterable[Line], anchor: str | None, typed: Array | None = None
) -> Source:
    """Columns from numbered rows of text. ``typed`` holds a workbook's values of those cells."""
    filled = _filled(lines)
    top = list(islice(filled, TOP_ROWS))
    start = _header(top, anchor)
    if len(top) < start + 2:
        raise ValueError(f"{name} has no rows of data; check that it is the right file.")
    first, header = top[start][0], [tidy(cell) for cell in top[start][1]]
    numbers, grid = _body(name, header, chain(top[start + 1 :], filled))

    notes = [f"The header is in line {first}; the lines above it are not data."] if start else []
    kept = [place for place, label in enumerate(header) if label]
    for place in (place for place, label in enumerate(header) if not label):
        used = np.flatnonzero(np.strings.strip(grid[:, place]) != "")
        if len(used) and place > 0:
            raise ValueError(
                f"Column {place + 1} of {name} has no name in the header (line {first}), but "
                f"holds {grid[used[0], place]!r} in line {numbers[used[0]]:,}; name or delete it."
            )
        if len(used):
            notes.append("The first column has no name, so it counts as row names, not as data.")
    names = _unique_names(name, [header[place] for place in kept])
    columns: dict[str, Any] = {
        label: grid[:, place] for label, place in zip(names, kept, strict=True)
    }
    for label, place in zip(names, kept, strict=True) if typed is not None else ():
        assert typed is not None
        columns[label] = pd.Series([None if c == "" else c for c in typed[numbers - 1, place]])
    return Source(name, columns, numbers, notes, is_workbook=typed is not None)


def _filled(lines: Iterable[Line]) -> Iterator[Line]:
    return (line for line in lines if any(map(str.strip, line[1])))


def heads_a_column(anchor: str, lines: Iterable[Line]) -> bool:
    """Whether a name is in the header, rather than further down, as in a code book."""
    top = list(islice(_filled(lines), TOP_ROWS))
    return bool(top) and folded(anchor) in map(folded, top[_header(top, None)][1])


def typed_source(name: str, frame: pd.DataFrame) -> Source:
    """The columns of a file that has types and no layout."""
    if frame.empty:
        raise ValueError(f"{name} has no rows of data; check that it is the right file.")
    names = _unique_names(name, frame.columns)
    columns = {label: column for label, (_, column) in zip(names, frame.items(), strict=True)}
    return Source(name, columns, np.arange(1, len(frame) + 1))


def _unique_names(name: str, header: Iterable[Any]) -> list[str]:
    names = [tidy(label) for label in header]
    repeated = [label for label, count in Counter(names).items() if count > 1]
    if repeated:
        raise ValueError(f"{name} has more than one column named {listed(repeated)}; rename them.")
    return names


def _header(top: list[Line], anchor: str | None) -> int:
    """The first row that names the table's columns. Titles and notes above it do not."""
    cells = [{place for place, cell in enumerate(row) if cell.strip()} for _, row in top]
    widest = max(map(len, cells), default=0)
    wide = [place for place, own in enumerate(cells) if 2 * len(own) > widest]
    anchored = [p for p in wide if anchor and folded(anchor) in map(folded, top[p][1])]
    choices = anchored or wide
    has_values = any(_is_value(cell) for _, row in top[len(top) // 2 :] for cell in row)
    header = choices[0] if choices else 0
    for later in choices[1:]:
        if any(map(_is_value, top[later][1])):
            break
        # Row names leave a header without its first cell.
        narrower = not cells[later] <= cells[header] | {0}
        apart = top[later][0] > top[header][0] + 1
        if (narrower or apart or any(map(_is_value, top[header][1]))) and (has_values or narrower):
            header = later
        else:
            break
    return header


def _is_value(cell: str) -> bool:
    return any(number(cell.strip(), mark) is not None for mark in ".,") or resembles_date(cell)


def _body(name: str, header: list[str], lines: Iterator[Line]) -> tuple[Array, Array]:
    width = len(header)
    named = max(place for place, label in enumerate(header) if label) + 1
    numbers, parts = [], []
    while block := list(islice(lines, 1 + _BLOCK_CELLS // width)):
        for line_number, row in (line for line in block if len(line[1]) != width):
            if len(row) < named or any(map(str.strip, row[width:])):
                raise ValueError(
                    f"The header of {name} has {named:,} columns, but line {line_number:,} "
                    f"has {len(row):,}; give each column a name, and each row a cell for it."
                )
            row[width:] = []
            row += [""] * (width - len(row))
        numbers += [line[0] for line in block]
        parts.append(np.array([row for _, row in block], np.dtypes.StringDType()))
    return np.array(numbers), np.concatenate(parts)

"""Finding the table among a sheet's rows: its header, and the rows and columns that are data."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from superlearner.core.arrays import Array, listed
from vim.files.numbers import decimal_mark
from vim.files.source import Source, folded, tidy

Line: TypeAlias = tuple[int, list[str]]
TEXT = np.dtypes.StringDType()
_TOP_ROWS = 50
_SAMPLED_CELLS = 20_000
_BLOCK_CELLS = 20_000
_TOTALS = re.compile(r"(grand )?totals?:?|sum:?|mean:?|average:?")


def read_rows(
    name: str, lines: Iterable[Line], anchor: str | None, typed: Array | None = None
) -> Source:
    """Columns from numbered rows of text. ``typed`` holds a workbook's values of those cells."""
    filled = _filled(lines)
    top = list(islice(filled, _TOP_ROWS))
    start = _header(top, anchor)
    if len(top) < start + 2:
        raise ValueError(f"{name} has no rows of data; check that it is the right file.")
    first, header = top[start][0], [tidy(cell) for cell in top[start][1]]
    numbers, grid = _body(name, header, chain(top[start + 1 :], filled))

    notes = [f"The header is in line {first}; the lines above it are not data."] * (start > 0)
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
    names = unique_names(name, [header[place] for place in kept])
    columns: dict[str, Any] = {
        label: grid[:, place] for label, place in zip(names, kept, strict=True)
    }
    _refuse_totals(name, grid, numbers[-1])

    if typed is None:
        sample = grid[:: 1 + grid.size // _SAMPLED_CELLS].ravel()
        return Source(name, columns, numbers, notes, decimal_mark(sample.tolist()))
    for label, place in zip(names, kept, strict=True):
        values = [None if value == "" else value for value in typed[numbers - 1, place]]
        if not any(isinstance(value, str) for value in values):
            columns[label] = pd.Series(values)
    # What is left was typed as text, in a language of which the workbook says nothing.
    return Source(name, columns, numbers, notes, pointed=False)


def _filled(lines: Iterable[Line]) -> Iterator[Line]:
    return (line for line in lines if any(map(str.strip, line[1])))


def heads_a_column(anchor: str, lines: Iterable[Line]) -> bool:
    """Whether a name is in the header, rather than further down, as in a code book."""
    top = list(islice(_filled(lines), _TOP_ROWS))
    return bool(top) and folded(anchor) in map(folded, top[_header(top, None)][1])


def unique_names(name: str, header: Iterable[Any]) -> list[str]:
    names = [tidy(label) for label in header]
    repeated = [label for label, count in Counter(names).items() if count > 1]
    if repeated:
        raise ValueError(f"{name} has more than one column named {listed(repeated)}; rename them.")
    return names


def _header(top: list[Line], anchor: str | None) -> int:
    """The first row that is about as wide as the table; titles and notes are narrower."""
    counts = [sum(bool(cell.strip()) for cell in row) for _, row in top]
    widest = max(counts, default=0)
    wide = [place for place, count in enumerate(counts) if 2 * count > widest]
    if anchor is not None:
        for place in wide:
            if folded(anchor) in map(folded, top[place][1]):
                return place
    # Row names leave the header one short, so only clearly narrower rows are passed over.
    return next(
        (p for p in wide if counts[p] > 2 or not top[p][1][0].strip()), min(wide, default=0)
    )


def _body(name: str, header: list[str], lines: Iterator[Line]) -> tuple[Array, Array]:
    width = len(header)
    named = max(place for place, label in enumerate(header) if label) + 1
    numbers, parts = [], []
    while block := list(islice(lines, 1 + _BLOCK_CELLS // width)):
        for number, row in (line for line in block if len(line[1]) != width):
            if len(row) < named or any(map(str.strip, row[width:])):
                raise ValueError(
                    f"The header of {name} has {named:,} columns, but line {number:,} has "
                    f"{len(row):,}; give each column a name, and each row a cell for it."
                )
            row[width:] = []
            row += [""] * (width - len(row))
        numbers += [number for number, _ in block]
        parts.append(np.array([row for _, row in block], TEXT))
    return np.array(numbers), np.concatenate(parts)


def _refuse_totals(name: str, grid: Array, line: int) -> None:
    for place, cell in enumerate(grid[-1].tolist()):
        if _TOTALS.fullmatch(cell.strip().lower()) and (grid[:, place] == cell).sum() == 1:
            raise ValueError(
                f"Line {line:,} of {name} looks like a summary ({cell!r}), not an observation; "
                "delete it, or move it up if it is one."
            )

"""Finding the table among a sheet's rows: its header, and the rows and columns that are data."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any, TypeAlias

import numpy as np

from superlearner.core.arrays import Array, listed
from vim.files.numbers import decimal_mark
from vim.files.source import Source, folded, tidy

Line: TypeAlias = tuple[int, list[str]]
TEXT = np.dtypes.StringDType()
_TOP_ROWS = 50
_SAMPLED_CELLS = 20_000
_BLOCK_CELLS = 500_000
_TOTALS = re.compile(r"(grand )?totals?:?|sum:?|mean:?|average:?")


def read_rows(
    name: str, lines: Iterable[Line], anchor: str | None, delimiter: str | None
) -> Source:
    """Columns of text from numbered rows of cells. Only a workbook has no ``delimiter``."""
    filled = ((number, row) for number, row in lines if any(cell.strip() for cell in row))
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
    columns = {label: grid[:, place] for label, place in zip(names, kept, strict=True)}
    _refuse_totals(name, grid, numbers[-1])

    sample = grid[:: 1 + grid.size // _SAMPLED_CELLS]
    mark = decimal_mark(set(sample.ravel().tolist()))
    # Among commas, or in a workbook, "1,5" may be a list of answers: it proves nothing of 1.234.
    if mark == "," and delimiter in (",", None):
        mark = None
    return Source(name, columns, numbers, notes, mark, pointed=delimiter != ";")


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
        for number, row in block:
            if len(row) < named or any(cell.strip() for cell in row[width:]):
                raise ValueError(
                    f"Line {number:,} of {name} has {len(row):,} values, but the header has "
                    f"{named:,} names; give each column a name, and each row a cell for it."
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

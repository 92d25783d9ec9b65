"""Numbers as people spell them: decimal commas, thousands marks and units."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection

import numpy as np

from superlearner.data.arrays import Array

_OTHER = {".": ",", ",": "."}
_GRAMMAR = {
    mark: re.compile(
        rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{other} '’]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)"
        r"(?:[eE][+-]?\d+)?"
    )
    for mark, other in _OTHER.items()
}
_PLAIN = {
    mark: str.maketrans({mark: ".", other: None, " ": None, "'": None, "’": None})
    for mark, other in _OTHER.items()
}
_WITH_UNIT = re.compile(r"(-?)([$€£¥]?) ?([-+\d.,' ]*\d)( [^\d]\S*|[%°€][^\W\d]?|[^\W\d]{2,}|g|m|)")
_ALMOST = re.compile(r"[<>≤≥~=($€£¥ ]*[-+]?[\d.,]*\d[^\d]{0,8}")
_NUMERALS = re.compile(r"[-+\d.,]+")


def plain(text: str) -> str:
    """Text with ordinary digits, spaces and minus signs."""
    return unicodedata.normalize("NFKC", text).replace("−", "-")


def number(text: str, mark: str = ".") -> float | None:
    """The value of some text under a decimal mark, or None if it is no number."""
    return float(text.translate(_PLAIN[mark])) if _GRAMMAR[mark].fullmatch(text) else None


def decimal_mark(cells: Collection[str]) -> str | None:
    """The mark that some cells prove, as 1,5 does and 1,234 does not."""
    proven = [
        mark
        for mark, other in _OTHER.items()
        if any(
            _GRAMMAR[mark].fullmatch(cell.strip()) and not _GRAMMAR[other].fullmatch(cell.strip())
            for cell in cells
            if mark in cell or cell.count(other) > 1
        )
    ]
    return proven[0] if len(proven) == 1 else None


def unclear_numbers(cells: Collection[str]) -> list[str]:
    """The cells, such as 1,234, whose value depends on the decimal mark."""
    marked = (cell for cell in cells if "." in cell or "," in cell)
    values = ((cell, number(cell, "."), number(cell, ",")) for cell in marked)
    return [cell for cell, one, other in values if None not in (one, other) and one != other]


def without_unit(cells: list[str]) -> tuple[list[str], str]:
    """The unit that most cells carry, and the cells without it; others then hold no number."""
    parts = [_WITH_UNIT.fullmatch(cell) for cell in cells]
    units = [part and (part[2] + part[4]).strip() for part in parts]
    ((unit, count),) = Counter(units).most_common(1)
    if not unit or 2 * count < len(cells):
        return cells, ""
    pairs = zip(parts, units, strict=True)
    return [part[1] + part[3] if part and own == unit else "?" for part, own in pairs], unit


def resembles_number(text: str) -> bool:
    """Whether text such as <5 or 12kg is a number with something attached."""
    return bool(_ALMOST.fullmatch(text))


def without_numerals(text: str) -> str:
    """What is attached to a cell's number, such as the < of <5."""
    return _NUMERALS.sub("", text)


def are_codes(texts: Collection[str]) -> bool:
    """Whether digits are codes, as 007 is: padded with zeros, or too many for a float to hold."""
    return all(map(str.isdigit, texts)) and any(
        len(text) > (1 if text[0] == "0" else 15) for text in set(texts)
    )


def plain_numbers(cells: Array) -> tuple[Array | None, bool]:
    """Text as floats if Python reads it all, and whether any has a decimal point.

    For most columns that spares a look at each cell.
    """
    known, values = (cells != "") & (cells != "NA"), np.full(len(cells), np.nan)
    try:
        values[known] = cells[known].astype(float)
    except ValueError:
        return None, False
    text = "".join(cells)  # Far quicker to search than the cells.
    has_point = "." in text
    # Python reads 1_2 as 12.
    is_misread = "_" in text or not has_point and are_codes(cells[known])
    return None if is_misread else values, has_point

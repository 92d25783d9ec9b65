"""Numbers as people spell them: decimal commas, thousands marks and units."""

import re
import unicodedata
from collections.abc import Collection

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
_WITH_UNIT = re.compile(r"([$€£¥]?) ?([-+\d.,' ]*\d)( ?[%°€]\w?| [^\d]\S*|)")
_ALMOST = re.compile(r"[<>≤≥~=($€£¥ ]*[-+]?[\d.,]*\d[^\d]{0,8}")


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


def without_unit(cells: list[str]) -> tuple[list[str], str]:
    """Cells without the one unit that they all carry, and that unit."""
    parts = [_WITH_UNIT.fullmatch(cell) for cell in cells]
    units = {part and (part[1] + part[3]).strip() for part in parts}
    if len(units) != 1 or not (unit := units.pop()):
        return cells, ""
    return [part[2] for part in parts if part], unit


def resembles_number(text: str) -> bool:
    """Whether text such as <5 or 12kg is a number with something attached."""
    return bool(_ALMOST.fullmatch(text))

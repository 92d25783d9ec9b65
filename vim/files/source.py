"""A file's named columns, before anything is known of what they hold."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from difflib import get_close_matches
from fnmatch import fnmatchcase
from typing import Any

from superlearner.core.arrays import Array, listed

_INVISIBLE = re.compile("[\x00-\x08\x0e-\x1b\x7f\u200b\ufeff]")


def tidy(text: Any) -> str:
    """Text without the differences that nobody can see."""
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", str(text))).split())


def folded(text: Any) -> str:
    """Equal for two spellings of one name or label."""
    return unicodedata.normalize("NFKC", tidy(text)).casefold()


@dataclass
class Source:
    """Columns of text cells, or series where the format has types.

    Attributes
    ----------
    lines : ndarray of shape (n_rows,)
        Where each row is in the file, for messages.
    decimal : {".", ","} or None
        The file's decimal mark, if anything shows it.
    pointed : bool
        Whether ``1.234`` is a decimal when nothing shows the mark.
    labels : dict
        The value labels of each column that has any.
    """

    name: str
    columns: dict[str, Any]
    lines: Array
    notes: list[str] = field(default_factory=list)
    decimal: str | None = None
    pointed: bool = True
    labels: dict[str, dict[Any, str]] = field(default_factory=dict)

    def find(self, name: str) -> str:
        """The column that a typed name means."""
        return find_name(name, self.columns, self.name)

    def select(self, patterns: Iterable[str]) -> list[str]:
        """The columns that some names, comma-separated lists or wildcard patterns mean."""
        found: list[str] = []
        for pattern in patterns:
            for part in [pattern] if tidy(pattern) in self.columns else pattern.split(","):
                if part.strip():
                    found += self._matches(part)
        return list(dict.fromkeys(found))

    def _matches(self, pattern: str) -> list[str]:
        if tidy(pattern) in self.columns or not set("*?") & set(pattern):
            return [self.find(pattern)]
        # Brackets are common in names, as in "weight [kg]", so they are not wildcards.
        wildcards = folded(pattern).replace("[", "[[]")
        found = [name for name in self.columns if fnmatchcase(folded(name), wildcards)]
        if not found:
            raise ValueError(
                f"No column of {self.name} matches {pattern!r}; it has {listed(self.columns, 8)}."
            )
        return found


def find_name(name: str, names: Iterable[str], owner: str, noun: str = "column") -> str:
    """The one of ``names`` that is meant, whatever its case; or an error with the nearest."""
    if tidy(name) in names:
        return tidy(name)
    same = [other for other in names if folded(other) == folded(name)]
    if len(same) == 1:
        return same[0]
    spellings = {folded(other): other for other in names}
    near = same or [spellings[key] for key in get_close_matches(folded(name), spellings, 3, 0.5)]
    hint = f"did you mean {listed(near)}?" if near else f"it has {listed(names, 8)}."
    raise ValueError(f"{owner} has no {noun} {name!r}; {hint}")

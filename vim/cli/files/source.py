"""A file's named columns, before anything is known of what they hold."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from difflib import get_close_matches
from fnmatch import fnmatchcase
from typing import Any

from superlearner.engine import Array, folded, listed, tidy


@dataclass
class Source:
    """Columns of text cells, or series where the format has types.

    Attributes
    ----------
    lines : ndarray of shape (n_rows,)
        Where each row is in the file, for messages.
    delimiter, encoding : str or None
        Those of a text file.
    value_labels : dict
        The names of the codes, for each column that has any.
    """

    name: str
    columns: dict[str, Any]
    lines: Array
    notes: list[str] = field(default_factory=list)
    delimiter: str | None = None
    encoding: str | None = None
    is_workbook: bool = False
    value_labels: dict[Any, dict[Any, str]] = field(default_factory=dict)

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

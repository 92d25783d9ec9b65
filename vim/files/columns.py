"""Deciding what a column holds: numbers, dates or categories, and which cells are gaps."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from superlearner.core.arrays import Array, listed
from vim.files.dates import read_dates, resembles_date
from vim.files.numbers import decimal_mark, number, plain, resembles_number, without_unit
from vim.files.source import Source, folded, tidy

GAPS = frozenset(("", ".", "na", "n/a", "#n/a", "nan", "<na>", "null"))
TRUTHS = {"false": 0.0, "true": 1.0}
_NUMBERS = ("integer", "floating", "decimal", "boolean", "mixed-integer-float", "empty")
_FEW_LABELS = 10


@dataclass(frozen=True)
class Rules:
    """What the user has said about the columns.

    ``missing`` holds each column's codes for a gap, and under None those of every column.
    """

    missing: dict[str | None, list[str]] = field(default_factory=dict)
    categorical: Collection[str] = ()
    numeric: Collection[str] = ()
    decimal: str | None = None
    date_format: str | None = None


def read_columns(source: Source, names: Iterable[str], rules: Rules) -> pd.DataFrame:
    """Floats, dates and categories, indexed by line. Adds what it changed to ``source.notes``."""
    notes: dict[str, list[str]] = defaultdict(list)
    columns = {name: _Column(source, name, rules, notes).read() for name in names}
    source.notes += [note.replace("{}", listed(own), 1) for note, own in notes.items()]
    return pd.DataFrame(columns, source.lines)


def label_of(value: Any) -> str:
    """A value as a label, in which 3.0 is 3."""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else tidy(value)


class _Column:
    def __init__(
        self, source: Source, name: str, rules: Rules, notes: dict[str, list[str]]
    ) -> None:
        self.source, self.name, self.rules, self._notes = source, name, rules, notes
        self.where = f"Column {name!r} of {source.name}"
        codes = [*rules.missing.get(None, ()), *rules.missing.get(name, ())]
        self.gaps = GAPS | {folded(code) for code in codes}
        self.gap_values = [value for code in codes if (value := number(code)) is not None]

    def note(self, text: str) -> None:
        self._notes[text].append(self.name)

    def read(self) -> Any:
        cells = self.source.columns[self.name]
        if isinstance(cells, pd.Series):
            return self._typed(cells)
        mark = self.rules.decimal or self.source.decimal or "." * self.source.pointed
        if mark == "." and self.name not in self.rules.categorical:
            values = _plain_numbers(cells)
            if values is not None:
                return self._numbers(values)
        return self._text(cells.astype(object))

    def _typed(self, column: pd.Series) -> Any:
        labels = self.source.labels.get(self.name, {})
        content = pd.api.types.infer_dtype(column, skipna=True)
        if isinstance(column.dtype, pd.CategoricalDtype) and self.name not in self.rules.numeric:
            names = [label_of(level) for level in column.cat.categories]
            return self._categories(column.cat.codes.to_numpy(), names)
        if content in ("datetime64", "datetime", "date"):
            return pd.to_datetime(column, utc=True).dt.tz_localize(None).dt.as_unit("us").to_numpy()
        if content in ("timedelta64", "timedelta"):
            self.note("Durations in {} count in days.")
            return self._numbers((pd.to_timedelta(column) / pd.Timedelta(days=1)).to_numpy())
        # Identifiers can be too long for a float to tell apart.
        exact = content == "integer" and self.name in self.rules.categorical and not labels
        if content in _NUMBERS and not exact:
            values = column.astype("Float64" if content != "decimal" else object)
            return self._numbers(values.to_numpy(float, na_value=np.nan), labels)
        cells = column.astype(object).map(lambda cell: labels.get(cell, cell) if labels else cell)
        return self._text(cells.map(label_of, na_action="ignore").fillna("").to_numpy(object))

    def _numbers(self, values: Array, labels: dict[Any, str] | None = None) -> Any:
        labels = labels or {}
        absent = self.gap_values + [c for c, label in labels.items() if folded(label) in self.gaps]
        absent = [code for code in absent if not isinstance(code, str)]
        if absent:
            values = np.where(np.isin(values, absent), np.nan, values)
        if np.isinf(values).any():
            if {"inf", "-inf"} & self.gaps:
                values = np.where(np.isinf(values), np.nan, values)
            else:
                raise ValueError(
                    f"{self.where} is infinite in line "
                    f"{self.source.lines[np.isinf(values).argmax()]:,}; mend it, or count that as "
                    "a gap with --missing inf."
                )
        chosen = self.name in self.rules.categorical
        if not chosen and (not labels or self.name in self.rules.numeric):
            return values
        codes, found = pd.factorize(values, sort=True)
        named = [value for value in found.tolist() if value in labels]
        if chosen or len(named) == len(found):
            return self._categories(codes, [label_of(labels.get(v, v)) for v in found.tolist()])
        if named:
            shown = listed((f"{label_of(value)} = {tidy(labels[value])}" for value in named), 3)
            self.note(
                f"Only some values of {{}} have labels ({shown}), so it stays numbers; "
                "use --missing if they are codes for a gap."
            )
        return values

    def _text(self, cells: Array) -> Any:
        codes, found = pd.factorize(cells)
        texts = [tidy(cell) for cell in found]
        known = np.array([folded(text) not in self.gaps for text in texts])
        codes = np.where(known, known.cumsum() - 1, -1)[codes]
        texts = [text for text, keep in zip(texts, known, strict=True) if keep]
        counts = np.bincount(codes[codes >= 0], minlength=len(texts))
        chosen = self.name in self.rules.categorical

        if all(text.lower() in TRUTHS for text in texts):
            return self._numbers(np.array([*(TRUTHS[t.lower()] for t in texts), np.nan])[codes])
        if chosen:
            # Codes keep their spelling, since 250.1 and 250.10 are different diagnoses.
            texts = [_whole(text) for text in texts]
            return self._categories(codes, texts, sorted(set(texts), key=_natural))
        bare, unit = without_unit([plain(text) for text in texts])
        values = self._values(bare)
        numeric = ~np.isnan(values)
        if numeric.all():
            if unit:
                self.note(f"The unit {unit!r} was taken off the values of {{}}.")
            return self._numbers(np.append(values, np.nan)[codes])
        dated = np.array([resembles_date(text) for text in bare])
        if _mostly(dated, counts):
            dates = read_dates(bare, self.rules.date_format, self.where).to_numpy()
            self._refuse("dates", ~np.isnat(dates), texts, codes)
            return np.append(dates, np.datetime64("NaT", "us"))[codes]
        like = numeric
        if len(texts) > _FEW_LABELS:
            like = numeric | [resembles_number(text) for text in bare]
        if _mostly(like, counts):
            self._refuse("numbers", numeric, texts, codes)
        if self.name in self.rules.numeric:
            raise ValueError(f"{self.where} must hold numbers, not {listed(texts, 3)}; recode it.")
        texts = self._merged(texts, counts)
        return self._categories(codes, texts, sorted(set(texts), key=_natural))

    def _values(self, texts: list[str]) -> Array:
        mark = self.rules.decimal or decimal_mark(texts) or self.source.decimal
        values = np.array([number(text, mark or ".") for text in texts], float)
        if mark is None:
            others = np.array([number(text, ",") for text in texts], float)
            for text, one, other in zip(texts, values, others, strict=True):
                if abs(one - other) > 0 and ("," in text or not self.source.pointed):
                    raise ValueError(
                        f"{self.where} has {text!r}, which is either {one:g} or {other:g}; "
                        "give the decimal mark with --decimal . or --decimal ,"
                    )
        elif mark == "," and not np.isnan(values).any() and any("," in text for text in texts):
            self.note("Commas are decimal marks in {}.")
        return values

    def _refuse(self, kind: str, readable: Array, texts: list[str], codes: Array) -> None:
        if readable.all():
            return
        odd = np.flatnonzero(~readable)
        line = self.source.lines[(codes == odd[0]).argmax()]
        raise ValueError(
            f"{self.where} holds {kind}, but also {listed((texts[k] for k in odd), 3)} (first in "
            f"line {line:,}); mend those cells, or use --missing for a code that means a gap, "
            "--categorical if the values are labels, or --ignore."
        )

    def _merged(self, texts: list[str], counts: Array) -> list[str]:
        """Each label in its commonest spelling."""
        # Where case is all that differs, as in the genotypes AA, Aa and aa, it is the meaning.
        if len({folded(text) for text in texts}) in (1, len(set(texts))):
            return texts
        totals = pd.Series(counts, texts).groupby(level=0).sum().sort_values(kind="stable")
        spelling = {folded(text): text for text in totals.index}
        self.note("Labels that differ only in case were merged in {}.")
        return [spelling[folded(text)] for text in texts]

    def _categories(
        self, codes: Array, texts: list[str], order: list[str] | None = None
    ) -> pd.Categorical:
        levels = pd.Index([t for t in dict.fromkeys(order or texts) if folded(t) not in self.gaps])
        places = np.append(levels.get_indexer(pd.Index(texts, dtype=object)), -1)
        return pd.Categorical.from_codes(places[codes], levels).remove_unused_categories()


def _plain_numbers(cells: Array) -> Array | None:
    """Most columns are plain numbers, which need no look at each cell."""
    known, values = (cells != "") & (cells != "NA"), np.full(len(cells), np.nan)
    try:
        np.copyto(values, cells, "unsafe", known)
    except ValueError:
        return None
    return values if (np.strings.find(cells, "_") < 0).all() else None  # Python reads 1_2 as 12.


def _whole(text: str) -> str:
    """A gap makes some programs write the code 3 as 3.0."""
    return text[:-2] if text.endswith(".0") and text[:-2].isdigit() else text


def _natural(text: str) -> tuple[bool, float, str, str]:
    """Numbers by size, then words whatever their case."""
    value = number(text)
    return value is None, value or 0.0, text.casefold(), text


def _mostly(flags: Array, counts: Array) -> bool:
    """Whether half of the different values, or half of the rows, are flagged."""
    return bool(2 * flags.sum() >= len(flags) or 2 * counts[flags].sum() >= counts.sum())

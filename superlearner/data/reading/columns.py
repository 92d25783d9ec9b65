"""Deciding what a column holds: numbers, dates, durations or labels, and which cells are gaps."""

import warnings
from collections import defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import replace
from functools import cached_property
from numbers import Number
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from superlearner.data.arrays import Array, listed
from superlearner.data.reading import dates, numerals
from superlearner.data.reading.labels import match_labels, merge_cases, natural_order
from superlearner.data.reading.rules import Column, ColumnFormat, Rules
from superlearner.data.reading.text import GAPS, TRUTHS, answer, folded, label_of, tidy

_NUMBERS = ("integer", "floating", "decimal", "boolean", "mixed-integer-float")
_MEASUREMENTS = ("numbers", "dates", "durations")
_FOLDED_GAPS = frozenset(map(folded, GAPS))
_FEW = 10  # So few values lose nothing by being labels.
_MANY = 64  # Up to this many labels each get an indicator.
_SAMPLED_CELLS = 1000
_ENOUGH_ROWS = 20  # To tell a column in another coding from one with a few new labels.


class Reader:
    """Reads the columns of one table. Each is a series, or an array of a file's text.

    ``origin`` and ``lines`` say where the table and its rows are, for messages.
    """

    def __init__(
        self,
        columns: Mapping[Any, Any],
        rules: Rules | None = None,
        origin: str = "",
        lines: Array | None = None,
    ) -> None:
        self.columns, self.rules, self.origin, self.lines = columns, rules or Rules(), origin, lines
        self.changes: dict[str, list[Hashable]] = defaultdict(list)

    def read(self, name: Hashable, like: ColumnFormat | None = None) -> Column:
        """A column, read afresh or ``like`` the one that a model was fitted with."""
        return _ColumnReader(self, name, like).read()

    @property
    def notes(self) -> list[str]:
        """What was changed on the way in."""
        return [note.replace("{}", listed(names), 1) for note, names in self.changes.items()]

    @cached_property
    def decimal(self) -> str | None:
        """The decimal mark that the table's text shows, for columns that do not show their own."""
        texts = [
            cell
            for name, cells in self.columns.items()
            if cells.dtype.kind in "OT" and name not in self.rules.categorical
            for cell in _sample(cells)
            if isinstance(cell, str)
        ]
        mark = numerals.decimal_mark(texts)
        return None if mark == "," and self.rules.comma_separated else mark


def as_numbers(column: pd.Series) -> Array | None:
    """One column as floats, with dates and durations in days; None if it holds labels."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return column.to_numpy(float)
    read = read_column(column)
    return None if read.format.kind == "labels" else read.numbers()


def as_flags(column: pd.Series) -> Array | None:
    """Yes and no, however spelled, as 1.0 and 0.0 with gaps as NaN; None if it holds more."""
    read = Reader({column.name: column}).read(column.name)
    flags = read.numbers()
    if read.format.kind == "labels":
        answers = [answer(label) for label in read.format.labels]
        if None in answers:
            return None
        flags = np.array([*answers, np.nan])[read.values.codes]
    return flags if np.isin(flags[~np.isnan(flags)], (0, 1)).all() else None


def read_column(column: pd.Series) -> Column:
    """A column that is no feature, such as an outcome or a time."""
    name = "values" if column.name is None else column.name
    return Reader({name: column}, Rules(unmixed=[name])).read(name)


def _sample(cells: Any) -> list[Any]:
    return getattr(cells, "array", cells)[:: 1 + len(cells) // _SAMPLED_CELLS].tolist()


class _ColumnReader:
    def __init__(self, table: Reader, name: Hashable, like: ColumnFormat | None) -> None:
        self.table, self.rules, self.name, self.like = table, table.rules, name, like
        self.where = f"Column {name!r}{table.origin and ' of '}{table.origin}"
        self.earlier = like or ColumnFormat()
        stated = [*self.rules.missing.get(None, ()), *self.rules.missing.get(name, ())]
        self.missing = tuple(dict.fromkeys([*self.earlier.missing, *stated]))
        self.declared = name in self.rules.categorical or self.earlier.kind == "labels"
        self.numeric = name in self.rules.numeric or like is not None and not self.declared

    def read(self) -> Column:
        cells = self.table.columns[self.name]
        if self.earlier.kind == "nothing":
            return Column(np.full(len(cells), np.nan), self.earlier)
        column = self._read(cells)
        if pd.isna(column.values).all():
            return Column(np.full(len(cells), np.nan), self.like or ColumnFormat("nothing"))
        if self.like is not None:
            self._require_like(column.format, self.like)
        return Column(column.values, self.like or replace(column.format, missing=self.missing))

    def _read(self, cells: Any) -> Column:
        if not isinstance(cells, pd.Series):
            return self._text(cells.astype(object))
        if isinstance(cells.dtype, pd.ArrowDtype):
            cells = cells.array.__arrow_array__().to_pandas()
        if isinstance(cells.dtype, pd.CategoricalDtype):
            self.declared = not self.numeric
            return self._cells(cells.cat.codes.to_numpy(), cells.cat.categories.tolist())
        content = pd.api.types.infer_dtype(cells, skipna=True)
        if content == "complex":
            raise ValueError(f"{self.where} is complex; pass its two parts separately.")
        if self.name in self.rules.value_labels:
            cells, content = self._with_value_labels(cells), "mixed"
        if self.declared or content not in (*_NUMBERS, "string"):
            if not self.declared and content in ("datetime64", "datetime", "date", "period"):
                return Column(dates.as_dates(cells), ColumnFormat("dates"))
            if not self.declared and content in ("timedelta64", "timedelta"):
                lengths = pd.to_timedelta(cells).to_numpy().astype(dates.DURATIONS)
                return Column(lengths, ColumnFormat("durations"))
            return self._cells(*self._distinct(cells))
        if content == "string":
            return self._text(cells.to_numpy(object, na_value=""))
        return self._numbers(cells.to_numpy(float, na_value=np.nan))

    def _distinct(self, cells: Any) -> tuple[Array, list[Any]]:
        try:
            codes, found = pd.factorize(cells)
        except TypeError:  # Lists and dicts cannot be hashed, and are no mistyped numbers.
            self.declared = not self.numeric
            codes, found = pd.factorize(cells.map(str, na_action="ignore"))
        return codes, found.tolist()

    def _with_value_labels(self, cells: pd.Series) -> pd.Series:
        """Codes become their labels if they all have one. A label may also mean a gap."""
        labels = self.rules.value_labels[self.name]
        gaps = {code for code, label in labels.items() if self._is_gap(label, strictly=True)}
        cells = cells.mask(cells.isin(gaps | set(self._missing_numbers)))
        named = [code for code in cells.dropna().unique().tolist() if code in labels]
        if not self.numeric and (self.declared or len(named) == cells.nunique()):
            self.declared = True
            return cells.map(lambda code: labels.get(code, code))
        if named and not self.numeric:
            shown = listed((f"{label_of(code)} = {tidy(labels[code])}" for code in named), 3)
            self._note(
                f"Only some values of {{}} have labels ({shown}), so it keeps its codes; "
                "use --missing if they mean a gap."
            )
        return cells

    def _text(self, cells: Array) -> Column:
        quick = not (self.declared or self._date_format or self.rules.decimal == ",")
        values, has_point = numerals.plain_numbers(cells) if quick else (None, False)
        if values is not None:
            if not has_point:
                return self._numbers(values)
            sample = _sample(cells)
            if len(set(sample)) > _FEW and numerals.decimal_mark(sample[:50]) == ".":
                return self._numbers(values, decimal=".")
        return self._cells(*self._distinct(cells))

    def _cells(self, codes: Array, found: list[Any]) -> Column:
        """From the distinct cells, and each row's place among them."""
        if self.declared:
            return self._labels(codes, found)
        kept = np.array([not self._is_gap(cell) for cell in found], bool)
        places = np.append(np.where(kept, kept.cumsum() - 1, -1), -1)[codes]
        cells = [cell for cell, keep in zip(found, kept, strict=True) if keep]
        measured = self._measurements(places, cells)
        if measured is not None:
            return Column(measured.values[places], measured.format)
        if self.numeric:
            held = f"held {self.earlier.kind} when the model was fitted, but now holds"
            raise ValueError(
                f"{self.where} {held if self.like else 'must hold numbers, not'} "
                f"{listed(cells, 3)}; recode it."
            )
        return self._labels(codes, found)

    def _measurements(self, places: Array, cells: list[Any]) -> Column | None:
        """The cells' values and then a gap, or None if they are labels."""
        texts = [numerals.plain(tidy(cell)) for cell in cells]
        if all(text.lower() in TRUTHS for text in texts):
            return self._numbers(np.array([*(TRUTHS[t.lower()] for t in texts), np.nan]))
        if (formatted := self._formatted_dates(places, cells, texts)) is not None:
            return formatted
        amounts = self.numeric or self.name in self.rules.unmixed
        if not amounts and numerals.are_codes(texts):
            self._note("The digits in {} look like codes, such as 007, so they are labels.")
            return None
        bare, unit = numerals.without_unit(texts)
        values, mark = self._amounts(cells, bare)
        if (is_number := ~np.isnan(values)).all():
            fractions = values[values % 1 > 0]
            if not amounts and len(cells) <= _FEW and len(set(fractions)) < len(fractions):
                return None  # Codes such as 1.1 and 1.10.
            if unit:
                self._note(f"The unit {unit!r} was taken off the values of {{}}.")
            return self._numbers(np.append(values, np.nan), places, unit=unit, decimal=mark)
        if self._mostly(np.array([dates.resembles_date(text) for text in texts]), places):
            # A few versions or grades, such as 1.2.11 and 5-10-10, look like dates too.
            short = [text for text in dates.without_century(texts) if "/" not in text]
            if not amounts and (dates.are_seasons(texts) or short and self._are_few(places, cells)):
                return None
            day_first = self._day_first(texts)
            read = dates.read_dates([*texts, ""], bool(day_first))
            if self._agree("dates", ~np.isnat(read[:-1]), places, cells):
                return Column(read, ColumnFormat("dates", day_first=day_first))
            return None
        read = dates.read_durations([*texts, ""])
        if self._mostly(is_time := ~np.isnat(read[:-1]), places):
            agree = self._agree("durations", is_time, places, cells)
            if agree:
                self._note("The text in {} was read as times, which count in days.")
            return Column(read, ColumnFormat("durations")) if agree else None
        if self._are_spoiled_numbers(is_number, texts, places):
            self._agree("numbers", is_number, places, cells)
        return None

    @cached_property
    def _missing_numbers(self) -> list[float]:
        amounts = [amount for code in self.missing if (amount := numerals.number(code)) is not None]
        return [*amounts, np.inf, -np.inf] if {"inf", "-inf"} & self._missing_words else amounts

    @cached_property
    def _missing_words(self) -> set[str]:
        return {folded(label_of(code)) for code in self.missing}

    def _is_gap(self, cell: Any, strictly: bool = False) -> bool:
        key = folded(label_of(cell))
        return key in self._missing_words or (
            tidy(cell) in GAPS if strictly else key in _FOLDED_GAPS
        )

    def _note(self, text: str) -> None:
        self.table.changes[text].append(self.name)

    def _row(self, position: Any) -> str:
        lines = self.table.lines
        return f"row {position:,}" if lines is None else f"line {lines[position]:,}"

    def _numbers(self, values: Array, places: Array | None = None, **decided: Any) -> Column:
        if self.missing:
            values = np.where(np.isin(values, self._missing_numbers), np.nan, values)
        if (infinite := np.isinf(values)).any():
            row = (infinite if places is None else infinite[places]).argmax()
            raise ValueError(
                f"There are infinite values in c{self.where[1:]} (first in {self._row(row)}); "
                f"{self.rules.remedies.infinite}."
            )
        return Column(values, ColumnFormat("numbers", **decided))

    def _amounts(self, cells: list[Any], texts: list[str]) -> tuple[Array, str | None]:
        """The cells as numbers, or NaN, and the decimal mark. A typed number needs none."""
        typed = [isinstance(cell, Number) for cell in cells]
        spelled = [text for text, is_typed in zip(texts, typed, strict=True) if not is_typed]
        mark = self.rules.decimal or numerals.decimal_mark(spelled)
        if mark is None and (unclear := numerals.unclear_numbers(spelled)):
            mark = self.table.decimal or self.earlier.decimal
            commas = [text for text in unclear if "," in text]
            if mark is None and (commas or not self.rules.usually_point):
                text = (commas or unclear)[0]
                one, other = (numerals.number(text, either) for either in ".,")
                raise ValueError(
                    f"{self.where} has {text!r}, which is either {one:g} or {other:g}; "
                    f"{self.rules.remedies.decimal}."
                )
            mark = mark or "."
        values = [
            cell if is_typed else numerals.number(text, mark or ".")
            for cell, text, is_typed in zip(cells, texts, typed, strict=True)
        ]
        if mark == "," and None not in values and any("," in text for text in spelled):
            self._note("Commas are decimal marks in {}.")
        return np.array(values, float), mark

    @property
    def _date_format(self) -> str | None:
        return self.rules.date_format or self.earlier.date_format

    def _formatted_dates(self, places: Array, cells: list[Any], texts: list[str]) -> Column | None:
        """Dates in the stated format, which need not be that of every column or of a later file."""
        if not (date_format := self._date_format) or self.earlier.kind != "dates" and self.like:
            return None
        sample = _sample(np.array(texts, object))[:200]
        if np.isnat(dates.read_formatted(sample, date_format)).all():
            return None
        read = dates.read_formatted([*texts, ""], date_format)
        if not date_format.lower().startswith("%y"):  # Then 2020-01-02 can mean only one thing.
            read = np.where(np.isnat(read), dates.read_year_first([*texts, ""]), read)
        readable = ~np.isnat(read[:-1])
        stated = self.rules.date_format and not any(map(str.isdigit, texts))
        if not readable.all() and stated:
            self._refuse(f"dates in the format {date_format}", readable, places, cells)
        return (
            Column(read, ColumnFormat("dates", date_format=date_format)) if readable.all() else None
        )

    def _day_first(self, texts: list[str]) -> bool | None:
        remedy = self.rules.remedies.date_format
        if short := dates.without_century(texts):
            raise ValueError(
                f"{self.where} has dates without a century, such as {short[0]!r}; {remedy}."
            )
        days, months, unclear = dates.day_order(texts)
        if days and months:
            raise ValueError(
                f"{self.where} has the day first in {days[0]!r} but the month first in "
                f"{months[0]!r}; spell its dates one way."
            )
        if days or months:
            return bool(days)
        if unclear and self.earlier.day_first is None:
            raise ValueError(
                f"{self.where} has dates such as {unclear[0]!r}, with either the day or the month "
                f"first; {remedy}."
            )
        return self.earlier.day_first

    @staticmethod
    def _mostly(flags: Array, places: Array) -> bool:
        """Whether half of the different values, or half of the rows, are flagged."""
        return bool(flags.mean() >= 0.5 or flags[places[places >= 0]].mean() >= 0.5)

    def _are_spoiled_numbers(self, is_number: Array, texts: list[str], places: Array) -> bool:
        """Whether these are amounts with a few oddities, such as <5, rather than mixed codes."""
        alike = is_number
        if len(texts) > _FEW:
            alike = is_number | [numerals.resembles_number(text) for text in texts]
        oddities = {numerals.without_numerals(texts[k]) for k in np.flatnonzero(~is_number)}
        few = len(oddities) <= (_FEW if is_number.any() else 3)
        return self._mostly(alike, places) and (few or is_number[places[places >= 0]].mean() > 0.9)

    @staticmethod
    def _are_few(places: Array, cells: list[Any], most: int = _FEW) -> bool:
        return len(cells) <= most and int(np.count_nonzero(places >= 0)) >= 3 * len(cells)

    def _agree(self, kind: str, readable: Array, places: Array, cells: list[Any]) -> bool:
        """Whether all cells are of the kind. If not, they must be few enough to serve as labels."""
        if readable.all():
            return True
        few = readable.sum() <= _FEW and self._are_few(places, cells, _MANY)
        if self.numeric or self.name in self.rules.unmixed or not few:
            self._refuse(kind, readable, places, cells)
        if readable.any():
            self._note(f"A few {kind} are mixed with other text in {{}}, so all count as labels.")
        return False

    def _refuse(self, kind: str, readable: Array, places: Array, cells: list[Any]) -> NoReturn:
        odd = np.flatnonzero(~readable)
        raise ValueError(
            f"{self.where} holds {kind}, but also {listed((cells[k] for k in odd), 3)} (first in "
            f"{self._row((places == odd[0]).argmax())}); {self.rules.remedies.stray}."
        )

    def _labels(self, codes: Array, found: list[Any]) -> Column:
        counts = np.bincount(codes[codes >= 0], minlength=len(found))
        names = self._new_labels(found, counts) if self.like is None else self._known_labels(found)
        rows = {name: 0 for name, count in zip(names, counts, strict=True) if name and count}
        originals = {}
        for place in np.argsort(counts, kind="stable"):
            if names[place] in rows:
                rows[names[place]] += int(counts[place])
                originals[names[place]] = found[place]
        known = self.earlier.labels if self.like else tuple(sorted(rows, key=natural_order))
        seen = set(known)
        new = [label for label in rows if label not in seen]
        if new:
            self._report_new(new, sum(rows[label] for label in new), sum(rows.values()))
        levels = pd.Index([*known, *new])
        places = np.append(levels.get_indexer(pd.Index(names, dtype=object)), -1)
        decided = self.like or ColumnFormat(
            "labels",
            known,
            tuple(originals[label] for label in known),
            open_ended=5 * sum(count == 1 for count in rows.values()) > sum(rows.values()),
        )
        return Column(pd.Categorical.from_codes(places[codes], levels), decided)

    def _new_labels(self, found: list[Any], counts: Array) -> list[str]:
        """Each cell's label, or "" for a gap."""
        labels = [label_of(cell) for cell in found]
        if all(isinstance(cell, str) for cell in found):  # The codes 250 and 250.0 may differ.
            typed = set(map(tidy, found))
            labels = [tidy(c) if k in typed else k for c, k in zip(found, labels, strict=True)]
        # Among words that are declared to be labels, NA may be North America.
        words = self.declared and any(k not in GAPS and numerals.number(k) is None for k in labels)
        gaps = {""} if words else GAPS
        labels = ["" if k in gaps or folded(k) in self._missing_words else k for k in labels]
        if kept := sorted(GAPS.intersection(labels) - {""}):
            self._note(f"{listed(kept)} is a label in {{}}, not a gap, as it is categorical.")
        if self.declared:
            return labels
        merged = merge_cases(labels, counts.tolist())
        if merged != labels:
            self._note("Labels that differ only in case were merged in {}.")
        return merged

    def _known_labels(self, found: list[Any]) -> list[str]:
        matched = match_labels(found, self.earlier.labels)
        return [
            ""
            if folded(label_of(cell)) in self._missing_words or not label and self._is_gap(cell)
            else label or label_of(cell)
            for cell, label in zip(found, matched, strict=True)
        ]

    def _report_new(self, new: list[str], count: int, rows: int) -> None:
        seen = (
            f"{self.where} has {listed(new)}, which the model never saw, in {count:,} of {rows:,} "
            f"rows; it was fitted with {listed(self.earlier.labels)}"
        )
        recoded = count == rows or rows >= _ENOUGH_ROWS and 2 * count > rows
        if recoded and len(new) > 1 and not self.earlier.open_ended:
            raise ValueError(f"{seen}. Use those labels, or fit without this column.")
        warnings.warn(f"{seen}, and knows nothing of the others.", stacklevel=2)

    def _require_like(self, now: ColumnFormat, then: ColumnFormat) -> None:
        if then.kind == "measurements" and now.kind in _MEASUREMENTS:
            return
        if now.kind != then.kind:
            held, holds = then.kind, now.kind
        elif then.unit is None or folded(now.unit) == folded(then.unit):
            return
        elif now.unit or then.unit == "%":
            # A spreadsheet stores 45% as 0.45, so only other units go without saying.
            held, holds = (
                f"values in {f.unit}" if f.unit else "plain numbers" for f in (then, now)
            )
        else:
            return
        raise ValueError(
            f"{self.where} held {held} when the model was fitted, but now holds {holds}; "
            "give it in the same form."
        )

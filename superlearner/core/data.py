"""The one validated record that everything downstream trusts."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from superlearner.core.arrays import Array, listed
from superlearner.core.censoring import event_flags, is_censored, read_censored
from superlearner.core.copies import find_copies, joined
from superlearner.core.outcome import Outcome, read_outcome
from superlearner.core.table import Table, read_table
from superlearner.reading.columns import as_numbers, read_column
from superlearner.reading.containers import as_pandas
from superlearner.reading.labels import natural_order
from superlearner.reading.summaries import refuse_summaries


@dataclass(frozen=True)
class Data:
    """Features, outcome, weights and clusters, row by row.

    Rows of weight zero neither train nor score. ``clusters`` holds codes from zero, or is None
    when the caller names none. ``copies`` holds codes that are equal for copies of one row, or is
    None if there are none; no cluster divides them.
    """

    table: Table
    outcome: Outcome
    weight: Array
    clusters: Array | None = None
    copies: Array | None = None

    def __len__(self) -> int:
        return len(self.weight)

    @property
    def groups(self) -> Array | None:
        """Codes of the rows that must stay together, if any must."""
        return self.copies if self.clusters is None else self.clusters

    @property
    def units(self) -> Array:
        """The independent unit of each row."""
        return np.arange(len(self)) if self.groups is None else self.groups

    def describe_rows(self) -> str:
        live = self.weight > 0
        words = f"{live.sum():,} {'weighted ' * self.weighted}rows"
        if not live.all():
            words += f" (of {len(self):,})"
        if self.clusters is not None:
            words += f" in {len(np.unique(self.clusters[live])):,} clusters"
        if count := self.count_copies():
            words += f" ({count:,} are copies of other rows, and are kept together with them)"
        return words

    def count_copies(self) -> int:
        """How many rows repeat an earlier one."""
        copies = np.empty(0) if self.copies is None else self.copies[self.weight > 0]
        return len(copies) - len(np.unique(copies))

    @property
    def weighted(self) -> bool:
        return bool(np.ptp(self.weight[self.weight > 0]) > 0)

    def only(self, rows: Array) -> Self:
        """The data with no weight outside these rows."""
        weight = np.zeros(len(self))
        weight[rows] = self.weight[rows]
        return replace(self, weight=weight)


def read_data(
    X: Any,
    y: Any,
    sample_weight: Any = None,
    clusters: Any = None,
    *,
    outcome_type: str | None = None,
    categorical: Any = None,
    needed: Array | None = None,
) -> Data:
    """Validate a caller's input. Rows are matched by position; y may have gaps if not needed."""
    table = read_table(X, categorical)
    rows = RowReader.like(table.shape[0], X, y, sample_weight, clusters)
    outcome: Outcome
    if is_censored(y):
        if outcome_type not in (None, "censored"):
            raise ValueError(
                "y is a censored outcome, which takes no outcome_type. To predict it, use "
                "SuperLearnerSurvival."
            )
        rows.check_index(row_labels(y), "y")
        rows.read(np.empty(len(y)), "y")
        outcome = read_censored(y, needed)
        _refuse_summaries(table, pd.Series(outcome.values[:, 0]))
    elif outcome_type == "censored":
        raise ValueError("y must be a censored outcome. Build it with censored(time, event).")
    elif getattr(y, "shape", ())[1:] == (2,):
        raise ValueError(
            f"y must be one column, but has shape {np.shape(y)}. For a time and an event, pass "
            "censored(time, event)."
        )
    else:
        _refuse_summaries(table, y := rows.read(y, "y"))
        outcome = read_outcome(y, outcome_type, needed)
    weight = rows.weights(sample_weight)
    codes = None if clusters is None else rows.codes(clusters, "clusters")
    known = np.flatnonzero((weight > 0) & (True if needed is None else needed))
    copies = find_copies(table, outcome.values, known)
    if codes is not None and copies is not None:
        codes = joined(codes, copies)
    return Data(table, outcome, weight, codes, copies)


def _refuse_summaries(table: Table, y: pd.Series) -> None:
    if sparse.issparse(table.values):
        return
    kinds = (table.schema.format_of(place).kind for place in table.all_columns)
    columns = [own for own, kind in zip(table.values.T, kinds, strict=True) if kind == "numbers"]
    labels = [table.values[:, place] for place in table.schema.levels]
    if pd.api.types.is_numeric_dtype(y):
        columns.insert(0, y.to_numpy(float, na_value=np.nan))
    else:
        labels.append(y.to_numpy(object, na_value=np.nan))
    refuse_summaries(columns, labels, lambda row: f"The row at position {row:,}")


class CensoredArray(np.ndarray):
    """A structured array that remembers its rows' labels, so that a mismatch can be caught."""

    row_labels: pd.Index | None = None

    def copy(self, *_: Any, **__: Any) -> Any:
        return self[np.ones(len(self), bool)]

    __copy__ = __deepcopy__ = copy

    def __reduce__(self) -> Any:
        if self.row_labels is None:
            return np.asarray(self).__reduce__()
        event, time, *entry = (pd.Series(self[k], self.row_labels) for k in self.dtype.names or ())
        return censored, (time, event, *entry)

    def __getitem__(self, key: Any) -> Any:
        part = super().__getitem__(key)
        if isinstance(key, str):
            return np.asarray(part)
        # Whoever selects by position has taken charge of the order.
        forward = isinstance(key, slice) and (key.step or 1) > 0
        is_mask = getattr(key, "dtype", None) == bool and np.ndim(key) == 1  # noqa: E721
        if self.row_labels is not None and (forward or is_mask):
            part.row_labels = self.row_labels[key if forward else np.asarray(key)]
        return part


def row_labels(values: Any) -> pd.Index | None:
    if isinstance(values, pd.DataFrame | pd.Series):
        return values.index
    return values.row_labels if isinstance(values, CensoredArray) else None


def censored(time: Any, event: Any, entry: Any = None) -> Array:
    """A right-censored outcome, as a structured array in scikit-survival's layout.

    Parameters
    ----------
    time : array-like of shape (n_samples,)
        When the event happened or follow-up ended, from 0 up. Durations are read as days.
    event : array-like of shape (n_samples,)
        1 or True for an event, 0 or False for censoring. An event tied with censoring is seen.
    entry : array-like of shape (n_samples,), optional
        When follow-up began, if rows came under observation late.
    """
    labelled = RowReader.like(0, time, event, entry)
    rows = replace(labelled, count=len(time) if np.ndim(time) else 0)
    fields = {"time": rows.read(time, "time")}
    if entry is not None:
        fields["entry"] = rows.read(entry, "entry")
    flags = event_flags(rows.read(event, "event"))
    y = np.empty(rows.count, [("event", bool), *((name, float) for name in fields)])
    y["event"] = flags == 1
    for name, column in fields.items():
        read = read_column(column)
        if read.format.kind in ("labels", "dates"):
            raise ValueError(
                f"{name} must hold numbers or durations, not {listed(column.astype(str), 2)}. "
                "Subtract the start from dates, and convert text to numbers."
            )
        y[name] = np.where(np.isnan(flags), np.nan, read.numbers())
    if rows.index is None:
        return y
    outcome = y.view(CensoredArray)
    outcome.row_labels = rows.index
    return outcome


@dataclass(frozen=True)
class RowReader:
    """Reads arguments that hold one value per row."""

    count: int
    index: pd.Index | None = None

    @classmethod
    def like(cls, count: int, *data: Any) -> "RowReader":
        """A reader that holds arguments to the index of the first of ``data`` that has one."""
        return cls(count, next((i for i in map(row_labels, data) if i is not None), None))

    def read(self, values: Any, name: str) -> pd.Series:
        index, values = row_labels(values), as_pandas(values)
        if values is None or np.isscalar(values):
            raise ValueError(
                f"{name} should be a 1d array with a value for each row, got {values!r} instead."
            )
        if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
            values = values.iloc[:, 0]
        self.check_index(index, name)
        if isinstance(values, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
            values = pd.Series(values)
        else:
            array = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
            if array.shape[1:] not in ((), (1,)) or not array.ndim:
                raise ValueError(f"{name} must be one column, but has shape {array.shape}.")
            values = pd.Series(array.ravel()).infer_objects()
        if len(values) != self.count:
            raise ValueError(
                f"{name} has {len(values):,} values for {self.count:,} rows. Give one per row."
            )
        return values

    def check_index(self, index: pd.Index | None, name: str) -> None:
        if index is None or self.index is None or len(index) != self.count:
            return
        if index.equals(self.index):
            return
        # A plain 0, 1, 2 index says nothing, unless the other is the same labels reordered.
        plain = pd.RangeIndex(self.count)
        if (index.equals(plain) or self.index.equals(plain)) and not (
            index.isin(self.index).all() and self.index.isin(index).all()
        ):
            return
        raise ValueError(
            f"The index of {name} conflicts with that of the other data, so rows may be "
            f"mismatched. Align them with .loc, or pass np.asarray({name}) to match by position."
        )

    def complete(self, values: Any, name: str) -> pd.Series:
        column = self.read(values, name)
        gaps = np.flatnonzero(column.isna())
        if len(gaps):
            raise ValueError(
                f"{name} is missing in {len(gaps):,} rows (positions "
                f"{', '.join(map(str, gaps[:5]))}{', ...' * (len(gaps) > 5)}). "
                "Fill it in, or drop those rows."
            )
        return column

    def numbers(self, values: Any, name: str) -> Array:
        numbers = as_numbers(self.complete(values, name))
        if numbers is None or np.isinf(numbers).any():
            raise ValueError(f"{name} must hold finite numbers. Convert or drop the other values.")
        return numbers

    def codes(self, values: Any, name: str) -> Array:
        """Codes in the order of the labels, which is the same for 9 and 10 as for "9" and "10"."""
        column = self.complete(values, name)
        if column.dtype.kind != "O":
            return pd.factorize(column, sort=True)[0]
        codes, found = pd.factorize(column)
        keys = [natural_order(str(label)) for label in found]
        return np.argsort(sorted(range(len(keys)), key=keys.__getitem__))[codes]

    def weights(self, values: Any) -> Array:
        if values is None:
            return np.ones(self.count)
        weight = self.numbers(values, "sample_weight")
        if weight.min() < 0:
            raise ValueError(
                f"sample_weight is negative in {(weight < 0).sum():,} rows. Use weights from 0 up."
            )
        if not weight.any():
            raise ValueError("All sample weights are zero. Give some rows a positive weight.")
        return weight

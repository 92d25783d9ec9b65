"""The one validated record that everything downstream trusts."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from superlearner.core.arrays import Array, listed
from superlearner.core.censoring import event_flags, is_censored, read_censored
from superlearner.core.outcome import Outcome, read_outcome
from superlearner.core.table import Table, as_numbers, as_pandas, read_table


@dataclass(frozen=True)
class Data:
    """Features, outcome, weights and clusters, row by row.

    Rows of weight zero neither train nor score. ``clusters`` holds codes from zero, or is None
    when rows are independent.
    """

    table: Table
    outcome: Outcome
    weight: Array
    clusters: Array | None = None

    def __len__(self) -> int:
        return len(self.weight)

    @property
    def units(self) -> Array:
        """The independent unit of each row."""
        return np.arange(len(self)) if self.clusters is None else self.clusters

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
    positive: Any = None,
    categorical: Any = None,
    needed: Array | None = None,
) -> Data:
    """Validate a caller's input. Rows are matched by position; y may have gaps if not needed."""
    table = read_table(X, categorical)
    rows = RowReader.like(table.shape[0], X, y)
    outcome: Outcome
    if is_censored(y):
        if outcome_type not in (None, "censored") or positive is not None:
            raise ValueError(
                "y is a censored outcome, which takes no outcome_type or positive. To predict "
                "it, use SuperLearnerSurvival."
            )
        rows.read(np.empty(len(y)), "y")
        outcome = read_censored(y, needed)
    elif outcome_type == "censored":
        raise ValueError("y must be a censored outcome. Build it with censored(time, event).")
    elif getattr(y, "shape", ())[1:] == (2,):
        raise ValueError(
            f"y must be one column, but has shape {np.shape(y)}. For a time and an event, pass "
            "censored(time, event)."
        )
    else:
        outcome = read_outcome(rows.read(y, "y"), outcome_type, positive, needed)
    weight = rows.weights(sample_weight)
    return Data(table, outcome, weight, None if clusters is None else rows.codes(clusters))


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
    time = as_pandas(time)
    rows = RowReader.like(len(time) if np.ndim(time) else 0, time)
    fields = {"time": rows.read(time, "time")}
    if entry is not None:
        fields["entry"] = rows.read(entry, "entry")
    flags = event_flags(rows.read(event, "event"))
    y = np.empty(rows.count, [("event", bool), *((name, float) for name in fields)])
    y["event"] = flags == 1
    for name, column in fields.items():
        numbers = as_numbers(column)
        if numbers is None or pd.api.types.infer_dtype(column).startswith("date"):
            raise ValueError(
                f"{name} must hold numbers or durations, not {listed(column.astype(str), 2)}. "
                "Subtract the start from dates, and convert text to numbers."
            )
        y[name] = np.where(np.isnan(flags), np.nan, numbers)
    return y


@dataclass(frozen=True)
class RowReader:
    """Reads arguments that hold one value per row."""

    count: int
    index: pd.Index | None = None

    @classmethod
    def like(cls, count: int, *data: Any) -> "RowReader":
        """A reader that holds arguments to the index of the first of ``data`` that has one."""
        indexed = (one.index for one in data if isinstance(one, pd.DataFrame | pd.Series))
        return cls(count, next(indexed, None))

    def read(self, values: Any, name: str) -> pd.Series:
        values = as_pandas(values)
        if values is None or np.isscalar(values):
            raise ValueError(
                f"{name} should be a 1d array with a value for each row, got {values!r} instead."
            )
        if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
            values = values.iloc[:, 0]
        if isinstance(values, pd.Series):
            self._check_index(values.index, name)
        elif isinstance(values, pd.Index | pd.api.extensions.ExtensionArray):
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

    def _check_index(self, index: pd.Index, name: str) -> None:
        if self.index is None or len(index) != self.count or index.equals(self.index):
            return
        # A plain 0, 1, 2 index says nothing, unless the other is the same labels reordered.
        plain = pd.RangeIndex(self.count)
        if (index.equals(plain) or self.index.equals(plain)) and not (
            index.isin(self.index).all() and self.index.isin(index).all()
        ):
            return
        raise ValueError(
            f"The index of {name} conflicts with that of the other data, so rows may be "
            f"mismatched. Align them with .loc, or pass {name}.to_numpy() to match by position."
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

    def codes(self, values: Any, name: str = "clusters") -> Array:
        return pd.factorize(self.complete(values, name), sort=True)[0]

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

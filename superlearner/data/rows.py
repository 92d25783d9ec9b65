"""Arguments with a value for each row, matched by position but held to any index that they have."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from superlearner.data.arrays import Array, listed
from superlearner.data.censoring import event_flags
from superlearner.data.inputs import Values
from superlearner.data.reading.columns import as_numbers, read_column
from superlearner.data.reading.containers import as_pandas
from superlearner.data.reading.labels import natural_order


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
                f"{name} is missing in {len(gaps):,} rows (positions {listed(gaps)}). "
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


def censored(time: Values, event: Values, entry: Values | None = None) -> Array:
    """A right-censored outcome, as a structured array in scikit-survival's layout.

    Parameters
    ----------
    time : array-like of shape (n_samples,)
        When the event happened or follow-up ended, from 0 up. Durations are read as days.
    event : array-like of shape (n_samples,)
        1 or True for an event, 0 or False for censoring. An event tied with censoring is seen.
    entry : array-like of shape (n_samples,), optional
        When follow-up began, if rows came under observation late.

    Returns
    -------
    structured ndarray of shape (n_samples,)

    Examples
    --------
    >>> censored([5, 8], [1, 0])["event"]
    array([ True, False])
    """
    labelled = RowReader.like(0, time, event, entry)
    rows = replace(labelled, count=(*np.shape(time), 0)[0])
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

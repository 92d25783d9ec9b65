"""Arguments with a value for each row, matched by position but held to any index that they have."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from superlearner.data.arrays import Array, listed
from superlearner.data.reading.columns import as_numbers
from superlearner.data.reading.containers import as_pandas
from superlearner.data.reading.labels import merge_cases, natural_order
from superlearner.data.reading.text import tidy


@dataclass(frozen=True)
class RowReader:
    """Reads arguments that hold one value per row."""

    count: int
    index: pd.Index | None = None

    @classmethod
    def like(cls, count: int, *data: Any) -> RowReader:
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

    def labels(self, values: Any, name: str) -> pd.Series:
        """With each label in one spelling, so that a slip of case does not divide a cluster."""
        column = self.complete(values, name)
        if column.dtype.kind != "O":
            return column
        codes, found = pd.factorize(column)
        if not all(isinstance(label, str) for label in found):
            return column
        typed = list(map(tidy, found))
        merged = merge_cases(typed, np.bincount(codes).tolist())
        if changed := [old for old, new in zip(typed, merged, strict=True) if old != new]:
            warnings.warn(
                f"In {name}, {listed(changed)} differed from another label only in case, and "
                "joined it. If they are distinct, number the labels instead.",
                stacklevel=2,
            )
        return pd.Series(np.array(merged, object)[codes], dtype=object)

    def codes(self, values: Any, name: str) -> Array:
        """Codes in the order of the labels, which is the same for 9 and 10 as for "9" and "10"."""
        column = self.labels(values, name)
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
        return with_row_labels, (np.asarray(self), self.row_labels)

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


def with_row_labels(y: Array, labels: pd.Index | None) -> Array:
    if labels is None:
        return y
    labelled = y.view(CensoredArray)
    labelled.row_labels = labels
    return labelled


def row_labels(values: Any) -> pd.Index | None:
    if isinstance(values, pd.DataFrame | pd.Series):
        return values.index
    return values.row_labels if isinstance(values, CensoredArray) else None

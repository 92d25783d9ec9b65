"""Any table of features, read once into numbers."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_array

from superlearner.core.arrays import Array, Columns, listed

MAX_LEVELS = 50_000
_NUMBERS = {"integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty"}
_DATES = {"datetime64", "datetime", "date"}
_DAY = pd.Timedelta(days=1)


@dataclass(frozen=True)
class Schema:
    """What a fitted model remembers of its table: names, and the levels of categories."""

    names: tuple[Hashable, ...]
    levels: dict[int, pd.Index]
    named: bool

    @cached_property
    def _positions(self) -> dict[Hashable, int]:
        return {name: position for position, name in enumerate(self.names)}

    def locate(self, columns: Any) -> Columns:
        """Sorted positions of one column or several, given by name or position."""
        several = isinstance(columns, Iterable) and not isinstance(columns, str)
        return tuple(sorted({self._locate(c) for c in (columns if several else [columns])}))

    def _locate(self, column: Any) -> int:
        if isinstance(column, bool | np.bool_) or not isinstance(column, Hashable):
            raise ValueError(
                f"{column!r} is not a column name or position. "
                "Name groups of columns with a dict: {'group': ['a', 'b']}."
            )
        if column in self._positions:
            return self._positions[column]
        numbered = any(isinstance(name, int | np.integer) for name in self.names)
        if isinstance(column, int | np.integer) and not numbered and 0 <= column < len(self.names):
            return int(column)
        near = get_close_matches(str(column), [str(name) for name in self.names], cutoff=0.5)
        hint = f"Did you mean {listed(near)}?" if near else f"It has {listed(self.names, 8)}."
        raise ValueError(f"X has no column {column!r}. {hint}")


@dataclass(frozen=True)
class Table:
    """Features as floats. Gaps are NaN; categories are codes, and -1 if never seen.

    ``frame`` is the caller's data frame, if any, for learners that read text themselves.
    """

    values: Any
    schema: Schema
    frame: pd.DataFrame | None = None

    def __sizeof__(self) -> int:
        # Dask sends an argument to each worker once, not with every task, only if it is large.
        return 8 * self.values.size

    @property
    def shape(self) -> tuple[int, int]:
        return self.values.shape

    @property
    def all_columns(self) -> Columns:
        return tuple(range(self.shape[1]))

    def dense(self, rows: Array | slice, columns: Array | Columns) -> Array:
        """A dense copy of some rows and columns."""
        positions = np.asarray(columns, np.intp)
        if sparse.issparse(self.values):
            return self.values[rows][:, positions].toarray()
        if not isinstance(rows, slice) and np.array_equal(positions, np.arange(self.shape[1])):
            return np.ascontiguousarray(self.values[rows])
        if isinstance(rows, slice) or 2 * len(positions) > self.shape[1]:
            return self.values[rows].take(positions, axis=1)
        return self.values[np.ix_(rows, positions)]


def as_pandas(values: Any) -> Any:
    """Polars and Arrow frames and series as pandas ones; anything else unchanged."""
    if isinstance(values, pd.DataFrame | pd.Series | np.ndarray):
        return values
    wrapped = nw.from_native(values, eager_only=True, allow_series=True, pass_through=True)
    if isinstance(wrapped, nw.DataFrame):
        return pd.DataFrame({name: wrapped[name].to_numpy() for name in wrapped.columns})
    if isinstance(wrapped, nw.Series):
        return pd.Series(wrapped.to_numpy(), name=wrapped.name or None)
    return values


def read_table(X: Any, categorical: Any = None, like: Schema | None = None) -> Table:
    """Validate features. With ``like``, read new rows the way that table was read."""
    X = as_pandas(X)
    named = isinstance(X, pd.DataFrame)
    if not named:
        X = check_array(
            np.array(X, dtype=object) if isinstance(X, list | tuple) else X,
            accept_sparse="csr",
            dtype=None,
            ensure_all_finite=False,
            input_name="X",
        )
    elif 0 in X.shape:
        raise ValueError(
            f"X has {X.shape[0]} rows and {X.shape[1]} columns; it needs some of each."
        )
    elif X.columns.has_duplicates:
        repeated = listed(X.columns[X.columns.duplicated()].unique())
        raise ValueError(f"X has more than one column named {repeated}. Rename or drop the copies.")
    if like is not None and named and like.named and tuple(X.columns) != like.names:
        X = _aligned(X, like)

    schema = like or Schema(tuple(X.columns if named else range(X.shape[1])), {}, named)
    marked = set(like.levels if like else () if categorical is None else schema.locate(categorical))
    if X.shape[1] != len(schema.names):
        raise ValueError(
            f"X has {X.shape[1]} features, but SuperLearner is expecting "
            f"{len(schema.names)} features as input."
        )
    if sparse.issparse(X):
        if marked:
            raise ValueError("A sparse X cannot hold categorical codes. Pass a data frame instead.")
        table = Table(sparse.csr_matrix(X, dtype=float), schema)
    elif not marked and not named and X.dtype.kind in "biuf":
        table = Table(np.asarray(X, float), schema)
    else:
        frame = X if named else pd.DataFrame(X)
        values, levels = _read_frame(frame, marked, like)
        table = Table(values, like or Schema(schema.names, levels, named), frame)
    _refuse_infinity(table)
    return table


def _aligned(X: pd.DataFrame, like: Schema) -> pd.DataFrame:
    absent = [name for name in like.names if name not in X.columns]
    if absent:
        raise ValueError(f"X lacks {listed(absent)}, which the model was fitted with. Add them.")
    return X[list(like.names)]


def _read_frame(
    frame: pd.DataFrame, marked: set[int], like: Schema | None
) -> tuple[Array, dict[int, pd.Index]]:
    plain = [
        position not in marked and isinstance(dtype, np.dtype) and dtype.kind in "biuf"
        for position, dtype in enumerate(frame.dtypes)
    ]
    if all(plain):
        return frame.to_numpy(float), {}
    values = np.empty(frame.shape)
    levels = {}
    for position, (name, column) in enumerate(frame.items()):
        numbers = None if position in marked else as_numbers(column)
        if numbers is not None:
            values[:, position] = numbers
            continue
        if like is not None and position not in marked:
            raise ValueError(
                f"Column {name!r} held numbers when the model was fitted, but now holds "
                f"{listed(column.dropna().unique(), 3)}. Convert it to numbers."
            )
        codes, labels = _labels(column)
        levels[position] = like.levels[position] if like else labels.unique().sort_values()
        if len(levels[position]) > MAX_LEVELS:
            raise ValueError(
                f"Column {name!r} has {len(labels):,} different values; the limit for text is "
                f"{MAX_LEVELS:,}. Drop it if it is an identifier, or merge its levels."
            )
        values[:, position] = np.append(levels[position].get_indexer(labels), np.nan)[codes]
    return values, levels


def as_numbers(column: pd.Series) -> Array | None:
    """A column as floats, with dates and durations in days; None if it holds categories."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return column.to_numpy(float)
    content = pd.api.types.infer_dtype(column, skipna=True)
    if content in _NUMBERS or column.isna().all():
        return column.astype(object if content == "categorical" else column.dtype).to_numpy(
            float, na_value=np.nan
        )
    if content in _DATES:
        column = pd.to_datetime(column, utc=True) - pd.Timestamp(0, tz="UTC")
    elif content not in ("timedelta", "timedelta64"):
        if content == "complex":
            raise ValueError(f"Column {column.name!r} is complex. Pass its two parts separately.")
        return None
    return (pd.to_timedelta(column) / _DAY).to_numpy(float, na_value=np.nan)


def _labels(column: pd.Series) -> tuple[Array, pd.Index]:
    """Codes and their labels as text. A gap turns 3 into 3.0, so both read as "3"."""
    try:
        codes, found = pd.factorize(column)
    except TypeError:  # Lists and dicts cannot be hashed.
        codes, found = pd.factorize(column.map(str, na_action="ignore"))
    labels = [
        str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)
        for value in found.tolist()
    ]
    return codes, pd.Index(labels, dtype=object)


def _refuse_infinity(table: Table) -> None:
    if sparse.issparse(table.values):
        positions = np.unique(table.values.indices[np.isinf(table.values.data)])
    else:
        positions = np.flatnonzero(np.isinf(table.values).any(axis=0))
    if len(positions):
        raise ValueError(
            f"X has infinite values in column {listed(table.schema.names[p] for p in positions)}. "
            "Replace them with NaN if they are unknown, or with a finite bound."
        )

"""Any table of features, read once into numbers."""

import warnings
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_array

from superlearner.data.arrays import Array, Columns, listed
from superlearner.data.reading.columns import Reader
from superlearner.data.reading.containers import as_pandas
from superlearner.data.reading.dates import from_days
from superlearner.data.reading.rules import Column, ColumnFormat, Rules

MAX_LEVELS = 50_000
MOST_DENSE_CELLS = 30_000_000  # A sparse table is made dense, where that helps, up to this size.
_LARGE_CELLS = 2**22
_FEW_ROWS = 5  # Fewer may all lack a value by chance.
_NUMBERS = ColumnFormat()


@dataclass(frozen=True)
class Schema:
    """What a fitted model remembers of its table, and reads new data by.

    ``formats`` leaves out the columns of plain numbers. ``gappy`` are those that had gaps, and
    ``encoding`` is that of the file, if there was one.
    """

    names: tuple[Hashable, ...]
    named: bool = True
    formats: dict[int, ColumnFormat] = field(default_factory=dict)
    gappy: frozenset[int] = frozenset()
    encoding: str | None = None

    @property
    def feature_names(self) -> Array | None:
        """As scikit-learn has them: only if they are all text."""
        is_text = self.named and all(isinstance(name, str) for name in self.names)
        return np.array(self.names, dtype=object) if is_text else None

    def format_of(self, position: int) -> ColumnFormat:
        return self.formats.get(position, _NUMBERS)

    @cached_property
    def levels(self) -> dict[int, tuple[str, ...]]:
        """The labels of each column that holds labels."""
        return {place: one.labels for place, one in self.formats.items() if one.kind == "labels"}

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
    ``notes`` say what the reader changed.
    """

    values: Any
    schema: Schema
    frame: pd.DataFrame | None = None
    notes: list[str] = field(default_factory=list)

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
        # Taking whole rows first is quicker, but copies them twice more.
        is_small = self.values.size < _LARGE_CELLS
        if isinstance(rows, slice) or is_small and 2 * len(positions) > self.shape[1]:
            return self.values[rows].take(positions, axis=1)
        return self.values[np.ix_(rows, positions)]

    def take(self, rows: Array) -> Table:
        frame = None if self.frame is None else self.frame.iloc[rows]
        return Table(self.values[rows], self.schema, frame)

    def select(self, columns: Columns) -> Table:
        """Only these columns, as they were read."""
        old, places = self.schema, list(columns)
        schema = replace(
            old,
            names=tuple(old.names[k] for k in places) if old.named else tuple(range(len(places))),
            formats={new: old.formats[k] for new, k in enumerate(places) if k in old.formats},
            gappy=frozenset(new for new, k in enumerate(places) if k in old.gappy),
        )
        frame = None if self.frame is None else self.frame.iloc[:, places]
        if frame is not None and not old.named:
            frame = frame.set_axis(range(len(places)), axis=1)
        return Table(self.values[:, places], schema, frame)

    def appended(self, columns: dict[str, Array]) -> Table:
        """With further columns of numbers at the end."""
        if not columns:
            return self
        names = tuple(f"[{name}]" for name in columns)  # Unlike any of the caller's.
        added = np.column_stack(list(columns.values()))
        if sparse.issparse(self.values):
            values = sparse.hstack([self.values, added], format="csr")
        else:
            values = np.column_stack([self.values, added])
        frame = self.frame
        if frame is not None:
            frame = frame.assign(**dict(zip(names, added.T, strict=True)))
        return Table(values, replace(self.schema, names=self.schema.names + names), frame)

    def series(self, position: int, rows: Array) -> pd.Series:
        """A column as the caller gave it, but with text read, and labels spelled as in fitting."""
        values, decided = self.dense(rows, (position,))[:, 0], self.schema.format_of(position)
        if self.frame is None:
            return pd.Series(values)
        given = self.frame.iloc[rows, position].reset_index(drop=True)
        if decided.kind != "labels":
            is_read = given.dtype.kind == "O" or decided.missing
            return pd.Series(from_days(values, decided.kind)) if is_read else given
        cells = given.to_numpy(object, copy=True)
        cells[np.isnan(values)] = np.nan
        originals = np.fromiter(decided.originals, object, len(decided.originals))
        if len(originals):
            cells[values >= 0] = originals[values[values >= 0].astype(np.intp)]
        respelled = pd.Series(cells).infer_objects()
        return given if respelled.astype(str).equals(given.astype(str)) else respelled

    @classmethod
    def of(
        cls,
        columns: Iterable[tuple[Hashable, Column]],
        shape: tuple[int, int],
        like: Schema | None = None,
    ) -> Table:
        """The table of columns that have been read."""
        values, names, formats = np.empty(shape), [], {}
        for position, (name, column) in enumerate(columns):
            if len(column.format.labels) > MAX_LEVELS:
                raise ValueError(
                    f"Column {name!r} has {len(column.format.labels):,} different values; the "
                    f"limit for text is {MAX_LEVELS:,}. Drop it if it is an identifier, or merge "
                    "its levels."
                )
            values[:, position] = column.numbers()
            names.append(name)
            if column.format != _NUMBERS:
                formats[position] = column.format
        return _checked(values, like or Schema(tuple(names), formats=formats), like is None)


def read_table(X: Any, categorical: Any = None, like: Schema | None = None) -> Table:
    """Validate features. With ``like``, read new rows the way that table was read."""
    if isinstance(X, Table):
        return X
    X = as_pandas(X)
    if isinstance(X, np.ndarray) and X.dtype.names:
        X = pd.DataFrame(X)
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

    schema = like or Schema(tuple(X.columns if named else range(X.shape[1])), named)
    if X.shape[1] != len(schema.names):
        raise ValueError(
            f"X has {X.shape[1]} features, but SuperLearner is expecting "
            f"{len(schema.names)} features as input."
        )
    marked = schema.levels if like else () if categorical is None else schema.locate(categorical)
    if sparse.issparse(X) and not marked:
        return _checked(sparse.csr_matrix(X, dtype=float), schema, like is None)
    if sparse.issparse(X):
        if X.shape[0] * X.shape[1] > MOST_DENSE_CELLS:
            raise ValueError("So large a sparse X cannot hold categorical codes. Use indicators.")
        X = X.toarray()
    frame = X if named else None
    dtypes = X.dtypes.tolist() if named else [X.dtype]
    plain = all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes)
    if plain and not marked and not schema.formats:
        values = X.to_numpy(float) if named else np.asarray(X, float)
        return replace(_checked(values, schema, like is None), frame=frame)

    frame = X if named else pd.DataFrame(X)
    cells = {name: column for name, (_, column) in zip(schema.names, frame.items(), strict=True)}
    reader = Reader(cells, Rules(categorical={schema.names[position] for position in marked}))
    columns = (
        (name, reader.read(name, like.format_of(p) if like else None))
        for p, name in enumerate(cells)
    )
    table = Table.of(columns, frame.shape, like)
    notes = reader.notes
    if numerals := [
        name
        for place, (name, column) in enumerate(cells.items())
        if column.dtype.kind == "O" and table.schema.format_of(place).kind == "numbers"
        if pd.api.types.infer_dtype(column) == "string"
    ]:
        notes.append(
            f"The text in {listed(numerals)} was read as numbers; if it holds codes, list it in "
            "categorical."
        )
    return Table(table.values, like or replace(table.schema, named=named), frame, notes)


def _aligned(X: pd.DataFrame, like: Schema) -> pd.DataFrame:
    absent = [name for name in like.names if name not in X.columns]
    if absent:
        raise ValueError(f"X lacks {listed(absent)}, which the model was fitted with. Add them.")
    return X[list(like.names)]


def _checked(values: Any, schema: Schema, fitting: bool) -> Table:
    """Refuse infinity. Gaps are recorded in fitting, and held against that record later."""
    if sparse.issparse(values):
        if not values.has_canonical_format:
            values = values.copy()
            values.sum_duplicates()
        infinite = np.unique(values.indices[np.isinf(values.data)])
        gappy, counts = np.unique(values.indices[np.isnan(values.data)], return_counts=True)
    else:
        odd = np.flatnonzero(~np.isfinite(values).all(axis=0))
        infinite = odd[[np.isinf(values[:, place]).any() for place in odd]]
        gappy, counts = odd, np.array([np.isnan(values[:, place]).sum() for place in odd])
    if len(infinite):
        raise ValueError(
            f"X has infinite values in column {listed(schema.names[p] for p in infinite)}. "
            "Replace them with NaN if they are unknown, or with a finite bound."
        )
    empty = gappy[counts == values.shape[0]].tolist()
    if fitting:
        formats = schema.formats | dict.fromkeys(empty, ColumnFormat("nothing"))
        return Table(values, replace(schema, formats=formats, gappy=frozenset(gappy.tolist())))
    if lost := [schema.names[place] for place in empty if place not in schema.gappy]:
        fact = f"Column {listed(lost)} had no gaps when the model was fitted, but is now empty"
        if values.shape[0] >= _FEW_ROWS:
            raise ValueError(f"{fact}. Fill it in, or fit a model without it.")
        warnings.warn(f"{fact}, so a typical value stands in for it.", stacklevel=2)
    return Table(values, schema)

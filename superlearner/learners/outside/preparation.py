"""The table as an outside estimator should see it: prepared as far as it needs, and no more."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from superlearner.data.arrays import Array, Columns
from superlearner.data.table import MOST_DENSE_CELLS, Schema, Table
from superlearner.learners.encoding import common_slots, slots
from superlearner.learners.outside.inspection import Needs
from superlearner.learners.training import Training

_MOST_INDICATORS = 200


class Preparation:
    """Turns table rows into an estimator's input, with fills and levels from training rows only.

    Text becomes indicators and gaps are filled and flagged, unless the estimator deals with them
    itself. One that picks columns finds each in its place, with left-out ones held constant.
    """

    def __init__(self, needs: Needs, training: Training, columns: Columns) -> None:
        table, schema = training.table, training.table.schema
        self.needs = needs
        self.columns = np.array(table.all_columns if needs.picks_columns else columns)
        self.names = [schema.names[column] for column in self.columns]
        self.hidden = np.setdiff1d(self.columns, columns, assume_unique=True)
        # Boosters take a sparse matrix's zeros for gaps, so it is passed on only if it must be.
        large = table.shape[0] * table.shape[1] > MOST_DENSE_CELLS
        self.is_sparse = sparse.issparse(table.values) and large
        if self.is_sparse:
            matrix = table.values[training.rows][:, self.columns]
            gaps = np.bincount(matrix.indices, np.isnan(matrix.data), len(self.columns))
            totals = np.bincount(matrix.indices, np.nan_to_num(matrix.data), len(self.columns))
            self.fills = totals / np.maximum(len(training.rows) - gaps, 1)
            return
        self.text = np.isin(self.columns, list(schema.levels))
        values = table.dense(training.rows, self.columns)
        gaps = np.isnan(values)
        self.fills = np.nansum(values, axis=0) / np.maximum(len(values) - gaps.sum(axis=0), 1)
        first = gaps[:, self.hidden].argmin(axis=0)
        self.held = np.nan_to_num(values[first, self.hidden])
        self.constants = {
            place: table.series(place, training.rows[[row]]).dropna()
            for place, row in zip(self.hidden.tolist(), first, strict=True)
            if needs.reads_text
        }
        shown = ~np.isin(self.columns, self.hidden)
        self.native = np.flatnonzero(np.isin(self.columns, list(needs.categories)) & shown)
        self.levels: dict[int, Array] = {}
        self.flagged = np.empty(0, np.intp)
        if needs.reads_text:
            return
        self.text[self.native] = self.text[self.hidden] = False
        if not needs.reads_gaps and not needs.is_narrow:
            self.flagged = np.flatnonzero(gaps.any(axis=0) & ~self.text & shown)
        for place in np.flatnonzero(self.text).tolist():
            selected = common_slots(np.bincount(slots(values[:, place])), _MOST_INDICATORS)
            self.levels[place] = (
                selected[1:] if needs.is_narrow and len(selected) == 2 else selected
            )
        if self.levels or len(self.flagged):
            self.names = self._encoded_names(schema)

    @property
    def is_wider(self) -> bool:
        return len(self.names) > len(self.columns)

    def _arranged(self, plain: list[Any], flags: list[Any], levels: dict[int, list[Any]]) -> Any:
        """The order of the prepared columns. If places count, a first indicator keeps its own."""
        if not self.needs.picks_columns:
            numbers = [one for place, one in enumerate(plain) if place not in levels]
            return [*numbers, *flags, *(one for own in levels.values() for one in own)]
        placed = [levels[place][0] if place in levels else one for place, one in enumerate(plain)]
        return [*placed, *flags, *(one for own in levels.values() for one in own[1:])]

    def _encoded_names(self, schema: Schema) -> list[Hashable]:
        levels = {}
        for place, selected in self.levels.items():
            labels = ["unseen", "missing", *schema.levels[self.columns[place]]]
            levels[place] = [f"{self.names[place]}={labels[slot]}" for slot in selected]
        flags = [f"{self.names[place]} missing" for place in self.flagged]
        return self._arranged([str(name) for name in self.names], flags, levels)

    def __call__(self, table: Table, rows: Array) -> Any:
        if self.is_sparse:
            matrix = sparse.csr_matrix(table.values[rows])[:, self.columns]
            gaps = np.isnan(matrix.data) & (not self.needs.reads_gaps)
            matrix.data[gaps] = self.fills[matrix.indices[gaps]]
            matrix.data[np.isin(matrix.indices, self.hidden)] = 0
            return matrix
        given = table.dense(rows, self.columns)
        gaps = np.isnan(given) & (not self.needs.reads_gaps)
        if self.needs.reads_text and table.frame is not None:
            return self._frame(table, rows, gaps)
        values = np.where(gaps, self.fills, given)
        values[:, self.hidden] = self.held
        if self.levels or len(self.flagged):
            levels = {
                k: list(slots(given[:, k]) == selected[:, None])
                for k, selected in self.levels.items()
            }
            flags = list(gaps[:, self.flagged].T)
            values = np.column_stack(self._arranged(list(values.T), flags, levels)).astype(float)
        if not self.needs.wants_names and not len(self.native):
            return values
        frame = pd.DataFrame(values, columns=self.names if self.needs.wants_names else None)
        for place in self.native.tolist():
            moved = 0 if self.needs.picks_columns else sum(other < place for other in self.levels)
            frame.isetitem(place - moved, self._categories(table, rows, place))
        return frame

    def _categories(self, table: Table, rows: Array, place: int) -> pd.Categorical:
        column = self.columns[place]
        codes = np.nan_to_num(table.dense(rows, (column,))[:, 0], nan=-1).astype(np.intp)
        return pd.Categorical.from_codes(codes, table.schema.levels[column])

    def _frame(self, table: Table, rows: Array, gaps: Array) -> Any:
        assert table.frame is not None
        frame = table.frame.iloc[rows, self.columns]
        frame = frame.set_axis(self.names, axis=1).reset_index(drop=True)
        for place, (column, dtype) in enumerate(zip(self.columns, frame.dtypes, strict=True)):
            if dtype.kind == "O" or column in table.schema.formats:
                frame.isetitem(place, table.series(column, rows))
        for place in np.flatnonzero(gaps.any(axis=0) & ~self.text).tolist():
            if pd.api.types.is_numeric_dtype(numbers := frame.iloc[:, place]):
                frame.isetitem(place, numbers.astype(float).fillna(self.fills[place]))
        for place in self.native.tolist():
            frame.isetitem(place, self._categories(table, rows, place))
        for place, constant in self.constants.items():
            unread = not len(constant) or place in self.needs.categories
            frame.isetitem(
                place, np.zeros(len(rows)) if unread else constant.array.repeat(len(rows))
            )
        return frame if self.needs.wants_names or len(self.native) else frame.to_numpy()

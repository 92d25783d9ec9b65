"""The table as an outside estimator should see it: prepared as far as it needs, and no more."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import get_tags

from superlearner.core.arrays import Array, Columns
from superlearner.core.table import Schema, Table
from superlearner.learners.encoding import common_slots, slots
from superlearner.learners.training import Training

_MOST_INDICATORS = 200
# These are quicker on arrays, and the boosters refuse names such as "age<5".
_NAMELESS = ("sklearn", "xgboost", "lightgbm")


def is_search(estimator: Any) -> bool:
    return hasattr(estimator, "refit") and hasattr(estimator, "estimator")


def _steps(estimator: Any) -> list[Any]:
    """The estimators that the data pass through, looking inside pipelines and searches."""
    if isinstance(estimator, Pipeline):
        return [s for _, step in estimator.steps if hasattr(step, "fit") for s in _steps(step)]
    return _steps(estimator.estimator) if is_search(estimator) else [estimator]


def _accepts(step: Any, what: str) -> bool:
    return hasattr(step, "__sklearn_tags__") and getattr(get_tags(step).input_tags, what)


def _names_columns(setting: Any, schema: Schema) -> bool:
    """Whether a setting is a list or dict of column names, such as ``categorical_features``."""
    if not isinstance(setting, list | tuple | dict) or not setting:
        return False
    return all(isinstance(name, str) and name in schema.names for name in setting)


@dataclass(frozen=True)
class _Habits:
    picks_columns: bool
    reads_text: bool
    reads_gaps: bool
    wants_names: bool

    @classmethod
    def of(cls, estimator: Any, schema: Schema) -> "_Habits":
        steps, parts = _steps(estimator), [estimator, *estimator.get_params(deep=True).values()]
        picks = any(isinstance(p, ColumnTransformer) or _names_columns(p, schema) for p in parts)
        foreign = type(steps[0]).__module__.split(".")[0] not in _NAMELESS
        text = picks or _accepts(steps[0], "string")
        if len(steps) > 1:
            encodes = any(_accepts(step, "categorical") for step in steps[:-1])
            text = text or foreign or encodes or isinstance(steps[0], FunctionTransformer)
        imputes = any("Imputer" in type(part).__name__ for part in parts)
        gaps = imputes or all(_accepts(step, "allow_nan") for step in steps)
        return cls(picks, text, gaps, schema.named and (text or foreign))


class Preparation:
    """Turns table rows into an estimator's input, with fills and levels from training rows only.

    Text becomes indicators and gaps are filled and flagged, unless the estimator deals with them
    itself. One that picks columns by name or position sees left-out columns as constants.
    """

    def __init__(self, estimator: Any, training: Training, columns: Columns) -> None:
        table, schema = training.table, training.table.schema
        self.habits = training.memo.get(id(estimator), lambda: _Habits.of(estimator, schema))
        self.columns = np.array(table.all_columns if self.habits.picks_columns else columns)
        self.names = [schema.names[column] for column in self.columns]
        self.hidden = np.setdiff1d(self.columns, columns, assume_unique=True)
        self.is_sparse = sparse.issparse(table.values)
        if self.is_sparse:
            return
        self.text = np.array([column in schema.levels for column in self.columns])
        values = table.dense(training.rows, self.columns)
        gaps = np.isnan(values)
        self.fills = np.nansum(values, axis=0) / np.maximum(len(values) - gaps.sum(axis=0), 1)
        self.constants = {p: self._constant(table, p) for p in self.hidden.tolist()}
        self.levels: dict[int, Array] = {}
        self.flagged = np.empty(0, np.intp)
        if self.habits.reads_text:
            return
        if not self.habits.reads_gaps:
            self.flagged = np.flatnonzero(gaps.any(axis=0) & ~self.text)
        for place in np.flatnonzero(self.text).tolist():
            self.levels[place] = common_slots(
                np.bincount(slots(values[:, place])), _MOST_INDICATORS
            )
        if self.levels or len(self.flagged):
            self.names = self._encoded_names(schema)

    def _constant(self, table: Table, place: int) -> Any:
        known = [] if table.frame is None else table.frame.iloc[:, place].dropna()[:1].tolist()
        return known[0] if known else 0.0

    def _encoded_names(self, schema: Schema) -> list[Hashable]:
        names = [str(name) for name, text in zip(self.names, self.text, strict=True) if not text]
        names += [f"{self.names[place]} missing" for place in self.flagged]
        for place, kept in self.levels.items():
            labels = ["unseen", "missing", *schema.levels[self.columns[place]]]
            names += [f"{self.names[place]}={labels[slot]}" for slot in kept]
        return list(names)

    def __call__(self, table: Table, rows: Array) -> Any:
        if self.is_sparse:
            matrix = sparse.csr_matrix(table.values[rows])[:, self.columns]
            matrix.data[np.isin(matrix.indices, self.hidden)] = 0
            return matrix
        values = table.dense(rows, self.columns)
        gaps = np.isnan(values) & (not self.habits.reads_gaps)
        if self.habits.reads_text and table.frame is not None:
            return self._frame(table.frame.iloc[rows, self.columns], gaps)
        indicators = [slots(values[:, [place]]) == kept for place, kept in self.levels.items()]
        if gaps.any():
            values = np.where(gaps, self.fills, values)
        values[:, self.hidden] = 0
        if indicators or len(self.flagged):
            values = np.column_stack([values[:, ~self.text], gaps[:, self.flagged], *indicators])
        return pd.DataFrame(values, columns=self.names) if self.habits.wants_names else values

    def _frame(self, frame: pd.DataFrame, gaps: Array) -> Any:
        frame = frame.set_axis(self.names, axis=1).reset_index(drop=True)
        for place in np.flatnonzero(gaps.any(axis=0) & ~self.text):
            if pd.api.types.is_numeric_dtype(column := frame.iloc[:, place]):
                frame.isetitem(place, column.astype(float).fillna(self.fills[place]))
        for place, constant in self.constants.items():
            frame.isetitem(place, [constant] * len(frame))
        return frame if self.habits.wants_names else frame.to_numpy()

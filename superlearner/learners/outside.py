"""Any scikit-learn estimator as a learner, with the preparation that it needs and no more."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import expit, softmax
from sklearn import config_context
from sklearn.base import clone, is_classifier
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from superlearner.core.arrays import Array, Columns
from superlearner.core.outcome import Family
from superlearner.core.table import Table
from superlearner.learners.base import Learner
from superlearner.learners.encoding import common_slots, slots
from superlearner.learners.training import Rows, Training

_MOST_INDICATORS = 200


def _parts(estimator: Any) -> Iterator[Any]:
    """The estimator and every estimator inside it."""
    yield estimator
    for value in estimator.get_params(deep=True).values():
        if hasattr(value, "get_params") and not isinstance(value, type):
            yield value


def _steps(estimator: Any) -> list[Any]:
    """The estimators that the data pass through, looking inside pipelines and searches."""
    if isinstance(estimator, Pipeline):
        return [s for _, step in estimator.steps if hasattr(step, "fit") for s in _steps(step)]
    if _is_search(estimator):
        return _steps(estimator.estimator)
    return [estimator]


def _is_search(estimator: Any) -> bool:
    return hasattr(estimator, "refit") and hasattr(estimator, "estimator")


def _accepts(step: Any, what: str) -> bool:
    return hasattr(step, "__sklearn_tags__") and getattr(get_tags(step).input_tags, what)


def _reads_text(steps: list[Any]) -> bool:
    first = steps[0]
    if any(isinstance(part, ColumnTransformer) for part in _parts(first)):
        return True
    if len(steps) == 1:
        return _accepts(first, "string")
    foreign = not type(first).__module__.startswith("sklearn.")
    return (
        foreign
        or isinstance(first, FunctionTransformer)
        or any(_accepts(step, "string") or _accepts(step, "categorical") for step in steps[:-1])
    )


def _reads_gaps(estimator: Any, steps: list[Any]) -> bool:
    imputes = any("Imputer" in type(part).__name__ for part in _parts(estimator))
    return imputes or all(_accepts(step, "allow_nan") for step in steps)


class Preparation:
    """The table as one estimator should see it, with fills and levels from training rows only.

    Text becomes indicators and gaps are filled and flagged, unless the estimator deals with them
    itself. One that picks columns by name or position sees left-out columns as constants.
    """

    def __init__(self, estimator: Any, table: Table, rows: Array, columns: Columns) -> None:
        steps = _steps(estimator)
        self.picks = any(isinstance(part, ColumnTransformer) for part in _parts(estimator))
        self.raw = _reads_text(steps)
        self.columns = np.array(table.all_columns if self.picks else columns, np.intp)
        self.names = [table.schema.names[column] for column in self.columns]
        self.named = table.schema.named
        self.hidden = np.flatnonzero(~np.isin(self.columns, columns))
        self.is_sparse = sparse.issparse(table.values)
        self.text = np.isin(self.columns, list(table.schema.levels))
        self.levels: dict[int, Array] = {}
        self.fills: Array | None = None
        self.flagged = np.empty(0, np.intp)
        if self.is_sparse:
            return
        values = table.dense(rows, self.columns)
        self.constants = None if table.frame is None else table.frame.iloc[rows[0], self.hidden]
        if not self.raw:
            for place in np.flatnonzero(self.text):
                counts = np.bincount(slots(values[:, place]))
                self.levels[int(place)] = common_slots(counts, _MOST_INDICATORS)
        if not _reads_gaps(estimator, steps):
            gaps = np.isnan(values)
            self.fills = np.nansum(values, axis=0) / np.maximum(len(values) - gaps.sum(axis=0), 1)
            if not self.raw:
                self.flagged = np.flatnonzero(gaps.any(axis=0) & ~self.text)

    def __call__(self, table: Table, rows: Array) -> Any:
        if sparse.issparse(table.values) and self.is_sparse:
            matrix = table.values[rows][:, self.columns]
            matrix.data[np.isin(matrix.indices, self.hidden)] = 0
            return matrix
        values = table.dense(rows, self.columns)
        gaps = np.isnan(values)
        if self.raw and table.frame is not None:
            return self._frame(table.frame.iloc[rows, self.columns], gaps)
        values[:, self.hidden] = 0
        indicators = [slots(values[:, [place]]) == kept for place, kept in self.levels.items()]
        if self.fills is not None and gaps.any():
            values = np.where(gaps, self.fills, values)
        if not indicators and not len(self.flagged):
            return pd.DataFrame(values, columns=self.names) if self.raw and self.named else values
        return np.column_stack([values[:, ~self.text], gaps[:, self.flagged], *indicators])

    def _frame(self, frame: pd.DataFrame, gaps: Array) -> Any:
        frame = frame.set_axis(self.names, axis=1).reset_index(drop=True)
        if self.fills is not None:
            for place in np.flatnonzero(gaps.any(axis=0) & ~self.text):
                if pd.api.types.is_numeric_dtype(frame.dtypes.iloc[place]):
                    frame.isetitem(
                        place, frame.iloc[:, place].astype(float).fillna(self.fills[place])
                    )
        for order, place in enumerate(self.hidden):
            constant = np.nan if self.constants is None else self.constants.iloc[order]
            frame.isetitem(
                place,
                [("" if self.text[place] else 0) if pd.isna(constant) else constant] * len(frame),
            )
        return frame if self.named else frame.to_numpy()


def _weight_argument(estimator: Any) -> str | None:
    """The name under which ``fit`` takes weights when metadata routing is off."""
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        inner = _weight_argument(last)
        return inner and f"{name}__{inner}"
    if _is_search(estimator):
        return _weight_argument(estimator.estimator)
    return "sample_weight" if has_fit_parameter(estimator, "sample_weight") else None


def _group_argument(estimator: Any) -> str | None:
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        inner = _group_argument(last)
        return inner and f"{name}__{inner}"
    if _is_search(estimator):
        asks = get_routing_for_object(estimator.cv).consumes("split", ["groups"])
        return "groups" if asks else None
    return "groups" if has_fit_parameter(estimator, "groups") else None


def fresh_copy(estimator: Any, seed: int) -> Any:
    """An unfitted copy, seeded wherever the caller left the seed open."""
    copy = clone(estimator)
    settings = copy.get_params(deep=True)
    unseeded = [k for k, v in settings.items() if k.split("__")[-1] == "random_state" and v is None]
    return copy.set_params(**dict.fromkeys(unseeded, seed)) if unseeded else copy


def fit_estimator(estimator: Any, X: Any, y: Array, weight: Array, groups: Array | None) -> Any:
    """Fit with the weights and groups that the estimator can use, however it takes them."""
    arguments = {}
    if np.any(weight != 1) and (name := _weight_argument(estimator)):
        arguments[name] = weight
    if groups is not None and (name := _group_argument(estimator)):
        arguments[name] = groups
    # Arguments are addressed by name, so fits are the same whether or not the caller routes.
    with config_context(enable_metadata_routing=False):
        estimator.fit(X, y, **arguments)
    return estimator


class Outside(Learner):
    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def ignores_weights(self) -> bool:
        return _weight_argument(self.estimator) is None

    def learn(self, training: Training, columns: Columns) -> "_OutsideModel":
        estimator = fresh_copy(self.estimator, training.seed)
        prepare = Preparation(estimator, training.table, training.rows, columns)
        y, seen = training.y, None
        if is_classifier(estimator):
            if not training.family.has_classes:
                raise TypeError(f"a classifier cannot predict a {training.family.kind} outcome")
            seen, y = np.unique(y.astype(np.intp), return_inverse=True)
        elif training.family.kind == "multiclass":
            y = training.outputs
        X = prepare(training.table, training.rows)
        fit_estimator(estimator, X, y, training.weight, training.clusters)
        return _OutsideModel(estimator, prepare, training.family, seen)


@dataclass
class _OutsideModel:
    estimator: Any
    prepare: Preparation
    family: Family
    seen: Array | None

    def predict(self, rows: Rows) -> Array:
        X = self.prepare(rows.table, rows.index)
        if self.seen is None:
            values = np.asarray(self.estimator.predict(X), float).reshape(len(rows), -1)
            if self.family.kind == "multiclass":
                values = np.clip(values, 1e-6, 1)
        else:
            values = np.zeros((len(rows), self.family.n_classes))
            values[:, self.seen] = self._probabilities(X)
        if self.family.kind == "multiclass":
            return (values / values.sum(axis=1, keepdims=True))[:, None]
        return values[:, None, -1:]

    def _probabilities(self, X: Any) -> Array:
        if hasattr(self.estimator, "predict_proba"):
            return self.estimator.predict_proba(X)
        # Margins are not calibrated, but cross-validation judges them like any other guess.
        if hasattr(self.estimator, "decision_function"):
            margin = self.estimator.decision_function(X)
            if margin.ndim == 1:
                return expit(np.column_stack([-margin, margin]))
            return softmax(margin, axis=1)
        return self.estimator.predict(X)[:, None] == self.estimator.classes_

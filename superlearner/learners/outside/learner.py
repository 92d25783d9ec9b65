"""Any scikit-learn estimator as a learner."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import expit, softmax
from sklearn.base import is_classifier
from sklearn.feature_selection import SelectorMixin

from superlearner.data.arrays import Array, Columns
from superlearner.data.outcome import Family
from superlearner.learners.base import Learner, Model, SettingError
from superlearner.learners.outside.arguments import fit_estimator, fresh_copy, takes_weights
from superlearner.learners.outside.inspection import (
    Needs,
    constraint_by_position,
    names_classes,
    package_of,
    parts,
)
from superlearner.learners.outside.preparation import Preparation
from superlearner.learners.training import Rows, Training


class Outside(Learner):
    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def ignores_weights(self) -> bool:
        return not takes_weights(self.estimator)

    def learn(self, training: Training, columns: Columns) -> Model:
        y, seen = training.y, None
        if is_classifier(self.estimator):
            if not training.family.has_classes:
                raise TypeError(f"a classifier cannot predict a {training.family.kind} outcome")
            y, seen = self._labels(training)
        elif training.family.kind == "multiclass" and hasattr(self.estimator, "predict_proba"):
            # It wraps a built-in learner, which takes text for classes.
            y, seen = np.array([f"class {code:03.0f}" for code in y]), np.unique(y).astype(np.intp)
        elif training.family.kind == "multiclass":
            y = training.outputs
        elif training.family.exposure is not None:  # Penalties then ignore the unit of time.
            y = y * training.family.exposure
        fitted = fit_outside(self.estimator, training, columns, y)
        if fitted is None:
            return self.featureless(training)
        return OutsideModel(*fitted, training.family, seen)

    def _labels(self, training: Training) -> tuple[Array, Array]:
        """The caller's own labels, and the codes of those that occur, in their sorted order."""
        codes, labels = training.y.astype(np.intp), training.family.labels
        y = codes if labels is None else labels[codes]
        _, examples, ranks = np.unique(y, return_index=True, return_inverse=True)
        # xgboost wants classes numbered from zero, and scikit-learn takes 0.5 for a measurement.
        numbered = any(package_of(part) == "xgboost" for part in parts(self.estimator))
        if y.dtype.kind in "biuf":
            numbered |= bool(np.any(y % 1))
        else:  # Scorers such as "f1" take the second class for the event only if it is 1.
            numbered |= not names_classes(self.estimator, y[examples].tolist())
        return ranks if numbered else y, codes[examples]


def fit_outside(
    estimator: Any, training: Training, columns: Columns, y: Array
) -> tuple[Any, Preparation] | None:
    """A fitted copy, and the way to its input; None if it selected no column at all."""
    schema = training.table.schema
    needs = training.memo.get(id(estimator), lambda: Needs.of(estimator, schema))
    try:
        return _fit(estimator, needs, training, columns, y)
    except SettingError:
        raise
    except Exception:
        if needs.picks_columns or len(columns) == len(schema.names):
            raise
    # It may count on the table's width, as PCA(n_components=5) does. To fail on the reduced sets
    # alone would make the columns left out look important.
    return _fit(estimator, replace(needs, picks_columns=True), training, columns, y)


def _fit(
    estimator: Any, needs: Needs, training: Training, columns: Columns, y: Array
) -> tuple[Any, Preparation] | None:
    fitted, prepare = fresh_copy(estimator, training.seed), Preparation(needs, training, columns)
    try:
        fit_estimator(fitted, prepare(training.table, training.rows), y, training)
    except ValueError as error:
        if any(_selected_nothing(part) for part in parts(fitted)):
            return None
        if not (needs.one_each and prepare.is_wider):
            raise
        if not needs.is_narrow:
            return _fit(estimator, replace(needs, is_narrow=True), training, columns, y)
        raise SettingError(
            f"{needs.one_each[0]} has a value for each of the {len(prepare.columns)} columns, but "
            f"their text makes them {len(prepare.names)} ({error}). Encode the text in a pipeline, "
            "and give the setting for the encoded columns."
        ) from None
    selects = len(prepare.hidden) and any(isinstance(one, SelectorMixin) for one in parts(fitted))
    if selects and (setting := constraint_by_position(fitted)):
        raise SettingError(
            f"{setting} counts the columns that a selector keeps, which change when one is left "
            "out. Remove the selector, or name the columns."
        )
    return fitted, prepare


def _selected_nothing(part: Any) -> bool:
    try:
        return isinstance(part, SelectorMixin) and not part.get_support().any()
    except ValueError, AttributeError:  # The failure came before it was fitted.
        return False


@dataclass
class OutsideModel:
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
            values = values / (self.family.exposure or 1)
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

"""Any scikit-learn estimator as a learner."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, softmax
from sklearn import config_context
from sklearn.base import clone, is_classifier
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from superlearner.core.arrays import Array, Columns
from superlearner.core.folds import is_count, takes_groups
from superlearner.core.outcome import Family
from superlearner.learners.base import Learner
from superlearner.learners.preparation import Preparation, is_search
from superlearner.learners.training import Rows, Training


def _weight_argument(estimator: Any) -> str | None:
    """The name under which ``fit`` takes weights when metadata routing is off."""
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        inner = _weight_argument(last)
        return inner and f"{name}__{inner}"
    if is_search(estimator):
        return _weight_argument(estimator.estimator)
    return "sample_weight" if has_fit_parameter(estimator, "sample_weight") else None


def _share_groups(estimator: Any, y: Array, groups: Array, prefix: str = "") -> dict[str, Array]:
    """Make a learner's own tuning keep clusters whole; return the arguments that its fit needs."""
    if isinstance(estimator, Pipeline):
        found = [_share_groups(s, y, groups, f"{prefix}{name}__") for name, s in estimator.steps]
        return {name: value for arguments in found for name, value in arguments.items()}
    if hasattr(estimator, "fit") and has_fit_parameter(estimator, "groups"):
        return {f"{prefix}groups": groups}
    cv: Any = getattr(estimator, "cv", None)
    if is_count(cv) or cv is None and is_search(estimator):
        kind = StratifiedGroupKFold if is_classifier(estimator) else GroupKFold
        cv = kind(min(cv or 5, len(np.unique(groups))))
    if hasattr(cv, "split") and not isinstance(cv, str) and takes_groups(cv):
        estimator.set_params(cv=list(cv.split(groups, y, groups)))
    return {}


def fresh_copy(estimator: Any, seed: int) -> Any:
    """An unfitted copy, seeded wherever the caller left the seed open."""
    copy = clone(estimator)
    settings = copy.get_params(deep=True)
    unseeded = [k for k, v in settings.items() if k.split("__")[-1] == "random_state" and v is None]
    return copy.set_params(**dict.fromkeys(unseeded, seed)) if unseeded else copy


def fit_estimator(estimator: Any, X: Any, y: Array, weight: Array, groups: Array | None) -> Any:
    """Fit with the weights and groups that the estimator can use, however it takes them."""
    arguments = {} if groups is None else _share_groups(estimator, y, groups)
    if np.any(weight != 1) and (name := _weight_argument(estimator)):
        arguments[name] = weight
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
        prepare = Preparation(self.estimator, training, columns)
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

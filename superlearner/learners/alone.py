"""A built-in learner as an ordinary scikit-learn estimator, outside any ensemble."""

from typing import Any, ClassVar, Self

import numpy as np
from pandas.api.types import is_any_real_numeric_dtype
from sklearn.base import BaseEstimator
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import ClassifierTags, RegressorTags, Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from superlearner.data.arrays import Array, Columns
from superlearner.data.censoring import is_censored
from superlearner.data.inputs import Features, Values
from superlearner.data.outcome import class_probabilities
from superlearner.data.record import read_data
from superlearner.data.rows import RowReader
from superlearner.data.table import read_table
from superlearner.learners.training import Rows, Training


def _may_have_classes(learner: Standalone) -> bool:
    is_fitted = hasattr(learner, "model_")
    return hasattr(learner, "classes_") if is_fitted else not learner.is_for_survival


class Standalone(BaseEstimator):
    """``fit`` and ``predict``. Of a learner's several candidates, they use the last."""

    is_for_survival: ClassVar[bool] = False

    def learn(self, training: Training, columns: Columns) -> Any:
        raise NotImplementedError

    def fit(self, X: Features, y: Values, sample_weight: Values | None = None) -> Self:
        """Fit this learner alone.

        Parameters
        ----------
        X : data frame, array or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
            Text, booleans and categories are classes. Of numbers the mean is predicted; if there
            are only two, ``predict_proba`` works too. A survival learner takes ``censored(...)``.
        sample_weight : array-like of shape (n_samples,), optional

        Returns
        -------
        self
        """
        if is_censored(y) and not self.is_for_survival:
            raise ValueError(f"For a censored outcome, use superlearner.survival.Hazard({self!r}).")
        data = read_data(
            X, y, sample_weight, outcome_type="censored" if self.is_for_survival else None
        )
        outcome, rows = data.outcome, np.flatnonzero(data.weight)
        if outcome.family.n_causes > 1:
            raise ValueError(f"For competing risks, use SuperLearnerSurvival([{self!r}]).")
        training = Training(
            data.table,
            rows,
            outcome.values[rows],
            data.weight[rows],
            None,
            outcome.family,
            0,
            copies=None if data.copies is None else data.copies[rows],
        )
        self.model_ = self.learn(training, data.table.all_columns)
        self.schema_, self.family_ = data.table.schema, outcome.family
        self.n_features_in_ = data.table.shape[1]
        for name in ("classes_", "feature_names_in_"):
            self.__dict__.pop(name, None)
        if (names := self.schema_.feature_names) is not None:
            self.feature_names_in_ = names
        self.predicts_labels_ = False
        if outcome.classes is not None:
            self.classes_ = outcome.classes
            self.predicts_labels_ = not is_any_real_numeric_dtype(RowReader(len(data)).read(y, "y"))
        return self

    def _outputs(self, X: Features) -> Array:
        check_is_fitted(self)
        table = read_table(X, like=self.schema_)
        outputs = self.model_.predict(Rows(table, np.arange(table.shape[0])))[:, -1]
        return np.clip(outputs, *self.family_.bounds)

    def predict(self, X: Features) -> Array:
        """Each row's mean, most probable class, or expected time lost to the event."""
        check_is_fitted(self)
        if self.predicts_labels_:
            return self.classes_[self.predict_proba(X).argmax(axis=1)]
        if hasattr(self, "classes_"):  # A wrapper for regressors must get a mean.
            return self.predict_proba(X) @ self.classes_
        outputs, grid = self._outputs(X), self.family_.grid
        return outputs[:, 0] if grid is None else grid.time_lost(outputs)

    @available_if(_may_have_classes)
    def predict_proba(self, X: Features) -> Array:
        """Probabilities of shape (n_samples, n_classes), in the order of ``classes_``."""
        return class_probabilities(self._outputs(X))

    @available_if(lambda learner: learner.is_for_survival)
    def predict_survival(self, X: Features, times: Values | None = None) -> Array:
        """``P(T > t | X)``, of shape (n_samples, n_times); by default at the event times."""
        curves, grid = self._outputs(X), self.family_.grid
        assert grid is not None
        return grid.interpolate(curves, grid.read_times(times))

    @available_if(lambda learner: not learner.is_for_survival)
    def score(self, X: Features, y: Values, sample_weight: Values | None = None) -> float:
        """R², or for classes the accuracy."""
        measure = accuracy_score if getattr(self, "predicts_labels_", False) else r2_score
        return float(measure(y, self.predict(X), sample_weight=sample_weight))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        tags.target_tags.required = True
        if hasattr(self, "classes_"):
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        elif not self.is_for_survival:
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        return tags

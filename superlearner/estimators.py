"""The Super Learner as a scikit-learn regressor and classifier."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_is_fitted, column_or_1d

from superlearner.core.arrays import Array
from superlearner.core.data import Data, read_data
from superlearner.core.folds import leaves_one_out, require_spread
from superlearner.ensemble import SuperLearner
from superlearner.reading.containers import as_pandas


def _one_column(y: Any) -> Any:
    """scikit-learn's convention is to warn about a column vector."""
    y = as_pandas(y)
    return column_or_1d(y, warn=True) if isinstance(y, np.ndarray) and y.ndim == 2 else y


class SuperLearnerRegressor(RegressorMixin, SuperLearner):
    """The best cross-validated convex combination of regression learners.

    Parameters
    ----------
    learners : str, list or dict, default="default"
        A preset (``"fast"``, ``"default"``, ``"thorough"``), or any scikit-learn estimators.
    method : {"least_squares", "nnls", "poisson", "discrete"}, optional
        By default least squares, or the Poisson deviance for counts.
    cv : int, splitter or list of splits, optional
        By default 10 folds up to 100 rows, 5 below 700 and then 3, keeping ``groups`` whole.
    n_jobs : int, default=-1
        The most workers to use. It never changes a result.
    random_state : int, default=0
        Seeds the folds and every learner that has no seed of its own.
    categorical : list of columns, optional
        Numeric columns that hold category codes.
    cache : path, optional
        A folder in which finished fits are kept, so that a rerun continues where it stopped.
    outcome_type : {"continuous", "count"}, default="continuous"
        Counts get log-link learners and non-negative predictions.
    bounds : (float, float), optional
        The outcome's range, within which every prediction stays.

    Attributes
    ----------
    weights_, cv_risk_ : Series indexed by learner name
    failures_ : dict
        The cause of each learner's failure.
    oof_predictions_ : DataFrame of shape (n_samples, n_learners)
    n_copies_ : int
        How many rows are copies of others, as in a resampled table. Folds keep them together.
    """

    def __init__(
        self,
        learners: Any = "default",
        method: str | None = None,
        cv: Any = None,
        n_jobs: int | None = -1,
        random_state: Any = 0,
        categorical: Any = None,
        cache: Any = None,
        outcome_type: str = "continuous",
        bounds: tuple[float, float] | None = None,
    ) -> None:
        super().__init__(learners, method, cv, n_jobs, random_state, categorical, cache)
        self.outcome_type = outcome_type
        self.bounds = bounds

    def read(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Data:
        if self.outcome_type not in ("continuous", "count"):
            raise ValueError(
                f"outcome_type must be 'continuous' or 'count', not {self.outcome_type!r}. "
                "For classes, use SuperLearnerClassifier."
            )
        data = read_data(
            X,
            _one_column(y),
            sample_weight,
            groups,
            outcome_type=self.kind,
            categorical=self.categorical,
        )
        return (
            data if self.bounds is None else replace(data, outcome=data.outcome.within(self.bounds))
        )

    @property
    def kind(self) -> str:
        """The kind of outcome that the settings imply."""
        return "count" if self.method == "poisson" else self.outcome_type

    def predict(self, X: Any) -> Array:
        """Predicted means, of shape (n_samples,)."""
        return self._predict(X)[:, 0]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R² of the predictions."""
        self._check_rows(X, y, sample_weight)
        return super().score(X, y, sample_weight)


class SuperLearnerClassifier(ClassifierMixin, SuperLearner):
    """The best cross-validated convex combination of classifiers, for two or more classes.

    Parameters
    ----------
    method : {"log_loss", "logit", "least_squares", "nnls", "auc", "discrete"}, optional
        By default ``"log_loss"``, which mixes probabilities; ``"logit"`` mixes their logits.
    learners, cv, n_jobs, random_state, categorical, cache
        As for :class:`SuperLearnerRegressor`. Folds are stratified by class.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    weights_, cv_risk_, failures_, oof_predictions_
        As for :class:`SuperLearnerRegressor`. Of two classes, the later one is predicted.
    """

    def read(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Data:
        y = _one_column(y)
        labels = np.asarray(y)
        if (
            labels.dtype.kind == "f"
            and len(np.unique(labels)) > 2
            and np.isfinite(labels).all()
            and type_of_target(labels) == "continuous"
        ):
            raise ValueError("Unknown label type: y is continuous. Use SuperLearnerRegressor.")
        return read_data(
            X, y, sample_weight, groups, outcome_type="classes", categorical=self.categorical
        )

    @property
    def classes_(self) -> Array:
        check_is_fitted(self)
        assert self._outcome.classes is not None
        return self._outcome.classes

    def _check_folds(self, data: Data, splits: Any) -> list[str]:
        strata, live = data.outcome.strata(), data.weight > 0
        if data.outcome.family.kind == "binary":
            # Leaving one out needs a second of each class, rather than one in every fold.
            folds = splits[:2] if leaves_one_out(data, splits) else splits
            require_spread(data, folds, "a binary outcome")
        absent = {
            code
            for train, _ in splits
            for code in np.setdiff1d(strata[live], strata[train[live[train]]])
        }
        return [
            f"There are only {(strata == code).sum()} {data.outcome.stratum_name(code)}, so that "
            "rare class is absent from some training folds. Merge it with another if you can."
            for code in sorted(absent)
        ]

    def predict_proba(self, X: Any) -> Array:
        """Probabilities of shape (n_samples, n_classes), in the order of ``classes_``."""
        predictions = self._predict(X)
        return (
            np.hstack([1 - predictions, predictions]) if predictions.shape[1] == 1 else predictions
        )

    def predict(self, X: Any) -> Array:
        """The most probable class of each row."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows whose most probable class is right."""
        self._check_rows(X, y, sample_weight)
        return super().score(X, y, sample_weight)

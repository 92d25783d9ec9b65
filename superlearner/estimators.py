"""The Super Learner as a scikit-learn regressor and classifier."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_is_fitted, column_or_1d

from superlearner.data.arrays import Array, FilePath
from superlearner.data.exposure import read_exposure
from superlearner.data.folds import leaves_one_out, require_spread
from superlearner.data.inputs import ColumnNames, Features, Folds, Learners, Seed, Values
from superlearner.data.outcome import class_probabilities
from superlearner.data.reading.containers import as_pandas
from superlearner.data.record import Data
from superlearner.data.rows import RowReader
from superlearner.ensemble import SuperLearner
from superlearner.storage.models import load_model
from superlearner.storage.schema import stored_ensemble


def _one_column(y: Any) -> Any:
    """scikit-learn's convention is to warn about a column vector."""
    y = as_pandas(y)
    return column_or_1d(y, warn=True) if isinstance(y, np.ndarray) and y.ndim == 2 else y


@stored_ensemble("Regressor", "outcome_type bounds")
class SuperLearnerRegressor(RegressorMixin, SuperLearner):
    """The best cross-validated convex combination of regression learners.

    Parameters
    ----------
    learners : str, list or dict, default="default"
        A preset (``"fast"``, ``"default"``, ``"thorough"``), or any scikit-learn estimators.
    method : {"least_squares", "nnls", "poisson", "discrete"}, optional
        By default least squares, or the Poisson deviance for counts.
    cv : int, splitter or list of splits, optional
        By default 10 folds up to 100 rows, 5 below 20,000, then 3, keeping ``groups`` whole.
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
    has_exposure_ : bool
        Whether it was fitted with an exposure. Its learners' predictions and risks are then rates'.
    n_copies_ : int
        How many rows are copies of others, as in a resampled table. Folds keep them together.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(500, 2))
    >>> model = SuperLearnerRegressor("fast").fit(X, 3 + X[:, 0] ** 2)
    >>> model.predict([[1, 0]]).round()
    array([4.])

    References
    ----------
    van der Laan, Polley and Hubbard (2007). Super Learner. Statistical Applications in Genetics
    and Molecular Biology 6, 25.
    """

    def __init__(
        self,
        learners: Learners = "default",
        method: str | None = None,
        cv: Folds | None = None,
        n_jobs: int | None = -1,
        random_state: Seed = 0,
        categorical: ColumnNames | None = None,
        cache: FilePath | None = None,
        outcome_type: str = "continuous",
        bounds: tuple[float, float] | None = None,
    ) -> None:
        super().__init__(learners, method, cv, n_jobs, random_state, categorical, cache)
        self.outcome_type = outcome_type
        self.bounds = bounds

    def _outcome(self, y: Any, has_exposure: bool) -> tuple[Any, str]:
        if self.outcome_type not in ("continuous", "count"):
            raise ValueError(
                f"outcome_type must be 'continuous' or 'count', not {self.outcome_type!r}. "
                "For classes, use SuperLearnerClassifier."
            )
        return _one_column(y), "count" if has_exposure else self.kind

    def _settled(self, data: Data) -> Data:
        return (
            data if self.bounds is None else replace(data, outcome=data.outcome.within(self.bounds))
        )

    @property
    def kind(self) -> str:
        """The kind of outcome that the settings imply."""
        return "count" if self.method == "poisson" else self.outcome_type

    @property
    def has_exposure_(self) -> bool:
        check_is_fitted(self)
        return self._fitted.method.family.exposure is not None

    def predict(self, X: Features, exposure: Values | None = None) -> Array:
        """Predicted means. A model that was fitted with an exposure gives rates, unless told one.

        Parameters
        ----------
        X : data frame, array or sparse matrix of shape (n_samples, n_features)
        exposure : float or array-like of shape (n_samples,), optional
            The time at risk, in the unit of ``fit``, over which to expect the counts.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        if exposure is not None and not self.has_exposure_:
            raise ValueError("This model was fitted without an exposure. Refit it with one.")
        means = self._predict(X)[:, 0]
        if exposure is None:
            return means
        rows = RowReader.like(len(means), X)
        return means * read_exposure(
            exposure if np.ndim(exposure) else [exposure] * len(means), rows
        )

    def score(
        self,
        X: Features,
        y: Values,
        sample_weight: Values | None = None,
        exposure: Values | None = None,
    ) -> float:
        """R² of the predictions.

        Parameters
        ----------
        X, y, sample_weight, exposure
            As for ``fit``.

        Returns
        -------
        float
        """
        self._check_rows(X, y, sample_weight)
        if exposure is None and self.has_exposure_:
            raise ValueError("This model predicts rates, so give the rows' exposure= too.")
        return float(r2_score(y, self.predict(X, exposure), sample_weight=sample_weight))


@stored_ensemble("Classifier")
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

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(500, 2))
    >>> model = SuperLearnerClassifier("fast").fit(X, np.where(X[:, 0] > 0, "ill", "well"))
    >>> model.predict([[1, 0], [-1, 0]]).tolist()
    ['ill', 'well']

    References
    ----------
    van der Laan, Polley and Hubbard (2007). Super Learner. Statistical Applications in Genetics
    and Molecular Biology 6, 25.
    """

    def _outcome(self, y: Any, has_exposure: bool) -> tuple[Any, str]:
        y = _one_column(y)
        labels = np.asarray(y)
        if (
            labels.dtype.kind == "f"
            and len(np.unique(labels)) > 2
            and np.isfinite(labels).all()
            and type_of_target(labels) == "continuous"
        ):
            raise ValueError("Unknown label type: y is continuous. Use SuperLearnerRegressor.")
        return y, "classes"

    @property
    def classes_(self) -> Array:
        check_is_fitted(self)
        assert self._classes is not None
        return self._classes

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

    def predict_proba(self, X: Features) -> Array:
        """Probabilities, in the order of ``classes_``.

        Parameters
        ----------
        X : data frame, array or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
        """
        return class_probabilities(self._predict(X))

    def predict(self, X: Features) -> Array:
        """The most probable class of each row.

        Parameters
        ----------
        X : data frame, array or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def score(self, X: Features, y: Values, sample_weight: Values | None = None) -> float:
        """The share of rows whose most probable class is right.

        Parameters
        ----------
        X, y, sample_weight
            As for ``fit``.

        Returns
        -------
        float
        """
        self._check_rows(X, y, sample_weight)
        return super().score(X, y, sample_weight)


def load(path: FilePath, trusted: Collection[str] = ()) -> SuperLearner:
    """Open an ensemble that ``save`` or ``superlearner fit --save`` wrote.

    A pickle opens too, from this release or an earlier one, if its name ends in ``.pkl``,
    ``.pickle`` or ``.joblib``. Unlike a saved model, a pickle can run any code.

    Parameters
    ----------
    path : str or path
    trusted : list of str, optional
        Classes and functions of outside learners that may be rebuilt, beyond scikit-learn's and
        xgboost's. The error that refuses a file lists them.

    Returns
    -------
    SuperLearnerRegressor, SuperLearnerClassifier or SuperLearnerSurvival

    Examples
    --------
    >>> X, y = np.arange(40).reshape(20, 2), np.arange(20)
    >>> SuperLearnerRegressor("fast").fit(X, y).save("model.sl")
    >>> load("model.sl").predict([[10, 11]]).round()
    array([5.])
    """
    return load_model(path, [trusted] if isinstance(trusted, str) else trusted)


# A pickle names its class by module, and the public one is here to stay.
for _kind in (SuperLearnerRegressor, SuperLearnerClassifier):
    _kind.__module__ = "superlearner"

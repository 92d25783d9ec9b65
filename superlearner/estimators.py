"""The Super Learner as a scikit-learn regressor and classifier."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin, clone
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_is_fitted, column_or_1d

from superlearner.assessment import survival_plots
from superlearner.assessment.plotting import Panels
from superlearner.data.arrays import Array, FilePath
from superlearner.data.censoring import Censored, at_horizon, check_horizon, curve_family, reverse
from superlearner.data.folds import leaves_one_out, require_spread
from superlearner.data.grid import Grid
from superlearner.data.inputs import ColumnNames, Features, Folds, Learners, Seed, Values
from superlearner.data.outcome import class_probabilities
from superlearner.data.reading.containers import as_pandas
from superlearner.data.record import Data, read_data
from superlearner.data.rows import RowReader
from superlearner.ensemble import SuperLearner
from superlearner.learners.survival.libraries import survival_library
from superlearner.storage.models import load_model
from superlearner.storage.schema import stored_ensemble


def _one_column(y: Any) -> Any:
    """scikit-learn's convention is to warn about a column vector."""
    y = as_pandas(y)
    return column_or_1d(y, warn=True) if isinstance(y, np.ndarray) and y.ndim == 2 else y


def _has_censoring(y: Any) -> bool:
    return not y[y.dtype.names[0]].all()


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

    def read(
        self,
        X: Features,
        y: Values,
        sample_weight: Values | None = None,
        groups: Values | None = None,
    ) -> Data:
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

    def predict(self, X: Features) -> Array:
        """Predicted means.

        Parameters
        ----------
        X : data frame, array or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return self._predict(X)[:, 0]

    def score(self, X: Features, y: Values, sample_weight: Values | None = None) -> float:
        """R² of the predictions.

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

    def read(
        self,
        X: Features,
        y: Values,
        sample_weight: Values | None = None,
        groups: Values | None = None,
    ) -> Data:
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


@stored_ensemble("Survival", "censoring_learners censoring=censoring_")
class SuperLearnerSurvival(SuperLearner):
    """The best cross-validated convex combination of survival curves.

    ``y`` is ``censored(time, event, entry=None)``, or scikit-survival's structured array.

    Parameters
    ----------
    learners : str, list or dict, default="default"
        A preset, learners from ``superlearner.survival``, scikit-survival estimators, or
        classifiers, which become discrete-time hazard models.
    method : {"brier", "discrete"}, optional
        The mixture, or the single learner, with the least censoring-weighted Brier score.
    cv, n_jobs, random_state, categorical, cache
        As for :class:`SuperLearnerRegressor`. Folds are balanced on the events.
    censoring_learners : str, list, dict or None, default="fast"
        The library for the censoring curve. None skips it; the event curve does not change.

    Attributes
    ----------
    times_ : ndarray of shape (n_times,)
        Where the curves are held: every event time, or 64 quantiles of the times.
    censoring_ : SuperLearnerSurvival or None
        The ensemble for the time to censoring; None if skipped, or if no row is censored.
    weights_, cv_risk_, failures_, oof_predictions_
        As for :class:`SuperLearnerRegressor`. The risk is the mean Brier score over ``times_``.

    Examples
    --------
    >>> from superlearner import censored
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(500, 2))
    >>> time = rng.exponential(np.exp(X[:, 0]))
    >>> model = SuperLearnerSurvival("fast").fit(X, censored(np.minimum(time, 2), time < 2))
    >>> model.predict_survival([[0, 0]], times=[1]).round(1)
    array([[0.4]])

    References
    ----------
    Westling, Luedtke, Gilbert and Carone (2024). Inference for treatment-specific survival
    curves using machine learning. JASA 119, 1541-1553.
    """

    _libraries = ("learners", "censoring_learners")
    _preset = staticmethod(survival_library)

    def __init__(
        self,
        learners: Learners = "default",
        method: str | None = None,
        cv: Folds | None = None,
        n_jobs: int | None = -1,
        random_state: Seed = 0,
        categorical: ColumnNames | None = None,
        cache: FilePath | None = None,
        censoring_learners: Learners | None = "fast",
    ) -> None:
        super().__init__(learners, method, cv, n_jobs, random_state, categorical, cache)
        self.censoring_learners = censoring_learners

    def read(
        self,
        X: Features,
        y: Values,
        sample_weight: Values | None = None,
        groups: Values | None = None,
    ) -> Data:
        return read_data(
            X, y, sample_weight, groups, outcome_type="censored", categorical=self.categorical
        )

    def _check_folds(self, data: Data, splits: Any) -> list[str]:
        if self.cv is not None and not leaves_one_out(data, splits):
            require_spread(data, splits, "a censored outcome")
        return []

    def fit(
        self,
        X: Features,
        y: Values,
        sample_weight: Values | None = None,
        groups: Values | None = None,
    ) -> Self:
        """Fit the ensembles for the event curve and the censoring curve.

        Parameters
        ----------
        X, y, sample_weight, groups
            As for the regressor, with ``censored(time, event)`` as ``y``.

        Returns
        -------
        self
        """
        super().fit(X, y, sample_weight, groups)
        self.censoring_: SuperLearnerSurvival | None = None
        if self.censoring_learners is not None and _has_censoring(y):
            settings = clone(self).get_params(deep=False) | {"learners": self.censoring_learners}
            self.censoring_ = _Censoring(**settings | {"censoring_learners": None})
            self.censoring_.fit(X, y, sample_weight, groups)
        return self

    @property
    def _grid(self) -> Grid:
        check_is_fitted(self)
        assert self._fitted.method.family.grid is not None
        return self._fitted.method.family.grid

    @property
    def times_(self) -> Array:
        return self._grid.times

    def predict_survival(self, X: Features, times: Values | None = None) -> Array:
        """``P(T > t | X)``, which is level beyond the last event time.

        Parameters
        ----------
        X : data frame, array or sparse matrix of shape (n_samples, n_features)
        times : array-like of shape (n_times,), optional
            By default ``times_``.

        Returns
        -------
        ndarray of shape (n_samples, n_times)
        """
        return self._grid.interpolate(self._predict(X), self._grid.read_times(times))

    def predict(self, X: Features) -> Array:
        """A risk score: the expected time lost to the event by the last event time.

        Parameters
        ----------
        X : data frame, array or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return self._grid.time_lost(self._predict(X))

    def score(self, X: Features, y: Values, sample_weight: Values | None = None) -> float:
        """Minus the censoring-weighted Brier score, averaged over ``times_``.

        Parameters
        ----------
        X, y, sample_weight
            As for ``fit``.

        Returns
        -------
        float
        """
        self._check_rows(X, y, sample_weight)
        curves = self._predict(X)
        weight = RowReader(len(curves)).weights(sample_weight)
        outcome = read_data(np.zeros((len(curves), 1)), y, outcome_type="censored").outcome
        return -self._fitted.method.risk(outcome.values, curves, weight)

    def plot_survival(self, X: Features, ax: Panels | None = None) -> Panels:
        """Plot the predicted curve of each row of ``X``.

        Parameters
        ----------
        X : data frame, array or sparse matrix of shape (n_samples, n_features)
        ax : Axes or array of Axes, optional
            One for each panel; by default a new figure.

        Returns
        -------
        Axes
        """
        labels = getattr(X, "index", None)
        labels = None if callable(labels) else labels
        return survival_plots.curves(self._grid, self._predict(X), labels, ax)

    def plot_calibration(self, horizon: float, bins: int = 5, ax: Panels | None = None) -> Panels:
        """Plot observed against out-of-fold predicted risk by ``horizon``.

        Parameters
        ----------
        horizon : float
        bins : int, default=5
            Points also show the means of this many groups of equal size.
        ax : Axes or array of Axes, optional
            One for each panel; by default a new figure.

        Returns
        -------
        Axes
        """
        grid, record = self._grid, self._record("plot_calibration")
        predictions, y, weight = record.stack
        check_horizon(horizon, y[weight > 0])
        y = at_horizon(y, horizon)
        curves = self._fitted.method.combine(predictions, self.weights_.to_numpy())
        predict = partial(grid.interpolate, curves)
        return survival_plots.calibration(predict, y, weight, record.units, horizon, bins, ax)


@stored_ensemble("Censoring", "censoring_learners censoring=censoring_")
class _Censoring(SuperLearnerSurvival):
    """The same ensemble, with censoring as its event."""

    def _check_folds(self, data: Data, splits: Any) -> list[str]:
        return []  # A fold without censoring is no fault.

    def read(
        self,
        X: Features,
        y: Values,
        sample_weight: Values | None = None,
        groups: Values | None = None,
    ) -> Data:
        data = super().read(X, y, sample_weight, groups)
        values = reverse(data.outcome.values)
        return replace(data, outcome=Censored(values, curve_family(Grid.of(values))))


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
for _kind in (SuperLearnerRegressor, SuperLearnerClassifier, SuperLearnerSurvival):
    _kind.__module__ = "superlearner"

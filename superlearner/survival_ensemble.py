"""The Super Learner for survival curves and cumulative incidences."""

from collections.abc import Hashable
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from superlearner.assessment import survival_plots
from superlearner.assessment.plotting import Panels
from superlearner.data.arrays import Array, FilePath, listed
from superlearner.data.censoring import MOST_CAUSES, Censored, curve_family, place_of_cause
from superlearner.data.curves import by_cause
from superlearner.data.folds import leaves_one_out, require_spread
from superlearner.data.follow_up import (
    at_horizon,
    check_horizon,
    has_delayed_entry,
    of_cause,
    reverse,
)
from superlearner.data.grid import Grid
from superlearner.data.inputs import ColumnNames, Features, Folds, Learners, Seed, Values
from superlearner.data.late_entry import unseen_start
from superlearner.data.lifetimes import Lifetimes
from superlearner.data.reading.labels import match_labels
from superlearner.data.reading.text import label_of
from superlearner.data.record import Data, read_data
from superlearner.data.rows import RowReader, row_labels
from superlearner.ensemble import SuperLearner
from superlearner.learners.survival.libraries import survival_library
from superlearner.storage.schema import stored_ensemble


def _has_censoring(y: Any) -> bool:
    return not y[y.dtype.names[0]].all()


@stored_ensemble("Survival", "censoring_learners censoring=censoring_")
class SuperLearnerSurvival(SuperLearner):
    """The best cross-validated convex combination of survival curves.

    ``y`` is ``censored(time, event)``, scikit-survival's structured array, or ``competing(time,
    cause)``, for which each learner models every cause's hazard. Entry may be delayed.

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
        Where the curves are held: every event time, or 64 quantiles and any large steps.
    causes_ : ndarray
        The labels of any competing risks.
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

    censoring_: SuperLearnerSurvival | None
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

    def _outcome(self, y: Any, has_exposure: bool) -> tuple[Any, str]:
        return y, "censored"

    def _settled(self, data: Data) -> Data:
        assert isinstance(data.outcome, Censored)
        data.outcome.require_enough(data.weight > 0)
        return data

    def _check_folds(self, data: Data, splits: Any) -> list[str]:
        has_one_cause = data.outcome.family.n_causes == 1  # Else reading has counted each one's.
        if has_one_cause and self.cv is not None and not leaves_one_out(data, splits):
            require_spread(data, splits, "a censored outcome")
        y = data.outcome.values[data.weight > 0]
        typical = np.median(y["time"][y["event"] > 0]) if y["event"].any() else np.inf
        if has_delayed_entry(y) and (unseen := unseen_start(y, typical, 0.0)):
            return [f"{unseen.fact} Predict with given={unseen.usable}, or a later time."]
        return []

    def fit(
        self,
        X: Features,
        y: Values,
        sample_weight: Values | None = None,
        groups: Values | None = None,
        *,
        strata: Values | None = None,
        exposure: Values | None = None,
    ) -> Self:
        """Fit the ensembles for the event curve and the censoring curve.

        Parameters
        ----------
        X, y, sample_weight, groups, strata
            As for the regressor, with ``censored(time, event)`` as ``y``.
        exposure : None
            The follow-up time takes its place.

        Returns
        -------
        self
        """
        super().fit(X, y, sample_weight, groups, strata=strata, exposure=exposure)
        if self.censoring_learners is not None and _has_censoring(y):
            settings = clone(self).get_params(deep=False) | {"learners": self.censoring_learners}
            self.censoring_ = _Censoring(**settings | {"censoring_learners": None})
            self.censoring_.fit(X, y, sample_weight, groups, strata=strata)
        return self

    def fit_data(self, data: Data) -> Self:
        self.censoring_ = None
        return super().fit_data(data)

    @property
    def _grid(self) -> Grid:
        check_is_fitted(self)
        assert self._fitted.method.family.grid is not None
        return self._fitted.method.family.grid

    @property
    def times_(self) -> Array:
        return self._grid.times

    @property
    def causes_(self) -> Array:
        check_is_fitted(self)
        causes = self._fitted.method.family.labels
        return np.empty(0) if causes is None else causes

    def _place(self, cause: Hashable | None) -> int:
        causes = self.causes_
        if cause is None and len(causes) > 1:
            raise ValueError(f"Name one of {listed(causes, MOST_CAUSES)} as the cause.")
        if cause is not None and not len(causes):
            raise ValueError("This model has no causes. Fit it to competing(time, cause).")
        return 0 if cause is None else place_of_cause(cause, causes, "cause")

    def lifetimes(self, X: Features, given: float | Values | None = None) -> Lifetimes:
        """The rows' curves, from which several summaries can be read without predicting again."""
        return Lifetimes.of(self._grid, self._predict(X), given, X)

    def predict_survival(
        self, X: Features, times: Values | None = None, given: float | Values | None = None
    ) -> Array:
        """``P(T > t | X)``, for an event of any cause. It is level beyond the last event time.

        Parameters
        ----------
        X : data frame, array or sparse matrix of shape (n_samples, n_features)
        times : array-like of shape (n_times,), optional
            By default ``times_``.
        given : float or array-like of shape (n_samples,), optional
            A time that each row has reached without an event. Times keep their origin. A row that
            had under one chance in a million of that gets NaN.

        Returns
        -------
        ndarray of shape (n_samples, n_times)
        """
        return self.lifetimes(X, given).survival(times)

    def predict_incidence(
        self,
        X: Features,
        times: Values | None = None,
        cause: Hashable | None = None,
        given: float | Values | None = None,
    ) -> Array:
        """The probability of a cause by each time. With survival, the causes' sum to one.

        Parameters
        ----------
        cause : label, optional
            One of ``causes_``, if there are several.
        X, times, given
            As for :meth:`predict_survival`.

        Returns
        -------
        ndarray of shape (n_samples, n_times)
        """
        place = self._place(cause)
        return self.lifetimes(X, given).incidence(times)[:, place]

    def predict_median(self, X: Features, given: float | Values | None = None) -> Array:
        """The time at which survival reaches a half; infinite if that is past the last event.

        Parameters
        ----------
        X, given
            As for :meth:`predict_survival`.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return self.lifetimes(X, given).median()

    def predict_restricted_mean(
        self, X: Features, horizon: float, given: float | Values | None = None
    ) -> Array:
        """The expected time without an event, up to a horizon: ``E[min(T, horizon) | X]``.

        Parameters
        ----------
        horizon : float
        X, given
            As for :meth:`predict_survival`.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        lost = self.lifetimes(X, given).time_lost(horizon)
        return horizon - lost.sum(axis=1)

    def predict_time_lost(
        self,
        X: Features,
        horizon: float,
        cause: Hashable | None = None,
        given: float | Values | None = None,
    ) -> Array:
        """The expected time lost to a cause. With the restricted mean, they sum to the horizon.

        Parameters
        ----------
        horizon : float
        X, cause, given
            As for :meth:`predict_incidence`.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        place = self._place(cause)
        return self.lifetimes(X, given).time_lost(horizon)[:, place]

    def predict(self, X: Features) -> Array:
        """A risk score: the expected time lost to any event by the last event time.

        Parameters
        ----------
        X : data frame, array or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return self.lifetimes(X).risk()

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
        assert isinstance(outcome, Censored)
        method = self._fitted.method
        if max(len(self.causes_), outcome.family.n_causes) > 1:
            if not len(self.causes_) or outcome.family.labels is None:
                raise ValueError("Either the model or y has competing risks. Build y as for fit.")
            # A rare cause that the model never saw has an incidence of zero.
            labels = outcome.family.labels
            matches = match_labels(labels.tolist(), list(map(label_of, self.causes_)))
            unknown = labels[[match is None for match in matches]]
            outcome = outcome.with_causes(np.array([*self.causes_, *unknown]))
            curves = np.hstack([curves, np.ones((len(curves), len(unknown) * len(self.times_)))])
            method = replace(method, family=curve_family(self._grid, outcome.family.labels))
        return -method.risk(outcome.values, curves, weight)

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
        predict = self.lifetimes(X).survival
        return survival_plots.curves(self._grid, predict, "Predicted survival", row_labels(X), ax)

    def plot_incidence(
        self, X: Features, cause: Hashable | None = None, ax: Panels | None = None
    ) -> Panels:
        """Plot each row's cumulative incidence of a cause.

        Parameters
        ----------
        X, cause
            As for :meth:`predict_incidence`.
        ax : Axes, optional

        Returns
        -------
        Axes
        """
        title = "Cumulative incidence" + ("" if cause is None else f" of cause {label_of(cause)}")
        predict = partial(self.predict_incidence, X, cause=cause)
        return survival_plots.curves(self._grid, predict, title, row_labels(X), ax)

    def plot_calibration(
        self,
        horizon: float,
        bins: int = 5,
        ax: Panels | None = None,
        cause: Hashable | None = None,
    ) -> Panels:
        """Plot observed against out-of-fold predicted risk by ``horizon``.

        Parameters
        ----------
        horizon : float
        bins : int, default=5
            Points also show the means of this many groups of equal size.
        ax : Axes or array of Axes, optional
            One for each panel; by default a new figure.
        cause : label, optional
            One of ``causes_``, if there are several.

        Returns
        -------
        Axes
        """
        grid, record, place = self._grid, self._record("plot_calibration"), self._place(cause)
        predictions, y, weight = record.stack
        check_horizon(horizon, of_cause(y[weight > 0], place + 1))
        y = at_horizon(y, horizon)
        curves = self._fitted.method.combine(predictions, self.weights_.to_numpy())
        predict, units = partial(grid.interpolate, by_cause(curves, grid)), record.units
        return survival_plots.calibration(predict, y, weight, units, horizon, place, bins, ax)

    def _by_learner(self, values: Array, columns: pd.Index, index: Any) -> pd.DataFrame:
        has_causes = len(self.causes_) > 1
        levels = [columns, *[self.causes_] * has_causes, self.times_]
        values = (1 - values if has_causes else values).reshape(len(values), -1)
        return pd.DataFrame(values, index, pd.MultiIndex.from_product(levels))


@stored_ensemble("Censoring", "censoring_learners censoring=censoring_")
class _Censoring(SuperLearnerSurvival):
    """The same ensemble, with censoring as its event."""

    def _check_folds(self, data: Data, splits: Any) -> list[str]:
        return []  # A fold without censoring is no fault.

    def _settled(self, data: Data) -> Data:
        return replace(data, outcome=Censored.of(reverse(data.outcome.values), data.weight))


SuperLearnerSurvival.__module__ = "superlearner"  # As for the other ensembles' pickles.

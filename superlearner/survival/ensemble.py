"""The Super Learner for censored outcomes."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from superlearner.core.arrays import Array
from superlearner.core.censoring import Censored, at_horizon, check_horizon, curve_family, reverse
from superlearner.core.data import Data, RowReader, read_data
from superlearner.core.folds import leaves_one_out, require_spread
from superlearner.core.grid import Grid
from superlearner.core.outcome import Family
from superlearner.core.stacking import Recipe
from superlearner.ensemble import SuperLearner
from superlearner.survival import plots
from superlearner.survival.libraries import survival_library, survival_recipe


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
    """

    _libraries = ("learners", "censoring_learners")
    _preset = staticmethod(survival_library)

    def __init__(
        self,
        learners: Any = "default",
        method: str | None = None,
        cv: Any = None,
        n_jobs: int | None = -1,
        random_state: Any = 0,
        categorical: Any = None,
        cache: Any = None,
        censoring_learners: Any = "fast",
    ) -> None:
        super().__init__(learners, method, cv, n_jobs, random_state, categorical, cache)
        self.censoring_learners = censoring_learners

    def read(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Data:
        return read_data(
            X, y, sample_weight, groups, outcome_type="censored", categorical=self.categorical
        )

    def recipe(self, family: Family) -> Recipe:
        return survival_recipe(self.learners, self.method, family, self.cv)

    def _check_folds(self, data: Data, splits: Any) -> list[str]:
        if self.cv is not None and not leaves_one_out(data, splits):
            require_spread(data, splits, "a censored outcome")
        return []

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit the ensembles for the event curve and the censoring curve."""
        super().fit(X, y, sample_weight, groups)
        self.censoring_: SuperLearnerSurvival | None = None
        if self.censoring_learners is not None and not y[y.dtype.names[0]].all():
            settings = clone(self).get_params(deep=False) | {"learners": self.censoring_learners}
            self.censoring_ = _Censoring(**settings | {"censoring_learners": None})
            self.censoring_.fit(X, y, sample_weight, groups)
        return self

    @property
    def _grid(self) -> Grid:
        check_is_fitted(self)
        assert self._outcome.family.grid is not None
        return self._outcome.family.grid

    @property
    def times_(self) -> Array:
        return self._grid.times

    def predict_survival(self, X: Any, times: Any = None) -> Array:
        """``P(T > t | X)``, of shape (n_samples, n_times); level beyond the last event time."""
        asked = self.times_ if times is None else np.asarray(times, float).ravel()
        if not (asked >= 0).all():
            raise ValueError(
                "times must be numbers from 0 up. Remove the negative or missing ones."
            )
        return self._grid.interpolate(self._predict(X), asked)

    def predict(self, X: Any) -> Array:
        """A risk score: the expected time lost to the event by the last event time."""
        return self.times_[-1] - self._grid.restricted_moment(self._predict(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Minus the censoring-weighted Brier score, averaged over ``times_``."""
        self._check_rows(X, y, sample_weight)
        curves = self._predict(X)
        weight = RowReader(len(curves)).weights(sample_weight)
        outcome = read_data(np.zeros((len(curves), 1)), y, outcome_type="censored").outcome
        return -self._recipe.method.risk(outcome.values, curves, weight)

    def plot_survival(self, X: Any, ax: Any = None) -> Any:
        """Plot the predicted curve of each row of ``X``; returns the axes."""
        labels = getattr(X, "index", None)
        labels = None if callable(labels) else labels
        return plots.curves(self._grid, self._predict(X), labels, ax)

    def plot_calibration(self, horizon: float, bins: int = 5, ax: Any = None) -> Any:
        """Plot observed against out-of-fold predicted risk by ``horizon``; returns the axes."""
        grid, (predictions, y, weight) = self._grid, self._stack
        check_horizon(horizon, y[weight > 0])
        y = at_horizon(y, horizon)
        curves = self._recipe.method.combine(predictions, self.weights_.to_numpy())
        risk = 1 - grid.interpolate(curves, np.array([horizon], float))[:, 0]
        return plots.calibration(risk, y, weight, self._units, horizon, bins, ax)


class _Censoring(SuperLearnerSurvival):
    """The same ensemble, with censoring as its event."""

    def _check_folds(self, data: Data, splits: Any) -> list[str]:
        return []  # A fold without censoring is no fault.

    def read(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Data:
        data = super().read(X, y, sample_weight, groups)
        values = reverse(data.outcome.values)
        return replace(data, outcome=Censored(values, curve_family(Grid.of(values))))

"""Estimators in scikit-survival's style as learners. That package is never imported."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import is_regressor

from superlearner.data.arrays import Array, Columns
from superlearner.data.events import censored
from superlearner.data.table import Table, read_table
from superlearner.learners.base import Model
from superlearner.learners.outside.learner import Outside, fit_outside
from superlearner.learners.outside.preparation import Preparation
from superlearner.learners.survival.cohort import SurvivalLearner, grid_of, recast
from superlearner.learners.survival.regression import Cox
from superlearner.learners.training import Rows, Training


class OutsideSurvival(SurvivalLearner):
    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def ignores_weights(self) -> bool:
        return Outside(self.estimator).ignores_weights()

    def learn(self, training: Training, columns: Columns) -> Model:
        time, event, entry = training.y["time"], training.y["event"], training.y["entry"]
        if (entry > 0).any():
            raise TypeError("it cannot allow for delayed entry; use the built-in learners")
        if is_regressor(self.estimator) and not hasattr(self.estimator, "_predict_risk_score"):
            raise TypeError("a regressor cannot predict survival; use a classifier or Cox()")
        y = censored(np.maximum(time, 0), event)
        if (fitted := fit_outside(self.estimator, training, columns, y)) is None:
            return self.featureless(training)
        estimator, prepare = fitted
        X = prepare(training.table, training.rows)
        estimator = getattr(estimator, "best_estimator_", estimator)
        try:
            estimator.predict_survival_function(X[:1])
        except AttributeError, ValueError:
            # It gives only scores, which a Cox model of one column turns into curves.
            scores = _scores(estimator, X)
            cox = Cox(1.0).learn(recast(training, table=scores, rows=np.arange(len(y))), (0,))
            return CalibratedScores(estimator, prepare, cox)
        return StepFunctions(estimator, prepare, grid_of(training).times)


def _scores(estimator: Any, X: Any) -> Table:
    return read_table(np.reshape(estimator.predict(X), (-1, 1)))


@dataclass
class CalibratedScores:
    estimator: Any
    prepare: Preparation
    cox: Model

    def predict(self, rows: Rows) -> Array:
        scores = _scores(self.estimator, self.prepare(rows.table, rows.index))
        return self.cox.predict(Rows(scores, np.arange(len(rows))))


@dataclass
class StepFunctions:
    estimator: Any
    prepare: Preparation
    times: Array

    def predict(self, rows: Rows) -> Array:
        X = self.prepare(rows.table, rows.index)
        return step_curves(self.estimator, X, self.times)[:, None]


def step_curves(estimator: Any, X: Any, times: Array) -> Array:
    """An estimator's survival functions at some times."""
    curves = np.ones((np.shape(X)[0], len(times)))
    for start in range(0, len(curves), 1000):  # Each step function has a value per training time.
        functions = estimator.predict_survival_function(X[start : start + 1000])
        for row, steps in enumerate(functions, start):
            # Step functions refuse times beyond their training rows', so hold them level.
            begun = times >= steps.x[0]
            curves[row, begun] = steps(np.minimum(times[begun], steps.x[-1]))
    return np.minimum.accumulate(curves, axis=1)

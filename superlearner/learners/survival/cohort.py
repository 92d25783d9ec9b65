"""What the built-in survival learners share: one fold's encoded rows and risk sets."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from superlearner.data.arrays import Array, Columns, effective_size
from superlearner.data.curves import RiskSets, kaplan_meier
from superlearner.data.grid import Grid
from superlearner.data.outcome import CONTINUOUS
from superlearner.learners.base import Constant, Learner, Model
from superlearner.learners.encoded_fold import EncodedFold, Memo, SelectedColumns
from superlearner.learners.encoding import Encoder
from superlearner.learners.extrapolation import Extrapolation
from superlearner.learners.training import Rows, Training


class SurvivalLearner(Learner):
    """A learner whose models predict survival at the times of the family's grid."""

    is_for_survival = True

    def featureless(self, training: Training) -> Model:
        return Constant(kaplan_meier(training.y, training.weight, grid_of(training).times))


class KaplanMeier(SurvivalLearner):
    """One weighted Kaplan-Meier curve for everyone."""

    def learn(self, training: Training, columns: Columns) -> Model:
        return self.featureless(training)


def grid_of(training: Training) -> Grid:
    assert training.family.grid is not None
    return training.family.grid


def recast(training: Training, **changes: object) -> Training:
    """The same split with another outcome or table, and none of the first one's encodings."""
    return replace(training, memo=Memo(16), _encodings=Memo(2), **changes)  # type: ignore[arg-type]


def log_rank(training: Training) -> Training:
    """The rows with log-rank scores as a continuous outcome, by which columns are screened."""

    def build() -> Training:
        sets = RiskSets(training.y, training.weight)
        scores = (sets.events - sets.expected(np.ones(len(training.y)))[0]) / training.weight
        return recast(training, y=scores, family=CONTINUOUS)

    return training.memo.get("log rank", build)


@dataclass(eq=False)
class Cohort:
    """Encoded training rows. ``X`` has a row per encoded column; weights count the events."""

    fold: EncodedFold
    selected: SelectedColumns
    X: Array
    y: Array
    weight: Array
    grid: Grid

    @classmethod
    def of(cls, training: Training, columns: Columns) -> Cohort:
        scored = log_rank(training)
        fold = scored.encoded(columns)
        # Events hold the evidence, so heavy weights on censored rows must not dilute it.
        events = training.weight[training.y["event"] > 0]
        weight = training.weight * (effective_size(events) / events.sum())
        X = fold.encoder.transform_training(
            training.table.dense(training.rows, fold.encoder.columns),
            scored.outputs,
            weight,
            training.units,
        )
        return cls(fold, fold.select(columns), X, training.y, weight, grid_of(training))

    @cached_property
    def sets(self) -> RiskSets:
        return RiskSets(self.y, self.weight)

    @property
    def events(self) -> float:
        return float(self.weight @ self.y["event"])


Curves = Callable[[Array], Array]  # From encoded rows to (variants, rows, times).


class CohortLearner(SurvivalLearner):
    """A built-in survival learner, which works on the encoding that a fold's learners share."""

    is_local: ClassVar[bool] = False  # As for an ``EncodedLearner``.

    def learn(self, training: Training, columns: Columns) -> Model:
        if np.any(training.y["event"]) and not log_rank(training).is_constant:
            cohort = training.memo.get(("cohort", columns), lambda: Cohort.of(training, columns))
            if len(cohort.selected.linear):
                fold = cohort.fold
                found = Extrapolation.of(fold, cohort.selected.linear)
                # The variance of log-rank scores is about the information on a log hazard.
                found = replace(found, slopes=found.slopes / fold.link.spread)
                return DecodedCurves(fold.encoder, self._fit(cohort), found, self.is_local)
        return self.featureless(training)

    def _fit(self, cohort: Cohort) -> Curves:
        raise NotImplementedError


@dataclass
class DecodedCurves:
    encoder: Encoder
    curves: Curves
    extrapolation: Extrapolation | None = None  # In early stored models, the encoder holds all.
    is_local: bool = False

    def predict(self, rows: Rows) -> Array:
        X, places = rows.encoded(self.encoder)
        trend = None
        if self.extrapolation is not None:
            X, trend = self.extrapolation.apply(X, self.is_local, rows.is_validation)
        curves = self.curves(X)
        if self.is_local and trend is not None:
            curves = curves ** relative_risk(trend)
        return curves.transpose(1, 0, 2)[places]


def relative_risk(scores: Array) -> Array:
    return np.exp(np.clip(scores, -15, 15))


@dataclass
class ProportionalCurves:
    """From log relative hazards to survival, by a cumulative ``baseline`` hazard."""

    baseline: Array

    def __call__(self, scores: Array) -> Array:
        return np.exp(-np.outer(relative_risk(scores), self.baseline))

"""What the built-in survival learners share: one fold's encoded rows and risk sets."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from superlearner.core.arrays import Array, Columns, effective_size
from superlearner.core.grid import Grid
from superlearner.core.outcome import CONTINUOUS
from superlearner.learners.base import Constant, Learner, Model
from superlearner.learners.design import Design, Kept, Memo
from superlearner.learners.encoding import Encoder
from superlearner.learners.training import Rows, Training
from superlearner.survival.curves import RiskSets, kaplan_meier


class SurvivalLearner(Learner):
    """A learner whose models predict survival at the times of the family's grid."""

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
    return replace(training, memo=Memo(16), _designs=Memo(2), **changes)  # type: ignore[arg-type]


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

    design: Design
    kept: Kept
    X: Array
    y: Array
    weight: Array
    grid: Grid

    @classmethod
    def of(cls, training: Training, columns: Columns) -> "Cohort":
        scored = log_rank(training)
        design = scored.design(columns)
        # Events hold the evidence, so heavy weights on censored rows must not dilute it.
        events = training.weight[training.y[:, 1] > 0]
        weight = training.weight * (effective_size(events) / events.sum())
        X = design.encoder.transform_training(
            training.table.dense(training.rows, design.encoder.columns),
            scored.outputs,
            weight,
            training.units,
        )
        return cls(design, design.keep(columns), X, training.y, weight, grid_of(training))

    @cached_property
    def sets(self) -> RiskSets:
        return RiskSets(self.y, self.weight)

    @property
    def events(self) -> float:
        return float(self.weight @ self.y[:, 1])


Curves = Callable[[Array], Array]  # From encoded rows to (variants, rows, times).


class CohortLearner(SurvivalLearner):
    """A built-in survival learner, which works on the encoding that a fold's learners share."""

    def learn(self, training: Training, columns: Columns) -> Model:
        if np.any(training.y[:, 1]) and not log_rank(training).is_constant:
            cohort = training.memo.get(("cohort", columns), lambda: Cohort.of(training, columns))
            if len(cohort.kept.linear):
                return _Encoded(cohort.design.encoder, self._fit(cohort))
        return self.featureless(training)

    def _fit(self, cohort: Cohort) -> Curves:
        raise NotImplementedError


@dataclass
class _Encoded:
    encoder: Encoder
    curves: Curves

    def predict(self, rows: Rows) -> Array:
        X, places = rows.encoded(self.encoder)
        return self.curves(X).transpose(1, 0, 2)[places]


def relative_risk(scores: Array) -> Array:
    return np.exp(np.clip(scores, -15, 15))


def proportional_curves(scores: Array, baseline: Array) -> Array:
    return np.exp(-np.outer(relative_risk(scores), baseline))

"""Any classifier as a survival learner, through the hazard of each interval."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.special import logit
from sklearn.base import BaseEstimator

from superlearner.data.arrays import Array, Columns, blocks
from superlearner.data.curves import kaplan_meier
from superlearner.data.follow_up import thinned
from superlearner.data.grid import Grid
from superlearner.data.outcome import BINARY
from superlearner.data.table import Table
from superlearner.learners.base import Learner, Model
from superlearner.learners.libraries import read_library
from superlearner.learners.survival.cohort import SurvivalLearner, grid_of, recast
from superlearner.learners.training import Rows, Training

_MOST_ROWS = 20_000


def _periods(table: Table, rows: Array, interval: Array, baseline: Array) -> Table:
    """The rows, with two more columns: their interval's number, and its ``baseline``."""
    added = {}
    for name, values in (("interval", interval), ("baseline", baseline[interval])):
        while name in table.schema.names:
            name += "_"
        added[name] = values
    schema = replace(table.schema, names=(*table.schema.names, *added))
    parts = [table.values[rows], np.column_stack(list(added.values()))]
    if sparse.issparse(table.values):
        return Table(sparse.hstack(parts, "csr"), schema)
    frame = None if table.frame is None else table.frame.iloc[rows].assign(**added)
    return Table(np.hstack(parts), schema, frame)


@dataclass
class IntervalHazards:
    model: Model
    baseline: Array
    progress: Array  # (intervals, times): how much of each interval's hazard has been met.

    def predict(self, rows: Rows) -> Array:
        count, parts = len(self.progress), []
        for block in blocks(len(rows), count * min(rows.table.shape[1], 2000)):
            own = rows.index[block]
            interval = np.tile(np.arange(count), len(own))
            table = _periods(rows.table, np.repeat(own, count), interval, self.baseline)
            hazards = self.model.predict(Rows(table, np.arange(table.shape[0]), rows.is_validation))
            logs = np.log1p(-np.clip(hazards, 0, 1 - 1e-9)).reshape(len(own), count, -1)
            parts.append(np.exp(logs.transpose(0, 2, 1) @ self.progress))
        return np.concatenate(parts)


class Hazard(SurvivalLearner):
    """A discrete-time hazard model: a classifier, fitted to a row per person and interval.

    The classifier gets two more columns: ``interval``, a number, and ``baseline``, the logit of
    that interval's overall hazard. Within an interval, curves take the shape of Kaplan-Meier's.

    Parameters
    ----------
    classifier : estimator or built-in learner
    intervals : int
        They hold about equal numbers of events.
    """

    def __init__(self, classifier: BaseEstimator, intervals: int = 8) -> None:
        self.classifier = classifier
        self.intervals = intervals

    @property
    def _learner(self) -> Learner:
        return next(iter(read_library([self.classifier]).values()))

    def candidates(self, name: str) -> list[str]:
        return self._learner.candidates(name)

    def averages_folds(self) -> bool:
        return self._learner.averages_folds()

    def ignores_weights(self) -> bool:
        return self._learner.ignores_weights()

    def learn(self, training: Training, columns: Columns) -> Model:
        if self.intervals < 1:
            raise ValueError(f"intervals must be at least 1, not {self.intervals!r}.")
        y, times = training.y, grid_of(training).times
        events = y[(y["event"] > 0) & (y["time"] <= times[-1])]
        grid = Grid.of(events, most=self.intervals)
        at_risk, failed = grid.locate(y)
        weight = thinned(y["event"], training.weight, _MOST_ROWS, training.seed)
        person, interval = np.nonzero(at_risk & (weight > 0)[:, None])
        outcome = failed[person, interval].astype(float)
        if not len(events) or not np.ptp(outcome):
            return self.featureless(training)
        baseline = logit((training.weight @ failed + 0.5) / (training.weight @ at_risk + 1))
        periods = recast(
            training,
            table=_periods(training.table, training.rows[person], interval, baseline),
            rows=np.arange(len(person)),
            y=outcome,
            weight=weight[person],
            clusters=training.units[person],
            copies=None,
            family=BINARY,
        )
        model = self._learner.learn(periods, (*columns, *periods.table.all_columns[-2:]))
        marginal = kaplan_meier(y, training.weight, np.r_[-1, grid.times, times])
        ends, met = np.split(-np.log(marginal + 1e-300), [len(grid) + 1])
        progress = (met - ends[:-1, None]) / (np.diff(ends)[:, None] + 1e-300)
        return IntervalHazards(model, baseline, np.clip(progress, 0, 1))

"""Scoring whole predicted curves by any measure at its horizons, for ``benchmark``."""

from dataclasses import replace

import numpy as np

from superlearner.core.arrays import Array
from superlearner.core.estimate import Estimate
from superlearner.core.grid import Grid
from superlearner.core.outcome import BINARY
from superlearner.measures import AtHorizon, Brier, IntegratedBrier, Measure, Sample
from superlearner.nuisance import CrossFitting
from superlearner.survival.completion import Completion, settle_horizons
from superlearner.survival.curves import after_entry


class CurveJudge:
    """Completed outcomes for each horizon, against which every contender is scored.

    ``measures`` has an entry for each horizon. ``sample`` is the event by the first of them.
    """

    def __init__(self, measures: dict[str, Measure], fitting: CrossFitting, fold: Array) -> None:
        data = fitting.data
        self.measures: dict[str, AtHorizon] = {}
        rows = np.concatenate([test for _, test in fitting.splits])
        self._y, self._source = data.outcome.values[rows], data.outcome.family.grid
        briers = all(isinstance(one, Brier | IntegratedBrier) for one in measures.values())
        if (self._y[:, 2] > 0).any() and not briers:
            raise ValueError(
                "With delayed entry, rows are at risk for different spans and cannot be ranked. "
                "Use measure='integrated_brier' or 'brier', which score each row from its entry."
            )
        for label, measure in settle_horizons(measures, data).items():
            assert isinstance(measure, AtHorizon)
            for horizon in measure.horizons:
                name = label + f" at {horizon:g}" * (len(measure.horizons) > 1)
                self.measures[name] = replace(measure, horizon=horizon)
        self.notes: list[str] = []
        self.warnings: list[str] = []
        self._grids: dict[float, Grid] = {}
        self._samples: dict[str, Sample] = {}
        for horizon in dict.fromkeys(measure.horizon for measure in self.measures.values()):
            completion = Completion(fitting, horizon)
            curves, grid = completion.out_of_fold()[rows], completion.grid
            notes, doubts = completion.report()
            self.notes += notes
            self.warnings += doubts + completion.troubles
            if not self._grids:
                self.sample = Sample.of(1 - curves[:, -1], data.weight[rows], fold, BINARY)
            self._grids[horizon] = grid
            for label, measure in self.measures.items():
                if measure.horizon == horizon:
                    y, family = measure.outcome(curves, grid)
                    self._samples[label] = Sample.of(y, data.weight[rows], fold, family)

    def _curves(self, prediction: Array, grid: Grid) -> Array:
        assert self._source is not None
        curves = self._source.interpolate(prediction.reshape(len(self._y), -1), grid.times)
        return after_entry(curves, self._y, grid)

    def risk(self, prediction: Array) -> Array:
        """The predicted chance of the ``sample``'s event."""
        return 1 - self._curves(prediction, next(iter(self._grids.values())))[:, -1]

    def score(self, prediction: Array) -> dict[str, Estimate]:
        estimates = {}
        for label, measure in self.measures.items():
            grid = self._grids[measure.horizon]
            summary = measure.sign * measure.summary(self._curves(prediction, grid), grid)
            estimates[label] = measure.evaluate(self._samples[label], summary)
        return estimates

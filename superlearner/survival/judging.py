"""Scoring whole predicted curves by any measure at its horizons, for ``benchmark``."""

from dataclasses import replace

import numpy as np

from superlearner.core.arrays import Array
from superlearner.core.estimate import Estimate
from superlearner.core.outcome import BINARY
from superlearner.measures import AtHorizon, Brier, IntegratedBrier, Measure, Sample
from superlearner.nuisance import CrossFitting
from superlearner.survival.completion import Completion, settle_horizons
from superlearner.survival.curves import after_entry


class CurveJudge:
    """One set of completed outcomes, against which every contender is scored.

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
        completion = Completion(fitting, [measure.horizon for measure in self.measures.values()])
        curves, self._grid = completion.out_of_fold()[rows], completion.grid
        self.notes, self.warnings = completion.report()
        self.warnings += completion.troubles
        self._samples = {}
        for label, measure in self.measures.items():
            grid = self._grid.until(measure.horizon)
            y, family = measure.outcome(curves[:, : len(grid)], grid)
            self._samples[label] = Sample.of(y, data.weight[rows], fold, family)
        self._first = len(self._grid.until(next(iter(self.measures.values())).horizon)) - 1
        self.sample = Sample.of(1 - curves[:, self._first], data.weight[rows], fold, BINARY)

    def _curves(self, prediction: Array) -> Array:
        assert self._source is not None
        curves = self._source.interpolate(prediction.reshape(len(self._y), -1), self._grid.times)
        return after_entry(curves, self._y, self._grid)

    def risk(self, prediction: Array) -> Array:
        """The predicted chance of the ``sample``'s event."""
        return 1 - self._curves(prediction)[:, self._first]

    def score(self, prediction: Array) -> dict[str, Estimate]:
        curves, estimates = self._curves(prediction), {}
        for label, measure in self.measures.items():
            grid = self._grid.until(measure.horizon)
            summary = measure.sign * measure.summary(curves[:, : len(grid)], grid)
            estimates[label] = measure.evaluate(self._samples[label], summary)
        return estimates

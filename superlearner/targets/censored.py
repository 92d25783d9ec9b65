"""A censored outcome's targets, one for each horizon and summary of the survival curve."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from superlearner.crossfit.nuisance import CrossFitting
from superlearner.crossfit.stacking import Regressand
from superlearner.data.arrays import Array
from superlearner.data.censoring import Censored
from superlearner.data.curves import after_entry, by_cause
from superlearner.data.follow_up import check_horizon, reverse
from superlearner.data.outcome import BINARY, CONTINUOUS, Family, Outcome
from superlearner.data.record import Data
from superlearner.measures.base import AtHorizon, Measure
from superlearner.targets.base import Reweighting, Scoring, Target
from superlearner.targets.nuisance_curves import NuisanceCurves


def settle_horizons(measures: dict[str, Measure], data: Data) -> dict[str, Measure]:
    """The measures with a horizon each, checked against the follow-up."""
    y = data.outcome.values[data.weight > 0]
    events = y["time"][y["event"] == 1]
    if not len(events):
        raise ValueError("No row with an event is observed and has weight. Check the weights.")
    last = events[events <= reverse(y)["time"].max()].max(initial=0)
    settled: dict[str, Measure] = {}
    for label, measure in measures.items():
        assert isinstance(measure, AtHorizon)
        if measure.horizon is None:
            usual = np.quantile(events, measure.default_quantile, method="lower")
            measure = replace(measure, horizon=min(max(float(f"{usual:.3g}"), events.min()), last))
        for horizon in measure.horizons:
            check_horizon(horizon, y)
        settled[label] = measure
    return settled


def split_by_horizon(
    data: Data, measures: dict[str, Measure]
) -> list[tuple[Outcome, dict[str, Measure]]]:
    """The outcome and measures of each horizon.

    Folds need events by the horizon. Only a risk needs rows without one as well.
    """
    assert isinstance(data.outcome, Censored)
    parts: dict[tuple[float, bool], dict[str, Measure]] = {}
    for label, measure in measures.items():
        assert isinstance(measure, AtHorizon)
        for horizon in measure.horizons:
            scarce = data.outcome.at(horizon).strata()[data.weight > 0].mean() < 0.5
            own = parts.setdefault((horizon, bool(scarce or measure.target == "risk")), {})
            own[label] = replace(measure, horizon=horizon)
    return [(data.outcome.at(*key), own) for key, own in parts.items()]


class CensoredTarget(Target):
    """One summary of the event's curve up to one horizon, such as the risk by then."""

    def __init__(
        self, fitting: CrossFitting, measures: dict[str, Any], curves: NuisanceCurves
    ) -> None:
        super().__init__(fitting, measures)
        self._curves, self._first = curves, next(iter(measures.values()))
        self._completed = curves.out_of_fold  # Before the report, which looks at them.
        self.notes, self.warnings = curves.report()
        self.learner_warnings, self.learners = curves.learner_warnings, curves.learners
        self.label = f": {self._first.target} by {curves.horizon:g}"

    def regressand(self) -> Regressand:
        """A fold's model is trained on pseudo-outcomes from the curves that never saw that fold."""
        data, curves, is_risk = self.fitting.data, self._curves, self._first.target == "risk"
        if not is_risk and not curves.horizon:
            raise ValueError(
                f"By the horizon 0 no time has passed, so {self._first.name} has nothing to "
                "predict. Use a later horizon, or the AUC for the events at time 0."
            )
        live, by_fold = np.flatnonzero(data.weight), np.zeros((len(self.fitting.splits), len(data)))
        weights = []
        for k, values in enumerate(by_fold):
            completed = curves.complete(k, live)
            values[live] = self._first.regressed(completed.curves, curves.grid, curves.marginal(k))
            if completed.factor is not None:
                weights.append(data.weight.copy())
                weights[k][live] *= completed.factor / completed.factor.mean()
        family = replace(CONTINUOUS, bounds=(0.0, 1.0 if is_risk else curves.horizon))
        if not curves.is_needed and (by_fold == by_fold[0]).all():
            return Regressand(BINARY if is_risk else family, by_fold[0], data.weight)
        return Regressand(family, by_fold[0], data.weight, list(by_fold), weights or None)

    def varies_as(self, family: Family) -> tuple[str, float]:
        """A pseudo-outcome is regressed as a number, but varies as an event or a time does."""
        return ("binary", 1.0) if self._first.target == "risk" else ("time", self._curves.horizon)

    def scorings(self) -> list[Scoring]:
        grid, (curves, factor, tilt, expected) = self._curves.grid, self._completed
        keys: dict[str, Hashable] = {"horizon": self._curves.horizon}
        measures: dict[str, Any] = self.measures
        scorings = []
        for label, measure in measures.items():
            (y, family), reweighting = measure.outcome(curves, grid), None
            if factor is not None and tilt is not None:
                reweighting = Reweighting(factor, tilt, measure.outcome(expected, grid)[0])
            scorings.append(Scoring(label, measure, y, family, keys, measure.sign, reweighting))
        return scorings

    def summarise(self, rows: Array, predictions: Array | Callable[[Array], Array]) -> Array:
        """``predictions`` are curves on the outcome's own grid, or a function of the times."""
        outcome, grid = self.fitting.data.outcome, self._curves.grid
        own = outcome.family.grid
        assert own is not None
        if callable(predictions):
            curves = predictions(grid.times)
        else:
            curves = own.interpolate(by_cause(predictions, own), grid.times)
        curves = after_entry(curves.reshape(len(rows), -1), outcome.values[rows], grid)
        return self._first.summary(curves[:, : len(grid)], grid)


def censored_targets(
    fitting: CrossFitting, measures: dict[str, Any], curves: NuisanceCurves
) -> list[Target]:
    """The targets of one horizon, which share its ``curves``."""
    summaries: dict[str, dict[str, Any]] = {}
    for label, measure in measures.items():
        summaries.setdefault(measure.target, {})[label] = measure
    return [CensoredTarget(fitting, own, curves) for own in summaries.values()]

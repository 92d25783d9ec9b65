"""Cross-fitted event and censoring curves, and the outcomes that they complete."""

from dataclasses import replace
from typing import Any

import numpy as np

from superlearner.core.arrays import Array
from superlearner.core.censoring import (
    at_horizon,
    check_horizon,
    curve_family,
    just_before,
    reverse,
    thinned,
)
from superlearner.core.data import Data
from superlearner.core.grid import Grid
from superlearner.core.stacking import Target
from superlearner.measures.base import AtHorizon, Measure
from superlearner.nuisance import CrossFitting, FoldModels, least_chance
from superlearner.survival.curves import after_entry, completed
from superlearner.survival.ensemble import SuperLearnerSurvival
from superlearner.survival.libraries import survival_recipe

_MOST_ROWS = 15_000
_FEW_AT_RISK = 15


def settle_horizons(measures: dict[str, Measure], data: Data) -> dict[str, Measure]:
    """The measures with a horizon each, checked against the follow-up."""
    y = data.outcome.values[data.weight > 0]
    events = y[y[:, 1] > 0, 0]
    if not len(events):
        raise ValueError("No row with an event is observed and has weight. Check the weights.")
    last = events[events <= reverse(y)[:, 0].max()].max(initial=0)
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


class Completion:
    """Event and censoring ensembles without each fold, for follow-up until one ``horizon``.

    Each horizon has its own, so that its result does not depend on which others were asked for.
    """

    def __init__(
        self,
        fitting: CrossFitting,
        horizon: float,
        event_learner: Any = None,
        censoring_learner: Any = None,
    ) -> None:
        data = fitting.data
        self._splits = fitting.splits
        self._y, self._live = at_horizon(data.outcome.values, horizon), data.weight > 0
        check_horizon(horizon, self._y[self._live])
        self._horizon, self.grid = horizon, Grid.of(self._y[self._live], [horizon])
        self._least = least_chance(int(self._live.sum()))
        self._bounded = np.zeros(len(data), bool)
        self._models: list[FoldModels] = []
        time, event, entry = self._y.T
        if not np.any(self._live & (event == 0) & (time < self.grid.centres[-1])):
            return

        # Censoring after the horizon has no bearing, and often follows another law.
        lost, later = reverse(self._y), time >= self.grid.centres[-1]
        lost[later, 0], lost[later, 1] = np.maximum(self.grid.centres[-1], entry[later]), 0
        starts = Grid.at(just_before(self.grid.centres), lost[self._live])
        self._models = [
            _curves("event curve", fitting, event_learner, self._y, self.grid),
            _curves("censoring curve", fitting, censoring_learner, lost, starts),
        ]

    @property
    def is_needed(self) -> bool:
        """Whether anyone is censored before the horizon. If not, nothing was fitted."""
        return bool(self._models)

    @property
    def troubles(self) -> list[str]:
        return [message for models in self._models for message in models.troubles]

    def curves(self, k: int, rows: Array) -> Array:
        """The rows' completed outcomes, by the curves of split ``k``."""
        y = self._y[rows]
        survival = followed = np.ones((1, len(self.grid)))
        if self._models:
            survival, followed = (
                after_entry(m.predict(k, rows), y, self.grid) for m in self._models
            )
            held_out = np.isin(rows, self._splits[k][1])
            self._bounded[rows[held_out]] = followed[held_out, -1] < self._least
        return completed(y, self.grid, survival, np.maximum(followed, self._least))

    def out_of_fold(self) -> Array:
        """Each validated row's completed outcome, by the curves that never saw it."""
        curves = np.zeros((len(self._y), len(self.grid)))
        for k, (_, test) in enumerate(self._splits):
            curves[test] = self.curves(k, test)
        return curves

    def report(self) -> tuple[list[str], list[str]]:
        """Notes on the horizon, and warnings if the scored rows hardly reach it."""
        (time, event, _), horizon = self._y[self._live].T, self._horizon
        at_risk = int((reverse(self._y[self._live])[:, 0] >= horizon).sum())
        doubts: list[str] = []
        notes = [
            f"At the horizon {horizon:g}, {at_risk:,} of {len(time):,} rows are still at risk "
            f"and {int(event[time <= horizon].sum()):,} have had the event."
        ]
        if bounded := int(self._bounded.sum()):
            serious = bounded > 0.02 * len(time)
            (doubts if serious else notes).append(
                f"The chance of being followed until {horizon:g} is below {self._least:.2g} in "
                f"{bounded:,} rows, and was raised to that."
                + " Their outcomes rest on the event curve alone; use an earlier horizon."
                * serious
            )
        if at_risk < _FEW_AT_RISK:
            doubts.append(
                f"Only {at_risk} rows are still at risk at {horizon:g}, so intervals may be "
                "too narrow. Use an earlier horizon."
            )
        return notes, doubts


def _curves(role: str, fitting: CrossFitting, learner: Any, y: Array, grid: Grid) -> FoldModels:
    family, data = curve_family(grid), fitting.data
    if isinstance(learner, SuperLearnerSurvival):
        recipe = learner.recipe(family)
    else:
        recipe = survival_recipe("fast" if learner is None else learner, None, family)
    # The estimate's bias is the product of the two curves' errors, so a share of many rows will do.
    weight = thinned(y[:, 1], data.weight, max(_MOST_ROWS, len(data) // 5), fitting.seed)
    return FoldModels(role, fitting, recipe, Target(family, y, weight))

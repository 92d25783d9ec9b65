"""Cross-fitted event and censoring curves, and the doubly robust pseudo-outcomes that they give."""

from functools import cached_property
from typing import Any

import numpy as np

from superlearner.crossfit.nuisance import CrossFitting, FoldModels, least_probability
from superlearner.crossfit.stacking import EnsembleSpec, Regressand
from superlearner.data.arrays import Array
from superlearner.data.censoring import (
    at_horizon,
    check_horizon,
    curve_family,
    just_before,
    reverse,
    thinned,
)
from superlearner.data.curves import after_entry, pseudo_outcomes
from superlearner.data.grid import Grid

_FEW_AT_RISK = 15


class NuisanceCurves:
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
        self.horizon, self.grid = horizon, Grid.of(self._y[self._live], [horizon])
        self._least = least_probability(int(self._live.sum()))
        self._bounded = np.zeros(len(data), bool)
        self._models: list[FoldModels] = []
        time, event, entry = self._y["time"], self._y["event"], self._y["entry"]
        if not np.any(self._live & (event == 0) & (time < self.grid.centres[-1])):
            return

        # Censoring after the horizon has no bearing, and often follows another law.
        lost, later = reverse(self._y), time >= self.grid.centres[-1]
        lost["time"][later], lost["event"][later] = (
            np.maximum(self.grid.centres[-1], entry[later]),
            0,
        )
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
    def learner_warnings(self) -> list[str]:
        return [message for models in self._models for message in models.learner_warnings]

    @property
    def learners(self) -> dict[str, list[str]]:
        return {role: names for models in self._models for role, names in models.learners.items()}

    def pseudo_outcomes(self, k: int, rows: Array) -> Array:
        """The rows' pseudo-outcomes, by the curves of split ``k``."""
        y = self._y[rows]
        survival = followed = np.ones((1, len(self.grid)))
        if self._models:
            survival, followed = (
                after_entry(m.predict(k, rows), y, self.grid) for m in self._models
            )
            held_out = np.isin(rows, self._splits[k][1])
            self._bounded[rows[held_out]] = followed[held_out, -1] < self._least
        return pseudo_outcomes(y, self.grid, survival, np.maximum(followed, self._least))

    @cached_property
    def out_of_fold(self) -> Array:
        """Each validated row's pseudo-outcome, by the curves that never saw it."""
        curves = np.zeros((len(self._y), len(self.grid)))
        for k, (_, test) in enumerate(self._splits):
            curves[test] = self.pseudo_outcomes(k, test)
        return curves

    def report(self) -> tuple[list[str], list[str]]:
        """Notes on the horizon, and warnings if the scored rows hardly reach it."""
        y, horizon = self._y[self._live], self.horizon
        time, event = y["time"], y["event"]
        at_risk = int((reverse(y)["time"] >= horizon).sum())
        warnings: list[str] = []
        notes = [
            f"At the horizon {horizon:g}, {at_risk:,} of {len(time):,} rows are still at risk "
            f"and {int(event[time <= horizon].sum()):,} have had the event."
        ]
        if bounded := int(self._bounded.sum()):
            fact = (
                f"The probability of being followed until {horizon:g} is below {self._least:.2g} "
                f"in {bounded:,} rows, and was raised to that."
            )
            if bounded > 0.02 * len(time):
                remedy = "Their outcomes rest on the event curve alone; use an earlier horizon."
                warnings.append(f"{fact} {remedy}")
            else:
                notes.append(fact)
        if at_risk < _FEW_AT_RISK:
            warnings.append(
                f"Only {at_risk} rows are still at risk at {horizon:g}, so intervals may be "
                "too narrow. Use an earlier horizon."
            )
        return notes, warnings


def _curves(role: str, fitting: CrossFitting, learner: Any, y: Array, grid: Grid) -> FoldModels:
    family, data = curve_family(grid), fitting.data
    spec = EnsembleSpec.of("fast" if learner is None else learner, family)
    # The estimate's bias is the product of the two curves' errors, so a share of many rows will do.
    weight = thinned(y["event"], data.weight, max(fitting.enough, len(data) // 5), fitting.seed)
    return FoldModels(role, fitting, spec, Regressand(family, y, weight))

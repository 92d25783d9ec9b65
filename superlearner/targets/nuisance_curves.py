"""Cross-fitted event and censoring curves, and the doubly robust pseudo-outcomes that they give."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from superlearner.crossfit.nuisance import CrossFitting, FoldModels, least_probability
from superlearner.crossfit.stacking import EnsembleSpec, Regressand
from superlearner.data.arrays import Array
from superlearner.data.censoring import curve_family
from superlearner.data.curves import after_entry, marginal_curves
from superlearner.data.follow_up import (
    at_horizon,
    check_horizon,
    follow_up,
    is_at_risk,
    just_before,
    reverse,
    thinned,
)
from superlearner.data.grid import Grid
from superlearner.data.pseudo_outcomes import pseudo_outcomes
from superlearner.data.reading.text import label_of

_FEW_AT_RISK = 15


class Completed(NamedTuple):
    """Some rows' pseudo-outcomes of not having had the cause of interest, at each time.

    Where truncation is undone, each row stands for ``factor`` people. Its ``tilt`` is the relative
    error in that which the row reveals, and ``expected`` are its fitted curves.
    """

    curves: Array
    factor: Array | None = None
    tilt: Array | None = None
    expected: Array | None = None


class NuisanceCurves:
    """Event and censoring ensembles without each fold, for follow-up until one ``horizon``.

    Each horizon has its own, so that its result does not depend on which others were asked for.
    A row that entered late is taken from its entry.
    """

    _floored, _remedy = "being followed until", "use an earlier horizon"

    def __init__(
        self,
        fitting: CrossFitting,
        horizon: float,
        event_learner: Any = None,
        censoring_learner: Any = None,
    ) -> None:
        data = fitting.data
        self._fitting, self._causes = fitting, min(data.outcome.family.n_causes, 2)
        self._y, self._live = at_horizon(data.outcome.values, horizon), data.weight > 0
        # The other causes matter only through their total hazard.
        self._y["event"] = np.minimum(self._y["event"], 2)
        check_horizon(horizon, self._y[self._live])
        self.horizon, self.grid = horizon, Grid.of(self._y[self._live], [horizon])
        self._least = least_probability(int(self._live.sum()))
        self._bounded = np.zeros(len(data), bool)
        self._models = self._fit(event_learner, censoring_learner)

    def _fit(self, event_learner: Any, censoring_learner: Any) -> list[FoldModels]:
        if not self._has_censoring(self.grid):
            return []
        events = self._curves("event curve", event_learner, self._y, self.grid, self._causes)
        return [events, self._censoring_curves(censoring_learner, self.grid)]

    def _has_censoring(self, grid: Grid) -> bool:
        y = self._y[self._live]
        return bool(np.any((y["event"] == 0) & (y["time"] < grid.centres[-1])))

    def _censoring_curves(self, learner: Any, grid: Grid) -> FoldModels:
        # Censoring after the last interval has no bearing, and often follows another law.
        lost, end = reverse(self._y), grid.centres[-1]
        is_later = self._y["time"] >= end
        time = np.where(is_later, np.maximum(end, lost["entry"]), lost["time"])
        lost = follow_up(time, lost["event"] * ~is_later, lost["entry"])
        starts = Grid.at(just_before(grid.centres), lost[self._live])
        return self._curves("censoring curve", learner, lost, starts)

    def _curves(self, role: str, learner: Any, y: Array, grid: Grid, causes: int = 1) -> FoldModels:
        family, fitting = curve_family(grid, np.arange(causes)), self._fitting
        spec = EnsembleSpec.of("fast" if learner is None else learner, family)
        # The estimate's bias is the product of the curves' errors, so a share of many rows will do.
        most = max(fitting.enough, len(y) // 5)
        weight = thinned(y["event"], fitting.data.weight, most, fitting.seed)
        return FoldModels(role, fitting, spec, Regressand(family, y, weight))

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

    def marginal(self, k: int) -> tuple[Array, Array]:
        """The chances of no event of interest and of no censoring, in split ``k``'s training."""
        rows = self._fitting.splits[k][0]
        y, weight = self._y[rows], self._fitting.data.weight[rows]
        y["entry"] = -np.inf  # They only weight the times, and one early event must not sink them.
        (curves,), (followed,) = marginal_curves(y, weight, self.grid, self._causes)
        return curves[: len(self.grid)], followed

    def complete(self, k: int, rows: Array) -> Completed:
        """By the curves of split ``k``."""
        y, times = self._y[rows], len(self.grid)
        curves, followed = np.ones((1, self._causes * times)), np.ones((1, times))
        if self._models:
            curves, followed = (after_entry(m.predict(k, rows), y, self.grid) for m in self._models)
            self._count_bounded(k, rows, followed[:, -1] < self._least)
        values = pseudo_outcomes(y, self.grid, curves, np.maximum(followed, self._least))
        return Completed(values[:, :times])

    def _count_bounded(self, k: int, rows: Array, is_bounded: Array) -> None:
        held_out = np.isin(rows, self._fitting.splits[k][1])
        self._bounded[rows[held_out]] = is_bounded[held_out]

    @cached_property
    def out_of_fold(self) -> Completed:
        """Each validated row's, by the curves that never saw it."""
        parts: dict[str, Array] = {}
        for k, (_, test) in enumerate(self._fitting.splits):
            for name, own in self.complete(k, test)._asdict().items():
                if own is not None:
                    parts.setdefault(name, np.zeros((len(self._y), *own.shape[1:])))[test] = own
        return Completed(**parts)

    def report(self) -> tuple[list[str], list[str]]:
        """Notes on the horizon, and warnings if the scored rows hardly reach it."""
        y, horizon = self._y[self._live], self.horizon
        time, at_risk = y["time"], int(is_at_risk(y, horizon).sum())
        _, cases, others = np.bincount(y["event"][time <= horizon].astype(np.intp), minlength=3)
        warnings: list[str] = []
        notes = [
            f"At the horizon {horizon:g}, {at_risk:,} of {len(time):,} rows are still at risk "
            f"and {cases:,} have had the event."
        ]
        if self._causes > 1:
            cause = label_of(np.asarray(self._fitting.data.outcome.family.labels)[0])
            notes.append(
                f"The event is cause {cause}. Everyone without it by {horizon:g} is a non-case and "
                f"loses no time to it, including the {others:,} who had another cause first."
            )
        if bounded := int(self._bounded.sum()):
            fact = (
                f"The probability of {self._floored} {horizon:g} is below {self._least:.2g} "
                f"in {bounded:,} rows, and was raised to that."
            )
            if bounded > 0.02 * len(time):
                warnings.append(
                    f"{fact} Their outcomes rest on the event curve alone; {self._remedy}."
                )
            else:
                notes.append(fact)
        if at_risk < _FEW_AT_RISK:
            warnings.append(
                f"Only {at_risk} rows are still at risk at {horizon:g}, so intervals may be "
                "too narrow. Use an earlier horizon."
            )
        return notes, warnings

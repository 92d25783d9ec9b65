"""Pseudo-outcomes and weights for the population from which delayed entry has removed some people.

Whoever has an event before they could enter is never seen. docs/methods.md has the formulas.
"""

from typing import Any

import numpy as np
import pandas as pd

from superlearner.crossfit.nuisance import FoldModels
from superlearner.data.arrays import Array, listed
from superlearner.data.curves import by_cause, entry_intervals, event_free, hazards, preceding
from superlearner.data.follow_up import follow_up, just_before
from superlearner.data.grid import Grid
from superlearner.data.late_entry import ENOUGH, MOST_UNSEEN, unseen_start
from superlearner.data.pseudo_outcomes import pseudo_outcomes
from superlearner.data.record import Data
from superlearner.targets.nuisance_curves import Completed, NuisanceCurves

_LATER_TIMES = 12
_GIVES_ENTRY = 0.95  # A rank correlation.


class UntruncatedCurves(NuisanceCurves):
    """It also models entry. The curves run on to the last entry, which late rows had to reach."""

    _floored = "being under observation at some time up to"
    _remedy = "use a later landmark or an earlier horizon"

    def _fit(self, event_learner: Any, censoring_learner: Any) -> list[FoldModels]:
        y, live = self._y, self._live
        self._whole = grid = _until_last_entry(self.grid, y[live])
        models = [self._curves("event curve", event_learner, _on(grid, y), grid, self._causes)]
        # Entry is timed by its interval. Nothing hides it, so this is a plain distribution.
        missed = entry_intervals(y, grid)
        entries = follow_up(1.0 + missed, missed < len(grid), np.full(len(y), -np.inf))
        counts = Grid.at(1.0 + np.arange(len(grid)), entries[live])
        models.append(self._curves("entry curve", censoring_learner, entries, counts))
        if self._has_censoring(grid):
            models.append(self._censoring_curves(censoring_learner, grid))
        return models

    def complete(self, k: int, rows: Array) -> Completed:
        y, grid, least, times = self._y[rows], self._whole, self._least, len(self.grid)
        outputs, waiting, *rest = (one.predict(k, rows) for one in self._models)
        curves, uncensored = by_cause(outputs, grid), rest[0] if rest else np.ones_like(waiting)
        survival, ones = event_free(curves), np.ones((len(y), 1))

        # Whoever enters after some intervals stands for all like them who might have.
        reached = np.hstack([ones, survival])
        stands_for = 1 / np.maximum(reached, least)
        entering = np.hstack([preceding(waiting) - waiting, waiting[:, -1:]]) * stands_for
        factor = entering.sum(axis=1)
        followed = _under_observation(entering[:, :-1], uncensored)
        self._count_bounded(k, rows, _is_scarce(followed[:, :times], survival, least))
        followed = np.maximum(followed, least)

        at_risk, failed = grid.locate(y)
        residuals = failed - at_risk * hazards(curves).sum(axis=1)
        # An interval's hazard bears on the factor through those who enter after it, unless bounded.
        unbounded = entering * (reached > least)
        from_later = unbounded.sum(axis=1, keepdims=True) - unbounded.cumsum(axis=1)[:, :-1]
        influence = stands_for[np.arange(len(y)), entry_intervals(y, grid)] - factor
        influence += np.vecdot(residuals, from_later / (followed * np.maximum(survival, least)))
        early = curves[:, :, :times].reshape(len(y), -1)
        values = pseudo_outcomes(y, self.grid, early, followed[:, :times])[:, :times]
        return Completed(values, factor, influence / factor, early[:, :times])

    def report(self) -> tuple[list[str], list[str]]:
        notes, warnings = super().report()
        weight, factor = self._fitting.data.weight, self.out_of_fold.factor
        assert factor is not None
        lost = 1 - weight @ (factor > 0) / (weight @ factor)
        notes.append(
            f"{np.sum(self._y['entry'][self._live] > 0):,} rows entered late. Results are for the "
            f"population before that, of which about {lost:.0%} had an event too early to enter. "
            "Entry is taken to be unrelated to the event, given the features."
        )
        return notes, warnings


def _until_last_entry(grid: Grid, y: Array) -> Grid:
    events = y["time"][(y["event"] > 0) & (y["time"] > grid.times[-1])]
    if not len(events := events[events <= y["entry"].max()]):
        return grid
    later = np.quantile(events, np.linspace(0, 1, _LATER_TIMES + 1)[1:], method="higher")
    return Grid.at(np.union1d(grid.times, later), y)


def _on(grid: Grid, y: Array) -> Array:
    """Events at their intervals' centres. One among the first few rows then cannot sink a curve."""
    place = np.searchsorted(grid.times, y["time"])
    is_moved = (y["event"] > 0) & (place < len(grid))
    time = np.where(is_moved, grid.centres[np.minimum(place, len(grid) - 1)], y["time"])
    return follow_up(time, y["event"], np.minimum(y["entry"], just_before(time)))


def _under_observation(entering: Array, uncensored: Array) -> Array:
    """The chance of being at risk in each interval, over that of surviving until then."""
    staying = np.minimum(uncensored / np.maximum(preceding(uncensored), 1e-300), 1)
    followed, present = np.empty_like(entering), np.zeros(len(entering))
    for j in range(entering.shape[1]):
        present = followed[:, j] = (present + entering[:, j]) * staying[:, j]
    return followed


def _is_scarce(followed: Array, survival: Array, least: float) -> Array:
    """Whether a tenth or more of a row's risk falls where such rows are hardly ever seen."""
    falls = (preceding(survival) - survival)[:, : followed.shape[1]]
    return np.vecdot(falls, followed < least) > MOST_UNSEEN * falls.sum(axis=1)


def require_identified(data: Data, horizon: float, landmark: float | None) -> None:
    """Refuse data in which too few are under observation early on, or in which X gives entry."""
    rows = np.flatnonzero(data.weight)
    y = data.outcome.values[rows]
    if unseen := unseen_start(y, horizon, landmark or 0.0):
        later = " and a later horizon" if float(unseen.usable) >= horizon else ""
        raise ValueError(
            f"{unseen.fact} It can from {unseen.usable}: pass landmark={unseen.usable}{later}, for "
            "those who reach that time without an event."
        )
    late = rows[y["entry"] > 0]
    late = late[:: 1 + len(late) // 500]
    features = pd.DataFrame(data.table.dense(late, data.table.all_columns))
    features = features.loc[:, (features.nunique() > 2) & (features.count() >= ENOUGH)]
    entry = pd.Series(data.outcome.values["entry"][late])
    if entry.nunique() > 2 and features.size:
        found = features.columns[features.corrwith(entry, method="spearman").abs() > _GIVES_ENTRY]
        if len(found):
            raise ValueError(
                f"{listed(data.table.schema.names[place] for place in found)} gives the time of "
                "entry, so nobody with a late value of it is ever seen early. Leave it out of the "
                "features, or measure time from entry."
            )

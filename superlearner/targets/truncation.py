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
from superlearner.data.pseudo_outcomes import pseudo_outcomes
from superlearner.data.record import Data
from superlearner.targets.nuisance_curves import Completed, NuisanceCurves

_LATER_TIMES = 12
_FEW, _ENOUGH = 5, 20  # Rows at risk.
_MOST_UNSEEN = 0.1  # Of the time until the horizon.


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
        if self._is_censored(grid):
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
        factor = entering.sum(axis=1, keepdims=True)
        followed = _under_observation(entering[:, :-1], uncensored)
        self._count_bounded(k, rows, _is_scarce(followed[:, :times], survival, least))
        followed = np.maximum(followed, least)

        at_risk, failed = grid.locate(y)
        surprise = failed - at_risk * hazards(curves).sum(axis=1)
        later = (entering * (reached > least))[:, :0:-1].cumsum(axis=1)[:, ::-1]
        own = np.take_along_axis(stands_for, entry_intervals(y, grid)[:, None], axis=1)
        own += np.vecdot(surprise, later / (followed * np.maximum(survival, least)))[:, None]
        early = curves[:, :, :times].reshape(len(y), -1)
        values = pseudo_outcomes(y, self.grid, early, followed[:, :times])[:, :times]
        return Completed(values, factor[:, 0], (own / factor)[:, 0] - 1, early[:, :times])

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
    return np.vecdot(falls, followed < least) > _MOST_UNSEEN * falls.sum(axis=1)


def require_identified(data: Data, horizon: float, landmark: float | None) -> None:
    """Refuse data in which too few are under observation early on, or in which X gives entry."""
    rows = np.flatnonzero(data.weight)
    y, origin = data.outcome.values[rows], landmark or 0.0
    entries, exits = np.sort(np.maximum(y["entry"], origin)), np.sort(y["time"])
    at_risk = np.arange(1, len(y) + 1) - np.searchsorted(exits, entries)  # After each entry.
    enough = min(_ENOUGH, at_risk.max())
    # Entries that are too late to fill the risk set again only carry their weight.
    is_filled = np.minimum.accumulate(np.where(at_risk >= enough, entries, np.inf)[::-1])[::-1]
    thin = np.flatnonzero((at_risk <= _FEW) & (is_filled <= max(horizon, is_filled[0])))
    start, filled = entries[thin[-1]], is_filled[thin[-1]]
    has_gap = entries[0] - origin > is_filled[0] - entries[0]
    if has_gap or start - origin > _MOST_UNSEEN * (horizon - origin):
        usable = np.format_float_positional(_rounded_up(filled), trim="-")
        later = " and a later horizon" if filled >= horizon else ""
        raise ValueError(
            f"With delayed entry, {'nobody is' if has_gap else 'too few are'} under observation "
            f"until time {entries[0] if has_gap else start:g}, so the risk since {origin:g} cannot "
            f"be identified. It can from {usable}: pass landmark={usable}{later}, for those who "
            "reach that time without an event."
        )
    _refuse_entry_as_feature(data, rows[y["entry"] > 0])


def _rounded_up(time: float) -> float:
    unit = 10.0 ** (np.floor(np.log10(time)) - 2)
    return float(f"{np.ceil(time / unit - 1e-9) * unit:.3g}")


def _refuse_entry_as_feature(data: Data, late: Array) -> None:
    late = late[:: 1 + len(late) // 500]
    ranks = pd.DataFrame(data.table.dense(late, data.table.all_columns)).rank(na_option="bottom")
    entry = pd.Series(data.outcome.values["entry"][late]).rank()
    if entry.nunique() >= _ENOUGH:
        ranks = ranks.loc[:, ranks.nunique() > 1]
        if len(found := ranks.columns[ranks.corrwith(entry).abs() > 0.99]):
            raise ValueError(
                f"{listed(data.table.schema.names[place] for place in found)} gives the time of "
                "entry, so nobody with a late value of it is ever seen early. Leave it out of the "
                "features, or measure time from entry."
            )

"""Curves on a grid: Kaplan-Meier's and Aalen-Johansen's, and the way between hazards and curves.

A row holds one minus each cause's cumulative incidence in turn. With one cause, that is survival.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from superlearner.data.arrays import Array
from superlearner.data.follow_up import has_delayed_entry, just_before, of_cause, reverse
from superlearner.data.grid import Grid

_SURE = 1 - 1e-12  # The largest hazard: a curve of zero could not be conditioned on.
_TOLERANCE = 0.0125  # Of the whole fall in survival: how far a line may stray from the steps.


class RiskSets:
    """Who is at risk at each event time, for sums over them in linear time."""

    def __init__(self, y: Array, weight: Array) -> None:
        time, event, entry = y["time"], y["event"], y["entry"]
        self.weight, self.events = weight, weight * (event > 0)
        self.times = np.unique(time[self.events > 0])
        self._first, self._last = (np.searchsorted(self.times, t, "right") for t in (entry, time))
        rows, size = np.arange(len(y)), len(self.times) + 1
        self._changes = sparse.csr_array(
            (np.r_[weight, -weight], (np.r_[self._last, self._first], np.r_[rows, rows])),
            shape=(size, len(y)),
        )
        self.deaths = self._failing(1.0)

    def _failing(self, values: Array | float) -> Array:
        return np.bincount(self._last, self.events * values, len(self.times) + 1)[1:]

    def total(self, values: Array) -> Array:
        """The weighted sum of the rows' values over each risk set."""
        return (self._changes @ values)[:0:-1].cumsum(axis=0)[::-1]

    def expected(self, risk: Array) -> tuple[Array, Array]:
        """Each row's weighted expected events under relative ``risk``, and the sets' totals."""
        totals = np.maximum(self.total(risk), self._failing(risk))
        cumulative = np.r_[0, (self.deaths / totals).cumsum()]
        return self.weight * risk * (cumulative[self._last] - cumulative[self._first]), totals

    def baseline(self, risk: Array, times: Array) -> Array:
        """Minus the log survival at ``times`` for a relative risk of one (Kalbfleisch-Prentice).

        Unlike Breslow's estimate it stays calibrated under heavy ties, and with equal risks it is
        Kaplan-Meier.
        """
        totals, failing = self.expected(risk)[1], self._failing(risk)
        # This is exact if a time's events have equal risks; the iteration mends the rest.
        jumps = -np.log1p(-np.minimum(failing / totals, _SURE)) * self.deaths / failing
        for _ in range(50):
            own = np.r_[1.0, jumps][self._last] * risk
            ratio = self._failing(risk / -np.expm1(-own)) / totals
            jumps *= ratio
            if np.abs(ratio - 1).max(initial=0) < 1e-9:
                break
        return np.r_[0, jumps.cumsum()][np.searchsorted(self.times, times, "right")]


def kaplan_meier(y: Array, weight: Array, times: Array) -> Array:
    return np.exp(-RiskSets(y, weight).baseline(np.ones(len(y)), times))


def by_cause(curves: Array, grid: Grid) -> Array:
    """Of shape (..., causes, times), from (..., causes * times)."""
    return curves.reshape(*curves.shape[:-1], -1, len(grid))


def event_free(curves: Array) -> Array:
    """Survival, from curves of shape (..., causes, times)."""
    causes = curves.shape[-2]
    return curves[..., 0, :] if causes == 1 else np.maximum(curves.sum(axis=-2) - (causes - 1), 0)


def preceding(values: Array, first: float = 1.0) -> Array:
    """Each interval's value at its start, from those at the ends."""
    return np.concatenate([np.full((*values.shape[:-1], 1), first), values[..., :-1]], axis=-1)


def hazards(curves: Array) -> Array:
    """The chance of each cause in each interval, given its start, from (..., causes, times)."""
    before = preceding(curves)
    falls = np.maximum(before - curves, 0)
    at_start = np.maximum(event_free(before), falls.sum(axis=-2))
    return falls / np.maximum(at_start, 1e-300)[..., None, :]


def from_cause_specific(curves: Sequence[Array], grid: Grid) -> Array:
    """Aalen and Johansen's product, from each cause's curve with the others as censoring."""
    own = hazards(np.stack(np.broadcast_arrays(*curves), axis=-2)[..., None, :])[..., 0, :]
    # Events at one time exclude each other. Those spread over an interval each meet fewer rows.
    is_spread = grid.spread > 0
    total = np.where(is_spread, 1 - (1 - own).prod(axis=-2), np.minimum(own.sum(axis=-2), 1))
    rates = own / (1 - own * (is_spread / 2))
    falls = preceding(np.cumprod(1 - total, axis=-1)) * total
    rates *= (falls / np.maximum(rates.sum(axis=-2), 1e-300))[..., None, :]
    return np.maximum(1 - rates.cumsum(axis=-1), 0).reshape(*own.shape[:-2], -1)


def aalen_johansen(y: Array, weight: Array, grid: Grid, causes: int) -> Array:
    own = [kaplan_meier(of_cause(y, 1 + k), weight, grid.times) for k in range(causes)]
    return own[0] if causes == 1 else from_cause_specific(own, grid)


def marginal_curves(y: Array, weight: Array, grid: Grid, causes: int = 1) -> tuple[Array, Array]:
    """The curves without features, and the probability of being uncensored, each as one row."""
    followed = kaplan_meier(reverse(y), weight, just_before(grid.centres))
    return aalen_johansen(y, weight, grid, causes)[None], followed[None]


def curve_grid(y: Array, weight: Array) -> Grid:
    """Quantiles of the times, and more wherever a line between two would miss the curves' steps."""
    grid, failed = Grid.of(y), y["event"] > 0
    times, causes = np.unique(y["time"][failed]), np.unique(y["event"][failed])
    if not grid.spread.any():
        return grid
    every = Grid.at(times, y)
    steps = by_cause(aalen_johansen(y, weight, every, int(causes[-1])), every)
    steps = np.vstack([steps, event_free(steps)])
    shortly_before = times - np.diff(times, prepend=0) / 100
    # No curve may fall before its first event.
    cuts = np.searchsorted(times, [y["time"][y["event"] == code].min() for code in causes])
    while len(cuts):
        # With a cut just before it too, an event time is an interval to itself, and so a step.
        grid = Grid.at(np.union1d(grid.times, times[np.r_[cuts, np.maximum(cuts - 1, 0)]]), y)
        held = every.interpolate(steps, grid.times)
        at, before = (grid.interpolate(held, own) for own in (times, shortly_before))
        errors = np.maximum(abs(at - steps), abs(before - preceding(steps))).max(axis=0)
        cuts = _worst(errors, np.searchsorted(grid.times, times), 1 - steps[-1, -1])
        cuts = cuts[~np.isin(times[[cuts, np.maximum(cuts - 1, 0)]], grid.times).all(axis=0)]
    return grid


def _worst(errors: Array, intervals: Array, fall: float) -> Array:
    """The position of each interval's largest error, if that is too large."""
    wrong = np.flatnonzero(errors > _TOLERANCE * fall)
    wrong = wrong[np.argsort(-errors[wrong], kind="stable")]
    return wrong[np.unique(intervals[wrong], return_index=True)[1]]


def given_start(curves: Array, start: Array) -> Array:
    """Curves of shape (..., causes, times), given no event until they had the values ``start``."""
    if curves.shape[-2] == 1:
        return np.minimum((curves + 1e-300) / (start + 1e-300), 1)
    falls = np.maximum(start - curves, 0)
    reached = np.maximum(
        event_free(start), falls.sum(axis=-2).max(axis=-1, keepdims=True, initial=0)
    )
    return 1 - falls / np.maximum(reached, 1e-300)[..., None, :]


def entry_intervals(y: Array, grid: Grid) -> Array:
    """How many intervals each row missed before it entered."""
    return np.searchsorted(grid.centres, y["entry"], "right")


def after_entry(curves: Array, y: Array, grid: Grid) -> Array:
    """Curves of shape (rows, ..., outputs), given that each row lasted until its entry."""
    if not has_delayed_entry(y):
        return curves
    curves = by_cause(curves, grid)
    waiting = np.arange(len(grid)) < entry_intervals(y, grid)[:, None]
    waiting = waiting.reshape(len(y), *[1] * (curves.ndim - 2), -1)
    curves = given_start(curves, np.where(waiting, curves, 1).min(axis=-1, keepdims=True))
    return curves.reshape(*curves.shape[:-2], -1)

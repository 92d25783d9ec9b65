"""Survival curves on a grid: Kaplan-Meier, and doubly robust pseudo-outcomes."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from superlearner.data.arrays import Array
from superlearner.data.censoring import just_before, reverse
from superlearner.data.grid import Grid

_SURE = 1 - 1e-12  # The largest hazard: a curve of zero could not be conditioned on.


class RiskSets:
    """Who is at risk at each event time, for sums over them in linear time."""

    def __init__(self, y: Array, weight: Array) -> None:
        time, event, entry = y["time"], y["event"], y["entry"]
        self.weight, self.events = weight, weight * event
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


def marginal_curves(y: Array, weight: Array, grid: Grid) -> tuple[Array, Array]:
    """Kaplan-Meier survival, and the probability of being uncensored, each as a single row."""
    followed = kaplan_meier(reverse(y), weight, just_before(grid.centres))
    return kaplan_meier(y, weight, grid.times)[None], followed[None]


def after_entry(curves: Array, y: Array, grid: Grid) -> Array:
    """Curves of shape (rows, ..., times), given that each row lasted until its entry."""
    if not (y["entry"] > 0).any():
        return curves
    waiting = y["entry"][:, None] >= grid.centres
    waiting = waiting.reshape(len(y), *[1] * (curves.ndim - 2), -1)
    start = np.where(waiting, curves, 1).min(axis=-1, keepdims=True)
    return np.minimum((curves + 1e-300) / (start + 1e-300), 1)


def pseudo_outcomes(y: Array, grid: Grid, survival: Array, followed: Array) -> Array:
    """Each row's doubly robust pseudo-outcome for ``1(T > t)`` at the grid's times.

    This is the survival curve plus its influence value. Its mean given the features is the true
    curve if either ``survival`` or ``followed``, the probability of being uncensored in each
    interval, is right. Without censoring it is the indicator itself.
    """
    return pseudo_outcome_function(y, grid, followed)(survival)


def pseudo_outcome_function(y: Array, grid: Grid, followed: Array) -> Callable[[Array], Array]:
    """:func:`pseudo_outcomes` as a function of ``survival``, for trying several."""
    at_risk, failed = (np.divide(part.T, followed.T, order="C") for part in grid.locate(y))

    def complete(survival: Array) -> Array:
        # A recursion on hazards, so that nothing is divided by a small survival probability.
        lasting = survival.T.copy()
        lasting[1:] /= np.maximum(lasting[:-1], 1e-300)
        np.minimum(lasting, 1, out=lasting)
        values = (1 - lasting) * at_risk - failed
        values[0] += lasting[0]
        for j in range(1, len(grid)):
            values[j] += lasting[j] * values[j - 1]
        return values.T

    return complete

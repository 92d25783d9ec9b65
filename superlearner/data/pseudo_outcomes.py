"""Doubly robust pseudo-outcomes: what stands in for the events that censoring hides."""

from collections.abc import Callable

import numpy as np

from superlearner.data.arrays import Array
from superlearner.data.curves import by_cause, hazards
from superlearner.data.grid import Grid


def pseudo_outcomes(y: Array, grid: Grid, curves: Array, followed: Array) -> Array:
    """For each row, cause and time of the grid, the pseudo-outcome of not having had that cause.

    This is the curve plus its influence value. Its mean given the features is the true curve if
    either ``curves`` or ``followed``, the probability of being uncensored in each interval, is
    right. Without censoring it is the indicator itself.
    """
    return pseudo_outcome_function(y, grid, followed)(curves)


def pseudo_outcome_function(y: Array, grid: Grid, followed: Array) -> Callable[[Array], Array]:
    """:func:`pseudo_outcomes` as a function of the ``curves``, for trying several."""
    at_risk, failed = (np.divide(part.T, followed.T, order="C") for part in grid.locate(y))

    def complete(curves: Array) -> Array:
        # A recursion on hazards, so that nothing is divided by a small survival probability.
        chances = np.ascontiguousarray(hazards(by_cause(curves, grid)).T)
        causes = chances.shape[1]
        is_own = y["event"] == np.arange(1, causes + 1)[:, None]
        values = np.empty((causes, len(grid), len(y)))
        before, free = np.ones((causes, len(y))), np.ones(len(y))
        for j in range(len(grid)):
            falls = chances[j] * (free - at_risk[j]) + failed[j] * is_own
            before = values[:, j] = before - falls
            free = free - falls.sum(axis=0)
        return values.reshape(-1, len(y)).T

    return complete

"""Measures of a censored outcome over all of follow-up to a horizon.

They score against doubly robust pseudo-outcomes, which makes them one-step estimates.
"""

from dataclasses import dataclass

import numpy as np

from superlearner.data.arrays import Array
from superlearner.data.censoring import curve_family
from superlearner.data.grid import Grid
from superlearner.data.outcome import CONTINUOUS, Family
from superlearner.measures.base import AtHorizon, Sample
from superlearner.measures.estimate import Estimate
from superlearner.measures.losses import Loss
from superlearner.measures.ranking import concordance, lost_area

_LEAST_SURVIVAL = 0.02


class _UpToHorizon(AtHorizon):
    outcomes = ("censored",)
    target = "restricted time"
    default_quantile = 0.9

    def summary(self, curves: Array, grid: Grid) -> Array:
        return grid.restricted_moment(curves)

    def outcome(self, curves: Array, grid: Grid) -> tuple[Array, Family]:
        return curves, curve_family(grid)


def _grid(sample: Sample) -> Grid:
    assert sample.family.grid is not None
    return sample.family.grid


@dataclass(frozen=True)
class RestrictedMSE(_UpToHorizon, Loss):
    """Minus the mean squared error of the restricted survival time, ``min(T, horizon)``.

    Parameters
    ----------
    horizon : float or list of floats, optional
        By default the 90th percentile of the event times.
    """

    title = "negative restricted-time MSE"

    def outcome(self, curves: Array, grid: Grid) -> tuple[Array, Family]:
        mean = grid.restricted_moment(curves)
        return np.column_stack([mean, grid.restricted_moment(curves, 2) - mean**2]), CONTINUOUS

    def constant(self, sample: Sample) -> Array:
        return sample.centre[0]

    def _losses(self, sample: Sample, prediction: Array) -> Array:
        mean, variance = sample.y.T
        return (mean - prediction) ** 2 + variance


@dataclass(frozen=True)
class CIndex(_UpToHorizon):
    """The probability that the earlier of two events, if by the ``horizon``, scores higher.

    Tied scores count half, and tied times are not compared.

    Parameters
    ----------
    horizon : float or list of floats, optional
        By default the 90th percentile of the event times.
    """

    title = "C-index"
    bounds = (0.0, 1.0)
    most_importance = 0.5
    needs_only_ranks = True
    target = "log-rank time"
    sign = -1.0

    def regressed(self, curves: Array, grid: Grid, marginal: tuple[Array, Array]) -> Array:
        """The restricted time, on a clock that makes its residuals the log-rank test's.

        Any clock ranks alike under proportional hazards, but this one wastes no events.
        """
        survival, followed = marginal
        leaving = -np.diff(survival * followed, append=0)
        pace = np.maximum(leaving, 0) / np.maximum(survival, _LEAST_SURVIVAL)
        return curves @ pace * (grid.times[-1] / pace.sum())

    def constant(self, sample: Sample) -> Array:
        return np.zeros(())

    def _pairs(self, sample: Sample) -> tuple[Array, Array]:
        """Each row's probability of an event in each interval, and of outlasting such an event."""
        events = -np.diff(sample.y, axis=1, prepend=1)
        return events, sample.y + events * (_grid(sample).spread / 2)

    def evaluate(self, sample: Sample, prediction: Array) -> Estimate:
        return concordance(sample, prediction, *self._pairs(sample))

    def regret(self, sample: Sample, mean: Array, prediction: Array) -> float:
        """Approximately that of the AUC, with the share of the time that is lost as the risk."""
        return lost_area(sample, 1 + mean / _grid(sample).times[-1], prediction)

    def least_se(self, sample: Sample) -> float:
        """As for the AUC: twice the variance of a random ranking."""
        cases, controls = (part * sample.weight[:, None] for part in self._pairs(sample))
        early, late = cases.sum(axis=0), controls.sum(axis=0)
        return float(np.linalg.norm(cases @ late - controls @ early) / abs(early @ late) / 6**0.5)


@dataclass(frozen=True)
class IntegratedBrier(_UpToHorizon, Loss):
    """Minus the Brier score of whole curves, averaged over time up to the ``horizon``.

    It compares models in ``benchmark``; importance is for one prediction a row.

    Parameters
    ----------
    horizon : float or list of floats, optional
        By default the 90th percentile of the event times.
    """

    title = "negative integrated Brier score"
    target = "curve"

    def summary(self, curves: Array, grid: Grid) -> Array:
        return curves

    def _losses(self, sample: Sample, prediction: Array) -> Array:
        grid, curves = _grid(sample), prediction.reshape(-1, sample.y.shape[1])
        widths = np.diff(np.r_[grid.centres, grid.times[-1]]) / (grid.times[-1] or 1)
        return (curves**2 + sample.y * (1 - 2 * curves)) @ widths

"""Whether predictions mean what they say: recalibration, a smooth curve, and their intervals."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.optimize import minimize
from scipy.special import expit, logit

from superlearner.data.arrays import Array, effective_size, random_stream
from superlearner.measures.estimate import Estimate
from superlearner.measures.intervals import bounded_interval, critical_value, inflation
from superlearner.measures.units import Units

_LEAST = 1e-6  # A risk, or a share of the mean count. Zero has no logarithm.
_KNOTS = {100: (0.1, 0.5, 0.9), 1000: (0.05, 0.35, 0.65, 0.95)}  # By the most events they suit.
_MANY_KNOTS = (0.05, 0.275, 0.5, 0.725, 0.95)
_RIDGE = 0.01  # Keeps the curve finite where nobody has the event.
_LARGEST = 30  # On the scale of the link. A coefficient that gets there has no finite value.
_POINTS, _DRAWS = 200, 4000
_UNKNOWN = (np.nan, np.nan, np.nan)

Interval = tuple[float, float, float]


class _Fit(NamedTuple):
    coefficients: Array
    covariance: Array


@dataclass(frozen=True)
class Calibration:
    """Predictions of one mean: of a ``kind`` that is "continuous", "count" or "binary".

    Every estimating equation is linear in ``y``, so pseudo-outcomes serve for censored data.
    Variances are sandwiches over the ``units``.
    """

    y: Array
    prediction: Array
    weight: Array
    units: Units
    kind: str

    def statistics(self, level: float) -> dict[str, Interval]:
        """Each one's estimate and limits; NaN where it is undefined, as a constant's slope is."""
        ones, link = np.ones((len(self.y), 1)), self._link(self.prediction)
        slope = None
        if np.ptp(link) > 1e-9 * np.abs(link).max():
            line = np.column_stack([link - link.mean(), ones])
            slope = self._fit(line, np.full(len(link), link.mean()))
        return {
            "observed_expected": self._ratio(level),
            "intercept": self._first(self._fit(ones, link), level, self._scale),
            "slope": self._first(slope, level, 1.0),
            "mean_error": self._mean_error(level),
        }

    def curve(self, predictions: Array, level: float) -> tuple[Array, Array, Array]:
        """The smoothed mean outcome at some predictions, and its pointwise limits."""
        link = self._link(predictions)
        if (fit := self._smooth) is None:
            return link * np.nan, link * np.nan, link * np.nan
        basis = self._basis(link)
        centre = link + basis @ fit.coefficients
        se = np.sqrt(np.maximum(np.vecdot(basis @ fit.covariance, basis), 0))
        reach = critical_value(level, self.units.df) * se
        fitted, low, high = (self._mean(centre + k * reach) * self._scale for k in (0, -1, 1))
        return fitted, low, high

    def quantiles(self, shares: Array | list[float] | tuple[float, ...]) -> Array:
        return np.quantile(self.prediction, shares, weights=self.weight, method="inverted_cdf")

    @cached_property
    def _scale(self) -> float:
        """Measurements are fitted in units of their own spread."""
        return float(self.y.std()) or 1.0 if self.kind == "continuous" else 1.0

    def _link(self, mean: Array) -> Array:
        if self.kind == "binary":
            return logit(np.clip(mean, _LEAST, 1 - _LEAST))
        if self.kind == "count":
            return np.log(np.maximum(mean, _LEAST * self.y.mean()))
        return mean / self._scale

    def _mean(self, link: Array) -> Array:
        if self.kind == "continuous":
            return link
        return expit(link) if self.kind == "binary" else np.exp(np.minimum(link, 200))

    def _variance(self, mean: Array) -> Array:
        if self.kind == "continuous":
            return np.ones(len(mean))
        return mean * (1 - mean) if self.kind == "binary" else mean

    def _losses(self, link: Array) -> Array:
        if self.kind == "continuous":
            return (link - self.y / self._scale) ** 2 / 2
        return (
            np.logaddexp(0, link) if self.kind == "binary" else self._mean(link)
        ) - self.y * link

    def _fit(self, X: Array, offset: Array, ridge: float = 0.0) -> _Fit | None:
        """A generalised linear model, or None if it has no finite solution."""
        mass, y = self.weight / self.weight.sum(), self.y / self._scale
        ridge /= effective_size(self.weight)

        def loss(beta: Array) -> tuple[float, Array]:
            link = offset + X @ beta
            gradient = X.T @ (mass * (self._mean(link) - y)) + ridge * beta
            return mass @ self._losses(link) + ridge * beta @ beta / 2, gradient

        def curvature(beta: Array) -> Array:
            variance = self._variance(self._mean(offset + X @ beta))
            return (X.T * (mass * variance)) @ X + ridge * np.eye(len(beta))

        settings = {"gtol": 1e-10, "maxiter": 60, "max_trust_radius": 1e12}
        found = minimize(
            loss, np.zeros(X.shape[1]), (), "trust-exact", True, curvature, options=settings
        )
        beta, mean = found.x, self._mean(offset + X @ found.x)
        is_separated = self.kind == "binary" and mass @ self._variance(mean) < 1e-7
        if self.kind != "continuous" and (is_separated or np.abs(beta).max() > _LARGEST):
            return None
        spread = X @ np.linalg.pinv(curvature(beta), hermitian=True)
        # A unit pulls the fit towards itself, which its leverage makes up for.
        leverage = self.units.totals(np.vecdot(spread, X) * mass * self._variance(mean))
        totals = (self.units.totals(one * mass * (y - mean)) for one in spread.T)
        shortfall = np.sqrt(np.maximum(1 - leverage, 0.1))
        terms = np.array([self.units.centred(own / shortfall) for own in totals])
        return _Fit(beta, terms @ terms.T)

    def _first(self, fit: _Fit | None, level: float, scale: float) -> Interval:
        if fit is None:
            return _UNKNOWN
        value, se = scale * fit.coefficients[0], scale * fit.covariance[0, 0] ** 0.5
        reach = critical_value(level, self.units.df) * se
        return value, value - reach, value + reach

    def _ratio(self, level: float) -> Interval:
        """It means nothing for an outcome that can be negative."""
        mass = self.weight / self.weight.sum()
        observed, expected = (
            Estimate(float(mass @ one), mass * (one - mass @ one))
            for one in (self.y, self.prediction)
        )
        is_signed = self.kind == "continuous" and self.y.min() < 0
        if is_signed or min(observed.value, expected.value) <= 0:
            return _UNKNOWN
        ratio = self.units.summed(observed / expected)
        reach = critical_value(level, self.units.df) * inflation(self.units.df) * ratio.se
        return ratio.value, *bounded_interval(ratio.value, reach, (0, np.inf))

    @cached_property
    def _knots(self) -> Array:
        events = effective_size(self.weight)
        if self.kind == "binary":
            share = np.average(self.y, weights=self.weight)
            events *= min(share, 1 - share)
        shares = next((own for most, own in _KNOTS.items() if events < most), _MANY_KNOTS)
        knots = np.unique(self._link(self.quantiles(shares)).round(6))
        ends = np.unique(self._link(self.quantiles([0, 1])).round(6))
        return knots if len(knots) > 1 else ends

    def _basis(self, link: Array) -> Array:
        """A natural cubic spline, which is straight beyond its outer knots."""
        knots = self._knots
        if len(knots) == 1:
            return np.ones((len(link), 1))
        spline = CubicSpline(knots, np.eye(len(knots)), bc_type="natural")
        inside = np.clip(link, knots[0], knots[-1])
        return spline(inside) + spline(inside, 1) * (link - inside)[:, None]

    @cached_property
    def _smooth(self) -> _Fit | None:
        link = self._link(self.prediction)
        return self._fit(self._basis(link), link, _RIDGE * (self.kind != "continuous"))

    def _mean_error(self, level: float) -> Interval:
        """Noise alone makes it positive, so no Wald interval would ever cover a true zero.

        It differs from the truth by no more than the curve's own mean error, whose quantile gives
        the lower limit. It falls short by no more than one normal error, which gives the upper.
        """
        if (fit := self._smooth) is None:
            return _UNKNOWN
        distances = np.abs(self.curve(self.prediction, level)[0] - self.prediction)
        mass = self.weight / self.weight.sum()
        value = float(mass @ distances)
        own = self.units.summed(Estimate(value, mass * (distances - value))).se
        link = self._link(self.quantiles((np.arange(_POINTS) + 0.5) / _POINTS))
        basis = self._basis(link)
        slopes = self._variance(self._mean(link + basis @ fit.coefficients)) * self._scale
        sizes, directions = np.linalg.eigh(fit.covariance)
        errors = (basis * slopes[:, None]) @ (directions * np.sqrt(np.maximum(sizes, 0)))
        draws = np.abs(errors @ random_stream(0).standard_normal((len(sizes), _DRAWS))).mean(axis=0)
        critical = critical_value(level, self.units.df)
        below = np.quantile(draws, (1 + level) / 2) * critical / critical_value(level, np.inf)
        above = critical * np.linalg.norm(errors, axis=1).mean()
        low, high = value - np.hypot(below, critical * own), value + np.hypot(above, critical * own)
        return value, max(float(low), 0.0), float(high)

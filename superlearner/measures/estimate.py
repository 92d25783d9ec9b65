"""A number with its first-order uncertainty."""

from dataclasses import dataclass, field, replace

import numpy as np

from superlearner.data.arrays import Array


def _nothing() -> Array:
    return np.zeros(1)


@dataclass(frozen=True)
class Estimate:
    """A value and each independent unit's contribution to its error.

    Sums, multiples and ratios of estimates are estimates, by the delta method.

    Attributes
    ----------
    value : float
    contributions : ndarray of shape (n_units,)
        Influence values divided by the sample size; zero for units that played no part.
    sampling : ndarray of shape (n_draws,)
        Contributions of sampled feature subsets, for Shapley values.
    """

    value: float
    contributions: Array = field(default_factory=_nothing)
    sampling: Array = field(default_factory=_nothing)

    __array_ufunc__ = None  # So that a NumPy scalar times an estimate is an estimate.

    @property
    def variance(self) -> float:
        return float(self.contributions @ self.contributions + self.sampling @ self.sampling)

    @property
    def se(self) -> float:
        return self.variance**0.5

    def by_unit(self, units: Array, count: int) -> Estimate:
        """Sum the contributions of rows within their ``count`` independent units."""
        return replace(self, contributions=np.bincount(units, self.contributions, count))

    def __add__(self, other: Estimate | float) -> Estimate:
        if not isinstance(other, Estimate):
            return replace(self, value=self.value + other)
        return Estimate(
            self.value + other.value,
            self.contributions + other.contributions,
            self.sampling + other.sampling,
        )

    def __mul__(self, factor: float) -> Estimate:
        return Estimate(
            float(self.value * factor), self.contributions * factor, self.sampling * factor
        )

    def __truediv__(self, other: Estimate | float) -> Estimate:
        if not isinstance(other, Estimate):
            return self * (1 / other)
        ratio = self.value / other.value
        return replace((self - other * ratio) / other.value, value=ratio)

    def __neg__(self) -> Estimate:
        return self * -1.0

    def __sub__(self, other: Estimate | float) -> Estimate:
        return self + -other

    def __rsub__(self, other: float) -> Estimate:
        return -self + other

    __radd__ = __add__
    __rmul__ = __mul__

"""Measures of how well the benefit of one treatment over another is predicted."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from superlearner.data.arrays import Array
from superlearner.data.inputs import Values
from superlearner.measures.base import Measure, Sample
from superlearner.measures.estimate import Estimate

_FLOOR = 0.2  # Of the standard error of the pseudo-outcomes' variance.


@dataclass(frozen=True, eq=False)
class UnderTreatment(Measure):
    """It scores predicted benefits against each row's doubly robust outcome under either arm."""

    treatment: Values
    propensity: Values | None = None

    aim: ClassVar[str]  # With the arms and the outcome's name, a sentence for the result.

    @property
    def settings(self) -> str:
        return ""

    def outcome(self, y: Array, treated: Array, means: Array, propensity: Array) -> Array:
        """Each row's doubly robust outcome under either treatment, of shape (n_samples, 2)."""
        received = np.column_stack([1 - treated, treated])
        probabilities = np.column_stack([1 - propensity, propensity])
        return means + received / probabilities * (y[:, None] - means)

    def constant(self, sample: Sample) -> Array:
        return sample.centre[1] - sample.centre[0]


@dataclass(frozen=True, eq=False)
class AverageValue(UnderTreatment):
    """The mean outcome if everyone were treated by the rule; larger outcomes must be better.

    The rule gives the later treatment, in sorted order, where its predicted benefit is positive.

    Parameters
    ----------
    treatment : column of X, or array-like of shape (n_samples,)
        Two values. A column that is named here is not a feature.
    propensity : float, column of X, or array-like of shape (n_samples,), optional
        The probability of the later treatment, if known. By default a Super Learner estimates it.
    """

    title = "average value"
    aim = "Rules choose between {0} and {1} to make {2} large."

    def row_scores(self, y: Array, prediction: Array) -> Array:
        untreated, treated = y.T
        return np.where(prediction > 0, treated, untreated)


@dataclass(frozen=True, eq=False)
class EffectVariance(UnderTreatment):
    """The variance of the conditional treatment effect that features explain.

    An importance is given as a share of the whole, if the effect clearly varies.

    Parameters
    ----------
    treatment, propensity
        As for :class:`AverageValue`.
    scaled : bool, default=True
        If false, importance is always the variance itself, in the outcome's units squared.

    References
    ----------
    Hines, Diaz-Ordaz and Vansteelandt (2022). Variable importance measures for heterogeneous
    causal effects. arXiv:2204.06030.
    """

    scaled: bool = True

    title = "variance of the treatment effect"
    aim = "The effect is the mean of {2} with {1} less that with {0}."

    def _errors(self, sample: Sample, prediction: Array) -> Array:
        return (sample.y[:, 1] - sample.y[:, 0] - prediction) ** 2

    def evaluate(self, sample: Sample, prediction: Array) -> Estimate:
        spread = self._errors(sample, self.constant(sample))
        return sample.mean(spread - self._errors(sample, prediction))

    def regret(self, sample: Sample, mean: Array, prediction: Array) -> float:
        return float(sample.mass @ (mean - prediction) ** 2)

    def least_se(self, sample: Sample) -> float:
        return _FLOOR * sample.mean(self._errors(sample, self.constant(sample))).se

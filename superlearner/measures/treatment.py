"""The value of a rule for choosing between two treatments."""

from dataclasses import dataclass

import numpy as np

from superlearner.data.arrays import Array
from superlearner.data.inputs import Values
from superlearner.measures.base import Measure, Sample


@dataclass(frozen=True, eq=False)
class AverageValue(Measure):
    """The mean outcome if everyone were treated by the rule; larger outcomes must be better.

    The rule gives the later treatment, in sorted order, where its predicted benefit is positive.

    Parameters
    ----------
    treatment : column of X, or array-like of shape (n_samples,)
        Two values. A column that is named here is not a feature.
    propensity : float, column of X, or array-like of shape (n_samples,), optional
        The probability of the later treatment, if known. By default a Super Learner estimates it.
    """

    treatment: Values
    propensity: Values | None = None

    title = "average value"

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

    def row_scores(self, y: Array, prediction: Array) -> Array:
        untreated, treated = y.T
        return np.where(prediction > 0, treated, untreated)

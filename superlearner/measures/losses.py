"""Measures built on squared error and on the likelihood."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import kl_div, rel_entr

from superlearner.data.arrays import Array
from superlearner.measures.base import AtHorizon, Measure, Sample
from superlearner.measures.estimate import Estimate

_LEAST_PROBABILITY = 1e-12


def squared_errors(sample: Sample, prediction: Array) -> Array:
    errors = (sample.y - prediction) ** 2
    if sample.family.kind == "binary":
        errors += sample.y * (1 - sample.y)  # Zero but for pseudo-outcomes: linear in them.
    return errors if errors.ndim == 1 else errors.sum(axis=1)


def log_losses(sample: Sample, prediction: Array) -> Array:
    y = sample.y
    if y.ndim == 2:
        return -np.log(np.maximum((y * prediction).sum(axis=1), _LEAST_PROBABILITY))
    return -np.log(np.maximum(np.where(y == 1, prediction, 1 - prediction), _LEAST_PROBABILITY))


class Loss(Measure):
    """Minus the mean loss."""

    bounds = (-np.inf, 0.0)

    def _losses(self, sample: Sample, prediction: Array) -> Array:
        return squared_errors(sample, prediction)

    def _featureless(self, sample: Sample) -> Estimate:
        return sample.pooled_mean(self._losses(sample, self.constant(sample)))

    def evaluate(self, sample: Sample, prediction: Array) -> Estimate:
        return -sample.mean(self._losses(sample, prediction))

    def regret(self, sample: Sample, mean: Array, prediction: Array) -> float:
        return float(np.sum(sample.mass @ self._divergences(sample, mean, prediction)))

    def _divergences(self, sample: Sample, mean: Array, prediction: Array) -> Array:
        return (mean - prediction) ** 2

    def least_se(self, sample: Sample) -> float:
        return 2 * self._featureless(sample).value / sample.size


class _Skill(Loss):
    """One minus the mean loss, relative to that of predicting the mean outcome."""

    bounds = (-np.inf, 1.0)
    most_importance = 1.0

    def evaluate(self, sample: Sample, prediction: Array) -> Estimate:
        return 1 + super().evaluate(sample, prediction) / self._featureless(sample)

    def regret(self, sample: Sample, mean: Array, prediction: Array) -> float:
        return super().regret(sample, mean, prediction) / self._featureless(sample).value

    def least_se(self, sample: Sample) -> float:
        return super().least_se(sample) / self._featureless(sample).value


class _Likelihood(Loss):
    outcomes: ClassVar[tuple[str, ...]] = ("binary", "multiclass")

    def _losses(self, sample: Sample, prediction: Array) -> Array:
        if sample.family.kind == "count":
            return self._divergences(sample, sample.y, prediction)
        return log_losses(sample, prediction)

    def _divergences(self, sample: Sample, mean: Array, prediction: Array) -> Array:
        if sample.family.kind == "count":  # Half the Poisson deviance.
            return kl_div(mean, np.maximum(prediction, _LEAST_PROBABILITY * sample.centre))
        if mean.ndim == 1:
            mean, prediction = (np.column_stack([1 - p, p]) for p in (mean, prediction))
        return rel_entr(mean, np.maximum(prediction, _LEAST_PROBABILITY))

    def least_se(self, sample: Sample) -> float:
        if sample.family.kind == "count":
            return super().least_se(sample)
        return (sample.family.n_classes - 1) ** 0.5 / sample.size


@dataclass(frozen=True)
class MSE(Loss):
    """Minus the mean squared error, ``-E[(Y - f)^2]``."""

    title = "negative MSE"


@dataclass(frozen=True)
class Brier(AtHorizon, Loss):
    """Minus the mean squared error of probabilities, summed over classes if there are many.

    Parameters
    ----------
    horizon : float or list of floats, optional
        For a censored outcome; by default the median of the event times.
    """

    title = "negative Brier score"
    outcomes = ("binary", "multiclass", "censored")
    most_importance = 1.0


@dataclass(frozen=True)
class R2(AtHorizon, _Skill):
    """The share of variance explained, ``1 - E[(Y - f)^2] / var(Y)``.

    Parameters
    ----------
    horizon : float or list of floats, optional
        For a censored outcome; by default the median of the event times.
    """

    title = "R²"
    outcomes = ("continuous", "count", "binary", "censored")


@dataclass(frozen=True)
class Anova(_Skill):
    """ANOVA importance, ``E[(f - f_reduced)^2] / var(Y)``. Debiased, it is the difference in R²."""

    title = "R² (ANOVA)"


@dataclass(frozen=True)
class LogLikelihood(_Likelihood):
    """The mean log-probability of the class that occurred."""

    title = "log-likelihood"


@dataclass(frozen=True)
class Deviance(_Skill, _Likelihood):
    """The share of deviance explained, ``1 - log-loss / entropy(Y)``; Poisson's for counts."""

    title = "deviance explained"
    outcomes = ("binary", "multiclass", "count")

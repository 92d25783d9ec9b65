"""The area under the curve of precision against recall."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import rankdata

from superlearner.data.arrays import Array
from superlearner.measures.base import AtHorizon, Sample
from superlearner.measures.estimate import Estimate


def _average_precision(sample: Sample, y: Array, score: Array) -> Estimate:
    """Folds are pooled by their own ranks: a mean over small folds would be biased upwards."""
    if len(sample.folds) > 1:
        score = score.astype(float)
        for rows in sample.folds:
            score[rows] = (rankdata(score[rows]) - 0.5) / len(rows)
    place, mass = np.unique(-score, return_inverse=True)[1], sample.weight / sample.weight.sum()
    events, flagged = np.bincount(place, mass * y), np.bincount(place, mass).cumsum()
    precision = events.cumsum() / flagged
    value = float(events @ precision / events.sum())
    # A row also counts in the precision at every event that it outranks.
    gained, diluted = ((events * part / flagged)[::-1].cumsum()[::-1] for part in (1, precision))
    influence = y * (precision + gained - value)[place] - diluted[place]
    return Estimate(value, mass * influence / events.sum())


@dataclass(frozen=True)
class AveragePrecision(AtHorizon):
    """The mean, over the events, of the PPV among the rows that score at least as high.

    Without features it is the share of events. For several classes, it is the mean of each class's
    against the rest.

    Parameters
    ----------
    horizon : float or list of floats, optional
        For a censored outcome; by default the median of the event times.
    """

    title = "average precision"
    outcomes = ("binary", "multiclass", "censored")
    bounds = (0.0, 1.0)
    most_importance = 1.0
    needs_only_ranks = True

    def evaluate(self, sample: Sample, prediction: Array) -> Estimate:
        return self._against(sample, sample.y, prediction)

    def _against(self, sample: Sample, y: Array, prediction: Array) -> Estimate:
        pairs = zip(np.atleast_2d(y.T), np.atleast_2d(prediction.T), strict=True)
        areas = [_average_precision(sample, *pair) for pair in pairs]
        return sum(areas[1:], areas[0]) / len(areas)

    def regret(self, sample: Sample, mean: Array, prediction: Array) -> float:
        risk = np.clip(mean, 1e-12, 1)
        best, own = (self._against(sample, risk, one).value for one in (risk, prediction))
        return max(best - own, 0.0)

    def least_se(self, sample: Sample) -> float:
        """As for the AUC: twice the variance of a random ranking."""
        shares = np.atleast_1d(sample.centre)
        return float((2 * shares @ (1 - shares) / sample.size) ** 0.5 / len(shares))

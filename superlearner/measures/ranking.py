"""Measures of how well predictions order pairs of rows."""

from dataclasses import dataclass

import numpy as np

from superlearner.data.arrays import Array
from superlearner.measures.base import AtHorizon, Sample
from superlearner.measures.estimate import Estimate


def concordance(sample: Sample, score: Array, case: Array, control: Array) -> Estimate:
    """The probability that a case outscores a control of the same fold, averaged over folds.

    ``case`` and ``control`` say how much each row is one; pairs are formed within each of their
    columns. Influence values are centred on the overall estimate: with few events, centring each
    fold on its own hides most of the variance.
    """
    case, control = case.reshape(len(score), -1), control.reshape(len(score), -1)
    right, pairs = np.zeros(len(score)), np.zeros(len(score))
    # Pseudo-outcomes can leave a fold almost no pairs, so their folds share a denominator.
    pooled = case.shape[1] > 1 or np.any(case * control)
    for rows, share in zip(sample.folds, sample.share, strict=True):
        rows = rows[np.argsort(score[rows])]
        weight = sample.weight[rows, None]
        cases, controls = case[rows] * weight, control[rows] * weight
        all_cases, all_controls = cases.sum(axis=0), controls.sum(axis=0)
        total = weight.sum() ** 2 if pooled else all_cases @ all_controls
        if total <= 0:
            continue
        bounds = np.flatnonzero(np.r_[True, score[rows][1:] != score[rows][:-1], True])
        beaten, above = _mass_below(controls, bounds), all_cases - _mass_below(cases, bounds)
        right[rows] = (np.vecdot(cases, beaten) + np.vecdot(controls, above)) * (share / total)
        pairs[rows] = (cases @ all_controls + controls @ all_cases) * (share / total)
    if pairs.sum() <= 0:
        raise ValueError("No fold holds both a case and a control to compare. Use fewer folds.")
    value = float(right.sum() / pairs.sum())
    return Estimate(value, (right - value * pairs) / (pairs.sum() / 2))


def lost_area(sample: Sample, risk: Array, score: Array) -> float:
    """The AUC that is lost by ranking on ``score``, when each row is a case with this ``risk``."""
    risk = np.clip(risk, 1e-12, 1 - 1e-12)
    best, own = (concordance(sample, one, risk, 1 - risk).value for one in (risk, score))
    return best - own


def _mass_below(mass: Array, bounds: Array) -> Array:
    """For rows in order, the mass below each, plus half of that within the same ``bounds``."""
    if len(bounds) > len(mass):
        return mass.cumsum(axis=0) - mass / 2
    tied = np.add.reduceat(mass, bounds[:-1])
    return np.repeat(tied.cumsum(axis=0) - tied / 2, np.diff(bounds), axis=0)


@dataclass(frozen=True)
class AUC(AtHorizon):
    """The area under the ROC curve, ``P(f(X1) > f(X0))``, with ties counting half.

    For several classes, the mean of each class's AUC against the rest. For a censored outcome,
    cases are those with the event by the ``horizon``.

    Parameters
    ----------
    horizon : float or list of floats, optional
        For a censored outcome; by default the median of the event times.
    """

    title = "AUC"
    outcomes = ("binary", "multiclass", "censored")
    bounds = (0.0, 1.0)
    most_importance = 0.5
    needs_only_ranks = True

    def evaluate(self, sample: Sample, prediction: Array) -> Estimate:
        classes, scores = np.atleast_2d(sample.y.T), np.atleast_2d(prediction.T)
        areas = [concordance(sample, f, y, 1 - y) for y, f in zip(classes, scores, strict=True)]
        return sum(areas[1:], areas[0]) / len(areas)

    def regret(self, sample: Sample, mean: Array, prediction: Array) -> float:
        risks, scores = np.atleast_2d(mean.T), np.atleast_2d(prediction.T)
        return float(
            np.mean([lost_area(sample, *pair) for pair in zip(risks, scores, strict=True)])
        )

    def least_se(self, sample: Sample) -> float:
        """Twice the variance of a random ranking's AUC, as cross-fitting doubles it."""
        classes = np.atleast_2d(sample.y.T)
        total = 0.0
        for mass in np.vstack([classes, 1 - classes]) * sample.weight:
            total += mass @ mass / mass.sum() ** 2
        return float((total / 6) ** 0.5 / len(classes))

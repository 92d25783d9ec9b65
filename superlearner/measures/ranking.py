"""Measures of how well predictions order pairs of rows."""

from dataclasses import dataclass

import numpy as np

from superlearner.core.arrays import Array
from superlearner.core.estimate import Estimate
from superlearner.measures.base import Measure, Sample


def mass_below(ranks: Array, mass: Array) -> Array:
    """For each row, the mass of the rows ranked below it, plus half of those tied with it."""
    by_rank = np.bincount(ranks, mass)
    return (by_rank.cumsum() - by_rank / 2)[ranks]


def concordance(sample: Sample, score: Array, case: Array, control: Array) -> Estimate:
    """The chance that a case outscores a control of the same fold, averaged over folds.

    Influence values are centred on the overall estimate: with few events, centring each fold on
    its own hides most of the variance.
    """
    right, pairs = np.zeros(len(score)), np.zeros(len(score))
    usable = 0.0
    for rows, share in zip(sample.folds, sample.share, strict=True):
        cases, controls = (sample.weight[rows] * part[rows] for part in (case, control))
        total = cases.sum() * controls.sum()
        if total <= 0:
            continue
        ranks = np.unique(score[rows], return_inverse=True)[1]
        above = cases.sum() - mass_below(ranks, cases)
        right[rows] = (cases * mass_below(ranks, controls) + controls * above) * (share / total)
        pairs[rows] = (cases * controls.sum() + controls * cases.sum()) * (share / total)
        usable += share
    if not usable:
        raise ValueError("No fold holds both a case and a control to compare. Use fewer folds.")
    value = float(right.sum() / pairs.sum())
    return Estimate(value, (right - value * pairs) / usable)


@dataclass(frozen=True)
class AUC(Measure):
    """The area under the ROC curve, ``P(f(X1) > f(X0))``, with ties counting half.

    For several classes, the mean of each class's AUC against the rest.
    """

    title = "AUC"
    outcomes = ("binary", "multiclass")
    bounds = (0.0, 1.0)

    def evaluate(self, sample: Sample, prediction: Array) -> Estimate:
        classes, scores = np.atleast_2d(sample.y.T), np.atleast_2d(prediction.T)
        areas = [concordance(sample, f, y, 1 - y) for y, f in zip(classes, scores, strict=True)]
        return sum(areas[1:], areas[0]) / len(areas)

    def least_se(self, sample: Sample) -> float:
        """Twice the variance of a random ranking's AUC, as cross-fitting doubles it."""
        classes = np.atleast_2d(sample.y.T)
        total = 0.0
        for mass in np.vstack([classes, 1 - classes]) * sample.weight:
            total += mass @ mass / mass.sum() ** 2
        return float((total / 6) ** 0.5 / len(classes))

"""Ensembles that are fitted without each fold, and kept so that they can predict any row."""

from dataclasses import dataclass

import numpy as np

from superlearner.crossfit.failures import report_failures, report_ignored_weights
from superlearner.crossfit.stacking import EnsembleSpec, Regressand, StackingProblem, out_of_fold
from superlearner.crossfit.tasks import Runtime
from superlearner.data.arrays import Array
from superlearner.data.folds import Splits
from superlearner.data.record import Data


@dataclass(frozen=True)
class CrossFitting:
    """The data and folds on which the models behind a debiased estimate are fitted.

    Survival curves learn from a sample of ``enough`` rows, or of a fifth if that is more.
    """

    data: Data
    splits: Splits
    seed: int
    runtime: Runtime
    enough: int = 15_000


class FoldModels:
    """An ensemble for each split, on all the features. Its warnings name it by its ``role``."""

    def __init__(
        self, role: str, fitting: CrossFitting, spec: EnsembleSpec, regressand: Regressand
    ) -> None:
        data = fitting.data
        sets = [data.table.all_columns]
        live = regressand.weight > 0
        splits = [
            (train[live[train]], test[live[test]] if live[test].any() else test)
            for train, test in fitting.splits
        ]
        if not all(len(train) for train, _ in splits):
            raise ValueError(f"A split of cv has no rows to train the {role}. Use other folds.")
        problem = StackingProblem(spec, regressand, splits, sets, fitting.seed, keep_models=True)
        try:
            ((*_, stacked),) = out_of_fold(data, [problem], fitting.runtime)
        except ValueError as error:
            raise ValueError(f"The {role} could not be fitted. {error}") from None
        pairs = zip(stacked.fits, stacked.weights, strict=True)
        self._table, self._ensembles = data.table, [spec.fitted(fit.models, w) for fit, w in pairs]
        self.learners = {role: list(spec.library)}
        messages = report_failures(stacked.failures)
        messages += report_ignored_weights(spec.library) if data.weighted else []
        self.learner_warnings = [f"In the {role}: {message}" for message in messages]

    def predict(self, k: int, rows: Array) -> Array:
        """What the ensemble of split ``k`` predicts, of shape (rows, outputs)."""
        return self._ensembles[k].predict(self._table, rows)


def least_probability(size: float) -> float:
    """The lower bound for estimated probabilities in a denominator. It vanishes with more rows."""
    return min(5 / (size**0.5 * np.log(max(size, 3))), 0.1)

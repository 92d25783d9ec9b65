"""Ensembles that are fitted without each fold, and kept so that they can predict any row."""

from dataclasses import dataclass

import numpy as np

from superlearner.core.arrays import Array
from superlearner.core.crossfit import Runtime
from superlearner.core.data import Data
from superlearner.core.failures import report_failures, report_ignored_weights
from superlearner.core.folds import Splits
from superlearner.core.stacking import Problem, Recipe, Target, out_of_fold


@dataclass(frozen=True)
class CrossFitting:
    """The data and folds on which the models behind a debiased estimate are fitted."""

    data: Data
    splits: Splits
    seed: int
    runtime: Runtime


class FoldModels:
    """One ensemble for each split, on all the features. ``troubles`` name it by its ``role``."""

    def __init__(self, role: str, fitting: CrossFitting, recipe: Recipe, target: Target) -> None:
        data = fitting.data
        sets = [data.table.all_columns]
        live = target.weight > 0
        splits = [
            (train[live[train]], test[live[test]] if live[test].any() else test)
            for train, test in fitting.splits
        ]
        if not all(len(train) for train, _ in splits):
            raise ValueError(f"A split of cv has no rows to train the {role}. Use other folds.")
        problem = Problem(recipe, target, splits, sets, fitting.seed, keep_models=True)
        try:
            ((*_, stacked),) = out_of_fold(data, [problem], fitting.runtime)
        except ValueError as error:
            raise ValueError(f"The {role} could not be fitted. {error}") from None
        self._table, self._recipe = data.table, recipe
        self._models, self._weights = [fit.models for fit in stacked.fits], stacked.weights
        messages = report_failures(stacked.failures)
        messages += report_ignored_weights(recipe.library) * data.weighted
        self.troubles = [f"In the {role}: {message}" for message in messages]

    def predict(self, k: int, rows: Array) -> Array:
        """What the ensemble of split ``k`` predicts, of shape (rows, outputs)."""
        return self._recipe.predict(self._models[k], self._weights[k], self._table, rows)


def least_chance(size: float) -> float:
    """The lower bound for estimated chances that are divided by. It vanishes with more rows."""
    return min(5 / (size**0.5 * np.log(max(size, 3))), 0.1)

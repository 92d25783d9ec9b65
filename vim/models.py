"""What a result shows of the ensembles behind it."""

from collections import defaultdict

import numpy as np
import pandas as pd

from superlearner.core.arrays import Array
from superlearner.core.stacking import Stacked
from superlearner.learners.libraries import candidate_names
from vim.passes import Pass
from vim.questions import Question
from vim.study import Draws, Study


class Models:
    """Every learner's failures, and the weights and predictions of labelled feature sets."""

    def __init__(self, study: Study, question: Question) -> None:
        self.data, self.question = study.data, question
        self.failures: dict[str, str] = {}
        self._weights: dict[str, list[dict[str, float]]] = defaultdict(list)
        self._predictions: dict[str, Array] = {}
        self._draws: dict[int, tuple[str, Draws]] = {}

    def record(self, one: Pass, model: int, stacked: Stacked, prediction: Array) -> None:
        self._draws.setdefault(id(one.draws), (one.goal.label if self._draws else "", one.draws))
        for label in self.question.labelled.get(model, ()):
            label += one.goal.label
            if model:
                names = candidate_names(one.problem.recipe.library)
                weights = dict(zip(names, stacked.weights.mean(axis=0), strict=True))
                self._weights[label + one.period.where].append(weights)
            if one.draw == 0:
                self._keep(label, one.rows, prediction)

    def _keep(self, label: str, rows: Array, prediction: Array) -> None:
        classes = self.data.outcome.classes
        for output, values in enumerate(prediction.T):
            name = label
            if classes is not None and prediction.shape[1] > 1:
                name += f": {classes[output]}"
            name += "'" * (name in ("fold", "half"))
            self._predictions.setdefault(name, np.full(len(self.data), np.nan))[rows] = values

    def predictions(self) -> pd.DataFrame:
        columns: dict[str, Array] = {}
        for label, draws in self._draws.values():  # Each horizon has folds of its own.
            fold = np.full(len(self.data), -1)
            for k, (_, test) in enumerate(draws.splits[0]):
                fold[test] = k
            columns |= {f"fold{label}": fold, f"half{label}": draws.half}
        frame = self.data.table.frame
        return pd.DataFrame(columns | self._predictions, None if frame is None else frame.index)

    def weights(self) -> pd.DataFrame:
        labels = [label for label, draws in self._weights.items() for _ in draws]
        weights = pd.DataFrame([draw for draws in self._weights.values() for draw in draws], labels)
        return weights.groupby(level=0, sort=False).mean().rename_axis("model")

"""What a result shows of the ensembles behind it."""

from collections import defaultdict

import numpy as np
import pandas as pd

from superlearner.engine import Array, Stacked, candidate_names
from vim.inference.cross_fit import CrossFit
from vim.inputs.draws import Draws, fold_of_rows
from vim.inputs.study import Study


class Models:
    """Every learner's failures, and the weights and predictions of labelled feature sets."""

    def __init__(self, study: Study) -> None:
        self.data = study.data
        self.failures: dict[str, str] = {}
        self.labels_targets = len(study.horizons) > 1  # Whether names must say their target.
        self._weights: dict[str, list[dict[str, float]]] = defaultdict(list)
        self._predictions: dict[str, Array] = {}
        self._draws: dict[int, tuple[str, Draws]] = {}

    def record(self, one: CrossFit, model: int | None, stacked: Stacked) -> None:
        self.failures = stacked.failures | self.failures
        self._draws.setdefault(id(one.draws), (one.target.label if self._draws else "", one.draws))
        for label in () if model is None else one.question.labelled.get(model, ()):
            label += one.target.label if self.labels_targets else ""
            if model:
                names = candidate_names(one.problem.spec.library)
                weights = dict(zip(names, stacked.weights.mean(axis=0), strict=True))
                self._weights[label + one.period.where].append(weights)
            if one.draw == 0:
                self._keep(label, one.rows, np.concatenate(stacked.predictions))

    def _keep(self, label: str, rows: Array, prediction: Array) -> None:
        classes = self.data.outcome.classes
        if self.data.exposure is not None:
            prediction = prediction * self.data.exposure[rows, None]
        for output, values in enumerate(prediction.T):
            name = label
            if classes is not None and prediction.shape[1] > 1:
                name += f": {classes[output]}"
            name += "'" if name in ("fold", "half") else ""
            self._predictions.setdefault(name, np.full(len(self.data), np.nan))[rows] = values

    def predictions(self) -> pd.DataFrame:
        columns: dict[str, Array] = {}
        for label, draws in self._draws.values():  # Each horizon has folds of its own.
            fold = fold_of_rows(draws.splits[0], len(self.data))
            columns |= {f"fold{label}": fold, f"half{label}": draws.half}
        frame = self.data.table.frame
        return pd.DataFrame(columns | self._predictions, None if frame is None else frame.index)

    def weights(self) -> pd.DataFrame:
        labels = [label for label, draws in self._weights.items() for _ in draws]
        weights = pd.DataFrame([draw for draws in self._weights.values() for draw in draws], labels)
        return weights.groupby(level=0, sort=False).mean().rename_axis("model")

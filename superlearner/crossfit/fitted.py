"""A fitted ensemble, and the record of its cross-validation."""

from dataclasses import dataclass

import numpy as np

from superlearner.crossfit.tasks import checked_predictions
from superlearner.data.arrays import Array, blocks
from superlearner.data.table import Table
from superlearner.learners.base import Model
from superlearner.learners.libraries import Library
from superlearner.learners.training import Rows
from superlearner.measures.estimate import Estimate
from superlearner.weights.base import Stack, Weighting


@dataclass(frozen=True)
class FittedEnsemble:
    """``models`` by learner; for each candidate, the learner that owns it and its weight."""

    method: Weighting
    models: dict[str, Model]
    owners: list[str]
    weights: Array

    def predict(self, table: Table, rows: Array) -> Array:
        """The models' mixture, of shape (rows, outputs)."""
        family, owners, weights, parts = self.method.family, np.array(self.owners), self.weights, []
        width = max(len(weights) * family.outputs, min(table.shape[1], 2000))
        for block in blocks(len(rows), width):
            own = Rows(table, rows[block])
            predictions = np.zeros((len(own), len(weights), family.outputs))
            for name in dict.fromkeys(owners[weights > 0].tolist()):
                try:
                    predictions[:, owners == name] = checked_predictions(
                        self.models[name], own, family
                    )
                except FloatingPointError as error:
                    raise ValueError(
                        f"Learner {name!r} cannot predict these rows: {error}. Check them for "
                        "extreme values, or refit without it."
                    ) from None
            parts.append(self.method.combine(predictions, weights))
        return np.clip(np.concatenate(parts), *family.bounds)


@dataclass(frozen=True)
class TrainingRecord:
    """What reweighting needs. It holds outcomes, so a saved model leaves it out.

    ``rows`` and ``units`` say where each row of the ``stack`` is among the table's ``count`` rows.
    """

    library: Library
    seed: int
    stack: Stack
    rows: Array
    count: int
    units: Array

    def standard_errors(self, method: Weighting) -> Array:
        """Of each candidate's cross-validated risk."""
        predictions, y, weight = self.stack
        errors = []
        for prediction in predictions.transpose(1, 0, 2):
            losses = method.losses(y, prediction)
            spread = (losses - np.average(losses, weights=weight)) * weight / weight.sum()
            errors.append(Estimate(0.0, spread).by_unit(self.units, 1).se)
        return np.array(errors)

"""A fitted ensemble, and the record of its cross-validation."""

from collections.abc import Collection, Iterator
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
        names = dict.fromkeys(np.array(self.owners)[self.weights > 0].tolist())
        parts = [
            self.method.combine(one, self.weights) for one in self.candidates(table, rows, names)
        ]
        return np.clip(np.concatenate(parts), *self.method.family.bounds)

    def candidates(self, table: Table, rows: Array, names: Collection[str]) -> Iterator[Array]:
        """Blocks of shape (rows, candidates, outputs), with zeros for learners not named."""
        family, owners = self.method.family, np.array(self.owners)
        for block in blocks(
            len(rows), max(len(owners) * family.outputs, min(table.shape[1], 2000))
        ):
            own = Rows(table, rows[block])
            predictions = np.zeros((len(own), len(owners), family.outputs))
            for name in names:
                try:
                    predictions[:, owners == name] = checked_predictions(
                        self.models[name], own, family
                    )
                except FloatingPointError as error:
                    raise ValueError(
                        f"Learner {name!r} cannot predict these rows: {error}. Check them for "
                        "extreme values, or refit without it."
                    ) from None
            yield predictions


@dataclass(frozen=True)
class TrainingRecord:
    """What reweighting needs. It holds outcomes, so a saved model leaves it out.

    ``rows`` and ``units`` say where each row of the ``stack`` is among the table's ``count`` rows.
    ``folds`` is each one's split, where the folds' models are averaged.
    """

    library: Library
    seed: int
    stack: Stack
    rows: Array
    count: int
    units: Array
    folds: Array | None = None

    def standard_errors(self, method: Weighting) -> Array:
        """Of each candidate's cross-validated risk."""
        predictions, y, weight = self.stack
        errors = []
        for prediction in predictions.transpose(1, 0, 2):
            losses = method.losses(y, prediction)
            spread = (losses - np.average(losses, weights=weight)) * weight / weight.sum()
            errors.append(Estimate(0.0, spread).by_unit(self.units, 1).se)
        return np.array(errors)

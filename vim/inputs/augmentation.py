"""The correction of a weighted estimate by what the unobserved rows do reveal.

Influence values are regressed on the variables known for everyone, by a cross-fitted ridge
regression that depends on the design alone. Every estimate is thus changed by the same linear
map, so differences between estimates keep their pairing.
"""

from dataclasses import dataclass, replace

import numpy as np

from superlearner.engine import Array, Encoder, deal, effective_size, random_stream
from superlearner.measures import Estimate
from vim.inputs.phase_one import PhaseOne

_PARTS = 10
_LINES, _PAIRED = 30, 8
_PENALTY = 3.0  # In rows, for a basis whose variances sum to one.


@dataclass(frozen=True)
class Basis:
    """Functions of the always-known variables, held in parts of whole units: rows, and values."""

    rows: list[Array]
    values: list[Array]

    @classmethod
    def of(cls, known: PhaseOne, inverse: Array, units: Array, seed: int) -> Basis:
        table = known.table
        assert table is not None
        everyone = np.ones(len(inverse))
        columns = np.arange(table.shape[1])
        encoder = Encoder(table, columns, table.values, known.observed[:, None] * 1.0, everyone)
        lines = np.clip(encoder.transform(table.values), -4, 4).T[:, encoder.linear].astype(float)
        # However many the features are, together they count for no more than a few variables.
        from_features = encoder.source[encoder.linear] >= table.shape[1] - known.features
        lines[:, from_features] *= min(1, (4 / max(known.features, 1)) ** 0.5)
        # The correction rests on the rows that might have been missed, so scale by those.
        odds_of_missing = np.where(known.observed, inverse - 1, 1.0)
        mass = odds_of_missing / odds_of_missing.sum()
        lines -= mass @ lines
        directions = np.linalg.eigh((lines.T * mass) @ lines)[1]
        lines = lines @ directions[:, ::-1][:, :_LINES]
        first, second = np.triu_indices(min(lines.shape[1], _PAIRED))
        products = lines[:, first] * lines[:, second]
        parts = [_unit_variance(lines, mass), _unit_variance(products, mass)]
        if known.strata is not None:
            common = np.argsort(-np.bincount(known.strata, mass))[:50]
            parts.append(3.0 * (known.strata[:, None] == common))
        values = np.column_stack([10 * everyone, *parts])
        part = deal(_PARTS, known.observed * 1, units, random_stream(seed, 5))
        rows = [np.flatnonzero(part == k) for k in np.unique(part)]
        return cls(rows, [values[own] for own in rows])


def _unit_variance(columns: Array, mass: Array) -> Array:
    columns = columns - mass @ columns
    return columns / np.sqrt(2 * np.sum(mass @ columns**2) + 1e-12)


class Augmentation:
    """The linear map for the rows of positive ``cohort`` weight."""

    def __init__(self, basis: Basis, cohort: Array, inverse: Array) -> None:
        self._basis, self._cohort, self._inverse = basis, cohort, inverse
        # These regression weights minimise the variance that sampling adds.
        weight = cohort**2 * inverse * (inverse - 1)
        self._fits = []
        if weight.any():
            weight *= effective_size(weight) / weight.sum()
        for rows, values in zip(basis.rows, basis.values, strict=True):
            used = weight[rows] > 0
            self._fits.append((rows[used], values[used].T * weight[rows[used]], values[used]))
        grams = np.array([weighted @ values for _, weighted, values in self._fits])
        penalty = _PENALTY * np.eye(grams.shape[1])
        self._solvers = np.linalg.inv(grams.sum(axis=0) - grams + penalty)

    def __call__(self, estimate: Estimate) -> Estimate:
        """Correct an estimate that has a contribution for each row of the table."""
        influence = estimate.contributions / np.maximum(self._cohort * self._inverse, 1e-300)
        sums = np.array([weighted @ influence[rows] for rows, weighted, _ in self._fits])
        coefficients = np.einsum("kij,kj->ki", self._solvers, sums.sum(axis=0) - sums)
        projection = np.empty(len(influence))
        for rows, values, own in zip(
            self._basis.rows, self._basis.values, coefficients, strict=True
        ):
            projection[rows] = values @ own
        return augmented(estimate, self._cohort, self._inverse, projection)


def augmented(estimate: Estimate, cohort: Array, inverse: Array, projection: Array) -> Estimate:
    """Subtract what the observed rows' projected influence has in excess of all the rows'."""
    excess = cohort * (inverse - 1) * projection
    total = float(excess.sum())
    centred = excess - total * cohort / cohort.sum()
    return replace(
        estimate, value=estimate.value - total, contributions=estimate.contributions - centred
    )

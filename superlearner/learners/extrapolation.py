"""Whether a model follows a column past its training range, or holds it there.

Random folds hardly ever ask for extrapolation, so they cannot settle this. The outer quarter of a
column can: a trend continues unless it clearly levels off there.
"""

from dataclasses import dataclass

import numpy as np

from superlearner.data.arrays import Array
from superlearner.learners.encoded_fold import EncodedFold

_MOST_COLUMNS = 64
_STEADYING = 0.01  # A ridge penalty per row: collinear columns' slopes must not cancel.
_MARGIN = 0.05  # Of the range. New rows from the same population often fall just outside it.
_CLEAR = 2.5  # Standard errors.


@dataclass(frozen=True)
class Extrapolation:
    """For some encoded ``columns``, the training range and how far a model may follow them.

    A local model knows nothing beyond the ``edges``, so ``slopes`` on the link carry it on.
    """

    columns: Array
    edges: Array  # (2, columns, 1)
    limits: Array  # (2, columns, 1)
    slopes: Array  # (columns, outputs)

    @classmethod
    def of(cls, fold: EncodedFold, columns: Array) -> "Extrapolation":
        measured = columns[fold.encoder.is_number[columns] & (fold.distinct[columns] > 2)]
        measured = np.sort(fold.strongest(measured, _MOST_COLUMNS))
        return fold.parts.get(("edges", measured.tobytes()), lambda: cls._learn(fold, measured))

    @classmethod
    def _learn(cls, fold: EncodedFold, columns: Array) -> "Extrapolation":
        X = fold.X[columns]
        edges = np.stack([X.min(axis=1), X.max(axis=1)])[:, :, None]
        edges += _MARGIN * (edges - edges[::-1])
        sample = fold.thinned(20_000)
        X, weight = sample.X[columns].astype(float), sample.weight
        X -= (centre := X @ weight / sample.size)[:, None]
        gram = (X * weight) @ X.T + _STEADYING * sample.size * np.eye(len(X))
        slopes = np.linalg.solve(gram, (X * weight) @ (sample.y - sample.mean))
        errors = sample.y - sample.mean - X.T @ slopes
        variance = weight @ errors**2 / sample.size + 1e-12
        limits = np.empty_like(edges)
        for side, outward in enumerate((-1, 1)):
            excess = X - (fold.quartiles(columns)[:, side] - centre)[:, None]
            excess *= outward * excess > 0
            is_held = _levels_off(X, excess, weight, slopes, errors, variance.mean())
            limits[side] = np.where(is_held[:, None], edges[side], outward * np.inf)
        if fold.link.kind in ("binary", "multiclass"):
            slopes = slopes / variance  # From probabilities to logits, as in discriminant analysis.
        return cls(columns, edges, limits, slopes)

    def within(self, X: Array, is_local: bool) -> Array:
        """Encoded rows, pulled in to where a model may be asked."""
        values = X[self.columns]
        pulled_in = np.clip(values, *(self.edges if is_local else self.limits))
        if np.array_equal(values, pulled_in):
            return X
        X = X.copy()
        X[self.columns] = pulled_in
        return X

    def trend(self, X: Array) -> Array:
        """What the lines add beyond the edges, of shape (rows, outputs)."""
        values = X[self.columns]
        return (np.clip(values, *self.limits) - np.clip(values, *self.edges)).T @ self.slopes


def _levels_off(
    X: Array, excess: Array, weight: Array, slopes: Array, errors: Array, variance: float
) -> Array:
    """For each centred column, whether a broken line clearly loses half its slope at the break."""
    share = (excess * X) @ weight / (X**2 @ weight + 1e-300)
    bend = excess - (excess @ weight / weight.sum())[:, None] - share[:, None] * X
    size = bend**2 @ weight + 1e-9
    change = (bend * weight) @ errors / size[:, None]
    inner = slopes - share[:, None] * change
    steepness = np.linalg.norm(inner, axis=1)
    lost = -(change * inner).sum(axis=1) / (steepness + 1e-300)
    return (lost > steepness / 2) & (lost > _CLEAR * np.sqrt(variance / size))

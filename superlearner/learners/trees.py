"""What boosting and the forest share: binned columns, and trained xgboost trees."""

from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import xgboost
from scipy import sparse

from superlearner.data.arrays import Array
from superlearner.learners.encoded_fold import EncodedFold


def _bins(fold: EncodedFold) -> int:
    return 64 if fold.rows < 5000 else 256


def _absent(fold: EncodedFold, columns: Array) -> float:
    """The value to treat as missing. xgboost skips it, so zero is quicker where it abounds."""
    quartiles = fold.quartiles(columns)
    return 0.0 if len(columns) > 20 and np.mean(~quartiles.any(axis=1)) > 0.6 else np.nan


def binned(fold: EncodedFold, columns: Array) -> xgboost.QuantileDMatrix:
    """The columns binned for xgboost. The tree learners share one such matrix."""

    def build() -> xgboost.QuantileDMatrix:
        bins, length, absent = _bins(fold), fold.ordered.shape[1], _absent(fold, columns)
        X = fold.X[columns].T
        if absent == 0:
            return xgboost.QuantileDMatrix(sparse.csr_array(X), max_bin=bins, nthread=1)
        guide = None
        # The fold's sorted values give the bins, which spares xgboost a sketch per feature set.
        # From a sample they are coarser, which only very many rows make worth the time saved.
        if X.size > 5000 and fold.size / 2 < fold.rows and not length < fold.rows < 40_000:
            marks = fold.ordered[columns][:, np.linspace(0, length - 1, bins).astype(np.intp)]
            if length < fold.rows:  # The sorted sample may lack a rare value.
                marks[:, 0], marks[:, -1] = X.min(axis=0), X.max(axis=0)
            guide = xgboost.QuantileDMatrix(marks.T, max_bin=bins, nthread=1)
        return xgboost.QuantileDMatrix(X, ref=guide, max_bin=bins, nthread=1)

    return fold.latest("binned", columns.tobytes(), build)


def new_booster(fold: EncodedFold, matrix: xgboost.DMatrix, **settings: Any) -> xgboost.Booster:
    common = {"nthread": 1, "seed": fold.seed, "max_bin": _bins(fold)}
    return xgboost.Booster(common | settings, [matrix])


class Trees:
    """A trained booster and the encoded columns that it reads."""

    def __init__(self, fold: EncodedFold, columns: Array, booster: xgboost.Booster) -> None:
        self.columns, self.absent = columns, _absent(fold, columns)
        # Letting go of rows and histograms takes longer than a small fit, so only large ones do.
        large = fold.rows > 2000 or len(columns) * _bins(fold) > 20_000
        self.booster = booster.reset() if large else booster

    def added(self, X: Array, outputs: int, stops: tuple[int, ...]) -> Array:
        """The sum of the trees up to each of some rounds, of shape (stops, rows, outputs)."""
        rows = np.ascontiguousarray(X[self.columns].T)
        parts = np.zeros((len(stops), len(rows), outputs))
        for part, rounds in zip(parts, pairwise((0, *stops)), strict=True):
            if rounds[0] < rounds[1]:  # xgboost takes an empty range for all the trees.
                part += self.booster.inplace_predict(
                    rows,
                    iteration_range=rounds,
                    predict_type="margin",
                    missing=self.absent,
                    validate_features=False,
                ).reshape(-1, outputs)
        return parts.cumsum(axis=0)

    @cached_property
    def used(self) -> Array:
        return self.columns[self.relevance() > 0]

    def relevance(self) -> Array:
        """Each column's share in the reduction of the loss."""
        gains = np.zeros(len(self.columns))
        for name, gain in self.booster.get_score(importance_type="total_gain").items():
            gains[int(name[1:])] = gain
        return gains / (gains.sum() or 1)

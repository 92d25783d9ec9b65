"""Columns that trees cannot form for themselves: sums, differences, ratios and a linear score."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from superlearner.data.arrays import Array
from superlearner.learners.additive import Additive
from superlearner.learners.encoded_fold import EncodedFold, SelectedColumns
from superlearner.learners.linear import Linear, affordable
from superlearner.learners.penalised import working
from superlearner.learners.terms import TermModel

SUM, DIFFERENCE, RATIO = range(3)
_PAIRED_COLUMNS = 12
_MOST_KEPT = 8
_BINS = 12
_TESTED_ROWS = 4000


@dataclass(frozen=True)
class Engineered:
    """``pairs`` holds an operation and two encoded columns, whose ``zeros`` are the table's."""

    pairs: Array  # (pairs, 3)
    zeros: Array  # (pairs, 2)
    score: TermModel

    def combinations(self, X: Array) -> Array:
        operation, values = self.pairs[:, :1], X[self.pairs[:, 1:].T]
        first, second = np.maximum(values - self.zeros.T[:, :, None], 0).astype(np.float32)
        # The first's share of the two orders rows as the ratio does, and allows zeros.
        share = (first + 1e-5) / (first + second + 2e-5)
        sign = np.where(operation == SUM, 1, -1).astype(np.float32)
        return np.where(operation == RATIO, share, values[0] + sign * values[1])

    def appended(self, X: Array) -> Array:
        return np.vstack([X, self.combinations(X), self.score.scores(X).T], dtype=np.float32)


def engineer(fold: EncodedFold, selected: SelectedColumns) -> tuple[Engineered, EncodedFold]:
    """The columns that the additive model's residuals call for, and the fold with them added."""

    def build() -> tuple[Engineered, EncodedFold]:
        tried = _every_pair(fold, selected)
        kept = _telling(
            affordable(fold, selected), tried, Additive().fitted(fold, selected).last.scores
        )
        engineered = replace(tried, pairs=tried.pairs[kept], zeros=tried.zeros[kept])
        return engineered, replace(fold, X=engineered.appended(fold.X))

    return fold.latest("engineered", selected.linear.tobytes(), build)


def _every_pair(fold: EncodedFold, selected: SelectedColumns) -> Engineered:
    measured = selected.compact[fold.distinct[selected.compact] > 2]
    columns, zeros = fold.strongest(measured, _PAIRED_COLUMNS), fold.encoder.zeros
    is_amount = fold.encoder.is_number & (fold.ordered[:, 0] > zeros - 1e-5)
    pairs = [
        (operation, first, second)
        for first, second in combinations(columns, 2)
        for operation in (SUM, DIFFERENCE, RATIO)
        if operation != RATIO or is_amount[first] and is_amount[second]
    ]
    table = np.array(pairs, np.intp).reshape(-1, 3)
    return Engineered(table, zeros[table[:, 1:]], Linear().fitted(fold, selected).models[0])


def _telling(fold: EncodedFold, tried: Engineered, scores: Array) -> Array:
    """The combinations along which the residuals' means differ most, one for each pair."""
    rows = slice(None, None, 1 + fold.rows // _TESTED_ROWS)
    residual = working(fold, scores)[1][rows]
    if not len(tried.pairs) or len(residual) < 4 * _BINS:
        return np.empty(0, np.intp)
    order = np.argsort(tried.combinations(fold.X[:, rows]), axis=1, kind="stable")
    starts = np.arange(_BINS) * len(residual) // _BINS
    squares = (residual**2).sum(axis=1)
    # Half a bin's own variance and half the common one: either alone is misled by outliers.
    noise = (np.add.reduceat(squares[order], starts, axis=1) + squares.sum() / _BINS) / 2
    totals = np.add.reduceat(residual[order], starts, axis=1)
    chi_square = ((totals**2).sum(axis=2) / (noise + 1e-300)).sum(axis=1)
    evidence = (chi_square - _BINS) / np.sqrt(2 * _BINS / residual.shape[1])
    ranked = np.argsort(-evidence, kind="stable")[: np.count_nonzero(evidence > 2)]
    firsts = np.unique(tried.pairs[ranked, 1:], axis=0, return_index=True)[1]
    return ranked[np.sort(firsts)[:_MOST_KEPT]]

"""Gradient boosting that finds its own number of rounds."""

from dataclasses import dataclass

import numpy as np
import xgboost

from superlearner.data.arrays import Array
from superlearner.learners.additive import Additive
from superlearner.learners.base import EncodedLearner
from superlearner.learners.encoded_fold import EncodedFold, Link, SelectedColumns
from superlearner.learners.engineering import Engineered, engineer
from superlearner.learners.progress import step
from superlearner.learners.terms import TermModel
from superlearner.learners.trees import Trees, binned, new_booster

_HELD_BACK = 0.1
_PATIENCE = 3  # Checks without a gain. Each comes a quarter more rounds after the last.
_NEUTRAL = {"continuous": 0.0, "count": 1.0, "binary": 0.5, "multiclass": 0.0}  # Adds nothing.
_OBJECTIVES = {
    "continuous": "reg:squarederror",
    "count": "count:poisson",
    "binary": "binary:logistic",
    "multiclass": "multi:softprob",
}


@dataclass
class BoostedTrees:
    link: Link
    start: TermModel
    trees: Trees
    stops: tuple[int, ...]
    engineered: Engineered | None = None

    def means(self, X: Array) -> Array:
        start = self.start.links(X)
        X = X if self.engineered is None else self.engineered.appended(X)
        return self.link.mean(start + self.trees.added(X, start.shape[1], self.stops))


class Boosting(EncodedLearner):
    """Gradient boosting. It stops by itself, and one run gives a short and a long candidate.

    It grows until a tenth of the training rows (at most 3,000), held back, stop improving, and
    then briefly on all of them. Its rate rises from 0.08 to 0.3, since only outcomes with little
    noise need many rounds.

    Parameters
    ----------
    depth : int, optional
        By default 3 to 8, growing with the rows.
    effort : float
        Multiplies the rounds, and divides the learning rate.
    start : {"mean", "additive"}
        Start from the mean, or from the additive model, so that trees add only what it lacks.
    log : bool
        Fit a positive, skewed outcome on the log scale.
    max_columns : int, optional
        As for :class:`Linear`.
    engineer : bool
        Also split on a linear score, and on up to eight sums, differences or ratios of the twelve
        strongest numbers, as the additive model's residuals call for. A table that needs screening
        gets none.
    """

    variants = ("short", "long")
    is_averaged = True
    engineer = False  # Early stored learners lack this setting.

    def __init__(
        self,
        depth: int | None = None,
        effort: float = 1.0,
        start: str = "mean",
        log: bool = False,
        max_columns: int | None = None,
        engineer: bool = False,
    ) -> None:
        self.depth = depth
        self.effort = effort
        self.start = start
        self.log = log
        self.max_columns = max_columns
        self.engineer = engineer

    @property
    def is_local(self) -> bool:
        return self.start == "mean"

    def _fit(self, fold: EncodedFold, selected: SelectedColumns) -> BoostedTrees:
        kind, outputs = fold.link.kind, fold.y.shape[1]
        if self.start == "additive":
            start = Additive().fitted(fold, selected).models[-1]
        elif self.start == "mean":
            start = TermModel(fold.link, [], [], fold.link.of(fold.mean))
        else:
            raise ValueError(f"start must be 'mean' or 'additive', not {self.start!r}.")
        columns, engineered, width = selected.compact, None, len(fold.X)
        if self._engineers(selected):
            engineered, fold = engineer(fold, selected)
            columns = np.r_[columns, width : len(fold.X)]
        if self.start == "additive":
            fold = fold.thinned(100_000)  # With more, plain boosting needs no head start.
        evidence = min(fold.information, 2 * fold.rows)
        per_row = 1.0 if kind in ("continuous", "count") else 0.2  # A row's typical curvature.
        shown = 1.5 / len(columns) ** 0.5
        if self.start == "mean":  # With many rows, hiding columns only wastes rounds.
            shown = max(shown, evidence / 100_000)
        matrix = binned(fold, columns)
        booster = new_booster(
            fold,
            matrix,
            objective=_OBJECTIVES[kind],
            base_score=_NEUTRAL[kind],
            max_depth=self.depth or _usual_depth(evidence),
            min_child_weight=2 * per_row,
            reg_lambda=5 * per_row,
            colsample_bylevel=float(np.clip(shown, 0.2, 1)),
            **({"num_class": outputs} if kind == "multiclass" else {}),
        )
        most = int(self.effort * np.clip(8 * evidence**0.5, 60, 500))
        stops = _boost(fold, booster, matrix, start.links(fold.X), most, self.effort)
        return BoostedTrees(fold.link, start, Trees(fold, columns, booster), stops, engineered)

    def _engineers(self, selected: SelectedColumns) -> bool:
        # After screening, a linear score fits its own rows too well for trees to judge it.
        return self.engineer and not selected.is_screened

    def _inputs(self, selected: SelectedColumns) -> tuple[Array, ...]:
        regressions = [selected.linear] * ((self.start == "additive") + self._engineers(selected))
        return (selected.compact, *regressions)

    def _used(self, fold: EncodedFold, selected: SelectedColumns) -> Array:
        if self._engineers(selected):
            return np.union1d(selected.compact, selected.linear)
        used = self.fitted(fold, selected).trees.used
        return np.union1d(used, selected.linear) if self.start == "additive" else used


def _usual_depth(rows: float) -> int:
    """About two levels more for eight times the rows, so that leaves grow with the sample too."""
    return int(np.clip(np.log2(rows) * 0.7 - 0.7, 3, 8))


def _learning_rate(rounds: int, effort: float) -> float:
    """Noisy outcomes stop early and need small steps. Those that go on can bear larger ones."""
    return min(min(0.08 + 0.002 * rounds / effort, 0.3) / effort, 0.5)


def _boost(
    fold: EncodedFold,
    booster: xgboost.Booster,
    matrix: xgboost.DMatrix,
    start: Array,
    most: int,
    effort: float,
) -> tuple[int, int]:
    """Boost until some held-back training rows stop improving, then a little on every row."""
    # A merged row is many observations, and gives a share. Any other is held whole, however heavy.
    counts = np.ones(fold.rows, np.int64) if fold.counts is None else fold.counts
    share = min(_HELD_BACK, 3000 / fold.information)
    held = fold.rng().binomial(counts, share) / counts * fold.weight
    if fold.clusters is not None:
        clusters = np.unique(fold.clusters, return_inverse=True)[1]
        order = fold.rng().permutation(clusters.max() + 1)
        held = fold.weight * (order < round(share * len(order)))[clusters]
    rows = np.flatnonzero(held)
    y, held_weight = fold.y[rows], held[rows]
    label = fold.y.argmax(axis=1) if fold.link.kind == "multiclass" else fold.y
    matrix.set_info(label=label, weight=fold.weight - held, base_margin=start)

    def grow(first: int, count: int) -> int:
        # xgboost doubles the curvature of the softmax, which halves its steps.
        doubling = 2 if fold.link.kind == "multiclass" else 1
        booster.set_param({"eta": doubling * _learning_rate(first, effort)})
        for number in range(first, first + count):
            booster.update(matrix, number)
            step()
        return first + count

    first = best = held_weight @ fold.link.losses(y, start[rows])
    rounds = misses = 0
    while not rounds or rounds < most and misses < _PATIENCE and len(rows):
        rounds = grow(rounds, max(int(5 * effort), rounds // 4, 2))
        link = booster.predict(matrix, output_margin=True, validate_features=False)
        loss = held_weight @ fold.link.losses(y, link.reshape(start.shape)[rows].astype(float))
        best, misses = (loss, 0) if loss < best else (best, misses + 1)
    if best == first and np.ptp(start[:, 0]):
        return 0, 0  # The additive model has left nothing for trees to find.
    matrix.set_weight(fold.weight)
    return max(rounds // 2, 1), grow(rounds, max(rounds // 3, 2))

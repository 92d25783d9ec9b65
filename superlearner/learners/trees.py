"""Boosted trees and a random forest, on xgboost."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import xgboost
from scipy import sparse

from superlearner.data.arrays import Array
from superlearner.learners.additive import Additive
from superlearner.learners.base import EncodedLearner
from superlearner.learners.encoded_fold import EncodedFold, Link, Memo, SelectedColumns
from superlearner.learners.progress import step
from superlearner.learners.terms import TermModel

_HELD_BACK = 0.12
_NEUTRAL = {"continuous": 0.0, "count": 1.0, "binary": 0.5, "multiclass": 0.0}  # Adds nothing.
_OBJECTIVES = {
    "continuous": "reg:squarederror",
    "count": "count:poisson",
    "binary": "binary:logistic",
    "multiclass": "multi:softprob",
}


def _bins(fold: EncodedFold) -> int:
    return 32 if fold.rows < 500 else 64 if fold.rows < 5000 else 256


def _usual_depth(rows: float) -> int:
    """About two levels more for eight times the rows, so that leaves grow with the sample too."""
    return int(np.clip(np.log2(rows) * 0.7 - 0.7, 3, 8))


def _absent(fold: EncodedFold, columns: Array) -> float:
    """The value to treat as missing. xgboost skips it, so zero is quicker where it abounds."""
    quartiles = fold.quartiles(columns)
    return 0.0 if len(columns) > 20 and np.mean(~quartiles.any(axis=1)) > 0.6 else np.nan


def _binned(fold: EncodedFold, columns: Array) -> xgboost.QuantileDMatrix:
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

    return fold.parts.get("binned", lambda: Memo(1)).get(columns.tobytes(), build)


def _booster(fold: EncodedFold, matrix: xgboost.DMatrix, **settings: Any) -> xgboost.Booster:
    common = {"nthread": 1, "seed": fold.seed, "max_bin": _bins(fold)}
    return xgboost.Booster(common | settings, [matrix])


class Trees:
    """A trained booster and the encoded columns that it reads."""

    def __init__(self, fold: EncodedFold, columns: Array, booster: xgboost.Booster) -> None:
        self.columns, self.absent = columns, _absent(fold, columns)
        # Letting go of rows and histograms takes longer than a small fit, so only large ones do.
        large = fold.rows > 2000 or len(columns) * _bins(fold) > 20_000
        self.booster = booster.reset() if large else booster

    def added(self, X: Array, outputs: int, rounds: int) -> Array:
        """The sum of the first rounds' trees."""
        return self.booster.inplace_predict(
            np.ascontiguousarray(X[self.columns].T),
            iteration_range=(0, rounds),
            predict_type="margin",
            missing=self.absent,
            validate_features=False,
        ).reshape(-1, outputs)

    @cached_property
    def used(self) -> Array:
        return self.columns[self.relevance() > 0]

    def relevance(self) -> Array:
        """Each column's share in the reduction of the loss."""
        gains = np.zeros(len(self.columns))
        for name, gain in self.booster.get_score(importance_type="total_gain").items():
            gains[int(name[1:])] = gain
        return gains / (gains.sum() or 1)


@dataclass
class BoostedTrees:
    link: Link
    start: TermModel
    trees: Trees
    stops: tuple[int, ...]

    def means(self, X: Array) -> Array:
        start = self.start.links(X)
        added = [self.trees.added(X, start.shape[1], stop) if stop else 0 for stop in self.stops]
        return self.link.mean(np.stack([start + part for part in added]))


class Boosting(EncodedLearner):
    """Gradient boosting. It stops by itself, and one run gives a short and a long candidate.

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
    """

    variants = ("short", "long")

    def __init__(
        self,
        depth: int | None = None,
        effort: float = 1.0,
        start: str = "mean",
        log: bool = False,
        max_columns: int | None = None,
    ) -> None:
        self.depth = depth
        self.effort = effort
        self.start = start
        self.log = log
        self.max_columns = max_columns

    def _fit(self, fold: EncodedFold, selected: SelectedColumns) -> BoostedTrees:
        kind, outputs = fold.link.kind, fold.y.shape[1]
        if self.start == "additive":
            start = Additive().fitted(fold, selected).models[-1]
            fold = fold.thinned(100_000)  # With more, plain boosting needs no head start.
        elif self.start == "mean":
            start = TermModel(fold.link, [], [], fold.link.of(fold.mean))
        else:
            raise ValueError(f"start must be 'mean' or 'additive', not {self.start!r}.")
        evidence = min(fold.information, 2 * fold.rows)
        per_row = 1.0 if kind in ("continuous", "count") else 0.2  # A row's typical curvature.
        shown = 1.5 / len(selected.compact) ** 0.5
        if self.start == "mean":  # With many rows, hiding columns only wastes rounds.
            shown = max(shown, evidence / 100_000)
        matrix = _binned(fold, selected.compact)
        booster = _booster(
            fold,
            matrix,
            objective=_OBJECTIVES[kind],
            base_score=_NEUTRAL[kind],
            # xgboost doubles the curvature of the softmax, which halves its steps.
            eta=min(0.16 / self.effort, 0.5) * (2 if kind == "multiclass" else 1),
            max_depth=self.depth or _usual_depth(evidence),
            min_child_weight=3 * per_row,
            reg_lambda=5 * per_row,
            colsample_bylevel=float(np.clip(shown, 0.2, 1)),
            **({"num_class": outputs} if kind == "multiclass" else {}),
        )
        most = int(self.effort * np.clip(4 * evidence**0.5, 60, 500))
        stops = _boost(fold, booster, matrix, start.links(fold.X), most, self.effort)
        return BoostedTrees(fold.link, start, Trees(fold, selected.compact, booster), stops)

    def _inputs(self, selected: SelectedColumns) -> tuple[Array, ...]:
        return (
            (selected.compact, selected.linear) if self.start == "additive" else (selected.compact,)
        )

    def _used(self, fold: EncodedFold, selected: SelectedColumns) -> Array:
        used = self.fitted(fold, selected).trees.used
        return np.concatenate([used, selected.linear]) if self.start == "additive" else used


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
        for number in range(first, first + count):
            booster.update(matrix, number)
            step()
        return first + count

    first = best = held_weight @ fold.link.losses(y, start[rows])
    rounds = misses = 0
    while not rounds or rounds < most and misses < 2 and len(rows):
        rounds = grow(rounds, max(int(3 * effort), rounds // 4, 2))
        link = booster.predict(matrix, output_margin=True, validate_features=False)
        loss = held_weight @ fold.link.losses(y, link.reshape(start.shape)[rows].astype(float))
        best, misses = (loss, 0) if loss < best else (best, misses + 1)
    if best == first and np.ptp(start[:, 0]):
        return 0, 0  # The additive model has left nothing for trees to find.
    matrix.set_weight(fold.weight)
    return max(rounds // 2, 1), grow(rounds, max(rounds // 3, 2))


@dataclass
class AveragedTrees:
    link: Link
    mean: Array
    trees: Trees
    shrinkage: float

    def means(self, X: Array) -> Array:
        start = np.tile(self.mean, (X.shape[1], 1))
        means = start + self.trees.added(X, len(self.mean), 1)
        if self.link.kind == "continuous":
            return means[None]
        # A unanimous forest is still not certain.
        means = np.clip(means, 0, None if self.link.kind == "count" else 1) + self.shrinkage * start
        total = (
            means.sum(axis=1, keepdims=True)
            if self.link.kind == "multiclass"
            else 1 + self.shrinkage
        )
        return (means / total)[None]


class Forest(EncodedLearner):
    """A random forest of regression trees; for classes, on their indicators.

    Parameters
    ----------
    trees : int, optional
        By default 8 to 32, growing with the columns: on narrow tables boosting is the better buy.
    max_columns : int, optional
        As for :class:`Linear`.
    """

    def __init__(self, trees: int | None = None, max_columns: int | None = None) -> None:
        self.trees = trees
        self.max_columns = max_columns

    def _fit(self, fold: EncodedFold, selected: SelectedColumns) -> AveragedTrees:
        fold = fold.thinned(20_000)
        width, outputs = len(selected.compact), fold.y.shape[1]
        matrix = _binned(fold, selected.compact)
        start = np.tile(fold.mean, (fold.rows, 1))
        matrix.set_info(label=fold.y, weight=fold.weight, base_margin=start)
        booster = _booster(
            fold,
            matrix,
            objective="reg:squarederror",
            base_score=0.0,
            eta=1.0,
            num_parallel_tree=self.trees or int(np.clip(width / 8, 8, 32) / outputs**0.25),
            max_depth=12,
            min_child_weight=max(2, fold.size / 200),
            reg_lambda=0,
            subsample=0.632 if fold.rows > fold.size / 2 else 1.0,
            colsample_bynode=float(np.clip(1.5 / width**0.5, 0.08, 0.7)),
        )
        booster.update(matrix, 0)
        return AveragedTrees(
            fold.link, fold.mean, Trees(fold, selected.compact, booster), 2 / fold.size
        )

    def _inputs(self, selected: SelectedColumns) -> tuple[Array, ...]:
        return (selected.compact,)

    def _used(self, fold: EncodedFold, selected: SelectedColumns) -> Array:
        return self.fitted(fold, selected).trees.used

"""Boosted trees and a random forest, on xgboost."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import xgboost

from superlearner.core.arrays import Array
from superlearner.learners.additive import Additive
from superlearner.learners.base import EncodedLearner
from superlearner.learners.design import Design, Kept, Link, Memo
from superlearner.learners.terms import TermModel

_HELD_BACK = 0.12
_OBJECTIVES = {
    "continuous": "reg:squarederror",
    "count": "count:poisson",
    "binary": "binary:logistic",
    "multiclass": "multi:softprob",
}


def _bins(design: Design) -> int:
    return 32 if design.rows < 500 else 64 if design.rows < 5000 else 256


def _binned(design: Design, columns: Array) -> xgboost.QuantileDMatrix:
    """The columns binned for xgboost. Its tree learners share one such matrix."""

    def build() -> xgboost.QuantileDMatrix:
        # The fold's sorted values give the bins, which spares xgboost a sketch per feature set.
        bins, length = _bins(design), design.ordered.shape[1]
        if design.rows > length or design.rows < design.size / 2:
            return xgboost.QuantileDMatrix(design.X[columns].T, max_bin=bins, nthread=1)
        marks = design.ordered[columns][:, np.linspace(0, length - 1, bins).astype(np.intp)]
        guide = xgboost.QuantileDMatrix(marks.T, max_bin=bins, nthread=1)
        return xgboost.QuantileDMatrix(design.X[columns].T, ref=guide, max_bin=bins, nthread=1)

    return design.parts.get("binned", lambda: Memo(1)).get(columns.tobytes(), build)


def _booster(design: Design, matrix: xgboost.DMatrix, **settings: Any) -> xgboost.Booster:
    common = {"nthread": 1, "seed": design.seed, "max_bin": _bins(design), "verbosity": 0}
    return xgboost.Booster(common | settings, [matrix])


def relevance(model: "_Boosted | _Forest") -> Array:
    """Each of a model's columns' share in its reduction of the loss."""
    gains = np.zeros(len(model.columns))
    for name, gain in model.booster.get_score(importance_type="total_gain").items():
        gains[int(name[1:])] = gain
    return gains / (gains.sum() or 1)


def _margins(booster: xgboost.Booster, X: Array, start: Array, rounds: tuple[int, int]) -> Array:
    """``start`` plus some rounds of trees. xgboost works in float32, so it adds to zero."""
    added = booster.inplace_predict(
        X,
        iteration_range=rounds,
        predict_type="margin",
        base_margin=np.zeros(start.shape, np.float32),
        validate_features=False,
    )
    return start + added.reshape(start.shape)


@dataclass
class _Boosted:
    link: Link
    columns: Array
    start: TermModel
    booster: xgboost.Booster
    stops: tuple[int, ...]

    def means(self, X: Array) -> Array:
        links, own = [self.start.links(X)], np.ascontiguousarray(X[self.columns].T)
        for rounds in zip((0, *self.stops), self.stops, strict=False):
            links.append(_margins(self.booster, own, links[-1], rounds))
        return self.link.mean(np.stack(links[1:]))


class Boosting(EncodedLearner):
    """Gradient boosting. It stops by itself, and one run gives a short and a long candidate.

    Parameters
    ----------
    depth : int, optional
        By default 4 to 8, growing with the rows.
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

    def _fit(self, design: Design, kept: Kept) -> _Boosted:
        kind, outputs = design.link.kind, design.y.shape[1]
        if self.start == "additive":
            start = Additive().fitted(design, kept).models[-1]
        elif self.start == "mean":
            start = TermModel(design.link, [], [], design.link.of(design.mean))
        else:
            raise ValueError(f"start must be 'mean' or 'additive', not {self.start!r}.")
        evidence = min(design.information, 2 * design.rows)
        per_row = 1.0 if kind in ("continuous", "count") else 0.2  # A row's typical curvature.
        matrix = _binned(design, kept.compact)
        booster = _booster(
            design,
            matrix,
            objective=_OBJECTIVES[kind],
            base_score=0.5,
            # xgboost doubles the curvature of the softmax, which halves its steps.
            eta=min(0.16 / self.effort, 0.5) * (2 if kind == "multiclass" else 1),
            max_depth=self.depth or int(np.clip(np.log2(evidence) * 0.6 + 0.5, 4, 8)),
            min_child_weight=3 * per_row,
            reg_lambda=5 * per_row,
            colsample_bylevel=float(np.clip(1.5 / len(kept.compact) ** 0.5, 0.2, 1)),
            **({"num_class": outputs} if kind == "multiclass" else {}),
        )
        most = int(self.effort * np.clip(4 * evidence**0.5, 60, 500))
        stops = _boost(
            design, kept.compact, booster, matrix, start.links(design.X), most, self.effort
        )
        return _Boosted(design.link, kept.compact, start, booster.reset(), stops)

    def _inputs(self, kept: Kept) -> tuple[Array, ...]:
        return (kept.compact, kept.linear) if self.start == "additive" else (kept.compact,)


def _boost(
    design: Design,
    columns: Array,
    booster: xgboost.Booster,
    matrix: xgboost.DMatrix,
    start: Array,
    most: int,
    effort: float,
) -> tuple[int, int]:
    """Boost until some held-back training rows stop improving, then a little on every row."""
    # A merged row stands for many observations, so hold back a share of each.
    counts = np.maximum(design.weight.round(), 1).astype(np.int64)
    share = min(_HELD_BACK, 3000 / design.information)
    held = design.rng().binomial(counts, share) / counts * design.weight
    rows = np.flatnonzero(held)
    X, y, link = (
        np.ascontiguousarray(design.X[np.ix_(columns, rows)].T),
        design.y[rows],
        start[rows],
    )
    label = design.y.argmax(axis=1) if design.link.kind == "multiclass" else design.y
    matrix.set_info(label=label, weight=design.weight - held, base_margin=start)

    def grow(first: int, count: int) -> int:
        for step in range(first, first + count):
            booster.update(matrix, step)
        return first + count

    rounds, best, misses = 0, held[rows] @ design.link.losses(y, link), 0
    while rounds < most and misses < 2 and len(rows):
        before, rounds = rounds, grow(rounds, max(int(4 * effort), rounds // 4, 2))
        link = _margins(booster, X, link, (before, rounds))
        loss = held[rows] @ design.link.losses(y, link)
        best, misses = (loss, 0) if loss < best else (best, misses + 1)
    matrix.set_weight(design.weight)
    return max(rounds // 2, 1), grow(rounds, max(rounds // 3, 2))


@dataclass
class _Forest:
    link: Link
    columns: Array
    mean: Array
    booster: xgboost.Booster
    doubt: float

    def means(self, X: Array) -> Array:
        start = np.tile(self.mean, (X.shape[1], 1))
        means = _margins(self.booster, np.ascontiguousarray(X[self.columns].T), start, (0, 1))
        if self.link.kind == "continuous":
            return means[None]
        # A unanimous forest is still not certain.
        means = np.clip(means, 0, None if self.link.kind == "count" else 1) + self.doubt * start
        total = (
            means.sum(axis=1, keepdims=True) if self.link.kind == "multiclass" else 1 + self.doubt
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

    def _fit(self, design: Design, kept: Kept) -> _Forest:
        design = design.thinned(20_000)
        width, outputs = len(kept.compact), design.y.shape[1]
        matrix = _binned(design, kept.compact)
        start = np.tile(design.mean, (design.rows, 1))
        matrix.set_info(label=design.y, weight=design.weight, base_margin=start)
        booster = _booster(
            design,
            matrix,
            objective="reg:squarederror",
            base_score=0.0,
            eta=1.0,
            num_parallel_tree=self.trees or int(np.clip(width / 8, 8, 32) / outputs**0.25),
            max_depth=12,
            min_child_weight=max(2, design.size / 200),
            reg_lambda=0,
            subsample=0.632 if design.rows > design.size / 2 else 1.0,
            colsample_bynode=float(np.clip(1.5 / width**0.5, 0.08, 0.7)),
        )
        booster.update(matrix, 0)
        return _Forest(design.link, kept.compact, design.mean, booster.reset(), 2 / design.size)

    def _inputs(self, kept: Kept) -> tuple[Array, ...]:
        return (kept.compact,)

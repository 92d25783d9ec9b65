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

_OBJECTIVES = {
    "continuous": "reg:squarederror",
    "count": "count:poisson",
    "binary": "binary:logistic",
    "multiclass": "multi:softprob",
}


def _bins(design: Design) -> int:
    return 32 if design.rows < 1000 else 64 if design.rows < 5000 else 256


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


def _grow(
    design: Design, columns: Array, label: Array, margin: Array, rounds: int, **settings: Any
) -> xgboost.Booster:
    matrix = _binned(design, columns)
    matrix.set_info(label=label, weight=design.weight, base_margin=margin)
    booster = xgboost.Booster(
        {"nthread": 1, "seed": design.seed, "max_bin": _bins(design), "verbosity": 0, **settings},
        [matrix],
    )
    for step in range(rounds):
        booster.update(matrix, step)
    return booster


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
    """Gradient boosting. One run gives a short and a long candidate, so none is tuned.

    Parameters
    ----------
    depth : int, optional
        By default 3 to 7, growing with the rows.
    effort : float
        Multiplies the rounds, and divides the learning rate.
    start : {"mean", "additive"}
        Start from the mean, or from the additive model, so that trees add only what it lacks.
    max_columns : int, optional
        As for :class:`Linear`.
    """

    variants = ("short", "long")

    def __init__(
        self,
        depth: int | None = None,
        effort: float = 1.0,
        start: str = "mean",
        max_columns: int | None = None,
    ) -> None:
        self.depth = depth
        self.effort = effort
        self.start = start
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
        rounds = max(int(self.effort * np.clip(2.2 * evidence**0.5, 40, 300)), 3)
        booster = _grow(
            design,
            kept.compact,
            design.y.argmax(axis=1) if kind == "multiclass" else design.y,
            start.links(design.X),
            rounds,
            objective=_OBJECTIVES[kind],
            base_score=0.5,
            eta=min(0.15 / self.effort, 0.5),
            max_depth=self.depth or int(np.clip(np.log2(evidence / 20) * 0.75, 3, 7)),
            min_child_weight=4 if kind in ("continuous", "count") else 0.5,
            reg_lambda=4 if kind in ("continuous", "count") else 1,
            subsample=0.7 if design.rows < 5000 and design.rows > design.size / 2 else 1.0,
            colsample_bytree=float(np.clip(2.5 / len(kept.compact) ** 0.5, 0.3, 1)),
            **({"num_class": outputs} if kind == "multiclass" else {}),
        )
        return _Boosted(design.link, kept.compact, start, booster.reset(), (rounds // 3, rounds))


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

    def relevance(self) -> Array:
        """Each column's share in the forest's reduction of squared error."""
        gains = np.zeros(len(self.columns))
        for name, gain in self.booster.get_score(importance_type="total_gain").items():
            gains[int(name[1:])] = gain
        return gains / (gains.sum() or 1)


class Forest(EncodedLearner):
    """A random forest of regression trees; for classes, on their indicators.

    Parameters
    ----------
    trees : int
    max_columns : int, optional
        As for :class:`Linear`.
    """

    def __init__(self, trees: int = 40, max_columns: int | None = None) -> None:
        self.trees = trees
        self.max_columns = max_columns

    def _fit(self, design: Design, kept: Kept) -> _Forest:
        design = design.thinned(100_000)
        width, outputs = len(kept.compact), design.y.shape[1]
        booster = _grow(
            design,
            kept.compact,
            design.y,
            np.tile(design.mean, (design.rows, 1)),
            1,
            objective="reg:squarederror",
            base_score=0.0,
            eta=1.0,
            num_parallel_tree=max(int(self.trees / outputs**0.5), 1),
            max_depth=12,
            min_child_weight=max(2, design.size / 1000),
            reg_lambda=0,
            subsample=0.632 if design.rows > design.size / 2 else 1.0,
            colsample_bynode=float(np.clip(1.5 / width**0.5, 0.2, 0.7)),
        )
        return _Forest(design.link, kept.compact, design.mean, booster.reset(), 2 / design.size)

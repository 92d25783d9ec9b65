"""Boosted proportional hazards and a survival forest, on xgboost."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import xgboost
from scipy import sparse

from superlearner.data.arrays import Array
from superlearner.learners.progress import step
from superlearner.learners.survival.cohort import (
    Cohort,
    CohortLearner,
    Curves,
    ProportionalCurves,
    relative_risk,
)


def _prepare(cohort: Cohort, **settings: Any) -> tuple[xgboost.Booster, xgboost.DMatrix]:
    """A booster that is given its gradients: xgboost's own Cox loss has no delayed entry."""
    shared = {"max_bin": 32 if len(cohort.y) < 5000 else 128, "nthread": 1}
    matrix = xgboost.DMatrix(cohort.X[cohort.selected.compact].T, nthread=1)
    settings |= shared | {"base_score": 0.0, "seed": cohort.fold.seed}
    return xgboost.Booster(settings, [matrix]), matrix


@dataclass
class BoostedHazards:
    columns: Array
    booster: xgboost.Booster
    baselines: dict[int, Array]  # By the number of rounds.

    def __call__(self, X: Array) -> Array:
        own = np.ascontiguousarray(X[self.columns].T)
        scores = (self.booster.inplace_predict(own, iteration_range=(0, k)) for k in self.baselines)
        pairs = zip(scores, self.baselines.values(), strict=True)
        return np.stack([ProportionalCurves(base)(s.astype(float)) for s, base in pairs])


class BoostedCox(CohortLearner):
    """Gradient-boosted trees for the log relative hazard; a short and a long candidate.

    Parameters
    ----------
    depth : int, optional
        By default 2 to 6, growing with the events.
    rounds : int, optional
        Of the long candidate. By default 24 to 150, growing with the events.
    """

    variants = ("short", "long")
    is_averaged = is_local = True

    def __init__(self, depth: int | None = None, rounds: int | None = None) -> None:
        self.depth = depth
        self.rounds = rounds

    def _fit(self, cohort: Cohort) -> Curves:
        rounds = max(self.rounds or int(np.clip(2 * cohort.events**0.5, 24, 150)), 2)
        booster, matrix = _prepare(
            cohort,
            eta=0.15,
            max_depth=self.depth or int(np.clip(np.log2(cohort.events / 125), 2, 6)),
            min_child_weight=max(3, cohort.events**0.5 / 3),
            reg_lambda=10,
            max_delta_step=2,
            colsample_bylevel=0.5,
        )
        sets, risk, baselines = cohort.sets, np.ones(len(cohort.y)), {}
        for number in range(rounds):
            step()
            expected = sets.expected(risk)[0]
            booster.boost(matrix, number, grad=expected - sets.events, hess=expected)
            risk = relative_risk(booster.predict(matrix, validate_features=False).astype(float))
            if number + 1 in (max(rounds // 3, 1), rounds):
                baselines[number + 1] = sets.baseline(risk, cohort.grid.times)
        return BoostedHazards(cohort.selected.compact, booster.reset(), baselines)


def _membership(booster: xgboost.Booster, matrix: xgboost.DMatrix, nodes: int) -> sparse.csr_array:
    """Which leaf of each tree each row is in."""
    leaves = booster.predict(matrix, pred_leaf=True).astype(np.intp).reshape(matrix.num_row(), -1)
    rows, trees = leaves.shape
    places = (leaves + nodes * np.arange(trees)).ravel()
    return sparse.csr_array(
        (np.ones(leaves.size, np.float32), places, trees * np.arange(rows + 1)),
        shape=(rows, nodes * trees),
    )


@dataclass
class Neighbours:
    columns: Array
    booster: xgboost.Booster
    nodes: int
    leaves: Array
    shares: Array  # (leaves, 2 * times): of each leaf's weight, what is at risk and what fails.

    def __call__(self, X: Array) -> Array:
        matrix = xgboost.DMatrix(X[self.columns].T, nthread=1)
        near = _membership(self.booster, matrix, self.nodes)[:, self.leaves] @ self.shares
        at_risk, failed = np.hsplit(near.astype(float), 2)
        return np.cumprod(1 - np.minimum(failed / (at_risk + 1e-9), 1 - 1e-9), axis=1)[None]


class SurvivalForest(CohortLearner):
    """A random forest split on log-rank scores, with Kaplan-Meier among a row's neighbours.

    It does not assume proportional hazards.

    Parameters
    ----------
    trees : int
    leaf_events : float
        The least number of expected events in a leaf.
    """

    is_local = True

    def __init__(self, trees: int = 60, leaf_events: float = 3.0) -> None:
        self.trees = trees
        self.leaf_events = leaf_events

    def _fit(self, cohort: Cohort) -> Curves:
        most, share = 128, cohort.events / cohort.weight.sum()
        booster, matrix = _prepare(
            cohort,
            num_parallel_tree=self.trees,
            max_depth=10,
            max_leaves=most,
            min_child_weight=max(self.leaf_events, cohort.events / 500) / share,
            reg_lambda=0,
            subsample=0.632,
            colsample_bynode=float(np.clip(1.2 / len(cohort.selected.compact) ** 0.5, 0.1, 0.7)),
        )
        expected = cohort.sets.expected(np.ones(len(cohort.y)))[0]
        booster.boost(matrix, 0, grad=expected - cohort.sets.events, hess=cohort.weight)
        members = _membership(booster, matrix, 2 * most).T.tocsr()
        sizes = members @ cohort.weight
        leaves = np.flatnonzero(sizes)
        counts = np.hstack(cohort.grid.locate(cohort.y)) * cohort.weight[:, None].astype(np.float32)
        shares = (members[leaves] @ counts / sizes[leaves, None]).astype(np.float32)
        return Neighbours(cohort.selected.compact, booster.reset(), 2 * most, leaves, shares)

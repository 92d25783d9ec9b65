"""Weights that maximise the AUC."""

import numpy as np
from scipy.optimize import differential_evolution
from scipy.stats import rankdata

from superlearner.data.arrays import Array
from superlearner.weights.base import Batch, LeastSquares


class RankLoss(LeastSquares):
    """One minus the AUC: a step function of the weights, so it is searched, not solved."""

    name = "auc"

    def losses(self, y: Array, prediction: Array) -> Array:
        """Influence values about the risk, which average to it."""
        ranks, event = rankdata(prediction[:, 0]), y == 1
        ranks[event] = 1 - (ranks[event] - rankdata(ranks[event])) / (~event).sum()
        ranks[~event] = (ranks[~event] - rankdata(ranks[~event])) / event.sum()
        risk = ranks[event].mean()
        return risk + (ranks - risk) / np.where(event, event.mean(), 1 - event.mean())

    def risk(self, y: Array, prediction: Array, weight: Array) -> float:
        return float(_discordance(prediction.T, y * weight, (1 - y) * weight)[0])

    def _solve(self, batch: Batch) -> Array:
        weights = super()._solve(batch)
        for start, Z, y, w, allowed in zip(weights, *batch, strict=True):
            cases, controls = y[:, 0] * w, (1 - y[:, 0]) * w
            if cases.any() and controls.any():
                start[allowed] = _best_ranking(Z[allowed, :, 0], cases, controls, start[allowed])
        return weights


def _discordance(scores: Array, cases: Array, controls: Array) -> Array:
    """One minus the weighted AUC of each row of ``scores``, ties counting half."""
    order = scores.argsort(axis=1)
    ordered = np.take_along_axis(scores, order, axis=1)
    fresh = np.ones(scores.shape, bool)
    fresh[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    ties = (fresh.cumsum(axis=1) - 1 + scores.shape[1] * np.arange(len(scores))[:, None]).ravel()
    case, control = (
        np.bincount(ties, mass[order].ravel(), scores.size).reshape(scores.shape)
        for mass in (cases, controls)
    )
    return (control * (case.cumsum(axis=1) - case / 2)).sum(axis=1) / cases.sum() / controls.sum()


def _best_ranking(Z: Array, cases: Array, controls: Array, start: Array) -> Array:
    def shares(points: Array) -> Array:
        positive = np.maximum(points, 0) + 1e-300  # Negative coordinates stand for exact zeros.
        return positive / positive.sum(axis=-1, keepdims=True)

    def risks(points: Array) -> Array:
        return np.concatenate(
            [
                _discordance(np.einsum("pl,ln->pn", shares(part), Z), cases, controls)
                for part in np.array_split(points.T, 1 + points.shape[1] * len(cases) // 2**21)
            ]
        )

    # With many rows the AUC is nearly smooth, and a short search is enough.
    size = int(np.clip(50_000 / len(cases), 16, 200))
    rng = np.random.default_rng(0)
    population = np.vstack([start, np.eye(len(Z)), rng.uniform(-0.25, 1, (size, len(Z)))])
    found = differential_evolution(
        risks,
        [(-0.25, 1.0)] * len(Z),
        strategy="rand1bin" if size > 50 else "best1bin",
        init=population,
        maxiter=size,
        tol=0,
        polish=False,
        vectorized=True,
        updating="deferred",
        rng=rng,
    )
    weights = shares(found.x)
    return np.where(weights > 1e-200, weights, 0.0)

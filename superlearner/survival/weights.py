"""Convex weights for survival curves, by the censoring-weighted Brier score."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from superlearner.core.arrays import Array
from superlearner.core.outcome import Family
from superlearner.core.weights import Method, Stack, best_learners
from superlearner.survival.curves import after_entry, completed, marginal_curves

_LEAST_FOLLOWED = 0.05
_ROUNDS = 3
_MOST_ROWS = 10_000


@dataclass(frozen=True)
class CurveBrier(Method):
    """The Brier score averaged over the grid, with outcomes completed for censoring.

    Rows are weighted by the Kaplan-Meier chance of being followed, and the ensemble's own curves
    stand in for what censoring hides. The weights are then right if censoring is unrelated to the
    features, and also if it is related but some mixture of the learners is right.
    """

    discrete: bool = False

    def _completed(self, y: Array, weight: Array, survival: Array | None = None) -> Array:
        grid = self.family.grid
        assert grid is not None
        marginal, followed = (after_entry(c, y, grid) for c in marginal_curves(y, weight, grid))
        survival = marginal if survival is None else survival
        return completed(y, grid, survival, np.maximum(followed, _LEAST_FOLLOWED))

    def _entered(self, curves: Array, y: Array) -> Array:
        assert self.family.grid is not None
        return after_entry(curves, y, self.family.grid)

    def losses(self, y: Array, prediction: Array, weight: Array | None = None) -> Array:
        alive = self._completed(y, np.ones(len(y)) if weight is None else weight)
        prediction = self._entered(prediction, y)
        return (prediction**2 + alive * (1 - 2 * prediction)).mean(axis=1)

    def risk(self, y: Array, prediction: Array, weight: Array) -> float:
        return float(np.average(self.losses(y, prediction, weight), weights=weight))

    def solve(self, stacks: Sequence[Stack]) -> Array:
        allowed = np.array([~np.isnan(stack.predictions[0, :, 0]) for stack in stacks])
        weights = guess = allowed / allowed.sum(axis=1, keepdims=True)
        if (allowed.sum(axis=1) == 1).all():
            return weights
        squares = Method(Family("continuous", self.family.outputs))
        stacks = [_enough(stack) for stack in stacks]
        stacks = [s._replace(predictions=self._entered(s.predictions, s.y)) for s in stacks]
        for _ in range(_ROUNDS):
            filled = [
                s._replace(y=self._completed(s.y, s.weight, self.combine(s.predictions, own)))
                for s, own in zip(stacks, guess, strict=True)
            ]
            weights = squares.solve(filled)
            guess = (guess + 2 * weights) / 3  # Damped, as the plain iteration can oscillate.
        return best_learners(squares, filled) if self.discrete else weights


def _enough(stack: Stack) -> Stack:
    """A handful of weights needs only so many rows."""
    weight = thinned(stack.y[:, 1], stack.weight, _MOST_ROWS, 0)
    kept = np.flatnonzero(weight)
    return Stack(stack.predictions[kept], stack.y[kept], weight[kept])


def thinned(event: Array, weight: Array, most: int, seed: int) -> Array:
    """Weights of a sample of at most about ``most`` rows, in which rare events all stay."""
    live = weight > 0
    if live.sum() <= most:
        return weight
    kind = event.astype(np.intp)
    counts = np.bincount(kind[live], minlength=2)
    quota = np.maximum(most / 2, most - counts[::-1])
    chance = np.minimum(quota / np.maximum(counts, 1), 1)[kind]
    return np.where(np.random.default_rng(seed).random(len(weight)) < chance, weight / chance, 0)

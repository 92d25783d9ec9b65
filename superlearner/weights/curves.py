"""Convex weights for survival curves, by the censoring-weighted Brier score."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from superlearner.data.arrays import Array
from superlearner.data.curves import after_entry, marginal_curves
from superlearner.data.follow_up import thinned
from superlearner.data.pseudo_outcomes import pseudo_outcome_function
from superlearner.weights.base import Stack, Weighting, later_copies
from superlearner.weights.simplex import minimise

_LEAST_FOLLOWED = 0.05
_ROUNDS = 3
_MOST_ROWS = 10_000


@dataclass(frozen=True)
class CurveBrier(Weighting):
    """The Brier score averaged over the grid and any causes, with doubly robust pseudo-outcomes.

    Rows are weighted by the Kaplan-Meier probability of being followed, and the ensemble's own
    curves stand in for what censoring hides. The weights are then right if censoring is unrelated
    to the features, and also if it is related but some mixture of the learners is right.
    """

    discrete: bool = False

    name = "brier"

    def _pseudo_outcomes(self, y: Array, weight: Array) -> Callable[[Array | None], Array]:
        """The way from the rows' survival curves, by default Kaplan-Meier's, to their outcomes."""
        grid = self.family.grid
        assert grid is not None
        curves = marginal_curves(y, weight, grid, self.family.n_causes)
        marginal, followed = (after_entry(own, y, grid) for own in curves)
        complete = pseudo_outcome_function(y, grid, np.maximum(followed, _LEAST_FOLLOWED))
        return lambda survival: complete(marginal if survival is None else survival)

    def _entered(self, curves: Array, y: Array) -> Array:
        assert self.family.grid is not None
        return after_entry(curves, y, self.family.grid)

    def losses(self, y: Array, prediction: Array, weight: Array | None = None) -> Array:
        alive = self._pseudo_outcomes(y, np.ones(len(y)) if weight is None else weight)(None)
        prediction = self._entered(prediction, y)
        return (prediction**2 + alive * (1 - 2 * prediction)).mean(axis=1)

    def risk(self, y: Array, prediction: Array, weight: Array) -> float:
        return float(np.average(self.losses(y, prediction, weight), weights=weight))

    def solve(self, stacks: Sequence[Stack]) -> Array:
        allowed = np.array([~np.isnan(stack.predictions[0, :, 0]) for stack in stacks])
        weights = guess = allowed / allowed.sum(axis=1, keepdims=True)
        if (allowed.sum(axis=1) == 1).all():
            return weights
        problems = [self._problem(_enough(stack)) for stack in stacks]
        curvature = np.array([problem.curvature for problem in problems])
        allowed &= ~np.array([problem.copies for problem in problems])
        support = None
        for _ in range(_ROUNDS):
            slope = np.array([one.slope(own) for one, own in zip(problems, guess, strict=True)])
            weights = minimise(curvature, slope, allowed, support)
            # Damped, as the plain iteration can oscillate.
            guess, support = (guess + 2 * weights) / 3, weights > 0
        if self.discrete:
            risks = np.where(allowed, np.einsum("bii->bi", curvature) + 2 * slope, np.inf)
            return np.eye(allowed.shape[1])[risks.argmin(axis=1)]
        return weights

    def best(self, stacks: Sequence[Stack]) -> Array:
        return replace(self, discrete=True).solve(stacks)

    def _problem(self, stack: Stack) -> _Problem:
        curves = self._entered(stack.predictions, stack.y)
        return _Problem(curves, stack.weight, self._pseudo_outcomes(stack.y, stack.weight))


class _Problem:
    """One stack's squared error as a quadratic in the weights. Only its slope ever changes."""

    def __init__(
        self, curves: Array, weight: Array, complete: Callable[[Array | None], Array]
    ) -> None:
        self._complete, self._root = complete, np.sqrt(weight / weight.sum())[:, None]
        # Errors from outcomes near the final ones keep the problem well conditioned.
        self._origin = np.ascontiguousarray(complete(None))
        errors = np.subtract(curves.transpose(1, 0, 2), self._origin, order="C")
        errors[np.isnan(errors[:, 0, 0])] = 0
        errors *= self._root
        self._errors = errors.reshape(len(errors), -1)
        self.curvature = self._errors @ self._errors.T
        self.copies = later_copies(errors[None], np.ones((1, len(errors)), bool))[0]

    def slope(self, weights: Array) -> Array:
        """With pseudo-outcomes from the mixture that has these weights."""
        mixed = (weights @ self._errors).reshape(self._origin.shape) / self._root + self._origin
        shift = (self._complete(np.clip(mixed, 0, 1)) - self._origin) * self._root
        return -(self._errors @ shift.ravel())


def _enough(stack: Stack) -> Stack:
    """A handful of weights needs only so many rows."""
    weight = thinned(stack.y["event"], stack.weight, _MOST_ROWS, 0)
    kept = slice(None) if weight.all() else np.flatnonzero(weight)
    return Stack(stack.predictions[kept], stack.y[kept], weight[kept])

"""Weight problems, and their solution by least squares."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from superlearner.data.arrays import Array, distinct_rows
from superlearner.data.outcome import Family
from superlearner.weights.simplex import minimise

CLIP = 1e-6
_BATCH_CELLS = 2**20
_ROUNDING = 1e-14


class Stack(NamedTuple):
    """One weight problem. A learner whose predictions are NaN has failed and gets no weight."""

    predictions: Array  # (rows, learners, outputs)
    y: Array
    weight: Array


class Batch(NamedTuple):
    """Stacks padded to one length, with row weights that sum to one."""

    Z: Array  # (problems, learners, rows, outputs)
    y: Array  # (problems, rows, outputs)
    w: Array  # (problems, rows)
    allowed: Array  # (problems, learners)


@dataclass(frozen=True)
class Weighting:
    """A way to weight learners: a loss, and a search over their convex combinations."""

    name: ClassVar[str]
    family: Family
    clip: float = CLIP

    def losses(self, y: Array, prediction: Array) -> Array:
        """Each row's loss, for predictions of shape (rows, outputs)."""
        raise NotImplementedError

    def risk(self, y: Array, prediction: Array, weight: Array) -> float:
        return float(np.average(self.losses(y, prediction), weights=weight))

    def combine(self, predictions: Array, weights: Array) -> Array:
        used = np.flatnonzero(weights)
        return mixture(predictions[:, used], weights[used])

    def solve(self, stacks: Sequence[Stack]) -> Array:
        """Weights of shape (problems, learners)."""
        stacks = [_merged(stack) for stack in stacks]
        step = max(1, _BATCH_CELLS // max(stack.predictions.size for stack in stacks))
        solved = []
        for start in range(0, len(stacks), step):
            batch = self._padded(stacks[start : start + step])
            alone = (batch.allowed.sum(axis=1) == 1).all()
            solved.append(batch.allowed.astype(float) if alone else self._solve(batch))
        return np.concatenate(solved)

    def best(self, stacks: Sequence[Stack]) -> Array:
        """Weights that pick each problem's one learner of least risk."""
        best = [np.nanargmin(learner_risks(self, stack)) for stack in stacks]
        return np.eye(stacks[0].predictions.shape[1])[best]

    def _solve(self, batch: Batch) -> Array:
        raise NotImplementedError

    def _expanded(self, y: Array) -> Array:
        if self.family.kind == "multiclass":
            return np.eye(self.family.outputs)[y.astype(np.intp)]
        return y.reshape(len(y), -1)

    def _padded(self, stacks: Sequence[Stack]) -> Batch:
        rows = max(len(stack.weight) for stack in stacks)
        _, learners, outputs = stacks[0].predictions.shape
        Z = np.zeros((len(stacks), learners, rows, outputs))
        y, w = np.zeros((len(stacks), rows, outputs)), np.zeros((len(stacks), rows))
        for place, stack in enumerate(stacks):
            used = len(stack.weight)
            Z[place, :, :used] = stack.predictions.transpose(1, 0, 2)
            y[place, :used] = self._expanded(stack.y)
            w[place, :used] = stack.weight / stack.weight.sum()
        allowed = ~np.isnan(Z.sum(axis=(2, 3)))
        Z[~allowed] = 0
        return Batch(Z, y, w, allowed & ~later_copies(Z, allowed))


def later_copies(Z: Array, allowed: Array) -> Array:
    """The learners that repeat an earlier one, to rounding. They add nothing, so get no weight."""
    fingerprints = np.einsum("bln,n->bl", Z[..., -1], np.cos(np.arange(Z.shape[2])))
    rounding = _ROUNDING * np.abs(Z[:, :, :64, -1]).max(axis=2)
    gaps = np.abs(fingerprints[:, :, None] - fingerprints[:, None, :])
    twins = np.tril(gaps <= Z.shape[2] * rounding[:, :, None], -1) & allowed[:, None]
    copies = np.zeros_like(allowed)
    for place, later, earlier in zip(*np.nonzero(twins), strict=True):
        distance = np.abs(Z[place, later] - Z[place, earlier]).max()
        copies[place, later] |= distance <= rounding[place, later]
    return copies


def mixture(predictions: Array, weights: Array) -> Array:
    # Row by row, unlike a matrix product, so that equal rows stay exactly tied.
    terms = (weight * predictions[:, learner] for learner, weight in enumerate(weights))
    return sum(terms, np.zeros(1))


def _merged(stack: Stack) -> Stack:
    """Coarse features give many identical rows; one of each, weighted, is the same problem."""
    sample = slice(0, 2000)
    if len(stack.y) < 5000 or len(distinct_rows(stack.predictions[sample])[0]) > 1500:
        return stack
    examples, places = distinct_rows(stack.predictions, stack.y)
    return Stack(stack.predictions[examples], stack.y[examples], np.bincount(places, stack.weight))


def gram(Z: Array, w: Array) -> Array:
    flat = (Z * np.sqrt(w)[:, None, :, None]).reshape(*Z.shape[:2], -1)
    return flat @ flat.transpose(0, 2, 1)


def mix(Z: Array, weights: Array) -> Array:
    return (weights[:, None, :] @ Z.reshape(*Z.shape[:2], -1)).reshape(len(Z), *Z.shape[2:])


def project(Z: Array, values: Array) -> Array:
    return (Z.reshape(*Z.shape[:2], -1) @ values.reshape(len(Z), -1, 1))[:, :, 0]


class LeastSquares(Weighting):
    name = "least_squares"

    def losses(self, y: Array, prediction: Array) -> Array:
        return ((self._expanded(y) - prediction) ** 2).sum(axis=-1)

    def _solve(self, batch: Batch) -> Array:
        errors = gram(batch.Z - batch.y[:, None], batch.w)
        return minimise(errors, np.zeros(batch.allowed.shape), batch.allowed)


class NonNegativeLeastSquares(LeastSquares):
    name = "nnls"

    def _solve(self, batch: Batch) -> Array:
        size = np.sqrt((batch.w[:, :, None] * batch.y**2).sum(axis=(1, 2)))[:, None, None]
        size[size == 0] = 1
        Z, y = batch.Z / size[:, None], batch.y / size
        curvature = gram(Z, batch.w)
        usable = batch.allowed & (np.einsum("bii->bi", curvature) > 0)
        usable[~usable.any(axis=1)] = batch.allowed[~usable.any(axis=1)]
        raw = minimise(curvature, -project(Z, y * batch.w[:, :, None]), usable, total=False)
        total = raw.sum(axis=1, keepdims=True)
        if total.min() > 1e-9:
            return raw / total
        # No learner points the right way, and predicting zero is no answer.
        return np.where(total > 1e-9, raw / np.maximum(total, 1e-9), super()._solve(batch))


def learner_risks(method: Weighting, stack: Stack) -> Array:
    """Each learner's mean loss; NaN for those that failed."""
    return np.array(
        [
            np.nan if np.isnan(prediction).any() else method.risk(stack.y, prediction, stack.weight)
            for prediction in stack.predictions.transpose(1, 0, 2)
        ]
    )

"""The ways of combining learners, and their weights."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import differential_evolution
from scipy.special import expit, logit, softmax, xlogy
from scipy.stats import rankdata

from superlearner.core.arrays import Array, distinct_rows, listed
from superlearner.core.data import RowReader
from superlearner.core.outcome import BINARY, CONTINUOUS, Family
from superlearner.core.simplex import minimise

CLIP = 1e-6
_BATCH_CELLS = 2**20


class Stack(NamedTuple):
    """One weight problem. A learner whose predictions are NaN has failed and gets no weight."""

    predictions: Array  # (rows, learners, outputs)
    y: Array
    weight: Array


class _Batch(NamedTuple):
    """Stacks padded to one length, with row weights that sum to one."""

    Z: Array  # (problems, learners, rows, outputs)
    y: Array  # (problems, rows, outputs)
    w: Array  # (problems, rows)
    allowed: Array  # (problems, learners)


@dataclass(frozen=True)
class Method:
    """Least squares over convex combinations. Subclasses change the loss or the search."""

    family: Family
    clip: float = CLIP

    def losses(self, y: Array, prediction: Array) -> Array:
        """Each row's loss, for predictions of shape (rows, outputs)."""
        return ((self._expanded(y) - prediction) ** 2).sum(axis=-1)

    def risk(self, y: Array, prediction: Array, weight: Array) -> float:
        return float(np.average(self.losses(y, prediction), weights=weight))

    def combine(self, predictions: Array, weights: Array) -> Array:
        used = np.flatnonzero(weights)
        return _mixture(predictions[:, used], weights[used])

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

    def _solve(self, batch: _Batch) -> Array:
        errors = _gram(batch.Z - batch.y[:, None], batch.w)
        return minimise(errors, np.zeros(batch.allowed.shape), batch.allowed)

    def _expanded(self, y: Array) -> Array:
        if self.family.kind == "multiclass":
            return np.eye(self.family.outputs)[y.astype(np.intp)]
        return y.reshape(len(y), -1)

    def _padded(self, stacks: Sequence[Stack]) -> _Batch:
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
        # An exact copy adds nothing, so the first of each keeps the weight.
        fingerprints = np.einsum("blno,n->bl", Z, np.cos(np.arange(rows)))
        twins = np.tril(fingerprints[:, :, None] == fingerprints[:, None, :], -1) & allowed[:, None]
        for place, later, earlier in zip(*np.nonzero(twins), strict=True):
            if np.array_equal(Z[place, later], Z[place, earlier]):
                allowed[place, later] = False
        return _Batch(Z, y, w, allowed)


def _mixture(predictions: Array, weights: Array) -> Array:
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


def _gram(Z: Array, w: Array) -> Array:
    flat = (Z * np.sqrt(w)[:, None, :, None]).reshape(*Z.shape[:2], -1)
    return flat @ flat.transpose(0, 2, 1)


def _mixed(Z: Array, weights: Array) -> Array:
    return (weights[:, None, :] @ Z.reshape(*Z.shape[:2], -1)).reshape(len(Z), *Z.shape[2:])


def _projected(Z: Array, values: Array) -> Array:
    return (Z.reshape(*Z.shape[:2], -1) @ values.reshape(len(Z), -1, 1))[:, :, 0]


class NonNegativeLeastSquares(Method):
    def _solve(self, batch: _Batch) -> Array:
        size = np.sqrt((batch.w[:, :, None] * batch.y**2).sum(axis=(1, 2)))[:, None, None]
        size[size == 0] = 1
        Z, y = batch.Z / size[:, None], batch.y / size
        curvature = _gram(Z, batch.w)
        usable = batch.allowed & (np.einsum("bii->bi", curvature) > 0)
        usable[~usable.any(axis=1)] = batch.allowed[~usable.any(axis=1)]
        raw = minimise(curvature, -_projected(Z, y * batch.w[:, :, None]), usable, total=False)
        total = raw.sum(axis=1, keepdims=True)
        if total.min() > 1e-9:
            return raw / total
        # No learner points the right way, and predicting zero is no answer.
        return np.where(total > 1e-9, raw / np.maximum(total, 1e-9), super()._solve(batch))


class Likelihood(Method):
    """A smooth loss, minimised by Newton steps that are each a quadratic programme."""

    def _inputs(self, batch: _Batch) -> _Batch:
        """The batch on the scale on which it is mixed."""
        raise NotImplementedError

    def _loss(self, mixed: Array, y: Array) -> Array:
        raise NotImplementedError

    def _derivatives(self, batch: _Batch, mixed: Array) -> tuple[Array, Array]:
        raise NotImplementedError

    def _solve(self, batch: _Batch) -> Array:
        batch = self._inputs(batch)

        def objective(mixed: Array) -> Array:
            return (self._loss(mixed, batch.y) * batch.w).sum(axis=1)

        weights = batch.allowed / batch.allowed.sum(axis=1, keepdims=True)
        mixed = _mixed(batch.Z, weights)
        value, support = objective(mixed), None
        moving = np.ones(len(weights), bool)
        for _ in range(60):
            gradient, curvature = self._derivatives(batch, mixed)
            slope = gradient - np.einsum("bij,bj->bi", curvature, weights)
            goal = minimise(curvature, slope, batch.allowed, support)
            support, direction = goal > 0, (goal - weights) * moving[:, None]
            change, step = _mixed(batch.Z, direction), np.ones(len(weights))
            for _ in range(25):
                tried = objective(mixed + step[:, None, None] * change)
                worse = ~(tried <= value + 1e-14)
                if not worse.any():
                    break
                step[worse] /= 2
            weights = weights + step[:, None] * direction
            mixed = mixed + step[:, None, None] * change
            moving &= -(gradient * direction).sum(axis=1) > 1e-10 * (np.abs(value) + 1e-6)
            value = tried
            if not moving.any():
                break
        weights[weights < 1e-9] = 0
        return weights / weights.sum(axis=1, keepdims=True)

    def _clipped(self, probabilities: Array) -> Array:
        return np.clip(probabilities, self.clip, 1 - self.clip)

    def _likelihood(self, probabilities: Array, y: Array) -> Array:
        """The probability given to the class that occurred."""
        if self.family.kind == "binary":
            return np.abs(1 - y - self._clipped(probabilities))
        return (self._clipped(probabilities) * y).sum(axis=-1, keepdims=True)

    def losses(self, y: Array, prediction: Array) -> Array:
        return -np.log(self._likelihood(prediction, self._expanded(y))[:, 0])


class LogLoss(Likelihood):
    def _inputs(self, batch: _Batch) -> _Batch:
        return batch._replace(Z=np.maximum(self._likelihood(batch.Z, batch.y[:, None]), self.clip))

    def _loss(self, mixed: Array, y: Array) -> Array:
        return -np.log(mixed[:, :, 0])

    def _derivatives(self, batch: _Batch, mixed: Array) -> tuple[Array, Array]:
        pull = batch.w / mixed[:, :, 0]
        return -_projected(batch.Z, pull), _gram(batch.Z, pull / mixed[:, :, 0])


class Logit(Likelihood):
    def _link(self, probabilities: Array) -> Array:
        return (logit if self.family.kind == "binary" else np.log)(self._clipped(probabilities))

    def _mean(self, mixed: Array) -> Array:
        return expit(mixed) if self.family.kind == "binary" else softmax(mixed, axis=-1)

    def combine(self, predictions: Array, weights: Array) -> Array:
        used = np.flatnonzero(weights)
        if len(used) == 1:
            return predictions[:, used[0]]
        return self._mean(_mixture(self._link(predictions[:, used]), weights[used]))

    def _inputs(self, batch: _Batch) -> _Batch:
        return batch._replace(Z=self._link(batch.Z))

    def _loss(self, mixed: Array, y: Array) -> Array:
        total = np.exp(mixed).sum(axis=-1) + (self.family.kind == "binary")
        return np.log(total) - (mixed * y).sum(axis=-1)

    def _derivatives(self, batch: _Batch, mixed: Array) -> tuple[Array, Array]:
        mean = self._mean(mixed)
        gradient = _projected(batch.Z, (mean - batch.y) * batch.w[:, :, None])
        if self.family.kind == "binary":
            return gradient, _gram(batch.Z, batch.w * (mean * (1 - mean))[:, :, 0])
        centred = batch.Z - (batch.Z * mean[:, None]).sum(axis=-1, keepdims=True)
        return gradient, _gram(centred * np.sqrt(mean)[:, None], batch.w)


class Poisson(Likelihood):
    def losses(self, y: Array, prediction: Array) -> Array:
        mean = np.maximum(prediction[:, 0], self.clip * (y.mean() or 1))
        return 2 * (xlogy(y, y / mean) - y + mean)

    def _inputs(self, batch: _Batch) -> _Batch:
        unit = (batch.y[:, :, 0] * batch.w).sum(axis=1)[:, None, None]
        unit[unit == 0] = 1
        return batch._replace(Z=np.maximum(batch.Z / unit[:, None], self.clip), y=batch.y / unit)

    def _loss(self, mixed: Array, y: Array) -> Array:
        return (mixed - y * np.log(mixed))[:, :, 0]

    def _derivatives(self, batch: _Batch, mixed: Array) -> tuple[Array, Array]:
        ratio = (batch.y / mixed)[:, :, 0]
        # Zero counts have no curvature, and the quadratic programme needs a little.
        curvature = _gram(batch.Z, batch.w * (ratio + 1e-6) / mixed[:, :, 0])
        return _projected(batch.Z, batch.w * (1 - ratio)), curvature


class RankLoss(Method):
    """One minus the AUC: a step function of the weights, so it is searched, not solved."""

    def losses(self, y: Array, prediction: Array) -> Array:
        """Influence values about the risk, which average to it."""
        ranks, event = rankdata(prediction[:, 0]), y == 1
        ranks[event] = 1 - (ranks[event] - rankdata(ranks[event])) / (~event).sum()
        ranks[~event] = (ranks[~event] - rankdata(ranks[~event])) / event.sum()
        risk = ranks[event].mean()
        return risk + (ranks - risk) / np.where(event, event.mean(), 1 - event.mean())

    def risk(self, y: Array, prediction: Array, weight: Array) -> float:
        return float(_discordance(prediction.T, y * weight, (1 - y) * weight)[0])

    def _solve(self, batch: _Batch) -> Array:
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


class Discrete(Method):
    """All the weight on the learner with the least loss."""

    def losses(self, y: Array, prediction: Array) -> Array:
        return make_method(None, self.family, self.clip).losses(y, prediction)

    def solve(self, stacks: Sequence[Stack]) -> Array:
        return best_learners(self, stacks)


def learner_risks(method: Method, stack: Stack) -> Array:
    """Each learner's mean loss; NaN for those that failed."""
    return np.array(
        [
            np.nan if np.isnan(prediction).any() else method.risk(stack.y, prediction, stack.weight)
            for prediction in stack.predictions.transpose(1, 0, 2)
        ]
    )


def best_learners(method: Method, stacks: Sequence[Stack]) -> Array:
    best = [np.nanargmin(learner_risks(method, stack)) for stack in stacks]
    return np.eye(stacks[0].predictions.shape[1])[best]


_CLASSES = ("binary", "multiclass")
_METHODS: dict[str, tuple[type[Method], tuple[str, ...]]] = {
    "least_squares": (Method, ("continuous", "count", *_CLASSES)),
    "nnls": (NonNegativeLeastSquares, ("continuous", "count", *_CLASSES)),
    "log_loss": (LogLoss, _CLASSES),
    "logit": (Logit, _CLASSES),
    "auc": (RankLoss, ("binary",)),
    "poisson": (Poisson, ("count",)),
    "discrete": (Discrete, ("continuous", "count", *_CLASSES)),
}
DEFAULT_METHODS = {
    "continuous": "least_squares",
    "count": "poisson",
    "binary": "log_loss",
    "multiclass": "log_loss",
}


def make_method(name: str | None, family: Family, clip: float = CLIP) -> Method:
    """The named method, or the family's default for None."""
    suitable = [known for known, (_, kinds) in _METHODS.items() if family.kind in kinds]
    name = DEFAULT_METHODS[family.kind] if name is None else name
    if name not in suitable:
        raise ValueError(
            f"method={name!r} does not suit a {family.kind} outcome. Use {listed(suitable, 9)}."
        )
    return _METHODS[name][0](family, clip)


def ensemble_weights(
    Z: Any, y: Any, method: str = "least_squares", sample_weight: Any = None, clip: float = CLIP
) -> Array:
    """Find the best convex combination of out-of-fold predictions.

    Parameters
    ----------
    Z : array of shape (n_samples, n_learners) or (n_samples, n_learners, n_classes)
        Each learner's predictions; probabilities for classes.
    y : array of shape (n_samples,)
        Outcomes; classes are coded from 0.
    method : {"least_squares", "log_loss", "logit", "auc", "nnls", "poisson", "discrete"}
        ``"discrete"`` compares squared errors, or log-losses when ``Z`` has a class axis.
    sample_weight : array of shape (n_samples,), optional
    clip : float
        Likelihood methods keep probabilities within ``[clip, 1 - clip]``.

    Returns
    -------
    ndarray of shape (n_learners,)
        Non-negative weights that sum to one.
    """
    Z = np.asarray(Z, float)
    if Z.ndim not in (2, 3) or 0 in Z.shape or not np.isfinite(Z).all():
        raise ValueError(
            "Z must hold finite predictions, with a row per sample and a column per learner. "
            "Drop the learners that have gaps."
        )
    if not 0 < clip < 0.5:
        raise ValueError(f"clip must be above 0 and below 0.5, not {clip!r}.")
    rows = RowReader(len(Z))
    y, weight = rows.numbers(y, "y"), rows.weights(sample_weight)
    if Z.ndim == 3:
        family = Family("multiclass", Z.shape[2])
    elif method == "poisson":
        family = Family("count")
        if min(y.min(), Z.min()) < 0:
            raise ValueError("method='poisson' needs y and Z from 0 up. Use 'least_squares'.")
    else:
        family = BINARY if method in ("log_loss", "logit", "auc") else CONTINUOUS
    if family.has_classes and not np.isin(y, np.arange(family.n_classes)).all():
        raise ValueError(f"method={method!r} needs y coded 0 to {family.n_classes - 1}. Recode it.")
    if method in ("log_loss", "logit") and (Z.min() < 0 or Z.max() > 1):
        raise ValueError(f"method={method!r} needs probabilities in Z. Use 'least_squares'.")
    stack = Stack(Z.reshape(*Z.shape[:2], -1), y, weight)
    return make_method(method, family, clip).solve([stack])[0]

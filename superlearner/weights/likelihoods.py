"""Weights that maximise a likelihood."""

import numpy as np
from scipy.special import expit, logit, softmax, xlogy

from superlearner.data.arrays import Array
from superlearner.weights.base import Batch, Weighting, gram, mix, mixture, project
from superlearner.weights.simplex import minimise


class Likelihood(Weighting):
    """A smooth loss, minimised by Newton steps that are each a quadratic programme."""

    def _inputs(self, batch: Batch) -> Batch:
        """The batch on the scale on which it is mixed."""
        raise NotImplementedError

    def _loss(self, mixed: Array, y: Array) -> Array:
        raise NotImplementedError

    def _derivatives(self, batch: Batch, mixed: Array) -> tuple[Array, Array]:
        raise NotImplementedError

    def _solve(self, batch: Batch) -> Array:
        batch = self._inputs(batch)

        def objective(mixed: Array) -> Array:
            return (self._loss(mixed, batch.y) * batch.w).sum(axis=1)

        weights = batch.allowed / batch.allowed.sum(axis=1, keepdims=True)
        mixed = mix(batch.Z, weights)
        value, support = objective(mixed), None
        moving = np.ones(len(weights), bool)
        for _ in range(60):
            gradient, curvature = self._derivatives(batch, mixed)
            slope = gradient - np.einsum("bij,bj->bi", curvature, weights)
            proposal = minimise(curvature, slope, batch.allowed, support)
            support, direction = proposal > 0, (proposal - weights) * moving[:, None]
            change, step = mix(batch.Z, direction), np.ones(len(weights))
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
    name = "log_loss"

    def _inputs(self, batch: Batch) -> Batch:
        return batch._replace(Z=np.maximum(self._likelihood(batch.Z, batch.y[:, None]), self.clip))

    def _loss(self, mixed: Array, y: Array) -> Array:
        return -np.log(mixed[:, :, 0])

    def _derivatives(self, batch: Batch, mixed: Array) -> tuple[Array, Array]:
        pull = batch.w / mixed[:, :, 0]
        return -project(batch.Z, pull), gram(batch.Z, pull / mixed[:, :, 0])


class Logit(Likelihood):
    name = "logit"

    def _link(self, probabilities: Array) -> Array:
        return (logit if self.family.kind == "binary" else np.log)(self._clipped(probabilities))

    def _mean(self, mixed: Array) -> Array:
        return expit(mixed) if self.family.kind == "binary" else softmax(mixed, axis=-1)

    def combine(self, predictions: Array, weights: Array) -> Array:
        used = np.flatnonzero(weights)
        if len(used) == 1:
            return predictions[:, used[0]]
        return self._mean(mixture(self._link(predictions[:, used]), weights[used]))

    def _inputs(self, batch: Batch) -> Batch:
        return batch._replace(Z=self._link(batch.Z))

    def _loss(self, mixed: Array, y: Array) -> Array:
        total = np.exp(mixed).sum(axis=-1) + (self.family.kind == "binary")
        return np.log(total) - (mixed * y).sum(axis=-1)

    def _derivatives(self, batch: Batch, mixed: Array) -> tuple[Array, Array]:
        mean = self._mean(mixed)
        gradient = project(batch.Z, (mean - batch.y) * batch.w[:, :, None])
        if self.family.kind == "binary":
            return gradient, gram(batch.Z, batch.w * (mean * (1 - mean))[:, :, 0])
        centred = batch.Z - (batch.Z * mean[:, None]).sum(axis=-1, keepdims=True)
        return gradient, gram(centred * np.sqrt(mean)[:, None], batch.w)


class Poisson(Likelihood):
    name = "poisson"

    def losses(self, y: Array, prediction: Array) -> Array:
        mean = np.maximum(prediction[:, 0], self.clip * (y.mean() or 1))
        return 2 * (xlogy(y, y / mean) - y + mean)

    def _inputs(self, batch: Batch) -> Batch:
        unit = (batch.y[:, :, 0] * batch.w).sum(axis=1)[:, None, None]
        unit[unit == 0] = 1
        return batch._replace(Z=np.maximum(batch.Z / unit[:, None], self.clip), y=batch.y / unit)

    def _loss(self, mixed: Array, y: Array) -> Array:
        return (mixed - y * np.log(mixed))[:, :, 0]

    def _derivatives(self, batch: Batch, mixed: Array) -> tuple[Array, Array]:
        ratio = (batch.y / mixed)[:, :, 0]
        # Zero counts have no curvature, and the quadratic programme needs a little.
        curvature = gram(batch.Z, batch.w * (ratio + 1e-6) / mixed[:, :, 0])
        return project(batch.Z, batch.w * (1 - ratio)), curvature

"""From least-squares scores of classes to their probabilities."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from superlearner.data.arrays import Array
from superlearner.learners.encoded_fold import EncodedFold
from superlearner.learners.penalised import inverse_root


def ridge_leverage(fold: EncodedFold, basis: Array, ridge: Array) -> Array:
    """Each row's leverage per unit of weight, beyond the intercept's."""
    live = np.isfinite(ridge)
    if not live.any():
        return np.zeros(fold.rows)
    centred = basis[live] - (basis[live] @ fold.weight / fold.size)[:, None]
    gram = (centred * fold.weight) @ centred.T
    gram.flat[:: len(gram) + 1] += ridge[live] + 1e-11 * gram.trace() + 1e-12
    return ((inverse_root(gram) @ centred) ** 2).sum(axis=0)


def held_out_scores(fold: EncodedFold, scores: Array, leverage: Array) -> Array:
    """Each row's fitted values had it been left out."""
    own = np.minimum(fold.weight, 4)[:, None]
    total = np.minimum((leverage[:, None] + 1 / fold.size) * own, 0.95)
    # The intercept's own leave-one-out shift would predict the outcome in reverse.
    return scores - (fold.y - scores) * (total - own / fold.size) / (1 - total)


def multinomial_calibration(fold: EncodedFold, held_out: Array) -> Array:
    """A multinomial logit on leave-one-out class scores, drawn towards a plain temperature."""
    weight, y = fold.weight, fold.y
    inputs = np.column_stack([np.ones(fold.rows), 4 * (held_out - fold.mean)])
    classes, prior = y.shape[1], np.log(fold.mean + 1e-9)
    diagonal = np.eye(classes + 1, classes, -1)

    def matrix(parameters: Array) -> Array:
        return parameters[1:].reshape(diagonal.shape) + parameters[0] * diagonal

    def objective(parameters: Array) -> tuple[float, Array]:
        probability = softmax(inputs @ matrix(parameters) + prior, axis=1)
        slope = inputs.T @ ((probability - y) * weight[:, None])
        loss = -weight @ np.log((probability * y).sum(axis=1) + 1e-300)
        penalty = parameters * np.r_[0.1, np.full(classes, 0.5), np.full(classes**2, 0.5 * classes)]
        gradient = np.r_[np.vdot(slope, diagonal), slope.ravel()] + penalty
        return (loss + penalty @ parameters / 2) / fold.size, gradient / fold.size

    start = np.r_[1.5, np.zeros(diagonal.size)]
    found = minimize(objective, start, jac=True, method="L-BFGS-B", options={"ftol": 1e-5})
    fitted = matrix(found.x)
    fitted[1:] *= 4
    fitted[0] += prior - fold.mean @ fitted[1:]
    return fitted

"""Models that are sums of terms, each a few functions of the encoded columns."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from superlearner.data.arrays import Array, blocks
from superlearner.learners import penalised
from superlearner.learners.encoded_fold import EncodedFold, Link


@dataclass(frozen=True, kw_only=True, eq=False)
class Term:
    """Basis functions that share one penalty, or with ``separate`` have one each."""

    separate: bool = False
    strictness: float = 1.0
    penalties: Array | float = np.nan

    def expand(self, X: Array) -> Array:
        """The functions' values, of shape (functions, rows)."""
        raise NotImplementedError

    def only(self, selected: Array) -> Term:
        """A term with separate penalties, cut down to some of its functions."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Lines(Term):
    columns: Array

    def expand(self, X: Array) -> Array:
        return X[self.columns].astype(float)

    def only(self, selected: Array) -> Term:
        return replace(self, columns=self.columns[selected])


@dataclass
class TermModel:
    """Fitted terms. Classes are scored by least squares, then mapped to calibrated logits."""

    link: Link
    terms: list[Term]
    coefficients: list[Array]
    intercept: Array
    calibration: Array | None = None

    def scores(self, X: Array) -> Array:
        scores = np.tile(self.intercept, (X.shape[1], 1))
        for term, coefficients in zip(self.terms, self.coefficients, strict=True):
            for rows in blocks(X.shape[1], len(coefficients)):
                scores[rows] += term.expand(X[:, rows]).T @ coefficients
        return scores

    def links(self, X: Array) -> Array:
        scores = self.scores(X)
        if self.calibration is None:
            return scores
        return scores @ self.calibration[1:] + self.calibration[0]


@dataclass
class Fit:
    """A term model with what later stages need in order to build on it."""

    model: TermModel
    df: list[float]
    scores: Array
    dispersion: float


@dataclass
class ModelPath:
    """Several term models, one for each of a learner's variants."""

    models: list[TermModel]
    last: Fit | None = field(default=None, repr=False)

    def means(self, X: Array) -> Array:
        return self.models[0].link.mean(np.stack([model.links(X) for model in self.models]))

    def __getstate__(self) -> dict[str, object]:
        return {"models": self.models, "last": None}  # Workers need not send back ``last``.


def fit_terms(
    fold: EncodedFold, terms: list[Term], near: Fit | None = None, updates: int = 8
) -> Fit:
    """Fit the terms jointly and drop those that the data do not support."""
    parts = [term.expand(fold.X) for term in terms]
    counts = [len(part) if term.separate else 1 for term, part in zip(terms, parts, strict=True)]
    firsts, starts = np.cumsum([0, *counts]), np.cumsum([0, *map(len, parts)])
    basis = np.concatenate(parts) if parts else np.empty((0, fold.rows))
    groups, penalties = np.empty(len(basis), np.intp), np.empty(firsts[-1])
    for place, term in enumerate(terms):
        groups[starts[place] : starts[place + 1]] = np.arange(firsts[place], firsts[place + 1])
        penalties[firsts[place] : firsts[place + 1]] = term.penalties
    del parts
    strictness = np.repeat([term.strictness for term in terms], np.array(counts, np.intp))
    start = None if near is None else near.scores
    solution = penalised.solve(fold, basis, groups, strictness, penalties, start, updates)

    model = TermModel(fold.link, [], [], solution.intercept)
    df = []
    for place, term in enumerate(terms):
        own = slice(firsts[place], firsts[place + 1])
        alive = np.isfinite(solution.penalties[own])
        if not alive.any():
            continue
        coefficients = solution.coefficients[starts[place] : starts[place + 1]]
        if not alive.all():
            term, coefficients = term.only(alive), coefficients[alive]
        model.terms.append(replace(term, penalties=solution.penalties[own][alive]))
        model.coefficients.append(coefficients)
        df.append(float(solution.df[own].sum()))
    if fold.link.kind == "multiclass":
        model.calibration = _calibration(fold, basis, solution.penalties[groups], solution.link)
    return Fit(model, df, solution.link, solution.dispersion)


def _calibration(fold: EncodedFold, basis: Array, ridge: Array, scores: Array) -> Array:
    """A multinomial logit on leave-one-out class scores, drawn towards a plain temperature."""
    weight, y, live = fold.weight, fold.y, np.isfinite(ridge)
    leverage = np.full(fold.rows, 1 / fold.size)
    if live.any():
        centred = basis[live] - (basis[live] @ weight / fold.size)[:, None]
        gram = (centred * weight) @ centred.T
        gram.flat[:: len(gram) + 1] += ridge[live] + 1e-9 * gram.trace() / len(gram) + 1e-12
        leverage += ((penalised.inverse_root(gram) @ centred) ** 2).sum(axis=0)
    leverage = np.minimum(leverage * np.minimum(weight, 4), 0.95)[:, None]
    # The intercept's own leave-one-out shift would predict the class in reverse.
    held_out = scores - (y - scores) * (leverage - np.minimum(weight, 4)[:, None] / fold.size) / (
        1 - leverage
    )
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

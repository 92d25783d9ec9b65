"""Models that are sums of terms, each a few functions of the encoded columns."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from superlearner.data.arrays import Array, blocks
from superlearner.learners import penalised
from superlearner.learners.class_scores import (
    held_out_scores,
    multinomial_calibration,
    ridge_leverage,
)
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
    fold: EncodedFold,
    terms: list[Term],
    near: Fit | None = None,
    updates: int = 8,
    transform: Callable[[Array], Array] | None = None,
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
    if transform is not None:
        basis = transform(basis)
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
        leverage = ridge_leverage(fold, basis, solution.penalties[groups])
        held_out = held_out_scores(fold, solution.link, leverage)
        model.calibration = multinomial_calibration(fold, held_out)
    return Fit(model, df, solution.link, solution.dispersion)

"""Kernel ridge regression on landmarks, for smooth interactions."""

from dataclasses import dataclass, replace

import numpy as np

from superlearner.data.arrays import Array, blocks
from superlearner.learners.base import EncodedLearner
from superlearner.learners.boosting import Boosting
from superlearner.learners.encoded_fold import EncodedFold, Link, SelectedColumns
from superlearner.learners.penalised import inverse_root
from superlearner.learners.terms import Lines, ModelPath, Term, TermModel, fit_terms

_MOST_COLUMNS = 100


@dataclass(frozen=True)
class Space:
    """Standardised columns, nearly linear in their bulk and logarithmic in their tails."""

    columns: Array
    width: Array
    spread: Array

    @classmethod
    def of(cls, fold: EncodedFold, columns: Array) -> Space:
        low, high = fold.quartiles(columns).T
        width = np.where(high > low, np.maximum(2 * (high - low), 0.1), 2)[:, None]
        values = np.arcsinh(fold.X[columns] / width)
        two_valued = fold.distinct[columns] <= 2
        spread = np.where(two_valued, np.ptp(values, axis=1) / 2, values.std(axis=1))
        return cls(columns, width, np.maximum(spread, 1e-6)[:, None])

    def locate(self, X: Array) -> Array:
        return (np.arcsinh(X[self.columns] / self.width) / self.spread).astype(float)


def _similarity(left: Array, right: Array) -> Array:
    distance = left.T @ right
    distance -= (left**2).sum(axis=0)[:, None] / 2
    distance -= (right**2).sum(axis=0) / 2
    return np.exp(distance, out=distance)


@dataclass(frozen=True, eq=False)
class Landmarks(Term):
    """Gaussian bumps, whitened so that a ridge penalty is the kernel's norm (Nyström)."""

    space: Space
    metric: Array
    points: Array
    whitening: Array

    def expand(self, X: Array) -> Array:
        values = np.empty((len(self.whitening), X.shape[1]))
        for rows in blocks(X.shape[1], self.points.shape[1]):
            where = self.metric @ self.space.locate(X[:, rows])
            values[:, rows] = self.whitening @ _similarity(self.points, where)
        return values

    def steepness(self, X: Array, coefficients: Array) -> Array:
        """The mean outer product of the fitted function's gradient."""
        where = self.metric @ self.space.locate(X)
        similarity = _similarity(self.points, where)
        total = np.zeros((len(where), len(where)))
        for heights in (self.whitening.T @ coefficients).T:
            gradient = (self.points * heights) @ similarity - where * (heights @ similarity)
            total += gradient @ gradient.T
        return self.metric.T @ total @ self.metric


def _guide(selected: SelectedColumns) -> Boosting:
    """The default library's own booster where it has no engineered columns, else a rough one."""
    return Boosting(engineer=True) if selected.is_screened else Boosting(effort=0.25)


def relevance(fold: EncodedFold, selected: SelectedColumns) -> Array:
    """Each compact column's share of what boosting gains."""
    return _guide(selected).fitted(fold, selected).trees.relevance()


class Kernel(EncodedLearner):
    """Gaussian kernel ridge, with distances that stress the directions that matter.

    The first distances weigh columns by their use in boosting. Each refinement stretches them
    along the directions in which the last fit was steepest.

    Parameters
    ----------
    refinements : int
    effort : float
        Multiplies the landmarks, of which there are 64 to 300, growing with the rows.
    log : bool
        Fit a positive, skewed outcome on the log scale.
    max_columns : int, optional
        As for :class:`Linear`.
    """

    is_averaged = True

    def __init__(
        self,
        refinements: int = 1,
        effort: float = 1.0,
        log: bool = False,
        max_columns: int | None = None,
    ) -> None:
        self.refinements = refinements
        self.effort = effort
        self.log = log
        self.max_columns = max_columns

    @property
    def is_local(self) -> bool:
        return True

    def _inputs(self, selected: SelectedColumns) -> tuple[Array, ...]:
        return (selected.compact,)

    def _used(self, fold: EncodedFold, selected: SelectedColumns) -> Array:
        return _guide(selected).fitted(fold, selected).trees.used

    def _fit(self, fold: EncodedFold, selected: SelectedColumns) -> ModelPath:
        gains = relevance(fold, selected)
        useful = np.argsort(-gains, kind="stable")[: min(np.count_nonzero(gains), _MOST_COLUMNS)]
        if not len(useful):
            return ModelPath([fit_terms(fold, []).model])
        evidence = fold.information * fold.y.shape[1] ** 0.5
        wanted = int(self.effort * max(1.8 * evidence**0.5, 64))
        count = min(wanted, int(300 * self.effort))
        space = Space.of(fold, selected.compact[useful])
        metric = np.diag(np.sqrt(gains[useful]))
        for _ in range(self.refinements):
            few = max(count // 2, 48)
            metric = _refined(fold.thinned(20 * few), space, metric, few)
        lines = [Lines(space.columns[:20])]
        return ModelPath([_fit_bumps(fold.thinned(40 * wanted), space, metric, count, lines)])


def _fit_bumps(
    fold: EncodedFold, space: Space, metric: Array, count: int, others: list[Lines]
) -> TermModel:
    where = metric @ space.locate(fold.X)
    reach = np.sqrt(where.var(axis=1).sum() + 1e-300)
    points = where[:, fold.rng().permutation(fold.rows)[:count]] / reach
    whitening = inverse_root(_similarity(points, points) + 1e-6 * np.eye(points.shape[1]))
    bumps = Landmarks(space, metric / reach, points, whitening)
    model = fit_terms(fold, [bumps, *others], updates=5 if others else 3).model
    if model.terms and isinstance(fitted := model.terms[0], Landmarks):
        # The bumps' heights are all that prediction needs, and far less to store.
        model.terms[0] = replace(fitted, whitening=model.coefficients[0].T @ whitening)
        model.coefficients[0] = np.eye(fold.y.shape[1])
    return model


def _refined(fold: EncodedFold, space: Space, metric: Array, count: int) -> Array:
    # Only directions are wanted, and least squares finds them in one step for any outcome.
    linear = fold.with_outcome(fold.y, Link("continuous"))
    model = _fit_bumps(linear, space, metric, count, [])
    if not model.terms:
        return metric
    bumps = model.terms[0]
    assert isinstance(bumps, Landmarks)
    strengths, directions = np.linalg.eigh(bumps.steepness(fold.X[:, :500], model.coefficients[0]))
    return np.sqrt(np.maximum(strengths / (strengths[-1] or 1), 0))[:, None] * directions.T

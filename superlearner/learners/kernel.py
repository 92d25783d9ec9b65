"""Kernel ridge regression on landmarks, for smooth interactions."""

from dataclasses import dataclass

import numpy as np

from superlearner.core.arrays import Array
from superlearner.learners.base import EncodedLearner
from superlearner.learners.design import Design, Kept
from superlearner.learners.penalised import inverse_root
from superlearner.learners.terms import Lines, Path, Term, fit_terms
from superlearner.learners.trees import Boosting


def _softened(X: Array, columns: Array, width: Array) -> Array:
    """Nearly linear in the bulk of a column, logarithmic in its tails."""
    return np.arcsinh(X[columns] / width[:, None]).astype(float)


def _similarity(left: Array, right: Array) -> Array:
    distance = left.T @ right
    distance -= (left**2).sum(axis=0)[:, None] / 2
    distance -= (right**2).sum(axis=0) / 2
    return np.exp(distance, out=distance)


@dataclass(frozen=True, eq=False)
class Landmarks(Term):
    """Gaussian bumps, whitened so that a ridge penalty is the kernel's norm (Nyström)."""

    columns: Array
    width: Array
    stretch: Array
    points: Array
    whitening: Array

    def expand(self, X: Array) -> Array:
        where = _softened(X, self.columns, self.width) * self.stretch[:, None]
        return self.whitening @ _similarity(self.points, where)


class Kernel(EncodedLearner):
    """Gaussian kernel ridge, with distances that stress the columns that boosting finds useful.

    Parameters
    ----------
    landmarks : int, optional
        By default from 64 to 300, growing with the rows.
    reach : float
        The bandwidth, relative to the typical distance between rows.
    log : bool
        Fit a positive, skewed outcome on the log scale.
    max_columns : int, optional
        As for :class:`Linear`.
    """

    def __init__(
        self,
        landmarks: int | None = None,
        reach: float = 1.0,
        log: bool = False,
        max_columns: int | None = None,
    ) -> None:
        self.landmarks = landmarks
        self.reach = reach
        self.log = log
        self.max_columns = max_columns

    def _inputs(self, kept: Kept) -> tuple[Array, ...]:
        return (kept.compact,)

    def _fit(self, design: Design, kept: Kept) -> Path:
        gains = Boosting().fitted(design, kept).trees.relevance()
        count = self.landmarks or int(
            np.clip(1.8 * (design.information * design.y.shape[1] ** 0.5) ** 0.5, 64, 300)
        )
        design = design.thinned(40 * count)
        useful = gains > 0.005 * gains.max()
        if not useful.any():
            return Path([fit_terms(design, []).model])
        columns, gains = kept.compact[useful], gains[useful]

        quartiles = design.ordered[columns][:, np.array([1, 3]) * design.ordered.shape[1] // 4]
        width = np.clip(2 * (quartiles[:, 1] - quartiles[:, 0]), 0.1, None).astype(np.float32)
        width[quartiles[:, 1] == quartiles[:, 0]] = 2
        where = _softened(design.X, columns, width)
        spread = np.where(
            design.distinct[columns] > 2, where.std(axis=1), np.ptp(where, axis=1) / 2
        )
        stretch = np.sqrt(gains / gains.sum()) / np.maximum(spread, 1e-6)
        stretch /= self.reach * np.sqrt(stretch**2 @ where.var(axis=1) + 1e-12)
        chosen = design.rng().permutation(design.rows)[:count]
        points = where[:, chosen] * stretch[:, None]
        whitening = inverse_root(_similarity(points, points) + 1e-6 * np.eye(len(chosen)))
        bumps = Landmarks(columns, width, stretch, points, whitening)
        lines = Lines(columns[np.argsort(-gains, kind="stable")[:20]])
        return Path([fit_terms(design, [bumps, lines], updates=5).model])

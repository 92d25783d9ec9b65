"""The score test that features leave the conditional mean unchanged, given the rest.

The reduced model's residuals are compared with functions of the features, called directions, from
which what the rest explain has been removed. docs/methods.md has the formulas.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtr
from scipy.stats import rankdata

from superlearner.engine import Array
from vim.inference.score.response import Response

_NEGLIGIBLE = 1e-9  # Of a column's sum of squares: what is left of it is rounding.
_MOVES = 5.0  # A score's bias, in units of its move on halving the training rows.
_TAMED = 4  # Standard deviations.
_CLEAR, _PLAIN = 2, 4  # Standard errors.
_LEAST_TREND = 0.2  # In log size per standard deviation. Less is not worth weighting for.


class Directions(NamedTuple):
    """Functions of the features, a column each, that are tested jointly or else one by one.

    They get one part in ``tries`` of the test's level, each if there are several. ``halved`` are
    the same functions, built from models of half the training rows.
    """

    name: str
    values: Array
    halved: Array
    tries: float
    is_joint: bool = True


class Curves(NamedTuple):
    """The regressions of features on the rest that clearly beat a line, and their halved refits.

    They may be of squares alone, unless ``has_a_column``. With ``has_every_column``, no direction
    needs the reduced model to stand in for them.
    """

    positions: Array
    whole: Array
    halved: Array
    has_a_column: bool
    has_every_column: bool


class Score(NamedTuple):
    """A chi-square's root, an allowance for its bias, and the effect that it has found.

    ``error`` is that effect's relative standard error, between clusters.
    """

    statistic: float
    allowance: float
    dimensions: int
    shift: Array
    error: float


class Adjustment:
    """Removes from any column its weighted regression on some ``adjusters``."""

    def __init__(self, adjusters: Array, weight: Array) -> None:
        self.root = np.sqrt(weight)[:, None]
        columns = np.column_stack([np.ones(len(weight)), adjusters - adjusters.mean(axis=0)])
        self._basis = orthonormal(columns * self.root)

    def of(self, values: Array) -> Array:
        """The residuals, times the root of the rows' weights."""
        values = values * self.root
        return values - self._basis @ (self._basis.T @ values)

    @property
    def leverage(self) -> Array:
        return np.minimum(np.einsum("ij,ij->i", self._basis, self._basis), 0.9)

    def is_improved(self, targets: Array, predictions: Array) -> Array:
        """For each column, whether its prediction clearly knows more than these adjusters.

        If it does not, what is left of it mirrors its own fold's noise, and must not be removed.
        """
        terms = self.of(targets) * self.of(predictions)
        return terms.sum(axis=0) > _CLEAR * np.linalg.norm(terms, axis=0) + 1e-9


def standardised(columns: Array) -> Array:
    columns = columns - columns.mean(axis=0)
    return columns / (np.sqrt(np.mean(columns**2, axis=0)) + 1e-300)


def tamed(columns: Array) -> Array:
    return np.clip(columns, -_TAMED, _TAMED)


def orthonormal(columns: Array) -> Array:
    """A basis for the columns' span, leading directions first."""
    columns = columns / (np.linalg.norm(columns, axis=0) + 1e-300)
    squares, directions = np.linalg.eigh(columns.T @ columns)
    kept = np.flatnonzero(squares > 1e-12)[::-1]
    return columns @ (directions[:, kept] / np.sqrt(squares[kept]))


class ScoreTest:
    """One reduced model's test. Each pair is from models of whole and of halved training rows.

    ``lines`` are the other columns. Where the truth is a generalised linear model in them, this is
    nearly that model's test.
    """

    def __init__(
        self, response: Response, means: tuple[Array, Array], lines: Array, curves: Curves
    ) -> None:
        self._response = response
        slope, information = response.slope(means[0]), response.information(means[0])
        weight = response.weight * information
        self._whole = self._halved = linear = Adjustment(lines, weight)
        links = [response.link(mean) for mean in means]
        working = links[0] + (response.y - means[0]) / slope[:, None]
        is_curved = linear.is_improved(working, links[0])
        if not is_curved.any():  # The lines are as good, and do not move with the folds.
            means = (response.mean(links[0] - linear.of(links[0]) / linear.root),) * 2
            slope, weight = (
                response.slope(means[0]),
                response.weight * response.information(means[0]),
            )
            self._whole = self._halved = Adjustment(lines, weight)
        # The reduced model has seen the outcomes, which biases a score that is adjusted for it.
        is_curved &= not curves.has_every_column
        if is_curved.any() or curves.has_a_column:
            self._whole, self._halved = (
                Adjustment(np.column_stack([lines, link[:, is_curved], _powers(own)]), weight)
                for link, own in zip(links, (curves.whole, curves.halved), strict=True)
            )
        self.mean = means[0]
        whole, halved = ((response.y - mean) / slope[:, None] for mean in means)
        self._left = self._whole.of(whole)
        # The classes' residuals sum to zero, so one fewer contrasts hold them all.
        outputs = response.y.shape[1]
        self._contrasts = orthonormal(np.eye(outputs) - (outputs > 1) / outputs)
        self._residuals = self._left @ self._contrasts
        self._change = self._halved.of(halved) @ self._contrasts - self._residuals
        self._errors = self._residuals / np.sqrt(1 - self._whole.leverage)[:, None]
        # A ratio of sums, lest one event at a tiny risk or exposure set the dispersion.
        share = weight if response.is_rate else slope
        self._spread = (self._errors.T * share) @ self._errors / (response.sampling @ share)
        self._precision = None
        if response.kind in ("continuous", "count") and not response.is_rate:
            self._precision = _precision(self._left[:, 0] / response.sampling**0.5, self.mean[:, 0])

    def _adjusted(self, adjustment: Adjustment, values: Array) -> Array:
        values = adjustment.of(values)
        if self._precision is None:
            return values
        return adjustment.of(values / adjustment.root * self._precision[:, None])

    def scores(self, directions: Directions) -> Iterator[Score]:
        """One joint score, or one for each direction that the rest do not explain."""
        values = self._adjusted(self._whole, directions.values)
        change = self._adjusted(self._halved, directions.halved) - values
        own = (directions.values - directions.values.mean(axis=0)) * self._whole.root
        alive = np.flatnonzero((values**2).sum(axis=0) > _NEGLIGIBLE * (own**2).sum(axis=0) + 1e-20)
        for columns in [alive] if directions.is_joint else alive[:, None]:
            if len(columns):
                yield self._score(values[:, columns], change[:, columns])

    def _score(self, values: Array, change: Array) -> Score:
        response = self._response
        total = (values.T @ self._residuals).ravel()
        terms = response.products(values, self._errors)
        inverse, rank = _inverse(terms.T @ terms)
        statistic = _length(total, inverse)
        if len(total) == 1 and statistic:
            statistic = self._wald(values, float(total[0]))
        if response.totals is None:
            # The observed variance misleads with few events, and the model's if it is wrong.
            modelled = _inverse(np.kron((values.T * response.sampling) @ values, self._spread))
            if _length(total, modelled[0]) < statistic:
                statistic, (inverse, rank) = _length(total, modelled[0]), modelled
        along = inverse @ total / (total @ inverse @ total or 1)
        moves = response.products(change, self._change) @ along * statistic
        # One standard error is taken off, so that chance alone costs no power.
        move = float(max(moves.sum() - np.linalg.norm(moves), 0))
        slopes = _inverse(values.T @ values)[0] @ values.T @ self._left
        shift = values @ slopes / self._whole.root
        scatter = (
            response.products(values, self._residuals - values @ slopes @ self._contrasts) @ along
        )
        scatter = scatter if response.survey is None else response.survey.centred(scatter)
        return Score(statistic, _MOVES * move, rank, shift, float(np.linalg.norm(scatter)))

    def _wald(self, values: Array, total: float) -> float:
        """One slope's robust t test (Bell and McCaffrey, 2002), as the z with the same p-value.

        Residuals that still held the effect would hide it in a skewed or a rare feature.
        """
        response = self._response
        squares = response.products(values, values)
        errors = self._residuals - values * total / squares.sum()
        terms = response.products(values, errors / np.sqrt(1 - self._whole.leverage)[:, None])
        terms = (terms / np.sqrt(np.maximum(1 - squares / squares.sum(), 0.01)))[:, 0]
        shares = response.products(values, values * response.sampling[:, None])
        df = max(shares.sum() ** 2 / np.sum(shares**2) - 1, 0.5)
        if response.survey is not None:
            terms, df = response.survey.centred(terms), min(df, response.survey.df)
        t = abs(total) / (float(np.linalg.norm(terms)) + 1e-12 * abs(total))
        return min(float(-ndtri(stdtr(df, -t))), t)


def _length(total: Array, inverse: Array) -> float:
    return float(max(total @ inverse @ total, 0) ** 0.5)


def _precision(residuals: Array, mean: Array) -> Array | None:
    """One over the residuals' size, if that plainly follows the mean, as a skewed outcome's does.

    Otherwise a few large rows would make up the score's whole variance, and hide any effect.
    """
    rank = standardised(ndtri((rankdata(mean) - 0.5) / len(mean)))
    size = np.log(np.abs(residuals) + np.mean(np.abs(residuals)) / 20 + 1e-300)
    slope = float(np.mean(rank * size))
    is_plain = abs(slope) > max(_PLAIN * size.std() / len(size) ** 0.5, _LEAST_TREND)
    return np.exp(-slope * rank) if is_plain else None


def _powers(means: Array) -> Array:
    """Where a feature's mean moves, so do those of its bends."""
    scores = tamed(standardised(means))
    return np.column_stack([means, scores**2, scores**3])


def _inverse(variance: Array) -> tuple[Array, int]:
    scale = 1 / np.sqrt(variance.diagonal() + 1e-300)
    sizes, directions = np.linalg.eigh(variance * scale * scale[:, None])
    kept = sizes > 1e-9
    root = directions[:, kept] * scale[:, None] / np.sqrt(sizes[kept])
    return root @ root.T, max(int(kept.sum()), 1)

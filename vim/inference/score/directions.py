"""The functions of some features that the score test tries, and those of the rest that it removes.

The directions are fixed by the features alone. None is learned from the outcome, so none spends
rows on learning, and none moves with the folds.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.stats import rankdata

from superlearner.engine import Array, Columns, Encoder, Table, correlations
from vim.inference.score.response import Response
from vim.inference.score.statistic import (
    Adjustment,
    Curves,
    Directions,
    orthonormal,
    standardised,
    tamed,
)

# Parts of the test's level. With four fifths, a line keeps 77% power where a regression has 80%.
_LINES, _BENDS, _PRODUCTS, _JOINT_PRODUCTS = 0.8, 0.1, 0.08, 0.02
_LEADING = 3
_MOST_JOINT, _MOST_PARTNERS = 30, 20
_WAVES = np.arange(1, 7)
_MOST_COLUMNS, _MOST_CELLS = 1000, 20_000_000


@dataclass(frozen=True)
class EncodedColumns:
    """Standardised numbers and indicators for the tested ``rows``, and their table columns."""

    table: Table
    rows: Array
    response: Response

    @cached_property
    def _sieve(self) -> Array:
        return correlations(self.table, self.rows, self.response.y, self.response.weight)

    def of(self, columns: Columns) -> tuple[Array, Array]:
        """A row for each tested row. Of very many columns, those nearest the outcome."""
        positions, most = (
            np.array(columns, np.intp),
            min(_MOST_COLUMNS, _MOST_CELLS // len(self.rows)),
        )
        if len(positions) > most:
            positions = np.sort(
                positions[np.argsort(-self._sieve[positions], kind="stable")[:most]]
            )
        if not len(positions):
            return np.empty((len(self.rows), 0)), positions
        values, weight = self.table.dense(self.rows, positions), self.response.weight
        encoder = Encoder(self.table, positions, values, np.zeros((len(values), 1)), weight)
        encoded = encoder.transform(values)
        varies = encoder.linear & (encoded.min(axis=1) < encoded.max(axis=1))
        return standardised(encoded[varies].T.astype(float)), encoder.source[varies]


def _can_bend(column: Array) -> bool:
    return bool(np.any((column > column.min()) & (column < column.max())))


class Candidates:
    """The encoded ``features`` in question and the ``rest``, for one row of a result.

    The ``leading`` features get every kind of direction, and their own regressions on the rest.
    Choosing them by the outcome is paid for by counting all as tried.
    """

    def __init__(self, encoded: EncodedColumns, features: Columns, rest: Columns) -> None:
        self._response = encoded.response
        others = set(rest)
        self.features, sources = encoded.of(tuple(c for c in features if c not in others))
        self.rest = encoded.of(rest)[0]
        self._count = self.features.shape[1] + max(len(features) - len(set(sources)), 0)
        self.is_wide = self.rest.shape[1] > min(len(self.rest) / 2, _MOST_COLUMNS / 2)
        y = standardised(self._response.y)
        nearness = ((self.features.T @ y) ** 2).sum(axis=1)
        nearness += ((standardised(tamed(self.features) ** 2).T @ y) ** 2).sum(axis=1)
        self.features = self.features[:, np.argsort(-nearness, kind="stable")]
        self.leading = self.features[:, :_LEADING]
        self._bent = self.leading[:, [_can_bend(column) for column in self.leading.T]]
        self._terms = np.column_stack([self.leading, tamed(self._bent) ** 2])

    @property
    def regressands(self) -> Array:
        """The leading features, then the squares of those that can bend."""
        return self._terms[:, :0] if self.is_wide or not self.rest.size else self._terms

    def is_curved(self, predictions: Array) -> Array:
        """The positions of the regressands whose ``predictions`` clearly beat a line."""
        if not predictions.size:
            return np.empty(0, np.intp)
        return np.flatnonzero(self._linear.is_improved(self._terms, predictions))

    def curves(self, positions: Array, whole: Array, halved: Array) -> Curves:
        """From every regressand's predictions, and the halved ones of those at ``positions``."""
        covered = np.count_nonzero(positions < self.leading.shape[1])
        has_all = covered == self.features.shape[1]
        return Curves(positions, whole[:, positions], halved, covered > 0, has_all)

    @cached_property
    def _linear(self) -> Adjustment:
        return Adjustment(self.lines, self._response.weight)

    @cached_property
    def lines(self) -> Array:
        """Of too many columns, those that clearly predict the features, and the outcome's best."""
        if not self.is_wide:
            return self.rest
        rows, width = self.rest.shape
        targets = np.column_stack([self.leading, standardised(self._response.y)])
        chi_square = (self.rest.T @ targets) ** 2 / rows
        best = np.argsort(-chi_square, axis=0, kind="stable")[: max(rows // 20, 1)]
        is_clear = np.take_along_axis(chi_square, best, axis=0) > 2 * np.log(width)
        return self.rest[:, np.unique(best[is_clear])]

    def directions(self, curves: Curves, mean: Array) -> Iterator[Directions]:
        width, count, leading = self.features.shape[1], self._count, self.leading.shape[1]
        if not width:
            return
        bent, own = self._bent, self._terms
        whole, halved = np.tile(self._linear.of(own) / self._linear.root, (2, 1, 1))
        whole[:, curves.positions] = own[:, curves.positions] - curves.whole
        halved[:, curves.positions] = own[:, curves.positions] - curves.halved

        # Among too many other columns, only the leading features are adjusted well enough.
        is_joint = count <= _LEADING or not self.is_wide and count == width
        is_many = count > _MOST_JOINT / 3
        if is_joint:
            others = orthonormal(self.features[:, leading:])[:, : _MOST_JOINT - leading]
            first, second = (np.column_stack([one[:, :leading], others]) for one in (whole, halved))
            yield Directions("line", first, second, (1 + is_many) / _LINES)
        if is_many or not is_joint:
            tries = count * (1 + is_joint) / _LINES
            yield Directions("line", whole[:, :leading], halved[:, :leading], tries, False)

        tries = 2 * (count if count > _LEADING else bent.shape[1]) / _BENDS
        yield Directions("bend", whole[:, leading:], halved[:, leading:], tries, False)
        for column in bent.T:
            waves = np.cos(np.pi * np.outer((rankdata(column) - 0.5) / len(column), _WAVES))
            yield Directions("bend", waves, waves, tries)

        partners = tamed(np.column_stack([self._partners(), standardised(mean[:, :1])]))
        products = (self.rest.shape[1] + count) * own.shape[1] * count / leading
        for k in range(own.shape[1]):
            others = np.column_stack([partners, tamed(whole[:, k + 1 : leading])])
            first, second = (tamed(one[:, [k]]) * others for one in (whole, halved))
            yield Directions("product", first, second, products / _PRODUCTS, False)
            # Partners that were chosen by the outcome cannot be tested jointly.
            if k < leading and self.rest.shape[1] <= _MOST_PARTNERS:
                yield Directions("product", first, second, count / _JOINT_PRODUCTS)

    def _partners(self) -> Array:
        """The rest; of many, those whose product with a leading feature is nearest the outcome."""
        if self.rest.shape[1] <= _MOST_PARTNERS:
            return self.rest
        y = self._response.y - self._response.y.mean(axis=0)
        nearness = sum((self.rest.T @ (y * column[:, None])) ** 2 for column in self.leading.T)
        return self.rest[:, np.argsort(-np.sum(nearness, axis=1), kind="stable")[:_MOST_PARTNERS]]

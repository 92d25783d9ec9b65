"""Forward selection of columns, or groups of them, for a small panel.

Each step adds what most improves a ridge regression. With no penalty that is ordinary forward
selection, which suits strong signals; a large one prefers a second view of a noisy signal to a
chance association, as wide tables need. Cross-validation within the training rows chooses.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from superlearner.data.arrays import Array, Columns
from superlearner.learners.encoded_fold import EncodedFold
from superlearner.learners.training import Training

_MOST_ROWS = 20_000
_PENALTIES = (1e-4, 0.1, 0.5, 2.0)  # For each row.
_PARTS = 5
_TAMED = 3  # Standard deviations.
_BEND = 2.0


@dataclass(frozen=True)
class Shortlist:
    """The ``candidates`` for joining a ``baseline``, and what each costs."""

    baseline: Columns
    candidates: Sequence[Columns]
    costs: Array

    def order(self, training: Training, count: int) -> list[int]:
        """The positions of ``count`` candidates, in the order of their choice."""
        chosen = (
            []
            if training.is_constant
            else self._best(training, self._finalists(training, count), count)
        )
        # Constant columns come last.
        rest = (int(k) for k in np.argsort(self.costs, kind="stable") if k not in chosen)
        return [*chosen, *rest][:count]

    def _finalists(self, training: Training, count: int) -> list[int]:
        """Too many for one encoding compete in heats, each beside the baseline."""
        left, room = np.arange(len(self.candidates)), max(training.widest - len(self.baseline), 1)
        while True:
            widths = np.array([len(self.candidates[k]) for k in left])
            heats = (widths.cumsum() - 1) // max(room - widths.max() + 1, 1)
            if widths.sum() <= room or np.bincount(heats).max() <= count:
                return left.tolist()
            own = (left[heats == heat].tolist() for heat in np.unique(heats))
            left = np.array(
                [k for heat in own for k in self._best(training, heat, count) or heat[:1]]
            )

    def _best(self, training: Training, among: list[int], count: int) -> list[int]:
        own = Shortlist(self.baseline, [self.candidates[k] for k in among], self.costs[among])
        fold = training.encoded(tuple(sorted({*self.baseline}.union(*own.candidates))))
        return [among[k] for k in own._choose(fold.thinned(_MOST_ROWS), count)]

    def _choose(self, fold: EncodedFold, count: int) -> list[int]:
        terms, sources = _terms(fold)
        by_column: dict[int, list[int]] = {}
        for term, source in enumerate(sources.tolist()):
            by_column.setdefault(source, []).append(term)
        baseline, *blocks = (
            sorted(term for column in own for term in by_column.get(column, ()))
            for own in (self.baseline, *self.candidates)
        )
        # In the encoding's order, which follows the columns' contents, for the sake of ties.
        usable = sorted((k for k, own in enumerate(blocks) if own), key=blocks.__getitem__)
        y = (fold.y - fold.mean) * np.sqrt(fold.weight)[:, None]
        search = _Search(
            baseline, [blocks[k] for k in usable], self.costs[usable], min(count, len(usable))
        )
        units = np.arange(fold.rows) if fold.clusters is None else fold.clusters
        parts = np.unique(units, return_inverse=True)[1] % _PARTS
        errors = np.zeros(len(_PENALTIES))
        for is_held in (parts == k for k in range(parts.max() + 1) if parts.any()):
            train, test = ((terms[:, own], y[own]) for own in (~is_held, is_held))
            for k, penalty in enumerate(_PENALTIES):
                errors[k] += search.error(search.run(*train, fold.size, penalty), train, test)
        return [usable[k] for k in search.run(terms, y, fold.size, _PENALTIES[errors.argmin()])]


@dataclass(frozen=True)
class _Search:
    """The terms of the baseline and of each candidate, and how many candidates to choose."""

    baseline: list[int]
    blocks: list[list[int]]
    costs: Array
    count: int

    def run(self, terms: Array, y: Array, size: float, penalty: float) -> list[int]:
        regression = _Ridge(terms, y, size, penalty * size, self.blocks)
        regression.add(self.baseline)
        chosen: list[int] = []
        for _ in range(self.count):
            gains = regression.gains()
            gains[chosen] = -np.inf
            # A cheap candidate must beat chance before its price counts.
            worth = np.maximum(gains * (1 + penalty) - 2 * np.log(len(gains)), 0) / self.costs
            chosen.append(int((worth if worth.any() else gains).argmax()))
            regression.add(self.blocks[chosen[-1]])
        return chosen

    def error(
        self, chosen: list[int], train: tuple[Array, Array], test: tuple[Array, Array]
    ) -> float:
        """The held-out squared error of least squares, summed over the sizes."""
        total = 0.0
        for size in range(1, len(chosen) + 1):
            used = sorted({*self.baseline}.union(*(self.blocks[k] for k in chosen[:size])))
            X = train[0][used]
            slopes = np.linalg.solve(X @ X.T + 1e-4 * X.shape[1] * np.eye(len(X)), X @ train[1])
            total += float(np.sum((test[1] - test[0][used].T @ slopes) ** 2))
        return total


def _terms(fold: EncodedFold) -> tuple[Array, Array]:
    """Weighted, standardised terms and their table columns: lines, and any clear bends."""
    used = np.flatnonzero(fold.encoder.linear & (fold.distinct > 1))
    lines = fold.X[used].astype(float)
    is_measured = fold.distinct[used] > 2
    lines[is_measured] = np.clip(lines[is_measured], -_TAMED, _TAMED)
    curvature = (fold.association - fold.correlation_score)[used]
    is_bent = is_measured & (curvature > _BEND * np.log(len(used) + 1))
    terms = np.vstack([lines, np.abs(lines[is_bent] - _means(fold, lines[is_bent]))])
    terms -= _means(fold, terms)
    terms *= np.sqrt(fold.weight) / np.sqrt(_means(fold, terms**2) + 1e-12)
    return terms, fold.encoder.source[np.r_[used, used[is_bent]]]


def _means(fold: EncodedFold, terms: Array) -> Array:
    return (terms @ fold.weight / fold.size)[:, None]


class _Ridge:
    """A ridge regression that grows term by term, and what each block of terms would add to it."""

    def __init__(
        self, terms: Array, y: Array, size: float, penalty: float, blocks: list[list[int]]
    ) -> None:
        self._penalty = penalty
        self._terms, self._size, self._count = terms, size, len(blocks)
        self._products, self._unexplained = terms @ y, float(np.sum(y**2))
        self._directions = np.empty((0, len(terms)))
        self._is_free = np.ones(len(terms), bool)
        # Blocks of one width are solved together.
        self._batches = []
        for width in {len(own) for own in blocks}:
            places = [k for k, own in enumerate(blocks) if len(own) == width]
            members = np.array([blocks[k] for k in places])
            self._batches.append((places, members, terms[members] @ terms[members].mT))

    def add(self, block: list[int]) -> None:
        for term in (term for term in block if self._is_free[term]):
            gram = self._terms @ self._terms[term] - self._directions[:, term] @ self._directions
            root = np.sqrt(gram[term] + self._penalty)
            direction, step = gram / root, self._products[term] / root
            self._products -= np.outer(direction, step)
            self._unexplained -= float(step @ step)
            self._directions, self._is_free[term] = np.vstack([self._directions, direction]), False
            for _, members, grams in self._batches:
                grams -= direction[members, None] * direction[members][:, None]

    def gains(self) -> Array:
        """Each block's chi-square, less what its extra terms would gain by chance."""
        gains, outputs = np.zeros(self._count), self._products.shape[1]
        noise = max(self._unexplained, 1e-12) / self._size / outputs
        for places, members, grams in self._batches:
            is_free = self._is_free[members][:, :, None]
            free, products = grams * is_free * is_free.mT, self._products[members] * is_free
            system = free + self._penalty * np.eye(members.shape[1])
            inverse = 1 / system if members.shape[1] == 1 else np.linalg.inv(system)
            explained = np.sum(products * (inverse @ products), axis=(1, 2)) / noise
            extra = np.maximum(np.sum(inverse * free, axis=(1, 2)) - 1, 0)
            gains[places] = explained - 2 * outputs * extra
        return gains

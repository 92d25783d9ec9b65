"""One training set, encoded once and shared by every built-in learner and feature set."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any
from weakref import proxy

import numpy as np
from scipy.special import expit, logit, softmax

from superlearner.data.arrays import Array, Columns, blocks, random_stream
from superlearner.learners.encoding import Encoder

_FORWARD_STEPS = 12
_ROOM = 1.5  # A model may rise somewhat faster than the straight line that gives the trend.


class Memo:
    """Remembers the most recently used results, so that memory does not grow with the tasks."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._results: OrderedDict[Hashable, Any] = OrderedDict()

    def get[T](self, key: Any, compute: Callable[[], T]) -> T:
        if key not in self._results:
            result = compute()
            if len(self._results) >= self._size:
                self._results.popitem(last=False)
            self._results[key] = result
        self._results.move_to_end(key)
        return self._results[key]


@dataclass(frozen=True)
class Link:
    """The way from a learner's additive scale back to the outcome's."""

    kind: str
    centre: float = 0.0
    spread: float = 1.0
    limits: tuple[float, float] = (-np.inf, np.inf)
    logged: bool = False

    def mean(self, link: Array) -> Array:
        """The mean of the standardised outcome."""
        if self.kind == "binary":
            return expit(link)
        if self.kind == "multiclass":
            return softmax(link, axis=-1)
        return np.exp(np.minimum(link, 30)) if self.kind == "count" else link

    def of(self, mean: Array) -> Array:
        if self.kind == "continuous":
            return mean
        return (
            logit(np.clip(mean, 1e-9, 1 - 1e-9)) if self.kind == "binary" else np.log(mean + 1e-9)
        )

    def losses(self, y: Array, link: Array) -> Array:
        """Each row's negative log-likelihood, up to a constant."""
        if self.kind == "continuous":
            return (y - link)[:, 0] ** 2
        link = np.minimum(link, 200)  # In both terms, or an extreme fit's loss would be negative.
        total = np.exp(link).sum(axis=1)
        total = total if self.kind == "count" else np.log(total + (self.kind == "binary"))
        return total - (y * link).sum(axis=1)

    def outcome(self, mean: Array, trend: Array | None = None) -> Array:
        """On the outcome's scale, within limits that give way to a ``trend``, except at zero."""
        values = self.centre + self.spread * mean
        if self.logged:
            values = np.exp(np.minimum(values, 300))
        room = 0.0 if trend is None else _ROOM * self.spread * trend
        low, high = self.limits[0] and self.limits[0] + np.minimum(room, 0), self.limits[1]
        return np.minimum(np.maximum(values, low), high + np.maximum(room, 0))


@dataclass(frozen=True)
class SelectedColumns:
    """The encoded columns of a feature set, screened down if it is wide.

    ``whole`` is the same for all the table's columns, where that set is being fitted too.
    """

    fold: EncodedFold  # A weak reference: a cycle would keep a large encoding alive.
    allowed: Array
    most: int
    whole: SelectedColumns | None = None

    @cached_property
    def linear(self) -> Array:
        """The columns for regressions."""
        return self._screened(self.fold.encoder.linear, self.most)

    @cached_property
    def compact(self) -> Array:
        """The columns for trees, which gain from many weak ones and pay less for each."""
        return self._screened(self.fold.encoder.compact, 4 * self.most)

    @cached_property
    def unscreened(self) -> Array:
        """Every column that suits a regression."""
        return np.flatnonzero(self.allowed & self.fold.encoder.linear)

    @property
    def is_screened(self) -> bool:
        return len(self.linear) < len(self.unscreened)

    def _screened(self, suitable: Array, most: int) -> Array:
        return self.fold.strongest(np.flatnonzero(self.allowed & suitable), most)


@dataclass(eq=False)
class EncodedFold:
    """Encoded training rows.

    ``X`` has a row per encoded column; ``y`` is standardised, with a column per output. Weights
    count observations: they sum to the effective sample size. Where equal rows were merged,
    ``counts`` says how many each stands for. Those of a rate include its exposure.
    """

    encoder: Encoder
    X: Array
    y: Array
    weight: Array
    link: Link
    seed: int
    clusters: Array | None = None
    counts: Array | None = None
    is_rate: bool = False
    fits: Memo = field(init=False, default_factory=lambda: Memo(32))
    parts: Memo = field(init=False, default_factory=lambda: Memo(16))
    shapes: Memo = field(init=False, default_factory=lambda: Memo(128))  # Free of the outcome.

    @property
    def rows(self) -> int:
        return len(self.weight)

    @cached_property
    def size(self) -> float:
        return float(self.weight.sum())

    @cached_property
    def mean(self) -> Array:
        return self.weight @ self.y / self.size

    @cached_property
    def information(self) -> float:
        """Rows' worth of evidence: a rare class counts for less than the rows suggest."""
        if self.link.kind != "binary":
            return self.size
        return float(4 * self.size * self.mean[0] * (1 - self.mean[0]))

    @property
    def ordered(self) -> Array:
        """Each encoded column's values in order, from a sample of the rows if they are many."""
        return self.shapes.get("ordered", lambda: np.sort(self.X[:, :: 1 + self.rows // 20_000]))

    @property
    def distinct(self) -> Array:
        """How many values each encoded column takes."""
        return self.shapes.get("distinct", self._count_values)

    def _count_values(self) -> Array:
        counted = 1 + (self.ordered[:, 1:] != self.ordered[:, :-1]).sum(axis=1)
        return np.maximum(counted, 1 + (self.X.min(axis=1) < self.X.max(axis=1)))

    def quartiles(self, columns: Array) -> Array:
        """The lower and upper quartile of each of some encoded columns."""
        return self.ordered[:, np.array([1, 3]) * self.ordered.shape[1] // 4][columns]

    def with_outcome(self, y: Array, link: Link) -> EncodedFold:
        other = replace(self, y=y, link=link)
        other.shapes = self.shapes
        return other

    def latest[T](self, kind: str, key: Hashable, compute: Callable[[], T]) -> T:
        """A result as large as the fold, so only the last of its ``kind`` is remembered."""
        return self.parts.get(kind, lambda: Memo(1)).get(key, compute)

    def rng(self) -> np.random.Generator:
        return random_stream(self.seed, 1)

    @cached_property
    def logged(self) -> EncodedFold | None:
        """This fold on the log scale, if the outcome is positive and skewed."""
        link, weight = self.link, self.weight / self.size
        values = link.centre + link.spread * self.y
        if link.kind != "continuous" or values.min() <= 1e-9 * link.spread:
            return None
        logs = np.log(values)
        centre = float(weight @ logs[:, 0])
        spread = float(weight @ (logs[:, 0] - centre) ** 2) ** 0.5
        y = (logs - centre) / spread
        if weight @ self.y[:, 0] ** 3 < max(1, 2 * abs(weight @ y[:, 0] ** 3)):
            return None
        limits = (float(values.min()), float(values.max()))
        return self.with_outcome(y, Link("continuous", centre, spread, limits, logged=True))

    def thinned(self, most: int) -> EncodedFold:
        """At most about ``most`` rows, keeping rare classes whole, for learners that saturate."""
        return (
            self if self.rows <= most else self.parts.get(("thin", most), lambda: self._thin(most))
        )

    def _thin(self, most: int) -> EncodedFold:
        rarity = np.ones(self.rows)
        if self.link.kind == "binary":
            rarity = np.where(self.y[:, 0] > 0.5, 1 / self.mean[0], 1 / (1 - self.mean[0]))
        elif self.link.kind == "multiclass":
            rarity = 1 / (self.y @ self.mean)
        appeal = np.sqrt(rarity) * self.weight
        probability = np.minimum(most * appeal / appeal.sum(), 1)
        selected = np.flatnonzero(self.rng().random(self.rows) < probability)
        weight = self.weight[selected] / probability[selected]
        # Scale so that the weights again count the evidence that the kept rows hold.
        squares = (self.y[selected] - self.mean) ** 2
        noise = squares.sum(axis=1) if self.link.kind in ("binary", "multiclass") else 1.0
        weight *= np.sum(weight * noise) / np.sum(weight * noise / probability[selected])
        clusters, counts = (
            None if v is None else v[selected] for v in (self.clusters, self.counts)
        )
        X = self.X.take(selected, axis=1)
        return replace(
            self, X=X, y=self.y[selected], weight=weight, clusters=clusters, counts=counts
        )

    def select(
        self, columns: Columns, most: int | None = None, guided: bool = False
    ) -> SelectedColumns:
        """The encoded columns that vary and come from these table columns."""
        most = most or int(np.clip(self.size / 4, 100, 500))

        def build() -> SelectedColumns:
            wanted = np.zeros(max(self.encoder.columns.max(), columns[-1]) + 1, bool)
            wanted[np.fromiter(columns, np.intp, len(columns))] = True
            allowed = wanted[self.encoder.source] & (self.distinct > 1)
            if not guided or np.array_equal(allowed, self.distinct > 1):
                return SelectedColumns(proxy(self), allowed, most)
            whole = self.parts.get(
                ("whole", most), lambda: SelectedColumns(proxy(self), self.distinct > 1, most)
            )
            return SelectedColumns(proxy(self), allowed, most, whole)

        return self.parts.get(("keep", columns, most, guided), build)

    def strongest(self, candidates: Array, most: int) -> Array:
        """The ``most`` candidates most associated with the outcome, alone or beside the best."""
        if len(candidates) <= most:
            return candidates
        score = self.association[candidates]
        score[self._forward(candidates)] = np.inf
        return np.sort(candidates[np.argsort(-score, kind="stable")[:most]])

    @cached_property
    def _moments(self) -> tuple[Array, Array, Array, Array]:
        """Columns' means, sums of squares, products with the outcome, and curved association."""
        weight, y = self.weight, self.y - self.mean
        y = y * weight[:, None] / np.sqrt(np.mean(weight @ y**2) / self.size * y.shape[1])
        parts = []
        for columns in blocks(*self.X.shape):
            X = self.X[columns].astype(float)
            mean = X @ weight / self.size
            X -= mean[:, None]
            squares = X**2 @ weight + 1e-300
            bend = np.abs(X)
            bend -= (bend @ weight / self.size)[:, None] + (bend * X @ weight / squares)[
                :, None
            ] * X
            curved = ((bend @ y) ** 2).sum(axis=1) / (bend**2 @ weight + 1e-6 * squares)
            parts.append((mean, squares, X @ y, curved))
        mean, squares, products, curved = (
            np.concatenate(part) for part in zip(*parts, strict=True)
        )
        return mean, squares, products, curved

    @cached_property
    def correlation_score(self) -> Array:
        """Each encoded column's chi-square statistic for a straight-line association."""
        _, squares, products, _ = self._moments
        return (products**2).sum(axis=1) / squares

    @cached_property
    def association(self) -> Array:
        """The same, also crediting a clear U shape."""
        return self.correlation_score + np.maximum(self._moments[3] - 3, 0)

    @cached_property
    def _gram_columns(self) -> Memo:
        return Memo(256)

    def _gram_column(self, column: int) -> Array:
        centred = (self.X[column] - self._moments[0][column]) * self.weight
        return (self.X @ centred.astype(np.float32)).astype(float)

    def _forward(self, candidates: Array) -> list[int]:
        """Forward selection finds columns that matter only beside others."""
        _, squares, products, _ = (moment[candidates] for moment in self._moments)
        floor, unexplained = 1e-3 * squares, self.size
        directions = np.zeros((_FORWARD_STEPS, len(candidates)))
        chosen = []
        for step in range(_FORWARD_STEPS):
            gains = (products**2).sum(axis=1) / np.maximum(squares, floor)
            best = int(gains.argmax())
            if squares[best] <= floor[best] or gains[best] < 9 * unexplained / self.size:
                break
            column = candidates[best]
            gram = self._gram_columns.get(column, lambda c=column: self._gram_column(c))  # type: ignore[misc]
            root = np.sqrt(squares[best])
            directions[step] = (
                gram[candidates] - directions[:step, best] @ directions[:step]
            ) / root
            products = products - np.outer(directions[step], products[best] / root)
            squares, unexplained = squares - directions[step] ** 2, unexplained - gains[best]
            chosen.append(best)
        return chosen

"""What a learner is given: one split's training rows, and rows to predict."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.stats import rankdata

from superlearner.data.arrays import Array, Columns, distinct_rows, effective_size, random_stream
from superlearner.data.canonical import column_order, content_keys, key_sample
from superlearner.data.late_entry import with_few_at_risk
from superlearner.data.outcome import Family
from superlearner.data.table import Table
from superlearner.learners.encoded_fold import EncodedFold, Link, Memo, SelectedColumns
from superlearner.learners.encoding import Encoder

_WIDEST = 2_000
_MOST_CELLS = 60_000_000
_MANY_ROWS = 5_000


@dataclass(eq=False)
class Rows:
    """Rows to predict, with the encodings already made of them."""

    table: Table
    index: Array
    is_validation: bool = False
    memo: Memo = field(default_factory=lambda: Memo(32))

    def __len__(self) -> int:
        return len(self.index)

    def encoded(self, encoder: Encoder) -> tuple[Array, Array | slice]:
        """Encoded distinct rows, and where each row is among them."""
        return self.memo.get(encoder, lambda: self._encode(encoder))

    def _encode(self, encoder: Encoder) -> tuple[Array, Array | slice]:
        values = self.table.dense(self.index, encoder.columns)
        if len(values) < _MANY_ROWS // 4 or not _is_coarse(values[:2000]):
            return encoder.transform(values), slice(None)
        examples, places = distinct_rows(values)
        return encoder.transform(values[examples]), places


def _is_coarse(sample: Array) -> bool:
    return len(distinct_rows(sample)[0]) < 0.75 * len(sample)


@dataclass(eq=False)
class Training:
    """Training rows of a table with their outcomes. It holds no other row's outcome."""

    table: Table
    rows: Array
    y: Array
    weight: Array
    clusters: Array | None
    family: Family
    seed: int
    guided: bool = False  # Whether the present feature set may start from the model of all columns.
    copies: Array | None = None
    memo: Memo = field(default_factory=lambda: Memo(16))
    _encodings: Memo = field(default_factory=lambda: Memo(2))

    def __post_init__(self) -> None:
        if self.family.grid is not None:
            self.y = with_few_at_risk(self.y)

    @property
    def units(self) -> Array:
        """The independent unit of each row."""
        groups = self.copies if self.clusters is None else self.clusters
        return np.arange(len(self.rows)) if groups is None else groups

    @cached_property
    def outputs(self) -> Array:
        """The outcome with a column per output."""
        if self.family.kind == "multiclass":
            return np.eye(self.family.outputs)[self.y.astype(np.intp)]
        return self.y[:, None]

    @cached_property
    def mean(self) -> Array:
        return self.weight @ self.outputs / self.weight.sum()

    @cached_property
    def is_constant(self) -> bool:
        return bool((self.y == self.y[0]).all())

    @property
    def widest(self) -> int:
        """The most columns that one encoding holds."""
        return int(np.clip(_MOST_CELLS / len(self.rows), 200, _WIDEST))

    def encoded(self, columns: Columns) -> EncodedFold:
        """An encoding that covers ``columns``: usually the one that all feature sets share."""
        scope, coarse = self.memo.get(("scope", columns), lambda: self._scope(columns))
        return self._encodings.get((scope.tobytes(), coarse), lambda: self._build(scope, coarse))

    def select(
        self, columns: Columns, most: int | None = None
    ) -> tuple[EncodedFold, SelectedColumns]:
        fold = self.encoded(columns)
        shared = len(fold.encoder.columns) == self.table.shape[1]
        return fold, fold.select(columns, most, self.guided and shared)

    def _scope(self, columns: Columns) -> tuple[Array, bool]:
        """The table columns to encode, and whether they take few enough patterns to merge rows."""
        widest = self.widest
        positions = np.fromiter(columns, np.intp, len(columns))
        if len(columns) > widest:
            strongest = np.argsort(-self._correlations[positions], kind="stable")[:widest]
            return np.sort(positions[strongest]), False
        many = len(self.rows) >= _MANY_ROWS and self.copies is None
        if many and _is_coarse(self.table.dense(self.rows[:2000], columns)):
            return positions, True
        if self.table.shape[1] > widest:
            return positions, False
        return np.arange(self.table.shape[1]), False

    @cached_property
    def _correlations(self) -> Array:
        return correlations(self.table, self.rows, self.outputs, self.weight)

    def _build(self, columns: Array, coarse: bool) -> EncodedFold:
        rows, y, weight, units, counts = self.rows, self.outputs, self.weight, self.clusters, None
        if self.copies is not None:  # They are one observation, with more weight.
            examples, places = distinct_rows(self.copies, y)
            rows, y, weight = rows[examples], y[examples], np.bincount(places, weight)
            units = None if units is None else units[examples]
        is_rate = self.family.exposure is not None
        if is_rate and units is not None:
            # So is a cluster's time at risk with the same features, however it was cut into rows.
            examples, places = distinct_rows(units, self.table.dense(rows, columns))
            events, weight = np.bincount(places, weight * y[:, 0]), np.bincount(places, weight)
            rows, y, units = rows[examples], (events / weight)[:, None], units[examples]
        sample = key_sample(len(rows), len(columns))
        columns = columns[column_order(self.table.dense(rows[sample], columns), weight[sample])]
        values = self.table.dense(rows, columns)
        size = (len(y) if is_rate else _evidence(weight, y)) / _design_effect(values, y, units)
        if coarse:
            examples, places = distinct_rows(values, y)
            values, y, weight = values[examples], y[examples], np.bincount(places, weight)
            units, counts = None if units is None else units[examples], np.bincount(places)
        if coarse or len(y) < _MANY_ROWS:
            # A fixed shuffle of the sorted rows: their order in the table then has no effect.
            order = np.lexsort((content_keys(values, weight)[0], *y.T))
            order = order[random_stream(self.seed, 3).permutation(len(order))]
            values, y, weight = values[order], y[order], weight[order]
            units, counts = (None if v is None else v[order] for v in (units, counts))
        weight = weight * (size / weight.sum())
        link = self._link
        y = (y - link.centre) / link.spread
        encoder = Encoder(self.table, columns, values, y, weight)
        X = encoder.transform_training(
            values, y, weight, np.arange(len(y)) if units is None else units
        )
        clustered = not coarse and units is not None and np.bincount(units).max() > 1
        return EncodedFold(
            encoder, X, y, weight, link, self.seed, units if clustered else None, counts, is_rate
        )

    @cached_property
    def _link(self) -> Link:
        if self.family.has_classes:
            return Link(self.family.kind)
        low, high = float(self.y.min()), float(self.y.max())
        mean, reach = float(self.mean[0]), (high - low) / 2
        # Outcomes that reach zero or crowd towards it, like prices, are taken to stop there.
        stops_at_zero = self.family.kind == "count" or low == 0 or (low > 0 and mean < high / 3)
        limits = (0.0 if stops_at_zero else low - reach, high + reach)
        if self.family.kind == "count":
            return Link("count", 0.0, mean, limits)
        spread = float(np.average((self.y - mean) ** 2, weights=self.weight) ** 0.5)
        return Link("continuous", mean, spread, limits)


def correlations(table: Table, rows: Array, y: Array, weight: Array) -> Array:
    """A first sieve for very wide tables, which leaves sparse ones sparse."""
    weight = weight / weight.sum()
    outcome = (y - weight @ y) * weight[:, None]
    step = max(1, 2**22 // len(rows))
    values = table.values
    if is_sparse := sparse.issparse(values):
        step = values.shape[1]
    scores = []
    for start in range(0, values.shape[1], step):
        part = values[:, start : start + step][rows]
        np.nan_to_num(part.data if is_sparse else part, copy=False)
        squares = (part.multiply(part) if is_sparse else part**2).T @ weight
        spread = squares - (part.T @ weight) ** 2
        scores.append(((part.T @ outcome) ** 2).sum(axis=1) / (spread + 1e-12 * squares + 1e-300))
    score = np.concatenate(scores)
    score[list(table.schema.levels)] = np.inf
    return score


def _evidence(weight: Array, y: Array) -> float:
    """How many unweighted rows these are worth.

    Kish's size is far too small when the telling rows weigh least, as cases do beside sampled
    controls; the size that matches the outcome's variance is too large once features predict it.
    """
    share = weight / weight.sum()
    noise = share * ((y - share @ y) ** 2).sum(axis=1)
    if not np.ptp(weight) or not share @ noise:
        return effective_size(weight)
    return float(effective_size(weight) * noise.sum() / (share @ noise)) ** 0.5


def _design_effect(values: Array, y: Array, clusters: Array | None) -> float:
    """How many clustered rows are worth one independent row, for estimating a slope."""
    if clusters is None:
        return 1.0
    sizes = np.bincount(clusters)
    neighbours = sizes @ sizes / len(clusters) - 1
    if neighbours <= 0:
        return 1.0

    def likeness(columns: Array) -> float:
        ranks = rankdata(np.nan_to_num(columns), axis=0) - (len(columns) + 1) / 2
        ratios = [np.sum(np.bincount(clusters, r) ** 2) / (r @ r) for r in ranks.T if r.any()]
        return float(np.clip((np.mean(ratios or 1) - 1) / neighbours, 0, 1))

    return 1 + neighbours * likeness(y) * likeness(values[:, :: 1 + values.shape[1] // 8])

"""Numbers for the built-in learners, from categories and gaps, learned on training rows only."""

from dataclasses import dataclass

import numpy as np

from superlearner.data.arrays import Array, blocks, random_stream
from superlearner.data.table import Table

MOST_INDICATORS = 64
_FARTHEST = 100  # Training ranges. Nothing is followed beyond, which keeps a wild value finite.
_SLIP_ROWS, _SLIP_RANGES = 30, 20
_FEW_LEVELS = 4
_PRIOR_ROWS = 8.0
_UNSEEN, _GAP = 0, 1


def slots(codes: Array) -> Array:
    """Category codes shifted to make room for unseen levels and for gaps."""
    return np.where(np.isnan(codes), _GAP, codes + 2).astype(np.intp)


def common_slots(counts: Array, most: int) -> Array:
    """The most frequent levels among those that occur."""
    frequent = np.argsort(-counts, kind="stable")[:most]
    return np.sort(frequent[counts[frequent] > 0])


@dataclass(frozen=True)
class Category:
    position: int
    indicated: Array
    effects: Array  # (encoded columns, slots): shrunken outcome means, then perhaps the slot


class Encoder:
    """Turns table rows into a float32 matrix with one *row* per encoded column.

    Numbers are centred on the median, which also fills their gaps, and get a gap indicator.
    A category gets indicators, and with many levels its levels' mean outcomes as well. Linear
    models use the indicators; trees and kernels, which slow down with width, use the means.
    A category with too many levels for indicators ends with their numbers, for random effects.
    """

    def __init__(self, table: Table, columns: Array, values: Array, y: Array, weight: Array):
        self.columns = columns
        text = np.isin(columns, list(table.schema.levels))
        self._numeric = np.flatnonzero(~text)
        sample = values[:: 1 + len(values) // 20_000][:, self._numeric]
        highest, lowest = (f.reduce(values, axis=0)[self._numeric] for f in (np.fmax, np.fmin))
        slips = _slips(sample, y) if len(sample) == len(values) else []
        for side, place, edge in slips:
            (lowest, highest)[side][place] = edge
            sample[:, place] = np.clip(sample[:, place], lowest[place], highest[place])
        self._learn_scales(sample, np.nan_to_num(lowest), np.nan_to_num(highest))
        for side, place, edge in slips:
            self._limits[side][place] = edge
        self._gappy = self._numeric[np.isnan(values.min(axis=0))[self._numeric]]
        self._categories: list[Category] = []

        source = [*self._numeric, *self._gappy]
        linear, compact = [True] * len(source), [True] * len(source)
        for position in np.flatnonzero(text).tolist():
            size = len(table.schema.levels[columns[position]]) + 2
            category, levels = _learn_category(position, values[:, position], size, y, weight)
            self._categories.append(category)
            many = levels > MOST_INDICATORS
            indicators, means = len(category.indicated), len(category.effects) - many
            source += [position] * (indicators + means + many)
            linear += [True] * indicators + [many] * means + [False] * many
            compact += [not means] * indicators + [True] * means + [False] * many
        self.source = columns[np.array(source, np.intp)]
        self.linear, self.compact = np.array(linear, bool), np.array(compact, bool)

    def _learn_scales(self, sample: Array, lowest: Array, highest: Array) -> None:
        # Dividing by the largest value first keeps the squares of extreme scales finite.
        self._unit = np.maximum(np.maximum(-lowest, highest), 1e-300)
        sample, lowest, highest = sample / self._unit, lowest / self._unit, highest / self._unit
        ordered = np.sort(sample.T, axis=1)
        middle = (~np.isnan(ordered)).sum(axis=1) // 2
        self._centre = np.nan_to_num(ordered[np.arange(len(ordered)), middle])
        span = highest - lowest
        two_valued = ((sample == lowest) | (sample == highest) | np.isnan(sample)).all(axis=0)
        # Scaling a rare indicator by its own spread would exempt it from shrinkage.
        spread = np.where(two_valued, span / 2, np.nan_to_num(sample - self._centre).std(axis=0))
        self._spread = np.where(spread > 0, spread, np.where(span > 0, span, 1.0))
        reach = span * np.where(two_valued, 1, _FARTHEST)
        with np.errstate(over="ignore"):
            self._limits = ((lowest - reach) * self._unit, (highest + reach) * self._unit)

    @property
    def is_number(self) -> Array:
        """Which encoded columns are the table's own numbers."""
        return np.arange(len(self.source)) < len(self._numeric)

    @property
    def zeros(self) -> Array:
        """What a zero in the table becomes, for each encoded column that is a number."""
        return np.r_[-self._centre / self._spread, np.zeros(len(self.source) - len(self._numeric))]

    def slots_of(self, column: int) -> int:
        """How many slots the category behind an encoded column has."""
        own = (c for c in self._categories if self.columns[c.position] == self.source[column])
        return next(own).effects.shape[1]

    def transform(self, values: Array) -> Array:
        encoded = np.empty((len(self.source), len(values)), np.float32)
        place = len(self._numeric)
        for rows in blocks(*values.shape):
            numbers = np.clip(values[rows].take(self._numeric, axis=1), *self._limits)
            numbers = (numbers / self._unit - self._centre) / self._spread
            numbers[np.isnan(numbers)] = 0
            encoded[:place, rows] = numbers.T
        encoded[place : place + len(self._gappy)] = 2 * np.isnan(values[:, self._gappy].T)
        place += len(self._gappy)
        for category in self._categories:
            slot = slots(values[:, category.position])
            middle = place + len(category.indicated)
            encoded[place:middle] = 2 * (slot == category.indicated[:, None])
            place = middle + len(category.effects)
            encoded[middle:place] = category.effects[:, slot]
        return encoded

    def transform_training(self, values: Array, y: Array, weight: Array, units: Array) -> Array:
        """Like ``transform``, but a rare level's mean outcome never includes the row's own."""
        encoded = self.transform(values)
        for category in self._categories:
            places = np.flatnonzero(self.source == self.columns[category.position])
            if self.linear[places[-1]] or self.compact[places[-1]]:
                continue
            places = places[len(category.indicated) : -1]
            slot, size = slots(values[:, category.position]), category.effects.shape[1]
            part = random_stream(0, 2).integers(0, 10, units.max() + 1)[units]
            for held_out in (part == k for k in range(10)):
                effects = _effects(slot, size, y, weight, ~held_out)
                encoded[np.ix_(places, held_out)] = effects[:, slot[held_out]]
        return encoded


@np.errstate(over="ignore", invalid="ignore")
def _slips(numbers: Array, y: Array) -> list[tuple[int, int, float]]:
    """Lone values far from the rest whose outcome is ordinary, such as a stray 999.

    One would flatten its column's slope, so it is held at the rest's edge. Each is given as its
    side (0 is low), its column and that edge.
    """
    if len(numbers) < _SLIP_ROWS or not y.any():
        return []
    ordered, known = np.sort(numbers, axis=0), np.count_nonzero(~np.isnan(numbers), axis=0)
    places = np.array([0 * known, 0 * known + 1, known // 4, 3 * known // 4, known - 2, known - 1])
    least, low, lower, upper, high, most = np.take_along_axis(ordered, places, axis=0)
    is_far = np.array([low - least, most - high]) > _SLIP_RANGES * (high - low)
    found = []
    for side, place in np.argwhere(is_far & (lower < upper) & (known >= _SLIP_ROWS)).tolist():
        row = (np.nanargmin, np.nanargmax)[side](numbers[:, place])
        others = np.delete(y, row, axis=0)
        if np.all((others.min(axis=0) <= y[row]) & (y[row] <= others.max(axis=0))):
            found.append((side, place, float((low, high)[side][place])))
    return found


def _learn_category(
    position: int, codes: Array, size: int, y: Array, weight: Array
) -> tuple[Category, int]:
    slot = slots(codes)
    counts = np.bincount(slot, weight, size)
    levels = np.count_nonzero(counts)
    indicated = common_slots(counts, MOST_INDICATORS if levels > 2 else 1)
    averaged = levels > (_FEW_LEVELS if y.shape[1] == 1 else MOST_INDICATORS)
    effects = _effects(slot, size, y, weight, True) if averaged else np.empty((0, size))
    if levels > MOST_INDICATORS:
        effects = np.vstack([effects, np.arange(size)])
    return Category(position, indicated, effects), int(levels)


def _effects(slot: Array, size: int, y: Array, weight: Array, used: Array | bool) -> Array:
    mean = weight @ y / weight.sum()
    spread = np.sqrt(weight @ (y - mean) ** 2 / weight.sum()) + 1e-12
    counts = np.bincount(slot, weight * used, size) + _PRIOR_ROWS
    return np.array(
        [
            3 * np.bincount(slot, weight * used * (y[:, k] - mean[k]) / spread[k], size) / counts
            for k in np.argsort(-mean, kind="stable")[:8]
        ]
    )

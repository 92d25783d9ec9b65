"""Periodic terms, added where the periodogram of the residuals has a clear peak."""

from dataclasses import dataclass

import numpy as np
from scipy.fft import rfft

from superlearner.data.arrays import Array
from superlearner.learners.encoded_fold import EncodedFold
from superlearner.learners.penalised import working
from superlearner.learners.terms import Fit, Term

_MOST_BINS = 2048
_OVERSAMPLING = 4
_FEWEST_CYCLES = 3  # Splines follow anything slower.
_FEWEST_VALUES = 24
_HARMONICS = np.arange(1, 5)
_MOST_COLUMNS = 32
_FALSE_ALARMS = 0.01


@dataclass(frozen=True, eq=False)
class Waves(Term):
    """A cycle of any smooth shape. Higher harmonics are smaller, and so are penalised more."""

    column: int
    frequency: float

    def expand(self, X: Array) -> Array:
        angles = np.outer(_HARMONICS, 2 * np.pi * self.frequency * X[self.column].astype(float))
        sizes = _HARMONICS[:, None] ** -1.5
        return np.concatenate([np.sin(angles) * sizes, np.cos(angles) * sizes])


def wanted_waves(fold: EncodedFold, columns: Array, fit: Fit) -> list[Term]:
    """The strongest cycle along any of the columns, if chance would rarely give one so strong."""
    columns = columns[fold.encoder.is_number[columns] & (fold.distinct[columns] >= _FEWEST_VALUES)]
    columns = fold.strongest(columns, _MOST_COLUMNS)
    residual = working(fold, fit.scores)[1]
    noise, outputs = np.vdot(residual, residual) + 1e-300, residual.shape[1]
    bins = min(2 ** int(np.log2(4 * fold.rows)), _MOST_BINS)
    peaks = []
    for column in columns.tolist():
        low, span = fold.X[column].min(), float(np.ptp(fold.X[column]))
        places = np.rint((fold.X[column] - low) * ((bins - 1) / span)).astype(np.intp)
        totals = np.array([np.bincount(places, one, bins) for one in residual.T], np.float32)
        power = (np.abs(rfft(totals, _OVERSAMPLING * bins)) ** 2).sum(axis=0)
        if fold.clusters is not None:  # Rows of one cluster and value share their noise.
            power *= noise / max(noise, np.vdot(totals, totals))
        # A cycle must repeat among the bulk of the rows, and not be an alias of their spacing.
        bulk = 2 * np.ptp(fold.quartiles(np.array([column]))) / span
        first = int(_OVERSAMPLING * _FEWEST_CYCLES / np.clip(bulk, 1e-6, 1))
        last = _OVERSAMPLING * min(bins, 2 * fold.distinct[column]) // 2
        if (step := _spacing(fold.ordered[column])) > span / bins:
            last = min(last, int(_OVERSAMPLING * span / step / 2))
        if first < last:
            peak = first + int(power[first:last].argmax())
            cycles = peak * (bins - 1) / (_OVERSAMPLING * bins)
            peaks.append((power[peak], column, cycles / span, span, last - first))
    if not peaks:
        return []
    height, column, frequency, span, _ = max(peaks)
    tried = sum(peak[-1] for peak in peaks)
    # Without a cycle, each output's share of the power is exponential.
    if outputs * height / noise < outputs + np.log(tried / _FALSE_ALARMS):
        return []
    nearby = frequency + np.linspace(-1, 1, 21) / (_OVERSAMPLING * span)
    x = fold.X[column].astype(float)
    powers = [(np.abs(np.exp(2j * np.pi * one * x) @ residual) ** 2).sum() for one in nearby]
    return [Waves(column, float(nearby[np.argmax(powers)]))]


def _spacing(ordered: Array) -> float:
    """The least step between values, such as a day."""
    steps = np.diff(ordered)
    return float(steps[steps > 0].min(initial=np.inf))

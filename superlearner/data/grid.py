"""Follow-up cut into a few intervals, at whose ends every survival curve is held."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from superlearner.data.arrays import Array

MOST_TIMES = 64
_ROUNDING = 1e-9  # Relative to the times: far above the error of a subtraction, below any clock's.


def tied(times: Array) -> Array:
    """Times, with those made equal that differ only by rounding, as exit minus entry ages do."""
    values, places = np.unique(times, return_inverse=True)
    with np.errstate(invalid="ignore"):
        typical = np.median(np.abs(values[np.isfinite(values)])) if len(values) > 1 else 0
        near = np.diff(values) <= _ROUNDING * np.minimum(np.abs(values[1:]), typical)
    firsts = np.maximum.accumulate(np.arange(len(values)) * np.r_[True, ~near][: len(values)])
    return values[firsts][places]


def tied_to(times: Array, marks: Array) -> Array:
    """Times, with those that differ from one of the sorted ``marks`` only by rounding set to it."""
    nearest = marks[np.searchsorted((marks[1:] + marks[:-1]) / 2, times)]
    return np.where(np.abs(times - nearest) <= _ROUNDING * np.abs(nearest), nearest, times)


@dataclass(frozen=True, eq=False)
class Grid:
    """Intervals that end at ``times``; the first includes time zero.

    An interval's events count as happening at its ``centre``, their mean time, and a row is at
    risk in it if followed until then. That is exact where they share one time, and elsewhere its
    error is of second order. ``spread`` is the probability that two of them differ in time.
    """

    times: Array
    centres: Array
    spread: Array

    @classmethod
    def at(cls, times: Array, y: Array) -> Grid:
        """The intervals that end at ``times``, for a censored outcome."""
        values, counts = np.unique(
            y["time"][(y["event"] > 0) & (y["time"] <= times[-1])], return_counts=True
        )
        place = np.searchsorted(times, values)
        shares = counts / np.bincount(place, counts)[place]
        squares = np.bincount(place, shares**2, len(times))
        centres = np.where(squares > 0, np.bincount(place, shares * values, len(times)), times)
        return cls(times, np.minimum(centres, times), np.where(squares > 0, 1 - squares, 0))

    @classmethod
    def of(cls, y: Array, horizons: Sequence[float] = (), most: int = MOST_TIMES) -> Grid:
        """Every event time if they are few, else quantiles; up to the last of any ``horizons``."""
        time, failed = y["time"], y["event"] > 0
        within = time <= max(horizons, default=time[failed].max(initial=0))
        events, losses = time[within & failed], time[within & ~failed]
        times = np.unique(events)
        if len(times) > most:
            # Some cuts follow the censoring, so that no interval hides much of it.
            few = most // 4 if len(losses) else 0
            times = np.r_[_quantiles(events, most - few), _quantiles(losses, few)]
        times = np.unique(np.r_[times, horizons])
        return cls.at(times if len(times) else np.zeros(1), y)

    def until(self, count: int) -> Grid:
        """Its first ``count`` intervals."""
        return Grid(self.times[:count], self.centres[:count], self.spread[:count])

    def __len__(self) -> int:
        return len(self.times)

    def locate(self, y: Array) -> tuple[Array, Array]:
        """Whether each row is at risk in each interval, and whether it has its event there."""
        time, event, entry = (y[part][:, None] for part in ("time", "event", "entry"))
        failed = (np.searchsorted(self.times, time) == np.arange(len(self))) & (event > 0)
        return failed | ((time >= self.centres) & (entry < self.centres)), failed

    def read_times(self, times: Any) -> Array:
        """Times that a caller asks for; by default the grid's own."""
        asked = self.times if times is None else np.asarray(times, float).ravel()
        if not (asked >= 0).all():
            raise ValueError(
                "times must be numbers from 0 up. Remove the negative or missing ones."
            )
        return asked

    def time_lost(self, curves: Array) -> Array:
        """The expected time lost to the event by the last time."""
        return self.times[-1] - self.restricted_moment(curves)

    def restricted_moment(self, curves: Array, power: int = 1) -> Array:
        """``E[min(T, last time) ** power]`` under each row's curve."""
        values = np.r_[self.centres, self.times[-1]] ** power
        return values[0] + curves @ np.diff(values)

    def interpolate(self, curves: Array, times: Array) -> Array:
        """Curves at other times: steps where events share a time, else straight lines.

        ``times`` are the same for every curve, or else have as many axes as the curves.
        """
        times = tied_to(times, self.times)
        place = np.searchsorted(self.times, times, side="right")
        edges = np.r_[0, self.times, np.inf]
        gradual = np.r_[self.spread > 0, False][place]
        share = np.zeros(times.shape)
        share[gradual] = (times - edges[place])[gradual] / np.diff(edges)[place[gradual]]
        padded = np.concatenate([np.ones_like(curves[..., :1]), curves, curves[..., -1:]], axis=-1)
        before, after = (
            padded[..., own] if times.ndim == 1 else np.take_along_axis(padded, own, axis=-1)
            for own in (place, place + 1)
        )
        return np.maximum(before - share * (before - after), after)


def _quantiles(values: Array, count: int) -> Array:
    """Quantiles that are among the values, so that a heavily tied one is never missed."""
    return np.sort(values)[-(-np.arange(1, count + 1) * len(values) // max(count, 1)) - 1]

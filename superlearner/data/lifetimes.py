"""What predicted curves say of each row: survival, incidence, the median and restricted means."""

from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np

from superlearner.data.arrays import Array, span
from superlearner.data.curves import by_cause, event_free, given_start
from superlearner.data.grid import Grid, tied_to
from superlearner.data.rows import RowReader

_ROUNDING = 1e-12
_LEAST_REACHED = 1e-6  # Past a less likely time, a curve is mostly rounding.


@dataclass(frozen=True)
class Lifetimes:
    """``curves`` has shape (rows, causes, times). Rows may have ``reached`` a time already."""

    grid: Grid
    curves: Array
    reached: Array | None = None

    @classmethod
    def of(cls, grid: Grid, outputs: Array, given: Any = None, X: Any = None) -> Self:
        if given is None:
            return cls(grid, by_cause(outputs, grid))
        rows = RowReader.like(len(outputs), X)
        reached = rows.numbers(given if np.ndim(given) else [given] * rows.count, "given")
        if not 0 <= reached.min() <= reached.max() < grid.times[-1]:
            raise ValueError(
                f"given runs from {span(reached)}, but the curves tell nothing past the last "
                f"event. Use times from 0 to below {grid.times[-1]:g}."
            )
        return cls(grid, by_cause(outputs, grid), tied_to(reached, grid.times))

    def _at(self, times: Array) -> Array:
        curves = self.grid.interpolate(self.curves, times)
        if self.reached is None:
            return curves
        start = self.grid.interpolate(self.curves, self.reached[:, None, None])
        is_possible = event_free(start)[:, None] > _LEAST_REACHED
        return np.where(is_possible, given_start(curves, start), np.nan)

    def survival(self, times: Any) -> Array:
        return event_free(self._at(self.grid.read_times(times)))

    def incidence(self, times: Any) -> Array:
        """Of shape (rows, causes, times)."""
        return 1 - self._at(self.grid.read_times(times))

    def risk(self) -> Array:
        """The expected time lost to any event by the last event time."""
        return self.grid.time_lost(self.survival(None))

    def _pieces(self, end: float) -> tuple[Array, Array]:
        """Each interval's start and end, within the time from that reached until ``end``."""
        start = 0.0 if self.reached is None else np.minimum(self.reached, end)[:, None, None]
        edges = np.clip(np.r_[0, self.grid.times, end][None, None], start, end)
        return edges[..., :-1], edges[..., 1:]

    def time_lost(self, horizon: float) -> Array:
        """The area under each cause's incidence up to the horizon, of shape (rows, causes)."""
        if not isinstance(horizon, Real) or not 0 <= float(horizon) < np.inf:
            raise ValueError(f"horizon must be one finite time from 0 up, not {horizon!r}.")
        starts, ends = self._pieces(horizon)
        # Each piece is straight, so its middle gives its mean.
        return np.vecdot(1 - self._at((starts + ends) / 2), ends - starts)

    def median(self) -> Array:
        """When survival first reaches a half; infinite if it never does."""
        pieces = (own[..., :-1] for own in self._pieces(self.grid.times[-1]))
        starts, ends = (np.broadcast_to(own, self.curves[:, :1].shape) for own in pieces)
        before, after = (event_free(self._at(own)) for own in (starts, ends))
        is_past = after <= 0.5 + _ROUNDING
        rows, first = np.arange(len(after)), is_past.argmax(axis=1)
        high, low = before[rows, first], after[rows, first]
        back = (self.grid.spread[first] > 0) * np.maximum(0.5 - low, 0) / (high - low + 1e-300)
        start, end = starts[rows, 0, first], ends[rows, 0, first]
        return np.where(low > 0.5 + _ROUNDING, np.inf, end - np.minimum(back, 1) * (end - start))

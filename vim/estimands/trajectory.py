"""Summaries of a trajectory. Each is a weighted sum of its values, so only the weights are here."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.interpolate import CubicSpline

from superlearner.engine import Array, listed
from vim.inputs.times import plain, read_like, scale_of

SUMMARIES = ("mean", "slope", "intercept", "area")
AREAS = ("trapezoid", "spline")
_DAYS = {"hour": 1 / 24, "day": 1.0, "week": 7.0, "month": 365.25 / 12, "year": 365.25}


@dataclass(frozen=True)
class Clock:
    """Times as numbers. Dates count from the first one, and like durations need a ``unit``."""

    times: pd.Index
    name: str
    unit: str | None = None

    def __post_init__(self) -> None:
        if self.unit is not None and scale_of(self.times) == "numbers":
            raise ValueError(
                f"unit is for dates and durations, but {self.name} holds numbers, which are their "
                "own unit. Leave it out."
            )
        if self.unit not in (None, *_DAYS):
            raise ValueError(f"unit must be one of {listed(_DAYS)}, not {self.unit!r}.")

    def positions(self, times: pd.Index) -> Array:
        if scale_of(times) == "numbers":
            return times.to_numpy(float)
        elapsed = times - self.times[0] if scale_of(times) == "dates" else times
        return (elapsed / pd.Timedelta(days=1)).to_numpy() / _DAYS[self.unit or "day"]

    def unit_of(self, summary: str) -> str:
        step = f"unit of {self.name}" if scale_of(self.times) == "numbers" else self.unit or "day"
        origin = plain(self.times[0]) if scale_of(self.times) == "dates" else f"{self.name} 0"
        units = {"slope": f"per {step}", "intercept": f"at {origin}", "area": f"× {step}"}
        return units.get(summary, "")

    def within(self, window: Any) -> pd.Index:
        """The times from a window's first to its last, both included."""
        if window is None:
            return self.times
        if np.ndim(window) != 1 or len(window) != 2:
            raise ValueError(f"window must be (first time, last time), not {window!r}.")
        first, last = (
            end if given is None else read_like([given], "window", self.times)[0]
            for given, end in zip(window, self.times[[0, -1]], strict=True)
        )
        inside = self.times[(self.times >= first) & (self.times <= last)]
        if inside.empty:
            raise ValueError(
                f"No time lies from {plain(first)} to {plain(last)}. Choose a window that holds "
                f"some of {listed(map(str, map(plain, self.times)), 8)}."
            )
        return inside


def summary_weights(summary: str, positions: Array, area: str = "trapezoid") -> Array:
    """The weight of each time's value in a summary, for increasing ``positions``."""
    if summary not in SUMMARIES:
        raise ValueError(f"summaries must be among {listed(SUMMARIES)}, not {summary!r}.")
    if area not in AREAS:
        raise ValueError(f"area must be one of {listed(AREAS)}, not {area!r}.")
    count, centred = len(positions), positions - positions.mean()
    if summary == "mean":
        return np.full(count, 1 / count)
    if count < 2:
        raise ValueError(
            "A slope, intercept or area needs at least two times, but there is a single time here. "
            "Widen the window, or ask for summaries='mean'."
        )
    if summary == "area" and area == "spline":
        return CubicSpline(centred, np.eye(count), bc_type="natural").integrate(*centred[[0, -1]])
    if summary == "area":
        return np.trapezoid(np.eye(count), centred)
    slope = centred / (centred @ centred)
    return slope if summary == "slope" else 1 / count - positions.mean() * slope

"""The censored outcome: its checks, and its coding as a structured array."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from superlearner.data.arrays import Array, listed, random_stream
from superlearner.data.grid import Grid, tied, tied_to
from superlearner.data.outcome import Family, Outcome, refuse_gaps
from superlearner.data.reading.columns import as_flags

FOLLOW_UP = np.dtype([("time", float), ("event", float), ("entry", float)])


def follow_up(time: Array, event: Array, entry: Array) -> Array:
    y = np.empty(len(time), FOLLOW_UP)
    y["time"], y["event"], y["entry"] = time, event, entry
    return y


def curve_family(grid: Grid) -> Family:
    return Family("censored", len(grid), (0.0, 1.0), grid)


@dataclass(frozen=True)
class Censored(Outcome):
    """Rows with a time, an event and an entry, which is minus infinity unless it was delayed.

    With a ``horizon``, folds are balanced on having had the event by then.
    """

    horizon: float | None = None

    def at(self, horizon: float, balanced: bool = True) -> "Censored":
        """The outcome as an analysis at this horizon sees it."""
        values = at_horizon(self.values, horizon)
        return replace(self, values=values, horizon=horizon if balanced else None)

    def within(self, bounds: tuple[float, float], rows: Array | slice = slice(None)) -> Outcome:
        raise ValueError("The horizon bounds a censored outcome. Leave out bounds.")

    def _failed(self) -> Array:
        time, event = self.values["time"], self.values["event"]
        return (event > 0) & (self.horizon is None or time <= self.horizon)

    @property
    def events(self) -> Array:
        return self.values["event"]

    def columns(self) -> dict[str, Array]:
        parts = {name: self.values[name] for name in ("time", "event")}
        strata = self.strata()
        if strata.any() and np.any(strata != self.events):
            parts["event by the horizon"] = strata
        return parts

    def strata(self) -> Array:
        failed = self._failed()
        # Without a horizon only events can be scarce: a fold needs no censored row.
        return (failed & (self.horizon is not None or failed.mean() < 0.5)).astype(np.intp)

    def kinds(self) -> dict[str, Array]:
        if self.horizon is None:
            return {"events": self._failed()}
        lasting = reverse(self.values)["time"] >= self.horizon
        return {self.stratum_name(1): self._failed(), f"rows at risk at {self.horizon:g}": lasting}

    def ranked(self, rows: Array) -> Array:
        """Log-rank scores."""
        time, event = self.values["time"][rows], self.events[rows]
        place = np.unique(time, return_inverse=True)[1]
        hazard = np.bincount(place, event) / np.bincount(place)[::-1].cumsum()[::-1]
        return event - hazard.cumsum()[place]

    def stratum_name(self, code: int) -> str:
        if self.horizon is None:
            return "events" if code else "rows"
        return f"{'events' if code else 'rows without an event'} by time {self.horizon:g}"

    def describe(self, rows: Array) -> str:
        event = self.events[rows]
        return f"{int(event.sum()):,} events, {1 - event.mean():.0%} censored"


def is_censored(y: Any) -> bool:
    return isinstance(y, np.ndarray) and y.dtype.names is not None


def event_flags(event: pd.Series) -> Array:
    """Events as 0.0 and 1.0, with gaps left as NaN."""
    codes = as_flags(event)
    if codes is None:
        raise ValueError(
            "event must be 1 or True for an event, and 0 or False for censoring, but holds "
            f"{listed(sorted(event.dropna().unique(), key=str))}. If 1 means censored and 2 an "
            "event, as in R, pass event == 2. If the codes are competing events, do not simply "
            "recode the others as censored: that describes a world in which they cannot happen, "
            "and overstates the risk. Analyse the time to the first event of any kind instead."
        )
    return codes


def read_censored(y: Array, needed: Array | None = None) -> Censored:
    """Check and code a structured array. Gaps are legal only where not ``needed``."""
    names = y.dtype.names or ()
    kinds = "".join(y.dtype[name].kind for name in names).replace("i", "f").replace("u", "f")
    if y.ndim != 1 or kinds not in ("bf", "bff"):
        raise ValueError(
            f"y is a structured array with the fields {listed(names)}, but a censored outcome has "
            "a boolean event, then a time. Build it with censored(time, event)."
        )
    event, time, *rest = (y[name].astype(float) for name in names)
    entry = rest[0] if rest else np.zeros(len(y))
    gaps = np.isnan(time) | np.isnan(entry)
    refuse_gaps(gaps, needed, "The time or the event")
    for name, values in (("time", time), ("entry", entry)):
        wrong = (values < 0) | np.isinf(values)
        if wrong.any():
            raise ValueError(
                f"{name} is negative or infinite in {wrong.sum():,} rows, such as "
                f"{values[wrong][0]:g} in row {wrong.argmax()}. Times must be finite, from 0 up: "
                "check their origin, and censor rows that never had the event at their last visit."
            )
    time, entry = np.split(tied(np.r_[time, entry]), 2)
    early = (entry > 0) & (time <= entry)
    if early.any():
        raise ValueError(
            f"time is not after entry in {early.sum():,} rows, starting at row {early.argmax()}, "
            "so they were never at risk. Measure both from the same origin, or drop those rows."
        )
    followed = follow_up(time, event, np.where(entry > 0, entry, -np.inf))
    followed[gaps] = (0, 0, -np.inf)
    if not followed["event"].any():
        raise ValueError(
            f"All {len(y):,} rows are censored, so there is nothing to predict. Check that event "
            "is 1 or True for an event."
        )
    if event[~gaps].all() and not np.ptp(time[~gaps]):
        raise ValueError(
            f"Every row has its event at time {time[~gaps][0]:g}, so there is nothing to predict. "
            "Check the time column."
        )
    return Censored(followed, curve_family(Grid.of(followed)), gaps=gaps)


def reverse(y: Array) -> Array:
    """Censoring as the event. An event comes just before any censoring that it is tied with."""
    time = np.where(y["event"] > 0, just_before(y["time"]), y["time"])
    return follow_up(time, 1 - y["event"], y["entry"])


def just_before(times: Array) -> Array:
    return np.nextafter(times, -np.inf)


def at_horizon(y: Array, horizon: float) -> Array:
    """The rows, with times that differ from the horizon only by rounding set to it."""
    return follow_up(tied_to(y["time"], np.array([horizon])), y["event"], y["entry"])


def check_horizon(horizon: float, y: Array, where: str = "") -> None:
    """Refuse a horizon with no event before it, or with nobody known to outlast it."""
    y = at_horizon(y, horizon)
    time, event = y["time"], y["event"]
    first = time[event > 0].min(initial=np.inf)
    if first <= horizon and (reverse(y)["time"] >= horizon).any():
        return
    cause = "comes before the first event" if horizon < first else "is beyond follow-up"
    last = f"just below {time.max():g}" if event[time == time.max()].all() else f"{time.max():g}"
    raise ValueError(
        f"The horizon {horizon:g} {cause}{where}. Use one from {first:g} to {last}, in the units "
        f"of time; a tenth of the rows are still at risk at {np.quantile(time, 0.9):.4g}."
    )


def thinned(event: Array, weight: Array, most: int, seed: int) -> Array:
    """Weights of a sample of at most about ``most`` rows, in which rare events all stay."""
    live = weight > 0
    if live.sum() <= most:
        return weight
    kind = event.astype(np.intp)
    counts = np.bincount(kind[live], minlength=2)
    quota = np.maximum(most / 2, most - counts[::-1])
    probability = np.minimum(quota / np.maximum(counts, 1), 1)[kind]
    return np.where(random_stream(seed).random(len(weight)) < probability, weight / probability, 0)

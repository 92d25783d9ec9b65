"""The censored outcome, with any competing causes and delayed entry, and its checks."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from superlearner.data.arrays import Array, counted, listed
from superlearner.data.curves import curve_grid
from superlearner.data.follow_up import at_horizon, follow_up, is_at_risk
from superlearner.data.grid import Grid, tied, tied_to
from superlearner.data.outcome import Family, Outcome, refuse_gaps
from superlearner.data.reading.labels import match_labels, natural_order
from superlearner.data.reading.text import label_of

MOST_CAUSES = 10
_LEAST_EVENTS = 5  # Of one cause among several.


def curve_family(grid: Grid, causes: Array | None = None) -> Family:
    """Curves on the grid: survival, or for each of some ``causes`` one minus its incidence."""
    count = 1 if causes is None else len(causes)
    return Family("censored", count * len(grid), (0.0, 1.0), grid, causes)


@dataclass(frozen=True)
class Censored(Outcome):
    """Rows of follow-up. Its family's labels name any causes; the one of interest comes first.

    With a ``horizon``, folds are balanced on having had the event by then. Results are for those
    who are free of any event at a ``landmark``.
    """

    horizon: float | None = None
    landmark: float | None = None

    @classmethod
    def of(
        cls, y: Array, weight: Array, causes: Array | None = None, gaps: Array | None = None
    ) -> Self:
        family = curve_family(curve_grid(y, weight), causes)
        return cls(y, family, event_is_known=family.n_causes == 1, gaps=gaps)

    def at(self, horizon: float, balanced: bool = True) -> Censored:
        """The outcome as an analysis at this horizon sees it."""
        values = at_horizon(self.values, horizon)
        return replace(self, values=values, horizon=horizon if balanced else None)

    def beyond(self, landmark: float) -> tuple[Censored, Array]:
        """The outcome given that a time was reached, and which rows were followed past it."""
        time, entry = (tied_to(self.values[k], np.array([landmark])) for k in ("time", "entry"))
        values = follow_up(time, self.values["event"], np.where(entry > landmark, entry, -np.inf))
        return replace(self, values=values, landmark=landmark), time > landmark

    def within(self, bounds: tuple[float, float], rows: Array | slice = slice(None)) -> Outcome:
        raise ValueError("The horizon bounds a censored outcome. Leave out bounds.")

    def with_event(self, positive: Any) -> Outcome:
        causes = self.family.labels
        if positive is None or causes is None:
            return super().with_event(positive)
        first = place_of_cause(positive, causes, "positive")
        ordered = self.with_causes(np.r_[causes[[first]], np.delete(causes, first)])
        return replace(ordered, event_is_known=True)

    def with_causes(self, causes: Array) -> Censored:
        """The outcome, coded by position among these causes, which must include its own."""
        assert self.family.grid is not None and self.family.labels is not None
        codes = np.r_[0, [1 + place_of_cause(one, causes, "y") for one in self.family.labels]]
        y = self.values
        values = follow_up(y["time"], codes[y["event"].astype(np.intp)], y["entry"])
        return replace(self, values=values, family=curve_family(self.family.grid, causes))

    def require_event(self, dependent: str) -> None:
        if not self.event_is_known:
            raise ValueError(
                f"{dependent} is for one cause, and there are {self.family.n_causes}: "
                f"{listed(np.asarray(self.family.labels), MOST_CAUSES)}. Name it with positive=."
            )

    def require_enough(self, live: Array) -> None:
        """Refuse too few events of the cause of interest, or of any cause until one is named."""
        count = self.family.n_causes
        events = np.bincount(self.values["event"][live].astype(np.intp), minlength=count + 1)
        code = 1 if self.event_is_known else 1 + int(events[1:].argmin())
        if count > 1 and events[code] < _LEAST_EVENTS:
            raise ValueError(
                f"There {'is' if events[code] == 1 else 'are'} only "
                f"{counted(events[code], 'event')}{self._of(code)}, but a cause needs "
                f"{_LEAST_EVENTS}. Merge it with another cause; do not recode it as censored."
            )

    def _of(self, code: int) -> str:
        causes = self.family.labels
        if causes is None or len(causes) == 1:
            return ""
        return f" of cause {label_of(causes[code - 1])}"

    @property
    def events(self) -> Array:
        """Of the cause of interest, or of any until one is named."""
        event = self.values["event"]
        return 1.0 * (event == 1 if self.event_is_known else event > 0)

    def _failed(self) -> Array:
        return (self.events > 0) & (self.horizon is None or self.values["time"] <= self.horizon)

    def columns(self) -> dict[str, Array]:
        parts = {"time": self.values["time"], "event": self.events}
        if self.family.n_causes > 1:
            parts["cause"] = self.values["event"]
        strata = self.strata()
        if self.event_is_known and strata.any() and np.any(strata != self.events):
            parts["event by the horizon"] = strata
        return parts

    def strata(self) -> Array:
        if not self.event_is_known:
            return self.values["event"].astype(np.intp)
        failed = self._failed()
        # Without a horizon only events can be scarce: a fold needs no censored row.
        return (failed & (self.horizon is not None or failed.mean() < 0.5)).astype(np.intp)

    def kinds(self) -> dict[str, Array]:
        if self.horizon is None:
            return {"events": self._failed()}
        lasting = is_at_risk(self.values, self.horizon)
        return {self.stratum_name(1): self._failed(), f"rows at risk at {self.horizon:g}": lasting}

    def ranked(self, rows: Array) -> Array:
        """Log-rank scores."""
        time, event = self.values["time"][rows], self.events[rows]
        place = np.unique(time, return_inverse=True)[1]
        hazard = np.bincount(place, event) / np.bincount(place)[::-1].cumsum()[::-1]
        return event - hazard.cumsum()[place]

    def stratum_name(self, code: int) -> str:
        if self.horizon is None:
            return f"events{self._of(code)}" if code else "rows"
        kind = "events" if code else "rows without an event"
        return f"{kind}{self._of(1)} by time {self.horizon:g}"

    def describe(self, rows: Array) -> str:
        event = self.values["event"][rows].astype(np.intp)
        counts = np.bincount(event, minlength=self.family.n_causes + 1)
        words = [f"{count:,} events{self._of(code)}" for code, count in enumerate(counts) if code]
        if self.event_is_known and len(words) > 1:
            words[1:] = [f"{counts[2:].sum():,} competing events"]
        return f"{', '.join(words)}, {np.mean(event == 0):.0%} censored"


def place_of_cause(cause: Any, causes: Array, argument: str) -> int:
    labels = [label_of(one) for one in causes]
    (meant,) = match_labels([cause], labels)
    if meant is None:
        raise ValueError(
            f"{argument} names the cause {label_of(cause)!r}, but the causes are "
            f"{listed(causes, MOST_CAUSES)}. Use one of those."
        )
    return labels.index(meant)


def is_censored(y: Any) -> bool:
    return isinstance(y, np.ndarray) and y.dtype.names is not None


def read_censored(y: Array, needed: Array | None = None, weight: Array | None = None) -> Censored:
    """Check and code a structured array. Gaps are legal only where not ``needed``."""
    names = y.dtype.names or ()
    has_causes = "cause" in names[2:]
    parts = [name for name in names if name != "cause" or not has_causes]
    kinds = "".join(y.dtype[name].kind for name in parts).replace("i", "f").replace("u", "f")
    if y.ndim != 1 or kinds not in ("bf", "bff"):
        raise ValueError(
            f"y is a structured array with the fields {listed(names)}, but a censored outcome has "
            "a boolean event, then a time. Build it with censored(time, event)."
        )
    event, time, *rest = (y[name].astype(float) for name in parts)
    entry = rest[0] if rest else np.zeros(len(y))
    gaps = np.isnan(time) | np.isnan(entry)
    refuse_gaps(gaps, needed, "The time or the event")
    time, entry = _checked_times(time, entry)
    followed = follow_up(time, event, np.where(entry > 0, entry, -np.inf))
    followed[gaps] = (0, 0, -np.inf)
    failed, causes = followed["event"] > 0, None
    if not failed.any():
        raise ValueError(
            f"All {len(y):,} rows are censored, so there is nothing to predict. Check that event "
            "is 1 or True for an event."
        )
    if has_causes:
        followed["event"][failed], causes = _cause_codes(y["cause"][failed])
    if event[~gaps].all() and not np.ptp(time[~gaps]):
        raise ValueError(
            f"Every row has its event at time {time[~gaps][0]:g}, so there is nothing to predict. "
            "Check the time column."
        )
    return Censored.of(followed, np.ones(len(y)) if weight is None else weight, causes, gaps)


def _checked_times(time: Array, entry: Array) -> tuple[Array, Array]:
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
    return time, entry


def _cause_codes(labels: Array) -> tuple[Array, Array]:
    causes = np.array(sorted(pd.unique(labels), key=lambda one: natural_order(label_of(one))))
    if len(causes) > MOST_CAUSES:
        raise ValueError(
            f"There are {len(causes):,} causes, such as {listed(causes, 3)}; the limit is "
            f"{MOST_CAUSES}. Merge those that are not of interest."
        )
    return 1 + pd.Index(causes).get_indexer(labels), causes

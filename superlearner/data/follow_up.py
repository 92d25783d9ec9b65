"""Each row's time, event and entry, as a structured array.

The event is 0 for censoring, or else its cause, counted from 1. Entry is minus infinity unless it
was delayed.
"""

import numpy as np

from superlearner.data.arrays import Array, random_stream
from superlearner.data.grid import tied_to

FOLLOW_UP = np.dtype([("time", float), ("event", float), ("entry", float)])


def follow_up(time: Array, event: Array, entry: Array) -> Array:
    y = np.empty(len(time), FOLLOW_UP)
    y["time"], y["event"], y["entry"] = time, event, entry
    return y


def of_cause(y: Array, cause: int) -> Array:
    """The rows as a cause-specific hazard sees them: any other cause ends follow-up."""
    return follow_up(y["time"], y["event"] == cause, y["entry"])


def has_delayed_entry(y: Array) -> bool:
    return bool((y["entry"] > 0).any())


def is_at_risk(y: Array, horizon: float) -> Array:
    """Whether each row is under observation at the horizon, and known to outlast it."""
    return (reverse(y)["time"] >= horizon) & (y["entry"] < horizon)


def reverse(y: Array) -> Array:
    """Censoring as the event. An event comes just before any censoring that it is tied with."""
    time = np.where(y["event"] > 0, just_before(y["time"]), y["time"])
    return follow_up(time, y["event"] == 0, y["entry"])


def just_before(times: Array) -> Array:
    return np.nextafter(times, -np.inf)


def at_horizon(y: Array, horizon: float) -> Array:
    """The rows, with times that differ from the horizon only by rounding set to it."""
    return follow_up(tied_to(y["time"], np.array([horizon])), y["event"], y["entry"])


def check_horizon(horizon: float, y: Array, where: str = "") -> None:
    """Refuse a horizon with no event of the first cause before it, or that nobody outlasts."""
    y = at_horizon(y, horizon)
    time, event = y["time"], y["event"]
    first = time[event == 1].min(initial=np.inf)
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
    counts = np.bincount(kind[live], minlength=kind.max() + 1)
    # The kinds share the sample equally, and a rare one passes on what it cannot fill.
    rarer = np.r_[0, np.sort(counts).cumsum()[:-1]]
    quota = np.max((most - rarer) / np.arange(len(counts), 0, -1))
    probability = np.minimum(quota / np.maximum(counts, 1), 1)[kind]
    return np.where(random_stream(seed).random(len(weight)) < probability, weight / probability, 0)

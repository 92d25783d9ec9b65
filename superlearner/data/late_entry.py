"""Times at which delayed entry leaves too few rows under observation."""

from typing import NamedTuple

import numpy as np

from superlearner.data.arrays import Array
from superlearner.data.follow_up import follow_up, has_delayed_entry, just_before

FEW, ENOUGH = 5, 20  # Rows at risk.
MOST_UNSEEN = 0.1  # Of the time until the horizon.


class Unseen(NamedTuple):
    """What is wrong, in words, and the time from which enough rows are at risk."""

    fact: str
    usable: str


def _after_each_entry(y: Array, origin: float) -> tuple[Array, Array]:
    """The entries in order, and how many rows are then at risk."""
    entries = np.sort(np.maximum(y["entry"], origin))
    return entries, np.arange(1, len(y) + 1) - np.searchsorted(np.sort(y["time"]), entries)


def unseen_start(y: Array, horizon: float, origin: float) -> Unseen | None:
    """None if the risk from ``origin`` to the horizon can be identified."""
    entries, at_risk = _after_each_entry(y, origin)
    is_full = at_risk >= min(ENOUGH, at_risk.max())
    next_full = np.minimum.accumulate(np.where(is_full, entries, np.inf)[::-1])[::-1]
    # The first entry always finds few at risk. The last ones, which refill nothing, do no harm.
    is_thin = (at_risk <= FEW) & (next_full <= max(horizon, next_full[0]))
    last_thin = np.flatnonzero(is_thin)[-1]
    if entries[0] - origin > next_full[0] - entries[0]:
        who, until = "nobody is", entries[0]
    elif entries[last_thin] - origin > MOST_UNSEEN * (horizon - origin):
        who, until = "too few are", entries[last_thin]
    else:
        return None
    fact = (
        f"With delayed entry, {who} under observation until time {until:g}, so the risk since "
        f"{origin:g} cannot be identified."
    )
    return Unseen(fact, _rounded_up(next_full[last_thin]))


def _rounded_up(time: float) -> str:
    unit = 10.0 ** (np.floor(np.log10(time)) - 2)
    return np.format_float_positional(float(f"{np.ceil(time / unit - 1e-9) * unit:.3g}"), trim="-")


def with_few_at_risk(y: Array) -> Array:
    """The rows, with the next entries moved up wherever an early event would find fewer than a few.

    Otherwise one event among the first rows sinks every curve for good (Lai and Ying, 1991).
    """
    if not has_delayed_entry(y):
        return y
    entries, at_risk = _after_each_entry(y, -np.inf)
    last_full = entries[at_risk >= ENOUGH].max(initial=-np.inf)
    times = np.unique(y["time"][(y["event"] > 0) & (y["time"] < last_full)])
    needed = FEW + np.searchsorted(np.sort(y["time"]), times)  # Entries before each time.
    is_short = np.searchsorted(entries, times) < needed
    entry, order = y["entry"].copy(), np.argsort(y["entry"], kind="stable")
    for time, count in zip(times[is_short], needed[is_short], strict=True):
        entry[order[:count]] = np.minimum(entry[order[:count]], just_before(time))
    return follow_up(y["time"], y["event"], entry)

"""Reading the time of each row, and grouping rows into the periods that are analysed apart."""

from collections.abc import Hashable
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from superlearner.engine import Array, listed, read_column, tied, tied_to
from vim.inputs.study import Period, Study

MOST_TIMES = 100
_CALENDAR = {"week": "W", "month": "M", "quarter": "Q", "year": "Y"}
_DAY = pd.Timedelta(days=1)


def read_times(values: Any, name: str, zone: Any = None) -> pd.Index:
    """Numbers, durations, or dates on the clock of their own time zone or of ``zone``."""
    column = pd.Series(values)
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(column.cat.categories.dtype)
    if zone is not None and column.dtype.kind == "O":  # Text without a zone is on that clock.
        column = column.map(pd.Timestamp, na_action="ignore").infer_objects()
    if isinstance(column.dtype, pd.DatetimeTZDtype):
        column = (column if zone is None else column.dt.tz_convert(zone)).dt.tz_localize(None)
    read = read_column(column.rename(name))
    if read.format.kind == "labels" or pd.isna(read.values).any():
        raise ValueError(
            f"{name} must hold finite numbers, or dates such as '2024-03-31', but holds "
            f"{listed(column.unique(), 3)}. Convert it, so that the spacing of times is known."
        )
    if read.format.kind != "numbers":
        return pd.Index(read.values).as_unit("ns")
    numbers = tied(read.values)
    whole = (numbers == numbers.round()).all() and np.abs(numbers).max(initial=0) < 2**53
    return pd.Index(numbers.astype(np.int64) if whole else numbers)


def read_like(values: Any, name: str, times: pd.Index, zone: Any = None) -> pd.Index:
    """An argument that must be on the same scale as ``times``."""
    read = read_times(values, name, zone)
    if scale_of(read) != scale_of(times):
        raise ValueError(
            f"{name} holds {scale_of(read)}, but the times are {scale_of(times)}, such as "
            f"{plain(times[0])}. Give it in the same form."
        )
    return read


def scale_of(times: pd.Index) -> str:
    return {"M": "dates", "m": "durations"}.get(times.dtype.kind, "numbers")


def plain(time: Any) -> Hashable:
    """A time as it reads best in a message: a date without its midnight."""
    if isinstance(time, pd.Timestamp) and time == time.normalize():
        return time.date()
    return time.item() if isinstance(time, np.generic) else time


def read_periods(column: pd.Series, breaks: Any, name: str) -> tuple[list[Period], list[str]]:
    """A period for each distinct time or interval between breaks, and those intervals in words."""
    times, spans = read_times(column, name), []
    if breaks is None:
        codes, points = pd.factorize(times, sort=True)
        if len(points) > MOST_TIMES:
            example = "'quarter'" if scale_of(times) == "dates" else "6"
            raise ValueError(
                f"{name} has {len(points):,} different values, from {plain(points[0])} to "
                f"{plain(points[-1])}, and each would be analysed apart; the limit is {MOST_TIMES} "
                f"times. Group them into periods with breaks={example}, or a list of edges."
            )
    else:
        edges = _edges(times, breaks, getattr(column.dtype, "tz", None))
        if times.dtype.kind == "f":
            times = pd.Index(tied_to(times.to_numpy(), edges.to_numpy(float)))
        codes = _between(times, edges, name)
        widths = edges[1:] - edges[:-1]
        points = edges[:-1] + widths / 2
        if scale_of(times) == "dates" and widths.min() >= 2 * _DAY:
            points = points.normalize()
        spans = [f"[{plain(a)}, {plain(b)})" for a, b in zip(edges, edges[1:], strict=False)]
        spans[-1] = spans[-1][:-1] + ("]" if times.max() == edges[-1] else ")")
    rows = [np.flatnonzero(codes == code) for code in range(len(points))]
    periods = [Period(own, {"time": plain(t)}) for own, t in zip(rows, points, strict=True)]
    for own, span in zip(rows, spans, strict=False):
        if not len(own):
            raise ValueError(
                f"No row has its {name} in {span}. Give breaks as a list of edges that merges "
                "this period with a neighbour."
            )
    return periods, spans


def _edges(times: pd.Index, breaks: Any, zone: Any) -> pd.Index:
    first, last = times.min(), times.max()
    if isinstance(breaks, str) and breaks in _CALENDAR and scale_of(times) == "dates":
        start, stop = (time.to_period(_CALENDAR[breaks]) for time in (first, last))
        edges = pd.period_range(start, stop + 1).to_timestamp().as_unit("ns")
    elif isinstance(breaks, Integral) and 1 <= int(breaks) <= MOST_TIMES:
        steps = [first + (last - first) * (k / int(breaks)) for k in range(int(breaks))]
        edges = pd.Index([*steps, last])
        if scale_of(times) == "dates" and last - first >= 2 * _DAY * int(breaks):
            edges = edges[:-1].normalize().append(edges[-1:])
    elif np.ndim(breaks) == 1 and len(breaks) > 1:
        edges = read_like(list(breaks), "breaks", times, zone)
    else:
        raise ValueError(
            f"breaks must be a list of edges, a number of equal periods up to {MOST_TIMES}, or for "
            f"dates one of {listed(_CALENDAR)}, not {breaks!r}."
        )
    if not (edges[1:] > edges[:-1]).all():
        raise ValueError(
            f"breaks must increase, but the edges are {listed(map(str, map(plain, edges)), 8)}. "
            "Sort them and remove repeats."
        )
    if len(edges) - 1 > MOST_TIMES:
        raise ValueError(
            f"breaks makes {len(edges) - 1:,} periods; the limit is {MOST_TIMES}. Use longer ones."
        )
    return edges


def _between(times: pd.Index, edges: pd.Index, name: str) -> Array:
    """Each row's interval. Intervals hold their start, and the last one its end as well."""
    outside = np.flatnonzero((times < edges[0]) | (times > edges[-1]))
    if len(outside):
        raise ValueError(
            f"{name} is outside the breaks in {len(outside):,} rows (positions {listed(outside)}): "
            f"it runs from {plain(times.min())} to {plain(times.max())}, and they from "
            f"{plain(edges[0])} to {plain(edges[-1])}. Widen the breaks, or drop those rows."
        )
    return edges[1:-1].searchsorted(times, side="right")


def period_counts(study: Study, period: Period) -> dict[str, int]:
    """What a period holds. It must have something to predict."""
    data = study.data
    rows = period.rows[data.weight[period.rows] > 0]
    if not len(rows):
        raise ValueError(f"Every row{period.where} has weight zero. Drop that time.")
    counts = {"rows": len(rows), "people": len(np.unique(data.units[rows]))}
    if data.outcome.events is not None:
        counts["events"] = int(data.outcome.events[rows].sum())
    elif len(np.unique(data.outcome.values[rows])) < 2:
        raise ValueError(
            f"{data.outcome.name} does not vary among the {len(rows):,} rows{period.where}, so "
            "there is nothing to predict. Drop that time, or merge it with another using breaks."
        )
    return counts

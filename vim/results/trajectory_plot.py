"""Drawing trajectories."""

from typing import Any

import numpy as np
import pandas as pd

from superlearner.engine import as_text, panels
from vim.estimands.trajectory import Clock, summary_weights
from vim.inputs.times import plain, scale_of

_MARKERS = "os^Dv"
_MOST_TICKS = 8


def draw_trajectories(
    table: pd.DataFrame,
    series: list[str],
    titles: dict[str, str],
    clock: Clock,
    trend: bool,
    ax: Any,
) -> Any:
    """Estimates with intervals by time, a panel per measure and a colour for each of ``series``."""
    line = table.groupby(series, sort=False, dropna=False).ngroup()
    count = line.max() + 1
    positions = clock.positions(clock.times)
    gap = np.diff(positions).min() if len(positions) > 1 else 1.0
    # Lines are set a little apart, so that their intervals do not hide each other.
    dodge = min(0.06, 0.4 / count) * gap * (np.arange(count) - (count - 1) / 2)
    axes = panels(len(titles), (3 + 5 * len(titles), max(4, 1 + 0.3 * count)), ax, sharex=True)
    handles = {}
    for panel, (measure, title) in zip(axes, titles.items(), strict=True):
        for number, part in table[table["measure"] == measure].groupby(line):
            x, y = clock.positions(pd.Index(part["time"])), part["estimate"].to_numpy()
            colour, marker = f"C{number % 10}", _MARKERS[number // 10 % len(_MARKERS)]
            panel.vlines(x + dodge[number], part["ci_low"], part["ci_high"], colour, linewidth=1.2)
            (points,) = panel.plot(x + dodge[number], y, marker, color=colour, markersize=4.5)
            if trend and len(x) > 1:
                slope, start = (summary_weights(name, x) @ y for name in ("slope", "intercept"))
                panel.plot(x + dodge[number], start + slope * x, "--", color=colour, linewidth=1)
            else:
                points.set(linestyle="-", linewidth=1)
            keys = part[series].iloc[0].dropna().items()
            words = [str(v) if key == "feature" else f"{key} {v}" for key, v in keys]
            handles[number] = (points, as_text(", ".join(words), 30))
        if "full" in table:
            panel.axhline(0, color="0.5", linewidth=0.8, zorder=0)
        panel.set(xlabel=as_text(clock.name), ylabel=as_text(title, 44))
        _mark_times(panel, clock)
    axes[-1].legend(
        *zip(*handles.values(), strict=True),
        frameon=False,
        loc="upper left",
        bbox_to_anchor=(1, 1),
        fontsize="small",
    )
    return axes[0] if len(axes) == 1 else np.array(axes)


def _mark_times(panel: Any, clock: Clock) -> None:
    """A tick at each time that is far enough from the last one to be read."""
    positions = clock.positions(clock.times)
    marked = [0]
    for place, position in enumerate(positions):
        if position - positions[marked[-1]] > np.ptp(positions) / (2 * _MOST_TICKS):
            marked.append(place)
    if scale_of(clock.times) == "dates":
        labels = [str(plain(time)) for time in clock.times[marked]]
        panel.set_xticks(positions[marked], labels, rotation=30, ha="right")
    else:
        panel.set_xticks(positions[marked], [f"{position:g}" for position in positions[marked]])
    if scale_of(clock.times) == "durations":
        panel.set_xlabel(as_text(f"{clock.name} (days)"))
